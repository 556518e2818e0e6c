"""Closest-point queries on one link's collider, for the cases that PyBullet's rays get wrong."""

import math
from typing import NamedTuple

from sightbullet.engine import probe
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.vectors import Vec

# Positions in each result of `getClosestPoints(A, B)`. In a query by a `Probe`, A is the probe.
LINK_A = 3
LINK_B = 4
POINT_ON_B = 6
NORMAL_ON_B = 7
DISTANCE = 8

SURFACE_TOLERANCE = 0.003  # metres; PyBullet's collision surfaces are accurate to about 2 mm

# `nearest` widens its search radius in increments. Larger increments need fewer PyBullet calls, but
# bring more of a mesh's triangles into range at once.
_FIRST_INCREMENT_FRACTION = 1 / 64  # the first increment, as a fraction of the AABB's diagonal
_MAX_FIRST_INCREMENT = 0.25  # metres; caps the first increment on a large collider
_MAX_INCREMENT_FRACTION = 1 / 32  # the largest increment, as a fraction of the AABB's diagonal

# `march` looks one stride ahead at a time, and the stride's length makes the same trade-off.
_FIRST_STRIDE = 0.05  # metres
_MAX_STRIDE_FRACTION = 1 / 4  # the longest stride, as a fraction of the AABB's diagonal
_FEW_PIECES = 8  # with at most this many convex pieces or triangles in range, the stride doubles
_MANY_PIECES = 64  # with at least this many convex pieces or triangles in range, the stride halves
_HIT_DISTANCE = 0.0004  # metres; `march` reports a hit once it is this close to a surface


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
    def diagonal(self) -> float:
        """The length of the diagonal of the link's AABB, in metres."""
        return math.dist(*self.box)

    def closest_points(self, point: Vec, radius: float) -> list[ClosestPoint]:
        """Return the closest point of each convex piece or triangle within `radius`, unsorted."""
        return [
            ClosestPoint(
                result[DISTANCE] + probe.SPHERE_RADIUS, result[POINT_ON_B], result[NORMAL_ON_B]
            )
            for result in self.probe.closest_points(self.body, self.link, point, radius)
        ]

    def nearest(
        self, point: Vec, max_distance: float, min_distance: float = 0.0
    ) -> ClosestPoint | None:
        """Return the collider's closest point to `point`, or None if it is beyond `max_distance`.

        `min_distance` is a lower bound that the caller already knows, which shortens the search.
        """
        diagonal = self.diagonal
        radius = max(math.sqrt(aabb.distance_squared(self.box, point)), min_distance)
        increment = min(diagonal * _FIRST_INCREMENT_FRACTION, _MAX_FIRST_INCREMENT)
        increment += SURFACE_TOLERANCE
        while True:
            radius = min(radius + increment, max_distance)
            if candidates := self.closest_points(point, radius):
                closest = min(candidates)
                return closest if closest.distance <= max_distance else None
            if radius == max_distance:
                return None
            increment = min(2 * increment, diagonal * _MAX_INCREMENT_FRACTION + SURFACE_TOLERANCE)

    def march(self, start: Vec, end: Vec) -> ClosestPoint | None:
        """Find where a line segment first hits the collider, by conservative advancement.

        Each piece of the collider is convex, so it lies behind the tangent plane at its closest
        point. A point on the segment can thus safely advance to just short of the first such plane.

        Returns:
            The hit, with its `distance` measured from `start`, or None for a miss.
        """
        length = math.dist(start, end)
        direction = vectors.unit(vectors.minus(end, start))
        max_stride = self.diagonal * _MAX_STRIDE_FRACTION + SURFACE_TOLERANCE
        stride = min(_FIRST_STRIDE, max_stride)
        traveled = 0.0
        while traveled < length:
            step = min(stride, length - traveled)
            position = vectors.add_scaled(start, direction, traveled)
            nearby = self.closest_points(position, step + _HIT_DISTANCE)
            for distance, point, normal in nearby:
                # The distance to this piece's tangent plane shrinks by this much per metre moved.
                approach_rate = -vectors.dot(normal, direction)
                is_inside = distance < -SURFACE_TOLERANCE
                if is_inside or (distance < _HIT_DISTANCE and approach_rate > 0):
                    return ClosestPoint(traveled, point, normal)
                if approach_rate > 0:
                    # Stop short, since exactly on a triangle its normal could point either way.
                    step = min(step, (distance - _HIT_DISTANCE / 2) / approach_rate)
            traveled += step
            if len(nearby) <= _FEW_PIECES:
                stride = min(2 * stride, max_stride)
            elif len(nearby) >= _MANY_PIECES:
                stride = max(stride / 2, SURFACE_TOLERANCE)
        return None
