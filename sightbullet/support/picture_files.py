"""Writing pictures whole or not at all."""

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
    """Refuses at once what it could not write later, and replaces `path` only on success."""
    try:
        if ".gif" not in suffixes:
            import_module("matplotlib")
    except ImportError as error:
        raise SightBulletError(missing_extra("viz", error)) from None
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in suffixes:
        raise invalid("the picture's name", str(path), f"one that ends in {' or '.join(suffixes)}")
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if target.exists():
            target.open("ab").close()  # fails for a folder or a read-only file
        with draft.open("xb") as file:
            yield file
        draft.replace(target)
    except OSError as error:
        raise InvalidValueError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
