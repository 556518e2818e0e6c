"""Building an occupancy grid from geometries, by subdividing boxes as in an octree."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from sightbullet.colliders.link_collider import SURFACE_TOLERANCE
from sightbullet.support.arrays import Bools, Floats
from sightbullet.world.geometry import Geometry

# Cells along each side of the largest box that is tested. A larger box could touch more triangles
# than PyBullet can report at once.
_MAX_TILE_SIDE_IN_CELLS = 16
# Metres by which the grid is shifted in x, y and z. A wall whose face lies on a round coordinate
# then falls in one cell rather than two, and a floor at the bottom of the grid falls in none.
_GRID_ORIGIN_OFFSET = np.array([0.0007, 0.0007, SURFACE_TOLERANCE])
# Metres. The floor under a tile counts as flat if its heights differ by no more than this.
_FLAT_FLOOR_TOLERANCE = 1e-4

CellIndex = tuple[int, ...]  # a cell's index, or a grid's shape, with one number for each axis


def occupied_cells(
    geometries: Sequence[Geometry],
    origin: Floats,
    cell_size: Floats,
    shape: CellIndex,
    floor_heights: Floats | None = None,
) -> Bools:
    """Return a boolean grid (x, y, z) that is true in each cell that the geometries touch.

    Args:
        geometries: The obstacles.
        origin: (3,) the grid's lowest corner, in metres.
        cell_size: (3,) the sides of a cell, in metres.
        shape: The number of cells along x, y and z.
        floor_heights: (x, y) metres by which each cell is raised, so that a grid with one layer
            follows uneven ground. None raises no cell.
    """
    if floor_heights is None:
        floor_heights = np.zeros((1, 1))
    highest_floor = np.array([0, 0, floor_heights.max()])
    lowest_floor = np.array([0, 0, floor_heights.min()])
    origin = origin + _GRID_ORIGIN_OFFSET
    occupied = np.zeros(shape, bool)
    for geometry in geometries:
        for row, box in enumerate(geometry.ray_aabbs):
            # Only the cells that overlap the shape's AABB need to be tested.
            start = np.floor((box[:3] - highest_floor - origin) / cell_size)
            stop = np.floor((box[3:] - lowest_floor - origin) / cell_size) + 1
            voxelizer = _ShapeVoxelizer(geometry, row, origin, cell_size, occupied, floor_heights)
            voxelizer.mark_occupied_cells(
                start.clip(0, shape).astype(int).tolist(), stop.clip(0, shape).astype(int).tolist()
            )
    return occupied


class _ShapeVoxelizer:
    """Marks the cells of an occupancy grid that one collider or visual shape touches.

    It works on tiles. A tile is a block of cells, given by its lowest cell (`corner`) and by the
    number of cells along each side (`size`), which is a power of two.
    """

    def __init__(
        self,
        geometry: Geometry,
        row: int,
        origin: Floats,
        cell_size: Floats,
        occupied: Bools,
        floor_heights: Floats,
    ) -> None:
        self._geometry = geometry
        self._row = row
        self._origin = origin.tolist()
        self._cell_size = cell_size.tolist()
        self._occupied = occupied
        self._has_one_layer = occupied.shape[2] == 1
        self._floor_heights = floor_heights

    def mark_occupied_cells(self, start: list[int], stop: list[int]) -> None:
        """Mark the cells that the shape touches, from index `start` to just before `stop`."""
        tile_starts = [
            range(first, end, _MAX_TILE_SIDE_IN_CELLS) for first, end in zip(start, stop)
        ]
        for corner in product(*tile_starts):
            self._mark_occupied_cells_in_tile(corner, _MAX_TILE_SIDE_IN_CELLS, stop)

    def _mark_occupied_cells_in_tile(self, corner: CellIndex, size: int, stop: list[int]) -> None:
        """Mark a tile's cells that the shape touches, subdividing the tile where needed."""
        piece_count = self._count_convex_pieces_in_tile(corner, size)
        if not piece_count:
            return
        spans = [range(first, min(first + size, end)) for first, end in zip(corner, stop)]
        if size == 1 or (
            piece_count == 1 and self._convex_piece_touches_all_cells(corner, size, spans)
        ):
            self._occupied[tuple(slice(span.start, span.stop) for span in spans)] = True
            return
        for child_corner in product(*(span[:: size // 2] for span in spans)):
            self._mark_occupied_cells_in_tile(child_corner, size // 2, stop)

    def _convex_piece_touches_all_cells(
        self, corner: CellIndex, size: int, spans: list[range]
    ) -> bool:
        """Return whether the single convex piece in a tile is sure to touch every cell in `spans`.

        On a flat floor, a convex piece that touches all the corner cells touches those between.
        """
        _, floor_rise = self._floor_height_and_rise(corner, size)
        corner_cells = product(*({span[0], span[-1]} for span in spans))
        return floor_rise == 0 and all(
            self._count_convex_pieces_in_tile(cell, 1) for cell in corner_cells
        )

    def _count_convex_pieces_in_tile(self, corner: CellIndex, size: int) -> int:
        """Count the shape's convex pieces or triangles that touch a tile."""
        cell_counts = size, size, 1 if self._has_one_layer else size
        half_x, half_y, half_z = (
            side * count / 2 for side, count in zip(self._cell_size, cell_counts)
        )
        low_x, low_y, low_z = (
            origin + side * index
            for origin, side, index in zip(self._origin, self._cell_size, corner)
        )
        lowest_floor, floor_rise = self._floor_height_and_rise(corner, size)
        half_z += floor_rise / 2
        center = low_x + half_x, low_y + half_y, low_z + lowest_floor + half_z
        return self._geometry.count_pieces_in_box(self._row, center, (half_x, half_y, half_z))

    def _floor_height_and_rise(self, corner: CellIndex, size: int) -> tuple[float, float]:
        """Return the lowest floor height in a tile, and an upper bound on the range of heights."""
        if self._floor_heights.size == 1:
            return self._floor_heights.item(), 0.0
        x, y = corner[:2]
        heights = self._floor_heights[x : x + size, y : y + size]
        lowest = float(heights.min())
        rise = float(np.ptp(heights))
        if rise > _FLAT_FLOOR_TOLERANCE:
            # Each new size of box needs a collision shape that PyBullet never frees. Rounding the
            # rise up to a power of two keeps the number of sizes small.
            return lowest, 2.0 ** math.ceil(math.log2(max(rise, self._cell_size[0])))
        return lowest, 0.0
