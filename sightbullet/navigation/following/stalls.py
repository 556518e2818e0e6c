"""Detecting that a robot is stuck on an obstacle that is missing from the map."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.navigation.robot.arcs import (
    LevelPose,
    Twist,
    from_robot_frame,
    magnitude,
)
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import CAR, MotionModel
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support.arrays import Floats

# Progress is measured over a time window. A shorter window detects a stall sooner, but is more
# likely to mistake a slow start for a stall.
_STALL_WINDOW_IN_REACTION_TIMES = 6
_MIN_FRACTION_OF_COMMANDED_TRAVEL = 0.15  # A robot that covers less than this has stalled.
# A stall adds a temporary virtual obstacle, which is placed so that it just touches the robot.
_VIRTUAL_OBSTACLE_LIFETIME_IN_WINDOWS = 8
_VIRTUAL_OBSTACLE_RADIUS_IN_ROBOT_RADII = 0.5
_VIRTUAL_OBSTACLE_OFFSET_IN_ROBOT_RADII = 1 + _VIRTUAL_OBSTACLE_RADIUS_IN_ROBOT_RADII


class StallDetector:
    """Detects stalls by comparing the robot's measured travel with its commanded travel.

    A stall while driving adds a temporary virtual obstacle: a small disc in the robot's direction
    of travel, which the planner then avoids.

    Attributes:
        has_stalled: Whether the latest call of `update` detected a stall.
    """

    def __init__(self) -> None:
        self.has_stalled = False
        self._window_start_pose: LevelPose | None = None
        self._window_start_time = 0.0
        self._commanded_travel = 0.0
        self._measured_travel = 0.0
        self._virtual_obstacles: list[tuple[float, Floats]] = []  # Pairs of (expiry time, disc).

    def update(
        self, handling: Handling, model: MotionModel, odometry: Odometry, twist: Twist
    ) -> None:
        """Check for a stall, given the latest odometry and the twist that was last commanded."""
        pose, time = odometry.pose, odometry.time
        window = _STALL_WINDOW_IN_REACTION_TIMES * model.reaction_time
        self.has_stalled = False
        if self._window_start_pose is not None and any(twist):
            self._accumulate_travel(model, odometry, twist, self._window_start_pose)
            if time - self._window_start_time < window:
                return
            self.has_stalled = (
                self._measured_travel < _MIN_FRACTION_OF_COMMANDED_TRAVEL * self._commanded_travel
            )
        if self.has_stalled and (speed := math.hypot(twist.forward, twist.left)):
            offset = _VIRTUAL_OBSTACLE_OFFSET_IN_ROBOT_RADII * model.radius / speed
            center = from_robot_frame(pose, (twist.forward * offset, twist.left * offset, 0.0))
            if model.tail_length and twist.forward < 0:  # The tail leads, and has hit something.
                center = odometry.history.tail_tip(handling, pose)
            disc = np.array([*center, _VIRTUAL_OBSTACLE_RADIUS_IN_ROBOT_RADII * model.radius])
            self._virtual_obstacles.append(
                (time + _VIRTUAL_OBSTACLE_LIFETIME_IN_WINDOWS * window, disc)
            )

        # Start a new time window.
        self._window_start_pose = pose
        self._window_start_time = time
        self._commanded_travel = 0.0
        self._measured_travel = 0.0

    def _accumulate_travel(
        self, model: MotionModel, odometry: Odometry, twist: Twist, start: LevelPose
    ) -> None:
        """Update how far the robot was told to move, and how far it has really got from `start`."""
        # For a robot that turns on the spot, the motion of its outer edge also counts as travel.
        meters_per_radian = 0.0 if model.drive == CAR else model.radius
        self._commanded_travel += magnitude(twist, meters_per_radian) * odometry.interval
        turn = vectors.wrap_angle(odometry.pose.yaw - start.yaw)
        travel = math.hypot(
            math.dist(odometry.pose.position, start.position), turn * meters_per_radian
        )
        self._measured_travel = max(self._measured_travel, travel)

    def virtual_obstacles(self, time: float) -> list[Floats]:
        """Drop the expired virtual obstacles, and return the rest as (x, y, z, radius) discs."""
        self._virtual_obstacles = [
            (expiry, disc) for expiry, disc in self._virtual_obstacles if expiry > time
        ]
        return [disc for _, disc in self._virtual_obstacles]
