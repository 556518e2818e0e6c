"""The raw results of a scan, as tables. `View` and `Views` present these tables to users."""

from collections.abc import Sequence
from typing import NamedTuple

from sightbullet.geometry.fields import Field
from sightbullet.geometry.overlap import EyeShapePair
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.sight.occluders import Occluders
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.tables import Table, VecField, dtype_of
from sightbullet.world.query.eyes import Eye
from sightbullet.world.selection import Selection

# Integer codes for the members of `Reason`, because kernels cannot store the enum in a table.
OUT_OF_RANGE, OUTSIDE_CONE, BLOCKED, VISIBLE, TOO_LITTLE = range(5)


class VisibilityVerdict:
    """A table row that says whether one eye sees one target. An all-zero row means out of range."""

    reason: int  # one of the codes OUT_OF_RANGE, OUTSIDE_CONE, BLOCKED, VISIBLE and TOO_LITTLE
    fraction: float  # the visible share of the target's silhouette, from 0 to 1
    total_weight: float  # the sum of `AimPoint.weight`, which measures the whole silhouette's area
    # The remaining fields are set only when the reason is BLOCKED or TOO_LITTLE.
    blocker_body: int  # -1 if the target is cut off only by the edge of the field of view
    blocker_link: int
    blocked_at: VecField  # where a line of sight hits the blocker, in world coordinates


VERDICT_DTYPE = dtype_of(VisibilityVerdict)


class ScanResult(NamedTuple):
    """Everything that one scan found, for all of its eyes. The tables never change."""

    given_eyes: Sequence[Eye]  # each `Pose` or `Mount` as the user passed it
    poses: Sequence[Pose]  # where each eye was during the scan
    targets: Selection  # every target that was looked for
    # The next two arrays omit targets that have no shape. `EyeShapePair.row` indexes them.
    target_columns: Ints  # the target's index in `targets`, which is its column in `Views.visible`
    target_aabbs: Floats
    field: Field
    pairs: Table[EyeShapePair]  # the eye-target pairs that passed the range test, sorted by eye
    verdicts: Table[VisibilityVerdict]  # one row for each row of `pairs`
    occluders: Occluders


class SingleEyeScan(NamedTuple):
    """One eye's share of the results of a scan. A `View` presents this to users."""

    scan: ScanResult
    eye_index: int
    pairs: Table[EyeShapePair]
    verdicts: Table[VisibilityVerdict]

    @property
    def given_eye(self) -> Eye:
        """The `Pose` or `Mount` that the user passed. A `Mount` also names the eye's own body."""
        return self.scan.given_eyes[self.eye_index]

    def hit_distances(
        self, starts: Floats | Vec, ends: Floats, transparent_body: int = -1
    ) -> Floats:
        """Cast rays as this eye would: see `Occluders.hit_distances`."""
        return self.scan.occluders.hit_distances(self.eye_index, starts, ends, transparent_body)
