"""Projecting boxes and triangles on to the screen, to find the pixels that they may cover.

Positions are in the eye's frame: +X is forward (the depth), +Y is left and +Z is up. In pixel
coordinates, the ray of each pixel passes through a whole-numbered column and row.
"""

import math
from typing import Any

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.screen import Screen
from sightbullet.geometry.vectors import Frame, Vec, add_scaled
from sightbullet.support.arrays import Int32s, Singles
from sightbullet.support.compiled import scalar, subroutine
from sightbullet.visuals.raycast.packets import IndexRange, to_float32, unsigned_range

# An affine matrix by columns: three axes, then the translation.
AffineMatrix = tuple[Vec, Vec, Vec, Vec]
PixelBounds = tuple[int, int, int, int]  # the first and last column, then the first and last row
ScreenPoint = tuple[float, float]  # a column and a row, which may be fractional

_NO_PIXELS: PixelBounds = 0, -1, 0, -1
# Metres. Projection divides by the depth, so nothing nearer is projected.
_MIN_PROJECTABLE_DEPTH = 1e-6
# Metres added round a box before it is projected, to allow for rounding.
_BOX_ROUNDING_MARGIN = 1e-9
_ROUNDING_MARGIN_PIXELS = 1e-6  # pixels added round projected bounds, to allow for rounding
# Several times the relative rounding error of single precision.
_FLOAT32_RELATIVE_ERROR_BOUND = 1e-6


@scalar
def affine_matrix(frame: Frame, scale: Vec) -> AffineMatrix:
    """Return the matrix that scales a point along each axis, and then applies a rigid transform."""
    x_axis, y_axis, z_axis = vectors.axes(frame[1])
    return (
        vectors.scaled(x_axis, scale[0]),
        vectors.scaled(y_axis, scale[1]),
        vectors.scaled(z_axis, scale[2]),
        frame[0],
    )


@scalar
def transform(matrix: AffineMatrix, point: Vec) -> Vec:
    """Apply an affine matrix to a point."""
    result = add_scaled(matrix[3], matrix[0], point[0])
    result = add_scaled(result, matrix[1], point[1])
    return add_scaled(result, matrix[2], point[2])


@scalar
def compose(outer: AffineMatrix, inner: AffineMatrix) -> AffineMatrix:
    """Return the matrix that applies `inner` and then `outer`."""
    linear = outer[0], outer[1], outer[2], vectors.ORIGIN
    return (
        transform(linear, inner[0]),
        transform(linear, inner[1]),
        transform(linear, inner[2]),
        transform(outer, inner[3]),
    )


@scalar
def inverse(matrix: AffineMatrix) -> AffineMatrix:
    """Return the matrix that undoes an affine matrix."""
    x_axis, y_axis, z_axis, translation = matrix
    return (
        vectors.solve(x_axis, y_axis, z_axis, (1.0, 0.0, 0.0)),
        vectors.solve(x_axis, y_axis, z_axis, (0.0, 1.0, 0.0)),
        vectors.solve(x_axis, y_axis, z_axis, (0.0, 0.0, 1.0)),
        vectors.solve(x_axis, y_axis, z_axis, vectors.scaled(translation, -1.0)),
    )


@scalar
def determinant(matrix: AffineMatrix) -> float:
    """Return the factor by which a matrix scales volumes, which is negative if it mirrors them."""
    return vectors.dot(vectors.cross(matrix[0], matrix[1]), matrix[2])


@scalar
def transform_box(matrix: AffineMatrix, box: aabb.AABB) -> aabb.AABB:
    """Return the axis-aligned box that encloses `box` after an affine transform."""
    x, y, z = aabb.half_extents(box)
    half_extents = vectors.scaled(aabb.absolute(matrix[0]), x)
    half_extents = add_scaled(half_extents, aabb.absolute(matrix[1]), y)
    half_extents = add_scaled(half_extents, aabb.absolute(matrix[2]), z)
    return aabb.from_center(transform(matrix, aabb.center(box)), half_extents)


@scalar
def contains_no_pixels(bounds: PixelBounds) -> bool:
    return bounds[0] > bounds[1] or bounds[2] > bounds[3]


