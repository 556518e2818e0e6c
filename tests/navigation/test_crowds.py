"""Keeping clear of walkers, and getting out of jams."""

import math

import numpy as np
import pytest

import sightbullet as sb
from tests.helpers import crowds
from tests.helpers.courses import DT, Robot, doorway, drive, space_of

ROVER, YARD = sb.Handling(1, 0.3), (-8, -8, 8, 8)


@pytest.mark.parametrize(("count", "widths"), [(2, 1.5), (5, 1.5), (8, 2), (6, 3), (8, 5)])
def test_robots_get_both_ways_through_a_corridor(count, widths):
    assert crowds.through_a_corridor(count, widths, seed=count).is_clean


@pytest.mark.parametrize("options", [{"turn_radius": 0.5}, {"holonomic": True}])
def test_cars_and_holonomic_bases_give_way_too(options):
    assert crowds.through_a_corridor(4, 1.5, seed=1, **options).is_clean


def test_only_the_robots_at_one_end_back_out():
    run = crowds.through_a_corridor(2, 1.5, seed=4)
    lengths = [np.linalg.norm(np.diff(robot.track, axis=0), axis=1).sum() for robot in run.robot]
    direct = math.dist(run.robot[0].track[0], run.robot[0].track[-1])
    assert run.is_clean and min(lengths) < direct + 3 < max(lengths)


def with_a_walker(robot, goal, start, velocity):
    """Returns the least gap to a walker who goes straight on, and the navigator's statuses."""
    navigator, gaps, statuses = sb.Navigator(space_of([], YARD), ROVER), [], []
    for tick in range(240):
        position = np.add(start, np.multiply(velocity, tick * DT))
        navigator.avoid = [sb.Mover(position, velocity, 0.3)]
        robot.step(navigator.toward(goal, robot.pose, tick * DT))
        gaps.append(math.dist(position, (robot.x, robot.y)) - 0.6)
        statuses.append(navigator.status)
    return min(gaps), statuses


def test_a_fast_walker_is_given_more_room_than_a_slow_one():
    slow, fast = (
        with_a_walker(Robot(ROVER, -5, 0, 0, 4), (6, 0), (5 * speed, 0), (-speed, 0))[0]
        for speed in (0.15, 1.2)
    )
    assert 0.1 < slow < fast - 0.3


def test_a_parked_robot_ignores_a_passer_by_but_dodges_a_walker_who_would_hit_it():
    _, statuses = with_a_walker(Robot(ROVER, 0, 0, 0, 4), (0, 0), (-6, 0.9), (1, 0))
    assert set(statuses) == {"arrived"}
    gap, statuses = with_a_walker(Robot(ROVER, 0, 0, 0, 4), (0, 0), (-6, 0.1), (1, 0))
    assert gap > 0 and statuses[-1] == "arrived"


def test_a_robot_that_is_merely_slow_does_not_give_way_to_a_bystander():
    class Watched(sb.Navigator):
        def toward(self, *arguments):
            assert not self.is_giving_way
            return super().toward(*arguments)

    handling = sb.Handling(0.5, footprint=[(0.5, 0.3), (-0.5, 0.3), (-0.5, -0.3), (0.5, -0.3)])
    shapes = doorway(0.76)
    space = space_of(shapes, YARD)
    navigator = Watched(space, handling)
    navigator.avoid = [sb.Mover((0.6, -1.4), (0, 0), 0.3)]
    assert drive(space, shapes, Robot(handling, 1.5, 0.3, 0.5), (-3, 0), 60, navigator).is_clean


def test_a_new_goal_ends_the_wait_for_a_blocked_door():
    navigator, robot = sb.Navigator(space_of(doorway(0.9), YARD), ROVER), Robot(ROVER, -3, 0, 0, 4)
    navigator.avoid = [sb.Mover((0, 0), (0, 0), 0.3)]
    for tick in range(340):
        robot.step(navigator.toward((3, 0) if tick < 240 else (-3, 0), robot.pose, tick * DT))
        assert navigator.is_giving_way or tick != 239
    assert navigator.status == "arrived"
