"""Getting out of a jam: a blocked robot backs off to a passing place, and lets the others by.

Robots cannot talk to each other, so a convention decides who goes first: a robot that is heading
east waits longer before it gives way than one that is heading west. The robots that travel one way
through a corridor therefore all back out together.
"""

import math

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.movers import RADIUS_COLUMN, VELOCITY_COLUMN
from sightbullet.navigation.following.trip import Trip
from sightbullet.navigation.maps.distance_field import clearances_at
from sightbullet.navigation.maps.lattice import nearest_lattice_cell
from sightbullet.navigation.maps.lattice_paths import shortest_paths
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.motion_model import MotionModel
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support.arrays import Floats

# A little north of east, so that a corridor along an axis or a diagonal has a favoured direction.
_PRIORITY_DIRECTION = math.cos(0.4), math.sin(0.4), 0.0
# These waits are in reaction times. The random part of the first one breaks ties.
_WAIT_RANGE = 4, 7
_EXTRA_WAIT_WITH_PRIORITY = 10
_MAX_WAIT_FOR_A_MOVING_BLOCKER = 15
_MAX_WAIT_AT_PASSING_PLACE = 100

_PROGRESS_IN_RADII = 3  # A robot that has moved this far is not blocked.
_BLOCKER_RANGE_IN_RADII = 5  # A mover whose edge is farther from the robot is not the cause.
_MIN_MOVING_SPEED_FRACTION = 0.3  # of the robot's speed; a slower mover may be stuck itself

_MAX_SEARCHED_LATTICE_CELLS = 3000
_SHORTLIST_LENGTH = 200  # Only this many places are compared with the movers, to save time.
# A place's score is its room in metres, up to the room needed, with these two adjustments.
_SIDEWAYS_SCORE = 0.3  # added for each metre to the side of the way, also up to the room needed
_TRAVEL_COST = 0.02  # subtracted for each metre of travel to the place


