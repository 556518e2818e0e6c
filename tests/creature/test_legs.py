"""Legs. Heights are read by the engine's rays, and the legs' places from its links."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.support.internals import internal
from tests.helpers import grounds
from tests.helpers.shapes import box, load, move, step
from tests.helpers.walking import centipede, cross, lizard, walk


def flat(client, rng):
    return [grounds.floor(client)]


def hold(throttle, turn=0):
    return lambda creature: sb.Command(throttle, turn)


def hinges(client, creature):
    """The (body, link) of each leg's hip, thigh and shin, in threes."""
    return [
        (body, link)
        for body in creature.bodies
        for link in range(p.getNumJoints(body, client))
        if p.getJointInfo(body, link, client)[2] == p.JOINT_REVOLUTE
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ground", [flat, grounds.hills, grounds.stairs])
def test_a_lizards_feet_hold_the_ground_and_carry_its_body(ground, seed):
    done, has_crossed = cross(ground, seed)
    assert has_crossed
    assert done.slide < 0.001
    assert done.heights.min() > -0.005 and done.depth < 0.005
    assert done.is_down.sum(1).min() == 2
    assert done.belly > 0.005


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([1 / 240, 1 / 60]), st.booleans())
def test_feet_hold_through_turns_reversals_stops_and_creeping(client, world, seed, dt, has_ground):
    p.resetSimulation(physicsClientId=client)
    rng, floor = np.random.default_rng(seed), flat(client, None)
    creature = lizard(world, ground=floor if has_ground else None, slithers=True)
    commands = [sb.Command(rng.choice([1, 1, 0.1, 0, -1]), rng.uniform(-1, 1)) for _ in range(9)]
    done = walk(world, creature, floor, lambda one: commands[int(one.time / 0.37)], 3, dt)
    assert done.slide < 0.001 and done.heights.min() > -0.001
    assert done.is_down.sum(1).min() >= 2


@pytest.mark.parametrize("dt", [1 / 240, 1 / 20])
@pytest.mark.parametrize("moment", [1, 1.1, 1.2])
def test_a_sudden_reversal_keeps_feet_down_and_makes_none_jump(client, world, dt, moment):
    floor, creature = flat(client, None), lizard(world, speed=2)
    done = walk(
        world, creature, floor, lambda one: sb.Command(1 if one.time < moment else -1), 2, dt
    )
    assert done.is_down.sum(1).min() >= 2
    assert np.linalg.norm(np.diff(done.feet, axis=0), axis=2).max() < 24 * dt


def test_after_a_long_time_step_the_feet_are_still_beside_the_body(client, world):
    floor = flat(client, None)
    creature = lizard(world)
    done = walk(world, creature, floor, hold(1, 0.3), 8, dt=0.7)
    assert done.is_down.sum(1).min() >= 2 and done.heights.min() > -0.001
    assert np.linalg.norm(creature.feet - creature.positions[[2, 2, 5, 5]], axis=1).max() < 0.45


@pytest.mark.parametrize("throttle", [1, 0.5, -1])
def test_four_legs_trot_with_a_stride_that_does_not_depend_on_speed(client, world, throttle):
    floor = flat(client, None)
    is_down = walk(world, lizard(world), floor, hold(throttle), 6 / abs(throttle)).is_down[60:]
    front_left, front_right, rear_left, rear_right = is_down.T
    assert (front_left == rear_right).mean() > 0.98 and (front_right == rear_left).mean() > 0.98
    assert (front_left | front_right).all()
    metres = 1.2 * abs(throttle) * len(is_down) / 60
    assert metres / (np.diff(front_left.astype(int)) > 0).sum() == pytest.approx(0.49, rel=0.12)


def test_a_wave_runs_back_along_a_centipede_of_several_bodies(client, world):
    creature = centipede(world, speed=0.4)
    done = walk(world, creature, flat(client, None), hold(1), 4)
    assert len(creature.bodies) > 1 and done.slide < 0.001
    left = done.is_down[60:, ::2]
    cycle = round(60 * 0.282 / 0.4)  # steps
    for pair in range(14):
        matches = [
            (left[:-cycle, pair] == left[lag : lag - cycle, pair + 1]).mean()
            for lag in range(cycle)
        ]
        assert np.argmax(matches) / cycle == pytest.approx(0.2, abs=0.05)


def test_the_feet_settle_beside_a_body_that_stops(client, world):
    floor, creature = flat(client, None), lizard(world)
    standing = creature.feet - creature.pose.position
    assert standing[0, 1] > 0.2 and standing[1, 1] < -0.2  # left, and then right
    walk(world, creature, floor, hold(1), 1.13)
    done = walk(world, creature, floor, hold(0), 3)
    assert done.is_down[120:].all() and np.ptp(done.feet[120:], axis=0).max() < 1e-6
    assert creature.feet - creature.pose.position == pytest.approx(standing, abs=0.03)


