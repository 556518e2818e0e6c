"""The bodies of a scene's prey: a ball, or a chain."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.creature.posed_driver import PosedBodyDriver, PosedBodyOptions
from sightbullet.engine import bodies, building, ownership
from sightbullet.engine.client import MarkedBody
from sightbullet.errors import NotFoundError
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.distance_field import clearance_at, max_clearance_error
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import next_pose
from sightbullet.scene import schema
from sightbullet.simulation.free_spaces import FreeSpaceCache, ground_layer_name
from sightbullet.simulation.placement import ChainPlacement, arena_bounds
from sightbullet.simulation.scene_builder import SceneBuilder
from sightbullet.support.internals import internal
from sightbullet.world.query.selectors import LiveSelection

_TURN_RADIUS = 0.2  # metres: the radius of a prey's tightest turn
_PREFERRED_GAP_TO_OBSTACLES = 0.4  # metres, measured from the ball's surface
_RESPONSE_TIME = 0.2  # seconds that a prey takes to respond to a command
_MIN_OBSTACLE_HEIGHT_IN_BALL_RADII = 0.3  # Lower obstacles are left off a ball's map.
_USER_MOVE_TOLERANCE = 1e-4  # metres; a chain whose body is farther off was moved by the user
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


class PreyBody(Protocol):
    """A prey's body in PyBullet, which is moved without physics.

    Attributes:
        bodies: The PyBullet body ids, with the ball or the head first.
        radii: The radius of the ball, or of the head and each link.
        space: The map that the prey moves on.
        handling: The prey's size and limits of motion.
        pose: The pose of the ball or the head after its last move.
    """

    bodies: list[int]
    radii: Sequence[float]
    space: FreeSpace
    handling: Handling
    pose: Pose

    def require_body_exists(self, client: int) -> None:
        """Raise an error if the body is gone, so that a body that reuses its id is never moved."""

    def read_pose(self, client: int) -> Pose:
        """Return the pose, reading the position from PyBullet in case the user moved the body."""

    def centers(self) -> Sequence[Vec]:
        """Return the centre of the sphere for each of `radii`."""

    def move(self, client: int, start: Pose, command: Command, seconds: float) -> None:
        """Apply a command for one time step, from the pose that `read_pose` has just returned."""

    def respawn(self, hunter_positions: Sequence[Vec]) -> None:
        """Move to a random free place away from the hunters, as after a catch."""


class PreyBall:
    """A `PreyBody` that is a ball."""

    def __init__(
        self,
        spec: schema.Prey,
        builder: SceneBuilder,
        spaces: FreeSpaceCache,
        random: np.random.Generator,
        hunter_positions: Sequence[Vec],
    ) -> None:
        self._spec = spec
        self._world = builder.world
        self.radii: Sequence[float] = [spec.radius]
        heights = _MIN_OBSTACLE_HEIGHT_IN_BALL_RADII * spec.radius, 2 * spec.radius
        self.space = spaces.map_for_height_range(None if spec.swims else heights)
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
        self._body = builder.add_ball(spec, self.pose)
        self.bodies = [self._body]
        self._ownership_mark = ownership.mark_as_owned(builder.world.client_id, self._body, -1)

    def require_body_exists(self, client: int) -> None:
        _require_exists(client, self._ownership_mark)

    def read_pose(self, client: int) -> Pose:
        position, _ = bodies.base_pose(client, self._body)
        return unchecked_pose(position, self.pose.orientation)

    def centers(self) -> Sequence[Vec]:
        return [self.pose.position]

    def move(self, client: int, start: Pose, command: Command, seconds: float) -> None:
        """Apply a command for one time step. Against a wall, the ball only turns on the spot."""
        end = next_pose(start, self.handling, command, seconds, self._spec.swims)
        field = internal(self.space).field
        end_clearance = clearance_at(field, end.position)
        is_at_wall = end_clearance < self._spec.radius + max_clearance_error(field) / 2
        if is_at_wall and end_clearance < clearance_at(field, start.position):
            end = unchecked_pose(start.position, end.orientation)
        if self._follows_ground:
            end = unchecked_pose(self._resting_position(*end.position[:2]), end.orientation)
        self._set_pose(client, end)

    def respawn(self, hunter_positions: Sequence[Vec]) -> None:
        self._set_pose(self._world.client_id, self._spawn_pose(hunter_positions))

    def _set_pose(self, client: int, pose: Pose) -> None:
        self.pose = pose
        building.move(client, self._body, (pose.position, pose.orientation))

    def _spawn_pose(
        self, hunter_positions: Sequence[Vec], position: Sequence[float] | None = None
    ) -> Pose:
        """Return a pose with a random yaw, at the given position or else far from the hunters."""
        if not position:
            clearance = self.handling.margin + _SPAWN_EXTRA_CLEARANCE
            position = self.space.random_spot(self._random, clearance, hunter_positions)
        if not self._spec.swims:
            position = self._resting_position(position[0], position[1])
        return Pose.from_yaw(position, self._random.uniform(0, math.tau))

    def _resting_position(self, x: float, y: float) -> Vec:
        """Return the ball's centre when it rests on the floor or the ground at (x, y)."""
        radius = self._spec.radius
        if not self._follows_ground:
            return x, y, radius
        ground_heights = internal(self.space).ground_heights_under(
            _BALL_UNDERSIDE_POINTS * radius + (x, y, 0)
        )
        return x, y, float((ground_heights - _BALL_UNDERSIDE_POINTS[:, 2] * radius).max())


