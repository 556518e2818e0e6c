"""Proximity tests on soft bodies' triangles, since PyBullet's closest-point query ignores them."""

import numpy as np

from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.errors import UnknownShapeError
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.triangles import distance_to_mesh
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats


class SoftSurface:
    """A copy of a soft body's triangles at one moment."""

    def __init__(self, client_id: int, body: int) -> None:
        triangles = bodies.soft_body_triangles(client_id, body)
        if triangles is None:
            raise soft_body_before_first_step_error(body)
        self._triangles = triangles  # (n, 3 vertices, 3)
        self._lows, self._highs = triangles.min(1), triangles.max(1)
        # The candidate separating axes between each triangle and a box: the triangle's normal, and
        # the cross product of each edge with each world axis. The AABB test covers the world axes.
        edges = triangles - np.roll(triangles, 1, axis=1)
        normals = np.cross(edges[:, :1], edges[:, 1:2])
        edge_axes = np.cross(edges[:, :, None], np.eye(3)).reshape(-1, 9, 3)
        self._separating_axes = np.concatenate([normals, edge_axes], axis=1)

    def count_triangles_in_box(self, center: Vec, half: Vec) -> int:
        """Count the triangles that touch an axis-aligned box, by the separating axis test."""
        nearby = self._triangles_near(np.subtract(center, half), np.add(center, half))
        axes = self._separating_axes[nearby]
        projected_vertices = axes @ (self._triangles[nearby] - center).transpose(0, 2, 1)
        projected_half = np.abs(axes) @ half
        lowest, highest = projected_vertices.min(2), projected_vertices.max(2)
        overlaps_on_axis = (lowest <= projected_half) & (highest >= -projected_half)
        return int(overlaps_on_axis.all(1).sum())

    def sample_points_in_box(self, box: AABB, spacing: float) -> Floats:
        """Return sample points (n, 3) of the surface inside a box, at most `spacing` apart."""
        triangles = self._triangles[self._triangles_near(*np.array(box))]
        edge_lengths = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2)
        steps = int(edge_lengths.max(initial=0) / spacing) + 1
        # All pairs with 0 <= u <= v <= 1 give a regular grid of barycentric coordinates.
        u, v = np.array(np.triu_indices(steps + 1)) / steps
        barycentric = np.column_stack([u, v - u, 1 - v])
        points = (barycentric @ triangles).reshape(-1, 3)
        low, high = box
        inside: Floats = points[((points >= low) & (points <= high)).all(1)]
        return inside

    def _triangles_near(self, low: Floats, high: Floats) -> np.ndarray:
        """Return the indices of the triangles whose AABBs overlap the box from `low` to `high`."""
        return np.flatnonzero(((self._lows <= high) & (self._highs >= low)).all(1))


def is_soft(client_id: int, body: int) -> bool:
    return bodies.body_types(client_id, [body]) == [bodies.SOFT_BODY]


def surface_if_soft(client: Client, body: int) -> SoftSurface | None:
    """Return the current surface of a soft body, or None for any other kind of body."""
    return SoftSurface(client.id, body) if is_soft(client.id, body) else None


def distance_to_surface(client_id: int, body: int, point: Vec) -> float:
    """Return the distance from a point to a soft body's surface.

    Before the first step PyBullet has not placed the surface, so the body's nodes are used instead.
    """
    triangles = bodies.soft_body_triangles(client_id, body)
    if triangles is None:  # treat each node as a triangle with three equal vertices
        triangles = bodies.soft_body_nodes(client_id, body)[:, None].repeat(3, axis=1)
    return distance_to_mesh((triangles - point).reshape(-1, 9))


def soft_body_before_first_step_error(body: int) -> UnknownShapeError:
    """Return the error for a soft body that is queried before the simulation's first step."""
    return UnknownShapeError(
        f"the shape of body {body} is not known: PyBullet does not place a soft body until the "
        f"first step. Take a step first"
    )
