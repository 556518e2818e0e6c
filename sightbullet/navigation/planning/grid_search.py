"""Weighted A* over the map's cells, searching backward from the goal toward the start.

The search can be resumed to find the cost-to-go of any other cell, so Hybrid A* also uses this
search as its obstacle heuristic.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DETOUR_CELLS
from sightbullet.navigation.maps.costmap import (
    Costmap,
    cost_per_meter,
    gap_from_clearance,
    gap_to_obstacle_discs,
)
from sightbullet.navigation.maps.distance_field import cell_center
from sightbullet.navigation.maps.regions import BLOCKED, Regions
from sightbullet.support import heap
from sightbullet.support.arrays import Bools, Floats, Ints, Singles
from sightbullet.support.compiled import kernel, subroutine

_HEURISTIC_WEIGHT = 1.2  # A weight above 1 finds a slightly longer path much sooner.
_GOAL_CELL_COST_TO_GO = 1e-6  # In cells. It cannot be 0, because 0 marks an unvisited cell.
_COST_ROUNDING_SAFETY_FACTOR = 1.01  # Path costs are summed in single precision.
_HEAP_SIZE_INDEX, _EXPANSIONS_LEFT_INDEX = range(2)  # Indices into `GridSearch.counters`.


class GridSearch(NamedTuple):
    """The state of a resumable A* search. Per-cell arrays are indexed by flat cell index."""

    regions: Regions
    clearances: Singles  # Each cell's distance to the nearest mapped obstacle.
    start_cell: int
    goal_cell: int  # The goal must be in the same connected region as the start.
    costs_to_go: Singles  # The cost from each cell to the goal, or 0 for an unvisited cell.
    moves: NDArray[np.int8]  # The direction by which the search entered each cell, as an index.
    is_expanded: Bools  # The closed set.
    open_heap: Floats  # The open set, as a binary heap of (priority, cell) rows.
    counters: Ints  # The size of the heap, and the number of expansions still allowed.


def start_search(costmap: Costmap, regions: Regions, start_cell: int, goal_cell: int) -> GridSearch:
    """Set up a search whose open set holds only the goal. `cost_to_go` runs the search."""
    cell_count = len(regions.labels)
    costs_to_go = np.zeros(cell_count, np.float32)
    costs_to_go[goal_cell] = _GOAL_CELL_COST_TO_GO * costmap.field.cell_size
    open_heap = np.empty((cell_count, 2))
    open_heap[0] = 0, goal_cell
    # The start and goal are known to be connected, so only temporary obstacles can make the search
    # fail. The search's effort is limited only if there are such obstacles.
    max_expansions = MAX_DETOUR_CELLS if len(costmap.discs) else cell_count
    return GridSearch(
        regions=regions,
        clearances=costmap.field.values.ravel(),
        start_cell=start_cell,
        goal_cell=goal_cell,
        costs_to_go=costs_to_go,
        moves=np.empty(cell_count, np.int8),
        is_expanded=np.zeros(cell_count, np.bool_),
        open_heap=open_heap,
        counters=np.array([1, max_expansions]),
    )


@kernel
def cost_to_go(costmap: Costmap, search: GridSearch, cell: int) -> float:
    """Return the cost from a cell to the goal, resuming the search until that cost is known.

    The cost is infinite if the search runs out of cells or of allowed expansions first.
    """
    start = cell_center(costmap.field, search.start_cell)
    counters = search.counters
    while (
        not search.is_expanded[cell]
        and counters[_HEAP_SIZE_INDEX]
        and counters[_EXPANSIONS_LEFT_INDEX]
    ):
        next_cell, counters[_HEAP_SIZE_INDEX] = heap.pop(
            search.open_heap, counters[_HEAP_SIZE_INDEX]
        )
        search.is_expanded[next_cell] = True
        counters[_EXPANSIONS_LEFT_INDEX] -= 1
        _expand(costmap, search, next_cell, start)
    return float(search.costs_to_go[cell]) if search.is_expanded[cell] else math.inf


@subroutine
def _expand(costmap: Costmap, search: GridSearch, cell: int, start: Vec) -> None:
    """Update the costs of a cell's neighbours, and add unvisited neighbours to the open set."""
    labels, neighbor_offsets, neighbor_distances = search.regions
    disc_gap = gap_to_obstacle_discs(costmap, cell_center(costmap.field, cell), costmap.desired_gap)
    if disc_gap < 0:
        return
    gap = min(disc_gap, gap_from_clearance(costmap, search.clearances[cell]))
    cell_cost = cost_per_meter(costmap, gap)
    for move in range(len(neighbor_offsets)):
        neighbor = cell + neighbor_offsets[move]
        if labels[neighbor] == BLOCKED or search.is_expanded[neighbor]:
            continue
        new_cost = search.costs_to_go[cell] + cell_cost * neighbor_distances[move]
        old_cost = search.costs_to_go[neighbor]
        is_unvisited = not old_cost
        if is_unvisited:  # Each cell is queued only once, which bounds the size of the heap.
            heuristic = vectors.norm(vectors.minus(cell_center(costmap.field, neighbor), start))
            priority = new_cost + _HEURISTIC_WEIGHT * heuristic
            search.counters[_HEAP_SIZE_INDEX] = heap.push(
                search.open_heap, search.counters[_HEAP_SIZE_INDEX], priority, neighbor
            )
        if is_unvisited or new_cost < old_cost:
            search.costs_to_go[neighbor] = new_cost
            search.moves[neighbor] = move


@kernel
def find_path(costmap: Costmap, search: GridSearch) -> Floats:
    """Return the cell centres (n, 3) from the start to the goal, or none if there is no path."""
    cost = cost_to_go(costmap, search, search.start_cell)
    # Each step costs at least one cell's width, so the path's cost bounds the number of points.
    max_points = 0
    if cost != math.inf:
        max_points = int(_COST_ROUNDING_SAFETY_FACTOR * cost / costmap.field.cell_size) + 2
    points = np.empty((max_points, 3))
    cell = search.start_cell
    for row in range(max_points):
        vectors.put_vec(points, row, 0, cell_center(costmap.field, cell))
        if cell == search.goal_cell:
            return points[: row + 1]
        cell -= search.regions.neighbor_offsets[search.moves[cell]]
    return points
