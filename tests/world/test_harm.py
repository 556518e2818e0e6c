"""Nothing that a program may do to us harms its process or its world."""

import pickle
import subprocess
import sys

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.shapes import box, load

SETUP = """
import signal, sys, threading, numpy as np, pybullet as p, pybullet_data, sightbullet as sb
world, eye = sb.World(p.connect(p.DIRECT)), sb.Pose((0, 0, 0))
p.setAdditionalSearchPath(pybullet_data.getDataPath())
ids = [p.loadURDF("r2d2.urdf", (3 + index, index - 1, 0)) for index in range(3)]
sight, camera = sb.Sight(world, sb.Cone(), ids, samples=32), sb.Camera(world, sb.Frustum(), 16, 16)
def look():
    return sight.scan_many([eye]).fraction.tolist(), camera.capture(eye).depth.tolist()
right = look()
"""
THREADS = """
sys.setswitchinterval(1e-5)
got = []
work = lambda: got.extend([look() == right for _ in range(100)])
threads = [threading.Thread(target=work) for _ in range(3)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(sum(got))
"""
INTERRUPTS = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
kinds = set()
for delay in np.random.default_rng(0).uniform(1e-4, 2e-3, 1000):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        for _ in range(100):
            camera.capture(eye)
    except BaseException as error:
        kinds.add(type(error).__name__)
print(*kinds, look() == right)
"""


@pytest.mark.parametrize(
    ("code", "said"),
    [(THREADS, "300"), (INTERRUPTS, "KeyboardInterrupt True")],
    ids=["threads", "^C"],
)
def test_threads_and_interrupts_change_no_answer(code, said):
    done = subprocess.run([sys.executable, "-c", SETUP + code], capture_output=True, text=True)
    assert done.stdout.strip() == said, done.stderr


def test_a_body_that_takes_a_preys_id_is_left_alone():
    with sb.Simulation.open({"format": 1, "creatures": [{}], "prey": [{"count": 2}]}) as sim:
        client = sim.world.client_id
        sim.step()
        p.removeBody(sim.prey[0].body, client)
        crate = box(client, (5, 5, 1))
        with pytest.raises(sb.NotFoundError, match=f"body {crate} has been removed"):
            sim.step()
        assert p.getBasePositionAndOrientation(crate, client)[0] == (5, 5, 1)


@pytest.mark.parametrize("geometry", ["visual", "collision"])
def test_an_image_outlives_its_world(client, world, geometry):
    hand = sb.Link(load(client, "franka_panda/panda.urdf"), "panda_hand")
    camera = sb.Camera(world, sb.Frustum(), 64, 64, geometry)
    image, other = (camera.capture(sb.Pose.look_at((1, 0, 0.9), (0, 0, 0.8))) for _ in range(2))
    found, points = other.detect(hand), other.points
    p.disconnect(client)
    image.depth[:] = 0
    image = pickle.loads(pickle.dumps(image))
    assert image.detect(hand) == found and found.pixels > 10
    assert np.array_equal(image.points, points, equal_nan=True)
    with pytest.raises(sb.NotFoundError, match="panda_link7"):
        image.detect(sb.Link(hand.body, "paw"))


def test_a_camera_sees_its_own_robot_and_other_sensors_only_if_told_to(client, world):
    arm = load(client, "franka_panda/panda.urdf", useFixedBase=True)
    field = sb.Frustum(90, 90, 2, 0.005, flat=True)
    camera, lidar = sb.Camera(world, field), sb.Lidar(world, range(-40, 40), range(-40, 40))
    default, on, off = (
        sb.Mount(arm, "panda_hand", (0.07, 0, -0.02), (-0.4, 0, 1), self_occlusion=choice)
        for choice in (None, True, False)
    )
    image = camera.capture(default)
    free = camera.capture(sb.Pose(image.eye.position, image.eye.orientation))
    assert np.array_equal(image.link, free.link) and image.detect(sb.Link(arm, "panda_hand")).pixels
    assert (camera.capture(off).body == -1).all() and (lidar.scan(default).body == -1).all()
    assert 8 in lidar.scan(on).link


def test_check_finds_an_eye_inside_a_visual_wall(client, world):
    wall, target = box(client, (0, 0, 0), (1, 1, 1)), box(client, (3, 0, 0))
    (finding,) = sb.Sight(world, sb.Cone(), [target], geometry="visual").check(sb.Pose((0, 0, 0)))
    assert f"inside the collider of body {wall}" in finding


def test_a_near_plane_of_zero_is_named():
    with pytest.raises(sb.InvalidValueError, match="near plane must be above 0"):
        sb.Frustum.from_projection(p.computeProjectionMatrixFOV(60, 1, 0, 4))
