"""A creature keeps out of its own body, and out of other creatures'."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from sightbullet.chain import capsules
from tests.helpers import contract, long_snakes
from tests.helpers.driving import set_physics
from tests.helpers.shapes import box, load, step
from tests.helpers.solidity import depth_between, depth_in_itself


def snake(world, links=30, head=(0, 0, 0.1), yaw=0, motion="retrace", body=sb.PosedBody, **options):
    chain = sb.Chain(links, 0.2, 40, sb.Pose.from_yaw(head, yaw), motion, radius=0.08)
    return sb.Creature(body(world, chain), sb.Sight(world, sb.Cone(), []), None, **options)


@given(st.integers(0, 2**32), st.booleans())
def test_capsule_depths_are_those_of_spheres_along_the_links(seed, is_flat):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(2, 25, 3)) * (1, 1, not is_flat)
    one, other = (0.2 * steps / np.linalg.norm(steps, axis=2, keepdims=True)).cumsum(1)
    radii = rng.uniform(0.04, 0.08, 25)
    for overlaps, depth in (
        (capsules.self_overlaps(one, radii, 0.0), depth_in_itself(one, radii)),
        (
            capsules.overlaps_between(one, radii, other, radii),
            depth_between(one, radii, other, radii),
        ),
    ):
        # The spheres are 25 mm apart, so they can miss the closest points by about that much.
        assert -1e-6 < overlaps[:, capsules.DEPTH].max(initial=0) - max(depth, 0) < 0.02


@settings(max_examples=12)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1 / 120, 0.25]),
    st.sampled_from(["trail", "retrace", "classic"]),
    st.booleans(),
)
def test_no_steering_drives_a_posed_creature_into_itself(client, world, seed, dt, motion, swims):
    p.resetSimulation(physicsClientId=client)
    rng, creature = (
        np.random.default_rng(seed),
        snake(world, 40, motion=motion, swims=swims, slithers=True),
    )
    depths = []
    for turn in (1, 1, *rng.choice([1, 0.7, -1], 4)):
        creature.command = sb.Command(
            rng.choice([1, 1, -1]) if depths else 1, turn, rng.normal(0, 0.02)
        )
        for _ in range(math.ceil(1.5 / dt)):
            creature.update(dt, look=False)
            depths.append(depth_in_itself(creature.positions, 0.08))
    assert -0.1 < max(depths) < 0.002


@pytest.mark.parametrize("body", [sb.DynamicBody, sb.CrawlingBody])
def test_a_body_with_mass_collides_with_itself(client, world, body):
    set_physics(client)
    load(client, "plane.urdf")
    chain = sb.Chain(30, 0.2, 60, sb.Pose((0, 0, 0.1)), radius=0.08)
    made, depths = body(world, chain), []
    for tick in range(4 * 480):
        made.drive(1, 1 if body is sb.CrawlingBody else 4)
        if body is sb.DynamicBody:  # Curl the tail up too, or it would only trail inside the turn.
            p.setJointMotorControlArray(
                made.bodies[0],
                range(3, 33),
                p.POSITION_CONTROL,
                [-0.3] * 30,
                forces=[3] * 30,
                physicsClientId=client,
            )
        step(client)
        if tick % 16 == 0:
            depths.append(depth_in_itself(made.positions, 0.08))
    assert -0.01 < max(depths) < 0.005


def test_thick_links_of_a_body_with_mass_do_not_push_their_neighbours(client, world):
    set_physics(client)
    made = sb.DynamicBody(world, sb.Chain(12, 0.1, head=sb.Pose((0, 0, 0.2)), radius=0.15))
    for _ in range(480):
        made.drive(1, 1)
        step(client)
    assert np.abs(made.angles).max() < 0.3  # The turn needs about 0.1 at each joint.
    assert p.getContactPoints(physicsClientId=client) == ()


def test_posed_creatures_keep_out_of_each_other_without_asking_the_engine(world, monkeypatch):
    one, other = snake(world, 40), snake(world, 40, (1, 3, 0.1), math.pi / 2)
    monkeypatch.delattr(p, "getClosestPoints")
    one.command, depths = sb.Command(1, -0.2), []
    for _ in range(180):
        one.update(1 / 60, look=False)
        depths.append(depth_between(one.positions, 0.08, other.positions, 0.08))
    assert -0.005 < max(depths) < 0.002


@pytest.mark.parametrize("seed", range(6))
def test_two_slithering_snakes_keep_out_of_each_other(world, seed):
    rng = np.random.default_rng(seed)
    options = {"slithers": True, "bounds": (-3.5, -1.2, 0, 1, 1.2, 1)}
    pair = [snake(world, 14, (0, y, 0.1), **options) for y in (-0.3, 0.3)]
    for tick in range(600):
        for creature in pair:
            if tick % 40 == 0:
                creature.command = sb.Command(1, rng.uniform(-1, 1))
            creature.update(1 / 60, look=False)
        assert depth_between(pair[0].positions, 0.08, pair[1].positions, 0.08) < 0.002


def drive_to(creature, navigator, goal, seconds):
    """Returns the throttles that the navigator asked for, and whether the body ever stopped it."""
    throttles, was_blocked = [], False
    while math.dist(creature.pose.position[:2], goal) > 0.3:
        navigator.links = creature.positions
        creature.command = navigator.toward(goal, creature.pose, creature.time)
        creature.update(1 / 60, look=False)
        throttles.append(creature.command.throttle)
        was_blocked |= creature.blocked
        assert creature.time < seconds
    return throttles, was_blocked


def test_a_navigator_goes_round_its_body_to_a_goal_on_the_other_side(world):
    creature = snake(world, 60)
    navigator = sb.Navigator(sb.FreeSpace(world, [], (-14, -6, 0, 6, 6, 1)), creature.handling)
    drive_to(creature, navigator, (-1, 1), 5)
    _, was_blocked = drive_to(creature, navigator, (-3, -1), 15)
    assert not was_blocked and depth_in_itself(creature.positions, 0.08) < 0


def test_a_navigator_backs_out_when_its_body_has_boxed_it_in(world):
    creature = snake(world, 60)
    navigator = sb.Navigator(sb.FreeSpace(world, [], (-14, -6, 0, 6, 6, 1)), creature.handling)
    for tick in range(300):  # a spiral inward, with the navigator looking on
        navigator.toward((5, 5), creature.pose, creature.time)
        creature.command = sb.Command(1, min(0.45 + tick / 300, 1))
        creature.update(1 / 60, look=False)
    assert creature.blocked
    throttles, _ = drive_to(creature, navigator, (5, 5), 25)
    assert min(throttles) < 0


def drag_a_curl_past_a_post(client, world, link):
    """Returns how far the head gets, when a post stands just outside a link of a curled tail."""
    creature = snake(world, 8, motion="trail", turn_rate_deg=3000)
    creature.command = sb.Command(1, 1)
    creature.update(2)
    center, front, rear = creature.positions.mean(0), *creature.positions[link - 1 : link + 1]
    middle = (front + rear) / 2
    post = middle + 0.11 * (middle - center) / np.linalg.norm(middle - center)
    box(client, post, (0.01, 0.01, 1))
    start, creature.command = creature.pose.position, sb.Command(1)
    creature.update(1)
    return math.dist(start, creature.pose.position)


@pytest.mark.parametrize("link", range(4, 9))
def test_a_curled_tail_that_hooks_on_a_post_comes_free(client, world, link):
    assert drag_a_curl_past_a_post(client, world, link) > 1.8


@pytest.mark.parametrize("seed", [2, 3, 30])  # 2 starts with its tail against a wall
def test_a_long_snake_hunts_in_a_small_room(seed):
    outcome, depth, blocked_share = long_snakes.hunt(seed, 45)
    assert depth < 0.005 and outcome.penetration < contract.MOST_PENETRATION
    assert outcome.least_travel > contract.STUCK_METRES and outcome.catches > 5
    assert blocked_share < 0.1
