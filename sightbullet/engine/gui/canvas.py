"""A texture on the floor of the GUI window that can be repainted at every frame."""

import struct
import tempfile
from pathlib import Path

import numpy as np
import pybullet
from numpy.typing import NDArray

from sightbullet.support.arrays import Floats, Ints

# On macOS, PyBullet accepts at most 8,192 vertices and 32,768 indices in one visual shape.
_MAX_TRIANGLES_PER_VISUAL_SHAPE = 8192 // 3

_TGA_UNCOMPRESSED_RGB_IMAGE_TYPE = 2  # the image type in the header of a TGA file
_TGA_BITS_PER_PIXEL = 24


class Canvas:
    """A repaintable texture that is projected straight down onto the floor and the terrain.

    The texture is `resolution` texels square. It covers a rectangle of `size` (x, y) metres that is
    centred on the origin.
    """

    def __init__(self, client: int, size: tuple[float, float], resolution: int) -> None:
        self._client = client
        self._size = size
        self._resolution = resolution
        # PyBullet can create a texture only from a file, so write a black image to load.
        header = struct.pack(
            "<2xB9xHHBx",
            _TGA_UNCOMPRESSED_RGB_IMAGE_TYPE,
            resolution,
            resolution,
            _TGA_BITS_PER_PIXEL,
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "blank.tga")
            path.write_bytes(header + bytes(3 * resolution**2))
            self._texture = pybullet.loadTexture(str(path), client)

    def add_surface(self, vertices: Floats, normals: Floats, triangles: Ints) -> None:
        """Add a triangle mesh that shows the texture. A large mesh is split over several bodies."""
        for first in range(0, len(triangles), _MAX_TRIANGLES_PER_VISUAL_SHAPE):
            piece = triangles[first : first + _MAX_TRIANGLES_PER_VISUAL_SHAPE]
            used_vertices, indices = np.unique(piece.ravel(), return_inverse=True)
            self._add_textured_body(vertices[used_vertices], normals[used_vertices], indices)

    def _add_textured_body(self, vertices: Floats, normals: Floats, indices: Ints) -> None:
        """Add one textured body with no collider. `indices` lists three vertices per triangle."""
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=vertices.tolist(),
            indices=indices.tolist(),
            uvs=(vertices[:, :2] / self._size * (1, -1) + 0.5).tolist(),
            normals=normals.tolist(),
            physicsClientId=self._client,
        )
        body = pybullet.createMultiBody(0, -1, shape, physicsClientId=self._client)
        colors = {"rgbaColor": (1, 1, 1, 1), "specularColor": (0, 0, 0)}
        pybullet.changeVisualShape(
            body, -1, textureUniqueId=self._texture, **colors, physicsClientId=self._client
        )

    def paint(self, pixels: NDArray[np.uint8]) -> None:
        """Replace the texture with RGB `pixels`, whose rows run from low y to high y."""
        pybullet.changeTexture(
            self._texture, pixels.tobytes(), self._resolution, self._resolution, self._client
        )
