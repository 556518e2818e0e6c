"""Getting out of a jam: a blocked robot backs off to a passing place, and lets the others by.

Robots cannot talk to each other, so a convention decides who goes first. A robot that is heading
east waits longer before it gives way than one that is heading west. The robots that travel one way
through a corridor therefore all back out together.
"""

import math

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.movers import RADIUS_COLUMN, VELOCITY_COLUMN
from sightbullet.navigation.following.trip import Trip
from sightbullet.navigation.maps.distance_field import clearances_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import nearest_lattice_cell, shortest_paths
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.motion_model import MotionModel
from sightbullet.support.arrays import Floats

# A little north of east, so that a corridor along either axis or diagonal has a favoured direction.
_PRIORITY_DIRECTION = math.cos(0.4), math.sin(0.4), 0.0
# How long a blocked robot waits, in reaction times. The random part breaks ties.
_WAIT_RANGE = 4, 7
_EXTRA_WAIT_WITH_PRIORITY = 12
_MAX_WAIT_AT_PASSING_PLACE = 100

_PROGRESS_IN_RADII = 1.5  # A robot that has moved this far is not blocked.
_MAX_GAP_TO_BLOCKER_IN_RADII = 4
_PASSING_GAP_IN_RADII = 1  # The spare width that another robot needs, to get round a parked one.
_MAX_SEARCHED_LATTICE_CELLS = 3000
_SHORTLIST_LENGTH = 200  # Only this many places are compared with the movers, to save time.
_TRAVEL_COST_IN_ROOM_PER_METER = 0.01  # Of two places with nearly equal room, the nearer one wins.


