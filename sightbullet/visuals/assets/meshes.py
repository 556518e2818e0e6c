"""Triangle meshes, each with a bounding volume hierarchy (BVH) that is built once and cached.

The meshes of a scene are concatenated into one `MeshPool`, which Numba code can index.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.engine.bodies import PYBULLET_DATA_FOLDER
from sightbullet.geometry import bvh
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_CACHED_TRIANGLES
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.bounded_cache import BoundedCache
from sightbullet.support.compiled import scalar
from sightbullet.visuals.assets import files, obj, textures
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import Triangles, flat_shaded

DRAWN_PLANE_WIDTH = 256  # metres: PyBullet draws an infinite plane as a square this wide
# Larger leaves mean fewer box tests but more triangle tests.
_MAX_TRIANGLES_PER_BVH_LEAF = 8
# The mesh cache measures its size in triangles. Each mesh counts for this many on top of its real
# triangles, so that the cache cannot hold an enormous number of tiny meshes.
_FIXED_CACHE_COST_PER_MESH = 100
# A texture file of this many bytes takes up as much of the mesh cache's capacity as one triangle.
_TEXTURE_BYTES_PER_UNIT_CACHE_COST = 10

# The columns of `MeshPool.attributes` with the texture coordinates of a triangle's first corner.
_TEXTURE_U_ATTRIBUTE_COLUMN = 9
_TEXTURE_V_ATTRIBUTE_COLUMN = 10


class MeshPool(NamedTuple):
    """The BVH nodes and the triangles of one or more meshes, in flat arrays."""

    aabbs: Floats  # (nodes, 6): each node's bounding box, in its mesh's unscaled frame
    spans: Ints  # (nodes, 3): each node's first triangle, triangle count and first child
    # (9, triangles): x, y and z of the three corners. Each coordinate has a row of its own, so that
    # a loop over triangles can be vectorised.
    corners: Singles
    attributes: Singles  # (triangles, 15): three unit normals, then three texture (u, v) pairs


@dataclass(frozen=True, eq=False)
class TriangleMesh:
    """One triangle mesh with its BVH and its texture. Meshes are compared by identity."""

    arrays: MeshPool  # a pool that holds only this mesh, whose root is node 0
    file_order: Ints  # for each stored triangle, its index in the list that the mesh was built from
    file: files.FileVersion | None = None  # the file that the mesh was read from, if any
    texture_names: tuple[str, ...] = ()  # the texture files that the mesh file names
    texture: Texture | None = None  # the first of the named textures that was found


def _cache_cost(mesh: TriangleMesh) -> int:
    """Return how much of the cache's capacity a mesh and its texture use, counted in triangles."""
    texture_bytes = mesh.texture.file.size if mesh.texture and mesh.texture.file else 0
    triangle_count = len(mesh.arrays.attributes)
    return (
        triangle_count
        + _FIXED_CACHE_COST_PER_MESH
        + texture_bytes // _TEXTURE_BYTES_PER_UNIT_CACHE_COST
    )


# This cache is keyed in three ways:
# - by a mesh file's version, for the mesh without its texture;
# - by the versions of a mesh file and a texture file, for the textured mesh;
# - by a path, for the first mesh that was ever read from that path.
_mesh_cache: BoundedCache[TriangleMesh] = BoundedCache(MAX_CACHED_TRIANGLES, _cache_cost)


def from_triangles(triangles: Triangles, file: files.FileVersion | None = None) -> TriangleMesh:
    """Build a BVH over some triangles, and return a mesh that stores them in the BVH's order."""
    corners = triangles.corners.astype(np.float32)
    a, b, c = corners.transpose(1, 0, 2)
    boxes = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    aabbs, spans, order = bvh.build(boxes.astype(np.float64), _MAX_TRIANGLES_PER_BVH_LEAF)
    attributes = pack_normals_and_uvs(triangles)[order]
    # Copying the node arrays frees the unused capacity that the BVH builder allocated.
    arrays = MeshPool(aabbs.copy(), spans.copy(), pack_corners(corners[order]), attributes)
    return TriangleMesh(arrays, order, file)


