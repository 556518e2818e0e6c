"""What a camera captured."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import NO_KEY, covered
from sightbullet.geometry.screen import Screen, pixel_ray
from sightbullet.geometry.vectors import Floats, Frame, Singles
from sightbullet.world.eyes import PlacedEyes
from sightbullet.world.scene import Scene
from sightbullet.world.targets import Link, key_of


@dataclass(frozen=True, slots=True)
class Detection:
    """A `target` in an image: how many `pixels` show it, and their `box`, or None if none do.

    The box is (left, top, right, bottom), ends exclusive. `occlusion` is the share that is hidden,
    of the pixels that it would have with nothing in the way; NaN if it would have none.
    """

    target: int | Link
    pixels: int
    box: tuple[int, int, int, int] | None
    occlusion: float


class Image:
    """What a camera saw from the Pose `eye`. It needs no engine, and can be pickled.

    `depth` (height, width) is in metres along the forward axis, and inf where nothing is.
    """

    def __init__(self, scene: Scene, eyes: PlacedEyes, screen: Screen) -> None:
        self.eye: Pose = eyes.poses[0]
        self._names, self._screen, self._frame = scene.names(), screen, eyes.frame(0)
        self._buffers, self._drawings = scene.draw(self._frame, eyes.ignored_links, screen)
        self.depth: NDArray[np.float32] = self._depth()
        keys = [*(drawing.keys for drawing in self._drawings), np.array([NO_KEY])]
        self._parts, self._keys = self._buffers.part, np.vstack(keys).astype(np.int32)

    def _depth(self) -> Singles:
        with np.errstate(divide="ignore"):
            return np.reciprocal(self._buffers.inverse_depth)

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
        _unproject(points, self._depth(), self._frame, self._screen)
        return points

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
        return Detection(target, pixels, box, 1 - pixels / unhidden if unhidden else math.nan)


@kernel
def _unproject(points: Floats, depths: Singles, eye: Frame, screen: Screen) -> None:
    forward, left, up = vectors.axes(eye[1])
    for row in range(screen.height):
        line = points[row]
        for column in range(screen.width):
            _, y, z = pixel_ray(screen, row, column)
            ray = vectors.along(vectors.along(forward, up, z), left, y)
            depth = np.float64(depths[row, column])
            point = vectors.along(eye[0], ray, depth if depth < np.inf else np.nan)
            vectors.put_vec(line, column, 0, point)
