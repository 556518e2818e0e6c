"""The global planner: finds a drivable path to the goal, or to the nearest reachable point.

A robot that turns on the spot gets a smoothed grid A* path. Other robots get a Hybrid A* path.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import (
    DISC_RADIUS_COLUMN,
    NO_OBSTACLE_DISCS,
    Costmap,
    gap_from_clearance,
)
from sightbullet.navigation.maps.distance_field import (
    clearance_at,
    max_clearance_error,
)
from sightbullet.navigation.maps.grid import cell_center, resolution, world_to_grid
from sightbullet.navigation.maps.regions import ANY_REGION, Regions, nearest_cell_in_region
from sightbullet.navigation.planning import grid_search, hybrid_search, path_segments
from sightbullet.navigation.planning.arc_costs import Car
from sightbullet.navigation.planning.grid_search import GridSearch
from sightbullet.navigation.planning.path_segments import PathSegment
from sightbullet.navigation.planning.smoothing import smooth
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats

# Turns are planned this many times wider than the robot's minimum turning radius, which leaves
# the path follower some steering in reserve for corrections.
_TURN_RADIUS_SAFETY_FACTOR = 1.15
# This finite turning radius stands in for a robot that cannot turn at all.
_MAX_TURN_RADIUS_IN_ROBOT_RADII = 1000
_REVERSE_PENALTY = 2.5  # Reversing for one metre costs as much as driving forward this many metres.
_REVERSE_PENALTY_WITH_TAIL = 4.0  # The cost of reversing for one metre, for a robot with a tail.
# A robot that starts too close to a wall may come this much closer while it drives away.
_START_COLLISION_TOLERANCE_IN_CELLS = 0.25


class PlanStart(NamedTuple):
    """The robot's state at the start of a planned path."""

    pose: LevelPose
    gear: float  # The current direction: 1 for forward, -1 for reverse, or 0 if at rest.
    history: Floats  # Rows of (x, y, z, yaw, trailer yaw): the current pose, then earlier poses.
    tail: Floats  # The robot's own body, as a table from `robot.tail`.


def plan(
    costmap: Costmap, regions: Regions, handling: Handling, start: PlanStart, goal: LevelPose
) -> tuple[list[PathSegment], bool]:
    """Return the segments of a path toward the goal, and whether planning succeeded.

    A successful path ends at the goal, or as near to the goal as the map allows.

    The path avoids the costmap's temporary obstacles if possible, and otherwise ignores them. The
    path is empty if the robot starts inside an obstacle or outside the bounds.
    """
    position = start.pose.position
    start_cell = nearest_cell_in_region(costmap.field.grid, regions.labels, position, ANY_REGION)
    if start_cell < 0 or not _is_valid_start(costmap, position, start_cell):
        return [], False
    goal_cell, end = _nearest_reachable_end(costmap, regions, start_cell, goal.position)
    end_pose = LevelPose(end, goal.yaw)
    start_and_goal_cells = start_cell, goal_cell
    plan_path = _plan_with_hybrid_search if handling.turn_radius else _plan_with_grid_search

    costmap = _without_obstacles_covering_goal(costmap, end)
    path, is_complete = plan_path(costmap, regions, start_and_goal_cells, handling, start, end_pose)
    if not is_complete and len(costmap.discs):
        # Plan through the temporary obstacles. The robot will have to wait for them to move.
        static_costmap = costmap._replace(discs=NO_OBSTACLE_DISCS)
        path, is_complete = plan_path(
            static_costmap, regions, start_and_goal_cells, handling, start, end_pose
        )
    return path, is_complete


def route(costmap: Costmap, regions: Regions, start: Vec, goal: Vec) -> Floats:
    """Return evenly spaced points (n, 3) along a smoothed grid path toward the goal.

    The path begins at the cell nearest to `start` in which the robot fits.
    """
    start_cell = nearest_cell_in_region(costmap.field.grid, regions.labels, start, ANY_REGION)
    if start_cell < 0:
        return np.array([start])
    goal_cell, end = _nearest_reachable_end(costmap, regions, start_cell, goal)
    search = grid_search.start_search(costmap, regions, start_cell, goal_cell)
    vertices = _smoothed_grid_path(
        costmap, search, cell_center(costmap.field.grid, start_cell), end
    )
    return path_segments.from_polyline(costmap, vertices).points


def _gap_to_mapped_obstacles(costmap: Costmap, point: Vec) -> float:
    return gap_from_clearance(costmap, clearance_at(costmap.field, point))


