"""The reader for COLLADA (.dae) files.

Like PyBullet's renderer, it applies the file's unit of length, and ignores the up axis and the
materials.
"""

import math
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.limits import MAX_MESH_INSTANCES, MAX_MESH_TRIANGLES
from sightbullet.support.arrays import Floats, Ints
from sightbullet.visuals.assets.triangles import (
    Triangles,
    fan_triangulation,
    flat_shaded,
    parse_floats,
)

_TRANSFORM_TAGS = "matrix", "translate", "scale", "rotate"
_POLYGON_LIST_TAGS = "triangles", "polylist", "polygons", "trifans", "tristrips"


class _LenientXmlParser(HTMLParser):
    """A parser that builds an element tree even from malformed XML, such as XML with a bare `&`.

    PyBullet draws such files, though a strict XML parser refuses them. This parser turns tags into
    lower case, and does not expand entities that the file defines.
    """

    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()
        self.is_complete = False  # whether the last tag to close was the root, <COLLADA>

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.builder.start(tag, {name: value or "" for name, value in attrs})

    def handle_endtag(self, tag: str) -> None:
        self.is_complete = self.builder.end(tag).tag == "collada"

    def handle_data(self, data: str) -> None:
        self.builder.data(data)


def read(path: Path) -> Triangles:
    """Return all the triangles in a COLLADA file's scene, in metres."""
    parser = _LenientXmlParser()
    parser.feed(path.read_text("latin-1"))
    if not parser.is_complete:
        raise ValueError("it is cut short")
    root = parser.builder.close()
    unit = root.find("asset/unit")
    unit_text = "1" if unit is None else unit.get("meter", "1")
    meters_per_unit = parse_floats([unit_text])[0] or 1.0
    primitives_by_url = {
        _url_of(geometry): list(_read_primitives(geometry)) for geometry in root.iter("geometry")
    }
    instances = [
        (triangles, meters_per_unit * matrix)
        for url, matrix in _geometry_urls_and_transforms(root)
        for triangles in primitives_by_url.get(url, ())
    ]
    if sum(len(triangles.corners) for triangles, _ in instances) > MAX_MESH_TRIANGLES:
        raise ValueError(f"it has more than {MAX_MESH_TRIANGLES:,} triangles")
    parts = [flat_shaded(np.empty((0, 3, 3)))]  # `concatenate` needs at least one array
    parts += [_transform_triangles(triangles, matrix) for triangles, matrix in instances]
    return Triangles(
        np.concatenate([part.corners for part in parts]),
        np.concatenate([part.normals for part in parts]),
        np.concatenate([part.uvs for part in parts]),
    )


def _url_of(element: Element) -> str:
    """Return the URL, "#id", by which other elements of the file refer to this element."""
    return f"#{element.get('id')}"


def _geometry_urls_and_transforms(root: Element) -> Iterator[tuple[str, Floats]]:
    """Walk the scene graph, and yield the URL and the transform (4, 4) of each geometry in it."""
    nodes_by_url = {
        _url_of(node): node for tag in ("node", "visual_scene") for node in root.iter(tag)
    }
    # Use the scene that the file selects, or else its first scene.
    scenes = [nodes_by_url.get(link.get("url", "")) for link in root.iter("instance_visual_scene")]
    scenes += root.iter("visual_scene")
    scene = next((scene for scene in scenes if scene is not None), None)
    if scene is None:
        return
    stack = [(scene, np.eye(4))]
    visited_count = 0  # limited, since a cycle of nodes would make the walk endless
    while stack:
        node, matrix = stack.pop()
        visited_count += 1 + len(node)
        if visited_count > MAX_MESH_INSTANCES:
            raise ValueError(f"its scene has more than {MAX_MESH_INSTANCES:,} parts")
        for child in node:
            if child.tag in _TRANSFORM_TAGS:
                matrix = matrix @ _read_transform(child)
        for child in node:
            url = child.get("url", "")
            if child.tag == "instance_geometry":
                yield url, matrix
            elif child.tag == "node" or (child.tag == "instance_node" and url in nodes_by_url):
                stack.append((nodes_by_url.get(url, child), matrix))


def _read_transform(element: Element) -> Floats:
    """Return the matrix (4, 4) of a <matrix>, <translate>, <scale> or <rotate> element."""
    values = _read_floats(element)
    if element.tag == "matrix":
        return values.reshape(4, 4)
    matrix = np.eye(4)
    if element.tag == "translate":
        matrix[:3, 3] = values
    elif element.tag == "scale":
        matrix[:3, :3] = np.diag(values)
    elif values[:3].any():  # a rotation is an axis and an angle in degrees; skip a zero axis
        axis = vectors.unit(tuple(values[:3].tolist()))
        rotation = vectors.from_axis_angle(axis, math.radians(values[3]))
        matrix[:3, :3] = np.transpose(vectors.axes(rotation))
    return matrix


