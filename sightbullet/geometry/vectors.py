"""Vectors and (x, y, z, w) quaternions as plain tuples, for Python and for kernels alike."""

import math

import numpy as np

from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

Vec = tuple[float, float, float]
Quat = tuple[float, float, float, float]
Frame = tuple[Vec, Quat]

ORIGIN: Vec = (0.0, 0.0, 0.0)
IDENTITY: Quat = (0.0, 0.0, 0.0, 1.0)


@scalar
def vec_at(array: Floats, row: int, column: int) -> Vec:
    return array[row, column], array[row, column + 1], array[row, column + 2]


@scalar
def quat_at(array: Floats, row: int, column: int) -> Quat:
    x, y, z = vec_at(array, row, column)
    return x, y, z, array[row, column + 3]


@scalar
def frame_at(array: Floats, row: int) -> Frame:
    """A frame is stored as seven numbers: the position, then the orientation."""
    return vec_at(array, row, 0), quat_at(array, row, 3)


@scalar
def put_vec(array: Floats, row: int, column: int, v: Vec) -> None:
    array[row, column], array[row, column + 1], array[row, column + 2] = v


@scalar
def put_frame(array: Floats, row: int, frame: Frame) -> None:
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
def stretched(v: Vec, scales: Vec) -> Vec:
    return v[0] * scales[0], v[1] * scales[1], v[2] * scales[2]


@scalar
def add_scaled(start: Vec, step: Vec, scale: float) -> Vec:
    return start[0] + step[0] * scale, start[1] + step[1] * scale, start[2] + step[2] * scale


@scalar
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@scalar
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@scalar
def solve(a: Vec, b: Vec, c: Vec, v: Vec) -> Vec:
    """The x for which M x = v, where M has the columns a, b and c, by Cramer's rule."""
    minors = dot(v, cross(b, c)), dot(v, cross(c, a)), dot(v, cross(a, b))
    return scaled(minors, 1 / dot(a, cross(b, c)))


@scalar
def norm(v: Vec) -> float:
    return math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2])


@scalar
def unit(v: Vec) -> Vec:
    """The zero vector gives +X."""
    length = norm(v)
    return scaled(v, 1 / length) if length > 1e-150 else (1.0, 0.0, 0.0)


@scalar
def multiply(a: Quat, b: Quat) -> Quat:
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
    return q[0], q[1], q[2], -q[3]


@scalar
def rotate(q: Quat, v: Vec) -> Vec:
    x, y, z, w = q
    a, b, c = v
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


@scalar
def axes(q: Quat) -> tuple[Vec, Vec, Vec]:
    """Where a rotation takes X, Y and Z."""
    return rotate(q, (1.0, 0.0, 0.0)), rotate(q, (0.0, 1.0, 0.0)), rotate(q, (0.0, 0.0, 1.0))


@scalar
def forward(q: Quat) -> Vec:
    x, y, z, w = q
    return 1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)


@scalar
def to_world(frame: Frame, point: Vec) -> Vec:
    return plus(frame[0], rotate(frame[1], point))


@scalar
def to_local(frame: Frame, point: Vec) -> Vec:
    return rotate(inverse(frame[1]), minus(point, frame[0]))


@scalar
def compose(outer: Frame, inner: Frame) -> Frame:
    return to_world(outer, inner[0]), multiply(outer[1], inner[1])


@scalar
def inverse_frame(frame: Frame) -> Frame:
    return to_local(frame, ORIGIN), inverse(frame[1])


@scalar
def from_axis_angle(axis: Vec, angle: float) -> Quat:
    sine = math.sin(angle / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle / 2)


@scalar
def heading(yaw: float, pitch: float = 0.0) -> Quat:
    """Turned left by `yaw`, then raised by `pitch`, with no roll."""
    z, w, up, level = math.sin(yaw / 2), math.cos(yaw / 2), math.sin(pitch / 2), math.cos(pitch / 2)
    return z * up, -w * up, z * level, w * level


@scalar
def yaw_and_pitch(v: Vec) -> tuple[float, float]:
    return math.atan2(v[1], v[0]), math.atan2(v[2], math.hypot(v[0], v[1]))


@scalar
def wrap(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@scalar
def clamp(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))


def as_frame(row: Floats) -> Frame:
    """`frame_at` for Python, which is faster with plain floats."""
    numbers = row.tolist()
    return tuple(numbers[:3]), tuple(numbers[3:7])


def rotated(orientation: Quat, rows: Floats) -> Floats:
    """`rotate` for many vectors (..., 3)."""
    result: Floats = rows @ np.array(axes(orientation))
    return result


def forwards(frames: Floats) -> Floats:
    """`forward` for many frames (n, 7), as rows (n, 3)."""
    return np.stack(forward(tuple(frames[:, 3:].T)), axis=1)


def directions(bearings: Floats, elevations: Floats | float = 0.0) -> Floats:
    """Unit vectors (..., 3) in an eye's frame, from angles that broadcast together."""
    level = np.cos(elevations)
    parts = np.cos(bearings) * level, np.sin(bearings) * level, np.sin(elevations)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)
