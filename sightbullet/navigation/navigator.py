"""Getting a robot to a goal: round walls, within its turning radius, and out of corners."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.navigation import steering
from sightbullet.navigation.command import Command
from sightbullet.navigation.distance_field import DistanceField, clearance, last_in_reach
from sightbullet.navigation.free_space import FreeSpace, field_of, place_in, router_of
from sightbullet.navigation.handling import Handling

PLAN_PERIOD = 0.1  # seconds; in between, a command is held
ROUNDING = 1e-6  # seconds; a sum of time steps is not exact
_PATIENCE = 1.5  # seconds without progress before it backs up
_REVERSE = Command(-0.8)
_LONGEST_EXTRA = 2.0  # seconds added to a repeated reverse
_LOOKAHEAD = 16  # route points
_GOAL_DRIFT = 0.7  # metres that a goal may move before it is routed to again


class Driver:
    """What the controllers share: a `space`, a `handling`, and points to `avoid`."""

    def __init__(self, space: FreeSpace, handling: Handling, seed: int) -> None:
        checks.instance("space", space, FreeSpace)
        self._space, self._random = space, np.random.default_rng(checks.seed(seed))
        self.handling, self.avoid = handling, np.empty((0, 3))

    @property
    def handling(self) -> Handling:
        """The robot that is steered. It can be replaced."""
        return self._handling

    @handling.setter
    def handling(self, handling: Handling) -> None:
        checks.instance("handling", handling, Handling)
        self._handling = handling

    @property
    def avoid(self) -> Floats:
        """(n, 3): moving things to steer round, which the free space does not know. Set it."""
        return self._avoid

    @avoid.setter
    def avoid(self, points: ArrayLike) -> None:
        self._avoid = checks.points("avoid", points)


class Navigator(Driver):
    """Routing and steering for a controller of your own, in a `FreeSpace`, for a `Handling`.

    When it is stuck it backs up, and then swerves by an angle drawn from `seed`.
    """

    def __init__(self, space: FreeSpace, handling: Handling, seed: int = 0) -> None:
        super().__init__(space, handling, seed)
        self._route: Floats | None = None
        self._routed: tuple[Vec, DistanceField] = vectors.ORIGIN, field_of(space)
        self._command, self._planned_at = Command(), -math.inf
        self._recent: deque[tuple[float, Pose]] = deque()
        self._back_until = self._swerve_until = -math.inf
        self._backed = self._swerve = 0.0

    def toward(self, goal: ArrayLike, pose: Pose, time: float, throttle: float = 1) -> Command:
        """The `Command` that takes a robot at `pose` toward `goal`, at `time` seconds.

        Call it at every step. It plans ten times a second, at the share `throttle` of top speed.
        """
        checks.instance("pose", pose, Pose)
        if self._is_due(checks.number("time", time)):
            target = place_in(self._space, "goal", goal)
            self._plan(
                self._levelled(target, pose), pose, time, checks.number("throttle", throttle, 0, 1)
            )
        return self._command

    def _is_due(self, time: float) -> bool:
        if time < self._planned_at:
            raise invalid("time", time, f"at least the last update's {self._planned_at:g}")
        return time > self._planned_at + PLAN_PERIOD - ROUNDING

    def _levelled(self, point: Vec, pose: Pose) -> Vec:
        return (point[0], point[1], pose.position[2]) if self._space.level else point

    def _plan(self, goal: Vec, pose: Pose, time: float, throttle: float) -> None:
        if time - self._planned_at > _PATIENCE:  # someone else has been steering
            self._recent.clear()
        self._planned_at = time
        self._back_up_if_stuck(pose, time, throttle * self._handling.speed)
        if time >= self._back_until or self._would_hit(pose, -1):
            aim = self._next_aim(pose.position, goal)
            yaw, pitch = vectors.yaw_and_pitch(vectors.minus(aim, pose.position))
            if steering.is_inside_turn(self._handling, pose, aim, 2 * self._handling.radius):
                yaw = pose.yaw
            if time < self._swerve_until:
                yaw = pose.yaw + self._swerve
            self._back_until = min(self._back_until, time)
            self._command = steering.steer(
                field_of(self._space), self._handling, pose, (yaw, pitch), throttle, self._avoid
            )
            if (
                self._command.throttle
                and self._would_hit(pose, 1)
                and not self._would_hit(pose, -1)
            ):
                self._back_up(time, 0.5)
        if time < self._back_until:
            self._command = _REVERSE
            self._recent.clear()

    def _would_hit(self, pose: Pose, way: int) -> bool:
        """Whether going straight on, or back, until the next plan would hit an obstacle."""
        field, travel = field_of(self._space), way * 1.5 * PLAN_PERIOD * self._handling.speed
        room = clearance(field, vectors.along(pose.position, pose.forward, travel))
        return room < min(self._handling.radius, clearance(field, pose.position) - field.cell / 4)

    def _back_up_if_stuck(self, pose: Pose, time: float, speed: float) -> None:
        recent = self._recent
        if recent and speed and pose == recent[-1][1] and len(recent) > 1:  # stopped dead
            self._back_up(time, 0.5)
        recent.append((time, pose))
        if time - recent[0][0] >= _PATIENCE:
            recent.popleft()
            progress = max([math.dist(was.position, pose.position) for _, was in recent])
            if not self._handling.turn_radius:  # turning on the spot is progress too
                turned = max(math.dist(was.forward, pose.forward) for _, was in recent)
                progress += self._handling.radius * turned
            if progress < 0.15 * speed * _PATIENCE:
                self._back_up(time, 1.5)

    def _back_up(self, time: float, seconds: float) -> None:
        """Reverse, then swerve at random, so as not to make the same mistake again."""
        # If the last try has only just failed, it did not go back far enough.
        again = time < self._back_until + self._backed + _PATIENCE
        extra = min(self._backed, _LONGEST_EXTRA) * again
        self._backed = seconds * self._random.uniform(1, 2) + extra
        self._back_until = time + self._backed
        self._swerve_until = self._back_until + seconds
        self._swerve = float(self._random.choice([-1, 1]) * self._random.uniform(0.3, 1.5))

    def _next_aim(self, position: Vec, goal: Vec) -> Vec:
        """The goal if the way to it is clear, and else the farthest such point of a route."""
        field, sizes = field_of(self._space), (self._handling.radius, self._handling.margin)
        if last_in_reach(field, position, np.array([goal]), *sizes) == 0:
            self._route = None
            return goal
        last = -1
        is_current = math.dist(goal, self._routed[0]) <= _GOAL_DRIFT and field is self._routed[1]
        if self._route is not None and is_current:
            last = last_in_reach(field, position, self._route[:_LOOKAHEAD], *sizes)
        if self._route is None or last < 0:
            self._route = router_of(self._space, sizes[0]).route(position, goal, sizes[1])
            self._routed = goal, field
            last = max(last_in_reach(field, position, self._route[:_LOOKAHEAD], *sizes), 0)
        aim: Vec = tuple(self._route[last].tolist())
        self._route = self._route[last // 2 :]
        return aim

    def _has_arrived(self, pose: Pose, goal: Vec) -> bool:
        """At the goal, or as near to it as this robot can get."""
        goal = self._levelled(goal, pose)
        if self._route is not None and goal[:2] == self._routed[0][:2]:
            goal = tuple(self._route[-1])
        return math.dist(pose.position, goal) < self._arrival_distance()

    def _arrival_distance(self) -> float:
        return max(0.5, self._handling.margin, min(self._handling.turn_radius, 2))
