"""Triangle meshes with their BVHs, each built once, and pooled so that one kernel sees them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import bvh
from sightbullet.geometry.cache import BoundedCache
from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.vectors import Floats, Ints, Singles, Vec
from sightbullet.limits import MAX_CACHED_TRIANGLES
from sightbullet.visuals import files
from sightbullet.visuals.formats.triangles import Triangles, flat

_PLANE_SIDE = 256  # metres, as the renderer draws it
_LEAF_SIZE = 8


class Pool(NamedTuple):
    """The nodes of several BVHs (see `geometry.bvh`), whose spans index the triangles.

    `corners` (9, n) has a row for each coordinate, so that a loop over triangles vectorises.
    """

    aabbs: Floats
    spans: Ints
    corners: Singles


@dataclass(frozen=True, eq=False)
class Mesh:
    tree: Pool
    is_two_sided: bool = False
    file: files.Version | None = None


# The constant stands for the cost of an entry, so that tiny meshes are bounded too.
_meshes: BoundedCache[Mesh] = BoundedCache(
    MAX_CACHED_TRIANGLES, lambda mesh: mesh.tree.corners.shape[1] + 100
)


def from_triangles(
    triangles: Triangles, is_two_sided: bool = False, file: files.Version | None = None
) -> Mesh:
    corners = triangles.corners.astype(np.float32)
    a, b, c = corners.transpose(1, 0, 2)
    boxes = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    aabbs, spans, order = bvh.build(boxes.astype(np.float64), _LEAF_SIZE)
    # Copied, since the builder's arrays have room for more nodes than it used.
    tree = Pool(aabbs.copy(), spans.copy(), corners.reshape(-1, 9)[order].T.copy())
    return Mesh(tree, is_two_sided, file)


def versions_of(path: str) -> list[Mesh]:
    """A file's mesh as it is now. Then as it first was, which the engine's cache may hold."""
    file = files.settled_version_of(path)
    now = _meshes.get(file, lambda: from_triangles(files.read_triangles(Path(path)), file=file))
    return [now, _meshes.get(path, lambda: now)] if files.may_change(file) else [now]


def distinct(meshes: Sequence[Mesh]) -> list[Mesh]:
    """Without those whose triangles are an earlier one's."""
    kept: list[Mesh] = []
    for mesh in dict.fromkeys(meshes):
        if not any(np.array_equal(mesh.tree.corners, other.tree.corners) for other in kept):
            kept.append(mesh)
    return kept


@scalar
def triangle_at(pool: Pool, index: int) -> tuple[Vec, Vec, Vec]:
    return _corner(pool, 0, index), _corner(pool, 3, index), _corner(pool, 6, index)


@scalar
def _corner(pool: Pool, row: int, index: int) -> Vec:
    x, y, z = pool.corners[row, index], pool.corners[row + 1, index], pool.corners[row + 2, index]
    return np.float64(x), np.float64(y), np.float64(z)


@cache
def unit_cube() -> Mesh:
    triangles = []
    for axis, side in product(range(3), (-1, 1)):
        face = np.roll([(side, -1, -1), (side, 1, -1), (side, 1, 1), (side, -1, 1)], axis, 1)
        corners = face[::side] / 2  # reversed on the low side, to face outward
        triangles += [corners[[0, 1, 2]], corners[[0, 2, 3]]]
    return from_triangles(flat(np.array(triangles)))


@cache
def plane() -> Mesh:
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * _PLANE_SIDE / 2
    return from_triangles(flat(corners[[[0, 1, 2], [0, 2, 3]]]))


def pooled(meshes: Sequence[Mesh]) -> tuple[Pool, dict[Mesh, int]]:
    """One pool, and the root node of each mesh in it."""
    parts = [Pool(np.empty((0, 6)), np.empty((0, 3), np.int64), np.empty((9, 0), np.float32))]
    roots, nodes, triangles = {}, 0, 0
    for mesh in meshes:
        spans = mesh.tree.spans.copy()
        spans[:, bvh.FIRST] += triangles
        spans[spans[:, bvh.CHILD] > 0, bvh.CHILD] += nodes
        parts.append(mesh.tree._replace(spans=spans))
        roots[mesh] = nodes
        nodes, triangles = nodes + len(spans), triangles + mesh.tree.corners.shape[1]
    aabbs, all_spans, corners = zip(*parts)
    return Pool(np.vstack(aabbs), np.vstack(all_spans), np.hstack(corners)), roots