def _is_valid_start(costmap: Costmap, position: Vec, nearest_free_cell: int) -> bool:
    """Return whether the robot is inside the bounds and is, at worst, touching an obstacle."""
    field = costmap.field
    coordinates = world_to_grid(field.grid, position)
    axes = 2 if field.grid.is_level else 3
    is_in_bounds = all(0 <= coordinates[axis] <= field.values.shape[axis] for axis in range(axes))
    # A robot in the corner of a room can be this far from the nearest cell in which it fits.
    max_distance = math.sqrt(axes) * (
        costmap.robot_radius + max_clearance_error(field)
    ) + resolution(field.grid)
    distance = math.dist(position, cell_center(field.grid, nearest_free_cell))
    return is_in_bounds and distance <= max_distance


def _nearest_reachable_end(
    costmap: Costmap, regions: Regions, start_cell: int, goal: Vec
) -> tuple[int, Vec]:
    """Return the reachable cell nearest to the goal, and the point at which the path should end.

    That point is the goal itself if the goal is beside the cell and the robot fits there.
    Otherwise the point is the cell's centre.
    """
    goal_cell = nearest_cell_in_region(
        costmap.field.grid, regions.labels, goal, int(regions.labels[start_cell])
    )
    center = cell_center(costmap.field.grid, goal_cell)
    is_beside_cell = math.dist(center, goal) <= 2 * max_clearance_error(costmap.field)
    if is_beside_cell and _gap_to_mapped_obstacles(costmap, goal) >= 0:
        return goal_cell, goal
    return goal_cell, center


def _without_obstacles_covering_goal(costmap: Costmap, goal: Vec) -> Costmap:
    """Remove the temporary obstacles that cover the goal, because no path could avoid them."""
    if not len(costmap.discs):
        return costmap
    discs = costmap.discs
    distances = np.linalg.norm(discs[:, :3] - goal, axis=1) - discs[:, DISC_RADIUS_COLUMN]
    return costmap._replace(
        discs=discs[distances > costmap.robot_radius + resolution(costmap.field.grid)]
    )


def _plan_with_grid_search(
    costmap: Costmap,
    regions: Regions,
    start_and_goal_cells: tuple[int, int],
    handling: Handling,
    start: PlanStart,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    """Plan a path for a robot that can turn on the spot."""
    search = grid_search.start_search(costmap, regions, *start_and_goal_cells)
    vertices = _smoothed_grid_path(costmap, search, start.pose.position, goal.position)
    if not len(vertices):
        return [], False
    return [path_segments.from_polyline(costmap, vertices)], True


def _smoothed_grid_path(costmap: Costmap, search: GridSearch, start: Vec, end: Vec) -> Floats:
    """Return a smoothed polyline (n, 3) from `start` to `end`, which is empty if no path exists."""
    cell_centers = grid_search.find_path(search)
    if not len(cell_centers):
        return cell_centers
    vertices = np.vstack([start, cell_centers[1:-1], end])
    smooth(costmap, vertices)
    return vertices


def _plan_with_hybrid_search(
    costmap: Costmap,
    regions: Regions,
    start_and_goal_cells: tuple[int, int],
    handling: Handling,
    start: PlanStart,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    """Plan a path for a car-like robot, which has a minimum turning radius."""
    car = _make_car(costmap, handling, start)
    arc_path = hybrid_search.try_direct_curve(costmap, car, start.history, start.gear, goal)
    if arc_path is None:
        heuristic = grid_search.start_search(costmap, regions, *start_and_goal_cells)
        arc_path = hybrid_search.find_path(costmap, car, heuristic, start.history, start.gear, goal)
    x, y, z, yaw, _ = start.history[arc_path.retraced_pose_count].tolist()
    path = path_segments.from_arcs(costmap, LevelPose((x, y, z), yaw), arc_path.arcs)
    if arc_path.retraced_pose_count:
        retraced_points = start.history[: arc_path.retraced_pose_count + 1, :3].copy()
        path.insert(0, path_segments.from_polyline(costmap, retraced_points, gear=-1.0))
    return path, arc_path.is_complete


def _make_car(costmap: Costmap, handling: Handling, start: PlanStart) -> Car:
    """Return the robot model and penalties for a Hybrid A* search from `start`."""
    position = start.pose.position
    turn_radius = min(
        _TURN_RADIUS_SAFETY_FACTOR * handling.turn_radius,
        _MAX_TURN_RADIUS_IN_ROBOT_RADII * handling.radius,
    )
    gap = _gap_to_mapped_obstacles(costmap, position)
    return Car(
        turn_radius=turn_radius,
        trailer_length=handling.trailer,
        tail_length=handling.tail,
        tail=start.tail,
        reverse_penalty=_REVERSE_PENALTY_WITH_TAIL if handling.tail else _REVERSE_PENALTY,
        gear_change_penalty=turn_radius + handling.response,
        start_position=position,
        min_gap_near_start=gap
        - _START_COLLISION_TOLERANCE_IN_CELLS * resolution(costmap.field.grid)
        if gap < 0
        else 0.0,
    )
