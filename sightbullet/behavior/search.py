"""Next-best-view search: chooses where a hunter should look next for an unseen target.

Candidate cells are sampled from a coarse grid of the target's probability. Each is scored by the
chance of seeing the target on going to look at that cell, per metre of travel.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.belief import Belief
from sightbullet.behavior.escape import capped_turn_radius
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, bearing_span
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import (
    Lattice,
    ShortestPaths,
    nearest_lattice_cell,
    sees_cell,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling, half_width
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar

# The number of cells that are sampled as places to look at. Each is scored by how many of the
# others come into view with it, so the work grows with the square of this number.
_CANDIDATE_CELL_COUNT = 96
_REPLAN_PERIOD = 1.0  # seconds between two choices of the best candidate
_SCORE_RATIO_TO_SWITCH_GOAL = 1.5  # hysteresis, so that the hunter does not dither between goals
# Each cell has an "unseen" value, from 1 (never looked at) to 0 (just looked at).
_UNSEEN_VALUE_COUNTED_AS_SEEN = 0.3  # The hunter stops looking at a cell that falls below this.
_MEAN_UNSEEN_TO_RESTART_PATROL = 0.02  # A patrol starts over when the cells average less.
_GOAL_TIMEOUT_IN_TRAVEL_TIMES = 3  # A goal is dropped after this multiple of its expected time.

_PATH_COST_IN_NARROW_CELLS = 3.0  # per metre, in cells where the robot may not fit
# To save time on a large map, paths are planned only to the nearest cells, up to two limits. The
# first limits the unseen area covered, in multiples of the area within the sensor's range.
_MAX_PLANNED_AREA_IN_SENSOR_AREAS = 4
_MAX_PLANNED_SHARE_OF_PROBABILITY = 0.99  # the chance that the target is in the cells covered

_USABLE_SHARE_OF_SENSOR_RANGE = 0.9  # The hunter must come this near to a cell to look at it.
# Turning by a radian costs as much as driving one robot radius plus this many turn radii.
_COST_PER_RADIAN_IN_TURN_RADII = 1.5
# A fixed cost is added to the travel to every place to look at. Without it, a tiny gain close by
# would beat a large gain farther off.
_FIXED_TRAVEL_COST_IN_SENSOR_RANGES = 1 / 3


class _SearchingRobot(NamedTuple):
    """The searching robot and its sensor, as the plain numbers that the kernels need."""

    position: Vec
    forward: Vec
    range: float  # metres that the sensor can see
    half_fov_cosine: float  # the cosine of half the sensor's horizontal field of view
    turn_cost: float  # the metres of travel that cost as much as turning by one radian
    fixed_cost: float  # metres that are added to the cost of every candidate
    margin: float  # metres of clearance from obstacles that the robot prefers


class _CellToLookAt(NamedTuple):
    """A cell that the hunter has chosen to look at, and where it drives to do so."""

    cell: int
    destination: Vec  # The cell comes into view on the way to this point.
    deadline: float  # the time, in seconds, at which the hunter gives up on seeing the cell


class NextBestViewPlanner:
    """Chooses the next cell for a hunter to look at, and keeps it as the goal until it is seen."""

    def __init__(self, space: SpaceMaps, belief: Belief, random: np.random.Generator) -> None:
        self._space = space
        self._belief = belief
        self._random = random
        self._goal: _CellToLookAt | None = None
        self._last_plan_time = -math.inf

    def clear_goal(self) -> None:
        """Drop the present goal without marking its cell as seen."""
        self._goal = None

    def give_up_on_goal(self) -> None:
        """Drop the present goal and mark its cell as seen, so that another is chosen next."""
        if self._goal:
            self._belief.mark_seen_near(self.point_to_see())
        self._goal = None

    def point_to_see(self) -> Vec:
        """Return the position of the cell to look at. Call this only while there is a goal."""
        return vec_at(self._space.lattice.points, self._goal.cell if self._goal else 0, 0)

    def where_to_drive(
        self, pose: Pose, handling: Handling, optics: Optics, time: float
    ) -> Vec | None:
        """Update the goal, and return where to drive, or None if there is nothing to go and see."""
        if self._goal and time > self._goal.deadline:
            self.give_up_on_goal()
        if self._goal and self._belief.unseen[self._goal.cell] < _UNSEEN_VALUE_COUNTED_AS_SEEN:
            self._goal = None
        if not self._goal or time >= self._last_plan_time + _REPLAN_PERIOD:
            self._goal = self._choose_goal(pose, handling, optics, time)
            self._last_plan_time = time
        return self._space.on_floor(self._goal.destination) if self._goal else None

    def _choose_goal(
        self, pose: Pose, handling: Handling, optics: Optics, time: float
    ) -> _CellToLookAt | None:
        """Return the cell with the best chance of a sighting per metre of travel, or None."""
        lattice = self._space.lattice
        searcher = _describe_searching_robot(self._space, pose, handling, optics)
        start_cell = nearest_lattice_cell(lattice, searcher.position)
        if start_cell < 0:
            return None
        is_reachable = self._space.reachable_lattice_cells(
            half_width(handling, self._space.is_level), searcher.position
        )
        paths, weights = self._paths_to_likely_cells(lattice, start_cell, is_reachable, searcher)
        candidates = self._sample_cells_to_look_at(paths, weights, searcher)
        if not len(candidates):
            return None

        # If the present goal is still reachable, make it candidate 0 and give its score a bonus.
        bonus = 1.0
        if self._goal and paths.costs[self._goal.cell] < math.inf:
            candidates[0] = self._goal.cell
            bonus = _SCORE_RATIO_TO_SWITCH_GOAL
        stop_cells, costs, gains = _candidate_costs_and_gains(
            lattice, paths, is_reachable, candidates, searcher
        )
        # Mark a cell as seen if it cannot be viewed from anywhere, so it is not sampled again.
        self._belief.unseen[candidates[stop_cells < 0]] = 0
        scores = gains / (costs + searcher.fixed_cost)
        scores[0] *= bonus

        best = int(scores.argmax())
        stop_cell = stop_cells[best]
        if stop_cell < 0:
            return None
        if self._goal and self._goal.cell == candidates[best]:
            return self._goal
        # The estimate of the travel allows for one full turn.
        travel = paths.costs[stop_cell] + math.tau * searcher.turn_cost + searcher.fixed_cost
        deadline = time + _GOAL_TIMEOUT_IN_TRAVEL_TIMES * travel / max(handling.speed, 1e-9)
        return _CellToLookAt(
            int(candidates[best]), tuple(lattice.points[stop_cell].tolist()), deadline
        )

    def _paths_to_likely_cells(
        self, lattice: Lattice, start_cell: int, is_reachable: Bools, searcher: _SearchingRobot
    ) -> tuple[ShortestPaths, Floats]:
        """Return shortest paths to the nearest cells that may hold a target, and all cell weights.

        A cell's weight is its relative probability of holding the target. If a patrolling hunter
        has seen nearly all that it can reach, every cell is first reset to unseen.
        """
        weights = self._belief.cell_weights()
        cell_costs = np.where(is_reachable, 1.0, _PATH_COST_IN_NARROW_CELLS)
        dimensions = 2 if self._space.is_level else 3
        cells_in_sensor_range = math.pi * (searcher.range / resolution(lattice.grid)) ** dimensions
        weight_to_reach = min(
            _MAX_PLANNED_SHARE_OF_PROBABILITY * weights.sum(),
            _MAX_PLANNED_AREA_IN_SENSOR_AREAS * cells_in_sensor_range,
        )
        # Adding 1e-300 makes the path search visit its start cell even if every weight is zero.
        paths = shortest_paths(lattice, start_cell, cell_costs, weights, weight_to_reach + 1e-300)
        if (
            not self._belief.lost_target
            and weights[paths.reached_cells].mean() < _MEAN_UNSEEN_TO_RESTART_PATROL
        ):
            self._belief.unseen[:] = 1
            return self._paths_to_likely_cells(lattice, start_cell, is_reachable, searcher)
        return paths, weights

    def _sample_cells_to_look_at(
        self, paths: ShortestPaths, weights: Floats, searcher: _SearchingRobot
    ) -> Ints:
        """Draw cells by stratified sampling, favouring those that are likely and near."""
        sampling_weights = weights[paths.reached_cells] / (
            paths.costs[paths.reached_cells] + searcher.range
        )
        cumulative = sampling_weights.cumsum()
        if not cumulative[-1] > 0:
            return np.empty(0, np.int64)
        quantiles = (
            np.arange(_CANDIDATE_CELL_COUNT) + self._random.random(_CANDIDATE_CELL_COUNT)
        ) / _CANDIDATE_CELL_COUNT
        candidates: Ints = paths.reached_cells[cumulative.searchsorted(quantiles * cumulative[-1])]
        return candidates


def _describe_searching_robot(
    space: SpaceMaps, pose: Pose, handling: Handling, optics: Optics
) -> _SearchingRobot:
    right_bearing, left_bearing = bearing_span(optics)
    sensor_range = min(optics.far, math.dist(space.low, space.high))
    return _SearchingRobot(
        position=space.flattened(pose.position),
        forward=vectors.unit(space.flattened(pose.forward)),
        range=sensor_range,
        half_fov_cosine=math.cos((left_bearing - right_bearing) / 2),
        turn_cost=handling.radius + _COST_PER_RADIAN_IN_TURN_RADII * capped_turn_radius(handling),
        fixed_cost=sensor_range * _FIXED_TRAVEL_COST_IN_SENSOR_RANGES,
        margin=handling.margin,
    )


@kernel
def _candidate_costs_and_gains(
    lattice: Lattice,
    paths: ShortestPaths,
    is_reachable: Bools,
    candidates: Ints,
    searcher: _SearchingRobot,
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
    searcher: _SearchingRobot,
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
