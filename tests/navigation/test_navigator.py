"""The navigator, on courses whose gaps are known in closed form."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sightbullet as sb
from tests.helpers import courses, vehicles
from tests.helpers.courses import DT, Robot, doorway, drive, post, space_of, wall
from tests.helpers.shapes import Shape

SEEDS, SCALES = st.integers(0, 2**31), st.sampled_from([0.1, 1, 10])
YARD = (-6, -6, 6, 6)
ROVER, CAR = sb.Handling(1, 0.3), sb.Handling(1, 0.3, 0.9)
both_kinds = pytest.mark.parametrize("handling", [ROVER, CAR], ids=["rover", "car"])
few = settings(max_examples=12)


def turned(robot):
    """Radians, in all."""
    return np.abs(np.diff(np.array(robot.rows)[:, 2])).sum()


@few
@given(SEEDS, SCALES, st.sampled_from([0, 0.3]))
def test_a_door_with_two_cells_to_spare_is_passed_from_any_angle(seed, scale, lag):
    assert courses.through_a_door(seed, scale, lag=lag).is_clean


@few
@given(SEEDS, SCALES)
def test_clutter_is_crossed_briskly_without_a_touch(seed, scale):
    run = courses.through_posts(courses.clutter(seed), scale)
    assert run.is_clean and run.seconds < 20


@few
@given(SEEDS, SCALES, st.sampled_from([0, 1.2]))
def test_it_comes_to_rest_at_a_pose(seed, scale, turn_radius):
    assert courses.to_a_pose(seed, scale, turn_radius=turn_radius)[1]


@few
@given(SEEDS, SCALES)
def test_a_car_turns_round_in_a_lane_by_reversing(seed, scale):
    run, is_parked = courses.round_in_a_lane(seed, scale)
    assert is_parked and min(row[3] for row in run.robot.rows) < 0


@few
@given(SEEDS, SCALES, st.sampled_from([0, 0.8]))
def test_a_walker_who_does_not_give_way_is_missed(seed, scale, turn_radius):
    assert courses.past_a_walker(seed, scale, turn_radius).is_clean


@pytest.mark.parametrize("count", [2, 3, 6])
def test_robots_swap_places_from_a_symmetrical_start(count):
    assert courses.swap_places(count, seed=0).is_clean


@pytest.mark.parametrize("kind", [vehicles.Husky, vehicles.Racecar, vehicles.R2D2])
def test_a_stock_robot_is_driven_through_a_door_by_its_motors(kind):
    assert vehicles.through_a_door(kind, seed=0).is_clean


@both_kinds
def test_it_stays_at_rest_once_it_has_arrived_and_sets_off_for_a_new_goal(handling):
    space, robot = space_of([], YARD), Robot(handling, 0, 0, 0, lag=0.2)
    navigator = sb.Navigator(space, handling, tolerance=0.03)
    statuses, commands = [], []
    for tick in range(600):
        commands.append(navigator.toward((0.2, 0.6), robot.pose, tick * DT))  # within a car's turn
        statuses.append(navigator.status)
        robot.step(commands[-1])
    arrival = statuses.index("arrived")
    assert set(statuses[:arrival]) == {"moving"} and set(statuses[arrival:]) == {"arrived"}
    assert set(commands[arrival:]) == {sb.Command()}
    assert math.dist((robot.x, robot.y), (0.2, 0.6)) <= 0.03
    assert navigator.toward((4, 4), robot.pose, 30.0) != sb.Command()
    assert navigator.status == "moving" and navigator.path[-1] == pytest.approx((4, 4, 0))


def test_the_margin_is_kept_where_there_is_room():
    shapes, handling = [post(0, 0, 1)], sb.Handling(1, 0.2, margin=0.9)
    run = drive(space_of(shapes, YARD), shapes, Robot(handling, -4, 0, 0), (4, 0))
    assert run.is_clean and run.gap + 0.2 > 0.75


@both_kinds
@pytest.mark.parametrize("shapes", [doorway(0.5), [post(4, 0, 3.9)]], ids=["narrow", "solid"])
def test_it_says_at_once_that_a_goal_is_unreachable_and_stops_near_it(handling, shapes):
    space, robot = space_of(shapes, YARD), Robot(handling, -4, 1, 0)
    navigator = sb.Navigator(space, handling)
    navigator.toward((3, 0), robot.pose, 0.0)
    assert navigator.status == "unreachable"
    run = drive(space, shapes, robot, (3, 0), navigator=navigator)
    assert run.status == "unreachable" and run.seconds < 10 and run.gap > 0
    assert math.hypot(robot.x, robot.y) < 0.6 and turned(robot) < 2


@both_kinds
@pytest.mark.parametrize("start", [(0, 0), (9, 0), (0, -1e5)])
def test_it_does_not_move_from_inside_an_obstacle_or_outside_the_bounds(handling, start):
    navigator = sb.Navigator(space_of([post(0, 0, 1)], YARD), handling)
    assert navigator.toward((4, 0), sb.Pose((*start, 0)), 0.0) == sb.Command()
    assert navigator.status == "unreachable"


@both_kinds
def test_it_leaves_a_wall_that_it_starts_against(handling):
    shapes = [wall(0, -0.5, 5, 0.5)]
    run = drive(space_of(shapes, YARD), shapes, Robot(handling, 0, 0.301, 0), (3, 3))
    assert run.is_clean


def test_a_search_that_is_too_large_ends_with_a_status():
    """The goal's way can be faced only in a slot that the car has no room to turn into."""
    shapes = [wall(-1, -19.2, 19, 0.1), wall(-19.1, -10, 0.1, 9.3), wall(18, -19.6, 0.1, 0.5)]
    space = space_of(shapes, (-20, -20, 20, 20))
    robot = Robot(sb.Handling(2, 0.2, 3), 0, 0, 0)
    run = drive(space, shapes, robot, sb.Pose.from_yaw((0, -19.65, 0), math.pi / 2))
    assert run.status == "unreachable" and run.seconds < 40 and run.gap > 0


