"""Aim points: the points on a target toward which an eye casts its lines of sight."""

from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.overlap import EyeShapePair
from sightbullet.geometry.rays import RAY, Ray, init_ray
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, VecField, dtype_of, empty, load_vec
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.target_table import TargetRow, TargetTable


class AimPoint:
    """A table row for one line of sight from an eye to a target.

    Every eye-target pair has at least one aim point, and one pair's points are stored together.
    """

    pair: int  # the index of the eye-target pair within its `EyeTargetBatch`
    point: VecField  # the end of the line of sight, in world coordinates
    weight: float  # proportional to the area of the target's silhouette that this point represents
    is_center: bool  # True if aimed at the target's centre, False if a sample of its surface
    # Whether the point where the ray enters the target's bounding boxes is in the field of view.
    # Only `sight.sampling` uses this.
    in_view: bool


AIM_POINT_DTYPE = dtype_of(AimPoint)


class EyeTargetBatch(NamedTuple):
    """A batch of eye-target pairs, with the eyes and targets that the pairs' indices refer to."""

    pairs: Table[EyeShapePair]
    eyes: PlacedEyes
    targets: TargetTable

    def cast_at_targets(self, aim_points: Table[AimPoint]) -> tuple[Table[Ray], Floats]:
        """Cast a ray toward each aim point, testing only that ray's own target.

        Returns the rays, and the distance at which each ray first hits its target (inf for a miss).
        """
        rays: Table[Ray] = empty(len(aim_points), RAY)
        _init_rays_to_aim_points(rays, aim_points, self.pairs, self.eyes.frames, self.targets.rows)
        target_rows = self.pairs["row"].take(aim_points["pair"])
        return rays, self.targets.first_hits(rays, target_rows, self.eyes.ignored_links)


@scalar
def init_ray_to_aim_point(
    ray: Ray, aim: AimPoint, pair: EyeShapePair, eye_frames: Floats, targets: Table[TargetRow]
) -> None:
    """Set up a ray that runs from an eye to an aim point on a target."""
    target_key = targets[pair.row].body, targets[pair.row].link
    init_ray(
        ray, pair.eye, vectors.vec_at(eye_frames, pair.eye, 0), load_vec(aim.point), target_key
    )


@kernel
def _init_rays_to_aim_points(
    rays: Table[Ray],
    aim_points: Table[AimPoint],
    pairs: Table[EyeShapePair],
    eye_frames: Floats,
    targets: Table[TargetRow],
) -> None:
    for index in range(len(aim_points)):
        aim = aim_points[index]
        init_ray_to_aim_point(rays[index], aim, pairs[aim.pair], eye_frames, targets)
