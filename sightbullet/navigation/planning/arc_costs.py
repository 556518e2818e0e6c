"""Collision checks and costs for the arcs of a car-like robot, and for Dubins curves to a goal.

A cost is measured in metres of driving straight ahead through open space.
"""

import math
from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, cost_per_meter, costly_gap_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.robot.arcs import Arc, LevelPose, dubins_curve, pose_along
from sightbullet.navigation.robot.tail import touches_tail
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# The steepest climb that is planned, as rise over run. A swimming robot can climb more steeply,
# which leaves it some reserve for corrections.
MAX_PLANNED_SLOPE = 0.55
_TURN_PENALTY_PER_METER = 0.1  # The extra cost of driving on a curve, which favours straight paths.
_COLLISION_CHECKS_PER_ROBOT_RADIUS = 3  # An arc is checked at most about once per map cell.


class Car(NamedTuple):
    """A robot that cannot turn on the spot, with the penalties for one Hybrid A* search."""

    turn_radius: float  # The radius of planned turns, in metres.
    trailer_length: float  # Metres. The robot's tail is modelled as a trailer of this length.
    tail_length: float  # The length in metres of the jointed body behind the robot, or 0.
    tail: Floats  # Where that body is now, as a table from `robot.tail`. It may be empty.
    reverse_penalty: float  # The cost of reversing for one metre.
    gear_change_penalty: float  # The cost of switching between forward and reverse.
    start_position: Vec
    # The smallest gap to obstacles allowed near the start, which is normally 0. It is negative if
    # the robot starts too close to a wall, so that the robot can still drive away.
    min_gap_near_start: float


class CarState(NamedTuple):
    """A state of the Hybrid A* search."""

    pose: LevelPose
    trailer_yaw: float
    gear: float  # The direction of arrival: 1 for forward, -1 for reverse, or 0 if at rest.
    cost: float  # The cost of the path from the start to this state.
    travel: float  # The metres driven since the start, of which those in reverse are negative.


@subroutine
def drive_arc(costmap: Costmap, car: Car, start: CarState, arc: Arc) -> tuple[CarState, float]:
    """Simulate driving along an arc, stopping before the first collision.

    Returns the last collision-free state, and the fraction of the arc that was driven.
    """
    check_spacing = max(
        resolution(costmap.field.grid), costmap.robot_radius / _COLLISION_CHECKS_PER_ROBOT_RADIUS
    )
    steps = math.ceil(abs(arc.length) / check_spacing)
    gear = math.copysign(1.0, arc.length)
    cost_factor = car.reverse_penalty if gear < 0 else 1.0
    if arc.curvature != 0:
        cost_factor += _TURN_PENALTY_PER_METER
    cost = start.cost
    if gear == -start.gear:
        cost += car.gear_change_penalty

    state = start
    trailer_yaw = start.trailer_yaw
    for step in range(steps):
        pose = pose_along(start.pose, arc, (step + 1) / steps)
        gap = costly_gap_at(costmap, pose.position)
        travel = state.travel + arc.length / steps
        is_at_obstacle = gap < _min_allowed_gap(costmap, car, pose.position)
        if is_at_obstacle or touches_tail(car.tail, pose.position, travel, 1.0):
            return state, step / steps
        if car.trailer_length:
            # A trailer that passes close to an obstacle adds cost, but never blocks the arc.
            hitch_angle = pose.yaw - trailer_yaw
            trailer_yaw += math.sin(hitch_angle) * arc.length / steps / car.trailer_length
            backward = -math.cos(trailer_yaw), -math.sin(trailer_yaw), 0.0
            trailer_end = vectors.add_scaled(pose.position, backward, car.trailer_length)
            gap = min(gap, costly_gap_at(costmap, trailer_end))
        cost += abs(arc.length) / steps * cost_factor * cost_per_meter(costmap, gap)
        state = CarState(pose, trailer_yaw, gear, cost, travel)
    return state, 1.0


@scalar
def _min_allowed_gap(costmap: Costmap, car: Car, point: Vec) -> float:
    """Return the gap to obstacles below which the robot counts as colliding at `point`."""
    distance_from_start = vectors.norm(vectors.minus(point, car.start_position))
    is_near_start = distance_from_start < car.turn_radius + costmap.robot_radius
    return car.min_gap_near_start if is_near_start else 0.0


@kernel
def cheapest_dubins_curve(
    costmap: Costmap, car: Car, start: CarState, goal: LevelPose, cost_to_beat: float
) -> tuple[float, tuple[Arc, Arc, Arc]]:
    """Return the total cost and the arcs of the cheapest collision-free Dubins curve to the goal.

    If no curve costs less than `cost_to_beat`, the result is that cost and three empty arcs.
    """
    empty_arc = Arc(0.0, 0.0, 0.0)
    best_arcs = empty_arc, empty_arc, empty_arc
    accepts_any_yaw = math.isnan(goal.yaw)
    for gear in (1.0, -1.0):
        for first_radius in (car.turn_radius, -car.turn_radius):
            for last_turn_sign in (1.0, -1.0):
                # A robot with a tail can reverse only along the route that it came by.
                if gear < 0 and car.tail_length > 0:
                    continue
                # If any final heading will do, there is no last turn, so try only one direction.
                if accepts_any_yaw and last_turn_sign < 0:
                    continue
                last_radius = 0.0 if accepts_any_yaw else last_turn_sign * car.turn_radius
                arcs = dubins_curve(start.pose, goal, first_radius, last_radius, gear)
                cost = _curve_cost(costmap, car, start, arcs, cost_to_beat)
                if cost < cost_to_beat:
                    cost_to_beat = cost
                    best_arcs = arcs
    return cost_to_beat, best_arcs


@subroutine
def _curve_cost(
    costmap: Costmap, car: Car, state: CarState, arcs: tuple[Arc, Arc, Arc], cost_to_beat: float
) -> float:
    """Return the total path cost after driving a Dubins curve from `state`.

    The cost is infinite if the curve collides, is too steep, or is too long to beat `cost_to_beat`.
    """
    length = arcs[0].length + arcs[1].length + arcs[2].length
    lower_bound = state.cost + abs(length) * (car.reverse_penalty if length < 0 else 1.0)
    # The negated comparison also rejects a curve that does not exist, whose length is NaN.
    if not lower_bound < cost_to_beat or abs(arcs[0].slope) > MAX_PLANNED_SLOPE:
        return math.inf
    for arc in arcs:
        state, fraction_driven = drive_arc(costmap, car, state, arc)
        if fraction_driven < 1:
            return math.inf
    return state.cost
