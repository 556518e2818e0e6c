"""The distance from a point to triangles."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, norm
from sightbullet.support.arrays import Floats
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
