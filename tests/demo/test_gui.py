"""The real window, driven as a user drives it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.helpers.screen import virtual_screen, wait_for

BLUE, RED, DIM, TEAL = (0.1, 0.35, 1), (1, 0.1, 0.1), (0.55, 0.45, 0.45), (0, 0.65, 0.7)
INK, PANEL = (0.15, 0.15, 0.2), (1, 1, 1)
CHASE_TINT, PATROL_TINT, SEARCH_TINT = (0.89, 0.63, 0.555), (0.605, 0.73, 0.89), (0.89, 0.82, 0.44)
STANDOFF = """
format = 1
arena = { size = [12, 9] }
obstacles = [{ shape = "box", size = [0.3, 1, 1], position = [0, -1.5, 0.5] }]
prey = [{ position = [1, 1.5], speed = 0 }, { position = [2, -2.5], speed = 0 }]
[[creatures]]
position = [-3, 0]
speed = SPEED
waypoints = [[-3, 0]]
cone = { range = 6 }
"""
HOST = """
import pybullet as p, sightbullet as sb, time
client = p.connect(p.GUI, options="--width=1360 --height=768")
world = sb.World(client)
sight = sb.Sight(world, sb.Cone(90, 3), [])
for x in (1, 2):
    p.resetSimulation()
    shape = p.createCollisionShape(p.GEOM_SPHERE, 0.1)
    sight.targets = [p.createMultiBody(0, shape, -1, (x, 0, 1))]
    for _ in range(20):
        sb.draw_sight(sight, sight.scan(sb.Pose((0, 0, 1))))
    while (item := p.addUserDebugLine((0, 0, 0), (0, 0, 0))) < 0:  # the engine may lose an id
        pass
    print("drawn", p.getNumBodies(), item, flush=True)
    input()
"""
CLEARING_HOST = """
import pybullet as p, sightbullet as sb
world = sb.World(p.connect(p.GUI, options="--width=1360 --height=768"))
p.configureDebugVisualizer(p.COV_ENABLE_GUI, 0)
shape = p.createCollisionShape(p.GEOM_SPHERE, 0.1)
sight = sb.Sight(world, sb.Cone(90, 3), [p.createMultiBody(0, shape, -1, (2, 0, 1))])
for texts in (0, 1, 5):  # ids start again after a clearing, and texts take some
    p.removeAllUserDebugItems()
    for _ in range(texts):
        p.addUserDebugText(" ", (0, 0, 0))
    for height in (2, 1.5, 1):
        sb.draw_sight(sight, sight.scan(sb.Pose((0, 0, height))))
    print("drawn", flush=True)
    input()
"""
# On a busy machine the engine now and then adds a debug item, yet returns -1. This makes it often.
LOSE_IDS = """
import itertools, pybullet

def losing(add):
    calls = itertools.count()
    def add_and_lose(*arguments, **options):
        item = add(*arguments, **options)
        return item if next(calls) % 7 else -1
    return add_and_lose

for name in ("addUserDebugLine", "addUserDebugText", "addUserDebugParameter"):
    setattr(pybullet, name, losing(getattr(pybullet, name)))
