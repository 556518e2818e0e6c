"""The disk cache: a fault in it costs time, and stale code is never loaded."""

import os
import shutil
import sys

import pytest

from tests.helpers.processes import ROOT, python, python_on_a_terminal, read_until

# Two small kernels. The first gets its constants and a helper from other files.
PROGRAM = """
from numba.core import event
import sightbullet as sb
with event.install_recorder("numba:compile") as recorder:
    clearance = float(sb.FreeSpace.unknown((0, 0, 0, 4, 4, 1)).clearance((1, 2)))
print("compiled" if recorder.buffer else "loaded", round(clearance, 3))
"""
COMPILED, LOADED = "compiled 1.0", "loaded 1.0"
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal or rlimits")


@pytest.fixture
def install(tmp_path):
    """A folder with a copy of the package, which has no cache yet."""
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "sightbullet", tmp_path / "site" / "sightbullet", ignore=no_caches)
    return tmp_path / "site"


def run(install, before="", cache=""):
    home = str(install.parent / "home")
    options = {"NUMBA_CACHE_DIR": str(cache), "XDG_CACHE_HOME": home}
    return python("-c", before + PROGRAM, cwd=install, **options).stdout.strip()


def edit(path, old, new):
    """Leaves the file's times as they were, as an unpacked archive or a container layer can."""
    status, text = path.stat(), path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_changed_constant_in_another_file_recompiles_and_the_old_cache_goes(install):
    field = install / "sightbullet" / "navigation" / "maps" / "distance_field.py"
    (install / "sightbullet" / "offset.py").write_text("HALF = 0.5\n")
    edit(field, " - 0.5", " - HALF")
    edit(field, "from typing", "from sightbullet.offset import HALF\nfrom typing")
    assert [run(install), run(install)] == [COMPILED, LOADED]
    edit(install / "sightbullet" / "offset.py", "0.5", "1.50")
    assert run(install) == "compiled 0.95"  # one cell of 0.05 m nearer to the side
    assert len([*install.glob("sightbullet/__pycache__/kernels-*")]) == 1


@pytest.mark.parametrize("is_shared", [False, True], ids=["in the package", "NUMBA_CACHE_DIR"])
def test_a_copied_install_compiles_nothing(install, tmp_path, is_shared):
    cache = tmp_path / "cache" if is_shared else ""
    assert run(install, cache=cache) == COMPILED
    copy = shutil.copytree(install, tmp_path / "copy", copy_function=shutil.copy)  # new file times
    assert run(copy, cache=cache) == LOADED


def test_a_damaged_entry_is_compiled_again_and_repaired(install):
    def flip_a_bit(data):
        middle = len(data) // 2
        return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]

    run(install)
    for damage in (lambda data: b"", lambda data: data[:100], flip_a_bit):
        for entry in install.rglob("*.nbc"):
            entry.write_bytes(damage(entry.read_bytes()))
        assert run(install) == COMPILED
    assert run(install) == LOADED


@on_posix
def test_a_full_disk_costs_only_time_and_a_cache_that_cannot_grow_is_still_read(install):
    full = "import resource, sys; sys.dont_write_bytecode = True\n"
    full += "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert run(install, full) == COMPILED
    assert [*install.parent.rglob("*.nbc"), *install.parent.rglob("*.part")] == []
    assert [run(install), run(install, full)] == [COMPILED, LOADED]


def test_an_unwritable_install_uses_the_users_cache_or_else_none(install, tmp_path):
    """A file in place of a folder stops even root from writing."""
    (install / "sightbullet" / "__pycache__").touch()
    assert [run(install), run(install)] == [COMPILED, LOADED]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert [run(install), run(install)] == [COMPILED, COMPILED]


@on_posix
def test_compiling_is_announced_once_and_only_on_a_terminal(tmp_path):
    notices = []
    for _ in range(2):
        cache = str(tmp_path / "terminal")
        with python_on_a_terminal("-c", PROGRAM, NUMBA_CACHE_DIR=cache) as (_, terminal):
            notices.append(read_until(terminal).count("sightbullet: compiling"))
    assert notices == [1, 0]
    piped = python("-c", PROGRAM, NUMBA_CACHE_DIR=str(tmp_path / "pipe"))
    assert (piped.stdout.strip(), "sightbullet" in piped.stderr) == (COMPILED, False)
