"""The public results of a scan: `View` for one eye, `Views` for many, and their `Sighting`s.

A scan stores only the eye-target pairs that are in range. Everything else is computed on request.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

import numpy as np

from sightbullet.errors import not_found
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Field
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.sight.verdicts import (
    BLOCKED,
    OUT_OF_RANGE,
    OUTSIDE_CONE,
    TOO_LITTLE,
    VISIBLE,
    ScanResult,
    SingleEyeScan,
)
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.internals import Facade
from sightbullet.support.lazy import cached_property
from sightbullet.world.targets import Link, Target


class Reason(str, Enum):
    """Why a target is seen or not. Each member is a string, equal to its name in lower case.

    Attributes:
        VISIBLE: The target is seen.
        OUT_OF_RANGE: The target is farther than the field's `range`, or nearer than its `near`.
        OUTSIDE_CONE: The target is in range, but outside the angles of the `Cone` or `Frustum`.
        BLOCKED: The target is in the field of view, but obstacles block every line of sight.
        TOO_LITTLE: Part of the target is visible, but less than the `Sight`'s `min_fraction`.
    """

    VISIBLE = "visible"
    OUT_OF_RANGE = "out_of_range"
    OUTSIDE_CONE = "outside_cone"
    BLOCKED = "blocked"
    TOO_LITTLE = "too_little"

    def __str__(self) -> str:
        return self.value


_REASON_BY_CODE = {
    OUT_OF_RANGE: Reason.OUT_OF_RANGE,
    OUTSIDE_CONE: Reason.OUTSIDE_CONE,
    BLOCKED: Reason.BLOCKED,
    VISIBLE: Reason.VISIBLE,
    TOO_LITTLE: Reason.TOO_LITTLE,
}


@dataclass(frozen=True, slots=True)
class Sighting:
    """What one eye found out about one target. Get one with `view[target]`.

    A target's centre is the middle of its bounding box. For a target that is out of range,
    `distance`, `bearing`, `elevation` and `position` are NaN.

    Attributes:
        target: The target, as it was given to the `Sight`.
        reason: Why the target is seen or not.
        fraction: The visible share of the target's silhouette, from 0 to 1.
        distance: The distance from the eye to the target's centre, in metres.
        bearing: The angle of the centre to the left of the eye's forward axis, in radians.
        elevation: The angle of the centre above the eye's XY plane, in radians.
        position: The centre (3,) in world coordinates, in metres.
        blocker: The link that hides the largest part of the target. It is None unless the reason is
            "blocked" or "too_little" and an obstacle is in the way.
        blocked_at: The world point (3,) at which a line of sight hits `blocker`, or None if there
            is no blocker.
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


class Views:
    """What many eyes saw at one moment, as returned by `Sight.scan_many`.

    `views[i]` is the `View` of eye `i`, and iterating gives each eye's `View` in turn. The arrays
    are computed when first read, and have a row for each eye and a column for each target.
    """

    def __init__(self, scan: ScanResult) -> None:
        self._scan = scan

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target that was looked for, in the order of the arrays' columns."""
        return self._scan.targets.members

    @cached_property
    def visible(self) -> Bools:
        """Whether each eye sees each target, as an (eyes, targets) array."""
        visible = np.zeros((len(self), len(self.targets)), bool)
        visible[self._eye_and_target_indices] = self._scan.verdicts["reason"] == VISIBLE
        return visible

    @cached_property
    def fraction(self) -> Floats:
        """The visible share of each target's silhouette, 0 to 1, as an (eyes, targets) array."""
        fraction = np.zeros((len(self), len(self.targets)))
        fraction[self._eye_and_target_indices] = self._scan.verdicts["fraction"]
        return fraction

    @cached_property
    def seen_pairs(self) -> Ints:
        """The (eye index, target index) of every visible pair, as a sorted (n, 2) array.

        This is the sparse form of `visible`. It builds no dense array, so it suits large worlds.
        """
        scan = self._scan
        visible_pairs = scan.pairs.compress(scan.verdicts["reason"] == VISIBLE)
        eyes = visible_pairs["eye"]
        columns = scan.target_columns.take(visible_pairs["row"])
        # Sort the targets within each eye, by sorting on eye * target count + target index.
        row_starts = eyes * len(self.targets)
        return np.column_stack([eyes, np.sort(row_starts + columns) - row_starts])

    @property
    def _eye_and_target_indices(self) -> tuple[Ints, Ints]:
        """The eye index and the target index of each eye-target pair that is in range."""
        pairs = self._scan.pairs
        return pairs["eye"], self._scan.target_columns.take(pairs["row"])

    @cached_property
    def _pair_offsets_by_eye(self) -> list[int]:
        """Where each eye's entries start in the table of eye-target pairs, then its length."""
        rows: list[int] = self._scan.pairs["eye"].searchsorted(range(len(self) + 1)).tolist()
        return rows

    def __len__(self) -> int:
        return len(self._scan.poses)

    def __getitem__(self, index: int) -> "View":
        eye = range(len(self))[index]  # This resolves a negative index, or raises IndexError.
        rows = slice(self._pair_offsets_by_eye[eye], self._pair_offsets_by_eye[eye + 1])
        scan = self._scan
        return View(SingleEyeScan(scan, eye, scan.pairs[rows], scan.verdicts[rows]))

    def __iter__(self) -> Iterator["View"]:
        return map(self.__getitem__, range(len(self)))


