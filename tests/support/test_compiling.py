"""What Numba costs users, and that the kernels are plain Python too."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COUNT_COMPILED = """
import gc, numba
kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
ours = [k for k in kernels if k.py_func.__module__.startswith("sightbullet")]
print(len(ours), *sorted(k.py_func.__name__ for k in ours if k.signatures))
"""
ONE_CHAIN = "import sightbullet as sb; c = sb.Chain(); c.follow(sb.Pose((1, 0, 0)))\n"


def python(*words, cwd=ROOT, **environment):
    command = [sys.executable, *words]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_importing_compiles_nothing_and_a_chain_only_its_own_kernel():
    count, *compiled = python("-c", "import sightbullet.cli\n" + COUNT_COMPILED).stdout.split()
    assert (int(count) > 20, compiled) == (True, [])
    assert python("-c", ONE_CHAIN + COUNT_COMPILED).stdout.split()[1:] == ["follow"]


def test_the_first_run_says_why_it_waits_and_the_second_compiles_nothing(tmp_path):
    words = "run_demo.py", "minimal", "--direct", "--steps", "0"
    said = [python(*words, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2)]
    assert [text.count("compiling") for text in said] == [2, 0]  # before, and how long it took


def test_it_runs_where_no_folder_can_be_written(tmp_path):
    """Files in place of the folders stop even root."""
    shutil.copytree(
        ROOT / "sightbullet", tmp_path / "sightbullet", ignore=lambda *_: ["__pycache__"]
    )
    for package in tmp_path.glob("sightbullet/**/__init__.py"):
        package.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    done = python("-c", ONE_CHAIN + "print(sb.__file__, c.positions[1, 0])", cwd=tmp_path, **homes)
    assert done.stdout.split() == [str(tmp_path / "sightbullet" / "__init__.py"), "0.75"]
    assert not [*tmp_path.rglob("*.nbi")]


def test_an_edit_to_a_helper_in_another_file_is_not_hidden_by_the_cache(tmp_path):
    shutil.copytree(
        ROOT / "sightbullet", tmp_path / "sightbullet", ignore=lambda *_: ["__pycache__"]
    )
    code = "from sightbullet.geometry import overlap as o, bvh; import numpy as np\n"
    code += "pairs, boxes = np.empty(1, o.PAIR), np.ones((1, 6))\n"
    code += "eyes, tree = np.array([[1.0, 1, 4]]), bvh.for_queries(boxes, 1)\n"
    code += "o._near_aabbs(pairs, eyes, 9.0, boxes, np.zeros(1), tree)\n"
    code += "print(pairs['distance'][0])"
    assert python("-c", code, cwd=tmp_path).stdout == "3.0\n"
    helper = tmp_path / "sightbullet" / "geometry" / "vectors.py"
    helper.write_text(
        helper.read_text().replace("return math.sqrt(v[0]", "return 2 * math.sqrt(v[0]")
    )
    assert python("-c", code, cwd=tmp_path).stdout == "6.0\n"


@pytest.mark.parametrize(
    "tests",
    [
        "tests/chain/test_chain.py -k 'worked or tractrix or roll or backs_along or cannot_pitch'",
        "tests/sight/test_sight_rule.py -k 'snapshot or disc or inside_a_solid or hides_most'",
        "tests/sensors/test_camera_and_lidar.py -k 'lidar_measures or far_corner or intrinsics'",
        "tests/creature/test_creatures.py -k 'slides or evader'",
    ],
    ids=["chain", "sight", "sensors", "creature"],
)
def test_the_kernels_give_the_same_answers_uncompiled(tests):
    file, _, chosen = tests.split(" ", 2)
    done = python(
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        file,
        "-k",
        chosen.strip("'"),
        NUMBA_DISABLE_JIT="1",
    )
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 2
