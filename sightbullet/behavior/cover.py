"""Finds cover, a place that a threat cannot see, and a path there that avoids the threat."""

import math

import numpy as np

from sightbullet.behavior.escape import escape_distance
from sightbullet.behavior.route import Route
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.distance_field import clearance_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import (
    Lattice,
    cells_near,
    has_line_of_sight,
    nearest_lattice_cell,
)
from sightbullet.navigation.maps.lattice_paths import path_to, shortest_paths
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling, half_width
from sightbullet.sight.view import View
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.internals import internal

_MAX_TIME_TO_REACH_COVER = 10  # seconds at top speed; farther cover is ignored
# A path may come no nearer to the threat than this share of the robot's present distance from it.
_MIN_SHARE_OF_THREAT_DISTANCE_KEPT = 0.4
# The extra cost of a metre of path at the threat's position. The penalty falls off quadratically,
# and is zero at the robot's present distance from the threat.
_EXTRA_PATH_COST_NEAR_THREAT = 6
# Cover must hide this many robot radii to each side of a point, so that no part of the robot shows.
_COVER_HALF_WIDTH_IN_RADII = 1.6


def route_to_cover(
    space: SpaceMaps,
    handling: Handling,
    position: Vec,
    threat: Vec,
    threat_speed: float,
    exposed_cells: set[int],
) -> Route | None:
    """Return a route to the nearest cover that the robot can reach before the threat does, or None.

    Cover is a lattice cell that the map hides from the threat, and that is not in `exposed_cells`.
    """
    lattice = space.lattice
    position, threat = space.flattened(position), space.flattened(threat)
    start_cell = nearest_lattice_cell(lattice, position)
    if start_cell < 0:
        return None
    separation = math.dist(position, threat) + 1e-9
    threat_distances = np.linalg.norm(lattice.points - threat, axis=1)
    robot_distances = np.linalg.norm(lattice.points - position, axis=1)

    is_reachable = space.reachable_lattice_cells(half_width(handling, space.is_level), position)
    # The cells right beside the robot are allowed too, so that a path can start in a tight place.
    is_allowed = is_reachable | (robot_distances < 2 * handling.radius + resolution(lattice.grid))
    is_allowed &= robot_distances < _MAX_TIME_TO_REACH_COVER * handling.speed
    is_allowed &= threat_distances > _MIN_SHARE_OF_THREAT_DISTANCE_KEPT * separation
    # The robot must get to each cell first. The threat is taken to be no faster than the robot.
    assumed_threat_speed = min(threat_speed, handling.speed)
    is_allowed &= robot_distances * assumed_threat_speed <= threat_distances * handling.speed
    closeness = np.maximum(1 - threat_distances / separation, 0)
    cell_costs = np.where(is_allowed, 1 + _EXTRA_PATH_COST_NEAR_THREAT * closeness**2, np.inf)
    paths = shortest_paths(lattice, start_cell, cell_costs, np.zeros(len(cell_costs)), math.inf)

    # A threat that is itself an obstacle on the map, such as a fixed guard, must not block its own
    # view. So its lines of sight start just outside it.
    threat_radius = 0.0
    if not clearance_at(lattice.field, threat):
        threat_radius = threat_distances[nearest_lattice_cell(lattice, threat)] + resolution(
            lattice.grid
        )
    margin = _COVER_HALF_WIDTH_IN_RADII * handling.radius
    is_candidate = is_reachable.copy()
    is_candidate[[*exposed_cells]] = False
    cover_cell = _first_hidden_cell(
        lattice, paths.reached_cells, is_candidate, threat, threat_radius, margin
    )
    return Route(space, lattice.points[path_to(paths, cover_cell)]) if cover_cell >= 0 else None


def is_exposed(view: View, points: Floats, threat: Vec, threat_body: int) -> Bools:
    """Return whether each point (n, 3) has a line to the threat, past the obstacles of a view."""
    ends = np.tile(threat, (len(points), 1))
    return np.isinf(internal(view).hit_distances(points, ends, threat_body))


def exposed_cells_nearby(
    space: SpaceMaps, handling: Handling, view: View, threat: Vec, threat_body: int
) -> set[int]:
    """Return the lattice cells round an exposed robot in which its eye would be exposed too."""
    lattice = space.lattice
    eye = view.eye.position
    cells = cells_near(lattice, eye, escape_distance(handling))
    points = lattice.points[cells]
    if space.is_level:
        eye_height = eye[2] - space.ground_heights_under(np.array([eye]))[0]
        points[:, 2] = space.ground_heights_under(points) + eye_height
    own_cells = cells_near(lattice, eye, handling.radius)
    return {*own_cells.tolist(), *cells[is_exposed(view, points, threat, threat_body)].tolist()}


@kernel
def _first_hidden_cell(
    lattice: Lattice,
    cells: Ints,
    is_candidate: Bools,
    threat: Vec,
    threat_radius: float,
    margin: float,
) -> int:
    """Return the first given cell that is a candidate and is hidden from the threat, or -1.

    A cell is hidden if the threat can see neither the cell's point nor the points `margin` metres
    to each side of it. In a volume, the points above and below it must be hidden too.
    """
    for cell in cells:
        point = vec_at(lattice.points, cell, 0)
        sight_line = vectors.unit(vectors.minus(point, threat))
        eye = vectors.add_scaled(threat, sight_line, threat_radius)
        left = vectors.unit((-sight_line[1], sight_line[0], 0.0))
        is_hidden = is_candidate[cell]
        # Sample 0 is the point itself, 1 and 2 are left and right of it, and 3 and 4 up and down.
        for sample in range(3 if lattice.grid.is_level else 5):
            axis = left if sample < 3 else vectors.cross(sight_line, left)
            offset = 0.0
            if sample > 0:
                offset = margin if sample % 2 else -margin
            sample_point = vectors.add_scaled(point, axis, offset)
            is_hidden = is_hidden and not has_line_of_sight(lattice, eye, sample_point)
        if is_hidden:
            return int(cell)
    return -1
