"""Collision checks and costs for arcs, and for the curves that lead straight to a goal.

A cost is measured in metres of driving straight ahead through open space.
"""

import math
from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, cost_per_meter, gap_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.robot.arcs import (
    ZERO_TWIST,
    Arc,
    LevelPose,
    dubins_curve,
    magnitude,
    pose_along,
    strafing_curve,
)
from sightbullet.navigation.robot.motion_model import (
    HOLONOMIC,
    MotionModel,
    gear_of,
    trailer_yaw_after,
)
from sightbullet.navigation.robot.tail import touches_tail
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# The steepest climb that is planned, as rise over run. A swimming robot can climb more steeply,
# which leaves it some reserve for corrections.
MAX_PLANNED_SLOPE = 0.55
_TURN_PENALTY_PER_METER = 0.1  # The extra cost of driving on a curve, which favours straight paths.
_HOLONOMIC_TURN_PENALTY_PER_METER = 3  # A robot that can move sideways should seldom turn.
_REVERSE_PENALTY = 2.5  # Reversing for one metre costs as much as driving forward this many metres.
_REVERSE_PENALTY_WITH_TAIL = 4.0
_COLLISION_CHECKS_PER_HALF_WIDTH = 3  # A polygon near an obstacle is checked more often.

Curve = tuple[Arc, Arc, Arc]


class Problem(NamedTuple):
    """Everything that stays the same throughout one Hybrid A* search."""

    costmap: Costmap
    model: MotionModel
    tail: Floats  # Where the robot's jointed body is now, as a table from `robot.tail`.
    goal: LevelPose
    turn_radius: float  # The radius of planned curves, in metres.
    gear_change_penalty: float  # The cost of switching between forward and reverse.
    start_position: Vec
    min_gap: float  # The smallest gap to obstacles that is allowed.
    # The gap allowed near the start is smaller if the robot starts too close to a wall, so that the
    # robot can still drive away.
    min_gap_near_start: float


class SearchState(NamedTuple):
    """A state of the Hybrid A* search."""

    pose: LevelPose
    trailer_yaw: float
    gear: float  # The gear of the last arc, or NaN for a robot at rest.
    cost: float  # The cost of the path from the start to this state.
    travel: float  # The metres driven since the start, of which those in reverse are negative.


@scalar
def reverse_penalty(model: MotionModel) -> float:
    """Return the cost of reversing for one metre."""
    return _REVERSE_PENALTY_WITH_TAIL if model.tail_length else _REVERSE_PENALTY


@scalar
def _open_space_cost(model: MotionModel, arc: Arc) -> float:
    """Return the cost of an arc that is far from every obstacle."""
    cost_factor = reverse_penalty(model) if gear_of(model, arc) < 0 else 1.0
    if arc.turn:
        is_holonomic = model.drive == HOLONOMIC
        cost_factor += (
            _HOLONOMIC_TURN_PENALTY_PER_METER if is_holonomic else _TURN_PENALTY_PER_METER
        )
    return cost_factor * magnitude(Arc(arc.forward, arc.left, 0.0, arc.turn), model.sweep_radius)


