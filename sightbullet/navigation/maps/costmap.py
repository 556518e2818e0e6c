"""Where a robot of one size fits, and how little it likes each place."""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import DistanceField, clearance, uncertainty
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

NO_DISCS = np.empty((0, 4))
_STANDOFF = 0.15  # of the robot's radius
_SQUEEZE_COST = 4  # extra metres that are worth driving to avoid a metre with no gap at all


class Costmap(NamedTuple):
    """A robot's gap is the distance from its rim to the nearest obstacle. Below 0 it may touch."""

    field: DistanceField
    discs: Floats  # (n, 4): the centre and radius of each obstacle that the field lacks
    radius: float
    wanted_gap: float


def costmap_for(field: DistanceField, radius: float, margin: float) -> Costmap:
    return Costmap(field, NO_DISCS, radius, max(margin - radius, field.cell))


def with_discs(costmap: Costmap, discs: Floats, robot: Vec) -> Costmap:
    """Each disc is grown a little, but not over the robot, which would then be unable to move."""
    if not len(discs):
        return costmap
    gaps = np.linalg.norm(discs[:, :3] - robot, axis=1) - discs[:, 3] - costmap.radius
    grown = discs.copy()
    grown[:, 3] += np.minimum(gaps - np.abs(gaps) / 2, _STANDOFF * costmap.radius)
    return Costmap(costmap.field, grown, costmap.radius, costmap.wanted_gap)


@subroutine
def gap_at(costmap: Costmap, point: Vec) -> float:
    return min(wall_gap(costmap, clearance(costmap.field, point)), disc_gap(costmap, point))


@scalar
def wall_gap(costmap: Costmap, room: float) -> float:
    """The gap that is certain where the field's value is `room`."""
    return room - uncertainty(costmap.field) - costmap.radius


@scalar
def disc_gap(costmap: Costmap, point: Vec) -> float:
    gap = np.inf
    for row in range(len(costmap.discs)):
        distance = vectors.norm(vectors.minus(vectors.vec_at(costmap.discs, row, 0), point))
        gap = min(gap, distance - costmap.discs[row, 3] - costmap.radius)
    return gap


@scalar
def cost_of(costmap: Costmap, gap: float) -> float:
    """Of a metre driven with that gap. In the open it is 1."""
    squeeze = max(1 - gap / costmap.wanted_gap, 0.0)
    return 1 + _SQUEEZE_COST * squeeze * squeeze
