"""Ray casts against visual shapes, with back-face culling.

Rays are traced in packets (see `packets`). A packet traverses the bounding volume hierarchy (BVH)
of the shapes, and then the BVH of each mesh that it reaches. That finds, in single precision, which
shape and triangle each ray hits. The distance and the normal are then computed in double precision.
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
from sightbullet.geometry.vectors import Vec, dot, minus, scaled_per_axis
from sightbullet.support.arrays import Int32s, Ints, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine, threaded_kernel
from sightbullet.support.tables import Table, load_vec
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.raycast import packets
from sightbullet.visuals.raycast.packets import (
    MISS_DISTANCE,
    RAY_END_ROW,
    RAY_START_ROW,
    RAYS_PER_PACKET,
    IndexRange,
    simd_aligned_range,
    to_float32,
)
from sightbullet.visuals.shapes import (
    NO_MESH,
    ShapeArrays,
    exact_hit_distance_and_normal,
    intersect_round_shape,
)

# Metres. An occlusion ray is shortened by this much, so that a surface at its end cannot block it.
_IGNORED_LENGTH_AT_RAY_END = 1e-4
_DISABLED_RAY_LENGTH = np.float32(-1)  # a negative length, which stops a ray from hitting anything


class RayPacketArrays(NamedTuple):
    """The working arrays for the ray packet that is being traced."""

    packet: Singles  # the rays, in the world frame
    mesh_packet: Singles  # the same rays, in the unscaled frame of the mesh being tested
    target_keys: Int32s  # (2, rays): the body and the link that each ray is aimed at
    hit_shapes: Int32s  # the index of the nearest shape that each ray has hit so far, or -1
    hit_triangles: Int32s  # the triangle that each ray hit, if the nearest shape is a mesh
    mesh_stack: Ints  # the traversal stack for one mesh's BVH
    shape_stack: Ints  # the traversal stack for the BVH of the shapes


@kernel
def new_packet_arrays() -> RayPacketArrays:
    """Allocate the working arrays that `trace_packet` needs."""
    floats = np.zeros((2, packets.FLOATS_PER_RAY, RAYS_PER_PACKET), np.float32)
    ints = np.empty((4, RAYS_PER_PACKET), np.int32)
    stacks = np.empty((2, bvh.STACK_SIZE, 3), np.int64)
    return RayPacketArrays(floats[0], floats[1], ints[:2], ints[2], ints[3], stacks[0], stacks[1])


@threaded_kernel
def trace(
    rays: Table[Ray],
    hits: Table[Hit],
    shapes: ShapeArrays,
    pool: MeshPool,
    shape_bvh: BVH,
    ignored: IgnoredLinks,
    on_target: bool,
) -> None:
    """Record each ray's first hit in `hits`, unless a nearer hit is already recorded there.

    If `on_target` is true, a ray can hit only its own target. Otherwise it can hit anything except
    its target and the links that its eye ignores. `shape_bvh` must have one shape in each leaf.
    """
    state = new_packet_arrays()
    end_tolerance = _end_tolerance(on_target)
    first_ray = 0
    while first_ray < len(rays):
        ray_count = trace_packet(
            state, rays, first_ray, shapes, pool, shape_bvh, ignored, on_target
        )
        origin = load_vec(rays[first_ray].origin)
        # Recompute each ray's nearest hit in double precision, and record it.
        for slot in range(ray_count):
            ray = rays[first_ray + slot]
            shape_index = state.hit_shapes[slot]
            if shape_index >= 0:
                direction = load_vec(ray.direction)
                triangle = state.hit_triangles[slot]
                distance, normal = exact_hit_distance_and_normal(
                    shapes, pool, shape_index, triangle, origin, direction
                )
                if distance <= ray.far - end_tolerance:
                    key = key_at(shapes.keys, shape_index)
                    record_hit(hits[first_ray + slot], max(distance, ray.near), key, normal)
        first_ray += ray_count


@subroutine
def trace_packet(
    state: RayPacketArrays,
    rays: Table[Ray],
    first_ray: int,
    shapes: ShapeArrays,
    pool: MeshPool,
    shape_bvh: BVH,
    ignored: IgnoredLinks,
    on_target: bool,
) -> int:
    """Trace one packet of the rays from `first_ray` on, and return how many rays it took.

    The hits are left in `state`, with their single-precision distances as the rays' ends.
    """
    aabbs, spans, shape_order = shape_bvh
    stack = state.shape_stack
    ray_count = _fill_ray_packet(state, rays, first_ray, _end_tolerance(on_target))
    origin = load_vec(rays[first_ray].origin)
    stack_size = packets.push_bvh_node(stack, 0, 0, (0, ray_count))  # start at the root, node 0
    while stack_size:
        stack_size, leaf, slots = packets.traverse_to_next_bvh_leaf(
            aabbs, spans, state.packet, origin, stack, stack_size
        )
        if leaf < 0:
            break
        shape_index = shape_order[spans[leaf, bvh.FIRST]]
        key = key_at(shapes.keys, shape_index)
        if not on_target and is_ignored(ignored, rays[first_ray].eye, key):
            continue
        if shapes.mesh_roots[shape_index] == NO_MESH:
            _trace_round_shape(state, slots, rays, first_ray, shapes, shape_index, on_target)
        else:
            _trace_mesh(state, slots, origin, shapes, pool, shape_index, on_target)
    return ray_count


@scalar
def _end_tolerance(on_target: bool) -> float:
    return 0.0 if on_target else _IGNORED_LENGTH_AT_RAY_END


@scalar
def _fill_ray_packet(
    state: RayPacketArrays, rays: Table[Ray], first_ray: int, end_tolerance: float
) -> int:
    """Fill the packet with consecutive rays that share an eye and an origin. Return their count."""
    eye = rays[first_ray].eye
    origin = load_vec(rays[first_ray].origin)
    for slot in range(RAYS_PER_PACKET):
        state.packet[RAY_END_ROW, slot] = _DISABLED_RAY_LENGTH
    ray_count = 0
    for slot in range(min(RAYS_PER_PACKET, len(rays) - first_ray)):
        ray = rays[first_ray + slot]
        if slot and (ray.eye != eye or load_vec(ray.origin) != origin):
            break
        packets.put_ray_direction(state.packet, slot, to_float32(load_vec(ray.direction)))
        state.packet[RAY_START_ROW, slot] = ray.near
        state.packet[RAY_END_ROW, slot] = ray.far - end_tolerance
        state.target_keys[0, slot] = ray.body
        state.target_keys[1, slot] = ray.link
        state.hit_shapes[slot] = -1
        ray_count += 1
    return ray_count


@scalar
def _can_hit_link(state: RayPacketArrays, slot: int, key: tuple[int, int], on_target: bool) -> bool:
    """Return whether a ray may hit a link: only its target if `on_target`, or else any other."""
    target = state.target_keys[0, slot], state.target_keys[1, slot]
    return key_includes(target, key) == on_target


@scalar
def _trace_round_shape(
    state: RayPacketArrays,
    slots: IndexRange,
    rays: Table[Ray],
    first_ray: int,
    shapes: ShapeArrays,
    shape_index: int,
    on_target: bool,
) -> None:
    """Test a packet's rays one by one against a sphere, cylinder or capsule. Keep nearer hits."""
    frame = vectors.frame_at(shapes.frames, shape_index)
    key = key_at(shapes.keys, shape_index)
    origin = vectors.to_local(frame, load_vec(rays[first_ray].origin))
    for slot in range(slots[0], slots[1]):
        if _can_hit_link(state, slot, key, on_target):
            ray = rays[first_ray + slot]
            direction = vectors.rotate(vectors.inverse(frame[1]), load_vec(ray.direction))
            distance = intersect_round_shape(shapes, shape_index, origin, direction)
            if ray.near <= distance < state.packet[RAY_END_ROW, slot]:
                state.packet[RAY_END_ROW, slot] = distance
                state.hit_shapes[slot] = shape_index


