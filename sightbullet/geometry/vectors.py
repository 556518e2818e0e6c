"""Maths on 3D vectors, quaternions and rigid transforms, all held in plain tuples.

The functions marked `@scalar` can be called both from Python and from Numba kernels.
"""

import math

import numpy as np

from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

Vec = tuple[float, float, float]
"""A 3D point or direction, as a tuple (x, y, z). The coordinates of a point are in metres."""

Quat = tuple[float, float, float, float]
"""An orientation, as a unit quaternion in PyBullet's order: a tuple (x, y, z, w)."""

Frame = tuple[Vec, Quat]
"""A rigid transform, as (position, orientation). An array stores one as a row of seven numbers."""

ORIGIN: Vec = (0.0, 0.0, 0.0)
IDENTITY: Quat = (0.0, 0.0, 0.0, 1.0)


@scalar
def vec_at(array: Floats, row: int, column: int) -> Vec:
    """Read the vector in the three columns that start at `array[row, column]`."""
    return array[row, column], array[row, column + 1], array[row, column + 2]


@scalar
def quat_at(array: Floats, row: int, column: int) -> Quat:
    """Read the quaternion in the four columns that start at `array[row, column]`."""
    x, y, z = vec_at(array, row, column)
    return x, y, z, array[row, column + 3]


@scalar
def frame_at(array: Floats, row: int) -> Frame:
    """Read the frame in a row's first seven columns: a position, and then a quaternion."""
    return vec_at(array, row, 0), quat_at(array, row, 3)


@scalar
def put_vec(array: Floats, row: int, column: int, v: Vec) -> None:
    """Write a vector into the three columns that start at `array[row, column]`."""
    array[row, column], array[row, column + 1], array[row, column + 2] = v


@scalar
def put_frame(array: Floats, row: int, frame: Frame) -> None:
    """Write a frame into a row's first seven columns: a position, and then a quaternion."""
    array[row, 0], array[row, 1], array[row, 2] = frame[0]
    array[row, 3], array[row, 4], array[row, 5], array[row, 6] = frame[1]


@scalar
def plus(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@scalar
def minus(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@scalar
def scaled(v: Vec, scale: float) -> Vec:
    return v[0] * scale, v[1] * scale, v[2] * scale


@scalar
def scaled_per_axis(v: Vec, scales: Vec) -> Vec:
    """Multiply each component of a vector by the scale factor for that axis."""
    return v[0] * scales[0], v[1] * scales[1], v[2] * scales[2]


@scalar
def add_scaled(start: Vec, step: Vec, scale: float) -> Vec:
    """Return `start + step * scale`."""
    return start[0] + step[0] * scale, start[1] + step[1] * scale, start[2] + step[2] * scale


@scalar
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@scalar
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@scalar
def solve(a: Vec, b: Vec, c: Vec, v: Vec) -> Vec:
    """Solve M x = v for x by Cramer's rule, where the matrix M has the columns a, b and c."""
    determinants = dot(v, cross(b, c)), dot(v, cross(c, a)), dot(v, cross(a, b))
    return scaled(determinants, 1 / dot(a, cross(b, c)))


@scalar
def norm(v: Vec) -> float:
    return math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])


@scalar
def unit(v: Vec) -> Vec:
    """Return `v` scaled to unit length, or the +X axis if `v` is zero."""
    length = norm(v)
    return scaled(v, 1 / length) if length > 1e-150 else (1.0, 0.0, 0.0)


@scalar
def multiply(a: Quat, b: Quat) -> Quat:
    """Return the quaternion product `a * b`, which rotates by `b` and then by `a`."""
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


@scalar
def inverse(q: Quat) -> Quat:
    """Return the inverse rotation of a unit quaternion.

    Negating w gives minus the conjugate, which is the same rotation as the conjugate.
    """
    return q[0], q[1], q[2], -q[3]


@scalar
def rotate(q: Quat, v: Vec) -> Vec:
    """Rotate the vector `v` by the unit quaternion `q`."""
    x, y, z, w = q
    a, b, c = v
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


