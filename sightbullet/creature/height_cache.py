"""A cache of the ground's heights round a chain, and the compiled lookups in that cache.

The heights are stored in a rolling grid: a square array whose indices wrap round, so that a fixed
array follows the chain anywhere. The grid is filled one tile of cells at a time, as the chain comes
near.
"""

import math
from itertools import cycle

import numpy as np

from sightbullet.geometry.height_grid import HeightGrid
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.world.ground import Ground

_CELLS_PER_TILE_SIDE = 16  # A tile is a square of cells that are measured together.
_SPARE_TILES_PER_GRID_SIDE = 3  # Spare room stops tiles in use from overwriting each other.
# The (x, y) index of every cell within a tile, as an array (x, y, 2).
_CELL_OFFSETS_IN_TILE = np.indices((_CELLS_PER_TILE_SIDE, _CELLS_PER_TILE_SIDE)).transpose(1, 2, 0)
_NO_TILE = np.iinfo(np.int64).max

# A ray checks whether the ground has changed shape. It is slow, so it is cast only this often.
_STEPS_PER_GROUND_CHECK_RAY = 4
_GROUND_CHANGE_TOLERANCE = 0.002  # metres by which the ground may differ from its cached height


class HeightCache:
    """Keeps a `HeightGrid` filled for `reach` metres round each link of a chain.

    Attributes:
        grid: The cached heights. They are valid near the links last given to `fill_near`.
    """

    def __init__(self, ground: Ground, cell_size: float, reach: float, chain_length: float) -> None:
        self._ground = ground
        self._reach = reach
        self._tile_size = _CELLS_PER_TILE_SIDE * cell_size
        slots = math.ceil((chain_length + 2 * reach) / self._tile_size) + _SPARE_TILES_PER_GRID_SIDE
        cells_per_side = slots * _CELLS_PER_TILE_SIDE
        self.grid = HeightGrid(np.empty((cells_per_side, cells_per_side), np.float32), cell_size)
        # The (x, y) index of the tile of ground that each block of the array holds now.
        self._tile_in_slot = np.full((slots, slots, 2), _NO_TILE)
        self._check_ray_counter = cycle(range(_STEPS_PER_GROUND_CHECK_RAY))

    def discard_if_ground_changed(self, frames: Floats) -> bool:
        """Read the ground again. If it has moved or changed shape, empty the cache and say so.

        A change of shape is noticed only under the head.
        """
        has_changed = self._ground.reread()
        if not has_changed and next(self._check_ray_counter) == 0:
            self.fill_near(frames)
            heights, cell_size = self.grid
            head_cell = np.floor(frames[0, :2] / cell_size).astype(int)
            height = self._ground.heights_under((head_cell + 0.5) * cell_size)
            x, y = head_cell % len(heights)
            # The test is negated so that NaN, which means no ground, counts as a change.
            has_changed = not abs(height - heights[x, y]) < _GROUND_CHANGE_TOLERANCE
        if has_changed:
            self._tile_in_slot[:] = _NO_TILE
        return has_changed

    def fill_near(self, frames: Floats) -> None:
        """Measure the ground near the links that is not in the grid yet."""
        tiles = _claim_missing_tiles(self._tile_in_slot, frames, self._reach, self._tile_size)
        if len(tiles):
            heights, cell_size = self.grid
            cells = tiles[:, None, None] * _CELLS_PER_TILE_SIDE + _CELL_OFFSETS_IN_TILE
            indices = cells % len(heights)
            measured = self._ground.heights_under((cells + 0.5) * cell_size)
            heights[indices[..., 0], indices[..., 1]] = measured


@kernel
def _claim_missing_tiles(
    tile_in_slot: Ints, frames: Floats, reach: float, tile_size: float
) -> Ints:
    """Assign a slot to each uncached tile within `reach` of a link, and return those tiles."""
    slots = len(tile_in_slot)
    tiles = np.empty((slots * slots, 2), np.int64)
    count = 0
    for link in range(len(frames)):
        for x in _tiles_within(frames[link, 0], reach, tile_size):
            for y in _tiles_within(frames[link, 1], reach, tile_size):
                slot = tile_in_slot[x % slots, y % slots]
                if slot[0] != x or slot[1] != y:
                    slot[0], slot[1] = x, y
                    tiles[count, 0], tiles[count, 1] = x, y
                    count += 1
    return tiles[:count]


@scalar
def _tiles_within(coordinate: float, reach: float, tile_size: float) -> range:
    first = math.floor((coordinate - reach) / tile_size)
    return range(first, math.floor((coordinate + reach) / tile_size) + 1)


@subroutine
def sphere_resting_height(grid: HeightGrid, center: Vec, radius: float) -> float:
    """Return the height of a sphere's centre when it rests on the ground, or -inf over no ground.

    The edge of a step can lie anywhere between two samples of the grid, so each sample is treated
    as one cell nearer than it is.
    """
    heights, cell_size = grid
    resting_height = -math.inf
    side = len(heights)
    reach = int(radius / cell_size) + 2  # in cells
    middle_x, middle_y = math.floor(center[0] / cell_size), math.floor(center[1] / cell_size)
    first_column = (middle_y - reach) % side
    for x in range(middle_x - reach, middle_x + reach + 1):
        row = heights[x % side]
        dx = (x + 0.5) * cell_size - center[0]
        column = first_column
        for y in range(middle_y - reach, middle_y + reach + 1):
            ground_height = row[column]
            column = column + 1 if column + 1 < side else 0  # much faster than a remainder
            if ground_height + radius > resting_height:
                dy = (y + 0.5) * cell_size - center[1]
                distance = max(math.sqrt(dx**2 + dy**2) - cell_size, 0.0)
                if distance < radius:
                    touching_height = ground_height + math.sqrt(radius**2 - distance**2)
                    resting_height = max(resting_height, touching_height)
    return resting_height
