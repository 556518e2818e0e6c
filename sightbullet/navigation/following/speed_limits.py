"""The speed limits of regulated pure pursuit: for reversing, obstacles, curves and stopping.

The lookahead distance grows with speed, and also serves as the braking distance. A longer lookahead
cuts corners by more. So the limits for obstacles, curves and stopping each find the longest
acceptable lookahead, and return the speed that produces that lookahead.
"""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, point_at
from sightbullet.navigation.robot.motion_model import RobotModel
from sightbullet.support.compiled import scalar, subroutine

_LOOKAHEAD_TIME = 2  # The lookahead point is this many reaction times ahead of the robot.
_MIN_LOOKAHEAD_RADIUS_DIVISOR = 3  # The lookahead is at least the robot's radius divided by this.
# The lookahead is also at least the turning radius divided by this, up to one robot radius.
_MIN_LOOKAHEAD_TURN_DIVISOR = 5
_REVERSE_SPEED_FRACTION = 0.6  # The speed limit in reverse, as a fraction of the forward limit.
# Pure pursuit cuts a corner by an amount proportional to lookahead² / corner radius. That ratio
# may be at most this multiple of the gap to the nearest obstacle. Higher is faster but riskier.
_CORNER_CUTTING_FACTOR = 3
_MAX_TURN_IN_LOOKAHEAD = 0.8  # The most radians that the path may turn within the lookahead.
_PATH_SAMPLES = 6  # The number of path points checked within the braking distance at full speed.


@scalar
def lookahead_distance(model: RobotModel, speed: float) -> float:
    """Return how far ahead of the robot, in metres, pure pursuit aims at this speed."""
    return max(_LOOKAHEAD_TIME * model.reaction_time * abs(speed), _min_lookahead(model))


@scalar
def _min_lookahead(model: RobotModel) -> float:
    return max(
        model.radius / _MIN_LOOKAHEAD_RADIUS_DIVISOR,
        min(model.turn_radius / _MIN_LOOKAHEAD_TURN_DIVISOR, model.radius),
    )


@scalar
def _speed_for_lookahead(model: RobotModel, distance: float) -> float:
    """Return the speed at which the lookahead, and so the braking distance, equals `distance`."""
    return distance / (_LOOKAHEAD_TIME * model.reaction_time)


@scalar
def gear_speed_limit(model: RobotModel, gear: float) -> float:
    """Return the top speed for driving forward, or for reversing if `gear` is negative."""
    return model.max_speed * (_REVERSE_SPEED_FRACTION if gear < 0 else 1.0)


@scalar
def obstacle_speed_limit(model: RobotModel, gap: float) -> float:
    """Return the speed limit where the robot's edge passes `gap` metres from an obstacle."""
    corner_radius = max(model.radius, model.turn_radius)
    max_lookahead = math.sqrt(_CORNER_CUTTING_FACTOR * corner_radius * max(gap, 0.0))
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
    sample_spacing = lookahead_distance(model, model.max_speed) / (_PATH_SAMPLES - 1)
    for sample in range(_PATH_SAMPLES):
        distance = traveled + sample * sample_spacing
        if distance >= stop_at:
            break
        point = point_at(segment, distance)
        before = point_at(segment, distance - model.radius)
        after = point_at(segment, distance + model.radius)
        limit = min(
            obstacle_speed_limit(model, gap_at(costmap, point)),
            _curvature_speed_limit(model, before, point, after),
        )
        # The robot may exceed a limit ahead by the speed that it can lose before getting there.
        speed = min(speed, limit + _speed_for_lookahead(model, distance - traveled))
    return speed
