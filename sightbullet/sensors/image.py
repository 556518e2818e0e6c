"""What a camera captured."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import matching_keys
from sightbullet.sensors.rendered_image import RenderedImage
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Pixels, Singles
from sightbullet.support.internals import Facade
from sightbullet.world.targets import Link, key_of


@dataclass(frozen=True, slots=True)
class Detection:
    """A `target` in an image: how many `pixels` show it, and their `box`, or None if none do.

    The box is (left, top, right, bottom), ends exclusive. `occlusion` is the share that is hidden,
    of the pixels that it would have with nothing in the way; NaN if it would have none.
    `mask` (height, width) marks the pixels that show it, and `amodal_mask` those it would have.
    """

    target: int | Link
    pixels: int
    box: tuple[int, int, int, int] | None
    occlusion: float
    mask: Bools | None = field(default=None, compare=False, repr=False)
    amodal_mask: Bools | None = field(default=None, compare=False, repr=False)


class Image(Facade[RenderedImage]):
    """What a camera saw from the Pose `eye`. It needs no engine, and can be pickled.

    Each array is worked out when it is first read.
    """

    def __init__(self, rendered: RenderedImage) -> None:
        self._internal = rendered
        self._parts = rendered.buffers.part
        self.eye: Pose = rendered.eye

    @cached_property
    def depth(self) -> Singles:
        """(height, width): metres along the forward axis, and inf where nothing is."""
        inverses, screen = self._internal.buffers.inverse_depth, self._internal.screen
        if screen.pullback:
            depths = (
                1 / (inverses.astype(np.float64) + screen.inverse_depth_offset) - screen.pullback
            )
            return np.where(inverses > 0, depths, np.inf).astype(np.float32)
        with np.errstate(divide="ignore"):
            return np.reciprocal(inverses)

    @cached_property
    def body(self) -> NDArray[np.int32]:
        """(height, width): the id of the body in each pixel, and -1 where nothing is."""
        return self._internal.keys[:, 0].take(self._parts)

    @cached_property
    def link(self) -> NDArray[np.int32]:
        """(height, width): the index of its link, and -1 for a base or for nothing."""
        return self._internal.keys[:, 1].take(self._parts)

    @cached_property
    def points(self) -> Floats:
        """(height, width, 3): the point of each pixel in the world, and NaN where nothing is."""
        return self._internal.points()

    @cached_property
    def rgb(self) -> Pixels:
        """(height, width, 3) uint8, from the models' own colours and textures, on white."""
        return self._internal.colors(3)

    @cached_property
    def normals(self) -> Floats:
        """(height, width, 3): the surface's unit normal in the world, and NaN where nothing is."""
        normals = np.full((*self._parts.shape, 3), np.nan)
        for drawing in self._internal.drawings:
            drawing.put_normals(normals)
        return normals

    def project(self, points: ArrayLike) -> Floats:
        """The (column, row) of `points` (..., 3) in the world, as (..., 2). NaN behind the camera.

        A pixel's own point has whole numbers. Nothing is said of whether a point is in view.
        """
        (position, orientation), screen = self._internal.frame, self._internal.screen
        local = vectors.rotated(
            vectors.inverse(orientation), checks.array("points", points, (..., 3)) - position
        )
        slopes = local[..., 1:] / np.where(local[..., :1] > 0, local[..., :1], np.nan)
        pixels: Floats = ((screen.left, screen.top) - slopes) / (
            screen.column_step,
            screen.row_step,
        )
        return pixels

    def detect(self, target: int | Link) -> Detection:
        """Where a body or a `Link` is in this image, and how much of it is hidden."""
        key = key_of(self._internal.names, target)
        mask = matching_keys(self._internal.keys, [key]).take(self._parts)
        whole = np.zeros(mask.size, bool)
        for drawing in self._internal.drawings:
            whole[drawing.silhouette(key)] = True
        pixels, unhidden = int(np.count_nonzero(mask)), int(np.count_nonzero(whole))
        (rows,), (columns,) = np.nonzero(mask.any(1)), np.nonzero(mask.any(0))
        box = None
        if pixels:
            box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        occlusion = 1 - pixels / unhidden if unhidden else math.nan
        return Detection(target, pixels, box, occlusion, mask, whole.reshape(mask.shape))