def test_a_robot_that_cannot_turn_as_it_claims_gives_up_rather_than_circle():
    space, robot = space_of([], (-20, -20, 20, 20)), Robot(sb.Handling(1, 0.3, 4), 0, 0, 0)
    run = drive(space, [], robot, (0, 2), navigator=sb.Navigator(space, sb.Handling(1, 0.3, 0.5)))
    assert run.status in courses.ENDS and turned(robot) < 1.5 * math.tau


@pytest.mark.parametrize("handling", [sb.Handling(1, 0.3, math.inf), sb.Handling(0, 0.3)])
def test_a_robot_that_cannot_turn_or_move_comes_to_rest(handling):
    robot = Robot(handling, 0, 0, 0)
    run = drive(space_of([], YARD), [], robot, (3, 3), seconds=20)
    assert run.status == ("unreachable" if handling.speed else "waiting") and robot.speed == 0


def in_a_doorway(handling, shapes, leaves_at):
    """Someone stands in the door at the origin. Returns the statuses, and the robot."""
    navigator, robot = sb.Navigator(space_of(shapes, YARD), handling), Robot(handling, -4, 0, 0)
    statuses = []
    for tick in range(800):
        navigator.avoid = [sb.Mover((0, 0), (0, 0), 0.3)] if 1 < tick * DT < leaves_at else []
        robot.step(navigator.toward((4, 0), robot.pose, tick * DT))
        statuses.append(navigator.status)
    assert np.linalg.norm(robot.track[: round(leaves_at / DT)], axis=1).min() > 0.6
    assert min(shape.signed_distance(robot.track).min() for shape in shapes) > 0.3
    return statuses, robot


@both_kinds
def test_it_waits_for_the_only_door_to_clear(handling):
    statuses, _ = in_a_doorway(handling, doorway(1.0), leaves_at=15)
    assert set(statuses[160:295]) == {"waiting"} and statuses[-1] == "arrived"


@both_kinds
def test_it_takes_another_door_when_its_own_closes(handling):
    shapes = [wall(0, -3.5, 0.05, 3), wall(0, 1.75, 0.05, 1.25), wall(0, 5.1, 0.05, 0.9)]
    statuses, robot = in_a_doorway(handling, shapes, leaves_at=40)
    assert statuses[-1] == "arrived" and robot.track[:, 1].max() > 3.3


def test_a_bare_point_is_a_still_mover_of_the_robots_size():
    space, robot = space_of([], YARD), Robot(ROVER, -4, 0, 0)
    navigator = sb.Navigator(space, ROVER)
    navigator.avoid = [(0, 0, 7)]  # heights are ignored
    assert drive(space, [post(0, 0, 0.3)], robot, (4, 0, -3), navigator=navigator).is_clean


