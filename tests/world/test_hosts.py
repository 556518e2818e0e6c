"""A guest in other people's simulations: it finds things, and changes nothing."""

import gymnasium
import numpy as np
import panda_gym  # noqa: F401  (registers its environments)
import pybullet as p
import pybullet_data
from pybullet_utils.bullet_client import BulletClient

import sightbullet as sb
from tests.benchmarks import accuracy
from tests.helpers.shapes import ball, box, load, printed, step


def sense_everything(sight, eyes):
    views, world = sight.scan_many(eyes), sight.world
    sb.Sight(world, sight.field, sight.targets, samples=9, geometry="visual").scan_many(eyes)
    (
        sb.Camera(world, sb.Frustum(), 16, 16).capture(eyes[0]),
        sb.Lidar.rings(world, 2, 16).scan(eyes[1]),
    )
    for eye, view in zip(eyes, views):
        sight.fan(eye), sight.check(eye), sb.draw_sight(sight, view, outline=True)
        sight.world.overlap_sphere(view.eye.position, 0.3)
    return views


def test_a_panda_sees_its_cube_and_goal_and_moves_as_if_unwatched(capfd):
    def rollout(sensing):
        with gymnasium.make("PandaPush-v3") as env:
            host, log, seen = env.unwrapped, [env.reset(seed=1)[0]["observation"]], 0
            robot, cube, goal = (host.sim._bodies_idx[n] for n in ("panda", "object", "target"))
            saved = host.save_state()
            printed(capfd)
            sight = sb.Sight(sb.World(host.sim.physics_client), sb.Cone(120), [], samples=9)
            wrist = sb.Mount(robot, "panda_hand", forward=(0, 0, 1))
            eyes = [wrist, sb.Pose.look_at((0.5, 0, 1), (0, 0, 0))]
            for count, action in enumerate(np.random.default_rng(0).uniform(-1, 1, (40, 3))):
                if count == 20:
                    host.restore_state(saved)
                if sensing:
                    sight.targets = [cube, goal]
                    seen = seen + sense_everything(sight, eyes).visible
                log.append(host.step(action)[0]["observation"])
            assert printed(capfd) == ""
            return np.array(log), seen

    (watched, seen), (alone, _) = rollout(True), rollout(False)
    assert watched.tobytes() == alone.tobytes()
    assert (seen >= 10).all(), seen


def test_an_mjcf_host_with_a_new_client_at_each_reset_moves_as_if_unwatched(capfd):
    def rollout(sensing):
        log, hosts = [], []
        world = sb.World(lambda: hosts[-1])
        for name in ("ant", "humanoid", "half_cheetah"):
            hosts[:] = []  # collected, so the next client has the same id
            hosts.append(BulletClient(p.DIRECT))
            client = world.client_id
            p.setAdditionalSearchPath(pybullet_data.getDataPath(), client)
            p.setGravity(0, 0, -9.8, client)
            # Or the humanoid falls differently each time, watched or not.
            p.setPhysicsEngineParameter(deterministicOverlappingPairs=1, physicsClientId=client)
            load(client, "plane.urdf", (0, 0, -0.5))
            robot = p.loadMJCF(f"mjcf/{name}.xml", physicsClientId=client)[-1]
            goal = ball(client, (3, 0, 1), visual_only=True)
            for height in (2, 2.3, 2.6):
                box(client, (0.1, 0.05, height), (0.1, 0.1, 0.1), mass=1)
            saved, links = p.saveState(client), range(p.getNumJoints(robot, client))
            printed(capfd)
            eyes = [sb.Pose.look_at((0, -5, 2), (0, 0, 0)), sb.Mount(robot, links[-1])]
            for count in range(20):
                if count == 15:
                    p.restoreState(saved, physicsClientId=client)
                step(client, 15)
                if sensing:
                    sight = sb.Sight(world, sb.Cone(360), [robot, goal], samples=9)
                    assert sense_everything(sight, eyes).visible[0].all()
                log.append(p.getLinkStates(robot, links, 1, 0, client))
            assert printed(capfd) == ""
        return log

    assert rollout(True) == rollout(False)


def test_the_fraction_agrees_with_the_renderer_on_stock_models():
    with sb.World.connect() as world:
        rows = accuracy.trials(world, poses=2, models=["mug", "racecar", "shelf", "panda"])
    errors = dict(zip(accuracy.SIGHTS, np.abs(rows[:, 1:] - rows[:, :1]).mean(0)))
    assert errors["visual", 256] < 0.015
    assert errors["visual", 32] < 0.04 < errors["collision", 256]
