"""Rays across an eye's level plane: a fan for sensing walls, and the outline of what is seen."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, bearing_span
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import rays_from
from sightbullet.support.arrays import Floats
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.targets import Link

_FIRST_SPACING = math.radians(1)
_PRECISION = 0.005  # metres


@dataclass(frozen=True, eq=False)
class Fan:
    """Rays from right to left: `bearings` (rays,) in radians and `distances` (rays,) in metres.

    `hits` holds the `Link` that stopped each ray, or None where it ran its full range.
    """

    bearings: Floats
    distances: Floats
    hits: tuple[Link | None, ...]


def fan(scene: SensorScene, eyes: PlacedEyes, eye: int, optics: Optics, count: int) -> Fan:
    bearings, directions, near, far = _fan_rays(optics, count)
    hits = scene.cast(rays_from(eyes.frame(eye), directions, near, far, eye), eyes.ignored_links)
    keys = zip(hits["body"].tolist(), hits["link"].tolist())
    links = tuple(Link(body, link) if body >= 0 else None for body, link in keys)
    return Fan(bearings.copy(), np.minimum(hits["distance"], far), links)


@lru_cache(maxsize=8)
def _fan_rays(optics: Optics, count: int) -> tuple[Floats, Floats, Floats | float, Floats | float]:
    right, left = bearing_span(optics)
    bearings = right + (np.arange(count) + 0.5) * (left - right) / count
    stretch = _stretch(optics, bearings)
    return bearings, vectors.directions(bearings), optics.near * stretch, optics.far * stretch


def _stretch(optics: Optics, bearings: Floats) -> Floats | float:
    """How much farther than straight ahead the near and far limits are."""
    return 1 / np.cos(bearings) if optics.is_flat else 1.0


def outline(scene: SensorScene, eyes: PlacedEyes, optics: Optics) -> Floats:
    eye = eyes.poses[0]

    def cast(bearings: Floats) -> Floats:
        directions, far = vectors.directions(bearings), optics.far * _stretch(optics, bearings)
        hits = scene.cast(rays_from(eyes.frame(0), directions, 0.0, far), eyes.ignored_links)
        distances = np.minimum(hits["distance"], far)
        return vectors.rotated(eye.orientation, directions * distances[:, None]) + eye.position

    bearings = _first_bearings(scene, eye, optics)
    points, doubtful = cast(bearings), np.arange(len(bearings) - 1)
    # Halve each gap for as long as its middle ray shows that the edge across it is bent.
    while len(doubtful):
        halves = (bearings[doubtful] + bearings[doubtful + 1]) / 2
        middles = cast(halves)
        off_line = np.linalg.norm(middles - (points[doubtful] + points[doubtful + 1]) / 2, axis=1)
        width = (halves - bearings[doubtful]) * optics.far
        split = (off_line > _PRECISION) & (width > _PRECISION / 2)
        bearings = np.insert(bearings, doubtful[split] + 1, halves[split])
        points = np.insert(points, doubtful[split] + 1, middles[split], axis=0)
        firsts = doubtful[split] + np.arange(split.sum())
        doubtful = np.stack([firsts, firsts + 1], axis=1).ravel()
    return _douglas_peucker(np.vstack([eye.position, points]))


def _first_bearings(scene: SensorScene, eye: Pose, optics: Optics) -> Floats:
    """Evenly spaced, and one more at each obstacle, so that a thin pole is not passed by."""
    right, left = bearing_span(optics)
    bearings = [np.linspace(right, left, math.ceil((left - right) / _FIRST_SPACING) + 1)]
    for geometry in scene.obstacles:
        offsets = (geometry.aabbs[:, :3] + geometry.aabbs[:, 3:]) / 2 - eye.position
        x, y, _ = vectors.rotated(vectors.inverse(eye.orientation), offsets).T
        bearings.append(np.arctan2(y, x)[np.hypot(x, y) < optics.bounding_radius].clip(right, left))
    return np.unique(np.concatenate(bearings))


def _douglas_peucker(points: Floats) -> Floats:
    """The polyline without the points that lie on a straight stretch."""
    kept, pending = np.zeros(len(points), bool), [(0, len(points) - 1)]
    while pending:
        first, last = pending.pop()
        kept[[first, last]] = True
        chord, offsets = points[last] - points[first], points[first : last + 1] - points[first]
        share = np.clip(offsets @ chord / (chord @ chord + 1e-18), 0, 1)
        errors = np.linalg.norm(offsets - share[:, None] * chord, axis=1)
        worst = int(errors.argmax())
        if errors[worst] > _PRECISION:
            pending += [(first, first + worst), (first + worst, last)]
    return points[kept]
