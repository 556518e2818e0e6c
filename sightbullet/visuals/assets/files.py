"""Detecting that a file has changed on disk, and reading a mesh file of any supported format."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.engine.bodies import PYBULLET_DATA_FOLDER
from sightbullet.errors import invalid
from sightbullet.limits import MAX_MESH_BYTES, MAX_MESH_TRIANGLES
from sightbullet.visuals.assets import collada, obj, stl
from sightbullet.visuals.assets.triangles import Triangles, with_usable_corners
from sightbullet.visuals.unreadable import UnreadableError

MeshReader = Callable[[bytes], Triangles]

_READERS_BY_SUFFIX: Mapping[str, MeshReader] = {
    ".obj": obj.read,
    ".stl": stl.read,
    ".dae": collada.read,
}
_PYBULLET_DATA_PATH_PREFIX = os.path.join(os.path.realpath(PYBULLET_DATA_FOLDER), "")
# Seconds. Two writes this close together can get the same timestamp (Windows ticks every 16 ms).
_FILE_TIMESTAMP_RESOLUTION = 0.02


class FileVersion(NamedTuple):
    """A file's path, size and timestamps, which together identify its contents.

    The numbers are 0 for a missing file. Both timestamps are needed: a copy can preserve the
    modification time, and on Windows `st_ctime` is the time of creation, which a rewrite keeps.
    """

    path: str
    size: int = 0  # bytes
    modified_ns: int = 0
    changed_ns: int = 0


def version_of(path: str) -> FileVersion:
    """Return the present version of a file, which need not exist."""
    try:
        status = os.stat(path)
    except OSError:
        return FileVersion(path)
    return FileVersion(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def may_be_rewritten(file: FileVersion) -> bool:
    """Return whether a file might be rewritten. Files in `pybullet_data` are assumed not to be."""
    return not file.path.startswith(_PYBULLET_DATA_PATH_PREFIX)


def wait_for_stable_version(path: str) -> FileVersion:
    """Return a file's version, once any later write is sure to get a different timestamp.

    This sleeps briefly if the file has only just been written.
    """
    version = version_of(path)
    for written_ns in (version.modified_ns, version.changed_ns):
        age = time.time() - written_ns / 1e9
        if 0 <= age < _FILE_TIMESTAMP_RESOLUTION:
            time.sleep(_FILE_TIMESTAMP_RESOLUTION - age)
    return version_of(path)


def read_triangles(path: Path) -> Triangles:
    """Return the triangles of an OBJ, STL or COLLADA file. A valid file may have none."""
    return parse_triangles(str(path), read_mesh_file(path))


def read_mesh_file(path: Path) -> bytes:
    """Return the contents of a mesh file, after checking its size against the limit."""
    file_size = version_of(str(path)).size
    if file_size > MAX_MESH_BYTES:
        raise invalid(f"the size of {path}", file_size, f"at most {MAX_MESH_BYTES:,} bytes")
    with _naming_damaged_file(str(path)):
        return path.read_bytes()


def parse_triangles(
    name: str, contents: bytes, readers_by_suffix: Mapping[str, MeshReader] = _READERS_BY_SUFFIX
) -> Triangles:
    """Return the triangles in the contents of a mesh file, whose name gives its format.

    As in PyBullet's renderer, a triangle with a corner that is not finite is left out.
    """
    read = readers_by_suffix.get(os.path.splitext(name)[1].lower())
    if read is None:
        raise UnreadableError(f"its mesh {name} is no OBJ, STL or COLLADA file", "Convert it")
    with _naming_damaged_file(name), np.errstate(all="ignore"):
        triangles = with_usable_corners(read(contents))
    if len(triangles.corners) > MAX_MESH_TRIANGLES:
        allowed = f"at most {MAX_MESH_TRIANGLES:,}"
        raise invalid(f"the triangles of {name}", len(triangles.corners), allowed)
    return triangles


@contextmanager
def _naming_damaged_file(name: str) -> Iterator[None]:
    """Turn the errors that a damaged mesh file can cause into one that names the file."""
    try:
        yield
    except (OSError, ValueError, LookupError, SyntaxError, AssertionError, OverflowError) as error:
        cause = f"its mesh {name} cannot be read ({error!s:.100})"
        raise UnreadableError(cause, "Mend the file, and load the body again") from None