class View(Facade[SingleEyeScan]):
    """What one eye saw, as returned by `Sight.scan`. A view does not change when the world does.

    `view[target]` is that target's `Sighting`, whether or not the target is seen. Iterating gives
    the sightings of the targets in range, nearest first. `target in view` says whether a target is
    seen, and `sighting in view` says whether iterating would give that sighting.

    Attributes:
        eye: The eye's `Pose` in the world at the time of the scan.
    """

    def __init__(self, eye_scan: SingleEyeScan) -> None:
        self._internal = eye_scan
        self._scan, eye_index, self._pairs, self._verdicts = eye_scan
        self.eye: Pose = self._scan.poses[eye_index]
        self._reason_codes = self._verdicts["reason"]
        self._seen: list[Target] | None = None

    @property
    def targets(self) -> tuple[Target, ...]:
        """Every target that was looked for."""
        return self._scan.targets.members

    @property
    def field(self) -> Field:
        """The field of view that the scan used: a `Cone` or a `Frustum`."""
        return self._scan.field

    @property
    def seen(self) -> list[Target]:
        """The visible targets, nearest first."""
        if self._seen is None and not len(self._pairs):
            self._seen = []
        elif self._seen is None:
            targets = self._scan.targets.members
            visible = self._pairs_nearest_first(self._reason_codes == VISIBLE)
            self._seen = [targets[column] for _, column, _ in visible]
        return self._seen.copy()

    def _pairs_nearest_first(self, is_selected: Bools) -> list[tuple[float, int, int]]:
        """Return a sorted (distance, target index, pair index) for each chosen eye-target pair."""
        (rows,) = is_selected.nonzero()
        pairs = self._pairs.take(rows)
        columns = self._scan.target_columns.take(pairs["row"])
        return sorted(zip(pairs["distance"].tolist(), columns.tolist(), rows.tolist()))

    @cached_property
    def _pair_index_by_target(self) -> dict[Target, int]:
        """The index into `_pairs` and `_verdicts` of each target in range, nearest first."""
        in_range = self._pairs_nearest_first(self._reason_codes != OUT_OF_RANGE)
        return {self._scan.targets.members[column]: row for _, column, row in in_range}

    def __getitem__(self, target: Target) -> Sighting:
        if target not in self._scan.targets.columns:
            raise not_found("target", target, self._scan.targets.members)
        if target not in self._pair_index_by_target:
            return Sighting(target, Reason.OUT_OF_RANGE)
        row = self._pair_index_by_target[target]
        reason_code, fraction, _, blocker_body, blocker_link, blocked_at = self._verdicts.item(row)
        has_blocker = reason_code in (BLOCKED, TOO_LITTLE) and blocker_body >= 0
        box = self._scan.target_aabbs[self._pairs["row"][row]].tolist()
        center = aabb.center((box[:3], box[3:]))
        in_eye_frame = vectors.to_local((self.eye.position, self.eye.orientation), center)
        bearing, elevation = vectors.yaw_and_pitch(in_eye_frame)
        return Sighting(
            target,
            _REASON_BY_CODE[reason_code],
            fraction,
            math.dist(center, self.eye.position),
            bearing,
            elevation,
            center,
            Link(blocker_body, blocker_link) if has_blocker else None,
            tuple(blocked_at.tolist()) if has_blocker else None,
        )

    def __contains__(self, item: object) -> bool:
        if isinstance(item, Sighting):
            return item.target in self._pair_index_by_target and self[item.target] == item
        return item in self.seen

    def __iter__(self) -> Iterator[Sighting]:
        return map(self.__getitem__, self._pair_index_by_target)

    def __repr__(self) -> str:
        header = "target", "reason", "fraction", "distance", "bearing", "elevation", "blocker"
        rows = [header, *map(_format_sighting, self)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        out_of_range_count = len(self.targets) - len(self._pair_index_by_target)
        if out_of_range_count:
            lines.append(f"{out_of_range_count} out of range")
        return "\n".join(lines)


def _format_sighting(sighting: Sighting) -> tuple[str, ...]:
    """Return the text cells of a sighting's row in a printed `View`."""
    blocker = sighting.blocker
    return (
        str(sighting.target),
        sighting.reason,
        f"{sighting.fraction:.2f}",
        f"{sighting.distance:.2f} m",
        _format_degrees(sighting.bearing),
        _format_degrees(sighting.elevation),
        f"body {blocker.body} link {blocker.link}" if blocker else "",
    )


def _format_degrees(radians: float) -> str:
    degrees = round(math.degrees(radians), 1) + 0.0  # Adding zero turns -0.0 into 0.0.
    return f"{degrees:+.1f} deg"
