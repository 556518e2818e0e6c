"""Lines against colliders.

The engine's rays are slow, so a line is first tested against bounding boxes, and one short ray is
cast through each box that it crosses. The boxes only ever spare a ray; they never block one.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sightbullet.colliders.casting import RUN_UP, Caster
from sightbullet.colliders.solid import TOLERANCE
from sightbullet.engine.rays import BODY, LINK
from sightbullet.geometry import aabb, bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import Eyes, Hits, Lines, can_stop, record, segment
from sightbullet.geometry.vectors import Bools, Floats, Ints, put_vec, vec_at

if TYPE_CHECKING:
    from sightbullet.colliders.snapshot import Colliders

_ALL, _NEAREST, _ALL_BUT_NEAREST = range(3)  # which of a line's crossings get a ray
_MANY_LINES = 300  # for fewer, reading OBBs and casting in two rounds costs more than it spares
_LINES_AT_ONCE = 8192
_NO_OBBS = np.empty((0, obb.WIDTH))
# A line that ends on a surface is not blocked by it: the end is this near the hit, and no deeper.
_END_SLACK, _END_DEPTH = 0.005, 0.001


class _Boxes(NamedTuple):
    keys: Ints
    aabbs: Floats
    obbs: Floats  # or no rows


class _Rays(NamedTuple):
    lines: Ints
    rows: Ints  # of the box that it crosses
    spans: Floats  # (n, 3): where along the line the ray starts and ends, and the line's length
    starts: Floats
    ends: Floats


def cast_rounds(
    colliders: "Colliders",
    eyes: Eyes,
    lines: Lines,
    which: Ints,
    hits: Hits,
    on_target: bool,
    limits: Hits,
) -> Iterator[tuple[Ints, Ints]]:
    """Casts no ray beyond its line's hit in `limits`. Yields the lines and rows that meet."""
    if not (len(which) and len(colliders.keys)):
        return
    tree = bvh.build(colliders.ray_aabbs, len(which), None if on_target else colliders.is_obstacle)
    obbs, is_many = _NO_OBBS, len(which) >= _MANY_LINES and not on_target
    if is_many:
        obbs = np.empty((len(colliders.keys), obb.WIDTH))
        obbs[tree.order] = colliders.obbs_of(tree.order)
    boxes, caster = _Boxes(colliders.keys, colliders.ray_aabbs, obbs), Caster(colliders)
    for first in range(0, len(which), _LINES_AT_ONCE):
        pending = which[first : first + _LINES_AT_ONCE]
        for part in (_NEAREST, _ALL_BUT_NEAREST) if is_many else (_ALL,):
            line, row, spans, starts, ends, from_eye, pending = _crossings(
                boxes, tree, eyes, lines, pending, limits.distance, on_target, part
            )
            if len(line):
                sift = partial(_not_stopped, colliders.keys, tree.order, eyes, lines, line)
                only_first = limits is hits and not on_target
                outcomes = caster.cast(
                    row, starts, ends, from_eye.tolist(), sift if only_first else None
                )
                rays = _Rays(line, row, spans, starts, ends)
                is_hit = _record_hits(rays, colliders.keys, outcomes, hits, on_target)
                yield line[is_hit], row[is_hit]


