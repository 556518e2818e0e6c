"""A creature's mind: patrol, chase, search. All it knows of prey comes from its tracker."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from sightbullet.control.navigator import Navigator
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.sight.tracker import Track, Tracker

State = Literal["patrol", "chase", "search"]
_THROTTLE = {"patrol": 0.7, "chase": 1.0, "search": 0.9}
_WAYPOINT_TIME = 30  # seconds, after which one that cannot be reached is passed over


class Hunter:
    """With no `waypoints` it roams."""

    def __init__(
        self,
        navigator: Navigator,
        waypoints: Sequence[Vec],
        random: np.random.Generator,
    ) -> None:
        self.navigator, self.tracker = navigator, Tracker(grace_time=0.3, memory_time=6)
        self.state: State = "patrol"
        self._waypoints, self._random = waypoints, random
        self._passed = -1
        self._next_waypoint(0.0)

    def think(self, time: float, pose: Pose, crowd: Floats) -> None:
        self.state, goal = self._decide(time, pose)
        if self.navigator.chart.is_flat:
            goal = goal[0], goal[1], pose.position[2]
        self.navigator.plan(time, pose, goal, _THROTTLE[self.state], crowd)

    def _decide(self, time: float, pose: Pose) -> tuple[State, Vec]:
        tracks = self.tracker.tracks
        if seen := [track for track in tracks.values() if track.state == "seen"]:
            nearest = min(seen, key=lambda track: math.dist(track.position, pose.position))
            return "chase", self._intercept(nearest, pose)
        if tracks:
            target = max(tracks, key=lambda key: tracks[key].time)
            if not self.navigator.has_arrived(pose, tracks[target].position):
                return "search", tracks[target].position
            self.tracker.forget(target)
        if self.state != "patrol":
            self._deadline = time + _WAYPOINT_TIME
        if time > self._deadline or self.navigator.has_arrived(pose, self._waypoint):
            self._next_waypoint(time)
        return "patrol", self._waypoint

    def _intercept(self, track: Track, pose: Pose) -> Vec:
        """A little ahead of the prey, unless that is in a wall."""
        speed = self.navigator.handling.speed + 1e-9
        lead = min(0.4, 0.5 * math.dist(track.position, pose.position) / speed)
        ahead = vectors.along(track.position, track.velocity, lead)
        room = self.navigator.chart.clearance_at(ahead)
        plausible = math.dist(ahead, track.position) < room
        return ahead if plausible else track.position

    def _next_waypoint(self, time: float) -> None:
        self._passed += 1
        self._deadline = time + _WAYPOINT_TIME
        if self._waypoints:
            self._waypoint = self._waypoints[self._passed % len(self._waypoints)]
        else:
            room = self.navigator.handling.margin + 0.3
            self._waypoint = self.navigator.chart.free_spot(self._random, room)
