"""The robot's outline seen from above: a disc, or a convex polygon."""

import math
from typing import Any, NamedTuple

import numpy as np

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.limits import MAX_FOOTPRINT_CORNERS
from sightbullet.navigation.robot.arcs import LevelPose, to_robot_frame
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

Corners = tuple[tuple[float, float], ...]
"""The (x, y) corners of a convex polygon in the robot's frame, in metres."""

_NO_CORNERS = np.empty((0, 3))
_STRAIGHT_CORNER_TOLERANCE = 1e-6  # Radians by which rounding may bend a straight side inward.


class Footprint(NamedTuple):
    """A disc or a convex polygon in the robot's frame. In a volume, a disc stands for a sphere."""

    corners: Floats  # (n, 3), anticlockwise, at height 0. A disc has none.
    radius: float  # Metres from the robot's pose to the farthest point of the outline.
    # A circle that fits inside the outline. Wherever this circle does not fit, nor does the robot.
    inner_center: Vec
    inner_radius: float


def disc_footprint(radius: float) -> Footprint:
    """Return a disc that is centred on the robot's pose."""
    return Footprint(_NO_CORNERS, radius, vectors.ORIGIN, radius)


def polygon_footprint(corners: Corners) -> Footprint:
    """Return the footprint of a polygon that `checked_corners` has accepted."""
    starts = np.array([(x, y, 0.0) for x, y in corners])
    double_areas = np.cross(starts, np.roll(starts, -1, axis=0))[:, 2]
    if double_areas.sum() < 0:
        return polygon_footprint(corners[::-1])
    sides = np.roll(starts, -1, axis=0) - starts
    centroid = double_areas @ (2 * starts + sides) / (3 * double_areas.sum())
    side_distances = np.cross(sides, centroid - starts)[:, 2] / np.linalg.norm(sides, axis=1)
    radius = float(np.linalg.norm(starts, axis=1).max())
    return Footprint(starts, radius, tuple(centroid.tolist()), float(side_distances.min()))


def checked_corners(value: Any) -> Corners:
    """Validate a user's convex polygon, in either direction, and drop its repeated corners."""
    points = checks.array("footprint", value, ("n", 2))
    if len(points) > MAX_FOOTPRINT_CORNERS:
        raise invalid("the number of corners", len(points), f"at most {MAX_FOOTPRINT_CORNERS}")
    points = points[(points != np.roll(points, -1, axis=0)).any(1)]
    if len(points) < 3 or np.linalg.matrix_rank(points - points[0], 1e-6 * np.ptp(points)) < 2:
        raise invalid("footprint", value, "a polygon that has an area")
    side_x, side_y = (np.roll(points, -1, axis=0) - points).T
    headings = np.arctan2(side_y, side_x)
    turns = (np.roll(headings, -1) - headings + math.pi) % math.tau - math.pi
    # The sides of a convex polygon turn always the same way, and through one full turn in all.
    is_one_way = (turns * np.sign(turns.sum()) > -_STRAIGHT_CORNER_TOLERANCE).all()
    if not (is_one_way and math.isclose(np.abs(turns).sum(), math.tau, rel_tol=1e-3)):
        raise invalid("footprint", value, "a convex polygon, with its corners in order")
    return tuple((x, y) for x, y in points.tolist())


@scalar
def distance_from_footprint(footprint: Footprint, pose: LevelPose, point: Vec) -> float:
    """Return the distance from a robot at `pose` to a world point, which is negative inside it."""
    if not len(footprint.corners):
        return vectors.norm(vectors.minus(point, pose.position)) - footprint.radius
    return _distance_from_polygon(footprint.corners, to_robot_frame(pose, point))


@subroutine
def _distance_from_polygon(corners: Floats, point: Vec) -> float:
    distance = math.inf
    is_inside = True
    for row in range(len(corners)):
        start = vec_at(corners, row - 1, 0)
        side = vectors.minus(vec_at(corners, row, 0), start)
        offset = vectors.minus(point, start)
        fraction = min(max(vectors.dot(offset, side) / vectors.dot(side, side), 0.0), 1.0)
        distance = min(distance, vectors.norm(vectors.add_scaled(offset, side, -fraction)))
        is_inside = is_inside and vectors.cross(side, offset)[2] > 0
    return -distance if is_inside else distance
