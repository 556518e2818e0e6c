"""Splitting the polygons of a mesh file into triangles."""

from collections.abc import Sequence

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, vec_at
from sightbullet.limits import MAX_CONCAVE_POLYGON_CORNERS
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine


def fan_triangulation(polygon_sizes: Sequence[int] | Ints) -> Ints:
    """Split polygons into triangle fans, and return the triangles' corner indices (n, 3).

    `polygon_sizes` holds each polygon's number of corners. The indices refer to one list that holds
    the corners of all the polygons in order. A fan covers its polygon only if that is convex.
    """
    corner_counts = np.asarray(polygon_sizes, np.int64)
    triangle_counts = np.maximum(corner_counts - 2, 0)
    first_corners = np.repeat(corner_counts.cumsum() - corner_counts, triangle_counts)
    fan_starts = np.repeat(triangle_counts.cumsum() - triangle_counts, triangle_counts)
    index_in_fan = np.arange(triangle_counts.sum()) - fan_starts
    second_corners = first_corners + 1 + index_in_fan
    return np.column_stack([first_corners, second_corners, second_corners + 1])


def triangulate(corners: Floats, polygon_sizes: Sequence[int] | Ints) -> Ints:
    """Split convex or concave polygons into triangles, indexed as by `fan_triangulation`.

    `corners` (n, 3) holds the positions of all the polygons' corners, in order.
    """
    sizes = np.asarray(polygon_sizes, np.int64)
    triangles = fan_triangulation(sizes)
    if (sizes > 3).any() and not _split_concave_polygons(corners, sizes, triangles):
        limit = f"{MAX_CONCAVE_POLYGON_CORNERS:,}"
        raise ValueError(f"it has a concave polygon with more than {limit} corners")
    return triangles


@kernel
def _split_concave_polygons(corners: Floats, sizes: Ints, triangles: Ints) -> bool:
    """Replace the fan of each concave polygon in `triangles`. Return False if one is too large."""
    next_corners = np.empty(len(corners), np.int64)
    first_corner = 0
    first_triangle = 0
    for size in sizes:
        end_corner = first_corner + size
        normal = vectors.ORIGIN  # The sum of a fan's normals is the normal of its polygon.
        for corner in range(first_corner + 1, end_corner - 1):
            normal = vectors.plus(normal, _normal(corners, first_corner, corner, corner + 1))
        is_fan_folded = False
        for corner in range(first_corner + 1, end_corner - 1):
            is_fan_folded |= dot(normal, _normal(corners, first_corner, corner, corner + 1)) < 0
        if is_fan_folded:
            if size > MAX_CONCAVE_POLYGON_CORNERS:
                return False
            for corner in range(first_corner, end_corner):
                next_corners[corner] = corner + 1
            next_corners[end_corner - 1] = first_corner
            _clip_ears(corners, normal, next_corners, first_corner, size, triangles, first_triangle)
        first_corner = end_corner
        first_triangle += max(size - 2, 0)
    return True


@subroutine
def _clip_ears(
    corners: Floats,
    normal: Vec,
    next_corners: Ints,
    first_corner: int,
    size: int,
    triangles: Ints,
    first_triangle: int,
) -> None:
    """Triangulate one polygon by ear clipping. `next_corners` links its corners into a ring."""
    a = first_corner
    for clipped_count in range(size - 2):
        # If no corner is an ear, the polygon crosses itself, and any corner is clipped.
        for _ in range(size - clipped_count):
            if _is_ear_after(corners, normal, next_corners, a):
                break
            a = next_corners[a]
        b = next_corners[a]
        c = next_corners[b]
        row = first_triangle + clipped_count
        triangles[row, 0], triangles[row, 1], triangles[row, 2] = a, b, c
        next_corners[a] = c


@subroutine
def _is_ear_after(corners: Floats, normal: Vec, next_corners: Ints, a: int) -> bool:
    """Return whether corner `a` and the next two make a triangle that is inside the polygon."""
    b = next_corners[a]
    c = next_corners[b]
    if dot(normal, _normal(corners, a, b, c)) < 0:
        return False
    ear = vec_at(corners, a, 0), vec_at(corners, b, 0), vec_at(corners, c, 0)
    other = next_corners[c]
    while other != a:
        # A polygon with a hole visits some points twice. Such a repeat is not inside the ear.
        point = vec_at(corners, other, 0)
        if (
            point != ear[0]
            and point != ear[1]
            and point != ear[2]
            and dot(normal, _normal(corners, a, b, other)) >= 0
            and dot(normal, _normal(corners, b, c, other)) >= 0
            and dot(normal, _normal(corners, c, a, other)) >= 0
        ):
            return False
        other = next_corners[other]
    return True


@scalar
def _normal(corners: Floats, a: int, b: int, c: int) -> Vec:
    """Return the normal of the triangle of three corners, with a length of twice its area."""
    origin = vec_at(corners, a, 0)
    return cross(minus(vec_at(corners, b, 0), origin), minus(vec_at(corners, c, 0), origin))
