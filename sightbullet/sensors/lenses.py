"""Lenses, which give a camera the ray of each pixel, and the pixel of each point."""

import math
from typing import Protocol

import numpy as np

from sightbullet.errors import InvalidValueError
from sightbullet.geometry.fields import Cone, Field, Frustum, optics_of
from sightbullet.geometry.screen import Screen, screen_for
from sightbullet.sensors.distortion import Distortion
from sightbullet.support.arrays import Floats

_MAX_RAY_ERROR_PIXELS = 0.002  # A pixel whose ray cannot be found this exactly gets no ray.
# A lens with a ray this far from its axis gets a `Cone` as its field, since no `Frustum` holds it.
_MAX_FRUSTUM_HALF_ANGLE = math.radians(89.9)
_MIN_FIELD_ANGLE = 1e-6  # radians, so that the field of a single pixel is not empty


class Lens(Protocol):
    """The mapping between a camera's pixels and directions in the eye's frame.

    Attributes:
        screen: The pixel grid, from which `pixel_ray` gives each pixel's ray.
        field: A field of view that holds every ray, with the camera's near and far limits.
    """

    @property
    def screen(self) -> Screen: ...

    @property
    def field(self) -> Field: ...

    def project(self, points: Floats) -> Floats:
        """Return the (column, row) of points (..., 3) in the eye's frame, or NaN for none."""


class PinholeLens:
    """A `Lens` with no distortion, which may be orthographic. Its images are rasterised."""

    def __init__(self, field: Frustum, width: int, height: int) -> None:
        self.field = field
        self.screen = screen_for(field, width, height)

    def project(self, points: Floats) -> Floats:
        screen = self.screen
        forward, left, up = np.moveaxis(points, -1, 0)
        depths = forward + screen.pullback
        depths = np.where(depths > 0, depths, np.nan)
        columns = (screen.left - left / depths) / screen.column_step
        rows = (screen.top - up / depths) / screen.row_step
        return np.stack([columns, rows], axis=-1)


class DistortedLens:
    """A `Lens` that adds a distortion to a pinhole. Its images are ray traced.

    The near and far limits are depths, as for the pinhole. For a fisheye they are distances.
    """

    def __init__(self, pinhole: PinholeLens, distortion: Distortion) -> None:
        self._distortion = distortion
        self.screen = screen = pinhole.screen  # `project`, which is called below, needs the grid.
        rows, columns = np.indices((screen.height, screen.width)).reshape(2, -1)
        rightward = columns * screen.column_step - screen.left
        downward = rows * screen.row_step - screen.top
        tolerance = _MAX_RAY_ERROR_PIXELS * min(screen.column_step, screen.row_step)
        right, down, forward = distortion.undistort(rightward + 1j * downward, tolerance).T
        rays = np.column_stack([forward, -right, -down]).astype(np.float32)
        # Check the rays as they are stored, since rounding matters where the distortion is steep.
        stored_rays = rays.astype(np.float64)
        errors = np.abs(self.project(stored_rays) - np.column_stack([columns, rows]))
        is_valid = (errors <= _MAX_RAY_ERROR_PIXELS).all(1)
        rays[~is_valid] = np.nan
        if not is_valid.any():
            raise InvalidValueError(
                "the distortion folds back on itself before it reaches any pixel. "
                "Check the model, the order of the coefficients, and the principal point"
            )
        self.field = _field_holding(
            stored_rays[is_valid], pinhole.field, is_flat=not distortion.is_fisheye
        )
        lens_rays = rays.reshape(screen.height, screen.width, 3)
        self.screen = screen._replace(optics=optics_of(self.field), lens_rays=lens_rays)

    def project(self, points: Floats) -> Floats:
        screen = self.screen
        forward, left, up = np.moveaxis(points, -1, 0)
        on_image_plane = self._distortion.distort(np.stack([-left, -up, forward], axis=-1))
        columns = (on_image_plane.real + screen.left) / screen.column_step
        rows = (on_image_plane.imag + screen.top) / screen.row_step
        return np.stack([columns, rows], axis=-1)


def _field_holding(rays: Floats, limits: Frustum, is_flat: bool) -> Field:
    """Return the smallest frustum round some unit rays (n, 3), or a cone if they are too wide."""
    half_angle = math.acos(max(rays[:, 0].min(), -1))
    if half_angle > _MAX_FRUSTUM_HALF_ANGLE:
        return Cone(math.degrees(2 * half_angle), limits.range, limits.near)
    on_image_plane = rays[:, 1:] / rays[:, :1]
    low, high = on_image_plane.min(0), on_image_plane.max(0)
    h_fov_deg, v_fov_deg = np.degrees(2 * np.arctan((high - low) / 2) + _MIN_FIELD_ANGLE).tolist()
    shift_left, shift_up = ((low + high) / 2).tolist()
    return Frustum(h_fov_deg, v_fov_deg, limits.range, limits.near, (shift_left, shift_up), is_flat)
