"""Hybrid A*: a search over positions and headings, for cars and robots that are not round.

Each node is reached from its parent by a motion primitive, which is a short arc. At intervals the
search tries an analytic expansion: a curve from the current node straight to the goal.

A robot with a tail may reverse only at the start of a path, back along the route that it came by.
That route is the `history` array: (x, y, z, yaw, trailer yaw) for each pose, newest first.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.limits import MAX_DETOUR_NODES, MAX_HYBRID_SEARCH_NODES
from sightbullet.navigation.maps.costmap import Costmap, gap_to_obstacle_discs
from sightbullet.navigation.maps.distance_field import interpolate_clearance
from sightbullet.navigation.maps.grid import cell_at
from sightbullet.navigation.planning.arc_costs import (
    Curve,
    Problem,
    SearchState,
    cheapest_curve,
    drive_arc,
    reverse_penalty,
)
from sightbullet.navigation.planning.grid_search import GridSearch, cost_from_start, cost_to_go
from sightbullet.navigation.planning.motion_primitives import (
    empty_pose_bin_table,
    motion_primitives,
    primitive_length,
    record_if_best_in_bin,
)
from sightbullet.navigation.planning.path_segments import YAW_COLUMN, pose_in_row
from sightbullet.navigation.robot.arcs import (
    ZERO_TWIST,
    Arc,
    LevelPose,
    from_robot_frame,
    magnitude,
    scaled_twist,
)
from sightbullet.support import heap
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine

_HEURISTIC_WEIGHT = 1.4  # A weight above 1 finds a path sooner, but the path may be longer.
_POLYGON_HEURISTIC_WEIGHT = 2.0  # The heuristic understates a polygon's costs by more.
# Once a path is known, up to this many more nodes are expanded in search of a cheaper path.
_MAX_EXPANSIONS_AFTER_FIRST_PATH = 300
# A long curve is slow to check and often blocked, so curves are tried less often far from
# the goal: once in every (number of moves to the goal / this ratio) expansions.
_ANALYTIC_EXPANSION_RATIO = 8
# The search is skipped if one curve to the goal is this cheap, after an allowance for turning.
_MAX_DIRECT_CURVE_COST_PER_METER = 1.03
# A robot with a tail backs up through at least this many past poses, if there is room. With
# shorter reversals, the robot would shuffle back and forth in a crowd.
_MIN_POSES_RETRACED_IN_REVERSE = 4
_MIN_TAIL_TIP_CLEARANCE_IN_HALF_WIDTHS = 0.5
_MIN_ARC_LENGTH_IN_ROBOT_RADII = 1e-6  # Shorter arcs are dropped from the path.

# Each search node is one row of an array. Columns 0 to 3 hold the node's x, y, z and yaw.
_TRAILER_YAW_COLUMN = 4
_GEAR_COLUMN = 5  # The gear of the arc from the parent.
_COST_COLUMN = 6  # The cost from the start to the node.
_COST_TO_GO_COLUMN = 7  # The cost from the node to the goal, as estimated by grid A*.
_PARENT_NODE_COLUMN = 8
_PAST_POSE_INDEX_COLUMN = 9  # Which past pose the node lies on, or -1 if it was reached by an arc.
_TRAVEL_COLUMN = 10  # The signed distance driven from the start to the node.
_FIRST_ARC_COLUMN = 11  # The arc from the parent takes four columns.
_NODE_COLUMN_COUNT = _FIRST_ARC_COLUMN + 4

_NODE_COUNT_INDEX, _HEAP_SIZE_INDEX = range(2)  # Indices into `_NodeTree.counters`.


class ArcPath(NamedTuple):
    """A path in two parts: optionally back up the way it came, and then drive arcs."""

    retraced_pose_count: int  # The number of past poses that the robot first backs up through.
    arcs: list[Arc]
    is_complete: bool  # If False, the arcs end as near to the goal as the search came.


class _NodeTree(NamedTuple):
    """The working arrays of one Hybrid A* search."""

    nodes: Floats  # One row for each node. Row 0 is the start.
    open_heap: Floats  # The open set, as a binary heap of (priority, node) rows.
    counters: Ints  # The number of nodes, and the size of the heap.
    bins: Floats  # A hash table of the best priority in each (position, heading) bin.
    history: Floats  # The robot's current pose and earlier poses.
    primitives: Floats  # One row for each arc that may lead from a node to a child.


def try_direct_curve(problem: Problem, history: Floats, gear: float) -> ArcPath | None:
    """Return one curve to the goal, or None if it costs more than crossing open space."""
    goal = problem.goal
    x, y, z, yaw, trailer_yaw = history[0].tolist()
    start = SearchState(LevelPose((x, y, z), yaw), trailer_yaw, gear, 0.0, 0.0)
    bearing = abs(vectors.wrap_angle(math.atan2(goal.position[1] - y, goal.position[0] - x) - yaw))
    turning_allowance = problem.turn_radius * (1 + bearing)
    max_cost = (
        _MAX_DIRECT_CURVE_COST_PER_METER * math.dist((x, y, z), goal.position) + turning_allowance
    )
    cost, arcs = cheapest_curve(problem, start, max_cost)
    return ArcPath(0, _without_empty_arcs(problem, arcs), True) if cost < max_cost else None


def find_path(problem: Problem, heuristic: GridSearch, history: Floats, gear: float) -> ArcPath:
    """Run Hybrid A* from the robot's current pose, which is the first row of `history`.

    `gear` is the robot's current gear, or NaN if the robot is at rest.
    """
    # A search round temporary obstacles is repeated while they stay, so it must fail quickly.
    max_nodes = MAX_DETOUR_NODES if len(problem.costmap.discs) else MAX_HYBRID_SEARCH_NODES
    nodes = np.empty((max_nodes, _NODE_COLUMN_COUNT))
    nodes[0] = 0
    nodes[0, :_GEAR_COLUMN] = history[0]
    nodes[0, _GEAR_COLUMN] = gear
    nodes[0, _COST_TO_GO_COLUMN] = cost_from_start(heuristic)
    if nodes[0, _COST_TO_GO_COLUMN] == math.inf:
        return ArcPath(0, [], False)
    open_heap = np.empty((max_nodes, 2))
    open_heap[0] = 0
    tree = _NodeTree(
        nodes,
        open_heap,
        np.array([1, 1]),
        empty_pose_bin_table(),
        history,
        motion_primitives(problem),
    )
    node, final_curve, is_complete = _run_hybrid_a_star(problem, heuristic, tree)

    # Collect the arcs backward, until reaching the robot's current pose or one of its past poses.
    arcs = [*reversed(final_curve)] if is_complete else []
    while nodes[node, _PAST_POSE_INDEX_COLUMN] < 0:
        arcs.append(Arc(*nodes[node, _FIRST_ARC_COLUMN:].tolist()))
        node = int(nodes[node, _PARENT_NODE_COLUMN])
    retraced_pose_count = int(nodes[node, _PAST_POSE_INDEX_COLUMN])
    return ArcPath(retraced_pose_count, _without_empty_arcs(problem, arcs[::-1]), is_complete)


def _without_empty_arcs(problem: Problem, arcs: Sequence[Arc]) -> list[Arc]:
    return [
        arc
        for arc in arcs
        if magnitude(arc, problem.model.sweep_radius)
        > _MIN_ARC_LENGTH_IN_ROBOT_RADII * problem.model.radius
    ]


@kernel
def _run_hybrid_a_star(
    problem: Problem, heuristic: GridSearch, tree: _NodeTree
) -> tuple[int, Curve, bool]:
    """Return the path's last node, the curve from there to the goal, and a success flag.

    If the search finds no curve to the goal, the node is the expanded node nearest to the goal.
    """
    nodes, counters = tree.nodes, tree.counters
    best_cost = math.inf
    best_node = 0
    best_curve = ZERO_TWIST, ZERO_TWIST, ZERO_TWIST
    refinements_left = _MAX_EXPANSIONS_AFTER_FIRST_PATH
    expansions_until_curve = 0.0
    while (
        counters[_HEAP_SIZE_INDEX]
        and refinements_left
        and counters[_NODE_COUNT_INDEX] + len(tree.primitives) <= len(nodes)
    ):
        node, counters[_HEAP_SIZE_INDEX] = heap.pop(tree.open_heap, counters[_HEAP_SIZE_INDEX])
        state = _node_state(nodes, node)
        # Expand only one node in each (position, heading) bin: recording a priority of 0 shuts out
        # the rest. A node at one of the robot's past poses is expanded regardless.
        is_first_in_bin = record_if_best_in_bin(problem, tree.bins, state.pose, 0.0)
        if not is_first_in_bin and nodes[node, _PAST_POSE_INDEX_COLUMN] < 0:
            continue
        _expand(problem, heuristic, tree, node)

        remaining_cost = nodes[node, _COST_TO_GO_COLUMN]
        expansions_until_curve -= 1
        if expansions_until_curve < 0:
            primitives_to_goal = remaining_cost / primitive_length(problem)
            expansions_until_curve = primitives_to_goal / _ANALYTIC_EXPANSION_RATIO
            cost, arcs = cheapest_curve(problem, state, best_cost)
            if cost < best_cost:
                best_cost = cost
                best_node = node
                best_curve = arcs

        # Stop once a path through this node could save no more than one turning radius.
        if best_cost <= state.cost + remaining_cost + problem.turn_radius:
            break
        if best_cost < math.inf:
            refinements_left -= 1
        elif remaining_cost < nodes[best_node, _COST_TO_GO_COLUMN]:
            best_node = node
    return best_node, best_curve, best_cost < math.inf


@subroutine
def _expand(problem: Problem, heuristic: GridSearch, tree: _NodeTree, node: int) -> None:
    """Apply each motion primitive to a node, and add the useful successors to the open set."""
    nodes, counters = tree.nodes, tree.counters
    labels = heuristic.regions.labels
    parent = _node_state(nodes, node)
    parent_row = int(nodes[node, _PAST_POSE_INDEX_COLUMN])
    costmap, primitives = problem.costmap, tree.primitives
    for row in range(len(primitives)):
        arc = Arc(primitives[row, 0], primitives[row, 1], primitives[row, 2], primitives[row, 3])
        history_row = -1
        if arc.forward >= 0 or not problem.model.tail_length:
            child, fraction_driven = drive_arc(problem, parent, arc)
            if not fraction_driven:
                continue
            arc = scaled_twist(arc, fraction_driven)
        else:
            # A robot with a tail can only back up along the route that it came by. So skip every
            # reverse arc but the straight one, and replace that one with a move to a past pose.
            if arc.turn or arc.up or not 0 <= parent_row < len(tree.history) - 1:
                continue
            history_row = _next_past_pose_to_reverse_to(problem, tree.history, parent_row)
            if history_row == parent_row:
                continue
            child = _state_after_reversing(problem, tree.history, parent_row, history_row, parent)

        # The heuristic is the cost-to-go of the largest circle that fits inside the robot.
        cell = cell_at(
            costmap.field.grid, from_robot_frame(child.pose, costmap.footprint.inner_center)
        )
        if cell >= 0 and labels[cell] == labels[heuristic.start_cell]:
            remaining_cost = cost_to_go(heuristic, cell)
        else:
            # The robot fits at this pose but not at its cell's centre, so grid A* has no cost for
            # the cell. Fall back on the parent's cost-to-go plus the arc length.
            remaining_cost = nodes[node, _COST_TO_GO_COLUMN] + magnitude(arc, 0.0)
        estimate = max(remaining_cost, _min_distance_to_reach_goal_yaw(problem, child.pose))
        weight = _POLYGON_HEURISTIC_WEIGHT if problem.model.sweep_radius else _HEURISTIC_WEIGHT
        priority = child.cost + weight * estimate
        if priority == math.inf:
            continue
        if record_if_best_in_bin(problem, tree.bins, child.pose, priority) or history_row > 0:
            new_node = counters[_NODE_COUNT_INDEX]
            _store_node(nodes, new_node, child, remaining_cost, node, history_row, arc)
            counters[_HEAP_SIZE_INDEX] = heap.push(
                tree.open_heap, counters[_HEAP_SIZE_INDEX], priority, new_node
            )
            counters[_NODE_COUNT_INDEX] += 1


@scalar
def _min_distance_to_reach_goal_yaw(problem: Problem, pose: LevelPose) -> float:
    """Return the shortest distance in which the robot could turn to the goal's yaw."""
    goal_yaw = problem.goal.yaw
    angle = 0.0 if math.isnan(goal_yaw) else abs(vectors.wrap_angle(goal_yaw - pose.yaw))
    return angle * problem.turn_radius


