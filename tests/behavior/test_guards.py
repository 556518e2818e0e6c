"""What a hunter believes and hears, judged by similar triangles and by visibility graphs."""

import copy
import math
import pickle

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.behavior.test_search import BOUNDS, centres, drive, watch
from tests.helpers import guards, houses
from tests.helpers.courses import Robot
from tests.helpers.houses import HEIGHT, WALKER, House, slab
from tests.helpers.shapes import Shape, ball

TALL_BOUNDS = (*BOUNDS[:5], 1)


def barrier(world, height, x=2, **options):
    shape = Shape("box", (0.1, 3, height / 2), (x, 0, height / 2))
    return shape.build(world.client_id, **options)


def belief_ahead(hunter, sight, eye):
    """After one look: the x of each cell along the +X axis, and whether its belief is left."""
    hunter.update(eye, sight.scan(eye), 0)
    x, y = centres(hunter.belief)
    is_ahead = (np.abs(y) < 0.3) & (x > 0.5) & (x < 6.5)
    return x[is_ahead], hunter.belief[is_ahead] > 0


@pytest.mark.parametrize("is_mapped", [False, True], ids=["loose", "mapped"])
@pytest.mark.parametrize("geometry", ["collision", "visual"])
@pytest.mark.parametrize(("eye_z", "height"), [(0.5, 1), (0.5, 0.3), (1.5, 0.9), (0.2, 0.3)])
def test_a_barrier_keeps_the_belief_in_its_shadow_alone(world, is_mapped, geometry, eye_z, height):
    body = barrier(world, height)
    hunter = sb.Hunter(sb.FreeSpace(world, [body] * is_mapped, TALL_BOUNDS), WALKER)
    sight = sb.Sight(world, sb.Cone(170, 7), [], geometry=geometry)
    x, is_left = belief_ahead(hunter, sight, sb.Pose((0, 0, eye_z)))
    target_z = min(eye_z, 0.5)
    shadow_end = 2.1 * (eye_z - target_z) / (eye_z - height) if eye_z > height else math.inf
    assert not is_left[(x < 1.7) | (x > max(shadow_end, 2.1) + 0.2)].any()
    assert is_left[(x > 2.2) & (x < shadow_end - 0.2)].all()


def test_only_the_sights_own_obstacles_and_geometry_hide_cells(world):
    glass, curtain = barrier(world, 1), barrier(world, 1, x=4, visual_only=True)
    space, eye = sb.FreeSpace(world, [glass], TALL_BOUNDS), sb.Pose((0, 0, 0.5))
    for options, first_hidden in [
        ({"obstacles": [curtain]}, math.inf),
        ({"obstacles": [curtain], "geometry": "visual"}, 3.9),
        ({}, 1.9),
    ]:
        sight = sb.Sight(world, sb.Cone(90, 7), [], **options)
        x, is_left = belief_ahead(sb.Hunter(space, WALKER), sight, eye)
        assert x[is_left].min(initial=math.inf) == pytest.approx(first_hidden, abs=0.4)


def test_a_tall_guard_does_not_clear_the_floor_at_its_feet_unless_it_can_never_look_down(world):
    space, eye = sb.FreeSpace(world, [], (*BOUNDS[:5], 2)), sb.Pose((0, 0, 1.8))
    x, is_left = belief_ahead(sb.Hunter(space, WALKER), sb.Sight(world, sb.Cone(40, 7), []), eye)
    assert x[is_left].max() == pytest.approx(0.8 / math.tan(math.radians(20)), abs=0.25)
    slit = sb.Sight(world, sb.Frustum(90, 4, 7), [])
    assert not belief_ahead(sb.Hunter(space, WALKER), slit, eye)[1].any()


def test_a_hill_keeps_the_belief_behind_it_from_a_low_eye_but_not_from_a_high_one(world):
    plain = Shape("box", (8, 8, 0.1), (0, 0, -0.1)).build(world.client_id)
    hill = Shape("sphere", (4,), (3, 0, -3.6)).build(world.client_id)
    space = sb.FreeSpace(world, [], BOUNDS, ground=[plain, hill])
    sight = sb.Sight(world, sb.Cone(170, 9), [])
    for eye_z, is_hidden in [(0.2, True), (1.5, False)]:
        x, is_left = belief_ahead(sb.Hunter(space, WALKER), sight, sb.Pose((0, 0, eye_z)))
        assert set(is_left[x > 5]) == {is_hidden} and not is_left[x < 2].any()


