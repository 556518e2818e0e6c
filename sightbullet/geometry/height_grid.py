"""The store of measured ground heights, which maps and creatures both read."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.support.arrays import Singles
from sightbullet.support.compiled import scalar, subroutine


class HeightGrid(NamedTuple):
    """The ground's height at the centre of each cell, or NaN where there is no ground."""

    heights: Singles  # Cell (x, y) is stored at its indices modulo the array's side.
    cell_size: float  # metres


def level_grid(height: float, cell_size: float) -> HeightGrid:
    """Return the grid of an endless level floor. Since indices wrap round, one cell is enough."""
    return HeightGrid(np.full((1, 1), height, np.float32), cell_size)


@scalar
def cell_height(grid: HeightGrid, x: int, y: int) -> float:
    """Return the height at the centre of the cell with these indices."""
    return float(grid.heights[x % len(grid.heights), y % len(grid.heights)])


@subroutine
def interpolated_height(grid: HeightGrid, x: float, y: float) -> float:
    """Return the ground's height at a position, interpolated between the four nearest cells."""
    u, v = x / grid.cell_size - 0.5, y / grid.cell_size - 0.5
    cell_x, cell_y = math.floor(u), math.floor(v)
    u, v = u - cell_x, v - cell_y
    height = 0.0
    for dx, x_weight in ((0, 1 - u), (1, u)):
        for dy, y_weight in ((0, 1 - v), (1, v)):
            height += x_weight * y_weight * cell_height(grid, cell_x + dx, cell_y + dy)
    return height
