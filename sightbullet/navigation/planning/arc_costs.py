"""What it costs a car to drive an arc, and the cheapest Dubins curve to its goal."""

import math
from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, cost_of, gap_at
from sightbullet.navigation.robot.arcs import Arc, LevelPose, driven, dubins
from sightbullet.support.compiled import kernel, scalar, subroutine

STEEPEST_SLOPE = 0.55  # less than a swimmer's limit, so that the follower can correct it
_TURN_COST = 0.1  # extra, for each metre with the wheels turned


class Car(NamedTuple):
    turn_radius: float
    trailer: float
    tail: float
    reverse_cost: float  # of a metre backward
    gear_cost: float  # of a change of gear, in metres
    # A robot that starts too near a wall may keep as small a gap while it is near the start.
    start: Vec
    start_gap: float


class CarState(NamedTuple):
    place: LevelPose
    trailer_yaw: float
    gear: float  # in which it came here: 1, -1, or 0 at rest
    cost: float  # of getting here


@subroutine
def swept(costmap: Costmap, car: Car, start: CarState, arc: Arc) -> tuple[CarState, float]:
    """Drives as much of an arc as is clear. Returns where that ends, and its share of the arc."""
    count = math.ceil(abs(arc.length) / max(costmap.field.cell, costmap.radius / 3))
    gear = math.copysign(1.0, arc.length)
    rate = (car.reverse_cost if gear < 0 else 1.0) + _TURN_COST * (arc.curvature != 0)
    state, trailer_yaw = start, start.trailer_yaw
    cost = start.cost + car.gear_cost * (gear == -start.gear)
    for done in range(count):
        place = driven(start.place, arc, (done + 1) / count)
        gap = gap_at(costmap, place.position)
        if gap < _least_gap(costmap, car, place.position):
            return state, done / count
        if car.trailer:
            trailer_yaw += math.sin(place.yaw - trailer_yaw) * arc.length / count / car.trailer
            behind = -math.cos(trailer_yaw), -math.sin(trailer_yaw), 0.0
            gap = min(gap, gap_at(costmap, vectors.add_scaled(place.position, behind, car.trailer)))
        cost += abs(arc.length) / count * rate * cost_of(costmap, gap)
        state = CarState(place, trailer_yaw, gear, cost)
    return state, 1.0


@scalar
def _least_gap(costmap: Costmap, car: Car, point: Vec) -> float:
    is_leaving = vectors.norm(vectors.minus(point, car.start)) < car.turn_radius + costmap.radius
    return car.start_gap if is_leaving else 0.0


@kernel
def cheapest_curve(
    costmap: Costmap, car: Car, start: CarState, goal: LevelPose, to_beat: float
) -> tuple[float, tuple[Arc, Arc, Arc]]:
    """The cost and arcs of a clear Dubins curve to the goal, if one costs less than `to_beat`."""
    nothing = Arc(0.0, 0.0, 0.0)
    best = nothing, nothing, nothing
    is_free = math.isnan(goal.yaw)
    for gear in (1.0, -1.0):
        for first in (car.turn_radius, -car.turn_radius):
            for side in (1.0, -1.0):
                if (gear < 0 and car.tail > 0) or (is_free and side < 0):
                    continue
                last = 0.0 if is_free else side * car.turn_radius
                arcs = dubins(start.place, goal, first, last, gear)
                cost = _curve_cost(costmap, car, start, arcs, to_beat)
                if cost < to_beat:
                    to_beat, best = cost, arcs
    return to_beat, best


@subroutine
def _curve_cost(
    costmap: Costmap, car: Car, state: CarState, arcs: tuple[Arc, Arc, Arc], to_beat: float
) -> float:
    length = arcs[0].length + arcs[1].length + arcs[2].length
    least = state.cost + abs(length) * (car.reverse_cost if length < 0 else 1.0)
    if not least < to_beat or abs(arcs[0].slope) > STEEPEST_SLOPE:
        return math.inf
    for arc in arcs:
        state, share = swept(costmap, car, state, arc)
        if share < 1:
            return math.inf
    return state.cost