"""

pytestmark = pytest.mark.xdist_group("window")  # a software renderer takes every core


@pytest.fixture
def screen():
    with virtual_screen() as screen:
        yield screen


@pytest.fixture
def lost_ids(screen, tmp_path):
    """In every Python that starts on the screen, which includes the demo's window."""
    (tmp_path / "sitecustomize.py").write_text(LOSE_IDS)
    folders = [str(tmp_path), screen.environment.get("PYTHONPATH")]
    screen.environment["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@contextmanager
def running(screen, *arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, env=screen.environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def demo(screen, tmp_path, speed):
    (tmp_path / "standoff.toml").write_text(STANDOFF.replace("SPEED", str(speed)))
    with running(screen, "run_demo.py", tmp_path / "standoff.toml", "--json") as process:
        wait_for(lambda: screen.count(BLUE) > 300)
        yield process


def summary(process):
    out, errors = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in errors) == (0, False), errors
    return json.loads(out)


def test_the_drawing_toggles_and_sliders_then_closing_the_window(screen, tmp_path):
    with demo(screen, tmp_path, speed=0) as process:
        # A busy machine can look still between drawing the lines and painting the floor.
        wait_for(lambda: screen.count(CHASE_TINT) > 30_000)
        wait_for(screen.is_still)
        assert screen.count(RED) > 200
        assert screen.count(DIM) > 100
        assert screen.count(TEAL) == 0
        assert (screen.count(CHASE_TINT) > 30_000, screen.count(PATROL_TINT) < 100) == (True, True)
        assert screen.count(PANEL) < 2000
        ink = screen.count(INK)
        screen.press("j")
        wait_for(lambda: screen.count(INK) > ink + 50)
        screen.press("o")
        wait_for(lambda: screen.count(TEAL) > 500)
        screen.press("o")
        wait_for(lambda: screen.count(TEAL) == 0)
        screen.press("f")  # the head, where the blue edges meet, comes to the middle
        wait_for(lambda: abs(screen.mask(BLUE).nonzero()[1].min() - 680) < 40)
        screen.press("f")
        screen.press("s")
        wait_for(lambda: screen.count(PANEL) > 50_000)
        screen.xdotool(
            "mousemove 1186 150 sleep 1 mousedown 1 sleep 1 mousemove 1150 150 sleep 1 mouseup 1"
        )
        wait_for(lambda: screen.count(RED) == 0)  # the range no longer reaches the prey
        wait_for(lambda: screen.count(PATROL_TINT) > 1000 or screen.count(SEARCH_TINT) > 1000)
        screen.close_window()
        assert summary(process)["sightings"] == 1


def test_the_demo_leaves_nothing_behind_when_the_engine_loses_ids(screen, tmp_path, lost_ids):
    with demo(screen, tmp_path, speed=0) as process:
        wait_for(screen.is_still)
        first_caption = screen.mask(INK)[:40]
        screen.press("space")  # "PAUSED" must replace it, not be written over it
        wait_for(lambda: (first_caption & ~screen.mask(INK)[:40]).sum() > 50)
        screen.press("o")
        wait_for(lambda: screen.count(TEAL) > 500)
        screen.press("o")
        wait_for(lambda: screen.count(TEAL) == 0)
        screen.close_window()
        assert summary(process)["sightings"] == 1


def test_pause_reset_and_steering_then_ctrl_c(screen, tmp_path):
    with demo(screen, tmp_path, speed=1) as process:
        screen.press("space")
        wait_for(screen.is_still)
        screen.press("r")
        wait_for(screen.is_still)
        screen.xdotool("keydown Left sleep 1 key space sleep 0.8 keyup Left")
        wait_for(screen.is_still)
        process.send_signal(signal.SIGINT)
        (creature,) = summary(process)["creatures"]
    assert creature["state"] == "manual"
    x, y, _ = creature["position"]
    radius = 0.2 / (2 * 0.2588) * 1.02  # the chain's tightest turn
    assert y > 0
    assert abs(complex(x + 3, y - radius)) == pytest.approx(radius, abs=0.02)


def test_drawing_in_a_hosts_window_reuses_its_lines_and_survives_a_reset(screen):
    with running(screen, "-c", HOST) as host:
        red, items = [0], [0]
        for _ in range(2):
            _, bodies, item = next(s for s in host.stdout if s.startswith("drawn")).split()
            wait_for(lambda: screen.count(RED) > 1.4 * red[-1] + 30)
            assert screen.count(BLUE) > 200
            assert bodies == "1"
            assert int(item) - items[-1] < 20  # one drawing's worth, not twenty
            red.append(screen.count(RED))
            items.append(int(item))
            print(file=host.stdin, flush=True)


def test_a_drawing_comes_back_the_same_after_the_host_clears_its_lines(screen, lost_ids):
    with running(screen, "-c", CLEARING_HOST) as host:
        drawings = []
        for _ in range(3):
            next(line for line in host.stdout if line.startswith("drawn"))
            wait_for(screen.is_still)
            drawings.append(screen.mask(BLUE) | screen.mask(RED))
            print(file=host.stdin, flush=True)
    assert drawings[0].sum() > 500
    assert [(drawing != drawings[0]).sum() for drawing in drawings[1:]] == [0, 0]


def test_an_environment_renders_for_a_human(screen):
    code = (
        "import gymnasium, sightbullet.rl\n"
        "env = gymnasium.make('sightbullet/Hunt-v0', render_mode='human')\n"
        "env.reset(seed=0); env.step((1, 0)); env.reset(); env.step((1, 0))\n"
        "input(); env.close(); env.close()"
    )
    with running(screen, "-c", code) as process:
        wait_for(lambda: screen.count(BLUE) > 300)
        _, errors = process.communicate("\n", timeout=60)
    assert process.returncode == 0, errors
