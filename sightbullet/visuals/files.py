"""Reading the triangles of OBJ, STL and COLLADA files."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Floats
from sightbullet.limits import MAX_DISTANCE, MAX_MESH_BYTES, MAX_MESH_TRIANGLES

Version = tuple[Path, int, int]


class UnreadableError(Exception):
    """A visual shape that cannot be read back. The message says why."""


def locate(name: str, folders: Iterable[str]) -> Path:
    """The engine reports a name as it was typed, and does not tell its own search path."""
    for folder in (".", *folders):
        if (path := Path(folder, name)).is_file():
            return path.resolve()
    raise UnreadableError(f"its mesh {name!r} was not found (see World.mesh_folders)")


def version_of(path: Path) -> Version:
    status = path.stat()
    return path, status.st_mtime_ns, status.st_size


def has_changed(file: Version) -> bool:
    """A file that has only been deleted is still what the engine loaded."""
    return file[0].is_file() and version_of(file[0]) != file


def read_triangles(path: Path) -> Floats:
    """(n, 9): the three corners of each triangle, counter-clockwise from the front."""
    if (size := path.stat().st_size) > MAX_MESH_BYTES:
        raise invalid(f"the size of {path}", size, f"at most {MAX_MESH_BYTES:,} bytes")
    try:
        parts = _collada(path) if path.suffix.lower() == ".dae" else _obj_or_stl(path)
        triangles = np.concatenate([np.empty((0, 9)), *(part.reshape(-1, 9) for part in parts)])
    except Exception as error:  # the parsers raise all kinds for a damaged file
        raise UnreadableError(f"its mesh {path} cannot be read ({error!r:.100})") from None
    if len(triangles) > MAX_MESH_TRIANGLES:
        raise invalid(f"the triangles of {path}", len(triangles), f"at most {MAX_MESH_TRIANGLES:,}")
    if not len(triangles):
        raise UnreadableError(f"its mesh {path} has no triangles")
    if not np.abs(triangles).max() <= MAX_DISTANCE:
        raise UnreadableError(f"its mesh {path} has coordinates that are not finite")
    return triangles


def _obj_or_stl(path: Path) -> Iterable[Floats]:
    import trimesh  # slow to import, and only meshes need it

    kind, data = path.suffix.lower()[1:], path.read_bytes()
    file = io.StringIO(data.decode("utf-8-sig", "replace")) if kind == "obj" else io.BytesIO(data)
    scene = trimesh.load_scene(file, kind, process=False, skip_materials=True)
    meshes = (mesh for mesh in scene.geometry.values() if isinstance(mesh, trimesh.Trimesh))
    return [np.asarray(mesh.vertices)[mesh.faces] for mesh in meshes]


def _collada(path: Path) -> Iterable[Floats]:
    """As in the renderer, the unit is applied and the up axis is not."""
    import collada
    from collada.common import DaeBrokenRefError, DaeUnsupportedError

    harmless = [DaeUnsupportedError, DaeBrokenRefError]  # such as lost textures
    document = collada.Collada(str(path), ignore=harmless)
    unit = document.assetInfo.unitmeter or 1.0
    for geometry in (document.scene or document.scenes[0]).objects("geometry"):
        for part in geometry.primitives():
            faces = part.triangleset() if hasattr(part, "triangleset") else part
            if len(faces) and faces.vertex_index.shape[1] == 3:  # not lines
                yield faces.vertex[faces.vertex_index] * unit
