"""Soft bodies. The engine finds no closest points on them, so their triangles are tested here."""

import numpy as np

from sightbullet.engine import bodies
from sightbullet.errors import UnknownShapeError
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.triangles import distance_to_triangle
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel


class SoftSurface:
    """A soft body's surface as it is now."""

    def __init__(self, client: int, body: int) -> None:
        corners = bodies.soft_triangles(client, body)
        if corners is None:
            raise not_stepped(body)
        edges = corners - np.roll(corners, 1, axis=1)
        normals = np.cross(edges[:, :1], edges[:, 1:2])
        crossed = np.cross(edges[:, :, None], np.eye(3)).reshape(-1, 9, 3)
        self._corners, self._axes = corners, np.concatenate([normals, crossed], axis=1)
        self._low, self._high = corners.min(1), corners.max(1)

    def triangles_touching(self, center: Vec, half: Vec) -> int:
        """How many touch a box, by the separating axis test."""
        near = self._meeting(np.subtract(center, half), np.add(center, half))
        axes = self._axes[near]
        spans, reach = axes @ (self._corners[near] - center).transpose(0, 2, 1), np.abs(axes) @ half
        return int(((spans.min(2) <= reach) & (spans.max(2) >= -reach)).all(1).sum())

    def points_in(self, box: AABB, spacing: float) -> Floats:
        """(n, 3): points of the surface that are within a box, at most `spacing` apart."""
        corners = self._corners[self._meeting(*np.array(box))]
        longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(initial=0)
        steps = int(longest / spacing) + 1
        first, second = np.array(np.triu_indices(steps + 1)) / steps
        points = (np.column_stack([first, second - first, 1 - second]) @ corners).reshape(-1, 3)
        inside: Floats = points[((points >= box[0]) & (points <= box[1])).all(1)]
        return inside

    def _meeting(self, low: Floats, high: Floats) -> np.ndarray:
        return np.flatnonzero(((self._low <= high) & (self._high >= low)).all(1))


def distance(client: int, body: int, point: Vec) -> float:
    """To its surface, or before that is in place, to its nodes."""
    corners = bodies.soft_triangles(client, body)
    if corners is None:
        corners = bodies.soft_nodes(client, body)[:, None].repeat(3, axis=1)
    return _distance_from_origin((corners - point).reshape(-1, 9))


@kernel
def _distance_from_origin(corners: Floats) -> float:
    nearest = np.inf
    for row in range(len(corners)):
        a, b, c = vec_at(corners, row, 0), vec_at(corners, row, 3), vec_at(corners, row, 6)
        nearest = min(nearest, distance_to_triangle(a, b, c))
    return nearest


def not_stepped(body: int) -> UnknownShapeError:
    return UnknownShapeError(
        f"the shape of body {body} is not known: PyBullet does not place a soft body until the "
        f"first step. Take a step first"
    )
