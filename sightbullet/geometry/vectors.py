"""Vectors and (x, y, z, w) quaternions as plain tuples.

For one vector these are many times faster than numpy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Vec = tuple[Any, Any, Any]
Quat = tuple[Any, Any, Any, Any]
Frame = tuple[Vec, Quat]

ORIGIN: Vec = (0.0, 0.0, 0.0)
IDENTITY: Quat = (0.0, 0.0, 0.0, 1.0)


def along(start: Vec, step: Vec, scale: Any = 1.0) -> Vec:
    return start[0] + step[0] * scale, start[1] + step[1] * scale, start[2] + step[2] * scale


def minus(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def dot(a: Vec, b: Vec) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def multiply(a: Quat, b: Quat) -> Quat:
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(q: Quat) -> Quat:
    return q[0], q[1], q[2], -q[3]


def rotate(q: Quat, v: Vec) -> Vec:
    x, y, z, w = q
    a, b, c = v
    tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


def forward(q: Quat) -> Vec:
    x, y, z, w = q
    return 1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)


def axes(q: Quat) -> tuple[Any, ...]:
    """The frame's forward, left and up vectors, as nine numbers in a row."""
    x, y, z, w = q
    xx, yy, zz, xy, xz, yz = 2 * x * x, 2 * y * y, 2 * z * z, 2 * x * y, 2 * x * z, 2 * y * z
    xw, yw, zw = 2 * x * w, 2 * y * w, 2 * z * w
    ahead, left = (1 - yy - zz, xy + zw, xz - yw), (xy - zw, 1 - xx - zz, yz + xw)
    return (*ahead, *left, xz + yw, yz - xw, 1 - xx - yy)


def compose(outer: Frame, inner: Frame) -> Frame:
    return along(outer[0], rotate(outer[1], inner[0])), multiply(outer[1], inner[1])


def about(axis: Vec, angle: float) -> Quat:
    sine = math.sin(angle / 2)
    return axis[0] * sine, axis[1] * sine, axis[2] * sine, math.cos(angle / 2)


def heading(yaw: float, pitch: float = 0.0) -> Quat:
    """Turned left by `yaw`, then raised by `pitch`, with no roll."""
    z, w, up, level = math.sin(yaw / 2), math.cos(yaw / 2), math.sin(pitch / 2), math.cos(pitch / 2)
    return z * up, -w * up, z * level, w * level


def yaw_and_pitch(v: Vec) -> tuple[float, float]:
    return math.atan2(v[1], v[0]), math.atan2(v[2], math.hypot(v[0], v[1]))


def wrap(angle: Any) -> Any:
    return (angle + math.pi) % math.tau - math.pi


def clamp(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))
