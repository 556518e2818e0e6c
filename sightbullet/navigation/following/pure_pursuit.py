"""Regulated pure pursuit: steer on an arc to a lookahead pose on the path, at a limited speed.

A disc aims only for that pose's position. A polygon must keep to the planned yaw as well.
"""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, clamp
from sightbullet.navigation.following.speed_limits import (
    can_stop_in_time,
    lookahead_distance,
    regulated_speed,
)
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, pose_at
from sightbullet.navigation.robot.arcs import (
    ZERO_TWIST,
    LevelPose,
    Twist,
    arc_between,
    magnitude,
    scaled_twist,
    to_robot_frame,
)
from sightbullet.navigation.robot.motion_model import (
    CAR,
    HOLONOMIC,
    MotionModel,
    RobotState,
    feasible_twist,
)
from sightbullet.support.compiled import kernel, scalar, subroutine

# A robot that can turn on the spot drives more slowly as its heading error (in radians) grows.
_HEADING_ERROR_TO_SLOW_DOWN = 0.45
_HEADING_ERROR_TO_ROTATE_IN_PLACE = 0.9
# A smaller time constant makes the robot turn on the spot faster, but risks overshooting.
_SPIN_TIME_CONSTANT_IN_REACTION_TIMES = 1.5
# When switching between forward and reverse, the robot brakes first. It drives on once it would
# coast less than this far in the old direction.
_MAX_COASTING_IN_STOP_TOLERANCES = 0.125
# A disc that has swerved aims farther ahead, and so rejoins the path at a shallow angle.
_EXTRA_LOOKAHEAD_PER_CROSS_TRACK_ERROR = 4
# A polygon steers back onto its path over this distance. A sharper correction would swing its ends.
_CORRECTION_DISTANCE_IN_RADII = 0.5
_YAW_ERROR_GAIN = 1.5  # Extra steering on the yaw error, because skid-steer robots turn too little.


@kernel
def follow_path(
    model: MotionModel, costmap: Costmap, state: RobotState, progress: PathProgress
) -> Twist:
    """Return the velocity command that follows the current path segment."""
    segment = progress.segment
    speed = regulated_speed(model, costmap, progress)
    # Steering while a car still rolls in the opposite direction would turn the car the wrong way.
    coasting_distance = segment.gear * state.velocity.forward * model.lag
    is_rolling_wrong_way = (
        coasting_distance < -_MAX_COASTING_IN_STOP_TOLERANCES * model.stop_tolerance
    )
    if not speed or (is_rolling_wrong_way and model.drive != HOLONOMIC):
        return ZERO_TWIST
    lookahead = lookahead_distance(model, max(speed, magnitude(state.velocity, model.sweep_radius)))
    nearest = pose_at(segment, progress.traveled)
    if segment.sweep_radius:
        target = pose_at(segment, progress.traveled + lookahead)
        twist = _steer_toward_pose(model, state.pose, nearest, target, speed)
    else:
        if progress.has_swerved:
            cross_track_error = vectors.norm(vectors.minus(nearest.position, state.pose.position))
            extra_lookahead = _EXTRA_LOOKAHEAD_PER_CROSS_TRACK_ERROR * cross_track_error
            lookahead += max(gap_at(costmap, state.pose, extra_lookahead), 0.0)  # if there is room
        target = pose_at(segment, progress.traveled + lookahead)
        twist = steer_toward(model, state.pose, target.position, segment.gear * speed)
    # A disc's path leaves room for ordinary errors in following it, but not for a swerve.
    needs_check = segment.sweep_radius > 0 or progress.has_swerved
    for fraction in (1.0, 0.5, 0.2):
        slowed = scaled_twist(twist, fraction)
        if not needs_check or can_stop_in_time(model, costmap, state, slowed, 0.0):
            return slowed
    return ZERO_TWIST


@scalar
def _steer_toward_pose(
    model: MotionModel, pose: LevelPose, nearest: LevelPose, target: LevelPose, speed: float
) -> Twist:
    """Return the twist along the arc to `target`, at a `speed` that includes the sweep."""
    arc = arc_between(pose, target)
    length = max(magnitude(arc, model.sweep_radius), 1e-9 * model.radius)
    if model.drive != HOLONOMIC:  # Make up for the sideways part of the arc by steering.
        correction_distance = max(_CORRECTION_DISTANCE_IN_RADII * model.radius, length)
        correction = arc.forward / length * arc.left / correction_distance
        correction += _YAW_ERROR_GAIN * vectors.wrap_angle(nearest.yaw - pose.yaw)
        arc = Twist(arc.forward, arc.left, arc.up, arc.turn + correction)
    return scaled_twist(feasible_twist(model, arc), speed / length)


@subroutine
def steer_toward(model: MotionModel, pose: LevelPose, target: Vec, speed: float) -> Twist:
    """Return the pure pursuit twist toward `target`, at up to `speed` (negative in reverse)."""
    x, y, z = to_robot_frame(pose, target)
    distance = max(vectors.norm((x, y, z)), 1e-9 * model.radius)
    if model.drive == HOLONOMIC:
        return scaled_twist(Twist(x, y, z, 0.0), abs(speed) / distance)
    cos_elevation = math.sqrt(x * x + y * y) / distance
    bearing = math.atan2(-y, -x) if speed < 0 else math.atan2(y, x)
    if not cos_elevation:
        bearing = 0.0
    curvature = 2 * math.sin(clamp(bearing, math.pi / 2)) / distance
    if model.drive == CAR:
        return feasible_twist(
            model, Twist(speed, 0.0, abs(speed) * z / distance, abs(speed) * curvature)
        )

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
        speed * cos_elevation, 0.0, abs(speed) * z / distance, clamp(turn_rate, model.max_spin_rate)
    )


@scalar
def turn_in_place_rate(model: MotionModel, angle: float) -> float:
    """Return the turn rate for rotating on the spot through `angle`, by proportional control."""
    return clamp(
        angle / (_SPIN_TIME_CONSTANT_IN_REACTION_TIMES * model.reaction_time), model.max_spin_rate
    )
