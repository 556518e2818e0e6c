"""The command, run as users run it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.helpers.contract import SCENES
from tests.helpers.processes import python_on_a_terminal, read_until

ROOT = Path(__file__).parents[1]
NO_DISPLAY = {name: value for name, value in os.environ.items() if name != "DISPLAY"}


@pytest.fixture
def run(tmp_path):
    def run(words, start=(ROOT / "run_demo.py",), status=0):
        command = [sys.executable, *start, *words.split()]
        done = subprocess.run(command, cwd=tmp_path, env=NO_DISPLAY, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done

    return run


def test_json_is_one_object_and_a_seed_repeats_it(run):
    first, again, other = (
        json.loads(run(f"--direct --json --steps 400 --seed {seed}").stdout) for seed in (1, 1, 2)
    )
    assert first == again
    assert first["creatures"] != other["creatures"]
    assert (first["scene"], first["steps"], first["seed"]) == ("arena", 400, 1)
    assert 0 < first["max_bend_deg"] <= 28


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_with_no_display_it_says_so_and_stops_by_itself(run):
    done = run("minimal")
    assert "no display" in done.stderr
    assert done.stdout.startswith("minimal, seed 0: 3600 steps, 60.0 s\n")


def test_list_and_version(run):
    assert [line.split()[0] for line in run("--list").stdout.splitlines()] == SCENES
    assert [*json.loads(run("--list --json").stdout)] == SCENES
    assert run("--version").stdout.startswith("sightbullet 0.")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("bad.toml --json", "bad.toml: unknown key speeed"),
        ("nowhere", "shipped scenes are"),
        ("--steps -1", "whole number"),
        ("--seed 99999999999999999999999", "seed must be"),
        ("--inset", "needs --record"),
        ("--record=", ".gif or .png"),
        ("--coverage=", ".png"),
        ("--record film.mp4", ".gif or .png"),
        ("--steps 999999999 --record missing/film.gif", "cannot write missing/film.gif"),
        ("--steps 999999999 --coverage folder.png", "cannot write folder.png"),
        ("bad.toml --record old.png --coverage new.png", "unknown key"),
        ("--record old.png --coverage ./old.png", "different files"),
    ],
)
def test_bad_input_is_status_2_and_costs_no_file(run, tmp_path, words, cause):
    (tmp_path / "bad.toml").write_text("format = 1\nspeeed = 2")
    (tmp_path / "old.png").write_text("precious")
    (tmp_path / "folder.png").mkdir()
    done = run(words, status=2)
    assert (cause in done.stderr, done.stdout) == (True, ""), done.stderr
    assert sorted(os.listdir(tmp_path)) == ["bad.toml", "folder.png", "old.png"]
    assert (tmp_path / "old.png").read_text() == "precious"


def test_a_missing_extra_gives_the_install_command(run):
    code = "import sys; sys.modules['matplotlib'] = None; from sightbullet.cli import main; main()"
    done = run("--coverage a.png", ["-c", f"import sys; sys.path[0] = {str(ROOT)!r}; {code}"], 2)
    assert 'pip install ".[viz]"' in done.stderr


def pixels_like(image, color):
    return (np.abs(np.asarray(image.convert("RGB"), int) - color) < 45).all(2).sum()


def test_a_recording_moves_in_real_time_and_shows_the_sight(run, tmp_path):
    run("--steps 30 --record film.GIF")
    with Image.open(tmp_path / "film.GIF") as film:
        frames = [frame.copy() for frame in ImageSequence.Iterator(film)]
    assert sum(frame.info["duration"] for frame in frames[1:]) == 500
    assert all(pixels_like(frame, (26, 89, 255)) > 100 for frame in frames)  # the edges
    mug = pixels_like(frames[0].crop((0, 0, 200, 200)), (255, 26, 26))
    assert pixels_like(frames[0], (255, 26, 26)) > mug + 100  # a sight line


def test_a_still_and_a_coverage_plot_whose_title_stays_text(run, tmp_path):
    (tmp_path / r"$\oops$.toml").write_text("format = 1\n[[creatures]]\nposition = [0, 0]")
    done = run(r"$\oops$.toml --steps 0 --record still.png --coverage plot.png --json")
    sector = np.pi * 6**2 * 100 / 360
    assert json.loads(done.stdout)["coverage"] == pytest.approx(sector / (20 * 14), rel=0.02)
    with Image.open(tmp_path / "still.png") as still, Image.open(tmp_path / "plot.png") as plot:
        assert pixels_like(still, (26, 89, 255)) > 200
        assert pixels_like(plot, (147, 196, 222)) > 10_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal and signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_long_run_shows_progress_and_a_signal_leaves_no_file(tmp_path, name, status):
    words = ROOT / "run_demo.py", "--steps", "9999999", "--record", "a.png"
    with python_on_a_terminal(*words, cwd=tmp_path) as (process, terminal):
        assert "step/s" in read_until(terminal, "step/s")
        process.send_signal(getattr(signal, name))
        assert (b"catches" in process.stdout.read()) == (name == "SIGINT")  # the summary so far
    assert (process.returncode, os.listdir(tmp_path)) == (status, [])


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    for words in (["--list"], ["--direct", "--steps", "1"]):
        command = [sys.executable, ROOT / "run_demo.py", *words]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
        assert (done.returncode, "Error" in done.stderr) == (0, False), done.stderr
    os.close(writer)


def test_the_tint_stops_at_a_wall_and_the_inset_shows_the_prey(run, tmp_path):
    scene = "format = 1\nprey = [{ position = [2, -1.5] }]\ncreatures = [{ position = [0, 0] }]\n"
    wall = 'obstacles = [{ shape = "box", size = [0.1, 1, 0.4], position = [1, 0.5, 0.2] }]'
    tints = []
    for text in (scene, scene + wall):
        (tmp_path / "a.toml").write_text(text)
        run("a.toml --steps 1 --record a.png --inset")
        with Image.open(tmp_path / "a.png") as still:
            red, green, blue = np.asarray(still, int).transpose(2, 0, 1)
        tints.append(((red > 220) & (abs(green - 160) < 20) & (abs(blue - 143) < 20))[90:].sum())
        assert ((red > 150) & (blue < 50))[:88].sum() > 50
    assert tints[1] / tints[0] == pytest.approx(0.55, abs=0.07)  # the wall cuts 45 of 100 degrees


def test_ctrl_c_inside_a_kernels_call_still_prints_the_summary(run):
    """Numba calls this function of its own for each array that a kernel returns."""
    code = f"""
import itertools, signal, sys
sys.path[0] = {str(ROOT)!r}
import numba.core.serialize as serialize
from sightbullet.cli import main
serialize.calls, serialize.signal = itertools.count(), signal
serialize.real = serialize._numba_unpickle
exec('''def _numba_unpickle(*given):
    if next(calls) == 2000:
        signal.raise_signal(signal.SIGINT)
    return real(*given)''', vars(serialize))
main()
"""
    assert "catches" in run("--direct --steps 9999999", ["-c", code], 130).stdout
