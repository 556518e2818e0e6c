"""A controller that wanders, and hides or flees from what it sees."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior import cover, refuges
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.view import Sighting, View
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.targets import Target

_THROTTLE = {"wander": 0.5, "flee": 1.0, "hide": 0.5}
_THINK_TIME = 0.2  # the most seconds between decisions; a robot that spins decides more often
_FRIGHT_TIME = 1.5  # seconds; it flees with its back to the threat, so it must remember
_MOVING_MEMORY, _STILL_MEMORY = 4, 60  # seconds for which it keeps to cover from an unseen threat
_STILL = 0.05  # of its own speed; a slower threat counts as standing
_RETHINK_TIME = 0.6  # seconds between new goals, while it flees or is held up
_MEANDER = 0.7  # radians: the spread of a wanderer's turns


class _Threat(NamedTuple):
    target: Target | None
    position: Vec
    speed: float
    time: float


class Evader(Navigator):
    """Wanders at half speed, by `seed`, and takes cover from the nearest target that it sees.

    It drives a robot with a `Handling` through a `FreeSpace`. With no cover near, it runs. It stays
    hidden until it sees a threat again, or for a few seconds if the last one was moving. `state` is
    "wander", "flee" or "hide".
    """

    def __init__(self, space: FreeSpace, handling: Handling, seed: int = 0) -> None:
        super().__init__(space, handling, seed)
        self.state = "wander"
        self._space = internal(space)
        self._random = np.random.default_rng(seed)
        self._threat, self._goal = _Threat(None, vectors.ORIGIN, 0.0, -math.inf), vectors.ORIGIN
        self._way = np.empty((0, 3))  # to cover
        self._chosen_at = self._sought_at = -math.inf
        self._held = Command()
        self._thinking = ControlRate(_THINK_TIME) if handling.turn_radius else ControlRate()

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        if not self._thinking.is_due(self.handling, time):
            return self._held
        checks.instance("pose", pose, Pose)
        checks.instance("view", view, View)
        if seen := view.seen:
            self._notice(view[seen[0]], pose, time)
        since, is_still = time - self._threat.time, not self._threat.speed
        if len(self._way) and since < (_STILL_MEMORY if is_still else _MOVING_MEMORY):
            self._goal = self._along_the_way(pose)
            left = self._space.distance(pose.position, tuple(self._way[-1]))
            self.state = "hide" if left <= self.handling.radius else "flee"
        else:
            state, self._way = "flee" if since < _FRIGHT_TIME else "wander", self._way[:0]
            if state != self.state or self._needs_goal(pose, time):
                self.state, self._chosen_at = state, time
                self._goal = self._next_goal(pose)
        self._held = self.toward(self._goal, pose, time, _THROTTLE[self.state])
        return self._held

    def _notice(self, sighting: Sighting, pose: Pose, time: float) -> None:
        last, speed = self._threat, 0.0
        if sighting.target == last.target and time > last.time:
            speed = math.dist(sighting.position, last.position) / (time - last.time)
        is_moving = speed > _STILL * self.handling.speed
        self._threat = _Threat(sighting.target, sighting.position, speed * is_moving, time)
        is_news = is_moving or sighting.target != last.target or not len(self._way)
        if is_news and (self.state != "flee" or time >= self._sought_at + _RETHINK_TIME):
            self._sought_at = time
            threat = self._threat.position, self._threat.speed
            self._way = cover.way_to_cover(self._space, self.handling, pose.position, *threat)

    def _along_the_way(self, pose: Pose) -> Vec:
        """A point near enough that the navigator takes this way, and no shorter one."""
        distances = np.linalg.norm(self._way - self._space.flattened(pose.position), axis=1)
        self._way, ahead = self._way[distances.argmin() :], refuges.run_length(self.handling) / 2
        if (
            self._goal in map(tuple, self._way.tolist())
            and self._space.distance(pose.position, self._goal) > ahead / 2
        ):
            return self._goal
        beyond = np.flatnonzero(distances[distances.argmin() :] > ahead)
        goal: Vec = tuple(self._way[beyond[0] if len(beyond) else -1].tolist())
        return goal

    def _needs_goal(self, pose: Pose, time: float) -> bool:
        if time < self._chosen_at + _RETHINK_TIME:
            return False
        left, run = math.dist(pose.position, self._goal), refuges.run_length(self.handling)
        return self.state == "flee" or self.status != "moving" or not run / 4 < left < 1.5 * run

    def _next_goal(self, pose: Pose) -> Vec:
        """A wanderer leaves a point that is roughly behind it."""
        shunned = self._threat.position
        if self.state == "wander":
            facing = vectors.heading(pose.yaw + self._random.normal(0, _MEANDER))
            shunned = vectors.add_scaled(
                pose.position, vectors.forward(facing), -self.handling.margin
            )
        elif self._space.is_level:
            shunned = *shunned[:2], pose.position[2]
        return refuges.farthest_from(shunned, self._space, self.handling, pose, self._random)
