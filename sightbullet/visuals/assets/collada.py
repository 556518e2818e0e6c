"""The reader for COLLADA (.dae) files.

Like PyBullet's renderer, it applies the file's unit of length, and ignores the up axis and the
materials.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.limits import MAX_MESH_INSTANCES, MAX_MESH_TRIANGLES
from sightbullet.support.arrays import Floats, Ints
from sightbullet.visuals.assets import lenient_xml, polygons
from sightbullet.visuals.assets.numbers import parse_floats
from sightbullet.visuals.assets.triangles import DEFAULT_TEXTURE_COORDINATE, Triangles, concatenate

TRANSFORM_TAGS = "matrix", "translate", "scale", "rotate"
_POLYGON_LIST_TAGS = "triangles", "polylist", "polygons", "trifans", "tristrips"


def read(contents: bytes) -> Triangles:
    """Return all the triangles in a COLLADA file's scene, in metres."""
    root = lenient_xml.parse(contents)
    primitives_by_url = {
        url_of(geometry): list(_read_primitives(geometry)) for geometry in root.iter("geometry")
    }
    instances = placed_primitives(root, primitives_by_url, _transforms_of, _child_nodes_of(root))
    return concatenate([_transform_triangles(triangles, matrix) for triangles, matrix in instances])


def url_of(element: Element) -> str:
    """Return the URL, "#id", by which other elements of the file refer to this element."""
    return f"#{element.get('id')}"


def placed_primitives(
    root: Element,
    primitives_by_url: dict[str, list[Triangles]],
    transforms_of: Callable[[Element], list[Element]],
    child_nodes_of: Callable[[Element], list[Element]],
) -> list[tuple[Triangles, Floats]]:
    """Walk the scene graph, and return each primitive in it with its transform (4, 4) to metres.

    The two functions return a node's transform elements, in the order in which they apply, and the
    nodes below that node.
    """
    unit = root.find("asset/unit")
    meters_per_unit = parse_floats("1" if unit is None else unit.get("meter", "1"))[:1].sum() or 1.0
    # Use the scene that the file selects, or else its first scene.
    scenes = list(root.iter("visual_scene"))
    selected_urls = [link.get("url") for link in root.iter("instance_visual_scene")]
    scenes.sort(key=lambda scene: url_of(scene) not in selected_urls)
    stack = [(scene, meters_per_unit * np.eye(4)) for scene in scenes[:1]]
    placed = []
    visited_count = 0  # limited, since a cycle of nodes would make the walk endless
    while stack:
        node, matrix = stack.pop()
        visited_count += 1 + len(node)
        if visited_count > MAX_MESH_INSTANCES:
            raise ValueError(f"its scene has more than {MAX_MESH_INSTANCES:,} parts")
        for transform in transforms_of(node):
            matrix = matrix @ _read_transform(transform)
        for instance in node.findall("instance_geometry"):
            for triangles in primitives_by_url.get(instance.get("url", ""), ()):
                placed.append((triangles, matrix))
        stack += [(child, matrix) for child in reversed(child_nodes_of(node))]
    if sum(len(triangles.corners) for triangles, _ in placed) > MAX_MESH_TRIANGLES:
        raise ValueError(f"it has more than {MAX_MESH_TRIANGLES:,} triangles")
    return placed


def _transforms_of(node: Element) -> list[Element]:
    return [child for child in node if child.tag in TRANSFORM_TAGS]


def _child_nodes_of(root: Element) -> Callable[[Element], list[Element]]:
    """Return a function that lists the nodes inside a node, and those that it refers to by URL."""
    nodes_by_url = {url_of(node): node for node in root.iter("node")}

    def child_nodes(node: Element) -> list[Element]:
        urls = [link.get("url", "") for link in node.findall("instance_node")]
        return node.findall("node") + [nodes_by_url[url] for url in urls if url in nodes_by_url]

    return child_nodes


def _read_transform(element: Element) -> Floats:
    """Return the matrix (4, 4) of a <matrix>, <translate>, <scale> or <rotate> element."""
    values = read_floats(element)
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
    """Apply a 4 x 4 matrix to the triangles' corners and normals."""
    linear = matrix[:3, :3]
    x_axis, y_axis, z_axis = linear.T
    # Normals transform by the cofactor matrix. Unlike the inverse, that matrix always exists.
    cofactors = np.cross([y_axis, z_axis, x_axis], [z_axis, x_axis, y_axis])
    corners = triangles.corners @ linear.T + matrix[:3, 3]
    normals = triangles.normals @ cofactors
    if np.linalg.det(linear) < 0:
        # Mirroring turns the mesh inside out, so reverse the winding and the normals.
        return Triangles(corners[:, ::-1], -normals[:, ::-1], triangles.uvs)
    return Triangles(corners, normals, triangles.uvs)


