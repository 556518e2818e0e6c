"""Turning the rows of `getVisualShapeData` into shapes, and telling which cannot be known."""

import os
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import VisualShape
from sightbullet.engine.client import Client
from sightbullet.geometry import vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import Frame
from sightbullet.visuals.assets import files, meshes
from sightbullet.visuals.assets.meshes import Mesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import flat
from sightbullet.visuals.readback import collider_fitting, render_check
from sightbullet.visuals.readback.ambiguous_shapes import EGL_FAULT, AmbiguousShapes
from sightbullet.visuals.readback.appearance import Appearance, Paint, Shape
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.visuals.readback.records import BodyRecord, Source, form_of
from sightbullet.visuals.unreadable import PATCH, UnreadableError

_ROUND = bodies.SPHERE, bodies.CYLINDER, bodies.CAPSULE
_KINDS = *_ROUND, bodies.BOX, bodies.MESH, bodies.PLANE, bodies.HEIGHTFIELD
_SOFT_TEXTURE = "PyBullet does not report a soft body's texture"


class Description(NamedTuple):
    """All that decides a body's shapes. Its colours are not part of it."""

    form: tuple[Any, ...]  # of its rows
    is_shown: list[bool]
    body_type: int
    inertial: Frame
    sources: dict[int, Source]  # by row, from the patch


def described(rows: tuple[Any, ...], dynamics: Any, record: BodyRecord | None) -> Description:
    colors, sources = (record.colors, record.sources) if record else ({}, {})
    is_shown = [colors.get(index, row[7])[3] != 0 for index, row in enumerate(rows)]
    inertial = bodies.inertial_frame(dynamics)
    return Description(form_of(rows), is_shown, dynamics[10], inertial, sources)


def painted(
    look: Appearance, rows: tuple[Any, ...], record: BodyRecord | None, is_soft: bool
) -> Appearance:
    """With the colours and textures that it has now."""
    colors, replaced = (record.colors, record.textures) if record else ({}, {})
    shapes = []
    for shape in look.shapes:
        row, texture = VisualShape(*rows[shape.row]), None
        if shape.mesh and row.texture >= 0 and not is_soft:
            names = shape.mesh.texture_names
            texture = shape.mesh.texture or Texture(names[0] if names else "")
        red, green, blue, _ = colors.get(shape.row, row.rgba)
        paint = Paint((red, green, blue), replaced.get(shape.row, texture), is_soft)
        shapes.append(shape._replace(paint=paint))
    return look._replace(shapes=shapes, texture_fault=_SOFT_TEXTURE if is_soft else "")


class BodyReader:
    def __init__(self, locator: Locator) -> None:
        self._locator, self._doubts = locator, AmbiguousShapes()

    def read(
        self,
        client: Client,
        body: int,
        raw_rows: tuple[Any, ...],
        description: Description,
        before: Appearance | None,
    ) -> Appearance:
        """`before` is what was known under its id, which may be the same body."""
        rows = [VisualShape(*row) for row in raw_rows]
        look = Appearance([], description.inertial, {}, kinematics.link_names(client, body), {})
        try:
            _check_rows(client, body, rows)
            if description.body_type == bodies.SOFT_BODY:
                return look._replace(
                    shapes=[_soft(client, body)] if description.is_shown[0] else []
                )
            look = self._with_shapes(
                client, rows, description, look, before.meshes if before else {}
            )
            return self._doubts.settled(client, body, rows, description.body_type, look)
        except UnreadableError as error:
            return look._replace(shapes=[], unreadable={WHOLE_BODY: error.shape})

    def _with_shapes(
        self,
        client: Client,
        rows: list[VisualShape],
        description: Description,
        look: Appearance,
        worn: dict[bytes, Mesh],
    ) -> Appearance:
        # The meshes that each file name may mean, or each row that has none.
        rivals: dict[bytes, list[Mesh]] = {}
        versions: set[files.Version] = set()
        for index, row in sorted(enumerate(rows), key=lambda pair: pair[1].link):
            name, is_shown = row.file or b"%d" % index, description.is_shown[index]
            try:
                if source := description.sources.get(index):
                    rivals[name] = rivals.get(name) or source()
                elif row.kind == bodies.MESH and name not in rivals:
                    rivals[name] = self._meshes_named(row.file, worn.get(name), versions)
                if is_shown and rivals.get(name) != []:
                    look.shapes.append(_shape(client, index, row, rivals.get(name)))
            except UnreadableError as error:
                if is_shown:
                    look.unreadable[row.link] = error.shape
        chosen = {}
        for name, (first, *others) in filter(itemgetter(1), rivals.items()):
            chosen[name] = first
            if not any(shape.mesh is first for shape in look.shapes):  # hidden, so none can tell
                chosen[name] = worn.get(name, first)
            elif others:
                readings = [look, *(_wearing(look, first, other) for other in others)]
                best = render_check.likeliest(client, rows[0].body, readings)
                look, chosen[name] = readings[best], rivals[name][best]
        is_outdated = bool(versions) and any(mesh.file not in versions for mesh in chosen.values())
        return look._replace(meshes=chosen, files=frozenset(versions), is_outdated=is_outdated)

    def _meshes_named(
        self, reported: bytes, worn: Mesh | None, versions: set[files.Version]
    ) -> list[Mesh]:
        """The likeliest first. It adds the files that it looked at to `versions`."""
        if reported in (b"", b"unknown_file"):
            raise UnreadableError("PyBullet does not report a mesh made from vertices", PATCH)
        name, found, fault = os.fsdecode(reported), [], None
        paths = self._locator.paths(name)
        gone = [worn.file.path] if worn and worn.file else []
        versions.update(map(files.version_of, paths or gone))
        for path in paths:
            try:
                found += meshes.versions_of(path)
            except UnreadableError as error:
                fault = error
        versions.update(
            mesh.texture.file for mesh in found[:1] if mesh.texture and mesh.texture.file
        )
        if not found and not worn:
            raise fault or UnreadableError(
                f"its mesh {name!r} was not found",
                "Name its folder in World(client, mesh_folders=[...]). If it is deleted once "
                "loaded, call sb.patch_pybullet() before connecting",
            )
        return meshes.distinct([*found, worn] if worn else found)


