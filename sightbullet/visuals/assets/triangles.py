"""The triangle list that every mesh reader returns, and the helpers that the readers share."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.support.arrays import Floats

_LEADING_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DEFAULT_TEXTURE_COORDINATE = 0.5  # PyBullet's u and v for a vertex that has no texture coordinates


class Triangles(NamedTuple):
    """An unindexed list of triangles, in which each triangle has its own three corners."""

    corners: Floats  # (n, 3, 3): positions, counter-clockwise as seen from the front
    normals: Floats  # (n, 3, 3): the normal at each corner, not necessarily of unit length
    uvs: Floats  # (n, 3, 2): the texture coordinates at each corner
    # The names of texture files. The first file that exists is applied to the whole mesh.
    texture_names: tuple[str, ...] = ()


def flat_shaded(corners: Floats) -> Triangles:
    """Return flat-shaded triangles, with face normals and the default texture coordinates."""
    with np.errstate(invalid="ignore", over="ignore"):
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    uvs = np.full((len(corners), 3, 2), _DEFAULT_TEXTURE_COORDINATE)
    return Triangles(corners, normals[:, None].repeat(3, axis=1), uvs)


def fan_triangulation(polygon_sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    """Split polygons into triangle fans, and return the triangles' corner indices (n, 3).

    `polygon_sizes` holds each polygon's number of corners. The indices refer to one list that holds
    the corners of all the polygons in order.
    """
    corner_counts = np.asarray(polygon_sizes, np.int64)
    triangle_counts = np.maximum(corner_counts - 2, 0)
    first_corners = np.repeat(corner_counts.cumsum() - corner_counts, triangle_counts)
    fan_starts = np.repeat(triangle_counts.cumsum() - triangle_counts, triangle_counts)
    index_in_fan = np.arange(triangle_counts.sum()) - fan_starts
    second_corners = first_corners + 1 + index_in_fan
    return np.column_stack([first_corners, second_corners, second_corners + 1])


def parse_floats(words: Sequence[str]) -> Floats:
    """Parse numbers as leniently as C's `atof`, which ignores whatever follows the number.

    So the "-1.#IND00" that some exporters write is read as -1, and a word with no number as 0.
    """
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        matches = map(_LEADING_NUMBER_PATTERN.match, words)
        return np.array([float(match[0]) if match else 0.0 for match in matches])
