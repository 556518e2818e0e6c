"""A ball that a controller steers."""

import math
from collections.abc import Sequence

import numpy as np

from sightbullet.behavior.evader import Evader
from sightbullet.creature.creature import Controller
from sightbullet.engine import bodies, building, ownership
from sightbullet.errors import NotFoundError
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.distance_field import clearance_at, uncertainty
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling, next_pose
from sightbullet.scene import schema
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.simulation.stage import Stage
from sightbullet.support import checks
from sightbullet.support.internals import internal

# Points on the lower half of a unit ball.
_UNDERSIDE = vectors.directions(np.linspace(0, 24 * 2.4, 25), np.linspace(-math.pi / 2, -0.6, 25))


class Prey:
    """A quarry in a `Simulation`: `body` is its id, `sight` its `Sight`, `view` its latest `View`.

    Its `controller` starts as an `Evader`. Set `command` to a `Command` to steer it yourself, and
    to None to hand it back.
    """

    sight: Sight
    view: View

    def __init__(
        self,
        spec: schema.Prey,
        stage: Stage,
        space: FreeSpace,
        random: np.random.Generator,
        hunters: Sequence[Vec],
    ) -> None:
        self._spec, self._world, self._space, self._random = spec, stage.world, space, random
        self._is_on_ground = bool(stage.ground) and not spec.swims
        self._handling = Handling(
            spec.speed, spec.radius, 0.2, margin=spec.radius + 0.4, response=0.2 * spec.speed
        )
        self._pose = self._new_pose(hunters, spec.position)
        self.body = stage.add_prey(spec, self._pose)
        self._own = ownership.mark(self._world.client_id, self.body, -1)
        self.command: Command | None = None
        self.controller: Controller = Evader(space, self._handling, int(random.integers(2**63)))

    @property
    def pose(self) -> Pose:
        """Where it is, and the way it looks."""
        return self._pose

    def _new_pose(self, hunters: Sequence[Vec], place: Sequence[float] | None = None) -> Pose:
        at = place or self._space.random_spot(self._random, self._handling.margin + 0.2, hunters)
        position = (at[0], at[1], at[2]) if self._spec.swims else self._resting_at(at[0], at[1])
        return Pose.from_yaw(position, self._random.uniform(0, math.tau))

    def _resting_at(self, x: float, y: float) -> Vec:
        radius = self._spec.radius
        if not self._is_on_ground:
            return x, y, radius
        floors = internal(self._space).floors_under(_UNDERSIDE * radius + (x, y, 0))
        return x, y, float((floors - _UNDERSIDE[:, 2] * radius).max())

    def _reappear(self, hunters: Sequence[Vec]) -> None:
        self._pose = self._new_pose(hunters)
        building.move(
            self._world.client_id, self.body, (self._pose.position, self._pose.orientation)
        )

    def _require_body(self, client: int) -> None:
        """Another body may have taken its id, and must not be driven about."""
        if not ownership.exists(client, self._own):
            raise NotFoundError(
                f"the prey's body {self.body} has been removed or altered; call reset()"
            )

    def _move(self, client: int, time: float, seconds: float) -> None:
        # Read back from the engine, so that a prey moved with plain pybullet stays moved.
        start = unchecked_pose(bodies.base_pose(client, self.body)[0], self._pose.orientation)
        command = self.command or self.controller.update(start, self.view, time)
        checks.instance("command", command, Command)
        end = next_pose(start, self._handling, command, seconds, self._spec.swims)
        field = internal(self._space).field
        room = clearance_at(field, end.position)
        is_at_wall = room < self._spec.radius + uncertainty(field) / 2
        if is_at_wall and room < clearance_at(field, start.position):
            end = unchecked_pose(start.position, end.orientation)  # at a wall it turns on the spot
        if self._is_on_ground:
            end = unchecked_pose(self._resting_at(*end.position[:2]), end.orientation)
        self._pose = end
        building.move(client, self.body, (end.position, end.orientation))
