"""The distance to triangles, and the triangle mesh of a heightmap."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, norm
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar


@kernel
def distance_to_mesh(triangles: Floats) -> float:
    """Return the distance from the origin to the nearest of the triangles (n, 9)."""
    nearest = np.inf
    for row in range(len(triangles)):
        a, b, c = (
            vectors.vec_at(triangles, row, 0),
            vectors.vec_at(triangles, row, 3),
            vectors.vec_at(triangles, row, 6),
        )
        nearest = min(nearest, distance_to_triangle(a, b, c))
    return nearest


@scalar
def distance_to_triangle(a: Vec, b: Vec, c: Vec) -> float:
    """Return the distance from the origin to the triangle with the vertices `a`, `b` and `c`."""
    normal = cross(minus(b, a), minus(c, a))
    # If the origin projects to the inner side of all three edges, the closest point is on the face.
    if min(dot(normal, cross(a, b)), min(dot(normal, cross(b, c)), dot(normal, cross(c, a)))) > 0:
        return abs(dot(normal, a)) / norm(normal)
    return min(_distance_to_edge(a, b), min(_distance_to_edge(b, c), _distance_to_edge(c, a)))


@scalar
def _distance_to_edge(a: Vec, b: Vec) -> float:
    """Return the distance from the origin to the line segment between `a` and `b`."""
    edge = minus(b, a)
    fraction = max(0.0, min(1.0, -dot(a, edge) / (dot(edge, edge) + 1e-300)))
    return norm(vectors.add_scaled(a, edge, fraction))


def heightmap_mesh(
    heights: Floats, size: tuple[float, ...], has_skirt: bool = False
) -> tuple[Floats, Floats, Ints]:
    """Triangulate a heightmap. Return the vertices, their unit normals and the triangles' indices.

    `heights` is indexed by (y, x), and covers a rectangle of `size` (x, y) metres that is centred
    on the origin. If `has_skirt` is True, vertical walls join the border to a height of 0.
    """
    y, x = (
        np.linspace(-side / 2, side / 2, count) for side, count in zip(size[::-1], heights.shape)
    )
    slope_y, slope_x = np.gradient(heights, y, x)
    vertices = np.dstack([*np.meshgrid(x, y), heights])
    normals = np.dstack([-slope_x, -slope_y, np.ones_like(heights)])
    if has_skirt:
        border = [(1, 1), (1, 1), (0, 0)]
        vertices = np.pad(vertices, border, "edge")
        normals = np.pad(normals, border, "edge")
        vertices[[0, -1], :, 2] = vertices[:, [0, -1], 2] = 0
    rows, columns, _ = vertices.shape
    # Each grid cell becomes two triangles, given as index offsets from the cell's first vertex.
    first_vertices = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    offsets = np.array([(0, 1, columns), (1, columns + 1, columns)])
    triangles = (first_vertices + offsets).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return vertices.reshape(-1, 3), normals.reshape(-1, 3), triangles
