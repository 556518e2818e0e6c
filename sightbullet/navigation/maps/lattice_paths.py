"""Shortest paths over the lattice, by Dijkstra's algorithm."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.lattice import Lattice, cells_near, nearest_lattice_cell
from sightbullet.navigation.maps.search_tree import (
    UNVISITED,
    SearchTree,
    close_next_cell,
    new_search_tree,
    relax,
)
from sightbullet.support.arrays import Floats, Int32s, Ints
from sightbullet.support.compiled import kernel


class ShortestPaths(NamedTuple):
    """The tree of shortest paths from one lattice cell to the other cells."""

    costs: Floats  # The path cost to each cell, or infinity for a cell that was not reached.
    parents: Int32s  # The previous cell on the path to each cell. The start is its own parent.
    reached_cells: Ints  # The cells that the search reached, in the order that they were expanded.


def shortest_paths(
    lattice: Lattice, start: int, cell_costs: Floats, weights: Floats, weight_to_reach: float
) -> ShortestPaths:
    """Run Dijkstra's algorithm over the lattice, from the cell `start`.

    A step into a cell costs the step's length times the cell's entry in `cell_costs`. The search
    stops once the total weight of the cells reached is at least `weight_to_reach`.
    """
    tree = new_search_tree(len(lattice.points), start)
    reached_cells = _run_dijkstra(lattice, tree, cell_costs, weights, weight_to_reach)
    costs = np.where(tree.states == UNVISITED, np.inf, tree.costs)
    return ShortestPaths(costs, tree.parents, reached_cells)


def shortest_paths_to(
    lattice: Lattice, start: int, ends: list[int], cell_costs: Floats | None = None
) -> ShortestPaths:
    """Find shortest paths from one cell until all `ends` are reached. Cells cost 1 by default."""
    is_end = np.zeros(len(lattice.points))
    is_end[ends] = 1
    if cell_costs is None:
        cell_costs = np.ones(len(is_end))
    return shortest_paths(lattice, start, cell_costs, is_end, is_end.sum())


def path_lengths_from(lattice: Lattice, point: Vec, max_distance: float = math.inf) -> Floats:
    """Return each cell's path length in metres from a point, or inf where there is no path.

    Paths stay within `max_distance` of the point along each axis.
    """
    start = nearest_lattice_cell(lattice, point)
    cell_costs = np.full(len(lattice.points), np.inf)
    if start < 0:
        return cell_costs
    cell_costs[cells_near(lattice, point, max_distance)] = 1
    return shortest_paths(lattice, start, cell_costs, np.zeros(len(cell_costs)), math.inf).costs


def path_to(paths: ShortestPaths, end: int) -> Ints:
    """Return the cells of the shortest path from the start to `end`, which must be reached."""
    cells = [end]
    while paths.parents[cells[-1]] != cells[-1]:
        cells.append(paths.parents[cells[-1]])
    return np.array(cells[::-1], np.int64)


@kernel
def _run_dijkstra(
    lattice: Lattice, tree: SearchTree, cell_costs: Floats, weights: Floats, weight_to_reach: float
) -> Ints:
    """Grow the search tree, and return the cells in the order that they were closed."""
    closed_cells = np.empty(len(lattice.points), np.int64)
    count = 0
    while weight_to_reach > 0:
        cell = close_next_cell(tree)
        if cell < 0:
            break
        closed_cells[count] = cell
        count += 1
        weight_to_reach -= weights[cell]
        point = vec_at(lattice.points, cell, 0)
        for neighbor in lattice.neighbors[cell]:
            if neighbor >= 0 and cell_costs[neighbor] < np.inf:
                step = vectors.norm(vectors.minus(vec_at(lattice.points, neighbor, 0), point))
                relax(tree, cell, neighbor, cell_costs[neighbor] * step, 0.0)
    return closed_cells[:count]
