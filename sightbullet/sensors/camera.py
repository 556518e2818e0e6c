"""A camera: colour, depth and segmentation."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine.client import engine_locked
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.fields import Frustum, projection_of
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.screen import screen_for
from sightbullet.limits import MAX_PIXELS
from sightbullet.sensors.image import Image
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.world import World

_RENDERERS_LIGHT = Light()


class Camera:
    """Takes images of `width` by `height` pixels in a `world`, through a `Frustum`.

    The pixels are `getCameraImage`'s in DIRECT, row 0 at the top. `geometry` is "visual" for what
    that draws, or "collision" for the colliders, which is slower. `light` is a `Light`, and
    by default the renderer's.
    """

    def __init__(
        self,
        world: World,
        field: Frustum,
        width: int = 128,
        height: int = 128,
        geometry: GeometryName = "visual",
        light: Light | None = None,
    ) -> None:
        checks.instance("field", field, Frustum)
        self._field, self._screen = field, screen_for(field, *_checked_size(width, height))
        self._reader = SceneReader(world, geometry, sees_carrier=True)
        self.light = _RENDERERS_LIGHT if light is None else light

    @classmethod
    def from_intrinsics(
        cls,
        world: World,
        matrix: ArrayLike,
        width: int,
        height: int,
        range: float = 10,
        near: float = 0,
        geometry: GeometryName = "visual",
        light: Light | None = None,
    ) -> "Camera":
        """The camera of an OpenCV `matrix` (3, 3), with flat planes at `near` and `range`.

        Whole numbers are the centres of its pixels, as in OpenCV. PyBullet code that makes a
        projection from intrinsics usually gets an image one row higher; `cy - 1` gives that one.
        """
        width, height = _checked_size(width, height)
        numbers = checks.numbers("matrix", np.array(matrix, object).ravel(), 9)
        fx, skew, cx, zero, fy, cy, *last_row = numbers
        if fx <= 0 or fy <= 0 or skew or zero or last_row != [0, 0, 1]:
            raise invalid(
                "matrix", matrix, "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], fx and fy above 0"
            )
        h_fov, v_fov = (math.degrees(2 * math.atan(side / 2)) for side in (width / fx, height / fy))
        shift = (cx - width / 2) / fx, (cy + 1 - height / 2) / fy
        field = Frustum(h_fov, v_fov, range, near, shift, flat=True)
        return cls(world, field, width, height, geometry, light)

    @property
    def field(self) -> Frustum:
        """Its field of view, which a `Sight` can share."""
        return self._field

    @property
    def light(self) -> Light:
        """What its colours are lit by. It can be replaced between captures."""
        return self._light

    @light.setter
    def light(self, light: Light) -> None:
        checks.instance("light", light, Light)
        self._light = light

    @property
    def projection_matrix(self) -> tuple[float, ...]:
        """(16,), for `getCameraImage`. Its planes are flat, and a `near` of 0 is `range / 1e4`."""
        return projection_of(self._field)

    @property
    def width(self) -> int:
        """In pixels."""
        return self._screen.width

    @property
    def height(self) -> int:
        """In pixels."""
        return self._screen.height

    @property
    def intrinsics(self) -> Floats:
        """The OpenCV matrix (3, 3) that is true for these pixels."""
        if self._field.size:
            raise InvalidValueError("an orthographic camera has no intrinsics; use Image.project")
        screen = self._screen
        fx, fy = 1 / screen.column_step, 1 / screen.row_step
        return np.array([[fx, 0, screen.left * fx], [0, fy, screen.top * fy], [0, 0, 1]])

    @engine_locked
    def capture(self, eye: Eye, snapshot: Snapshot | None = None) -> Image:
        """Take an `Image` from a `Pose` or a `Mount`, of the live world or of a `snapshot`."""
        return Image(RenderedImage(*self._reader.read([eye], snapshot), self._screen, self._light))


def _checked_size(width: int, height: int) -> tuple[int, int]:
    width, height = checks.integer("width", width, 1), checks.integer("height", height, 1)
    if width * height > MAX_PIXELS:
        raise invalid("width x height", width * height, f"at most {MAX_PIXELS:,} pixels")
    return width, height
