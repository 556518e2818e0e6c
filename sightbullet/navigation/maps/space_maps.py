"""The internal object behind a `FreeSpace`: its grid, and the maps derived from the grid."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE, MAX_FREE_SPACE_CELLS
from sightbullet.navigation.maps import distance_field
from sightbullet.navigation.maps.distance_field import DistanceField
from sightbullet.navigation.maps.lattice import Lattice, floors_at, lattice_over
from sightbullet.navigation.maps.observed_cells import ObservedCells
from sightbullet.navigation.maps.regions import ANY_REGION, Regions, nearest_cell, regions_for
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Singles

# For a plan and for a volume: a cell in metres, and the largest area or volume that it is for.
_DEFAULT_CELLS = {
    True: [(0.05, 10_000), (0.1, math.inf)],
    False: [(0.025, 30), (0.05, 240), (0.1, math.inf)],
}
NO_FLOORS = np.empty((0, 0), np.float32)
_RADII_KEPT = 8


class SpaceMaps:
    """Each derived map is built on first use, and dropped when the solid cells change."""

    def __init__(self, bounds: ArrayLike, is_level: bool, cell: float | None) -> None:
        self.is_level = is_level
        self.low, self.high = checks.bounds(bounds)
        x, y, z = np.subtract(self.high, self.low).tolist()
        size = x * y if is_level else x * y * z
        default = next(cell for cell, most in _DEFAULT_CELLS[is_level] if size <= most)
        self.cell = default if cell is None else checks.number("cell", cell, 0.001, MAX_DISTANCE)
        sides = x, y, self.cell if is_level else z
        self.shape = tuple(math.ceil(side / self.cell - 1e-9) or 1 for side in sides)
        if math.prod(self.shape) > MAX_FREE_SPACE_CELLS:
            allowed = f"at most {MAX_FREE_SPACE_CELLS:,}: give smaller bounds or a larger cell"
            raise invalid("the number of cells", math.prod(self.shape), allowed)
        self.observed: ObservedCells | None = None  # set for a map that sensors fill in

    def set_solid(self, solid: Bools, floors: Singles = NO_FLOORS) -> None:
        """Replace the occupied cells (x, y, z), and any ground heights (x, y)."""
        self._solid = solid
        self._floors = floors
        self._field: DistanceField | None = None
        self._lattice: Lattice | None = None
        self._regions: dict[float, Regions] = {}

    @property
    def field(self) -> DistanceField:
        if self._field is None:
            self._field = distance_field.from_cells(
                self._solid, self.low, self.high, self.cell, self.is_level
            )
        return self._field

    @property
    def lattice(self) -> Lattice:
        if self._lattice is None:
            eye_height = (max(self.low[2], 0) + self.high[2]) / 2
            self._lattice = lattice_over(self.field, self._floors, eye_height)
        return self._lattice

    def regions(self, radius: float) -> Regions:
        """Return the connected regions of free space for a robot of this radius."""
        if radius not in self._regions:
            if len(self._regions) == _RADII_KEPT:
                self._regions.clear()
            self._regions[radius] = regions_for(self.field, radius)
        return self._regions[radius]

    def reachable_lattice_cells(self, radius: float, position: Vec) -> Bools:
        """For each point of the lattice, whether a robot at `position` can drive there."""
        labels = self.regions(radius).labels
        first = nearest_cell(self.field, labels, position, ANY_REGION)
        fits: Bools = labels[self.lattice.fine_cells] == (labels[first] if first >= 0 else -1)
        return fits

    def floors_under(self, points: Floats) -> Floats:
        """Interpolate the ground's height under `points` (n, 3). With no ground, heights are 0."""
        if not len(self._floors):
            return np.zeros(len(points))
        return floors_at(self.field, self._floors, points)

    def flattened(self, point: Vec) -> Vec:
        """Set a point's height to 0 on a floor plan, where planning and following work in 2D."""
        return (point[0], point[1], 0.0) if self.is_level else point

    def distance(self, start: Vec, end: Vec) -> float:
        """Return the straight-line distance, which on a floor plan ignores heights."""
        return math.dist(self.flattened(start), self.flattened(end))

    def checked_point(self, name: str, value: Any) -> Vec:
        """Check a user's point. On a floor plan, (x, y) gets the middle height of the bounds."""
        if self.is_level and hasattr(value, "__len__") and len(value) == 2:
            x, y = checks.numbers(name, value, 2)
            return x, y, (self.low[2] + self.high[2]) / 2
        return checks.vector(name, value)