def deformed(mesh: TriangleMesh, corners: Floats) -> TriangleMesh:
    """Return a flat-shaded mesh with new corners (n, 3, 3) in file order, and the same texture."""
    triangles = flat_shaded(corners)
    uvs = mesh.arrays.attributes[:, _TEXTURE_U_ATTRIBUTE_COLUMN:]
    triangles.uvs[mesh.file_order] = uvs.reshape(-1, 3, 2)
    return replace(from_triangles(triangles), texture=mesh.texture)


def pack_corners(corners: Floats | Singles) -> Singles:
    """Return triangles' corners in the layout of `MeshPool`, with one column for each triangle."""
    return corners.reshape(-1, 9).T.astype(np.float32, order="C")


def pack_normals_and_uvs(triangles: Triangles) -> Singles:
    """Return each triangle's unit normals and texture coordinates as one row of 15 numbers.

    A normal that cannot be normalised, because it is zero or not finite, is stored as zero.
    """
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("nij,nij->ni", triangles.normals, triangles.normals))
        normals = np.nan_to_num(
            triangles.normals / lengths[..., None], copy=False, posinf=0, neginf=0
        )
        return np.hstack([normals.reshape(-1, 9), triangles.uvs.reshape(-1, 6)], dtype=np.float32)


def load_candidates(path: str) -> list[TriangleMesh]:
    """Return the meshes that PyBullet may have loaded from a path, the likeliest first.

    The first mesh is the file's present contents. If the file can change, the second is what the
    file held when first read, because PyBullet's file cache may still hold those contents. A mesh
    with no triangles is left out.
    """
    file = files.wait_for_stable_version(path)
    current = _mesh_cache.get(file, lambda: _read_mesh(file))
    current = _with_texture_loaded(current, os.path.dirname(path))
    versions = [current]
    if files.may_be_rewritten(file):
        versions.append(_mesh_cache.get(path, lambda: current))
    return [mesh for mesh in versions if len(mesh.file_order)]


def _read_mesh(file: files.FileVersion) -> TriangleMesh:
    """Read a mesh file, with the names of its textures but not the textures themselves."""
    path = Path(file.path)
    contents = files.read_mesh_file(path)
    mesh = from_triangles(files.parse_triangles(file.path, contents), file)
    if path.suffix.lower() != ".obj":
        return mesh

    def read_library(name: str) -> bytes | None:
        library = path.parent / name
        return library.read_bytes() if os.path.isfile(library) else None

    return replace(mesh, texture_names=tuple(obj.texture_names(contents, read_library)))


def _with_texture_loaded(mesh: TriangleMesh, mesh_folder: str) -> TriangleMesh:
    """Return the mesh with the first of its texture files that exists, or unchanged if none does.

    Each name is looked for beside the mesh, in the working directory and in `pybullet_data`.
    """
    for name, folder in product(mesh.texture_names, (mesh_folder, ".", PYBULLET_DATA_FOLDER)):
        path = os.path.realpath(os.path.join(folder, name))
        if os.path.isfile(path):
            texture = textures.from_file(path)
            add_texture = partial(replace, mesh, texture=texture)
            return _mesh_cache.get((mesh.file, texture.file), add_texture)
    return mesh


def without_duplicates(meshes: Sequence[TriangleMesh]) -> list[TriangleMesh]:
    """Return the meshes in order, leaving out any with the same triangles as an earlier mesh."""
    unique: list[TriangleMesh] = []
    for mesh in dict.fromkeys(meshes):
        if not any(np.array_equal(mesh.arrays.corners, other.arrays.corners) for other in unique):
            unique.append(mesh)
    return unique


@scalar
def triangle_at(pool: MeshPool, triangle: int) -> tuple[Vec, Vec, Vec]:
    """Return the three corners of a triangle, in its mesh's unscaled frame."""
    return (
        _corner_position_at(pool, 0, triangle),
        _corner_position_at(pool, 3, triangle),
        _corner_position_at(pool, 6, triangle),
    )


@scalar
def normals_at(pool: MeshPool, triangle: int) -> tuple[Vec, Vec, Vec]:
    """Return the normals at the three corners of a triangle, in its mesh's frame."""
    return (
        _attribute_triple_at(pool, triangle, 0, 1),
        _attribute_triple_at(pool, triangle, 3, 1),
        _attribute_triple_at(pool, triangle, 6, 1),
    )


