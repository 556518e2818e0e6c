"""COLLADA files. As in the renderer, the unit is applied, and the up axis and materials are not."""

import math
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.limits import MAX_MESH_INSTANCES, MAX_MESH_TRIANGLES
from sightbullet.support.arrays import Floats, Ints
from sightbullet.visuals.assets.triangles import Triangles, fans, flat, numbers


class _LenientParser(HTMLParser):
    """The engine draws files that a strict XML parser refuses, such as one with a bare `&`.

    This one gives tags in lower case, and expands no entities of the file's own.
    """

    def __init__(self) -> None:
        super().__init__()
        self.tree, self.is_complete = TreeBuilder(), False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tree.start(tag, {name: value or "" for name, value in attrs})

    def handle_endtag(self, tag: str) -> None:
        self.is_complete = self.tree.end(tag).tag == "collada"

    def handle_data(self, data: str) -> None:
        self.tree.data(data)


def read(path: Path) -> Triangles:
    parser = _LenientParser()
    parser.feed(path.read_text("latin-1"))
    if not parser.is_complete:
        raise ValueError("it is cut short")
    root = parser.tree.close()
    unit = root.find("asset/unit")
    metres = numbers([unit.get("meter", "1") if unit is not None else "1"])[0] or 1.0
    shapes = {f"#{one.get('id')}": [*_faces(one)] for one in root.iter("geometry")}
    placed = [
        (faces, metres * matrix)
        for url, matrix in _instances(root)
        for faces in shapes.get(url, ())
    ]
    if sum(len(faces.corners) for faces, _ in placed) > MAX_MESH_TRIANGLES:
        raise ValueError(f"it has more than {MAX_MESH_TRIANGLES:,} triangles")
    parts = [flat(np.empty((0, 3, 3))), *(_moved(faces, matrix) for faces, matrix in placed)]
    corners, normals, uvs = (np.concatenate(column) for column in [*zip(*parts)][:3])
    return Triangles(corners, normals, uvs)


def _instances(root: Element) -> Iterator[tuple[str, Floats]]:
    """The URL of each geometry in the scene, and the matrix (4, 4) that places it."""
    named = {f"#{one.get('id')}": one for tag in ("node", "visual_scene") for one in root.iter(tag)}
    chosen = [named.get(one.get("url", "")) for one in root.iter("instance_visual_scene")]
    scenes = [one for one in (*chosen, *root.iter("visual_scene")) if one is not None]
    pending, visits = [(scene, np.eye(4)) for scene in scenes[:1]], 0
    while pending:
        node, matrix = pending.pop()
        visits += 1 + len(node)
        if visits > MAX_MESH_INSTANCES:
            raise ValueError(f"its scene has more than {MAX_MESH_INSTANCES:,} parts")
        for child in node:
            if child.tag in ("matrix", "translate", "scale", "rotate"):
                matrix = matrix @ _transform(child)
        for child in node:
            url = child.get("url", "")
            if child.tag == "instance_geometry":
                yield url, matrix
            elif child.tag == "node" or (child.tag == "instance_node" and url in named):
                pending.append((named.get(url, child), matrix))


def _transform(element: Element) -> Floats:
    values, matrix = _numbers_in(element), np.eye(4)
    if element.tag == "matrix":
        return values.reshape(4, 4)
    if element.tag == "translate":
        matrix[:3, 3] = values
    elif element.tag == "scale":
        matrix[:3, :3] = np.diag(values)
    elif values[:3].any():
        turn = vectors.from_axis_angle(
            vectors.unit(tuple(values[:3].tolist())), math.radians(values[3])
        )
        matrix[:3, :3] = np.transpose(vectors.axes(turn))
    return matrix


def _moved(faces: Triangles, matrix: Floats) -> Triangles:
    """As in the renderer, the normals are not turned. A mirrored part keeps its outside."""
    order = [0, 2, 1] if np.linalg.det(matrix[:3, :3]) < 0 else [0, 1, 2]
    corners = faces.corners @ matrix[:3, :3].T + matrix[:3, 3]
    return Triangles(corners[:, order], faces.normals[:, order], faces.uvs)


def _faces(geometry: Element) -> Iterator[Triangles]:
    for mesh in geometry.findall("mesh"):
        sources = {f"#{one.get('id')}": one for one in mesh.findall("source")}
        for part in mesh:
            lists = [_numbers_in(one).astype(np.int64) for one in part.findall("p")]
            if part.tag not in ("triangles", "polylist", "polygons", "trifans", "tristrips"):
                continue
            if not sum(map(len, lists)):
                continue
            inputs = {one.get("semantic"): one for one in part.findall("input")}
            offsets = {name: int(one.get("offset", 0)) for name, one in inputs.items()}
            stride = 1 + max(int(one.get("offset", 0)) for one in part.findall("input"))
            indices = np.concatenate(lists).reshape(-1, stride)
            indices = indices[_corners_of(part, [len(one) // stride for one in lists])]
            for one in mesh.findall("vertices/input"):
                inputs[one.get("semantic")], offsets[one.get("semantic")] = one, offsets["VERTEX"]
            points = _vectors_in(sources[inputs["POSITION"].get("source", "")])
            found = flat(points[indices[..., offsets["POSITION"]]])
            found.normals[:] = 0
            if "NORMAL" in inputs and (url := inputs["NORMAL"].get("source", "")) in sources:
                normals, wanted = _vectors_in(sources[url]), indices[..., offsets["NORMAL"]]
                exists = (wanted >= 0) & (wanted < len(normals))
                found.normals[exists] = normals[wanted[exists]]
            yield found


def _corners_of(part: Element, lengths: list[int]) -> Ints:
    """(n, 3): the corners of its triangles, among all those of its lists."""
    if part.tag in ("polygons", "trifans"):
        return fans(lengths)
    if part.tag == "tristrips":
        first, middle, last = fans(lengths).T
        is_odd = (last - first) % 2
        return np.column_stack([middle - 1 + is_odd, middle - is_odd, last])
    if (sides := part.find("vcount")) is not None and part.tag == "polylist":
        counts = _numbers_in(sides).astype(np.int64)
        if counts.min() < 0 or counts.sum() > sum(lengths):
            raise ValueError("its polygons have more corners than it lists")
        return fans(counts)
    return np.arange(sum(lengths)).reshape(-1, 3)


def _vectors_in(source: Element) -> Floats:
    accessor = source.find("technique_common/accessor")
    stride = 3 if accessor is None else int(accessor.get("stride", 3))
    return _numbers_in(source.find("float_array")).reshape(-1, max(stride, 3))[:, :3]


def _numbers_in(element: Element | None) -> Floats:
    return numbers(((element is not None and element.text) or "").split())
