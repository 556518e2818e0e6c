"""Where there is room to move, measured from a world's colliders or observed by its sensors."""

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine import bodies, ownership
from sightbullet.engine.client import engine_locked
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps import distance_field
from sightbullet.navigation.maps.costmap import costmap_for
from sightbullet.navigation.maps.observed_cells import ObservedCells
from sightbullet.navigation.maps.slopes import over_ground
from sightbullet.navigation.maps.space_maps import NO_FLOORS, SpaceMaps
from sightbullet.navigation.planning import planner
from sightbullet.sensors.image import Image
from sightbullet.sensors.lidar import Sweep, SweepRays
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade, internal
from sightbullet.world.ground import steepness_for
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import LiveSelection, Selector
from sightbullet.world.world import World


class FreeSpace(Facade[SpaceMaps]):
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
        self._obstacles = (
            None if obstacles is None else LiveSelection(world, "obstacles", obstacles)
        )
        self._world = world
        self._ground = None if ground is None else LiveSelection(world, "ground", ground)
        if self._ground and not level:
            raise invalid(
                "ground", ground, "None for a volume, in which it is one of the obstacles"
            )
        self._internal = SpaceMaps(bounds, level, cell)
        self._steepness = (
            steepness_for(max_slope_deg, max_step, self._internal.cell) if self._ground else None
        )
        self.measure()

    @classmethod
    def unknown(cls, bounds: ArrayLike, cell: float | None = None) -> "FreeSpace":
        """A floor plan that has measured nothing, for `observe` to fill in.

        Until then everything counts as free. z0 is the height of the floor, or a little above it.
        """
        space = cls.__new__(cls)
        maps = space._internal = SpaceMaps(bounds, True, cell)
        maps.observed = ObservedCells(maps.low, maps.high, maps.cell, maps.shape)
        maps.set_solid(maps.observed.solid())
        return space

    @property
    def bounds(self) -> tuple[float, ...]:
        """(x0, y0, z0, x1, y1, z1) in metres."""
        return self._internal.low + self._internal.high

    @property
    def level(self) -> bool:
        """Whether it is a floor plan rather than a volume."""
        return self._internal.is_level

    @property
    def cell(self) -> float:
        """The side of a cell in metres, to within which every distance is right."""
        return self._internal.cell

    @engine_locked
    def measure(self) -> None:
        """Measure the obstacles as they stand now. Call it when they have moved or changed."""
        if self._internal.observed:
            raise InvalidValueError("a FreeSpace.unknown has no world to measure; use observe")
        obstacles = self._obstacles or LiveSelection(self._world, "obstacles", _walls(self._world))
        internal(self._world).model.require_located(
            internal(self._world).client(), obstacles.current().bodies
        )
        scene, _ = SceneReader(self._world, "collision", obstacles=obstacles).read([])
        height, floors = (
            self._internal.high[2] - self._internal.low[2]
            if self._internal.is_level
            else self._internal.cell,
            NO_FLOORS,
        )
        low, sides = (
            np.array(self._internal.low),
            np.array([self._internal.cell, self._internal.cell, height]),
        )
        if self._ground and self._steepness:
            ground = SceneReader(self._world, "collision", obstacles=self._ground).read([])[0]
            solid, floors = over_ground(
                scene, ground, low, sides, self._internal.shape, self._steepness
            )
        else:
            solid = occupied_cells(scene.obstacles, low, sides, self._internal.shape)
        if solid.all():
            remedy = "some ground that is not too steep" if self._ground else "z0 above the floor"
            allowed = f"ones that hold some free space, with {remedy}"
            raise invalid("bounds", self.bounds, allowed)
        self._internal.set_solid(solid, floors)

    def observe(self, reading: Sweep | Image) -> None:
        """Mark what a lidar's `Sweep` or a camera's `Image` hit, and clear what it saw through.

        It is for a `FreeSpace.unknown`. The sensor's own robot is left out.
        """
        checks.instance("reading", reading, Sweep, Image)
        if not self._internal.observed:
            raise InvalidValueError("only a FreeSpace.unknown can observe; this one can measure")
        source: Facade[SweepRays | RenderedImage] = reading
        if self._internal.observed.observe(internal(source).returns()):
            self._internal.set_solid(self._internal.observed.solid())

    @property
    def known(self) -> Bools:
        """(y, x), or (z, y, x) in a volume: whether each cell has been measured or observed."""
        if self._internal.observed:
            return self._internal.observed.known.T.copy()
        return np.ones(self._internal.shape[: 2 if self._internal.is_level else 3][::-1], bool)

    def clearance(self, points: ArrayLike) -> Floats:
        """For `points` (..., 3), or (..., 2) on a plan: metres to the nearest obstacle, or 0."""
        places = checks.array("points", points, (..., "n"))
        if self.level and places.shape[-1] == 2:
            places = np.concatenate([places, np.zeros_like(places[..., :1])], axis=-1)
        if places.shape[-1] != 3:
            allowed = "(..., 3) or (..., 2)" if self.level else "(..., 3)"
            raise invalid("points", points, f"finite numbers of shape {allowed}")
        found = distance_field.clearances(self._internal.field, places.reshape(-1, 3))
        return found.reshape(places.shape[:-1])

    def route(
        self, start: ArrayLike, goal: ArrayLike, radius: float, margin: float | None = None
    ) -> Floats:
        """Points (n, 3) from near `start` to as near `goal` as a body of `radius` metres can get.

        Where it can, it keeps `margin` metres from obstacles, by default twice the radius.
        """
        size = checks.positive("radius", radius)
        wanted = 2 * size if margin is None else checks.positive("margin", margin)
        first, last = (
            self._internal.checked_point("start", start),
            self._internal.checked_point("goal", goal),
        )
        costmap = costmap_for(self._internal.field, size, wanted)
        ends = self._internal.flattened(first), self._internal.flattened(last)
        points = planner.route(costmap, self._internal.regions(size), *ends)
        if self._internal.is_level:
            points[:, 2] = (
                first[2]
                + self._internal.floors_under(points)
                - self._internal.floors_under(np.array([first]))
            )
        return points

    def random_spot(
        self, random: np.random.Generator, room: float = 0.5, away_from: ArrayLike = ()
    ) -> Vec:
        """A place with `room` metres about it, far from the points `away_from`, if possible."""
        checks.instance("random", random, np.random.Generator)
        spots = random.uniform(self._internal.low, self._internal.high, (200, 3))
        others = checks.array("away_from", away_from, ("n", 3))
        if self._internal.is_level:
            spots[:, 2] = (
                self._internal.low[2] + self._internal.high[2]
            ) / 2 + self._internal.floors_under(spots)
        merit = 100 * np.minimum(self.clearance(spots), checks.positive("room", room))
        if len(others):
            merit += np.minimum(np.linalg.norm(spots[:, None] - others, axis=2).min(1), 5)
        spot: Vec = tuple(spots[merit.argmax()].tolist())
        return spot


def _walls(world: World) -> list[int]:
    client = internal(world).client()
    fixed = (body for body in bodies.all_ids(client.id) if not bodies.base_mass(client.id, body))
    return [body for body in fixed if not ownership.is_chain(client, body)]
