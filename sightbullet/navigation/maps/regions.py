"""Connected components of the cells in which a robot fits.

The planner uses these regions to recognise an unreachable goal without searching for a path.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import DistanceField, max_clearance_error
from sightbullet.navigation.maps.grid import (
    Grid,
    flat_index,
    indices_within,
    resolution,
    world_to_grid,
)
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

BLOCKED = 0  # The label of a cell in which the robot does not fit.
ANY_REGION = -1  # Used in place of a region number to accept a cell of any region.
_UNLABELED = -1  # The label of a free cell that the flood fill has not reached yet.
_SEARCH_WINDOW_GROWTH_FACTOR = 8  # A search for the nearest cell widens this much if it finds none.


class Regions(NamedTuple):
    """The connected regions of free space for one robot radius, indexed by flat cell index.

    Cells on the grid's border are always blocked, so a step from a free cell stays in the grid.
    """

    labels: NDArray[np.int32]  # Each cell's region number, counting from 1, or BLOCKED.
    neighbor_offsets: Ints  # What to add to a cell's flat index to get each neighbour's index.
    neighbor_steps: Floats  # The (x, y, z) step to each of those neighbours, in metres.


def label_regions(field: DistanceField, robot_radius: float) -> Regions:
    """Label the connected regions in which a robot fits. Diagonal neighbours are connected."""
    z_steps = (0,) if field.grid.is_level else (-1, 0, 1)
    moves = np.array([move for move in product((-1, 0, 1), (-1, 0, 1), z_steps) if any(move)])
    neighbor_offsets = flat_index(field.grid, moves[:, 0], moves[:, 1], moves[:, 2])
    robot_fits = field.values.ravel() > np.float32(robot_radius + max_clearance_error(field))
    labels = np.where(robot_fits, np.int32(_UNLABELED), np.int32(BLOCKED))
    _flood_fill(labels, neighbor_offsets, np.empty_like(labels))
    return Regions(labels, neighbor_offsets, moves * resolution(field.grid))


@kernel
def _flood_fill(
    labels: NDArray[np.int32], neighbor_offsets: Ints, stack: NDArray[np.int32]
) -> None:
    """Give every unlabelled cell its region number, in place. `stack` is scratch space."""
    region = 0
    for seed in range(len(labels)):
        if labels[seed] != _UNLABELED:
            continue
        region += 1
        labels[seed] = region
        stack[0] = seed
        stack_size = 1
        while stack_size:
            stack_size -= 1
            cell = stack[stack_size]
            for offset in neighbor_offsets:
                neighbor = cell + offset
                if labels[neighbor] == _UNLABELED:
                    labels[neighbor] = region
                    stack[stack_size] = neighbor
                    stack_size += 1


@kernel
def nearest_cell_in_region(grid: Grid, labels: NDArray[np.int32], point: Vec, region: int) -> int:
    """Return the cell of a region that is nearest to a point, or -1 if there is no such cell.

    `region` is a region number or ANY_REGION. The search scans a growing window around the point.
    """
    # (u, v, w) is the point in grid coordinates, shifted so that cell centres are whole numbers.
    u, v, w = world_to_grid(grid, point)
    u, v, w = u - 0.5, v - 0.5, 0.0 if grid.is_level else w - 0.5
    half_width = 1.0  # in cells
    best_cell = -1
    best_distance = math.inf
    while True:
        xs, ys, zs = indices_within(grid, point, half_width * resolution(grid))
        for x in xs:
            for y in ys:
                for z in zs:
                    cell = flat_index(grid, x, y, z)
                    distance = vectors.norm((x - u, y - v, z - w))
                    is_in_region = region == ANY_REGION or labels[cell] == region
                    if distance < best_distance and labels[cell] != BLOCKED and is_in_region:
                        best_cell = cell
                        best_distance = distance
        covers_whole_grid = len(xs) * len(ys) * len(zs) == len(labels)
        if best_distance <= half_width or covers_whole_grid:
            return best_cell
        # The best cell may be in a corner of the window, with a nearer cell just outside a side.
        half_width = (
            best_distance + 1 if best_cell >= 0 else half_width * _SEARCH_WINDOW_GROWTH_FACTOR
        )
