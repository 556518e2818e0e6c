"""The host restores, speeds, removes and resets between scans."""

import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient

import sightbullet as sb
from tests.helpers.looking import EYE, crowd
from tests.helpers.shapes import ball, box, load, move, printed, step


def test_a_robot_blocks_the_same_before_and_after_a_refresh(client, world):
    load(client, "franka_panda/panda.urdf", (2, 0, 0), useFixedBase=True)
    grid = np.mgrid[4:5:1, -0.4:0.4:0.04, 0:1.6:0.04].reshape(3, -1).T
    sight = sb.Sight(world, sb.Cone(), [sb.Point(point) for point in grid])
    assert not any("out of date" in line for line in sight.check(EYE))  # it cannot mislead here
    before = sight.scan_many([EYE]).visible
    world.refresh()
    after = sight.scan_many([EYE]).visible
    assert (~after).sum() > 200
    assert (before != after).sum() <= 0.02 * (~after).sum()  # lines that graze an edge


@pytest.mark.parametrize("many", [False, True])
def test_restored_bodies_are_found(client, world, many):
    wall, target = box(client, (2, 0, 1), mass=1), ball(client, (4, 0, 1), mass=1)
    sight = sb.Sight(world, sb.Cone(), [target, *(crowd(client) if many else [])])
    state = p.saveState(client)
    move(client, wall, (50, 0, 0))
    move(client, target, (60, 0, 0))
    step(client)
    p.restoreState(state, physicsClientId=client)
    assert sight.scan(EYE)[target].blocker.body == wall


def test_fast_bodies_are_never_lost(client, world):
    target, wall = (
        ball(client, (10.55, 0, 1), mass=1),
        box(client, (-2, 0.5, 1), (0.1,) * 3, mass=1),
    )
    behind = ball(client, (-4, 0.2, 1))
    sight = sb.Sight(world, sb.Cone(360), [target, behind, *crowd(client)])
    assert sight.scan(EYE).seen == [behind]
    p.resetBaseVelocity(target, (-99, 0, 0), physicsClientId=client)
    p.resetBaseVelocity(wall, (0, -99, 0), physicsClientId=client)
    step(client)
    assert sight.scan(EYE).seen == [target]


def test_geometry_does_not_outlive_its_body(client, world, capfd):
    target = ball(client, (11, 0, 1), 2)
    sight = sb.Sight(world, sb.Cone(), [target], samples=8)
    printed(capfd)
    assert sight.scan(EYE).seen == [target]
    p.removeBody(target, client)
    assert sight.scan(EYE)[target].reason == "out_of_range"
    assert "no longer exists" in sight.check(EYE)[0]
    assert ball(client, (11, 0, 1), 0.5) == target
    assert sight.scan(EYE).seen == []
    for _ in range(3):
        p.resetSimulation(physicsClientId=client)
        assert sight.scan(EYE).seen == []
        for _ in range(4):  # the host's shapes take the ids that the probe had
            p.createCollisionShape(p.GEOM_SPHERE, radius=5, physicsClientId=client)
        box(client, (10.3, 0, 1), (0.5, 3, 3))
        assert sight.scan(EYE).seen == [target]
        assert world.overlap_sphere(EYE.position, 9.7) == []
    assert printed(capfd) == ""


def test_a_host_may_replace_its_client():
    hosts = [BulletClient(p.DIRECT)]
    ball(hosts[0]._client, (11, 0, 1), 2)
    world = sb.World(lambda: hosts[-1])
    world.tag("prey", 0)
    sight = sb.Sight(world, sb.Cone(), "prey")
    assert sight.scan(EYE).seen == [0]
    for close_first, radius, seen in [(True, 0.5, []), (False, 2, [0])]:
        if close_first:
            hosts[-1].disconnect()
        hosts.append(BulletClient(p.DIRECT))
        ball(hosts[-1]._client, (11, 0, 1), radius)
        assert sight.scan(EYE).seen == seen


def test_a_borrowed_wrapper_is_kept_alive_and_left_open():
    world = sb.World(BulletClient(p.DIRECT))
    client = world.client_id
    assert world.overlap_sphere((0, 0, 0), 1) == []
    world.close()
    assert p.isConnected(client)


