"""The internal object behind a `FreeSpace`: the occupancy grid, and the maps derived from it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.height_grid import HeightGrid, level_grid
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS, MIN_MAP_CELL
from sightbullet.navigation.maps import distance_field
from sightbullet.navigation.maps.distance_field import DistanceField
from sightbullet.navigation.maps.grid import Grid, ground_height_at
from sightbullet.navigation.maps.lattice import Lattice, build_lattice
from sightbullet.navigation.maps.regions import (
    ANY_REGION,
    Regions,
    label_regions,
    nearest_cell_in_region,
)
from sightbullet.navigation.maps.slopes import Terrain
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel

# A larger map gets larger cells by default. The cell sizes are in metres, and finest first.
_DEFAULT_CELL_SIZE_BY_MAX_AREA = {10_000: 0.05, math.inf: 0.1}
_DEFAULT_CELL_SIZE_BY_MAX_VOLUME = {30: 0.025, 240: 0.05, math.inf: 0.1}
_MAX_CACHED_ROBOT_RADII = 8  # Connected regions are cached for this many different robot sizes.


class SpaceMaps:
    """An occupancy grid, with the distance field, lattice and regions that are derived from it.

    Each derived map is built on first use, and dropped when the occupancy grid changes.

    Attributes:
        is_level: True for a 2D floor plan, and False for a 3D volume.
        low: The minimum corner of the bounds.
        high: The maximum corner of the bounds.
        cell: The side of a cell in metres.
        grid: The layout of the cells. A floor plan has one layer, as tall as the bounds.
        occupied: Whether each cell (x, y, z) holds an obstacle.
        known: Whether each cell (x, y, z) is known, or None for a map measured from colliders.
        allow_unknown: Whether unknown cells count as free.
        terrain: The uneven ground under a floor plan, or None for a flat floor.
    """

    def __init__(self, bounds: ArrayLike, is_level: bool, cell: float | None) -> None:
        self.is_level = is_level
        self.low, self.high = checks.bounds(bounds)
        x, y, z = np.subtract(self.high, self.low).tolist()
        if cell is None:
            self.cell = _default_cell_size((x, y, z), is_level)
        else:
            self.cell = checks.number("cell", cell, MIN_MAP_CELL, MAX_DISTANCE)
        cell_size = self.cell, self.cell, z if is_level else self.cell
        # The 1e-6 stops rounding error from adding a cell when the extent is a whole number.
        size_x, size_y, size_z = (
            math.ceil(length / size - 1e-6) or 1 for length, size in zip((x, y, z), cell_size)
        )
        self.grid = Grid(self.low, cell_size, (size_x, size_y, size_z), is_level)
        if size_x * size_y * size_z > MAX_FREE_SPACE_CELLS:
            allowed = f"at most {MAX_FREE_SPACE_CELLS:,}: give smaller bounds or a larger cell"
            raise invalid("the number of cells", size_x * size_y * size_z, allowed)
        self.allow_unknown = False
        self.terrain: Terrain | None = None
        self._solid = np.empty((0, 0, 0), bool)

    def set_occupancy(self, occupied: Bools, known: Bools | None = None) -> None:
        """Replace the occupancy grid, and drop the derived maps unless they are still right."""
        self.occupied = occupied
        self.known = known
        solid = occupied if known is None or self.allow_unknown else occupied | ~known
        if known is None or not np.array_equal(solid, self._solid):
            self._solid = solid
            self._field: DistanceField | None = None
            self._lattice: Lattice | None = None
            self._regions: dict[float, Regions] = {}

    @property
    def field(self) -> DistanceField:
        """The distance from each cell to the nearest obstacle."""
        if self._field is None:
            self._field = distance_field.from_occupancy(self.grid, self._solid, self.high)
        return self._field

    @property
    def lattice(self) -> Lattice:
        """The coarse grid, for testing lines of sight and comparing many routes at once."""
        if self._lattice is None:
            eye_height = (max(self.low[2], 0) + self.high[2]) / 2
            ground = self.terrain.heights if self.terrain else level_grid(0, self.cell)
            self._lattice = build_lattice(self.field, ground, eye_height)
        return self._lattice

    def regions(self, radius: float) -> Regions:
        """Return the connected regions of free space for a robot of this radius."""
        if radius not in self._regions:
            if len(self._regions) == _MAX_CACHED_ROBOT_RADII:
                self._regions.clear()
            self._regions[radius] = label_regions(self.field, radius)
        return self._regions[radius]

    def reachable_lattice_cells(self, radius: float, position: Vec) -> Bools:
        """Return, for each lattice point, whether a robot at `position` can drive there."""
        labels = self.regions(radius).labels
        start_cell = nearest_cell_in_region(self.grid, labels, position, ANY_REGION)
        # If the robot fits nowhere, use a label that no cell has.
        start_region = labels[start_cell] if start_cell >= 0 else -1
        is_reachable: Bools = labels[self.lattice.fine_cells] == start_region
        return is_reachable

    def ground_heights_under(self, points: Floats) -> Floats:
        """Interpolate the ground's height under `points` (n, 3). With no ground, heights are 0."""
        if not self.terrain:
            return np.zeros(len(points))
        return _ground_heights_at(self.grid, self.terrain.heights, points)

    def on_floor(self, point: Vec) -> Vec:
        """Move a point on a floor plan to midway between z0 and z1, above the ground."""
        if not self.is_level:
            return point
        ground = ground_height_at(self.grid, self.terrain.heights, point) if self.terrain else 0.0
        return point[0], point[1], ground + (self.low[2] + self.high[2]) / 2

    def is_on_another_storey(self, point: Vec) -> bool:
        """Return whether a deck or a ceiling lies between a point and the mapped ground."""
        if not self.terrain:
            return False
        height = point[2] - ground_height_at(self.grid, self.terrain.heights, point)
        return not 0 <= height <= self.high[2] and self.terrain.is_deck_between(point)

    def flattened(self, point: Vec) -> Vec:
        """Set a point's height to 0 on a floor plan, where planning and following work in 2D."""
        return (point[0], point[1], 0.0) if self.is_level else point

    def distance(self, start: Vec, end: Vec) -> float:
        """Return the straight-line distance, which on a floor plan ignores heights."""
        return math.dist(self.flattened(start), self.flattened(end))

    def checked_point(self, name: str, value: Any) -> Vec:
        """Validate a user's point. On a floor plan, (x, y) is put on the floor."""
        if self.is_level and hasattr(value, "__len__") and len(value) == 2:
            x, y = checks.numbers(name, value, 2)
            return self.on_floor((x, y, 0.0))
        return checks.vector(name, value)

    def is_within_bounds(self, point: Vec) -> bool:
        """Return whether a point is within the bounds. A floor plan ignores the point's height."""
        axes = range(2 if self.is_level else 3)
        return all(self.low[axis] <= point[axis] <= self.high[axis] for axis in axes)

    def checked_point_in_bounds(self, name: str, value: Any) -> Vec:
        """Validate a user's point as `checked_point` does, and refuse one outside the bounds."""
        point = self.checked_point(name, value)
        if not self.is_within_bounds(point):
            raise invalid(name, value, f"within the map's bounds, from {self.low} to {self.high}")
        return point


@kernel
def _ground_heights_at(grid: Grid, ground: HeightGrid, points: Floats) -> Floats:
    heights = np.empty(len(points))
    for row in range(len(points)):
        heights[row] = ground_height_at(grid, ground, vec_at(points, row, 0))
    return heights


def _default_cell_size(extent: Vec, is_level: bool) -> float:
    """Return the finest default cell size that suits the area or volume of a map."""
    x, y, z = extent
    area_or_volume = x * y if is_level else x * y * z
    cell_sizes = _DEFAULT_CELL_SIZE_BY_MAX_AREA if is_level else _DEFAULT_CELL_SIZE_BY_MAX_VOLUME
    return next(size for limit, size in cell_sizes.items() if area_or_volume <= limit)
