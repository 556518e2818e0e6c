"""A floor plan that is filled in from what rays have hit and passed through."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import RangeReturns
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Bools, Floats, Singles
from sightbullet.support.compiled import kernel

_FLOOR = 0.1  # of a cell above the bounds' bottom, within which a hit is on the floor


class ObservedCells:
    """Each solid cell keeps the heights that were hit, since a ray above them proves nothing."""

    def __init__(self, low: Vec, high: Vec, cell: float, shape: tuple[int, ...]) -> None:
        self._bounds, self._cell = (low, high), cell
        self.known = np.zeros(shape[:2], bool)
        self._heights = np.empty((*shape[:2], 2), np.float32)
        self._heights[:] = np.inf, -np.inf

    def solid(self) -> Bools:
        return self._heights[..., :1] < np.inf

    def observe(self, returns: RangeReturns) -> bool:
        """Returns whether any cell has become solid or free."""
        (low, high), heights = self._bounds, returns.ends[:, 2]
        is_solid = returns.is_hit & (heights > low[2] + _FLOOR * self._cell) & (heights <= high[2])
        # From here on lengths are in cells.
        starts, ends = ((points - low) / self._cell for points in returns[:2])
        size = vectors.scaled(vectors.minus(high, low), 1 / self._cell)
        is_spared = np.zeros_like(self.known)
        has_marked = _mark(ends, is_solid, self._heights, self.known, is_spared)
        return _clear(starts, ends, self._heights, self.known, is_spared, size) or has_marked


@kernel
def _mark(ends: Floats, is_solid: Bools, heights: Singles, known: Bools, is_spared: Bools) -> bool:
    """Marks the hits, and spares the cells about the line from each to its neighbour.

    That line may be a wall, through whose cells' free corners a grazing ray would pass.
    """
    has_marked, (width, depth) = False, known.shape
    for ray in range(len(ends)):
        x, y, z = end = vec_at(ends, ray, 0)
        if not (is_solid[ray] and 0 <= x < width and 0 <= y < depth):
            continue
        span = heights[int(x), int(y)]
        has_marked |= span[0] == np.inf
        span[0], span[1], known[int(x), int(y)] = min(span[0], z), max(span[1], z), True
        line = vectors.minus(vec_at(ends, ray - 1 if ray and is_solid[ray - 1] else ray, 0), end)
        steps = int(min(vectors.norm(line), width + depth)) + 1
        for step in range(steps):
            x, y, _ = vectors.add_scaled(end, line, step / steps)
            for column in range(max(int(x) - 1, 0), min(int(x) + 2, width)):
                for row in range(max(int(y) - 1, 0), min(int(y) + 2, depth)):
                    is_spared[column, row] = True
    return has_marked


@kernel
def _clear(
    starts: Floats, ends: Floats, heights: Singles, known: Bools, is_spared: Bools, size: Vec
) -> bool:
    """Frees the cells that rays pass through, at a height at which they were hit."""
    has_freed, (width, depth) = False, known.shape
    for ray in range(len(ends)):
        start = vec_at(starts, ray, 0)
        span = vectors.minus(vec_at(ends, ray, 0), start)
        enter, leave = aabb.segment_interval(
            (vectors.ORIGIN, size), start, aabb.reciprocal(span), 1.0
        )
        steps = int((leave - enter) * vectors.norm(span) * 2) + 1 if enter < leave else 0
        for step in range(steps):
            x, y, z = vectors.add_scaled(start, span, enter + (leave - enter) * step / steps)
            column, row = min(int(x), width - 1), min(int(y), depth - 1)
            known[column, row] = True
            is_through = heights[column, row, 0] - 0.5 < z < heights[column, row, 1] + 0.5
            if is_through and not is_spared[column, row]:
                heights[column, row, 0], heights[column, row, 1], has_freed = np.inf, -np.inf, True
    return has_freed
