"""Where hunters drive in a chase: one straight at the target, and the others by other ways."""

import math
from collections.abc import Sequence

import numpy as np

from sightbullet.behavior.route import Route
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.distance_field import clearance_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import nearest_lattice_cell
from sightbullet.navigation.maps.lattice_paths import path_to, shortest_paths_to
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling, half_width
from sightbullet.sight.tracker import Track

# A chasing hunter aims at where the target will be a little later. That lead time is this share of
# the time that the hunter needs to reach the target.
_PREDICTED_SHARE_OF_TIME_TO_TARGET = 0.5
_MAX_TARGET_PREDICTION_TIME = 0.4  # seconds; kept short because the target may turn

# The extra cost per metre near the route of a hunter that is nearer to the target. A detour is
# chosen if it adds less than this many times the length that the two routes would share.
_EXTRA_COST_BESIDE_TAKEN_ROUTE = 12
_TAKEN_ROUTE_HALF_WIDTH_IN_RADII = 4
_PATH_COST_IN_NARROW_CELLS = 100.0  # per metre, in cells where the robot may not fit


def intercept_point(space: SpaceMaps, handling: Handling, position: Vec, track: Track) -> Vec:
    """Return a point a little ahead of the target, or the target itself if a wall is near."""
    distance = math.dist(track.position, position)
    lead_time = min(
        _MAX_TARGET_PREDICTION_TIME,
        _PREDICTED_SHARE_OF_TIME_TO_TARGET * distance / (handling.speed + 1e-9),
    )
    predicted = vectors.add_scaled(track.position, track.velocity, lead_time)
    is_clear = math.dist(predicted, track.position) < clearance_at(space.field, predicted)
    return predicted if is_clear else track.position


def flanking_routes(
    space: SpaceMaps, hunters: Sequence[tuple[Vec, Handling]], target: Vec
) -> list[Route | None]:
    """Plan a route to the target for each hunter's position, avoiding those of nearer hunters.

    The route is None for a hunter that should drive straight at the target, as the nearest does.
    """
    lattice = space.lattice
    routes: list[Route | None] = [None] * len(hunters)
    target_cell = nearest_lattice_cell(lattice, space.flattened(target))
    if target_cell < 0:
        return routes
    cells = [nearest_lattice_cell(lattice, space.flattened(position)) for position, _ in hunters]
    is_taken = np.zeros(len(lattice.points), bool)
    path_lengths = shortest_paths_to(lattice, target_cell, cells).costs[cells]
    for index in path_lengths.argsort().tolist():
        position, handling = hunters[index]
        is_reachable = space.reachable_lattice_cells(
            half_width(handling, space.is_level), space.flattened(position)
        )
        cell_costs = np.where(is_reachable, 1.0, _PATH_COST_IN_NARROW_CELLS)
        cell_costs += _EXTRA_COST_BESIDE_TAKEN_ROUTE * is_taken
        paths = shortest_paths_to(lattice, cells[index], [target_cell], cell_costs)
        if paths.costs[target_cell] == math.inf:
            continue
        taken_cells = path_to(paths, target_cell)
        is_nearest_hunter = not is_taken.any()
        if not is_nearest_hunter:
            routes[index] = Route(space, lattice.points[taken_cells])
        # Widen the route by way of neighbouring cells, so that it does not spread through walls.
        half_width_in_cells = (
            _TAKEN_ROUTE_HALF_WIDTH_IN_RADII * handling.radius / resolution(lattice.grid)
        )
        for _ in range(math.ceil(half_width_in_cells)):
            taken_cells = np.union1d(taken_cells, lattice.neighbors[taken_cells])
            taken_cells = taken_cells[taken_cells >= 0]
        is_taken[taken_cells] = True
    return routes
