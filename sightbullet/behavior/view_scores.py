"""Estimates from the map the cost of going to look at a cell, and what else comes into view."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.escape import capped_turn_radius
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, bearing_span
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import Lattice, sees_cell
from sightbullet.navigation.maps.lattice_paths import ShortestPaths
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar

_USABLE_SHARE_OF_SENSOR_RANGE = 0.9  # The hunter must come this near to a cell to look at it.
# Turning by a radian costs as much as driving one robot radius plus this many turn radii.
_COST_PER_RADIAN_IN_TURN_RADII = 1.5
# A fixed cost is added to the travel to every place to look at. Without it, a tiny gain close by
# would beat a large gain farther off.
_FIXED_TRAVEL_COST_IN_SENSOR_RANGES = 1 / 3


class SearchingRobot(NamedTuple):
    """The searching robot and its sensor, as the plain numbers that the kernels need."""

    position: Vec
    forward: Vec
    range: float  # metres that the sensor can see
    half_fov_cosine: float  # the cosine of half the sensor's horizontal field of view
    turn_cost: float  # the metres of travel that cost as much as turning by one radian
    fixed_cost: float  # metres that are added to the cost of every candidate
    margin: float  # metres of clearance from obstacles that the robot prefers


def describe_searching_robot(
    space: SpaceMaps, pose: Pose, handling: Handling, optics: Optics
) -> SearchingRobot:
    """Gather the numbers that the kernels need from a robot's pose, limits and field of view."""
    right_bearing, left_bearing = bearing_span(optics)
    sensor_range = min(optics.far, math.dist(space.low, space.high))
    return SearchingRobot(
        position=space.flattened(pose.position),
        forward=vectors.unit(space.flattened(pose.forward)),
        range=sensor_range,
        half_fov_cosine=math.cos((left_bearing - right_bearing) / 2),
        turn_cost=handling.radius + _COST_PER_RADIAN_IN_TURN_RADII * capped_turn_radius(handling),
        fixed_cost=sensor_range * _FIXED_TRAVEL_COST_IN_SENSOR_RANGES,
        margin=handling.margin,
    )


@kernel
def candidate_costs_and_gains(
    lattice: Lattice,
    paths: ShortestPaths,
    is_reachable: Bools,
    candidates: Ints,
    searcher: SearchingRobot,
) -> tuple[Ints, Floats, Floats]:
    """Work out the cost and the gain of going to look at each candidate cell.

    Returns:
        Three arrays with an entry for each candidate: the cell to drive to, or -1 if there is none;
        the metres of travel and turning until the candidate comes into view; and a relative
        estimate of the probability that is in view at that moment.
    """
    stop_cells = np.empty(len(candidates), np.int64)
    costs = np.empty(len(candidates))
    gains = np.empty(len(candidates))
    for index, candidate in enumerate(candidates):
        stop_cell, view_cell, lookahead_cell = _stop_view_and_lookahead_cells(
            lattice, paths, is_reachable, candidate, searcher
        )
        stop_cells[index] = stop_cell
        lookahead_point = vec_at(lattice.points, lookahead_cell, 0)
        start_direction = vectors.unit(vectors.minus(lookahead_point, searcher.position))
        turn_angle = math.acos(vectors.clamp(vectors.dot(start_direction, searcher.forward), 1.0))
        costs[index] = paths.costs[view_cell] + turn_angle * searcher.turn_cost

        gains[index] = 0.0
        eye = vec_at(lattice.points, view_cell, 0)
        gaze = vectors.unit(vectors.minus(vec_at(lattice.points, candidate, 0), eye))
        for sample in candidates:
            offset = vectors.minus(vec_at(lattice.points, sample, 0), eye)
            distance = vectors.norm(offset)
            is_in_field = (
                distance <= searcher.range
                and vectors.dot(offset, gaze) >= searcher.half_fov_cosine * distance
            )
            if stop_cell >= 0 and is_in_field and sees_cell(lattice, eye, sample):
                # This importance weight cancels the sampling's preference for nearer cells.
                gains[index] += paths.costs[sample] + searcher.range
    return stop_cells, costs, gains


@scalar
def _stop_view_and_lookahead_cells(
    lattice: Lattice,
    paths: ShortestPaths,
    is_reachable: Bools,
    candidate: int,
    searcher: SearchingRobot,
) -> tuple[int, int, int]:
    """Walk the path from a candidate cell back to the robot, and pick three cells on it.

    Returns:
        The cell to drive to, or -1 if there is none. It is the nearest to the candidate that has
        both a view of it and good clearance.
        The cell at which the candidate comes into view and then stays in view.
        A cell a short way from the robot, which gives the direction to set off in.
    """
    target = vec_at(lattice.points, candidate, 0)
    max_view_distance = _USABLE_SHARE_OF_SENSOR_RANGE * searcher.range
    lookahead = 2 * searcher.turn_cost + 2 * resolution(lattice.grid)
    stop_cell = -1
    view_cell = lookahead_cell = cell = candidate
    is_in_view = True
    while True:
        distance = vectors.norm(vectors.minus(vec_at(lattice.points, cell, 0), target))
        is_in_view = (
            is_in_view and distance <= max_view_distance and sees_cell(lattice, target, cell)
        )
        if is_in_view and is_reachable[cell]:
            view_cell = cell
            # Prefer to stop at a cell with more clearance, up to the robot's preferred margin.
            clearance = min(searcher.margin, lattice.clearances[cell])
            if stop_cell < 0 or lattice.clearances[stop_cell] < clearance:
                stop_cell = cell
        if paths.costs[cell] > lookahead:
            lookahead_cell = cell
        if paths.parents[cell] == cell:  # Only the robot's own cell is its own parent.
            return stop_cell, view_cell, lookahead_cell
        cell = paths.parents[cell]