@pytest.mark.parametrize("geometry", ["collision", "visual"])
@pytest.mark.parametrize(("seconds", "speed"), [(1 / 240, 20), (1 / 60, 2.4), (0.1, 30)])
def test_a_link_blocks_where_it_is_now_at_any_speed(
    client, world, tmp_path, geometry, seconds, speed
):
    bar = '<collision><geometry><box size=".1 .1 1"/></geometry></collision>'
    joint = '<parent link="a"/><child link="b"/><axis xyz="0 1 0"/><limit lower="-99" upper="99"/>'
    text = f'<link name="a"/><link name="b">{bar}</link>'
    text += f'<joint name="j" type="prismatic">{joint}</joint>'
    (tmp_path / "a.urdf").write_text(f'<robot name="r">{text}</robot>')
    body = load(client, str(tmp_path / "a.urdf"), (3, 0, 0), useFixedBase=True)
    p.setTimeStep(seconds, client)
    p.setJointMotorControl2(
        body, 0, p.VELOCITY_CONTROL, targetVelocity=speed, force=1e7, physicsClientId=client
    )
    for _ in range(5):
        step(client)
        y = p.getJointState(body, 0, client)[0]
        for offset, reason in ((0.04, "blocked"), (0.06, "visible"), (-0.06, "visible")):
            point = sb.Point((6, y + offset, 0))
            sight = sb.Sight(world, sb.Cone(), [point], geometry=geometry)
            assert sight.scan(sb.Pose((0, y + offset, 0)))[point].reason == reason


def test_a_link_made_in_a_batch_blocks_though_its_pose_is_a_step_old(client, world):
    """The engine gives no joint states for it, so its bounds are padded instead."""
    shape = p.createCollisionShape(
        p.GEOM_BOX, halfExtents=(0.05, 0.05, 0.5), physicsClientId=client
    )
    zero, upright = [(0, 0, 0)], [(0, 0, 0, 1)]
    links = [1], [shape], [-1], zero, upright, zero, upright, [0], [p.JOINT_FIXED], [(0, 0, 1)]
    frames = (0, 0, 0), upright[0], (0, 0, 0), upright[0]
    body, _ = p.createMultiBody(
        1, -1, -1, *frames, *links, batchPositions=[(3, 0, 1), (3, 9, 1)], physicsClientId=client
    )
    p.resetBaseVelocity(body, (0, 48, 0), physicsClientId=client)
    step(client, 2)
    y = p.getBasePositionAndOrientation(body, client)[0][1]
    assert y > 0.3
    point = sb.Point((6, y, 1))
    assert sb.Sight(world, sb.Cone(), [point]).scan(sb.Pose((0, y, 1)))[point].blocker == sb.Link(
        body, 0
    )


def test_the_hosts_user_data_is_untouched_after_sync_body_info(client, world):
    kept, removed = box(client, (10, 0, 1)), box(client, (0, 10, 1))
    assert world.overlap_sphere(EYE.position, 9.95) == [kept, removed]
    p.syncBodyInfo(client)
    p.removeBody(removed, client)
    entry = p.addUserData(kept, "host", "x", physicsClientId=client)
    assert world.overlap_sphere(EYE.position, 9.95) == [kept]
    assert p.getUserDataId(kept, "host", physicsClientId=client) == entry
    assert p.getNumUserData(kept, client) == 1


def test_a_stale_world_does_not_close_the_one_that_took_its_id():
    stale = sb.World.connect()
    p.disconnect(stale.client_id)
    with sb.World.connect() as newer:
        stale.close()
        assert p.isConnected(newer.client_id)


def test_scans_make_no_more_shapes_as_bodies_come_and_go(client, world):
    def shapes():
        return p.createCollisionShape(p.GEOM_SPHERE, 1, physicsClientId=client)

    solid, before = (
        p.createCollisionShape(p.GEOM_BOX, halfExtents=(1, 1, 1), physicsClientId=client),
        shapes(),
    )
    for _ in range(30):
        body = p.createMultiBody(0, solid, -1, (10.5, 0, 1), physicsClientId=client)
        assert sb.Sight(world, sb.Cone(), [body], samples=9).scan(EYE).seen == [body]
        p.removeBody(body, client)
    assert shapes() - before == 2  # the probe, and this one


def test_a_large_world_that_is_reset_to_as_many_bodies_is_read_again(client, world):
    for visual_only in (False, True):
        p.resetSimulation(physicsClientId=client)
        crowd(client)
        goal = ball(client, (12, 0, 1), 3, visual_only=visual_only)  # its centre is out of range
        assert sb.Sight(world, sb.Cone(), [goal]).scan(EYE).seen == [goal]
