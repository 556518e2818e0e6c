"""The lens distortion models of ROS and OpenCV, and their inverses.

Everything here is in OpenCV's camera frame, where X is right, Y is down and Z is forward. A point
of the normalised image plane, ((u - cx) / fx, (v - cy) / fy), is the complex number x + iy. An
undistorted point's radius is its direction's angle from the axis for a fisheye, and otherwise that
angle's tangent.
"""

import math
from typing import Literal

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike, NDArray

from sightbullet.errors import invalid
from sightbullet.support import checks
from sightbullet.support.arrays import Floats

DistortionModel = Literal["plumb_bob", "rational_polynomial", "equidistant"]
"""The name of a lens's distortion model, as in ROS's `CameraInfo`."""

PlanePoints = NDArray[np.complex128]

_COEFFICIENT_NAMES = {
    "plumb_bob": ("k1", "k2", "p1", "p2", "k3"),
    "rational_polynomial": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "equidistant": ("k1", "k2", "k3", "k4"),
}
# The radial distortion is tabulated at this many angles, and inverted by interpolation.
_ANGLE_SAMPLES = 32_768
_MAX_PERSPECTIVE_ANGLE = math.radians(89.5)  # The image plane is infinitely wide at 90 degrees.
_MAX_FISHEYE_ANGLE = math.radians(179.9)  # Straight back has no one pixel, but a whole circle.
# At radius r, the Jacobian of the tangential term has a norm of at most this * hypot(p1, p2) * r.
_TANGENTIAL_SLOPE_BOUND = 6
_MAX_INVERSION_STEPS = 100  # of the iteration that undoes the tangential distortion


class Distortion:
    """Maps directions to the normalised image plane and back, within the lens's valid field.

    Far from the axis, a fitted polynomial can fold back, so that two directions share one pixel.
    The valid field is the cone about the axis that ends before the first such fold.

    Attributes:
        is_fisheye: Whether the image radius grows with the angle, rather than with its tangent.
        is_pinhole: Whether there is no distortion at all.
    """

    def __init__(self, model: DistortionModel, coefficients: ArrayLike | None) -> None:
        checks.choice("model", model, tuple(_COEFFICIENT_NAMES))
        named = _checked_coefficients(model, coefficients)
        self.is_fisheye = model == "equidistant"
        self.is_pinhole = not self.is_fisheye and not any(named.values())
        k1, k2, k3, k4, k5, k6 = (named.get(f"k{index}", 0.0) for index in range(1, 7))
        # Both are polynomials in the square of the undistorted radius.
        self._numerator = (1, k1, k2, k3, k4) if self.is_fisheye else (1, k1, k2, k3)
        self._denominator = (1,) if self.is_fisheye else (1, k4, k5, k6)
        self._tangential = complex(named.get("p2", 0.0), named.get("p1", 0.0))
        self._radii, self._distorted_radii = self._tabulate_valid_field()

    def distort(self, directions: Floats) -> PlanePoints:
        """Return where directions (..., 3) appear, or NaN for those outside the valid field."""
        sideways = directions[..., 0] + 1j * directions[..., 1]
        ahead = directions[..., 2]
        with np.errstate(all="ignore"):
            if self.is_fisheye:
                points = np.arctan2(np.abs(sideways), ahead) * np.exp(1j * np.angle(sideways))
                has_bearing = (sideways != 0) | (ahead > 0)
                is_valid = has_bearing & (np.abs(points) <= self._radii[-1])
            else:
                points = sideways / ahead
                is_valid = (ahead > 0) & (np.abs(points) <= self._radii[-1])
            distorted = points * self._radial_scale(np.abs(points)) + self._tangential_term(points)
        return np.where(is_valid, distorted, complex(np.nan, np.nan))

    def undistort(self, distorted: PlanePoints, tolerance: float) -> Floats:
        """Return the unit direction (n, 3) that appears within `tolerance` of each point (n,).

        If there is no such direction in the valid field, the result is only the last guess. So the
        caller must check it with `distort`.
        """
        points = np.zeros_like(distorted)
        unsolved = np.arange(len(distorted))
        # Fixed-point iteration: remove the tangential term of the last guess, then the radial term.
        for _ in range(_MAX_INVERSION_STEPS):
            wanted, last_guesses = distorted[unsolved], points[unsolved]
            guesses = self._undo_radial_term(wanted - self._tangential_term(last_guesses))
            points[unsolved] = guesses
            has_converged = np.abs(guesses - last_guesses) < tolerance / 10
            unsolved = unsolved[~has_converged]
            if not (len(unsolved) and self._tangential):
                break

        radii = np.abs(points)
        angles = radii if self.is_fisheye else np.arctan(radii)
        sideways = points * np.sin(angles) / np.maximum(radii, 1e-300)
        return np.column_stack([sideways.real, sideways.imag, np.cos(angles)])

    def _radial_scale(self, radii: Floats) -> Floats:
        squares = radii * radii
        return polyval(squares, self._numerator) / polyval(squares, self._denominator)

    def _tangential_term(self, points: PlanePoints) -> PlanePoints:
        """Return (2 p1 xy + p2 (r² + 2x²), 2 p2 xy + p1 (r² + 2y²)), as complex numbers."""
        p = self._tangential
        term: PlanePoints = 2 * p * np.abs(points) ** 2 + p.conjugate() * points * points
        return term

    def _undo_radial_term(self, distorted: PlanePoints) -> PlanePoints:
        """Invert the radial distortion. A point beyond the valid field goes to the field's edge."""
        distorted_radii = np.abs(distorted)
        radii = np.interp(distorted_radii, self._distorted_radii, self._radii)
        return distorted * (radii / np.maximum(distorted_radii, 1e-300))

    def _tabulate_valid_field(self) -> tuple[Floats, Floats]:
        """Return undistorted radii and their distorted radii, from the axis to the first fold."""
        if self.is_fisheye:
            radii = np.linspace(0, _MAX_FISHEYE_ANGLE, _ANGLE_SAMPLES)
        else:
            radii = np.tan(np.linspace(0, _MAX_PERSPECTIVE_ANGLE, _ANGLE_SAMPLES))
        with np.errstate(all="ignore"):
            scales = self._radial_scale(radii)
            distorted_radii = radii * scales
            slopes = np.diff(distorted_radii) / np.diff(radii)
        # The lens cannot fold while its radial term stretches the plane, both along and across the
        # radius, by more than its tangential term can shrink the plane.
        tangential_slopes = _TANGENTIAL_SLOPE_BOUND * abs(self._tangential) * radii[1:]
        is_unfolded = np.minimum(slopes, scales[1:]) > tangential_slopes
        count = 1 + int(np.logical_and.accumulate(is_unfolded).sum())
        return radii[:count], distorted_radii[:count]


def _checked_coefficients(model: str, coefficients: ArrayLike | None) -> dict[str, float]:
    """Return a model's coefficients by name. They may be a row or a column, as from OpenCV."""
    names = _COEFFICIENT_NAMES[model]
    if coefficients is None:
        return {}
    values = np.array(coefficients, object).ravel()
    if len(values) != len(names):
        allowed = f"{len(names)} coefficients for the model {model!r}: {', '.join(names)}"
        raise invalid("distortion", coefficients, allowed)
    return dict(zip(names, checks.numbers("distortion", values.tolist(), len(names))))
