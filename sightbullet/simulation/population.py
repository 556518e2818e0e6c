"""Creates a scene's animals, which are its creatures and its prey, and checks where they start."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.creature.creature import Creature
from sightbullet.engine.client import client_state
from sightbullet.errors import InvalidValueError
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.pose import Pose
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.scene import schema
from sightbullet.sight.sight import Sight
from sightbullet.simulation.free_spaces import (
    FIXED_OBSTACLE_LAYER,
    GROUND_LAYER,
    FreeSpaceCache,
    ground_layer_name,
    set_layer_members,
)
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.scene_builder import WALL_THICKNESS, SceneBuilder
from sightbullet.world.targets import Link, body_of
from sightbullet.world.world import World

_TOWED_BODY_GAP_ABOVE_FLOOR = 0.01  # metres, so that a `DynamicBody` does not drag on the floor
_ALLOWED_DEPTH_BELOW_FLOOR = 0.001  # metres by which a creature may sink into the floor
_MAX_START_PENETRATION = 0.002  # metres by which a creature may start inside an obstacle
_PREY_MIN_OBSTACLE_HEIGHT_IN_RADII = 0.3  # Lower obstacles are left off a prey's map.

# If the scene gives a creature no position, random poses are tried until one has room for it.
_MAX_START_POSE_ATTEMPTS = 300
_HEAD_CLEARANCE_AT_START = 1.5  # metres from obstacles; preferred, but not required
# Extra metres from obstacles that the first attempt requires along the whole body. The requirement
# falls to zero by the last attempt.
_EXTRA_BODY_CLEARANCE_AT_START = 0.6

# Version 1 of the scene format lets a prey start overlapping an obstacle, by up to two cells of a
# grid over the arena. The grid has the smallest cells that these two limits allow.
_PREY_OVERLAP_GRID_MIN_CELL_SIZE = 0.05  # metres
_PREY_OVERLAP_GRID_MAX_CELLS = 400_000


def create_creatures_and_prey(
    builder: SceneBuilder, spaces: FreeSpaceCache, seed: int
) -> tuple[list[Creature], list[Prey]]:
    """Create the scene's creatures and prey, and tag them "creatures" and "prey" in the world."""
    world = builder.world
    scene = builder.scene
    # Each animal gets its own random stream, so that no creature's draws depend on the prey.
    seeds = np.random.SeedSequence(seed)
    set_layer_members(world, "creatures", [])
    set_layer_members(world, "prey", [])

    creatures: list[Creature] = []
    # Animals with the same eyesight share one `Sight`, so that they can scan in one batch.
    sights = {spec.cone: _make_sight(world, spec.cone, ["prey"]) for spec in scene.creatures}
    for index, spec in enumerate(scene.creatures):
        with _prefix_error_messages(f"creatures[{index}]"):
            sight = sights[spec.cone]
            for random in map(np.random.default_rng, seeds.spawn(spec.count)):
                creatures.append(_make_creature(spec, builder, spaces, sight, random, creatures))

    all_prey: list[Prey] = []
    head_links = [Link(creature.eye.body, creature.eye.link or -1) for creature in creatures]
    head_positions = [creature.pose.position for creature in creatures]
    sights = {spec.cone: _make_sight(world, spec.cone, head_links) for spec in scene.prey}
    for index, prey_spec in enumerate(scene.prey):
        with _prefix_error_messages(f"prey[{index}]"):
            space = _map_for_prey(prey_spec, spaces)
            for random in map(np.random.default_rng, seeds.spawn(prey_spec.count)):
                prey = Prey(prey_spec, builder, space, random, head_positions)
                prey.sight = sights[prey_spec.cone]
                _check_prey_position(prey_spec, prey, builder)
                all_prey.append(prey)

    world.tag("creatures", *(body for creature in creatures for body in creature.bodies))
    world.tag("prey", *(prey.body for prey in all_prey))
    return creatures, all_prey


@contextmanager
def _prefix_error_messages(scene_key: str) -> Iterator[None]:
    """Put a scene key, such as "creatures[0]", before the message of any `InvalidValueError`."""
    try:
        yield
    except InvalidValueError as error:
        raise InvalidValueError(f"{scene_key}.{error}") from None


def _make_sight(
    world: World, eyesight: schema.SightSettings, targets: Sequence[str | Link]
) -> Sight:
    field = Cone(eyesight.fov_deg, eyesight.range)
    obstacles = ["obstacles", "creatures"]
    return Sight(world, field, targets, obstacles, eyesight.samples, geometry=eyesight.geometry)


def _head_height(spec: schema.Creature) -> float:
    """Return the height of the head's centre when the creature is on the flat floor."""
    if spec.body == "dynamic":
        return spec.chain.radius + _TOWED_BODY_GAP_ABOVE_FLOOR
    return spec.chain.radius


def _map_for_creature(spec: schema.Creature, spaces: FreeSpaceCache) -> FreeSpace:
    """Return the 3D map for a swimmer, and otherwise a 2D map of obstacles up to head height."""
    return spaces.map_for_height_range(
        None if spec.swims else (0, _head_height(spec) + spec.chain.radius)
    )


def _map_for_prey(spec: schema.Prey, spaces: FreeSpaceCache) -> FreeSpace:
    """Return the 3D map for a swimmer, and otherwise a 2D map of obstacles up to the ball's top."""
    heights = _PREY_MIN_OBSTACLE_HEIGHT_IN_RADII * spec.radius, 2 * spec.radius
    return spaces.map_for_height_range(None if spec.swims else heights)


