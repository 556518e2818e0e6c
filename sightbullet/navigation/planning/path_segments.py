"""A planned path is a list of segments, each of which is driven in one gear.

Distances along a segment include turning, weighted by the robot's `MotionModel.sweep_radius`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import minus, vec_at
from sightbullet.navigation.maps.costmap import Costmap, gap_at, gap_to_obstacle_discs
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.robot.arcs import (
    ZERO_TWIST,
    Arc,
    LevelPose,
    magnitude,
    pose_along,
    scaled_twist,
)
from sightbullet.navigation.robot.motion_model import MotionModel, gear_of
from sightbullet.navigation.robot.tail import touches_tail
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

YAW_COLUMN = 3
_PATH_POINTS_PER_HALF_WIDTH = 4  # The usual density of points along a path.
_MAX_PATH_POINTS_PER_CELL = 2  # Limits the density of path points for a very small robot.
# A path is kept while it has this share of the separation from the tail that it was planned with.
_TAIL_STRICTNESS_WHILE_FOLLOWING = 0.75


class PathSegment(NamedTuple):
    """A part of a path that the robot drives without stopping to change gear."""

    poses: Floats  # (n, 4): x, y, z and yaw, evenly spaced. The yaw does not wrap round.
    length: float  # Metres.
    sweep_radius: float  # The metres that one radian of turning adds to the length.
    gear: float  # 1 for forward, -1 for reverse, or 0 for turning on the spot.
    extension: Arc  # One metre of the path's continuation, for aiming past the segment's end.


class PathProgress(NamedTuple):
    """The segment that the robot is following, and the robot's progress along that segment."""

    segment: PathSegment
    traveled: float  # Metres from the start of the segment to the robot.
    stop_at: float  # Metres from the start of the segment to where the robot must stop.
    remaining: float  # Metres to the end of the whole path, as of the present control step.
    has_swerved: bool  # Whether the robot has left the path on purpose, to avoid a mover.


def stationary_segment(pose: LevelPose) -> PathSegment:
    """Return a segment of zero length, which keeps the robot at `pose`."""
    return PathSegment(np.array([(*pose.position, pose.yaw)] * 2), 0.0, 0.0, 1.0, ZERO_TWIST)


def from_polyline(costmap: Costmap, vertices: Floats, gear: float = 1.0) -> PathSegment:
    """Return a disc's segment along a polyline through at least two `vertices` (n, 3)."""
    x, y, _ = (gear * np.diff(vertices, axis=0)).T
    yaws = np.unwrap(np.arctan2(y, x))
    poses = np.column_stack([vertices, np.append(yaws, yaws[-1])])
    poses, length = _resample(poses, 0.0, _point_spacing(costmap))
    return PathSegment(poses, length, 0.0, gear, Arc(gear, 0.0, 0.0, 0.0))


def from_arcs(
    costmap: Costmap, model: MotionModel, start: LevelPose, arcs: Sequence[Arc]
) -> list[PathSegment]:
    """Convert arcs to path segments, starting a new segment wherever the robot must stop."""
    segments = []
    spacing = _point_spacing(costmap)
    pose = start
    for run in _split_at_stops(model, arcs):
        pieces = [np.array([(*pose.position, pose.yaw)])]
        for arc in run:
            length = magnitude(arc, model.sweep_radius)
            pieces.append(_poses_along(pose, arc, math.ceil(length / spacing) if arc.turn else 1))
            x, y, z, yaw = pieces[-1][-1].tolist()
            pose = LevelPose((x, y, z), yaw)
        extension = scaled_twist(arc._replace(up=0.0), 1 / length)
        poses, length = _resample(np.concatenate(pieces), model.sweep_radius, spacing)
        gear = gear_of(model, arc)
        segments.append(PathSegment(poses, length, model.sweep_radius, gear, extension))
    return segments


def _split_at_stops(model: MotionModel, arcs: Sequence[Arc]) -> list[list[Arc]]:
    """Split the arcs at each change of gear, and wherever the motion doubles back."""
    runs: list[list[Arc]] = []
    for arc in arcs:
        previous = runs[-1][-1] if runs else ZERO_TWIST
        doubles_back = arc.forward * previous.forward + arc.left * previous.left < -1e-12
        is_same_gear = bool(runs) and gear_of(model, arc) == gear_of(model, previous)
        if (
            is_same_gear and magnitude(arc, 0.0) + magnitude(previous, 0.0) == 0
        ):  # Two spins make one.
            runs[-1][-1] = arc._replace(turn=arc.turn + previous.turn or 1e-9)
        elif is_same_gear and not doubles_back:
            runs[-1].append(arc)
        else:
            runs.append([arc])
    return runs


@kernel
def _poses_along(start: LevelPose, arc: Arc, steps: int) -> Floats:
    """Return the pose (steps, 4) at the end of each of an arc's equal steps."""
    poses = np.empty((steps, 4))
    for step in range(steps):
        _put_pose(poses, step, pose_along(start, arc, (step + 1) / steps))
    return poses


def _point_spacing(costmap: Costmap) -> float:
    return max(
        costmap.footprint.inner_radius / _PATH_POINTS_PER_HALF_WIDTH,
        resolution(costmap.field.grid) / _MAX_PATH_POINTS_PER_CELL,
    )


