import math

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.driving import drive, round_a_wall, set_physics, tail_error
from tests.helpers.shapes import ball, box, load, step


@pytest.fixture
def physics(client):
    set_physics(client)


@pytest.mark.parametrize("links", [1, 12, 30, 31, 500])
def test_a_posed_body_matches_its_chain_in_3d(client, world, physics, links):
    chain = sb.Chain(links, 0.1, 40, motion="classic", max_twist_deg=10)
    body = sb.PosedBody(world, chain)
    for t in np.linspace(0, 9, 60):
        turn = p.getQuaternionFromEuler((t, math.sin(t), 2 * t))
        chain.follow(sb.Pose((math.sin(t), t / 3, math.cos(2 * t)), turn))
    body.sync()
    ball(client, chain.positions[1], mass=1)
    step(client, 20)  # neither gravity nor a knock moves it
    frames = [p.getBasePositionAndOrientation(body.bodies[0], client)]
    frames += [p.getLinkState(body.bodies[k // 30], k % 30, 0, 1, client)[:2] for k in range(links)]
    positions, turns = zip(*frames)
    assert np.abs(chain.positions - positions).max() < 1e-4
    assert np.abs((chain.orientations * turns).sum(1)) == pytest.approx(1)


def test_a_posed_body_is_seen_and_blocks(client, world):
    chain = sb.Chain(8, head=sb.Pose.from_yaw((2, 1, 0), math.pi / 2))
    body, target = sb.PosedBody(world, chain), ball(client, (4, 0.2, 0))
    sight = sb.Sight(world, sb.Cone(), [target, *body.bodies])
    view = sight.scan(sb.Pose((0, 0, 0)))
    assert (view.seen, view[target].blocker.body) == (body.bodies, body.bodies[0])
    chain.follow(sb.Pose.from_yaw((2, 5, 0), math.pi / 2))
    body.sync()
    assert sight.scan(sb.Pose((0, 0, 0))).seen == [target]


@pytest.mark.parametrize("links", [12, 30])
def test_a_dynamic_body_slides_round_a_wall_and_stops_at_one(world, physics, links):
    body, bend, depth = round_a_wall(world, links)
    assert -1 < bend <= 2
    assert 0 < depth <= 0.002
    assert body.head.position[0] == pytest.approx(-8.7, abs=0.01)
    assert (body.positions[:, 1] > 0.3).all()


@pytest.mark.parametrize("links", [12, 30])
def test_a_dynamic_tail_settles_on_the_closed_form(world, physics, links):
    assert tail_error(world, links) <= 0.05


def test_a_dynamic_body_pushes_a_loose_box(client, world, physics):
    load(client, "plane.urdf")
    crate = box(client, (1, 0, 0.2), (0.2, 0.2, 0.2), mass=1)
    drive(client, sb.DynamicBody(world, sb.Chain(head=sb.Pose((0, 0, 0.15)))), [], (1, 0, 2))
    assert p.getBasePositionAndOrientation(crate, client)[0][0] > 2


def test_a_crawler_reaches_a_target_that_it_sees(client, world, physics):
    load(client, "plane.urdf")
    body = sb.CrawlingBody(world, sb.Chain(12, 0.25, 30, sb.Pose((0, 0, 0.1))))
    goal = ball(client, (6, 5, 0.2), visual_only=True)
    sight, eye = sb.Sight(world, sb.Cone(200), [goal]), sb.Mount(body.bodies[0], level=True)
    for _ in range(400):
        s = sight.scan(eye)[goal]
        if s.distance < 0.35:
            break
        error = math.remainder(body.head.yaw + s.bearing - body.heading, math.tau)
        bend, _ = drive(client, body, [], (1, np.clip(2 * error, -1, 1), 0.05))
        assert bend < 0
    assert s.distance < 0.35


def test_a_crawler_backs_up_and_cannot_move_without_a_floor(client, world, physics):
    floor = load(client, "plane.urdf")
    body = sb.CrawlingBody(world, sb.Chain(12, 0.25, 30, sb.Pose((0, 0, 0.1))))
    drive(client, body, [], (-1, 0, 4))
    assert np.linalg.norm(body.head.position) > 2 > body.head.position[0] + 3
    p.removeBody(floor, client)
    body = sb.CrawlingBody(world, sb.Chain(12, 0.25, 30, sb.Pose((0, 20, 0.1))))
    start = body.positions.mean(0)
    drive(client, body, [], (1, 0, 3))
    assert body.positions.mean(0)[:2] == pytest.approx(start[:2], abs=0.05)


@pytest.mark.parametrize(
    ("make", "chain", "words"),
    [
        (sb.DynamicBody, sb.Chain(101), "at most 100"),
        (sb.CrawlingBody, sb.Chain(3), "6 to 30"),
        (sb.DynamicBody, sb.Chain(head=sb.Pose.look_at((0, 0, 0), (1, 0, 1))), "all the same"),
        (sb.PosedBody, 12, "a Chain"),
    ],
)
def test_a_refused_body_leaves_the_world_empty(client, world, make, chain, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        make(world, chain)
    assert p.getNumBodies(client) == 0
