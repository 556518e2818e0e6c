"""Meshes from the arguments that made them. Each is copied at once, and built when first seen."""

from contextlib import suppress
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
from sightbullet.visuals.assets.meshes import Mesh
from sightbullet.visuals.assets.triangles import Triangles, flat
from sightbullet.visuals.readback.records import Source
from sightbullet.visuals.unreadable import UnreadableError


def from_file(path: str | None) -> Source | None:
    """Read now, since the file may not last. A fault is left for the first look to report."""
    with suppress(UnreadableError, InvalidValueError):
        if path:
            return meshes.distinct(meshes.versions_of(path)).copy
    return None


def from_vertices(given: dict[str, Any]) -> Source:
    points, normals, uvs = (
        np.array(given.get(name, ()), float) for name in ("vertices", "normals", "uvs")
    )
    indices = np.array(given.get("indices", ()), np.int64)
    corners = indices[: len(indices) // 3 * 3].reshape(-1, 3)
    # Without normals, the renderer takes each vertex's direction from the origin.
    normals = (
        normals
        if len(normals) == len(points)
        else np.where(points.any(1, keepdims=True), points, (1, 0, 0))
    )
    uvs = uvs if len(uvs) == len(points) else np.full((len(points), 2), 0.5)
    corners = corners[np.isfinite(points[corners]).all((1, 2))]

    @cache
    def built() -> list[Mesh]:
        triangles = Triangles(points[corners], normals[corners], uvs[corners])
        return [meshes.from_triangles(triangles)] if len(corners) else []

    return built


class Heightfield:
    """A `Source`. One that replaces another keeps its scale, its size and its origin."""

    def __init__(
        self, given: dict[str, Any], file: str | None, before: "Heightfield | None"
    ) -> None:
        self._heights: Floats = _heights_of(given, file)
        self._scale: Floats = np.array(given.get("meshScale", (1, 1, 1)), float)
        self._middle: float = (self._heights.min() + self._heights.max()) / 2
        if before:
            self._heights = self._heights.reshape(before._heights.shape)
            self._scale, self._middle = before._scale, before._middle

    def __call__(self) -> list[Mesh]:
        return [self._mesh]

    @cached_property
    def _mesh(self) -> Mesh:
        rows, columns = self._heights.shape
        if (count := 2 * (rows - 1) * (columns - 1)) > MAX_MESH_TRIANGLES:
            raise invalid("a heightfield's triangles", count, f"at most {MAX_MESH_TRIANGLES:,}")
        size = columns - 1, rows - 1
        points, _, corners = heightmap_mesh(self._heights - self._middle, size)
        triangles, uvs = flat((points * self._scale)[corners]), 0.5 - points[:, :2] / size
        mesh = meshes.from_triangles(triangles._replace(uvs=uvs[corners]))
        return replace(mesh, texture=textures.CHEQUER)


def _heights_of(given: dict[str, Any], file: str | None) -> Floats:
    """(y, x). The engine's "rows" run along X."""
    if "fileName" not in given:
        shape = given["numHeightfieldColumns"], given["numHeightfieldRows"]
        return np.array(given["heightfieldData"], np.float32).astype(float).reshape(shape)
    data = Path(file or given["fileName"]).read_bytes()
    if given["fileName"].lower().endswith(".txt"):
        # The engine ends a number at a comma, or one character before the end of its line.
        lines = (line[:-1].split(b",") for line in data.splitlines())
        table = np.array([[float(word) for word in line if word.strip()] for line in lines])
        return table.T.reshape(table.shape)  # it stores the numbers column by column
    return textures.decoded(given["fileName"], data)[:, ::-1, 0] / 255
