"""The reader for Wavefront OBJ files, and for the texture names in their MTL material libraries."""

import codecs
import os
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sightbullet.support.arrays import Bytes, Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.visuals.assets import numbers, polygons
from sightbullet.visuals.assets.triangles import Triangles, flat_shaded

# The kinds of line that are read. The first three are in the order of a corner's "v/vt/vn".
_POSITION, _UV, _NORMAL, _FACE, _OTHER = range(5)
_V, _T, _N, _F, _SLASH, _HASH, _NEWLINE, _RETURN = b"vtnf/#\n\r"
_NO_INDEX = -1

_MATERIAL_OR_GROUP_LINE = re.compile(rb"\n[ \t]*(mtllib|usemtl|g|o)[ \t]+(\S*)")
_FACE_LINE = re.compile(rb"\n[ \t]*f[ \t]")
_MTL_LINE = re.compile(rb"^[ \t]*(newmtl|map_Kd)[ \t]+([^\r\n]*)", re.MULTILINE)


class ObjPolygons(NamedTuple):
    """The geometry of an OBJ file, with its faces not yet split into triangles."""

    positions: Floats  # (n, 3)
    uvs: Floats  # (n, 2)
    normals: Floats  # (n, 3)
    # (corners, 3): for the corners of all the faces, a row in each of the three arrays above
    corner_indices: Ints
    face_sizes: Ints  # each face's number of corners
    longest_line: int  # in bytes, among the lines that were read

    def triangles(self, corner_triples: Ints) -> Triangles:
        """Return the triangles that join the given corners (triangles, 3) of the faces.

        A corner with no texture coordinates gets (0, 0), or (0.5, 0.5) if the file has none at all.
        A triangle is flat-shaded if one of its corners has no normal.
        """
        indices = self.corner_indices.take(corner_triples, axis=0)
        position_rows, uv_rows, normal_rows = indices.transpose(2, 0, 1)
        triangles = flat_shaded(self.positions.take(position_rows, axis=0))
        if len(self.uvs):
            triangles.uvs[:] = self.uvs.take(uv_rows, axis=0, mode="clip")
            triangles.uvs[(uv_rows < 0) | (uv_rows >= len(self.uvs))] = 0
        if len(self.normals):
            has_normals = ((normal_rows >= 0) & (normal_rows < len(self.normals))).all(axis=1)
            triangles.normals[has_normals] = self.normals.take(normal_rows[has_normals], axis=0)
        return triangles


def read(contents: bytes) -> Triangles:
    """Return the triangles of an OBJ file, or raise ValueError if the file is damaged."""
    mesh = parse(contents)
    corners = mesh.positions.take(mesh.corner_indices[:, _POSITION], axis=0)
    return mesh.triangles(polygons.triangulate(corners, mesh.face_sizes))


def parse(contents: bytes) -> ObjPolygons:
    """Return the polygons of an OBJ file, or raise ValueError if the file is damaged."""
    text = np.frombuffer(contents.removeprefix(codecs.BOM_UTF8), np.uint8)
    mesh = ObjPolygons(*_parse_lines(text))
    position_rows = mesh.corner_indices[:, _POSITION]
    if ((position_rows < 0) | (position_rows >= len(mesh.positions))).any():
        raise ValueError("a face refers to a vertex that is not there")
    return mesh


@kernel
def _parse_lines(text: Bytes) -> tuple[Floats, Floats, Floats, Ints, Ints, int]:
    """Return the fields of `ObjPolygons`. A first pass over the text finds the arrays' sizes."""
    counts = np.zeros(_OTHER + 1, np.int64)  # the number of lines of each kind
    corner_count = 0
    end = -1
    while end < len(text):
        kind, start, end = _next_line(text, end + 1)
        counts[kind] += 1
        if kind == _FACE:
            corner_count += numbers.count_words(text, start, _comment_start(text, start, end))

    positions = np.empty((counts[_POSITION], 3))
    uvs = np.empty((counts[_UV], 2))
    normals = np.empty((counts[_NORMAL], 3))
    face_sizes = np.empty(counts[_FACE], np.int64)
    corner_indices = np.empty((corner_count, 3), np.int64)
    counts = np.zeros(_OTHER + 1, np.int64)
    corner_count = 0
    longest_line = 0
    end = -1
    while end < len(text):
        line_start = end + 1
        kind, start, end = _next_line(text, line_start)
        if kind == _POSITION:
            _read_row(text, start, end, positions, counts[kind])
        elif kind == _UV:
            _read_row(text, start, end, uvs, counts[kind])
        elif kind == _NORMAL:
            _read_row(text, start, end, normals, counts[kind])
        elif kind == _FACE:
            size = _read_face(text, start, end, counts, corner_indices, corner_count)
            face_sizes[counts[kind]] = size
            corner_count += size
        if kind != _OTHER:
            longest_line = max(longest_line, end - line_start)
        counts[kind] += 1
    return positions, uvs, normals, corner_indices, face_sizes, longest_line


