"""Fins, as the engine's links show them."""

import numpy as np
import pybullet as p
import pytest

import sightbullet as sb
from tests.helpers.driving import deepest
from tests.helpers.shapes import box

TAIL_FIN_LINKS, SIDE_FIN_LINKS = (6, 7), (8, 9)  # The engine numbers the rear limbs first.


@pytest.fixture
def fish(world):
    chain = sb.Chain(6, 0.18, radius=[0.17, 0.2, 0.22, 0.19, 0.14, 0.09, 0.05])
    body = sb.PosedBody(world, chain, limbs=[sb.Fins(1, 0.3), sb.Fins(6, 0.4)])
    return sb.Creature(body, sb.Sight(world, sb.Cone(), []), None, swims=True)


def swim(client, fish, command, seconds=2):
    """The side fins' angles, the tail fin's, and the tail's y, after the first half second."""
    fish.command, rows = command, []
    for _ in range(60 * seconds):
        fish.update(1 / 60, look=False)
        links = *SIDE_FIN_LINKS, TAIL_FIN_LINKS[0]
        states = p.getJointStates(fish.bodies[0], links, client)
        rows.append([*(state[0] for state in states), fish.positions[-1, 1]])
    return np.transpose(rows[30:])


def test_side_fins_mirror_each_other_and_the_tail_fin_stands_upright(client, fish):
    left, right, upper, lower = (
        np.array(p.getAABB(fish.bodies[0], link, client))
        for link in SIDE_FIN_LINKS + TAIL_FIN_LINKS
    )
    assert left[1, 1] > 0.35 and left[:, 1] == pytest.approx(-right[::-1, 1], abs=1e-3)
    assert left[:, [0, 2]] == pytest.approx(right[:, [0, 2]], abs=1e-3)
    assert upper[1, 2] > 0.2 and lower[0, 2] < -0.2 and np.ptp(upper[:, 1]) < 0.05


def test_fins_fold_with_speed_and_flare_inside_a_turn(client, fish):
    resting, _, still_tail, _ = swim(client, fish, sb.Command())
    assert np.ptp(resting) > 0.3 and not still_tail.any()
    left, right, *_ = swim(client, fish, sb.Command(1))
    assert left.max() < resting.min() and left == pytest.approx(right)
    for turn in (1, -1):
        left, right, *_ = swim(client, fish, sb.Command(1, turn))
        assert (turn * (left - right)).min() > 0.5


def test_the_tail_beats_faster_at_speed_while_the_head_swims_straight(client, fish):
    beats = []
    for throttle in (0.5, 1):
        *_, fin, tail_y = swim(client, fish, sb.Command(throttle), 4)
        assert np.ptp(tail_y) > 0.1 and np.ptp(fin) > 0.5 and fish.pose.position[1] == 0
        beats.append(np.abs(np.diff(np.sign(tail_y))).sum() / 4)
    assert beats[1] == pytest.approx(2 * beats[0], abs=1) and beats[0] > 3


def test_a_camera_draws_the_fins_where_the_engine_does(client, world, fish):
    swim(client, fish, sb.Command(0.01, 1), 1)
    eye, field = sb.Pose.look_at((-0.6, 1.5, 2), (-0.6, 0, 0)), sb.Frustum(50, 50, 5)
    camera = sb.Camera(world, field, 160, 160)
    flags = p.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX
    *_, mask = p.getCameraImage(
        160, 160, eye.view_matrix, camera.projection_matrix, flags=flags, physicsClientId=client
    )
    ours = np.isin(camera.capture(eye).link, SIDE_FIN_LINKS + TAIL_FIN_LINKS)
    theirs = np.isin((np.reshape(mask, (160, 160)) >> 24) - 1, SIDE_FIN_LINKS + TAIL_FIN_LINKS)
    assert (ours & theirs).sum() > 0.8 * (ours | theirs).sum() > 200


def test_fins_keep_out_of_a_wall_that_the_fish_slides_along(client, fish):
    wall = box(client, (0, 1.2, 0), (20, 0.1, 5))
    for tick in range(240):
        fish.command = sb.Command(1, 0.6 if tick % 80 < 50 else -1)
        fish.update(1 / 60, look=False)
        assert deepest(client, fish.bodies[0], [wall]) < 0.002
