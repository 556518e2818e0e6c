"""The shortest-path search over a map's cells: A*, or Dijkstra's algorithm with no heuristic.

A caller takes cells from `close_next_cell`, and calls `relax` for each step out of those cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.support import heap
from sightbullet.support.arrays import Floats, Int32s, Ints
from sightbullet.support.compiled import scalar

UNVISITED, OPEN, CLOSED = range(3)  # The states of a cell.


class SearchTree(NamedTuple):
    """The tree of shortest paths from a root cell, as far as the search has got."""

    states: NDArray[np.int8]
    costs: Floats  # The cost from the root to each visited cell.
    parents: Int32s  # The previous cell on the path to each visited cell. The root's is the root.
    open_heap: Floats  # The open cells, as a binary heap of (priority, cell) rows.
    heap_size: Ints  # One number, in an array so that compiled code can change it.


def new_search_tree(cell_count: int, root: int) -> SearchTree:
    """Return a search in which only the root is open. Unvisited cells use no physical memory."""
    tree = SearchTree(
        np.zeros(cell_count, np.int8),
        np.empty(cell_count),
        np.empty(cell_count, np.int32),
        np.empty((cell_count, 2)),
        np.ones(1, np.int64),
    )
    tree.states[root] = OPEN
    tree.costs[root] = 0
    tree.parents[root] = root
    tree.open_heap[0] = 0, root
    return tree


@scalar
def close_next_cell(tree: SearchTree) -> int:
    """Close and return the open cell with the lowest priority value, or -1 if none is open."""
    if not tree.heap_size[0]:
        return -1
    cell, tree.heap_size[0] = heap.pop(tree.open_heap, tree.heap_size[0])
    tree.states[cell] = CLOSED
    return cell


@scalar
def relax(tree: SearchTree, parent: int, cell: int, step_cost: float, heuristic: float) -> None:
    """Reach a cell from `parent`, if that is the cheapest way to the cell so far.

    Each cell is queued only once, with the first cost found for it. That bounds the size of the
    heap, but a path may cost slightly more than the optimum.
    """
    cost = tree.costs[parent] + step_cost
    if tree.states[cell] == UNVISITED:
        tree.states[cell] = OPEN
        tree.heap_size[0] = heap.push(tree.open_heap, tree.heap_size[0], cost + heuristic, cell)
    elif tree.states[cell] == CLOSED or cost >= tree.costs[cell]:
        return
    tree.costs[cell] = cost
    tree.parents[cell] = parent
