"""Triangles: the distance to one, and the mesh of a heightmap."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, norm
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import scalar


@scalar
def distance_to_triangle(a: Vec, b: Vec, c: Vec) -> float:
    """From the origin."""
    normal = cross(minus(b, a), minus(c, a))
    if min(dot(normal, cross(a, b)), min(dot(normal, cross(b, c)), dot(normal, cross(c, a)))) > 0:
        return abs(dot(normal, a)) / norm(normal)
    return min(_distance_to_edge(a, b), min(_distance_to_edge(b, c), _distance_to_edge(c, a)))


@scalar
def _distance_to_edge(a: Vec, b: Vec) -> float:
    edge = minus(b, a)
    share = max(0.0, min(1.0, -dot(a, edge) / (dot(edge, edge) + 1e-300)))
    return norm(vectors.add_scaled(a, edge, share))


def heightmap_mesh(
    heights: Floats, size: tuple[float, ...], has_skirt: bool = False
) -> tuple[Floats, Floats, Ints]:
    """The points, their normals and the triangles' corners, for `heights` (y, x) about 0.

    A skirt takes its edges down to 0.
    """
    y, x = (
        np.linspace(-side / 2, side / 2, count) for side, count in zip(size[::-1], heights.shape)
    )
    along, across = np.gradient(heights, y, x)
    points = np.dstack([*np.meshgrid(x, y), heights])
    normals = np.dstack([-across, -along, np.ones_like(heights)])
    if has_skirt:
        points, normals = (
            np.pad(grid, [(1, 1), (1, 1), (0, 0)], "edge") for grid in (points, normals)
        )
        points[[0, -1], :, 2] = points[:, [0, -1], 2] = 0
    rows, columns, _ = points.shape
    cells = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    corners = (cells + np.array([(0, 1, columns), (1, columns + 1, columns)])).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return points.reshape(-1, 3), normals.reshape(-1, 3), corners
