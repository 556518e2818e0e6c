"""Robots that are not round, and robots that move sideways."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.helpers import houses, outlines, vehicles
from tests.helpers.courses import DT, Robot, doorway, drive, post, space_of, wall
from tests.helpers.outlines import rectangle

SEEDS, YARD = st.integers(0, 2**31), (-6, -6, 6, 6)
DRIVES = st.sampled_from([{}, {"turn_radius": 0.8}, {"holonomic": True}])
HUSKY = sb.Handling(0.5, footprint=rectangle(1, 0.68))
few = settings(max_examples=8)


@few
@given(SEEDS, DRIVES)
def test_a_long_robot_gets_round_a_corner(seed, options):
    assert outlines.round_a_corner(seed, **options).is_clean


@few
@given(SEEDS, DRIVES)
def test_a_long_robot_gets_through_clutter(seed, options):
    assert outlines.through_clutter(seed, **options).is_clean


@pytest.mark.parametrize("seed", range(3))
def test_the_stock_husky_passes_a_door_narrower_than_its_circle(seed):
    assert vehicles.through_a_door(vehicles.HuskyByItsOutline, seed).is_clean


@few
@given(SEEDS)
def test_a_holonomic_base_sidesteps_and_parks_without_turning(seed):
    assert outlines.sidestep(seed)[1] and outlines.into_a_bay(seed)[1]


def test_a_holonomic_disc_turns_to_a_pose_on_its_way():
    robot = Robot(sb.Handling(1, 0.3, holonomic=True), 0, 0, 0, 4)
    run = drive(space_of([], YARD), [], robot, sb.Pose.from_yaw((0, 4, 0), 2))
    assert run.status == "arrived" and robot.rows[50][2] == pytest.approx(2, abs=0.1)
    assert np.abs(robot.track[:, 0]).max() < 0.15


def test_a_holonomic_hunter_looks_where_it_goes():
    assert houses.seconds_to_see(3, sb.Handling(1, 0.25, holonomic=True)) < 90


def test_a_robot_too_long_to_turn_in_a_lane_leaves_it_to_turn():
    shapes, robot = [wall(0, side * 1.5, 3, 1) for side in (-1, 1)], Robot(HUSKY, 0, 0, 0)
    run = drive(space_of(shapes, YARD), shapes, robot, sb.Pose.from_yaw((0, 0, 0), math.pi))
    assert run.is_clean and np.abs(robot.track[:, 0]).max() > 2.8


@pytest.mark.parametrize("shapes", [doorway(0.6), [post(4, 0, 3.9)]], ids=["narrow", "solid"])
def test_a_polygon_stops_near_a_goal_that_it_cannot_reach(shapes):
    run = drive(space_of(shapes, YARD), shapes, Robot(HUSKY, -4, 1, 0), (3, 0))
    assert run.status == "unreachable" and run.gap > 0 and math.hypot(run.robot.x, run.robot.y) < 1


def test_a_polygon_squeezes_past_a_person_whom_its_circle_would_touch():
    shapes, person = [wall(0, side * 1.8, 4, 1) for side in (-1, 1)], post(0, 0.5, 0.25)
    space = space_of(shapes, (-6, -2, 6, 2))
    navigator = sb.Navigator(space, HUSKY)
    navigator.avoid = [sb.Mover((0, 0.5), (0, 0), 0.25)]
    assert drive(space, [*shapes, person], Robot(HUSKY, -3, 0, 0), (3, 0), 60, navigator).is_clean


def test_a_polygon_that_cannot_steer_as_it_claims_brakes_before_it_touches():
    class Veering(Robot):
        def step(self, command, dt=DT):
            super().step(sb.Command(command.throttle, command.throttle / 4), dt)

    shapes = [wall(0, side * 1.42, 5, 1) for side in (-1, 1)]
    run = drive(space_of(shapes, YARD), shapes, Veering(HUSKY, -4, 0, 0), (4, 0), 30)
    assert run.gap > 0


@given(st.integers(3, 12), st.floats(0.1, 5), st.booleans(), st.booleans())
def test_the_radius_is_that_of_the_farthest_corner(count, radius, is_clockwise, is_closed):
    angles = np.arange(count) * math.tau / count * (-1 if is_clockwise else 1)
    corners = (radius * np.c_[np.cos(angles), np.sin(angles)]).tolist()
    handling = sb.Handling(1, radius / 2, footprint=corners + corners[:1] * is_closed)
    assert handling.radius == pytest.approx(radius) and len(handling.footprint) == count
    assert handling.response == pytest.approx(2 / 3 * radius * math.cos(math.pi / count))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"footprint": [(0, 0), (1, 0), (2, 0)]}, "area"),
        ({"footprint": [(0, 0), (1, 1)]}, "area"),
        ({"footprint": []}, "area"),
        ({"footprint": [(0, 0), (2, 0), (0.5, 0.5), (0, 2)]}, "convex"),
        ({"footprint": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "convex"),
        (
            {"footprint": [(math.cos(a), math.sin(a)) for a in np.arange(5) * 0.8 * math.pi]},
            "convex",
        ),
        ({"footprint": [(0, 0, 0), (1, 0, 0), (0, 1, 0)]}, "footprint"),
        ({}, "radius"),
        ({"radius": 1, "turn_radius": 1, "holonomic": True}, "holonomic"),
    ],
)
def test_a_bad_shape_is_named(options, cause):
    with pytest.raises(sb.InvalidValueError, match=cause):
        sb.Handling(1, **options)


def test_only_a_holonomic_robot_strafes():
    command = sb.Command(strafe=-0.5)
    assert sb.Handling(2, 1, holonomic=True).strafe_speed(command) == -1
    assert sb.Handling(2, 1).strafe_speed(command) == 0


@pytest.mark.parametrize("yaw", [0, math.pi / 2])
def test_a_plot_draws_the_footprint_at_each_poses_yaw(tmp_path, yaw):
    poses = [sb.Pose.from_yaw((x, 0, 0), yaw) for x in (0, 0.01)]
    sb.plot_free_space(space_of([], YARD), tmp_path / "a.png", poses, footprint=rectangle(4, 1))
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), int)
    is_green = (pixels[..., 1] > pixels[..., 2] + 60) & (pixels[..., 1] > pixels[..., 0] + 30)
    height, width = np.ptp(np.argwhere(is_green), axis=0)
    assert width / height == pytest.approx(0.25 if yaw else 4, rel=0.1)


def planned_gap(shapes, handling, start, goal):
    """The least gap along the first plan, which the follower's own checks cannot mend."""
    navigator = sb.Navigator(space_of(shapes, YARD), handling)
    navigator.toward(goal, sb.Pose((*start, 0)), 0.0)
    rows = [(*pose.position[:2], pose.yaw) for pose in navigator.poses]
    track = Robot(handling, 0, 0, 0, rows=rows).track
    assert navigator.status == "moving" and math.dist(track[-1, :2], goal) < 0.01
    return min(shape.signed_distance(track).min() for shape in shapes)


