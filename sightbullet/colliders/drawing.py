"""Shading the colliders in one camera image. Colliders have plain colours and cast no shadows."""

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import (
    SHADOW_LIGHT_FRACTION,
    Lighting,
    direct_light,
    shade_channel,
)
from sightbullet.geometry.rays import LinkKey, matching_keys
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels
from sightbullet.support.compiled import kernel


class ColliderDrawing:
    """The result of drawing colliders from one camera. It implements `geometry.screen.Drawing`.

    Args:
        keys: (links, 2) the body and link of each collider.
        colors: (links, 3) each collider's RGB colour, from 0 to 1.
        all_hits: (2, n) the flat pixel index and the collider's row for every hit, occluded or not.
        normals: (pixels, 3) the normal of the nearest collider at each pixel.
        part_buffer: (height, width) the number of the collider or visual shape at each pixel.
        first_part: The number that stands for the first collider in `part_buffer`.
    """

    def __init__(
        self,
        keys: Ints,
        colors: Floats,
        all_hits: Ints,
        normals: Floats,
        part_buffer: NDArray[np.int32],
        first_part: int,
    ) -> None:
        self.keys = keys
        self._colors = colors
        self._hit_pixels, self._hit_rows = all_hits
        self._normals = normals
        self._part_buffer = part_buffer
        self._first_part = first_part

    def silhouette(self, key: LinkKey) -> Ints:
        """Return the flat indices of the pixels that a link or body would cover if unoccluded."""
        is_matching_row = matching_keys(self.keys, [key])
        pixels: Ints = self._hit_pixels[is_matching_row[self._hit_rows]]
        return pixels

    def shadows(self, toward: Vec) -> Bools:
        """Return an empty shadow mask, since colliders cast no shadows."""
        return np.zeros(self._part_buffer.shape, bool)

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        """Shade the pixels of `image` that show a collider."""
        pixels = self._collider_pixels()
        colors = self._colors[self._part_buffer.ravel()[pixels] - self._first_part]
        normals = np.nan_to_num(self._normals[pixels])
        flat_image = image.reshape(-1, image.shape[2])
        _shade_pixels(flat_image, pixels, colors, normals, light, in_shadow.ravel())

    def put_normals(self, normals: Floats) -> None:
        """Fill in `normals` with the unit surface normal at each pixel that shows a collider."""
        pixels = self._collider_pixels()
        hit_normals = self._normals[pixels]
        lengths = np.linalg.norm(hit_normals, axis=1, keepdims=True)
        normals.reshape(-1, 3)[pixels] = hit_normals / lengths

    def _collider_pixels(self) -> Ints:
        """Return the flat indices of the pixels at which a collider is the nearest surface."""
        rows = self._part_buffer - self._first_part
        return np.flatnonzero((rows >= 0) & (rows < len(self.keys)))


@kernel
def _shade_pixels(
    image: Pixels, pixels: Ints, colors: Floats, normals: Floats, light: Lighting, in_shadow: Bools
) -> None:
    """Shade the listed pixels of a flattened image, given each one's colour and normal."""
    for slot, pixel in enumerate(pixels):
        direct = direct_light(light, vectors.unit(vectors.vec_at(normals, slot, 0)))
        direct *= SHADOW_LIGHT_FRACTION if in_shadow[pixel] else 1.0
        for channel in range(3):
            image[pixel, channel] = shade_channel(
                light, channel, 255.0, colors[slot, channel], direct
            )
