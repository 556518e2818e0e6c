"""The triangles that TinyRenderer gets from a mesh file, which are not always the file's own."""

import codecs
import re
from xml.etree.ElementTree import Element

import numpy as np

from sightbullet.patch.fallback import FallbackError
from sightbullet.patch.sources import MeshFile
from sightbullet.visuals.assets import collada, files, lenient_xml, obj, polygons, stl
from sightbullet.visuals.assets.triangles import Triangles, concatenate

_MAX_OBJ_LINE_BYTES = 1022  # PyBullet cuts a longer line in two.
_LINE_ENDED_BY_RETURN_ALONE = re.compile(rb"\r[^\r\n]")
_COMMENT_AFTER_FACE = re.compile(rb"\n[ \t]*f[^\n#]*#")


def read(file: MeshFile) -> Triangles:
    """Return the triangles that PyBullet draws for a mesh file."""
    readers = {".obj": _read_obj, ".stl": _read_stl, ".dae": _read_collada}
    return files.parse_triangles(file.name, file.contents, readers)


def _read_obj(contents: bytes) -> Triangles:
    """Read an OBJ file, splitting every polygon into a fan even if the polygon is concave."""
    mesh = obj.parse(contents)
    # PyBullet misreads these files in ways that are not worth imitating. Searching the whole text
    # is slow, so the last "#" is found first: most files have comments only at the top.
    if (
        mesh.longest_line > _MAX_OBJ_LINE_BYTES
        or contents.startswith(codecs.BOM_UTF8 + b"v")
        or (b"\r" in contents and _LINE_ENDED_BY_RETURN_ALONE.search(contents))
        or _COMMENT_AFTER_FACE.search(contents, 0, contents.rfind(b"#") + 1)
    ):
        raise FallbackError("PyBullet misreads the lines of an OBJ file. Export that file again")
    return mesh.triangles(polygons.fan_triangulation(mesh.face_sizes))


def _read_stl(contents: bytes) -> Triangles:
    """Read a binary STL file. PyBullet draws nothing for an ASCII file, or for a padded one."""
    return stl.read(contents) if len(contents) == stl.binary_size(contents) else concatenate([])


def _read_collada(contents: bytes) -> Triangles:
    """Read a COLLADA file. PyBullet applies a node's transform to corners, but not to normals."""
    root = lenient_xml.parse(contents)
    if root.find("scene/instance_visual_scene") is None:
        return concatenate([])
    primitives_by_url = {
        collada.url_of(geometry): [
            _read_collada_primitive(primitive, mesh)
            for mesh in geometry.findall("mesh")
            for primitive in mesh.findall("triangles") + mesh.findall("polylist")
        ]
        for geometry in root.iter("geometry")
    }
    placed = collada.placed_primitives(
        root, primitives_by_url, _first_transform_of_each_kind, lambda node: node.findall("node")
    )
    return concatenate(
        [
            triangles._replace(corners=triangles.corners @ matrix[:3, :3].T + matrix[:3, 3])
            for triangles, matrix in placed
        ]
    )


def _read_collada_primitive(primitive: Element, mesh: Element) -> Triangles:
    """Take a primitive's corners three at a time, whatever the sizes of its polygons."""
    corner_count = 3 * int(primitive.get("count", 0))
    corners = collada.read_corners(primitive, mesh)
    if corner_count > len(corners.positions):
        raise ValueError("its polygons have more corners than it lists")
    return corners.triangles(np.arange(corner_count).reshape(-1, 3))


def _first_transform_of_each_kind(node: Element) -> list[Element]:
    """Return a node's first matrix, translation, scale and rotation, always in that order."""
    transforms = (node.find(tag) for tag in collada.TRANSFORM_TAGS)
    return [transform for transform in transforms if transform is not None]
