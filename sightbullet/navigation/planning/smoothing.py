"""Taking the steps and corners out of a route over a grid."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_PASSES = 3
_GIVE = 0.9  # the share of its gap that a point has to keep


@kernel
def smooth(costmap: Costmap, points: Floats) -> None:
    """Straightens overlapping stretches of `points` (n, 3) in place, from long ones to short.

    A stretch is straightened if each of its points keeps the gap that it had, or the wanted gap.
    """
    needed = np.empty(len(points))
    for row in range(len(points)):
        gap = min(gap_at(costmap, vec_at(points, row, 0)), costmap.wanted_gap)
        needed[row] = min(gap, _GIVE * gap)
    for _ in range(_PASSES):
        span = len(points) - 1
        while span >= 2:
            for first in range(0, len(points) - 2, max(span // 4, 1)):
                _straighten(costmap, points, needed, first, min(first + span, len(points) - 1))
            span = span * 2 // 3


@subroutine
def _straighten(costmap: Costmap, points: Floats, needed: Floats, first: int, last: int) -> None:
    for row in range(first + 1, last):
        if gap_at(costmap, _on_chord(points, first, last, row)) < needed[row]:
            return
    for row in range(first + 1, last):
        vectors.put_vec(points, row, 0, _on_chord(points, first, last, row))


@scalar
def _on_chord(points: Floats, first: int, last: int, row: int) -> Vec:
    start = vec_at(points, first, 0)
    chord = vectors.minus(vec_at(points, last, 0), start)
    return vectors.add_scaled(start, chord, (row - first) / (last - first))
