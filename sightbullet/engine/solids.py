"""Distances and hits measured with a probe sphere, for what rays cannot tell."""

import math
from typing import Any, NamedTuple

from sightbullet.engine.client import PROBE_RADIUS, Body
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Vec

TOLERANCE = 0.003  # the engine's surfaces are right to about 2 mm
_TOUCHING = 0.0002


class Contact(NamedTuple):
    distance: float  # negative inside
    point: Vec
    normal: Vec  # outward


class Solid:
    """One link's collider."""

    def __init__(self, body: Body, link: int) -> None:
        self.body = body
        self.link = link

    def box(self) -> Box:
        return self.body.box(self.link)

    def _closest_points(self, point: Vec, reach: float) -> Any:
        return self.body.closest_points(self.link, point, reach)

    def contacts(self, point: Vec, reach: float) -> list[Contact]:
        """The nearest spot of each convex piece or triangle within `reach`, in no order."""
        found = self._closest_points(point, reach)
        return [Contact(spot[8] + PROBE_RADIUS, spot[6], spot[7]) for spot in found]

    def nearest(self, point: Vec, limit: float) -> Contact | None:
        """The nearest spot, if it is within `limit`."""
        # A wide search of a fine mesh is slow, and garbage past 45,000 triangles: widen slowly.
        box = self.box()
        outside, slack = boxes.gap(box, point), min(boxes.diagonal(box) / 8, 0.25) + TOLERANCE
        while True:
            reach = min(outside + slack, limit)
            if found := self.contacts(point, reach):
                best = min(found)
                return best if best.distance <= limit else None
            if reach == limit:
                return None
            slack *= 2

    def march(self, start: Vec, end: Vec) -> Contact | None:
        """Where a segment first meets the collider; `distance` is measured from `start`.

        Each piece is convex, so it lies behind the plane through its nearest spot, and it is
        safe to advance to the first of those planes.
        """
        length = math.dist(start, end)
        if length == 0:
            return None
        ahead = vectors.along(vectors.ORIGIN, vectors.minus(end, start), 1 / length)
        travelled, stride = 0.0, length / 4
        while travelled < length:
            step = reach = min(stride, length - travelled + _TOUCHING)
            found = self.contacts(vectors.along(start, ahead, travelled), reach)
            for distance, point, normal in found:
                closing = -vectors.dot(normal, ahead)
                if distance < -TOLERANCE or (distance < _TOUCHING and closing > 0):
                    return Contact(travelled, point, normal)
                if closing > 0:
                    step = min(step, distance / closing)
            travelled += step
            if not 8 < len(found) < 64:
                stride = max(stride * (3 if len(found) <= 8 else 0.5), TOLERANCE)
        return None
