"""Lines against colliders.

The engine's rays are slow, so a line is first tested against bounding boxes, and one short ray is
cast through each box that it crosses. The boxes only ever spare a ray; they never block one.
"""

from typing import TYPE_CHECKING

import numpy as np

from sightbullet.colliders.casting import RAY, RUN_UP, Caster, Ray
from sightbullet.colliders.solid import TOLERANCE
from sightbullet.engine.rays import Hit
from sightbullet.geometry import aabb, bvh, obb, packets, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import Housings, Line, can_stop, key_at, record, segment
from sightbullet.geometry.tables import Table, filled, load, store
from sightbullet.geometry.vectors import Bools, Floats, Ints, along

if TYPE_CHECKING:
    from sightbullet.colliders.snapshot import Colliders

_MANY_LINES = 300  # for fewer, reading OBBs and casting in two rounds costs more than it spares
_LINES_AT_ONCE = 8192
_USUAL_CROSSINGS = 16  # of one line; more cost a second pass, and spare rows cost nothing
_NO_OBBS = np.empty((0, obb.WIDTH))
# A line that ends on a surface is not blocked by it: the end is this near the hit, and no deeper.
_END_SLACK, _END_DEPTH = 0.005, 0.001


def trace(colliders: "Colliders", lines: Table[Line], housings: Housings, on_target: bool) -> None:
    is_many = len(lines) >= _MANY_LINES and not on_target
    for first in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[first : first + _LINES_AT_ONCE]
        rays = _rays_for(colliders, some, housings, on_target, is_many)
        if is_many:  # a hit on the first box that a line crosses spares the rays behind it
            _cast(colliders, rays.compress(rays["is_first"]), some, housings, on_target)
            is_ahead = rays["earliest"] <= some["distance"].take(rays["line"])
            rays = rays.compress(is_ahead & ~rays["is_first"])
        if len(rays):
            _cast(colliders, rays, some, housings, on_target)


def trace_all(colliders: "Colliders", lines: Table[Line], housings: Housings) -> Ints:
    met = [np.empty((0, 3), np.int64)]
    for first in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[first : first + _LINES_AT_ONCE]
        rays = _rays_for(colliders, some, housings, False, is_many=True)
        Caster(colliders).cast(rays, None)
        _record_hits(rays, some, colliders.keys, False)
        rays = rays.compress(rays["fraction"] < np.inf)
        met.append(np.column_stack([rays["line"] + first, colliders.keys[rays["row"]]]))
    return np.concatenate(met)


def _rays_for(
    colliders: "Colliders", lines: Table[Line], housings: Housings, on_target: bool, is_many: bool
) -> Table[Ray]:
    aabbs, chosen = colliders.ray_aabbs, colliders.is_obstacle
    if on_target:
        chosen = np.ones(len(aabbs), bool)
    if is_many:
        tree, obbs = colliders.obstacle_bounds
    else:
        tree, obbs = bvh.for_queries(aabbs, len(lines), chosen), _NO_OBBS
    arguments = lines, colliders.keys, aabbs, obbs, chosen, tree, housings, on_target
    rays: Table[Ray] = filled(RAY, _USUAL_CROSSINGS * len(lines), _crossings, *arguments)
    return rays


@kernel
def _crossings(
    rays: Table[Ray],
    lines: Table[Line],
    keys: Ints,
    aabbs: Floats,
    obbs: Floats,
    chosen: Bools,
    tree: BVH,
    housings: Housings,
    on_target: bool,
) -> int:
    """A ray for each box that a line crosses before its hit so far. `obbs` may have no rows."""
    stack, rows, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(keys), np.int64), 0
    packet = packets.START
    for index in range(len(lines)):
        packet, found = packets.candidates(lines, index, packet, tree, aabbs, chosen, stack, rows)
        line, first = lines[index], count
        origin, direction, length = segment(line)
        inverse = aabb.reciprocal(direction)
        for slot in range(found):
            row = rows[slot]
            enter, leave = aabb.segment_interval(aabb.at(aabbs, row), origin, inverse, length)
            if enter > leave:
                continue
            earliest, latest = enter, leave
            if len(obbs):  # it only culls, so that a ray is the same in any batch
                tight = obb.segment_interval(obbs, row, origin, direction, length, TOLERANCE)
                earliest, latest = max(enter, tight[0]), min(leave, tight[1])
            is_crossed = earliest <= latest and earliest - RUN_UP <= line.distance
            if not (is_crossed and can_stop(line, key_at(keys, row), housings, on_target)):
                continue
            if count < len(rays):
                ray = rays[count]
                ray.row, ray.line, ray.earliest = row, index, earliest - RUN_UP
                ray.near, ray.far = max(enter - RUN_UP, 0.0), min(leave + RUN_UP, length)
                ray.is_first, ray.from_eye = False, ray.earliest <= 0
                store(ray.start, along(origin, direction, ray.near))
                store(ray.end, along(origin, direction, ray.far))
                first = count if ray.earliest < rays[first].earliest else first
            count += 1
        if first < count <= len(rays):
            rays[first].is_first = True
    return count


def _cast(
    colliders: "Colliders",
    rays: Table[Ray],
    lines: Table[Line],
    housings: Housings,
    on_target: bool,
) -> None:
    def not_stopped(masked: Ints, hits: Table[Hit]) -> Ints:
        arguments = hits, rays, lines, colliders.keys, colliders.is_obstacle, housings
        return masked[: _drop_stopped(masked, *arguments)]

    Caster(colliders).cast(rays, None if on_target else not_stopped)
    _record_hits(rays, lines, colliders.keys, on_target)


@kernel
def _drop_stopped(
    masked: Ints,
    hits: Table[Hit],
    rays: Table[Ray],
    lines: Table[Line],
    keys: Ints,
    is_obstacle: Bools,
    housings: Housings,
) -> int:
    """Drops the rays that have hit another obstacle, which its own ray will report."""
    count = 0
    for ray in masked:
        key, is_listed = (hits[ray].body, hits[ray].link), False
        for row in range(len(keys)):
            is_listed |= is_obstacle[row] and keys[row, 0] == key[0] and keys[row, 1] == key[1]
        masked[count] = ray
        count += not (is_listed and can_stop(lines[rays[ray].line], key, housings, False))
    return count


@kernel
def _record_hits(rays: Table[Ray], lines: Table[Line], keys: Ints, on_target: bool) -> None:
    """A ray whose hit does not count is made a miss."""
    for ray in rays:
        if ray.fraction == np.inf:
            continue
        _, direction, length = segment(lines[ray.line])
        distance = ray.near + ray.fraction * (ray.far - ray.near)
        depth = (length - distance) * abs(vectors.dot(direction, load(ray.normal)))
        if not on_target and distance > 0 and length - distance < _END_SLACK and depth < _END_DEPTH:
            ray.fraction = np.inf
        else:
            record(lines[ray.line], distance, key_at(keys, ray.row))
