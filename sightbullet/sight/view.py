"""The results of a scan. Only pairs in range are stored; the rest is made on request."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sightbullet.engine.rays import Key
from sightbullet.engine.targets import Link, Target
from sightbullet.errors import not_found
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec
from sightbullet.sight.eyes import PlacedEyes


class Reason(StrEnum):
    """Why a target is seen or not. Each member equals its own name in lower case."""

    VISIBLE = "visible"
    OUT_OF_RANGE = "out_of_range"
    OUTSIDE_CONE = "outside_cone"
    BLOCKED = "blocked"
    TOO_LITTLE = "too_little"


# In the order of the rule, so that a pair's code counts the tests that it has passed.
OUT_OF_RANGE, OUTSIDE_CONE, VISIBLE, BLOCKED, TOO_LITTLE = range(5)
_REASONS = [Reason(r) for r in ("out_of_range", "outside_cone", "visible", "blocked", "too_little")]


@dataclass(frozen=True, slots=True)
class Sighting:
    """One target as one eye found it.

    `fraction` is the share of its outline in view, 0 to 1. `distance` (metres), `bearing` and
    `elevation` (radians, left and up positive) and `position` (3,) in the world are those of its
    centre, and NaN out of range. `blocker` is what hides it, at the world point `blocked_at` (3,).
    """

    target: Target
    reason: Reason
    fraction: float = 0.0
    distance: float = math.nan
    bearing: float = math.nan
    elevation: float = math.nan
    position: Vec = (math.nan, math.nan, math.nan)
    blocker: Link | None = None
    blocked_at: Vec | None = None

    @property
    def visible(self) -> bool:
        """Whether the target is seen."""
        return self.reason is Reason.VISIBLE


Hit = tuple[float, Key]  # the distance from the eye, and the link


class Pairs(NamedTuple):
    """A row for each eye and each target near it."""

    nearby: Sequence[Target]
    eye: Ints
    target: Ints  # an index into `nearby`
    offset: Floats  # (3, rows): from the eye to the centre, along the world's axes
    distance: Floats
    reason: Ints
    fraction: Floats | None  # None if every pair is all or nothing
    hits: Mapping[int, Hit]  # by row
    aims: Mapping[int, Vec]  # by row: the offset of the point that was blocked, if no centre


class Views:
    """What many eyes saw at one moment. `views[i]` is a `View`; `targets` orders the columns."""

    def __init__(self, eyes: PlacedEyes, columns: Mapping[Target, int], pairs: Pairs) -> None:
        self._eyes, self._columns, self._pairs = eyes, columns, pairs

    @cached_property
    def targets(self) -> tuple[Target, ...]:
        """Every target, in the order of the arrays' columns."""
        return tuple(self._columns)

    @cached_property
    def _nearby_columns(self) -> Ints:
        return np.fromiter(map(self._columns.__getitem__, self._pairs.nearby), np.intp)

    @property
    def _sightings(self) -> tuple[Ints, Ints]:
        """The eye and the column of every row."""
        return self._pairs.eye, self._nearby_columns[self._pairs.target]

    @cached_property
    def visible(self) -> Bools:
        """(eyes, targets): whether each eye sees each target."""
        dense = np.zeros((len(self), len(self._columns)), bool)
        dense[self._sightings] = self._pairs.reason == VISIBLE
        return dense

    @cached_property
    def fraction(self) -> Floats:
        """(eyes, targets): the share of each target's outline in view, 0 to 1."""
        dense, fraction = np.zeros((len(self), len(self._columns))), self._pairs.fraction
        dense[self._sightings] = self._pairs.reason == VISIBLE if fraction is None else fraction
        return dense

    @cached_property
    def seen_pairs(self) -> Ints:
        """(n, 2): the eye and the column of every sighting, in order, with no dense array made."""
        pairs, width = self._pairs, len(self._columns)
        (seen,) = (pairs.reason == VISIBLE).nonzero()
        cells = np.sort(pairs.eye[seen] * width + self._nearby_columns[pairs.target[seen]])
        return np.stack(np.divmod(cells, width), axis=1)

    @cached_property
    def _rows(self) -> list[Ints]:
        order = np.argsort(self._pairs.eye, kind="stable")
        return np.split(order, np.searchsorted(self._pairs.eye[order], range(1, len(self))))

    def __len__(self) -> int:
        return len(self._eyes.poses)

    def __getitem__(self, index: int) -> "View":
        rows = None if len(self._eyes.poses) == 1 else self._rows[index]
        return View(self._eyes, index, self._columns, self._pairs, rows)

    def __iter__(self) -> Iterator["View"]:
        return map(self.__getitem__, range(len(self)))


