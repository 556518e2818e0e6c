"""The project, installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.contract import SCENES

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip"
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not shutil.which("git"):
        pytest.skip("needs git")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*venv*"))
    identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
    for words in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_every_shipped_scene(tmp_path, source):
    site = tmp_path / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, source(tmp_path / "source"))
    # The copy has the checkout's contents, so the checkout's compiled kernels serve it.
    cache = {"NUMBA_CACHE_DIR": str(ROOT / "sightbullet" / "__pycache__")}
    there = {"cwd": tmp_path, "env": cache | os.environ | {"PYTHONPATH": str(site)}}
    code = "import sightbullet; print(sightbullet.__file__)"
    assert run(sys.executable, "-c", code, **there).startswith(str(site))
    assert (site / "sightbullet" / "py.typed").is_file()
    for scene in SCENES:
        summary = run(
            site / "bin" / "sightbullet", scene, "--direct", "--json", "--steps=6", **there
        )
        assert json.loads(summary)["steps"] == 6


def test_importing_loads_no_extra():
    loaded = run(sys.executable, "-c", "import sys, sightbullet.cli; print(*sys.modules)", cwd=ROOT)
    assert {"PIL", "matplotlib", "gymnasium", "pettingzoo", "trimesh", "collada"}.isdisjoint(
        loaded.split()
    )


@pytest.mark.parametrize(("missing", "made"), [("gymnasium", ""), ("pettingzoo", "made")])
def test_a_missing_rl_extra_gives_the_install_command_only_where_it_is_needed(missing, made):
    code = f"import sys; sys.modules[{missing!r}] = None; from sightbullet import rl\n"
    code += "rl.FlatHuntEnv('minimal').reset(); print('made'); rl.parallel_env()"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.strip() == made
    assert 'pip install ".[rl]"' in done.stderr.splitlines()[-1]
