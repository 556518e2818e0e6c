"""The results of a scan. Only pairs in range are stored; the rest is made on request."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sightbullet.engine.targets import Link, Target
from sightbullet.errors import not_found
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec
from sightbullet.sight.eyes import Eye


class Reason(StrEnum):
    """Why a target is seen or not. Each member equals its own name in lower case."""

    VISIBLE = "visible"
    OUT_OF_RANGE = "out_of_range"
    OUTSIDE_CONE = "outside_cone"
    BLOCKED = "blocked"
    TOO_LITTLE = "too_little"


# In the order of the rule, so that a code counts the tests that a line has passed.
OUT_OF_RANGE, OUTSIDE_CONE, BLOCKED, VISIBLE, TOO_LITTLE = range(5)
_REASONS = [Reason(r) for r in ("out_of_range", "outside_cone", "blocked", "visible", "too_little")]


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


class Verdicts(NamedTuple):
    """A row for each eye and each target near it, in order of eye."""

    eye: Ints
    target: Ints  # its row in the scan's `columns` and `aabbs`
    reason: Ints
    fraction: Floats
    blocker: Ints  # (n, 2); the body is -1 for none
    blocked_at: Floats  # (n, 3)


class Scan(NamedTuple):
    sources: Sequence[Eye]
    poses: Sequence[Pose]
    targets: tuple[Target, ...]
    column_of: Mapping[Target, int]
    columns: Ints  # for each target that was read, its place among `targets`
    aabbs: Floats
    verdicts: Verdicts


class Views:
    """What many eyes saw at one moment. `views[i]` is a `View`; `targets` orders the columns."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target, in the order of the arrays' columns."""
        return self._scan.targets

    @cached_property
    def visible(self) -> Bools:
        """(eyes, targets): whether each eye sees each target."""
        dense, verdicts = np.zeros((len(self), len(self.targets)), bool), self._scan.verdicts
        dense[verdicts.eye, self._scan.columns[verdicts.target]] = verdicts.reason == VISIBLE
        return dense

    @cached_property
    def fraction(self) -> Floats:
        """(eyes, targets): the share of each target's outline in view, 0 to 1."""
        dense, verdicts = np.zeros((len(self), len(self.targets))), self._scan.verdicts
        dense[verdicts.eye, self._scan.columns[verdicts.target]] = verdicts.fraction
        return dense

    @cached_property
    def seen_pairs(self) -> Ints:
        """(n, 2): the eye and the column of every sighting, in order, with no dense array made."""
        verdicts, width = self._scan.verdicts, len(self.targets)
        (seen,) = (verdicts.reason == VISIBLE).nonzero()
        cells = np.sort(verdicts.eye[seen] * width + self._scan.columns[verdicts.target[seen]])
        return np.stack(np.divmod(cells, width), axis=1)

    @cached_property
    def _firsts(self) -> list[int]:
        firsts: list[int] = self._scan.verdicts.eye.searchsorted(range(len(self) + 1)).tolist()
        return firsts

    def __len__(self) -> int:
        return len(self._scan.poses)

    def __getitem__(self, index: int) -> "View":
        eye = range(len(self))[index]
        return View(self._scan, eye, self._firsts[eye], self._firsts[eye + 1])

    def __iter__(self) -> Iterator["View"]:
        return map(self.__getitem__, range(len(self)))


class View:
    """What one eye saw, from the Pose `eye`. It reads the same after the world has moved on.

    `view[target]` is a `Sighting`, seen or not; iterating gives those in range, nearest first.
    `target in view` says whether a target is seen, and `sighting in view` whether it is one of
    those that iterating gives.
    """

    def __init__(self, scan: Scan, eye: int, first: int, end: int) -> None:
        self.eye: Pose = scan.poses[eye]
        self._scan, self._index, self._first = scan, eye, first
        self._reasons = scan.verdicts.reason[first:end]
        self._seen: list[Target] | None = None

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target that was looked for."""
        return self._scan.targets

    @property
    def seen(self) -> list[Target]:
        """The visible targets, nearest first."""
        if self._seen is None:
            self._seen = [found[2] for found in self._nearest_first(self._reasons == VISIBLE)]
        return self._seen.copy()

    def _nearest_first(self, wanted: Bools) -> list[tuple[float, int, Target, int]]:
        """The distance, the column, the target and the row of each."""
        scan, rows = self._scan, wanted.nonzero()[0]
        if not len(rows):
            return []
        rows += self._first
        read = scan.verdicts.target[rows]
        distances = _distances(scan.aabbs, read, self.eye.position).tolist()
        columns = scan.columns[read].tolist()
        return sorted(
            zip(distances, columns, map(scan.targets.__getitem__, columns), rows.tolist())
        )

    @cached_property
    def _in_range(self) -> dict[Target, int]:
        return {found[2]: found[3] for found in self._nearest_first(self._reasons != OUT_OF_RANGE)}

    def __getitem__(self, target: Target) -> Sighting:
        if target not in self._scan.column_of:
            raise not_found("target", target, self._scan.targets)
        if target not in self._in_range:
            return Sighting(target, Reason.OUT_OF_RANGE)
        verdicts, row = self._scan.verdicts, self._in_range[target]
        box = self._scan.aabbs[verdicts.target[row]].tolist()
        center = aabb.center((box[:3], box[3:]))
        local = vectors.to_local((self.eye.position, self.eye.orientation), center)
        is_hidden = verdicts.blocker[row, 0] >= 0
        return Sighting(
            target,
            _REASONS[verdicts.reason[row]],
            float(verdicts.fraction[row]),
            math.dist(center, self.eye.position),
            *vectors.yaw_and_pitch(local),
            center,
            Link(*verdicts.blocker[row].tolist()) if is_hidden else None,
            tuple(verdicts.blocked_at[row].tolist()) if is_hidden else None,
        )

    def __contains__(self, item: object) -> bool:
        if isinstance(item, Sighting):
            return item.target in self._in_range and self[item.target] == item
        return item in self.seen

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
        far = len(self.targets) - len(rows) + 1
        return "\n".join([*lines, f"{far} out of range"] if far else lines)


@kernel
def _distances(aabbs: Floats, rows: Ints, eye: Vec) -> Floats:
    found = np.empty(len(rows))
    for slot in range(len(rows)):
        found[slot] = vectors.norm(vectors.minus(aabb.center(aabb.at(aabbs, rows[slot])), eye))
    return found


def source_of(view: View) -> Eye:
    """The eye as it was given, which for a Mount still knows what it looks through."""
    return view._scan.sources[view._index]
