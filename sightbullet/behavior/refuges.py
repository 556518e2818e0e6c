"""Places near a robot that it can get to in a straight line."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import clearances
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats

_LINES, _SAMPLES = 16, 24
_STEEPEST = 0.4  # radians, of a line in a volume


def run_length(handling: Handling) -> float:
    """The length in metres of a run that is worth turning for."""
    return 12 * handling.radius + 4 * min(handling.turn_radius, 10 * handling.radius)


def farthest_from(
    point: Vec, space: SpaceMaps, handling: Handling, pose: Pose, random: np.random.Generator
) -> Vec:
    """Of the ends of the clear lines that fan out from a pose, the farthest from a point."""
    bearings = (np.arange(_LINES) + random.random()) * math.tau / _LINES
    climbs = 0.0 if space.is_level else random.uniform(-_STEEPEST, _STEEPEST, _LINES)
    ends = _clear_ends(space, handling, pose.position, vectors.directions(bearings, climbs))
    distances = np.linalg.norm(ends - point, axis=1)
    # A line that goes past the point is a last resort.
    distances[(ends - pose.position) @ np.subtract(point, pose.position) > 0] /= 2
    end: Vec = tuple(ends[distances.argmax()].tolist())
    return end


def _clear_ends(space: SpaceMaps, handling: Handling, start: Vec, directions: Floats) -> Floats:
    """Each line ends before it has less than the margin, or than the start has."""
    reaches = np.linspace(0, run_length(handling), _SAMPLES)
    points = start + directions[:, None] * reaches[:, None]
    room = clearances(space.field, points.reshape(-1, 3)).reshape(_LINES, _SAMPLES)
    is_clear = room >= min(handling.margin, room[0, 0])
    ends: Floats = points[np.arange(_LINES), is_clear.cumprod(1).sum(1) - 1]
    return ends
