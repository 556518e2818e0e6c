"""`Prey`: a ball that a controller steers, and that a scene's creatures hunt."""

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
from sightbullet.navigation.maps.distance_field import clearance_at, max_clearance_error
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling, next_pose
from sightbullet.scene import schema
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.simulation.scene_builder import SceneBuilder
from sightbullet.support.internals import Facade, internal

_TURN_RADIUS = 0.2  # metres: the radius of a prey's tightest turn
_PREFERRED_GAP_TO_OBSTACLES = 0.4  # metres, measured from the ball's surface
_RESPONSE_TIME = 0.2  # seconds that a prey takes to respond to a command
_SPAWN_EXTRA_CLEARANCE = 0.2  # extra metres from obstacles that are preferred where a prey appears

# To rest a ball on uneven ground, the ground's height is sampled under points that spiral up the
# underside of a unit sphere.
_BALL_UNDERSIDE_POINT_COUNT = 25
_GOLDEN_ANGLE = 2.4  # radians between one point's bearing and the next, which spreads them evenly
# Radians. The elevation of the spiral's last and highest point.
_UNDERSIDE_POINTS_MAX_ELEVATION = -0.6
_BALL_UNDERSIDE_POINTS = vectors.directions_from_angles(
    np.linspace(0, (_BALL_UNDERSIDE_POINT_COUNT - 1) * _GOLDEN_ANGLE, _BALL_UNDERSIDE_POINT_COUNT),
    np.linspace(-math.pi / 2, _UNDERSIDE_POINTS_MAX_ELEVATION, _BALL_UNDERSIDE_POINT_COUNT),
)


class PreyBall:
    """The ball in PyBullet that is the body of a `Prey`. It is moved without physics.

    Attributes:
        body: The ball's PyBullet body id.
        handling: The ball's size and limits of motion.
        pose: The ball's pose after its last move.
    """

    def __init__(
        self,
        spec: schema.Prey,
        builder: SceneBuilder,
        space: FreeSpace,
        random: np.random.Generator,
        hunter_positions: Sequence[Vec],
    ) -> None:
        self._spec = spec
        self._space = space
        self._random = random
        self._follows_ground = bool(builder.ground) and not spec.swims
        self.handling = Handling(
            spec.speed,
            spec.radius,
            _TURN_RADIUS,
            margin=spec.radius + _PREFERRED_GAP_TO_OBSTACLES,
            response=_RESPONSE_TIME * spec.speed,
        )
        self.pose = self._spawn_pose(hunter_positions, spec.position)
        self.body = builder.add_prey(spec, self.pose)
        self._ownership_mark = ownership.mark_as_owned(builder.world.client_id, self.body, -1)

    def require_body_exists(self, client: int) -> None:
        """Raise an error if the ball is gone, so that a body that reuses its id is never moved."""
        if not ownership.exists(client, self._ownership_mark):
            raise NotFoundError(
                f"the prey's body {self.body} has been removed or altered; call reset()"
            )

    def read_pose(self, client: int) -> Pose:
        """Return the pose, reading the position from PyBullet in case the user moved the ball."""
        position, _ = bodies.base_pose(client, self.body)
        return unchecked_pose(position, self.pose.orientation)

    def move(self, client: int, start: Pose, command: Command, seconds: float) -> None:
        """Apply a command for one time step. Against a wall, the ball only turns on the spot."""
        end = next_pose(start, self.handling, command, seconds, self._spec.swims)
        field = internal(self._space).field
        end_clearance = clearance_at(field, end.position)
        is_at_wall = end_clearance < self._spec.radius + max_clearance_error(field) / 2
        if is_at_wall and end_clearance < clearance_at(field, start.position):
            end = unchecked_pose(start.position, end.orientation)
        if self._follows_ground:
            end = unchecked_pose(self._resting_position(*end.position[:2]), end.orientation)
        self._set_pose(client, end)

    def respawn(self, client: int, hunter_positions: Sequence[Vec]) -> None:
        """Move the ball to a random free place away from the hunters, as after a catch."""
        self._set_pose(client, self._spawn_pose(hunter_positions))

    def _set_pose(self, client: int, pose: Pose) -> None:
        self.pose = pose
        building.move(client, self.body, (pose.position, pose.orientation))

    def _spawn_pose(
        self, hunter_positions: Sequence[Vec], position: Sequence[float] | None = None
    ) -> Pose:
        """Return a pose with a random yaw, at the given position or else far from the hunters."""
        if not position:
            clearance = self.handling.margin + _SPAWN_EXTRA_CLEARANCE
            position = self._space.random_spot(self._random, clearance, hunter_positions)
        if not self._spec.swims:
            position = self._resting_position(position[0], position[1])
        return Pose.from_yaw(position, self._random.uniform(0, math.tau))

    def _resting_position(self, x: float, y: float) -> Vec:
        """Return the ball's centre when it rests on the floor or the ground at (x, y)."""
        radius = self._spec.radius
        if not self._follows_ground:
            return x, y, radius
        ground_heights = internal(self._space).ground_heights_under(
            _BALL_UNDERSIDE_POINTS * radius + (x, y, 0)
        )
        return x, y, float((ground_heights - _BALL_UNDERSIDE_POINTS[:, 2] * radius).max())


class Prey(Facade[PreyBall]):
    """A ball that the creatures of a `Simulation` hunt. Get one from `Simulation.prey`.

    A prey that is caught reappears somewhere else.

    Attributes:
        body: The ball's PyBullet body id.
        sight: The `Sight` with which the prey watches for the creatures' heads.
        view: What the prey saw when it last looked.
        controller: Steers the prey. It starts as an `Evader`, and can be replaced by any object
            with `update(pose, view, time) -> Command`.
        command: Set this to a `Command` to steer the prey yourself, and to None to hand control
            back to the controller.
    """

    sight: Sight
    view: View

    def __init__(
        self,
        spec: schema.Prey,
        builder: SceneBuilder,
        space: FreeSpace,
        random: np.random.Generator,
        hunter_positions: Sequence[Vec],
    ) -> None:
        self._internal = ball = PreyBall(spec, builder, space, random, hunter_positions)
        self.body = ball.body
        self.command: Command | None = None
        self.controller: Controller = Evader(space, ball.handling, int(random.integers(2**63)))

    @property
    def pose(self) -> Pose:
        """The position of the ball's centre, and the direction in which the prey looks."""
        return self._internal.pose
