"""The sight rule: range, then field, then occlusion."""

import numpy as np

from sightbullet.geometry import aabb, fields, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import Pair, overlap_spheres
from sightbullet.geometry.rays import RAY, Hit, IgnoredLinks, Ray, is_carrier, point_on
from sightbullet.sight.aiming import at_centers, at_outlines
from sightbullet.sight.aims import Aim, Pairs, init_ray_to
from sightbullet.sight.view import BLOCKED, OUTSIDE_CONE, TOO_LITTLE, VERDICT, VISIBLE, Verdict
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, load, store, zeros
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.query.target_table import TargetRow, TargetTable

_AIMS_AT_ONCE = 32_768  # bounds the memory of a large scan


def apply_rule(
    optics: Optics, scene: SensorScene, eyes: PlacedEyes, samples: int, min_fraction: float
) -> tuple[Table[Pair], Table[Verdict]]:
    """The pairs of an eye and a target near it, in order of eye, and a verdict on each."""
    targets = scene.targets
    all_pairs = _test_range(optics, eyes, targets)  # 1. range
    all_verdicts, at_once = zeros(len(all_pairs), VERDICT), _AIMS_AT_ONCE // samples
    for first in range(0, len(all_pairs), at_once):
        pairs = Pairs(all_pairs[first : first + at_once], eyes, targets)
        verdicts = all_verdicts[first : first + at_once]
        aims = at_centers(optics, pairs) if samples == 1 else at_outlines(optics, pairs, samples)
        seen_from = tuple(optics), eyes.frames, pairs.rows, targets.rows
        rays = fill_table(RAY, len(aims), _test_field, verdicts, aims, *seen_from)  # 2. field
        hits = _test_occlusion(rays, aims, pairs, scene)  # 3. occlusion
        _tally(verdicts, aims, rays, hits, min_fraction)
    return all_pairs, all_verdicts


def _test_range(optics: Optics, eyes: PlacedEyes, targets: TargetTable) -> Table[Pair]:
    pairs = overlap_spheres(eyes.frames, optics.bounding_radius, targets)
    if eyes.ignored_links.size:
        return pairs[: _drop_carriers(pairs, targets.rows, eyes.ignored_links)]
    return pairs


@kernel
def _drop_carriers(pairs: Table[Pair], targets: Table[TargetRow], ignored: IgnoredLinks) -> int:
    """A body is no target for an eye that it carries. Returns how many pairs are left."""
    count = 0
    for pair in pairs:
        if not is_carrier(ignored, pair.eye, targets[pair.row].body):
            pairs[count] = pair
            count += 1
    return count


@kernel
def _test_field(
    rays: Table[Ray],
    verdicts: Table[Verdict],
    aims: Table[Aim],
    numbers: fields.OpticsTuple,
    frames: Floats,
    pairs: Table[Pair],
    targets: Table[TargetRow],
) -> int:
    """Moves the aims in the field to the front, with a ray for each. Returns how many there are."""
    optics, count = Optics(*numbers), 0
    for aim in aims:
        verdict, pair = verdicts[aim.pair], pairs[aim.pair]
        point = vectors.to_local(vectors.frame_at(frames, pair.eye), load(aim.point))
        place = fields.classify(optics, point, aim.is_center)
        verdict.outline += aim.weight
        if place != fields.OUTSIDE_DEPTHS:
            verdict.reason = OUTSIDE_CONE  # until `_tally` finds that it has a ray
        if place == fields.IN_VIEW:
            init_ray_to(rays[count], aim, pair, frames, targets)
            aims[count] = aim
            count += 1
    return count


def _test_occlusion(
    rays: Table[Ray], aims: Table[Aim], pairs: Pairs, scene: SensorScene
) -> Table[Hit]:
    """The first obstacle on each ray, unless the ray has met its own target by then."""
    hits = scene.cast(rays, pairs.eyes.ignored_links)
    arguments = rays, hits, aims, pairs.rows, pairs.targets.aabbs
    if len(late := fill_table(np.int64, len(rays), _hits_within_target, *arguments)):
        (_, own), distances = pairs.first_hits(aims.take(late)), hits["distance"]
        distances[late[own < distances[late]]] = np.inf
    return hits


@kernel
def _hits_within_target(
    late: Ints,
    rays: Table[Ray],
    hits: Table[Hit],
    aims: Table[Aim],
    pairs: Table[Pair],
    aabbs: Floats,
) -> int:
    """Lists the rays to a centre that are hit only after they have entered their target's AABB."""
    count = 0
    for index in range(len(rays)):
        ray, aim, distance = rays[index], aims[index], hits[index].distance
        if aim.is_center and 0 < distance < np.inf:
            box, inverse = aabb.at(aabbs, pairs[aim.pair].row), aabb.reciprocal(load(ray.direction))
            enter, leave = aabb.segment_interval(box, load(ray.origin), inverse, distance)
            late[count] = index
            count += enter <= leave
    return count


@kernel
def _tally(
    verdicts: Table[Verdict],
    aims: Table[Aim],
    rays: Table[Ray],
    hits: Table[Hit],
    min_fraction: float,
) -> None:
    """Settles the verdict on each pair that has rays in the field."""
    end = 0
    while end < len(rays):
        first, verdict, shown = end, verdicts[aims[end].pair], 0.0
        while end < len(rays) and aims[end].pair == aims[first].pair:
            shown += aims[end].weight if hits[end].distance == np.inf else 0.0
            end += 1
        verdict.fraction = shown / verdict.outline
        if shown and verdict.fraction >= min_fraction:
            verdict.reason = VISIBLE
            continue
        verdict.reason = TOO_LITTLE if shown else BLOCKED
        index = _most_hidden(aims, hits, first, end)
        hit, verdict.body = hits[index], -1
        if hit.distance < np.inf:
            verdict.body, verdict.link = hit.body, hit.link
            store(verdict.blocked_at, point_on(rays[index], hit.distance))


@scalar
def _most_hidden(aims: Table[Aim], hits: Table[Hit], first: int, end: int) -> int:
    """The first ray that is stopped by the link that hides the most.

    Each blocked aim's weight is set to 0, so that it is counted only once.
    """
    most, best = 0.0, first
    for index in range(first, end):
        hit, hidden = hits[index], 0.0
        if hit.distance == np.inf or aims[index].weight == 0:
            continue
        for later in range(index, end):
            other = hits[later]
            if other.body == hit.body and other.link == hit.link and other.distance < np.inf:
                hidden, aims[later].weight = hidden + aims[later].weight, 0.0
        if hidden > most:
            most, best = hidden, index
    return best
