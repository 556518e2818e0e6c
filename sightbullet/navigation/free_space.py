"""The map of free space: measured from colliders, built from sensor readings, or loaded."""

import os
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine import ownership
from sightbullet.engine.client import engine_locked
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.maps import distance_field, ros_maps
from sightbullet.navigation.maps.costmap import make_costmap
from sightbullet.navigation.maps.observed_cells import ObservedCells
from sightbullet.navigation.maps.slopes import Terrain, occupancy_over_ground
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.planning import planner
from sightbullet.navigation.robot.footprint import disc_footprint
from sightbullet.sensors.image import Image
from sightbullet.sensors.lidar import Sweep, SweepRays
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade, internal
from sightbullet.world.ground import Ground, steepness_limits
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import LiveSelection, Selector
from sightbullet.world.world import World

_RANDOM_SPOT_CANDIDATES = 200  # `random_spot` returns the best of this many random points.
# In scoring a random point, clearance from obstacles far outweighs distance from avoided points.
_RANDOM_SPOT_CLEARANCE_WEIGHT = 100
# A random point scores no higher for being farther from the avoided points than this many metres,
# or than this share of the candidates. Otherwise the emptiest corner of a crowd would always win.
_AMPLE_DISTANCE_FROM_AVOIDED_POINTS = 5
_AMPLE_DISTANCE_QUANTILE = 0.7


