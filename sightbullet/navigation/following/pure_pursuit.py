"""Regulated pure pursuit: steer on an arc to a point ahead on the path, at an allowed speed."""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, clamp
from sightbullet.navigation.following.speed_limits import allowed_speed, lookahead
from sightbullet.navigation.maps.costmap import Costmap
from sightbullet.navigation.planning.path_segments import PathProgress, point_at
from sightbullet.navigation.robot.motion_model import RobotModel, RobotState, Twist
from sightbullet.support.compiled import kernel, scalar, subroutine

# A robot that can turn on the spot slows from the first of these bearings, and stands by the last.
_SLOWS_AT, _STANDS_AT = 0.45, 0.9


@kernel
def follow(model: RobotModel, costmap: Costmap, motion: RobotState, course: PathProgress) -> Twist:
    speed = allowed_speed(model, costmap, course)
    # A car that is still rolling the other way would be turned the wrong way.
    is_changing_gear = course.leg.gear * motion.speed * model.lag < -model.precision / 8
    if not speed or is_changing_gear:
        return Twist(0.0, 0.0, 0.0)
    aim = point_at(course.leg, course.along + lookahead(model, motion.speed))
    return pursue(model, motion, aim, course.leg.gear * speed)


@subroutine
def pursue(model: RobotModel, motion: RobotState, aim: Vec, speed: float) -> Twist:
    x, y, z = vectors.minus(aim, motion.position)
    distance = max(vectors.norm((x, y, z)), 1e-9 * model.radius)
    level = math.sqrt(x * x + y * y) / distance
    bearing = vectors.wrap(math.atan2(y, x) - motion.yaw - (math.pi if speed < 0 else 0.0))
    curvature = 2 * math.sin(clamp(bearing, math.pi / 2)) / distance
    if model.turn_radius:
        turn_rate = abs(speed) * clamp(curvature, 1 / model.turn_radius)
        return Twist(speed, turn_rate, abs(speed) * z / distance)
    aligned = min(max((_STANDS_AT - abs(bearing) * level) / (_STANDS_AT - _SLOWS_AT), 0.0), 1.0)
    speed = aligned * clamp(speed, model.spin / max(abs(curvature), 1e-300))
    turn_rate = abs(speed) * curvature * level + (1 - aligned) * turn_rate_for(model, bearing)
    return Twist(speed * level, clamp(turn_rate, model.spin), abs(speed) * z / distance)


@scalar
def turn_rate_for(model: RobotModel, angle: float) -> float:
    """To turn through an angle on the spot."""
    return clamp(angle / (1.5 * model.reaction), model.spin)
