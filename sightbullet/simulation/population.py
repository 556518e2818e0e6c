"""Placing a scene's animals, and the free space that they steer by."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies
from sightbullet.engine.client import client_state
from sightbullet.errors import InvalidValueError
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.scene import schema
from sightbullet.sight.sight import Sight
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.stage import WALL, Stage
from sightbullet.world.targets import Link, Target, body_of
from sightbullet.world.world import World

FIXED = "sightbullet.fixed"  # the layer of those obstacles that have no mass
GROUND = "sightbullet.ground"  # a layer, which is empty in a scene that has only its flat floor
_HOVER = 0.01  # metres; a towed body must not drag on the floor
_MOST_VOLUME_CELLS = 2_000_000


class Spaces:
    """A free space for each height of animal. They outlive a reset, which changes no wall."""

    def __init__(self, world: World, arena: schema.Arena) -> None:
        self._world, self._arena = world, arena
        self._spaces: dict[tuple[float, float] | None, FreeSpace] = {}
        self._measured: list[object] = []

    def follow_obstacles(self) -> list[int]:
        """Measures again if a fixed obstacle has come, gone or moved. Returns the loose ones."""
        world, client = self._world, self._world.client_id
        tagged = [
            item
            for item in world.members("obstacles")
            if bodies.link_count(client, body_of(item)) is not None
        ]
        masses = {item: bodies.base_mass(client, body_of(item)) for item in tagged}
        fixed = [item for item in tagged if not masses[item]]
        state: list[object] = [
            (item, bodies.link_aabb(client, body_of(item), -1)) for item in fixed
        ]
        if state != self._measured:
            replace_layer(world, FIXED, fixed)
            self._measured = state
            for space in self._spaces.values():
                space.measure()
        return [body_of(item) for item in tagged if masses[item]]

    def between(self, heights: tuple[float, float] | None) -> FreeSpace:
        """The floor plan between two heights, or with None the whole volume."""
        if heights not in self._spaces:
            (width, depth), (low, high) = self._arena.size, heights or (0, self._arena.height)
            cell = (
                None
                if heights
                else max(0.1, (width * depth * high / _MOST_VOLUME_CELLS) ** (1 / 3))
            )
            bounds = -width / 2, -depth / 2, low, width / 2, depth / 2, high
            ground = _ground(self._world) if heights else None
            self._spaces[heights] = FreeSpace(
                self._world, FIXED, bounds, bool(heights), cell, ground=ground
            )
        return self._spaces[heights]


def _ground(world: World) -> str | None:
    return GROUND if world.members(GROUND) else None


def replace_layer(world: World, layer: str, members: Sequence[Target]) -> None:
    world.tag(layer)
    world.untag(layer, *world.members(layer))
    world.tag(layer, *members)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except InvalidValueError as error:
        raise InvalidValueError(f"{key}.{error}") from None


def populate(stage: Stage, spaces: Spaces, seed: int) -> tuple[list[Creature], list[Prey]]:
    # A stream for each animal, so that no creature's luck depends on a prey.
    world, streams = stage.world, np.random.SeedSequence(seed)
    creatures: list[Creature] = []
    prey: list[Prey] = []
    replace_layer(world, "creatures", [])
    replace_layer(world, "prey", [])
    sights = {spec.cone: _sight(world, spec.cone, ["prey"]) for spec in stage.scene.creatures}
    for index, spec in enumerate(stage.scene.creatures):
        with _blaming(f"creatures[{index}]"):
            for random in map(np.random.default_rng, streams.spawn(spec.count)):
                creatures.append(
                    _creature(spec, stage, spaces, sights[spec.cone], random, creatures)
                )
    heads = [Link(creature.eye.body, creature.eye.link or -1) for creature in creatures]
    places = [creature.pose.position for creature in creatures]
    sights = {kind.cone: _sight(world, kind.cone, heads) for kind in stage.scene.prey}
    for index, kind in enumerate(stage.scene.prey):
        with _blaming(f"prey[{index}]"):
            space = spaces.between(None if kind.swims else (0.3 * kind.radius, 2 * kind.radius))
            for random in map(np.random.default_rng, streams.spawn(kind.count)):
                prey.append(Prey(kind, stage, space, random, places))
                prey[-1].sight = sights[kind.cone]
                _check_prey(kind, prey[-1], stage)
    world.tag("creatures", *(body for creature in creatures for body in creature.bodies))
    world.tag("prey", *(one.body for one in prey))
    return creatures, prey


def _sight(world: World, eyesight: schema.Eyesight, targets: Sequence[str | Link]) -> Sight:
    field, obstacles = Cone(eyesight.fov_deg, eyesight.range), ["obstacles", "creatures"]
    return Sight(world, field, targets, obstacles, eyesight.samples, geometry=eyesight.geometry)


def _height(spec: schema.Creature) -> float:
    return spec.chain.radius + _HOVER * (spec.body == "dynamic")


def _space(spec: schema.Creature, spaces: Spaces) -> FreeSpace:
    return spaces.between(None if spec.swims else (0, _height(spec) + spec.chain.radius))


def _creature(
    spec: schema.Creature,
    stage: Stage,
    spaces: Spaces,
    sight: Sight,
    random: np.random.Generator,
    others: Sequence[Creature],
) -> Creature:
    space, arena = _space(spec, spaces), stage.scene.arena
    if spec.position:
        head = Pose.from_yaw((*spec.position, _height(spec))[:3], math.radians(spec.yaw_deg))
    else:
        head = _random_start(spec, space, random, others)
    x, y = (side / 2 + WALL for side in arena.size)
    limits = -x, -y, -0.001, x, y, arena.height + WALL
    body, ground = stage.add_creature(spec, head), None if spec.swims else _ground(stage.world)
    creature = Creature(
        body,
        sight,
        "obstacles",
        spec.speed,
        spec.turn_rate_deg,
        swims=spec.swims,
        bounds=limits,
        ground=ground,
        slithers=isinstance(body, PosedBody),
    )
    low, high = (
        np.reshape(space.bounds, (2, 3)) + np.outer((1, -1), (1, 1, spec.swims)) * spec.chain.radius
    )
    is_inside = (low <= creature.positions) & (creature.positions <= high)
    if (
        not is_inside[:, : 2 if ground else 3].all()
        or _depth_in_walls(stage.world, creature.bodies, spec.swims) > 0.002
    ):
        raise _no_room(spec)
    creature.controller = Hunter(
        space, creature.handling, spec.waypoints, int(random.integers(2**63))
    )
    return creature


def _random_start(
    spec: schema.Creature, space: FreeSpace, random: np.random.Generator, others: Sequence[Creature]
) -> Pose:
    spine, heads = spec.chain, [other.pose.position for other in others]
    length = spine.links * spine.spacing
    along_body = np.linspace(-length, 0, int(length / spine.radius) + 2)[:, None]
    for spare in np.linspace(0.6, 0, 300):
        x, y, z = space.random_spot(random, 1.5, heads)
        head = Pose.from_yaw(
            (x, y, z if spec.swims else _height(spec)), random.uniform(0, math.tau)
        )
        if (
            space.clearance(head.position + along_body * head.forward).min()
            >= spine.radius + space.cell + spare
        ):
            return head
    raise _no_room(spec)


def _no_room(spec: schema.Creature) -> InvalidValueError:
    return InvalidValueError(
        f"position must leave the body, {spec.chain.links * spec.chain.spacing:g} m straight "
        f"behind the head, inside the arena and clear of obstacles; got "
        f"{[*spec.position] if spec.position else 'no room for it'}"
    )


def _depth_in_walls(world: World, ids: Sequence[int], swims: bool) -> float:
    client, walls = client_state(world.client_id), {body_of(item) for item in world.members(FIXED)}
    walls -= set() if swims else {*map(body_of, world.members(GROUND))}
    found = (contact for body in ids for contact in contacts.overlaps(client, body, walls))
    return max((contact.depth for contact in found), default=0.0)


def _check_prey(spec: schema.Prey, prey: Prey, stage: Stage) -> None:
    # Format 1 lets a prey start a little way into an obstacle, and farther in a large arena.
    sides = [*stage.scene.arena.size, *[stage.scene.arena.height] * spec.swims]
    slack = 2 * max(0.05, (math.prod(sides) / 400_000) ** (1 / len(sides)))
    if (
        spec.position
        and spec.radius > slack / 2
        and _depth_in_walls(stage.world, [prey.body], spec.swims) > slack
    ):
        raise InvalidValueError(f"position must be clear of obstacles; got {[*spec.position]}")


def buried_waypoints(scene: schema.Scene, spaces: Spaces) -> Iterator[str]:
    for index, spec in enumerate(scene.creatures):
        for number, waypoint in enumerate(spec.waypoints):
            if _space(spec, spaces).clearance(waypoint) == 0:
                yield f"creatures[{index}].waypoints[{number}] is inside an obstacle"
