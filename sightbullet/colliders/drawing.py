"""Colliders as one camera drew them. They have plain colours, and cast no shadows."""

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import IN_SHADOW, Lighting, direct_light, shaded
from sightbullet.geometry.rays import LinkKey, matching_keys
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels
from sightbullet.support.compiled import kernel


class ColliderDrawing:
    """A `geometry.screen.Drawing`. `met` (2, n) has the pixel and the part of every hit."""

    def __init__(
        self,
        keys: Ints,
        colors: Floats,
        met: Ints,
        normals: Floats,
        parts: NDArray[np.int32],
        first_part: int,
    ) -> None:
        self.keys, self._colors, self._met, self._normals = keys, colors, met, normals
        self._parts, self._first_part = parts, first_part

    def silhouette(self, key: LinkKey) -> Ints:
        pixels: Ints = self._met[0, matching_keys(self.keys, [key])[self._met[1]]]
        return pixels

    def shadows(self, toward: Vec) -> Bools:
        return np.zeros(self._parts.shape, bool)

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        pixels = self._own_pixels()
        colors = self._colors[self._parts.ravel()[pixels] - self._first_part]
        normals, flat = np.nan_to_num(self._normals[pixels]), image.reshape(-1, image.shape[2])
        _paint(flat, pixels, colors, normals, light, in_shadow.ravel())

    def put_normals(self, normals: Floats) -> None:
        pixels = self._own_pixels()
        own = self._normals[pixels]
        normals.reshape(-1, 3)[pixels] = own / np.linalg.norm(own, axis=1, keepdims=True)

    def _own_pixels(self) -> Ints:
        rows = self._parts - self._first_part
        return np.flatnonzero((rows >= 0) & (rows < len(self.keys)))


@kernel
def _paint(
    image: Pixels, pixels: Ints, colors: Floats, normals: Floats, light: Lighting, in_shadow: Bools
) -> None:
    for slot, pixel in enumerate(pixels):
        direct = direct_light(light, vectors.unit(vectors.vec_at(normals, slot, 0)))
        direct *= IN_SHADOW if in_shadow[pixel] else 1.0
        for channel in range(3):
            image[pixel, channel] = shaded(light, channel, 255.0, colors[slot, channel], direct)
