"""Next-best-view search: chooses where a hunter should look next for an unseen target.

Candidate cells are sampled from the belief. Each is scored by the probability that the hunter would
see on its way there, per metre of travel. All cells here are those of the coarse lattice.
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
from sightbullet.navigation.maps.lattice import (
    Lattice,
    ShortestPaths,
    nearest_lattice_cell,
    sees_cell,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar

# The number of cells sampled from the belief. Each is a candidate to look at, and also counts
# toward the gain of the other candidates, so the work grows with the square of this number.
_SAMPLE_COUNT = 96
_REPLAN_PERIOD = 1.0  # seconds between two choices of the best candidate
_HYSTERESIS = 1.5  # Another candidate must score this many times higher to replace the present one.
_SEEN_THRESHOLD = 0.3  # A cell counts as seen once its `Belief.unseen` value falls below this.
_RESTART_THRESHOLD = 0.02  # A patrol starts over when the reachable cells' mean weight is lower.
_TIMEOUT_FACTOR = 3  # A goal is abandoned after this many times its estimated travel time.

_NARROW_CELL_COST = 3.0  # the cost of a metre of path through cells where the robot may not fit
# The path search stops once the belief that it has reached equals this many full sensor discs, or
# this share of all the belief. Stopping early saves time on a large map.
_MAX_SENSOR_DISCS = 4
_MAX_BELIEF_SHARE = 0.99

_VIEW_RANGE_SHARE = 0.9  # A viewpoint must be within this share of the sensor's range of its cell.
# Turning by a radian costs as much as driving one robot radius plus this many turn radii.
_TURN_COST_TURN_RADII = 1.5
# Every candidate has a fixed cost of the sensor's range divided by this. Without a fixed cost, a
# tiny gain close by would beat a large gain farther off.
_FIXED_COST_DIVISOR = 3


class _Searcher(NamedTuple):
    """The searching robot and its sensor, as the plain numbers that the kernels need."""

    position: Vec
    forward: Vec
    range: float  # metres that the sensor can see
    half_fov_cosine: float  # the cosine of half the sensor's horizontal field of view
    turn_cost: float  # the metres of travel that cost as much as turning by one radian
    fixed_cost: float  # metres that are added to the cost of every candidate
    margin: float  # metres of clearance from obstacles that the robot prefers


class _ViewGoal(NamedTuple):
    """A cell that the hunter has chosen to look at, and where it drives to do so."""

    cell: int
    destination: Vec  # The cell comes into view on the way to this point.
    deadline: float  # the time, in seconds, at which the hunter gives up on seeing the cell


class ViewPlanner:
    """Chooses the next cell for a hunter to look at, and keeps that goal until it is seen."""

    def __init__(self, space: SpaceMaps, belief: Belief, random: np.random.Generator) -> None:
        self._space = space
        self._belief = belief
        self._random = random
        self._goal: _ViewGoal | None = None
        self._last_plan_time = -math.inf

    def clear_goal(self) -> None:
        """Drop the present goal without changing the belief."""
        self._goal = None

    def give_up(self) -> None:
        """Drop the present goal and mark its cell as seen, so that another is chosen next."""
        if self._goal:
            self._belief.mark_seen_near(self.point_to_see())
        self._goal = None

    def point_to_see(self) -> Vec:
        """Return the position of the cell to be looked at, which is meaningless with no goal."""
        return vec_at(self._space.lattice.points, self._goal.cell if self._goal else 0, 0)

    def destination(
        self, pose: Pose, handling: Handling, optics: Optics, time: float
    ) -> Vec | None:
        """Update the goal, and return where to drive, or None if there is nothing to go and see."""
        if self._goal and time > self._goal.deadline:
            self.give_up()
        if self._goal and self._belief.unseen[self._goal.cell] < _SEEN_THRESHOLD:
            self._goal = None
        if not self._goal or time >= self._last_plan_time + _REPLAN_PERIOD:
            self._goal = self._choose_goal(pose, handling, optics, time)
            self._last_plan_time = time
        return self._goal.destination if self._goal else None

    def _choose_goal(
        self, pose: Pose, handling: Handling, optics: Optics, time: float
    ) -> _ViewGoal | None:
        """Return the candidate with the most probability per metre of travel, or None."""
        lattice = self._space.lattice
        searcher = _describe_searcher(self._space, pose, handling, optics)
        start_cell = nearest_lattice_cell(lattice, searcher.position)
        if start_cell < 0:
            return None
        is_reachable = self._space.reachable_lattice_cells(handling.radius, searcher.position)
        paths, weights = self._paths_into_belief(lattice, start_cell, is_reachable, searcher)
        candidates = self._sample_candidates(paths, weights, searcher)
        if not len(candidates):
            return None

        # The present goal competes as candidate 0, with a bonus, for as long as a path leads to it.
        bonus = 1.0
        if self._goal and paths.costs[self._goal.cell] < math.inf:
            candidates[0] = self._goal.cell
            bonus = _HYSTERESIS
        stop_cells, costs, gains = _evaluate(lattice, paths, is_reachable, candidates, searcher)
        # A cell that has no viewpoint leaves the belief, so that it is not sampled again.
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
        deadline = time + _TIMEOUT_FACTOR * travel / max(handling.speed, 1e-9)
        return _ViewGoal(int(candidates[best]), tuple(lattice.points[stop_cell].tolist()), deadline)

    def _paths_into_belief(
        self, lattice: Lattice, start_cell: int, is_reachable: Bools, searcher: _Searcher
    ) -> tuple[ShortestPaths, Floats]:
        """Return the shortest paths to the nearer part of the belief, and the belief's weights.

        If a patrolling hunter has seen nearly all that it can reach, the belief is reset first.
        """
        weights = self._belief.weights()
        cell_costs = np.where(is_reachable, 1.0, _NARROW_CELL_COST)
        dimensions = 2 if self._space.is_level else 3
        cells_per_sensor_disc = math.pi * (searcher.range / lattice.cell_size[0]) ** dimensions
        weight_to_reach = min(
            _MAX_BELIEF_SHARE * weights.sum(), _MAX_SENSOR_DISCS * cells_per_sensor_disc
        )
        # The tiny addend makes the search reach its start cell even if the belief is all zero.
        paths = shortest_paths(lattice, start_cell, cell_costs, weights, weight_to_reach + 1e-300)
        if (
            not self._belief.lost_target
            and weights[paths.reached_cells].mean() < _RESTART_THRESHOLD
        ):
            self._belief.unseen[:] = 1
            return self._paths_into_belief(lattice, start_cell, is_reachable, searcher)
        return paths, weights

    def _sample_candidates(
        self, paths: ShortestPaths, weights: Floats, searcher: _Searcher
    ) -> Ints:
        """Draw cells by stratified sampling, in proportion to belief and favouring nearer cells."""
        sampling_weights = weights[paths.reached_cells] / (
            paths.costs[paths.reached_cells] + searcher.range
        )
        cumulative = sampling_weights.cumsum()
        if not cumulative[-1] > 0:
            return np.empty(0, np.int64)
        quantiles = (np.arange(_SAMPLE_COUNT) + self._random.random(_SAMPLE_COUNT)) / _SAMPLE_COUNT
        candidates: Ints = paths.reached_cells[cumulative.searchsorted(quantiles * cumulative[-1])]
        return candidates


def _describe_searcher(
    space: SpaceMaps, pose: Pose, handling: Handling, optics: Optics
) -> _Searcher:
    right_bearing, left_bearing = bearing_span(optics)
    sensor_range = min(optics.far, math.dist(space.low, space.high))
    return _Searcher(
        position=space.flattened(pose.position),
        forward=vectors.unit(space.flattened(pose.forward)),
        range=sensor_range,
        half_fov_cosine=math.cos((left_bearing - right_bearing) / 2),
        turn_cost=handling.radius + _TURN_COST_TURN_RADII * capped_turn_radius(handling),
        fixed_cost=sensor_range / _FIXED_COST_DIVISOR,
        margin=handling.margin,
    )


@kernel
def _evaluate(
    lattice: Lattice,
    paths: ShortestPaths,
    is_reachable: Bools,
    candidates: Ints,
    searcher: _Searcher,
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
        stop_cell, view_cell, lookahead_cell = _key_cells_on_path(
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
def _key_cells_on_path(
    lattice: Lattice, paths: ShortestPaths, is_reachable: Bools, candidate: int, searcher: _Searcher
) -> tuple[int, int, int]:
    """Walk the path from a candidate cell back to the robot, and pick three cells on it.

    Returns:
        The stop cell, the view cell and the lookahead cell. The stop cell is where to drive: it
        sees the candidate, and is as near to it as good clearance allows. It is -1 if there is no
        such cell. The view cell is the first on the way from which the candidate stays in view.
        The lookahead cell is a short way from the robot, and gives the direction to set off in.
    """
    target = vec_at(lattice.points, candidate, 0)
    max_view_distance = _VIEW_RANGE_SHARE * searcher.range
    lookahead = 2 * searcher.turn_cost + 2 * lattice.cell_size[0]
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
            # Stop here instead if the stop cell so far is nearer to an obstacle than both this
            # cell and the robot's margin.
            clearance = min(searcher.margin, lattice.clearances[cell])
            if stop_cell < 0 or lattice.clearances[stop_cell] < clearance:
                stop_cell = cell
        if paths.costs[cell] > lookahead:
            lookahead_cell = cell
        if paths.parents[cell] == cell:  # Only the robot's own cell is its own parent.
            return stop_cell, view_cell, lookahead_cell
        cell = paths.parents[cell]