def _make_creature(
    spec: schema.Creature,
    builder: SceneBuilder,
    spaces: FreeSpaceCache,
    sight: Sight,
    random: np.random.Generator,
    other_creatures: Sequence[Creature],
) -> Creature:
    """Create a creature that a `Hunter` steers. Raises an error if there is no room for it."""
    space = _map_for_creature(spec, spaces)
    if spec.position:
        position = spec.position
        if len(position) == 2:
            position = (*position, _head_height(spec))
        head = Pose.from_yaw(position, math.radians(spec.yaw_deg))
    else:
        head = _random_head_pose(spec, space, random, other_creatures)
    arena = builder.scene.arena
    max_x, max_y = (side / 2 + WALL_THICKNESS for side in arena.size)
    body = builder.add_creature(spec, head)
    ground = None if spec.swims else ground_layer_name(builder.world)
    creature = Creature(
        body,
        sight,
        "obstacles",
        spec.speed,
        spec.turn_rate_deg,
        swims=spec.swims,
        bounds=(
            -max_x,
            -max_y,
            -_ALLOWED_DEPTH_BELOW_FLOOR,
            max_x,
            max_y,
            arena.height + WALL_THICKNESS,
        ),
        ground=ground,
        slithers=isinstance(body, PosedBody),
    )
    if not _is_inside_map(spec, creature, space, is_on_ground=ground is not None):
        raise _no_room_error(spec)
    if _depth_in_obstacles(builder.world, creature.bodies, spec.swims) > _MAX_START_PENETRATION:
        raise _no_room_error(spec)
    hunter_seed = int(random.integers(2**63))
    creature.controller = Hunter(space, creature.handling, spec.waypoints, hunter_seed)
    return creature


def _is_inside_map(
    spec: schema.Creature, creature: Creature, space: FreeSpace, is_on_ground: bool
) -> bool:
    """Return whether every link is inside the map's bounds. On uneven ground, height is ignored."""
    radius = spec.chain.radius
    inset = np.array([radius, radius, radius if spec.swims else 0])
    low, high = np.reshape(space.bounds, (2, 3))
    is_inside = (low + inset <= creature.positions) & (creature.positions <= high - inset)
    axes = 2 if is_on_ground else 3
    return bool(is_inside[:, :axes].all())


def _random_head_pose(
    spec: schema.Creature,
    space: FreeSpace,
    random: np.random.Generator,
    other_creatures: Sequence[Creature],
) -> Pose:
    """Draw a pose for the head, away from other creatures, with room for the body behind it."""
    chain = spec.chain
    other_heads = [other.pose.position for other in other_creatures]
    length = chain.links * chain.spacing
    # Clearance is tested at these distances along the straight body, at most a radius apart.
    body_offsets = np.linspace(-length, 0, int(length / chain.radius) + 2)[:, None]
    for spare_clearance in np.linspace(_EXTRA_BODY_CLEARANCE_AT_START, 0, _MAX_START_POSE_ATTEMPTS):
        x, y, z = space.random_spot(random, _HEAD_CLEARANCE_AT_START, other_heads)
        position = x, y, (z if spec.swims else _head_height(spec))
        head = Pose.from_yaw(position, random.uniform(0, math.tau))
        clearance = space.clearance(head.position + body_offsets * head.forward).min()
        if clearance >= chain.radius + space.cell + spare_clearance:
            return head
    raise _no_room_error(spec)


def _no_room_error(spec: schema.Creature) -> InvalidValueError:
    return InvalidValueError(
        f"position must leave the body, {spec.chain.links * spec.chain.spacing:g} m straight "
        f"behind the head, inside the arena and clear of obstacles; got "
        f"{[*spec.position] if spec.position else 'no room for it'}"
    )


def _depth_in_obstacles(world: World, body_ids: Sequence[int], swims: bool) -> float:
    """Return the bodies' deepest penetration into a fixed obstacle, in metres.

    The ground counts as an obstacle only for an animal that swims.
    """
    client = client_state(world.client_id)
    obstacles = {body_of(member) for member in world.members(FIXED_OBSTACLE_LAYER)}
    if not swims:
        obstacles -= {body_of(member) for member in world.members(GROUND_LAYER)}
    depths = (
        contact.depth
        for body in body_ids
        for contact in contacts.find_penetrations(client, body, obstacles)
    )
    return max(depths, default=0.0)


def _check_prey_position(spec: schema.Prey, prey: Prey, builder: SceneBuilder) -> None:
    """Raise an error if the position that the scene gives a prey is too deep in an obstacle."""
    if not spec.position:
        return
    arena = builder.scene.arena
    sides = (*arena.size, arena.height) if spec.swims else arena.size
    cell_size = max(
        _PREY_OVERLAP_GRID_MIN_CELL_SIZE,
        (math.prod(sides) / _PREY_OVERLAP_GRID_MAX_CELLS) ** (1 / len(sides)),
    )
    if spec.radius <= cell_size:  # The whole prey is no wider than the tolerance.
        return
    if _depth_in_obstacles(builder.world, [prey.body], spec.swims) > 2 * cell_size:
        raise InvalidValueError(f"position must be clear of obstacles; got {[*spec.position]}")


def waypoint_warnings(scene: schema.Scene, spaces: FreeSpaceCache) -> Iterator[str]:
    """Yield a warning for each of the scene's waypoints that is inside an obstacle."""
    for creature_index, spec in enumerate(scene.creatures):
        for index, waypoint in enumerate(spec.waypoints):
            if _map_for_creature(spec, spaces).clearance(waypoint) == 0:
                yield f"creatures[{creature_index}].waypoints[{index}] is inside an obstacle"