@kernel
def _crossings(
    boxes: _Boxes,
    tree: BVH,
    eyes: Eyes,
    lines: Lines,
    which: Ints,
    limits: Floats,
    on_target: bool,
    part: int,
) -> tuple[Ints, Ints, Floats, Floats, Floats, Ints, Ints]:
    """The fields of `_Rays`, the rays that start at an eye, and the lines with crossings left."""
    stack, rows = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(boxes.keys), np.int64)
    intervals, unfinished = np.empty((len(rows), 3)), np.empty(len(which), np.int64)
    capacity = 2 * len(which) + 16
    while True:  # once more if the rays did not fit
        ray_lines, ray_rows = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
        spans, from_eye = np.empty((capacity, 3)), np.empty(capacity, np.int64)
        starts, ends = np.empty((capacity, 3)), np.empty((capacity, 3))
        count = at_eye = left = 0
        for line in which:
            origin, direction, length = segment(eyes, lines, line)
            inverse, crossed, nearest = aabb.reciprocal(direction), 0, 0
            for slot in range(bvh.along_segment(tree, origin, inverse, length, stack, rows)):
                row = rows[slot]
                box = aabb.at(boxes.aabbs, row)
                enter, leave = aabb.segment_interval(box, origin, inverse, length)
                if enter > leave:
                    continue
                if not can_stop(
                    eyes, lines, line, boxes.keys[row, 0], boxes.keys[row, 1], on_target
                ):
                    continue
                first, last = enter, leave
                if len(boxes.obbs):  # it only culls, so that a ray is the same in any batch
                    tight = obb.segment_interval(
                        boxes.obbs, row, origin, direction, length, TOLERANCE
                    )
                    first, last = max(enter, tight[0]), min(leave, tight[1])
                if first <= last:
                    rows[crossed] = row
                    put_vec(intervals, crossed, 0, (enter, leave, first))
                    nearest = crossed if first < intervals[nearest, 2] else nearest
                    crossed += 1
            if crossed > 1:
                unfinished[left] = line
                left += 1
            for slot in range(crossed):
                near = max(intervals[slot, 0] - RUN_UP, 0.0)
                far = min(intervals[slot, 1] + RUN_UP, length)
                is_other_part = part == (_ALL_BUT_NEAREST if slot == nearest else _NEAREST)
                if is_other_part or intervals[slot, 2] - RUN_UP > limits[line]:
                    continue
                if count < capacity:
                    ray_lines[count], ray_rows[count] = line, rows[slot]
                    put_vec(spans, count, 0, (near, far, length))
                    put_vec(starts, count, 0, vectors.along(origin, direction, near))
                    put_vec(ends, count, 0, vectors.along(origin, direction, far))
                    from_eye[at_eye] = count
                    at_eye += near == 0
                count += 1
        if count <= capacity:
            rays = ray_lines[:count], ray_rows[:count], spans[:count], starts[:count], ends[:count]
            return (*rays, from_eye[:at_eye], unfinished[:left])
        capacity = count


@kernel
def _not_stopped(
    keys: Ints, obstacles: Ints, eyes: Eyes, lines: Lines, line_of: Ints, hits: Floats, masked: Ints
) -> Ints:
    """Leaves out the rays that have hit another obstacle, which its own ray will report."""
    kept, count = np.empty(len(masked), np.int64), 0
    for ray in masked:
        body, link, is_obstacle = int(hits[ray, BODY]), int(hits[ray, LINK]), False
        for row in obstacles:
            is_obstacle |= keys[row, 0] == body and keys[row, 1] == link
        kept[count] = ray
        count += not (is_obstacle and can_stop(eyes, lines, line_of[ray], body, link, False))
    return kept[:count]


@kernel
def _record_hits(rays: _Rays, keys: Ints, outcomes: Floats, hits: Hits, on_target: bool) -> Bools:
    is_hit = np.zeros(len(outcomes), np.bool_)
    for ray in range(len(outcomes)):
        if outcomes[ray, 0] == np.inf:
            continue
        near, far, length = vec_at(rays.spans, ray, 0)
        distance = near + outcomes[ray, 0] * (far - near)
        if not on_target and distance > 0 and length - distance < _END_SLACK:
            ahead = vectors.unit(
                vectors.minus(vec_at(rays.ends, ray, 0), vec_at(rays.starts, ray, 0))
            )
            if (length - distance) * abs(vectors.dot(ahead, vec_at(outcomes, ray, 1))) < _END_DEPTH:
                continue
        is_hit[ray] = True
        record(hits, rays.lines[ray], distance, keys[rays.rows[ray], 0], keys[rays.rows[ray], 1])
    return is_hit
