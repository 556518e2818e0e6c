"""Mesh files: which version is on disk, and its triangles."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sightbullet.engine.bodies import STOCK_FOLDER
from sightbullet.errors import invalid
from sightbullet.limits import MAX_DISTANCE, MAX_MESH_BYTES, MAX_MESH_TRIANGLES
from sightbullet.visuals.assets import collada, obj, stl
from sightbullet.visuals.assets.triangles import Triangles
from sightbullet.visuals.unreadable import UnreadableError

_READERS = {".obj": obj.read, ".stl": stl.read, ".dae": collada.read}
_STOCK = os.path.join(os.path.realpath(STOCK_FOLDER), "")
_CLOCK_TICK = 0.02  # seconds; two writes this close can get one timestamp (16 ms on Windows)
_MEND = "Mend the file, and load the body again"


class Version(NamedTuple):
    """What tells one state of a file from the next. The numbers are 0 for a missing file.

    Both times are needed. A copy can preserve the modification time, and on Windows `st_ctime` is
    the time of creation, which a rewrite leaves alone.
    """

    path: str
    size: int = 0  # bytes
    modified_ns: int = 0
    changed_ns: int = 0


def version_of(path: str) -> Version:
    try:
        status = os.stat(path)
    except OSError:
        return Version(path)
    return Version(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def may_change(file: Version) -> bool:
    return not file.path.startswith(_STOCK)


def settled_version_of(path: str) -> Version:
    """Waits if the file is so new that another write might not change its version."""
    version = version_of(path)
    for written_ns in (version.modified_ns, version.changed_ns):
        age = time.time() - written_ns / 1e9
        if 0 <= age < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
    return version_of(path)


def read_triangles(path: Path) -> Triangles:
    """As in the renderer, a triangle with a corner that is not finite is left out."""
    if (size := path.stat().st_size) > MAX_MESH_BYTES:
        raise invalid(f"the size of {path}", size, f"at most {MAX_MESH_BYTES:,} bytes")
    if path.suffix.lower() not in _READERS:
        raise UnreadableError(f"its mesh {path} is no OBJ, STL or COLLADA file", "Convert it")
    try:
        with np.errstate(all="ignore"):
            found = _READERS[path.suffix.lower()](path)
    except (OSError, ValueError, LookupError, SyntaxError, AssertionError, OverflowError) as error:
        raise UnreadableError(f"its mesh {path} cannot be read ({error!s:.100})", _MEND) from None
    kept = np.flatnonzero((np.abs(found.corners) <= MAX_DISTANCE).all(axis=(1, 2)))
    if len(kept) > MAX_MESH_TRIANGLES:
        raise invalid(f"the triangles of {path}", len(kept), f"at most {MAX_MESH_TRIANGLES:,}")
    if not len(kept):
        raise UnreadableError(f"its mesh {path} has no triangles with finite corners", _MEND)
    return Triangles(found.corners[kept], found.normals[kept], found.uvs[kept], found.textures)
