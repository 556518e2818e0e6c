"""`sightbullet --compile`, and the demo's first run."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.helpers.processes import python, python_on_a_terminal, read_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a terminal and /proc")

UNUSED_KERNELS = """
import gc, numba
from sightbullet.precompile import workloads
for workload in workloads.ALL:
    workload()
kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
ours = [k for k in kernels if k.py_func.__module__.startswith("sightbullet")]
print("unused:", *(k.py_func.__name__ for k in ours if not k.signatures))
"""
OTHER_PROGRAMS = """
import pybullet as p, pybullet_data, sightbullet as sb
for scene in ("corridors", "house", "reef", "skittles", "swarm"):
    with sb.Simulation.open(scene) as sim:
        sim.step(30)
sb.patch_pybullet()
p.connect(p.DIRECT)
p.loadURDF(pybullet_data.getDataPath() + "/r2d2.urdf")
view = p.computeViewMatrix((2, 1, 1), (0, 0, 0), (0, 0, 1))
p.getCameraImage(32, 32, view, p.computeProjectionMatrixFOV(60, 1, 0.1, 10), shadow=1)
"""


def workers_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_after_compiling_ahead_no_program_compiles_anything(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    with python_on_a_terminal("run_demo.py", "--compile", **cache) as (process, terminal):
        assert "compiling: " in read_until(terminal)  # the progress bar
    assert process.returncode == 0
    entries = set(tmp_path.rglob("*.nbc"))
    assert python("-c", UNUSED_KERNELS, **cache).stdout.endswith("unused:\n")
    python("-c", OTHER_PROGRAMS, **cache)
    assert set(tmp_path.rglob("*.nbc")) == entries


def test_the_first_run_uses_other_processes_and_gives_the_same_result(tmp_path):
    words, cache = ("run_demo.py", "minimal", "--direct", "--steps=60", "--json"), str(tmp_path)
    with python_on_a_terminal(*words, NUMBA_CACHE_DIR=cache) as (first, terminal):
        read_until(terminal, "sightbullet: compiling")
        assert bool(workers_of(first)) == (len(os.sched_getaffinity(0)) > 1)
        read_until(terminal)
        summary = first.stdout.read()
    with python_on_a_terminal(*words, NUMBA_CACHE_DIR=cache) as (second, terminal):
        assert "compiling" not in read_until(terminal)
        assert (second.stdout.read(), b"catches" in summary) == (summary, True)


def test_terminating_the_command_leaves_no_worker_running(tmp_path):
    words = "run_demo.py", "--compile"
    with python_on_a_terminal(*words, NUMBA_CACHE_DIR=str(tmp_path)) as (process, terminal):
        read_until(terminal, "compiling: ")
        workers = workers_of(process)
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, bool(workers)) == (143, True)
    assert not any(Path("/proc", worker).exists() for worker in workers)


def test_compiling_ahead_fails_clearly_if_nothing_could_be_kept(tmp_path):
    (tmp_path / "file").touch()
    words, cache = ("run_demo.py", "--compile"), str(tmp_path / "file")
    assert f"{cache} cannot be written" in python(*words, status=2, NUMBA_CACHE_DIR=cache).stderr
    assert "NUMBA_DISABLE_JIT" in python(*words, status=2, NUMBA_DISABLE_JIT="1").stderr


def test_compiling_ahead_fails_clearly_if_the_disk_fills_up(tmp_path):
    code = "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))\n"
    code += "from sightbullet import cli; from sightbullet.precompile import workloads\n"
    code += "workloads.ALL[:] = [workloads.move_chains]; cli.main()"
    options = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert "cannot be written" in python("-c", code, "--compile", status=2, **options).stderr
