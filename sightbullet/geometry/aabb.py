"""Axis-aligned bounding boxes. In an array, each is a row of six: the low corner, then the high."""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import (
    Quat,
    Vec,
    dot,
    minus,
    norm,
    plus,
    put_vec,
    rotate,
    scaled,
    vec_at,
)
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

AABB = tuple[Vec, Vec]

EVERYWHERE: AABB = ((-1e30, -1e30, -1e30), (1e30, 1e30, 1e30))
NOWHERE: AABB = (EVERYWHERE[1], EVERYWHERE[0])
UNBOUNDED = 1e20  # a half extent past this belongs to a plane, or to EVERYWHERE


@scalar
def at(aabbs: Floats, row: int) -> AABB:
    return vec_at(aabbs, row, 0), vec_at(aabbs, row, 3)


@scalar
def put(aabbs: Floats, row: int, box: AABB) -> None:
    put_vec(aabbs, row, 0, box[0])
    put_vec(aabbs, row, 3, box[1])


@scalar
def around(center: Vec, half: Vec) -> AABB:
    return minus(center, half), plus(center, half)


@scalar
def inflated(box: AABB, pad: float) -> AABB:
    (x0, y0, z0), (x1, y1, z1) = box
    return (x0 - pad, y0 - pad, z0 - pad), (x1 + pad, y1 + pad, z1 + pad)


@scalar
def union(a: AABB, b: AABB) -> AABB:
    low = min(a[0][0], b[0][0]), min(a[0][1], b[0][1]), min(a[0][2], b[0][2])
    high = max(a[1][0], b[1][0]), max(a[1][1], b[1][1]), max(a[1][2], b[1][2])
    return low, high


@scalar
def intersect(a: AABB, b: AABB) -> bool:
    below, above = minus(b[0], a[1]), minus(a[0], b[1])
    return max(max(below[0], above[0]), max(max(below[1], above[1]), max(below[2], above[2]))) <= 0


@scalar
def stretched(box: AABB, scales: Vec) -> AABB:
    a, b = vectors.stretched(box[0], scales), vectors.stretched(box[1], scales)
    return union((a, a), (b, b))


@scalar
def center(box: AABB) -> Vec:
    return scaled(plus(box[0], box[1]), 0.5)


@scalar
def half_extents(box: AABB) -> Vec:
    return scaled(minus(box[1], box[0]), 0.5)


@scalar
def is_sphere(box: AABB, margin: float) -> bool:
    """Whether a shape is a sphere, given the radius by which its core is rounded off."""
    x, y, z = half_extents(box)
    return max(abs(x - margin), max(abs(y - margin), abs(z - margin))) < 1e-6


@scalar
def area(box: AABB) -> float:
    x, y, z = minus(box[1], box[0])
    return 2 * (x * y + y * z + z * x)


@scalar
def distance_squared(box: AABB, point: Vec) -> float:
    """The squared distance from a point to the box; 0 inside it."""
    x = max(max(box[0][0] - point[0], point[0] - box[1][0]), 0.0)
    y = max(max(box[0][1] - point[1], point[1] - box[1][1]), 0.0)
    z = max(max(box[0][2] - point[2], point[2] - box[1][2]), 0.0)
    return x * x + y * y + z * z


@scalar
def absolute(v: Vec) -> Vec:
    return abs(v[0]), abs(v[1]), abs(v[2])


@scalar
def farthest(box: AABB, point: Vec) -> float:
    """The distance from a point to the box's farthest corner."""
    return norm(plus(absolute(minus(point, center(box))), half_extents(box)))


@scalar
def rotated_half_extents(half: Vec, orientation: Quat) -> Vec:
    """The half extents of the AABB of a rotated box."""
    x = absolute(rotate(orientation, (half[0], 0.0, 0.0)))
    y = absolute(rotate(orientation, (0.0, half[1], 0.0)))
    z = absolute(rotate(orientation, (0.0, 0.0, half[2])))
    return plus(x, plus(y, z))


@scalar
def reciprocal(direction: Vec) -> Vec:
    """For `segment_interval`. A zero gives a large finite number, to avoid inf * 0 = NaN."""
    x, y, z = direction
    return 1 / x if x else 1e100, 1 / y if y else 1e100, 1 / z if z else 1e100


@scalar
def segment_interval(box: AABB, origin: Vec, inverse: Vec, length: float) -> tuple[float, float]:
    """The slab test: the distances where a segment enters and leaves. A miss has enter > leave.

    `inverse` is the `reciprocal` of the segment's direction.
    """
    x0, x1 = (box[0][0] - origin[0]) * inverse[0], (box[1][0] - origin[0]) * inverse[0]
    y0, y1 = (box[0][1] - origin[1]) * inverse[1], (box[1][1] - origin[1]) * inverse[1]
    z0, z1 = (box[0][2] - origin[2]) * inverse[2], (box[1][2] - origin[2]) * inverse[2]
    enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), 0.0))
    leave = min(min(max(x0, x1), max(y0, y1)), min(max(z0, z1), length))
    return enter, leave


@scalar
def sphere_interval(origin: Vec, direction: Vec, radius: float) -> tuple[float, float]:
    """Where an endless line enters and leaves a sphere at (0, 0, 0). A miss has enter > leave."""
    nearest = -dot(origin, direction)
    squared = radius * radius - (dot(origin, origin) - nearest * nearest)
    if squared < 0:
        return math.inf, -math.inf
    return nearest - math.sqrt(squared), nearest + math.sqrt(squared)


def of_points(points: Floats) -> AABB:
    if not len(points):
        return NOWHERE
    return tuple(points.min(0).tolist()), tuple(points.max(0).tolist())
