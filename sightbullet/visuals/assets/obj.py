"""Wavefront OBJ files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sightbullet.support.arrays import Floats, Ints
from sightbullet.visuals.assets.triangles import Triangles, fans, flat, numbers

_WIDTHS = {"v": 3, "vt": 2, "vn": 3}  # in the order in which a face's corner refers to them
_PADDING = ["0"] * 3


def read(path: Path) -> Triangles:
    values: dict[str, list[str]] = {kind: [] for kind in _WIDTHS}
    v, vt, vn = values.values()
    faces, sides = [], []
    listed: list[int] = []  # how many values of each kind come before each face
    libraries, materials = [], [""]  # the engine takes the last material of each group
    for line in _lines(path):
        words = line.split()
        kind = words.pop(0) if words else ""
        if width := _WIDTHS.get(kind):
            values[kind] += words if len(words) == width else (words + _PADDING)[:width]
        elif kind == "f":
            corners = line.partition("#")[0].split()[1:] if "#" in line else words
            faces.append(" ".join(corners))
            sides.append(len(corners))
            listed += len(v), len(vt), len(vn)
        elif kind == "mtllib":
            libraries += words[:1]
        elif kind == "usemtl" and words:
            materials[-1] = words[0]
        elif kind in ("g", "o") and faces:
            materials.append(materials[-1])
    before = np.repeat(np.array(listed, np.int64).reshape(-1, 3) // (3, 2, 3), sides, axis=0)
    written = _indices(" ".join(filter(None, faces)))
    indices = np.where(written < 0, before + written, written - 1)[fans(sides)]
    tables = [numbers(values[kind]).reshape(-1, width) for kind, width in _WIDTHS.items()]
    images = dict(pair for name in libraries for pair in _textures(path.parent / name))
    textures = tuple(dict.fromkeys(images[name] for name in materials if name in images))
    return _triangles(indices, *tables)._replace(textures=textures)


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from file


def _indices(corners: str) -> Ints:
    """(n, 3) for words such as 7, 7/2, 7//3 and 7/2/3. An index that is left out is 0."""
    if not corners:
        return np.empty((0, 3), np.int64)
    text = f"{corners} ".replace("//", "/0/").replace("/ ", "/0 ")
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8)
    separators = codes[(codes == ord("/")) | (codes == ord(" "))]
    counts = np.diff(np.flatnonzero(separators == ord(" ")), prepend=-1)
    fields = np.fromiter(map(int, text.replace("/", " ").split()), np.int64)
    if counts.max() > 3 or len(fields) != len(separators):
        raise ValueError("a face has a corner that is not of the form v/vt/vn")
    indices = np.zeros((len(counts), 3), np.int64)
    indices[np.arange(3) < counts[:, None]] = fields
    return indices


def _triangles(indices: Ints, points: Floats, uvs: Floats, normals: Floats) -> Triangles:
    """`indices` (n, 3, 3) count from 0. Only a missing vertex is a fault."""
    exists = (indices >= 0) & (indices < (len(points), len(uvs), len(normals)))
    if not exists[..., 0].all():
        raise ValueError("a face refers to a vertex that is not there")
    found = flat(points[indices[..., 0]])
    if len(uvs):
        has_uv = exists[..., 1]
        found.uvs[:] = 0
        found.uvs[has_uv] = uvs[indices[..., 1][has_uv]]
    is_smooth = exists[..., 2].all(axis=1)
    found.normals[is_smooth] = normals[indices[is_smooth, :, 2]]
    return found


def _textures(library: Path) -> Iterator[tuple[str, str]]:
    """Each material's name and its diffuse map. A library that is missing has none."""
    material = ""
    for line in _lines(library) if library.is_file() else ():
        kind, rest, *_ = [*line.split(maxsplit=1), "", ""]
        if kind == "newmtl" and rest:
            material = rest.split()[0]
        elif kind == "map_Kd":
            yield material, rest.strip()
