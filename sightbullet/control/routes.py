"""Ways round walls: A* on a coarse copy of a chart."""

import heapq
import math
from itertools import product

import numpy as np

from sightbullet.control.chart import Chart
from sightbullet.geometry.vectors import Floats, Vec

_MOST_CELLS = 12_000
_GREED = 1.3  # a slightly longer route, found much sooner
_SQUEEZE_COST = 25  # of a metre with no margin at all, against one in the open


class Router:
    """For a body of `radius`, which would rather keep `margin` from everything."""

    def __init__(self, chart: Chart, radius: float, margin: float) -> None:
        axes = 2 if chart.is_flat else 3
        every = max(
            1, math.ceil((chart.grid.size / _MOST_CELLS) ** (1 / axes)), int(0.2 / chart.cell)
        )
        self._cell = every * chart.cell
        # A ring of blocked cells saves checking the bounds.
        room = np.pad(chart.grid[::every, ::every, ::every], 1)
        self._low, self._shape = chart.low - self._cell, room.shape
        cost = 1 + _SQUEEZE_COST * np.maximum(1 - room / (margin + self._cell), 0)
        # No step between two open cells can then pass through a wall.
        is_open = room > max(radius, self._cell * math.sqrt(axes) / 2)
        self._cost: list[float] = np.where(is_open, cost, math.inf).ravel().tolist()
        self._cells = np.indices(room.shape).reshape(3, -1).T
        self._open = np.flatnonzero(is_open)
        strides = np.array(room.strides) // room.itemsize
        moves = [m for m in product((-1, 0, 1), repeat=3) if any(m) and (axes == 3 or not m[2])]
        self._moves = [(int(strides @ move), math.hypot(*move)) for move in moves]

    def route(self, start: Vec, goal: Vec) -> Floats:
        """Points (n, 3) from near `start` to as near `goal` as can be reached."""
        if not len(self._open):
            return np.array([goal])
        to_goal = self._distances(goal)
        first = int(self._open[self._distances(start)[self._open].argmin()])
        last = int(self._open[to_goal[self._open].argmin()])
        guess, cost = (to_goal * _GREED).tolist(), self._cost
        spent, came_from, done, frontier = {first: 0.0}, {}, set(), [(0.0, first)]
        while frontier and last not in done:
            _, cell = heapq.heappop(frontier)
            if cell in done:
                continue
            done.add(cell)
            for step, length in self._moves:
                near = cell + step
                total = spent[cell] + length * cost[near]
                if total < spent.get(near, math.inf) and near not in done:
                    spent[near], came_from[near] = total, cell
                    heapq.heappush(frontier, (total + guess[near], near))
        cells = [min(done, key=guess.__getitem__)]
        while cells[-1] != first:
            cells.append(came_from[cells[-1]])
        points: Floats = self._low + self._cells[cells[::-1]] * self._cell
        return points

    def _distances(self, point: Vec) -> Floats:
        """In cells, to every cell."""
        target = (point - self._low) / self._cell
        x, y, z = np.ix_(*((np.arange(n) - at) ** 2 for n, at in zip(self._shape, target)))
        result: Floats = np.sqrt(x + y + z).ravel()
        return result
