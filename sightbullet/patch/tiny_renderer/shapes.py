"""The mesh and the texture that TinyRenderer has for each kind of visual shape."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from sightbullet.engine import bodies
from sightbullet.geometry.vectors import Vec
from sightbullet.patch.bodies import RecordedShape
from sightbullet.patch.fallback import FallbackError
from sightbullet.patch.sources import (
    AxisEnds,
    Heightfield,
    MeshData,
    MeshFile,
    PlaneNormal,
    SoftSurface,
)
from sightbullet.patch.tiny_renderer import hulls, image_formats, mesh_files
from sightbullet.patch.tiny_renderer.pool import DrawnMesh
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets import meshes, textures
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.assets.triangles import Triangles, flat_shaded
from sightbullet.visuals.unreadable import UnreadableError

_UNIT_SCALE = 1.0, 1.0, 1.0
_SOFT_CHECKER_REPEATS_PER_METER = 10
_FILE_NOT_FOUND_REASON = (
    "a mesh file is too large or was not found. Call sb.patch_pybullet() before "
)
"setAdditionalSearchPath"

# A file's mesh is kept for as long as the file is cached, since parsing the file again is slow.
_meshes_by_file: WeakKeyDictionary[MeshFile, DrawnMesh] = WeakKeyDictionary()
# Any other mesh is shared by the bodies that use it, and is freed with the last of them.
_meshes_in_use: WeakValueDictionary[Hashable, DrawnMesh] = WeakValueDictionary()


class DrawnShape(NamedTuple):
    """A recorded shape, with the geometry and the texture that PyBullet draws for it."""

    recorded: RecordedShape
    mesh: DrawnMesh
    scale: Vec
    texture: Texture | None


def drawn_shape(shape: RecordedShape, is_soft: bool) -> DrawnShape:
    """Return how a shape is drawn, or raise `FallbackError` if that is not known."""
    mesh, scale = (_soft_mesh(shape), _UNIT_SCALE) if is_soft else _mesh_and_scale(shape)
    texture = shape.new_texture if shape.has_new_texture else first_texture(shape)
    return DrawnShape(shape, mesh, scale, image_formats.decoded(texture))


def first_texture(shape: RecordedShape) -> Texture | None:
    """Return the texture that a shape has when its body is created."""
    if shape.row.kind in (bodies.PLANE, bodies.HEIGHTFIELD) or isinstance(
        shape.source, SoftSurface
    ):
        return textures.CHECKERBOARD
    return shape.source.texture if isinstance(shape.source, MeshData) else None


def has_triangles(shape: RecordedShape) -> bool:
    """Return False for a mesh from which PyBullet's renderer got no triangles."""
    if shape.row.kind != bodies.MESH or isinstance(shape.source, SoftSurface):
        return True
    try:
        return _mesh_and_scale(shape)[0].triangle_count > 0
    except (FallbackError, UnreadableError):  # The camera meets the same error, and falls back.
        return True


def shows_new_heights(heightfield: Heightfield) -> bool:
    """Return whether the renderer shows a heightfield's replaced heights.

    It does not if any triangle lies wholly above or below the range of the first heights.
    """
    first_heights = (heightfield.original or heightfield).heights
    heights = heightfield.heights
    # Only each cell's first triangle matters. PyBullet tests the second with all four corners, so
    # the second passes whenever the first does.
    corners = np.stack([heights[:-1, :-1], heights[1:, :-1], heights[:-1, 1:]])
    is_above = corners.min(axis=0) > first_heights.max()
    is_below = corners.max(axis=0) < first_heights.min()
    return not (is_above | is_below).any()


def _mesh_and_scale(shape: RecordedShape) -> tuple[DrawnMesh, Vec]:
    kind, size = shape.row.kind, shape.row.size
    source = shape.outdated_source or shape.source
    if kind == bodies.BOX:
        return _unit_cube(), size
    if kind == bodies.SPHERE:
        radius = abs(size[0])
        return _unit_sphere(), (radius, radius, radius)
    if kind in (bodies.CYLINDER, bodies.CAPSULE):
        length, radius, _ = size
        is_capsule = kind == bodies.CAPSULE
        if isinstance(source, AxisEnds):
            return _shared(hulls.tube_between, *source, radius, is_capsule), _UNIT_SCALE
        return _shared(hulls.upright_tube, radius, length, is_capsule), _UNIT_SCALE
    if isinstance(source, PlaneNormal):
        return _shared(_plane, source.normal), _UNIT_SCALE
    if isinstance(source, MeshFile):
        if source not in _meshes_by_file:
            _meshes_by_file[source] = DrawnMesh.of(mesh_files.read(source)).sorted_by_position()
        return _meshes_by_file[source], size
    if isinstance(source, MeshData):
        return _shared(source.triangles), size if kind == bodies.MESH else _UNIT_SCALE
    if shape.row.file:
        raise FallbackError(_FILE_NOT_FOUND_REASON)
    raise FallbackError("the geometry of a plane, a heightfield or a mesh could not be recorded")


def _soft_mesh(shape: RecordedShape) -> DrawnMesh:
    """Return a new mesh for one soft body, with the triangles in PyBullet's order."""
    if isinstance(shape.source, SoftSurface):
        return DrawnMesh.of(_soft_surface(shape.source.corners))
    if isinstance(shape.source, MeshFile):
        return DrawnMesh.of(mesh_files.read(shape.source))
    raise FallbackError(_FILE_NOT_FOUND_REASON)


def _shared(build: Callable[..., Triangles], *arguments: Hashable) -> DrawnMesh:
    """Return the mesh of `build(*arguments)`, which is built only if no body is using it."""
    key = build, arguments
    mesh = _meshes_in_use.get(key)
    if mesh is None:
        mesh = _meshes_in_use[key] = DrawnMesh.of(build(*arguments)).sorted_by_position()
    return mesh


@cache
def _unit_cube() -> DrawnMesh:
    return DrawnMesh.of(meshes.unit_cube_triangles())


@cache
def _unit_sphere() -> DrawnMesh:
    return DrawnMesh.of(hulls.unit_sphere())


def _plane(normal: Vec) -> Triangles:
    """Return the square of a plane, which the renderer flattens on to z = 0 if it is tilted."""
    signs = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])[[[0, 1, 2], [0, 2, 3]]]
    half_width = meshes.DRAWN_PLANE_WIDTH / 2
    corners = signs @ np.array(hulls.perpendicular_axes(normal)) * (half_width, half_width, 0)
    normals = np.broadcast_to((0.0, 0.0, 1.0), corners.shape)
    return Triangles(corners, normals, (signs + 1) / 2 * half_width)


def _soft_surface(corners: Floats) -> Triangles:
    """Return a VTK body's surface, with the normals and texture points that it starts with."""
    points, point_of_corner = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    point_of_corner = point_of_corner.reshape(-1, 3)
    normals = np.zeros_like(points)
    np.add.at(normals, point_of_corner, flat_shaded(corners).normals)
    uvs = np.abs(corners[..., :2]) * _SOFT_CHECKER_REPEATS_PER_METER
    return Triangles(corners, normals[point_of_corner], uvs)
