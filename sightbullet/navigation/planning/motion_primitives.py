"""How Hybrid A* discretises motion: the motion primitives, and the (position, heading) bins.

A motion primitive is a short arc by which the search moves from a node to a successor. Poses in
the same bin are nearly equal, so the search expands only the best node in each bin.
"""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.navigation.maps.costmap import gap_from_clearance
from sightbullet.navigation.maps.distance_field import interpolate_clearance
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.planning.arc_costs import MAX_PLANNED_SLOPE, Problem
from sightbullet.navigation.robot.arcs import Arc, LevelPose
from sightbullet.navigation.robot.motion_model import CAR, HOLONOMIC
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

# The small spins line a robot up with a door. Each is at least one heading bin.
_SPIN_ANGLES = np.radians([2.5, -2.5, 7.5, -7.5, 20, -20]).tolist()
_PRIMITIVE_TURN_ANGLE = 0.25  # Radians that a curved primitive turns, unless its length is limited.
_MAX_PRIMITIVE_LENGTH_IN_ROBOT_RADII = 4  # This matters only for robots with very wide turns.
_MIN_PRIMITIVE_LENGTH_IN_CELLS = 2  # Every move must be long enough to leave its map cell.

# The position bins per primitive length, and the heading bins per full turn. The coarse bins serve
# where a polygon has room to turn round, which leaves the search's nodes for the tight places.
_ROUND_ROBOT_BINS = 2.0, 72
_FINE_BINS = 2.0, 144
_COARSE_BINS = 1.0, 18
# The number of slots in the hash table of bins, which is a prime. A hash collision is harmless:
# the evicted bin is merely expanded again.
_HASH_TABLE_SIZE = 65_521
# The multipliers of a spatial hash, which combines a bin's x, y and z indices into one key.
_HASH_X, _HASH_Y, _HASH_Z = 73_856_093, 19_349_663, 83_492_791
_HASH_KEY_MULTIPLIER = 7919  # A prime that spreads consecutive keys across the hash table.
_KEY_COLUMN, _BEST_PRIORITY_COLUMN = range(2)  # The columns of the hash table.


def motion_primitives(problem: Problem) -> Floats:
    """Return the arcs (n, 4) that the robot's drive allows, as rows of an `Arc`'s components."""
    length = primitive_length(problem)
    drive = problem.model.drive
    if drive == HOLONOMIC:
        bearings = np.arange(8) * math.tau / 8
        arcs = [Arc(length * math.cos(angle), length * math.sin(angle), 0, 0) for angle in bearings]
    else:
        # A polygon beside a wall can leave only on a gentle curve, because its back swings out.
        sides = (0, 1, -1, 0.15, -0.15) if problem.model.sweep_radius else (0, 1, -1)
        climbs = (0,) if problem.costmap.field.grid.is_level else (0, 1, -1)
        arcs = [
            Arc(
                forward, 0, climb * MAX_PLANNED_SLOPE * length, side * forward / problem.turn_radius
            )
            for climb in climbs
            for forward in (length, -length)
            for side in sides
        ]
    if drive != CAR:
        arcs += [Arc(0, 0, 0, angle) for angle in _SPIN_ANGLES]
    return np.array(arcs, float)


@scalar
def primitive_length(problem: Problem) -> float:
    """Return the length of a motion primitive, chosen to change both the cell and the heading."""
    length = min(
        _PRIMITIVE_TURN_ANGLE * problem.turn_radius,
        _MAX_PRIMITIVE_LENGTH_IN_ROBOT_RADII * problem.model.radius,
    )
    return max(_MIN_PRIMITIVE_LENGTH_IN_CELLS * resolution(problem.costmap.field.grid), length)


def empty_pose_bin_table() -> Floats:
    """Return an empty hash table for the best priority in each (position, heading) bin."""
    return np.zeros((_HASH_TABLE_SIZE, 2))


@subroutine
def record_if_best_in_bin(problem: Problem, bins: Floats, pose: LevelPose, priority: float) -> bool:
    """Record a node's priority in its (position, heading) bin, if it is the lowest there so far.

    Returns whether the priority was recorded. If not, the node is not worth expanding.
    """
    costmap = problem.costmap
    position_bins, heading_bins = _ROUND_ROBOT_BINS
    if problem.model.sweep_radius:
        is_roomy = (
            gap_from_clearance(costmap, interpolate_clearance(costmap.field, pose.position)) > 0
        )
        position_bins, heading_bins = _COARSE_BINS if is_roomy else _FINE_BINS
    bins_per_meter = position_bins / primitive_length(problem)
    x, y, z = vectors.scaled(vectors.minus(pose.position, problem.start_position), bins_per_meter)
    heading = round(pose.yaw / math.tau * heading_bins) % heading_bins
    # The first term keeps the kinds of bin apart, and every key from 0, which marks an empty slot.
    key = heading_bins + heading + round(x) * _HASH_X + round(y) * _HASH_Y + round(z) * _HASH_Z
    slot = key * _HASH_KEY_MULTIPLIER % _HASH_TABLE_SIZE
    if bins[slot, _KEY_COLUMN] == key and bins[slot, _BEST_PRIORITY_COLUMN] <= priority:
        return False
    bins[slot, _KEY_COLUMN] = key
    bins[slot, _BEST_PRIORITY_COLUMN] = priority
    return True
