"""A texture on the floor of the GUI window that can be repainted at every frame."""

import struct
import tempfile
from pathlib import Path

import numpy as np
import pybullet
from numpy.typing import NDArray

from sightbullet.support.arrays import Floats, Ints

# On macOS, a shape made from vertices holds at most 8,192 of them, and 32,768 indices.
_TRIANGLES_PER_SHAPE = 8192 // 3


class Canvas:
    """A picture that can be repainted, cast straight down on a floor's `size` about the origin."""

    def __init__(self, client: int, size: tuple[float, float], texels: int) -> None:
        self._client, self._size, self._texels = client, size, texels
        with tempfile.TemporaryDirectory() as folder:  # a texture has to start as a file
            blank = Path(folder, "blank.tga")
            blank.write_bytes(
                struct.pack("<2xB9xHHBx", 2, texels, texels, 24) + bytes(3 * texels**2)
            )
            self._texture = pybullet.loadTexture(str(blank), client)

    def add_surface(self, points: Floats, normals: Floats, triangles: Ints) -> None:
        """Add a mesh that shows the picture. A large mesh is split over several bodies."""
        for first in range(0, len(triangles), _TRIANGLES_PER_SHAPE):
            piece = triangles[first : first + _TRIANGLES_PER_SHAPE]
            used, corners = np.unique(piece.ravel(), return_inverse=True)
            self._add_piece(points[used], normals[used], corners)

    def _add_piece(self, points: Floats, normals: Floats, corners: Ints) -> None:
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=points.tolist(),
            indices=corners.tolist(),
            uvs=(points[:, :2] / self._size * (1, -1) + 0.5).tolist(),
            normals=normals.tolist(),
            physicsClientId=self._client,
        )
        body = pybullet.createMultiBody(0, -1, shape, physicsClientId=self._client)
        looks = {"rgbaColor": (1, 1, 1, 1), "specularColor": (0, 0, 0)}
        pybullet.changeVisualShape(
            body, -1, textureUniqueId=self._texture, **looks, physicsClientId=self._client
        )

    def paint(self, pixels: NDArray[np.uint8]) -> None:
        """`pixels` are RGB, in rows that run up in y."""
        pybullet.changeTexture(
            self._texture, pixels.tobytes(), self._texels, self._texels, self._client
        )
