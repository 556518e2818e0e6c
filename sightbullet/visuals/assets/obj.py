"""The reader for Wavefront OBJ files, and for the texture names in their MTL material libraries."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sightbullet.support.arrays import Floats, Ints
from sightbullet.visuals.assets.triangles import (
    Triangles,
    fan_triangulation,
    flat_shaded,
    parse_floats,
)

# How many numbers make up a position (v), a texture coordinate (vt) and a normal (vn). The order
# is that of the indices in a face's corner, "v/vt/vn".
_COORDINATE_COUNT_BY_KEYWORD = {"v": 3, "vt": 2, "vn": 3}
_ZEROS_FOR_MISSING_COORDINATES = [
    "0"
] * 3  # fills in the numbers that are missing from a v, vt or vn line


def read(path: Path) -> Triangles:
    """Return the triangles of an OBJ file, with the names of the textures that the file uses."""
    number_words: dict[str, list[str]] = {keyword: [] for keyword in _COORDINATE_COUNT_BY_KEYWORD}
    position_words, uv_words, normal_words = number_words.values()
    faces = []
    face_sizes = []
    # For each face, the lengths that the three lists of words had when the face was read.
    numbers_before_face: list[int] = []
    material_libraries = []
    group_materials = [""]  # PyBullet keeps only the last material that each group names
    for line in _read_lines(path):
        words = line.split()
        keyword = words.pop(0) if words else ""
        if width := _COORDINATE_COUNT_BY_KEYWORD.get(keyword):
            if len(words) != width:
                words = (words + _ZEROS_FOR_MISSING_COORDINATES)[:width]
            number_words[keyword] += words
        elif keyword == "f":
            corners = line.partition("#")[0].split()[1:] if "#" in line else words
            faces.append(" ".join(corners))
            face_sizes.append(len(corners))
            numbers_before_face += len(position_words), len(uv_words), len(normal_words)
        elif keyword == "mtllib":
            material_libraries += words[:1]
        elif keyword == "usemtl" and words:
            group_materials[-1] = words[0]
        elif keyword in ("g", "o") and faces:
            group_materials.append(group_materials[-1])

    # In the file, a positive index counts from 1, and a negative index counts back from the last
    # position, texture coordinate or normal that came before the face.
    widths = tuple(_COORDINATE_COUNT_BY_KEYWORD.values())
    entries_before_face = np.array(numbers_before_face, np.int64).reshape(-1, 3) // widths
    entries_before_corner = np.repeat(entries_before_face, face_sizes, axis=0)
    file_indices = _parse_corner_indices(" ".join(filter(None, faces)))
    indices = np.where(file_indices < 0, entries_before_corner + file_indices, file_indices - 1)
    triangle_indices = indices[fan_triangulation(face_sizes)]
    positions, uvs, normals = (
        parse_floats(number_words[keyword]).reshape(-1, width)
        for keyword, width in _COORDINATE_COUNT_BY_KEYWORD.items()
    )
    texture_names = _texture_names(path.parent, material_libraries, group_materials)
    triangles = _assemble_triangles(triangle_indices, positions, uvs, normals)
    return triangles._replace(texture_names=texture_names)


def _read_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from file


def _parse_corner_indices(corners: str) -> Ints:
    """Parse face corners such as "7 7/2 7//3 7/2/3" into rows (n, 3) of v, vt and vn indices.

    An index that is left out becomes 0. The whole text is parsed at once with NumPy, for speed.
    """
    if not corners:
        return np.empty((0, 3), np.int64)
    text = f"{corners} ".replace("//", "/0/").replace("/ ", "/0 ")
    characters = np.frombuffer(text.encode(errors="replace"), np.uint8)
    # Each index is now followed by exactly one separator, which is a space at the end of a corner.
    separators = characters[(characters == ord("/")) | (characters == ord(" "))]
    indices_per_corner = np.diff(np.flatnonzero(separators == ord(" ")), prepend=-1)
    values = np.fromiter(map(int, text.replace("/", " ").split()), np.int64)
    if indices_per_corner.max() > 3 or len(values) != len(separators):
        raise ValueError("a face has a corner that is not of the form v/vt/vn")
    indices = np.zeros((len(indices_per_corner), 3), np.int64)
    indices[np.arange(3) < indices_per_corner[:, None]] = values
    return indices


def _assemble_triangles(
    indices: Ints, positions: Floats, uvs: Floats, normals: Floats
) -> Triangles:
    """Look up each corner's position, texture coordinates and normal by its zero-based indices.

    `indices` has the shape (triangles, 3 corners, 3 indices). A missing position is an error. A
    missing texture coordinate gets a default, and a triangle with a missing normal is flat-shaded.
    """
    is_valid = (indices >= 0) & (indices < (len(positions), len(uvs), len(normals)))
    if not is_valid[..., 0].all():
        raise ValueError("a face refers to a vertex that is not there")
    triangles = flat_shaded(positions[indices[..., 0]])
    if len(uvs):
        has_uv = is_valid[..., 1]
        triangles.uvs[:] = 0
        triangles.uvs[has_uv] = uvs[indices[..., 1][has_uv]]
    has_normals = is_valid[..., 2].all(axis=1)
    triangles.normals[has_normals] = normals[indices[has_normals, :, 2]]
    return triangles


def _texture_names(folder: Path, libraries: list[str], materials: list[str]) -> tuple[str, ...]:
    """Return the texture file names of the given materials, in order and without duplicates."""
    texture_by_material: dict[str, str] = {}
    for library in libraries:
        texture_by_material.update(_read_material_texture_names(folder / library))
    names = (texture_by_material[name] for name in materials if name in texture_by_material)
    return tuple(dict.fromkeys(names))


def _read_material_texture_names(library: Path) -> Iterator[tuple[str, str]]:
    """Yield (material name, texture file name) pairs from an MTL file, if that file exists."""
    if not library.is_file():
        return
    material = ""
    for line in _read_lines(library):
        words = line.split(maxsplit=1)
        keyword = words[0] if words else ""
        argument = words[1] if len(words) > 1 else ""
        if keyword == "newmtl" and argument:
            material = argument.split()[0]
        elif keyword == "map_Kd":
            yield material, argument.strip()