class GivingWay:
    """Decides when a robot that movers have blocked should back off, where to, and for how long.

    Attributes:
        passing_place: Where the robot should go or stay, or None to carry on toward its goal.
    """

    def __init__(self, maps: SpaceMaps, random: np.random.Generator) -> None:
        self._maps = maps
        self._random = random
        self._way = np.empty((0, 3))  # The path on which the robot was last blocked.
        self._heading = np.zeros(3)  # The direction in which that path sets off.
        self._needed_room = 0.0  # The clearance at which the blocker can get round the robot.
        self._waited = 0.0  # Reaction times spent hindered, since the robot last made progress.
        self._patience = 0.0  # The robot may give way once it has waited this long.
        self.reset()

    def reset(self) -> None:
        """Drop any passing place, and restart the wait."""
        self.passing_place: Vec | None = None
        self._progress_position = math.inf, math.inf, math.inf

    def update(
        self,
        model: MotionModel,
        odometry: Odometry,
        movers: Floats,
        trip: Trip,
        goal: LevelPose,
        is_hindered: bool,
    ) -> None:
        """Choose or give up a passing place. `trip` leads to that place, or else to the goal."""
        position = odometry.pose.position
        if math.dist(position, self._progress_position) > _PROGRESS_IN_RADII * model.radius:
            self._progress_position = position
            self._waited = 0.0
            self._patience = self._random.uniform(*_WAIT_RANGE)
        if is_hindered:
            self._waited += odometry.interval / model.reaction_time
        waited = self._waited

        if self.passing_place is None:
            if waited > self._patience and not trip.is_at_path_end:
                self._way = trip.remaining_poses()[:, :3]
                self._give_way_if_due(model, position, movers, waited)
        elif trip.is_at_path_end or math.dist(position, self.passing_place) < model.radius:
            has_new_goal = (
                math.dist(goal.position, self._way[-1]) > _BLOCKER_RANGE_IN_RADII * model.radius
            )
            is_done = has_new_goal or waited > _MAX_WAIT_AT_PASSING_PLACE
            if is_done or not self._is_way_contested(model, movers):
                self.reset()
        elif waited > self._patience + _EXTRA_WAIT_WITH_PRIORITY:
            self.reset()  # The way back is blocked too.
        elif _gaps(movers, self.passing_place).min() < model.radius:
            self.passing_place = self._find_passing_place(model, position, movers)

    def _give_way_if_due(
        self, model: MotionModel, position: Vec, movers: Floats, waited: float
    ) -> None:
        """Choose a passing place, unless the robot should wait longer or no mover is to blame."""
        gaps = _gaps(movers, position)
        blocker = movers[gaps.argmin()]
        blocker_range = _BLOCKER_RANGE_IN_RADII * model.radius
        is_far = np.linalg.norm(self._way - self._way[0], axis=1) > blocker_range
        offset = self._way[is_far.argmax() if is_far.any() else -1] - self._way[0]
        self._heading = offset / (np.linalg.norm(offset) + 1e-300)
        extra_wait = _EXTRA_WAIT_WITH_PRIORITY if self._heading @ _PRIORITY_DIRECTION > 0 else 0
        blocker_speed = np.linalg.norm(blocker[VELOCITY_COLUMN:RADIUS_COLUMN])
        is_blocker_moving = blocker_speed > _MIN_MOVING_SPEED_FRACTION * model.max_speed
        if gaps.min() > blocker_range:
            self.reset()
        elif is_blocker_moving and waited < _MAX_WAIT_FOR_A_MOVING_BLOCKER:
            self._patience = waited  # The jam may yet clear, so count the extra wait from later on.
        elif waited > self._patience + extra_wait:
            self.reset()
            self._needed_room = 2 * model.radius + 2 * blocker[RADIUS_COLUMN]
            self.passing_place = self._find_passing_place(model, position, movers)

    def _find_passing_place(self, model: MotionModel, position: Vec, movers: Floats) -> Vec | None:
        """Return the nearest place with room to be passed, or else the place with the most room."""
        lattice = self._maps.lattice
        start_cell = nearest_lattice_cell(lattice, position)
        if start_cell < 0:
            return None
        offsets = lattice.points - position
        is_near = np.linalg.norm(offsets, axis=1) < 2 * _BLOCKER_RANGE_IN_RADII * model.radius
        is_reachable = self._maps.reachable_lattice_cells(model.half_width, position)
        # The robot may leave in any direction, except past the movers that are ahead of it.
        movers_ahead = movers[(movers[:, :3] - position) @ self._heading > 0]
        is_allowed = is_reachable.copy()
        is_allowed[is_near] &= (_gaps(movers_ahead, lattice.points[is_near]) > model.radius).all(1)
        cell_costs = np.where(is_allowed, 1.0, np.inf)
        weights = np.ones(len(cell_costs))
        paths = shortest_paths(
            lattice, start_cell, cell_costs, weights, _MAX_SEARCHED_LATTICE_CELLS
        )
        cells = paths.reached_cells[is_reachable[paths.reached_cells]]
        if not len(cells):
            return None

        sideways = np.linalg.norm(np.cross(offsets[cells], self._heading), axis=1)
        bonuses = (
            _SIDEWAYS_SCORE * np.minimum(sideways, self._needed_room)
            - _TRAVEL_COST * paths.costs[cells]
        )
        rooms = np.minimum(lattice.clearances[cells], self._needed_room)
        shortlist = np.argsort(-rooms - bonuses)[:_SHORTLIST_LENGTH]
        points = lattice.points[cells[shortlist]]
        rooms = np.minimum(rooms[shortlist], _gaps(movers, points).min(1))
        x, y, z = points[(rooms + bonuses[shortlist]).argmax()].tolist()
        return x, y, z

    def _is_way_contested(self, model: MotionModel, movers: Floats) -> bool:
        """Return whether a mover stands or approaches where the way is too narrow for two."""
        way = self._way
        gaps = _gaps(movers, way)
        rows = gaps.argmin(0)
        tangents = way[np.minimum(rows + 1, len(way) - 1)] - way[rows]
        min_advances = (
            _MIN_MOVING_SPEED_FRACTION * model.max_speed * np.linalg.norm(tangents, axis=1)
        )
        is_leaving = (movers[:, VELOCITY_COLUMN:RADIUS_COLUMN] * tangents).sum(1) > min_advances
        is_narrow = clearances_at(self._maps.field, way[rows]) < self._needed_room - model.radius
        return bool(((gaps.min(0) < model.radius) & is_narrow & ~is_leaving).any())


def _gaps(movers: Floats, points: Vec | Floats) -> Floats:
    """Return the distance (..., movers) from each of `points` (..., 3) to each mover's edge."""
    offsets = np.asarray(points)[..., None, :] - movers[:, :3]
    gaps: Floats = np.linalg.norm(offsets, axis=-1) - movers[:, RADIUS_COLUMN]
    return gaps
