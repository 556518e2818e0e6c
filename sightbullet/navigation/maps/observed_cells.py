"""A 2D occupancy grid built from sensor rays, which mark what they hit and clear what they pass."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import RangeReturns
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Bools, Floats, Singles
from sightbullet.support.compiled import kernel

# A hit this close to the bottom of the bounds is the floor, and not an obstacle.
_FLOOR_HIT_TOLERANCE_IN_CELLS = 0.1
# A ray can clear an occupied cell even if it passes this far above or below the earlier hits.
_CLEARING_HEIGHT_TOLERANCE_IN_CELLS = 0.5
_RAY_SAMPLES_PER_CELL = 2  # With fewer samples, a ray would skip more of the cells that it crosses.
_LOWEST_HIT, _HIGHEST_HIT = range(2)  # Indices into each cell's pair of hit heights.


class ObservedCells:
    """A 2D occupancy grid that is updated from lidar sweeps and depth images.

    Each occupied cell records the range of heights at which rays hit it. Only a ray within that
    range can clear the cell, because a ray that passes above an obstacle proves nothing.

    Attributes:
        known: Whether any ray has ended in or passed through each cell, indexed by (x, y).
    """

    def __init__(self, low: Vec, high: Vec, cell_size: float, shape: tuple[int, ...]) -> None:
        self._low = low
        self._high = high
        self._cell_size = cell_size
        self.known = np.zeros(shape[:2], bool)
        # Heights are measured in cells. A free cell has the empty range (inf, -inf).
        self._hit_heights = np.empty((*shape[:2], 2), np.float32)
        self._hit_heights[:] = np.inf, -np.inf

    def occupied(self) -> Bools:
        """Return whether each cell holds an obstacle, with shape (x, y, 1)."""
        return self._hit_heights[..., _LOWEST_HIT, None] < np.inf

    def observe(self, returns: RangeReturns) -> bool:
        """Update the grid from one sensor reading, and return whether any occupancy changed."""
        low, high = self._low, self._high
        end_heights = returns.ends[:, 2]
        floor_height = low[2] + _FLOOR_HIT_TOLERANCE_IN_CELLS * self._cell_size
        is_obstacle = returns.is_hit & (end_heights > floor_height) & (end_heights <= high[2])

        # From here on, positions are measured in cells from the grid's minimum corner.
        starts = (returns.starts - low) / self._cell_size
        ends = (returns.ends - low) / self._cell_size
        extent = vectors.scaled(vectors.minus(high, low), 1 / self._cell_size)
        is_protected = np.zeros_like(self.known)
        has_marked = _mark_hits(ends, is_obstacle, self._hit_heights, self.known, is_protected)
        has_cleared = _clear_along_rays(
            starts, ends, self._hit_heights, self.known, is_protected, extent
        )
        return has_cleared or has_marked


@kernel
def _mark_hits(
    ends: Floats, is_obstacle: Bools, hit_heights: Singles, known: Bools, is_protected: Bools
) -> bool:
    """Mark the cells where rays hit obstacles, and return whether any of those cells was free.

    Two consecutive hits may lie on one wall, which a grazing ray could wrongly erase. So the cells
    between the two hits are flagged in `is_protected`, and this reading cannot clear them.
    """
    has_marked = False
    size_x, size_y = known.shape
    for ray in range(len(ends)):
        hit = vec_at(ends, ray, 0)
        x, y, z = hit
        if not (is_obstacle[ray] and 0 <= x < size_x and 0 <= y < size_y):
            continue
        height_range = hit_heights[int(x), int(y)]
        has_marked |= height_range[_LOWEST_HIT] == np.inf
        height_range[_LOWEST_HIT] = min(height_range[_LOWEST_HIT], z)
        height_range[_HIGHEST_HIT] = max(height_range[_HIGHEST_HIT], z)
        known[int(x), int(y)] = True

        previous_ray = ray - 1 if ray and is_obstacle[ray - 1] else ray
        to_previous_hit = vectors.minus(vec_at(ends, previous_ray, 0), hit)
        steps = int(min(vectors.norm(to_previous_hit), size_x + size_y)) + 1
        for step in range(steps):
            x, y, _ = vectors.add_scaled(hit, to_previous_hit, step / steps)
            for i in range(max(int(x) - 1, 0), min(int(x) + 2, size_x)):
                for j in range(max(int(y) - 1, 0), min(int(y) + 2, size_y)):
                    is_protected[i, j] = True
    return has_marked


@kernel
def _clear_along_rays(
    starts: Floats,
    ends: Floats,
    hit_heights: Singles,
    known: Bools,
    is_protected: Bools,
    extent: Vec,
) -> bool:
    """Clear each occupied cell that a ray crosses at a height where the cell was hit before.

    Every cell that a ray crosses also becomes known. Returns whether any cell was cleared.
    """
    has_cleared = False
    size_x, size_y = known.shape
    for ray in range(len(ends)):
        start = vec_at(starts, ray, 0)
        offset = vectors.minus(vec_at(ends, ray, 0), start)
        # Clip the ray to the bounds. `enter` and `leave` are fractions of the ray's length.
        enter, leave = aabb.segment_interval(
            (vectors.ORIGIN, extent), start, aabb.reciprocal(offset), 1.0
        )
        steps = 0
        if enter < leave:
            steps = int((leave - enter) * vectors.norm(offset) * _RAY_SAMPLES_PER_CELL) + 1
        for step in range(steps):
            x, y, z = vectors.add_scaled(start, offset, enter + (leave - enter) * step / steps)
            i, j = min(int(x), size_x - 1), min(int(y), size_y - 1)
            known[i, j] = True
            bottom = hit_heights[i, j, _LOWEST_HIT] - _CLEARING_HEIGHT_TOLERANCE_IN_CELLS
            top = hit_heights[i, j, _HIGHEST_HIT] + _CLEARING_HEIGHT_TOLERANCE_IN_CELLS
            if bottom < z < top and not is_protected[i, j]:
                hit_heights[i, j, _LOWEST_HIT] = np.inf
                hit_heights[i, j, _HIGHEST_HIT] = -np.inf
                has_cleared = True
    return has_cleared
