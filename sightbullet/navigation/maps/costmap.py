"""The costmap: where a robot fits, and the cost of driving near obstacles.

Two distances are used throughout navigation. A point's clearance is its distance to the nearest
obstacle. The robot's gap is the distance from the robot's outer edge to the nearest obstacle, so a
negative gap means a possible collision.
"""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.navigation.maps.distance_field import (
    DistanceField,
    interpolate_clearance,
    max_clearance_error,
)
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.robot.arcs import LevelPose, from_robot_frame
from sightbullet.navigation.robot.footprint import Footprint, distance_from_footprint
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# A disc is a round obstacle that is not in the map, stored as a row of (x, y, z, radius).
DISC_RADIUS_COLUMN = 3
DISC_COLUMN_COUNT = 4
NO_OBSTACLE_DISCS = np.empty((0, DISC_COLUMN_COUNT))

_OUTLINE_SAMPLE_SPACING_IN_CELLS = 0.7  # This applies where the outline is nearest to an obstacle.
_DISC_PADDING_IN_HALF_WIDTHS = 0.15  # A safety margin added to each round obstacle's radius.
# The extra cost, in metres, of driving one metre with zero gap to an obstacle. A higher penalty
# makes the planner accept longer detours to avoid tight passages.
_EXTRA_COST_AT_OBSTACLE_CONTACT = 4
# A small error in a polygon's yaw swings its corners, so a gap below this costs much more.
_TIGHT_GAP_IN_RADII = 0.15
_EXTRA_COST_OF_TIGHTEST_GAP = 10


class Costmap(NamedTuple):
    """The mapped obstacles plus temporary round obstacles, as seen by a robot of one shape."""

    field: DistanceField
    discs: Floats  # (n, 4): the centre and radius of each unmapped obstacle, in order of x.
    max_disc_radius: float
    footprint: Footprint
    desired_gap: float  # Metres. Driving closer than this to an obstacle costs extra.
    tight_gap: float  # Metres. Driving closer than this costs much more. A round robot has 0.


def make_costmap(field: DistanceField, footprint: Footprint, margin: float) -> Costmap:
    """Return a costmap of the mapped obstacles only. `margin` counts from the robot's pose."""
    desired_gap = max(margin - footprint.radius, resolution(field.grid))
    tight_gap = _TIGHT_GAP_IN_RADII * footprint.radius if len(footprint.corners) else 0.0
    desired_gap = max(desired_gap, tight_gap)
    return Costmap(field, NO_OBSTACLE_DISCS, 0.0, footprint, desired_gap, tight_gap)


def with_obstacle_discs(costmap: Costmap, discs: Floats, robot_pose: LevelPose) -> Costmap:
    """Return a costmap whose temporary obstacles are `discs` (n, 4), each with a little padding.

    The robot could not move if a disc covered it. So the padding fills at most half of the space
    between a disc and the robot, and a disc that already overlaps the robot is shrunk.
    """
    if not len(discs):
        return costmap
    field, _, _, footprint, desired_gap, tight_gap = costmap
    padded_discs = discs[discs[:, 0].argsort(kind="stable")]
    max_radius = _pad_discs(padded_discs, footprint, robot_pose)
    return Costmap(field, padded_discs, max_radius, footprint, desired_gap, tight_gap)


@kernel
def _pad_discs(discs: Floats, footprint: Footprint, robot_pose: LevelPose) -> float:
    """Add the padding to each disc's radius, in place, and return the largest radius."""
    max_radius = 0.0
    for row in range(len(discs)):
        distance = distance_from_footprint(footprint, robot_pose, vectors.vec_at(discs, row, 0))
        gap = distance - discs[row, DISC_RADIUS_COLUMN]
        padding = min(gap - abs(gap) / 2, _DISC_PADDING_IN_HALF_WIDTHS * footprint.inner_radius)
        discs[row, DISC_RADIUS_COLUMN] += padding
        max_radius = max(max_radius, discs[row, DISC_RADIUS_COLUMN])
    return max_radius


