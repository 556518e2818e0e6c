"""`Pose`: a position with an orientation, and its conversions to and from camera matrices."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, Quat, Vec
from sightbullet.support import checks
from sightbullet.support.arrays import Floats

# How far a camera matrix's rotation may be from orthonormal. A larger value forgives more rounding
# in a matrix that was typed in, but also lets more scaling or shear pass unnoticed.
_ORTHONORMAL_TOLERANCE = 1e-3
_MIN_SINE_BETWEEN_UP_AND_FORWARD = 1e-6  # below this, the two directions count as parallel


@dataclass(frozen=True, slots=True, init=False)
class Pose:
    """A position and an orientation. In the pose's own frame, +X is forward and +Z is up.

    A pose can be passed to any sensor as the eye to look from.

    Args:
        position: The position (3,), in metres.
        orientation: The orientation as a quaternion (x, y, z, w). It is normalised, and must not be
            zero. The default faces along +X.
        carrier: The id of the body that carries the pose when it is used as an eye, or None if no
            body does. The eye sees through that body, and never reports it as a target.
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
        """Return an upright pose, with no pitch or roll, that is turned about the vertical axis.

        Args:
            position: The position (3,), in metres.
            yaw: The heading, in radians to the left of +X.
        """
        return cls(position, vectors.from_yaw_pitch(checks.number("yaw", yaw)))

    @classmethod
    def look_at(cls, position: ArrayLike, target: ArrayLike, up: ArrayLike | None = None) -> "Pose":
        """Return a pose at `position` that faces the point `target`.

        Args:
            position: The position (3,), in metres.
            target: The point (3,) to face, in metres. It must differ from `position`.
            up: The direction (3,) toward which the top of the pose is rolled. It must not be
                parallel to the line of sight. With None, the pose has no roll.
        """
        offset = vectors.minus(checks.vector("target", target), checks.vector("position", position))
        return cls(position, orientation_facing(checks.direction("target - position", offset), up))

    @classmethod
    def from_view_matrix(cls, matrix: ArrayLike) -> "Pose":
        """Return the pose of the camera that a PyBullet view matrix describes.

        Args:
            matrix: The `viewMatrix` that you pass to `getCameraImage`: 16 numbers in OpenGL's
                column-major order, as `computeViewMatrix` returns them.
        """
        entries = checks.numbers("matrix", matrix, 16)
        rows = [entries[0::4], entries[1::4], entries[2::4], entries[3::4]]
        return _from_camera_matrix(rows, 1, matrix, "a view matrix, as from computeViewMatrix")

    @classmethod
    def from_extrinsics(cls, matrix: ArrayLike) -> "Pose":
        """Return the pose of the camera that an OpenCV extrinsic matrix describes.

        Args:
            matrix: The (4, 4) rigid transform from world coordinates to OpenCV's camera
                coordinates, in which +X is right, +Y is down and +Z is forward.
        """
        entries = checks.numbers("matrix", np.array(matrix, object).ravel(), 16)
        rows = [entries[0:4], entries[4:8], entries[8:12], entries[12:]]
        return _from_camera_matrix(
            rows, -1, matrix, "a rotation and a translation, of shape (4, 4)"
        )

    def carried_by(self, body: int) -> "Pose":
        """Return a copy of this pose for use as an eye that a body carries.

        Args:
            body: The id of the carrying body. The eye sees through that body, and never reports it
                as a target.
        """
        return Pose(self.position, self.orientation, body)

    @property
    def forward(self) -> Vec:
        """The unit vector (3,) along which the pose faces."""
        return vectors.forward(self.orientation)

    @property
    def view_matrix(self) -> tuple[float, ...]:
        """The `viewMatrix` (16 numbers) that makes PyBullet's `getCameraImage` look from here."""
        forward, left, up = np.array(vectors.axes(self.orientation))
        columns = np.eye(4)
        columns[:3, :3] = np.column_stack([-left, up, -forward])
        columns[3, :3] = -(self.position @ columns[:3, :3])
        return tuple(columns.ravel().tolist())

    @property
    def extrinsics(self) -> Floats:
        """OpenCV's (4, 4) transform from world coordinates to those of a camera at this pose."""
        matrix = np.array(self.view_matrix).reshape(4, 4).T.copy()
        matrix[1:3] *= -1  # OpenGL's up and back axes become OpenCV's down and forward
        return matrix

    @property
    def yaw(self) -> float:
        """The heading, in radians to the left of +X.

        If the pose faces straight up or down, the heading is taken from its left (+Y) axis instead.
        """
        x, y, _ = self.forward
        if math.hypot(x, y) < 1e-9:
            left = vectors.rotate(self.orientation, (0.0, 1.0, 0.0))
            return math.atan2(-left[0], left[1])
        return math.atan2(y, x)


# Functions that set the fields of a `Pose` directly, even though the dataclass is frozen.
_set_position, _set_orientation, _set_carrier = (
    vars(Pose)[name].__set__ for name in Pose.__slots__
)


def unchecked_pose(position: Vec, orientation: Quat) -> Pose:
    """Build a `Pose` quickly, with no validation. Use it only for trusted, computed values."""
    pose = object.__new__(Pose)
    _set_position(pose, position)
    _set_orientation(pose, orientation)
    _set_carrier(pose, None)
    return pose


def _from_camera_matrix(
    rows: list[tuple[float, ...]], sign: float, received: object, allowed: str
) -> Pose:
    """Return the pose of a camera, from the four rows of its world-to-camera matrix.

    `sign` is 1 if the camera's axes are right, up and back (OpenGL), and -1 if they are right, down
    and forward (OpenCV). If the matrix is not rigid, the error message quotes the last two
    arguments.
    """
    x_axis, y_axis, z_axis = ((row[0], row[1], row[2]) for row in rows[:3])
    orthonormality_errors = (
        math.dist(vectors.cross(x_axis, y_axis), z_axis),
        math.dist(vectors.cross(y_axis, z_axis), x_axis),
        abs(vectors.norm(z_axis) - 1),
    )
    if max(orthonormality_errors) > _ORTHONORMAL_TOLERANCE or rows[3] != (0, 0, 0, 1):
        raise invalid("matrix", received, allowed)
    # For a matrix [R | t], the camera is at -(R transposed) t.
    position = vectors.ORIGIN
    for row, axis in zip(rows, (x_axis, y_axis, z_axis)):
        position = vectors.add_scaled(position, axis, -row[3])
    return Pose(
        position, orientation_facing(vectors.scaled(z_axis, -sign), vectors.scaled(y_axis, sign))
    )


def orientation_facing(forward: Vec, up: ArrayLike | None) -> Quat:
    """Return the orientation whose +X is along `forward` and whose +Z is closest to `up`.

    If `up` is None, the orientation has no roll.
    """
    upright = vectors.from_yaw_pitch(*vectors.yaw_and_pitch(forward))
    if up is None:
        return upright
    _, local_up_y, local_up_z = vectors.rotate(vectors.inverse(upright), checks.direction("up", up))
    if math.hypot(local_up_y, local_up_z) < _MIN_SINE_BETWEEN_UP_AND_FORWARD:
        raise invalid("up", up, "a direction that is not parallel to forward")
    roll = math.atan2(-local_up_y, local_up_z)
    return vectors.multiply(upright, vectors.from_axis_angle((1.0, 0.0, 0.0), roll))
