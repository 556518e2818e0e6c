"""The results of a scan. Only pairs in range are stored; the rest is made on request."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sightbullet.errors import not_found
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Field
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.internals import Facade
from sightbullet.support.tables import Table, VecField, dtype_of
from sightbullet.world.query.eyes import Eye
from sightbullet.world.selection import Selection
from sightbullet.world.targets import Link, Target


class Reason(str, Enum):
    """Why a target is seen or not. Each member equals its own name in lower case."""

    VISIBLE = "visible"
    OUT_OF_RANGE = "out_of_range"
    OUTSIDE_CONE = "outside_cone"
    BLOCKED = "blocked"
    TOO_LITTLE = "too_little"

    def __str__(self) -> str:
        return self.value


# The reasons as a kernel stores them. A new verdict is all zeros, so it starts as OUT_OF_RANGE.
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


class Verdict:
    """On one pair of an eye and a target. All zeros means out of range."""

    reason: int
    fraction: float
    outline: float  # the weight of all its aims
    # The rest are set for BLOCKED and TOO_LITTLE.
    body: int  # with `link`, the blocker's key; -1 if it is the field alone that cuts the target
    link: int
    blocked_at: VecField


VERDICT = dtype_of(Verdict)


class Scan(NamedTuple):
    sources: Sequence[Eye]
    poses: Sequence[Pose]
    targets: Selection
    columns: Ints  # for each target that was read, its place among `targets`
    aabbs: Floats
    field: Field
    pairs: Table[Pair]  # each eye with each target near it, in order of eye
    verdicts: Table[Verdict]


class EyeScan(NamedTuple):
    """The internal object behind a `View`: one eye's rows of a scan."""

    scan: Scan
    eye: int
    pairs: Table[Pair]
    verdicts: Table[Verdict]

    @property
    def source(self) -> Eye:
        """The eye as the user gave it. Unlike its pose, a `Mount` knows which body to ignore."""
        return self.scan.sources[self.eye]


class Views:
    """What many eyes saw at one moment. `views[i]` is a `View`; `targets` orders the columns."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target, in the order of the arrays' columns."""
        return self._scan.targets.members

    @cached_property
    def visible(self) -> Bools:
        """(eyes, targets): whether each eye sees each target."""
        dense = np.zeros((len(self), len(self.targets)), bool)
        dense[self._cells] = self._scan.verdicts["reason"] == VISIBLE
        return dense

    @cached_property
    def fraction(self) -> Floats:
        """(eyes, targets): the share of each target's outline in view, 0 to 1."""
        dense = np.zeros((len(self), len(self.targets)))
        dense[self._cells] = self._scan.verdicts["fraction"]
        return dense

    @cached_property
    def seen_pairs(self) -> Ints:
        """(n, 2): the eye and the column of every sighting, in order, with no dense array made."""
        scan = self._scan
        seen = scan.pairs.compress(scan.verdicts["reason"] == VISIBLE)
        eyes, columns = seen["eye"], scan.columns.take(seen["row"])
        row_starts = eyes * len(self.targets)  # the eyes are in order already
        return np.column_stack([eyes, np.sort(row_starts + columns) - row_starts])

    @property
    def _cells(self) -> tuple[Ints, Ints]:
        """The row and the column of each pair in a dense array."""
        return self._scan.pairs["eye"], self._scan.columns.take(self._scan.pairs["row"])

    @cached_property
    def _firsts(self) -> list[int]:
        firsts: list[int] = self._scan.pairs["eye"].searchsorted(range(len(self) + 1)).tolist()
        return firsts

    def __len__(self) -> int:
        return len(self._scan.poses)

    def __getitem__(self, index: int) -> "View":
        eye = range(len(self))[index]
        scan, own = self._scan, slice(self._firsts[eye], self._firsts[eye + 1])
        return View(EyeScan(scan, eye, scan.pairs[own], scan.verdicts[own]))

    def __iter__(self) -> Iterator["View"]:
        return map(self.__getitem__, range(len(self)))


class View(Facade[EyeScan]):
    """What one eye saw, from the Pose `eye`. It reads the same after the world has moved on.

    `view[target]` is a `Sighting`, seen or not; iterating gives those in range, nearest first.
    `target in view` says whether a target is seen, and `sighting in view` whether it is one of
    those that iterating gives.
    """

    def __init__(self, rows: EyeScan) -> None:
        self._internal = rows
        self._scan, eye, self._pairs, self._verdicts = rows
        self.eye: Pose = self._scan.poses[eye]
        self._reasons = self._verdicts["reason"]
        self._seen: list[Target] | None = None

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target that was looked for."""
        return self._scan.targets.members

    @property
    def field(self) -> Field:
        """The `Cone` or `Frustum` that it was seen through."""
        return self._scan.field

    @property
    def seen(self) -> list[Target]:
        """The visible targets, nearest first."""
        if self._seen is None:
            targets, found = (
                self._scan.targets.members,
                self._nearest_first(self._reasons == VISIBLE),
            )
            self._seen = [targets[column] for _, column, _ in found]
        return self._seen.copy()

    def _nearest_first(self, is_wanted: Bools) -> list[tuple[float, int, int]]:
        """The distance, the column and the row of each of some pairs."""
        (rows,) = is_wanted.nonzero()
        pairs = self._pairs.take(rows)
        columns = self._scan.columns.take(pairs["row"])
        return sorted(zip(pairs["distance"].tolist(), columns.tolist(), rows.tolist()))

    @cached_property
    def _in_range(self) -> dict[Target, int]:
        found = self._nearest_first(self._reasons != OUT_OF_RANGE)
        return {self._scan.targets.members[column]: row for _, column, row in found}

    def __getitem__(self, target: Target) -> Sighting:
        if target not in self._scan.targets.columns:
            raise not_found("target", target, self._scan.targets.members)
        if target not in self._in_range:
            return Sighting(target, Reason.OUT_OF_RANGE)
        row = self._in_range[target]
        reason, fraction, _, body, link, blocked_at = self._verdicts.item(row)
        has_blocker = reason in (BLOCKED, TOO_LITTLE) and body >= 0
        box = self._scan.aabbs[self._pairs["row"][row]].tolist()
        center = aabb.center((box[:3], box[3:]))
        local = vectors.to_local((self.eye.position, self.eye.orientation), center)
        return Sighting(
            target,
            _REASONS[reason],
            fraction,
            math.dist(center, self.eye.position),
            *vectors.yaw_and_pitch(local),
            center,
            Link(body, link) if has_blocker else None,
            tuple(blocked_at.tolist()) if has_blocker else None,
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
            angles = (_in_degrees(angle) for angle in (s.bearing, s.elevation))
            blocker = f"body {s.blocker.body} link {s.blocker.link}" if s.blocker else ""
            figures = f"{s.fraction:.2f}", f"{s.distance:.2f} m", next(angles), next(angles)
            rows.append((str(s.target), s.reason, *figures, blocker))
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        far = len(self.targets) - len(rows) + 1
        return "\n".join([*lines, f"{far} out of range"] if far else lines)


def _in_degrees(angle: float) -> str:
    rounded = round(math.degrees(angle), 1) + 0.0  # adding zero turns -0.0 into 0.0
    return f"{rounded:+.1f} deg"
