"""Kernels are compiled only when called, and also run as plain Python."""

import re

import pytest

from tests.helpers.processes import python

COUNT_COMPILED = """
import gc, numba
kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
ours = [k for k in kernels if type(k._cache).__name__ == "KernelCache"]  # not their helpers
print(len(ours), *sorted(k.py_func.__name__ for k in ours if k.signatures))
"""
ONE_CHAIN = "import sightbullet as sb; c = sb.Chain(); c.follow(sb.Pose((1, 0, 0)))\n"


def test_importing_compiles_nothing_and_a_chain_only_its_own_kernel():
    count, *compiled = python("-c", "import sightbullet.cli\n" + COUNT_COMPILED).stdout.split()
    assert (int(count) > 20, compiled) == (True, [])
    assert python("-c", ONE_CHAIN + COUNT_COMPILED).stdout.split()[1:] == ["follow_heads"]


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
