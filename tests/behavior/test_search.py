"""Belief, search and cover, judged by the engine's sight and by closed forms."""

import math

import numpy as np
import pytest

import sightbullet as sb
from tests.helpers import houses
from tests.helpers.courses import DT, Robot
from tests.helpers.houses import HEIGHT, WALKER, House, eye_of, slab
from tests.helpers.shapes import ball, move

BOUNDS = (-8, -8, 0, 8, 8, 2 * HEIGHT)
CAR = sb.Handling(1, 0.25, 0.5)


def centres(grid, bounds=BOUNDS):
    rows, columns = (np.indices(grid.shape) + 0.5) / np.reshape(grid.shape, (2, 1, 1))
    return bounds[0] + columns * (bounds[3] - bounds[0]), bounds[1] + rows * (bounds[4] - bounds[1])


def watch(hunter, sight, eye, start, end, each=lambda time: None):
    """It stands still, whatever it would like."""
    for time in np.arange(start, end, 0.1).tolist():
        each(time)
        hunter.update(eye, sight.scan(eye), time)


def drive(hunter, sight, robot, seconds, each=lambda time: None):
    states = []
    for tick in range(round(seconds / DT)):
        each(tick * DT)
        robot.step(hunter.update(eye_of(robot), sight.scan(eye_of(robot)), tick * DT))
        states.append(hunter.state)
    return states


def test_what_it_looks_at_is_cleared_and_nothing_behind_a_wall_or_beyond_its_field():
    with House([slab(2, 0, 2.02, 8)], (), []).built() as world:
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", BOUNDS), WALKER)
        sight = sb.Sight(world, sb.Cone(90, 6), [])
        assert sight.scan(sb.Pose((0, 0, 0))).field == sight.field
        watch(hunter, sight, sb.Pose((0, 0, HEIGHT)), 0, 0.1)
    x, y = centres(belief := hunter.belief)
    edge = np.maximum.reduce([np.abs(y) - x, np.hypot(x, y) - 6, np.minimum(x - 2, y)])
    assert belief.sum() == pytest.approx(1)
    assert not belief[edge < -0.35].any() and belief[edge > 0.35].min() == belief.max()


def test_a_lost_targets_belief_starts_there_leans_onward_and_stays_out_of_a_sealed_room():
    with House([slab(-8, -1.02, 8, -1)], (), []).built() as world:
        target = ball(world.client_id, (0, 0, HEIGHT))
        sight, eye = sb.Sight(world, sb.Cone(360, 5), [target]), sb.Pose((0, 4, HEIGHT))
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", BOUNDS), WALKER)
        watch(
            hunter, sight, eye, 0, 1, lambda t: move(world.client_id, target, (t - 0.9, 0, HEIGHT))
        )
        sight.field, spreads = sb.Cone(10, 0.5), []
        for start, end in ((1, 1.55), (1.6, 9)):
            watch(hunter, sight, eye, start, end)
            x, y = centres(belief := hunter.belief)
            spreads.append((belief * np.hypot(x, y)).sum())
            assert hunter.state == "search" and (belief * x).sum() > 0.3 * spreads[-1]
            assert not belief[y < -1.15].any()
        assert spreads[0] < 2 and spreads[1] > 1.5 * spreads[0]


@pytest.mark.parametrize("handling", [WALKER, CAR], ids=["spins", "car"])
def test_it_sees_a_house_soon_and_finds_a_target_again(handling):
    assert max(houses.seconds_to_see(seed, handling) for seed in (500, 501)) < 80
    assert sum(houses.seconds_to_find_again(seed, handling) <= 20 for seed in range(500, 506)) >= 5


def test_it_goes_all_the_way_to_a_glimpse_and_then_returns_to_its_patrol(world):
    sight = sb.Sight(world, sb.Cone(100, 15), [point := sb.Point((5, 0, HEIGHT))])
    hunter = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER, [(-7, 4), (-7, -4)])
    robot = Robot(WALKER, -7, 0, 0)

    def fog(time):
        if time > 0.5:
            sight.field, sight.targets = sb.Cone(100, 1.5), []

    states = drive(hunter, sight, robot, 50, fog)
    assert np.linalg.norm(robot.track[:, :2] - point.position[:2], axis=1).min() < 1.5
    assert [*dict.fromkeys(states)] == ["chase", "search", "patrol"] and robot.x < -3


def test_forgetting_a_target_ends_the_search_for_it(world):
    sight = sb.Sight(world, sb.Cone(), [point := sb.Point((5, 0, HEIGHT))])
    hunter, away = (
        sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER),
        sb.Pose.from_yaw((0, 0, 0), 3),
    )
    watch(hunter, sight, sb.Pose((0, 0, 0)), 0, 0.2), watch(hunter, sight, away, 0.2, 1)
    assert hunter.state == "search"
    hunter.tracker.forget(point), watch(hunter, sight, away, 1, 1.3)
    assert hunter.state == "patrol"


def test_it_neither_chases_nor_clears_before_its_tracker_would_notice(world):
    sight = sb.Sight(world, sb.Cone(90, 6), [sb.Point((4, 0, 0))])
    hunter, eye = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER), sb.Pose((0, 0, 0))
    hunter.tracker = sb.Tracker(notice_time=3)
    watch(hunter, sight, eye, 0, 1.55)
    x, y = centres(belief := hunter.belief)
    assert hunter.state == "patrol"
    assert np.median(belief[np.hypot(x - 3, y) < 1]) / belief.max() == pytest.approx(0.5, abs=0.05)
    watch(hunter, sight, eye, 1.6, 3.3)
    assert hunter.state == "chase"


def test_a_swimmer_finds_what_is_above_a_shelf(world):
    shelf = slab(-4, -4, 1, 4).build(world.client_id)
    move(world.client_id, shelf, (-1.5, 0, 2))
    chain = sb.Chain(5, 0.15, 45, sb.Pose((-2, 0, 0.7)), "retrace")
    sight = sb.Sight(world, sb.Cone(100, 4), [sb.Point((-3, 2, 3.5))])
    eel = sb.Creature(sb.PosedBody(world, chain), sight, [shelf], swims=True)
    space = sb.FreeSpace(world, [shelf], (-4, -4, 0, 4, 4, 4), level=False)
    eel.controller = sb.Hunter(space, eel.handling)
    while eel.state != "chase" and eel.time < 90:
        eel.update(0.05)
    assert eel.state == "chase" and eel.controller.belief.shape == (8, 16, 16)


@pytest.mark.parametrize("handling", [WALKER, CAR], ids=["spins", "car"])
def test_an_evader_hides_from_a_still_guard_stays_hidden_and_keeps_clear(handling):
    hidden, gaps = np.array([houses.hides(seed, handling, 25) for seed in range(500, 510)]).T
    assert hidden.all() and gaps.min() > 1


def test_an_evader_does_not_pass_its_threat_to_get_to_cover():
    with House(
        [slab(3, -0.5, 4, 0.5), slab(-8, 0.7, 8, 1), slab(-8, -1, 8, -0.7)], (), []
    ).built() as world:
        evader = sb.Evader(sb.FreeSpace(world, "walls", BOUNDS), WALKER)
        sight, robot = (
            sb.Sight(world, sb.Cone(360, 9), [sb.Point((2, 0, HEIGHT))]),
            Robot(WALKER, 0, 0, 0),
        )
        assert set(drive(evader, sight, robot, 5)) == {"flee"}
    assert robot.x < -3 and math.isclose(robot.y, 0, abs_tol=0.5)
