"""Path smoothing by shortcutting, which removes the staircase pattern from a grid path."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_SMOOTHING_PASSES = 3  # More passes give a smoother path but take longer.
# A moved point must keep this fraction of its gap to obstacles. A lower value allows straighter
# paths that pass closer to obstacles.
_MIN_FRACTION_OF_OBSTACLE_GAP_KEPT = 0.9
_SHORTCUT_WINDOWS_PER_POINT = 4  # About this many overlapping stretches of path cover each point.


@kernel
def smooth(costmap: Costmap, points: Floats) -> None:
    """Smooth a disc's path (n, 3) in place, by straightening long stretches and then short ones.

    A stretch is left alone if straightening would bring any point much closer to an obstacle. Any
    gap beyond the costmap's desired gap may be given up freely.
    """
    min_gaps = np.empty(len(points))
    for row in range(len(points)):
        gap = gap_at(costmap, LevelPose(vec_at(points, row, 0), 0.0), costmap.desired_gap)
        # A negative gap must not get worse.
        min_gaps[row] = min(gap, _MIN_FRACTION_OF_OBSTACLE_GAP_KEPT * gap)
    for _ in range(_SMOOTHING_PASSES):
        window = len(points) - 1
        while window >= 2:
            for first in range(0, len(points) - 2, max(window // _SHORTCUT_WINDOWS_PER_POINT, 1)):
                last = min(first + window, len(points) - 1)
                _try_shortcut(costmap, points, min_gaps, first, last)
            window = window * 2 // 3  # Each round uses windows two thirds as long.


@subroutine
def _try_shortcut(
    costmap: Costmap, points: Floats, min_gaps: Floats, first: int, last: int
) -> None:
    """Straighten the path between two of its points, unless that passes too near an obstacle."""
    for row in range(first + 1, last):
        pose = LevelPose(_point_on_chord(points, first, last, row), 0.0)
        if gap_at(costmap, pose, min_gaps[row]) < min_gaps[row]:
            return
    for row in range(first + 1, last):
        vectors.put_vec(points, row, 0, _point_on_chord(points, first, last, row))


@scalar
def _point_on_chord(points: Floats, first: int, last: int, row: int) -> Vec:
    """Return where a path point would lie if the path ran straight from `first` to `last`."""
    start = vec_at(points, first, 0)
    chord = vectors.minus(vec_at(points, last, 0), start)
    return vectors.add_scaled(start, chord, (row - first) / (last - first))
