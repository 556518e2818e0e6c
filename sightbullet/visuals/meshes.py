"""Triangle meshes with their BVHs, each built once, and pooled so that one kernel sees them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import bvh
from sightbullet.geometry.cache import BoundedCache
from sightbullet.geometry.vectors import Floats, Singles
from sightbullet.limits import MAX_CACHED_TRIANGLES
from sightbullet.visuals import files

_PLANE_SIDE = 256  # metres, as the renderer draws it


class Pool(NamedTuple):
    """The nodes of several BVHs (see `geometry.bvh`), whose leaves index `triangles` (n, 9).

    It is in single precision, as tracing is bound by the speed of memory.
    """

    aabbs: Singles
    spans: NDArray[np.int32]
    triangles: Singles


@dataclass(frozen=True, eq=False)
class Mesh:
    tree: Pool
    is_two_sided: bool = False


# The constant stands for the cost of an entry, so that tiny meshes are bounded too.
_meshes: BoundedCache[Mesh] = BoundedCache(
    MAX_CACHED_TRIANGLES, lambda mesh: len(mesh.tree.triangles) + 100
)


def from_triangles(triangles: Floats, is_two_sided: bool = False) -> Mesh:
    corners = triangles.astype(np.float32)
    a, b, c = corners[:, :3], corners[:, 3:6], corners[:, 6:]
    lows, highs = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    # Rounded outward, so that a ray along the edge of a flat box still meets it.
    boxes = np.hstack([np.nextafter(lows, -np.inf), np.nextafter(highs, np.inf)])
    aabbs, spans, order = bvh.build(boxes.astype(np.float64), leaf_size=4)
    return Mesh(
        Pool(aabbs.astype(np.float32), spans.astype(np.int32), corners[order]), is_two_sided
    )


def from_file(path: Path) -> Mesh:
    status = path.stat()
    version = path, status.st_mtime_ns, status.st_size
    return _meshes.get(version, lambda: from_triangles(files.read_triangles(path)))


@cache
def unit_cube() -> Mesh:
    triangles = []
    for axis, side in product(range(3), (-1, 1)):
        face = np.roll([(side, -1, -1), (side, 1, -1), (side, 1, 1), (side, -1, 1)], axis, 1)
        corners = face[::side] / 2  # reversed on the low side, to face outward
        triangles += [corners[[0, 1, 2]], corners[[0, 2, 3]]]
    return from_triangles(np.reshape(triangles, (-1, 9)))


@cache
def plane() -> Mesh:
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * _PLANE_SIDE / 2
    return from_triangles(corners[[0, 1, 2, 0, 2, 3]].reshape(-1, 9))


def pooled(meshes: Sequence[Mesh]) -> tuple[Pool, dict[Mesh, int]]:
    """One pool, and the root node of each mesh in it."""
    parts = [Pool(np.empty((0, 6), "f4"), np.empty((0, 2), "i4"), np.empty((0, 9), "f4"))]
    roots, nodes, triangles = {}, 0, 0
    for mesh in meshes:
        spans = mesh.tree.spans.copy()
        spans[:, 0] += np.where(spans[:, 1] == bvh.INTERIOR, nodes, triangles)
        parts.append(mesh.tree._replace(spans=spans))
        roots[mesh] = nodes
        nodes, triangles = nodes + len(spans), triangles + len(mesh.tree.triangles)
    return Pool(*map(np.concatenate, zip(*parts))), roots
