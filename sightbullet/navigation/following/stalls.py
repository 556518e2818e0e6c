"""Noticing that a robot is held up by something that its map lacks."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.navigation.robot.arcs import Arc, LevelPose, driven
from sightbullet.navigation.robot.motion_model import RobotModel, Twist
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support.arrays import Floats

_WINDOW = 6  # reaction times
_STALLED = 0.15  # of the travel asked for in a window
_REMEMBERED = 8  # windows


class StallDetector:
    """Each stall leaves a bump: a small disc where the robot was heading, to be planned round."""

    def __init__(self) -> None:
        self.has_stalled = False  # at the last check
        self._start: tuple[LevelPose, float] | None = None  # of the window
        self._asked = self._made = 0.0
        self._bumps: list[tuple[float, Floats]] = []  # until when, and the disc

    def check(self, model: RobotModel, odometry: Odometry, twist: Twist) -> None:
        """`twist` is what the robot was last asked for."""
        place, time, window = odometry.place, odometry.time, _WINDOW * model.reaction
        self.has_stalled = False
        if self._start and any(twist):
            self._add_step(model, odometry, twist, self._start[0])
            if time - self._start[1] < window:
                return
            self.has_stalled = self._made < _STALLED * self._asked
        if self.has_stalled and twist.speed:
            ahead = driven(place, Arc(math.copysign(1.5 * model.radius, twist.speed), 0, 0), 1.0)
            disc = np.array([*ahead.position, model.radius / 2])
            self._bumps.append((time + _REMEMBERED * window, disc))
        self._start, self._asked, self._made = (place, time), 0.0, 0.0

    def _add_step(
        self, model: RobotModel, odometry: Odometry, twist: Twist, start: LevelPose
    ) -> None:
        rim = 0.0 if model.turn_radius else model.radius  # turning on the spot is travel too
        rate = math.hypot(twist.speed, twist.climb_rate) + abs(twist.turn_rate) * rim
        self._asked += rate * odometry.interval
        place = odometry.place
        turn = abs(vectors.wrap(place.yaw - start.yaw))
        self._made = max(self._made, math.dist(place.position, start.position) + turn * rim)

    def bumps(self, time: float) -> list[Floats]:
        self._bumps = [(until, disc) for until, disc in self._bumps if until > time]
        return [disc for _, disc in self._bumps]
