"""Axis-aligned bounding boxes (AABBs).

An array stores one box in each row of six numbers: the low corner, and then the high corner.
"""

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
"""An axis-aligned box, as its low corner and its high corner."""

INFINITE_BOX: AABB = ((-1e30, -1e30, -1e30), (1e30, 1e30, 1e30))  # a box that contains everything
# An empty box, with its corners swapped. Its union with any other box is that other box.
EMPTY_BOX: AABB = (INFINITE_BOX[1], INFINITE_BOX[0])
# A box with a half extent above this many metres, such as a plane's box, is treated as infinite.
UNBOUNDED_SIZE = 1e20

_SPHERE_RADIUS_TOLERANCE = 1e-6  # metres by which a sphere's AABB may differ from its radius


@scalar
def box_at(aabbs: Floats, row: int) -> AABB:
    """Read the box in one row of an array of shape (n, 6)."""
    return vec_at(aabbs, row, 0), vec_at(aabbs, row, 3)


@scalar
def put_box(aabbs: Floats, row: int, box: AABB) -> None:
    """Write a box into one row of an array of shape (n, 6)."""
    put_vec(aabbs, row, 0, box[0])
    put_vec(aabbs, row, 3, box[1])


@scalar
def from_center(center: Vec, half_size: Vec) -> AABB:
    """Return the box that extends `half_size` to either side of `center` along each axis."""
    return minus(center, half_size), plus(center, half_size)


@scalar
def inflated(box: AABB, margin: float) -> AABB:
    """Return the box grown by `margin` on every side."""
    (x0, y0, z0), (x1, y1, z1) = box
    return (x0 - margin, y0 - margin, z0 - margin), (x1 + margin, y1 + margin, z1 + margin)


@scalar
def union(a: AABB, b: AABB) -> AABB:
    """Return the smallest box that contains both boxes."""
    low = min(a[0][0], b[0][0]), min(a[0][1], b[0][1]), min(a[0][2], b[0][2])
    high = max(a[1][0], b[1][0]), max(a[1][1], b[1][1]), max(a[1][2], b[1][2])
    return low, high


@scalar
def overlaps(a: AABB, b: AABB) -> bool:
    """Return whether two boxes overlap or touch."""
    # On each axis, these are the gaps where b lies above a, and where b lies below a.
    above, below = minus(b[0], a[1]), minus(a[0], b[1])
    return max(max(above[0], below[0]), max(max(above[1], below[1]), max(above[2], below[2]))) <= 0


@scalar
def scaled_per_axis(box: AABB, scales: Vec) -> AABB:
    """Return the box scaled about the origin, by a factor for each axis that may be negative."""
    a, b = vectors.scaled_per_axis(box[0], scales), vectors.scaled_per_axis(box[1], scales)
    return union((a, a), (b, b))


@scalar
def center(box: AABB) -> Vec:
    return scaled(plus(box[0], box[1]), 0.5)


@scalar
def half_extents(box: AABB) -> Vec:
    return scaled(minus(box[1], box[0]), 0.5)


@scalar
def is_sphere(box: AABB, margin: float) -> bool:
    """Return whether a collider is a sphere, judging by its AABB and its collision margin.

    PyBullet stores a sphere as a point whose collision margin is the radius, so all three half
    extents of a sphere's box equal its margin.
    """
    x, y, z = half_extents(box)
    return max(abs(x - margin), max(abs(y - margin), abs(z - margin))) < _SPHERE_RADIUS_TOLERANCE


@scalar
def surface_area(box: AABB) -> float:
    x, y, z = minus(box[1], box[0])
    return 2 * (x * y + y * z + z * x)


@scalar
def distance_squared(box: AABB, point: Vec) -> float:
    """Return the squared distance from a point to the box, which is 0 for a point inside."""
    x = max(max(box[0][0] - point[0], point[0] - box[1][0]), 0.0)
    y = max(max(box[0][1] - point[1], point[1] - box[1][1]), 0.0)
    z = max(max(box[0][2] - point[2], point[2] - box[1][2]), 0.0)
    return x * x + y * y + z * z


@scalar
def absolute(v: Vec) -> Vec:
    """Return the absolute value of each component of a vector."""
    return abs(v[0]), abs(v[1]), abs(v[2])


@scalar
def farthest_distance(box: AABB, point: Vec) -> float:
    """Return the distance from a point to the box's farthest corner."""
    return norm(plus(absolute(minus(point, center(box))), half_extents(box)))


@scalar
def rotated_half_extents(half_size: Vec, orientation: Quat) -> Vec:
    """Return the half extents of the AABB that encloses a box after the box is rotated."""
    x = absolute(rotate(orientation, (half_size[0], 0.0, 0.0)))
    y = absolute(rotate(orientation, (0.0, half_size[1], 0.0)))
    z = absolute(rotate(orientation, (0.0, 0.0, half_size[2])))
    return plus(x, plus(y, z))


@scalar
def reciprocal(direction: Vec) -> Vec:
    """Return 1 / each component of a direction, as `segment_interval` requires.

    A zero component gives a huge finite number instead of infinity, because inf * 0 would be NaN.
    """
    x, y, z = direction
    return 1 / x if x else 1e100, 1 / y if y else 1e100, 1 / z if z else 1e100


@scalar
def segment_interval(
    box: AABB, origin: Vec, inverse_direction: Vec, length: float
) -> tuple[float, float]:
    """Return the distances at which a segment enters and leaves a box. A miss has enter > leave.

    This is the slab test. `inverse_direction` is the `reciprocal` of the segment's direction.
    """
    low, high = minus(box[0], origin), minus(box[1], origin)
    x0, x1 = low[0] * inverse_direction[0], high[0] * inverse_direction[0]
    y0, y1 = low[1] * inverse_direction[1], high[1] * inverse_direction[1]
    z0, z1 = low[2] * inverse_direction[2], high[2] * inverse_direction[2]
    enter = max(max(min(x0, x1), min(y0, y1)), max(min(z0, z1), 0.0))
    leave = min(min(max(x0, x1), max(y0, y1)), min(max(z0, z1), length))
    return enter, leave


@scalar
def sphere_interval(origin: Vec, direction: Vec, radius: float) -> tuple[float, float]:
    """Return the distances at which a line enters and leaves a sphere centred on (0, 0, 0).

    The line is infinite, so a distance can be negative. `direction` is a unit vector. A miss has
    enter > leave.
    """
    closest_approach = -dot(origin, direction)
    miss_distance_squared = dot(origin, origin) - closest_approach * closest_approach
    half_chord_squared = radius * radius - miss_distance_squared
    if half_chord_squared < 0:
        return math.inf, -math.inf
    half_chord = math.sqrt(half_chord_squared)
    return closest_approach - half_chord, closest_approach + half_chord


def of_points(points: Floats) -> AABB:
    """Return the bounding box of points (n, 3), or the empty box if there are no points."""
    if not len(points):
        return EMPTY_BOX
    return tuple(points.min(0).tolist()), tuple(points.max(0).tolist())
