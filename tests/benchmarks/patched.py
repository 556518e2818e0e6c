"""`patch_pybullet` against the real renderer: python -m tests.benchmarks.patched [--picture FILE]

PyFlyt needs numpy below 2, and is left out if it is not installed.
"""

import argparse
import gc
import importlib.util
import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pybullet as p
from PIL import Image

import sightbullet as sb
from tests.benchmarks.sensors import new_world
from tests.benchmarks.timing import HEADER, finish, misses, race, report, resident_mb
from tests.helpers.rendering import (
    MODELS,
    RENDERER,
    TABLE_EYE,
    add_model,
    agreement,
    busy_table,
    hills,
    projection,
    random_eye,
    tumble,
)
from tests.helpers.shapes import Shape, box, load


def textured(client, body, name="uvmap.png"):
    skin = p.loadTexture(name, client)
    p.changeVisualShape(body, -1, -1, skin, (1, 1, 1, 1), physicsClientId=client)
    return body


def plane(client):
    shape = p.createCollisionShape(p.GEOM_PLANE, physicsClientId=client)
    return p.createMultiBody(0, shape, physicsClientId=client)


def colours(picture):
    makers = {name: partial(add_model, name=name) for name in MODELS}
    makers["textured box"] = lambda c: textured(c, box(c, (0, 0, 0), (0.3, 0.4, 0.5)))
    makers |= {"plane": plane, "textured plane": lambda c: textured(c, plane(c))}
    rounds = {k: Shape(k, (0.3, 0.3), (0, 0, 0)).build for k in ("sphere", "cylinder", "capsule")}
    print("| Model | Within 3 levels |\n|---|---|")
    rng, pairs = np.random.default_rng(3), []
    for name, make in (makers | rounds).items():
        client, counts = new_world()[1], 0
        body = make(client)
        for _ in range(10):
            eye = random_eye(rng, 1.5)
            if "plane" in name:
                eye = sb.Pose.look_at(np.abs(eye.position), (0, 0, 0))
            else:
                tumble(client, body, np.zeros(3), rng)
            shot = 200, 200, eye.view_matrix, projection()
            replies = [draw(*shot, physicsClientId=client) for draw in (RENDERER, p.getCameraImage)]
            counts = counts + agreement(*replies)
        pairs.append(np.vstack([reply[2] for reply in replies]))
        print(f"| {name} | {counts[1] / counts[0]:.2%} |")
        if name not in rounds and counts[1] < 0.98 * counts[0]:
            misses.append(name)
        p.disconnect(client)
    if picture:
        Image.fromarray(np.vstack([np.hstack(pairs[:8]), np.hstack(pairs[8:])])).save(picture)


def race_cameras(client, shot, shadow=0, between=lambda: None):
    draws = (RENDERER, p.getCameraImage)
    jobs = (partial(draw, *shot, shadow=shadow, physicsClientId=client) for draw in draws)
    return race(*jobs, 15, between)


def speeds():
    client, ticks = new_world()[1], itertools.count()
    arm, _ = busy_table(client)

    def wave():
        p.resetJointState(arm, 1, 0.5 * np.sin(next(ticks) / 5), 0, client)

    for shadow, (width, height, target) in itertools.product(
        (0, 1), ((128, 128, 25), (640, 480, 15))
    ):
        shot = width, height, TABLE_EYE.view_matrix, projection(60, width / height)
        name = f"Table, {width} x {height}" + ", shadows" * shadow
        report(name, race_cameras(client, shot, shadow, wave), None if shadow else target)
    client, eye = new_world()[1], sb.Pose.look_at((2, 1, 1.5), (0, 0, 0.5))
    hills(client)
    for width, height in ((128, 128), (320, 240)):
        shot = width, height, eye.view_matrix, projection(60, width / height)
        report(f"Heightfield of 256 x 256, {width} x {height}", race_cameras(client, shot), 10)


def panda_steps():
    size = {"render_width": 84, "render_height": 84}
    with gymnasium.make("panda_gym:PandaPickAndPlace-v3", render_mode="rgb_array", **size) as env:
        env.reset(seed=0), env.action_space.seed(0)
        while True:
            yield env.step(env.action_space.sample())[0]["observation"].tobytes(), env.render()


def pyflyt_steps():
    from PyFlyt.core import Aviary

    camera = {"use_camera": True, "camera_resolution": (84, 84), "camera_fps": 120}
    sky = Aviary(np.array([[0, 0, 1.0]]), np.zeros((1, 3)), "quadx", drone_options=camera, seed=1)
    sky.set_mode(7), sky.set_setpoint(0, np.array([1, 0, 0, 1.5]))
    while True:
        sky.step()
        yield sky.state(0).tobytes(), sky.drones[0].rgbaImg


def host(name, make_steps):
    """Each side runs whole, since a client is patched or not from when it connects."""
    times, states = [], []
    for is_patched in (False, True) * 2:
        patch, steps = is_patched and sb.patch_pybullet(), make_steps()
        next(steps)
        start = time.perf_counter()
        states.append([state for state, _ in itertools.islice(steps, 100)])
        times.append((time.perf_counter() - start) / 100)
        steps.close()
        if patch:
            patch.undo()
    theirs, ours = min(times[::2]), min(times[1::2])
    report(f"{name}, a whole step with 84 x 84", (theirs, ours, theirs / ours), 5)
    if any(one != states[0] for one in states):
        misses.append(f"{name}'s trajectory")


def resets(folder):
    client, rng, sizes = new_world()[1], np.random.default_rng(0), []
    p.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=client)
    for count in (300, 1000):
        for _ in range(count):
            p.resetSimulation(physicsClientId=client)
            file = folder / f"{rng.integers(2**60)}.png"
            Image.fromarray(rng.integers(0, 256, (128, 128, 3), np.uint8)).save(file)
            textured(client, load(client, "cube.urdf"), str(file))
            p.getCameraImage(32, 32, TABLE_EYE.view_matrix, projection(), physicsClientId=client)
            file.unlink()
        gc.collect()
        sizes.append(resident_mb())
    return sizes[1] - sizes[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="a PNG of each model, the renderer's above ours")
    with sb.patch_pybullet(), tempfile.TemporaryDirectory() as folder:
        colours(parser.parse_args().picture)
        print(f"\n{HEADER}")
        speeds()
        watched = resets(Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        alone = resets(Path(folder))
    host("panda-gym", panda_steps)
    if importlib.util.find_spec("PyFlyt"):
        host("PyFlyt", pyflyt_steps)
    if watched - alone > 2:
        misses.append("flat memory")
    finish(
        f"1,000 random textures grew the process by {watched:.1f} MB, and {alone:.1f} unpatched."
    )


if __name__ == "__main__":
    main()
