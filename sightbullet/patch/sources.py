"""Turns the arguments of PyBullet's shape-making calls into meshes for our renderer.

Each result is a `MeshSource`: a function that returns the candidate meshes of one visual shape.
Vertices and heights are copied at once, but their mesh is built only when a sensor first needs it.
"""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.triangles import heightmap_mesh
from sightbullet.limits import MAX_MESH_TRIANGLES
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets import meshes, textures
from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.triangles import Triangles, flat_shaded
from sightbullet.visuals.readback.records import MeshSource
from sightbullet.visuals.unreadable import UnreadableError

_DEFAULT_TEXTURE_COORDINATE = 0.5  # PyBullet uses this for vertices that have no UVs.


def empty_mesh_source() -> list[TriangleMesh]:
    """Return an empty list. This is the mesh supplier for a shape that PyBullet does not draw."""
    return []


def mesh_source_from_file(path: str | None) -> MeshSource | None:
    """Read a mesh file before it can be changed, and return a function that supplies its meshes.

    Returns None for a missing or unreadable file, which a sensor reports when it needs the mesh.
    """
    if not path:
        return None
    try:
        versions = meshes.without_duplicates(meshes.load_candidates(path))
    except (UnreadableError, InvalidValueError):
        return None
    return versions.copy  # Each call returns a new list of the same meshes.


def mesh_source_from_vertices(arguments: dict[str, Any]) -> MeshSource:
    """Return a function that builds the mesh of a `createVisualShape` call from its vertices."""
    vertices = np.array(arguments.get("vertices", ()), float)
    normals = np.array(arguments.get("normals", ()), float)
    uvs = np.array(arguments.get("uvs", ()), float)
    indices = np.array(arguments.get("indices", ()), np.int64)
    faces = indices[: len(indices) // 3 * 3].reshape(-1, 3)  # An incomplete last face is dropped.
    if len(normals) != len(vertices):
        # Without normals, PyBullet's renderer uses each vertex's direction from the origin.
        normals = np.where(vertices.any(1, keepdims=True), vertices, (1, 0, 0))
    if len(uvs) != len(vertices):
        uvs = np.full((len(vertices), 2), _DEFAULT_TEXTURE_COORDINATE)
    faces = faces[np.isfinite(vertices[faces]).all((1, 2))]

    @cache
    def build_meshes() -> list[TriangleMesh]:
        triangles = Triangles(vertices[faces], normals[faces], uvs[faces])
        return [meshes.from_triangles(triangles)] if len(faces) else []

    return build_meshes


class HeightfieldMeshSource:
    """A callable that builds the mesh of a heightfield made by `createCollisionShape`.

    With `replaceHeightfieldIndex`, PyBullet changes only the heights. So if an earlier heightfield
    is passed as `replaced`, the new one keeps its scale, grid size and origin.
    """

    def __init__(
        self, arguments: dict[str, Any], path: str | None, replaced: "HeightfieldMeshSource | None"
    ) -> None:
        self._heights: Floats = _read_heights(arguments, path)
        self._scale: Floats = np.array(arguments.get("meshScale", (1, 1, 1)), float)
        # PyBullet puts a heightfield's origin halfway between its lowest and highest points.
        self._origin_height: float = (self._heights.min() + self._heights.max()) / 2
        if replaced:
            self._heights = self._heights.reshape(replaced._heights.shape)
            self._scale = replaced._scale
            self._origin_height = replaced._origin_height

    def __call__(self) -> list[TriangleMesh]:
        return [self._mesh]

    @cached_property
    def _mesh(self) -> TriangleMesh:
        """The heightfield's mesh, with the chequered texture that PyBullet gives it by default."""
        rows, columns = self._heights.shape
        triangle_count = 2 * (rows - 1) * (columns - 1)
        if triangle_count > MAX_MESH_TRIANGLES:
            allowed = f"at most {MAX_MESH_TRIANGLES:,}"
            raise invalid("a heightfield's triangles", triangle_count, allowed)
        size_in_cells = columns - 1, rows - 1
        vertices, _, faces = heightmap_mesh(self._heights - self._origin_height, size_in_cells)
        triangles = flat_shaded((vertices * self._scale)[faces])
        uvs = 0.5 - vertices[:, :2] / size_in_cells
        mesh = meshes.from_triangles(triangles._replace(uvs=uvs[faces]))
        return replace(mesh, texture=textures.CHECKERBOARD)


def _read_heights(arguments: dict[str, Any], path: str | None) -> Floats:
    """Return a heightfield's (y, x) grid of heights, from a list, a text file or an image file."""
    if "fileName" not in arguments:
        # PyBullet's "rows" count the points along x, and its "columns" count the points along y.
        shape = arguments["numHeightfieldColumns"], arguments["numHeightfieldRows"]
        return np.array(arguments["heightfieldData"], np.float32).astype(float).reshape(shape)
    contents = Path(path or arguments["fileName"]).read_bytes()
    if arguments["fileName"].lower().endswith(".txt"):
        # PyBullet's parser splits each line at its commas, and ignores the line's last character.
        lines = (line[:-1].split(b",") for line in contents.splitlines())
        table = np.array([[float(word) for word in line if word.strip()] for line in lines])
        return table.T.reshape(table.shape)  # PyBullet stores the numbers column by column.
    # PyBullet takes the heights from the image's red channel, mirrored from left to right.
    return textures.decode_image(arguments["fileName"], contents)[:, ::-1, 0] / 255
