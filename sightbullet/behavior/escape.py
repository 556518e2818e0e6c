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

_ESCAPE_DIRECTION_COUNT = 16  # The directions are evenly spaced round the robot.
_CLEARANCE_SAMPLES_PER_DIRECTION = 24
_MAX_CLIMB_OR_DIVE_ANGLE = 0.4  # radians; applies only to a robot that moves in 3D

# A fleeing robot runs for the sum of these two distances. A shorter run would not be worth turning
# round for.
_ESCAPE_DISTANCE_IN_ROBOT_RADII = 12
_EXTRA_ESCAPE_DISTANCE_IN_TURN_RADII = 4
# Some distances are multiples of the turn radius, which is infinite for a robot that cannot bend.
# This cap keeps those distances finite.
_TURN_RADIUS_CAP_IN_ROBOT_RADII = 10


def capped_turn_radius(handling: Handling) -> float:
    """Return the robot's turn radius in metres, capped so that distances can be scaled by it."""
    return min(handling.turn_radius, _TURN_RADIUS_CAP_IN_ROBOT_RADII * handling.radius)


def escape_distance(handling: Handling) -> float:
    """Return how many metres a fleeing robot runs, if no obstacle is in the way."""
    return (
        _ESCAPE_DISTANCE_IN_ROBOT_RADII * handling.radius
        + _EXTRA_ESCAPE_DISTANCE_IN_TURN_RADII * capped_turn_radius(handling)
    )


def point_away_from(
    threat: Vec, space: SpaceMaps, handling: Handling, pose: Pose, random: np.random.Generator
) -> Vec:
    """Return a point far from the threat that the robot can reach in a straight line.

    Rays fan out from the robot until they near an obstacle, and the best ray's end is returned.
    """
    bearings = (
        (np.arange(_ESCAPE_DIRECTION_COUNT) + random.random()) * math.tau / _ESCAPE_DIRECTION_COUNT
    )
    elevations: Floats | float = 0.0
    if not space.is_level:
        elevations = random.uniform(
            -_MAX_CLIMB_OR_DIVE_ANGLE, _MAX_CLIMB_OR_DIVE_ANGLE, _ESCAPE_DIRECTION_COUNT
        )
    ends = _farthest_clear_points(
        space, handling, pose.position, vectors.directions_from_angles(bearings, elevations)
    )
    scores = np.linalg.norm(ends - threat, axis=1)
    # Running toward the threat and past it is a last resort, so such rays score half.
    is_toward_threat = (ends - pose.position) @ np.subtract(threat, pose.position) > 0
    scores[is_toward_threat] /= 2
    best_end: Vec = tuple(ends[scores.argmax()].tolist())
    return best_end


def _farthest_clear_points(
    space: SpaceMaps, handling: Handling, start: Vec, directions: Floats
) -> Floats:
    """Return the last point along each direction before the clearance becomes too small.

    Too small means less than both the robot's preferred margin and its clearance at the start.
    """
    distances = np.linspace(0, escape_distance(handling), _CLEARANCE_SAMPLES_PER_DIRECTION)
    points = start + directions[:, None] * distances[:, None]
    point_clearances = clearances_at(space.field, points.reshape(-1, 3)).reshape(points.shape[:2])
    is_clear = point_clearances >= min(handling.margin, point_clearances[0, 0])
    # Count the samples on each ray before the first blocked one.
    clear_counts = is_clear.cumprod(1).sum(1)
    ends: Floats = points[np.arange(_ESCAPE_DIRECTION_COUNT), clear_counts - 1]
    return ends
