"""Building a body's `Appearance` from what PyBullet's `getVisualShapeData` returns for it.

A shape that cannot be reconstructed from that data is marked as unreadable, with the reason.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics, rendering
from sightbullet.engine.bodies import VisualShape
from sightbullet.engine.client import Client
from sightbullet.geometry import vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import Frame
from sightbullet.visuals.assets import files, meshes
from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import flat_shaded
from sightbullet.visuals.readback import collider_fitting, render_check
from sightbullet.visuals.readback.ambiguous_shapes import (
    EGL_PLUGIN_ERROR_AND_REMEDY,
    AmbiguousPoseResolver,
)
from sightbullet.visuals.readback.appearance import Appearance, LinkVisualShape, Material
from sightbullet.visuals.readback.file_lookup import FileLocator
from sightbullet.visuals.readback.records import (
    VISUAL_DATA_RGBA_FIELD,
    BodyRecord,
    MeshSource,
    strip_colors,
)
from sightbullet.visuals.unreadable import PATCH_REMEDY, UnreadableError

# The position of the body's type in the result of `getDynamicsInfo`.
DYNAMICS_INFO_BODY_TYPE_FIELD = 10
_RGBA_ALPHA_INDEX = 3  # the position of the opacity in an RGBA colour
_ROUND_SHAPE_KINDS = bodies.SPHERE, bodies.CYLINDER, bodies.CAPSULE
_SUPPORTED_SHAPE_KINDS = (
    *_ROUND_SHAPE_KINDS,
    bodies.BOX,
    bodies.MESH,
    bodies.PLANE,
    bodies.HEIGHTFIELD,
)
_UNIT_SCALE = 1.0, 1.0, 1.0


class BodyShapeDescription(NamedTuple):
    """All that PyBullet and `patch_pybullet` report about a body's shapes, except their colours.

    While a body's description stays the same, its shapes need not be read again.
    """

    rows_without_colors: tuple[Any, ...]
    is_visible: list[bool]  # for each shape; PyBullet does not draw a shape whose alpha is 0
    body_type: int  # RIGID_BODY, MULTIBODY or SOFT_BODY
    inertial_frame: Frame  # the base's inertial frame, relative to its URDF frame
    mesh_sources: dict[int, MeshSource]  # the meshes that `patch_pybullet` saved, by shape index


def describe_body_shapes(
    rows: tuple[Any, ...], dynamics_info: Any, record: BodyRecord | None
) -> BodyShapeDescription:
    """Describe a body from `getVisualShapeData`, `getDynamicsInfo` and `patch_pybullet`'s data."""
    recorded_colors = record.colors if record else {}
    is_visible = [
        recorded_colors.get(index, row[VISUAL_DATA_RGBA_FIELD])[_RGBA_ALPHA_INDEX] != 0
        for index, row in enumerate(rows)
    ]
    return BodyShapeDescription(
        strip_colors(rows),
        is_visible,
        dynamics_info[DYNAMICS_INFO_BODY_TYPE_FIELD],
        bodies.inertial_frame(dynamics_info),
        record.mesh_sources if record else {},
    )


def with_current_materials(
    appearance: Appearance, rows: tuple[Any, ...], record: BodyRecord | None, is_soft: bool
) -> Appearance:
    """Return the appearance with the colours and textures that the body's shapes have now."""
    recorded_colors = record.colors if record else {}
    recorded_textures = record.textures if record else {}
    shapes = []
    for shape in appearance.shapes:
        row = VisualShape(*rows[shape.row_index])
        texture = None
        if shape.mesh and is_soft:  # A soft body has a texture id even if it has no texture.
            texture = shape.mesh.texture
        elif shape.mesh and row.texture >= 0:
            # If the texture's file was not found, use a placeholder that raises an error if drawn.
            names = shape.mesh.texture_names
            texture = shape.mesh.texture or Texture(names[0] if names else "")
        texture = recorded_textures.get(shape.row_index, texture)
        red, green, blue, _ = recorded_colors.get(shape.row_index, row.rgba)
        material = Material((red, green, blue), texture, is_two_sided=is_soft)
        shapes.append(shape._replace(material=material))
    return appearance._replace(shapes=shapes)


