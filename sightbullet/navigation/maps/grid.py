"""Indexing the cells of a 3D grid. A floor plan is a grid with one layer.

A cell is identified by its flat index: its position in the flattened, C-ordered (x, y, z) array.
"""

from typing import TypeVar

from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Ints
from sightbullet.support.compiled import scalar

GridShape = tuple[int, ...]
IntOrInts = TypeVar("IntOrInts", int, Ints)


@scalar
def flat_index(shape: GridShape, x: IntOrInts, y: IntOrInts, z: IntOrInts) -> IntOrInts:
    """Convert a cell's (x, y, z) indices to its index in the flattened grid."""
    return (x * shape[1] + y) * shape[2] + z


@scalar
def unravel_index(shape: GridShape, cell: int) -> tuple[int, int, int]:
    """Convert a cell's index in the flattened grid to its (x, y, z) indices."""
    return cell // (shape[1] * shape[2]), cell // shape[2] % shape[1], cell % shape[2]


@scalar
def contains(shape: GridShape, point: Vec) -> bool:
    """Return whether a point, measured in cells from the minimum corner, is inside the grid."""
    return 0 <= point[0] < shape[0] and 0 <= point[1] < shape[1] and 0 <= point[2] < shape[2]


@scalar
def interpolation_cells_and_weight(coordinate: float, size: int) -> tuple[int, int, float]:
    """Return the two cells to interpolate between along one axis, and the second cell's weight.

    `coordinate` is measured in cells, and `size` is the number of cells along the axis.
    """
    from_first_center = min(max(coordinate - 0.5, 0.0), size - 1.0)
    lower = int(from_first_center)
    return lower, min(lower + 1, size - 1), from_first_center - lower
