"""Breaks deadlocks between robots. Without this, two that meet in a passage would wait for ever."""

import math

import numpy as np

from sightbullet.behavior import escape
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.navigator import Navigator

# A blocked robot waits for a time in this range, in multiples of its response time, before it
# backs off. The time is random, so that one of two deadlocked robots gives way first.
_WAIT_RANGE_IN_RESPONSE_TIMES = 3, 8
_UNBLOCKING_TRAVEL_IN_RADII = 3  # A robot that has moved this many radii is no longer blocked.


class DeadlockBreaker:
    """Tells a robot to back off, once other robots or moving obstacles have blocked it for a while.

    Attributes:
        retreat_point: The point that the robot should back off to, or None to carry on as usual.
    """

    def __init__(self, space: SpaceMaps, random: np.random.Generator) -> None:
        self.retreat_point: Vec | None = None
        self._space = space
        self._random = random
        self._blocked_position = vectors.ORIGIN  # where the present wait began
        self._deadline = math.inf  # the time at which to stop waiting, or inf if not waiting

    def update(self, navigator: Navigator, pose: Pose, time: float) -> None:
        """Start a retreat if the robot has been blocked too long, or end a retreat that is."""
        handling = navigator.handling
        distance_moved = math.dist(pose.position, self._blocked_position)
        if distance_moved > _UNBLOCKING_TRAVEL_IN_RADII * handling.radius:
            self._deadline = math.inf
        if navigator.status != "waiting" or not len(navigator.avoid) or not handling.speed:
            return
        if self._deadline == math.inf:
            wait = (
                self._random.uniform(*_WAIT_RANGE_IN_RESPONSE_TIMES)
                * handling.response
                / handling.speed
            )
            self._blocked_position = pose.position
            self._deadline = time + wait
        elif time >= self._deadline:
            ahead = vectors.add_scaled(
                pose.position, pose.forward, escape.escape_distance(handling) / 2
            )
            retreat_point = escape.point_away_from(ahead, self._space, handling, pose, self._random)
            # A robot whose retreat is blocked as well goes back to its original goal.
            self.retreat_point = None if self.retreat_point else retreat_point
            self._deadline = math.inf
