"""Which cells of a grid some geometries touch, found by probing with smaller and smaller boxes."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from sightbullet.colliders.link_collider import TOLERANCE
from sightbullet.support.arrays import Bools, Floats
from sightbullet.world.geometry import Geometry

_LARGEST_TILE = 16  # cells a side; a larger box could meet too many triangles at once
# The grid is moved by this, and up by TOLERANCE, so that a wall on a round number falls in one cell
# and a floor at its bottom in none.
_NUDGE = 0.0007

Index = tuple[int, ...]


def occupied_cells(
    geometries: Sequence[Geometry],
    low: Floats,
    cell: Floats,
    shape: Index,
    floors: Floats | None = None,
) -> Bools:
    """The grid starts at `low` (3,), and a cell's sides are `cell` (3,).

    In a grid of one layer, `floors` (x, y) raises each cell.
    """
    floors = np.zeros((1, 1)) if floors is None else floors
    lift = np.array([[0, 0, floors.max()], [0, 0, floors.min()]])
    solid, low = np.zeros(shape, bool), low + np.array([_NUDGE, _NUDGE, TOLERANCE])
    for geometry in geometries:
        for row, box in enumerate(geometry.ray_aabbs):
            first = np.floor((box[:3] - lift[0] - low) / cell).clip(0, shape).astype(int)
            end = (np.floor((box[3:] - lift[1] - low) / cell) + 1).clip(0, shape).astype(int)
            _Filler(geometry, row, low, cell, solid, floors).fill(first.tolist(), end.tolist())
    return solid


class _Filler:
    def __init__(
        self, geometry: Geometry, row: int, low: Floats, cell: Floats, solid: Bools, floors: Floats
    ) -> None:
        self._geometry, self._row = geometry, row
        self._low, self._cell, self._solid = low.tolist(), cell.tolist(), solid
        self._is_level, self._floors = solid.shape[2] == 1, floors

    def fill(self, first: list[int], end: list[int]) -> None:
        self._end = end
        ranges = (range(start, stop, _LARGEST_TILE) for start, stop in zip(first, self._end))
        for corner in product(*ranges):
            self._fill_tile(corner, _LARGEST_TILE)

    def _fill_tile(self, corner: Index, size: int) -> None:
        spans = [range(start, min(start + size, stop)) for start, stop in zip(corner, self._end)]
        pieces = self._pieces_in(corner, size)
        if not pieces:
            return
        extremes = product(*({span[0], span[-1]} for span in spans))
        # One convex piece that touches every corner's cell touches all those between.
        is_convex = pieces == 1 and self._floor_of(corner, size)[1] == 0
        if size == 1 or (is_convex and all(self._pieces_in(cell, 1) for cell in extremes)):
            self._solid[tuple(slice(span.start, span.stop) for span in spans)] = True
            return
        for child in product(*(span[:: size // 2] for span in spans)):
            self._fill_tile(child, size // 2)

    def _pieces_in(self, corner: Index, size: int) -> int:
        """How many convex pieces or triangles a tile touches."""
        sizes = size, size, 1 if self._is_level else size
        x, y, z = (side * count / 2 for side, count in zip(self._cell, sizes))
        a, b, c = (low + side * at for low, side, at in zip(self._low, self._cell, corner))
        floor, rise = self._floor_of(corner, size)
        z += rise / 2
        return self._geometry.pieces_near(self._row, (a + x, b + y, c + floor + z), (x, y, z))

    def _floor_of(self, corner: Index, size: int) -> tuple[float, float]:
        """A tile's lowest floor, and a rise that holds its highest."""
        if self._floors.size == 1:
            return self._floors.item(), 0.0
        floors = self._floors[corner[0] : corner[0] + size, corner[1] : corner[1] + size]
        lowest, rise = float(floors.min()), float(np.ptp(floors))
        # The engine keeps every probe of a new size for good, so rises are powers of two.
        return lowest, 2.0 ** math.ceil(math.log2(max(rise, self._cell[0]))) if rise > 1e-4 else 0.0
