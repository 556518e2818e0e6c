"""Choosing where an eye looks on a target: at its centre, or at points all over its silhouette."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import EyeShapePair
from sightbullet.geometry.rays import Ray, point_on_ray
from sightbullet.sight import sampling
from sightbullet.sight.aims import AIM_POINT_DTYPE, AimPoint, EyeTargetBatch
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, concatenate, empty, load_vec, store_vec

# This is above 1 because some rays miss: a target seldom fills its bounding boxes.
_RAYS_PER_REQUESTED_SAMPLE = 1.6
# A target is resampled more densely if it yields less than this fraction of the requested samples.
_MIN_FRACTION_OF_REQUESTED_SAMPLES = 0.5
# The next three limits bound the cost of resampling a thin or hollow target.
_MAX_SAMPLING_ROUNDS = 3
_MAX_RAY_COUNT_GROWTH_PER_ROUND = 8
_MAX_RAYS_PER_EYE_TARGET_PAIR = 8192


def aim_at_centers(optics: Optics, batch: EyeTargetBatch) -> Table[AimPoint]:
    """Return one aim point for each eye-target pair, at the centre of the target's bounding box."""
    aim_points: Table[AimPoint] = empty(len(batch.pairs), AIM_POINT_DTYPE)
    _write_target_centers(aim_points, batch.pairs, batch.targets.aabbs)
    if optics.is_flat:
        # A target's surface can be in range while its centre is beyond the far clipping plane.
        # In that case, aim at the point where the ray to the centre first hits the surface.
        depths = _depths_along_eye_axis(aim_points, batch.pairs, batch.eyes.frames)
        (too_far,) = (depths > optics.far).nonzero()
        if len(too_far):
            rays, distances = batch.cast_at_targets(aim_points.take(too_far))
            is_hit = distances < np.inf
            offsets = rays["direction"][is_hit] * distances[is_hit, None]
            aim_points["point"][too_far[is_hit]] = rays["origin"][is_hit] + offsets
    return aim_points


@kernel
def _write_target_centers(
    aim_points: Table[AimPoint], pairs: Table[EyeShapePair], target_aabbs: Floats
) -> None:
    for index in range(len(pairs)):
        aim = aim_points[index]
        aim.pair = index
        aim.weight = 1.0
        aim.is_center = True
        store_vec(aim.point, aabb.center(aabb.box_at(target_aabbs, pairs[index].row)))


@kernel
def _depths_along_eye_axis(
    aim_points: Table[AimPoint], pairs: Table[EyeShapePair], eye_frames: Floats
) -> Floats:
    """Return how far ahead of its eye each aim point is. Each eye-target pair must have one."""
    depths = np.empty(len(aim_points))
    for aim in aim_points:
        eye_frame = vectors.frame_at(eye_frames, pairs[aim.pair].eye)
        depths[aim.pair] = vectors.to_local(eye_frame, load_vec(aim.point))[0]
    return depths


def aim_at_silhouettes(optics: Optics, batch: EyeTargetBatch, samples: int) -> Table[AimPoint]:
    """Return points spread evenly over each target's silhouette, about `samples` for each eye.

    This is rejection sampling: rays are spread over the target's oriented bounding boxes, and the
    rays that miss the target itself are dropped. If every ray misses, the centre is used.
    """
    ray_counts = np.full(len(batch.pairs), samples * _RAYS_PER_REQUESTED_SAMPLE)
    needs_center = np.ones(len(batch.pairs), bool)
    obbs = batch.targets.obbs(batch.pairs["row"])
    accepted = []
    for rounds_left in reversed(range(_MAX_SAMPLING_ROUNDS)):
        candidates = sampling.sample_bounding_boxes(optics, batch, obbs, ray_counts, samples)
        rays, distances = batch.cast_at_targets(candidates)
        kept_count = _keep_aim_points_that_hit(
            candidates, rays, distances, ray_counts, needs_center, samples, rounds_left > 0
        )
        accepted.append(candidates[:kept_count])
        if not np.count_nonzero(ray_counts):
            break
    if np.count_nonzero(needs_center):
        accepted.append(aim_at_centers(optics, batch).compress(needs_center))
    return concatenate(accepted)


@kernel
def _keep_aim_points_that_hit(
    aim_points: Table[AimPoint],
    rays: Table[Ray],
    distances: Floats,
    ray_counts: Floats,
    needs_center: Bools,
    samples: int,
    may_retry: bool,
) -> int:
    """Keep only the aim points whose rays hit their targets, and return how many are kept.

    The kept points are moved onto the surface that was hit, and packed at the front of the table.
    `ray_counts` is set to the number of rays that each eye-target pair needs next: normally 0. If
    retrying is allowed, a pair with too few hits keeps no points and gets more rays instead.
    """
    end = 0
    kept_count = 0
    for pair in range(len(ray_counts)):
        first = end
        hit_count = 0
        while end < len(aim_points) and aim_points[end].pair == pair:
            hit_count += distances[end] < np.inf
            end += 1
        ray_count = ray_counts[pair]
        has_too_few_hits = hit_count < min(
            _MIN_FRACTION_OF_REQUESTED_SAMPLES * samples, end - first
        )
        if may_retry and has_too_few_hits and ray_count < _MAX_RAYS_PER_EYE_TARGET_PAIR:
            next_ray_count = (
                ray_count * samples / max(hit_count, samples / _MAX_RAY_COUNT_GROWTH_PER_ROUND)
            )
            ray_counts[pair] = min(next_ray_count, _MAX_RAYS_PER_EYE_TARGET_PAIR)
            continue
        ray_counts[pair] = 0.0
        for index in range(first, end):
            if distances[index] < np.inf:
                aim_points[kept_count] = aim_points[index]
                store_vec(aim_points[kept_count].point, point_on_ray(rays[index], distances[index]))
                needs_center[pair] = False
                kept_count += 1
    return kept_count
