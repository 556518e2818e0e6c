"""The distance to a triangle."""

from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.vectors import Vec, cross, dot, minus, norm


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
    return norm(vectors.along(a, edge, share))
