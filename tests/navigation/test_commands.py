"""The limits that commands keep to: acceleration, lag and margin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.courses import Robot, drive, post, space_of
from tests.helpers.shapes import box

HANDLINGS = [
    sb.Handling(1, 0.3, response=0.5),
    sb.Handling(2, 0.3, 0.6),
    sb.Handling(1, 0.3, holonomic=True, response=0.4),
]


@settings(max_examples=15)
@given(st.integers(0, 2**31), st.sampled_from(HANDLINGS))
def test_commands_keep_to_the_acceleration_that_the_response_implies(seed, handling):
    rng, dt = np.random.default_rng(seed), 0.02
    navigator = sb.Navigator(sb.FreeSpace.unknown((-9, -9, 0, 9, 9, 1)), handling)
    robot, velocities = Robot(handling, 0, 0, 0), []
    for tick in range(500):
        if tick % 53 == 0:
            goal, throttle = rng.uniform(-3, 3, 2), rng.choice([1, 1, 0])
        robot.step(navigator.toward(goal, robot.pose, tick * dt, throttle), dt)
        velocities.append((robot.speed, robot.strafe))
    # A command holds for up to 0.1 s, so a span of 0.1 s can end with 0.18 s worth of change.
    changes = np.linalg.norm(np.subtract(velocities[5:], velocities[:-5]), axis=1)
    assert changes.max() <= 0.18 * handling.speed**2 / handling.response + 1e-6


@pytest.mark.parametrize("lag", [0.15, 0.3, 0.6])
@pytest.mark.parametrize("axis", [1, 2], ids=["sideways", "upward"])
def test_a_drone_that_lags_on_one_axis_does_not_overshoot_into_a_wall(client, world, axis, lag):
    along = np.eye(3)[axis]
    middle, drone = np.full(3, 2.0) - 2 * along, sb.Handling(1.5, 0.2, holonomic=True)
    slab = box(client, middle + 2.7 * along, 2 - 1.9 * along)
    navigator = sb.Navigator(sb.FreeSpace(world, [slab], (0, 0, 0, 4, 4, 4), level=False), drone)
    place, rate, farthest = 0.4, 0, 0
    for tick in range(600):
        command = navigator.toward(middle + 2.1 * along, sb.Pose(middle + place * along), tick / 50)
        wanted = drone.climb_rate(command) if axis == 2 else drone.strafe_speed(command)
        rate += (wanted - rate) / 50 / lag
        place += rate / 50
        farthest = max(farthest, place)
    assert navigator.status == "arrived" and farthest < 2.25


def test_a_margin_of_zero_is_no_margin_beyond_the_robot():
    shapes, handling = [post(0, 0, 1)], sb.Handling(1, 0.3, margin=0)
    space = space_of(shapes, (-6, -6, 6, 6))
    assert (handling.margin, sb.Handling(1, 0.3).margin) == (0.3, 0.6)
    assert 0 < drive(space, shapes, Robot(handling, -4, 0, 0), (4, 0)).gap < 0.12
    assert np.linalg.norm(space.route((-4, 0), (4, 0), 0.3, margin=0)[:, :2], axis=1).min() < 1.42


def test_a_robot_starts_gently_after_a_pause():
    navigator = sb.Navigator(sb.FreeSpace.unknown((-9, -9, 0, 9, 9, 1)), HANDLINGS[0])
    commands = [navigator.toward((5, 0), sb.Pose((0, 0, 0)), time) for time in (0.0, 0.1, 60.0)]
    assert [command.throttle for command in commands] == pytest.approx([0.2, 0.4, 0.2])
