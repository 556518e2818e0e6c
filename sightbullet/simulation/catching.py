"""Decides when a creature has caught a prey, and counts the creatures' sightings of prey."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies, building
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.scene import schema
from sightbullet.simulation.free_spaces import FreeSpaceCache
from sightbullet.simulation.prey import Prey
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal
from sightbullet.world.targets import Point, Target, body_of
from sightbullet.world.world import World

_MAX_CATCH_GAP_TO_PREY = 0.12  # metres between the surfaces of a creature's head and a prey
_TIME_UNSEEN_BEFORE_NEW_SIGHTING = 0.3  # seconds; a prey seen again sooner is not counted again
# When a prey body that the user added is caught, it reappears at a place that is free of obstacles
# between these two heights, in metres.
_RESPAWN_MAP_HEIGHT_RANGE = 0.0, 1.0
_USER_PREY_RESPAWN_CLEARANCE = 1  # the preferred metres from obstacles at that place


class Catcher:
    """Credits the creatures with their catches, and makes each caught prey reappear elsewhere.

    Attributes:
        user_prey: The targets that the user has tagged "prey", apart from the scene's own `Prey`.
    """

    def __init__(
        self,
        world: World,
        spaces: FreeSpaceCache,
        creature_specs: Mapping[Creature, schema.Creature],
        all_prey: Sequence[Prey],
        seed: int,
    ) -> None:
        self._world = world
        self._spaces = spaces
        self._creatures = [*creature_specs]
        self._random = np.random.default_rng(seed)
        self.user_prey: list[Target] = []
        # The distance from the centre of each creature's head within which it catches a prey.
        self._reaches = np.array(
            [spec.chain.radii[0] + _MAX_CATCH_GAP_TO_PREY for spec in creature_specs.values()]
        )
        # A prey is tested as a sphere for each link. These lists have an entry for each sphere.
        self._all_prey = all_prey
        self._sphere_owners = [prey for prey in all_prey for _ in internal(prey).radii]
        self._sphere_radii = np.array([r for prey in all_prey for r in internal(prey).radii], float)
        self._last_seen_times: dict[tuple[Creature, Target], float] = {}

    def catch_prey_in_reach(self) -> None:
        """Catch every prey that is within reach of a creature's head."""
        heads = [creature.pose.position for creature in self._creatures]
        centers = [center for prey in self._all_prey for center in internal(prey).centers()]
        spheres, catchers = _spheres_in_reach(
            arrays.float_array(centers, 3),
            self._sphere_radii,
            arrays.float_array(heads, 3),
            self._reaches,
        )
        caught = {self._sphere_owners[sphere]: catchers[sphere] for sphere in spheres.tolist()}
        for prey, catcher in caught.items():
            self._count_catch(self._creatures[catcher], prey.body)
            internal(prey).respawn(heads)
        if self.user_prey:
            self._catch_user_prey(heads)

    def _catch_user_prey(self, heads: list[Vec]) -> None:
        """Catch the user's own prey. A body reappears elsewhere, and a `Point` is untagged."""
        for creature, head, reach in zip(self._creatures, heads, self._reaches.tolist()):
            bodies_in_reach = self._world.overlap_sphere(head, reach)
            for target in self.user_prey.copy():
                body = body_of(target)
                is_point_in_reach = (
                    isinstance(target, Point)
                    and math.dist(head, target.position) < reach + target.radius
                )
                if is_point_in_reach:
                    self._world.untag("prey", target)
                    self.user_prey.remove(target)
                    self._count_catch(creature, target)
                elif body in bodies_in_reach and body not in creature.bodies:
                    bodies_in_reach.remove(body)  # The user may have tagged its links as well.
                    self._respawn_user_body(body, heads)
                    self._count_catch(creature, target)

    def _respawn_user_body(self, body: int, heads: list[Vec]) -> None:
        """Move a body to a random free place, at the same height above the ground."""
        client = self._world.client_id
        position, orientation = bodies.base_pose(client, body)
        space = self._spaces.map_for_height_range(_RESPAWN_MAP_HEIGHT_RANGE)
        x, y, _ = spot = space.random_spot(self._random, _USER_PREY_RESPAWN_CLEARANCE, heads)
        old_ground, new_ground = internal(space).ground_heights_under(np.array([position, spot]))
        building.move(client, body, ((x, y, position[2] + new_ground - old_ground), orientation))

    def _count_catch(self, creature: Creature, target: Target) -> None:
        """Credit a creature with a catch, and make it forget the target that it caught."""
        creature.catches += 1
        self._last_seen_times.pop((creature, target), None)
        if isinstance(creature.controller, Hunter):
            creature.controller.tracker.forget(target)
            # Teammates may be chasing a prey that the catcher itself has not seen.
            internal(creature.controller).blackboard.forget(target)

    def count_new_sightings(self, time: float) -> int:
        """Return how many prey have just come into a creature's view. Call this after each scan."""
        count = 0
        for creature in self._creatures:
            for target in creature.view.seen:
                last_seen_time = self._last_seen_times.get((creature, target), -math.inf)
                count += time - last_seen_time > _TIME_UNSEEN_BEFORE_NEW_SIGHTING + 1e-9
                self._last_seen_times[creature, target] = time
        return count


@kernel
def _spheres_in_reach(
    centers: Floats, radii: Floats, heads: Floats, reaches: Floats
) -> tuple[Ints, Ints]:
    """Return the spheres that a head reaches, and for every sphere the first such head."""
    catchers = np.empty(len(centers), np.int64)
    spheres = np.empty(len(centers), np.int64)
    count = 0
    for sphere in range(len(centers)):
        for head in range(len(heads)):
            offset = vectors.minus(vec_at(centers, sphere, 0), vec_at(heads, head, 0))
            if vectors.norm(offset) < radii[sphere] + reaches[head]:
                catchers[sphere] = head
                spheres[count] = sphere
                count += 1
                break
    return spheres[:count], catchers
