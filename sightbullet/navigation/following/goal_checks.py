"""The goal checker. A goal is a `LevelPose`, whose yaw is NaN if it may be faced any way."""

import math
from typing import Any

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following.pure_pursuit import turn_rate_for
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.motion_model import STILL, RobotModel, Twist
from sightbullet.navigation.robot.odometry import Odometry

YAW_TOLERANCE = 0.1  # radians
_DRIFT = 0.15  # of its distance, that a goal may move before it counts as a new one


def goal_in(space: SpaceMaps, goal: Any) -> LevelPose:
    if isinstance(goal, Pose):
        return LevelPose(space.flattened(goal.position), goal.yaw)
    return LevelPose(space.flattened(space.checked_point("goal", goal)), math.nan)


def turn_left(goal: LevelPose, place: LevelPose) -> float:
    """The turn that would face a place the goal's way."""
    return 0.0 if math.isnan(goal.yaw) else vectors.wrap(goal.yaw - place.yaw)


def last_turn(model: RobotModel, goal: LevelPose, odometry: Odometry) -> Twist:
    """Turns a robot on the spot, if it can, to face the goal's way."""
    angle = turn_left(goal, odometry.place)
    # Once it has begun it goes well within the tolerance, so that it need not begin again.
    allowed = YAW_TOLERANCE * (1.0 if odometry.is_at_rest else 0.4)
    if model.turn_radius or abs(angle) <= allowed:
        return STILL
    return Twist(0.0, turn_rate_for(model, angle), 0.0)


def is_reached(goal: LevelPose, place: LevelPose, tolerance: float) -> bool:
    is_near = math.dist(goal.position, place.position) <= tolerance
    return is_near and abs(turn_left(goal, place)) <= YAW_TOLERANCE


def is_same(goal: LevelPose, old: LevelPose, place: LevelPose, tolerance: float) -> bool:
    """Whether a path to the `old` goal still serves a robot at `place`."""
    drift = max(tolerance / 2, _DRIFT * math.dist(goal.position, place.position))
    if math.isnan(goal.yaw) != math.isnan(old.yaw) or abs(turn_left(goal, old)) > YAW_TOLERANCE / 2:
        return False
    return math.dist(goal.position, old.position) <= drift
