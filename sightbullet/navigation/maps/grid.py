"""The grid that every map is laid out on: a box of cells. A floor plan has one layer of cells.

A cell is identified by its flat index: its position in the flattened, C-ordered (x, y, z) array.
"""

from typing import NamedTuple, TypeVar

from sightbullet.geometry import vectors
from sightbullet.geometry.height_grid import HeightGrid, interpolated_height
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Ints
from sightbullet.support.compiled import scalar

IntOrInts = TypeVar("IntOrInts", int, Ints)


class Grid(NamedTuple):
    """The position, size and number of a map's cells."""

    low: Vec  # The world position of the minimum corner.
    cell_size: Vec  # Metres along x, y and z.
    shape: tuple[int, int, int]  # The number of cells along x, y and z.
    is_level: bool  # True for a 2D floor plan, on which every position has the height 0.


@scalar
def resolution(grid: Grid) -> float:
    """Return the width of a cell in metres."""
    return grid.cell_size[0]


@scalar
def flat_index(grid: Grid, x: IntOrInts, y: IntOrInts, z: IntOrInts) -> IntOrInts:
    """Convert a cell's (x, y, z) indices to its index in the flattened grid."""
    return (x * grid.shape[1] + y) * grid.shape[2] + z


@scalar
def unravel_index(grid: Grid, cell: int) -> tuple[int, int, int]:
    """Convert a cell's index in the flattened grid to its (x, y, z) indices."""
    _, size_y, size_z = grid.shape
    return cell // (size_y * size_z), cell // size_z % size_y, cell % size_z


@scalar
def world_to_grid(grid: Grid, point: Vec) -> Vec:
    """Convert a world point to grid coordinates, which count cells from the minimum corner."""
    x, y, z = vectors.minus(point, grid.low)
    width, depth, height = grid.cell_size
    return x / width, y / depth, 0.0 if grid.is_level else z / height


@scalar
def contains(grid: Grid, coordinates: Vec) -> bool:
    """Return whether a point, given in grid coordinates, is inside the grid."""
    x, y, z = coordinates
    return 0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] and 0 <= z < grid.shape[2]


@scalar
def cell_at(grid: Grid, point: Vec) -> int:
    """Return the flat index of the cell that contains a world point, or -1 outside the grid."""
    x, y, z = world_to_grid(grid, point)
    return flat_index(grid, int(x), int(y), int(z)) if contains(grid, (x, y, z)) else -1


@scalar
def cell_center(grid: Grid, cell: int) -> Vec:
    """Return the world position of a cell's centre."""
    i, j, k = unravel_index(grid, cell)
    offset = vectors.scaled_per_axis((i + 0.5, j + 0.5, k + 0.5), grid.cell_size)
    x, y, z = vectors.plus(grid.low, offset)
    return x, y, 0.0 if grid.is_level else z


@scalar
def indices_within(grid: Grid, point: Vec, distance: float) -> tuple[range, range, range]:
    """Return the x, y and z indices of the box of cells within `distance` metres of a point.

    If the box lies outside the grid, the result is the nearest cells on the grid's edge.
    """
    x, y, z = world_to_grid(grid, point)
    return (
        _clamped_range(x, distance / grid.cell_size[0], grid.shape[0]),
        _clamped_range(y, distance / grid.cell_size[1], grid.shape[1]),
        _clamped_range(z, distance / grid.cell_size[2], grid.shape[2]),
    )


@scalar
def _clamped_range(center: float, half_width: float, size: int) -> range:
    first = int(min(max(center - half_width, 0.0), size - 1.0))
    return range(first, int(min(max(center + half_width, 0.0), size - 1.0)) + 1)


@scalar
def ground_height_at(grid: Grid, ground: HeightGrid, point: Vec) -> float:
    """Interpolate the height under a point, from heights that were measured at the grid's cells."""
    x, y, _ = world_to_grid(grid, point)
    x = min(max(x, 0.5), grid.shape[0] - 0.5)
    y = min(max(y, 0.5), grid.shape[1] - 0.5)
    return interpolated_height(ground, x * ground.cell_size, y * ground.cell_size)