def test_a_mounted_eye_looks_through_its_own_body_and_a_snapshot_is_what_counts(world):
    body, wall = ball(world.client_id, (0, 0, 0.5)), barrier(world, 1)
    sight = sb.Sight(world, sb.Cone(90, 7), [], geometry="visual")
    hunter = sb.Hunter(sb.FreeSpace(world, [], TALL_BOUNDS), WALKER)
    moved = world.snapshot().moved(wall, sb.Pose((4, 0, 0.5)))
    view = sight.scan_many([sb.Pose((9, 9, 9)), sb.Mount(body, offset=(-1, 0, 0))], moved)[1]
    hunter.update(view.eye, view, 0)
    x, y = centres(hunter.belief)
    assert x[(np.abs(y) < 0.3) & (x > 0) & (hunter.belief > 0)].min() == pytest.approx(4, abs=0.3)


def test_a_view_outlives_a_removed_body_and_a_copy_but_not_pickling(world):
    wall, eye = barrier(world, 1), sb.Pose((0, 0, 0.5))
    view = sb.Sight(world, sb.Cone(), [wall], [wall]).scan(eye)
    hunter = sb.Hunter(sb.FreeSpace(world, [], TALL_BOUNDS), WALKER)
    p.removeBody(wall, physicsClientId=world.client_id)
    copy.deepcopy(hunter).update(eye, copy.deepcopy(view), 0)
    loaded = pickle.loads(pickle.dumps(view))
    assert loaded.seen == [wall]
    with pytest.raises(sb.InvalidValueError, match="pickled"):
        hunter.update(eye, loaded, 0)


def test_a_place_that_was_never_seen_keeps_all_of_its_belief(world):
    Shape("box", (0.2, 0.2, 0.5), (4, 0, 0.5)).build(world.client_id)
    hunter = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), sb.Handling(0, 0.25))
    watch(hunter, sb.Sight(world, sb.Cone(120, 7), []), sb.Pose((0, 0, HEIGHT)), 0, 20)
    x, y = centres(hunter.belief)
    assert hunter.belief[np.hypot(x - 5, y) < 0.2].min() == hunter.belief.max()


@pytest.mark.parametrize("seed", [22, 30, 500, 501])
def test_a_target_behind_a_loose_crate_is_found(seed):
    assert guards.seconds_to_find_behind_crates(seed, is_mapped=False) < 200


@pytest.mark.parametrize("geometry", ["collision", "visual"])
def test_a_hunter_does_not_keep_going_back_to_the_inside_of_a_crate(world, geometry):
    slab(1, -1, 3, 1).build(world.client_id)
    hunter = sb.Hunter(sb.FreeSpace(world, [], (-5, -5, 0, 5, 5, 0.4)), WALKER)
    hunter.avoid = [sb.Mover((2, 0), (0, 0), 1.42)]
    robot = Robot(WALKER, -4, 0, 0)
    drive(hunter, sb.Sight(world, sb.Cone(100, 3), [], geometry=geometry), robot, 100)
    last_minute = robot.track[800:, :2]
    assert (np.linalg.norm(last_minute - (2, 0), axis=1) < 2.2).mean() < 0.4
    assert np.ptp(last_minute, axis=0).min() > 4


@pytest.mark.parametrize("geometry", ["collision", "visual"])
def test_a_patrol_starts_over_when_only_the_inside_of_a_crate_is_unseen(world, geometry):
    slab(-1, -1, 1, 1).build(world.client_id)
    hunter = sb.Hunter(sb.FreeSpace(world, [], bounds := (-3, -3, 0, 3, 3, 0.4)), WALKER)
    sight = sb.Sight(world, sb.Cone(360, 9), [], geometry=geometry)
    for index, corner in enumerate([(-2, -2), (2, -2), (2, 2), (-2, 2)]):
        watch(hunter, sight, sb.Pose((*corner, HEIGHT)), index / 2, index / 2 + 0.45)
    x, y = centres(hunter.belief, bounds)
    assert hunter.belief[np.maximum(np.abs(x), np.abs(y)) > 1.2].sum() > 0.3


def test_an_evader_leaves_a_low_table_for_real_cover(world):
    table = Shape("box", (0.3, 0.8, 0.05), (-1.2, 0, 0.05)).build(world.client_id)
    crate = slab(-3, 3, -1, 4.5).build(world.client_id)
    guard = ball(world.client_id, (4, 0, HEIGHT))
    evader = sb.Evader(sb.FreeSpace(world, [table, crate], BOUNDS), WALKER)
    robot, sight = Robot(WALKER, 0, 0, 0), sb.Sight(world, sb.Cone(100, 9), [guard])
    assert drive(evader, sight, robot, 20)[-1] == "hide"
    assert robot.track[np.abs(robot.track[:, 1]) < 0.8, 0].min() < -1.5  # it tried the table
    sight.field = sb.Cone(360, 20)
    assert sight.scan(houses.eye_of(robot))[guard].blocker == (crate, -1)


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_a_noise_is_heard_only_within_range_of_the_way_round(seed):
    home, rng = houses.house(seed), np.random.default_rng(seed)
    with home.built() as world:
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", home.bounds), WALKER)
        start, *sources = (home.spot(rng, room, 0.2) for room in home.rooms)
        watch(hunter, sb.Sight(world, sb.Cone(), []), sb.Pose(start), 0, 0.1)
    ways = [guards.way_round(home, start, source) for source in sources]
    assert not any(hunter.hear(source, way - 0.03) for source, way in zip(sources, ways))
    assert hunter.state == "patrol"
    assert all(hunter.hear(source, 1.04 * way + 0.25) for source, way in zip(sources, ways))
    assert hunter.state == "search"


