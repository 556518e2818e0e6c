"""The speed limits of regulated pure pursuit: for reversing, obstacles, curves and stopping.

A faster robot aims further ahead, so it cuts corners more and takes longer to brake. The limits for
obstacles, curves and stopping each find the longest safe lookahead, and convert that to a speed.
"""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, obstacle_gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, point_at
from sightbullet.navigation.robot.motion_model import RobotModel
from sightbullet.support.compiled import scalar, subroutine

_LOOKAHEAD_IN_REACTION_TIMES = 2  # The robot aims at the point that it will reach in this time.
_MIN_LOOKAHEAD_IN_ROBOT_RADII = 1 / 3  # A nearer point would make the steering jerky.
# A robot with wide turns needs a longer minimum lookahead, though never more than its own radius.
_MIN_LOOKAHEAD_IN_TURN_RADII = 0.2
_REVERSE_SPEED_FRACTION = 0.6  # The speed limit in reverse, as a fraction of the forward limit.
# Pure pursuit cuts corners, by an amount measured here as lookahead² / corner radius. The robot
# slows down to keep that amount small near obstacles. A higher ratio is faster but riskier.
_MAX_CORNER_CUT_TO_OBSTACLE_GAP_RATIO = 3
_MAX_TURN_IN_LOOKAHEAD = 0.8  # The most radians that the path may turn within the lookahead.
_PATH_POINTS_CHECKED_AHEAD = 6  # The points span the braking distance at full speed.


@scalar
def lookahead_distance(model: RobotModel, speed: float) -> float:
    """Return how far ahead of the robot, in metres, pure pursuit aims at this speed."""
    return max(
        _LOOKAHEAD_IN_REACTION_TIMES * model.reaction_time * abs(speed), _min_lookahead(model)
    )


@scalar
def _min_lookahead(model: RobotModel) -> float:
    return max(
        model.radius * _MIN_LOOKAHEAD_IN_ROBOT_RADII,
        min(model.turn_radius * _MIN_LOOKAHEAD_IN_TURN_RADII, model.radius),
    )


@scalar
def _speed_for_lookahead(model: RobotModel, distance: float) -> float:
    """Return the speed at which the lookahead, and so the braking distance, equals `distance`."""
    return distance / (_LOOKAHEAD_IN_REACTION_TIMES * model.reaction_time)


@scalar
def gear_speed_limit(model: RobotModel, gear: float) -> float:
    """Return the top speed for driving forward, or for reversing if `gear` is negative."""
    return model.max_speed * (_REVERSE_SPEED_FRACTION if gear < 0 else 1.0)


@scalar
def obstacle_speed_limit(model: RobotModel, gap: float) -> float:
    """Return the speed limit where the robot's edge passes `gap` metres from an obstacle."""
    corner_radius = max(model.radius, model.turn_radius)
    max_lookahead = math.sqrt(_MAX_CORNER_CUT_TO_OBSTACLE_GAP_RATIO * corner_radius * max(gap, 0.0))
    return _speed_for_lookahead(model, max(max_lookahead, _min_lookahead(model)))


@scalar
def _curvature_speed_limit(model: RobotModel, before: Vec, point: Vec, after: Vec) -> float:
    """Return the speed limit for the curve through three consecutive samples of the path."""
    incoming = vectors.minus(point, before)
    outgoing = vectors.minus(after, point)
    angle = math.atan2(
        vectors.norm(vectors.cross(incoming, outgoing)), vectors.dot(incoming, outgoing)
    )
    curve_radius = vectors.norm(outgoing) / max(angle, 1e-9)
    max_lookahead = _MAX_TURN_IN_LOOKAHEAD * curve_radius
    return _speed_for_lookahead(model, max(max_lookahead, _min_lookahead(model)))


@scalar
def _approach_speed_limit(model: RobotModel, distance: float) -> float:
    """Return the speed limit for a robot that must stop in `distance` metres."""
    if distance > model.stop_tolerance / 2:
        # Aiming slightly past the stop keeps a creeping speed, so the robot arrives in finite time.
        return _speed_for_lookahead(model, distance + model.stop_tolerance)
    return 0.0


@subroutine
def regulated_speed(model: RobotModel, costmap: Costmap, progress: PathProgress) -> float:
    """Return the highest speed from which the robot can still slow to every speed limit ahead."""
    segment, traveled, stop_at = progress
    speed = min(
        gear_speed_limit(model, segment.gear), _approach_speed_limit(model, stop_at - traveled)
    )
    sample_spacing = lookahead_distance(model, model.max_speed) / (_PATH_POINTS_CHECKED_AHEAD - 1)
    for sample in range(_PATH_POINTS_CHECKED_AHEAD):
        distance = traveled + sample * sample_spacing
        if distance >= stop_at:
            break
        point = point_at(segment, distance)
        before = point_at(segment, distance - model.radius)
        after = point_at(segment, distance + model.radius)
        limit = min(
            obstacle_speed_limit(model, obstacle_gap_at(costmap, point)),
            _curvature_speed_limit(model, before, point, after),
        )
        # A distant speed limit allows more speed now, because there is room to brake.
        speed = min(speed, limit + _speed_for_lookahead(model, distance - traveled))
    return speed
