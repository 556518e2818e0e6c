"""The rasteriser, which fills a z-buffer shape by shape. Positions are in the eye's frame.

Triangles are tested by homogeneous edge functions, which need no clipping (Olano and Greer, 1997).
A sphere, a cylinder or a capsule is ray cast instead, at each pixel that it may cover.
"""

import math

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.screen import Buffers, Screen, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec, cross, dot, vec_at
from sightbullet.support.compiled import scalar, subroutine, threaded_kernel
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.raycast.packets import unsigned_range
from sightbullet.visuals.render import projection
from sightbullet.visuals.render.projection import box_pixel_bounds, contains_no_pixels, transform
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays, intersect_round_shape

# What a pixel shows: the id of the shape, and the index of the triangle in the `MeshPool`.
ShapeAndTriangleIds = tuple[int, int]

# Triangles are culled in batches of at most this many, each in one vectorised loop. Larger batches
# need less BVH traversal, but more of their triangles can be off the screen.
_MAX_TRIANGLES_PER_CULLING_BATCH = 1024
# Replaces the zero divisor that a horizontal edge would give.
_SUBSTITUTE_FOR_ZERO_EDGE_SLOPE = 1e-100


@threaded_kernel
def draw(
    shapes: ShapeArrays,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    first_part: int,
) -> None:
    """Rasterise shapes into the z-buffer. The pixels of shape i get the id `first_part + i`.

    Each mesh's BVH is descended, skipping nodes that are off the screen, until a node holds few
    enough triangles. Those that cover no pixel are then culled, and the rest are drawn.
    """
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    kept = np.empty(_MAX_TRIANGLES_PER_CULLING_BATCH, np.int32)
    for shape_index in range(len(shapes.mesh_roots)):
        part = first_part + shape_index
        world_frame = vectors.frame_at(shapes.frames, shape_index)
        frame_in_eye = vectors.compose(vectors.inverse_frame(eye), world_frame)
        if shapes.mesh_roots[shape_index] == NO_MESH:
            _draw_round_shape(shapes, shape_index, frame_in_eye, part, screen, buffers)
            continue
        scale = vec_at(shapes.sizes, shape_index, 0)
        mesh_to_eye = projection.affine_matrix(frame_in_eye, scale)
        is_two_sided = shapes.is_two_sided[shape_index]
        is_mirrored = scale[0] * scale[1] * scale[2] < 0
        if is_two_sided:
            front_winding = 0.0
        elif is_mirrored:
            front_winding = -1.0
        else:
            front_winding = 1.0
        stack[0] = shapes.mesh_roots[shape_index]
        stack_size = 1
        while stack_size:
            stack_size -= 1
            node = stack[stack_size]
            box = aabb.box_at(pool.aabbs, node)
            if contains_no_pixels(
                box_pixel_bounds(projection.transform_box(mesh_to_eye, box), screen)
            ):
                continue
            first_triangle = pool.spans[node, bvh.FIRST]
            triangle_count = pool.spans[node, bvh.COUNT]
            if triangle_count > _MAX_TRIANGLES_PER_CULLING_BATCH:
                # Push the first child last, so that the triangles are read in memory order.
                child = pool.spans[node, bvh.CHILD]
                stack[stack_size] = child + 1
                stack[stack_size + 1] = child
                stack_size += 2
                continue
            cluster = first_triangle, first_triangle + triangle_count
            projection.cull_triangles(
                pool.corners, cluster, box, mesh_to_eye, front_winding, screen, kept
            )
            # Turn the flags in `kept` into a list of indices, in place and without a branch. Each
            # index is written to the next free position, which advances only for a kept triangle.
            kept_count = 0
            for index in range(triangle_count):
                is_kept = kept[index]
                kept[kept_count] = index
                kept_count += is_kept
            for position in range(kept_count):
                triangle = first_triangle + kept[position]
                corners = triangle_at(pool, triangle)
                a = transform(mesh_to_eye, corners[0])
                b = transform(mesh_to_eye, corners[1])
                c = transform(mesh_to_eye, corners[2])
                if is_mirrored:  # a mirroring scale reverses the winding, so restore it
                    b, c = c, b
                draw_triangle(a, b, c, is_two_sided, (part, triangle), screen, buffers)


@scalar
def draw_triangle(
    a: Vec,
    b: Vec,
    c: Vec,
    is_two_sided: bool,
    surface: ShapeAndTriangleIds,
    screen: Screen,
    buffers: Buffers,
) -> None:
    """Draw one triangle row by row, unless it is one-sided and faces away from the eye."""
    normal = cross(vectors.minus(c, a), vectors.minus(b, a))
    signed_volume = dot(a, normal)  # positive if the triangle's front faces the eye
    if signed_volume < 0 and is_two_sided:
        b, c = c, b
    elif not signed_volume > 0:
        return
    min_column, max_column, min_row, max_row = projection.triangle_pixel_bounds(a, b, c, screen)
    # The dot product of `plane` with a pixel's ray is the inverse depth at that pixel.
    plane = vectors.scaled(normal, 1 / signed_volume)
    edge_limits = (
        _pixel_columns_inside_edge(cross(c, b), screen),
        _pixel_columns_inside_edge(cross(a, c), screen),
        _pixel_columns_inside_edge(cross(b, a), screen),
    )
    for row in range(min_row, max_row + 1):
        first_column, last_column = float(min_column), float(max_column)
        for first_in_row_0, last_in_row_0, shift_per_row in edge_limits:
            first_column = max(first_column, first_in_row_0 + row * shift_per_row)
            last_column = min(last_column, last_in_row_0 + row * shift_per_row)
        first_column, last_column = np.ceil(first_column), np.floor(last_column)
        if first_column <= last_column:
            for column in unsigned_range((int(first_column), int(last_column) + 1)):
                ray = pixel_ray(screen, row, np.int32(column))  # type: ignore[arg-type]
                _write_if_nearer(row, column, ray, dot(plane, ray), surface, screen, buffers)


