"""The global planner: finds a drivable path to the goal, or to the nearest reachable point.

A disc that turns on the spot gets a smoothed grid A* path. Every other robot gets a Hybrid A* path.
"""

import math
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import (
    DISC_RADIUS_COLUMN,
    NO_OBSTACLE_DISCS,
    Costmap,
    gaps_at,
)
from sightbullet.navigation.maps.distance_field import max_clearance_error
from sightbullet.navigation.maps.grid import cell_center, resolution, world_to_grid
from sightbullet.navigation.maps.regions import ANY_REGION, Regions, nearest_cell_in_region
from sightbullet.navigation.planning import grid_search, hybrid_search, path_segments
from sightbullet.navigation.planning.arc_costs import Problem
from sightbullet.navigation.planning.grid_search import GridSearch
from sightbullet.navigation.planning.path_segments import PathSegment
from sightbullet.navigation.planning.smoothing import smooth
from sightbullet.navigation.robot.arcs import LevelPose, from_robot_frame
from sightbullet.navigation.robot.footprint import disc_footprint
from sightbullet.navigation.robot.motion_model import MotionModel, turns_freely
from sightbullet.support.arrays import Floats

# Turns are planned this many times wider than the robot's minimum turning radius, which leaves
# the path follower some steering in reserve for corrections.
_TURN_RADIUS_SAFETY_FACTOR = 1.15
# This finite turning radius stands in for a robot that cannot turn at all.
_MAX_TURN_RADIUS_IN_ROBOT_RADII = 1000
# A robot that starts too close to a wall may come this much closer while it drives away.
_START_COLLISION_TOLERANCE_IN_CELLS = 0.25
_MIN_POLYGON_GAP_IN_CELLS = 0.2  # A corner may come this much nearer between two collision checks.
_POLYGON_GOAL_YAWS = np.radians(range(0, 360, 5)).tolist()  # These are tried if any yaw will do.
# A polygon that does not fit at its goal is tried at these (x, y) offsets, in radii, from the
# nearest reachable cell.
_POLYGON_GOAL_OFFSETS = sorted(
    ((x / 8, y / 8) for x in range(-8, 9) for y in range(-8, 9)), key=lambda xy: math.hypot(*xy)
)


class PlanStart(NamedTuple):
    """The robot's state at the start of a planned path."""

    pose: LevelPose
    gear: float  # The gear that the robot is moving in, or NaN if it is at rest.
    history: Floats  # Rows of (x, y, z, yaw, trailer yaw): the current pose, then earlier poses.
    tail: Floats  # The robot's own body, as a table from `robot.tail`.


def plan(
    costmap: Costmap, regions: Regions, model: MotionModel, start: PlanStart, goal: LevelPose
) -> tuple[list[PathSegment], bool]:
    """Return the segments of a path toward the goal, and whether planning succeeded.

    `regions` are those of the footprint's inner circle. A successful path ends at the goal, or as
    near to the goal as the map allows.

    The path avoids the costmap's temporary obstacles if possible, and otherwise ignores them. The
    path is empty if the robot starts inside an obstacle or outside the bounds.
    """
    center = from_robot_frame(start.pose, costmap.footprint.inner_center)
    start_cell = nearest_cell_in_region(costmap.field.grid, regions.labels, center, ANY_REGION)
    if start_cell < 0 or not _is_valid_start(costmap, center, start_cell):
        return [], False
    goal_cell, end = _nearest_reachable_end(costmap, regions, start_cell, goal)
    plan_path = _plan_with_grid_search if turns_freely(model) else _plan_with_hybrid_search

    costmap = _without_obstacles_covering_goal(costmap, end.position)
    path, is_complete = plan_path(costmap, regions, (start_cell, goal_cell), model, start, end)
    if not is_complete and len(costmap.discs):
        # Plan through the temporary obstacles. The robot will have to wait for them to move.
        costmap = costmap._replace(discs=NO_OBSTACLE_DISCS)
        path, is_complete = plan_path(costmap, regions, (start_cell, goal_cell), model, start, end)
    return path, is_complete


