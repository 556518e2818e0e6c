"""Choosing where to look next: the place that shows the most belief for the time that it takes."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.belief import Belief
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, bearing_span
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.lattice import (
    Lattice,
    ShortestPaths,
    cell_of,
    sees,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar

_SAMPLES = 96  # of the belief; each is a spot to look at, and counts toward the others' gain
_RETHINK_TIME = 1.0  # seconds
_LOYALTY = 1.5  # the factor by which another spot has to be better
_SEEN = 0.3  # a spot that is less unseen than this is done
_SQUEEZE_TOLL = 3.0  # for a metre of a way that the robot may not fit along
_VIEWS_SEARCHED = 4  # it plans as far as holds this many whole circles of unseen cells
_ALL_SEEN = 0.02  # with less of the reachable belief left, it starts again


class _Looker(NamedTuple):
    position: Vec
    forward: Vec
    range: float
    cosine: float  # of half its field
    turn_cost: float  # metres, for a radian
    overhead: float  # metres, for any look
    margin: float


class Look(NamedTuple):
    spot: int  # the cell to be seen
    stand: Vec  # where to drive, so as to see it on the way
    deadline: float


class Search:
    def __init__(self, space: SpaceMaps, belief: Belief, random: np.random.Generator) -> None:
        self._space, self._belief, self._random = space, belief, random
        self._look: Look | None = None
        self._chosen_at = -math.inf

    def restart(self) -> None:
        self._look = None

    def give_up(self) -> None:
        """Counts the spot that it is making for as seen, so that it chooses another."""
        if self._look:
            self._belief.write_off(self.spot())
        self._look = None

    def spot(self) -> Vec:
        return vec_at(self._space.lattice.points, self._look.spot if self._look else 0, 0)

    def goal(self, pose: Pose, handling: Handling, optics: Optics, time: float) -> Vec | None:
        """Where to drive. None if there is nothing that it can go and see."""
        if self._look and time > self._look.deadline:
            self.give_up()
        if self._look and self._belief.unseen[self._look.spot] < _SEEN:
            self._look = None
        if not self._look or time >= self._chosen_at + _RETHINK_TIME:
            self._look, self._chosen_at = self._choose(pose, handling, optics, time), time
        return self._look.stand if self._look else None

    def _choose(self, pose: Pose, handling: Handling, optics: Optics, time: float) -> Look | None:
        lattice, looker = self._space.lattice, _looker(self._space, pose, handling, optics)
        if (start := cell_of(lattice, looker.position)) < 0:
            return None
        fits = self._space.reachable_lattice_cells(handling.radius, looker.position)
        travel, weights = self._survey(lattice, start, fits, looker)
        spots = self._sample(travel, weights, looker)
        if not len(spots):
            return None
        is_kept = self._look and travel.costs[self._look.spot] < math.inf
        spots[0] = self._look.spot if self._look and is_kept else spots[0]
        stands, costs, gains = _appraise(lattice, travel, fits, spots, looker)
        for hopeless in spots[stands < 0].tolist():
            self._belief.unseen[hopeless] = 0
        merits = gains / (costs + looker.overhead)
        merits[0] *= _LOYALTY if is_kept else 1
        best = int(merits.argmax())
        if stands[best] < 0:
            return None
        if self._look and self._look.spot == spots[best]:
            return self._look
        way = travel.costs[stands[best]] + math.tau * looker.turn_cost + looker.overhead
        deadline = time + 3 * way / max(handling.speed, 1e-9)
        return Look(int(spots[best]), tuple(lattice.points[stands[best]].tolist()), deadline)

    def _survey(
        self, lattice: Lattice, start: int, fits: Bools, looker: _Looker
    ) -> tuple[ShortestPaths, Floats]:
        """The ways to enough of the belief, and its weights."""
        weights, tolls = self._belief.weights(), np.where(fits, 1.0, _SQUEEZE_TOLL)
        circle = math.pi * (looker.range / lattice.sides[0]) ** (2 if self._space.is_level else 3)
        enough = min(0.99 * weights.sum(), _VIEWS_SEARCHED * circle) + 1e-300
        travel = shortest_paths(lattice, start, tolls, weights, enough)
        if not self._belief.trail and weights[travel.order].mean() < _ALL_SEEN:
            self._belief.unseen[:] = 1
            return self._survey(lattice, start, fits, looker)
        return travel, weights

    def _sample(self, travel: ShortestPaths, weights: Floats, looker: _Looker) -> Ints:
        """Cells drawn evenly from the belief, the nearer ones more often."""
        shares = (weights[travel.order] / (travel.costs[travel.order] + looker.range)).cumsum()
        if not shares[-1] > 0:
            return np.empty(0, np.int64)
        draws = (np.arange(_SAMPLES) + self._random.random(_SAMPLES)) / _SAMPLES * shares[-1]
        spots: Ints = travel.order[shares.searchsorted(draws)]
        return spots


def _looker(space: SpaceMaps, pose: Pose, handling: Handling, optics: Optics) -> _Looker:
    right, left = bearing_span(optics)
    reach = min(optics.far, math.dist(space.low, space.high))
    turn_cost = handling.radius + 1.5 * min(handling.turn_radius, 10 * handling.radius)
    place, forward = space.flattened(pose.position), vectors.unit(space.flattened(pose.forward))
    cosine = math.cos((left - right) / 2)
    return _Looker(place, forward, reach, cosine, turn_cost, reach / 3, handling.margin)


@kernel
def _appraise(
    lattice: Lattice, travel: ShortestPaths, fits: Bools, spots: Ints, looker: _Looker
) -> tuple[Ints, Floats, Floats]:
    """For each spot: where to drive, or -1; the metres until it shows; and the belief seen then."""
    stands = np.empty(len(spots), np.int64)
    costs, gains = np.empty(len(spots)), np.empty(len(spots))
    for index, spot in enumerate(spots):
        stands[index], viewpoint, onward = _way_back(lattice, travel, fits, spot, looker)
        eye, target = vec_at(lattice.points, viewpoint, 0), vec_at(lattice.points, spot, 0)
        setting_off = vectors.unit(
            vectors.minus(vec_at(lattice.points, onward, 0), looker.position)
        )
        turn = math.acos(vectors.clamp(vectors.dot(setting_off, looker.forward), 1.0))
        costs[index], gains[index] = travel.costs[viewpoint] + turn * looker.turn_cost, 0.0
        facing = vectors.unit(vectors.minus(target, eye))
        for other in spots:
            offset = vectors.minus(vec_at(lattice.points, other, 0), eye)
            distance = vectors.norm(offset)
            is_in_field = (
                distance <= looker.range and vectors.dot(offset, facing) >= looker.cosine * distance
            )
            if stands[index] >= 0 and is_in_field and sees(lattice, eye, other):
                gains[index] += travel.costs[other] + looker.range  # as it was drawn that much less
    return stands, costs, gains


@scalar
def _way_back(
    lattice: Lattice, travel: ShortestPaths, fits: Bools, spot: int, looker: _Looker
) -> tuple[int, int, int]:
    """Cells of the way to a spot: to stop in, from which it first shows, and to set off for."""
    target, cell = vec_at(lattice.points, spot, 0), spot
    stand, viewpoint, onward, is_in_view = -1, spot, spot, True
    while True:
        distance = vectors.norm(vectors.minus(vec_at(lattice.points, cell, 0), target))
        is_in_view = is_in_view and distance <= 0.9 * looker.range and sees(lattice, target, cell)
        if is_in_view and fits[cell]:
            viewpoint = cell
            if stand < 0 or lattice.clearances[stand] < min(
                looker.margin, lattice.clearances[cell]
            ):
                stand = cell
        if travel.costs[cell] > 2 * looker.turn_cost + 2 * lattice.sides[0]:
            onward = cell
        if travel.parents[cell] == cell:
            return stand, viewpoint, onward
        cell = travel.parents[cell]