@subroutine
def _trace_mesh(
    state: RayPacketArrays,
    slots: IndexRange,
    origin: Vec,
    shapes: ShapeArrays,
    pool: MeshPool,
    shape_index: int,
    on_target: bool,
) -> None:
    """Trace a packet's rays through the BVH of one mesh, and keep the hits that are nearer."""
    packet = state.packet
    mesh_packet = state.mesh_packet
    stack = state.mesh_stack
    frame = vectors.frame_at(shapes.frames, shape_index)
    key = key_at(shapes.keys, shape_index)

    # Transform the rays into the mesh's unscaled frame. Their directions are not normalised again,
    # so that a hit has the same distance along its ray in both frames.
    inverse_scale = aabb.reciprocal(vectors.vec_at(shapes.sizes, shape_index, 0))
    axes = vectors.axes(frame[1])
    x_axis = to_float32(vectors.scaled(axes[0], inverse_scale[0]))
    y_axis = to_float32(vectors.scaled(axes[1], inverse_scale[1]))
    z_axis = to_float32(vectors.scaled(axes[2], inverse_scale[2]))
    for slot in simd_aligned_range(slots):
        direction = packets.ray_direction_at(packet, slot)
        mesh_direction = dot(x_axis, direction), dot(y_axis, direction), dot(z_axis, direction)
        packets.put_ray_direction(mesh_packet, slot, mesh_direction)
        far = packet[RAY_END_ROW, slot]
        mesh_packet[RAY_START_ROW, slot] = packet[RAY_START_ROW, slot]
        can_hit = _can_hit_link(state, slot, key, on_target)
        mesh_packet[RAY_END_ROW, slot] = far if can_hit else _DISABLED_RAY_LENGTH
    origin = scaled_per_axis(vectors.to_local(frame, origin), inverse_scale)

    is_two_sided = shapes.is_two_sided[shape_index]
    direction_bounds = aabb.absolute(inverse_scale)
    stack_size = packets.push_bvh_node(stack, 0, shapes.mesh_roots[shape_index], slots)
    while stack_size:
        stack_size, leaf, leaf_slots = packets.traverse_to_next_bvh_leaf(
            pool.aabbs, pool.spans, mesh_packet, origin, stack, stack_size
        )
        if leaf < 0:
            break
        first_triangle = pool.spans[leaf, bvh.FIRST]
        for triangle in range(first_triangle, first_triangle + pool.spans[leaf, bvh.COUNT]):
            a, b, c = triangle_at(pool, triangle)
            corners = minus(a, origin), minus(b, origin), minus(c, origin)
            packets.intersect_triangle(
                mesh_packet,
                leaf_slots,
                corners,
                is_two_sided,
                direction_bounds,
                state.hit_triangles,
                triangle,
            )

    # Copy each nearer hit on this mesh back to the world-frame packet, without a branch.
    for slot in simd_aligned_range(slots):
        mesh_far = mesh_packet[RAY_END_ROW, slot]
        old_far = packet[RAY_END_ROW, slot]
        old_shape = state.hit_shapes[slot]
        new_far = min(old_far, mesh_far if mesh_far > _DISABLED_RAY_LENGTH else MISS_DISTANCE)
        packet[RAY_END_ROW, slot] = new_far
        state.hit_shapes[slot] = np.int32(shape_index) if new_far < old_far else old_shape