def route(costmap: Costmap, regions: Regions, start: Vec, goal: Vec) -> Floats:
    """Return evenly spaced points (n, 3) along a disc's smoothed grid path toward the goal.

    The path begins at the cell nearest to `start` in which the robot fits.
    """
    grid = costmap.field.grid
    start_cell = nearest_cell_in_region(grid, regions.labels, start, ANY_REGION)
    if start_cell < 0:
        return np.array([start])
    goal_cell, end = _nearest_reachable_end(costmap, regions, start_cell, LevelPose(goal, math.nan))
    search = grid_search.start_search(costmap, regions, start_cell, goal_cell)
    vertices = _smoothed_grid_path(search, cell_center(grid, start_cell), end.position)
    return path_segments.from_polyline(costmap, vertices).poses[:, :3].copy()


def _gaps_to_mapped_obstacles(costmap: Costmap, poses: ArrayLike) -> Floats:
    return gaps_at(costmap._replace(discs=NO_OBSTACLE_DISCS), np.array(poses, float))


def _min_gap(costmap: Costmap) -> float:
    is_polygon = len(costmap.footprint.corners) > 0
    return _MIN_POLYGON_GAP_IN_CELLS * resolution(costmap.field.grid) if is_polygon else 0.0


def _for_inner_circle(costmap: Costmap) -> Costmap:
    """Return the costmap for the circle inside the footprint, which grid A* can search."""
    return costmap._replace(footprint=disc_footprint(costmap.footprint.inner_radius))


def _is_valid_start(costmap: Costmap, center: Vec, nearest_free_cell: int) -> bool:
    """Return whether the robot is inside the bounds and is, at worst, touching an obstacle."""
    grid = costmap.field.grid
    coordinates = world_to_grid(grid, center)
    axes = 2 if grid.is_level else 3
    is_in_bounds = all(0 <= coordinates[axis] <= grid.shape[axis] for axis in range(axes))
    # A robot in the corner of a room can be this far from the nearest cell in which it fits.
    min_clearance = costmap.footprint.inner_radius + max_clearance_error(costmap.field)
    max_distance = math.sqrt(axes) * min_clearance + resolution(grid)
    return is_in_bounds and math.dist(center, cell_center(grid, nearest_free_cell)) <= max_distance


def _nearest_reachable_end(
    costmap: Costmap, regions: Regions, start_cell: int, goal: LevelPose
) -> tuple[int, LevelPose]:
    """Return the reachable cell nearest to the goal, and the pose at which the path should end.

    That pose is the goal itself if the robot fits there, and otherwise a nearby pose that fits.
    """
    grid, footprint = costmap.field.grid, costmap.footprint
    region = int(regions.labels[start_cell])
    nearest_cell = nearest_cell_in_region(grid, regions.labels, goal.position, region)
    x, y, z = cell_center(grid, nearest_cell)
    positions = [goal.position]
    yaws = [0.0 if math.isnan(goal.yaw) else goal.yaw]
    if len(footprint.corners):
        radius = footprint.radius
        positions += [(x + dx * radius, y + dy * radius, z) for dx, dy in _POLYGON_GOAL_OFFSETS]
        yaws = _POLYGON_GOAL_YAWS if math.isnan(goal.yaw) else yaws
    for position in positions:
        poses = [(*position, yaw) for yaw in yaws]
        gaps = _gaps_to_mapped_obstacles(costmap, poses)
        # A stand-in for the goal should be easy to reach, so it must have room at most yaws.
        if position is not goal.position and np.median(gaps) < costmap.tight_gap:
            continue
        for yaw in compress(yaws, gaps >= _min_gap(costmap)):
            center = from_robot_frame(LevelPose(position, yaw), footprint.inner_center)
            cell = nearest_cell_in_region(grid, regions.labels, center, region)
            if math.dist(cell_center(grid, cell), center) <= 2 * max_clearance_error(costmap.field):
                return cell, LevelPose(position, goal.yaw)
    return nearest_cell, LevelPose((x, y, z), goal.yaw)