@pytest.mark.parametrize("x", [0, 0.07, 0.13, 0.21])
def test_a_large_polygon_plans_round_a_thin_pole(x):
    handling = sb.Handling(1, footprint=rectangle(3, 2.8), margin=0)
    assert planned_gap([post(x + 0.01, 1.01, 0.005)], handling, (-4, 0), (4, 0)) > 1.4


def test_a_polygon_with_its_nose_against_a_thin_wall_plans_round_it():
    assert planned_gap([wall(0.505, 0, 0.004, 3)], HUSKY, (0, 0), (1.2, 0)) > 0.34


@pytest.mark.parametrize("axle", [0, -0.32, 0.32])
def test_a_polygon_gets_out_of_a_walkers_lane_in_a_corridor(axle):
    shapes = [wall(0, side * 1.8, 9, 0.5) for side in (-1, 1)]
    robot = Robot(sb.Handling(0.8, footprint=rectangle(0.95, 0.6, axle)), -5, 0, 0, 4)
    navigator, walker = sb.Navigator(space_of(shapes, (-8, -2, 8, 2)), robot.handling), []
    for tick in range(700):
        walker.append((5 - tick * DT, 0, 0))
        navigator.avoid = [sb.Mover(walker[-1], (-1, 0), 0.25)]
        robot.step(navigator.toward((6, 0), robot.pose, tick * DT))
    outlines_by_tick = robot.outline.reshape(len(walker), -1, 3)
    assert np.linalg.norm(outlines_by_tick - np.array(walker)[:, None], axis=2).min() > 0.25
    assert navigator.status == "arrived" and robot.track[:, 0].min() > -5.1
