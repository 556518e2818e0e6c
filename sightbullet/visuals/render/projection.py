"""Which pixels a box or a triangle may cover. Everything is in the eye's frame."""

import math
from typing import Any

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.screen import Screen
from sightbullet.geometry.vectors import Frame, Vec, add_scaled
from sightbullet.support.arrays import Int32s, Singles
from sightbullet.support.compiled import scalar, subroutine
from sightbullet.visuals.raycast.packets import Span, singles, slots

Affine = tuple[Vec, Vec, Vec, Vec]  # where the three axes and the origin go
Window = tuple[int, int, int, int]  # first and last column, first and last row
Pixel = tuple[float, float]  # a column and a row
_NEAREST = 1e-6  # metres; nothing nearer can be projected
_ROUNDING = 1e-6  # several times the relative error of single precision


@scalar
def affine(frame: Frame, scale: Vec) -> Affine:
    x, y, z = vectors.axes(frame[1])
    x, y = vectors.scaled(x, scale[0]), vectors.scaled(y, scale[1])
    return x, y, vectors.scaled(z, scale[2]), frame[0]


@scalar
def apply(matrix: Affine, v: Vec) -> Vec:
    return add_scaled(
        add_scaled(add_scaled(matrix[3], matrix[0], v[0]), matrix[1], v[1]), matrix[2], v[2]
    )


@scalar
def moved_box(matrix: Affine, box: aabb.AABB) -> aabb.AABB:
    x, y, z = aabb.half_extents(box)
    spread = vectors.scaled(aabb.absolute(matrix[0]), x)
    spread = add_scaled(
        add_scaled(spread, aabb.absolute(matrix[1]), y), aabb.absolute(matrix[2]), z
    )
    return aabb.around(apply(matrix, aabb.center(box)), spread)


@scalar
def is_empty(window: Window) -> bool:
    return window[0] > window[1] or window[2] > window[3]


@subroutine
def box_window(box: aabb.AABB, screen: Screen) -> Window:
    low, high = aabb.inflated(box, 1e-9)
    near, far = max(low[0], _NEAREST), min(high[0], screen.optics.far)
    if near > far:
        return 0, -1, 0, -1
    most, least = 1 / near, 1 / far
    right, left = min(low[1] * most, low[1] * least), max(high[1] * most, high[1] * least)
    bottom, top = min(low[2] * most, low[2] * least), max(high[2] * most, high[2] * least)
    return _window(right, left, bottom, top, screen)


@scalar
def triangle_window(a: Vec, b: Vec, c: Vec, screen: Screen) -> Window:
    if min(a[0], min(b[0], c[0])) < _NEAREST:
        return box_window(aabb.union(aabb.union((a, a), (b, b)), (c, c)), screen)
    a, b, c = vectors.scaled(a, 1 / a[0]), vectors.scaled(b, 1 / b[0]), vectors.scaled(c, 1 / c[0])
    low, high = aabb.union(aabb.union((a, a), (b, b)), (c, c))
    return _window(low[1], high[1], low[2], high[2], screen)


@scalar
def _window(right: float, left: float, bottom: float, top: float, screen: Screen) -> Window:
    """The pixels whose rays pass within these bounds on the plane 1 m ahead."""
    per_column, per_row = 1 / screen.column_step, 1 / screen.row_step
    first_column = max((screen.left - left) * per_column - 1e-6, 0.0)
    last_column = min((screen.left - right) * per_column + 1e-6, screen.width - 1.0)
    first_row = max((screen.top - top) * per_row - 1e-6, 0.0)
    last_row = min((screen.top - bottom) * per_row + 1e-6, screen.height - 1.0)
    if not (first_column <= last_column and first_row <= last_row):
        return 0, -1, 0, -1
    return math.ceil(first_column), int(last_column), math.ceil(first_row), int(last_row)


