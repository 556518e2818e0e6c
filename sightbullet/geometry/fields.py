"""Fields of view: the public `Cone` and `Frustum`, and the test of a point against a field."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec, norm
from sightbullet.limits import MAX_DISTANCE
from sightbullet.support import checks
from sightbullet.support.compiled import scalar

IN_VIEW, OUTSIDE_ANGLES, OUTSIDE_RANGE = range(3)  # the values that `classify` returns

_MAX_FRUSTUM_FOV_DEG = 179.99  # at 180 degrees, the image plane would be infinitely wide
# A perspective matrix cannot have its near plane at 0. In that case, near = far / this ratio.
_DEFAULT_FAR_TO_NEAR_RATIO = 10_000


@dataclass(frozen=True)
class Cone:
    """A round field of view, centred on the eye's forward axis.

    Args:
        fov_deg: The full opening angle in degrees, above 0 and at most 360. With 360 the eye sees
            in every direction.
        range: The greatest distance from the eye that is in view, in metres.
        near: The least distance from the eye that is in view, in metres. It must be less than
            `range`.
    """

    fov_deg: float = 90
    range: float = 10
    near: float = 0

    def __post_init__(self) -> None:
        checks.set_frozen(self, fov_deg=checks.number("fov_deg", self.fov_deg, 0, 360, above=True))
        _check_near_and_range(self)


@dataclass(frozen=True)
class Frustum:
    """A rectangular field of view, like a camera's. It is perspective unless `size` is given.

    Args:
        h_fov_deg: The full horizontal opening angle in degrees, above 0 and below 180.
        v_fov_deg: The full vertical opening angle in degrees, above 0 and below 180.
        range: The far limit of the view, in metres.
        near: The near limit of the view, in metres. It must be less than `range`.
        shift: How far the centre of the image is from the forward axis, as (left, up) in metres on
            a plane 1 m ahead of the eye.
        flat: If False, `range` and `near` are distances from the eye. If True, they are measured
            along the forward axis, like the clipping planes of a renderer.
        size: The (width, height) in metres of an orthographic view, or None for a perspective one.
            Only a `Camera` accepts an orthographic view. In such a view the opening angles are
            ignored, `shift` moves the whole view by that many metres, `flat` is always True, and
            `near` may be negative to take in what is behind the eye.
    """

    h_fov_deg: float = 70
    v_fov_deg: float = 50
    range: float = 10
    near: float = 0
    shift: tuple[float, float] = (0.0, 0.0)
    flat: bool = False
    size: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        checks.instance("flat", self.flat, bool)
        for name in ("h_fov_deg", "v_fov_deg"):
            fov_deg = checks.number(name, getattr(self, name), 0, _MAX_FRUSTUM_FOV_DEG, above=True)
            checks.set_frozen(self, **{name: fov_deg})
        checks.set_frozen(self, shift=checks.numbers("shift", self.shift, 2))
        if self.size is not None:
            sides = (checks.positive("size", side) for side in checks.numbers("size", self.size, 2))
            checks.set_frozen(self, size=tuple(sides), flat=True)
        _check_near_and_range(self, min_near=0 if self.size is None else -MAX_DISTANCE)

    @classmethod
    def from_projection(cls, matrix: ArrayLike) -> "Frustum":
        """Return the field of view of a projection matrix, with `flat=True`.

        Args:
            matrix: The `projectionMatrix` that you pass to PyBullet's `getCameraImage`: 16 numbers
                in OpenGL's column-major order. It may be perspective or orthographic.
        """
        m = checks.numbers("matrix", matrix, 16)
        # Name the entries by the clip coordinate (x, y, z or w) to which each contributes.
        x_scale, y_scale, z_scale = m[0], m[5], m[10]
        x_from_z, y_from_z, w_from_z = m[8], m[9], m[11]
        x_offset, y_offset, z_offset, w_offset = m[12:]
        off_axis_terms = m[1], m[2], m[3], m[4], m[6], m[7]

        if w_from_z == -1 and z_scale == -1 and z_offset == 0:
            raise invalid("the matrix's near plane", 0, "above 0, or it does not tell the far one")
        is_upright = x_scale > 0 and y_scale > 0 and not any(off_axis_terms)
        is_orthographic = z_scale < 0 and w_offset == 1 and x_from_z == y_from_z == w_from_z == 0
        if is_upright and is_orthographic:
            return cls(
                range=(z_offset - 1) / z_scale,
                near=(z_offset + 1) / z_scale,
                shift=(x_offset / x_scale, -y_offset / y_scale),
                size=(2 / x_scale, 2 / y_scale),
            )
        is_perspective = (
            z_scale < -1
            and w_from_z == -1
            and z_offset < 0
            and x_offset == y_offset == w_offset == 0
        )
        if not (is_upright and is_perspective):
            raise invalid(
                "matrix",
                matrix,
                "a perspective, as from computeProjectionMatrixFOV, or orthographic",
            )
        return cls(
            h_fov_deg=math.degrees(2 * math.atan(1 / x_scale)),
            v_fov_deg=math.degrees(2 * math.atan(1 / y_scale)),
            range=z_offset / (z_scale + 1),
            near=z_offset / (z_scale - 1),
            shift=(-x_from_z / x_scale, y_from_z / y_scale),
            flat=True,
        )


Field = Cone | Frustum
"""A field of view: either a round `Cone` or a rectangular `Frustum`."""


def _check_near_and_range(field: Field, min_near: float = 0) -> None:
    """Validate a new field's `near` and `range`, and store them as floats."""
    far = checks.positive("range", field.range)
    near = checks.number("near", field.near, min_near)
    if near >= far:
        raise invalid("near", field.near, f"less than the range of {far:g}")
    checks.set_frozen(field, range=far, near=near)


