"""Where there is room to move, measured from a world's colliders."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine import bodies, ownership
from sightbullet.engine.client import exclusive
from sightbullet.errors import invalid
from sightbullet.geometry import checks
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS
from sightbullet.navigation import distance_field, planner
from sightbullet.navigation.costmap import costmap_for
from sightbullet.navigation.distance_field import DistanceField
from sightbullet.navigation.regions import Regions, regions_for
from sightbullet.world.members import Members, Selector
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.reader import SceneReader
from sightbullet.world.world import World, client_of, model_of

_FINE, _COARSE = 0.05, 0.1  # the default cells, in metres
_LARGEST_FINE_AREA = 10_000  # square metres
_RADII_KEPT = 8


class FreeSpace:
    """The distance to the nearest of some `obstacles`, anywhere within `bounds`.

    `obstacles` are as for `Sight`, but None means every body whose base is fixed, except chains.
    `bounds` is (x0, y0, z0, x1, y1, z1) in metres, and its sides count as obstacles. With
    `level=True` it is a floor plan, in which anything between z0 and z1 is solid; otherwise it
    is a volume. `cell` is 0.05 m for a plan of up to 10,000 square metres, and else 0.1 m.
    """

    def __init__(
        self,
        world: World,
        obstacles: Selector | None,
        bounds: ArrayLike,
        level: bool = True,
        cell: float | None = None,
    ) -> None:
        checks.instance("world", world, World)
        checks.instance("level", level, bool)
        self._obstacles = None if obstacles is None else Members(world, "obstacles", obstacles)
        self._world, self._level, (self._low, self._high) = world, level, checks.bounds(bounds)
        x, y, z = np.subtract(self._high, self._low).tolist()
        default = _FINE if level and x * y <= _LARGEST_FINE_AREA else _COARSE
        self._cell = default if cell is None else checks.number("cell", cell, 0.001, MAX_DISTANCE)
        sides = x, y, self._cell if level else z
        self._shape = tuple(math.ceil(side / self._cell - 1e-9) or 1 for side in sides)
        if math.prod(self._shape) > MAX_FREE_SPACE_CELLS:
            allowed = f"at most {MAX_FREE_SPACE_CELLS:,}: give smaller bounds or a larger cell"
            raise invalid("the number of cells", math.prod(self._shape), allowed)
        self.measure()

    @property
    def bounds(self) -> tuple[float, ...]:
        """(x0, y0, z0, x1, y1, z1) in metres."""
        return self._low + self._high

    @property
    def level(self) -> bool:
        """Whether it is a floor plan rather than a volume."""
        return self._level

    @property
    def cell(self) -> float:
        """The side of a cell in metres, to within which every distance is right."""
        return self._cell

    @exclusive
    def measure(self) -> None:
        """Measure the obstacles as they stand now. Call it when they have moved or changed."""
        obstacles = self._obstacles or Members(self._world, "obstacles", _walls(self._world))
        model_of(self._world).require_located(client_of(self._world), obstacles.current().bodies)
        scene, _ = SceneReader(self._world, "collision", obstacles=obstacles).read([])
        height = self._high[2] - self._low[2] if self._level else self._cell
        sides = np.array([self._cell, self._cell, height])
        solid = occupied_cells(scene.obstacles, np.array(self._low), sides, self._shape)
        if solid.all():
            allowed = "ones that hold some free space; z0 has to be above the floor"
            raise invalid("bounds", self.bounds, allowed)
        self._field = distance_field.from_cells(
            solid, self._low, self._high, self._cell, self._level
        )
        self._regions: dict[float, Regions] = {}

    def clearance(self, points: ArrayLike) -> Floats:
        """For `points` (..., 3), or (..., 2) on a plan: metres to the nearest obstacle, or 0."""
        try:
            places = np.array(points, float)
            if self._level and places.shape[-1] == 2:
                places = np.concatenate([places, np.zeros_like(places[..., :1])], axis=-1)
            if places.shape[-1] == 3 and np.isfinite(places).all():
                rows = np.ascontiguousarray(places.reshape(-1, 3))
                return distance_field.clearances(self._field, rows).reshape(places.shape[:-1])
        except (TypeError, ValueError, IndexError):
            pass
        raise invalid(
            "points", points, f"finite numbers of shape (..., 3){' or (..., 2)' * self._level}"
        )

    def route(
        self, start: ArrayLike, goal: ArrayLike, radius: float, margin: float | None = None
    ) -> Floats:
        """Points (n, 3) from near `start` to as near `goal` as a body of `radius` metres can get.

        Where it can, it keeps `margin` metres from obstacles, by default twice the radius.
        """
        size = checks.positive("radius", radius)
        wanted = 2 * size if margin is None else checks.positive("margin", margin)
        first, last = place_in(self, "start", start), place_in(self, "goal", goal)
        costmap = costmap_for(self._field, size, wanted)
        ends = flattened(self, first), flattened(self, last)
        points = planner.route(costmap, regions_of(self, size), *ends)
        if self._level:
            points[:, 2] = first[2]
        return points

    def random_spot(
        self, random: np.random.Generator, room: float = 0.5, away_from: ArrayLike = ()
    ) -> Vec:
        """A place with `room` metres about it, far from the points `away_from`, if possible."""
        checks.instance("random", random, np.random.Generator)
        spots = random.uniform(self._low, self._high, (200, 3))
        others = checks.points("away_from", away_from)
        if self._level:
            spots[:, 2] = (self._low[2] + self._high[2]) / 2
        merit = 100 * np.minimum(self.clearance(spots), checks.positive("room", room))
        if len(others):
            merit += np.minimum(np.linalg.norm(spots[:, None] - others, axis=2).min(1), 5)
        spot: Vec = tuple(spots[merit.argmax()].tolist())
        return spot


def _walls(world: World) -> list[int]:
    client = client_of(world)
    fixed = (body for body in bodies.all_ids(client.id) if not bodies.base_mass(client.id, body))
    return [body for body in fixed if not ownership.is_chain(client, body)]


def field_of(space: FreeSpace) -> DistanceField:
    return space._field


def regions_of(space: FreeSpace, radius: float) -> Regions:
    if radius not in space._regions:
        if len(space._regions) == _RADII_KEPT:
            space._regions.clear()
        space._regions[radius] = regions_for(space._field, radius)
    return space._regions[radius]


def flattened(space: FreeSpace, point: Vec) -> Vec:
    """Heights mean nothing on a floor plan, so planning and following make them all 0."""
    return (point[0], point[1], 0.0) if space._level else point


def place_in(space: FreeSpace, name: str, value: Any) -> Vec:
    """On a plan, (x, y) will do."""
    if space.level and hasattr(value, "__len__") and len(value) == 2:
        x, y = checks.numbers(name, value, 2)
        return x, y, (space._low[2] + space._high[2]) / 2
    return checks.vector(name, value)
