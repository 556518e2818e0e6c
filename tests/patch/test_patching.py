"""The patch changes nothing else, and leaves nothing behind."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import types
import weakref

import gymnasium
import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient

import sightbullet as sb
from sightbullet.patch.tiny_renderer import scene
from sightbullet.patch.tiny_renderer.pool import DrawnMesh
from sightbullet.visuals.assets.meshes import TriangleMesh
from sightbullet.visuals.readback import records
from tests.conftest import host_client
from tests.helpers.mesh_files import CORNERS, TRIANGLES
from tests.helpers.rendering import RENDERER, as_arrays, mismatches, projection
from tests.helpers.shapes import ball, box, printed

VIEW = sb.Pose((0, 0, 0)).view_matrix
SHOT = 16, 16, VIEW, projection(20)


def is_ours(client=None):
    """The patch counts a frame that it draws, and does not count it as a fallback."""
    client = p.connect(p.DIRECT) if client is None else client
    body, patch = ball(client, (3, 0, 0), 1), sb.patch_pybullet()
    before = patch.report()
    assert as_arrays(p.getCameraImage(*SHOT, physicsClientId=client))[4][8, 8] in (0, body)
    return (
        patch.report().frames == before.frames + 1 and patch.report().fallbacks == before.fallbacks
    )


def in_a_worker():
    sb.patch_pybullet()
    return is_ours()


def test_twice_is_harmless_and_undoing_restores_everything():
    def functions():
        return {name: id(value) for name, value in vars(p).items()}

    before = functions()
    with sb.patch_pybullet(camera=False):
        assert p.getCameraImage is RENDERER and id(p.loadURDF) != before["loadURDF"]
        with sb.patch_pybullet(), sb.patch_pybullet():
            kept, client = p.getCameraImage, p.connect(p.DIRECT)
            assert is_ours(client) and pickle.loads(pickle.dumps(kept)) is kept
        assert p.getCameraImage is RENDERER and client in records.by_client
    assert functions() == before and not records.by_client
    assert np.array_equal(
        kept(*SHOT, physicsClientId=client)[3], RENDERER(*SHOT, physicsClientId=client)[3]
    )
    first, _ = sb.patch_pybullet(), sb.patch_pybullet()
    first.undo(), first.undo(), p.disconnect(client)
    assert functions() == before


def test_a_bullet_client_keeps_its_own_id(patched):
    other = BulletClient(p.DIRECT)
    assert other._client != patched
    third = BulletClient(p.DIRECT)
    third.createMultiBody(0, third.createCollisionShape(p.GEOM_SPHERE, 1), -1, (3, 0, 0))
    assert [np.max(one.getCameraImage(*SHOT)[4]) for one in (other, third)] == [-1, 0]


def test_a_client_from_before_is_left_to_the_renderer(client):
    with (
        sb.patch_pybullet(),
        pytest.warns(sb.SightBulletWarning, match="connected before the patch") as said,
    ):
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
        lambda c: p.resetBasePositionAndOrientation(0, (0, 0, 0), physicsClientId=c),
        lambda c: p.resetBasePositionAndOrientation(0, (0, 0, 0), (0, 0, 1), c),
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


def test_the_camera_can_be_patched_after_bodies_were_recorded():
    with sb.patch_pybullet(camera=False), host_client() as client:
        body = ball(client, (3, 0, 0), 1)
        for _ in range(2):
            with sb.patch_pybullet():
                assert np.max(p.getCameraImage(*SHOT, physicsClientId=client)[4]) == body


def test_functions_that_were_imported_by_name_are_patched_too(monkeypatch, recwarn):
    program = types.ModuleType("program")
    monkeypatch.setitem(sys.modules, "program", program)
    exec("from pybullet import *", vars(program))
    with sb.patch_pybullet(), host_client() as client:
        body, skin = (
            program.loadURDF("cube.urdf", (3, 0, 0), physicsClientId=client),
            program.loadTexture("uvmap.png", client),
        )
        p.getCameraImage(*SHOT, physicsClientId=client)
        program.changeVisualShape(body, -1, textureUniqueId=skin, physicsClientId=client)
        replies = [draw(*SHOT, physicsClientId=client) for draw in (RENDERER, p.getCameraImage)]
    assert not mismatches(*replies).any() and not recwarn
    assert program.loadURDF is p.loadURDF and program.getCameraImage is RENDERER
    vars(program).clear()


def test_a_reference_that_cannot_be_replaced_leaves_the_frames_to_pybullet():
    change = p.changeVisualShape
    with sb.patch_pybullet(), host_client() as client:
        body, skin = box(client, (3, 0, 0)), p.loadTexture("uvmap.png", client)
        change(body, -1, textureUniqueId=skin, physicsClientId=client)
        del change
        with pytest.warns(sb.SightBulletWarning, match="a reference to pybullet.changeVisualShape"):
            replies = [draw(*SHOT, physicsClientId=client) for draw in (RENDERER, p.getCameraImage)]
    assert not mismatches(*replies).any()


def test_a_function_that_was_kept_from_an_earlier_patch_is_still_followed():
    with sb.patch_pybullet():
        load = p.loadURDF
    with sb.patch_pybullet(), host_client() as client:
        load("cube.urdf", (9, 0, 0), physicsClientId=client)
        assert np.max(p.getCameraImage(*SHOT, physicsClientId=client)[4]) == 0 and is_ours(client)


@pytest.mark.parametrize(
    "part", ["recording.new_bodies._read_new_body", "tiny_renderer.drawing.draw_frame"]
)
def test_any_failure_of_ours_gives_pybullets_frame_and_one_warning(
    patched, monkeypatch, recwarn, part
):
    monkeypatch.setattr(f"sightbullet.patch.{part}", lambda *arguments: 1 / 0)
    ball(patched, (3, 0, 0), 1)
    for _ in range(2):
        replies = [draw(*SHOT, physicsClientId=patched) for draw in (RENDERER, p.getCameraImage)]
        assert not mismatches(*replies).any()
    assert "ZeroDivisionError" in str(recwarn.pop(sb.SightBulletWarning).message)
    monkeypatch.undo(), p.resetSimulation(physicsClientId=patched)
    assert is_ours(patched)


def test_drawing_leaves_no_shape_or_user_data_and_prints_nothing(capfd):
    def next_ids():
        with host_client() as client:
            p.createMultiBody(
                0,
                p.createCollisionShape(p.GEOM_PLANE, physicsClientId=client),
                physicsClientId=client,
            )
            (ant,) = p.loadMJCF("mjcf/ant.xml", physicsClientId=client)
            p.loadURDF("duck_vhacd.urdf", useMaximalCoordinates=True, physicsClientId=client)
            printed(capfd)
            p.getCameraImage(*SHOT, shadow=1, physicsClientId=client)
            shape = p.createCollisionShape(p.GEOM_SPHERE, physicsClientId=client)
            return shape, p.addUserData(ant, "key", "value", physicsClientId=client), printed(capfd)

    with sb.patch_pybullet() as patch:
        ours = next_ids()
    assert ours == next_ids() and not patch.report().fallbacks


def test_a_deleted_working_directory_breaks_nothing(patched, tmp_path, monkeypatch):
    def load_and_look(name):
        p.loadURDF(name, (9, 9, 9), physicsClientId=patched)
        assert is_ours(patched)
        sweep = sb.Lidar(sb.World(patched), [0]).scan(sb.Pose((0, 0, 0)))
        assert sweep.ranges[0, 0] == pytest.approx(2)

    load_and_look("teddy_vhacd.urdf")  # Numba needs a working directory to compile in.
    monkeypatch.chdir(tmp_path), tmp_path.rmdir()
    load_and_look("duck_vhacd.urdf")


def test_a_mesh_from_vertices_is_freed_with_its_body(patched):
    def mesh_count():
        p.getCameraImage(*SHOT, physicsClientId=patched), world.snapshot(), gc.collect()
        return sum(isinstance(one, DrawnMesh | TriangleMesh) for one in gc.get_objects())

    world, mesh = sb.World(patched), {"vertices": CORNERS, "indices": TRIANGLES.ravel().tolist()}
    before = mesh_count()
    look = p.createVisualShape(p.GEOM_MESH, **mesh, physicsClientId=patched)
    bodies = [p.createMultiBody(0, -1, look, physicsClientId=patched) for _ in range(3)]
    assert mesh_count() == before + 2  # one for the patch's camera, and one for our sensors
    for body in bodies:
        p.removeBody(body, patched)
    assert mesh_count() == before


def test_changing_one_body_rebuilds_no_other(patched, monkeypatch):
    bodies = [box(patched, (3, y, 0)) for y in range(20)]
    p.getCameraImage(*SHOT, physicsClientId=patched)
    rebuilt, build = [], scene._drawn_body
    monkeypatch.setattr(
        scene, "_drawn_body", lambda *given: rebuilt.append(given[1]) or build(*given)
    )
    p.changeVisualShape(bodies[4], -1, rgbaColor=(1, 0, 0, 1), physicsClientId=patched)
    new = ball(patched, (2, 0, 0))
    for _ in range(2):
        p.getCameraImage(*SHOT, physicsClientId=patched)
    assert rebuilt == [bodies[4], new]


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
    assert "since it draws with the EGL plugin. Do not load" in done.stderr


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
    assert ours[0] == theirs[0] and (np.abs(ours[1] - theirs[1]).max(2) <= 3).mean() > 0.995
    assert sb.SightBulletWarning not in [warning.category for warning in recwarn]
