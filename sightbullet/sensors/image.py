"""What a camera captured."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import Light, lighting_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import NO_KEY, RangeReturns, covered
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Pixels, Singles
from sightbullet.support.compiled import kernel
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import Scene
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


class Image:
    """What a camera saw from the Pose `eye`. It needs no engine, and can be pickled.

    Each array is worked out when it is first read.
    """

    def __init__(self, scene: Scene, eyes: PlacedEyes, screen: Screen, light: Light) -> None:
        self.eye: Pose = eyes.poses[0]
        self._names, self._screen, self._light = scene.names(), screen, light
        self._unpainted, self._carriers = scene.geometries.unpainted, eyes.carrying(0)
        position = vectors.along(self.eye.position, self.eye.forward, -screen.setback)
        self._frame = position, self.eye.orientation
        self._buffers, self._drawings = scene.draw(self._frame, eyes.ignored_links, screen)
        keys = [*(drawing.keys for drawing in self._drawings), np.array([NO_KEY])]
        self._parts, self._keys = self._buffers.part, np.vstack(keys).astype(np.int32)

    @cached_property
    def depth(self) -> Singles:
        """(height, width): metres along the forward axis, and inf where nothing is."""
        inverses, screen = self._buffers.inverse_depth, self._screen
        if screen.setback:
            depths = 1 / (inverses.astype(np.float64) + screen.least) - screen.setback
            return np.where(inverses > 0, depths, np.inf).astype(np.float32)
        with np.errstate(divide="ignore"):
            return np.reciprocal(inverses)

    @cached_property
    def body(self) -> NDArray[np.int32]:
        """(height, width): the id of the body in each pixel, and -1 where nothing is."""
        return self._keys[:, 0].take(self._parts)

    @cached_property
    def link(self) -> NDArray[np.int32]:
        """(height, width): the index of its link, and -1 for a base or for nothing."""
        return self._keys[:, 1].take(self._parts)

    @cached_property
    def points(self) -> Floats:
        """(height, width, 3): the point of each pixel in the world, and NaN where nothing is."""
        points = np.empty((*self.depth.shape, 3))
        _unproject(points, self._buffers, self._frame, self._screen)
        return points

    @cached_property
    def rgb(self) -> Pixels:
        """(height, width, 3) uint8, from the models' own colours and textures, on white."""
        return colors_of(self, 3)

    @cached_property
    def normals(self) -> Floats:
        """(height, width, 3): the surface's unit normal in the world, and NaN where nothing is."""
        normals = np.full((*self._parts.shape, 3), np.nan)
        for drawing in self._drawings:
            drawing.put_normals(normals)
        return normals

    def project(self, points: ArrayLike) -> Floats:
        """The (column, row) of `points` (..., 3) in the world, as (..., 2). NaN behind the camera.

        A pixel's own point has whole numbers. Nothing is said of whether a point is in view.
        """
        (position, orientation), screen = self._frame, self._screen
        local = vectors.rotated(
            vectors.inverse(orientation), checks.vectors("points", points) - position
        )
        slopes = local[..., 1:] / np.where(local[..., :1] > 0, local[..., :1], np.nan)
        pixels: Floats = ((screen.left, screen.top) - slopes) / (screen.across, screen.down)
        return pixels

    def detect(self, target: int | Link) -> Detection:
        """Where a body or a `Link` is in this image, and how much of it is hidden."""
        key = key_of(self._names, target)
        mask = covered(self._keys, [key]).take(self._parts)
        whole = np.zeros(mask.size, bool)
        for drawing in self._drawings:
            whole[drawing.silhouette(key)] = True
        pixels, unhidden = int(np.count_nonzero(mask)), int(np.count_nonzero(whole))
        (rows,), (columns,) = np.nonzero(mask.any(1)), np.nonzero(mask.any(0))
        box = None
        if pixels:
            box = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
        occlusion = 1 - pixels / unhidden if unhidden else math.nan
        return Detection(target, pixels, box, occlusion, mask, whole.reshape(mask.shape))


def colors_of(image: Image, channels: int) -> Pixels:
    """A fourth channel is opaque."""
    light, shape = lighting_of(image._light), image._parts.shape
    colors, in_shadow = np.full((*shape, channels), 255, np.uint8), np.zeros(shape, bool)
    for drawing in image._drawings if image._light.shadows else ():
        in_shadow |= drawing.shadows(light.direction)
    for drawing in image._drawings:
        drawing.paint(colors, light, in_shadow)
    return colors


def returns_of_image(image: Image) -> RangeReturns:
    (position, orientation), screen, is_hit = image._frame, image._screen, image._parts.ravel() >= 0
    rows, columns = cast(Any, np.indices(image._parts.shape).reshape(2, -1))
    ways = np.column_stack(np.broadcast_arrays(*pixel_ray(screen, rows, columns)))
    if not screen.optics.is_flat:
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    ways = vectors.rotated(orientation, ways)
    ends = np.where(
        is_hit[:, None], image.points.reshape(-1, 3), position + ways * screen.optics.far
    )
    is_hit &= ~np.isin(image.body.ravel(), image._carriers)
    return RangeReturns(position + ways * screen.optics.near, ends, is_hit)


def why_not_as_drawn(image: Image) -> str:
    """Why its colours are not the renderer's, if they are not."""
    return image._unpainted


def by_part(image: Image) -> tuple[NDArray[np.int32], Buffers]:
    """The key of each part, with NO_KEY last, and the buffers that number them."""
    return image._keys, image._buffers


@kernel
def _unproject(points: Floats, buffers: Buffers, eye: Frame, screen: Screen) -> None:
    forward, left, up = vectors.axes(eye[1])
    for row in range(screen.height):
        line = points[row]
        for column in range(screen.width):
            _, y, z = pixel_ray(screen, row, column)
            ray = vectors.along(vectors.along(forward, up, z), left, y)
            depth = depth_at(screen, buffers, row, column)
            point = vectors.along(eye[0], ray, depth if buffers.part[row, column] >= 0 else np.nan)
            vectors.put_vec(line, column, 0, point)
