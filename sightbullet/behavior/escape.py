"""Picks a nearby point that a robot can run to in a straight line, to get away from something."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import clearances_at
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats

_RAY_COUNT = 16  # the number of directions that are tried, evenly spaced round the robot
_SAMPLES_PER_RAY = 24  # the number of points along each direction at which clearance is checked
_MAX_ELEVATION = 0.4  # radians: the steepest climb or dive of an escape in a volume

# An escape run is this many robot radii long, plus this many turn radii. A shorter run would not
# be worth turning round for.
_RUN_RADII = 12
_RUN_TURN_RADII = 4
# Distances that scale with the turn radius count it as at most this many robot radii. A robot that
# cannot bend has an infinite turn radius.
_MAX_TURN_RADIUS_RADII = 10


def capped_turn_radius(handling: Handling) -> float:
    """Return the robot's turn radius in metres, capped so that distances can be scaled by it."""
    return min(handling.turn_radius, _MAX_TURN_RADIUS_RADII * handling.radius)


def run_length(handling: Handling) -> float:
    """Return the length in metres of an escape run that no obstacle cuts short."""
    return _RUN_RADII * handling.radius + _RUN_TURN_RADII * capped_turn_radius(handling)


def point_away_from(
    threat: Vec, space: SpaceMaps, handling: Handling, pose: Pose, random: np.random.Generator
) -> Vec:
    """Return a point far from `threat` that a robot at `pose` can reach in a straight line.

    Rays fan out from the robot until they near an obstacle, and the best ray's end is returned.
    """
    bearings = (np.arange(_RAY_COUNT) + random.random()) * math.tau / _RAY_COUNT
    elevations: Floats | float = 0.0
    if not space.is_level:
        elevations = random.uniform(-_MAX_ELEVATION, _MAX_ELEVATION, _RAY_COUNT)
    ends = _ray_ends(
        space, handling, pose.position, vectors.directions_from_angles(bearings, elevations)
    )
    scores = np.linalg.norm(ends - threat, axis=1)
    # Running toward the threat and past it is a last resort, so such rays score half.
    is_toward_threat = (ends - pose.position) @ np.subtract(threat, pose.position) > 0
    scores[is_toward_threat] /= 2
    best_end: Vec = tuple(ends[scores.argmax()].tolist())
    return best_end


def _ray_ends(space: SpaceMaps, handling: Handling, start: Vec, directions: Floats) -> Floats:
    """Return the last point along each direction before the clearance becomes too small.

    The clearance must stay at the robot's margin, or at that of `start` if that is smaller.
    """
    distances = np.linspace(0, run_length(handling), _SAMPLES_PER_RAY)
    points = start + directions[:, None] * distances[:, None]
    point_clearances = clearances_at(space.field, points.reshape(-1, 3)).reshape(points.shape[:2])
    is_clear = point_clearances >= min(handling.margin, point_clearances[0, 0])
    clear_counts = is_clear.cumprod(1).sum(
        1
    )  # the samples on each ray before the first blocked one
    ends: Floats = points[np.arange(_RAY_COUNT), clear_counts - 1]
    return ends
