"""A depth buffer, filled shape by shape: by rasterising, or by a ray for each pixel it may cover.

Rays win where triangles are smaller than pixels. Everything is in the eye's frame, in which the
ray of a pixel runs along (1, y, z). Triangles are tested by homogeneous edge functions, which need
no clipping (Olano and Greer, 1997).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.vectors import Frame, Ints, Vec, along, cross, dot, vec_at
from sightbullet.visuals.meshes import Pool
from sightbullet.visuals.shapes import ROUND, Shapes, ray_shape

Affine = tuple[Vec, Vec, Vec, Vec]  # where the three axes and the origin go
Window = tuple[int, int, int, int]  # first and last column, first and last row
_TRIANGLES_PER_RAY = 8  # tracing one ray takes as long as rasterising this many
_NEAREST = 1e-6  # metres; nothing nearer can be projected


class Screen(NamedTuple):
    """Pixel (row, column) looks along (1, left - column * across, top - row * down)."""

    width: int
    height: int
    left: float
    across: float
    top: float
    down: float
    optics: Optics


class Buffers(NamedTuple):
    depth: NDArray[np.float32]  # (height, width), inf where nothing is
    shape: NDArray[np.int32]  # the row of the shape that is drawn there, or -1


def blank(screen: Screen) -> Buffers:
    size = screen.height, screen.width
    return Buffers(np.full(size, np.inf, np.float32), np.full(size, -1, np.int32))


@kernel
def draw(
    shapes: Shapes, pool: Pool, rows: Ints, eye: Frame, screen: Screen, buffers: Buffers
) -> None:
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    for row in rows:
        frame = vectors.compose(vectors.inverse_frame(eye), vectors.frame_at(shapes.frames, row))
        size, root = vec_at(shapes.sizes, row, 0), shapes.roots[row]
        matrix, is_two_sided = _affine(frame, size), shapes.fronts[row] == 0
        if root == ROUND:
            extents = aabb.rotated_half_extents((0.0, 0.0, size[1]), frame[1])
            window = _aabb_window(aabb.grown(aabb.around(frame[0], extents), size[0]), screen)
        else:
            window = _box_window(matrix, aabb.at(pool.aabbs, root), screen)
        pixels = (window[1] - window[0] + 1) * (window[3] - window[2] + 1)
        if root == ROUND or pixels * _TRIANGLES_PER_RAY < shapes.counts[row]:
            _trace_window(shapes, pool, row, frame, window, screen, buffers, stack)
            continue
        stack[0], depth = root, 1
        while depth:
            depth -= 1
            node = stack[depth]
            first, count = pool.spans[node, 0], pool.spans[node, 1]
            window = _box_window(matrix, aabb.at(pool.aabbs, node), screen)
            if _is_empty(window):
                continue
            if count == bvh.INTERIOR and _meets_edge(window, screen):
                stack[depth], stack[depth + 1] = first, first + 1
                depth += 2
                continue
            for triangle in _triangles_under(pool, node):
                a = _apply(matrix, vec_at(pool.triangles, triangle, 0))
                b = _apply(matrix, vec_at(pool.triangles, triangle, 3))
                c = _apply(matrix, vec_at(pool.triangles, triangle, 6))
                _draw_triangle(a, b, c, is_two_sided, row, screen, buffers)


@scalar
def _triangles_under(pool: Pool, node: int) -> range:
    """They lie together, from the first leaf's to the last's."""
    first = last = node
    while pool.spans[first, 1] == bvh.INTERIOR:
        first = pool.spans[first, 0]
    while pool.spans[last, 1] == bvh.INTERIOR:
        last = pool.spans[last, 0] + 1
    return range(pool.spans[first, 0], pool.spans[last, 0] + pool.spans[last, 1])


@scalar
def _meets_edge(window: Window, screen: Screen) -> bool:
    is_at_side = window[0] == 0 or window[1] == screen.width - 1
    return is_at_side or window[2] == 0 or window[3] == screen.height - 1


@scalar
def _affine(frame: Frame, scale: Vec) -> Affine:
    x = vectors.rotate(frame[1], (scale[0], 0.0, 0.0))
    y = vectors.rotate(frame[1], (0.0, scale[1], 0.0))
    return x, y, vectors.rotate(frame[1], (0.0, 0.0, scale[2])), frame[0]


@scalar
def _apply(matrix: Affine, v: Vec) -> Vec:
    return along(along(along(matrix[3], matrix[0], v[0]), matrix[1], v[1]), matrix[2], v[2])


@scalar
def _window(right: float, left: float, bottom: float, top: float, screen: Screen) -> Window:
    """The pixels whose rays pass within these bounds on the plane 1 m ahead."""
    per_column, per_row = 1 / screen.across, 1 / screen.down
    first_column = max((screen.left - left) * per_column - 1e-6, 0.0)
    last_column = min((screen.left - right) * per_column + 1e-6, screen.width - 1.0)
    first_row = max((screen.top - top) * per_row - 1e-6, 0.0)
    last_row = min((screen.top - bottom) * per_row + 1e-6, screen.height - 1.0)
    if not (first_column <= last_column and first_row <= last_row):
        return 0, -1, 0, -1
    return math.ceil(first_column), int(last_column), math.ceil(first_row), int(last_row)


@scalar
def _is_empty(window: Window) -> bool:
    return window[0] > window[1] or window[2] > window[3]


@scalar
def _aabb_window(box: aabb.AABB, screen: Screen) -> Window:
    """For an AABB in the eye's frame."""
    low, high = aabb.grown(box, 1e-9)
    near, far = max(low[0], _NEAREST), min(high[0], screen.optics.far)
    if near > far:
        return 0, -1, 0, -1
    most, least = 1 / near, 1 / far
    right, left = min(low[1] * most, low[1] * least), max(high[1] * most, high[1] * least)
    bottom, top = min(low[2] * most, low[2] * least), max(high[2] * most, high[2] * least)
    return _window(right, left, bottom, top, screen)


