"""A controller that patrols, chases and searches."""

import math
import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.behavior.belief import Belief
from sightbullet.behavior.giving_way import GivingWay
from sightbullet.behavior.search import Search
from sightbullet.errors import SightBulletWarning, invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.free_space import (
    FreeSpace,
)
from sightbullet.navigation.maps.distance_field import clearance_at
from sightbullet.navigation.maps.lattice import as_grid
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.targets import Target

HunterState = Literal["patrol", "chase", "search"]
_THROTTLE = {"patrol": 0.9, "chase": 1.0, "search": 0.9}
_TOURING = 0.7  # its throttle between waypoints
_SEARCH_TIME = 20  # seconds, beyond those that it takes to get to where it lost a target
_SPENT = 0.05  # the share of a lost target's belief that is not worth looking at
_LEAST_TARGET_SPEED = 0.2  # of its own; a target that stood still may have moved off
_PAUSE = 1.0  # the least seconds spent on a waypoint that cannot be reached


class Hunter(Navigator):
    """Patrols its `waypoints`, chases what it sees, and searches for what it has lost.

    It drives a robot with a `Handling` through a `FreeSpace`. Waypoints are (x, y) on a plan, or
    (x, y, z); with none it patrols by looking where it has not looked, by `seed`. All it knows of
    targets is in its `tracker` and its `belief`, which only sight feeds. `state` is "patrol",
    "chase" or "search". A waypoint that cannot be reached is added to `unreachable`, with a
    warning, and it goes as near as it can. When it has waited a while for movers, it backs off to
    let them by.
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
        self._space = internal(space)
        self._waypoints = [self._space.checked_point("a waypoint", point) for point in waypoints]
        self.tracker = Tracker(grace_time=0.3, memory_time=6)
        self.state: HunterState = "patrol"
        self.unreachable: list[Vec] = []
        self._random = np.random.default_rng(seed)
        self._view: View | None = None
        self._waypoint: Vec | None = None
        self._goal: Vec | Pose | None = None  # the last that it drove toward
        self._giving_way = GivingWay(self._space, self._random)
        self._belief = Belief(self._space)
        self._search = Search(self._space, self._belief, self._random)
        self._due_there = -math.inf  # when it could be where it lost a target
        self._sought: Target | None = None  # the lost target, while its tracker knows of it
        self._passed, self._chosen_at = 0, -math.inf
        self._held, self._thinking = Command(), ControlRate()

    @property
    def belief(self) -> Floats:
        """(y, x), or (z, y, x) in a volume: where an unseen target may be. It sums to 1.

        Its cells divide the space's `bounds` evenly, and are five or more of the space's a side.
        """
        weights = self._belief.weights()
        if not weights.sum() > 0:  # it has just seen everything
            weights = np.sign(self._space.lattice.clearances) + 1e-300
        return as_grid(self._space.lattice, weights / weights.sum())

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        checks.instance("pose", pose, Pose)
        if view is not self._view or view is None:
            self._take_in(view, time)
        if self._thinking.is_due(self.handling, time):
            optics, eye = self._optics(view), (view.eye.position, view.eye.orientation)
            self._belief.look(eye, optics, time, internal(self.tracker).notice_time)
            self.state, goal = self._choose(pose, optics, time)
            self._giving_way.update(self, pose, time)
            if self._giving_way.refuge and self._has_passed(pose, self._giving_way.refuge):
                self._giving_way.refuge = None
            self._goal = self._giving_way.refuge or goal
            throttle = 1.0 if self._giving_way.refuge else _THROTTLE[self.state]
            is_touring = self._goal is self._waypoint
            self._held = self.toward(self._goal, pose, time, _TOURING if is_touring else throttle)
            if is_touring and self._waypoint and self.status == "unreachable":
                self._report(self._waypoint)
        return self._held

    def _take_in(self, view: View, time: float) -> None:
        if self._sought is not None and self._sought not in self.tracker.tracks:
            self._end_search()  # its user has made the tracker forget it
        known = self.tracker.tracks
        for kind, target, _ in self.tracker.update(view, time):
            if kind == "lost":
                self._start_search(target, known[target], view.eye, time)
            elif target == self._sought and kind == "seen":
                self._end_search()
            elif target == self._sought:  # the search outlasts the tracker's memory
                self._sought = None
        self._view = view

    def _start_search(self, target: Target, track: Track, eye: Pose, time: float) -> None:
        speed = max(self.handling.speed, 1e-9)
        self._belief.lose(track, _LEAST_TARGET_SPEED * speed)
        self._search.restart()
        self._sought = target
        self._due_there = time + self._space.distance(eye.position, track.position) / speed

    def _end_search(self) -> None:
        self._belief.trail = self._sought = None
        self._search.restart()

    def _optics(self, view: View) -> Optics:
        """Its field, as far as its tracker gains targets."""
        optics = optics_of(view.field)
        return optics._replace(far=min(optics.far, internal(self.tracker).gain_range))

    def _choose(self, pose: Pose, optics: Optics, time: float) -> tuple[HunterState, Vec | Pose]:
        if seen := [track for track in self.tracker.tracks.values() if track.state == "seen"]:
            if self._sought is None:  # this may be the one that its tracker has forgotten
                self._end_search()
            nearest = min(seen, key=lambda track: math.dist(track.position, pose.position))
            return "chase", self._intercept(nearest, pose)
        if self._belief.trail:
            # A fresh belief is narrow, and may lie almost wholly in view.
            overdue = time - self._due_there
            is_spent = overdue > _SEARCH_TIME or (
                overdue > 0 and self._belief.share_left() < _SPENT
            )
            if not is_spent and (goal := self._next_look(pose, optics, time)):
                return "search", goal
            self._end_search()
        if not self._waypoints:
            return "patrol", self._next_look(pose, optics, time) or pose.position
        is_pausing = self.status == "unreachable" and time < self._chosen_at + _PAUSE
        if not self._waypoint or (self._has_passed(pose, self._waypoint) and not is_pausing):
            self._waypoint = self._waypoints[self._passed % len(self._waypoints)]
            self._passed, self._chosen_at = self._passed + 1, time
        return "patrol", self._waypoint

    def _next_look(self, pose: Pose, optics: Optics, time: float) -> Vec | Pose | None:
        """It drives toward a spot until that is seen. Once it is there, it turns to face it."""
        if self.status == "waiting" and self._giving_way.refuge:
            self._search.give_up()
        stand = self._search.goal(pose, self.handling, optics, time)
        if not stand or not self._has_passed(pose, stand):
            return stand
        x, y, _ = vectors.minus(self._search.spot(), pose.position)
        if not self.handling.turn_radius:
            return Pose.from_yaw(pose.position, math.atan2(y, x))
        self._search.give_up()  # for any other robot, that manoeuvre takes too long
        return self._search.goal(pose, self.handling, optics, time)

    def _intercept(self, track: Track, pose: Pose) -> Vec:
        """A little ahead of the target, unless that is in a wall."""
        lead = min(
            0.4, 0.5 * math.dist(track.position, pose.position) / (self.handling.speed + 1e-9)
        )
        ahead = vectors.add_scaled(track.position, track.velocity, lead)
        is_plausible = math.dist(ahead, track.position) < clearance_at(self._space.field, ahead)
        return ahead if is_plausible else track.position

    def _has_passed(self, pose: Pose, goal: Vec) -> bool:
        """Whether it is too near a goal, or the nearest place to it, to be worth steering for."""
        if goal == self._goal and self.status == "unreachable":
            goal = tuple(self.path[-1].tolist())
        handling = self.handling
        turning = min(handling.turn_radius, 10 * handling.radius)
        reach = max(2 * handling.response, 1.5 * turning, self.tolerance)
        return self._space.distance(pose.position, goal) <= reach

    def _report(self, waypoint: Vec) -> None:
        if waypoint not in self._waypoints or waypoint in self.unreachable:
            return
        radius, gap = self.handling.radius, self._space.distance(tuple(self.path[-1]), waypoint)
        if gap > radius + 2 * self._space.cell:
            self.unreachable.append(waypoint)
            place = waypoint[:2] if self._space.is_level else waypoint
            why = f"a body of radius {radius:g} m gets within {gap:.2f} m"
            warnings.warn(f"the waypoint {place} cannot be reached: {why}", SightBulletWarning, 4)