@scalar
def _pixel_columns_inside_edge(edge_normal: Vec, screen: Screen) -> Vec:
    """Return the columns that are inside a triangle's edge, as (first, last, shift per row).

    The first and last columns are for image row 0. One of them is infinite, since an edge bounds
    only one side. `edge_normal` is the inward normal of the plane through the edge and the eye. Two
    triangles that share an edge compute the same bound, and so leave no gap between them.
    """
    slope = -edge_normal[1] * screen.column_step  # the change in the edge function per column
    if slope == 0:
        slope = math.copysign(_SUBSTITUTE_FOR_ZERO_EDGE_SLOPE, edge_normal[2])
    crossing_column = -dot(edge_normal, pixel_ray(screen, 0, 0)) / slope
    shift_per_row = edge_normal[2] * screen.row_step / slope
    first_column = crossing_column if slope > 0 else -math.inf
    last_column = crossing_column if slope < 0 else math.inf
    return first_column, last_column, shift_per_row


@subroutine
def _draw_round_shape(
    shapes: ShapeArrays,
    shape_index: int,
    frame_in_eye: Frame,
    part: int,
    screen: Screen,
    buffers: Buffers,
) -> None:
    """Draw a sphere, a cylinder or a capsule by casting a ray at each pixel that it may cover."""
    radius, half_length, _ = vec_at(shapes.sizes, shape_index, 0)
    axis_extents = aabb.rotated_half_extents((0.0, 0.0, half_length), frame_in_eye[1])
    box = aabb.inflated(aabb.from_center(frame_in_eye[0], axis_extents), radius)
    min_column, max_column, min_row, max_row = box_pixel_bounds(box, screen)
    # The eye's position and axes, in the shape's frame.
    origin, eye_orientation = vectors.inverse_frame(frame_in_eye)
    forward, left, up = vectors.axes(eye_orientation)
    for row in range(min_row, max_row + 1):
        for column in range(min_column, max_column + 1):
            ray = pixel_ray(screen, row, column)
            x, y, z = vectors.add_scaled(vectors.add_scaled(forward, up, ray[2]), left, ray[1])
            # Test only the rays that pass within one radius of the shape's axis. For a slanted
            # shape, this quickly rejects most of the bounding rectangle.
            if (origin[0] * y - origin[1] * x) ** 2 <= radius * radius * (x * x + y * y):
                ray_length = vectors.norm(ray)
                direction = vectors.scaled((x, y, z), 1 / ray_length)
                # Start the ray at its closest point to the shape's centre, which keeps the
                # intersection precise when the eye is far away.
                start_distance = -dot(origin, direction)
                start = vectors.add_scaled(origin, direction, start_distance)
                distance = start_distance + intersect_round_shape(
                    shapes, shape_index, start, direction
                )
                inverse_depth = ray_length / distance
                _write_if_nearer(row, column, ray, inverse_depth, (part, 0), screen, buffers)


@scalar
def _write_if_nearer(
    row: int,
    column: int,
    ray: Vec,
    inverse_depth: float,
    surface: ShapeAndTriangleIds,
    screen: Screen,
    buffers: Buffers,
) -> None:
    """Write a surface to a pixel, if it is within range and nearer than what the pixel shows.

    Every buffer is always stored to, even with its old value. That leaves no branch, so the loop
    over a row of pixels can be vectorised.
    """
    optics = screen.optics
    inverse_depths, parts, triangles = buffers
    # If `is_flat` is true, the near and far limits apply to the depth along the camera's axis.
    # Otherwise they apply to the distance along the ray.
    length_squared = 1.0 if optics.is_flat else dot(ray, ray)
    is_in_range = (optics.near * inverse_depth) ** 2 <= length_squared
    is_in_range &= (optics.far * inverse_depth) ** 2 >= length_squared
    old_value = inverse_depths[row, column]
    old_part = parts[row, column]
    old_triangle = triangles[row, column]
    candidate = np.float32(inverse_depth - screen.inverse_depth_offset if is_in_range else 0.0)
    new_value = max(old_value, candidate)
    inverse_depths[row, column] = new_value
    parts[row, column] = np.int32(surface[0]) if new_value > old_value else old_part
    triangles[row, column] = np.int32(surface[1]) if new_value > old_value else old_triangle
