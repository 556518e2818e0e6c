"""A controller that wanders, and flees from what it sees."""

import math

import numpy as np

from sightbullet.control import refuges
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.command import Command
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.handling import Handling
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.pacing import Pace
from sightbullet.sight.view import View

_THROTTLE = {"wander": 0.5, "flee": 1.0}
_THINK_TIME = 0.2  # the most seconds between decisions
_FRIGHT_TIME = 1.5  # seconds; it flees with its back to the threat, so it must remember
_RETHINK_TIME = 0.6  # seconds between new goals, while it flees or is held up
_MEANDER = 0.7  # radians: the spread of a wanderer's turns


class Evader(Navigator):
    """Wanders at half speed, by `seed`, and flees from the nearest target that it sees.

    It drives a robot with a `Handling` through a `FreeSpace`. `state` is "wander" or "flee".
    """

    def __init__(self, space: FreeSpace, handling: Handling, seed: int = 0) -> None:
        super().__init__(space, handling, seed)
        self.state = "wander"
        self._range, self._random = space, np.random.default_rng(seed)
        self._threat = self._goal = vectors.ORIGIN
        self._calm_at = self._chosen_at = -math.inf
        self._held, self._thinking = Command(), Pace(_THINK_TIME)

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        if not self._thinking.is_due(self.handling, time):
            return self._held
        checks.instance("pose", pose, Pose)
        checks.instance("view", view, View)
        if seen := view.seen:
            self._threat, self._calm_at = view[seen[0]].position, time + _FRIGHT_TIME
        state = "flee" if time < self._calm_at else "wander"
        if state != self.state or self._needs_goal(pose, time):
            self.state, self._chosen_at = state, time
            self._goal = self._next_goal(pose)
        self._held = self.toward(self._goal, pose, time, _THROTTLE[state])
        return self._held

    def _needs_goal(self, pose: Pose, time: float) -> bool:
        if time < self._chosen_at + _RETHINK_TIME:
            return False
        left, run = math.dist(pose.position, self._goal), refuges.run_length(self.handling)
        return self.state == "flee" or self.status != "moving" or not run / 4 < left < 1.5 * run

    def _next_goal(self, pose: Pose) -> Vec:
        """A wanderer leaves a point that is roughly behind it."""
        shunned = self._threat
        if self.state == "wander":
            facing = vectors.heading(pose.yaw + self._random.normal(0, _MEANDER))
            shunned = vectors.along(pose.position, vectors.forward(facing), -self.handling.margin)
        elif self._range.level:
            shunned = *shunned[:2], pose.position[2]
        return refuges.farthest_from(shunned, self._range, self.handling, pose, self._random)
