"""A robot's recent poses. A robot with a tail can reverse only by retracing these poses."""

import math
from collections import deque

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.arcs import Arc, LevelPose, pose_along
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import trailer_yaw_after
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats

_MAX_POSES = 100  # The number of poses kept, which limits how far a robot with a tail can reverse.

_RecordedPose = tuple[float, float, float, float, float]  # (x, y, z, yaw, trailer yaw)


class PoseHistory:
    """The poses that a robot has driven through, newest first and at least one radius apart.

    Each pose also has the yaw of an imaginary trailer, which models how the tail cuts corners.
    """

    def __init__(self, handling: Handling, pose: LevelPose) -> None:
        self._rows: deque[_RecordedPose] = deque(maxlen=_MAX_POSES)
        # How the robot got here is unknown, so assume that it came in a straight line. The planner
        # checks that line against the map.
        for count in range(1, _MAX_POSES + 1 if handling.tail else 0):
            behind = pose_along(pose, Arc(-count * handling.radius, 0.0, 0.0, 0.0), 1.0)
            self._rows.append((*behind.position, pose.yaw, pose.yaw))

    def record(self, handling: Handling, pose: LevelPose) -> None:
        """Extend the history as the robot drives forward, and drop poses that it reverses past."""
        rows = self._rows
        while rows and _distance_ahead_of(rows[0], pose) <= 0:
            rows.popleft()
        if not rows or math.dist(rows[0][:3], pose.position) >= handling.radius:
            rows.appendleft(self._with_trailer_yaw(handling, pose))

    def as_array(self, handling: Handling, pose: LevelPose) -> Floats:
        """Return rows of (x, y, z, yaw, trailer yaw): the current `pose`, then earlier poses.

        A robot with no tail has no use for earlier poses, so its array has only the first row.
        """
        current = self._with_trailer_yaw(handling, pose)
        if not handling.tail:
            return np.array([current])
        earlier = (row for row in self._rows if row[:3] != pose.position)
        return arrays.float_array([current, *earlier], len(current))

    def points_behind_tail(self, handling: Handling, pose: LevelPose, distance: float) -> Floats:
        """Return the past positions (n, 3) that the tail would reach by backing up this far."""
        points = self.as_array(handling, pose)[:, :3]
        past_tail_tip = np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum() - handling.tail
        is_entered = (past_tail_tip > 0) & (past_tail_tip < distance + handling.radius)
        entered_points: Floats = points[1:][is_entered]
        return entered_points

    def tail_tip(self, handling: Handling, pose: LevelPose) -> Vec:
        """Return the past position at the tip of the tail, or the oldest one that is known."""
        points = self.as_array(handling, pose)[:, :3]
        distances = np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()
        x, y, z = points[min((distances < handling.tail).sum() + 1, len(points) - 1)].tolist()
        return x, y, z

    def _with_trailer_yaw(self, handling: Handling, pose: LevelPose) -> _RecordedPose:
        trailer_yaw = pose.yaw
        if self._rows:
            *last_position, _, last_trailer_yaw = self._rows[0]
            distance = math.dist(last_position, pose.position)
            trailer_yaw = trailer_yaw_after(handling.trailer, last_trailer_yaw, pose.yaw, distance)
        return *pose.position, pose.yaw, trailer_yaw


def _distance_ahead_of(row: _RecordedPose, pose: LevelPose) -> float:
    """Return how far `pose` lies ahead of a recorded pose, along the recorded heading."""
    x, y, _ = pose.position
    row_x, row_y, _, row_yaw, _ = row
    return (x - row_x) * math.cos(row_yaw) + (y - row_y) * math.sin(row_yaw)
