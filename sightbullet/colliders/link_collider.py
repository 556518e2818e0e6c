"""One link's collider, measured by the engine's closest points where its rays cannot tell."""

import math
from typing import NamedTuple

from sightbullet.engine import probe
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.vectors import Vec

TOLERANCE = 0.003  # the engine's surfaces are right to about 2 mm
_SKIN = 0.0004  # a marching probe this near to a surface has hit it
_FIRST_STRIDE = 0.05


class ClosestPoint(NamedTuple):
    distance: float  # negative inside
    point: Vec
    normal: Vec  # outward


class LinkCollider(NamedTuple):
    """A concave mesh answers with a point for each triangle in reach, and the engine crashes on
    too many. So every search starts narrow, and widens in small steps."""

    probe: Probe
    body: int
    link: int
    box: AABB

    @property
    def size(self) -> float:
        return math.dist(*self.box)

    def contacts(self, point: Vec, reach: float) -> list[ClosestPoint]:
        """The nearest spot of each convex piece or triangle within `reach`, in no order."""
        found = self.probe.contacts(self.body, self.link, point, reach)
        return [ClosestPoint(spot[8] + probe.RADIUS, spot[6], spot[7]) for spot in found]

    def nearest(self, point: Vec, limit: float, at_least: float = 0.0) -> ClosestPoint | None:
        """The nearest spot if it is within `limit`. It is known to be no nearer than `at_least`."""
        reach = max(math.sqrt(aabb.distance_squared(self.box, point)), at_least)
        widening = min(self.size / 64, 0.25) + TOLERANCE
        while True:
            reach = min(reach + widening, limit)
            if found := self.contacts(point, reach):
                best = min(found)
                return best if best.distance <= limit else None
            if reach == limit:
                return None
            widening = min(2 * widening, self.size / 32 + TOLERANCE)

    def march(self, start: Vec, end: Vec) -> ClosestPoint | None:
        """Where a segment first meets the collider, by conservative advancement.

        Each piece is convex, so it lies behind the plane through its nearest spot, and the probe
        can safely advance to just short of the first such plane. `distance` is from `start`.
        """
        length, ahead = math.dist(start, end), vectors.unit(vectors.minus(end, start))
        longest = self.size / 4 + TOLERANCE
        travelled, stride = 0.0, min(_FIRST_STRIDE, longest)
        while travelled < length:
            step = min(stride, length - travelled)
            found = self.contacts(vectors.add_scaled(start, ahead, travelled), step + _SKIN)
            for distance, point, normal in found:
                closing = -vectors.dot(normal, ahead)
                if distance < -TOLERANCE or (distance < _SKIN and closing > 0):
                    return ClosestPoint(travelled, point, normal)
                if closing > 0:  # on a triangle itself the normal could point either way
                    step = min(step, (distance - _SKIN / 2) / closing)
            travelled += step
            if len(found) <= 8:
                stride = min(2 * stride, longest)
            elif len(found) >= 64:
                stride = max(stride / 2, TOLERANCE)
        return None