def test_no_sound_leaves_a_sealed_room_and_an_alert_there_soon_ends():
    with House([slab(-8, -1.02, 8, -1)], (), []).built() as world:
        hunter = sb.Hunter(sb.FreeSpace(world, "walls", BOUNDS), WALKER)
        sight = sb.Sight(world, sb.Cone(), [])
        watch(hunter, sight, sb.Pose((0, 0, HEIGHT)), 0, 0.1)
        assert not hunter.hear((0, -1.5), 1000) and hunter.hear((3, 4), 5.001)
        hunter.alert((0, -3))
        watch(hunter, sight, sb.Pose((0, 0, HEIGHT)), 0.1, 0.3)
    assert hunter.state == "patrol"


def test_sound_goes_over_a_wall_in_a_volume(world):
    space = sb.FreeSpace(world, [barrier(world, 2)], (0, -2, 0, 4, 2, 4), level=False)
    hunter = sb.Hunter(space, sb.Handling(1, 0.2, 0.4))
    watch(hunter, sb.Sight(world, sb.Cone(), []), sb.Pose((1, 0, 0.5)), 0, 0.1)
    way = 2 * math.hypot(0.9, 1.5) + 0.2
    assert [hunter.hear((3, 0, 0.5), way + extra) for extra in (-0.1, 0.5)] == [False, True]


@pytest.mark.parametrize("seed", range(500, 504))
def test_a_guard_finds_what_it_heard(seed):
    assert guards.noise_behind_a_wall(seed)[1]


def test_an_alert_is_searched_over_its_radius_and_then_the_patrol_goes_on(world):
    hunter = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER, [(-7, 4), (-7, -4)])
    hunter.alert((4, 0), radius=3)
    x, y = centres(belief := hunter.belief)
    assert belief[np.hypot(x - 4, y) < 2.5].min() == belief.max() > 1e3 * belief[x < -1].max()
    robot = Robot(WALKER, -7, 0, 0)
    states = drive(hunter, sb.Sight(world, sb.Cone(100, 2), []), robot, 70)
    assert states == sorted(states, reverse=True) and {*states} == {"search", "patrol"}
    assert robot.track[:, 0].max() > 4 and robot.x < -6


def test_an_alert_does_not_interrupt_a_chase(world):
    hunter, robot = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER), Robot(WALKER, 0, 0, 0)
    sight = sb.Sight(world, sb.Cone(), [sb.Point((6, 0, HEIGHT))])
    states = drive(hunter, sight, robot, 3, lambda time: time and hunter.hear((0, 3), 10))
    assert {*states} == {"chase"} and robot.x > 2.5


@pytest.mark.parametrize("kind", [sb.Hunter, sb.Evader])
def test_tolerance_is_taken_as_a_navigator_takes_it(world, kind):
    space = sb.FreeSpace(world, [], BOUNDS)
    assert kind(space, WALKER, tolerance=0.7).tolerance == 0.7
    with pytest.raises(sb.InvalidValueError, match="tolerance"):
        kind(space, WALKER, tolerance=0)


def test_bad_alerts_and_writing_to_the_belief_are_errors_that_change_nothing(world):
    hunter = sb.Hunter(sb.FreeSpace(world, [], BOUNDS), WALKER)
    for call, cause in [
        (lambda: hunter.alert((8.1, 0)), r"within the map's bounds.*8\.1"),
        (lambda: hunter.hear((0, -9, 0), 5), "within the map's bounds"),
        (lambda: hunter.alert((0, math.nan)), "position"),
        (lambda: hunter.alert((0, 0), -1), "radius"),
        (lambda: hunter.hear((0, 0), -1), "range"),
        (lambda: hunter.hear((0, 0), 1), "call update first"),
    ]:
        with pytest.raises(sb.InvalidValueError, match=cause):
            call()
    with pytest.raises(ValueError, match="read-only"):
        hunter.belief[0, 0] = 1
    with pytest.raises(AttributeError):
        hunter.belief = np.ones((2, 2))
    assert hunter.state == "patrol" and np.ptp(hunter.belief) == 0
