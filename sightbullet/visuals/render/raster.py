"""A depth buffer, filled shape by shape. Everything is in the eye's frame.

Triangles are tested by homogeneous edge functions, which need no clipping (Olano and Greer, 1997).
A round shape gets a ray for each pixel that it may cover.
"""

import math

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.screen import Buffers, Screen, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec, cross, dot, vec_at
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.raycast.packets import slots
from sightbullet.visuals.render import projection
from sightbullet.visuals.render.projection import apply, box_window, is_empty
from sightbullet.visuals.shapes import ROUND, Shapes, ray_round

Drawn = tuple[int, int]  # the number of a part, and of its triangle in the pool
_CLUSTER = 1024  # the most triangles that are culled in one loop
_LEVEL = 1e-100  # stands in for the slope of an edge that runs along a row


@kernel
def draw(
    shapes: Shapes, pool: MeshPool, eye: Frame, screen: Screen, buffers: Buffers, first_part: int
) -> None:
    stack, kept = np.empty(bvh.STACK_SIZE, np.int64), np.empty(_CLUSTER, np.int32)
    for row in range(len(shapes.roots)):
        frame = vectors.compose(vectors.inverse_frame(eye), vectors.frame_at(shapes.frames, row))
        if shapes.roots[row] == ROUND:
            _draw_round(shapes, row, frame, first_part + row, screen, buffers)
            continue
        scale, is_two_sided = vec_at(shapes.sizes, row, 0), shapes.is_two_sided[row]
        matrix, is_mirrored = projection.affine(frame, scale), scale[0] * scale[1] * scale[2] < 0
        stack[0], depth = shapes.roots[row], 1
        while depth:
            depth -= 1
            node = stack[depth]
            box = aabb.at(pool.aabbs, node)
            if is_empty(box_window(projection.moved_box(matrix, box), screen)):
                continue
            first, count = pool.spans[node, bvh.FIRST], pool.spans[node, bvh.COUNT]
            if count > _CLUSTER:
                child = pool.spans[node, bvh.CHILD]
                stack[depth], stack[depth + 1] = child + 1, child  # so that memory is read in order
                depth += 2
                continue
            cluster = first, first + count
            front = 0.0 if is_two_sided else -1.0 if is_mirrored else 1.0
            projection.cull(pool.corners, cluster, box, matrix, front, screen, kept)
            survivors = 0
            for index in range(count):
                is_kept, kept[survivors] = kept[index], index
                survivors += is_kept
            for slot in range(survivors):
                drawn = first_part + row, first + kept[slot]
                a, b, c = triangle_at(pool, drawn[1])
                a, b, c = apply(matrix, a), apply(matrix, b), apply(matrix, c)
                if is_mirrored:  # which has turned its winding round
                    b, c = c, b
                _draw_triangle(a, b, c, is_two_sided, drawn, screen, buffers)


@scalar
def _draw_triangle(
    a: Vec, b: Vec, c: Vec, is_two_sided: bool, drawn: Drawn, screen: Screen, buffers: Buffers
) -> None:
    normal = cross(vectors.minus(c, a), vectors.minus(b, a))
    volume = dot(a, normal)  # positive if the front faces the eye
    if volume < 0 and is_two_sided:
        b, c = c, b
    elif not volume > 0:
        return
    window = projection.triangle_window(a, b, c, screen)
    edges = cross(c, b), cross(a, c), cross(b, a)
    plane = vectors.scaled(normal, 1 / volume)  # its product with a pixel's ray is 1 / depth
    sides = _side(edges[0], screen), _side(edges[1], screen), _side(edges[2], screen)
    for row in range(window[2], window[3] + 1):
        first, last = float(window[0]), float(window[1])
        for first_at_top, last_at_top, step in sides:
            first, last = max(first, first_at_top + row * step), min(last, last_at_top + row * step)
        first, last = np.ceil(first), np.floor(last)
        if first <= last:
            for column in slots((int(first), int(last) + 1)):
                ray = pixel_ray(screen, row, np.int32(column))  # type: ignore[arg-type]
                _plot(row, column, ray, dot(plane, ray), drawn, screen, buffers)


@scalar
def _side(edge: Vec, screen: Screen) -> Vec:
    """The first and last columns that an edge allows in row 0, and their step from row to row.

    One of the two is infinite. Triangles that share an edge get the same numbers, so leave no gap.
    """
    slope = -edge[1] * screen.column_step or math.copysign(_LEVEL, edge[2])
    column, step = -dot(edge, pixel_ray(screen, 0, 0)) / slope, edge[2] * screen.row_step / slope
    return column if slope > 0 else -math.inf, column if slope < 0 else math.inf, step


@subroutine
def _draw_round(
    shapes: Shapes, shape: int, frame: Frame, part: int, screen: Screen, buffers: Buffers
) -> None:
    radius, half, _ = vec_at(shapes.sizes, shape, 0)
    extents = aabb.rotated_half_extents((0.0, 0.0, half), frame[1])
    window = box_window(aabb.inflated(aabb.around(frame[0], extents), radius), screen)
    origin, to_shape = vectors.inverse_frame(frame)
    forward, left, up = vectors.axes(to_shape)
    for row in range(window[2], window[3] + 1):
        for column in range(window[0], window[1] + 1):
            ray = pixel_ray(screen, row, column)
            x, y, z = vectors.add_scaled(vectors.add_scaled(forward, up, ray[2]), left, ray[1])
            # Most of a slanted shape's window is wide of its axis.
            if (origin[0] * y - origin[1] * x) ** 2 <= radius * radius * (x * x + y * y):
                length = vectors.norm(ray)
                way = vectors.scaled((x, y, z), 1 / length)
                ahead = -dot(origin, way)  # starting beside the shape keeps a far eye's precision
                distance = ahead + ray_round(
                    shapes, shape, vectors.add_scaled(origin, way, ahead), way
                )
                _plot(row, column, ray, length / distance, (part, 0), screen, buffers)


@scalar
def _plot(
    row: int, column: int, ray: Vec, inverse: float, drawn: Drawn, screen: Screen, buffers: Buffers
) -> None:
    """`inverse` is that of the depth. It has no branch, so that a row of pixels vectorises."""
    optics, (inverses, parts, triangles) = screen.optics, buffers
    length_squared = 1.0 if optics.is_flat else dot(ray, ray)
    is_in_range = (optics.near * inverse) ** 2 <= length_squared
    is_in_range &= (optics.far * inverse) ** 2 >= length_squared
    before, part, triangle = inverses[row, column], parts[row, column], triangles[row, column]
    stored = np.float32(inverse - screen.inverse_depth_offset if is_in_range else 0.0)
    after = inverses[row, column] = max(before, stored)
    parts[row, column] = np.int32(drawn[0]) if after > before else part
    triangles[row, column] = np.int32(drawn[1]) if after > before else triangle