@scalar
def _next_past_pose_to_reverse_to(problem: Problem, history: Floats, row: int) -> int:
    """Return the index of the next past pose to back up to, or `row` if the tail is blocked."""
    target_row = min(max(row + 1, _MIN_POSES_RETRACED_IN_REVERSE), len(history) - 1)
    while row < target_row and _has_room_for_tail_tip(
        problem.costmap, _tail_tip(problem, history, row + 1)
    ):
        row += 1
    return row


@scalar
def _has_room_for_tail_tip(costmap: Costmap, tip: Vec) -> bool:
    """Return whether the tail's tip can be at a point. The tip may be right beside a wall."""
    min_clearance = _MIN_TAIL_TIP_CLEARANCE_IN_HALF_WIDTHS * costmap.footprint.inner_radius
    is_clear_of_walls = interpolate_clearance(costmap.field, tip) > min_clearance
    return is_clear_of_walls and gap_to_obstacle_discs(costmap, LevelPose(tip, 0.0), 0.0) >= 0


@scalar
def _tail_tip(problem: Problem, history: Floats, row: int) -> Vec:
    """Return where the tip of the tail is when the robot's head is at one of its past poses."""
    remaining_length = problem.model.tail_length
    while remaining_length > 0 and row + 1 < len(history):
        step = vectors.minus(vec_at(history, row, 0), vec_at(history, row + 1, 0))
        remaining_length -= vectors.norm(step)
        row += 1
    return vec_at(history, row, 0)


