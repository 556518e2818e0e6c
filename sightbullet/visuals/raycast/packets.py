"""Ray packets: groups of neighbouring rays from one origin, which traverse a BVH together.

A packet is a float32 array with a row for each quantity and a column, or "slot", for each ray. The
loops over slots are written so that LLVM turns them into SIMD instructions:

- They have no branches. Conditions are combined with `&`, and values are chosen with `min`, `max`
  or a conditional expression.
- Their indices are unsigned, so Numba adds no check for negative indices.
- They always store a result, even an unchanged one, as conditional stores are slow on some CPUs.

Every position is made relative to the rays' origin in double precision before it is rounded to
float32. So a scene far from (0, 0, 0) is traced as accurately as any other.
"""

from collections.abc import Iterable

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus
from sightbullet.support.arrays import Floats, Int32s, Ints, Singles
from sightbullet.support.compiled import scalar, subroutine

# A larger packet shares more of the BVH traversal, but its rays spread wider.
RAYS_PER_PACKET = 64
_SIMD_WIDTH = 8  # float32 values in a 256-bit vector register

# The rows of a packet's array, which has a column for each ray.
RAY_DIRECTION_ROW = 0  # three rows: x, y and z
RAY_INVERSE_DIRECTION_ROW = 3  # three rows: 1 / x, 1 / y and 1 / z, for ray-box tests
RAY_START_ROW = 6  # hits nearer than this distance are ignored
RAY_END_ROW = 7  # the ray's length, which shrinks to the distance of the nearest hit so far
FLOATS_PER_RAY = 8

# Boxes and triangles are enlarged by this fraction of their distance, which is several times the
# rounding error of float32. Adjacent triangles then overlap, and no ray slips between them.
_ROUNDING_MARGIN_PER_DISTANCE = 1e-6
# Radians. A triangle seen at a smaller angle is edge-on, with no clear front, and is skipped.
_MIN_GRAZING_ANGLE = 1e-9
_MIN_RAY_DIRECTION_COMPONENT = np.float32(1e-20)  # keeps the inverse of a direction finite
MISS_DISTANCE = np.float32(np.inf)

IndexRange = tuple[int, int]  # (start, stop), where stop is excluded, as in `range`


@scalar
def unsigned_range(indices: IndexRange) -> Iterable[int]:
    """Return `range(start, stop)` over unsigned integers, so that LLVM can vectorise the loop."""
    return range(np.uint64(indices[0]), np.uint64(indices[1]))


@scalar
def simd_aligned_range(slots: IndexRange) -> Iterable[int]:
    """Return a range of ray indices, widened at both ends to a multiple of the SIMD width.

    Otherwise a vectorised loop would process its last few rays one at a time.
    """
    start = slots[0] // _SIMD_WIDTH * _SIMD_WIDTH
    stop = (slots[1] + _SIMD_WIDTH - 1) // _SIMD_WIDTH * _SIMD_WIDTH
    return unsigned_range((start, stop))


@scalar
def to_float32(v: Vec) -> Vec:
    return np.float32(v[0]), np.float32(v[1]), np.float32(v[2])  # type: ignore[return-value]


@scalar
def ray_direction_at(packet: Singles, slot: int) -> Vec:
    return (
        packet[RAY_DIRECTION_ROW, slot],
        packet[RAY_DIRECTION_ROW + 1, slot],
        packet[RAY_DIRECTION_ROW + 2, slot],
    )


@scalar
def put_ray_direction(packet: Singles, slot: int, direction: Vec) -> None:
    """Store a ray's direction in a packet, together with the inverse of each component."""
    for axis in range(3):
        component = direction[axis]
        packet[RAY_DIRECTION_ROW + axis, slot] = component
        is_safe = abs(component) > _MIN_RAY_DIRECTION_COMPONENT
        divisor = component if is_safe else _MIN_RAY_DIRECTION_COMPONENT
        packet[RAY_INVERSE_DIRECTION_ROW + axis, slot] = np.float32(1) / divisor


@scalar
def push_bvh_node(stack: Ints, stack_size: int, node: int, slots: IndexRange) -> int:
    """Push a BVH node and the range of rays that may reach it, and return the new stack size."""
    stack[stack_size, 0] = node
    stack[stack_size, 1] = slots[0]
    stack[stack_size, 2] = slots[1]
    return stack_size + 1


@subroutine
def traverse_to_next_bvh_leaf(
    aabbs: Floats, spans: Ints, packet: Singles, origin: Vec, stack: Ints, stack_size: int
) -> tuple[int, int, IndexRange]:
    """Continue a packet's traversal of a BVH, nearer nodes first, until some ray reaches a leaf.

    Return the new stack size, the leaf, and the range of the packet's rays that may cross the
    leaf's box. The leaf is -1 when the traversal has finished.
    """
    while stack_size:
        stack_size -= 1
        node = stack[stack_size, 0]
        slots = stack[stack_size, 1], stack[stack_size, 2]
        slots = _ray_range_crossing_box(packet, slots, aabb.box_at(aabbs, node), origin)
        if slots[0] >= slots[1]:
            continue
        child = spans[node, bvh.CHILD]
        if not child:
            return stack_size, node, slots
        to_left = minus(aabb.center(aabb.box_at(aabbs, child)), origin)
        to_right = minus(aabb.center(aabb.box_at(aabbs, child + 1)), origin)
        is_left_nearer = dot(to_left, to_left) < dot(to_right, to_right)
        # Push the nearer child last, to visit it first. Using the bool as 0 or 1 avoids a branch.
        stack_size = push_bvh_node(stack, stack_size, child + is_left_nearer, slots)
        stack_size = push_bvh_node(stack, stack_size, child + 1 - is_left_nearer, slots)
    return stack_size, -1, (stack_size, stack_size)  # an empty range of rays


