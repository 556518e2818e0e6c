"""The sight rule, which tests each target for range, then field of view, then occlusion."""

import numpy as np

from sightbullet.geometry import aabb, fields, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import EyeShapePair, overlap_spheres
from sightbullet.geometry.rays import RAY, Hit, IgnoredLinks, Ray, is_carrier, point_on_ray
from sightbullet.sight.aiming import aim_at_centers, aim_at_silhouettes
from sightbullet.sight.aims import AimPoint, EyeTargetBatch, init_ray_to_aim_point
from sightbullet.sight.verdicts import (
    BLOCKED,
    OUTSIDE_CONE,
    TOO_LITTLE,
    VERDICT_DTYPE,
    VISIBLE,
    VisibilityVerdict,
)
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, load_vec, store_vec, zeros
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.query.target_table import TargetRow, TargetTable

_SIGHT_LINES_PER_BATCH = 32_768  # This bounds the memory that a large scan uses.


def judge_visibility(
    optics: Optics, scene: SensorScene, eyes: PlacedEyes, samples: int, min_fraction: float
) -> tuple[Table[EyeShapePair], Table[VisibilityVerdict]]:
    """Return the eye-target pairs in range, sorted by eye, and whether each target is visible.

    `samples` and `min_fraction` have the same meanings as in `Sight`.
    """
    targets = scene.targets
    # 1. Range.
    all_pairs = _pairs_in_range(optics, eyes, targets)
    all_verdicts = zeros(len(all_pairs), VERDICT_DTYPE)
    pairs_per_batch = _SIGHT_LINES_PER_BATCH // samples
    for first in range(0, len(all_pairs), pairs_per_batch):
        batch = EyeTargetBatch(all_pairs[first : first + pairs_per_batch], eyes, targets)
        verdicts = all_verdicts[first : first + pairs_per_batch]
        if samples == 1:
            aim_points = aim_at_centers(optics, batch)
        else:
            aim_points = aim_at_silhouettes(optics, batch, samples)
        # 2. Field of view.
        arguments = verdicts, aim_points, tuple(optics), eyes.frames, batch.pairs, targets.rows
        rays = fill_table(RAY, len(aim_points), _test_field_of_view, *arguments)
        # 3. Occlusion.
        hits = _test_occlusion(rays, aim_points, batch, scene)
        _finish_verdicts(verdicts, aim_points, rays, hits, min_fraction)
    return all_pairs, all_verdicts


def _pairs_in_range(optics: Optics, eyes: PlacedEyes, targets: TargetTable) -> Table[EyeShapePair]:
    """Pair each eye with every target that touches the bounding sphere of its field of view."""
    pairs = overlap_spheres(eyes.frames, optics.bounding_radius, targets)
    if eyes.ignored_links.size:
        return pairs[: _drop_targets_that_carry_eye(pairs, targets.rows, eyes.ignored_links)]
    return pairs


@kernel
def _drop_targets_that_carry_eye(
    pairs: Table[EyeShapePair], targets: Table[TargetRow], ignored_links: IgnoredLinks
) -> int:
    """Remove the eye-target pairs whose eye is mounted on the target. Return how many remain."""
    kept_count = 0
    for pair in pairs:
        if not is_carrier(ignored_links, pair.eye, targets[pair.row].body):
            pairs[kept_count] = pair
            kept_count += 1
    return kept_count


@kernel
def _test_field_of_view(
    rays: Table[Ray],
    verdicts: Table[VisibilityVerdict],
    aim_points: Table[AimPoint],
    optics_tuple: fields.OpticsTuple,
    eye_frames: Floats,
    pairs: Table[EyeShapePair],
    targets: Table[TargetRow],
) -> int:
    """Write a ray for each aim point inside the field of view, and return the number of rays.

    Those aim points move to the front of their table, so that `aim_points[i]` matches `rays[i]`.
    The weight of every aim point, in view or not, is added to its target's `total_weight`.
    """
    optics = Optics(*optics_tuple)
    ray_count = 0
    for aim in aim_points:
        verdict = verdicts[aim.pair]
        pair = pairs[aim.pair]
        local_point = vectors.to_local(vectors.frame_at(eye_frames, pair.eye), load_vec(aim.point))
        region = fields.classify(optics, local_point, aim.is_center)
        verdict.total_weight += aim.weight
        if region != fields.OUTSIDE_RANGE:
            # `_finish_verdicts` overwrites this if any point on the target is in the field of view.
            verdict.reason = OUTSIDE_CONE
        if region == fields.IN_VIEW:
            init_ray_to_aim_point(rays[ray_count], aim, pair, eye_frames, targets)
            aim_points[ray_count] = aim
            ray_count += 1
    return ray_count


