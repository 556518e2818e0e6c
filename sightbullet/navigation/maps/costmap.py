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
from sightbullet.navigation.maps.grid import resolution
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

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
    discs: Floats  # (n, 4): the centre and radius of each unmapped obstacle, in order of x.
    max_disc_radius: float
    robot_radius: float
    desired_gap: float  # Metres. Driving closer than this to an obstacle costs extra.


def make_costmap(field: DistanceField, robot_radius: float, margin: float) -> Costmap:
    """Return a costmap of the mapped obstacles only. `margin` counts from the robot's centre."""
    return Costmap(
        field,
        NO_OBSTACLE_DISCS,
        0.0,
        robot_radius,
        max(margin - robot_radius, resolution(field.grid)),
    )


def with_obstacle_discs(costmap: Costmap, discs: Floats, robot_position: Vec) -> Costmap:
    """Return a costmap whose temporary obstacles are `discs` (n, 4), each with a little padding.

    The robot could not move if a disc covered it. So the padding fills at most half of the space
    between a disc and the robot, and a disc that already overlaps the robot is shrunk.
    """
    if not len(discs):
        return costmap
    padded_discs = discs[discs[:, 0].argsort(kind="stable")]
    max_radius = _pad_discs(padded_discs, robot_position, costmap.robot_radius)
    field, _, _, robot_radius, desired_gap = costmap
    return Costmap(field, padded_discs, max_radius, robot_radius, desired_gap)


@kernel
def _pad_discs(discs: Floats, robot_position: Vec, robot_radius: float) -> float:
    """Add the padding to each disc's radius, in place, and return the largest radius."""
    max_radius = 0.0
    for row in range(len(discs)):
        distance = vectors.norm(vectors.minus(vectors.vec_at(discs, row, 0), robot_position))
        gap = distance - discs[row, DISC_RADIUS_COLUMN] - robot_radius
        padding = min(gap - abs(gap) / 2, _DISC_PADDING_IN_ROBOT_RADII * robot_radius)
        discs[row, DISC_RADIUS_COLUMN] += padding
        max_radius = max(max_radius, discs[row, DISC_RADIUS_COLUMN])
    return max_radius


@subroutine
def obstacle_gap_at(costmap: Costmap, point: Vec) -> float:
    """Return the distance from the edge of a robot at `point` to the nearest obstacle or disc."""
    map_gap = gap_from_clearance(costmap, interpolate_clearance(costmap.field, point))
    return gap_to_obstacle_discs(costmap, point, map_gap)


@subroutine
def costly_gap_at(costmap: Costmap, point: Vec) -> float:
    """Return `obstacle_gap_at`, but no more than the gap beyond which driving has no extra cost."""
    map_gap = gap_from_clearance(costmap, interpolate_clearance(costmap.field, point))
    return gap_to_obstacle_discs(costmap, point, min(map_gap, costmap.desired_gap))


@scalar
def gap_from_clearance(costmap: Costmap, clearance: float) -> float:
    """Convert the clearance at the robot's centre to the worst-case gap at the robot's edge."""
    return clearance - max_clearance_error(costmap.field) - costmap.robot_radius


@subroutine
def gap_to_obstacle_discs(costmap: Costmap, point: Vec, max_gap: float) -> float:
    """Return the distance from the edge of a robot at `point` to the nearest disc, up to a limit.

    Only the discs whose x is near enough are tested, so a smaller `max_gap` is faster.
    """
    discs = costmap.discs
    max_combined_radius = costmap.max_disc_radius + costmap.robot_radius
    min_x = point[0] - max_gap - max_combined_radius
    first, end = 0, len(discs)
    while first < end:  # a binary search for the first disc at `min_x` or beyond
        middle = (first + end) // 2
        if discs[middle, 0] < min_x:
            first = middle + 1
        else:
            end = middle

    gap = max_gap
    for row in range(first, len(discs)):
        offset = vectors.minus(vectors.vec_at(discs, row, 0), point)
        if offset[0] > gap + max_combined_radius:
            break
        gap = min(gap, vectors.norm(offset) - discs[row, DISC_RADIUS_COLUMN] - costmap.robot_radius)
    return gap


@scalar
def cost_per_meter(costmap: Costmap, gap: float) -> float:
    """Return the cost of driving one metre, which is 1 in open space and more near an obstacle."""
    closeness = max(1 - gap / costmap.desired_gap, 0.0)
    return 1 + _EXTRA_COST_AT_OBSTACLE_CONTACT * closeness * closeness
