"""Weighted A* over the map's cells, searching backward from the goal toward the start.

The search can be resumed to find the cost-to-go of any other cell, so Hybrid A* also uses this
search as its obstacle heuristic.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DETOUR_CELLS
from sightbullet.navigation.maps.costmap import (
    Costmap,
    cost_per_meter,
    gap_from_clearance,
    gap_to_obstacle_discs,
)
from sightbullet.navigation.maps.grid import cell_center, resolution
from sightbullet.navigation.maps.regions import BLOCKED, Regions
from sightbullet.navigation.maps.search_tree import (
    CLOSED,
    SearchTree,
    close_next_cell,
    new_search_tree,
    relax,
)
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine

_HEURISTIC_WEIGHT = 1.2  # A weight above 1 finds a slightly longer path much sooner.


class GridSearch(NamedTuple):
    """The state of a resumable A* search, whose tree is rooted at the goal."""

    costmap: Costmap  # The footprint must be a disc.
    regions: Regions
    clearances: Singles  # Each cell's distance to the nearest mapped obstacle, by flat index.
    start_cell: int  # The start must be in the same connected region as the goal.
    start: Vec  # The centre of that cell.
    tree: SearchTree
    expansions_left: Ints  # One number, in an array so that compiled code can change it.


def start_search(costmap: Costmap, regions: Regions, start_cell: int, goal_cell: int) -> GridSearch:
    """Set up a search whose open set holds only the goal. `cost_to_go` runs the search."""
    cell_count = len(regions.labels)
    # The start and goal are known to be connected, so only temporary obstacles can make the search
    # fail. The search's effort is limited only if there are such obstacles.
    max_expansions = MAX_DETOUR_CELLS if len(costmap.discs) else cell_count
    tree = new_search_tree(cell_count, goal_cell)
    start = cell_center(costmap.field.grid, start_cell)
    clearances = costmap.field.values.ravel()
    return GridSearch(
        costmap, regions, clearances, start_cell, start, tree, np.array([max_expansions])
    )


@subroutine
def cost_to_go(search: GridSearch, cell: int) -> float:
    """Return the cost from a cell to the goal, resuming the search until that cost is known.

    The cost is infinite if the search runs out of cells or of allowed expansions first.
    """
    tree = search.tree
    while tree.states[cell] != CLOSED:
        if not (search.expansions_left[0] and tree.heap_size[0]):
            return math.inf
        search.expansions_left[0] -= 1
        _expand(search, close_next_cell(tree))
    return float(tree.costs[cell])


@kernel
def cost_from_start(search: GridSearch) -> float:
    """Return `cost_to_go` for the start cell. Use this version from Python code."""
    return cost_to_go(search, search.start_cell)


@scalar
def _expand(search: GridSearch, cell: int) -> None:
    """Relax each step from a cell to a neighbour in which the robot fits."""
    costmap = search.costmap
    grid = costmap.field.grid
    labels, neighbor_offsets, neighbor_steps = search.regions
    pose = LevelPose(cell_center(grid, cell), 0.0)
    disc_gap = gap_to_obstacle_discs(costmap, pose, costmap.desired_gap)
    if disc_gap < 0:
        return
    gap = min(disc_gap, gap_from_clearance(costmap, search.clearances[cell]))
    cell_cost = cost_per_meter(costmap, gap)
    from_start = vectors.minus(pose.position, search.start)
    for move in range(len(neighbor_offsets)):
        neighbor = cell + neighbor_offsets[move]
        if labels[neighbor] == BLOCKED or search.tree.states[neighbor] == CLOSED:
            continue
        step = vectors.vec_at(neighbor_steps, move, 0)
        heuristic = _HEURISTIC_WEIGHT * vectors.norm(vectors.plus(from_start, step))
        relax(search.tree, cell, neighbor, cell_cost * vectors.norm(step), heuristic)


@kernel
def find_path(search: GridSearch) -> Floats:
    """Return the cell centres (n, 3) from the start to the goal, or none if there is no path."""
    grid = search.costmap.field.grid
    cost = cost_to_go(search, search.start_cell)
    # Each step costs at least one cell's width, so the path's cost bounds the number of points.
    points = np.empty((0 if cost == math.inf else int(cost / resolution(grid)) + 2, 3))
    cell = search.start_cell
    for row in range(len(points)):
        vectors.put_vec(points, row, 0, cell_center(grid, cell))
        if search.tree.parents[cell] == cell:
            return points[: row + 1]
        cell = search.tree.parents[cell]
    return points
