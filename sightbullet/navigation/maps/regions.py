"""The cells that a robot fits in, in connected regions, so that no search is made in vain."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps import grid
from sightbullet.navigation.maps.distance_field import DistanceField, in_cells, uncertainty
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar

CLOSED, ANY_REGION = 0, -1


class Regions(NamedTuple):
    """Cells are numbered row by row. Those at the bounds are closed, so no step leaves the grid."""

    labels: NDArray[np.int32]  # each cell's region, from 1, or CLOSED
    steps: Ints  # from a cell's number to each of its neighbours'
    lengths: Floats  # of those steps, in metres


def regions_for(field: DistanceField, radius: float) -> Regions:
    heights = (0,) if field.is_level else (-1, 0, 1)
    moves = np.array([move for move in product((-1, 0, 1), (-1, 0, 1), heights) if any(move)])
    steps = grid.cell_number(field.values.shape, moves[:, 0], moves[:, 1], moves[:, 2])
    fits = field.values.ravel() > np.float32(radius + uncertainty(field))
    labels = np.where(fits, np.int32(ANY_REGION), np.int32(CLOSED))
    _flood_fill(labels, steps, np.empty_like(labels))
    return Regions(labels, steps, np.linalg.norm(moves, axis=1) * field.cell)


@kernel
def _flood_fill(labels: NDArray[np.int32], steps: Ints, stack: NDArray[np.int32]) -> None:
    region = 0
    for seed in range(len(labels)):
        if labels[seed] != ANY_REGION:
            continue
        region += 1
        labels[seed], stack[0], depth = region, seed, 1
        while depth:
            depth -= 1
            cell = stack[depth]
            for step in steps:
                if labels[cell + step] == ANY_REGION:
                    labels[cell + step], stack[depth] = region, cell + step
                    depth += 1


@kernel
def nearest_cell(field: DistanceField, labels: NDArray[np.int32], point: Vec, region: int) -> int:
    """The nearest cell of a region, or of ANY_REGION. It is -1 if there is none."""
    width, depth, height = field.values.shape
    a, b, c = in_cells(field, point)
    a, b, c = a - 0.5, b - 0.5, 0.0 if field.is_level else c - 0.5
    reach, best, least = 1.0, -1, math.inf
    while True:
        for x in _window(a, reach, width):
            for y in _window(b, reach, depth):
                for z in _window(c, reach, height):
                    cell = grid.cell_number(field.values.shape, x, y, z)
                    distance = vectors.norm((x - a, y - b, z - c))
                    is_wanted = region == ANY_REGION or labels[cell] == region
                    if distance < least and labels[cell] != CLOSED and is_wanted:
                        best, least = cell, distance
        if least <= reach or reach > abs(a) + abs(b) + abs(c) + len(labels):
            return best
        reach = least + 1 if best >= 0 else reach * 8


@scalar
def _window(middle: float, reach: float, size: int) -> range:
    return range(int(max(middle - reach, 0.0)), int(min(middle + reach + 1, size)))
