"""The reader for binary and ASCII STL files."""

import re

import numpy as np

from sightbullet.visuals.assets.numbers import parse_floats
from sightbullet.visuals.assets.triangles import Triangles, flat_shaded

_HEADER_BYTES = 84  # the size of a binary file's header, whose last four bytes count the facets
_FACET_DTYPE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def read(contents: bytes) -> Triangles:
    """Return the triangles of an STL file, or raise ValueError if the file is truncated."""
    # A binary file may begin with "solid", as an ASCII file does. So a file is taken to be binary
    # if it is long enough to hold the facets that a binary header would announce.
    size = binary_size(contents)
    if len(contents) >= size:
        facets = np.frombuffer(contents[_HEADER_BYTES:size], _FACET_DTYPE)
        with np.errstate(invalid="ignore"):
            triangles = flat_shaded(facets["corners"].astype(np.float64))
            triangles.normals[:] = facets["normal"][:, None]
        return triangles
    text = contents.decode("latin-1").lower()
    if "endsolid" not in text:
        raise ValueError("it is cut short")
    vertices = re.findall(r"\bvertex\s+([-+.\d]\S*\s+\S+\s+\S+)", text)
    return flat_shaded(parse_floats(" ".join(vertices)).reshape(-1, 3, 3))


def binary_size(contents: bytes) -> int:
    """Return the size in bytes that an STL file announces, if it is read as a binary file."""
    facet_count = int.from_bytes(contents[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    return _HEADER_BYTES + facet_count * _FACET_DTYPE.itemsize
