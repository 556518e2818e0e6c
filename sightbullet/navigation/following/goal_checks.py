"""Checking whether a goal has been reached or has moved. A goal yaw of NaN allows any heading."""

import math
from typing import Any

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following.pure_pursuit import turn_in_place_rate
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.motion_model import MotionModel
from sightbullet.navigation.robot.odometry import Odometry

_YAW_TOLERANCE = 0.1  # The heading error, in radians, that is accepted at the goal.
# A robot that is turning to face the goal uses a tighter tolerance (hysteresis), so that it does
# not stop at the very edge of the tolerance and have to start turning again.
_YAW_TOLERANCE_FRACTION_WHILE_TURNING = 0.4
# A goal may move by this fraction of its distance from the robot before a new path is planned.
_MAX_GOAL_SHIFT_PER_METER_TO_GOAL = 0.15


def checked_goal(maps: SpaceMaps, goal: Any) -> LevelPose:
    """Validate a user's goal, which is a `Pose` or a point, and convert it to a `LevelPose`."""
    if isinstance(goal, Pose):
        return LevelPose(goal.position, goal.yaw)
    return LevelPose(maps.checked_point("goal", goal), math.nan)


def _yaw_error(goal: LevelPose, pose: LevelPose) -> float:
    """Return the signed angle from a pose's yaw to the goal's yaw, or 0 if the goal has no yaw."""
    return 0.0 if math.isnan(goal.yaw) else vectors.wrap_angle(goal.yaw - pose.yaw)


def turn_rate_to_goal_yaw(model: MotionModel, goal: LevelPose, odometry: Odometry) -> float:
    """Return the rate at which to turn on the spot to the goal's yaw, or 0 if that is reached."""
    error = _yaw_error(goal, odometry.pose)
    tolerance = (
        _YAW_TOLERANCE
        if odometry.is_at_rest
        else _YAW_TOLERANCE * _YAW_TOLERANCE_FRACTION_WHILE_TURNING
    )
    return 0.0 if abs(error) <= tolerance else turn_in_place_rate(model, error)


def is_reached(goal: LevelPose, pose: LevelPose, tolerance: float) -> bool:
    """Return whether a pose is within `tolerance` metres of the goal, and faces the goal's yaw."""
    is_near = math.dist(goal.position, pose.position) <= tolerance
    return is_near and abs(_yaw_error(goal, pose)) <= _YAW_TOLERANCE


def is_same_goal(goal: LevelPose, old_goal: LevelPose, pose: LevelPose, tolerance: float) -> bool:
    """Return whether `goal` is so close to `old_goal` that a robot at `pose` can keep its path."""
    if goal == old_goal:
        return True
    if math.isnan(goal.yaw) != math.isnan(old_goal.yaw):
        return False
    if abs(_yaw_error(goal, old_goal)) > _YAW_TOLERANCE / 2:
        return False
    max_drift = max(
        tolerance / 2, _MAX_GOAL_SHIFT_PER_METER_TO_GOAL * math.dist(goal.position, pose.position)
    )
    return math.dist(goal.position, old_goal.position) <= max_drift