@scalar
def axes(q: Quat) -> tuple[Vec, Vec, Vec]:
    """Return the X, Y and Z unit vectors after rotation by `q`."""
    return rotate(q, (1.0, 0.0, 0.0)), rotate(q, (0.0, 1.0, 0.0)), rotate(q, (0.0, 0.0, 1.0))


@scalar
def forward(q: Quat) -> Vec:
    """Return the forward direction of an orientation, which is its rotated +X axis."""
    x, y, z, w = q
    return 1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)


@scalar
def to_world(frame: Frame, point: Vec) -> Vec:
    """Transform a point from the local coordinates of `frame` to world coordinates."""
    return plus(frame[0], rotate(frame[1], point))


@scalar
def to_local(frame: Frame, point: Vec) -> Vec:
    """Transform a point from world coordinates to the local coordinates of `frame`."""
    return rotate(inverse(frame[1]), minus(point, frame[0]))


@scalar
def compose(parent: Frame, child: Frame) -> Frame:
    """Return the world frame of `child`, which is given relative to `parent`."""
    return to_world(parent, child[0]), multiply(parent[1], child[1])


@scalar
def inverse_frame(frame: Frame) -> Frame:
    """Return the inverse of a rigid transform."""
    return to_local(frame, ORIGIN), inverse(frame[1])


@scalar
def from_axis_angle(axis: Vec, angle: float) -> Quat:
    """Return the quaternion for a rotation of `angle` radians about the unit vector `axis`."""
    sine = math.sin(angle / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle / 2)


@scalar
def from_yaw_pitch(yaw: float, pitch: float = 0.0) -> Quat:
    """Return the orientation that is turned left by `yaw` and then tilted up by `pitch`.

    Both angles are in radians. The result has no roll.
    """
    yaw_sin, yaw_cos = math.sin(yaw / 2), math.cos(yaw / 2)
    pitch_sin, pitch_cos = math.sin(pitch / 2), math.cos(pitch / 2)
    return yaw_sin * pitch_sin, -yaw_cos * pitch_sin, yaw_sin * pitch_cos, yaw_cos * pitch_cos


@scalar
def yaw_and_pitch(v: Vec) -> tuple[float, float]:
    """Return a direction's yaw (left of +X) and pitch (above the horizontal), in radians."""
    return math.atan2(v[1], v[0]), math.atan2(v[2], math.hypot(v[0], v[1]))


@scalar
def wrap_angle(angle: float) -> float:
    """Wrap an angle in radians to the range from -pi to pi."""
    return (angle + math.pi) % (2 * math.pi) - math.pi


@scalar
def clamp(value: float, limit: float) -> float:
    """Clamp `value` to the range from `-limit` to `limit`."""
    return max(-limit, min(limit, value))


def as_frame(row: Floats) -> Frame:
    """Convert an array row of seven numbers to a frame of Python floats.

    Outside kernels, use this instead of `frame_at`, whose NumPy scalars are slower to work with.
    """
    numbers = row.tolist()
    return tuple(numbers[:3]), tuple(numbers[3:7])


def rotate_all(orientation: Quat, vectors: Floats) -> Floats:
    """Rotate every vector in an array of shape (..., 3) by one orientation."""
    result: Floats = vectors @ np.array(axes(orientation))
    return result


def forward_vectors(frames: Floats) -> Floats:
    """Return the forward directions (n, 3) of an array of frames (n, 7)."""
    return np.stack(forward(tuple(frames[:, 3:].T)), axis=1)


def directions_from_angles(bearings: Floats, elevations: Floats | float = 0.0) -> Floats:
    """Return unit vectors (..., 3) in an eye's frame, from bearings and elevations in radians.

    Bearings are positive to the left and elevations upward. The two arrays broadcast together.
    """
    horizontal = np.cos(elevations)
    components = np.cos(bearings) * horizontal, np.sin(bearings) * horizontal, np.sin(elevations)
    return np.stack(np.broadcast_arrays(*components), axis=-1)
