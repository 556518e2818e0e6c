"""The maps that a scene's creatures and prey navigate by, and the obstacles on those maps."""

from collections.abc import Sequence

from sightbullet.engine import bodies
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.scene import schema
from sightbullet.world.targets import Target, body_of
from sightbullet.world.world import World

FIXED_OBSTACLE_LAYER = "sightbullet.fixed"  # the obstacles that have no mass
GROUND_LAYER = "sightbullet.ground"  # the layer of uneven ground; empty if there is only the floor

_MIN_3D_MAP_CELL_SIZE = 0.1  # metres: the cell size of a 3D map, unless the arena is large
_MAX_3D_MAP_CELLS = 2_000_000  # A large arena gets larger cells, to keep its 3D map to about this.


class FreeSpaceCache:
    """The scene's `FreeSpace` maps: one for each range of heights that an animal occupies.

    The maps are kept across a reset, since a reset rebuilds the same walls.
    """

    def __init__(self, world: World, arena: schema.Arena) -> None:
        self._world = world
        self._arena = arena
        self._spaces: dict[tuple[float, float] | None, FreeSpace] = {}
        # Each fixed obstacle and its AABB, as they were when the maps were last measured.
        self._mapped_obstacles: list[object] = []

    def remeasure_if_obstacles_changed(self) -> list[int]:
        """Measure the maps again if a fixed obstacle has been added, removed or moved.

        Returns:
            The body ids of the movable obstacles. These have mass, and are left off the maps.
        """
        client = self._world.client_id
        existing = [
            obstacle
            for obstacle in self._world.members("obstacles")
            if bodies.link_count(client, body_of(obstacle)) is not None
        ]
        masses = {obstacle: bodies.base_mass(client, body_of(obstacle)) for obstacle in existing}
        fixed = [obstacle for obstacle in existing if not masses[obstacle]]
        fixed_with_aabbs: list[object] = [
            (obstacle, bodies.link_aabb(client, body_of(obstacle), -1)) for obstacle in fixed
        ]
        if fixed_with_aabbs != self._mapped_obstacles:
            set_layer_members(self._world, FIXED_OBSTACLE_LAYER, fixed)
            self._mapped_obstacles = fixed_with_aabbs
            for space in self._spaces.values():
                space.measure()
        return [body_of(obstacle) for obstacle in existing if masses[obstacle]]

    def map_for_height_range(self, heights: tuple[float, float] | None) -> FreeSpace:
        """Return the 2D map of the obstacles between two heights, or the 3D map if given None."""
        if heights not in self._spaces:
            width, depth = self._arena.size
            low, high = heights or (0, self._arena.height)
            bounds = -width / 2, -depth / 2, low, width / 2, depth / 2, high
            if heights:
                ground = ground_layer_name(self._world)
                space = FreeSpace(
                    self._world, FIXED_OBSTACLE_LAYER, bounds, level=True, ground=ground
                )
            else:
                volume = width * depth * high
                cell = max(_MIN_3D_MAP_CELL_SIZE, (volume / _MAX_3D_MAP_CELLS) ** (1 / 3))
                space = FreeSpace(self._world, FIXED_OBSTACLE_LAYER, bounds, level=False, cell=cell)
            self._spaces[heights] = space
        return self._spaces[heights]


def ground_layer_name(world: World) -> str | None:
    """Return the name of the ground's layer, or None if the scene has no uneven ground."""
    return GROUND_LAYER if world.members(GROUND_LAYER) else None


def set_layer_members(world: World, layer: str, members: Sequence[Target]) -> None:
    """Replace all the members of a layer, and create the layer if it does not exist."""
    world.tag(layer)
    world.untag(layer, *world.members(layer))
    world.tag(layer, *members)