@scalar
def _box_window(matrix: Affine, box: aabb.AABB, screen: Screen) -> Window:
    x, y, z = aabb.half_extents(box)
    spread = vectors.scaled(aabb.absolute(matrix[0]), x)
    spread = along(along(spread, aabb.absolute(matrix[1]), y), aabb.absolute(matrix[2]), z)
    return _aabb_window(aabb.around(_apply(matrix, aabb.center(box)), spread), screen)


@scalar
def _triangle_window(a: Vec, b: Vec, c: Vec, screen: Screen) -> Window:
    if min(a[0], min(b[0], c[0])) < _NEAREST:
        return _aabb_window(aabb.union(aabb.union((a, a), (b, b)), (c, c)), screen)
    a, b, c = vectors.scaled(a, 1 / a[0]), vectors.scaled(b, 1 / b[0]), vectors.scaled(c, 1 / c[0])
    low, high = aabb.union(aabb.union((a, a), (b, b)), (c, c))
    return _window(low[1], high[1], low[2], high[2], screen)


@scalar
def _draw_triangle(
    a: Vec, b: Vec, c: Vec, is_two_sided: bool, shape: int, screen: Screen, buffers: Buffers
) -> None:
    volume = dot(a, cross(c, b))  # positive if the front faces the eye
    if volume < 0 and is_two_sided:
        b, c, volume = c, b, -volume
    if not volume > 0:
        return
    window = _triangle_window(a, b, c, screen)
    if _is_empty(window):
        return
    edges = cross(c, b), cross(a, c), cross(b, a)
    # The inverse of the depth is the sum of the three edge functions, over the volume.
    plane = vectors.scaled(vectors.plus(edges[0], vectors.plus(edges[1], edges[2])), 1 / volume)
    for row in range(window[2], window[3] + 1):
        z = screen.top - row * screen.down
        first, last = float(window[0]), float(window[1])
        for edge in edges:  # each keeps the columns on one side of where its function is 0
            at_left, slope = dot(edge, (1.0, screen.left, z)), -edge[1] * screen.across
            if slope > 0:
                first = max(first, -at_left / slope)
            elif slope < 0:
                last = min(last, -at_left / slope)
            elif at_left < 0:
                last = -1.0
        if first <= last:
            for column in range(math.ceil(first), int(last) + 1):
                ray = 1.0, screen.left - column * screen.across, z
                _plot(row, column, ray, 1 / dot(plane, ray), shape, screen, buffers)


@scalar
def _trace_window(
    shapes: Shapes,
    pool: Pool,
    shape: int,
    frame: Frame,
    window: Window,
    screen: Screen,
    buffers: Buffers,
    stack: Ints,
) -> None:
    origin, to_shape = vectors.inverse_frame(frame)
    for row in range(window[2], window[3] + 1):
        for column in range(window[0], window[1] + 1):
            ray = 1.0, screen.left - column * screen.across, screen.top - row * screen.down
            length = vectors.norm(ray)
            direction = vectors.rotate(to_shape, vectors.scaled(ray, 1 / length))
            skip = screen.optics.near * (length if screen.optics.is_flat else 1.0)
            start = along(origin, direction, skip)
            limit = buffers.depth[row, column] * length - skip
            distance = ray_shape(shapes, pool, shape, start, direction, limit, stack)
            _plot(row, column, ray, (distance + skip) / length, shape, screen, buffers)


@scalar
def _plot(
    row: int, column: int, ray: Vec, depth: float, shape: int, screen: Screen, buffers: Buffers
) -> None:
    optics = screen.optics
    squared = depth * depth * (1.0 if optics.is_flat else dot(ray, ray))
    if 0 < depth < buffers.depth[row, column] and optics.near**2 <= squared <= optics.far**2:
        buffers.depth[row, column], buffers.shape[row, column] = depth, shape
