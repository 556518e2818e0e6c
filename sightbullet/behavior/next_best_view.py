"""Next-best-view search: chooses where a hunter should look next for an unseen target.

Candidate cells are sampled from a coarse grid of the target's probability. Each is scored by the
chance of seeing the target on going to look at that cell, per metre of travel.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.belief import Belief
from sightbullet.behavior.claims import Claim, claim_for, unclaimed_shares
from sightbullet.behavior.view_scores import (
    SearchingRobot,
    candidate_costs_and_gains,
    describe_searching_robot,
)
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.following.movers import (
    RADIUS_COLUMN,
    Avoided,
    checked_movers,
)
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import cells_near, nearest_lattice_cell
from sightbullet.navigation.maps.lattice_paths import (
    ShortestPaths,
    path_lengths_from,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling, half_width
from sightbullet.support.arrays import Bools, Floats, Ints

# The number of cells that are sampled as places to look at. Each is scored by how many of the
# others come into view with it, so the work grows with the square of this number.
_CANDIDATE_CELL_COUNT = 96
_REPLAN_PERIOD = 1.0  # seconds between two choices of the best candidate
_SCORE_RATIO_TO_SWITCH_GOAL = 1.5  # hysteresis, so that the hunter does not dither between goals
_GOAL_TIMEOUT_IN_TRAVEL_TIMES = 3  # A goal is dropped after this multiple of its expected time.

_PATH_COST_IN_NARROW_CELLS = 3.0  # per metre, in cells where the robot may not fit
# To save time on a large map, paths are planned only to the nearest cells, up to two limits. The
# first limits the unseen area covered, in multiples of the area within the sensor's range.
_MAX_PLANNED_AREA_IN_SENSOR_AREAS = 4
_MAX_PLANNED_SHARE_OF_PROBABILITY = 0.99  # the chance that the target is in the cells covered

# A team member is idle when its best unclaimed cell has less than this weight, from 0 to 1.
_MIN_WEIGHT_WORTH_A_TRIP = 0.05
_MIN_SHARE_OF_OWN_CELL = 0.5  # A cell is in a member's own area if more than this is unclaimed.


class Situation(NamedTuple):
    """What a hunter knows at one decision, apart from its belief."""

    pose: Pose
    handling: Handling
    optics: Optics
    avoided: Avoided  # the obstacles that are not on the map
    claims: Sequence[Claim] | None  # those of teammates with the same belief; None with no team
    time: float


class _CellToLookAt(NamedTuple):
    """A cell that the hunter has chosen to look at, and where it drives to do so."""

    cell: int
    destination: Vec  # The cell comes into view on the way to this point.
    deadline: float  # the time, in seconds, at which the hunter gives up on seeing the cell
    claim: Claim | None  # None for a hunter with no team


class NextBestViewPlanner:
    """Chooses the next cell for a hunter to look at, and keeps it as the goal until it is seen."""

    def __init__(self, space: SpaceMaps, belief: Belief, random: np.random.Generator) -> None:
        self._space = space
        self._belief = belief
        self._random = random
        self._goal: _CellToLookAt | None = None
        self._last_plan_time = -math.inf

    @property
    def claim(self) -> Claim | None:
        """What the hunter tells its teammates about its goal, or None with no goal or no team."""
        return self._goal.claim if self._goal else None

    def drop_goal(self) -> None:
        """Drop the present goal, which may be chosen again later."""
        self._goal = None

    def give_up_on_goal(self) -> None:
        """Drop the present goal, and do not choose its surroundings again."""
        if self._goal:
            self._belief.give_up_near(self.point_to_see())
        self._goal = None

    def point_to_see(self) -> Vec:
        """Return the position of the cell to look at. Call this only while there is a goal."""
        assert self._goal
        return vec_at(self._space.lattice.points, self._goal.cell, 0)

    def where_to_drive(self, belief: Belief, situation: Situation) -> Vec | None:
        """Update the goal, and return where to drive, or None if there is nothing to go and see."""
        if belief is not self._belief or (self._goal and belief.is_settled(self._goal.cell)):
            self._belief = belief
            self._goal = None
        if self._goal and situation.time > self._goal.deadline:
            self.give_up_on_goal()
        if not self._goal or situation.time >= self._last_plan_time + _REPLAN_PERIOD:
            self._goal = self._choose_goal(situation)
            self._last_plan_time = situation.time
        return self._space.on_floor(self._goal.destination) if self._goal else None

    def _choose_goal(self, situation: Situation) -> _CellToLookAt | None:
        """Return the cell with the best chance of a sighting per metre of travel, or None."""
        lattice = self._space.lattice
        handling = situation.handling
        searcher = describe_searching_robot(self._space, situation.pose, handling, situation.optics)
        start_cell = nearest_lattice_cell(lattice, searcher.position)
        if start_cell < 0:
            return None
        is_reachable = self._space.reachable_lattice_cells(
            half_width(handling, self._space.is_level), searcher.position
        )
        paths, weights = self._paths_to_likely_cells(start_cell, is_reachable, searcher)
        if not self._belief.clue and not weights[paths.reached_cells].any():
            # The patrol has seen all that this hunter can reach, so it starts over there.
            is_connected = np.isfinite(path_lengths_from(lattice, searcher.position))
            self._belief.restart(np.flatnonzero(is_connected))
            paths, weights = self._paths_to_likely_cells(start_cell, is_reachable, searcher)
        if situation.claims:
            shares = unclaimed_shares(situation.claims, paths.costs, searcher.range)
            weights *= shares
            cells = paths.reached_cells
            if not self._belief.clue and weights[cells].max() < _MIN_WEIGHT_WORTH_A_TRIP:
                # Teammates have claimed the rest of the patrol, so start over where they have no
                # claim. Otherwise the whole team would crowd into the last unseen corner.
                self._belief.restart(cells[shares[cells] > _MIN_SHARE_OF_OWN_CELL])
                weights = self._belief.weights_to_search() * shares
        candidates = self._sample_cells_to_look_at(paths, weights, searcher)
        if not len(candidates):
            return None

        # If the present goal is still reachable, make it candidate 0 and give its score a bonus.
        bonus = 1.0
        if self._goal and paths.costs[self._goal.cell] < math.inf:
            candidates[0] = self._goal.cell
            bonus = _SCORE_RATIO_TO_SWITCH_GOAL
        stop_cells, costs, gains = candidate_costs_and_gains(
            lattice, paths, is_reachable, candidates, searcher
        )
        # Give up on a cell that cannot be viewed from anywhere, so that it is not sampled again.
        self._belief.is_given_up[candidates[stop_cells < 0]] = True
        scores = gains / (costs + searcher.fixed_cost)
        scores[0] *= bonus
        best = int(scores.argmax())
        cell, stop_cell = int(candidates[best]), int(stop_cells[best])
        if stop_cell < 0:
            return None

        if self._goal and self._goal.cell == cell:
            if not self._goal.claim:
                return self._goal
            return self._goal._replace(claim=self._goal.claim._replace(path_costs=paths.costs))
        claim = None
        if situation.claims is not None:
            claim = claim_for(lattice, vec_at(lattice.points, cell, 0), paths.costs, searcher.range)
        # The estimate of the travel allows for one full turn.
        travel = paths.costs[stop_cell] + math.tau * searcher.turn_cost + searcher.fixed_cost
        timeout = _GOAL_TIMEOUT_IN_TRAVEL_TIMES * travel / max(handling.speed, 1e-9)
        destination = self._nearest_place_to_stand(stop_cell, is_reachable, situation)
        return _CellToLookAt(cell, destination, situation.time + timeout, claim)

    def _paths_to_likely_cells(
        self, start_cell: int, is_reachable: Bools, searcher: SearchingRobot
    ) -> tuple[ShortestPaths, Floats]:
        """Return shortest paths to the nearest cells that may hold a target, and all cell weights.

        A cell's weight is its relative probability of holding the target.
        """
        lattice = self._space.lattice
        weights = self._belief.weights_to_search()
        cell_costs = np.where(is_reachable, 1.0, _PATH_COST_IN_NARROW_CELLS)
        dimensions = 2 if self._space.is_level else 3
        cells_in_sensor_range = math.pi * (searcher.range / resolution(lattice.grid)) ** dimensions
        weight_to_reach = min(
            _MAX_PLANNED_SHARE_OF_PROBABILITY * weights.sum(),
            _MAX_PLANNED_AREA_IN_SENSOR_AREAS * cells_in_sensor_range,
        )
        # Adding 1e-300 makes the path search visit its start cell even if every weight is zero.
        paths = shortest_paths(lattice, start_cell, cell_costs, weights, weight_to_reach + 1e-300)
        return paths, weights

    def _sample_cells_to_look_at(
        self, paths: ShortestPaths, weights: Floats, searcher: SearchingRobot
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

    def _nearest_place_to_stand(self, cell: int, is_reachable: Bools, situation: Situation) -> Vec:
        """Return the point of the reachable cell nearest to `cell` that is clear of every mover.

        A navigator waits in front of a mover that covers its goal. So with a goal just behind a
        loose crate, the hunter would never get round the crate.
        """
        points = self._space.lattice.points
        _, movers = checked_movers(situation.avoided)
        axes = 2 if self._space.is_level else 3
        centers = movers[:, :axes]
        radii = np.nan_to_num(movers[:, RADIUS_COLUMN], nan=situation.handling.radius)
        radii += situation.handling.margin
        if not (np.linalg.norm(centers - points[cell, :axes], axis=1) < radii).any():
            return vec_at(points, cell, 0)
        nearby = cells_near(self._space.lattice, vec_at(points, cell, 0), 2 * radii.max())
        is_clear = (np.linalg.norm(centers - points[nearby, None, :axes], axis=2) >= radii).all(1)
        places = nearby[is_clear & is_reachable[nearby]]
        if len(places):
            path_lengths = path_lengths_from(
                self._space.lattice, vec_at(points, cell, 0), 2 * radii.max()
            )
            cell = places[path_lengths[places].argmin()]
        return vec_at(points, cell, 0)
