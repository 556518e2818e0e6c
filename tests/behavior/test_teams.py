"""Hunters that share a belief and their sightings, and the scene keys for guards."""

import numpy as np
import pytest

import sightbullet as sb
from tests.behavior.test_search import BOUNDS, centres
from tests.helpers import guards
from tests.helpers.courses import DT, Robot
from tests.helpers.houses import HEIGHT, WALKER, House, eye_of, slab
from tests.helpers.shapes import ball, move


def team_of(world, count, obstacles=()):
    return guards.make_guards(sb.FreeSpace(world, obstacles, BOUNDS), count, 0, is_team=True)


def look(hunters, sight, eyes, start, end):
    """They stand still, whatever they would like."""
    for time in np.arange(start, end, 0.1).tolist():
        for hunter, eye in zip(hunters, eyes):
            hunter.update(eye, sight.scan(eye), time)
    return [hunter.state for hunter in hunters]


def facing(yaw, x=0, y=0):
    return sb.Pose.from_yaw((x, y, HEIGHT), yaw)


def test_members_share_one_belief_with_what_each_saw_before_joining(world):
    space, sight = sb.FreeSpace(world, [], BOUNDS), sb.Sight(world, sb.Cone(60, 5), [])
    east, west = hunters = [sb.Hunter(space, WALKER) for _ in range(2)]
    look([east], sight, [facing(0)], 0, 0.1)
    assert sb.Team(iter(hunters)).hunters == (east, west)
    look([west], sight, [facing(np.pi)], 0, 0.1)
    x, y = centres(east.belief)
    assert np.array_equal(east.belief, west.belief)
    assert not east.belief[(np.abs(y) < 0.3) & (np.abs(np.abs(x) - 3) < 1.5)].any()


def test_a_sighting_is_shared_and_lost_only_when_every_member_loses_it(world):
    target = ball(world.client_id, (4, 0, HEIGHT))
    sight, hunters = sb.Sight(world, sb.Cone(60, 6), [target]), team_of(world, 2)
    toward, away = facing(0), facing(np.pi)
    assert look(hunters, sight, [away, away], 0, 1) == ["patrol"] * 2
    assert look(hunters, sight, [toward, toward], 1, 2) == ["chase"] * 2
    assert look(hunters, sight, [away, toward], 2, 3) == ["chase"] * 2
    assert look(hunters, sight, [away, away], 3, 4) == ["search"] * 2
    x, y = centres(hunters[0].belief)
    assert hunters[0].belief[np.hypot(x - 4, y) < 2].sum() > 0.9


def test_one_member_forgetting_a_caught_target_ends_the_chase_for_all(world):
    target = ball(world.client_id, (4, 0, HEIGHT))
    sight, hunters = sb.Sight(world, sb.Cone(60, 6), [target]), team_of(world, 2)
    look(hunters, sight, [facing(0)] * 2, 0, 1)
    move(world.client_id, target, (-7, 7, HEIGHT))
    hunters[1].tracker.forget(target)
    assert look(hunters, sight, [facing(0)] * 2, 1, 2) == ["patrol"] * 2


def test_a_target_that_is_forgotten_once_can_be_noticed_again(world):
    sight, hunters = sb.Sight(world, sb.Cone(), [point := sb.Point((4, 0, 0))]), team_of(world, 2)
    for hunter in hunters:
        hunter.tracker = sb.Tracker(notice_time=0.5)
    look(hunters, sight, [facing(0)] * 2, 0, 1)
    hunters[0].tracker.forget(point)
    assert look(hunters, sight, [facing(0)] * 2, 1, 1.2) == ["patrol"] * 2
    assert look(hunters, sight, [facing(0)] * 2, 1.2, 2) == ["chase"] * 2


def test_a_member_that_is_shut_in_spoils_neither_the_patrol_nor_a_search():
    with House([slab(-8, -5.1, 8, -5)], (), []).built() as world:
        free, shut_in = hunters = team_of(world, 2, "walls")
        sight = sb.Sight(world, sb.Cone(360, 10), [])
        look([free], sb.Sight(world, sb.Cone(360, 3), []), [facing(0)], 0, 0.1)
        look([shut_in], sight, [facing(0, 0, -6.5)], 0, 1)
        x, y = centres(free.belief)
        assert not free.belief[np.hypot(x, y) < 2].any()
        sight.field, eyes = sb.Cone(60, 1), [facing(0, 0, -6.5), facing(0)]
        look(hunters[::-1], sight, eyes, 1, 1.2)
        shut_in.alert((6, 6))
        assert look(hunters[::-1], sight, eyes, 1.2, 2) == ["patrol", "search"]


def test_a_member_that_is_no_longer_updated_drops_out(world):
    sight = sb.Sight(world, sb.Cone(60, 6), [sb.Point((4, 0, HEIGHT))])
    hunters = team_of(world, 2)
    assert look(hunters, sight, [facing(np.pi), facing(0)], 0, 1) == ["chase"] * 2
    assert look(hunters[:1], sight, [facing(np.pi)], 1, 4) != ["chase"]


