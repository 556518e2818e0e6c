"""Choosing where an eye looks on a target: at its centre, or at points all over its silhouette."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import EyeShapePair
from sightbullet.geometry.rays import Ray, point_on_ray
from sightbullet.sight import sampling
from sightbullet.sight.aims import AIM_POINT, AimPoint, PairBatch
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, concatenate, empty, load_vec, store_vec

# Rays cast for each sample requested, because a target seldom fills its bounding boxes.
_OVERSAMPLING = 1.6
# A target is resampled more densely if it yields less than this fraction of the requested samples.
_MIN_SAMPLE_FRACTION = 0.5
# The next three limits bound the cost of resampling a thin or hollow target.
_MAX_ROUNDS = 3  # rounds of sampling, including the first
_MAX_RAY_GROWTH = 8  # the factor by which the number of rays may grow in one round
_MAX_RAYS_PER_PAIR = 8192  # rays requested for one eye-target pair in one round


def aim_at_centers(optics: Optics, batch: PairBatch) -> Table[AimPoint]:
    """Return one aim point for each eye-target pair, at the centre of the target's bounding box."""
    aim_points: Table[AimPoint] = empty(len(batch.pairs), AIM_POINT)
    _fill_with_centers(aim_points, batch.pairs, batch.targets.aabbs)
    if optics.is_flat:
        # A target is in range if its surface is. So when its centre lies beyond the far plane,
        # aim at the point where the ray to the centre first hits the surface.
        depths = _forward_depths(aim_points, batch.pairs, batch.eyes.frames)
        (too_far,) = (depths > optics.far).nonzero()
        if len(too_far):
            rays, distances = batch.cast_at_targets(aim_points.take(too_far))
            is_hit = distances < np.inf
            offsets = rays["direction"][is_hit] * distances[is_hit, None]
            aim_points["point"][too_far[is_hit]] = rays["origin"][is_hit] + offsets
    return aim_points


@kernel
def _fill_with_centers(
    aim_points: Table[AimPoint], pairs: Table[EyeShapePair], target_aabbs: Floats
) -> None:
    """Write one aim point for each pair, at the centre of the target's bounding box."""
    for index in range(len(pairs)):
        aim = aim_points[index]
        aim.pair = index
        aim.weight = 1.0
        aim.is_center = True
        store_vec(aim.point, aabb.center(aabb.box_at(target_aabbs, pairs[index].row)))


@kernel
def _forward_depths(
    aim_points: Table[AimPoint], pairs: Table[EyeShapePair], eye_frames: Floats
) -> Floats:
    """Return the distance of each pair's single aim point along the eye's forward axis."""
    depths = np.empty(len(aim_points))
    for aim in aim_points:
        eye_frame = vectors.frame_at(eye_frames, pairs[aim.pair].eye)
        depths[aim.pair] = vectors.to_local(eye_frame, load_vec(aim.point))[0]
    return depths


def aim_at_silhouettes(optics: Optics, batch: PairBatch, samples: int) -> Table[AimPoint]:
    """Return about `samples` aim points for each pair, spread evenly over the target's silhouette.

    This is rejection sampling: rays are spread over the target's oriented bounding boxes, and the
    rays that miss the target itself are dropped. A pair with no hits falls back on its centre.
    """
    ray_counts = np.full(len(batch.pairs), samples * _OVERSAMPLING)
    needs_center = np.ones(len(batch.pairs), bool)
    obbs = batch.targets.obbs(batch.pairs["row"])
    accepted = []
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        candidates = sampling.sample_bounding_boxes(optics, batch, obbs, ray_counts, samples)
        rays, distances = batch.cast_at_targets(candidates)
        kept_count = _keep_hits(
            candidates, rays, distances, ray_counts, needs_center, samples, rounds_left > 0
        )
        accepted.append(candidates[:kept_count])
        if not np.count_nonzero(ray_counts):
            break
    if np.count_nonzero(needs_center):
        accepted.append(aim_at_centers(optics, batch).compress(needs_center))
    return concatenate(accepted)


@kernel
def _keep_hits(
    aim_points: Table[AimPoint],
    rays: Table[Ray],
    distances: Floats,
    ray_counts: Floats,
    needs_center: Bools,
    samples: int,
    may_retry: bool,
) -> int:
    """Keep only the aim points whose rays hit their targets, and return how many are kept.

    The kept rows move to the front of `aim_points`, with each point moved onto the surface that
    was hit. If `may_retry`, a pair with too few hits keeps no rows, and its entry in `ray_counts`
    is raised for the next round. Every other pair is finished, so its entry becomes 0.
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
        has_too_few_hits = hit_count < min(_MIN_SAMPLE_FRACTION * samples, end - first)
        if may_retry and has_too_few_hits and ray_count < _MAX_RAYS_PER_PAIR:
            next_ray_count = ray_count * samples / max(hit_count, samples / _MAX_RAY_GROWTH)
            ray_counts[pair] = min(next_ray_count, _MAX_RAYS_PER_PAIR)
            continue
        ray_counts[pair] = 0.0
        for index in range(first, end):
            if distances[index] < np.inf:
                aim_points[kept_count] = aim_points[index]
                store_vec(aim_points[kept_count].point, point_on_ray(rays[index], distances[index]))
                needs_center[pair] = False
                kept_count += 1
    return kept_count
