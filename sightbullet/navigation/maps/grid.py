"""Indexing the cells of a 3D grid. A floor plan is a grid with one layer.

A cell's number is its index in the flattened, C-ordered array of shape (x, y, z).
"""

from typing import TypeVar

from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Ints
from sightbullet.support.compiled import scalar

Shape = tuple[int, ...]
Index = TypeVar("Index", int, Ints)


@scalar
def cell_number(shape: Shape, x: Index, y: Index, z: Index) -> Index:
    return (x * shape[1] + y) * shape[2] + z


@scalar
def cell_indices(shape: Shape, cell: int) -> tuple[int, int, int]:
    """The inverse of `cell_number`."""
    return cell // (shape[1] * shape[2]), cell // shape[2] % shape[1], cell % shape[2]


@scalar
def contains(shape: Shape, place: Vec) -> bool:
    """Whether a place, measured in cells from the grid's low corner, is inside the grid."""
    return 0 <= place[0] < shape[0] and 0 <= place[1] < shape[1] and 0 <= place[2] < shape[2]


@scalar
def interpolation_cells(place: float, size: int) -> tuple[int, int, float]:
    """The two cells whose centres lie either side of a place, and the second one's weight."""
    centre = min(max(place - 0.5, 0.0), size - 1.0)
    first = int(centre)
    return first, min(first + 1, size - 1), centre - first