def _test_occlusion(
    rays: Table[Ray], aim_points: Table[AimPoint], batch: EyeTargetBatch, scene: SensorScene
) -> Table[Hit]:
    """Return the first obstacle that each ray hits before the ray reaches its target's surface."""
    hits = scene.cast(rays, batch.eyes.ignored_links)
    # A ray to a target's centre may hit an obstacle after it has already entered the target.
    # Such an obstacle hides nothing, so find those hits and turn them into misses.
    arguments = rays, hits, aim_points, batch.pairs, batch.targets.aabbs
    to_recheck = fill_table(np.int64, len(rays), _rays_blocked_inside_target_aabb, *arguments)
    if len(to_recheck):
        _, target_distances = batch.cast_at_targets(aim_points.take(to_recheck))
        obstacle_distances = hits["distance"]
        is_target_first = target_distances < obstacle_distances[to_recheck]
        obstacle_distances[to_recheck[is_target_first]] = np.inf
    return hits


@kernel
def _rays_blocked_inside_target_aabb(
    ray_indices: Ints,
    rays: Table[Ray],
    hits: Table[Hit],
    aim_points: Table[AimPoint],
    pairs: Table[EyeShapePair],
    target_aabbs: Floats,
) -> int:
    """List the rays to a target's centre that enter its bounding box before hitting an obstacle.

    The list is written to `ray_indices`, and its length is returned.
    """
    count = 0
    for index in range(len(rays)):
        ray = rays[index]
        aim = aim_points[index]
        distance = hits[index].distance
        if aim.is_center and 0 < distance < np.inf:
            box = aabb.box_at(target_aabbs, pairs[aim.pair].row)
            inverse_direction = aabb.reciprocal(load_vec(ray.direction))
            enter, leave = aabb.segment_interval(
                box, load_vec(ray.origin), inverse_direction, distance
            )
            if enter <= leave:
                ray_indices[count] = index
                count += 1
    return count


@kernel
def _finish_verdicts(
    verdicts: Table[VisibilityVerdict],
    aim_points: Table[AimPoint],
    rays: Table[Ray],
    hits: Table[Hit],
    min_fraction: float,
) -> None:
    """For each target in the field of view, record how much is visible and what hides the rest."""
    end = 0
    while end < len(rays):
        # Each pass handles `rays[first:end]`, which all run from one eye to one target.
        first = end
        verdict = verdicts[aim_points[first].pair]
        visible_weight = 0.0
        while end < len(rays) and aim_points[end].pair == aim_points[first].pair:
            visible_weight += aim_points[end].weight if hits[end].distance == np.inf else 0.0
            end += 1
        verdict.fraction = visible_weight / verdict.total_weight
        if visible_weight and verdict.fraction >= min_fraction:
            verdict.reason = VISIBLE
            continue
        verdict.reason = TOO_LITTLE if visible_weight else BLOCKED
        blocked_ray = _first_ray_on_main_blocker(aim_points, hits, first, end)
        hit = hits[blocked_ray]
        verdict.blocker_body = -1
        if hit.distance < np.inf:
            verdict.blocker_body = hit.body
            verdict.blocker_link = hit.link
            store_vec(verdict.blocked_at, point_on_ray(rays[blocked_ray], hit.distance))


@scalar
def _first_ray_on_main_blocker(
    aim_points: Table[AimPoint], hits: Table[Hit], first: int, end: int
) -> int:
    """Find the link that hides most of a target, and return the index of the first ray it stops.

    The target's rays are `hits[first:end]`, and `first` is returned if none is blocked. The weight
    of each blocked aim point is set to 0, so that no point is counted twice.
    """
    best_weight = 0.0
    best_ray = first
    for index in range(first, end):
        hit = hits[index]
        if hit.distance == np.inf or aim_points[index].weight == 0:
            continue
        hidden_weight = 0.0
        for later in range(index, end):
            other = hits[later]
            if other.body == hit.body and other.link == hit.link and other.distance < np.inf:
                hidden_weight += aim_points[later].weight
                aim_points[later].weight = 0.0
        if hidden_weight > best_weight:
            best_weight = hidden_weight
            best_ray = index
    return best_ray
