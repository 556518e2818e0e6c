"""A controller that patrols, chases and searches."""

import math
import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.control.giving_way import GivingWay
from sightbullet.errors import SightBulletWarning, invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.command import Command
from sightbullet.navigation.distance_field import clearance_at
from sightbullet.navigation.free_space import FreeSpace, field_of, flattened, place_in
from sightbullet.navigation.handling import Handling
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.pacing import Pace
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.sight.view import View

State = Literal["patrol", "chase", "search"]
_THROTTLE = {"patrol": 0.7, "chase": 1.0, "search": 0.9}
_PAUSE = 1.0  # the least seconds spent on a waypoint that cannot be reached


class Hunter(Navigator):
    """Patrols its `waypoints`, chases what it sees, and searches where it last saw it.

    It drives a robot with a `Handling` through a `FreeSpace`. Waypoints are (x, y) on a plan, or
    (x, y, z); with none it roams, by `seed`. All it knows of targets is in its `tracker`, which
    only sight feeds. `state` is "patrol", "chase" or "search". A waypoint that cannot be reached
    is added to `unreachable`, with a warning, and it goes as near as it can. When it has waited a
    while for movers, it backs off to let them by.
    """

    def __init__(
        self,
        space: FreeSpace,
        handling: Handling,
        waypoints: Iterable[ArrayLike] = (),
        seed: int = 0,
    ) -> None:
        super().__init__(space, handling, seed)
        if not isinstance(waypoints, Iterable):
            raise invalid("waypoints", waypoints, "a list of places")
        self._waypoints = [place_in(space, "a waypoint", point) for point in waypoints]
        self.tracker = Tracker(grace_time=0.3, memory_time=6)
        self.state: State = "patrol"
        self.unreachable: list[Vec] = []
        self._range, self._random = space, np.random.default_rng(seed)
        self._view: View | None = None
        self._waypoint: Vec | None = None
        self._goal: Vec | None = None  # the last that it drove toward
        self._giving_way = GivingWay(space, self._random)
        self._passed, self._chosen_at = 0, -math.inf
        self._held, self._thinking = Command(), Pace()

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        checks.instance("pose", pose, Pose)
        if view is not self._view or view is None:
            self.tracker.update(view, time)
            self._view = view
        if self._thinking.is_due(self.handling, time):
            self.state, goal = self._choose(pose, time)
            self._giving_way.update(self, pose, time)
            if self._giving_way.refuge and self._has_passed(pose, self._giving_way.refuge):
                self._giving_way.refuge = None
            self._goal = self._giving_way.refuge or goal
            throttle = 1.0 if self._giving_way.refuge else _THROTTLE[self.state]
            self._held = self.toward(self._goal, pose, time, throttle)
            if self._goal is self._waypoint and self.status == "unreachable":
                self._report(goal)
        return self._held

    def _choose(self, pose: Pose, time: float) -> tuple[State, Vec]:
        tracks = self.tracker.tracks
        if seen := [track for track in tracks.values() if track.state == "seen"]:
            nearest = min(seen, key=lambda track: math.dist(track.position, pose.position))
            return "chase", self._intercept(nearest, pose)
        if tracks:
            target = max(tracks, key=lambda key: tracks[key].time)
            is_occupied = self.state == "search" and self.status == "waiting"
            if not is_occupied and not self._has_passed(pose, tracks[target].position):
                return "search", tracks[target].position
            self.tracker.forget(target)
        is_pausing = self.status == "unreachable" and time < self._chosen_at + _PAUSE
        if not self._waypoint or (self._has_passed(pose, self._waypoint) and not is_pausing):
            self._waypoint, self._chosen_at = self._next_waypoint(), time
        return "patrol", self._waypoint

    def _intercept(self, track: Track, pose: Pose) -> Vec:
        """A little ahead of the target, unless that is in a wall."""
        lead = min(
            0.4, 0.5 * math.dist(track.position, pose.position) / (self.handling.speed + 1e-9)
        )
        ahead = vectors.along(track.position, track.velocity, lead)
        is_plausible = math.dist(ahead, track.position) < clearance_at(field_of(self._range), ahead)
        return ahead if is_plausible else track.position

    def _next_waypoint(self) -> Vec:
        if not self._waypoints:
            return self._range.random_spot(self._random, 2 * self.handling.margin)
        self._passed += 1
        return self._waypoints[(self._passed - 1) % len(self._waypoints)]

    def _has_passed(self, pose: Pose, goal: Vec) -> bool:
        """Whether it is too near a goal, or the nearest place to it, to be worth steering for."""
        if goal == self._goal and self.status == "unreachable":
            goal = tuple(self.path[-1].tolist())
        handling = self.handling
        turning = min(handling.turn_radius, 10 * handling.radius)
        reach = max(2 * handling.response, 1.5 * turning, self.tolerance)
        return self._distance(pose.position, goal) <= reach

    def _distance(self, start: Vec, end: Vec) -> float:
        return math.dist(flattened(self._range, start), flattened(self._range, end))

    def _report(self, waypoint: Vec) -> None:
        if waypoint not in self._waypoints or waypoint in self.unreachable:
            return
        radius, gap = self.handling.radius, self._distance(tuple(self.path[-1]), waypoint)
        if gap > radius + 2 * self._range.cell:
            self.unreachable.append(waypoint)
            place = waypoint[:2] if self._range.level else waypoint
            why = f"a body of radius {radius:g} m gets within {gap:.2f} m"
            warnings.warn(f"the waypoint {place} cannot be reached: {why}", SightBulletWarning, 4)