@subroutine
def gap_at(costmap: Costmap, pose: LevelPose, max_gap: float) -> float:
    """Return the distance from a robot at `pose` to the nearest obstacle or disc, up to a limit.

    This is the footprint test. A smaller `max_gap` makes it faster.
    """
    gap = gap_from_clearance(costmap, interpolate_clearance(costmap.field, pose.position))
    # That is the gap of the circle round the robot, which is exact for a round robot.
    if len(costmap.footprint.corners) and gap < max_gap:
        gap = _gap_along_outline(costmap, pose, max_gap)
    return gap_to_obstacle_discs(costmap, pose, min(gap, max_gap))


@kernel
def gaps_at(costmap: Costmap, poses: Floats) -> Floats:
    """Return `gap_at` for each (x, y, z, yaw) row of `poses`, up to the desired gap."""
    gaps = np.empty(len(poses))
    for row in range(len(poses)):
        pose = LevelPose(vectors.vec_at(poses, row, 0), poses[row, 3])
        gaps[row] = gap_at(costmap, pose, costmap.desired_gap)
    return gaps


@subroutine
def _gap_along_outline(costmap: Costmap, pose: LevelPose, max_gap: float) -> float:
    """Return the least gap from a polygon's sides to the mapped obstacles, up to `max_gap`."""
    corners = costmap.footprint.corners
    error = max_clearance_error(costmap.field)
    min_step = _OUTLINE_SAMPLE_SPACING_IN_CELLS * resolution(costmap.field.grid)
    least_gap = max_gap
    length_inside = 0.0
    start = from_robot_frame(pose, vectors.vec_at(corners, len(corners) - 1, 0))
    for row in range(len(corners)):
        end = from_robot_frame(pose, vectors.vec_at(corners, row, 0))
        side = vectors.minus(end, start)
        length = vectors.norm(side)
        along = 0.0
        while along < length:
            point = vectors.add_scaled(start, side, along / length)
            clearance = interpolate_clearance(costmap.field, point)
            if not clearance:
                length_inside += min_step
            gap = clearance - error
            least_gap = min(least_gap, gap)
            # The gap shrinks by at most a metre per metre, so this step skips no smaller gap.
            along += max(gap - least_gap, min_step)
        start = end
    # The field is 0 throughout an obstacle, so the outline's length inside stands in for depth.
    return least_gap - length_inside / 2


@scalar
def gap_from_clearance(costmap: Costmap, clearance: float) -> float:
    """Convert the clearance at the robot's pose to the worst-case gap of the circle round it."""
    return clearance - max_clearance_error(costmap.field) - costmap.footprint.radius


@scalar
def gap_to_obstacle_discs(costmap: Costmap, pose: LevelPose, max_gap: float) -> float:
    """Return the distance from a robot at `pose` to the nearest disc, up to `max_gap`."""
    discs = costmap.discs
    x = pose.position[0]
    max_combined_radius = costmap.max_disc_radius + costmap.footprint.radius
    min_x = x - max_gap - max_combined_radius
    first, end = 0, len(discs)
    while first < end:  # a binary search for the first disc at `min_x` or beyond
        middle = (first + end) // 2
        if discs[middle, 0] < min_x:
            first = middle + 1
        else:
            end = middle

    gap = max_gap
    for row in range(first, len(discs)):
        if discs[row, 0] - x > gap + max_combined_radius:
            break
        distance = distance_from_footprint(costmap.footprint, pose, vectors.vec_at(discs, row, 0))
        gap = min(gap, distance - discs[row, DISC_RADIUS_COLUMN])
    return gap


@scalar
def cost_per_meter(costmap: Costmap, gap: float) -> float:
    """Return the cost of driving one metre, which is 1 in open space and more near an obstacle."""
    closeness = max(1 - gap / costmap.desired_gap, 0.0)
    tightness = max(1 - gap / costmap.tight_gap, 0.0) if costmap.tight_gap else 0.0
    return (
        1
        + _EXTRA_COST_AT_OBSTACLE_CONTACT * closeness**2
        + _EXTRA_COST_OF_TIGHTEST_GAP * tightness**2
    )