@scalar
def _ray_range_crossing_box(
    packet: Singles, slots: IndexRange, box: aabb.AABB, origin: Vec
) -> IndexRange:
    """Return the smallest index range that holds all the rays that cross a box (the slab test)."""
    low, high = minus(box[0], origin), minus(box[1], origin)
    largest_coordinate = max(
        max(max(-low[0], high[0]), max(-low[1], high[1])), max(-low[2], high[2])
    )
    low, high = aabb.inflated((low, high), _ROUNDING_MARGIN_PER_DISTANCE * largest_coordinate)
    x0, y0, z0 = to_float32(low)
    x1, y1, z1 = to_float32(high)
    first, last = np.int32(RAYS_PER_PACKET), np.int32(-1)
    for slot in simd_aligned_range(slots):
        x = packet[RAY_INVERSE_DIRECTION_ROW, slot]
        y = packet[RAY_INVERSE_DIRECTION_ROW + 1, slot]
        z = packet[RAY_INVERSE_DIRECTION_ROW + 2, slot]
        enter = max(max(min(x0 * x, x1 * x), min(y0 * y, y1 * y)), min(z0 * z, z1 * z))
        leave = min(min(max(x0 * x, x1 * x), max(y0 * y, y1 * y)), max(z0 * z, z1 * z))
        crosses = max(enter, packet[RAY_START_ROW, slot]) <= min(leave, packet[RAY_END_ROW, slot])
        first = min(first, np.int32(slot) if crosses else np.int32(RAYS_PER_PACKET))
        last = max(last, np.int32(slot) if crosses else np.int32(-1))
    return np.int64(first), np.int64(last) + 1  # type: ignore[return-value]


@scalar
def intersect_triangle(
    packet: Singles,
    slots: IndexRange,
    corners: tuple[Vec, Vec, Vec],
    is_two_sided: bool,
    direction_bounds: Vec,
    hit_triangles: Int32s,
    triangle: int,
) -> None:
    """Shorten each ray that hits a triangle, and store that triangle in `hit_triangles`.

    The triangle's corners are relative to the rays' origin. Each edge spans a plane with that
    origin, and a ray passes through the triangle if it is on the inner side of all three planes.
    `direction_bounds` holds the largest absolute x, y and z that a ray's direction can have.
    """
    a, b, c = corners
    normal = cross(minus(c, a), minus(b, a))
    signed_volume = dot(a, normal)  # positive if the triangle's front faces the rays' origin
    facing_sign = np.sign(signed_volume) if is_two_sided else 1.0
    if facing_sign * signed_volume <= 0:
        return
    if signed_volume * signed_volume < _MIN_GRAZING_ANGLE**2 * dot(a, a) * dot(normal, normal):
        return
    edge0, threshold0 = _edge_plane_normal_and_threshold(c, b, facing_sign, direction_bounds)
    edge1, threshold1 = _edge_plane_normal_and_threshold(a, c, facing_sign, direction_bounds)
    edge2, threshold2 = _edge_plane_normal_and_threshold(b, a, facing_sign, direction_bounds)
    # The dot product of `plane` with a ray's direction is 1 / (distance to the triangle's plane).
    plane = to_float32(vectors.scaled(normal, 1 / signed_volume))
    for slot in simd_aligned_range(slots):
        direction = ray_direction_at(packet, slot)
        old_far = packet[RAY_END_ROW, slot]
        old_triangle = hit_triangles[slot]
        distance = np.float32(1) / dot(plane, direction)
        is_hit = (dot(edge0, direction) >= threshold0) & (dot(edge1, direction) >= threshold1)
        is_hit &= (dot(edge2, direction) >= threshold2) & (packet[RAY_START_ROW, slot] <= distance)
        new_far = min(old_far, distance if is_hit else MISS_DISTANCE)
        packet[RAY_END_ROW, slot] = new_far
        hit_triangles[slot] = np.int32(triangle) if new_far < old_far else old_triangle


@scalar
def _edge_plane_normal_and_threshold(
    start: Vec, end: Vec, facing_sign: float, direction_bounds: Vec
) -> tuple[Vec, np.float32]:
    """Return the inward normal of the plane through an edge and the origin, and a threshold.

    A ray is on the inner side if the dot product of its direction with the normal reaches the
    threshold, which is slightly negative to allow for rounding.
    """
    normal = vectors.scaled(cross(start, end), facing_sign)
    threshold = np.float32(
        -_ROUNDING_MARGIN_PER_DISTANCE * dot(aabb.absolute(normal), direction_bounds)
    )
    return to_float32(normal), threshold
