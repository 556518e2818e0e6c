"""Writing image files atomically, so that a failure never leaves a partial file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from sightbullet.errors import InvalidValueError, SightBulletError, invalid, missing_extra


@contextmanager
def picture_file(path: str | os.PathLike[str], *suffixes: str) -> Iterator[BinaryIO]:
    """Open a temporary file for an image, and move it to `path` if the `with` block succeeds.

    Anything that would prevent the image from being saved raises an error before the block starts:
    a name that does not end in one of `suffixes`, a path that cannot be written, or a missing
    Matplotlib.
    """
    try:
        # A caller that accepts GIFs is saving a recording. Any other is plotting with Matplotlib.
        if ".gif" not in suffixes:
            import_module("matplotlib")
    except ImportError as error:
        raise SightBulletError(missing_extra("viz", error)) from None
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in suffixes:
        raise invalid("the picture's name", str(path), f"one that ends in {' or '.join(suffixes)}")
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
