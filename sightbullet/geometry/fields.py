"""Fields of view.

`_contains` takes columns: offsets (3, n) from the eyes, and the eyes' forward, left and up
vectors (9, n).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import checks
from sightbullet.geometry.boxes import dots
from sightbullet.geometry.vectors import Bools, Floats

_ON_THE_EYE = 1e-300  # lets a distance of zero pass, and changes no other


@dataclass(frozen=True)
class Cone:
    """A round field of view: `fov_deg` is the full opening, `range` and `near` are metres."""

    fov_deg: float = 90
    range: float = 10
    near: float = 0

    def __post_init__(self) -> None:
        checks.settle(self, fov_deg=checks.number("fov_deg", self.fov_deg, 0, 360, above=True))
        _check_depths(self)

    def _contains(self, offset: Floats, axes: Floats, distance: Floats) -> Bools:
        if self.fov_deg == 360:
            return np.ones(distance.shape, bool)
        return dots(offset, axes[:3]) > math.cos(self._widest()) * distance - _ON_THE_EYE

    def _widest(self) -> float:
        return math.radians(self.fov_deg) / 2

    def _bearings(self) -> tuple[float, float]:
        return -self._widest(), self._widest()


@dataclass(frozen=True)
class Frustum:
    """A camera's field of view: full openings in degrees, `range` and `near` in metres.

    `shift` moves the image's centre off the forward axis: metres (left, up) on a plane 1 m ahead.
    """

    h_fov_deg: float = 70
    v_fov_deg: float = 50
    range: float = 10
    near: float = 0
    shift: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        checks.settle(
            self,
            h_fov_deg=checks.number("h_fov_deg", self.h_fov_deg, 0, 179.99, above=True),
            v_fov_deg=checks.number("v_fov_deg", self.v_fov_deg, 0, 179.99, above=True),
            shift=checks.numbers("shift", self.shift, 2),
        )
        _check_depths(self)

    @classmethod
    def from_projection(cls, matrix: ArrayLike) -> "Frustum":
        """The field of the (16,) `projectionMatrix` that you pass to `getCameraImage`."""
        m = checks.numbers("matrix", matrix, 16)
        perspective = m[0] > 0 and m[5] > 0 and m[10] < -1 and m[11] == -1 and m[14] < 0
        if not perspective or any(m[i] for i in (1, 2, 3, 4, 6, 7, 12, 13, 15)):
            raise invalid("matrix", matrix, "a perspective, as from computeProjectionMatrixFOV")
        return cls(
            h_fov_deg=math.degrees(2 * math.atan(1 / m[0])),
            v_fov_deg=math.degrees(2 * math.atan(1 / m[5])),
            range=m[14] / (m[10] + 1),
            near=m[14] / (m[10] - 1),
            shift=(-m[8] / m[0], m[9] / m[5]),
        )

    def _window(self) -> tuple[float, float, float, float]:
        """The right, left, bottom and top edges of the image, 1 m ahead."""
        wide, high = (math.tan(math.radians(fov) / 2) for fov in (self.h_fov_deg, self.v_fov_deg))
        left, up = self.shift
        return left - wide, left + wide, up - high, up + high

    def _contains(self, offset: Floats, axes: Floats, distance: Floats) -> Bools:
        right, left, bottom, top = self._window()
        x, y, z = dots(offset, axes[:3]), dots(offset, axes[3:6]), dots(offset, axes[6:])
        inside: Bools = (y > right * x) & (y < left * x) & (z > bottom * x) & (z < top * x)
        return np.where(distance == 0, True, inside)

    def _widest(self) -> float:
        right, left, bottom, top = self._window()
        return math.atan(math.hypot(max(-right, left), max(-bottom, top)))

    def _bearings(self) -> tuple[float, float]:
        right, left, _, _ = self._window()
        return math.atan(right), math.atan(left)


Field = Cone | Frustum


def _check_depths(field: Field) -> None:
    far = checks.positive("range", field.range)
    near = checks.number("near", field.near, 0)
    if near >= far:
        raise invalid("near", field.near, f"less than the range of {far:g}")
    checks.settle(field, range=far, near=near)


def level_directions(bearings: Floats) -> Floats:
    """Unit vectors (3, n) in the eye's own level plane."""
    return np.stack([np.cos(bearings), np.sin(bearings), np.zeros_like(bearings)])
