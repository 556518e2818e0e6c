"""Creatures and plans on uneven ground. Depths are the engine's own closest points."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers import grounds
from tests.helpers.shapes import box, move, terrain

BOUNDS = (-6, -2.5, 0, 6, 2.5, 0.3)


def drive_on(world, ground, seconds=6, **options):
    snake = grounds.snake_on(world, ground, (-3, 0), **options)
    snake.command = sb.Command(1)
    return grounds.ride(world, snake, ground, lambda: snake.pose.position[0] > 3, seconds)


def ledge(client, rise):
    """The ground is `rise` higher beyond x = 0."""
    return [box(client, (-5, 0, -1), (5, 5, 1)), box(client, (5, 0, rise - 1), (5, 5, 1))]


@pytest.mark.parametrize("make", [grounds.hills, grounds.ramp, grounds.stairs])
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_it_crosses_on_the_surface_and_within_its_limits(make, seed):
    ride = grounds.cross(make, seed)
    assert ride.is_done and ride.depth < 0.005 and ride.overbend < 1e-9
    assert ride.near_share > 0.95


@pytest.mark.parametrize(("angle", "limit", "passes"), [(25, 30, 1), (36, 30, 0), (25, 15, 0)])
def test_it_stops_at_a_slope_past_its_limit(world, angle, limit, passes):
    ride = drive_on(world, grounds.ramp(world.client_id, None, angle), max_slope_deg=limit)
    assert (ride.is_done, ride.snake.blocked) == (passes, not passes) and ride.depth < 0.005


@pytest.mark.parametrize("rise", [0.08, -0.08, 0.16, -0.16, -0.9])
def test_it_stops_at_a_step_or_a_drop_past_its_limit(world, rise):
    ride = drive_on(world, ledge(world.client_id, rise))
    assert ride.is_done == (abs(rise) < 0.1) and ride.depth < 0.005
    assert ride.is_done or -0.5 < ride.snake.pose.position[0] < 0


def test_it_stops_where_the_ground_ends(world):
    ride = drive_on(world, [box(world.client_id, (-5, 0, -1), (5, 5, 1))])
    assert -0.5 < ride.snake.pose.position[0] < 0


def test_it_follows_ground_that_is_moved(world):
    floor = grounds.floor(world.client_id)
    snake = grounds.snake_on(world, [floor], (0, 0))
    snake.command = sb.Command(0.5)
    move(world.client_id, floor, (0, 0, 0.5))
    snake.update(0.02)
    assert snake.pose.position[2] == pytest.approx(1.1, abs=0.02)


def test_its_eye_pitches_with_a_slope_and_a_crest_hides_what_is_beyond(world):
    ground, target = grounds.ramp(world.client_id, None, 20), sb.Point((4, 0, 0.75))
    snake = grounds.snake_on(world, ground, (-1.5, 0), targets=[target])
    snake.command, seen = sb.Command(1), {}
    while snake.pose.position[0] < 2:
        snake.update(grounds.DT)
        seen[round(snake.view.eye.position[0], 1)] = snake.view
    assert math.degrees(math.asin(seen[0].eye.forward[2])) == pytest.approx(20, abs=2)
    assert (seen[0][target].reason, seen[1.5][target].reason) == ("blocked", "visible")


def test_ground_that_cannot_be_ridden_is_refused(world):
    island = [box(world.client_id, (0, 0, -1), (1, 1, 1))]
    with pytest.raises(sb.InvalidValueError, match="ground under it"):
        grounds.snake_on(world, island, (4, 0))
    with pytest.raises(sb.InvalidValueError, match="swimmer"):
        grounds.snake_on(world, island, (0, 0), swims=True)
    with pytest.raises(sb.InvalidValueError, match="max_slope_deg"):
        grounds.snake_on(world, island, (0, 0), max_slope_deg=120)


@pytest.mark.parametrize(("angle", "passes"), [(25, True), (36, False)])
def test_a_route_takes_a_slope_only_within_the_limit(world, angle, passes):
    space = sb.FreeSpace(world, [], BOUNDS, ground=grounds.ramp(world.client_id, None, angle))
    assert (space.route((-4, 0), (4, 0), 0.2)[-1][0] > 3.9) == passes


@pytest.mark.parametrize(("under", "passes"), [(1.2, False), (1.5, True)])
def test_headroom_is_measured_from_the_ground(world, under, passes):
    ground = [terrain(world.client_id, np.ones((8, 8)), (2, 2, 1))]
    beam = box(world.client_id, (0, 0, under + 0.1), (0.2, 5, 0.1))
    space = sb.FreeSpace(world, [beam], BOUNDS, ground=ground)
    assert (space.route((-4, 0), (4, 0), 0.2)[-1][0] > 3.9) == passes


@pytest.mark.parametrize("course", [grounds.snake_to_a_platform, grounds.husky_to_a_platform])
def test_a_robot_takes_the_ramp_to_a_platform(course):
    assert course(0) == (True, False)


@pytest.mark.parametrize("motion", ["trail", "retrace"])
def test_pressed_into_a_tight_curl_on_a_hill_it_stays_on_the_ground(world, motion):
    ground = grounds.hills(world.client_id, np.random.default_rng(3))
    snake = grounds.snake_on(world, ground, (0, 0), motion=motion)
    snake.command = sb.Command(1, 1)
    snake._handling = sb.Handling(1.5, 0.1, turn_radius=0.05)  # as when a post turns its head
    ride = grounds.ride(world, snake, ground, lambda: False, 5)
    assert ride.depth < 0.005 and ride.near_share > 0.9 and ride.overbend < 1e-9


def test_a_parked_slithering_creature_rises_with_its_ground(client, world):
    floor = box(client, (0, 0, -1), (5, 5, 1))
    snake = grounds.snake_on(world, [floor], (0, 0), slithers=True)
    before = snake.positions[:, 2]
    move(client, floor, (0, 0, -0.7))
    snake.update(1 / 60)
    assert snake.positions[:, 2] == pytest.approx(before + 0.3, abs=0.003)
