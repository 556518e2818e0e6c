"""Closest-point queries on one link's collider, for the cases that PyBullet's rays get wrong."""

import math
from typing import NamedTuple

from sightbullet.engine import probe
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.vectors import Vec

# Positions in each result of `getClosestPoints(A, B)`. In a query by a `Probe`, A is the probe.
LINK_A_FIELD = 3
LINK_B_FIELD = 4
POINT_ON_B_FIELD = 6
NORMAL_ON_B_FIELD = 7
DISTANCE_FIELD = 8

SURFACE_TOLERANCE = 0.003  # metres; PyBullet's collision surfaces are accurate to about 2 mm

# `nearest_point` widens its search radius in steps, given here as fractions of the AABB's
# diagonal. Larger ones need fewer PyBullet calls, but bring more triangles into range at once.
_FIRST_RADIUS_STEP_IN_DIAGONALS = 1 / 64
_MAX_RADIUS_STEP_IN_DIAGONALS = 1 / 32
_MAX_FIRST_SEARCH_RADIUS_STEP = 0.25  # metres; caps the first step on a large collider

# `first_hit_on_segment` searches a lookahead distance along the segment at each step. A longer
# lookahead needs fewer PyBullet calls, but brings more triangles into range at once.
_FIRST_RAY_MARCH_LOOKAHEAD = 0.05  # metres
_MAX_LOOKAHEAD_IN_DIAGONALS = 1 / 4  # a fraction of the length of the AABB's diagonal
_MAX_PIECES_TO_DOUBLE_LOOKAHEAD = 8  # convex pieces or triangles in range
_MIN_PIECES_TO_HALVE_LOOKAHEAD = 64  # convex pieces or triangles in range
_SURFACE_HIT_TOLERANCE = 0.0004  # metres; a segment that comes this close to a surface hits it


class ClosestPoint(NamedTuple):
    """A point on a collider's surface, and its distance from the point that was queried."""

    distance: float  # metres; negative if the queried point is inside the collider
    point: Vec
    normal: Vec  # points out of the collider


class LinkCollider(NamedTuple):
    """One link's collider, with searches that are built on PyBullet's `getClosestPoints`.

    A concave mesh returns a point for every triangle in range, and PyBullet crashes if there are
    too many. Every search therefore starts with a small radius and widens it gradually.
    """

    probe: Probe
    body: int
    link: int
    box: AABB

    @property
    def aabb_diagonal(self) -> float:
        """The length of the diagonal of the link's AABB, in metres."""
        return math.dist(*self.box)

    def closest_points(self, point: Vec, radius: float) -> list[ClosestPoint]:
        """Return the closest point of each convex piece or triangle within `radius`, unsorted."""
        return [
            ClosestPoint(
                result[DISTANCE_FIELD] + probe.SPHERE_RADIUS,
                result[POINT_ON_B_FIELD],
                result[NORMAL_ON_B_FIELD],
            )
            for result in self.probe.closest_points(self.body, self.link, point, radius)
        ]

    def nearest_point(
        self, point: Vec, max_distance: float, min_distance: float = 0.0
    ) -> ClosestPoint | None:
        """Return the collider's closest point to `point`, or None if it is beyond `max_distance`.

        `min_distance` is a lower bound that the caller already knows, which shortens the search.
        """
        diagonal = self.aabb_diagonal
        radius = max(math.sqrt(aabb.distance_squared(self.box, point)), min_distance)
        increment = min(diagonal * _FIRST_RADIUS_STEP_IN_DIAGONALS, _MAX_FIRST_SEARCH_RADIUS_STEP)
        increment += SURFACE_TOLERANCE
        while True:
            radius = min(radius + increment, max_distance)
            if candidates := self.closest_points(point, radius):
                closest = min(candidates)
                return closest if closest.distance <= max_distance else None
            if radius == max_distance:
                return None
            increment = min(
                2 * increment, diagonal * _MAX_RADIUS_STEP_IN_DIAGONALS + SURFACE_TOLERANCE
            )

    def first_hit_on_segment(self, start: Vec, end: Vec) -> ClosestPoint | None:
        """Find where a line segment first hits the collider, by conservative advancement.

        Each piece of the collider is convex, so it lies behind the tangent plane at its closest
        point. A point on the segment can thus safely advance to just short of the first such plane.

        Returns:
            The hit, with its `distance` measured from `start`, or None for a miss.
        """
        length = math.dist(start, end)
        direction = vectors.unit(vectors.minus(end, start))
        max_lookahead = self.aabb_diagonal * _MAX_LOOKAHEAD_IN_DIAGONALS + SURFACE_TOLERANCE
        lookahead = min(_FIRST_RAY_MARCH_LOOKAHEAD, max_lookahead)
        traveled = 0.0
        while traveled < length:
            step = min(lookahead, length - traveled)
            position = vectors.add_scaled(start, direction, traveled)
            nearby = self.closest_points(position, step + _SURFACE_HIT_TOLERANCE)
            for distance, point, normal in nearby:
                # The distance to this piece's tangent plane shrinks by this much per metre moved.
                approach_rate = -vectors.dot(normal, direction)
                is_inside = distance < -SURFACE_TOLERANCE
                if is_inside or (distance < _SURFACE_HIT_TOLERANCE and approach_rate > 0):
                    return ClosestPoint(traveled, point, normal)
                if approach_rate > 0:
                    # Stop short of the surface, where a triangle's normal could point either way.
                    step = min(step, (distance - _SURFACE_HIT_TOLERANCE / 2) / approach_rate)
            traveled += step
            if len(nearby) <= _MAX_PIECES_TO_DOUBLE_LOOKAHEAD:
                lookahead = min(2 * lookahead, max_lookahead)
            elif len(nearby) >= _MIN_PIECES_TO_HALVE_LOOKAHEAD:
                lookahead = max(lookahead / 2, SURFACE_TOLERANCE)
        return None
