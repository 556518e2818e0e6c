"""The disk cache of compiled kernels, which replaces Numba's own.

Numba's cache watches only a kernel's own file, so it misses a change to a helper or a constant in
another file. It also raises when a file is damaged or the disk is full, ignores a read-only
folder, and keeps an index that processes compiling in parallel can corrupt. Here each entry is one
file with a checksum, named by a hash of everything that its machine code depends on.
"""

import hashlib
import os
import pickle
import shutil
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.registry import cpu_target

_PACKAGE_FOLDER = Path(__file__).parents[1]
_CHECKSUM_BYTE_COUNT = hashlib.sha256().digest_size  # each cache file starts with a checksum
_COMPILING_NOTICE = (
    "sightbullet: compiling code for its first use, which can take half a minute. The result is "
    "cached. `sightbullet --compile` compiles everything ahead."
)


def _hash_sources() -> str:
    """Hash the names and contents of the package's modules, but not their location or times."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE_FOLDER.rglob("*.py")):
        digest.update(path.relative_to(_PACKAGE_FOLDER).as_posix().encode())
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _cache_roots() -> list[Path]:
    """Return the folders that may hold a cache, in order of preference."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR).absolute()]
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_PACKAGE_FOLDER / "__pycache__", Path(user_cache, "sightbullet")]


# Hash the source files at import. After a later edit, the hash still matches the running code.
_CACHE_FOLDER_NAME = f"kernels-{_hash_sources()}"
_CACHE_FOLDERS = [root / _CACHE_FOLDER_NAME for root in _cache_roots()]

# Failed cache writes. They only cost time, so they are reported only by `sightbullet --compile`.
write_errors: list[str] = []


def read(key: str) -> bytes | None:
    """Return the data stored under a key, or None if every copy is missing or damaged."""
    for folder in _CACHE_FOLDERS:
        with suppress(OSError):
            contents = (folder / _file_name(key)).read_bytes()
            checksum, data = contents[:_CHECKSUM_BYTE_COUNT], contents[_CHECKSUM_BYTE_COUNT:]
            if hashlib.sha256(data).digest() == checksum:
                return data
    return None


def write(key: str, data: bytes) -> None:
    """Store data in the first folder that accepts it. If none does, add to `write_errors`."""
    for folder in _CACHE_FOLDERS:
        try:
            _write_atomically(folder / _file_name(key), hashlib.sha256(data).digest() + data)
            return
        except OSError as error:
            cause = error.strerror
    write_errors.append(
        f"the cache folder {_CACHE_FOLDERS[-1].parent} cannot be written ({cause}). "
        f"Set NUMBA_CACHE_DIR to a folder that can"
    )


def why_cache_is_unusable() -> str | None:
    """Return the reason that compiled kernels would not be cached, or None if they would."""
    if numba.config.DISABLE_JIT:
        return "NUMBA_DISABLE_JIT is set"
    write("a trial of whether the cache can be written", b"")
    return write_errors[0] if write_errors else None


def _write_atomically(path: Path, contents: bytes) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_outdated_folders()
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(contents)
        draft.replace(path)  # atomic, so that a reader never sees half a file
    finally:
        draft.unlink(missing_ok=True)


def _remove_outdated_folders() -> None:
    """Delete the caches of other versions of the source from the package's `__pycache__`.

    Caches in other places are left alone, because other installations may be using them.
    """
    for folder in _PACKAGE_FOLDER.glob("__pycache__/kernels-*"):
        if folder.name != _CACHE_FOLDER_NAME:
            shutil.rmtree(folder, ignore_errors=True)


def _file_name(key: str) -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    platform = sys.implementation.cache_tag, numba.__version__, np.__version__, processor
    return hashlib.sha256(repr((key, platform)).encode()).hexdigest()[:32] + ".nbc"


class KernelCache(caching.NullCache):
    """Loads and saves one kernel's machine code. Numba calls these methods around a compilation."""

    def __init__(self, kernel_name: str) -> None:
        self._kernel_name = kernel_name

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        data = read(f"{self._kernel_name}{signature}")
        if data is None:
            _announce_compiling()
            return None
        target_context.refresh()
        payload = pickle.loads(data)
        return compiler.CompileResult._rebuild(target_context, *payload)

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # such code is valid only in this process
            write(f"{self._kernel_name}{signature}", serialize.dumps(result._reduce()))


@cache  # so that the notice is printed only once
def _announce_compiling() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(_COMPILING_NOTICE, file=sys.stderr, flush=True)
