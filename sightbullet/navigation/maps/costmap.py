"""The costmap: where a robot of a given radius fits, and the cost of driving near obstacles.

Two distances are used throughout navigation. A point's clearance is its distance to the nearest
obstacle. The robot's gap is the distance from the robot's outer edge to the nearest obstacle, so a
negative gap means a possible collision.
"""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import (
    DistanceField,
    interpolate_clearance,
    max_clearance_error,
)
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

# A disc is a round obstacle that is not in the map, stored as a row of (x, y, z, radius).
DISC_RADIUS_COLUMN = 3
DISC_COLUMN_COUNT = 4
NO_OBSTACLE_DISCS = np.empty((0, DISC_COLUMN_COUNT))

_DISC_PADDING_IN_ROBOT_RADII = 0.15  # A safety margin added to each round obstacle's radius.
# The extra cost, in metres, of driving one metre with zero gap to an obstacle. A higher penalty
# makes the planner accept longer detours to avoid tight passages.
_EXTRA_COST_AT_OBSTACLE_CONTACT = 4


class Costmap(NamedTuple):
    """The mapped obstacles plus temporary round obstacles, as seen by a robot of one size."""

    field: DistanceField
    discs: Floats  # (n, 4): the centre and radius of each obstacle that is not in the map.
    robot_radius: float
    desired_gap: float  # Metres. Driving closer than this to an obstacle costs extra.


def make_costmap(field: DistanceField, robot_radius: float, margin: float) -> Costmap:
    """Return a costmap of the mapped obstacles only. `margin` counts from the robot's centre."""
    return Costmap(
        field, NO_OBSTACLE_DISCS, robot_radius, max(margin - robot_radius, field.cell_size)
    )


def with_obstacle_discs(costmap: Costmap, discs: Floats, robot_position: Vec) -> Costmap:
    """Return a costmap whose temporary obstacles are `discs` (n, 4), each with a little padding.

    The robot could not move if a disc covered it. So the padding fills at most half of the space
    between a disc and the robot, and a disc that already overlaps the robot is shrunk.
    """
    if not len(discs):
        return costmap
    distances = np.linalg.norm(discs[:, :3] - robot_position, axis=1)
    gaps = distances - discs[:, DISC_RADIUS_COLUMN] - costmap.robot_radius
    padding = np.minimum(
        gaps - np.abs(gaps) / 2, _DISC_PADDING_IN_ROBOT_RADII * costmap.robot_radius
    )
    padded_discs = discs.copy()
    padded_discs[:, DISC_RADIUS_COLUMN] += padding
    return Costmap(costmap.field, padded_discs, costmap.robot_radius, costmap.desired_gap)


@subroutine
def obstacle_gap_at(costmap: Costmap, point: Vec) -> float:
    """Return the distance from the edge of a robot at `point` to the nearest obstacle or disc."""
    map_gap = gap_from_clearance(costmap, interpolate_clearance(costmap.field, point))
    return min(map_gap, gap_to_obstacle_discs(costmap, point))


@scalar
def gap_from_clearance(costmap: Costmap, clearance: float) -> float:
    """Convert the clearance at the robot's centre to the worst-case gap at the robot's edge."""
    return clearance - max_clearance_error(costmap.field) - costmap.robot_radius


@scalar
def gap_to_obstacle_discs(costmap: Costmap, point: Vec) -> float:
    """Return the distance from the edge of a robot at `point` to the nearest disc, or infinity."""
    gap = np.inf
    for row in range(len(costmap.discs)):
        distance = vectors.norm(vectors.minus(vectors.vec_at(costmap.discs, row, 0), point))
        gap = min(gap, distance - costmap.discs[row, DISC_RADIUS_COLUMN] - costmap.robot_radius)
    return gap


@scalar
def cost_per_meter(costmap: Costmap, gap: float) -> float:
    """Return the cost of driving one metre, which is 1 in open space and more near an obstacle."""
    closeness = max(1 - gap / costmap.desired_gap, 0.0)
    return 1 + _EXTRA_COST_AT_OBSTACLE_CONTACT * closeness * closeness
