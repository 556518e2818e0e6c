"""Writing a file atomically, so that a failure never leaves a partial or clobbered file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sightbullet.errors import InvalidValueError


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file, and move it to `path` if the `with` block succeeds.

    A path that cannot be written raises an error before the block starts.
    """
    destination = Path(path).resolve()
    temporary = destination.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if destination.exists():
            destination.open("ab").close()  # raises if the path is a folder or is read-only
        with temporary.open("xb") as file:
            yield file
        temporary.replace(destination)
    except OSError as error:
        raise InvalidValueError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.exists(temporary):
            temporary.unlink()
