"""A controller that patrols, chases and searches."""

import math
import warnings
from collections.abc import Iterable
from typing import Literal

from numpy.typing import ArrayLike

from sightbullet.errors import SightBulletWarning, invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.command import Command
from sightbullet.navigation.distance_field import clearance
from sightbullet.navigation.free_space import FreeSpace, field_of, place_in, router_of
from sightbullet.navigation.handling import Handling
from sightbullet.navigation.navigator import Navigator
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.sight.view import View

State = Literal["patrol", "chase", "search"]
_THROTTLE = {"patrol": 0.7, "chase": 1.0, "search": 0.9}
_SPARE_TIME = 30  # seconds beyond three times what a route should take, before it gives up


class Hunter(Navigator):
    """Patrols its `waypoints`, chases what it sees, and searches where it last saw it.

    It drives a robot with a `Handling` through a `FreeSpace`. Waypoints are (x, y) on a plan, or
    (x, y, z); with none it roams, by `seed`. All it knows of targets is in its `tracker`, which
    only sight feeds. `state` is "patrol", "chase" or "search". A waypoint that cannot be reached
    is added to `unreachable`, with a warning, and it goes as near as it can.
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
        self._view: View | None = None
        self._waypoint: Vec | None = None
        self._passed, self._allowed, self._deadline = 0, 0.0, 0.0

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        checks.instance("pose", pose, Pose)
        if view is not self._view or view is None:
            self.tracker.update(view, time)
            self._view = view
        if self._is_due(time):
            self.state, goal = self._decide(pose, time)
            self._plan(self._levelled(goal, pose), pose, time, _THROTTLE[self.state])
        return self._command

    def _decide(self, pose: Pose, time: float) -> tuple[State, Vec]:
        tracks = self.tracker.tracks
        if seen := [track for track in tracks.values() if track.state == "seen"]:
            nearest = min(seen, key=lambda track: math.dist(track.position, pose.position))
            return "chase", self._intercept(nearest, pose)
        if tracks:
            target = max(tracks, key=lambda key: tracks[key].time)
            if not self._has_arrived(pose, tracks[target].position):
                return "search", tracks[target].position
            self.tracker.forget(target)
        if self.state != "patrol" or time > self._planned_at + 1:  # it was not on its way
            self._deadline = time + self._allowed
        if self._waypoint and time > self._deadline:
            self._report(self._waypoint, "it ran out of time")
        if not self._waypoint or time > self._deadline or self._has_arrived(pose, self._waypoint):
            self._waypoint = self._next_waypoint(pose, time)
        return "patrol", self._waypoint

    def _intercept(self, track: Track, pose: Pose) -> Vec:
        """A little ahead of the target, unless that is in a wall."""
        lead = min(
            0.4, 0.5 * math.dist(track.position, pose.position) / (self._handling.speed + 1e-9)
        )
        ahead = vectors.along(track.position, track.velocity, lead)
        is_plausible = math.dist(ahead, track.position) < clearance(field_of(self._space), ahead)
        return ahead if is_plausible else track.position

    def _next_waypoint(self, pose: Pose, time: float) -> Vec:
        handling = self._handling
        if self._waypoints:
            waypoint = self._waypoints[self._passed % len(self._waypoints)]
            self._passed += 1
        else:
            waypoint = self._space.random_spot(self._random, handling.margin + 0.3)
        goal = self._levelled(waypoint, pose)
        route = router_of(self._space, handling.radius).route(pose.position, goal, handling.margin)
        if (gap := math.dist(route[-1], goal)) > handling.radius + 2 * self._space.cell:
            self._report(
                waypoint, f"a body of radius {handling.radius:g} m gets within {gap:.2f} m"
            )
        length = sum(map(math.dist, route.tolist(), route[1:].tolist()))
        self._allowed = _SPARE_TIME + 3 * length / (_THROTTLE["patrol"] * handling.speed + 1e-9)
        self._deadline = time + self._allowed
        self._route = route
        self._routed = (goal, field_of(self._space))
        return waypoint

    def _report(self, waypoint: Vec, why: str) -> None:
        if (
            waypoint in self._waypoints
            and waypoint not in self.unreachable
            and self._handling.speed
        ):
            self.unreachable.append(waypoint)
            place = waypoint[:2] if self._space.level else waypoint
            warnings.warn(f"the waypoint {place} cannot be reached: {why}", SightBulletWarning, 5)
