"""The speed limits of regulated pure pursuit: for reversing, obstacles, curves and stopping.

A faster robot aims further ahead, so it cuts corners more and takes longer to brake. The limits for
obstacles, curves and stopping each find the longest safe lookahead, and convert that to a speed.
"""

import math

from sightbullet.geometry import vectors
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import (
    PathProgress,
    dot,
    pose_at,
    pose_difference,
)
from sightbullet.navigation.robot.arcs import LevelPose, Twist, scaled_twist
from sightbullet.navigation.robot.motion_model import MotionModel, RobotState, predict
from sightbullet.support.compiled import scalar, subroutine

_LOOKAHEAD_IN_REACTION_TIMES = 2  # The robot aims at the point that it will reach in this time.
_MIN_LOOKAHEAD_IN_HALF_WIDTHS = 1 / 3  # A nearer point would make the steering jerky.
# A robot with wide turns needs a longer minimum lookahead, though never more than its half width.
_MIN_LOOKAHEAD_IN_TURN_RADII = 0.2
_REVERSE_SPEED_FRACTION = 0.6  # The speed limit in reverse, as a fraction of the forward limit.
# Pure pursuit cuts corners, by an amount measured here as lookahead² / corner radius. The robot
# slows down to keep that amount small near obstacles. A higher ratio is faster but riskier.
_MAX_CORNER_CUT_TO_OBSTACLE_GAP_RATIO = 3
_MAX_TURN_IN_LOOKAHEAD = 0.8  # The most radians that the path may turn within the lookahead.
_MEAN_SPEED_FRACTION_WHILE_BRAKING = 0.5
_GAP_TOLERANCE_IN_STOP_TOLERANCES = 0.05  # This lets a robot drive along a wall that it touches.
_PATH_POINTS_CHECKED_AHEAD = 6  # The points span the braking distance at full speed.


@scalar
def lookahead_distance(model: MotionModel, speed: float) -> float:
    """Return how far ahead of the robot, in metres, pure pursuit aims at this speed."""
    return max(
        _LOOKAHEAD_IN_REACTION_TIMES * model.reaction_time * abs(speed), _min_lookahead(model)
    )


@scalar
def _min_lookahead(model: MotionModel) -> float:
    return max(
        model.half_width * _MIN_LOOKAHEAD_IN_HALF_WIDTHS,
        min(model.turn_radius * _MIN_LOOKAHEAD_IN_TURN_RADII, model.half_width),
    )


@scalar
def _speed_for_lookahead(model: MotionModel, distance: float) -> float:
    """Return the speed at which the lookahead, and so the braking distance, equals `distance`."""
    return distance / (_LOOKAHEAD_IN_REACTION_TIMES * model.reaction_time)


@scalar
def gear_speed_limit(model: MotionModel, gear: float) -> float:
    """Return the top speed for driving forward, or for reversing if `gear` is negative."""
    return model.max_speed * (_REVERSE_SPEED_FRACTION if gear < 0 else 1.0)


@scalar
def _corner_radius(model: MotionModel) -> float:
    """Return the radius of the robot's tightest corners, kept finite if it cannot turn at all."""
    return min(max(model.half_width, model.turn_radius), 1000 * model.radius)


@scalar
def obstacle_speed_limit(model: MotionModel, gap: float) -> float:
    """Return the speed limit where the robot's edge passes `gap` metres from an obstacle."""
    corner_radius = _corner_radius(model)
    max_lookahead = math.sqrt(_MAX_CORNER_CUT_TO_OBSTACLE_GAP_RATIO * corner_radius * max(gap, 0.0))
    return _speed_for_lookahead(model, max(max_lookahead, _min_lookahead(model)))


@scalar
def ample_obstacle_gap(model: MotionModel) -> float:
    """Return the gap from which `obstacle_speed_limit` allows the top speed."""
    corner_radius = _corner_radius(model)
    lookahead = lookahead_distance(model, model.max_speed)
    return lookahead**2 / (_MAX_CORNER_CUT_TO_OBSTACLE_GAP_RATIO * corner_radius)


@scalar
def _curvature_speed_limit(
    model: MotionModel, before: LevelPose, pose: LevelPose, after: LevelPose
) -> float:
    """Return the speed limit for the curve through three consecutive samples of the path."""
    incoming = pose_difference(before, pose, model.sweep_radius)
    outgoing = pose_difference(pose, after, model.sweep_radius)
    lengths = math.sqrt(dot(incoming, incoming) * dot(outgoing, outgoing))
    angle = math.acos(vectors.clamp(dot(incoming, outgoing) / lengths, 1.0)) if lengths else 0.0
    curve_radius = math.sqrt(dot(outgoing, outgoing)) / max(angle, 1e-9)
    max_lookahead = _MAX_TURN_IN_LOOKAHEAD * curve_radius
    return _speed_for_lookahead(model, max(max_lookahead, _min_lookahead(model)))


@scalar
def _approach_speed_limit(model: MotionModel, distance: float) -> float:
    """Return the speed limit for a robot that must stop in `distance` metres."""
    if distance > model.stop_tolerance / 2:
        # Aiming slightly past the stop keeps a creeping speed, so the robot arrives in finite time.
        return _speed_for_lookahead(model, distance + model.stop_tolerance)
    return 0.0


@subroutine
def regulated_speed(model: MotionModel, costmap: Costmap, progress: PathProgress) -> float:
    """Return the highest speed from which the robot can still slow to every speed limit ahead."""
    segment, traveled, stop_at, _, _ = progress
    speed = min(
        gear_speed_limit(model, segment.gear), _approach_speed_limit(model, stop_at - traveled)
    )
    sample_spacing = lookahead_distance(model, model.max_speed) / (_PATH_POINTS_CHECKED_AHEAD - 1)
    ample_gap = ample_obstacle_gap(model)
    for sample in range(_PATH_POINTS_CHECKED_AHEAD):
        distance = traveled + sample * sample_spacing
        if distance >= stop_at:
            break
        pose = pose_at(segment, distance)
        before = pose_at(segment, distance - model.half_width)
        after = pose_at(segment, distance + model.half_width)
        limit = min(
            obstacle_speed_limit(model, gap_at(costmap, pose, ample_gap)),
            _curvature_speed_limit(model, before, pose, after),
        )
        # A distant speed limit allows more speed now, because there is room to brake.
        speed = min(speed, limit + _speed_for_lookahead(model, distance - traveled))
    return speed


@subroutine
def can_stop_in_time(
    model: MotionModel, costmap: Costmap, state: RobotState, twist: Twist, min_gap: float
) -> bool:
    """Return whether the robot could follow a twist for a reaction time, and then brake to a stop.

    The robot must come no nearer to a static obstacle than `min_gap`, or than it is already.
    """
    outline_speed = model.max_speed + model.max_spin_rate * model.sweep_radius
    safe_gap = min_gap + 2 * model.reaction_time * outline_speed
    gap = gap_at(costmap, state.pose, safe_gap)
    if gap >= safe_gap:
        return True
    min_gap = min(min_gap, gap - _GAP_TOLERANCE_IN_STOP_TOLERANCES * model.stop_tolerance)
    for command in (twist, scaled_twist(twist, _MEAN_SPEED_FRACTION_WHILE_BRAKING)):
        state = predict(model, state, command, model.reaction_time)
        if gap_at(costmap, state.pose, min_gap) < min_gap:
            return False
    return True
