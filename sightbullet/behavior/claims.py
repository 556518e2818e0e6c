"""Divides a search among teammates: each discounts the cells that another will see sooner."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.lattice import Lattice
from sightbullet.navigation.maps.lattice_paths import path_lengths_from
from sightbullet.support.arrays import Floats

# A hunter claims the cells round its goal, with a Gaussian falloff of this width along paths.
_CLAIM_WIDTH_IN_SENSOR_RANGES = 0.8
_CLAIM_EXTENT_IN_WIDTHS = 2  # The claim on any farther cell is too weak to compute.
_PEAK_CLAIM = 0.99  # below 1, so that a claimed cell is still chosen if nothing else is left
# A cell's weight is multiplied by exp(-head start / this scale). The head start is how much shorter
# a teammate's path to the cell is.
_HEAD_START_SCALE_IN_SENSOR_RANGES = 1 / 3


class Claim(NamedTuple):
    """What a searching hunter tells its teammates about where it is, and where it is going."""

    goal_shares: Floats  # from 0 to 1: how likely the hunter is to see each cell round its goal
    path_costs: Floats  # the cost of the hunter's way to each cell, or inf for a far cell


def claim_for(lattice: Lattice, goal: Vec, path_costs: Floats, sensor_range: float) -> Claim:
    """Return the claim of a hunter that is going to look at `goal`."""
    width = _CLAIM_WIDTH_IN_SENSOR_RANGES * sensor_range
    distances = path_lengths_from(lattice, goal, _CLAIM_EXTENT_IN_WIDTHS * width)
    return Claim(_PEAK_CLAIM * np.exp(-((distances / width) ** 2)), path_costs)


def unclaimed_shares(claims: Iterable[Claim], path_costs: Floats, sensor_range: float) -> Floats:
    """Return the share of each cell's probability left to a hunter with these path costs."""
    shares = np.ones(len(path_costs))
    own_costs = np.where(np.isfinite(path_costs), path_costs, 0.0)
    least_costs = own_costs
    for claim in claims:
        shares *= 1 - claim.goal_shares
        least_costs = np.minimum(least_costs, claim.path_costs)
    head_starts = own_costs - least_costs
    shares *= np.exp(-head_starts / (_HEAD_START_SCALE_IN_SENSOR_RANGES * sensor_range))
    return shares
