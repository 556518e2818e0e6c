"""Detecting that a file has changed on disk, and reading a mesh file of any supported format."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.engine.bodies import PYBULLET_DATA_FOLDER
from sightbullet.errors import invalid
from sightbullet.limits import MAX_DISTANCE, MAX_MESH_BYTES, MAX_MESH_TRIANGLES
from sightbullet.visuals.assets import collada, obj, stl
from sightbullet.visuals.assets.triangles import Triangles
from sightbullet.visuals.unreadable import UnreadableError

_READERS_BY_SUFFIX = {".obj": obj.read, ".stl": stl.read, ".dae": collada.read}
_PYBULLET_DATA_PATH_PREFIX = os.path.join(os.path.realpath(PYBULLET_DATA_FOLDER), "")
# Seconds. Two writes this close together can get the same timestamp (Windows ticks every 16 ms).
_FILE_TIMESTAMP_RESOLUTION = 0.02
_DAMAGED_FILE_REMEDY = "Mend the file, and load the body again"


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
    """Read an OBJ, STL or COLLADA file, and check it against the limits on size.

    As in PyBullet's renderer, a triangle with a corner that is not finite is left out. So is a
    triangle with a coordinate beyond MAX_DISTANCE.
    """
    file_size = path.stat().st_size
    if file_size > MAX_MESH_BYTES:
        raise invalid(f"the size of {path}", file_size, f"at most {MAX_MESH_BYTES:,} bytes")
    if path.suffix.lower() not in _READERS_BY_SUFFIX:
        raise UnreadableError(f"its mesh {path} is no OBJ, STL or COLLADA file", "Convert it")
    try:
        with np.errstate(all="ignore"):
            corners, normals, uvs, texture_names = _READERS_BY_SUFFIX[path.suffix.lower()](path)
    except (OSError, ValueError, LookupError, SyntaxError, AssertionError, OverflowError) as error:
        cause = f"its mesh {path} cannot be read ({error!s:.100})"
        raise UnreadableError(cause, _DAMAGED_FILE_REMEDY) from None
    valid = np.flatnonzero((np.abs(corners) <= MAX_DISTANCE).all(axis=(1, 2)))
    if len(valid) > MAX_MESH_TRIANGLES:
        raise invalid(f"the triangles of {path}", len(valid), f"at most {MAX_MESH_TRIANGLES:,}")
    if not len(valid):
        cause = f"its mesh {path} has no triangles with finite corners"
        raise UnreadableError(cause, _DAMAGED_FILE_REMEDY)
    return Triangles(corners[valid], normals[valid], uvs[valid], texture_names)
