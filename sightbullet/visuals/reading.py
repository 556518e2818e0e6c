"""Turning the rows of `getVisualShapeData` into shapes, and telling which cannot be trusted."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import VisualShape
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, Vec
from sightbullet.visuals import files, meshes
from sightbullet.visuals.files import UnreadableError
from sightbullet.visuals.meshes import Mesh

Description = tuple[tuple[Any, ...], int, Frame]  # a body's rows, its type, its inertial frame


class Shape(NamedTuple):
    link: int
    kind: int
    size: Vec
    mesh: Mesh | None
    offset: Frame  # from the link's URDF frame, or from the pose that the engine gives a base


class Appearance(NamedTuple):
    shapes: list[Shape]
    unreadable: dict[int, str]  # why, by link or for the WHOLE_BODY


def appearance_of(
    client: Client, body: int, description: Description, folders: tuple[str, ...]
) -> Appearance:
    raw_rows, body_type, inertial = description
    rows = sorted((VisualShape(*row) for row in raw_rows), key=lambda row: row.link)
    shown = [row for row in rows if row.rgba[3] != 0]
    if not rows:
        return Appearance([], {WHOLE_BODY: "PyBullet reports no visual shapes for it"})
    if shown and (why := _why_unlocated(client, shown[-1], body_type)):
        return Appearance([], {WHOLE_BODY: why})
    found, is_mjcf = Appearance([], {}), _has_single_precision_sizes(rows)
    for row in shown:
        try:
            if is_mjcf and _may_have_lost_its_ends(client, row):
                raise UnreadableError("PyBullet does not report the ends of MJCF's fromto shapes")
            shape = _soft(client, body) if body_type == bodies.SOFT_BODY else _rigid(row, folders)
        except UnreadableError as error:
            found.unreadable[row.link] = str(error)
            continue
        if row.link == -1 and inertial != (ORIGIN, IDENTITY):
            offset = vectors.compose(vectors.inverse_frame(inertial), shape.offset)
            shape = shape._replace(offset=offset)
        found.shapes.append(shape)
    return found


def _why_unlocated(client: Client, last: VisualShape, body_type: int) -> str:
    if body_type == bodies.RIGID_BODY and bodies.collider_size(client.id, last.body, -1) > 1e-9:
        return "PyBullet does not say where its shapes are in maximal coordinates"
    if last.link >= 0:
        links = bodies.require(client.id, last.body)
        if kinematics.skeleton_of(client, last.body, links).is_oversized:
            return "it has too many links for PyBullet to say where they are"
    return ""


def _has_single_precision_sizes(rows: list[VisualShape]) -> bool:
    """Only the MJCF importer rounds sizes so: 0.08 comes back as 0.0799999982."""
    sizes = (size for row in rows if row.kind != bodies.MESH for size in row.size)
    return any(size != round(size, 8) and size == float(np.float32(size)) for size in sizes)


def _may_have_lost_its_ends(client: Client, row: VisualShape) -> bool:
    return (
        row.kind in (bodies.CAPSULE, bodies.CYLINDER)
        and (row.position, row.orientation) == (ORIGIN, IDENTITY)
        and bodies.collider_size(client.id, row.body, row.link) > bodies.EMPTY_SIZE
    )


def _rigid(row: VisualShape, folders: tuple[str, ...]) -> Shape:
    size, mesh = row.size, None
    if not np.isfinite([*size, *row.position, *row.orientation]).all():
        raise UnreadableError("its size or its offset is not finite")
    if row.kind == bodies.SPHERE:
        size = size[0], 0.0, 0.0
    elif row.kind in (bodies.CYLINDER, bodies.CAPSULE):
        size = size[1], size[0] / 2, 0.0
    elif row.kind == bodies.BOX:
        mesh = meshes.unit_cube()
    elif row.kind == bodies.PLANE:
        size, mesh = (1.0, 1.0, 1.0), meshes.plane()
    elif row.kind == bodies.HEIGHTFIELD:
        raise UnreadableError("PyBullet does not report a heightfield's points")
    elif row.file in (b"", b"unknown_file"):
        raise UnreadableError("PyBullet does not report a file for its mesh")
    else:
        mesh = meshes.from_file(files.locate(os.fsdecode(row.file), folders))
    x, y, z = (side or 1e-9 for side in size) if mesh else size  # rays are divided by a scale
    return Shape(row.link, row.kind, (x, y, z), mesh, (row.position, row.orientation))


def _soft(client: Client, body: int) -> Shape:
    corners = bodies.soft_triangles(client.id, body)
    if not len(corners) or len(corners) % 3 or not np.isfinite(corners).all():
        raise UnreadableError("PyBullet reports no usable triangles for it")
    drawn, nodes = aabb.of_points(corners), aabb.of_points(bodies.soft_nodes(client.id, body))
    if np.abs(np.subtract(drawn, nodes)).max() > 0.05 * math.dist(*nodes):
        raise UnreadableError("PyBullet does not put its triangles in place until the first step")
    mesh = meshes.from_triangles(corners.reshape(-1, 9), is_two_sided=True)
    to_base = vectors.inverse_frame(bodies.base_pose(client.id, body))
    return Shape(-1, bodies.MESH, (1.0, 1.0, 1.0), mesh, to_base)
