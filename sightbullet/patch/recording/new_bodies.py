"""Records the calls that create bodies."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from sightbullet.engine import bodies, hooks
from sightbullet.engine.bodies import VisualShape
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame
from sightbullet.patch.bodies import RecordedBody, RecordedShape
from sightbullet.patch.recording import model_files
from sightbullet.patch.recording.client import RecordedClient
from sightbullet.patch.sources import Heightfield, PlaneNormal, SoftSurface
from sightbullet.patch.tiny_renderer import shapes

_MAXIMAL_COORDINATES_REASON = (
    "PyBullet does not say where the links of a body in maximal coordinates are. Load that body "
    "without useMaximalCoordinates"
)
_MJCF_LENGTH_TOLERANCE = 1e-5  # Metres by which a `fromto` may differ from the reported length.


def record_multibody(client: RecordedClient, arguments: dict[str, Any], result: Any) -> None:
    """Record a call of `createMultiBody`, which makes several bodies if given `batchPositions`."""
    visual_ids = [
        arguments.get("baseVisualShapeIndex", -1),
        *arguments.get("linkVisualShapeIndices", ()),
    ]
    collision_ids = [
        arguments.get("baseCollisionShapeIndex", -1),
        *arguments.get("linkCollisionShapeIndices", ()),
    ]
    sources_by_link = {}
    order = _links_in_depth_first_order(arguments.get("linkParentIndices", ()))
    for link, argument_index in enumerate(order, start=-1):
        if visual_ids[argument_index] >= 0:
            sources_by_link[link] = client.visual_shapes.get(int(visual_ids[argument_index]))
        else:  # A link without a visual shape is drawn with its collision shape.
            sources_by_link[link] = client.collision_shapes.get(int(collision_ids[argument_index]))
    has_links = len(visual_ids) > 1
    if has_links and max(arguments.get("flags", 0), 0) & hooks.LINK_ORDER_FLAGS:
        sources_by_link = {}  # The links are numbered in another way, so their sources are unknown.

    for body_id in _ids_in(result):
        body = _read_new_body(client, body_id)
        for shape in body.shapes:
            source = sources_by_link.get(shape.row.link)
            # A link's shapes share one source. A normal is for its planes, and a mesh for the rest.
            is_plane = shape.row.kind == bodies.PLANE
            if not shape.row.file and isinstance(source, PlaneNormal) == is_plane:
                shape.source = source
            if isinstance(source, Heightfield):
                shape.outdated_source = source.original  # A new body gets the first heights.
        if arguments.get("useMaximalCoordinates", 0) > 0:
            body.inertial_frame = _frame_from(
                arguments.get("baseInertialFramePosition"),
                arguments.get("baseInertialFrameOrientation"),
            )
            if has_links:
                client.fallback_reason_until_reset = _MAXIMAL_COORDINATES_REASON
        client.put_body(body_id, body)


def record_urdf(client: RecordedClient, arguments: dict[str, Any], body_id: int) -> None:
    client.has_loading_flags |= bool(arguments.get("flags"))
    contents, new_bodies = _read_model(client, arguments["fileName"], body_id)
    for body in new_bodies.values():
        if bodies.body_types(client.id, [body_id]) == [bodies.RIGID_BODY]:
            # PyBullet does not report such a body's inertial frame. But it has just put the URDF
            # frame at the given pose, and it does report the pose of the inertial frame.
            urdf_frame = _frame_from(
                arguments.get("basePosition"), arguments.get("baseOrientation")
            )
            base_pose = bodies.base_pose(client.id, body_id)
            body.inertial_frame = vectors.compose(vectors.inverse_frame(urdf_frame), base_pose)
            if contents is None or model_files.link_count(contents) > 1:
                client.fallback_reason_until_reset = _MAXIMAL_COORDINATES_REASON
        client.put_body(body_id, body)


def record_sdf(client: RecordedClient, arguments: dict[str, Any], body_ids: Any) -> None:
    _, new_bodies = _read_model(client, arguments["sdfFileName"], body_ids)
    _put_model_bodies(client, new_bodies)


def record_mjcf(client: RecordedClient, arguments: dict[str, Any], body_ids: Any) -> None:
    """Record the bodies of an MJCF file, with the `fromto` ends that PyBullet does not report."""
    contents, new_bodies = _read_model(client, arguments["mjcfFileName"], body_ids)
    round_shapes = [
        shape
        for body in new_bodies.values()
        for shape in body.shapes
        if shape.row.kind in (bodies.CAPSULE, bodies.CYLINDER)
    ]
    all_ends = model_files.mjcf_axis_ends(contents) if round_shapes and contents else []
    is_matched = len(all_ends) == len(round_shapes)
    for shape, ends in zip(round_shapes, all_ends):
        shape.source = ends
        if ends and abs(math.dist(*ends) - shape.row.size[0]) > _MJCF_LENGTH_TOLERANCE:
            is_matched = False
    if not is_matched:
        for body in new_bodies.values():
            body.fallback_reason = "the capsules of an MJCF file could not be identified"
    _put_model_bodies(client, new_bodies)


def record_soft_body(client: RecordedClient, arguments: dict[str, Any], result: int) -> None:
    for body_id in _ids_in(result):
        client.put_body(body_id, _read_new_body(client, body_id))


def _read_model(
    client: RecordedClient, name: str, result: Any
) -> tuple[bytes | None, dict[int, RecordedBody]]:
    """Return the contents of a model file, if it is found, and the bodies that it has created."""
    new_bodies = {body_id: _read_new_body(client, body_id) for body_id in _ids_in(result)}
    contents = model_files.read(client.files, name)
    for body in new_bodies.values():
        for shape in body.shapes:
            if shape.row.kind == bodies.PLANE and contents:
                shape.source = model_files.plane_normal(contents)
    return contents, new_bodies


def _put_model_bodies(client: RecordedClient, new_bodies: dict[int, RecordedBody]) -> None:
    """Store the bodies of an SDF or an MJCF file, whose poses are not in the call's arguments."""
    for body_id, body in new_bodies.items():
        client.put_body(body_id, body)
    if bodies.RIGID_BODY in bodies.body_types(client.id, new_bodies):
        client.fallback_reason_until_reset = _MAXIMAL_COORDINATES_REASON


