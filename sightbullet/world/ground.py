"""The height of the ground, and where it is too steep. It has one storey, seen from above."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.rays import NO_KEY, NONE_IGNORED, RAY, empty_hits
from sightbullet.support import checks
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.compiled import scalar
from sightbullet.support.tables import zeros
from sightbullet.world.geometry import Geometry

_RAYS_AT_ONCE = 65_536
_REACH = 1000  # metres above and below 0, for ground that has no bounds
_OFF_LINE = 3.1e-5, 1.7e-5  # metres; a ray along a seam of a heightfield can slip through it
_SLACK = 0.003  # metres, by which the engine's rays may overstate a rise
_AXES = 8
_MOST_RUN = 1000  # cells


def heights_under(ground: Sequence[Geometry], places: Floats) -> Floats:
    """For `places` (..., 2). It is NaN where there is no ground."""
    flat, boxes = places.reshape(-1, 2), np.vstack([one.ray_aabbs for one in ground])
    top = min(boxes[:, 5].max(initial=0), _REACH) + 1
    bottom = max(boxes[:, 2].min(initial=0), -_REACH) - 1
    heights = np.empty(len(flat))
    for first in range(0, len(flat), _RAYS_AT_ONCE):
        some = flat[first : first + _RAYS_AT_ONCE]
        rays, hits = zeros(len(some), RAY), empty_hits(len(some))
        rays["origin"][:, :2], rays["origin"][:, 2] = some + _OFF_LINE, top
        rays["direction"] = 0, 0, -1
        rays["far"], rays["body"], rays["link"] = top - bottom, *NO_KEY
        for geometry in ground:
            geometry.cast(rays, hits, NONE_IGNORED, on_target=False)
        heights[first : first + len(some)] = top - hits["distance"]
    return np.where(heights > -np.inf, heights, np.nan).reshape(places.shape[:-1])


class Steepness(NamedTuple):
    """Ground is too steep where it rises by more than a step, within the run that a step takes.

    That run is at the steepest slope. So one test passes a lone step and fails a steeper slope.
    """

    offsets: Ints  # (axes, 2): in cells, from a place to either end of a run
    rises: Floats  # the most along each, in metres

    @property
    def reach(self) -> int:
        return int(np.abs(self.offsets).max())


def steepness_for(max_slope_deg: float, max_step: float, cell: float) -> Steepness:
    slope = math.tan(math.radians(checks.number("max_slope_deg", max_slope_deg, 1, 89)))
    step = checks.number("max_step", max_step, 0, _MOST_RUN * cell * slope)
    angles, cells = np.arange(_AXES) * math.pi / _AXES, max(step / slope / 2 / cell, 1)
    ways = np.c_[np.cos(angles), np.sin(angles)]
    offsets = np.ceil(np.abs(ways) * cells - 0.5) * np.sign(ways)
    runs = 2 * cell * np.linalg.norm(offsets, axis=1)
    return Steepness(offsets.astype(np.int64), np.maximum(runs * slope, step) + _SLACK)


@scalar
def is_too_steep(heights: Singles, x: int, y: int, steepness: Steepness) -> bool:
    """The grid wraps round. Where there is no ground, it is too steep."""
    width, depth = heights.shape
    middle = heights[x % width, y % depth]
    for axis in range(len(steepness.rises)):
        across, along = steepness.offsets[axis, 0], steepness.offsets[axis, 1]
        first = heights[(x - across) % width, (y - along) % depth]
        last = heights[(x + across) % width, (y + along) % depth]
        rise = steepness.rises[axis]
        if not (
            abs(last - first) <= rise and abs(middle - first) <= rise and abs(last - middle) <= rise
        ):
            return True
    return False
