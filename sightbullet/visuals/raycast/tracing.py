"""Rays against visual shapes. Back faces are culled.

A packet walks the BVH of the shapes, and then of each mesh that it reaches. That finds what each
ray hits. The distance and the normal are then worked out exactly.
"""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.rays import (
    Hit,
    IgnoredLinks,
    Ray,
    is_ignored,
    key_at,
    key_includes,
    record_hit,
)
from sightbullet.geometry.vectors import Vec, dot, minus, stretched
from sightbullet.support.arrays import Int32s, Ints, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.tables import Table, load
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.raycast import packets
from sightbullet.visuals.raycast.packets import FAR, NEAR, Span, lanes, singles
from sightbullet.visuals.shapes import ROUND, Shapes, exact_hit, ray_round

_END_SLACK = 1e-4  # metres: a ray that ends on a surface is not blocked by it
_BLIND = np.float32(-1)  # a far limit with which a ray hits nothing


class _Work(NamedTuple):
    """For the packet in hand. Each array has a column for each ray."""

    packet: Singles
    local: Singles  # the packet in one mesh's frame
    targets: Int32s  # (2, n): the keys
    rows: Int32s  # of the shape that each has hit so far, or -1
    triangles: Int32s
    stack: Ints  # for one mesh


@kernel
def trace(
    rays: Table[Ray],
    hits: Table[Hit],
    shapes: Shapes,
    pool: MeshPool,
    tree: BVH,
    ignored: IgnoredLinks,
    on_target: bool,
) -> None:
    """The `tree` has one shape in each leaf."""
    floats = np.zeros((2, packets.ROWS, packets.SIZE), np.float32)
    ints, stacks = np.empty((4, packets.SIZE), np.int32), np.empty((2, bvh.STACK_SIZE, 3), np.int64)
    work, stack = _Work(floats[0], floats[1], ints[:2], ints[2], ints[3], stacks[0]), stacks[1]
    (aabbs, spans, order), first = tree, 0
    slack = 0.0 if on_target else _END_SLACK
    while first < len(rays):
        count, origin = _gather(work, rays, first, slack), load(rays[first].origin)
        depth = packets.push(stack, 0, 0, (0, count))
        while depth:
            depth, leaf, span = packets.next_leaf(aabbs, spans, work.packet, origin, stack, depth)
            if leaf < 0:
                break
            row = order[spans[leaf, bvh.FIRST]]
            if not on_target and is_ignored(ignored, rays[first].eye, key_at(shapes.keys, row)):
                continue
            if shapes.roots[row] == ROUND:
                _meet_round(work, span, rays, first, shapes, row, on_target)
            else:
                _meet_mesh(work, span, origin, shapes, pool, row, on_target)
        for slot in range(count):
            ray, row = rays[first + slot], work.rows[slot]
            if row >= 0:
                direction, triangle = load(ray.direction), work.triangles[slot]
                distance, normal = exact_hit(shapes, pool, row, triangle, origin, direction)
                if distance <= ray.far - slack:
                    key = key_at(shapes.keys, row)
                    record_hit(hits[first + slot], max(distance, ray.near), key, normal)
        first += count


@scalar
def _gather(work: _Work, rays: Table[Ray], first: int, slack: float) -> int:
    """Fills the packet with the next rays of one eye and one origin. Returns how many."""
    eye, origin, count = rays[first].eye, load(rays[first].origin), 0
    for slot in range(packets.SIZE):
        work.packet[FAR, slot] = _BLIND
    for slot in range(min(packets.SIZE, len(rays) - first)):
        ray = rays[first + slot]
        if slot and (ray.eye != eye or load(ray.origin) != origin):
            break
        packets.put_direction(work.packet, slot, singles(load(ray.direction)))
        work.packet[NEAR, slot], work.packet[FAR, slot] = ray.near, ray.far - slack
        work.targets[0, slot], work.targets[1, slot], work.rows[slot] = ray.body, ray.link, -1
        count += 1
    return count


@scalar
def _counts_for(work: _Work, slot: int, key: tuple[int, int], on_target: bool) -> bool:
    return key_includes((work.targets[0, slot], work.targets[1, slot]), key) == on_target


@scalar
def _meet_round(
    work: _Work, span: Span, rays: Table[Ray], first: int, shapes: Shapes, row: int, on_target: bool
) -> None:
    frame, key = vectors.frame_at(shapes.frames, row), key_at(shapes.keys, row)
    origin = vectors.to_local(frame, load(rays[first].origin))
    for slot in range(span[0], span[1]):
        if _counts_for(work, slot, key, on_target):
            ray = rays[first + slot]
            direction = vectors.rotate(vectors.inverse(frame[1]), load(ray.direction))
            distance = ray_round(shapes, row, origin, direction)
            if ray.near <= distance < work.packet[FAR, slot]:
                work.packet[FAR, slot], work.rows[slot] = distance, row


@subroutine
def _meet_mesh(
    work: _Work, span: Span, origin: Vec, shapes: Shapes, pool: MeshPool, row: int, on_target: bool
) -> None:
    packet, local, stack = work.packet, work.local, work.stack
    frame, key = vectors.frame_at(shapes.frames, row), key_at(shapes.keys, row)
    # Unscaling a ray leaves distances along it as they are.
    unscale = aabb.reciprocal(vectors.vec_at(shapes.sizes, row, 0))
    x, y, z = vectors.axes(frame[1])
    x, y = singles(vectors.scaled(x, unscale[0])), singles(vectors.scaled(y, unscale[1]))
    z = singles(vectors.scaled(z, unscale[2]))
    for slot in lanes(span):
        direction = packets.direction_at(packet, slot)
        turned = dot(x, direction), dot(y, direction), dot(z, direction)
        packets.put_direction(local, slot, turned)
        local[NEAR, slot], far = packet[NEAR, slot], packet[FAR, slot]
        local[FAR, slot] = far if _counts_for(work, slot, key, on_target) else _BLIND

    origin = stretched(vectors.to_local(frame, origin), unscale)
    is_two_sided, lengths = shapes.is_two_sided[row], aabb.absolute(unscale)
    depth = packets.push(stack, 0, shapes.roots[row], span)
    while depth:
        depth, leaf, some = packets.next_leaf(pool.aabbs, pool.spans, local, origin, stack, depth)
        if leaf < 0:
            break
        first = pool.spans[leaf, bvh.FIRST]
        for triangle in range(first, first + pool.spans[leaf, bvh.COUNT]):
            a, b, c = triangle_at(pool, triangle)
            corners = minus(a, origin), minus(b, origin), minus(c, origin)
            packets.meet_triangle(
                local, some, corners, is_two_sided, lengths, work.triangles, triangle
            )

    for slot in lanes(span):
        found, far, known = local[FAR, slot], packet[FAR, slot], work.rows[slot]
        nearest = packet[FAR, slot] = min(far, found if found > _BLIND else np.float32(np.inf))
        work.rows[slot] = np.int32(row) if nearest < far else known
