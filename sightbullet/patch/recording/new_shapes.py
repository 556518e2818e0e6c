"""Records the calls that create visual shapes, collision shapes and textures."""

from typing import Any

import numpy as np

from sightbullet.engine import bodies
from sightbullet.geometry.vectors import IDENTITY, ORIGIN
from sightbullet.patch.recording.client import RecordedClient
from sightbullet.patch.sources import Heightfield, PlaneNormal, VertexMesh
from sightbullet.patch.tiny_renderer import shapes
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets import textures

_UPWARD_PLANE = PlaneNormal((0.0, 0.0, 1.0))


def record_texture(client: RecordedClient, arguments: dict[str, Any], texture_id: int) -> None:
    client.textures[texture_id] = client.files.texture(arguments["textureFilename"])


def record_visual_shape(client: RecordedClient, arguments: dict[str, Any], shape_id: int) -> None:
    """Record a call of `createVisualShape`, which ignores any normal given for a plane."""
    if arguments["shapeType"] == bodies.PLANE:
        client.visual_shapes[shape_id] = _UPWARD_PLANE
    elif arguments["shapeType"] == bodies.MESH and "fileName" in arguments:
        client.files.note_opened(arguments["fileName"])
    elif arguments["shapeType"] == bodies.MESH:
        client.visual_shapes[shape_id] = VertexMesh(arguments)


def record_collision_shape(
    client: RecordedClient, arguments: dict[str, Any], shape_id: int
) -> None:
    """Record a call of `createCollisionShape`. A link with no visual shape draws its collider."""
    old_source = client.collision_shapes.pop(shape_id, None)  # PyBullet reuses these ids.
    if arguments["shapeType"] == bodies.PLANE:
        x, y, z = map(float, arguments.get("planeNormal", _UPWARD_PLANE.normal))
        client.collision_shapes[shape_id] = PlaneNormal((x, y, z))
    elif arguments["shapeType"] == bodies.MESH and "fileName" in arguments:
        client.files.note_opened(arguments["fileName"])
    elif arguments["shapeType"] == bodies.MESH:
        # PyBullet's renderer draws nothing for a collider that is made from vertices.
        client.collision_shapes[shape_id] = VertexMesh({})
    elif arguments["shapeType"] == bodies.HEIGHTFIELD:
        heights = _read_heights(client, arguments)
        is_replacement = arguments.get("replaceHeightfieldIndex", -1) >= 0
        if is_replacement and isinstance(old_source, Heightfield):
            new_source = old_source.with_heights(heights)
            _replace_heightfield(client, old_source, new_source)
        else:
            scale = np.array(arguments.get("meshScale", (1, 1, 1)), float)
            new_source = Heightfield(heights, scale, original=None)
        client.collision_shapes[shape_id] = new_source


def record_visual_shape_array(
    client: RecordedClient, arguments: dict[str, Any], shape_id: int
) -> None:
    _note_opened_files(client, arguments)
    client.visual_shapes[shape_id] = _UPWARD_PLANE  # This applies only to a plane among the shapes.


def record_collision_shape_array(
    client: RecordedClient, arguments: dict[str, Any], shape_id: int
) -> None:
    """Record a compound collider. The normals of any planes in it are left unknown."""
    _note_opened_files(client, arguments)
    client.collision_shapes.pop(shape_id, None)


def _note_opened_files(client: RecordedClient, arguments: dict[str, Any]) -> None:
    for shape_type, name in zip(arguments["shapeTypes"], arguments.get("fileNames", ())):
        if shape_type == bodies.MESH:
            client.files.note_opened(name)


def _replace_heightfield(client: RecordedClient, old: Heightfield, new: Heightfield) -> None:
    """Give the new heights to every visual shape that has the old ones."""
    users = [
        (body_id, body, shape)
        for body_id, body in client.bodies.items()
        for shape in body.shapes
        if shape.source is old
    ]
    for body_id, body, shape in users:
        is_at_base_origin = shape.row.link < 0 and body.inertial_frame == (ORIGIN, IDENTITY)
        if len(users) > 1 or not is_at_base_origin:
            body.fallback_reason = (
                "a replaced heightfield is shared, is on a link, or has an offset inertial frame"
            )
        if shapes.shows_new_heights(new):
            shape.outdated_source = None
        else:
            shape.outdated_source = shape.outdated_source or old
        shape.source = new
        client.put_body(body_id, body)


def _read_heights(client: RecordedClient, arguments: dict[str, Any]) -> Floats:
    """Return a heightfield's (y, x) grid of heights, from a list, a text file or an image file."""
    if "fileName" not in arguments:
        # PyBullet's "rows" count the points along x, and its "columns" count the points along y.
        shape = arguments["numHeightfieldColumns"], arguments["numHeightfieldRows"]
        return np.array(arguments["heightfieldData"], np.float32).astype(float).reshape(shape)
    name = arguments["fileName"]
    contents = client.files.find_and_read(name)
    if contents is None:
        raise FileNotFoundError(name)
    if name.lower().endswith(".txt"):
        # PyBullet's parser splits each line at its commas, and ignores the line's last character.
        lines = (line[:-1].split(b",") for line in contents.splitlines())
        table = np.array([[float(word) for word in line if word.strip()] for line in lines])
        return table.T.reshape(table.shape)  # PyBullet stores the numbers column by column.
    # PyBullet takes the heights from the image's red channel, mirrored from left to right.
    return textures.decode_image(name, contents)[:, ::-1, 0] / 255
