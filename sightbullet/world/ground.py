"""Measuring the height of the ground, and testing where it is too steep to cross.

The ground is measured from above, so it has a single height at each (x, y): no storeys or tunnels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.rays import NO_IGNORED_LINKS, NO_KEY, RAY, empty_hits
from sightbullet.support import checks
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.compiled import scalar
from sightbullet.support.tables import zeros
from sightbullet.world.geometry import Geometry

# Heights are measured this many rays at a time, which bounds the memory used.
_RAYS_PER_BATCH = 65_536
# Metres. Ground is looked for only this far above and below z = 0, as a plane's AABB is infinite.
_MAX_GROUND_HEIGHT = 1000
# Metres by which the rays extend above and below the ground, so that they start outside it.
_RAY_MARGIN_BEYOND_GROUND = 1
# Metres by which each ray is shifted in x and y. A ray that runs exactly along the seam between two
# triangles of a heightfield can slip through.
_RAY_XY_OFFSET_TO_MISS_SEAMS = 3.1e-5, 1.7e-5
# Metres by which PyBullet's rays may overstate a difference in height.
_HEIGHT_DIFFERENCE_TOLERANCE = 0.003
# Steepness is tested along this many directions, spread over a half turn. More would take longer.
_SLOPE_TEST_DIRECTION_COUNT = 8
# The longest horizontal distance over which steepness may be tested. It limits `max_step`.
_MAX_SLOPE_TEST_LENGTH_IN_CELLS = 1000


def heights_under(ground: Sequence[Geometry], xy: Floats) -> Floats:
    """Return the ground's height at each position in `xy` (..., 2), or NaN where there is none."""
    positions = xy.reshape(-1, 2)
    aabbs = np.vstack([geometry.ray_aabbs for geometry in ground])
    low_z, high_z = aabbs[:, 2], aabbs[:, 5]
    top = min(high_z.max(initial=0), _MAX_GROUND_HEIGHT) + _RAY_MARGIN_BEYOND_GROUND
    bottom = max(low_z.min(initial=0), -_MAX_GROUND_HEIGHT) - _RAY_MARGIN_BEYOND_GROUND
    heights = np.empty(len(positions))
    for first in range(0, len(positions), _RAYS_PER_BATCH):
        batch = positions[first : first + _RAYS_PER_BATCH]
        rays = zeros(len(batch), RAY)
        rays["origin"][:, :2] = batch + _RAY_XY_OFFSET_TO_MISS_SEAMS
        rays["origin"][:, 2] = top
        rays["direction"] = 0, 0, -1
        rays["far"] = top - bottom
        rays["body"], rays["link"] = NO_KEY
        hits = empty_hits(len(batch))
        for geometry in ground:
            geometry.cast(rays, hits, NO_IGNORED_LINKS, on_target=False)
        heights[first : first + len(batch)] = top - hits["distance"]
    return np.where(heights > -np.inf, heights, np.nan).reshape(xy.shape[:-1])


class SteepnessLimits(NamedTuple):
    """The limits on slope and step height, as a stencil to apply to a grid of heights.

    The stencil compares heights across a horizontal distance (a run) in several directions. A run
    is the distance in which the steepest allowed slope rises by the highest allowed step. One limit
    on the rise therefore accepts an isolated step, but rejects a slope that is too steep.
    """

    offsets: Ints  # (directions, 2) in cells; a run spans from -offset to +offset about a cell
    max_rises: Floats  # (directions,) the largest height difference allowed on each run, in metres

    @property
    def radius_in_cells(self) -> int:
        """The farthest that the stencil extends from its centre along x or y, in cells."""
        return int(np.abs(self.offsets).max())


def steepness_limits(max_slope_deg: float, max_step: float, cell_size: float) -> SteepnessLimits:
    """Check the user's slope and step limits, and build their stencil. Lengths are in metres."""
    gradient = math.tan(math.radians(checks.number("max_slope_deg", max_slope_deg, 1, 89)))
    step = checks.number(
        "max_step", max_step, 0, _MAX_SLOPE_TEST_LENGTH_IN_CELLS * cell_size * gradient
    )
    half_run_cells = max(step / gradient / 2 / cell_size, 1)
    angles = np.arange(_SLOPE_TEST_DIRECTION_COUNT) * math.pi / _SLOPE_TEST_DIRECTION_COUNT
    directions = np.c_[np.cos(angles), np.sin(angles)]
    # Round to whole cells, with halves going towards zero.
    offsets = np.ceil(np.abs(directions) * half_run_cells - 0.5) * np.sign(directions)
    run_lengths = 2 * cell_size * np.linalg.norm(offsets, axis=1)
    max_rises = np.maximum(run_lengths * gradient, step) + _HEIGHT_DIFFERENCE_TOLERANCE
    return SteepnessLimits(offsets.astype(np.int64), max_rises)


@scalar
def is_too_steep(heights: Singles, x: int, y: int, steepness: SteepnessLimits) -> bool:
    """Return whether the ground around cell (x, y) is too steep, or is missing (NaN).

    Indices wrap round the edges of `heights`.
    """
    size_x, size_y = heights.shape
    middle = heights[x % size_x, y % size_y]
    for direction in range(len(steepness.max_rises)):
        dx, dy = steepness.offsets[direction, 0], steepness.offsets[direction, 1]
        behind = heights[(x - dx) % size_x, (y - dy) % size_y]
        ahead = heights[(x + dx) % size_x, (y + dy) % size_y]
        max_rise = steepness.max_rises[direction]
        # The test is written with `not`, so that a NaN height fails it.
        if not (
            abs(ahead - behind) <= max_rise
            and abs(middle - behind) <= max_rise
            and abs(ahead - middle) <= max_rise
        ):
            return True
    return False
