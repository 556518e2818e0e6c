"""The triangle list that every mesh reader returns."""

from typing import NamedTuple

import numpy as np

from sightbullet.limits import MAX_DISTANCE
from sightbullet.support.arrays import Floats

DEFAULT_TEXTURE_COORDINATE = 0.5  # PyBullet's u and v for a vertex that has no texture coordinates


class Triangles(NamedTuple):
    """An unindexed list of triangles, in which each triangle has its own three corners."""

    corners: Floats  # (n, 3, 3): positions, counter-clockwise as seen from the front
    normals: Floats  # (n, 3, 3): the normal at each corner, not necessarily of unit length
    uvs: Floats  # (n, 3, 2): the texture coordinates at each corner


def flat_shaded(corners: Floats) -> Triangles:
    """Return flat-shaded triangles, with face normals and the default texture coordinates."""
    with np.errstate(invalid="ignore", over="ignore"):
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    uvs = np.full((len(corners), 3, 2), DEFAULT_TEXTURE_COORDINATE)
    return Triangles(corners, normals[:, None].repeat(3, axis=1), uvs)


def concatenate(parts: list[Triangles]) -> Triangles:
    """Join several lists of triangles, or none, into one."""
    return Triangles._make(map(np.concatenate, zip(flat_shaded(np.empty((0, 3, 3))), *parts)))


def with_usable_corners(triangles: Triangles) -> Triangles:
    """Leave out each triangle with a corner that is not finite, or is beyond `MAX_DISTANCE`."""
    is_usable = np.abs(triangles.corners) <= MAX_DISTANCE
    if is_usable.all():
        return triangles
    return Triangles._make(array[is_usable.all(axis=(1, 2))] for array in triangles)
