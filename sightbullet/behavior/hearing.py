"""How far a sound travels to a listener, round walls and through doors."""

import math
from itertools import pairwise

import numpy as np

from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.lattice import Lattice, has_line_of_sight, nearest_lattice_cell
from sightbullet.navigation.maps.lattice_paths import path_to, shortest_paths_to
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel

# A path over the lattice zigzags, and passes corners widely. Each pass of shortcuts tightens it on
# one side of each corner, so the passes run in alternate directions.
_SHORTCUT_PASSES = 4


def is_within_earshot(space: SpaceMaps, listener: Vec, source: Vec, range: float) -> bool:
    """Return whether the shortest way through free space between two points is at most `range`."""
    lattice = space.lattice
    listener, source = space.flattened(listener), space.flattened(source)
    if math.dist(listener, source) > range:
        return False
    start, end = nearest_lattice_cell(lattice, listener), nearest_lattice_cell(lattice, source)
    if start < 0:
        return False
    paths = shortest_paths_to(lattice, start, [end])
    if paths.costs[end] == math.inf:
        return False
    corners = np.vstack([listener, lattice.points[path_to(paths, end)], source])
    return _taut_length(lattice, corners, space.cell) <= range


def _taut_length(lattice: Lattice, corners: Floats, step: float) -> float:
    """Return the length of a path once it is pulled tight round the obstacles, like a string."""
    for _ in range(_SHORTCUT_PASSES):
        corners = _take_shortcuts(lattice, _resampled(corners[::-1], step))
    return sum(math.dist(start, end) for start, end in pairwise(corners.tolist()))


def _resampled(corners: Floats, step: float) -> Floats:
    """Return a path's corners, with points between them that are at most `step` metres apart."""
    along = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    samples = np.union1d(along, np.arange(0, along[-1], step))
    return np.column_stack([np.interp(samples, along, axis) for axis in corners.T])


@kernel
def _take_shortcuts(lattice: Lattice, points: Floats) -> Floats:
    """Drop each point of a path if the last point that was kept can see the point after it."""
    count = 1
    for index in range(1, len(points)):
        is_last = index == len(points) - 1
        if is_last or not has_line_of_sight(
            lattice, vec_at(points, count - 1, 0), vec_at(points, index + 1, 0)
        ):
            for axis in range(3):
                points[count, axis] = points[index, axis]
            count += 1
    return points[:count]
