"""Packets: neighbouring rays from one origin, which walk a BVH together.

A packet has a row for each quantity and a column for each ray, in single precision. Its loops have
no branches and run over unsigned slots, which Numba does not check for wrapping, so LLVM
vectorises them. They always store, since a conditional store is slow on some processors.

Whatever depends on the origin is worked out once, in double precision, and so
a world far from (0, 0, 0) is traced as well as any.
"""

from collections.abc import Iterable

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus
from sightbullet.support.arrays import Floats, Int32s, Ints, Singles
from sightbullet.support.compiled import scalar, subroutine

SIZE, _LANES = 64, 8
DIRECTION, INVERSE, NEAR, FAR, ROWS = 0, 3, 6, 7, 8
# Boxes and triangles are widened by this share of their distance, which is several times the
# rounding error. So neighbours overlap, and no ray slips through a seam.
_WIDENING = 1e-6
_EDGE_ON = 1e-9  # radians; a triangle that is seen at less has no side
_TINY, _NEVER = np.float32(1e-20), np.float32(np.inf)

Span = tuple[int, int]  # the first slot, and the one after the last


@scalar
def slots(span: Span) -> Iterable[int]:
    return range(np.uint64(span[0]), np.uint64(span[1]))


@scalar
def lanes(span: Span) -> Iterable[int]:
    """A span's slots, rounded out to whole vectors. A loop's remainder would run one by one."""
    return slots((span[0] // _LANES * _LANES, (span[1] + _LANES - 1) // _LANES * _LANES))


@scalar
def singles(v: Vec) -> Vec:
    return np.float32(v[0]), np.float32(v[1]), np.float32(v[2])  # type: ignore[return-value]


@scalar
def direction_at(packet: Singles, slot: int) -> Vec:
    return packet[DIRECTION, slot], packet[DIRECTION + 1, slot], packet[DIRECTION + 2, slot]


@scalar
def put_direction(packet: Singles, slot: int, direction: Vec) -> None:
    for axis in range(3):
        part = direction[axis]
        packet[DIRECTION + axis, slot] = part
        packet[INVERSE + axis, slot] = np.float32(1) / (part if abs(part) > _TINY else _TINY)


@scalar
def push(stack: Ints, depth: int, node: int, span: Span) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, span[0], span[1]
    return depth + 1


@subroutine
def next_leaf(
    aabbs: Floats, spans: Ints, packet: Singles, origin: Vec, stack: Ints, depth: int
) -> tuple[int, int, Span]:
    """Walks on, nearer nodes first. Returns the stack's depth, the leaf or -1, and its rays."""
    while depth:
        depth -= 1
        node, span = stack[depth, 0], (stack[depth, 1], stack[depth, 2])
        span = _crossing(packet, span, aabb.at(aabbs, node), origin)
        if span[0] >= span[1]:
            continue
        child = spans[node, bvh.CHILD]
        if not child:
            return depth, node, span
        left = minus(aabb.center(aabb.at(aabbs, child)), origin)
        right = minus(aabb.center(aabb.at(aabbs, child + 1)), origin)
        is_left_nearer = dot(left, left) < dot(right, right)
        depth = push(stack, depth, child + is_left_nearer, span)
        depth = push(stack, depth, child + 1 - is_left_nearer, span)
    return depth, -1, (depth, depth)


@scalar
def _crossing(packet: Singles, span: Span, box: aabb.AABB, origin: Vec) -> Span:
    """Narrows a span to the first and the last of its rays that cross a box, by the slab test."""
    low, high = minus(box[0], origin), minus(box[1], origin)
    reach = max(max(max(-low[0], high[0]), max(-low[1], high[1])), max(-low[2], high[2]))
    low, high = aabb.inflated((low, high), _WIDENING * reach)
    (x0, y0, z0), (x1, y1, z1) = singles(low), singles(high)
    first, last = np.int32(SIZE), np.int32(-1)
    for slot in lanes(span):
        x, y, z = packet[INVERSE, slot], packet[INVERSE + 1, slot], packet[INVERSE + 2, slot]
        enter = max(max(min(x0 * x, x1 * x), min(y0 * y, y1 * y)), min(z0 * z, z1 * z))
        leave = min(min(max(x0 * x, x1 * x), max(y0 * y, y1 * y)), max(z0 * z, z1 * z))
        crosses = max(enter, packet[NEAR, slot]) <= min(leave, packet[FAR, slot])
        first = min(first, np.int32(slot) if crosses else np.int32(SIZE))
        last = max(last, np.int32(slot) if crosses else np.int32(-1))
    return np.int64(first), np.int64(last) + 1  # type: ignore[return-value]


@scalar
def meet_triangle(
    packet: Singles,
    span: Span,
    corners: tuple[Vec, Vec, Vec],
    is_two_sided: bool,
    lengths: Vec,
    triangles: Int32s,
    triangle: int,
) -> None:
    """Shortens the rays that hit a triangle, and notes it for them in `triangles`.

    The `corners` are from the origin. A ray is inside if it is on the inner side of the three
    planes through the origin and an edge. `lengths` bound the rays' components along each axis.
    """
    a, b, c = corners
    normal = cross(minus(c, a), minus(b, a))
    volume = dot(a, normal)  # positive if its corners run counter-clockwise
    side = np.sign(volume) if is_two_sided else 1.0
    if side * volume <= 0 or volume * volume < _EDGE_ON**2 * dot(a, a) * dot(normal, normal):
        return
    first, first_limit = _edge_plane(c, b, side, lengths)
    second, second_limit = _edge_plane(a, c, side, lengths)
    third, third_limit = _edge_plane(b, a, side, lengths)
    plane = singles(vectors.scaled(normal, 1 / volume))
    for slot in lanes(span):
        direction, far, known = direction_at(packet, slot), packet[FAR, slot], triangles[slot]
        distance = np.float32(1) / dot(plane, direction)
        is_hit = (dot(first, direction) >= first_limit) & (dot(second, direction) >= second_limit)
        is_hit &= (dot(third, direction) >= third_limit) & (packet[NEAR, slot] <= distance)
        nearest = packet[FAR, slot] = min(far, distance if is_hit else _NEVER)
        triangles[slot] = np.int32(triangle) if nearest < far else known


@scalar
def _edge_plane(start: Vec, end: Vec, side: float, lengths: Vec) -> tuple[Vec, np.float32]:
    """Its inward normal, and the least product with that which counts as inside."""
    normal = vectors.scaled(cross(start, end), side)
    return singles(normal), np.float32(-_WIDENING * dot(aabb.absolute(normal), lengths))
