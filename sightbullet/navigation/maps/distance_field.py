"""A grid of the distance to the nearest obstacle, over a plane or a volume."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps import grid
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_FAR = 1e12  # in squared cells


class DistanceField(NamedTuple):
    values: NDArray[np.float32]  # (x, y, z) in metres; a level field has one layer
    low: Vec  # the first cell's low corner
    cell: float
    is_level: bool


def from_cells(solid: Bools, low: Vec, high: Vec, cell: float, is_level: bool) -> DistanceField:
    """The sides of the bounds count as obstacles too."""
    squares = np.where(solid, np.float32(0), np.float32(_FAR))
    axes = range(2 if is_level else 3)
    for axis in axes:
        rows = np.ascontiguousarray(np.moveaxis(squares, axis, -1))
        _transform_rows(rows.reshape(-1, rows.shape[-1]))
        squares = np.moveaxis(rows, -1, axis)
    values = np.sqrt(np.ascontiguousarray(squares)) * np.float32(cell)
    for axis in axes:
        places = (np.arange(solid.shape[axis]) + 0.5) * cell
        room = np.minimum(places, high[axis] - low[axis] - places).clip(min=0).astype(np.float32)
        layers = np.moveaxis(values, axis, -1)
        np.minimum(layers, room, out=layers)
    return DistanceField(values, low, cell, is_level)


@kernel
def _transform_rows(rows: NDArray[np.float32]) -> None:
    """One axis of the exact Euclidean distance transform (Felzenszwalb and Huttenlocher, 2012).

    Each cell is the vertex of a parabola, and the result is their lower envelope.
    """
    size = rows.shape[1]
    vertices, heights, starts = np.empty(size, np.int64), np.empty(size), np.empty(size)
    for row in range(len(rows)):
        count = 0
        for at in range(size):
            height, start = float(rows[row, at]), -math.inf
            while count:
                last = vertices[count - 1]
                start = (height - heights[count - 1] + at * at - last * last) / (2 * (at - last))
                if start > starts[count - 1]:
                    break
                count -= 1
            vertices[count], heights[count], starts[count] = at, height, start
            count += 1
        for at in range(size - 1, -1, -1):
            while starts[count - 1] > at:
                count -= 1
            rows[row, at] = heights[count - 1] + (at - vertices[count - 1]) ** 2


@scalar
def in_cells(field: DistanceField, point: Vec) -> Vec:
    """Convert a world point to cells from the grid's low corner. On a floor plan, z is 0."""
    x, y, z = vectors.scaled(vectors.minus(point, field.low), 1 / field.cell)
    return x, y, 0.0 if field.is_level else z


@scalar
def cell_at(field: DistanceField, point: Vec) -> int:
    """Return the number of the cell that holds a point, which must be inside the grid."""
    x, y, z = in_cells(field, point)
    return grid.cell_number(field.values.shape, int(x), int(y), int(z))


@scalar
def cell_center(field: DistanceField, cell: int) -> Vec:
    """Return the world position of a cell's centre. On a floor plan, its height is 0."""
    i, j, k = grid.cell_indices(field.values.shape, cell)
    x, y, z = vectors.add_scaled(field.low, (i + 0.5, j + 0.5, k + 0.5), field.cell)
    return x, y, 0.0 if field.is_level else z


@subroutine
def clearance(field: DistanceField, point: Vec) -> float:
    """Interpolated between the cells' centres. It is 0 in a solid cell, and outside the grid."""
    x, y, z = in_cells(field, point)
    width, depth, height = field.values.shape
    if not grid.contains(field.values.shape, (x, y, z)):
        return 0.0
    if not field.values[int(x), int(y), int(z)]:
        return 0.0
    (x0, x1, across), (y0, y1, up) = (
        grid.interpolation_cells(x, width),
        grid.interpolation_cells(y, depth),
    )
    z0, z1, above = grid.interpolation_cells(z, height)
    total = 0.0
    for layer in range(z0, z1 + 1):
        near = field.values[x0, y0, layer] * (1 - across) + field.values[x1, y0, layer] * across
        far = field.values[x0, y1, layer] * (1 - across) + field.values[x1, y1, layer] * across
        total += (near * (1 - up) + far * up) * (1 - above if layer == z0 else above)
    return float(total)


@scalar
def uncertainty(field: DistanceField) -> float:
    """How much nearer an obstacle can be than the field says: half a cell's diagonal."""
    return field.cell * math.sqrt(2 if field.is_level else 3) / 2


@kernel
def clearance_at(field: DistanceField, point: Vec) -> float:
    """`clearance`, compiled, for a call from Python."""
    return clearance(field, point)


@kernel
def clearances(field: DistanceField, points: Floats) -> Floats:
    found = np.empty(len(points))
    for row in range(len(points)):
        found[row] = clearance(field, vectors.vec_at(points, row, 0))
    return found