class PreyChain:
    """A `PreyBody` that is a chain, and that moves as a creature with a `PosedBody` does."""

    def __init__(
        self,
        spec: schema.Prey,
        settings: schema.ChainSettings,
        builder: SceneBuilder,
        spaces: FreeSpaceCache,
        random: np.random.Generator,
        hunter_positions: Sequence[Vec],
    ) -> None:
        world = builder.world
        self._random = random
        self._placement = ChainPlacement(spec, settings, spaces)
        self.space = self._placement.space
        self.radii: Sequence[float] = settings.radii
        start = self._placement.random_pose(random, hunter_positions, spec.position)
        if start is None:
            raise self._placement.no_room_error(spec.position)
        self._start = start
        body = builder.add_chain_body(spec, settings, self._start)
        assert isinstance(body, PosedBody)
        self._body = body
        self.bodies = body.bodies
        ground = None if spec.swims else ground_layer_name(world)
        options = PosedBodyOptions(
            obstacles=LiveSelection(world, "obstacles", "obstacles"),
            bounds=arena_bounds(builder.scene.arena),
            swims=spec.swims,
            slithers=True,
            ground=LiveSelection(world, "ground", ground) if ground else None,
            floor_height=0.0,
        )
        self._driver = PosedBodyDriver(world, body, options)
        self.handling = self._driver.handling(spec.speed, _TURN_RADIUS)
        self.pose = body.chain.head

    def require_body_exists(self, client: int) -> None:
        for section in internal(self._body).sections:
            _require_exists(client, section.body)

    def read_pose(self, client: int) -> Pose:
        position, _ = bodies.base_pose(client, self.bodies[0])
        if math.dist(position, self.pose.position) > _USER_MOVE_TOLERANCE:
            self._place(Pose.from_yaw(position, self.pose.yaw))
        return self.pose

    def centers(self) -> Sequence[Vec]:
        centers: list[Vec] = self._body.chain.positions.tolist()
        return centers

    def move(self, client: int, start: Pose, command: Command, seconds: float) -> None:
        self._driver.move(self.handling, command, seconds)
        self.pose = self._body.chain.head

    def respawn(self, hunter_positions: Sequence[Vec]) -> None:
        self._place(self._placement.random_pose(self._random, hunter_positions) or self._start)

    def _place(self, head: Pose) -> None:
        self._body.chain.reset(head)
        self._driver.settle()
        self.pose = self._body.chain.head


def _require_exists(client: int, body: MarkedBody) -> None:
    if not ownership.exists(client, body):
        raise NotFoundError(f"the prey's body {body.id} has been removed or altered; call reset()")
