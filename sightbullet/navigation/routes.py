"""Ways round walls: A* on the cells of a distance field that a body fits in."""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.vectors import Floats, Ints, Singles, Vec
from sightbullet.navigation.distance_field import DistanceField

_GREED = 1.3  # weights the heuristic: a slightly longer route, found much sooner
_SQUEEZE_COST = 25  # of a metre with no margin at all, against one in the open
_POINT_SPACING = 0.2  # metres
_CLOSED, _UNLABELLED = 0, -1

Labels = NDArray[np.int32]


class Router:
    """For a body of one `radius`. Cells are numbered row by row, within a ring of closed ones."""

    def __init__(self, field: DistanceField, radius: float) -> None:
        self._field, self._ring = field, np.array([1, 1, not field.is_level], np.int64)
        room = np.pad(field.values, [(side, side) for side in self._ring])
        self._shape, self._room = room.shape, room.ravel()
        heights = (0,) if field.is_level else (-1, 0, 1)
        moves = np.array([move for move in product((-1, 0, 1), (-1, 0, 1), heights) if any(move)])
        self._steps = moves @ (np.array(room.strides) // room.itemsize)
        self._lengths = np.linalg.norm(moves, axis=1)
        self._labels = np.where(self._room >= radius, np.int32(_UNLABELLED), np.int32(_CLOSED))
        _label_regions(self._labels, self._steps)

    def route(self, start: Vec, goal: Vec, margin: float) -> Floats:
        """Points (n, 3) from near `start` to as near `goal` as can be reached."""
        first, last = self._ends(start, goal)
        if first < 0:
            return np.array([start])
        grid = self._room, self._labels, self._shape, self._steps, self._lengths
        cells = _search(*grid, first, last, margin + self._field.cell)
        every = max(round(_POINT_SPACING / self._field.cell), 1)
        return self._places(cells[::every][::-1], start[2])

    def _ends(self, start: Vec, goal: Vec) -> tuple[int, int]:
        field = self._field
        cells = (np.array([start, goal]) - field.low) / field.cell - 0.5 + self._ring
        cells[:, 2] *= not field.is_level
        first = _nearest_cell(self._labels, self._shape, tuple(cells[0]), _UNLABELLED)
        return first, _nearest_cell(
            self._labels, self._shape, tuple(cells[1]), int(self._labels[first])
        )

    def _places(self, cells: Ints, height: float) -> Floats:
        indices = np.stack(np.unravel_index(cells, self._shape), axis=1) - self._ring
        places: Floats = self._field.low + (indices + 0.5) * self._field.cell
        if self._field.is_level:
            places[:, 2] = height
        return places


@kernel
def _label_regions(labels: Labels, steps: Ints) -> None:
    """Numbers each connected region from 1, by flood fill, so that no search is in vain."""
    stack, region = np.empty(len(labels), np.int32), 0
    for seed in range(len(labels)):
        if labels[seed] != _UNLABELLED:
            continue
        region += 1
        labels[seed], stack[0], depth = region, seed, 1
        while depth:
            depth -= 1
            cell = stack[depth]
            for step in steps:
                if labels[cell + step] == _UNLABELLED:
                    labels[cell + step], stack[depth] = region, cell + step
                    depth += 1


@kernel
def _nearest_cell(labels: Labels, shape: tuple[int, int, int], at: Vec, region: int) -> int:
    """The nearest cell of a region, or of any for _UNLABELLED, or -1. `at` is in cells."""
    reach, best, least = 1.0, -1, math.inf
    while True:
        for x in _window(at[0], reach, shape[0]):
            for y in _window(at[1], reach, shape[1]):
                for z in _window(at[2], reach, shape[2]):
                    cell = (x * shape[1] + y) * shape[2] + z
                    square = (x - at[0]) ** 2 + (y - at[1]) ** 2 + (z - at[2]) ** 2
                    is_wanted = region == _UNLABELLED or labels[cell] == region
                    if square < least and labels[cell] != _CLOSED and is_wanted:
                        best, least = cell, square
        if least <= reach * reach or reach > abs(at[0]) + abs(at[1]) + abs(at[2]) + len(labels):
            return best
        reach = math.sqrt(least) + 1 if best >= 0 else reach * 8


@scalar
def _window(middle: float, reach: float, size: int) -> range:
    return range(int(max(middle - reach, 0.0)), int(min(middle + reach + 1, size)))


@kernel
def _search(
    room: Singles,
    labels: Labels,
    shape: tuple[int, int, int],
    steps: Ints,
    lengths: Floats,
    first: int,
    last: int,
    margin: float,
) -> Ints:
    """The cells from `last` back to `first`, which are in one region."""
    spent = np.zeros(len(room), np.float32)  # 0 for a cell that has not been reached
    moves, is_done = np.empty(len(room), np.int8), np.zeros(len(room), np.bool_)
    heap, size = np.empty((1024, 2)), 0
    spent[first], cell = 1.0, first
    while cell != last:
        if not is_done[cell]:
            is_done[cell] = True
            if size + len(steps) > len(heap):
                heap, full = np.empty((2 * len(heap), 2)), heap
                for slot in range(size):
                    heap[slot, 0], heap[slot, 1] = full[slot, 0], full[slot, 1]
            for move in range(len(steps)):
                near = cell + steps[move]
                total = spent[cell] + lengths[move] * (
                    1 + _SQUEEZE_COST * max(1 - room[near] / margin, 0.0)
                )
                if labels[near] != _CLOSED and not is_done[near] and not 0 < spent[near] <= total:
                    spent[near], moves[near] = total, move
                    _push(heap, size, total + _GREED * _distance(near, last, shape), near)
                    size += 1
        cell, size = _pop(heap, size), size - 1
    cells, count = np.empty(int(spent[last]) + 1, np.int64), 1  # each move costs at least 1
    cells[0] = last
    while cells[count - 1] != first:
        cells[count] = cells[count - 1] - steps[moves[cells[count - 1]]]
        count += 1
    return cells[:count]


@scalar
def _distance(a: int, b: int, shape: tuple[int, int, int]) -> float:
    layer = shape[1] * shape[2]
    x, y = a // layer - b // layer, a % layer // shape[2] - b % layer // shape[2]
    return math.sqrt(x * x + y * y + (a % shape[2] - b % shape[2]) ** 2)


@scalar
def _push(heap: Floats, size: int, priority: float, cell: int) -> None:
    """A binary min-heap of (priority, cell). Numba's `heapq` takes seconds longer to compile."""
    slot = size
    while slot and heap[(slot - 1) // 2, 0] > priority:
        heap[slot, 0], heap[slot, 1] = heap[(slot - 1) // 2, 0], heap[(slot - 1) // 2, 1]
        slot = (slot - 1) // 2
    heap[slot, 0], heap[slot, 1] = priority, cell


@scalar
def _pop(heap: Floats, size: int) -> int:
    top, last, slot = int(heap[0, 1]), size - 1, 0
    while 2 * slot + 1 < last:
        child = 2 * slot + 1
        child += child + 1 < last and heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[slot, 0], heap[slot, 1], slot = heap[child, 0], heap[child, 1], child
    heap[slot, 0], heap[slot, 1] = heap[last, 0], heap[last, 1]
    return top
