"""Triangle meshes with their BVHs, each built once, and pooled so that one kernel sees them all."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.engine.bodies import STOCK_FOLDER
from sightbullet.geometry import bvh
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_CACHED_TRIANGLES
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.bounded_cache import BoundedCache
from sightbullet.support.compiled import scalar
from sightbullet.visuals.assets import files, textures
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import Triangles, flat

_PLANE_SIDE = 256  # metres, as the renderer draws it
_LEAF_SIZE = 8


class MeshPool(NamedTuple):
    """The nodes of several BVHs (see `geometry.bvh`), whose spans index the triangles.

    `corners` (9, n) has a row for each coordinate, so that a loop over triangles vectorises.
    `attributes` (n, 15) has each triangle's three unit normals, and then its three (u, v).
    """

    aabbs: Floats
    spans: Ints
    corners: Singles
    attributes: Singles


@dataclass(frozen=True, eq=False)
class Mesh:
    tree: MeshPool
    file: files.Version | None = None
    texture_names: tuple[str, ...] = ()  # as its file gives them
    texture: Texture | None = None


def _cost(mesh: Mesh) -> int:
    """In triangles. The constant bounds tiny meshes too, and a texture counts by its memory."""
    texels = mesh.texture.file.size if mesh.texture and mesh.texture.file else 0
    return len(mesh.tree.attributes) + 100 + texels // 10


_meshes: BoundedCache[Mesh] = BoundedCache(MAX_CACHED_TRIANGLES, _cost)


def from_triangles(triangles: Triangles, file: files.Version | None = None) -> Mesh:
    corners = triangles.corners.astype(np.float32)
    a, b, c = corners.transpose(1, 0, 2)
    boxes = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    aabbs, spans, order = bvh.build(boxes.astype(np.float64), _LEAF_SIZE)
    # Copied, since the builder's arrays have room for more nodes than it used.
    rows = corners.reshape(-1, 9)[order].T.copy()
    tree = MeshPool(aabbs.copy(), spans.copy(), rows, _attributes(triangles)[order])
    return Mesh(tree, file, triangles.textures)


def _attributes(triangles: Triangles) -> Singles:
    """A normal that has no direction becomes zero."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("nij,nij->ni", triangles.normals, triangles.normals))
        normals = np.nan_to_num(
            triangles.normals / lengths[..., None], copy=False, posinf=0, neginf=0
        )
        return np.hstack([normals.reshape(-1, 9), triangles.uvs.reshape(-1, 6)], dtype=np.float32)


def versions_of(path: str) -> list[Mesh]:
    """A file's mesh as it is now. Then as it first was, which the engine's cache may hold."""
    file = files.settled_version_of(path)
    now = _meshes.get(file, lambda: from_triangles(files.read_triangles(Path(path)), file=file))
    now = _with_texture(now, os.path.dirname(path))
    return [now, _meshes.get(path, lambda: now)] if files.may_change(file) else [now]


def _with_texture(mesh: Mesh, folder: str) -> Mesh:
    for name, start in product(mesh.texture_names, (folder, ".", STOCK_FOLDER)):
        if os.path.isfile(path := os.path.realpath(os.path.join(start, name))):
            texture = textures.from_file(path)
            return _meshes.get((mesh.file, texture.file), partial(replace, mesh, texture=texture))
    return mesh


def distinct(meshes: Sequence[Mesh]) -> list[Mesh]:
    """Without those whose triangles are an earlier one's."""
    kept: list[Mesh] = []
    for mesh in dict.fromkeys(meshes):
        if not any(np.array_equal(mesh.tree.corners, other.tree.corners) for other in kept):
            kept.append(mesh)
    return kept


@scalar
def triangle_at(pool: MeshPool, index: int) -> tuple[Vec, Vec, Vec]:
    return _corner(pool, 0, index), _corner(pool, 3, index), _corner(pool, 6, index)


@scalar
def normals_at(pool: MeshPool, index: int) -> tuple[Vec, Vec, Vec]:
    return _three(pool, index, 0, 1), _three(pool, index, 3, 1), _three(pool, index, 6, 1)


@scalar
def uvs_at(pool: MeshPool, index: int) -> tuple[Vec, Vec]:
    """The three corners' u, and their v."""
    return _three(pool, index, 9, 2), _three(pool, index, 10, 2)


@scalar
def _three(pool: MeshPool, index: int, first: int, step: int) -> Vec:
    x, y = pool.attributes[index, first], pool.attributes[index, first + step]
    return np.float64(x), np.float64(y), np.float64(pool.attributes[index, first + 2 * step])


@scalar
def _corner(pool: MeshPool, row: int, index: int) -> Vec:
    x, y, z = pool.corners[row, index], pool.corners[row + 1, index], pool.corners[row + 2, index]
    return np.float64(x), np.float64(y), np.float64(z)


@cache
def unit_cube() -> Mesh:
    triangles = []
    for axis, side in product(range(3), (-1, 1)):
        face = np.roll([(side, -1, -1), (side, 1, -1), (side, 1, 1), (side, -1, 1)], axis, 1)
        corners = face[::side] / 2  # reversed on the low side, to face outward
        triangles += [corners[[0, 1, 2]], corners[[0, 2, 3]]]
    cube = flat(np.array(triangles))
    x, y, z = (cube.corners + 0.5).transpose(2, 0, 1) / 4
    # Where the renderer puts the faces on a texture: -X, +X, -Y, +Y, -Z, +Z.
    us = 0.5 + y, 0.25 - z, 0.25 + x, x, 0.5 - x, 0.75 + x
    vs = z, 0.5 - y, 0.5 - z, z, 0.25 - y, 0.25 - y
    for index in range(len(triangles)):
        cube.uvs[index] = np.column_stack([us[index // 2][index], vs[index // 2][index]])
    return from_triangles(cube)


@cache
def plane() -> Mesh:
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * _PLANE_SIDE / 2
    square = flat(corners[[[0, 1, 2], [0, 2, 3]]])
    square.uvs[:] = square.corners[..., [1, 0]] * (-0.5, 0.5)  # a texture covers 2 m
    return replace(from_triangles(square), texture=textures.CHEQUER)


def pooled(meshes: Sequence[Mesh]) -> tuple[MeshPool, dict[Mesh, int]]:
    """One pool, and the root node of each mesh in it."""
    no_triangles = np.empty((9, 0), np.float32), np.empty((0, 15), np.float32)
    parts = [MeshPool(np.empty((0, 6)), np.empty((0, 3), np.int64), *no_triangles)]
    roots, nodes, triangles = {}, 0, 0
    for mesh in meshes:
        spans = mesh.tree.spans.copy()
        spans[:, bvh.FIRST] += triangles
        spans[spans[:, bvh.CHILD] > 0, bvh.CHILD] += nodes
        parts.append(mesh.tree._replace(spans=spans))
        roots[mesh] = nodes
        nodes, triangles = nodes + len(spans), triangles + mesh.tree.corners.shape[1]
    aabbs, all_spans, corners, attributes = zip(*parts)
    pool = MeshPool(
        np.vstack(aabbs), np.vstack(all_spans), np.hstack(corners), np.vstack(attributes)
    )
    return pool, roots
