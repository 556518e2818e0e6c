"""A camera that renders colour, depth and segmentation images."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.fields import Field, Frustum, projection_matrix_of
from sightbullet.geometry.lighting import Light
from sightbullet.limits import MAX_PIXELS
from sightbullet.sensors.distortion import Distortion, DistortionModel
from sightbullet.sensors.image import Image
from sightbullet.sensors.lenses import DistortedLens, Lens, PinholeLens
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.sensors.stereo import Stereo, StereoRig
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.snapshot import Snapshot, lock_for
from sightbullet.world.world import World

_DEFAULT_LIGHT = Light()  # the same as the default light of PyBullet's renderer


class Camera:
    """Renders colour, depth and segmentation images of a world.

    Without distortion or stereo, the pixels match those of PyBullet's `getCameraImage` in DIRECT
    mode. Row 0 is at the top.

    Args:
        world: The world to look at.
        field: The field of view, which may be a perspective or an orthographic `Frustum`.
        width: The image's width in pixels.
        height: The image's height in pixels.
        geometry: "visual" to draw the shapes that `getCameraImage` draws, or "collision" to draw
            the colliders, which is slower.
        light: The `Light` that shades colour images. None means the default light of PyBullet's
            renderer.
        stereo: The `Stereo` settings with which depth is measured. None gives the true depth.
    """

    def __init__(
        self,
        world: World,
        field: Frustum,
        width: int = 128,
        height: int = 128,
        geometry: GeometryName = "visual",
        light: Light | None = None,
        *,
        stereo: Stereo | None = None,
    ) -> None:
        checks.instance("field", field, Frustum)
        self._set_lens(PinholeLens(field, *_checked_size(width, height)), stereo)
        self._reader = SceneReader(world, geometry, sees_carrier=True)
        self.light = _DEFAULT_LIGHT if light is None else light

    def _set_lens(self, lens: Lens, stereo: Stereo | None) -> None:
        self._lens = lens
        self._stereo_rig = None
        if stereo is not None:
            checks.instance("stereo", stereo, Stereo)
            if lens.screen.pullback:
                raise InvalidValueError("an orthographic camera has no disparity, so no stereo")
            self._stereo_rig = StereoRig(stereo, lens)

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
        *,
        distortion: ArrayLike | None = None,
        model: DistortionModel = "plumb_bob",
        stereo: Stereo | None = None,
    ) -> "Camera":
        """Create a camera from a calibration by OpenCV or ROS, with or without lens distortion.

        Pixel centres have whole-number coordinates, as in OpenCV. PyBullet code that builds a
        projection matrix from intrinsics usually gets an image that is one row higher. Pass
        `cy - 1` to match such code.

        Args:
            world: The world to look at.
            matrix: The intrinsic matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], in pixels.
            width: The image's width in pixels.
            height: The image's height in pixels.
            range: The far limit in metres, measured along the forward axis. For the "equidistant"
                model, it is the distance from the eye.
            near: The near limit in metres, measured in the same way.
            geometry: "visual" to draw the visual shapes, or "collision" to draw the colliders.
            light: The `Light` that shades colour images. None means the default light of
                PyBullet's renderer.
            distortion: The model's coefficients, in the order of ROS's `CameraInfo.D` and OpenCV.
                None means that they are all 0.
            model: "plumb_bob" takes (k1, k2, p1, p2, k3), and "rational_polynomial" also takes
                (k4, k5, k6). "equidistant" is OpenCV's fisheye model, and takes (k1, k2, k3, k4).
            stereo: The `Stereo` settings with which depth is measured. None gives the true depth.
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
        lens_distortion = Distortion(model, distortion)
        camera = cls(world, field, width, height, geometry, light, stereo=stereo)
        if not lens_distortion.is_pinhole:
            camera._set_lens(
                DistortedLens(PinholeLens(field, width, height), lens_distortion), stereo
            )
        return camera

    @property
    def field(self) -> Field:
        """The camera's field of view, which can also be the `field` of a `Sight`.

        For a distorted camera, this is the smallest `Frustum` that holds every pixel's ray. It is
        a `Cone` if a ray reaches 90 degrees from the axis.
        """
        return self._lens.field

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
        A distorted camera has no such matrix, and raises `InvalidValueError`.
        """
        if not isinstance(self._lens, PinholeLens):
            raise InvalidValueError(
                "a distorted camera has no projection matrix; use Image.project"
            )
        return projection_matrix_of(self._lens.field)

    @property
    def width(self) -> int:
        """The image's width in pixels."""
        return self._lens.screen.width

    @property
    def height(self) -> int:
        """The image's height in pixels."""
        return self._lens.screen.height

    @property
    def intrinsics(self) -> Floats:
        """The OpenCV intrinsic matrix (3, 3) that, with any distortion, describes the images.

        An orthographic camera has no such matrix, and raises `InvalidValueError`.
        """
        screen = self._lens.screen
        if screen.pullback:
            raise InvalidValueError("an orthographic camera has no intrinsics; use Image.project")
        fx = 1 / screen.column_step
        fy = 1 / screen.row_step
        return np.array([[fx, 0, screen.left * fx], [0, fy, screen.top * fy], [0, 0, 1]])

    def capture(self, eye: Eye, snapshot: Snapshot | None = None) -> Image:
        """Render and return an `Image`.

        Args:
            eye: The camera's `Pose`, or its `Mount` on a body.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.
        """
        with lock_for(snapshot):
            scene, eyes = self._reader.read([eye], snapshot)
            return Image(RenderedImage(scene, eyes, self._lens, self._light, self._stereo_rig))


def _checked_size(width: int, height: int) -> tuple[int, int]:
    """Return an image size as two positive ints, or raise if it is invalid or too large."""
    width = checks.integer("width", width, 1)
    height = checks.integer("height", height, 1)
    if width * height > MAX_PIXELS:
        raise invalid("width x height", width * height, f"at most {MAX_PIXELS:,} pixels")
    return width, height
