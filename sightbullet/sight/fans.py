"""Ray casts in an eye's XY plane: a fan of range readings, and the visibility polygon."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, bearing_span
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import rays_from_frame
from sightbullet.support.arrays import Floats
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.targets import Link

# Radians between the visibility polygon's first rays. A finer step misses less but costs more.
_INITIAL_BEARING_STEP = math.radians(1)
# Metres of error allowed when the polygon is refined, and again when it is simplified.
_POLYGON_TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class Fan:
    """The range readings of a fan of rays, from right to left, as returned by `Sight.fan`.

    Attributes:
        bearings: Each ray's angle to the left of the eye's forward axis (rays,), in radians.
        distances: The distance from the eye to each ray's first obstacle (rays,), in metres. A ray
            that hits nothing reports the distance to the far limit of the field of view.
        hits: The `Link` that each ray hit, or None for a ray that hit nothing.
    """

    bearings: Floats
    distances: Floats
    hits: tuple[Link | None, ...]


def cast_fan(
    scene: SensorScene, eyes: PlacedEyes, eye_index: int, optics: Optics, ray_count: int
) -> Fan:
    """Cast evenly spaced rays across the field of view of one of the `eyes`."""
    bearings, directions, near, far = _bearings_directions_and_limits(optics, ray_count)
    rays = rays_from_frame(eyes.frame(eye_index), directions, near, far, eye_index)
    hits = scene.cast(rays, eyes.ignored_links)
    hit_keys = zip(hits["body"].tolist(), hits["link"].tolist())
    hit_links = tuple(Link(body, link) if body >= 0 else None for body, link in hit_keys)
    # The bearings are cached, so the user gets a copy.
    return Fan(bearings.copy(), np.minimum(hits["distance"], far), hit_links)


@lru_cache(maxsize=8)
def _bearings_directions_and_limits(
    optics: Optics, ray_count: int
) -> tuple[Floats, Floats, Floats | float, Floats | float]:
    """Return a fan's bearings, its directions in the eye's frame, and its near and far limits."""
    right, left = bearing_span(optics)
    bearings = right + (np.arange(ray_count) + 0.5) * (left - right) / ray_count
    scale = _ray_length_per_unit_depth(optics, bearings)
    return (
        bearings,
        vectors.directions_from_angles(bearings),
        optics.near * scale,
        optics.far * scale,
    )


def _ray_length_per_unit_depth(optics: Optics, bearings: Floats) -> Floats | float:
    """Return the factor that converts the near and far clipping distances to lengths along a ray.

    Flat near and far planes are farther away along an oblique ray. Spherical limits are not.
    """
    return 1 / np.cos(bearings) if optics.is_flat else 1.0


def visibility_polygon(scene: SensorScene, eyes: PlacedEyes, optics: Optics) -> Floats:
    """Return the world vertices (n, 3) of the region that the first eye sees in its XY plane."""
    eye = eyes.poses[0]

    def ray_ends(bearings: Floats) -> Floats:
        """Return the world point at which each ray hits an obstacle or reaches the far limit."""
        directions = vectors.directions_from_angles(bearings)
        far = optics.far * _ray_length_per_unit_depth(optics, bearings)
        hits = scene.cast(rays_from_frame(eyes.frame(0), directions, 0.0, far), eyes.ignored_links)
        distances = np.minimum(hits["distance"], far)
        return vectors.rotate_all(eye.orientation, directions * distances[:, None]) + eye.position

    bearings = _initial_bearings(scene, eye, optics)
    vertices = ray_ends(bearings)
    # Refine the polygon by bisection. Cast a ray halfway between the two ends of each edge, and
    # split the edge if that ray ends far from its midpoint. Edge `i` starts at vertex `i`.
    edges = np.arange(len(bearings) - 1)
    while len(edges):
        middle_bearings = (bearings[edges] + bearings[edges + 1]) / 2
        middle_vertices = ray_ends(middle_bearings)
        midpoints = (vertices[edges] + vertices[edges + 1]) / 2
        deviations = np.linalg.norm(middle_vertices - midpoints, axis=1)
        half_widths = (middle_bearings - bearings[edges]) * optics.far  # metres, at the far limit
        is_split = (deviations > _POLYGON_TOLERANCE) & (half_widths > _POLYGON_TOLERANCE / 2)
        bearings = np.insert(bearings, edges[is_split] + 1, middle_bearings[is_split])
        vertices = np.insert(vertices, edges[is_split] + 1, middle_vertices[is_split], axis=0)
        # Each inserted vertex shifts the indices of all the later edges by one.
        first_halves = edges[is_split] + np.arange(is_split.sum())
        edges = np.stack([first_halves, first_halves + 1], axis=1).ravel()
    return _douglas_peucker(np.vstack([eye.position, vertices]))


def _initial_bearings(scene: SensorScene, eye: Pose, optics: Optics) -> Floats:
    """Return sorted bearings across the field of view, plus one toward each nearby obstacle.

    The extra bearings keep a thin pole from slipping between two rays.
    """
    right, left = bearing_span(optics)
    bearings = [np.linspace(right, left, math.ceil((left - right) / _INITIAL_BEARING_STEP) + 1)]
    for geometry in scene.obstacles:
        to_centers = (geometry.aabbs[:, :3] + geometry.aabbs[:, 3:]) / 2 - eye.position
        x, y, _ = vectors.rotate_all(vectors.inverse(eye.orientation), to_centers).T
        is_in_range = np.hypot(x, y) < optics.bounding_radius
        bearings.append(np.arctan2(y, x)[is_in_range].clip(right, left))
    return np.unique(np.concatenate(bearings))


def _douglas_peucker(points: Floats) -> Floats:
    """Simplify a polyline by dropping the points that lie along a nearly straight stretch."""
    is_kept = np.zeros(len(points), bool)
    pending_spans = [(0, len(points) - 1)]
    while pending_spans:
        first, last = pending_spans.pop()
        is_kept[[first, last]] = True
        chord = points[last] - points[first]
        offsets = points[first : last + 1] - points[first]
        fractions_along = np.clip(offsets @ chord / (chord @ chord + 1e-18), 0, 1)
        distances_from_chord = np.linalg.norm(offsets - fractions_along[:, None] * chord, axis=1)
        farthest = int(distances_from_chord.argmax())
        if distances_from_chord[farthest] > _POLYGON_TOLERANCE:
            pending_spans += [(first, first + farthest), (first + farthest, last)]
    return points[is_kept]
