"""Path smoothing by shortcutting, which removes the staircase pattern from a grid path."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_PASSES = 3  # The number of smoothing passes. More passes give a smoother path but take longer.
# A moved point must keep this fraction of its gap to obstacles. A lower value allows straighter
# paths that pass closer to obstacles.
_MIN_GAP_FRACTION = 0.9
_WINDOW_OVERLAP = 4  # Smoothing windows overlap so that about this many cover each path point.


@kernel
def smooth(costmap: Costmap, points: Floats) -> None:
    """Straighten overlapping windows of `points` (n, 3) in place, from long windows to short.

    A window is straightened only if every moved point keeps most of its original gap to
    obstacles, or most of the costmap's desired gap if that is smaller.
    """
    min_gaps = np.empty(len(points))
    for row in range(len(points)):
        gap = min(gap_at(costmap, vec_at(points, row, 0)), costmap.desired_gap)
        min_gaps[row] = min(gap, _MIN_GAP_FRACTION * gap)  # A negative gap must not get worse.
    for _ in range(_PASSES):
        window = len(points) - 1
        while window >= 2:
            for first in range(0, len(points) - 2, max(window // _WINDOW_OVERLAP, 1)):
                last = min(first + window, len(points) - 1)
                _try_shortcut(costmap, points, min_gaps, first, last)
            window = window * 2 // 3  # Each round uses windows two thirds as long.


@subroutine
def _try_shortcut(
    costmap: Costmap, points: Floats, min_gaps: Floats, first: int, last: int
) -> None:
    """Move the points between two rows onto a straight line, if all keep their minimum gaps."""
    for row in range(first + 1, last):
        if gap_at(costmap, _point_on_chord(points, first, last, row)) < min_gaps[row]:
            return
    for row in range(first + 1, last):
        vectors.put_vec(points, row, 0, _point_on_chord(points, first, last, row))


@scalar
def _point_on_chord(points: Floats, first: int, last: int, row: int) -> Vec:
    """Return the position of `row` if rows `first` to `last` were evenly spaced on a line."""
    start = vec_at(points, first, 0)
    chord = vectors.minus(vec_at(points, last, 0), start)
    return vectors.add_scaled(start, chord, (row - first) / (last - first))