class FreeSpace(Facade[SpaceMaps]):
    """A grid map that gives the distance to the nearest obstacle, anywhere within its bounds.

    The map is measured from the world's colliders on construction. To build a map from sensor
    readings instead, use `FreeSpace.unknown`. For a finished map, use `load` or `from_grid`.

    Args:
        world: The world whose colliders are measured.
        obstacles: A layer name, or a list of layer names, body ids and `Link`s. None means every
            body whose base is fixed, except chains.
        bounds: The mapped box, (x0, y0, z0, x1, y1, z1) in metres. Its sides count as obstacles.
        level: True for a 2D floor plan, in which anything between the heights z0 and z1 is an
            obstacle. False for a 3D volume.
        cell: The side of a cell in metres. None chooses by size: 0.05 m for a floor plan of up to
            10,000 square metres, 0.025 m for a volume of up to 30 cubic metres, 0.05 m for a volume
            of up to 240 cubic metres, and 0.1 m for anything larger.
        ground: The uneven ground that a floor plan lies on, selected in the same way as
            `obstacles`. z0 and z1 are then heights above the ground, and a place with no ground is
            an obstacle. None means a flat floor. For a volume, this must be None.
        max_slope_deg: With `ground`, a slope steeper than this many degrees is an obstacle.
        max_step: With `ground`, a step or drop of more than this many metres is an obstacle.
    """

    _sensed: ObservedCells | None = None  # None for a map that is measured from colliders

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
            steepness_limits(max_slope_deg, max_step, self._internal.cell) if self._ground else None
        )
        self.measure()

    @classmethod
    def unknown(cls, bounds: ArrayLike, cell: float | None = None) -> "FreeSpace":
        """Create an empty floor plan, to be filled in from sensor readings by `observe`.

        Cells that have not been observed count as free, until `allow_unknown` is set to False.

        Args:
            bounds: The mapped box, (x0, y0, z0, x1, y1, z1) in metres. z0 should be the height of
                the floor, or a little above the floor.
            cell: The side of a cell in metres. None means 0.05 m for up to 10,000 square metres,
                and 0.1 m for a larger area.
        """
        maps = SpaceMaps(bounds, is_level=True, cell=cell)
        maps.allow_unknown = True
        nothing = np.zeros(maps.grid.shape, bool)
        return cls._without_world(maps, occupied=nothing, known=nothing)

    @classmethod
    def from_grid(
        cls, occupied: ArrayLike, origin: ArrayLike, cell: float, known: ArrayLike | None = None
    ) -> "FreeSpace":
        """Create a floor plan from an occupancy grid. Its z0 and z1 are 0 and 1 m.

        Args:
            occupied: Whether each cell holds an obstacle, as booleans indexed by (y, x).
            origin: The (x, y) of the minimum corner of cell (0, 0), in metres.
            cell: The side of a cell in metres.
            known: Whether each cell is known, in the same shape. None means that every cell is.
                Unknown cells count as solid, until `allow_unknown` is set to True.
        """
        is_occupied = _checked_mask("occupied", occupied)
        is_known = np.ones_like(is_occupied) if known is None else _checked_mask("known", known)
        if is_known.shape != is_occupied.shape:
            raise invalid("the shape of known", is_known.shape, f"{is_occupied.shape}")
        corner, size = checks.numbers("origin", origin, 2), checks.positive("cell", cell)
        return cls._from_file_contents(
            ros_maps.MapFile(is_occupied, is_known, corner, size, ros_maps.DEFAULT_HEIGHTS)
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "FreeSpace":
        """Load a floor plan in the format of ROS's map_server.

        Unknown cells count as solid, until `allow_unknown` is set to True.

        Args:
            path: The map's YAML file, which names a PGM or PNG image.
        """
        return cls._from_file_contents(ros_maps.read_map(path))

    @classmethod
    def _from_file_contents(cls, contents: ros_maps.MapFile) -> "FreeSpace":
        occupied, known, (x, y), cell, (z0, z1) = contents
        rows, columns = occupied.shape
        maps = SpaceMaps((x, y, z0, x + columns * cell, y + rows * cell, z1), True, cell)
        return cls._without_world(maps, occupied.T[..., None].copy(), known.T[..., None].copy())

    @classmethod
    def _without_world(cls, maps: SpaceMaps, occupied: Bools, known: Bools) -> "FreeSpace":
        space = cls.__new__(cls)  # Skip `__init__`, which needs a world to measure.
        space._internal = maps
        space._sensed = ObservedCells(maps.grid, occupied, known)
        maps.set_occupancy(occupied, space._sensed.known)
        return space

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save a floor plan in the format of ROS's map_server. The ground's heights are left out.

        Args:
            path: The YAML file to write. The image goes beside it, with the suffix ".pgm".
        """
        maps = self._internal
        if not maps.is_level:
            raise InvalidValueError("only a floor plan can be saved; this FreeSpace is a volume")
        heights = maps.low[2], maps.high[2]
        occupied = maps.occupied[..., 0].T
        ros_maps.write_map(
            path, ros_maps.MapFile(occupied, self.known, maps.low[:2], maps.cell, heights)
        )

    @property
    def allow_unknown(self) -> bool:
        """Whether unknown cells count as free. If False, they are solid, for `clearance` too."""
        return self._internal.allow_unknown

    @allow_unknown.setter
    def allow_unknown(self, is_allowed: bool) -> None:
        checks.instance("allow_unknown", is_allowed, bool)
        maps = self._internal
        maps.allow_unknown = is_allowed
        if maps.known is not None:
            maps.set_occupancy(maps.occupied, maps.known)

    @property
    def bounds(self) -> tuple[float, ...]:
        """The mapped box, (x0, y0, z0, x1, y1, z1) in metres."""
        return self._internal.low + self._internal.high

    @property
    def level(self) -> bool:
        """True for a 2D floor plan, and False for a 3D volume."""
        return self._internal.is_level

    @property
    def cell(self) -> float:
        """The side of a cell in metres. Every distance in the map is accurate to within a cell."""
        return self._internal.cell

    @engine_locked
    def measure(self) -> None:
        """Rebuild the map from the world's colliders. Call this after obstacles move or change."""
        maps = self._internal
        if self._sensed:
            raise InvalidValueError("this FreeSpace has no world to measure; use observe")
        obstacles = self._obstacles or LiveSelection(
            self._world,
            "obstacles",
            ownership.fixed_bodies_except_chains(internal(self._world).client()),
        )
        internal(self._world).model.require_no_hidden_links(
            internal(self._world).client(), obstacles.current().bodies
        )
        reader = SceneReader(self._world, "collision", obstacles=obstacles)
        scene, _ = reader.read([])

        grid, terrain = maps.grid, None
        if self._ground and self._steepness:
            ground = Ground(self._world, self._ground)
            occupied, heights = occupancy_over_ground(scene, ground, grid, self._steepness)
            ground_reader = SceneReader(self._world, "collision", obstacles=self._ground)
            terrain = Terrain(heights, ground, [ground_reader, reader])
        else:
            occupied = occupied_cells(
                scene.obstacles, np.array(grid.low), np.array(grid.cell_size), grid.shape
            )
        if occupied.all():
            remedy = "some ground that is not too steep" if self._ground else "z0 above the floor"
            allowed = f"ones that hold some free space, with {remedy}"
            raise invalid("bounds", self.bounds, allowed)
        maps.terrain = terrain
        maps.set_occupancy(occupied)

    def observe(self, reading: Sweep | Image) -> None:
        """Add the evidence of one sensor reading to a map that was not measured from colliders.

        Hits make cells solid, and rays that pass through those hits' places free the cells again.
        One ray alone does neither. Hits on the sensor's own robot are ignored, and the obstacles
        of a map that was loaded or given are never cleared.

        Args:
            reading: A lidar's `Sweep` or a camera's `Image`.
        """
        checks.instance("reading", reading, Sweep, Image)
        if not self._sensed:
            raise InvalidValueError(
                "only a FreeSpace.unknown, or a loaded or given map, can observe; "
                "this one can measure"
            )
        source: Facade[SweepRays | RenderedImage] = reading
        self._sensed.observe(internal(source).range_returns())
        self._internal.set_occupancy(self._sensed.occupied(), self._internal.known)

    @property
    def known(self) -> Bools:
        """Whether each cell has been measured or observed, indexed by (y, x) or (z, y, x)."""
        maps = self._internal
        known = np.ones(maps.grid.shape, bool) if maps.known is None else maps.known | maps.occupied
        return (known[..., 0] if maps.is_level else known).T.copy()

    def clearance(self, points: ArrayLike) -> Floats:
        """Return the distance in metres from each point to the nearest obstacle.

        Args:
            points: Positions of shape (..., 3). A floor plan ignores heights, and also accepts the
                shape (..., 2).

        Returns:
            One distance for each point, which is 0 inside an obstacle or outside the bounds.
        """
        positions = checks.array("points", points, (..., "n"))
        if self.level and positions.shape[-1] == 2:
            positions = np.concatenate([positions, np.zeros_like(positions[..., :1])], axis=-1)
        if positions.shape[-1] != 3:
            allowed = "(..., 3) or (..., 2)" if self.level else "(..., 3)"
            raise invalid("points", points, f"finite numbers of shape {allowed}")
        distances = distance_field.clearances_at(self._internal.field, positions.reshape(-1, 3))
        return distances.reshape(positions.shape[:-1])

    def route(
        self, start: ArrayLike, goal: ArrayLike, radius: float, margin: float | None = None
    ) -> Floats:
        """Plan a collision-free path for a round body that can move in any direction.

        Args:
            start: The start point, (x, y, z), or (x, y) on a floor plan.
            goal: The goal point, in the same form.
            radius: The body's radius in metres.
            margin: The preferred distance in metres from the path to obstacles, which is kept
                wherever there is room. None means twice the radius.

        Returns:
            Evenly spaced points (n, 3), from near `start` to as near `goal` as the body can get.
            On a floor plan, the points keep the start's height above the ground.
        """
        maps = self._internal
        radius = checks.positive("radius", radius)
        margin = 2 * radius if margin is None else checks.number("margin", margin, 0, MAX_DISTANCE)
        start_point = maps.checked_point("start", start)
        goal_point = maps.checked_point("goal", goal)
        costmap = make_costmap(maps.field, disc_footprint(radius), margin)
        points = planner.route(
            costmap, maps.regions(radius), maps.flattened(start_point), maps.flattened(goal_point)
        )
        if maps.is_level:
            ground_at_start = maps.ground_heights_under(np.array([start_point]))
            points[:, 2] = start_point[2] + maps.ground_heights_under(points) - ground_at_start
        return points

    def random_spot(
        self, random: np.random.Generator, room: float = 0.5, away_from: ArrayLike = ()
    ) -> Vec:
        """Pick a random position, preferring one that is clear of obstacles and of given points.

        Args:
            random: The random number generator to draw from.
            room: The desired distance to the nearest obstacle, in metres.
            away_from: Points (n, 3) to stay away from.

        Returns:
            The best (x, y, z) of a batch of random candidates, which in a crowded map may have less
            room than desired. On a floor plan, the height is midway between z0 and z1.
        """
        checks.instance("random", random, np.random.Generator)
        maps = self._internal
        candidates = random.uniform(maps.low, maps.high, (_RANDOM_SPOT_CANDIDATES, 3))
        avoided_points = checks.array("away_from", away_from, ("n", 3))
        if maps.is_level:
            candidates[:, 2] = (maps.low[2] + maps.high[2]) / 2 + maps.ground_heights_under(
                candidates
            )
        useful_clearances = np.minimum(self.clearance(candidates), checks.positive("room", room))
        scores = _RANDOM_SPOT_CLEARANCE_WEIGHT * useful_clearances
        if len(avoided_points):
            separations = np.linalg.norm(candidates[:, None] - avoided_points, axis=2).min(1)
            ample_distance = min(
                np.quantile(separations, _AMPLE_DISTANCE_QUANTILE),
                _AMPLE_DISTANCE_FROM_AVOIDED_POINTS,
            )
            scores += np.minimum(separations, ample_distance)
        best_position: Vec = tuple(candidates[scores.argmax()].tolist())
        return best_position


def _checked_mask(name: str, value: ArrayLike) -> Bools:
    """Validate a 2D array of booleans. 0 and 1 will do, but probabilities or ROS's -1 will not."""
    with suppress(TypeError, ValueError):
        array = np.asarray(value)
        if array.ndim == 2 and array.size and array.dtype.kind in "biuf":
            mask: Bools = array == 1
            if (mask | (array == 0)).all():
                return mask
    raise invalid(name, value, "a 2D array of True and False, such as `grid > 65` for a ROS grid")