def test_it_plans_again_when_the_map_is_measured_again(world, client):
    block = Shape("box", (0.2, 2, 1), (0, 20, 0)).build(client)
    space, robot = sb.FreeSpace(world, [block], (-6, -6, 0, 6, 6, 1)), Robot(ROVER, -4, 0, 0)
    navigator = sb.Navigator(space, ROVER)
    navigator.toward((4, 0), robot.pose, 0.0)
    assert np.abs(navigator.path[:, 1]).max() < 0.1
    p.resetBasePositionAndOrientation(block, (0, 0, 0), (0, 0, 0, 1), client)
    space.measure()
    assert drive(space, [wall(0, 0, 0.2, 2)], robot, (4, 0), navigator=navigator).is_clean


@both_kinds
def test_it_catches_up_with_a_goal_that_moves(handling):
    navigator, robot = sb.Navigator(space_of([], YARD), handling), Robot(handling, 0, 0, 0)
    for tick in range(500):
        goal = 4 * math.cos(tick * DT / 10), 4 * math.sin(tick * DT / 10)
        robot.step(navigator.toward(goal, robot.pose, tick * DT))
    assert math.dist(goal, (robot.x, robot.y)) < 0.4


@pytest.mark.parametrize("handling", [sb.Handling(1, 0.25), sb.Handling(1, 0.25, 0.8)])
@pytest.mark.parametrize("goal", [(4, 0, 0.8), (-4, 0, 4)], ids=["over a wall", "straight up"])
def test_a_drone_or_a_swimmer_flies_by_its_climb_rate(world, client, handling, goal):
    fence = Shape("box", (0.2, 6, 2.5), (0, 0, 0))
    space = sb.FreeSpace(world, [fence.build(client)], (-6, -4, 0, 6, 4, 5), level=False)
    navigator, robot, track = sb.Navigator(space, handling), Robot(handling, -4, 0, 0), []
    height = 0.8
    for tick in range(600):
        track.append((robot.x, robot.y, height))
        command = navigator.toward(goal, sb.Pose.from_yaw(track[-1], robot.yaw), tick * DT)
        robot.step(command)
        height += handling.climb_rate(command) * DT
    assert navigator.status == "arrived" and math.dist(track[-1], goal) <= navigator.tolerance
    assert fence.signed_distance(np.array(track)).min() > 0.25


def test_a_plot_shows_the_planned_path_and_the_driven_one(tmp_path):
    space = space_of(doorway(1.0), YARD)
    line = np.linspace((-4, 2, 0), (-1, 2, 0), 9)
    sb.plot_free_space(space, tmp_path / "a.png", line, driven=-line)
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))
    planned, driven = (
        np.median(np.argwhere((pixels == color).all(2)), axis=0)
        for color in ((0xFF, 0x92, 0x2B), (0xA6, 0x1E, 0x4D))
    )
    assert (driven - planned > 100).all()  # lower down, and to the right


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda n: n.toward("home", sb.Pose((0, 0, 0)), 0.0), "goal"),
        (lambda n: n.toward((math.nan, 0), sb.Pose((0, 0, 0)), 0.0), "goal"),
        (lambda n: n.toward((1, 0), (0, 0, 0), 0.0), "pose"),
        (lambda n: [n.toward((1, 0), sb.Pose((0, 0, 0)), time) for time in (1.0, 0.0)], "time"),
        (lambda n: setattr(n, "avoid", 3), "avoid"),
        (lambda n: setattr(n, "avoid", [(1, 2, 3, 4)]), "avoid"),
        (lambda n: sb.Mover((0, 0), (math.inf, 0), 1), "velocity"),
        (lambda n: sb.Mover((0, 0), (0, 0), -1), "radius"),
        (lambda n: sb.Navigator(space_of([], YARD), ROVER, tolerance=0), "tolerance"),
    ],
)
def test_bad_input_is_named(call, name):
    with pytest.raises(sb.SightBulletError, match=name):
        call(sb.Navigator(space_of([], YARD), ROVER))


class HeldByAPost(Robot):
    """A robot that a post at the origin stops, although no map shows the post."""

    def step(self, command, dt=DT):
        before = self.x, self.y
        super().step(command, dt)
        if math.hypot(self.x, self.y) < self.handling.radius + 0.1:
            self.x, self.y = before
            self.speed = 0
            self.rows[-1] = (*before, *self.rows[-1][2:])


@both_kinds
@pytest.mark.parametrize("offset", [0, 0.15])
def test_a_robot_that_stalls_against_an_unmapped_post_goes_round_it(handling, offset):
    robot = HeldByAPost(handling, -3, offset, 0)
    run = drive(space_of([], YARD), [], robot, (3, offset), seconds=40)
    assert np.linalg.norm(robot.track, axis=1).min() < handling.radius + 0.15  # it did hit the post
    assert run.status == "arrived"
