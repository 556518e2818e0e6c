"""STL files, binary and ASCII."""

import re
from pathlib import Path

import numpy as np

from sightbullet.visuals.assets.triangles import Triangles, flat, numbers

_HEADER = 84  # bytes, of which the last four count the facets
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def read(path: Path) -> Triangles:
    data = path.read_bytes()
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    # A binary file may begin with "solid" too, so only its length tells.
    if len(data) >= _HEADER + count * _FACET.itemsize:
        facets = np.frombuffer(data, _FACET, count, _HEADER)
        with np.errstate(invalid="ignore"):
            found = flat(facets["corners"].astype(np.float64))
            found.normals[:] = facets["normal"][:, None]
        return found
    text = data.decode("latin-1").lower()
    if "endsolid" not in text:
        raise ValueError("it is cut short")
    vertices = re.findall(r"\bvertex\s+([-+.\d]\S*)\s+(\S+)\s+(\S+)", text)
    return flat(numbers([word for vertex in vertices for word in vertex]).reshape(-1, 3, 3))