class BodyAppearanceReader:
    """Reads the visual shapes of one body at a time, loading the mesh files that they name."""

    def __init__(self, locator: FileLocator) -> None:
        self._locator = locator
        self._pose_resolver = AmbiguousPoseResolver()

    def read(
        self,
        client: Client,
        body: int,
        raw_rows: tuple[Any, ...],
        description: BodyShapeDescription,
        previous: Appearance | None,
    ) -> Appearance:
        """Return a body's appearance, with default materials.

        `previous` is the appearance that was last read for this body id, if any. The body may still
        be using those meshes, so they are considered even if their files have changed or gone.
        """
        rows = [VisualShape(*row) for row in raw_rows]
        appearance = Appearance(
            shapes=[],
            inertial_frame=description.inertial_frame,
            unreadable={},
            link_names=kinematics.link_names(client, body),
            meshes_by_name={},
        )
        try:
            _require_usable_visual_data(client, body, rows)
            previous_meshes = previous.meshes_by_name if previous else {}
            if description.body_type == bodies.SOFT_BODY:
                if not description.is_visible[0]:
                    return appearance
                file_meshes = self._soft_body_file_meshes(rows[0], description, previous_meshes)
                return _with_soft_surface(client, rows[0], appearance, file_meshes)
            appearance = self._add_shapes(client, rows, description, appearance, previous_meshes)
            return self._pose_resolver.resolve(
                client, body, rows, description.body_type, appearance
            )
        except UnreadableError as error:
            return appearance._replace(shapes=[], unreadable={WHOLE_BODY: error.reason})

    def _soft_body_file_meshes(
        self,
        row: VisualShape,
        description: BodyShapeDescription,
        previous_meshes: dict[bytes, TriangleMesh],
    ) -> list[TriangleMesh]:
        """Return the meshes that a soft body may have been loaded from, for their textures."""
        try:
            if recorded_source := description.mesh_sources.get(0):
                return recorded_source()
            return self._load_candidate_meshes(row.file, previous_meshes.get(row.file), set())
        except UnreadableError:  # A VTK file, for example, has no texture.
            return []

    def _add_shapes(
        self,
        client: Client,
        rows: list[VisualShape],
        description: BodyShapeDescription,
        appearance: Appearance,
        previous_meshes: dict[bytes, TriangleMesh],
    ) -> Appearance:
        """Return the appearance with each visible shape added to it, or marked as unreadable."""
        # The meshes that each file name may refer to, the likeliest first. A shape with no file
        # name is keyed by its index instead. An empty list means that PyBullet draws nothing.
        candidates: dict[bytes, list[TriangleMesh]] = {}
        file_versions: set[files.FileVersion] = set()
        for index, row in sorted(enumerate(rows), key=lambda pair: pair[1].link):
            name = row.file or b"%d" % index
            is_visible = description.is_visible[index]
            try:
                if recorded_source := description.mesh_sources.get(index):
                    candidates[name] = candidates.get(name) or recorded_source()
                elif row.kind == bodies.MESH and name not in candidates:
                    candidates[name] = self._load_candidate_meshes(
                        row.file, previous_meshes.get(name), file_versions
                    )
                if is_visible and candidates.get(name) != []:
                    shape = _shape_from_visual_data(client, index, row, candidates.get(name))
                    appearance.shapes.append(shape)
            except UnreadableError as error:
                if is_visible:
                    appearance.unreadable[row.link] = error.reason

        # Where a file name could mean several meshes, choose the one that matches PyBullet's image.
        chosen: dict[bytes, TriangleMesh] = {}
        for name, options in candidates.items():
            if not options:
                continue
            likeliest, *alternatives = options
            if not any(shape.mesh is likeliest for shape in appearance.shapes):
                # The renderer cannot identify a mesh that is invisible, so keep any earlier choice.
                chosen[name] = previous_meshes.get(name, likeliest)
            elif alternatives:
                variants = [appearance]
                variants += [_replace_mesh(appearance, likeliest, mesh) for mesh in alternatives]
                best = render_check.best_matching_appearance_index(client, rows[0].body, variants)
                appearance = variants[best]
                chosen[name] = options[best]
            else:
                chosen[name] = likeliest
        has_stale_mesh = bool(file_versions) and any(
            mesh.file not in file_versions for mesh in chosen.values()
        )
        return appearance._replace(
            meshes_by_name=chosen,
            file_versions=frozenset(file_versions),
            has_stale_mesh=has_stale_mesh,
        )

    def _load_candidate_meshes(
        self,
        reported_name: bytes,
        previous_mesh: TriangleMesh | None,
        file_versions: set[files.FileVersion],
    ) -> list[TriangleMesh]:
        """Return the meshes that a file name from PyBullet may refer to, the likeliest first.

        The version of each file that the answer depends on is added to `file_versions`.
        """
        if reported_name in (b"", b"unknown_file"):
            if rendering.has_loaded_egl():  # The plugin leaves a repeated shape's row unfilled.
                raise UnreadableError(*EGL_PLUGIN_ERROR_AND_REMEDY)
            cause = "PyBullet does not report a mesh made from vertices"
            raise UnreadableError(cause, PATCH_REMEDY)
        name = os.fsdecode(reported_name)
        paths = self._locator.candidate_paths(name)
        if paths:
            file_versions.update(map(files.version_of, paths))
        elif previous_mesh and previous_mesh.file:
            # The file has gone. Watch its old path, in case a new file appears there.
            file_versions.add(files.version_of(previous_mesh.file.path))
        candidates: list[TriangleMesh] = []
        read_error = None
        for path in paths:
            try:
                candidates += meshes.load_candidates(path)
            except UnreadableError as error:
                read_error = error
        texture = candidates[0].texture if candidates else None
        if texture and texture.file:
            file_versions.add(texture.file)
        if previous_mesh:
            candidates.append(previous_mesh)
        if candidates:
            return meshes.without_duplicates(candidates)
        if read_error:
            raise read_error
        if paths:
            return []  # The file has no triangles, so PyBullet draws nothing either.
        raise UnreadableError(
            f"its mesh {name!r} was not found",
            "Name its folder in World(client, mesh_folders=[...]). If it is deleted once "
            "loaded, call sb.patch_pybullet() before connecting",
        )


