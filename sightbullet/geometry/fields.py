"""Fields of view."""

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

IN_VIEW, OUTSIDE_ANGLES, OUTSIDE_DEPTHS = range(3)  # the results of `classify`


@dataclass(frozen=True)
class Cone:
    """A round field of view: `fov_deg` is the full opening, `range` and `near` are metres."""

    fov_deg: float = 90
    range: float = 10
    near: float = 0

    def __post_init__(self) -> None:
        checks.set_frozen(self, fov_deg=checks.number("fov_deg", self.fov_deg, 0, 360, above=True))
        _check_depths(self)


@dataclass(frozen=True)
class Frustum:
    """A camera's field of view: full openings in degrees, `range` and `near` in metres.

    `shift` moves the image's centre off the forward axis: metres (left, up) on a plane 1 m ahead.
    `range` and `near` are distances from the eye, or with `flat=True` along its forward axis.

    With `size`, a (width, height) in metres, it is orthographic, which only a `Camera` takes. The
    openings then mean nothing, `shift` is in metres, and the planes are flat and may be behind.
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
        checks.set_frozen(
            self,
            h_fov_deg=checks.number("h_fov_deg", self.h_fov_deg, 0, 179.99, above=True),
            v_fov_deg=checks.number("v_fov_deg", self.v_fov_deg, 0, 179.99, above=True),
            shift=checks.numbers("shift", self.shift, 2),
        )
        if self.size is not None:
            sides = (checks.positive("size", side) for side in checks.numbers("size", self.size, 2))
            checks.set_frozen(self, size=tuple(sides), flat=True)
        _check_depths(self, 0 if self.size is None else -MAX_DISTANCE)

    @classmethod
    def from_projection(cls, matrix: ArrayLike) -> "Frustum":
        """The field of a (16,) `projectionMatrix` for `getCameraImage`, or an orthographic one."""
        m = checks.numbers("matrix", matrix, 16)
        if m[11] == -1 and m[10] == -1 and m[14] == 0:
            raise invalid("the matrix's near plane", 0, "above 0, or it does not tell the far one")
        is_upright = m[0] > 0 and m[5] > 0 and not any(m[i] for i in (1, 2, 3, 4, 6, 7))
        if is_upright and m[10] < 0 and m[15] == 1 and not any(m[i] for i in (8, 9, 11)):
            near, far = (m[14] + 1) / m[10], (m[14] - 1) / m[10]
            return cls(
                range=far, near=near, shift=(m[12] / m[0], -m[13] / m[5]), size=(2 / m[0], 2 / m[5])
            )
        perspective = is_upright and m[10] < -1 and m[11] == -1 and m[14] < 0
        if not perspective or any(m[i] for i in (12, 13, 15)):
            raise invalid(
                "matrix",
                matrix,
                "a perspective, as from computeProjectionMatrixFOV, or orthographic",
            )
        return cls(
            h_fov_deg=math.degrees(2 * math.atan(1 / m[0])),
            v_fov_deg=math.degrees(2 * math.atan(1 / m[5])),
            range=m[14] / (m[10] + 1),
            near=m[14] / (m[10] - 1),
            shift=(-m[8] / m[0], m[9] / m[5]),
            flat=True,
        )


Field = Cone | Frustum


def _check_depths(field: Field, nearest: float = 0) -> None:
    far = checks.positive("range", field.range)
    near = checks.number("near", field.near, nearest)
    if near >= far:
        raise invalid("near", field.near, f"less than the range of {far:g}")
    checks.set_frozen(field, range=far, near=near)


class Optics(NamedTuple):
    """Either kind of field, as the numbers that kernels need. Flags are 0.0 or 1.0."""

    near: float
    far: float
    bounding_radius: float  # the radius of the sphere that holds the whole field
    half_angle: float  # radians from the forward axis to the farthest edge
    cosine: float  # of that angle
    is_frustum: float = 0.0
    is_flat: float = 0.0
    # The edges of a frustum's image, on a plane 1 m ahead.
    right: float = 0.0
    left: float = 0.0
    bottom: float = 0.0
    top: float = 0.0


# `tuple(optics)`, which a kernel takes several times faster than the named tuple.
OpticsTuple = tuple[float, ...]


@lru_cache(maxsize=256)
def optics_of(field: Field) -> Optics:
    if isinstance(field, Cone):
        half_angle = math.radians(field.fov_deg) / 2
        cosine = (
            -2.0 if field.fov_deg == 360 else math.cos(half_angle)
        )  # straight back is in view too
        return Optics(field.near, field.range, field.range, half_angle, cosine)
    wide, high = (math.tan(math.radians(fov) / 2) for fov in (field.h_fov_deg, field.v_fov_deg))
    left, up = field.shift
    half_angle = math.atan(math.hypot(abs(left) + wide, abs(up) + high))
    reach = field.range / math.cos(half_angle) if field.flat else field.range
    edges = left - wide, left + wide, up - high, up + high
    flags = 1.0, float(field.flat)
    return Optics(field.near, field.range, reach, half_angle, math.cos(half_angle), *flags, *edges)


def projection_of(field: Frustum) -> tuple[float, ...]:
    """(16,), as `getCameraImage` takes it. A perspective cannot have a near plane of 0."""
    columns, (left, up), near, far = np.zeros((4, 4)), field.shift, field.near, field.range
    if field.size:
        x, y, z = 2 / field.size[0], 2 / field.size[1], 2 / (near - far)
        columns[:3, :3] = np.diag([x, y, z])
        columns[3] = left * x, -up * y, z * (far + near) / 2, 1
    else:
        x, y = (1 / math.tan(math.radians(fov) / 2) for fov in (field.h_fov_deg, field.v_fov_deg))
        near = near or far / 10_000
        columns[0, 0], columns[1, 1], columns[3, 2] = x, y, 2 * far * near / (near - far)
        columns[2] = -left * x, up * y, (far + near) / (near - far), -1
    return tuple(columns.ravel().tolist())


def bearing_span(optics: Optics) -> tuple[float, float]:
    """The bearings of the field's right and left edges."""
    if optics.is_frustum:
        return math.atan(optics.right), math.atan(optics.left)
    return -optics.half_angle, optics.half_angle


@scalar
def contains(optics: Optics, point: Vec) -> bool:
    """Whether a point in the eye's frame is within the field's angles. The eye itself is."""
    x, y, z = point
    if x == 0 and y == 0 and z == 0:
        return True
    if optics.is_frustum:
        return optics.right * x < y < optics.left * x and optics.bottom * x < z < optics.top * x
    return x > optics.cosine * norm(point)


@scalar
def classify(optics: Optics, point: Vec, may_be_far: bool) -> int:
    """Test a point in the eye's frame. Returns IN_VIEW, OUTSIDE_ANGLES or OUTSIDE_DEPTHS.

    `may_be_far` skips the far limit of a round field, for the centre of a target whose surface is
    already known to be in range.
    """
    is_within = contains(optics, point)
    if optics.is_flat:  # the near and far planes end at the frustum's sides
        in_range = optics.near <= point[0] <= optics.far or not is_within
    else:
        distance = norm(point)
        in_range = optics.near <= distance and (may_be_far or distance <= optics.far)
    if not in_range:
        return OUTSIDE_DEPTHS
    return IN_VIEW if is_within else OUTSIDE_ANGLES
