"""Creatures and controllers in a world that the host steps."""

import math
from types import SimpleNamespace

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.driving import deepest, set_physics
from tests.helpers.shapes import Shape, ball, box, concave, load, move, step

ROOM = (-6, -6, 0, 6, 6, 0.3)


def snake(world, at=(0, 0), yaw=0, targets=(), body=sb.PosedBody, motion="trail", **options):
    world.tag("walls")
    chain = sb.Chain(8, 0.2, 35, sb.Pose.from_yaw((*at, 0.12), yaw), motion, radius=0.11)
    sight = sb.Sight(world, sb.Cone(140, 6), targets)
    return sb.Creature(body(world, chain), sight, "walls", **options)


def depth(world, creature):
    return deepest(world.client_id, creature.bodies[0], world.members("walls"))


@settings(max_examples=25)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1 / 240, 1 / 30, 0.5]),
    st.sampled_from(["trail", "retrace", "classic"]),
)
def test_a_posed_creature_never_enters_an_obstacle_at_any_time_step(
    client, world, seed, dt, motion
):
    p.resetSimulation(physicsClientId=client)
    rng, creature = np.random.default_rng(seed), snake(world, motion=motion, speed=4)
    world.untag("walls", *world.members("walls"))
    world.tag("walls", concave(client, "cube.obj", (5, 5, 5)), load(client, "plane.urdf"))
    for x, y in rng.uniform((-2, 0.8), (2, 2), (5, 2)) * np.c_[np.ones(5), rng.choice([-1, 1], 5)]:
        world.tag(
            "walls", Shape(rng.choice(["box", "cylinder"]), (0.02, 0.5, 1), (x, y, 0)).build(client)
        )
    travelled = 0
    for _ in range(12):
        creature.command = sb.Command(rng.choice([1, 1, 1, -1]), rng.uniform(-1, 1))
        for _ in range(math.ceil(0.4 / dt)):
            before = creature.pose.position
            creature.update(dt, look=False)
            travelled += math.dist(before, creature.pose.position)
            assert depth(world, creature) < 0.002
            assert np.abs(creature.positions[:, :2]).max() < 2.5  # nor through the shell
            assert np.hypot(*creature.joint_angles.T).max() <= math.radians(35) + 1e-9
    assert travelled > 5


def test_it_slides_along_a_wall_and_out_of_a_corner(client, world):
    creature = snake(world, yaw=0.5)
    world.tag("walls", box(client, (1.1, 0, 0), (0.1, 9, 1)), box(client, (0, 3.1, 0), (9, 0.1, 1)))
    creature.command = sb.Command(1)
    path = []
    for _ in range(240):
        creature.update(1 / 60)
        path.append(creature.pose.position)
    assert np.max(path, 0)[:2] == pytest.approx((0.89, 2.89), abs=0.003)
    assert path[-1][0] < -2


def test_a_wall_added_or_moved_later_stops_it_and_one_moved_onto_it_lets_it_leave(client, world):
    creature = snake(world)
    creature.command = sb.Command(1)
    creature.update(0.25)
    wall = box(client, (9, 0, 0))
    world.tag("walls", wall)
    move(client, wall, (2.1, 0, 0))
    creature.update(5)
    assert (creature.pose.position[0], creature.blocked) == (pytest.approx(1.89, abs=0.002), True)
    move(client, wall, (1, 1.05, 0))
    assert depth(world, creature) > 0.05
    creature.update(2)
    assert (depth(world, creature), creature.blocked) == (0, False)


