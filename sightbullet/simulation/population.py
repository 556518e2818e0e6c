"""Creates a scene's animals, which are its creatures and its prey, and checks where they start."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sightbullet.behavior.evader import Evader
from sightbullet.behavior.hunter import Hunter, default_tracker
from sightbullet.behavior.shoaling import Shoal, ShoalingEvader
from sightbullet.behavior.team import Team
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.colliders import contacts
from sightbullet.creature.creature import Creature
from sightbullet.engine.client import client_state
from sightbullet.errors import InvalidValueError
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.vectors import Vec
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
from sightbullet.simulation.placement import ChainPlacement, arena_bounds
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.prey_bodies import PreyBall, PreyBody, PreyChain
from sightbullet.simulation.scene_builder import SceneBuilder
from sightbullet.support.internals import internal
from sightbullet.world.targets import Link, body_of
from sightbullet.world.world import World

_MAX_START_PENETRATION = 0.002  # metres by which a creature may start inside an obstacle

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

    _form_teams(scene, creatures)

    all_prey: list[Prey] = []
    head_links = [Link(creature.eye.body, creature.eye.link or -1) for creature in creatures]
    head_positions = [creature.pose.position for creature in creatures]
    sights = {spec.cone: _make_sight(world, spec.cone, head_links) for spec in scene.prey}
    for index, prey_spec in enumerate(scene.prey):
        with _prefix_error_messages(f"prey[{index}]"):
            randoms = [*map(np.random.default_rng, seeds.spawn(prey_spec.count))]
            sight = sights[prey_spec.cone]
            all_prey += _make_prey(prey_spec, builder, spaces, sight, randoms, head_positions)

    world.tag("creatures", *(body for creature in creatures for body in creature.bodies))
    world.tag("prey", *(prey.body for prey in all_prey))
    return creatures, all_prey


def _form_teams(scene: schema.Scene, creatures: Sequence[Creature]) -> None:
    """Join the hunters whose creatures have the same `team`, in any letter case."""
    specs = [spec for spec in scene.creatures for _ in range(spec.count)]
    hunters_by_team: dict[str, list[Hunter]] = {}
    for spec, creature in zip(specs, creatures):
        if spec.team and isinstance(creature.controller, Hunter):
            hunters_by_team.setdefault(spec.team.strip().casefold(), []).append(creature.controller)
    for name, hunters in hunters_by_team.items():
        if len({internal(hunter).blackboard.space for hunter in hunters}) > 1:
            raise InvalidValueError(
                f"the creatures of team {name!r} must share one map, so they must all swim, or "
                "all have the same body, chain.radius and legs"
            )
        Team(hunters)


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


def _make_prey(
    spec: schema.Prey,
    builder: SceneBuilder,
    spaces: FreeSpaceCache,
    sight: Sight,
    randoms: Sequence[np.random.Generator],
    hunter_positions: Sequence[Vec],
) -> list[Prey]:
    """Create a group of prey that `Evader`s steer, with one random generator for each."""
    group = []
    shoal = None
    for index, random in enumerate(randoms):
        body: PreyBody
        if spec.chain:
            body = PreyChain(spec, spec.chain, builder, spaces, random, hunter_positions)
        else:
            body = PreyBall(spec, builder, spaces, random, hunter_positions)
            _check_ball_position(spec, body, builder)
        seed = int(random.integers(2**63))
        controller: Evader
        if spec.shoals:
            shoal = shoal or Shoal(body.space, spec.count, seed)
            shoal.positions[index] = body.pose.position
            controller = ShoalingEvader(body.space, body.handling, seed, shoal, index)
        else:
            controller = Evader(body.space, body.handling, seed)
        group.append(Prey(body, sight, controller))
    return group


def _make_creature(
    spec: schema.Creature,
    builder: SceneBuilder,
    spaces: FreeSpaceCache,
    sight: Sight,
    random: np.random.Generator,
    other_creatures: Sequence[Creature],
) -> Creature:
    """Create a creature that a `Hunter` steers. Raises an error if there is no room for it."""
    placement = ChainPlacement(spec, spec.chain, spaces)
    if spec.position:
        head = placement.pose_at(spec.position, math.radians(spec.yaw_deg))
        # PyBullet tests the rest of the body below, but the limbs need room to move as well.
        if (spec.legs or spec.fins) and placement.spare_clearance(head) < -2 * placement.space.cell:
            raise placement.no_room_error(spec.position)
    elif random_head := placement.random_pose(
        random, [one.pose.position for one in other_creatures]
    ):
        head = random_head
    else:
        raise placement.no_room_error(None)
    body = builder.add_chain_body(spec, spec.chain, head)
    low, high = arena_bounds(builder.scene.arena)
    ground = None if spec.swims else ground_layer_name(builder.world)
    creature = Creature(
        body,
        sight,
        "obstacles",
        spec.speed,
        spec.turn_rate_deg,
        swims=spec.swims,
        bounds=(*low, *high),
        ground=ground,
        slithers=isinstance(body, PosedBody),
    )
    if not _is_inside_map(spec, creature, placement.space, is_on_ground=ground is not None):
        raise placement.no_room_error(spec.position)
    if _depth_in_obstacles(builder.world, creature.bodies, spec.swims) > _MAX_START_PENETRATION:
        raise placement.no_room_error(spec.position)
    hunter_seed = int(random.integers(2**63))
    hunter = Hunter(placement.space, creature.handling, spec.waypoints, hunter_seed)
    hunter.tracker = default_tracker(spec.notice_time)
    creature.controller = hunter
    return creature


def _is_inside_map(
    spec: schema.Creature, creature: Creature, space: FreeSpace, is_on_ground: bool
) -> bool:
    """Return whether every link is inside the map's bounds. On uneven ground, height is ignored."""
    radius = max(spec.chain.radii)
    inset = np.array([radius, radius, radius if spec.swims else 0])
    low, high = np.reshape(space.bounds, (2, 3))
    is_inside = (low + inset <= creature.positions) & (creature.positions <= high - inset)
    axes = 2 if is_on_ground else 3
    return bool(is_inside[:, :axes].all())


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


def _check_ball_position(spec: schema.Prey, ball: PreyBall, builder: SceneBuilder) -> None:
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
    if _depth_in_obstacles(builder.world, ball.bodies, spec.swims) > 2 * cell_size:
        raise InvalidValueError(f"position must be clear of obstacles; got {[*spec.position]}")


def waypoint_warnings(scene: schema.Scene, spaces: FreeSpaceCache) -> Iterator[str]:
    """Yield a warning for each of the scene's waypoints that is inside an obstacle."""
    for creature_index, spec in enumerate(scene.creatures):
        for index, waypoint in enumerate(spec.waypoints):
            if ChainPlacement(spec, spec.chain, spaces).space.clearance(waypoint) == 0:
                yield f"creatures[{creature_index}].waypoints[{index}] is inside an obstacle"
