"""Choosing a target's aims: its centre, or many points over its outline."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.rays import Ray, point_on
from sightbullet.sight import sampling
from sightbullet.sight.aims import AIM, Aim, Pairs
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, concatenate, empty, load, store

_SPARE = 1.6  # rays tried for each one wanted, since a target seldom fills its OBBs
_ENOUGH = 0.5  # of the rays wanted must hit, or the pair is sampled again more densely
_ROUNDS, _MOST_GROWTH, _MOST_RAYS = 3, 8, 8192


def at_centers(optics: Optics, pairs: Pairs) -> Table[Aim]:
    aims: Table[Aim] = empty(len(pairs.rows), AIM)
    _aim_at_centers(aims, pairs.rows, pairs.targets.aabbs)
    if optics.is_flat:
        # It is the surface that has to be in range, so past a far plane that is aimed at instead.
        (beyond,) = (_depths(aims, pairs.rows, pairs.eyes.frames) > optics.far).nonzero()
        if len(beyond):
            rays, distances = pairs.first_hits(aims.take(beyond))
            is_met = distances < np.inf
            steps = rays["direction"][is_met] * distances[is_met, None]
            aims["point"][beyond[is_met]] = rays["origin"][is_met] + steps
    return aims


@kernel
def _aim_at_centers(aims: Table[Aim], pairs: Table[Pair], aabbs: Floats) -> None:
    for index in range(len(pairs)):
        aim = aims[index]
        aim.pair, aim.weight, aim.is_center = index, 1.0, True
        store(aim.point, aabb.center(aabb.at(aabbs, pairs[index].row)))


@kernel
def _depths(aims: Table[Aim], pairs: Table[Pair], frames: Floats) -> Floats:
    depths = np.empty(len(aims))
    for aim in aims:
        frame = vectors.frame_at(frames, pairs[aim.pair].eye)
        depths[aim.pair] = vectors.to_local(frame, load(aim.point))[0]
    return depths


def at_outlines(optics: Optics, pairs: Pairs, samples: int) -> Table[Aim]:
    """About `samples` for each pair, evenly spread over what the eye sees of the target.

    Rays are spread over its OBBs, and those that miss the target itself are dropped. A pair that
    is left with none is looked at by its centre.
    """
    goals, by_center = np.full(len(pairs.rows), samples * _SPARE), np.ones(len(pairs.rows), bool)
    obbs, found = pairs.targets.obbs(pairs.rows["row"]), []
    for rounds_left in reversed(range(_ROUNDS)):
        aims = sampling.spread(optics, pairs, obbs, goals, samples)
        rays, distances = pairs.first_hits(aims)
        count = _keep_hits(aims, rays, distances, goals, by_center, samples, rounds_left > 0)
        found.append(aims[:count])
        if not np.count_nonzero(goals):
            break
    if np.count_nonzero(by_center):
        found.append(at_centers(optics, pairs).compress(by_center))
    return concatenate(found)


@kernel
def _keep_hits(
    aims: Table[Aim],
    rays: Table[Ray],
    distances: Floats,
    goals: Floats,
    by_center: Bools,
    samples: int,
    may_retry: bool,
) -> int:
    """Moves the aims to their hits, drops the rest, and returns how many are left.

    A pair with too few hits keeps none, and gets a higher goal. The others' goals become 0.
    """
    end = count = 0
    for pair in range(len(goals)):
        first, met, goal = end, 0, goals[pair]
        while end < len(aims) and aims[end].pair == pair:
            met += distances[end] < np.inf
            end += 1
        if may_retry and met < min(_ENOUGH * samples, end - first) and goal < _MOST_RAYS:
            goals[pair] = min(goal * samples / max(met, samples / _MOST_GROWTH), _MOST_RAYS)
            continue
        goals[pair] = 0.0
        for index in range(first, end):
            if distances[index] < np.inf:
                aims[count] = aims[index]
                store(aims[count].point, point_on(rays[index], distances[index]))
                by_center[pair] = False
                count += 1
    return count
