"""The public results of a camera capture: an `Image`, and the `Detection` of a target in one."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import matching_keys
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Pixels, Singles
from sightbullet.support.internals import Facade
from sightbullet.support.lazy import cached_property
from sightbullet.world.targets import Link, key_of


@dataclass(frozen=True, slots=True)
class Detection:
    """Where a target appears in an image and how much is hidden, as returned by `Image.detect`.

    Attributes:
        target: The body id or `Link` that was asked about.
        pixels: The number of pixels that show the target.
        box: The bounding box of those pixels as (left, top, right, bottom), where right and bottom
            are exclusive. It is None if no pixel shows the target.
        occlusion: The fraction of `amodal_mask` that is hidden, from 0 to 1. It is NaN if the
            target would cover no pixels even with nothing in the way.
        mask: A (height, width) array that is True at the pixels that show the target.
        amodal_mask: A (height, width) array that is True at the pixels that the target would cover
            with nothing in the way.
    """

    target: int | Link
    pixels: int
    box: tuple[int, int, int, int] | None
    occlusion: float
    mask: Bools | None = field(default=None, compare=False, repr=False)
    amodal_mask: Bools | None = field(default=None, compare=False, repr=False)


class Image(Facade[RenderedImage]):
    """One camera frame with colour, depth and segmentation, as returned by `Camera.capture`.

    Each array is computed when first read. An image needs no connection to PyBullet, and can be
    pickled.

    Attributes:
        eye: The camera's `Pose` in the world at the time of the capture.
    """

    def __init__(self, rendered: RenderedImage) -> None:
        self._internal = rendered
        self._part_by_pixel = rendered.buffers.part  # indices into `link_keys`, or -1 if empty
        self.eye: Pose = rendered.eye

    @cached_property
    def depth(self) -> Singles:
        """The depth image (height, width): metres along the forward axis, or inf for no return.

        In a fisheye image the depth is 0 at 90 degrees from the axis, and negative beyond.
        """
        return self._internal.depths()

    @cached_property
    def body(self) -> NDArray[np.int32]:
        """The id of the body in each pixel (height, width), or -1 for an empty pixel."""
        return self._internal.link_keys[:, 0].take(self._part_by_pixel)

    @cached_property
    def link(self) -> NDArray[np.int32]:
        """The index of the link in each pixel (height, width), or -1 for a base or empty pixel."""
        return self._internal.link_keys[:, 1].take(self._part_by_pixel)

    @cached_property
    def points(self) -> Floats:
        """The world point that each pixel shows (height, width, 3), or NaN for no return."""
        return self._internal.world_points()

    @cached_property
    def rgb(self) -> Pixels:
        """The colour image (height, width, 3) as uint8.

        It uses the models' own colours and textures, on a white background.
        """
        return self._internal.colors()

    @cached_property
    def normals(self) -> Floats:
        """Each pixel's unit surface normal in the world (height, width, 3), or NaN where empty."""
        normals = np.full((*self._part_by_pixel.shape, 3), np.nan)
        for drawing in self._internal.drawings:
            drawing.put_normals(normals)
        return normals

    def project(self, points: ArrayLike) -> Floats:
        """Project world points into pixel coordinates.

        The point that a pixel shows projects to that pixel's whole-number coordinates. Visibility
        is not tested, so a result may be outside the image, or belong to a hidden point.

        Args:
            points: World points (..., 3), in metres.

        Returns:
            The (column, row) of each point (..., 2), or NaN for a point that the lens cannot
            image: one behind a pinhole, or outside the valid field of a distorted lens.
        """
        offsets = checks.array("points", points, (..., 3)) - self.eye.position
        in_eye_frame = vectors.rotate_all(vectors.inverse(self.eye.orientation), offsets)
        return self._internal.lens.project(in_eye_frame)

    def detect(self, target: int | Link) -> Detection:
        """Find where a target appears in this image, and how much of the target is hidden.

        Args:
            target: A body id or a `Link`.
        """
        target_key = key_of(self._internal.link_names, target)
        mask = matching_keys(self._internal.link_keys, [target_key]).take(self._part_by_pixel)
        amodal_mask = np.zeros(mask.size, bool)
        for drawing in self._internal.drawings:
            amodal_mask[drawing.silhouette(target_key)] = True
        visible_count = int(np.count_nonzero(mask))
        amodal_count = int(np.count_nonzero(amodal_mask))
        box = None
        if visible_count:
            (rows,) = np.nonzero(mask.any(1))
            (columns,) = np.nonzero(mask.any(0))
            box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        occlusion = 1 - visible_count / amodal_count if amodal_count else math.nan
        amodal_image = amodal_mask.reshape(mask.shape)
        return Detection(target, visible_count, box, occlusion, mask, amodal_image)
