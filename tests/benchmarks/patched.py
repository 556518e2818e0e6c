"""The speed of `patch_pybullet` against the real renderer: python -m tests.benchmarks.patched

PyFlyt needs numpy below 2, and is left out if it is not installed.
"""

import gc
import importlib.util
import itertools
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pybullet as p
import pybullet_data
from PIL import Image

import sightbullet as sb
from tests.benchmarks.timing import HEADER, finish, misses, race, report, resident_mb
from tests.helpers import mesh_files
from tests.helpers.rendering import RENDERER, TABLE_EYE, busy_table, hills, projection
from tests.helpers.shapes import box, load

NEAR_EYE = sb.Pose.look_at((1.5, 1.1, 1.3), (0, 0, 0.1))


def new_client():
    client = p.connect(p.DIRECT)
    p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
    return client


def shot(eye, width, height):
    return width, height, eye.view_matrix, projection(60, width / height)


def textured(client, body, name):
    skin = p.loadTexture(name, client)
    p.changeVisualShape(body, -1, -1, skin, (1, 1, 1, 1), physicsClientId=client)
    return body


def race_cameras(client, arguments, between=lambda: None, rounds=15, **options):
    draws = RENDERER, p.getCameraImage
    jobs = (partial(draw, *arguments, **options, physicsClientId=client) for draw in draws)
    return race(*jobs, rounds, between)


def large_scenes():
    client, ticks = new_client(), itertools.count()
    arm, _ = busy_table(client)

    def wave():
        p.resetJointState(arm, 1, 0.5 * np.sin(next(ticks) / 5), 0, client)

    for shadow, (width, height) in itertools.product((0, 1), ((128, 128), (640, 480))):
        name = f"Table, {width} x {height}" + ", shadows" * shadow
        report(name, race_cameras(client, shot(TABLE_EYE, width, height), wave, shadow=shadow), 20)
    client, eye = new_client(), sb.Pose.look_at((2, 1, 1.5), (0, 0, 0.5))
    hills(client)
    report("Heightfield of 256 x 256, 128 x 128", race_cameras(client, shot(eye, 128, 128)), 10)


def add_cubes(client, **options):
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.03,) * 3, physicsClientId=client)
    places = itertools.product(np.linspace(-0.9, 0.9, 20), np.linspace(-0.7, 0.7, 15), [0.1])
    return [p.createMultiBody(1, shape, -1, at, **options, physicsClientId=client) for at in places]


def small_scenes():
    client = new_client()
    box(client, (0, 0, 0), (0.4, 0.4, 0.4))
    report("One cube, 32 x 32", race_cameras(client, shot(NEAR_EYE, 32, 32), rounds=500), 1.5)
    for name, options in (("", {}), (" in maximal coordinates", {"useMaximalCoordinates": True})):
        client = new_client()
        cubes, step = add_cubes(client, **options), partial(p.stepSimulation, client)
        report(
            f"300 cubes{name}, 64 x 64", race_cameras(client, shot(NEAR_EYE, 64, 64), step, 100), 3
        )

    def recolor():
        p.changeVisualShape(
            cubes[7], -1, rgbaColor=(*np.random.default_rng().random(3), 1), physicsClientId=client
        )

    report(
        "300 cubes, one recoloured for each frame",
        race_cameras(client, shot(NEAR_EYE, 64, 64), recolor, 100),
        1,
    )
    client = new_client()
    p.resetSimulation(p.RESET_USE_DEFORMABLE_WORLD, client)
    p.loadSoftBody(
        "cloth_z_up.obj", (0, 0, 0.3), scale=0.7, mass=1, useMassSpring=1, physicsClientId=client
    )
    step = partial(p.stepSimulation, client)
    report("A cloth, 128 x 128", race_cameras(client, shot(NEAR_EYE, 128, 128), step, 100), 3)
    client = new_client()
    load(client, "r2d2.urdf", useMaximalCoordinates=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sb.SightBulletWarning)
        report(
            "A frame that falls back, 64 x 64",
            race_cameras(client, shot(NEAR_EYE, 64, 64), rounds=200),
            0.9,
        )


