"""The reader for binary and ASCII STL files."""

import re
from pathlib import Path

import numpy as np

from sightbullet.visuals.assets.triangles import Triangles, flat_shaded, parse_floats

_HEADER_BYTES = 84  # the size of a binary file's header, whose last four bytes count the facets
_FACET_DTYPE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def read(path: Path) -> Triangles:
    """Return the triangles of an STL file, or raise ValueError if the file is truncated."""
    data = path.read_bytes()
    facet_count = int.from_bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    # A binary file may begin with "solid", as an ASCII file does. So a file is taken to be binary
    # if it is long enough to hold the facets that a binary header would announce.
    if len(data) >= _HEADER_BYTES + facet_count * _FACET_DTYPE.itemsize:
        facets = np.frombuffer(data, _FACET_DTYPE, facet_count, _HEADER_BYTES)
        with np.errstate(invalid="ignore"):
            triangles = flat_shaded(facets["corners"].astype(np.float64))
            triangles.normals[:] = facets["normal"][:, None]
        return triangles
    text = data.decode("latin-1").lower()
    if "endsolid" not in text:
        raise ValueError("it is cut short")
    vertices = re.findall(r"\bvertex\s+([-+.\d]\S*)\s+(\S+)\s+(\S+)", text)
    return flat_shaded(
        parse_floats([word for vertex in vertices for word in vertex]).reshape(-1, 3, 3)
    )