@subroutine
def _next_line(text: Bytes, line_start: int) -> tuple[int, int, int]:
    """Return the kind of a line, the position after the line's keyword, and the line's end."""
    end = line_start
    while end < len(text) and text[end] != _NEWLINE and text[end] != _RETURN:
        end += 1
    start = numbers.skip_blanks(text, line_start, end)
    after_keyword = numbers.skip_word(text, start, end)
    length = after_keyword - start
    kind = _OTHER
    if length == 1 and text[start] == _V:
        kind = _POSITION
    elif length == 1 and text[start] == _F:
        kind = _FACE
    elif length == 2 and text[start] == _V and text[start + 1] == _T:
        kind = _UV
    elif length == 2 and text[start] == _V and text[start + 1] == _N:
        kind = _NORMAL
    return kind, after_keyword, end


@scalar
def _comment_start(text: Bytes, position: int, end: int) -> int:
    """Return where the comment at the end of a line starts, or `end` if there is no comment."""
    while position < end and text[position] != _HASH:
        position += 1
    return position


@subroutine
def _read_row(text: Bytes, position: int, end: int, table: Floats, row: int) -> None:
    """Fill a row of `table` with the numbers on a line. A missing number is read as 0."""
    for column in range(table.shape[1]):
        table[row, column], position = numbers.read_float(text, position, end)


@subroutine
def _read_face(
    text: Bytes, position: int, end: int, counts: Ints, corner_indices: Ints, first_corner: int
) -> int:
    """Store the corners of a face, such as "7 7/2 7//3 7/2/3", and return how many there are.

    In the file, a positive index counts from 1. A negative index counts back from the latest
    position, texture coordinate or normal, and `counts` holds how many of each came before.
    """
    end = _comment_start(text, position, end)
    corner = first_corner
    position = numbers.skip_blanks(text, position, end)
    while position < end:
        word_end = numbers.skip_word(text, position, end)
        for kind in range(3):
            index, position = numbers.read_integer(text, position, word_end)
            corner_indices[corner, kind] = counts[kind] + index if index < 0 else index - 1
            if position < word_end and text[position] == _SLASH:
                position += 1
        if position < word_end:  # The word is not of the form v/vt/vn, so the file is refused.
            corner_indices[corner, _POSITION] = _NO_INDEX
        corner += 1
        position = numbers.skip_blanks(text, word_end, end)
    return corner - first_corner


def texture_names(contents: bytes, read_library: Callable[[str], bytes | None]) -> list[str]:
    """Return the names of the texture files that an OBJ file uses, in PyBullet's order.

    `read_library` returns the contents of the named MTL file, or None if there is no such file.
    As in PyBullet, only the last material of each group of faces counts, a material's name ends at
    its first space, and the first material with a name is the one that is used.
    """
    if b"mtllib" not in contents:
        return []
    text = b"\n" + contents + b"\ng "  # The added line closes the last group.
    texture_by_material: dict[bytes, bytes] = {}
    names = []
    texture = b""
    group_start = 0
    for line in _MATERIAL_OR_GROUP_LINE.finditer(text):
        keyword, argument = line.groups()
        if keyword == b"mtllib":
            library = read_library(os.fsdecode(argument)) or b""
            texture_by_material = _read_material_textures(library) | texture_by_material
        elif keyword == b"usemtl":
            texture = texture_by_material.get(argument, b"")
        else:
            if texture and _FACE_LINE.search(text, group_start, line.start()):
                names.append(os.fsdecode(texture))
            group_start = line.end()
    return list(dict.fromkeys(names))


def _read_material_textures(library: bytes) -> dict[bytes, bytes]:
    """Return the texture file name of each material in an MTL file, empty if it has no texture."""
    materials = [(b"", b"")]
    for keyword, argument in _MTL_LINE.findall(library):
        if keyword == b"newmtl":
            materials.append((b"".join(argument.split()[:1]), b""))
        else:
            materials[-1] = materials[-1][0], argument.strip()
    return dict(reversed(materials))