@subroutine
def box_pixel_bounds(box: aabb.AABB, screen: Screen) -> PixelBounds:
    """Return the rectangle of pixels that a box in the eye's frame may cover."""
    low, high = aabb.inflated(box, _BOX_ROUNDING_MARGIN)
    near = max(low[0], _MIN_PROJECTABLE_DEPTH)
    far = min(high[0], screen.optics.far)
    if near > far:
        return _NO_PIXELS
    inverse_near, inverse_far = 1 / near, 1 / far
    right = min(low[1] * inverse_near, low[1] * inverse_far)
    left = max(high[1] * inverse_near, high[1] * inverse_far)
    bottom = min(low[2] * inverse_near, low[2] * inverse_far)
    top = max(high[2] * inverse_near, high[2] * inverse_far)
    return _pixels_within(right, left, bottom, top, screen)


@scalar
def triangle_pixel_bounds(a: Vec, b: Vec, c: Vec, screen: Screen) -> PixelBounds:
    """Return the rectangle of pixels that a triangle in the eye's frame may cover."""
    if min(a[0], min(b[0], c[0])) < _MIN_PROJECTABLE_DEPTH:
        # A corner beside or behind the eye cannot be projected, so use the triangle's bounding box.
        return box_pixel_bounds(aabb.union(aabb.union((a, a), (b, b)), (c, c)), screen)
    a, b, c = vectors.scaled(a, 1 / a[0]), vectors.scaled(b, 1 / b[0]), vectors.scaled(c, 1 / c[0])
    low, high = aabb.union(aabb.union((a, a), (b, b)), (c, c))
    return _pixels_within(low[1], high[1], low[2], high[2], screen)


@scalar
def _pixels_within(
    right: float, left: float, bottom: float, top: float, screen: Screen
) -> PixelBounds:
    """Return the pixels whose rays pass through a rectangle on the image plane, 1 m ahead."""
    columns_per_meter = 1 / screen.column_step
    rows_per_meter = 1 / screen.row_step
    first_column = max((screen.left - left) * columns_per_meter - _ROUNDING_MARGIN_PIXELS, 0.0)
    last_column = min(
        (screen.left - right) * columns_per_meter + _ROUNDING_MARGIN_PIXELS, screen.width - 1.0
    )
    first_row = max((screen.top - top) * rows_per_meter - _ROUNDING_MARGIN_PIXELS, 0.0)
    last_row = min(
        (screen.top - bottom) * rows_per_meter + _ROUNDING_MARGIN_PIXELS, screen.height - 1.0
    )
    if not (first_column <= last_column and first_row <= last_row):  # this rejects NaN too
        return _NO_PIXELS
    return math.ceil(first_column), int(last_column), math.ceil(first_row), int(last_row)


@subroutine
def cull_triangles(
    corners: Singles,
    cluster: IndexRange,
    cluster_box: aabb.AABB,
    mesh_to_eye: AffineMatrix,
    front_winding: float,
    screen: Screen,
    is_kept: Int32s,
) -> None:
    """Set `is_kept` to 1 for each triangle in a range that may cover a pixel, and 0 for the rest.

    `cluster` is the range of triangles under one BVH node. `front_winding` is 1 if front faces are
    counter-clockwise, -1 if they are clockwise, and 0 if both sides of a face are visible.

    Most triangles of a fine mesh fall between the pixels, so this vectorised single-precision test
    saves the rasteriser most of its work. To limit rounding errors, corners are measured from the
    centre of `cluster_box`. A triangle is kept whenever rounding could have changed the answer.
    """
    center = to_float32(aabb.center(cluster_box))
    box_in_eye = transform_box(mesh_to_eye, cluster_box)
    to_screen = (
        to_float32(_to_homogeneous_pixel_coordinates(mesh_to_eye[0], screen)),
        to_float32(_to_homogeneous_pixel_coordinates(mesh_to_eye[1], screen)),
        to_float32(_to_homogeneous_pixel_coordinates(mesh_to_eye[2], screen)),
        to_float32(_to_homogeneous_pixel_coordinates(transform(mesh_to_eye, center), screen)),
    )
    # Bound the rounding error of a projected corner, in pixels. The error grows with the size of
    # the pixel coordinates, and with the box's farthest distance divided by its nearest depth.
    nearest_depth = box_in_eye[0][0]
    safe_depth = max(nearest_depth, _MIN_PROJECTABLE_DEPTH)
    depth_ratio = aabb.farthest_distance(box_in_eye, vectors.ORIGIN) / safe_depth
    max_slope = aabb.farthest_distance(box_in_eye, (nearest_depth, 0.0, 0.0)) / safe_depth
    max_column = (max_slope + abs(screen.left)) / screen.column_step
    max_row = (max_slope + abs(screen.top)) / screen.row_step
    tolerance = np.float32(
        _FLOAT32_RELATIVE_ERROR_BOUND * 2 * (max_column + max_row) * depth_ratio**2
    )

    keep_all = nearest_depth < _MIN_PROJECTABLE_DEPTH
    is_two_sided = front_winding == 0
    first_triangle = np.uint64(cluster[0])
    # The three corners start at rows 0, 3 and 6 of `corners`. Swapping two reverses the winding.
    b_row, c_row = (6, 3) if front_winding < 0 else (3, 6)
    for triangle in unsigned_range(cluster):
        a = _project_corner(corners, 0, triangle, center, to_screen)
        b = _project_corner(corners, b_row, triangle, center, to_screen)
        c = _project_corner(corners, c_row, triangle, center, to_screen)
        may_cover = _may_cover_a_pixel(a, b, c, is_two_sided, tolerance)
        is_kept[np.uint64(triangle) - first_triangle] = keep_all | may_cover


