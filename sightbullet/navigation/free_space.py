"""Where there is room to move, measured from a world's colliders or observed by its sensors."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine import bodies, ownership
from sightbullet.engine.client import exclusive
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS
from sightbullet.navigation.maps import distance_field
from sightbullet.navigation.maps.costmap import costmap_for
from sightbullet.navigation.maps.distance_field import DistanceField
from sightbullet.navigation.maps.lattice import Lattice, floors_at, lattice_over
from sightbullet.navigation.maps.observed_cells import ObservedCells
from sightbullet.navigation.maps.regions import ANY_REGION, Regions, nearest_cell, regions_for
from sightbullet.navigation.maps.slopes import over_ground
from sightbullet.navigation.planning import planner
from sightbullet.sensors.image import Image, returns_of_image
from sightbullet.sensors.lidar import Sweep, returns_of_sweep
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Singles
from sightbullet.world.ground import steepness_for
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import Members, Selector
from sightbullet.world.world import World, client_of, model_of

# For a plan and for a volume: a cell in metres, and the largest area or volume that it is for.
_DEFAULT_CELLS = {
    True: [(0.05, 10_000), (0.1, math.inf)],
    False: [(0.025, 30), (0.05, 240), (0.1, math.inf)],
}
_NO_FLOORS = np.empty((0, 0), np.float32)
_RADII_KEPT = 8


class _Maps:
    """All that follows from the solid cells, each made when it is first needed."""

    def __init__(
        self, make_field: Callable[[], DistanceField], floors: Singles, eye_height: float
    ) -> None:
        self._make_field, self.floors, self.eye_height = make_field, floors, eye_height
        self.regions: dict[float, Regions] = {}

    @cached_property
    def field(self) -> DistanceField:
        return self._make_field()

    @cached_property
    def lattice(self) -> Lattice:
        return lattice_over(self.field, self.floors, self.eye_height)


class FreeSpace:
    """The distance to the nearest of some `obstacles`, anywhere within `bounds`.

    `obstacles` are as for `Sight`, but None means every body whose base is fixed, except chains.
    `bounds` is (x0, y0, z0, x1, y1, z1) in metres, and its sides count as obstacles. With
    `level=True` it is a floor plan, in which anything between z0 and z1 is solid; otherwise it
    is a volume. `cell` is 0.05 m for a plan of up to 10,000 square metres, and 0.025 m or 0.05 m
    for a volume of up to 30 or 240 cubic metres. Otherwise it is 0.1 m.

    On a plan with `ground`, a selection as for obstacles, z0 and z1 are heights above that. Where
    there is none, or a slope of more than `max_slope_deg`, or a step of more than `max_step`
    metres, is an obstacle too.
    """

    _observed: ObservedCells | None

    def __init__(
        self,
        world: World,
        obstacles: Selector | None,
        bounds: ArrayLike,
        level: bool = True,
        cell: float | None = None,
        *,
        ground: Selector | None = None,
        max_slope_deg: float = 30,
        max_step: float = 0.1,
    ) -> None:
        checks.instance("world", world, World)
        checks.instance("level", level, bool)
        self._obstacles = None if obstacles is None else Members(world, "obstacles", obstacles)
        self._world, self._observed = world, None
        self._ground = None if ground is None else Members(world, "ground", ground)
        if self._ground and not level:
            raise invalid(
                "ground", ground, "None for a volume, in which it is one of the obstacles"
            )
        self._lay_out(bounds, level, cell)
        self._steepness = (
            steepness_for(max_slope_deg, max_step, self._cell) if self._ground else None
        )
        self.measure()

    @classmethod
    def unknown(cls, bounds: ArrayLike, cell: float | None = None) -> "FreeSpace":
        """A floor plan that has measured nothing, for `observe` to fill in.

        Until then everything counts as free. z0 is the height of the floor, or a little above it.
        """
        space = cls.__new__(cls)
        space._lay_out(bounds, True, cell)
        space._observed = ObservedCells(space._low, space._high, space._cell, space._shape)
        space._take(space._observed.solid())
        return space

    def _lay_out(self, bounds: ArrayLike, level: bool, cell: float | None) -> None:
        self._level, (self._low, self._high) = level, checks.bounds(bounds)
        x, y, z = np.subtract(self._high, self._low).tolist()
        default = next(cell for cell, most in _DEFAULT_CELLS[level] if x * y * (level or z) <= most)
        self._cell = default if cell is None else checks.number("cell", cell, 0.001, MAX_DISTANCE)
        sides = x, y, self._cell if level else z
        self._shape = tuple(math.ceil(side / self._cell - 1e-9) or 1 for side in sides)
        if math.prod(self._shape) > MAX_FREE_SPACE_CELLS:
            allowed = f"at most {MAX_FREE_SPACE_CELLS:,}: give smaller bounds or a larger cell"
            raise invalid("the number of cells", math.prod(self._shape), allowed)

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
        if self._observed:
            raise InvalidValueError("a FreeSpace.unknown has no world to measure; use observe")
        obstacles = self._obstacles or Members(self._world, "obstacles", _walls(self._world))
        model_of(self._world).require_located(client_of(self._world), obstacles.current().bodies)
        scene, _ = SceneReader(self._world, "collision", obstacles=obstacles).read([])
        height, floors = self._high[2] - self._low[2] if self._level else self._cell, _NO_FLOORS
        low, sides = np.array(self._low), np.array([self._cell, self._cell, height])
        if self._ground and self._steepness:
            ground = SceneReader(self._world, "collision", obstacles=self._ground).read([])[0]
            solid, floors = over_ground(scene, ground, low, sides, self._shape, self._steepness)
        else:
            solid = occupied_cells(scene.obstacles, low, sides, self._shape)
        if solid.all():
            remedy = "some ground that is not too steep" if self._ground else "z0 above the floor"
            allowed = f"ones that hold some free space, with {remedy}"
            raise invalid("bounds", self.bounds, allowed)
        self._take(solid, floors)

    def observe(self, reading: Sweep | Image) -> None:
        """Mark what a lidar's `Sweep` or a camera's `Image` hit, and clear what it saw through.

        It is for a `FreeSpace.unknown`. The sensor's own robot is left out.
        """
        checks.instance("reading", reading, Sweep, Image)
        if not self._observed:
            raise InvalidValueError("only a FreeSpace.unknown can observe; this one can measure")
        if self._observed.observe(
            returns_of_sweep(reading) if isinstance(reading, Sweep) else returns_of_image(reading)
        ):
            self._take(self._observed.solid())

    @property
    def known(self) -> Bools:
        """(y, x), or (z, y, x) in a volume: whether each cell has been measured or observed."""
        if self._observed:
            return self._observed.known.T.copy()
        return np.ones(self._shape[: 2 if self._level else 3][::-1], bool)

    def _take(self, solid: Bools, floors: Singles = _NO_FLOORS) -> None:
        self._maps = _Maps(
            partial(
                distance_field.from_cells, solid, self._low, self._high, self._cell, self._level
            ),
            floors,
            (max(self._low[2], 0) + self._high[2]) / 2,
        )

    def clearance(self, points: ArrayLike) -> Floats:
        """For `points` (..., 3), or (..., 2) on a plan: metres to the nearest obstacle, or 0."""
        try:
            places = np.array(points, float)
            if self._level and places.shape[-1] == 2:
                places = np.concatenate([places, np.zeros_like(places[..., :1])], axis=-1)
            if places.shape[-1] == 3 and np.isfinite(places).all():
                rows = np.ascontiguousarray(places.reshape(-1, 3))
                return distance_field.clearances(field_of(self), rows).reshape(places.shape[:-1])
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
        costmap = costmap_for(field_of(self), size, wanted)
        ends = flattened(self, first), flattened(self, last)
        points = planner.route(costmap, regions_of(self, size), *ends)
        if self._level:
            points[:, 2] = (
                first[2] + floors_under(self, points) - floors_under(self, np.array([first]))
            )
        return points

    def random_spot(
        self, random: np.random.Generator, room: float = 0.5, away_from: ArrayLike = ()
    ) -> Vec:
        """A place with `room` metres about it, far from the points `away_from`, if possible."""
        checks.instance("random", random, np.random.Generator)
        spots = random.uniform(self._low, self._high, (200, 3))
        others = checks.points("away_from", away_from)
        if self._level:
            spots[:, 2] = (self._low[2] + self._high[2]) / 2 + floors_under(self, spots)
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
    return space._maps.field


def lattice_of(space: FreeSpace) -> Lattice:
    return space._maps.lattice


def floors_under(space: FreeSpace, points: Floats) -> Floats:
    """The height of the ground under `points` (n, 3), interpolated. It is 0 with no ground."""
    floors = space._maps.floors
    return floors_at(field_of(space), floors, points) if len(floors) else np.zeros(len(points))


def known_cells(space: FreeSpace) -> Bools | None:
    """(x, y), or None if the whole of it is measured."""
    return space._observed.known if space._observed else None


def regions_of(space: FreeSpace, radius: float) -> Regions:
    known = space._maps.regions
    if radius not in known:
        if len(known) == _RADII_KEPT:
            known.clear()
        known[radius] = regions_for(field_of(space), radius)
    return known[radius]


def standing_room(space: FreeSpace, radius: float, position: Vec) -> Bools:
    """Whether a robot that is at a position can get to each point of the lattice."""
    labels = regions_of(space, radius).labels
    first = nearest_cell(field_of(space), labels, position, ANY_REGION)
    fits: Bools = labels[lattice_of(space).fine_cells] == (labels[first] if first >= 0 else -1)
    return fits


def distance_in(space: FreeSpace, start: Vec, end: Vec) -> float:
    """In a straight line. On a floor plan, heights are ignored."""
    return math.dist(flattened(space, start), flattened(space, end))


def flattened(space: FreeSpace, point: Vec) -> Vec:
    """Heights mean nothing on a floor plan, so planning and following make them all 0."""
    return (point[0], point[1], 0.0) if space._level else point


def place_in(space: FreeSpace, name: str, value: Any) -> Vec:
    """On a plan, (x, y) will do."""
    if space.level and hasattr(value, "__len__") and len(value) == 2:
        x, y = checks.numbers(name, value, 2)
        return x, y, (space._low[2] + space._high[2]) / 2
    return checks.vector(name, value)