class View:
    """What one eye saw, from the Pose `eye`. It reads the same after the world has moved on.

    `view[target]` is a `Sighting`, seen or not; iterating gives those in range, nearest first.
    """

    def __init__(
        self,
        eyes: PlacedEyes,
        index: int,
        targets: Mapping[Target, int],
        pairs: Pairs,
        rows: Ints | None,
    ) -> None:
        self.eye: Pose = eyes.poses[index]
        self._source = eyes.sources[index]
        self._targets, self._pairs, self._rows = targets, pairs, rows  # rows of None are all
        self._reasons = pairs.reason if rows is None else pairs.reason[rows]

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target that was looked for."""
        return tuple(self._targets)

    @property
    def seen(self) -> list[Target]:
        """The visible targets, nearest first."""
        return self._targets_of(self._nearest_first(self._reasons == VISIBLE))

    def _targets_of(self, rows: Ints) -> list[Target]:
        return [*map(self._pairs.nearby.__getitem__, self._pairs.target[rows].tolist())]

    def _nearest_first(self, wanted: Bools) -> Ints:
        rows = wanted.nonzero()[0] if self._rows is None else self._rows[wanted]
        return rows[self._pairs.distance[rows].argsort()]

    @cached_property
    def _in_range(self) -> dict[Target, int]:
        rows = self._nearest_first(self._reasons != OUT_OF_RANGE)
        return dict(zip(self._targets_of(rows), rows.tolist()))

    def __getitem__(self, target: Target) -> Sighting:
        if target not in self._targets:
            raise not_found("target", target, self._targets)
        if target not in self._in_range:
            return Sighting(target, Reason.OUT_OF_RANGE)
        pairs, row, origin = self._pairs, self._in_range[target], self.eye.position
        offset: Vec = tuple(pairs.offset[:, row].tolist())
        local = vectors.rotate(vectors.inverse(self.eye.orientation), offset)
        reason = _REASONS[pairs.reason[row]]
        blocker = blocked_at = None
        if row in pairs.hits and reason is not Reason.VISIBLE:
            (distance, key), line = pairs.hits[row], pairs.aims.get(row, offset)
            blocker = Link(*key)
            blocked_at = vectors.along(origin, line, distance / (math.hypot(*line) or 1))
        return Sighting(
            target,
            reason,
            float(reason is Reason.VISIBLE if pairs.fraction is None else pairs.fraction[row]),
            float(pairs.distance[row]),
            *vectors.yaw_and_pitch(local),
            vectors.along(origin, offset),
            blocker,
            blocked_at,
        )

    def __contains__(self, target: object) -> bool:
        return target in self.seen

    def __iter__(self) -> Iterator[Sighting]:
        return map(self.__getitem__, self._in_range)

    def __repr__(self) -> str:
        rows = [("target", "reason", "fraction", "distance", "bearing", "elevation", "blocker")]
        for s in self:
            angles = (f"{math.degrees(angle):+z.1f} deg" for angle in (s.bearing, s.elevation))
            blocker = f"body {s.blocker.body} link {s.blocker.link}" if s.blocker else ""
            figures = f"{s.fraction:.2f}", f"{s.distance:.2f} m", next(angles), next(angles)
            rows.append((str(s.target), s.reason, *figures, blocker))
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        far = len(self._targets) - len(rows) + 1
        return "\n".join([*lines, f"{far} out of range"] if far else lines)