@pytest.mark.parametrize("animal", [lizard, centipede])
def test_legs_are_real_links_with_limited_joints_that_physics_leaves_alone(client, world, animal):
    p.setGravity(0, 0, -9.8, client)
    ground = grounds.hills(client, np.random.default_rng(0))
    creature = animal(world, ground=ground)
    creature.command = sb.Command(1, 0.5)
    for _ in range(60):
        creature.update(1 / 60, look=False)
        step(client, 2)
        angles = [p.getJointState(*joint, client)[0] for joint in hinges(client, creature)]
        swing, lift, knee = np.degrees(angles).reshape(-1, 3).T
        assert abs(swing).max() < 70.001 and abs(lift).max() < 85.001
        assert knee.min() > 9.999 and knee.max() < 150.001
    probe = p.createCollisionShape(p.GEOM_SPHERE, 1e-4, physicsClientId=client)
    for sole in creature.feet:
        gaps = [
            spot[8]
            for body, link in hinges(client, creature)[2::3]
            for spot in p.getClosestPoints(
                -1, body, 1, -1, link, probe, -1, sole, physicsClientId=client
            )
        ]
        assert abs(min(gaps)) < 0.002


def test_a_camera_and_a_sight_see_the_legs(client, world):
    creature = lizard(world)
    eye = sb.Pose.look_at((-0.5, 0.01, 2), (-0.5, 0, 0))
    shins = {link for _, link in hinges(client, creature)[2::3]}
    assert shins <= set(sb.Camera(world, sb.Frustum(60, 60, 5), 200, 200).capture(eye).link.flat)
    targets = [sb.Link(creature.bodies[0], link) for link in shins]
    assert len(sb.Sight(world, sb.Cone(), targets, samples=16).scan(eye).seen) == 4


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_no_foot_or_knee_enters_a_wall_or_a_kerb(client, world, seed):
    p.resetSimulation(physicsClientId=client)
    rng, floor = np.random.default_rng(seed), [load(client, "plane.urdf")]
    walls = [box(client, (0, y, 0), (3, 0.1, 0.5)) for y in (-1.2, 1.2)]
    walls += [box(client, (x, 0, 0), (0.1, 2, 0.04)) for x in (-2.2, 2.2)]
    walls += [box(client, (1, rng.uniform(-0.5, 0.5), 0), (0.05, 0.05, 0.5))]
    commands = [sb.Command(rng.choice([1, 1, 1, -1]), rng.uniform(-1, 1)) for _ in range(9)]
    creature = lizard(world)
    done = walk(world, creature, floor, lambda one: commands[int(one.time)], 8, obstacles=walls)
    assert done.depth < 0.005
    assert np.linalg.norm(np.diff(done.feet[:, 0], axis=0), axis=1).sum() > 2


def test_without_ground_it_stands_on_the_floor_below_it(client, world):
    box(client, (0, 0, 0), (5, 5, 0.06)), box(client, (0, 0, 2), (5, 5, 0.1))
    assert lizard(world).feet[:, 2] == pytest.approx(0.06, abs=0.001)


@pytest.mark.parametrize("height", [0, 0.6])
def test_a_lizard_that_the_user_puts_elsewhere_stands_up_there(world, height):
    creature = creature_with(world, [sb.Legs(2, 0.35)])
    internal(creature).chain.reset(sb.Pose((5, 5, height)))
    creature.update(1 / 60)
    assert creature.pose.position == pytest.approx((5, 5, 0.175))
    assert creature.feet[:, [0, 2]] == pytest.approx(np.array([(4.5, 0)] * 2), abs=1e-3)


def test_planted_feet_rise_with_ground_that_moves(client, world):
    lift = box(client, (0, 0, -0.5), (5, 5, 0.5))
    creature = lizard(world, ground=[lift])
    start = creature.feet
    move(client, lift, (0, 0, -0.2))
    creature.update(1 / 60)
    assert creature.feet == pytest.approx(start + np.array([0, 0, 0.3]), abs=0.001)


def creature_with(world, limbs, z=0.1, **options):
    body = sb.PosedBody(world, sb.Chain(head=sb.Pose((0, 0, z))), limbs=limbs)
    return sb.Creature(body, sb.Sight(world, sb.Cone(), []), None, **options)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: creature_with(w, [sb.Legs(13, 0.3)]), r"link=13.*to 12, the last link"),
        (lambda w: creature_with(w, [sb.Fins(13, 0.3)]), r"link=13.*to 12, the last link"),
        (
            lambda w: creature_with(w, [sb.Legs(2, 0.1)]),
            r"legs on link 2.*at least 0.121 m.*too short",
        ),
        (lambda w: creature_with(w, [sb.Legs(2, 0.3), sb.Fins(2, 0.3)]), "no other limbs"),
        (lambda w: creature_with(w, sb.Legs(2, 0.3)), "a list of Legs and Fins"),
        (lambda w: sb.DynamicBody(w, sb.Chain(), limbs=[sb.Legs(2, 0.3)]), "a body with mass"),
        (lambda w: sb.CrawlingBody(w, sb.Chain(), limbs=[sb.Fins(2, 0.3)]), "a body with mass"),
        (lambda w: sb.Legs(-1, 0.3), "link"),
        (lambda w: sb.Fins(1, math.nan), "length"),
    ],
)
def test_bad_limbs_name_their_cause_and_add_no_body(client, world, call, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        call(world)
    assert p.getNumBodies(client) == 0


def test_legs_in_the_air_or_on_a_swimmer_are_refused(world):
    with pytest.raises(sb.InvalidValueError, match="too short to reach the ground"):
        creature_with(world, [sb.Legs(2, 0.3)], z=1)
    with pytest.raises(sb.InvalidValueError, match=r"swims.*legs"):
        creature_with(world, [sb.Legs(2, 0.3)], swims=True)
