"""The host restores, speeds, removes and resets between scans."""

import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient

import sightbullet as sb
from tests.looking import EYE, crowd
from tests.shapes import ball, box, load, move, printed, step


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
    if many:
        world.refresh()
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
