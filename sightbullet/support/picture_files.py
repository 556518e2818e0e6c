"""Opening the file for a plot or a recording."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from sightbullet.errors import SightBulletError, invalid, missing_extra
from sightbullet.support.atomic_files import atomic_file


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
    with atomic_file(path) as file:
        yield file
