"""Regulated pure pursuit: steer on an arc to a lookahead point on the path, at a limited speed."""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, clamp
from sightbullet.navigation.following.speed_limits import lookahead_distance, regulated_speed
from sightbullet.navigation.maps.costmap import Costmap
from sightbullet.navigation.planning.path_segments import PathProgress, point_at
from sightbullet.navigation.robot.motion_model import RobotModel, RobotState, Twist
from sightbullet.support.compiled import kernel, scalar, subroutine

# A robot that can turn on the spot drives more slowly as its heading error (in radians) grows.
_HEADING_ERROR_TO_SLOW_DOWN = 0.45
_HEADING_ERROR_TO_ROTATE_IN_PLACE = 0.9
# A smaller time constant makes the robot turn on the spot faster, but risks overshooting.
_SPIN_TIME_CONSTANT_IN_REACTION_TIMES = 1.5
# When switching between forward and reverse, the robot brakes first. It drives on once it would
# coast less than this far in the old direction.
_MAX_COASTING_IN_STOP_TOLERANCES = 0.125


@kernel
def follow_path(
    model: RobotModel, costmap: Costmap, state: RobotState, progress: PathProgress
) -> Twist:
    """Return the velocity command that follows the current path segment."""
    segment = progress.segment
    speed = regulated_speed(model, costmap, progress)
    # Steering while a car still rolls in the opposite direction would turn the car the wrong way.
    coasting_distance = segment.gear * state.speed * model.lag
    is_rolling_wrong_way = (
        coasting_distance < -_MAX_COASTING_IN_STOP_TOLERANCES * model.stop_tolerance
    )
    if not speed or is_rolling_wrong_way:
        return Twist(0.0, 0.0, 0.0)
    lookahead_point = point_at(segment, progress.traveled + lookahead_distance(model, state.speed))
    return steer_toward(model, state, lookahead_point, segment.gear * speed)


@subroutine
def steer_toward(model: RobotModel, state: RobotState, target: Vec, speed: float) -> Twist:
    """Return the pure pursuit twist toward `target`, at up to `speed` (negative in reverse)."""
    x, y, z = vectors.minus(target, state.position)
    distance = max(vectors.norm((x, y, z)), 1e-9 * model.radius)
    cos_elevation = math.sqrt(x * x + y * y) / distance
    bearing = vectors.wrap_angle(math.atan2(y, x) - state.yaw - (math.pi if speed < 0 else 0.0))
    curvature = 2 * math.sin(clamp(bearing, math.pi / 2)) / distance
    if model.turn_radius:
        turn_rate = abs(speed) * clamp(curvature, 1 / model.turn_radius)
        return Twist(speed, turn_rate, abs(speed) * z / distance)

    # Blend between driving the arc (alignment 1) and rotating in place (alignment 0). The bearing
    # matters less for a target that is nearly straight above or below the robot.
    heading_error = abs(bearing) * cos_elevation
    blend_range = _HEADING_ERROR_TO_ROTATE_IN_PLACE - _HEADING_ERROR_TO_SLOW_DOWN
    alignment = min(
        max((_HEADING_ERROR_TO_ROTATE_IN_PLACE - heading_error) / blend_range, 0.0), 1.0
    )
    speed = alignment * clamp(speed, model.max_spin_rate / max(abs(curvature), 1e-300))
    arc_turn_rate = abs(speed) * curvature * cos_elevation
    turn_rate = arc_turn_rate + (1 - alignment) * turn_in_place_rate(model, bearing)
    return Twist(
        speed * cos_elevation, clamp(turn_rate, model.max_spin_rate), abs(speed) * z / distance
    )


@scalar
def turn_in_place_rate(model: RobotModel, angle: float) -> float:
    """Return the turn rate for rotating on the spot through `angle`, by proportional control."""
    return clamp(
        angle / (_SPIN_TIME_CONSTANT_IN_REACTION_TIMES * model.reaction_time), model.max_spin_rate
    )
