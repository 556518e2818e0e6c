"""The geometry that a program gave to PyBullet, and that `getVisualShapeData` does not report.

The data is copied at once, because the program may change it. Meshes are built only on demand.
"""

import weakref
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sightbullet.errors import invalid
from sightbullet.geometry.heightmaps import Heightmap, triangulate
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_MESH_TRIANGLES
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets import files, meshes, textures
from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import (
    DEFAULT_TEXTURE_COORDINATE,
    Triangles,
    flat_shaded,
    with_usable_corners,
)


class MeshData(ABC):
    """The data from which the mesh of a visual shape can be built."""

    texture: Texture | None = None  # the texture that a shape with this mesh starts with
    _sensor_mesh: "weakref.ref[TriangleMesh] | None" = None

    @abstractmethod
    def triangles(self) -> Triangles:
        """Return the true triangles, without TinyRenderer's misreadings."""

    def sensor_meshes(self) -> list[TriangleMesh]:
        """Return the mesh for sightbullet's own sensors, or no mesh if there are no triangles.

        Bodies share the mesh, which is freed with the last of them.
        """
        mesh = self._sensor_mesh() if self._sensor_mesh else None
        if mesh is None:
            mesh = replace(meshes.from_triangles(self.triangles()), texture=self.texture)
            self._sensor_mesh = weakref.ref(mesh)
        return [mesh] if len(mesh.file_order) else []


class MeshFile(MeshData):
    """The contents of a mesh file, as PyBullet read them."""

    def __init__(self, name: str, contents: bytes, texture: Texture | None) -> None:
        self.name = name
        self.contents = contents
        self.texture = texture

    def triangles(self) -> Triangles:
        return files.parse_triangles(self.name, self.contents)


class VertexMesh(MeshData):
    """The mesh in the arguments of a call to `createVisualShape`."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._vertices = _rows_of_width(arguments.get("vertices", ()), 3)
        self._normals = _rows_of_width(arguments.get("normals", ()), 3)
        self._uvs = _rows_of_width(arguments.get("uvs", ()), 2)
        self._indices = np.array(arguments.get("indices", ()), np.int32)

    def triangles(self) -> Triangles:
        vertices, normals, uvs = self._vertices, self._normals, self._uvs
        if len(normals) != len(vertices):
            # Without normals, PyBullet's renderer uses each vertex's direction from the origin.
            normals = np.where(vertices.any(1, keepdims=True), vertices, (1, 0, 0))
        if len(uvs) != len(vertices):
            uvs = np.full((len(vertices), 2), DEFAULT_TEXTURE_COORDINATE)
        face_count = len(self._indices) // 3 if len(vertices) else 0
        faces = self._indices[: 3 * face_count].reshape(-1, 3)
        faces = faces[((faces >= 0) & (faces < len(vertices))).all(axis=1)]
        return with_usable_corners(Triangles(vertices[faces], normals[faces], uvs[faces]))


def _rows_of_width(rows: Any, width: int) -> Floats:
    """Copy a list of vectors to an array. As in PyBullet, a vector of another length is skipped."""
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (width,):
        return rows.astype(float)
    return np.array([row for row in rows if len(row) == width], float).reshape(-1, width)


class Heightfield(MeshData):
    """A grid of heights (y, x), and the scale that turns its cells and heights into metres."""

    texture = textures.CHECKERBOARD

    def __init__(self, heights: Floats, scale: Floats, original: "Heightfield | None") -> None:
        """`original` is the first version of a heightfield whose heights have been replaced."""
        self.heights = heights
        self.scale = scale
        self.original = original
        # PyBullet puts the origin halfway between the first version's lowest and highest points.
        first_heights = original.heights if original else heights
        self.origin_height = float(first_heights.min() + first_heights.max()) / 2

    def with_heights(self, heights: Floats) -> "Heightfield":
        """Return the result of `replaceHeightfieldIndex`, which changes nothing but the heights."""
        return Heightfield(heights.reshape(self.heights.shape), self.scale, self.original or self)

    def triangles(self) -> Triangles:
        rows, columns = self.heights.shape
        triangle_count = 2 * (rows - 1) * (columns - 1)
        if triangle_count > MAX_MESH_TRIANGLES:
            allowed = f"at most {MAX_MESH_TRIANGLES:,}"
            raise invalid("a heightfield's triangles", triangle_count, allowed)
        size_in_cells = columns - 1, rows - 1
        heightmap = Heightmap(self.heights - self.origin_height, size_in_cells, (0, 0, 0))
        vertices, _, faces = triangulate(heightmap)
        uvs = 0.5 - vertices[:, :2] / size_in_cells
        triangles = flat_shaded((vertices * self.scale).take(faces, axis=0))
        return triangles._replace(uvs=uvs.take(faces, axis=0))


class PlaneNormal(NamedTuple):
    """The normal of a plane, in the plane's own frame."""

    normal: Vec


class AxisEnds(NamedTuple):
    """The ends of a capsule or a cylinder that an MJCF file defines with `fromto`."""

    start: Vec
    end: Vec


class SoftSurface(NamedTuple):
    """The surface of a soft body from a VTK file, as it was when the body was loaded."""

    corners: Floats  # (triangles, 3, 3), in the world frame


ShapeSource = MeshData | PlaneNormal | AxisEnds | SoftSurface
