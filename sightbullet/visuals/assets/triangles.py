"""What every reader returns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.support.arrays import Floats

_LEADING_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Triangles(NamedTuple):
    corners: Floats  # (n, 3, 3), counter-clockwise from the front
    normals: Floats  # (n, 3, 3), at the corners, of any length
    uvs: Floats  # (n, 3, 2)
    textures: tuple[str, ...] = ()  # file names; the first that exists covers the whole mesh


def flat(corners: Floats) -> Triangles:
    """With the faces' own normals, and the engine's default texture coordinates."""
    with np.errstate(invalid="ignore", over="ignore"):
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    uvs = np.full((len(corners), 3, 2), 0.5)
    return Triangles(corners, normals[:, None].repeat(3, axis=1), uvs)


def fans(sides: Sequence[int] | np.ndarray) -> np.ndarray:
    """(n, 3): the corners of the triangles of polygons whose corners are listed end to end."""
    counts = np.asarray(sides, np.int64)
    pieces = np.maximum(counts - 2, 0)
    first = np.repeat(counts.cumsum() - counts, pieces)
    second = first + 1 + np.arange(pieces.sum()) - np.repeat(pieces.cumsum() - pieces, pieces)
    return np.column_stack([first, second, second + 1])


def numbers(words: Sequence[str]) -> Floats:
    """As C's `atof` reads them, so that the -1.#IND00 of some exporters is -1."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        found = map(_LEADING_NUMBER.match, words)
        return np.array([float(number[0]) if number else 0.0 for number in found])