def _read_primitives(geometry: Element) -> Iterator[Triangles]:
    """Yield the triangles of each primitive, such as <triangles> or <polylist>, in a <geometry>."""
    for mesh in geometry.findall("mesh"):
        for primitive in mesh:
            if primitive.tag in _POLYGON_LIST_TAGS:
                corners = read_corners(primitive, mesh)
                if len(corners.positions):
                    yield corners.triangles(_triangulate(primitive, corners))


class PrimitiveCorners(NamedTuple):
    """The corners of all the polygons in one primitive, in the file's order."""

    positions: Floats  # (corners, 3)
    normals: Floats  # (corners, 3); zero for a corner that has no normal
    counts: list[int]  # the number of corners in each of the primitive's <p> elements

    def triangles(self, corner_triples: Ints) -> Triangles:
        """Return the triangles that join the given corners (triangles, 3)."""
        uvs = np.full((len(corner_triples), 3, 2), DEFAULT_TEXTURE_COORDINATE)
        return Triangles(self.positions[corner_triples], self.normals[corner_triples], uvs)


def read_corners(primitive: Element, mesh: Element) -> PrimitiveCorners:
    """Return the corners that a primitive lists.

    Each corner has several indices in a <p> element. The offset of each <input> (position, normal
    and so on) selects one of them.
    """
    index_lists = [read_floats(p).astype(np.int64) for p in primitive.findall("p")]
    if not sum(map(len, index_lists)):
        return PrimitiveCorners(np.empty((0, 3)), np.empty((0, 3)), [])
    sources = {url_of(source): source for source in mesh.findall("source")}
    input_tags = primitive.findall("input")
    inputs = {tag.get("semantic"): tag for tag in input_tags}
    offsets = {semantic: int(tag.get("offset", 0)) for semantic, tag in inputs.items()}
    indices_per_corner = 1 + max(int(tag.get("offset", 0)) for tag in input_tags)
    indices = np.concatenate(index_lists).reshape(-1, indices_per_corner)
    # The inputs under <vertices>, which include the positions, all use the VERTEX input's index.
    for tag in mesh.findall("vertices/input"):
        inputs[tag.get("semantic")] = tag
        offsets[tag.get("semantic")] = offsets["VERTEX"]
    positions = _read_positions_or_normals(sources[inputs["POSITION"].get("source", "")])
    corner_normals = np.zeros((len(indices), 3))
    normals_url = inputs["NORMAL"].get("source", "") if "NORMAL" in inputs else ""
    if normals_url in sources:
        normals = _read_positions_or_normals(sources[normals_url])
        normal_indices = indices[:, offsets["NORMAL"]]
        is_valid = (normal_indices >= 0) & (normal_indices < len(normals))
        corner_normals[is_valid] = normals[normal_indices[is_valid]]
    counts = [len(index_list) // indices_per_corner for index_list in index_lists]
    return PrimitiveCorners(positions[indices[:, offsets["POSITION"]]], corner_normals, counts)


def _triangulate(primitive: Element, corners: PrimitiveCorners) -> Ints:
    """Return a primitive's triangles (n, 3), as indices into the list of all its corners."""
    if primitive.tag == "polygons":
        return polygons.triangulate(corners.positions, corners.counts)
    if primitive.tag == "trifans":
        return polygons.fan_triangulation(corners.counts)
    if primitive.tag == "tristrips":
        # Each triangle of a strip is three consecutive corners, and every second one is flipped.
        first, middle, last = polygons.fan_triangulation(corners.counts).T
        is_odd = (last - first) % 2
        return np.column_stack([middle - 1 + is_odd, middle - is_odd, last])
    vcount = primitive.find("vcount")
    if primitive.tag == "polylist" and vcount is not None:
        polygon_sizes = read_floats(vcount)
        if not (polygon_sizes.min() >= 0 and polygon_sizes.sum() <= sum(corners.counts)):
            raise ValueError("its polygons have more corners than it lists")
        return polygons.triangulate(corners.positions, polygon_sizes.astype(np.int64))
    return np.arange(sum(corners.counts)).reshape(-1, 3)


def _read_positions_or_normals(source: Element) -> Floats:
    """Return the positions or normals (n, 3) that a <source> element holds."""
    accessor = source.find("technique_common/accessor")
    stride = 3 if accessor is None else int(accessor.get("stride", 3))
    return read_floats(source.find("float_array")).reshape(-1, max(stride, 3))[:, :3]


def read_floats(element: Element | None) -> Floats:
    """Return the numbers in an element's text, or an empty array if the element is missing."""
    return parse_floats("" if element is None else element.text or "")