@scalar
def _state_after_reversing(
    problem: Problem, history: Floats, parent_row: int, row: int, parent: SearchState
) -> SearchState:
    """Return the search state after backing up from one of the robot's past poses to another."""
    distance = 0.0
    for newer in range(parent_row, row):
        distance += vectors.norm(
            vectors.minus(vec_at(history, newer, 0), vec_at(history, newer + 1, 0))
        )
    cost = parent.cost + distance * reverse_penalty(problem.model)
    if parent.gear > 0:
        cost += problem.gear_change_penalty
    return _state_from_row(history, row, -1.0, cost, parent.travel - distance)


@scalar
def _state_from_row(
    table: Floats, row: int, gear: float, cost: float, travel: float
) -> SearchState:
    """Build a search state from an array row that starts with (x, y, z, yaw, trailer yaw)."""
    pose = pose_in_row(table, row)
    return SearchState(pose, table[row, _TRAILER_YAW_COLUMN], gear, cost, travel)


@scalar
def _node_state(nodes: Floats, node: int) -> SearchState:
    gear, cost = nodes[node, _GEAR_COLUMN], nodes[node, _COST_COLUMN]
    return _state_from_row(nodes, node, gear, cost, nodes[node, _TRAVEL_COLUMN])


@scalar
def _store_node(
    nodes: Floats,
    node: int,
    state: SearchState,
    remaining_cost: float,
    parent: int,
    history_row: int,
    arc: Arc,
) -> None:
    vectors.put_vec(nodes, node, 0, state.pose.position)
    nodes[node, YAW_COLUMN] = state.pose.yaw
    nodes[node, _TRAILER_YAW_COLUMN] = state.trailer_yaw
    nodes[node, _GEAR_COLUMN] = state.gear
    nodes[node, _COST_COLUMN] = state.cost
    nodes[node, _TRAVEL_COLUMN] = state.travel
    nodes[node, _COST_TO_GO_COLUMN] = remaining_cost
    nodes[node, _PARENT_NODE_COLUMN] = parent
    nodes[node, _PAST_POSE_INDEX_COLUMN] = history_row
    vectors.put_vec(nodes, node, _FIRST_ARC_COLUMN, (arc.forward, arc.left, arc.up))
    nodes[node, _FIRST_ARC_COLUMN + 3] = arc.turn