@scalar
def _may_cover_a_pixel(
    a: ScreenPoint, b: ScreenPoint, c: ScreenPoint, is_two_sided: bool, tolerance: Any
) -> Any:
    """Return whether a projected triangle may cover a pixel, allowing `tolerance` pixels of error.

    A one-sided triangle must face the eye. The triangle's bounding rectangle must contain a pixel,
    and if that is the only one, the pixel must be inside the triangle. The conditions are combined
    with `&` and `|`, so that the calling loop has no branches.
    """
    left = min(a[0], min(b[0], c[0])) - tolerance
    right = max(a[0], max(b[0], c[0])) + tolerance
    top = min(a[1], min(b[1], c[1])) - tolerance
    bottom = max(a[1], max(b[1], c[1])) + tolerance
    pixel = np.ceil(left), np.ceil(top)  # the top left pixel in the rectangle, if there is any
    ab = _edge_function(a, b, pixel)
    bc = _edge_function(b, c, pixel)
    ca = _edge_function(c, a, pixel)
    # The error in an edge function grows with the error in the corners and the triangle's size.
    threshold = np.float32(-4) * tolerance * (right - left + bottom - top)
    one = np.float32(1)
    has_pixel = (pixel[0] <= right) & (pixel[1] <= bottom)
    has_more_pixels = (pixel[0] + one <= right) | (pixel[1] + one <= bottom)
    is_pixel_inside = min(ab, min(bc, ca)) >= threshold
    is_pixel_inside |= is_two_sided & (max(ab, max(bc, ca)) <= -threshold)  # seen from behind
    # The sum of the edge functions is twice the triangle's signed area.
    faces_eye = is_two_sided | (ab + bc + ca >= threshold)
    return has_pixel & faces_eye & (has_more_pixels | is_pixel_inside)


@scalar
def _edge_function(start: ScreenPoint, end: ScreenPoint, pixel: ScreenPoint) -> float:
    """Return a number that is positive if a pixel is on the inner side of a front face's edge."""
    return (start[1] - pixel[1]) * (end[0] - pixel[0]) - (start[0] - pixel[0]) * (end[1] - pixel[1])


@scalar
def _to_homogeneous_pixel_coordinates(v: Vec, screen: Screen) -> Vec:
    """Convert a vector in the eye's frame to (depth, column * depth, row * depth)."""
    x, y, z = v
    return x, (screen.left * x - y) / screen.column_step, (screen.top * x - z) / screen.row_step


@scalar
def _project_corner(
    corners: Singles, x_row: int, triangle: int, center: Vec, to_screen: AffineMatrix
) -> ScreenPoint:
    """Return the column and the row at which one corner of a triangle appears on the screen."""
    corner = corners[x_row, triangle], corners[x_row + 1, triangle], corners[x_row + 2, triangle]
    depth, column_times_depth, row_times_depth = transform(to_screen, vectors.minus(corner, center))
    inverse_depth: float = np.float32(1) / depth  # type: ignore[assignment]
    return column_times_depth * inverse_depth, row_times_depth * inverse_depth
