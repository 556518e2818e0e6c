"""Hybrid A*: a search over places and headings, for robots that cannot turn on the spot.

Each node is reached from its parent by a short arc. Now and then a Dubins curve is tried from a
node to the goal. A robot with a tail reverses only at first, along its own track.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.limits import MAX_HEADING_NODES
from sightbullet.navigation.maps.costmap import Costmap, disc_gap
from sightbullet.navigation.maps.distance_field import cell_at
from sightbullet.navigation.planning.arc_costs import (
    STEEPEST_SLOPE,
    Car,
    CarState,
    cheapest_curve,
    swept,
)
from sightbullet.navigation.planning.grid_search import GridSearch, cost_to_goal
from sightbullet.navigation.robot.arcs import Arc, LevelPose
from sightbullet.support import heap
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine

_GREED = 1.4  # weights the heuristic
_HEADINGS = 72
_PRIMITIVES = 18  # in a volume; a third of them are level
_PATIENCE = 300  # nodes expanded in search of a better way, once one is known
_LEAST_BACKED = 4  # rows of its track. Backing up less, it would shuffle to and fro in a crowd.
_BUCKETS = 65_521  # a prime. Two states that share a bucket are only expanded again.

# A node's columns: its State, its cost to the goal over the grid, and how it was reached.
_YAW, _TRAILER_YAW, _GEAR, _COST, _TO_GOAL, _PARENT, _BACKED, _ARC = range(3, 11)
_COLUMNS = _ARC + 3
_NODES, _QUEUED = range(2)


class Found(NamedTuple):
    backed: int  # how many rows of its track the robot first reverses along
    arcs: list[Arc]
    is_complete: bool  # if not, the arcs end as near to the goal as the search got


class _Tree(NamedTuple):
    nodes: Floats
    frontier: Floats  # a heap of nodes
    counts: Ints  # of the nodes, and of those in the heap
    buckets: Floats  # for each, the key of its places and the least claim to it
    track: Floats


def direct_arcs(
    costmap: Costmap, car: Car, track: Floats, gear: float, goal: LevelPose
) -> Found | None:
    """A single curve to the goal, if it is nearly as good as in the open. No search is needed."""
    x, y, z, yaw, trailer_yaw = track[0].tolist()
    start = CarState(LevelPose((x, y, z), yaw), trailer_yaw, gear, 0.0)
    bearing = abs(vectors.wrap(math.atan2(goal.position[1] - y, goal.position[0] - x) - yaw))
    good_enough = 1.03 * math.dist((x, y, z), goal.position) + car.turn_radius * (1 + bearing)
    cost, arcs = cheapest_curve(costmap, car, start, goal, good_enough)
    return Found(0, _without_stubs(costmap, arcs), True) if cost < good_enough else None


def find_arcs(
    costmap: Costmap, car: Car, grid: GridSearch, track: Floats, gear: float, goal: LevelPose
) -> Found:
    """`track` is rows of (x, y, z, yaw, trailer's yaw): where the robot is, and then has been."""
    nodes, frontier = np.empty((MAX_HEADING_NODES, _COLUMNS)), np.empty((MAX_HEADING_NODES, 2))
    nodes[0], frontier[0] = 0, 0
    nodes[0, :_GEAR], nodes[0, _GEAR] = track[0], gear
    nodes[0, _TO_GOAL] = cost_to_goal(costmap, grid, grid.first)
    if nodes[0, _TO_GOAL] == math.inf:
        return Found(0, [], False)
    tree = _Tree(nodes, frontier, np.array([1, 1]), np.zeros((_BUCKETS, 2)), track)
    node, curve, is_complete = _search(costmap, car, grid, tree, goal)
    arcs = [*reversed(curve)] if is_complete else []
    while nodes[node, _BACKED] < 0:
        arcs.append(Arc(*nodes[node, _ARC:].tolist()))
        node = int(nodes[node, _PARENT])
    return Found(int(nodes[node, _BACKED]), _without_stubs(costmap, arcs[::-1]), is_complete)


def _without_stubs(costmap: Costmap, arcs: Sequence[Arc]) -> list[Arc]:
    return [arc for arc in arcs if abs(arc.length) > 1e-6 * costmap.radius]


@kernel
def _search(
    costmap: Costmap, car: Car, grid: GridSearch, tree: _Tree, goal: LevelPose
) -> tuple[int, tuple[Arc, Arc, Arc], bool]:
    """The last node, the curve from there to the goal, and whether there is such a curve."""
    nodes, counts, nothing = tree.nodes, tree.counts, Arc(0.0, 0.0, 0.0)
    least, last, curve = math.inf, 0, (nothing, nothing, nothing)
    patience, until_curve = _PATIENCE, 0.0
    while counts[_QUEUED] and patience and counts[_NODES] + _PRIMITIVES <= len(nodes):
        node, counts[_QUEUED] = heap.pop(tree.frontier, counts[_QUEUED])
        state = _state_of(nodes, node)
        is_first = _claim_bucket(costmap, car, tree.buckets, state.place, 0.0)
        if not is_first and nodes[node, _BACKED] < 0:
            continue
        _expand(costmap, car, grid, tree, goal, node)
        until_curve -= 1
        to_goal = nodes[node, _TO_GOAL]
        if until_curve < 0:  # a long curve is slow to check, and less likely to be clear
            until_curve = to_goal / _stride(costmap, car) / 8
            cost, arcs = cheapest_curve(costmap, car, state, goal, least)
            if cost < least:
                least, last, curve = cost, node, arcs
        if least <= state.cost + to_goal + car.turn_radius:
            break
        if least < math.inf:
            patience -= 1
        elif to_goal < nodes[last, _TO_GOAL]:
            last = node
    return last, curve, least < math.inf


@subroutine
def _expand(
    costmap: Costmap, car: Car, grid: GridSearch, tree: _Tree, goal: LevelPose, node: int
) -> None:
    nodes, counts, labels = tree.nodes, tree.counts, grid.regions.labels
    parent = _state_of(nodes, node)
    for choice in range(_PRIMITIVES // 3 if costmap.field.is_level else _PRIMITIVES):
        arc, backed = _primitive(costmap, car, choice), -1
        if arc.length > 0 or not car.tail:
            child, share = swept(costmap, car, parent, arc)
            arc = Arc(arc.length * share, arc.curvature, arc.slope)
        elif arc.curvature or arc.slope or not 0 <= nodes[node, _BACKED] < len(tree.track) - 1:
            continue
        else:
            backed = _next_row_back(costmap, car, tree.track, int(nodes[node, _BACKED]))
            if backed == nodes[node, _BACKED]:
                continue
            child = _backed_up(car, tree.track, backed, parent)
        if not arc.length:
            continue
        # A place can be clear although its cell's centre is not. Its parent's answer then serves.
        cell = cell_at(costmap.field, child.place.position)
        is_known = 0 <= cell < len(labels) and labels[cell] == labels[grid.first]
        to_goal = nodes[node, _TO_GOAL] + abs(arc.length)
        if is_known:
            to_goal = cost_to_goal(costmap, grid, cell)
        priority = child.cost + _GREED * max(to_goal, _turning_left(car, child.place, goal))
        if priority == math.inf:
            continue
        if _claim_bucket(costmap, car, tree.buckets, child.place, priority) or backed > 0:
            _store(nodes, counts[_NODES], child, to_goal, node, backed, arc)
            counts[_QUEUED] = heap.push(tree.frontier, counts[_QUEUED], priority, counts[_NODES])
            counts[_NODES] += 1


@scalar
def _turning_left(car: Car, place: LevelPose, goal: LevelPose) -> float:
    """The least distance in which it could come to face the goal's way."""
    angle = 0.0 if math.isnan(goal.yaw) else abs(vectors.wrap(goal.yaw - place.yaw))
    return angle * car.turn_radius


@scalar
def _primitive(costmap: Costmap, car: Car, choice: int) -> Arc:
    """Straight, left or right; forward or back; and then level, up or down."""
    steer, gear, climb = (0, 1, -1)[choice % 3], (1, -1)[choice // 3 % 2], (0, 1, -1)[choice // 6]
    return Arc(gear * _stride(costmap, car), steer / car.turn_radius, climb * STEEPEST_SLOPE)


@scalar
def _stride(costmap: Costmap, car: Car) -> float:
    """The length of a primitive: enough to change both the cell and the heading."""
    return max(2 * costmap.field.cell, min(car.turn_radius / 4, 4 * costmap.radius))


@subroutine
def _claim_bucket(
    costmap: Costmap, car: Car, buckets: Floats, place: LevelPose, claim: float
) -> bool:
    """Of the places that are nearly the same, only one is worth expanding. The least claim wins."""
    x, y, z = vectors.scaled(vectors.minus(place.position, car.start), 2 / _stride(costmap, car))
    heading = round(place.yaw / math.tau * _HEADINGS) % _HEADINGS
    key = 1 + heading + round(x) * 73_856_093 + round(y) * 19_349_663 + round(z) * 83_492_791
    slot = key * 7919 % _BUCKETS
    if buckets[slot, 0] == key and buckets[slot, 1] <= claim:
        return False
    buckets[slot, 0], buckets[slot, 1] = key, claim
    return True


@scalar
def _next_row_back(costmap: Costmap, car: Car, track: Floats, row: int) -> int:
    """It stays at `row` if something is behind its tail."""
    wanted = min(max(row + 1, _LEAST_BACKED), len(track) - 1)
    while row < wanted and disc_gap(costmap, _tail_end(car, track, row + 1)) >= 0:
        row += 1
    return row


@scalar
def _tail_end(car: Car, track: Floats, row: int) -> Vec:
    """Where it lies, with the head at a row of the track."""
    left = car.tail
    while left > 0 and row + 1 < len(track):
        left -= vectors.norm(vectors.minus(vec_at(track, row, 0), vec_at(track, row + 1, 0)))
        row += 1
    return vec_at(track, row, 0)


@scalar
def _backed_up(car: Car, track: Floats, row: int, parent: CarState) -> CarState:
    distance = vectors.norm(vectors.minus(vec_at(track, row, 0), parent.place.position))
    cost = parent.cost + distance * car.reverse_cost + car.gear_cost * (parent.gear > 0)
    return _on_track(track, row, -1.0, cost)


@scalar
def _on_track(track: Floats, row: int, gear: float, cost: float) -> CarState:
    place = LevelPose(vec_at(track, row, 0), track[row, _YAW])
    return CarState(place, track[row, _TRAILER_YAW], gear, cost)


@scalar
def _state_of(nodes: Floats, node: int) -> CarState:
    return _on_track(nodes, node, nodes[node, _GEAR], nodes[node, _COST])


@scalar
def _store(
    nodes: Floats, node: int, state: CarState, to_goal: float, parent: int, backed: int, arc: Arc
) -> None:
    vectors.put_vec(nodes, node, 0, state.place.position)
    nodes[node, _YAW], nodes[node, _TRAILER_YAW] = state.place.yaw, state.trailer_yaw
    nodes[node, _GEAR], nodes[node, _COST], nodes[node, _TO_GOAL] = state.gear, state.cost, to_goal
    nodes[node, _PARENT], nodes[node, _BACKED] = parent, backed
    vectors.put_vec(nodes, node, _ARC, (arc.length, arc.curvature, arc.slope))