class GivingWay:
    """Decides when a robot that movers have blocked should back off, where to, and for how long.

    Attributes:
        passing_place: Where the robot should go or stay, or None to carry on toward its goal.
    """

    def __init__(self, maps: SpaceMaps, random: np.random.Generator) -> None:
        self.passing_place: Vec | None = None
        self._maps = maps
        self._random = random
        self._last_progress_position: Vec | None = None
        self._last_progress_time = 0.0
        self._wait = 0.0  # in reaction times
        self._way = np.empty((0, 3))  # The path on which the robot was blocked.
        self._needed_room = 0.0  # The clearance at which another robot can get round this one.

    def reset(self) -> None:
        """Stop giving way, and start timing afresh."""
        self.passing_place = self._last_progress_position = None

    def update(
        self, model: MotionModel, position: Vec, time: float, movers: Floats, trip: Trip
    ) -> None:
        """Choose or give up a passing place. `trip` leads to that place, or else to the goal."""
        last_position = self._last_progress_position
        if (
            not last_position
            or math.dist(position, last_position) > _PROGRESS_IN_RADII * model.radius
        ):
            self._last_progress_position = position
            self._last_progress_time = time
            self._wait = self._random.uniform(*_WAIT_RANGE)
        waited = (time - self._last_progress_time) / model.reaction_time

        if self.passing_place is None:
            if waited > self._wait and not trip.is_at_path_end:
                self._give_way_if_blocked(
                    model, position, movers, trip.remaining_poses()[:, :3], waited
                )
        elif math.dist(position, self.passing_place) < model.radius or trip.is_at_path_end:
            if waited > _MAX_WAIT_AT_PASSING_PLACE or not self._is_way_contested(model, movers):
                self.reset()
        elif waited > self._wait + _EXTRA_WAIT_WITH_PRIORITY:
            self.reset()  # The way back is blocked too.
        elif _gaps(movers, self.passing_place).min() < model.radius:
            self.passing_place = self._find_passing_place(model, position, movers)

    def _give_way_if_blocked(
        self, model: MotionModel, position: Vec, movers: Floats, way: Floats, waited: float
    ) -> None:
        gaps = _gaps(movers, position) - model.radius
        if gaps.min() > _MAX_GAP_TO_BLOCKER_IN_RADII * model.radius:
            self.reset()
            return
        has_priority = _heading(way, model) @ _PRIORITY_DIRECTION > 0
        if has_priority and waited < self._wait + _EXTRA_WAIT_WITH_PRIORITY:
            return
        self.reset()
        self._way = way
        blocker_width = 2 * movers[gaps.argmin(), RADIUS_COLUMN]
        self._needed_room = (1 + _PASSING_GAP_IN_RADII) * model.radius + blocker_width
        self.passing_place = self._find_passing_place(model, position, movers)

    def _find_passing_place(self, model: MotionModel, position: Vec, movers: Floats) -> Vec | None:
        """Return the nearest place with room to be passed, or else the place with the most room."""
        lattice = self._maps.lattice
        start_cell = nearest_lattice_cell(lattice, position)
        if start_cell < 0:
            return None
        offsets = lattice.points - position
        distances = np.linalg.norm(offsets, axis=1)
        nearby = 2 * model.radius + resolution(lattice.grid)
        is_reachable = self._maps.reachable_lattice_cells(model.half_width, position)
        # The robot may leave in any direction except past the movers that are ahead on its way.
        is_allowed = is_reachable | (distances < nearby)
        heading = _heading(self._way, model)
        ahead = movers[
            ((movers[:, :3] - position) @ heading > 0)
            & (_gaps(movers, position) < 8 * model.radius)
        ]
        near_cells = np.flatnonzero(distances < 12 * model.radius)
        is_allowed[near_cells] &= (
            _gaps(ahead, lattice.points[near_cells]).min(1, initial=np.inf) > model.radius
        )
        costs = np.where(is_allowed, 1.0, np.inf)
        paths = shortest_paths(
            lattice, start_cell, costs, np.ones(len(costs)), _MAX_SEARCHED_LATTICE_CELLS
        )

        cells = paths.reached_cells[is_reachable[paths.reached_cells]]
        if not len(cells):
            return None
        travel_costs = _TRAVEL_COST_IN_ROOM_PER_METER * paths.costs[cells]
        rooms = np.minimum(lattice.clearances[cells], self._needed_room)
        shortlist = np.argsort(travel_costs - rooms)[:_SHORTLIST_LENGTH]
        points = lattice.points[cells[shortlist]]
        rooms = np.minimum(rooms[shortlist], _gaps(movers, points).min(1))
        x, y, z = points[(rooms - travel_costs[shortlist]).argmax()].tolist()
        return x, y, z

    def _is_way_contested(self, model: MotionModel, movers: Floats) -> bool:
        """Return whether a mover stands or approaches where the way is too narrow for two."""
        way = self._way
        gaps = _gaps(movers, way)
        nearest_rows = gaps.argmin(0)
        is_on_way = gaps.min(0) < model.radius
        is_narrow = (
            clearances_at(self._maps.field, movers[:, :3].copy()) < self._needed_room - model.radius
        )
        tangents = way[np.minimum(nearest_rows + 1, len(way) - 1)] - way[nearest_rows]
        is_leaving = (movers[:, VELOCITY_COLUMN:RADIUS_COLUMN] * tangents).sum(
            1
        ) > 0.3 * model.max_speed * np.linalg.norm(tangents, axis=1)
        return bool((is_on_way & is_narrow & ~is_leaving).any())


def _gaps(movers: Floats, points: Vec | Floats) -> Floats:
    """Return the distance (..., movers) from each of `points` (..., 3) to each mover's edge."""
    offsets = np.asarray(points)[..., None, :] - movers[:, :3]
    gaps: Floats = np.linalg.norm(offsets, axis=-1) - movers[:, RADIUS_COLUMN]
    return gaps


def _heading(way: Floats, model: MotionModel) -> Floats:
    """Return the offset from the start of a path to a point that is a few radii along the path."""
    is_far = np.linalg.norm(way - way[0], axis=1) > _MAX_GAP_TO_BLOCKER_IN_RADII * model.radius
    offset: Floats = way[is_far.argmax() if is_far.any() else -1] - way[0]
    return offset
