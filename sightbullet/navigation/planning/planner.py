"""Finding a path that a robot can drive, to its goal or as near as it can get."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import NO_DISCS, Costmap, wall_gap
from sightbullet.navigation.maps.distance_field import (
    cell_center,
    clearance_at,
    in_cells,
    uncertainty,
)
from sightbullet.navigation.maps.regions import ANY_REGION, Regions, nearest_cell
from sightbullet.navigation.planning import grid_search, hybrid_search, path_segments
from sightbullet.navigation.planning.arc_costs import Car
from sightbullet.navigation.planning.grid_search import GridSearch
from sightbullet.navigation.planning.path_segments import PathSegment
from sightbullet.navigation.planning.smoothing import smooth
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats

_TURN_RESERVE = 1.15  # bends are planned this much wider, so that the follower can correct them
_WIDEST_TURN = 1000  # radii; this stands in for a robot that cannot turn at all
_REVERSE_COST, _TAILED_REVERSE_COST = 2.5, 4.0  # of a metre backward, in metres forward


class Start(NamedTuple):
    place: LevelPose
    gear: float  # 1, -1, or 0 at rest
    track: Floats  # as for `hybrid_search.find_arcs`


def plan(
    costmap: Costmap, regions: Regions, handling: Handling, start: Start, goal: LevelPose
) -> tuple[list[PathSegment], bool]:
    """Legs that keep clear of the discs if any do, and whether they get as near as the map allows.

    There are none from a start that is inside an obstacle or outside the bounds.
    """
    position = start.place.position
    first = nearest_cell(costmap.field, regions.labels, position, ANY_REGION)
    if first < 0 or not _can_leave(costmap, position, first):
        return [], False
    last, end = _nearest_end(costmap, regions, first, goal.position)
    goal, search = LevelPose(end, goal.yaw), _steer if handling.turn_radius else _turn_on_the_spot
    passable = _without_discs_at(costmap, end)
    found = search(passable, regions, (first, last), handling, start, goal)
    if not found[1] and len(passable.discs):  # it will have to wait for them
        bare = costmap._replace(discs=NO_DISCS)
        found = search(bare, regions, (first, last), handling, start, goal)
    return found


def route(costmap: Costmap, regions: Regions, start: Vec, goal: Vec) -> Floats:
    """Evenly spaced points, from the nearest place where the robot fits."""
    first = nearest_cell(costmap.field, regions.labels, start, ANY_REGION)
    if first < 0:
        return np.array([start])
    last, end = _nearest_end(costmap, regions, first, goal)
    search = grid_search.begin(costmap, regions, first, last)
    corners = _smoothed_route(costmap, search, cell_center(costmap.field, first), end)
    return path_segments.through(costmap, corners).points


def _gap_to_walls(costmap: Costmap, point: Vec) -> float:
    return wall_gap(costmap, clearance_at(costmap.field, point))


def _can_leave(costmap: Costmap, position: Vec, first: int) -> bool:
    """Whether it is in bounds, and no worse off than touching a wall."""
    field = costmap.field
    cells = in_cells(field, position)
    axes = 2 if field.is_level else 3
    is_inside = all(0 <= cells[axis] <= field.values.shape[axis] for axis in range(axes))
    reach = math.sqrt(axes) * (costmap.radius + uncertainty(field)) + field.cell  # from a corner
    return is_inside and math.dist(position, cell_center(field, first)) <= reach


def _nearest_end(costmap: Costmap, regions: Regions, first: int, goal: Vec) -> tuple[int, Vec]:
    """The reachable cell that is nearest to the goal, and the place in it to stop at."""
    last = nearest_cell(costmap.field, regions.labels, goal, int(regions.labels[first]))
    centre = cell_center(costmap.field, last)
    is_beside = math.dist(centre, goal) <= 2 * uncertainty(costmap.field)
    return last, goal if is_beside and _gap_to_walls(costmap, goal) >= 0 else centre


def _without_discs_at(costmap: Costmap, point: Vec) -> Costmap:
    """Those that stand on the goal cannot be gone round."""
    if not len(costmap.discs):
        return costmap
    gaps = np.linalg.norm(costmap.discs[:, :3] - point, axis=1) - costmap.discs[:, 3]
    return costmap._replace(discs=costmap.discs[gaps > costmap.radius + costmap.field.cell])


def _turn_on_the_spot(
    costmap: Costmap,
    regions: Regions,
    cells: tuple[int, int],
    handling: Handling,
    start: Start,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    search = grid_search.begin(costmap, regions, *cells)
    corners = _smoothed_route(costmap, search, start.place.position, goal.position)
    return ([path_segments.through(costmap, corners)], True) if len(corners) else ([], False)


def _smoothed_route(costmap: Costmap, search: GridSearch, start: Vec, end: Vec) -> Floats:
    centres = grid_search.route(costmap, search)
    if not len(centres):
        return centres
    corners = np.vstack([start, centres[1:-1], end])
    smooth(costmap, corners)
    return corners


def _steer(
    costmap: Costmap,
    regions: Regions,
    cells: tuple[int, int],
    handling: Handling,
    start: Start,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    position = start.place.position
    turn_radius = min(_TURN_RESERVE * handling.turn_radius, _WIDEST_TURN * handling.radius)
    gap = _gap_to_walls(costmap, position)
    car = Car(
        turn_radius,
        handling.trailer,
        tail=handling.tail,
        reverse_cost=_TAILED_REVERSE_COST if handling.tail else _REVERSE_COST,
        gear_cost=turn_radius + handling.response,
        start=position,
        start_gap=min(gap - costmap.field.cell / 4, 0.0) if gap < 0 else 0.0,
    )
    found = hybrid_search.direct_arcs(costmap, car, start.track, start.gear, goal)
    if not found:
        grid = grid_search.begin(costmap, regions, *cells)
        found = hybrid_search.find_arcs(costmap, car, grid, start.track, start.gear, goal)
    x, y, z, yaw, _ = start.track[found.backed].tolist()
    path = path_segments.along_arcs(costmap, LevelPose((x, y, z), yaw), found.arcs)
    if found.backed:
        path.insert(
            0, path_segments.through(costmap, start.track[: found.backed + 1, :3].copy(), -1.0)
        )
    return path, found.is_complete