def _transform_triangles(triangles: Triangles, matrix: Floats) -> Triangles:
    """Apply a 4 x 4 matrix to the triangles' corners. As in PyBullet, normals are not rotated."""
    # A mirroring matrix reverses the winding, so swap two corners to keep the front faces outside.
    order = [0, 2, 1] if np.linalg.det(matrix[:3, :3]) < 0 else [0, 1, 2]
    corners = triangles.corners @ matrix[:3, :3].T + matrix[:3, 3]
    return Triangles(corners[:, order], triangles.normals[:, order], triangles.uvs)


def _read_primitives(geometry: Element) -> Iterator[Triangles]:
    """Yield the triangles of each primitive, such as <triangles> or <polylist>, in a <geometry>."""
    for mesh in geometry.findall("mesh"):
        sources = {_url_of(source): source for source in mesh.findall("source")}
        for primitive in mesh:
            if primitive.tag not in _POLYGON_LIST_TAGS:
                continue
            index_lists = [_read_floats(p).astype(np.int64) for p in primitive.findall("p")]
            if sum(map(len, index_lists)):
                yield _read_primitive(primitive, index_lists, mesh, sources)


def _read_primitive(
    primitive: Element, index_lists: list[Ints], mesh: Element, sources: dict[str, Element]
) -> Triangles:
    """Return the triangles of one primitive. A corner that lacks a normal gets a zero normal.

    `index_lists` holds the contents of the primitive's <p> elements. Each corner has several
    indices there, and the offset of each <input> (position, normal and so on) selects one of them.
    """
    input_tags = primitive.findall("input")
    inputs = {tag.get("semantic"): tag for tag in input_tags}
    offsets = {semantic: int(tag.get("offset", 0)) for semantic, tag in inputs.items()}
    indices_per_corner = 1 + max(int(tag.get("offset", 0)) for tag in input_tags)
    indices = np.concatenate(index_lists).reshape(-1, indices_per_corner)
    corner_counts = [len(index_list) // indices_per_corner for index_list in index_lists]
    indices = indices[_triangulate(primitive, corner_counts)]
    # The inputs under <vertices>, which include the positions, all use the VERTEX input's index.
    for tag in mesh.findall("vertices/input"):
        inputs[tag.get("semantic")] = tag
        offsets[tag.get("semantic")] = offsets["VERTEX"]
    positions = _read_positions_or_normals(sources[inputs["POSITION"].get("source", "")])
    triangles = flat_shaded(positions[indices[..., offsets["POSITION"]]])
    triangles.normals[:] = 0
    normals_url = inputs["NORMAL"].get("source", "") if "NORMAL" in inputs else ""
    if normals_url in sources:
        normals = _read_positions_or_normals(sources[normals_url])
        normal_indices = indices[..., offsets["NORMAL"]]
        is_valid = (normal_indices >= 0) & (normal_indices < len(normals))
        triangles.normals[is_valid] = normals[normal_indices[is_valid]]
    return triangles


def _triangulate(primitive: Element, corner_counts: list[int]) -> Ints:
    """Return a primitive's triangles (n, 3), as indices into the list of all its corners.

    `corner_counts` holds the number of corners in each of the primitive's <p> elements.
    """
    if primitive.tag in ("polygons", "trifans"):
        return fan_triangulation(corner_counts)
    if primitive.tag == "tristrips":
        # Each triangle of a strip is three consecutive corners, and every second one is flipped.
        first, middle, last = fan_triangulation(corner_counts).T
        is_odd = (last - first) % 2
        return np.column_stack([middle - 1 + is_odd, middle - is_odd, last])
    vcount = primitive.find("vcount")
    if primitive.tag == "polylist" and vcount is not None:
        polygon_sizes = _read_floats(vcount).astype(np.int64)
        if polygon_sizes.min() < 0 or polygon_sizes.sum() > sum(corner_counts):
            raise ValueError("its polygons have more corners than it lists")
        return fan_triangulation(polygon_sizes)
    return np.arange(sum(corner_counts)).reshape(-1, 3)


def _read_positions_or_normals(source: Element) -> Floats:
    """Return the positions or normals (n, 3) that a <source> element holds."""
    accessor = source.find("technique_common/accessor")
    stride = 3 if accessor is None else int(accessor.get("stride", 3))
    return _read_floats(source.find("float_array")).reshape(-1, max(stride, 3))[:, :3]


def _read_floats(element: Element | None) -> Floats:
    """Return the numbers in an element's text, or an empty array if the element is missing."""
    if element is None or element.text is None:
        return parse_floats([])
    return parse_floats(element.text.split())
