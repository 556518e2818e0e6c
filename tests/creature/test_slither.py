"""The wave behind a posed creature's head."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.shapes import box


def snake_in(world, walls=None, motion="trail", limit=30):
    body = sb.PosedBody(world, sb.Chain(12, 0.2, limit, motion=motion, radius=0.1))
    return sb.Creature(body, sb.Sight(world, sb.Cone(90, 1), []), walls, slithers=True)


def sway(snake, throttle, steps=60):
    snake.command = sb.Command(throttle)
    for _ in range(steps):
        snake.update(1 / 60, look=False)
    return np.abs(snake.positions[:, 1]).max()


@pytest.mark.parametrize("motion", ["trail", "retrace"])
def test_it_follows_the_speed_and_leaves_the_head_alone(world, motion):
    snake = snake_in(world, motion=motion)
    fast, slow, still = sway(snake, 1), sway(snake, 0.25), sway(snake, 0)
    assert 0.12 > fast > 2 * slow > 0.05 and still < 1e-9
    assert snake.pose.position == pytest.approx((2.5, 0, 0))


@given(st.floats(0.102, 0.25), st.floats(5, 60), st.floats(-1, 1))
@settings(max_examples=10)
def test_it_keeps_its_limits_and_out_of_a_corridors_walls(half_width, limit, turn):
    with sb.World.connect() as world:
        client = world.client_id
        walls = [box(client, (0, side * (1 + half_width), 0), (4, 1, 1)) for side in (-1, 1)]
        snake = snake_in(world, walls, limit=limit)
        for _ in range(240):
            snake.command = sb.Command(1, turn * (snake.positions[-1, 0] > 4))
            snake.update(1 / 60, look=False)
            assert np.hypot(*snake.joint_angles.T).max() <= math.radians(limit) + 1e-9
            for wall in walls:
                spots = p.getClosestPoints(snake.bodies[0], wall, 0, physicsClientId=client)
                assert all(spot[8] > -0.0011 for spot in spots)
