import math

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.shapes import ball, box, load, matrix, move, random_turn, step


def ball_jointed(client):
    """Its link's inertial frame is rotated, and PyBullet gives the joint's rotation in that."""
    base = (0, 0, 0), (0, 0, 0, 1)
    frames = (0.4, 0, 0.2), (0.5, 0.1, 0.7, 0.5), (0, 0.1, 0), (0.1, 0.7, 0.5, 0.5)
    shape = p.createCollisionShape(p.GEOM_SPHERE, 0.1, physicsClientId=client)
    link = ([field] for field in (1, shape, -1, *frames, 0, p.JOINT_SPHERICAL, (0, 0, 1)))
    return p.createMultiBody(1, shape, -1, *base, *base, *link, physicsClientId=client)


ROBOTS = {
    "ball joint": ball_jointed,
    "panda": lambda c: load(c, "franka_panda/panda.urdf"),
    "husky": lambda c: load(c, "husky/husky.urdf"),
    "spherical": lambda c: load(c, "humanoid/humanoid.urdf"),
    "turned inertia": lambda c: load(c, "laikago/laikago.urdf"),
    "sdf": lambda c: p.loadSDF("kuka_iiwa/kuka_with_gripper.sdf", physicsClientId=c)[0],
    "mjcf": lambda c: p.loadMJCF("mjcf/half_cheetah.xml", physicsClientId=c)[0],
}


def reaching_panda(client):
    """Its hand is held out in front, pointing down, with the fingers open."""
    panda = load(client, "franka_panda/panda.urdf", useFixedBase=True)
    for joint, position in {3: -math.pi / 2, 5: math.pi / 2, 9: 0.04, 10: 0.04}.items():
        p.resetJointState(panda, joint, position, 0, client)
    return panda


def eye_of(world, mount):
    return sb.Sight(world, sb.Cone(), []).scan(mount).eye


@pytest.mark.parametrize("name", ROBOTS)
def test_a_mount_is_on_its_link_right_after_a_step(client, world, name):
    rng, robot = np.random.default_rng(0), ROBOTS[name](client)
    move(client, robot, (1, 2, 3), random_turn(rng))
    links = range(p.getNumJoints(robot, client))
    for link in links:
        kind = p.getJointInfo(robot, link, client)[2]
        if kind == p.JOINT_SPHERICAL:
            p.resetJointStateMultiDof(robot, link, random_turn(rng), physicsClientId=client)
        elif kind != p.JOINT_FIXED:
            p.resetJointState(robot, link, rng.uniform(-0.5, 0.5), 3, client)
    p.resetBaseVelocity(robot, (5, 0, 0), (0, 1, 2), client)
    step(client)
    offset = np.array([0.1, 0.2, 0.3])
    eyes = [eye_of(world, sb.Mount(robot, link, offset, forward=(0, 0, 2))) for link in links]
    for link, eye in zip(links, eyes):
        position, turn = p.getLinkState(robot, link, 0, 1, client)[4:6]
        assert eye.position == pytest.approx(position + matrix(turn) @ offset, abs=1e-5)
        assert eye.forward == pytest.approx(matrix(turn)[:, 2], abs=1e-5)


def test_a_base_mount_is_in_the_urdf_frame(client, world):
    inertia = {"baseInertialFramePosition": (1, 0, 2), "baseInertialFrameOrientation": (1, 0, 0, 0)}
    eye = eye_of(world, sb.Mount(ball(client, (1, 2, 3), mass=1, **inertia), offset=(0, 1, 0)))
    assert eye.position == pytest.approx((1, 3, 3))
    assert matrix(eye.orientation) == pytest.approx(np.eye(3))


def test_a_level_mount_keeps_only_its_yaw(client, world):
    drone = ball(client, (0, 0, 0))
    move(client, drone, (0, 0, 1), p.getQuaternionFromEuler((0.4, 0.7, 2)))
    eye = eye_of(world, sb.Mount(drone, level=True))
    assert eye.orientation == pytest.approx((0, 0, math.sin(1), math.cos(1)))


def test_up_rolls_a_frustum(client, world):
    drone, target = ball(client, (0, 0, 5)), sb.Point((0, 3, 0))
    sight = sb.Sight(world, sb.Frustum(90, 20), [target])
    assert sight.scan(sb.Mount(drone, forward=(0, 0, -1))).seen == [target]
    assert sight.scan(sb.Mount(drone, forward=(0, 0, -1), up=(0, 1, 0))).seen == []


def test_the_housing_never_blinds_but_the_arm_blocks(client, world):
    panda = reaching_panda(client)
    below, behind = sb.Point((0.55, 0, 0)), sb.Point((-0.55, 0, 0.1))
    sight = sb.Sight(world, sb.Cone(360), [below, behind, panda])
    assert sight.scan(sb.Mount(panda, "panda_hand")).seen == [below, behind]
    # The flange has no collider of its own: the hand around it is the housing.
    view = sight.scan(sb.Mount(panda, "panda_link8", (0, 0, 0.04), self_occlusion=True))
    assert view.seen == [below]
    assert view[behind].blocker.body == panda
    assert sight.scan(view.eye)[below].reason == "blocked"


def test_an_unknown_link_lists_the_names(client, world):
    panda = load(client, "franka_panda/panda.urdf")
    with pytest.raises(sb.NotFoundError, match=r"'hand'.*'panda_link0'.*'panda_hand'"):
        eye_of(world, sb.Mount(panda, "hand"))


@pytest.mark.parametrize("samples", [1, 16])
def test_a_link_target_follows_its_joint(client, world, samples):
    arm = load(client, "kuka_iiwa/model.urdf", useFixedBase=True)
    wall, tip = box(client, (0, -1, 1.3), (0.2, 0.02, 0.4)), sb.Link(arm, "lbr_iiwa_link_7")
    sight = sb.Sight(world, sb.Cone(), [tip], [wall], samples=samples)
    eye = sb.Pose.look_at((0, -3, 1), (0, 0, 1))
    assert sight.scan(eye)[tip].blocker.body == wall
    p.resetJointState(arm, 1, 1.4, 0, client)
    s = sight.scan(eye)[tip]
    assert s.fraction > 0.8
    assert s.position == pytest.approx(p.getLinkState(arm, 6, 0, 1, client)[4], abs=0.04)


def test_check_reports_set_up_mistakes(client, world):
    panda, target = reaching_panda(client), ball(client, (3, 0, 0))
    world.refresh()
    sight = sb.Sight(world, sb.Cone(), [target])
    assert sight.check(sb.Mount(panda, "panda_hand", forward=(0, 0, 1), offset=(0, 0, 0.2))) == []
    (backward,) = sight.check(sb.Mount(panda, "panda_hand", forward=(0, 0, -1)))
    assert "looks into its own robot" in backward
    buried, *_ = sight.check(sb.Pose((0, 0, 0.05)))
    assert f"inside body {panda}" in buried
    (own,) = sight.check(sb.Mount(target))
    assert "carries the eye" in own