@kernel
def _resample(vertices: Floats, sweep_radius: float, max_spacing: float) -> tuple[Floats, float]:
    """Return evenly spaced poses (n, 4) along a polyline of poses, and the polyline's length."""
    arc_lengths = np.empty(len(vertices))  # The distance along the polyline to each vertex.
    arc_lengths[0] = 0.0
    for row in range(1, len(vertices)):
        step = pose_difference(
            pose_in_row(vertices, row - 1), pose_in_row(vertices, row), sweep_radius
        )
        arc_lengths[row] = arc_lengths[row - 1] + math.sqrt(dot(step, step))
    length = arc_lengths[-1]

    intervals = int(length / max_spacing) + 1
    poses = np.empty((intervals + 1, 4))
    row = 1
    for index in range(intervals + 1):
        distance = length * index / intervals
        while row < len(vertices) - 1 and arc_lengths[row] < distance:
            row += 1
        edge_length = max(arc_lengths[row] - arc_lengths[row - 1], 1e-300)
        fraction = min((distance - arc_lengths[row - 1]) / edge_length, 1.0)
        _put_pose(poses, index, _interpolate(vertices, row - 1, fraction))
    return poses, length


PoseDifference = tuple[float, float, float, float]


@scalar
def pose_difference(start: LevelPose, end: LevelPose, sweep_radius: float) -> PoseDifference:
    """Return the change in x, y and z, and the metres that the change in yaw sweeps."""
    x, y, z = minus(end.position, start.position)
    sweep = sweep_radius * vectors.wrap_angle(end.yaw - start.yaw) if sweep_radius else 0.0
    return x, y, z, sweep


@scalar
def dot(a: PoseDifference, b: PoseDifference) -> float:
    """Return the dot product of two pose differences."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@scalar
def pose_in_row(poses: Floats, row: int) -> LevelPose:
    """Read a pose from an array row that starts with (x, y, z, yaw)."""
    return LevelPose(vec_at(poses, row, 0), poses[row, YAW_COLUMN])


@scalar
def _put_pose(poses: Floats, row: int, pose: LevelPose) -> None:
    vectors.put_vec(poses, row, 0, pose.position)
    poses[row, YAW_COLUMN] = pose.yaw


@scalar
def _interpolate(poses: Floats, row: int, fraction: float) -> LevelPose:
    """Interpolate linearly between the poses in rows `row` and `row + 1`."""
    start, end = pose_in_row(poses, row), pose_in_row(poses, row + 1)
    position = vectors.add_scaled(start.position, minus(end.position, start.position), fraction)
    return LevelPose(position, start.yaw + (end.yaw - start.yaw) * fraction)


@subroutine
def pose_at(segment: PathSegment, distance: float) -> LevelPose:
    """Return the pose `distance` metres along a segment, extrapolating beyond the end."""
    last_row = len(segment.poses) - 1
    if distance >= segment.length:
        end = pose_in_row(segment.poses, last_row)
        return pose_along(end, segment.extension, distance - segment.length)
    fractional_row = max(distance, 0.0) / max(segment.length, 1e-300) * last_row
    row = min(int(fractional_row), last_row - 1)
    return _interpolate(segment.poses, row, fractional_row - row)


@subroutine
def distance_along(segment: PathSegment, pose: LevelPose, previous_distance: float) -> float:
    """Project a pose onto a segment, and return the distance along the segment in metres.

    The search only moves forward from `previous_distance`, because a segment can cross itself.
    """
    if previous_distance >= segment.length:
        return segment.length
    spacing = segment.length / (len(segment.poses) - 1)
    for row in range(int(previous_distance / spacing), len(segment.poses) - 1):
        start = pose_in_row(segment.poses, row)
        edge = pose_difference(start, pose_in_row(segment.poses, row + 1), segment.sweep_radius)
        fraction = dot(pose_difference(start, pose, segment.sweep_radius), edge) / dot(edge, edge)
        if fraction < 1:
            return max((row + fraction) * spacing, previous_distance)
    return segment.length


@kernel
def project_onto_segment(
    costmap: Costmap, segment: PathSegment, pose: LevelPose, previous_distance: float
) -> tuple[float, float, float]:
    """Project the robot's pose onto a segment.

    Returns the distance along the segment, the cross-track error, and the gap to obstacles that a
    robot would have at the projected pose.
    """
    distance = distance_along(segment, pose, previous_distance)
    projection = pose_at(segment, distance)
    error = pose_difference(projection, pose, segment.sweep_radius)
    return distance, math.sqrt(dot(error, error)), gap_at(costmap, projection, math.inf)


@kernel
def first_blocked_distance(
    costmap: Costmap, tail: Floats, segment: PathSegment, traveled: float
) -> float:
    """Return how far along a segment a temporary obstacle or the robot's own tail blocks the robot.

    The result is infinite if the way is clear. The robot is `traveled` metres along, and the check
    starts at the second path point ahead of it.
    """
    spacing = segment.length / (len(segment.poses) - 1)
    for row in range(int(traveled / spacing) + 2, len(segment.poses)):
        pose = pose_in_row(segment.poses, row)
        travel = row * spacing - traveled
        is_at_tail = touches_tail(tail, pose.position, travel, _TAIL_STRICTNESS_WHILE_FOLLOWING)
        if is_at_tail or gap_to_obstacle_discs(costmap, pose, 0.0) < 0:
            return row * spacing
    return math.inf
