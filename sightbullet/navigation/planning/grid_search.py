"""Weighted A* over a grid's cells, from the goal back toward the start.

The search can be resumed to give the cost from any other cell, so it is also the heuristic of the
search over headings.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DETOUR_CELLS
from sightbullet.navigation.maps.costmap import Costmap, cost_of, disc_gap, wall_gap
from sightbullet.navigation.maps.distance_field import cell_center
from sightbullet.navigation.maps.regions import CLOSED, Regions
from sightbullet.support import heap
from sightbullet.support.arrays import Bools, Floats, Ints, Singles
from sightbullet.support.compiled import kernel, subroutine

_GREED = 1.2  # weights the heuristic: a slightly longer route, found much sooner
_SIZE, _BUDGET = range(2)


class GridSearch(NamedTuple):
    regions: Regions
    clearances: Singles  # the field's values, by cell number
    first: int  # the start's cell
    last: int  # the goal's, in the same region
    costs: Singles  # from each cell to the goal; 0 for one that has not been reached
    moves: NDArray[np.int8]  # the step by which each was reached
    is_settled: Bools
    frontier: Floats  # a heap of cells
    counts: Ints  # the heap's size, and how many more cells may be settled


def begin(costmap: Costmap, regions: Regions, first: int, last: int) -> GridSearch:
    size = len(regions.labels)
    costs, frontier = np.zeros(size, np.float32), np.empty((size, 2))
    costs[last], frontier[0] = 1e-6 * costmap.field.cell, (0, last)
    # The regions say that there is a way, unless discs close it.
    counts = np.array([1, MAX_DETOUR_CELLS if len(costmap.discs) else size])
    moves, is_settled = np.empty(size, np.int8), np.zeros(size, np.bool_)
    clearances = costmap.field.values.ravel()
    return GridSearch(regions, clearances, first, last, costs, moves, is_settled, frontier, counts)


@kernel
def cost_to_goal(costmap: Costmap, search: GridSearch, cell: int) -> float:
    """Searches on until the cell is settled. The cost is infinite if it cannot be."""
    start, counts = cell_center(costmap.field, search.first), search.counts
    while not search.is_settled[cell] and counts[_SIZE] and counts[_BUDGET]:
        settled, counts[_SIZE] = heap.pop(search.frontier, counts[_SIZE])
        search.is_settled[settled] = True
        counts[_BUDGET] -= 1
        _expand(costmap, search, settled, start)
    return float(search.costs[cell]) if search.is_settled[cell] else math.inf


@subroutine
def _expand(costmap: Costmap, search: GridSearch, cell: int, start: Vec) -> None:
    labels, steps, lengths = search.regions
    gap = disc_gap(costmap, cell_center(costmap.field, cell))
    if gap < 0:
        return
    cost = cost_of(costmap, min(gap, wall_gap(costmap, search.clearances[cell])))
    for move in range(len(steps)):
        near = cell + steps[move]
        if labels[near] == CLOSED or search.is_settled[near]:
            continue
        total, known = search.costs[cell] + cost * lengths[move], search.costs[near]
        if not known:  # each cell is queued only once, which bounds the heap
            left = vectors.norm(vectors.minus(cell_center(costmap.field, near), start))
            priority = total + _GREED * left
            search.counts[_SIZE] = heap.push(search.frontier, search.counts[_SIZE], priority, near)
        if not known or total < known:
            search.costs[near], search.moves[near] = total, move


@kernel
def route(costmap: Costmap, search: GridSearch) -> Floats:
    """The centres (n, 3) of the cells from the start to the goal. None, if the way is closed."""
    cost = cost_to_goal(costmap, search, search.first)
    most = 0 if cost == math.inf else int(1.01 * cost / costmap.field.cell) + 2
    points, cell = np.empty((most, 3)), search.first
    for count in range(most):
        vectors.put_vec(points, count, 0, cell_center(costmap.field, cell))
        if cell == search.last:
            return points[: count + 1]
        cell -= search.regions.steps[search.moves[cell]]
    return points