@subroutine
def drive_arc(problem: Problem, start: SearchState, arc: Arc) -> tuple[SearchState, float]:
    """Simulate driving along an arc, stopping before the first collision.

    Returns the last collision-free state, and the fraction of the arc that was driven.
    """
    costmap, model = problem.costmap, problem.model
    cell_size = resolution(costmap.field.grid)
    max_step = max(cell_size, model.half_width / _COLLISION_CHECKS_PER_HALF_WIDTH)
    length = magnitude(arc, model.sweep_radius)
    max_share = 1 / max(math.ceil(length / max_step), 1)
    arc_cost = _open_space_cost(model, arc)
    gear = gear_of(model, arc)
    cost = start.cost
    if not math.isnan(start.gear):
        cost += problem.gear_change_penalty * abs(gear - start.gear) / 2

    state = start
    driven = gap = 0.0
    while length and driven < 1 - 1e-9:
        share = min(max_share, 1 - driven)
        if model.sweep_radius:  # Only the outline is tested, so it must not step over a thin pole.
            share = min(share, (cell_size + max(gap, 0.0) / 2) / length)
        pose = pose_along(start.pose, arc, driven + share)
        gap = gap_at(costmap, pose, costmap.desired_gap)
        travel = state.travel + arc.forward * share
        is_at_obstacle = gap < _min_allowed_gap(problem, pose.position)
        if is_at_obstacle or touches_tail(problem.tail, pose.position, travel, 1.0):
            return state, driven
        trailer_yaw = trailer_yaw_after(
            model.trailer_length, state.trailer_yaw, pose.yaw, arc.forward * share
        )
        if model.trailer_length:
            # A trailer that passes close to an obstacle adds cost, but never blocks the arc.
            backward = -math.cos(trailer_yaw), -math.sin(trailer_yaw), 0.0
            trailer_end = vectors.add_scaled(pose.position, backward, model.trailer_length)
            gap = gap_at(costmap, LevelPose(trailer_end, trailer_yaw), gap)
        cost += share * arc_cost * cost_per_meter(costmap, gap)
        state = SearchState(pose, trailer_yaw, gear, cost, travel)
        driven += share
    return state, 1.0


@scalar
def _min_allowed_gap(problem: Problem, point: Vec) -> float:
    """Return the gap to obstacles below which the robot counts as colliding at `point`."""
    distance_from_start = vectors.norm(vectors.minus(point, problem.start_position))
    is_near_start = distance_from_start < problem.turn_radius + problem.model.radius
    return problem.min_gap_near_start if is_near_start else problem.min_gap


@kernel
def cheapest_curve(
    problem: Problem, start: SearchState, cost_to_beat: float
) -> tuple[float, Curve]:
    """Return the total cost and the arcs of the cheapest collision-free curve to the goal.

    If no curve costs less than `cost_to_beat`, the result is that cost and three empty arcs.
    """
    model, goal = problem.model, problem.goal
    best_curve = ZERO_TWIST, ZERO_TWIST, ZERO_TWIST
    accepts_any_yaw = math.isnan(goal.yaw)
    # A car's curves have its turning radius, and a differential drive turns on the spot.
    radius = problem.turn_radius if model.turn_radius else 0.0
    # A robot with a tail can reverse only along the route that it came by.
    gear_count = 1 if model.tail_length or model.drive == HOLONOMIC else 2
    for gear_index in range(gear_count):
        for first_side in (1.0, -1.0):
            for last_side in (1.0, -1.0):
                # If the last turn is not needed or has no choice of side, try only one side.
                if last_side < 0 and (accepts_any_yaw or model.drive == HOLONOMIC):
                    continue
                if model.drive == HOLONOMIC:
                    curve = strafing_curve(start.pose, goal, first_side < 0)
                else:
                    sides = first_side, 0.0 if accepts_any_yaw else last_side
                    curve = dubins_curve(
                        start.pose, goal, radius, sides, -1.0 if gear_index else 1.0
                    )
                cost = _curve_cost(problem, start, curve, cost_to_beat)
                if cost < cost_to_beat:
                    cost_to_beat = cost
                    best_curve = curve
    return cost_to_beat, best_curve


@subroutine
def _curve_cost(problem: Problem, state: SearchState, curve: Curve, cost_to_beat: float) -> float:
    """Return the total path cost after driving a curve from `state`.

    The cost is infinite if the curve collides, is too steep, or is too long to beat `cost_to_beat`.
    """
    lower_bound = state.cost
    for arc in curve:
        is_too_steep = abs(arc.up) > MAX_PLANNED_SLOPE * abs(arc.forward) + 1e-9
        lower_bound += math.inf if is_too_steep else _open_space_cost(problem.model, arc)
    # The negated comparison also rejects a curve that does not exist, whose length is NaN.
    if not lower_bound < cost_to_beat:
        return math.inf
    for arc in curve:
        state, fraction_driven = drive_arc(problem, state, arc)
        if fraction_driven < 1:
            return math.inf
    return state.cost
