"""A planned path is a list of segments, each driven either wholly forward or wholly in reverse."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, minus, vec_at
from sightbullet.navigation.maps.costmap import Costmap, gap_to_obstacle_discs, obstacle_gap_at
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.robot.arcs import Arc, LevelPose, pose_along
from sightbullet.navigation.robot.tail import touches_tail
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_PATH_POINTS_PER_ROBOT_RADIUS = 4  # The usual density of points along a path.
_MAX_PATH_POINTS_PER_CELL = 2  # Limits the density of path points for a very small robot.
# A path is kept while it has this share of the separation from the tail that it was planned with.
_TAIL_STRICTNESS_WHILE_FOLLOWING = 0.75


class PathSegment(NamedTuple):
    """A part of a path that the robot drives without changing between forward and reverse."""

    points: Floats  # (n, 3), evenly spaced along the segment.
    length: float  # Metres.
    gear: float  # 1 for forward, or -1 for reverse.
    end_pose: LevelPose
    end_curvature: float  # Pure pursuit extends the segment past its end with this curvature.


class PathProgress(NamedTuple):
    """The segment that the robot is following, and the robot's progress along that segment."""

    segment: PathSegment
    traveled: float  # Metres from the start of the segment to the robot.
    stop_at: float  # Metres from the start of the segment to where the robot must stop.


def stationary_segment(pose: LevelPose) -> PathSegment:
    """Return a segment of zero length, which keeps the robot at `pose`."""
    return PathSegment(np.array([pose.position, pose.position]), 0.0, 1.0, pose, 0.0)


def from_polyline(
    costmap: Costmap, vertices: Floats, gear: float = 1.0, end_curvature: float = 0.0
) -> PathSegment:
    """Return the segment that follows a polyline through at least two `vertices` (n, 3)."""
    points, length = _resample(vertices, _point_spacing(costmap))
    facing_x, facing_y, _ = (gear * (vertices[-1] - vertices[-2])).tolist()
    end_pose = LevelPose(tuple(vertices[-1].tolist()), math.atan2(facing_y, facing_x))
    return PathSegment(points, length, gear, end_pose, end_curvature)


def from_arcs(costmap: Costmap, start: LevelPose, arcs: Sequence[Arc]) -> list[PathSegment]:
    """Convert arcs to path segments, starting a new segment at each change of direction."""
    segments = []
    pose = start
    for gear, same_gear_arcs in groupby(arcs, lambda arc: math.copysign(1.0, arc.length)):
        pieces = [np.array([pose.position])]
        for arc in same_gear_arcs:
            steps = math.ceil(abs(arc.length) / _point_spacing(costmap)) if arc.curvature else 1
            pieces.append(_points_along(pose, arc, steps))
            pose = pose_along(pose, arc, 1.0)
        segment = from_polyline(costmap, np.concatenate(pieces), gear, arc.curvature)
        segments.append(segment._replace(end_pose=pose))
    return segments


@kernel
def _points_along(start: LevelPose, arc: Arc, steps: int) -> Floats:
    """Return the end (steps, 3) of each of an arc's equal steps."""
    points = np.empty((steps, 3))
    for step in range(steps):
        vectors.put_vec(points, step, 0, pose_along(start, arc, (step + 1) / steps).position)
    return points


def _point_spacing(costmap: Costmap) -> float:
    return max(
        costmap.robot_radius / _PATH_POINTS_PER_ROBOT_RADIUS,
        resolution(costmap.field.grid) / _MAX_PATH_POINTS_PER_CELL,
    )


@kernel
def _resample(vertices: Floats, max_spacing: float) -> tuple[Floats, float]:
    """Return evenly spaced points (n, 3) along a polyline, and the polyline's length."""
    arc_lengths = np.empty(len(vertices))  # The distance along the polyline to each vertex.
    arc_lengths[0] = 0.0
    for row in range(1, len(vertices)):
        edge = minus(vec_at(vertices, row, 0), vec_at(vertices, row - 1, 0))
        arc_lengths[row] = arc_lengths[row - 1] + vectors.norm(edge)
    length = arc_lengths[-1]

    intervals = int(length / max_spacing) + 1
    points = np.empty((intervals + 1, 3))
    row = 1
    for index in range(intervals + 1):
        distance = length * index / intervals
        while row < len(vertices) - 1 and arc_lengths[row] < distance:
            row += 1
        edge_length = max(arc_lengths[row] - arc_lengths[row - 1], 1e-300)
        fraction = (distance - arc_lengths[row - 1]) / edge_length
        vectors.put_vec(points, index, 0, _interpolate(vertices, row - 1, fraction))
    return points, length


@scalar
def _interpolate(points: Floats, row: int, fraction: float) -> Vec:
    """Interpolate linearly between the points in rows `row` and `row + 1`."""
    start = vec_at(points, row, 0)
    return vectors.add_scaled(start, minus(vec_at(points, row + 1, 0), start), fraction)


@subroutine
def point_at(segment: PathSegment, distance: float) -> Vec:
    """Return the point `distance` metres along a segment, extrapolating beyond the end."""
    if distance >= segment.length:
        extension = Arc(segment.gear * (distance - segment.length), segment.end_curvature, 0.0)
        return pose_along(segment.end_pose, extension, 1.0).position
    fractional_row = max(distance, 0.0) / max(segment.length, 1e-300) * (len(segment.points) - 1)
    row = min(int(fractional_row), len(segment.points) - 2)
    return _interpolate(segment.points, row, fractional_row - row)


@subroutine
def distance_along(segment: PathSegment, position: Vec, previous_distance: float) -> float:
    """Project a position onto a segment, and return the distance along the segment in metres.

    The search only moves forward from `previous_distance`, because a segment can cross itself.
    """
    if previous_distance >= segment.length:
        return segment.length
    spacing = segment.length / (len(segment.points) - 1)
    for row in range(int(previous_distance / spacing), len(segment.points) - 1):
        start = vec_at(segment.points, row, 0)
        edge = minus(vec_at(segment.points, row + 1, 0), start)
        fraction = vectors.dot(minus(position, start), edge) / vectors.dot(edge, edge)
        if fraction < 1:
            return max((row + fraction) * spacing, previous_distance)
    return segment.length


@kernel
def project_onto_segment(
    costmap: Costmap, segment: PathSegment, position: Vec, previous_distance: float
) -> tuple[float, float, float]:
    """Project the robot's position onto a segment.

    Returns the distance along the segment, the cross-track error, and the gap to obstacles that a
    robot would have at the projected point.
    """
    distance = distance_along(segment, position, previous_distance)
    projection = point_at(segment, distance)
    return distance, vectors.norm(minus(projection, position)), obstacle_gap_at(costmap, projection)


@kernel
def first_blocked_distance(
    costmap: Costmap, tail: Floats, segment: PathSegment, traveled: float
) -> float:
    """Return how far along a segment a temporary obstacle or the robot's own tail blocks the robot.

    The result is infinite if the way is clear. The robot is `traveled` metres along, and the check
    starts at the second path point ahead of it.
    """
    spacing = segment.length / (len(segment.points) - 1)
    for row in range(int(traveled / spacing) + 2, len(segment.points)):
        point = vec_at(segment.points, row, 0)
        travel = row * spacing - traveled
        is_at_tail = touches_tail(tail, point, travel, _TAIL_STRICTNESS_WHILE_FOLLOWING)
        if is_at_tail or gap_to_obstacle_discs(costmap, point, 0.0) < 0:
            return row * spacing
    return math.inf