def _replace_mesh(appearance: Appearance, old: TriangleMesh, new: TriangleMesh) -> Appearance:
    """Return a copy of an appearance in which every shape that used `old` uses `new`."""
    shapes = [
        shape._replace(mesh=new) if shape.mesh is old else shape for shape in appearance.shapes
    ]
    return appearance._replace(shapes=shapes)


def _require_usable_visual_data(client: Client, body: int, rows: list[VisualShape]) -> None:
    """Raise if a body's visual shape data is corrupt or missing, or its link poses are unknown."""
    link_count = bodies.checked_link_count(client.id, body)
    if any(
        row.kind not in _SUPPORTED_SHAPE_KINDS or row.body != body or row.link >= link_count
        for row in rows
    ):
        raise UnreadableError(*EGL_PLUGIN_ERROR_AND_REMEDY)
    # PyBullet normally reports the colliders of a link that has no visual shapes. So a body with
    # colliders but no reported shapes was loaded without its visual data.
    readable_links = range(-1, min(link_count, bodies.MAX_LINKS))
    if not rows and bodies.has_collider(client.id, body, readable_links):
        raise UnreadableError(
            "PyBullet reports no visual shapes for it",
            "Load it while COV_ENABLE_TINY_RENDERER is on, and not with loadBullet",
        )
    has_visible_links = any(row.link >= 0 and row.rgba[_RGBA_ALPHA_INDEX] for row in rows)
    if has_visible_links and kinematics.skeleton_of(client, body, link_count).is_oversized:
        raise UnreadableError(
            "it has too many links for PyBullet to say where they are",
            "Load it with URDF_MERGE_FIXED_LINKS, or split it into several bodies",
        )


def _shape_from_visual_data(
    client: Client, row_index: int, row: VisualShape, candidate_meshes: list[TriangleMesh] | None
) -> LinkVisualShape:
    """Convert one `getVisualShapeData` tuple to a shape, with the first candidate mesh, if any."""
    if not np.isfinite([*row.size, *row.position, *row.orientation]).all():
        raise UnreadableError("its size or its offset is not finite", "Give it finite ones")
    size = row.size
    mesh = None
    offset = row.position, row.orientation
    if row.kind == bodies.SPHERE:
        size = row.size[0], 0.0, 0.0
    elif row.kind in _ROUND_SHAPE_KINDS:
        length, radius, _ = row.size
        size = radius, length / 2, 0.0
    elif row.kind == bodies.BOX:
        mesh = meshes.unit_cube_mesh()
    elif row.kind == bodies.PLANE:
        size = _UNIT_SCALE
        mesh = meshes.ground_plane_mesh()
        offset = collider_fitting.measure_plane_frame(client, row.body, row.link) or offset
    elif row.kind == bodies.HEIGHTFIELD:
        if not candidate_meshes:
            cause = "PyBullet does not report a heightfield's points"
            raise UnreadableError(cause, PATCH_REMEDY, matches_collider=True)
        size = _UNIT_SCALE
        mesh = candidate_meshes[0]
    elif candidate_meshes:
        mesh = candidate_meshes[0]
    if mesh:
        # The ray tracer divides by a mesh's scale, so no component of the scale may be zero.
        size = size[0] or 1e-9, size[1] or 1e-9, size[2] or 1e-9
    return LinkVisualShape(row_index, row.link, row.kind, size, mesh, offset)


def _with_soft_surface(
    client: Client, row: VisualShape, appearance: Appearance, file_meshes: list[TriangleMesh]
) -> Appearance:
    """Return the appearance with a soft body's present surface, as a mesh shape on its base.

    The surface gets the texture of the first of `file_meshes` that has as many triangles.
    """
    corners = bodies.soft_body_triangles(client.id, row.body)
    if corners is None:
        cause = "PyBullet does not put a soft body's triangles in place until the first step"
        raise UnreadableError(cause, "Take a step first", matches_collider=True)
    matches = [mesh for mesh in file_meshes if len(mesh.file_order) == len(corners)]
    if matches:
        mesh = meshes.deformed(matches[0], corners)
        appearance = appearance._replace(meshes_by_name={row.file: matches[0]})
    else:
        mesh = meshes.from_triangles(flat_shaded(corners))
    # The triangles are already in the world frame, so the offset cancels the base's pose.
    offset = vectors.inverse_frame(bodies.base_pose(client.id, row.body))
    shape = LinkVisualShape(0, -1, bodies.MESH, _UNIT_SCALE, mesh, offset)
    return appearance._replace(shapes=[shape])
