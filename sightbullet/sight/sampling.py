"""Choosing the points of a target to look at."""

import numpy as np

from sightbullet.geometry import boxes
from sightbullet.geometry.vectors import Floats

POOL_FACTOR = 8  # surface points kept for each one looked at
_EVERY_POINT = 0.7  # favour that all points get, beside the 1 that goes by nearness to the rim


def facing_points(
    pools: Floats, eyes: Floats, centres: Floats, count: int
) -> tuple[Floats, Floats]:
    """`count` points from each pool (6, pairs, n), and their shares of the outline, unscaled.

    The points (3, pairs * count) and the `centres` (3, pairs) are measured from the `eyes`
    (3, pairs). A point is picked by the solid angle of its patch, so no ray is spent on the far
    side. The rim is what peeks out first, so it gets more points, each of a smaller share.
    """
    shape = pools.shape[1:]
    offsets = (pools[:3] - eyes[:, :, None]).reshape(3, -1)
    distance = boxes.norms(offsets) + 1e-9
    directions = offsets / distance
    facing = -boxes.dots(directions, pools[3:].reshape(3, -1))
    # The small term shares the choice out when no normal faces the eye, or none is known.
    weights = (np.maximum(facing, 1e-6) / (distance * distance)).reshape(shape)
    inward = (centres / (boxes.norms(centres) + 1e-9)).repeat(shape[1], axis=1) - directions
    off_centre = boxes.dots(inward, inward).reshape(shape) + 1e-12
    favour = _EVERY_POINT + off_centre * (weights.sum(1) / (weights * off_centre).sum(1))[:, None]
    ladder, pair = (weights * favour).cumsum(1), np.arange(shape[0])[:, None]
    # Adding the pair's number makes one rising sequence of all rows, for one search.
    ladder = (ladder / ladder[:, -1:] + pair).ravel()
    chosen = ladder.searchsorted(pair + (np.arange(count) + 0.4999) / count)
    return offsets.take(chosen.ravel(), 1), 1 / favour.take(chosen)
