"""Getting a body to a goal: round walls, within its turning radius, and out of corners."""

import math
from collections import deque

import numpy as np

from sightbullet.control import steering
from sightbullet.control.chart import Chart
from sightbullet.control.command import Command
from sightbullet.control.routes import Router
from sightbullet.control.steering import Handling
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec

_PATIENCE = 1.5  # seconds without progress before it backs up
_REVERSE = Command(-0.8)
_LONGEST_EXTRA = 2.0  # seconds added to a repeated reverse
_LOOKAHEAD = 16  # route points


class Navigator:
    def __init__(
        self, chart: Chart, router: Router, handling: Handling, random: np.random.Generator
    ) -> None:
        self.chart, self.handling, self._router, self._random = chart, handling, router, random
        self._route: Floats | None = None
        self._routed_to: Vec = vectors.ORIGIN
        self._command = Command()
        self._recent: deque[tuple[float, Vec]] = deque()
        self._back_until = self._swerve_until = -1.0
        self._backed = self._swerve = 0.0

    def has_arrived(self, pose: Pose, goal: Vec) -> bool:
        """At the goal, or as near to it as this body can get."""
        if self._route is not None and goal == self._routed_to:
            goal = tuple(self._route[-1])
        near = max(0.5, self.handling.margin, min(self.handling.turn_radius, 2))
        return math.dist(pose.position, goal) < near

    def plan(self, time: float, pose: Pose, goal: Vec, throttle: float, crowd: Floats) -> None:
        """Choose the command to hold until the next plan."""
        speed = throttle * self.handling.speed
        self._recent.append((time, pose.position))
        if time - self._recent[0][0] >= _PATIENCE:
            self._recent.popleft()
            if (
                max(math.dist(at, pose.position) for _, at in self._recent)
                < 0.15 * speed * _PATIENCE
            ):
                self.back_up(time, 1.5)
        aim = self._next_aim(pose.position, goal)
        yaw, pitch = vectors.yaw_and_pitch(vectors.minus(aim, pose.position))
        if steering.inside_turn(self.handling, pose, aim, 2 * self.handling.radius):
            yaw = pose.yaw
        if time < self._swerve_until:
            yaw = pose.yaw + self._swerve
        self._command = steering.steer(
            self.chart, self.handling, pose, (yaw, pitch), throttle, crowd
        )

    def back_up(self, time: float, seconds: float) -> None:
        """Reverse, then swerve at random, so as not to make the same mistake again."""
        if time >= self._back_until:
            # If the last try has only just failed, it did not go back far enough.
            again = time < self._back_until + self._backed + _PATIENCE
            extra = min(self._backed, _LONGEST_EXTRA) * again
            self._backed = seconds * self._random.uniform(1, 2) + extra
            self._back_until = time + self._backed
            self._swerve_until = self._back_until + seconds
            self._swerve = self._random.choice([-1, 1]) * self._random.uniform(0.3, 1.5)
            self._recent.clear()

    def command(self, time: float) -> Command:
        if time < self._back_until:
            self._recent.clear()
            return _REVERSE
        return self._command

    def _next_aim(self, position: Vec, goal: Vec) -> Vec:
        if self._in_reach(position, np.array([goal]))[0]:
            self._route = None
            return goal
        for stale in (self._route is None or math.dist(goal, self._routed_to) > 0.7, True):
            if stale or self._route is None:
                self._route, self._routed_to = self._router.route(position, goal), goal
            ahead = self._route[:_LOOKAHEAD]
            (reachable,) = self._in_reach(position, ahead).nonzero()
            if len(reachable):
                self._route = self._route[reachable[-1] // 2 :]
                break
        aim: Vec = tuple(ahead[reachable[-1] if len(reachable) else 0].tolist())
        return aim

    def _in_reach(self, position: Vec, points: Floats) -> vectors.Bools:
        """Whether the straight line to each point keeps the margin, or as much as its ends do."""
        spans = points - position
        count = int(np.abs(spans).max() / max(self.chart.cell, self.handling.radius)) + 3
        room = self.chart.clearance(position + spans * np.linspace(0, 1, count)[:, None, None])
        needed = np.minimum(np.minimum(room[0], room[-1]), self.handling.margin) - self.chart.cell
        result: vectors.Bools = room.min(0) >= np.maximum(needed, self.handling.radius / 2)
        return result
