"""Turning the rows of `getVisualShapeData` into shapes, and telling which cannot be known."""

import os
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import VisualShape
from sightbullet.engine.client import Client
from sightbullet.geometry import vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import Frame
from sightbullet.visuals import files, meshes, recovery, witness
from sightbullet.visuals.appearance import Appearance, Shape
from sightbullet.visuals.doubts import EGL_FAULT, Doubts
from sightbullet.visuals.formats.triangles import flat
from sightbullet.visuals.locating import Locator
from sightbullet.visuals.meshes import Mesh
from sightbullet.visuals.unknown import PATCH, UnreadableError

_ROUND = bodies.SPHERE, bodies.CYLINDER, bodies.CAPSULE
_KINDS = *_ROUND, bodies.BOX, bodies.MESH, bodies.PLANE, bodies.HEIGHTFIELD


class Description(NamedTuple):
    """All that the engine reports of a body's looks."""

    rows: tuple[Any, ...]
    body_type: int
    inertial: Frame


class BodyReader:
    def __init__(self, locator: Locator) -> None:
        self._locator, self._doubts = locator, Doubts()

    def read(
        self,
        client: Client,
        body: int,
        description: Description,
        before: Appearance | None,
    ) -> Appearance:
        """`before` is what was known under its id, which may be the same body."""
        rows = [VisualShape(*row) for row in description.rows]
        look = Appearance([], description.inertial, {}, kinematics.link_names(client, body), {})
        try:
            _check_rows(client, body, rows)
            if description.body_type == bodies.SOFT_BODY:
                return look._replace(shapes=[_soft(client, body)] if rows[0].rgba[3] else [])
            look = self._with_shapes(client, body, rows, look, before.meshes if before else {})
            return self._doubts.settled(client, body, rows, description.body_type, look)
        except UnreadableError as error:
            return look._replace(shapes=[], unreadable={WHOLE_BODY: error.shape})

    def _with_shapes(
        self,
        client: Client,
        body: int,
        rows: list[VisualShape],
        look: Appearance,
        worn: dict[bytes, Mesh],
    ) -> Appearance:
        rivals: dict[bytes, list[Mesh]] = {}  # for each file name, the meshes that it may mean
        versions: set[files.Version] = set()
        for index, row in sorted(enumerate(rows), key=lambda pair: pair[1].link):
            try:
                if row.kind == bodies.MESH and row.file not in rivals:
                    rivals[row.file] = self._meshes_named(row.file, worn.get(row.file), versions)
                if row.rgba[3]:
                    look.shapes.append(_shape(client, index, row, rivals.get(row.file)))
            except UnreadableError as error:
                if row.rgba[3]:
                    look.unreadable[row.link] = error.shape
        chosen = {}
        for name, (first, *others) in rivals.items():
            chosen[name] = first
            if not any(shape.mesh is first for shape in look.shapes):  # hidden, so none can tell
                chosen[name] = worn.get(name, first)
            elif others:
                readings = [look, *(_wearing(look, first, other) for other in others)]
                best = witness.likeliest(client, body, readings)
                look, chosen[name] = readings[best], rivals[name][best]
        is_outdated = any(mesh.file not in versions for mesh in chosen.values())
        return look._replace(meshes=chosen, files=frozenset(versions), is_outdated=is_outdated)

    def _meshes_named(
        self, reported: bytes, worn: Mesh | None, versions: set[files.Version]
    ) -> list[Mesh]:
        """The likeliest first. It adds the files that it looked at to `versions`."""
        if reported in (b"", b"unknown_file"):
            raise UnreadableError("PyBullet does not report a mesh made from vertices", PATCH)
        name, found, fault = os.fsdecode(reported), [], None
        paths = self._locator.paths(name)
        gone = [worn.file[0]] if worn and worn.file else []
        versions.update(map(files.version_of, paths or gone))
        for path in paths:
            try:
                found += meshes.versions_of(path)
            except UnreadableError as error:
                fault = error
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
    if not rows and bodies.has_collider(client.id, body, range(-1, min(links, 127))):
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
        offset = recovery.plane_frame(client, row.body, row.link) or offset
    elif row.kind == bodies.HEIGHTFIELD:
        raise UnreadableError("PyBullet does not report a heightfield's points", PATCH, True)
    elif rivals:
        mesh = rivals[0]
    x, y, z = (side or 1e-9 for side in size) if mesh else size  # rays are divided by a scale
    return Shape(index, row.link, row.kind, (x, y, z), mesh, offset)


def _soft(client: Client, body: int) -> Shape:
    corners = bodies.soft_triangles(client.id, body)
    if corners is None:
        cause = "PyBullet does not put a soft body's triangles in place until the first step"
        raise UnreadableError(cause, "Take a step first", is_collider=True)
    mesh = meshes.from_triangles(flat(corners), is_two_sided=True)
    to_base = vectors.inverse_frame(bodies.base_pose(client.id, body))
    return Shape(0, -1, bodies.MESH, (1.0, 1.0, 1.0), mesh, to_base)
