"""The patch changes nothing else, and leaves nothing behind."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import weakref

import gymnasium
import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient

import sightbullet as sb
from sightbullet.visuals.readback import records
from tests.helpers.rendering import RENDERER, as_arrays, projection
from tests.helpers.shapes import ball, box

VIEW = sb.Pose((0, 0, 0)).view_matrix
SHOT = 16, 16, VIEW, projection(20)


def is_ours(client=None):
    """The renderer's ball is a coarse hull, and ours is exact."""
    client = p.connect(p.DIRECT) if client is None else client
    ball(client, (3, 0, 0), 1)
    buffer = as_arrays(p.getCameraImage(*SHOT, physicsClientId=client))[3][7, 8]
    return abs(30 * 0.05 / (30 - 29.95 * float(buffer)) - 2) < 1e-4


def in_a_worker():
    sb.patch_pybullet()
    return is_ours()


def test_twice_is_harmless_and_undoing_restores_everything():
    before = dict(vars(p))
    with sb.patch_pybullet(camera=False):
        assert p.getCameraImage is RENDERER and p.loadURDF is not before["loadURDF"]
        with sb.patch_pybullet(), sb.patch_pybullet():
            kept, client = p.getCameraImage, p.connect(p.DIRECT)
            assert is_ours(client) and pickle.loads(pickle.dumps(kept)) is kept
        assert p.getCameraImage is RENDERER and client in records.by_client
    assert dict(vars(p)) == before and not records.by_client
    assert np.array_equal(
        kept(*SHOT, physicsClientId=client)[3], RENDERER(*SHOT, physicsClientId=client)[3]
    )
    first, _ = sb.patch_pybullet(), sb.patch_pybullet()
    first.undo(), first.undo(), p.disconnect(client)
    assert dict(vars(p)) == before


def test_a_bullet_client_keeps_its_own_id(patched):
    other = BulletClient(p.DIRECT)
    assert other._client != patched
    third = BulletClient(p.DIRECT)
    third.createMultiBody(0, third.createCollisionShape(p.GEOM_SPHERE, 1), -1, (3, 0, 0))
    assert [np.max(one.getCameraImage(*SHOT)[4]) for one in (other, third)] == [-1, 0]


def test_a_client_from_before_is_left_to_the_renderer(client):
    with sb.patch_pybullet(), pytest.warns(sb.SightBulletWarning, match="before the patch") as said:
        assert not is_ours(client) and not is_ours(client)
    assert len(said) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda c: p.getCameraImage(),
        lambda c: p.getCameraImage(4.5, 4, *SHOT[2:], physicsClientId=c),
        lambda c: p.getCameraImage(*SHOT, colour=1, physicsClientId=c),
        lambda c: p.getCameraImage(*SHOT, width=3, physicsClientId=c),
        lambda c: p.getCameraImage(*SHOT, lightAmbientCoeff="a", physicsClientId=c),
        lambda c: p.getCameraImage(*SHOT, physicsClientId=77),
        lambda c: p.loadURDF("nowhere.urdf", physicsClientId=c),
        lambda c: p.loadTexture("nowhere.png", c),
        lambda c: p.changeVisualShape("a", -1, physicsClientId=c),
        lambda c: p.changeVisualShape(physicsClientId=77),
        lambda c: p.createVisualShape(p.GEOM_MESH, physicsClientId=c),
        lambda c: p.disconnect(77),
    ],
)
def test_an_error_is_the_engines_own(patched, call):
    errors = []
    for _ in range(2):
        with pytest.raises((p.error, TypeError)) as raised:
            call(patched)
        errors.append(repr(raised.value))
        sb.patch_pybullet().undo()
    assert errors[0] == errors[1]


def test_records_are_freed_with_their_bodies_and_clients(patched):
    def next_episode():
        p.resetSimulation(physicsClientId=patched)
        p.getCameraImage(*SHOT, physicsClientId=patched)

    for end in (next_episode, lambda: p.disconnect(patched)):
        body, skin = box(patched, (3, 0, 0)), p.loadTexture("tex256.png", patched)
        p.changeVisualShape(body, -1, textureUniqueId=skin, physicsClientId=patched)
        p.getCameraImage(*SHOT, physicsClientId=patched)
        texture = weakref.ref(records.by_client[patched].bodies[body].textures[0])
        p.removeBody(box(patched, (5, 0, 0)), patched)
        assert [*records.by_client[patched].bodies] == [body]
        end(), gc.collect()
        assert texture() is None


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_it_works_in_workers_that_call_it(patched, method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(in_a_worker)


def test_the_egl_plugin_keeps_its_camera():
    code = "import importlib.util as u, pybullet as p, sightbullet as sb\n"
    code += "sb.patch_pybullet(), p.connect(p.DIRECT)\n"
    code += "p.loadPlugin(u.find_spec('eglRenderer').origin, '_eglRendererPlugin')\n"
    code += f"p.getCameraImage(*{SHOT})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "since it draws with the EGL plugin" in done.stderr


def test_panda_gym_runs_unchanged_with_the_same_trajectory(recwarn):
    def run():
        size = {"render_width": 84, "render_height": 84}
        with gymnasium.make("panda_gym:PandaPush-v3", render_mode="rgb_array", **size) as env:
            env.reset(seed=0), env.action_space.seed(0)
            steps = [(env.step(env.action_space.sample())[0], env.render()) for _ in range(5)]
        return [one["observation"].tobytes() for one, _ in steps], steps[-1][1].astype(int)

    with sb.patch_pybullet():
        ours = run()
    theirs = run()
    assert ours[0] == theirs[0] and np.abs(ours[1] - theirs[1]).mean() < 4
    assert sb.SightBulletWarning not in [warning.category for warning in recwarn]
