"""The distance field: a grid that holds each cell's distance to the nearest obstacle.

That distance is called the clearance. The grid covers either a 2D floor plan or a 3D volume.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.grid import Grid, contains, resolution, world_to_grid
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# Free cells start the distance transform with this value, which stands in for infinity.
_FAR_SQUARED_DISTANCE = 1e12


class DistanceField(NamedTuple):
    """The distance from each cell's centre to the nearest occupied cell or side of the bounds."""

    grid: Grid
    values: NDArray[np.float32]  # Metres, indexed by (x, y, z).


def from_occupancy(grid: Grid, occupied: Bools, high: Vec) -> DistanceField:
    """Compute the distance field of an occupancy grid. The bounds' sides count as obstacles too."""
    squared_distances = np.where(occupied, np.float32(0), np.float32(_FAR_SQUARED_DISTANCE))
    cell_size = resolution(grid)
    axes = range(2 if grid.is_level else 3)
    for axis in axes:
        rows = np.ascontiguousarray(np.moveaxis(squared_distances, axis, -1))
        _distance_transform_rows(rows.reshape(-1, rows.shape[-1]))
        squared_distances = np.moveaxis(rows, -1, axis)
    values = np.sqrt(np.ascontiguousarray(squared_distances)) * np.float32(cell_size)

    # Limit each value to the cell's distance from the sides of the bounds.
    for axis in axes:
        to_low_side = (np.arange(occupied.shape[axis]) + 0.5) * cell_size
        to_high_side = high[axis] - grid.low[axis] - to_low_side
        to_nearer_side = np.minimum(to_low_side, to_high_side).clip(min=0).astype(np.float32)
        values_view = np.moveaxis(values, axis, -1)
        np.minimum(values_view, to_nearer_side, out=values_view)
    return DistanceField(grid, values)


@kernel
def _distance_transform_rows(rows: NDArray[np.float32]) -> None:
    """Apply the 1D squared Euclidean distance transform to each row, in place.

    This is the exact method of Felzenszwalb and Huttenlocher (2012). Each cell is the vertex of a
    parabola, and the result is the lower envelope of those parabolas.
    """
    size = rows.shape[1]
    # For each parabola of the lower envelope, these arrays hold the column and the height of its
    # vertex, and the column at which it becomes the lowest parabola.
    vertices = np.empty(size, np.int64)
    heights = np.empty(size)
    starts = np.empty(size)
    for row in range(len(rows)):
        count = 0
        for column in range(size):
            height = float(rows[row, column])
            crossing = -math.inf
            while count:
                previous = vertices[count - 1]
                numerator = height - heights[count - 1] + column * column - previous * previous
                crossing = numerator / (2 * (column - previous))
                if crossing > starts[count - 1]:
                    break
                count -= 1
            vertices[count] = column
            heights[count] = height
            starts[count] = crossing
            count += 1
        for column in range(size - 1, -1, -1):
            while starts[count - 1] > column:
                count -= 1
            rows[row, column] = heights[count - 1] + (column - vertices[count - 1]) ** 2


@subroutine
def interpolate_clearance(field: DistanceField, point: Vec) -> float:
    """Return a point's distance to the nearest obstacle, by trilinear interpolation.

    The result is 0 inside an occupied cell and outside the grid.
    """
    x, y, z = world_to_grid(field.grid, point)
    values = field.values
    size_x, size_y, size_z = values.shape
    if not contains(field.grid, (x, y, z)):
        return 0.0
    if not values[int(x), int(y), int(z)]:
        return 0.0
    x0, x1, x_weight = _interpolation_cells_and_weight(x, size_x)
    y0, y1, y_weight = _interpolation_cells_and_weight(y, size_y)
    z0, z1, z_weight = _interpolation_cells_and_weight(z, size_z)
    total = 0.0
    for layer in range(z0, z1 + 1):
        at_y0 = values[x0, y0, layer] * (1 - x_weight) + values[x1, y0, layer] * x_weight
        at_y1 = values[x0, y1, layer] * (1 - x_weight) + values[x1, y1, layer] * x_weight
        layer_weight = 1 - z_weight if layer == z0 else z_weight
        total += (at_y0 * (1 - y_weight) + at_y1 * y_weight) * layer_weight
    return float(total)


@scalar
def _interpolation_cells_and_weight(coordinate: float, size: int) -> tuple[int, int, float]:
    """Return the two cells to interpolate between along one axis, and the second cell's weight."""
    from_first_center = min(max(coordinate - 0.5, 0.0), size - 1.0)
    lower = int(from_first_center)
    return lower, min(lower + 1, size - 1), from_first_center - lower


@scalar
def max_clearance_error(field: DistanceField) -> float:
    """Return the most by which the field can overstate a clearance: half a cell's diagonal."""
    return resolution(field.grid) * math.sqrt(2 if field.grid.is_level else 3) / 2


@kernel
def clearance_at(field: DistanceField, point: Vec) -> float:
    """Return a point's distance to the nearest obstacle. Use this version from Python code."""
    return interpolate_clearance(field, point)


@kernel
def clearances_at(field: DistanceField, points: Floats) -> Floats:
    """Return the distance from each of `points` (n, 3) to the nearest obstacle."""
    distances = np.empty(len(points))
    for row in range(len(points)):
        distances[row] = interpolate_clearance(field, vectors.vec_at(points, row, 0))
    return distances