def _read_new_body(client: RecordedClient, body_id: int) -> RecordedBody:
    """Return what PyBullet reports about a new body, with the mesh files that the body uses."""
    is_soft, inertial_frame = bodies.softness_and_inertial_frame(client.id, body_id)
    body = RecordedBody([], is_soft, inertial_frame)
    for row in map(VisualShape._make, bodies.visual_shape_rows(client.id, body_id)):
        shape = RecordedShape(row, row.rgba, is_two_sided=is_soft)
        if is_soft and row.file.lower().endswith(b".vtk"):
            corners = bodies.soft_body_corners(client.id, body_id)
            shape.source = SoftSurface(corners.reshape(-1, 3, 3))
        elif row.file:
            shape.source = client.files.mesh_file(os.fsdecode(row.file))
        if row.texture >= 0:  # The program may give this texture to other shapes, by its id.
            client.textures[row.texture] = shapes.first_texture(shape)
        body.shapes.append(shape)
    return body


def _ids_in(result: int | tuple[int, ...]) -> list[int]:
    """Return the ids of the bodies that a call has created. A negative id shows a failure."""
    ids = result if isinstance(result, tuple) else (result,)
    return [body_id for body_id in ids if body_id >= 0]


def _frame_from(position: Any, orientation: Any) -> Frame:
    """Return the frame for a call's position and quaternion, either of which may be None."""
    x, y, z = ORIGIN if position is None else map(float, position)
    quaternion = np.array(IDENTITY if orientation is None else orientation, float)
    return (x, y, z), tuple((quaternion / np.linalg.norm(quaternion)).tolist())


def _links_in_depth_first_order(parent_indices: Any) -> Iterator[int]:
    """Yield the links of a `createMultiBody` call in the order in which PyBullet numbers them.

    Links are identified as in `linkParentIndices`: 0 is the base, and 1 is the first link given.
    """
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(parent_indices, start=1):
        children.setdefault(int(parent), []).append(child)
    stack = [0]
    while stack:
        link = stack.pop()
        yield link
        stack += reversed(children.get(link, ()))