def _wearing(look: Appearance, old: Mesh, new: Mesh) -> Appearance:
    return look._replace(shapes=[s._replace(mesh=new) if s.mesh is old else s for s in look.shapes])


def _check_rows(client: Client, body: int, rows: list[VisualShape]) -> None:
    links = bodies.require(client.id, body)
    if any(row.kind not in _KINDS or row.body != body or row.link >= links for row in rows):
        raise UnreadableError(*EGL_FAULT)
    if not rows and bodies.has_collider(client.id, body, range(-1, min(links, bodies.MAX_LINKS))):
        raise UnreadableError(
            "PyBullet reports no visual shapes for it",
            "Load it while COV_ENABLE_TINY_RENDERER is on, and not with loadBullet",
        )
    has_links = any(row.link >= 0 and row.rgba[3] for row in rows)
    if has_links and kinematics.skeleton_of(client, body, links).is_oversized:
        raise UnreadableError(
            "it has too many links for PyBullet to say where they are", "Split it into several"
        )


def _shape(client: Client, index: int, row: VisualShape, rivals: list[Mesh] | None) -> Shape:
    size, mesh, offset = row.size, None, (row.position, row.orientation)
    if not np.isfinite([*size, *row.position, *row.orientation]).all():
        raise UnreadableError("its size or its offset is not finite", "Give it finite ones")
    if row.kind == bodies.SPHERE:
        size = size[0], 0.0, 0.0
    elif row.kind in _ROUND:
        size = size[1], size[0] / 2, 0.0
    elif row.kind == bodies.BOX:
        mesh = meshes.unit_cube()
    elif row.kind == bodies.PLANE:
        size, mesh = (1.0, 1.0, 1.0), meshes.plane()
        offset = collider_fitting.plane_frame(client, row.body, row.link) or offset
    elif row.kind == bodies.HEIGHTFIELD:
        if not rivals:
            raise UnreadableError("PyBullet does not report a heightfield's points", PATCH, True)
        size, mesh = (1.0, 1.0, 1.0), rivals[0]
    elif rivals:
        mesh = rivals[0]
    x, y, z = (side or 1e-9 for side in size) if mesh else size  # rays are divided by a scale
    return Shape(index, row.link, row.kind, (x, y, z), mesh, offset)


def _soft(client: Client, body: int) -> Shape:
    corners = bodies.soft_triangles(client.id, body)
    if corners is None:
        cause = "PyBullet does not put a soft body's triangles in place until the first step"
        raise UnreadableError(cause, "Take a step first", is_collider=True)
    mesh = meshes.from_triangles(flat(corners))
    to_base = vectors.inverse_frame(bodies.base_pose(client.id, body))
    return Shape(0, -1, bodies.MESH, (1.0, 1.0, 1.0), mesh, to_base)