@scalar
def uvs_at(pool: MeshPool, triangle: int) -> tuple[Vec, Vec]:
    """Return the texture coordinates of a triangle's corners, as (u0, u1, u2) and (v0, v1, v2)."""
    return (
        _attribute_triple_at(pool, triangle, _TEXTURE_U_ATTRIBUTE_COLUMN, 2),
        _attribute_triple_at(pool, triangle, _TEXTURE_V_ATTRIBUTE_COLUMN, 2),
    )


@scalar
def _attribute_triple_at(pool: MeshPool, triangle: int, first_column: int, stride: int) -> Vec:
    return (
        np.float64(pool.attributes[triangle, first_column]),
        np.float64(pool.attributes[triangle, first_column + stride]),
        np.float64(pool.attributes[triangle, first_column + 2 * stride]),
    )


@scalar
def _corner_position_at(pool: MeshPool, x_row: int, triangle: int) -> Vec:
    return (
        np.float64(pool.corners[x_row, triangle]),
        np.float64(pool.corners[x_row + 1, triangle]),
        np.float64(pool.corners[x_row + 2, triangle]),
    )


@cache
def unit_cube_mesh() -> TriangleMesh:
    """Return the centred cube of side 1 that is scaled to make every box shape."""
    return from_triangles(unit_cube_triangles())


def unit_cube_triangles() -> Triangles:
    """Return the triangles of `unit_cube_mesh`."""
    triangles = []
    for axis, side in product(range(3), (-1, 1)):
        face = np.roll([(side, -1, -1), (side, 1, -1), (side, 1, 1), (side, -1, 1)], axis, 1)
        corners = face[::side] / 2  # reverse the order on the -X, -Y and -Z faces, to face outward
        triangles += [corners[[0, 1, 2]], corners[[0, 2, 3]]]
    cube = flat_shaded(np.array(triangles))
    # PyBullet's renderer maps each face on to a region that spans a quarter of the texture's width
    # and height. The faces are in the order -X, +X, -Y, +Y, -Z, +Z.
    x, y, z = (cube.corners + 0.5).transpose(2, 0, 1) / 4
    u_by_face = 0.5 + y, 0.25 - z, 0.25 + x, x, 0.5 - x, 0.75 + x
    v_by_face = z, 0.5 - y, 0.5 - z, z, 0.25 - y, 0.25 - y
    for triangle in range(len(triangles)):
        u, v = u_by_face[triangle // 2], v_by_face[triangle // 2]
        cube.uvs[triangle] = np.column_stack([u[triangle], v[triangle]])
    return cube


@cache
def ground_plane_mesh() -> TriangleMesh:
    """Return the large chequered square at z = 0 that PyBullet draws for an infinite plane."""
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * DRAWN_PLANE_WIDTH / 2
    square = flat_shaded(corners[[[0, 1, 2], [0, 2, 3]]])
    square.uvs[:] = square.corners[..., [1, 0]] * (-0.5, 0.5)  # the texture repeats every 2 m
    return replace(from_triangles(square), texture=textures.CHECKERBOARD)


def build_mesh_pool(meshes: Sequence[TriangleMesh]) -> tuple[MeshPool, dict[TriangleMesh, int]]:
    """Concatenate meshes into one pool, and return it with the index of each mesh's root node."""
    empty_pool = MeshPool(
        np.empty((0, 6)),
        np.empty((0, 3), np.int64),
        np.empty((9, 0), np.float32),
        np.empty((0, 15), np.float32),
    )
    parts = [empty_pool]  # gives the arrays their shapes when there are no meshes
    roots = {}
    node_offset = 0
    triangle_offset = 0
    for mesh in meshes:
        spans = mesh.arrays.spans.copy()
        spans[:, bvh.FIRST] += triangle_offset
        spans[spans[:, bvh.CHILD] > 0, bvh.CHILD] += node_offset  # 0, for no child, stays 0
        parts.append(mesh.arrays._replace(spans=spans))
        roots[mesh] = node_offset
        node_offset += len(spans)
        triangle_offset += mesh.arrays.corners.shape[1]
    aabbs, all_spans, corners, attributes = zip(*parts)
    pool = MeshPool(
        np.vstack(aabbs), np.vstack(all_spans), np.hstack(corners), np.vstack(attributes)
    )
    return pool, roots
