"""A controller that wanders, and flees from what it sees."""

import math

from sightbullet.geometry import checks, vectors
from sightbullet.geometry.pose import Pose
from sightbullet.navigation import steering
from sightbullet.navigation.command import Command
from sightbullet.navigation.free_space import FreeSpace, field_of
from sightbullet.navigation.handling import Handling
from sightbullet.navigation.navigator import ROUNDING, Driver
from sightbullet.sight.view import View

_PLAN_PERIOD = 0.2  # seconds
_FRIGHT_TIME = 1.5  # seconds; it flees with its back to the threat, so it must remember


class Evader(Driver):
    """Wanders at half speed, by `seed`, and flees from the nearest target that it sees.

    It drives a robot with a `Handling` through a `FreeSpace`. `state` is "wander" or "flee".
    """

    def __init__(self, space: FreeSpace, handling: Handling, seed: int = 0) -> None:
        super().__init__(space, handling, seed)
        self.state = "wander"
        self._threat, self._command = vectors.ORIGIN, Command()
        self._calm_at = self._planned_at = -math.inf

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """The `Command` for a robot at `pose` that has seen `view`, at `time` seconds."""
        if (
            self._planned_at
            <= checks.number("time", time)
            < self._planned_at + _PLAN_PERIOD - ROUNDING
        ):
            return self._command
        checks.instance("pose", pose, Pose)
        checks.instance("view", view, View)
        if seen := view.seen:
            self._threat, self._calm_at = view[seen[0]].position, time + _FRIGHT_TIME
        if time < self._calm_at:
            self.state, throttle = "flee", 1.0
            wanted = vectors.yaw_and_pitch(vectors.minus(pose.position, self._threat))
        else:
            self.state, throttle = "wander", 0.5
            yaw, pitch = vectors.yaw_and_pitch(pose.forward)
            wanted = yaw + self._random.normal(0, 0.4), 0.9 * pitch + self._random.normal(0, 0.1)
        field, self._planned_at = field_of(self._space), time
        self._command = steering.steer(field, self._handling, pose, wanted, throttle, self._avoid)
        return self._command
