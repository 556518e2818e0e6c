"""A camera that renders colour, depth and segmentation images."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.engine.client import engine_locked
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.fields import Frustum, projection_matrix_of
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

_DEFAULT_LIGHT = Light()  # the same as the default light of PyBullet's renderer


class Camera:
    """Renders colour, depth and segmentation images of a world.

    The pixels match those of PyBullet's `getCameraImage` in DIRECT mode, with row 0 at the top.

    Args:
        world: The world to look at.
        field: The field of view, which may be a perspective or an orthographic `Frustum`.
        width: The image's width in pixels.
        height: The image's height in pixels.
        geometry: "visual" to draw the shapes that `getCameraImage` draws, or "collision" to draw
            the colliders, which is slower.
        light: The `Light` that shades colour images. None means the default light of PyBullet's
            renderer.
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
        self._field = field
        self._screen = screen_for(field, *_checked_size(width, height))
        self._reader = SceneReader(world, geometry, sees_carrier=True)
        self.light = _DEFAULT_LIGHT if light is None else light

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
        """Create a pinhole camera from an OpenCV intrinsic matrix.

        Pixel centres have whole-number coordinates, as in OpenCV. PyBullet code that builds a
        projection matrix from intrinsics usually gets an image that is one row higher. Pass
        `cy - 1` to match such code.

        Args:
            world: The world to look at.
            matrix: The intrinsic matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels.
            width: The image's width in pixels.
            height: The image's height in pixels.
            range: The distance to the far clipping plane along the forward axis, in metres.
            near: The distance to the near clipping plane along the forward axis, in metres.
            geometry: "visual" to draw the visual shapes, or "collision" to draw the colliders.
            light: The `Light` that shades colour images. None means the default light of
                PyBullet's renderer.
        """
        width, height = _checked_size(width, height)
        entries = checks.numbers("matrix", np.array(matrix, object).ravel(), 9)
        fx, skew, cx, below_fx, fy, cy, *last_row = entries
        if fx <= 0 or fy <= 0 or skew or below_fx or last_row != [0, 0, 1]:
            raise invalid(
                "matrix", matrix, "[[fx, 0, cx], [0, fy, cy], [0, 0, 1]], fx and fy above 0"
            )
        h_fov_deg = math.degrees(2 * math.atan(width / fx / 2))
        v_fov_deg = math.degrees(2 * math.atan(height / fy / 2))
        # PyBullet's renderer samples each pixel at its lower left corner, so a camera with no
        # shift has its principal point at (width / 2, height / 2 - 1).
        shift = (cx - width / 2) / fx, (cy + 1 - height / 2) / fy
        field = Frustum(h_fov_deg, v_fov_deg, range, near, shift, flat=True)
        return cls(world, field, width, height, geometry, light)

    @property
    def field(self) -> Frustum:
        """The camera's field of view, which can also be the `field` of a `Sight`."""
        return self._field

    @property
    def light(self) -> Light:
        """The light that shades colour images. You can assign a new one between captures."""
        return self._light

    @light.setter
    def light(self, light: Light) -> None:
        checks.instance("light", light, Light)
        self._light = light

    @property
    def projection_matrix(self) -> tuple[float, ...]:
        """The camera's projection matrix, as the 16 numbers that `getCameraImage` takes.

        A matrix always has flat clipping planes, even if the field's limits are spherical. A
        perspective matrix cannot have its near plane at 0, so a `near` of 0 becomes `range / 1e4`.
        """
        return projection_matrix_of(self._field)

    @property
    def width(self) -> int:
        """The image's width in pixels."""
        return self._screen.width

    @property
    def height(self) -> int:
        """The image's height in pixels."""
        return self._screen.height

    @property
    def intrinsics(self) -> Floats:
        """The OpenCV intrinsic matrix (3, 3) that exactly describes this camera's images.

        An orthographic camera has no such matrix, and raises `InvalidValueError`.
        """
        if self._field.size:
            raise InvalidValueError("an orthographic camera has no intrinsics; use Image.project")
        screen = self._screen
        fx = 1 / screen.column_step
        fy = 1 / screen.row_step
        return np.array([[fx, 0, screen.left * fx], [0, fy, screen.top * fy], [0, 0, 1]])

    @engine_locked
    def capture(self, eye: Eye, snapshot: Snapshot | None = None) -> Image:
        """Render and return an `Image`.

        Args:
            eye: The camera's `Pose`, or its `Mount` on a body.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.
        """
        scene, placed_eyes = self._reader.read([eye], snapshot)
        return Image(RenderedImage(scene, placed_eyes, self._screen, self._light))


def _checked_size(width: int, height: int) -> tuple[int, int]:
    """Return an image size as two positive ints, or raise if it is invalid or too large."""
    width = checks.integer("width", width, 1)
    height = checks.integer("height", height, 1)
    if width * height > MAX_PIXELS:
        raise invalid("width x height", width * height, f"at most {MAX_PIXELS:,} pixels")
    return width, height