class Optics(NamedTuple):
    """A `Cone` or a `Frustum` reduced to plain floats, so that Numba kernels can use it."""

    near: float  # the near limit of the view, in metres
    far: float  # the far limit of the view, in metres
    bounding_radius: float  # the radius of the sphere about the eye that contains the whole field
    half_angle: float  # radians from the forward axis to the field's outermost direction
    cos_half_angle: float  # the cosine of `half_angle`
    is_frustum: float = 0.0  # 1.0 for a frustum, and 0.0 for a cone
    is_flat: float = 0.0  # 1.0 if `near` and `far` are measured along the forward axis
    # The edges of a frustum's image, as Y (left) and Z (up) coordinates on a plane 1 m ahead.
    right: float = 0.0
    left: float = 0.0
    bottom: float = 0.0
    top: float = 0.0


OpticsTuple = tuple[float, ...]
"""An `Optics` as a plain tuple, which is several times faster to pass to a Numba kernel."""


@lru_cache(maxsize=256)
def optics_of(field: Field) -> Optics:
    """Convert a `Cone` or a `Frustum` to the `Optics` that Numba kernels use."""
    if isinstance(field, Cone):
        half_angle = math.radians(field.fov_deg) / 2

        # `contains` tests cosines with a strict ">", so -1 would exclude the direction straight
        # behind the eye. A 360-degree cone uses a lower value, in order to include that direction.
        cosine = -2.0 if field.fov_deg == 360 else math.cos(half_angle)
        return Optics(field.near, field.range, field.range, half_angle, cosine)
    half_width, half_height = _image_half_size(field)
    shift_left, shift_up = field.shift
    half_angle = math.atan(math.hypot(abs(shift_left) + half_width, abs(shift_up) + half_height))
    return Optics(
        near=field.near,
        far=field.range,
        bounding_radius=field.range / math.cos(half_angle) if field.flat else field.range,
        half_angle=half_angle,
        cos_half_angle=math.cos(half_angle),
        is_frustum=1.0,
        is_flat=float(field.flat),
        right=shift_left - half_width,
        left=shift_left + half_width,
        bottom=shift_up - half_height,
        top=shift_up + half_height,
    )


def _image_half_size(field: Frustum) -> tuple[float, float]:
    """Return half the width and half the height of a perspective image on a plane 1 m ahead."""
    return math.tan(math.radians(field.h_fov_deg) / 2), math.tan(math.radians(field.v_fov_deg) / 2)


def projection_matrix_of(field: Frustum) -> tuple[float, ...]:
    """Return a frustum's `projectionMatrix` for `getCameraImage`: 16 numbers, column-major."""
    columns = np.zeros((4, 4))
    shift_left, shift_up = field.shift
    near, far = field.near, field.range
    if field.size:  # orthographic
        x_scale, y_scale, z_scale = 2 / field.size[0], 2 / field.size[1], 2 / (near - far)
        columns[:3, :3] = np.diag([x_scale, y_scale, z_scale])
        columns[3] = shift_left * x_scale, -shift_up * y_scale, z_scale * (far + near) / 2, 1
    else:
        half_width, half_height = _image_half_size(field)
        x_scale, y_scale = 1 / half_width, 1 / half_height
        if near == 0:
            near = far / _DEFAULT_FAR_TO_NEAR_RATIO
        columns[0, 0] = x_scale
        columns[1, 1] = y_scale
        columns[2] = -shift_left * x_scale, shift_up * y_scale, (far + near) / (near - far), -1
        columns[3, 2] = 2 * far * near / (near - far)
    return tuple(columns.ravel().tolist())


def bearing_span(optics: Optics) -> tuple[float, float]:
    """Return the bearings of a field's right and left edges, in radians to the left of forward."""
    if optics.is_frustum:
        return math.atan(optics.right), math.atan(optics.left)
    return -optics.half_angle, optics.half_angle


@scalar
def contains(optics: Optics, point: Vec) -> bool:
    """Return whether a point in the eye's frame is inside the field of view, ignoring range.

    A point exactly at the eye counts as inside.
    """
    x, y, z = point
    if x == 0 and y == 0 and z == 0:
        return True
    if optics.is_frustum:
        return optics.right * x < y < optics.left * x and optics.bottom * x < z < optics.top * x
    return x > optics.cos_half_angle * norm(point)


@scalar
def classify(optics: Optics, point: Vec, ignore_far_limit: bool) -> int:
    """Classify a point in the eye's frame as IN_VIEW, OUTSIDE_ANGLES or OUTSIDE_RANGE.

    Set `ignore_far_limit` for the centre of a target whose surface is already known to be in
    range. The flag has no effect on a frustum with flat near and far planes.
    """
    is_within_angles = contains(optics, point)
    if optics.is_flat:
        # A point outside the frustum's sides is always reported as OUTSIDE_ANGLES, at any depth.
        is_in_range = optics.near <= point[0] <= optics.far or not is_within_angles
    else:
        distance = norm(point)
        is_in_range = optics.near <= distance and (ignore_far_limit or distance <= optics.far)
    if not is_in_range:
        return OUTSIDE_RANGE
    return IN_VIEW if is_within_angles else OUTSIDE_ANGLES