def _without_obstacles_covering_goal(costmap: Costmap, goal: Vec) -> Costmap:
    """Remove the temporary obstacles that cover the goal, because no path could avoid them."""
    if not len(costmap.discs):
        return costmap
    discs = costmap.discs
    distances = np.linalg.norm(discs[:, :3] - goal, axis=1) - discs[:, DISC_RADIUS_COLUMN]
    min_distance = costmap.footprint.radius + resolution(costmap.field.grid)
    return costmap._replace(discs=discs[distances > min_distance])


def _plan_with_grid_search(
    costmap: Costmap,
    regions: Regions,
    start_and_goal_cells: tuple[int, int],
    model: MotionModel,
    start: PlanStart,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    """Plan a path for a disc that can turn on the spot."""
    search = grid_search.start_search(costmap, regions, *start_and_goal_cells)
    vertices = _smoothed_grid_path(search, start.pose.position, goal.position)
    if not len(vertices):
        return [], False
    return [path_segments.from_polyline(costmap, vertices)], True


def _smoothed_grid_path(search: GridSearch, start: Vec, end: Vec) -> Floats:
    """Return a smoothed polyline (n, 3) from `start` to `end`, which is empty if no path exists."""
    cell_centers = grid_search.find_path(search)
    if not len(cell_centers):
        return cell_centers
    vertices = np.vstack([start, cell_centers[1:-1], end])
    smooth(search.costmap, vertices)
    return vertices


def _plan_with_hybrid_search(
    costmap: Costmap,
    regions: Regions,
    start_and_goal_cells: tuple[int, int],
    model: MotionModel,
    start: PlanStart,
    goal: LevelPose,
) -> tuple[list[PathSegment], bool]:
    """Plan a path for a robot whose heading matters: a car, or a robot that is not round."""
    problem = _describe_problem(costmap, model, start, goal)
    arc_path = hybrid_search.try_direct_curve(problem, start.history, start.gear)
    if arc_path is None:
        heuristic = grid_search.start_search(
            _for_inner_circle(costmap), regions, *start_and_goal_cells
        )
        arc_path = hybrid_search.find_path(problem, heuristic, start.history, start.gear)
    x, y, z, yaw, _ = start.history[arc_path.retraced_pose_count].tolist()
    path = path_segments.from_arcs(costmap, model, LevelPose((x, y, z), yaw), arc_path.arcs)
    if arc_path.retraced_pose_count:
        retraced_points = start.history[: arc_path.retraced_pose_count + 1, :3]
        path.insert(0, path_segments.from_polyline(costmap, retraced_points, gear=-1.0))
    return path, arc_path.is_complete


def _describe_problem(
    costmap: Costmap, model: MotionModel, start: PlanStart, goal: LevelPose
) -> Problem:
    # A robot that can turn on the spot also drives curves, with its own radius.
    turn_radius = _TURN_RADIUS_SAFETY_FACTOR * model.turn_radius or model.radius
    turn_radius = min(turn_radius, _MAX_TURN_RADIUS_IN_ROBOT_RADII * model.radius)
    (gap,) = _gaps_to_mapped_obstacles(costmap, start.history[:1, :4]).tolist()
    tolerance = _START_COLLISION_TOLERANCE_IN_CELLS * resolution(costmap.field.grid)
    min_gap = _min_gap(costmap)
    return Problem(
        costmap=costmap,
        model=model,
        tail=start.tail,
        goal=goal,
        turn_radius=turn_radius,
        gear_change_penalty=turn_radius + model.max_speed * model.reaction_time,
        start_position=start.pose.position,
        min_gap=min_gap,
        min_gap_near_start=gap - tolerance if gap < min_gap else min_gap,
    )