def test_it_backs_along_its_own_track_no_faster_than_asked(world):
    creature = snake(world)
    start, creature.command = creature.positions, sb.Command(1, 0.7)
    creature.update(1)
    creature.command = sb.Command(-0.4)
    for _ in range(250):
        before = creature.pose.position
        creature.update(0.01)
        assert math.dist(before, creature.pose.position) == pytest.approx(0.008, rel=0.01)
    assert creature.positions == pytest.approx(start, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("motion", ["trail", "retrace"])
def test_no_link_jumps_after_reversing_or_sliding_along_walls(client, world, motion, seed):
    rng, chain = np.random.default_rng(seed), sb.Chain(9, 0.15, motion=motion, radius=0.09)
    creature = sb.Creature(sb.PosedBody(world, chain), sb.Sight(world, sb.Cone(), []), None, 1)
    for side in (-2, 2):
        box(client, (0, side, 0), (3, 0.05, 1)), box(client, (side, 0, 0), (0.05, 3, 1))
    for throttle in (-1, *rng.choice([1, 1, 1, -1], 20)):
        creature.command = sb.Command(throttle, rng.choice([-1, 0, 1]))
        for _ in range(60):
            before = creature.positions
            creature.update(1 / 60, look=False)
            # A joint at its limit swings the tail fast, but not by two links in a step.
            assert np.linalg.norm(creature.positions - before, axis=1).max() < 0.3


def test_a_hunter_that_starts_in_a_blind_corridor_backs_all_the_way_out(client, world):
    creature = snake(world, (4.5, 0))
    world.tag("walls", *(box(client, (3, y, 0), (2, 0.1, 1)) for y in (-0.35, 0.35)))
    world.tag("walls", box(client, (5, 0, 0), (0.1, 0.4, 1)))
    creature.controller = sb.Hunter(sb.FreeSpace(world, "walls", ROOM), creature.handling, [(3, 3)])
    while math.dist(creature.pose.position[:2], (3, 3)) > 0.7:
        creature.update(1 / 30)
        assert creature.time < 20


def test_it_reverses_at_once_after_pushing_on_a_wall(client, world):
    creature = snake(world)
    world.tag("walls", box(client, (1, 0, 0), (0.1, 9, 1)))
    creature.command = sb.Command(1)
    creature.update(3)
    start, creature.command = creature.pose.position, sb.Command(-1)
    creature.update(0.25)
    assert math.dist(start, creature.pose.position) == pytest.approx(0.5, abs=0.01)


def test_it_reverses_over_ground_that_has_risen(client, world):
    lift = box(client, (0, 0, -0.5), (9, 9, 0.5))
    creature = snake(world, ground=[lift])
    creature.command = sb.Command(1)
    creature.update(1)
    move(client, lift, (0, 0, -0.2))
    creature.command = sb.Command(-1)
    creature.update(0.5)
    assert creature.positions[:, 2] == pytest.approx(0.41, abs=0.005)


def test_a_new_bend_limit_does_not_freeze_the_slither_into_the_body(world):
    creature = snake(world, slithers=True)
    creature.command = sb.Command(1)
    creature.update(1)
    assert np.abs(creature.joint_angles).max() > 0.1
    creature.max_bend_deg, creature.command = 35, sb.Command()
    creature.update(1)
    assert np.abs(creature.joint_angles).max() < 1e-6


@pytest.mark.parametrize("body", [sb.PosedBody, sb.DynamicBody, sb.CrawlingBody])
def test_each_body_hunts_round_a_wall_in_a_borrowed_world(client, world, body):
    set_physics(client)
    load(client, "plane.urdf")
    goal = ball(client, (3, -1, 0.2), visual_only=True)
    creature = snake(world, (-3, 0), 1, [goal], body, speed=1.2)
    world.tag("walls", box(client, (0, -2, 0), (0.1, 4, 1)))
    creature.controller = sb.Hunter(sb.FreeSpace(world, "walls", ROOM), creature.handling, [(3, 2)])
    states = set()
    while math.dist(creature.pose.position[:2], (3, -1)) > 0.5:
        creature.update(1 / 480, look=round(creature.time * 480) % 24 == 0)
        step(client)
        states.add(creature.state)
        assert creature.time < 25
    assert {"patrol", "chase"} <= states


def test_any_object_with_update_is_a_controller_and_a_command_overrides_it(client, world):
    creature, calls = snake(world, targets=[sb.Point((3, 0, 0))]), []

    def update(pose, view, time):
        calls.append((pose.position[0], len(view.seen), time))
        return sb.Command(0.5)

    creature.update(0.5)
    creature.controller = SimpleNamespace(update=update)
    creature.update(0.5), creature.update(0.5)
    creature.command = sb.Command()
    creature.update(0.5)
    assert np.array(calls) == pytest.approx(np.array([(0, 1, 0.5), (0.5, 1, 1)]))
    assert creature.pose.position[0] == pytest.approx(1)


@pytest.mark.parametrize("turn_radius", [0, 1.2], ids=["differential drive", "car"])
def test_one_call_routes_any_robot_through_a_door(client, world, turn_radius):
    walls = [Shape("box", (0.1, 2.6, 1), (0, y, 0)) for y in (-3.4, 3.4)]
    space = sb.FreeSpace(world, [wall.build(client) for wall in walls], ROOM)
    handling = sb.Handling(1, 0.3, turn_radius)
    navigator, (x, y, yaw) = sb.Navigator(space, handling), (-3, 3, 2.5)
    for tick in range(1500):
        command = navigator.toward((3, 4), sb.Pose.from_yaw((x, y, 0), yaw), tick / 50)
        speed, turn_rate = handling.velocities(command)
        assert abs(turn_rate) * turn_radius <= abs(speed) + 1e-9
        x, y, yaw = (
            x + speed * math.cos(yaw) / 50,
            y + speed * math.sin(yaw) / 50,
            yaw + turn_rate / 50,
        )
        assert min(wall.signed_distance((x, y, 0))[0] for wall in walls) > 0.3
        if math.dist((x, y), (3, 4)) < 0.5:
            return
    pytest.fail(f"it got to {x:.1f}, {y:.1f}")


def test_velocities_are_shares_of_the_limits():
    assert sb.Handling(2, 0.5, 0.8).velocities(sb.Command(-0.5, 0.4)) == pytest.approx((-1, 0.5))
    assert sb.Handling(2, 0.5).velocities(sb.Command(0, -0.5)) == (0, -2)


def test_a_hunter_says_once_that_a_waypoint_cannot_be_reached_and_goes_on(client, world):
    creature = snake(world, (-3, -3))
    world.tag("walls", concave(client, "cube.obj", (2, 2, 2), (3, 3, 0)))
    hunter = creature.controller = sb.Hunter(
        sb.FreeSpace(world, "walls", ROOM), creature.handling, [(3, 3), (-3, 3)]
    )
    with pytest.warns(sb.SightBulletWarning, match=r"\(3.0, 3.0\) cannot be reached") as warned:
        path = [(creature.update(0.05), creature.pose.position)[1] for _ in range(600)]
    assert (len(warned), [point[:2] for point in hunter.unreachable]) == (1, [(3, 3)])
    assert min(math.dist(point[:2], (-3, 3)) for point in path) < 0.7


def test_an_evader_flees_what_it_sees(client, world):
    threat = ball(client, (2, 0.3, 0.1))
    creature = snake(world, targets=[threat])
    creature.controller = sb.Evader(sb.FreeSpace(world, [], ROOM), creature.handling)
    for _ in range(90):
        creature.update(1 / 60)
    assert (creature.state, creature.pose.position[0] < -1) == ("flee", True)


@pytest.mark.parametrize("body", [sb.PosedBody, sb.DynamicBody, sb.CrawlingBody])
@pytest.mark.parametrize("twin", [False, True])
def test_a_body_that_is_gone_says_so_and_moves_nothing_that_took_its_id(client, world, body, twin):
    made = body(world, sb.Chain())
    use = made.sync if body is sb.PosedBody else lambda: made.drive(1, 1)
    state = p.saveState(client)
    p.restoreState(state, physicsClientId=client)
    use()
    p.resetSimulation(physicsClientId=client)
    heir = (
        body(world, sb.Chain(head=sb.Pose((7, 7, 7)))).bodies[0]
        if twin
        else load(client, "r2d2.urdf", (7, 7, 7))
    )
    with pytest.raises(sb.NotFoundError, match="removed or reset away"):
        use()
    assert (heir, p.getBasePositionAndOrientation(heir, client)[0]) == (made.bodies[0], (7, 7, 7))


def test_an_eye_on_a_long_chain_looks_through_all_its_bodies(world):
    body, behind = sb.PosedBody(world, sb.Chain(70, 0.05)), sb.Point((-5, 0, 0))
    sight = sb.Sight(world, sb.Cone(), [behind, *body.bodies])
    assert sight.scan(sb.Mount(body.bodies[0], forward=(-1, 0, 0))).seen == [behind]
    assert sight.scan(sb.Mount(body.bodies[0], forward=(-1, 0, 0), self_occlusion=True)).seen == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: snake(w).update(0), "dt"),
        (lambda w: snake(w, speed=-1), "speed"),
        (lambda w: snake(w, body=sb.DynamicBody, swims=True), "a body with mass"),
        (lambda w: sb.Creature(sb.Chain(), None, None), "a PosedBody or"),
        (lambda w: sb.Handling(1, 0), "radius"),
        (lambda w: sb.Hunter(None, sb.Handling(1, 1)), "a FreeSpace"),
        (lambda w: sb.Hunter(sb.FreeSpace(w, [], ROOM), sb.Handling(1, 1), [(1,)]), "a waypoint"),
    ],
)
def test_bad_input_names_its_cause(world, call, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        call(world)
