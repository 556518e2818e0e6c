"""The arrays that hold the meshes and the textures of all a client's bodies.

A camera needs no bounding volume hierarchy. Each mesh is only cut into clusters of consecutive
triangles, whose bounding boxes let the rasteriser skip what is off the screen.
"""

import math
import weakref
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import bvh
from sightbullet.support.arrays import Singles
from sightbullet.support.compiled import kernel
from sightbullet.visuals.assets import meshes
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import Triangles

# Smaller clusters skip more triangles, but each cluster costs as much as about 20 triangles.
TRIANGLES_PER_CLUSTER = 256
# A new pool has room for this many times what is in use, so that few pools have to be built.
_GROWTH_FACTOR = 3
_MORTON_BITS_PER_AXIS = 5  # A code then fits in 16 bits, which NumPy sorts in linear time.
_MIN_TRIANGLE_CAPACITY = 4096
_MIN_CLUSTER_CAPACITY = 256


@dataclass(frozen=True, eq=False)
class DrawnMesh:
    """The triangles of one mesh, in the layout of `MeshPool`. Meshes are compared by identity."""

    corners: Singles  # (9, triangles)
    attributes: Singles  # (triangles, 15)

    @staticmethod
    def of(triangles: Triangles) -> "DrawnMesh":
        return DrawnMesh(
            meshes.pack_corners(triangles.corners), meshes.pack_normals_and_uvs(triangles)
        )

    def sorted_by_position(self) -> "DrawnMesh":
        """Return the mesh with nearby triangles next to each other, which makes clusters small."""
        if self.cluster_count <= 1:
            return self
        order = _morton_codes(self.corners).argsort(kind="stable")
        return DrawnMesh(self.corners.take(order, axis=1), self.attributes.take(order, axis=0))

    @property
    def triangle_count(self) -> int:
        return len(self.attributes)

    @property
    def cluster_count(self) -> int:
        return math.ceil(self.triangle_count / TRIANGLES_PER_CLUSTER)


class AssetPool:
    """Meshes and textures, appended to arrays of a fixed size as they are first needed.

    Nothing is removed. When a pool is full, its owner builds a new one from what is still in use.
    """

    def __init__(
        self, used_meshes: Collection[DrawnMesh], used_textures: Collection[Texture]
    ) -> None:
        used_texture_bytes = sum(texture.pixels.size for texture in used_textures)
        triangles = _GROWTH_FACTOR * sum(mesh.triangle_count for mesh in used_meshes)
        clusters = _GROWTH_FACTOR * sum(mesh.cluster_count for mesh in used_meshes)
        triangles += _MIN_TRIANGLE_CAPACITY
        clusters += _MIN_CLUSTER_CAPACITY
        # Each cluster takes the place of a node of a hierarchy.
        self.meshes = MeshPool(
            aabbs=np.empty((clusters, 6)),
            spans=np.empty((clusters, 3), np.int64),
            corners=np.empty((9, triangles), np.float32),
            attributes=np.empty((triangles, 15), np.float32),
        )
        self.texels = np.empty(3 + _GROWTH_FACTOR * used_texture_bytes, np.uint8)
        self.texels[:3] = 255  # The first texel is white, and serves the shapes with no texture.
        self._texel_byte_count = 3
        self._triangle_count = 0
        self._cluster_count = 0
        self._first_clusters: weakref.WeakKeyDictionary[DrawnMesh, int]
        self._first_clusters = weakref.WeakKeyDictionary()
        self._first_texel_bytes: weakref.WeakKeyDictionary[Texture, int]
        self._first_texel_bytes = weakref.WeakKeyDictionary()

    def place_mesh(self, mesh: DrawnMesh) -> int:
        """Return the index of a mesh's first cluster. Raises `PoolFullError` if it has no room."""
        if mesh not in self._first_clusters:
            start, end = self._triangle_count, self._triangle_count + mesh.triangle_count
            clusters = slice(self._cluster_count, self._cluster_count + mesh.cluster_count)
            if end > len(self.meshes.attributes) or clusters.stop > len(self.meshes.spans):
                raise PoolFullError
            firsts = np.arange(start, end, TRIANGLES_PER_CLUSTER)
            self.meshes.spans[clusters, bvh.FIRST] = firsts
            self.meshes.spans[clusters, bvh.COUNT] = np.minimum(end - firsts, TRIANGLES_PER_CLUSTER)
            self.meshes.attributes[start:end] = mesh.attributes
            self._first_clusters[mesh] = clusters.start
            self._triangle_count = end
            self._cluster_count = clusters.stop
            self.move_corners(mesh, mesh.corners)
        return self._first_clusters[mesh]

    def move_corners(self, mesh: DrawnMesh, corners: Singles) -> None:
        """Set the corners (9, triangles) of a mesh that is in the pool."""
        first_cluster = self._first_clusters[mesh]
        _store_corners(self.meshes, first_cluster, first_cluster + mesh.cluster_count, corners)

    def place_texture(self, texture: Texture) -> int:
        """Return where a texture starts in `texels`. Raises `PoolFullError` if it has no room."""
        if texture not in self._first_texel_bytes:
            start, end = self._texel_byte_count, self._texel_byte_count + texture.pixels.size
            if end > len(self.texels):
                raise PoolFullError
            self.texels[start:end] = texture.pixels.ravel()
            self._first_texel_bytes[texture] = start
            self._texel_byte_count = end
        return self._first_texel_bytes[texture]


class PoolFullError(Exception):
    """Raised when an `AssetPool` has no room for another mesh or texture."""


def _morton_codes(corners: Singles) -> NDArray[np.uint16]:
    """Return each triangle's position along a Z-order curve through a grid of cubic cells."""
    centers = corners[0:3] + corners[3:6] + corners[6:9]
    centers -= centers.min(axis=1, keepdims=True)
    cells = (centers / (centers.max() or 1) * (2**_MORTON_BITS_PER_AXIS - 1)).astype(np.uint16)
    codes = np.zeros(centers.shape[1], np.uint16)
    for bit in range(_MORTON_BITS_PER_AXIS):
        for axis in range(3):
            codes |= ((cells[axis] >> bit) & 1) << (3 * bit + axis)
    return codes


@kernel
def _store_corners(pool: MeshPool, first_cluster: int, end_cluster: int, corners: Singles) -> None:
    """Copy a mesh's corners (9, triangles) into its clusters, and find each cluster's box."""
    first_triangle = pool.spans[first_cluster, bvh.FIRST]
    for cluster in range(first_cluster, end_cluster):
        start = pool.spans[cluster, bvh.FIRST]
        end = start + pool.spans[cluster, bvh.COUNT]
        for axis in range(3):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for row in range(axis, 9, 3):
                for triangle in range(start, end):
                    coordinate = corners[row, triangle - first_triangle]
                    pool.corners[row, triangle] = coordinate
                    low = min(low, coordinate)
                    high = max(high, coordinate)
            pool.aabbs[cluster, axis] = low
            pool.aabbs[cluster, axis + 3] = high
