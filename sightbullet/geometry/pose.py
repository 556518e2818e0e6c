"""A position with an orientation."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, Quat, Vec
from sightbullet.support import checks
from sightbullet.support.arrays import Floats


@dataclass(frozen=True, slots=True, init=False)
class Pose:
    """A `position` (3,) in metres and an `orientation` (x, y, z, w). +X is forward, +Z up.

    As an eye, it looks through the body whose id is `carrier`.
    """

    position: Vec
    orientation: Quat
    carrier: int | None = field(repr=False)

    def __init__(
        self, position: ArrayLike, orientation: ArrayLike = IDENTITY, carrier: int | None = None
    ) -> None:
        x, y, z, w = checks.numbers("orientation", orientation, 4)
        norm = math.hypot(x, y, z, w)
        if norm < 1e-9:
            raise invalid("orientation", orientation, "a quaternion (x, y, z, w), not zero")
        checks.set_frozen(
            self,
            position=checks.vector("position", position),
            orientation=(x / norm, y / norm, z / norm, w / norm),
            carrier=None if carrier is None else checks.integer("carrier", carrier, 0),
        )

    @classmethod
    def from_yaw(cls, position: ArrayLike, yaw: float) -> "Pose":
        """A level pose, turned `yaw` radians to the left of +X."""
        return cls(position, vectors.heading(checks.number("yaw", yaw)))

    @classmethod
    def look_at(cls, position: ArrayLike, target: ArrayLike, up: ArrayLike | None = None) -> "Pose":
        """A pose that faces the point `target` (3,), upright or with its top toward `up` (3,)."""
        offset = vectors.minus(checks.vector("target", target), checks.vector("position", position))
        return cls(position, facing(checks.direction("target - position", offset), up))

    @classmethod
    def from_view_matrix(cls, matrix: ArrayLike) -> "Pose":
        """The eye of the (16,) `viewMatrix` that you pass to `getCameraImage`."""
        m = checks.numbers("matrix", matrix, 16)
        rows = [m[0::4], m[1::4], m[2::4], m[3::4]]
        return _from_rows(rows, 1, matrix, "a view matrix, as from computeViewMatrix")

    @classmethod
    def from_extrinsics(cls, matrix: ArrayLike) -> "Pose":
        """The eye of OpenCV's (4, 4) from the world to a camera: +X right, +Y down, +Z forward."""
        m = checks.numbers("matrix", np.array(matrix, object).ravel(), 16)
        rows = [m[0:4], m[4:8], m[8:12], m[12:]]
        return _from_rows(rows, -1, matrix, "a rotation and a translation, of shape (4, 4)")

    def carried_by(self, body: int) -> "Pose":
        """The same pose, as an eye that `body` carries: the body is no target and hides nothing."""
        return Pose(self.position, self.orientation, body)

    @property
    def forward(self) -> Vec:
        """The unit vector (3,) that the pose faces along."""
        return vectors.forward(self.orientation)

    @property
    def view_matrix(self) -> tuple[float, ...]:
        """(16,): the `viewMatrix` with which `getCameraImage` looks from here."""
        forward, left, up = np.array(vectors.axes(self.orientation))
        columns = np.eye(4)
        columns[:3, :3] = np.column_stack([-left, up, -forward])
        columns[3, :3] = -(self.position @ columns[:3, :3])
        return tuple(columns.ravel().tolist())

    @property
    def extrinsics(self) -> Floats:
        """(4, 4): OpenCV's matrix from the world to a camera here."""
        matrix = np.array(self.view_matrix).reshape(4, 4).T.copy()
        matrix[1:3] *= -1
        return matrix

    @property
    def yaw(self) -> float:
        """Radians to the left of +X. A pose that faces straight up or down uses its left side."""
        x, y, _ = self.forward
        if math.hypot(x, y) < 1e-9:
            left = vectors.rotate(self.orientation, (0.0, 1.0, 0.0))
            return math.atan2(-left[0], left[1])
        return math.atan2(y, x)


# The slots' own setters, which a frozen dataclass does not guard.
_set_position, _set_orientation, _set_carrier = (
    vars(Pose)[name].__set__ for name in Pose.__slots__
)


def unchecked_pose(position: Vec, orientation: Quat) -> Pose:
    """A Pose from values that this library computed, without the cost of checking them."""
    pose = object.__new__(Pose)
    _set_position(pose, position)
    _set_orientation(pose, orientation)
    _set_carrier(pose, None)
    return pose


def _from_rows(rows: list[tuple[float, ...]], sign: float, given: object, allowed: str) -> Pose:
    """From a matrix into a camera's right, up and back, the last two of them times `sign`."""
    right, second, third = ((row[0], row[1], row[2]) for row in rows[:3])
    crossed = vectors.cross(right, second), vectors.cross(second, third)
    errors = math.dist(crossed[0], third), math.dist(crossed[1], right), vectors.norm(third) - 1
    if max(map(abs, errors)) > 1e-3 or rows[3] != (0, 0, 0, 1):
        raise invalid("matrix", given, allowed)
    position = vectors.ORIGIN
    for row, axis in zip(rows, (right, second, third)):
        position = vectors.add_scaled(position, axis, -row[3])
    return Pose(position, facing(vectors.scaled(third, -sign), vectors.scaled(second, sign)))


def facing(forward: Vec, up: ArrayLike | None) -> Quat:
    """The orientation whose +X is `forward` and whose +Z leans toward `up`."""
    upright = vectors.heading(*vectors.yaw_and_pitch(forward))
    if up is None:
        return upright
    _, left, top = vectors.rotate(vectors.inverse(upright), checks.direction("up", up))
    if math.hypot(left, top) < 1e-6:
        raise invalid("up", up, "a direction that is not parallel to forward")
    return vectors.multiply(
        upright, vectors.from_axis_angle((1.0, 0.0, 0.0), math.atan2(-left, top))
    )