@subroutine
def cull(
    corners: Singles,
    cluster: Span,
    box: aabb.AABB,
    matrix: Affine,
    front: float,
    screen: Screen,
    kept: Int32s,
) -> None:
    """Marks in `kept` the triangles of a cluster that may cover a pixel.

    `front` is 1 if it runs counter-clockwise, -1 if clockwise, and 0 if both sides are seen.
    Most triangles of a fine mesh fall between the pixels. This loop is vectorised and in single
    precision. It measures from the middle of the cluster's `box`, and leaves room for its errors.
    """
    middle, seen = singles(aabb.center(box)), moved_box(matrix, box)
    to_pixels = (
        singles(_in_pixels(matrix[0], screen)),
        singles(_in_pixels(matrix[1], screen)),
        singles(_in_pixels(matrix[2], screen)),
        singles(_in_pixels(apply(matrix, middle), screen)),
    )
    depth_ratio = aabb.farthest(seen, vectors.ORIGIN) / max(seen[0][0], _NEAREST)
    spread = aabb.farthest(seen, (seen[0][0], 0.0, 0.0)) / max(seen[0][0], _NEAREST)
    scale = (spread + abs(screen.left)) / screen.column_step + (
        spread + abs(screen.top)
    ) / screen.row_step
    slack = np.float32(_ROUNDING * 2 * scale * depth_ratio**2)
    is_unsure, first = front == 0 or seen[0][0] < _NEAREST, np.uint64(cluster[0])
    second, third = (6, 3) if front < 0 else (3, 6)
    for index in slots(cluster):
        a = _pixel_of(corners, 0, index, middle, to_pixels)
        b = _pixel_of(corners, second, index, middle, to_pixels)
        c = _pixel_of(corners, third, index, middle, to_pixels)
        kept[np.uint64(index) - first] = is_unsure | _may_cover_a_pixel(a, b, c, slack)


@scalar
def _may_cover_a_pixel(a: Pixel, b: Pixel, c: Pixel, slack: Any) -> Any:
    """It has to face the eye and have a pixel in its bounds. If only one, that has to be inside."""
    left, right = min(a[0], min(b[0], c[0])) - slack, max(a[0], max(b[0], c[0])) + slack
    top, bottom = min(a[1], min(b[1], c[1])) - slack, max(a[1], max(b[1], c[1])) + slack
    pixel, one = (np.ceil(left), np.ceil(top)), np.float32(1)
    edges = _edge(a, b, pixel), _edge(b, c, pixel), _edge(c, a, pixel)
    least = np.float32(-4) * slack * (right - left + bottom - top)
    has_pixel = (pixel[0] <= right) & (pixel[1] <= bottom)
    has_more = (pixel[0] + one <= right) | (pixel[1] + one <= bottom)
    is_inside = min(edges[0], min(edges[1], edges[2])) >= least
    return has_pixel & (edges[0] + edges[1] + edges[2] >= least) & (has_more | is_inside)


@scalar
def _edge(start: Pixel, end: Pixel, pixel: Pixel) -> float:
    """Positive on the inner side of an edge of a triangle that faces the eye."""
    return (start[1] - pixel[1]) * (end[0] - pixel[0]) - (start[0] - pixel[0]) * (end[1] - pixel[1])


@scalar
def _in_pixels(v: Vec, screen: Screen) -> Vec:
    """Homogeneous coordinates: the depth, and the column and the row times that."""
    x, y, z = v
    return x, (screen.left * x - y) / screen.column_step, (screen.top * x - z) / screen.row_step


@scalar
def _pixel_of(corners: Singles, row: int, index: int, middle: Vec, to_pixels: Affine) -> Pixel:
    corner = corners[row, index], corners[row + 1, index], corners[row + 2, index]
    depth, column, line = apply(to_pixels, vectors.minus(corner, middle))
    inverse: float = np.float32(1) / depth  # type: ignore[assignment]
    return column * inverse, line * inverse
