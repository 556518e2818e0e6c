"""A path is a list of legs, each of which is driven in one gear."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, minus, vec_at
from sightbullet.navigation.maps.costmap import Costmap, disc_gap, gap_at
from sightbullet.navigation.robot.arcs import Arc, LevelPose, driven
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine


class PathSegment(NamedTuple):
    points: Floats  # (n, 3), evenly spaced
    length: float
    gear: float  # 1 or -1
    end: LevelPose
    end_curvature: float  # with which the follower's aim runs on past the end


class PathProgress(NamedTuple):
    leg: PathSegment
    along: float  # how far along it the robot is
    stop: float  # how far along it the robot has to stop


def standing(place: LevelPose) -> PathSegment:
    return PathSegment(np.array([place.position, place.position]), 0.0, 1.0, place, 0.0)


def through(
    costmap: Costmap, corners: Floats, gear: float = 1.0, curvature: float = 0.0
) -> PathSegment:
    """The leg along a line through at least two `corners` (n, 3)."""
    points, length = _resampled(corners, _spacing(costmap))
    x, y, _ = (gear * (corners[-1] - corners[-2])).tolist()
    end = LevelPose(tuple(corners[-1].tolist()), math.atan2(y, x))
    return PathSegment(points, length, gear, end, curvature)


def along_arcs(costmap: Costmap, start: LevelPose, arcs: Sequence[Arc]) -> list[PathSegment]:
    """A leg for each run of arcs in one gear."""
    legs = []
    for gear, run in groupby(arcs, lambda arc: math.copysign(1.0, arc.length)):
        corners = [start.position]
        for arc in run:
            count = math.ceil(abs(arc.length) / _spacing(costmap)) if arc.curvature else 1
            corners += [driven(start, arc, (done + 1) / count).position for done in range(count)]
            start = driven(start, arc, 1.0)
        leg = through(costmap, arrays.float_array(corners, 3), gear, arc.curvature)
        legs.append(leg._replace(end=start))
    return legs


def _spacing(costmap: Costmap) -> float:
    return max(costmap.radius / 4, costmap.field.cell / 2)


@kernel
def _resampled(corners: Floats, spacing: float) -> tuple[Floats, float]:
    """Evenly spaced points along a line, and its length."""
    reached = np.empty(len(corners))
    reached[0] = 0.0
    for row in range(1, len(corners)):
        step = minus(vec_at(corners, row, 0), vec_at(corners, row - 1, 0))
        reached[row] = reached[row - 1] + vectors.norm(step)
    count, row = int(reached[-1] / spacing) + 1, 1
    points = np.empty((count + 1, 3))
    for index in range(count + 1):
        distance = reached[-1] * index / count
        while row < len(corners) - 1 and reached[row] < distance:
            row += 1
        share = (distance - reached[row - 1]) / max(reached[row] - reached[row - 1], 1e-300)
        vectors.put_vec(points, index, 0, _between(corners, row - 1, share))
    return points, reached[-1]


@scalar
def _between(points: Floats, row: int, share: float) -> Vec:
    start = vec_at(points, row, 0)
    return vectors.add_scaled(start, minus(vec_at(points, row + 1, 0), start), share)


@subroutine
def point_at(leg: PathSegment, distance: float) -> Vec:
    if distance >= leg.length:
        beyond = Arc(leg.gear * (distance - leg.length), leg.end_curvature, 0.0)
        return driven(leg.end, beyond, 1.0).position
    rows = max(distance, 0.0) / max(leg.length, 1e-300) * (len(leg.points) - 1)
    row = min(int(rows), len(leg.points) - 2)
    return _between(leg.points, row, rows - row)


@subroutine
def progress(leg: PathSegment, position: Vec, before: float) -> float:
    """How far along a leg a position is. It only looks onward, since a leg can cross itself."""
    if before >= leg.length:
        return leg.length
    spacing = leg.length / (len(leg.points) - 1)
    for row in range(int(before / spacing), len(leg.points) - 1):
        start = vec_at(leg.points, row, 0)
        step = minus(vec_at(leg.points, row + 1, 0), start)
        share = vectors.dot(minus(position, start), step) / vectors.dot(step, step)
        if share < 1:
            return max((row + share) * spacing, before)
    return leg.length


@kernel
def locate(
    costmap: Costmap, leg: PathSegment, position: Vec, before: float
) -> tuple[float, float, float]:
    """A position's distance along a leg and off it, and the leg's gap there."""
    along = progress(leg, position, before)
    nearest = point_at(leg, along)
    return along, vectors.norm(minus(nearest, position)), gap_at(costmap, nearest)


@kernel
def closed_at(costmap: Costmap, leg: PathSegment, along: float) -> float:
    """How far along a leg the next disc stands in the way, or infinity."""
    spacing = leg.length / (len(leg.points) - 1)
    for row in range(int(along / spacing) + 2, len(leg.points)):
        if disc_gap(costmap, vec_at(leg.points, row, 0)) < 0:
            return row * spacing
    return math.inf