def write_bumpy_sheet(path, rng):
    """An OBJ file of 20,000 triangles."""
    x, y = np.meshgrid(*[np.linspace(-0.7, 0.7, 101)] * 2)
    corners = np.dstack([x, y, rng.uniform(0, 0.01, x.shape)]).reshape(-1, 3).round(6)
    firsts = np.arange(101 * 101).reshape(101, 101)[:-1, :-1].reshape(-1, 1, 1)
    faces = (firsts + np.array([(0, 1, 101), (1, 102, 101)])).reshape(-1, 3)
    path.write_bytes(mesh_files.obj(faces, corners))


def write_texture(path, rng):
    small = Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8))
    small.resize((1024, 1024), Image.Resampling.BICUBIC).save(path, compress_level=1)


def add_mesh(client, name):
    look = p.createVisualShape(p.GEOM_MESH, fileName=name, physicsClientId=client)
    return p.createMultiBody(0, -1, look, physicsClientId=client)


def add_textured_box(client, name):
    return textured(client, box(client, (0, 0, 0), (0.5, 0.5, 0.5)), name)


def new_files(case, suffix, write, add):
    """Loading is slower under the patch, so each side is timed whole, on files of its own."""
    rng, times = np.random.default_rng(0), {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        for run, is_patched in enumerate((False, True) * 2):
            patch, client = is_patched and sb.patch_pybullet(), new_client()
            for index in range(6):
                path = Path(folder, f"{run}-{index}{suffix}")
                write(path, rng)
                start = time.perf_counter()
                body = add(client, str(path))
                p.getCameraImage(*shot(NEAR_EYE, 224, 224), physicsClientId=client)
                p.removeBody(body, client)
                times[is_patched].append(time.perf_counter() - start)
            p.disconnect(client)
            if patch:
                patch.undo()
    theirs, ours = (np.median(times[is_patched]) for is_patched in (False, True))
    report(case, (theirs, ours, theirs / ours), 2 / 3)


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
    with sb.patch_pybullet(verify=True) as patch:
        list(itertools.islice(make_steps(), 100))
    verified = patch.report()
    if verified.agreement < 0.995 or verified.fallbacks:
        misses.append(f"{name}'s pixels")
    return f"{name}: {verified.agreement:.3%} of the pixels match; fallbacks: {verified.fallbacks}."


def growth_over_resets():
    """The megabytes by which 1,000 resets with a new texture each grow the process."""
    client, rng, sizes = new_client(), np.random.default_rng(0), []
    p.setPhysicsEngineParameter(enableFileCaching=0, physicsClientId=client)
    with tempfile.TemporaryDirectory() as folder:
        for count in (300, 1000):
            for _ in range(count):
                p.resetSimulation(physicsClientId=client)
                file = Path(folder, f"{rng.integers(2**60)}.png")
                Image.fromarray(rng.integers(0, 256, (128, 128, 3), np.uint8)).save(file)
                textured(client, load(client, "cube.urdf"), str(file))
                p.getCameraImage(*shot(TABLE_EYE, 32, 32), physicsClientId=client)
                file.unlink()
            gc.collect()
            sizes.append(resident_mb())
    p.setPhysicsEngineParameter(enableFileCaching=1, physicsClientId=client)
    return sizes[1] - sizes[0]


def main():
    print(HEADER)
    with sb.patch_pybullet():
        large_scenes()
        small_scenes()
    new_files("Loading, drawing and removing a mesh", ".obj", write_bumpy_sheet, add_mesh)
    new_files("Loading, drawing and removing a texture", ".png", write_texture, add_textured_box)
    notes = [host("panda-gym", panda_steps)]
    if importlib.util.find_spec("PyFlyt"):
        notes.append(host("PyFlyt", pyflyt_steps))
    with sb.patch_pybullet():
        patched = growth_over_resets()
    alone = growth_over_resets()
    if patched - alone > 2:
        misses.append("flat memory")
    finish(
        *notes,
        f"1,000 random textures grew the process by {patched:.1f} MB, and {alone:.1f} unpatched.",
    )


if __name__ == "__main__":
    main()
