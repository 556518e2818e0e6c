"""The internal object behind a `FreeSpace`: the occupancy grid, and the maps derived from it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS
from sightbullet.navigation.maps import distance_field
from sightbullet.navigation.maps.distance_field import DistanceField
from sightbullet.navigation.maps.lattice import Lattice, build_lattice, ground_heights_at
from sightbullet.navigation.maps.observed_cells import ObservedCells
from sightbullet.navigation.maps.regions import (
    ANY_REGION,
    Regions,
    label_regions,
    nearest_cell_in_region,
)
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Singles

# A larger map gets larger cells by default. The cell sizes are in metres, and finest first.
_DEFAULT_CELL_SIZE_BY_MAX_AREA = {10_000: 0.05, math.inf: 0.1}
_DEFAULT_CELL_SIZE_BY_MAX_VOLUME = {30: 0.025, 240: 0.05, math.inf: 0.1}
_MIN_CELL_SIZE = 0.001  # Metres: the finest resolution that a user may ask for.
_MAX_CACHED_ROBOT_RADII = 8  # Connected regions are cached for this many different robot sizes.
NO_GROUND_HEIGHTS = np.empty((0, 0), np.float32)


class SpaceMaps:
    """An occupancy grid, with the distance field, lattice and regions that are derived from it.

    Each derived map is built on first use, and dropped when the occupancy grid changes.

    Attributes:
        is_level: True for a 2D floor plan, and False for a 3D volume.
        low: The minimum corner of the bounds.
        high: The maximum corner of the bounds.
        cell: The side of a cell in metres.
        shape: The number of cells along x, y and z. A floor plan has one z layer.
        observed_cells: The grid that sensors fill in, or None for a map measured from colliders.
    """

    def __init__(self, bounds: ArrayLike, is_level: bool, cell: float | None) -> None:
        self.is_level = is_level
        self.low, self.high = checks.bounds(bounds)
        x, y, z = np.subtract(self.high, self.low).tolist()
        if cell is None:
            self.cell = _default_cell_size((x, y, z), is_level)
        else:
            self.cell = checks.number("cell", cell, _MIN_CELL_SIZE, MAX_DISTANCE)
        extent = x, y, self.cell if is_level else z
        # The 1e-9 stops rounding error from adding a cell when the extent is a whole number.
        self.shape = tuple(math.ceil(length / self.cell - 1e-9) or 1 for length in extent)
        if math.prod(self.shape) > MAX_FREE_SPACE_CELLS:
            allowed = f"at most {MAX_FREE_SPACE_CELLS:,}: give smaller bounds or a larger cell"
            raise invalid("the number of cells", math.prod(self.shape), allowed)
        self.observed_cells: ObservedCells | None = None

    def set_occupancy(self, occupied: Bools, ground_heights: Singles = NO_GROUND_HEIGHTS) -> None:
        """Replace the occupancy grid (x, y, z) and the ground's heights (x, y)."""
        self._occupied = occupied
        self._ground_heights = ground_heights
        self._field: DistanceField | None = None
        self._lattice: Lattice | None = None
        self._regions: dict[float, Regions] = {}

    @property
    def field(self) -> DistanceField:
        """The distance from each cell to the nearest obstacle."""
        if self._field is None:
            self._field = distance_field.from_occupancy(
                self._occupied, self.low, self.high, self.cell, self.is_level
            )
        return self._field

    @property
    def lattice(self) -> Lattice:
        """The coarse grid on which hunters and evaders test lines of sight and compare routes."""
        if self._lattice is None:
            eye_height = (max(self.low[2], 0) + self.high[2]) / 2
            self._lattice = build_lattice(self.field, self._ground_heights, eye_height)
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
        start_cell = nearest_cell_in_region(self.field, labels, position, ANY_REGION)
        # If the robot fits nowhere, use a label that no cell has.
        start_region = labels[start_cell] if start_cell >= 0 else -1
        is_reachable: Bools = labels[self.lattice.fine_cells] == start_region
        return is_reachable

    def ground_heights_under(self, points: Floats) -> Floats:
        """Interpolate the ground's height under `points` (n, 3). With no ground, heights are 0."""
        if not len(self._ground_heights):
            return np.zeros(len(points))
        return ground_heights_at(self.field, self._ground_heights, points)

    def flattened(self, point: Vec) -> Vec:
        """Set a point's height to 0 on a floor plan, where planning and following work in 2D."""
        return (point[0], point[1], 0.0) if self.is_level else point

    def distance(self, start: Vec, end: Vec) -> float:
        """Return the straight-line distance, which on a floor plan ignores heights."""
        return math.dist(self.flattened(start), self.flattened(end))

    def checked_point(self, name: str, value: Any) -> Vec:
        """Validate a user's point. On a floor plan, (x, y) gets the middle height of the bounds."""
        if self.is_level and hasattr(value, "__len__") and len(value) == 2:
            x, y = checks.numbers(name, value, 2)
            return x, y, (self.low[2] + self.high[2]) / 2
        return checks.vector(name, value)


def _default_cell_size(extent: Vec, is_level: bool) -> float:
    """Return the finest default cell size that suits the area or volume of a map."""
    x, y, z = extent
    area_or_volume = x * y if is_level else x * y * z
    cell_sizes = _DEFAULT_CELL_SIZE_BY_MAX_AREA if is_level else _DEFAULT_CELL_SIZE_BY_MAX_VOLUME
    return next(size for limit, size in cell_sizes.items() if area_or_volume <= limit)