def test_only_the_nearest_four_answer_an_alert_or_join_a_chase(world):
    hunters, sight = team_of(world, 6), sb.Sight(world, sb.Cone(60, 1.2), [])
    eyes = [facing(0, -x) for x in (0, 7, 1, 6, 2, 3)]
    look(hunters, sight, eyes, 0, 0.1)
    hunters[0].alert((7, 0))
    is_near = [True, False, True, False, True, True]
    assert [state == "search" for state in look(hunters, sight, eyes, 0.1, 0.3)] == is_near
    sight.targets = [sb.Point((1, 0, HEIGHT))]
    assert [state == "chase" for state in look(hunters, sight, eyes, 0.3, 0.6)] == is_near


def test_the_second_hunter_closes_in_by_the_other_door():
    walls = [slab(-0.1, y0, 0.1, y1) for y0, y1 in [(-8, -0.7), (0.7, 3), (4.4, 8)]]
    with House(walls, (), []).built() as world:
        hunters = team_of(world, 2, "walls")
        sight = sb.Sight(world, sb.Cone(100, 12), [sb.Point((7.5, 0, HEIGHT))])
        robots = [Robot(WALKER, -2, 0, 0), Robot(WALKER, -3.5, 0.5, 0)]
        for tick in range(round(18 / DT)):
            views = [sight.scan(eye_of(robot)) for robot in robots]
            guards.step_all(robots, hunters, views, tick * DT)
    crossings = [robot.track[np.abs(robot.track[:, 0]).argmin(), 1] for robot in robots]
    assert crossings == pytest.approx([0, 3.7], abs=0.6)
    assert all(np.linalg.norm(one.track - (7.5, 0, 0), axis=1).min() < 1 for one in robots)


def test_a_team_sweeps_a_house_sooner_than_as_many_lone_guards():
    def total(count, is_team):
        return sum(guards.seconds_to_sweep(seed, count, is_team) for seed in range(500, 504))

    assert total(2, True) < min(0.9 * total(2, False), total(1, False) / 1.5)


def test_a_member_whose_teammate_has_the_last_unseen_corner_in_hand_patrols_its_own_part(world):
    hunters = team_of(world, 2)
    hunters[0].update(
        facing(0, -2, -2), sb.Sight(world, sb.Cone(360, 12), []).scan(facing(0, -2, -2)), 0
    )
    assert (hunters[0].belief > 0).mean() < 0.05  # only the corner at (8, 8) is left
    sight, robots = sb.Sight(world, sb.Cone(100, 1), []), [Robot(WALKER, x, x, 0) for x in (5, -5)]
    for tick in range(2, 62):
        guards.step_all(robots, hunters, [sight.scan(eye_of(one)) for one in robots], tick * DT)
    assert robots[0].x + robots[0].y > 12 and robots[1].x + robots[1].y < -7.5


def test_bad_teams_are_refused_and_leave_the_old_team_whole(world):
    first, second = team_of(world, 2)
    (stranger,) = team_of(world, 1)
    for hunters, cause in [
        ([], "at least one Hunter"),
        (first, "a list of Hunters"),
        ([first, sb.Evader(sb.FreeSpace(world, [], BOUNDS), WALKER)], "Hunter"),
        ([first, stranger], "share one FreeSpace; hunter 1"),
    ]:
        with pytest.raises(sb.InvalidValueError, match=cause):
            sb.Team(hunters)
    first.alert((3, 3))
    assert np.array_equal(first.belief, second.belief)


def test_joining_another_team_leaves_the_first(world):
    first, second = hunters = team_of(world, 2)
    team = sb.Team([*hunters, first])
    sb.Team([second])
    second.alert((3, 3))
    assert team.hunters == (first,) and np.ptp(first.belief) == 0


def scene_with(*creatures, prey=()):
    return {"format": 1, "creatures": [*creatures], "prey": [*prey]}


@pytest.mark.parametrize(
    ("hearing_range", "throttle", "state"), [(6, 1, "search"), (3, 1, "patrol"), (6, 0.5, "patrol")]
)
def test_a_scenes_creature_hears_only_prey_that_run_within_range(hearing_range, throttle, state):
    guard = {"position": [0, 0], "speed": 0.01, "hearing_range": hearing_range}
    with sb.Simulation.open(scene_with(guard, prey=[{"position": [-3, 4]}])) as sim:
        sim.prey[0].command = sb.Command(throttle)
        sim.step(30)
        assert sim.creatures[0].state == state


def test_a_scenes_notice_time_delays_the_chase():
    guard = {"position": [0, 0], "speed": 0, "notice_time": 1}
    with sb.Simulation.open(scene_with(guard, prey=[{"position": [3, 0], "speed": 0}])) as sim:
        states = [sim.step(50) or sim.creatures[0].state for _ in range(2)]
    assert states == ["patrol", "chase"]


def test_a_scenes_team_is_named_in_any_letter_case_and_needs_one_map():
    with sb.Simulation.open(scene_with({"team": "Red"}, {"team": "red"}, {"team": "blue"})) as sim:
        sim.step(12)
        red, also_red, blue = (creature.controller.belief for creature in sim.creatures)
    assert np.array_equal(red, also_red) and not np.array_equal(red, blue)
    with pytest.raises(sb.SceneError, match="team 'red' must share one map"):
        sb.Simulation.open(scene_with({"team": "red"}, {"team": "red", "body": "swimming"}))
