import math

import numpy as np
import pytest

import sightbullet as sb
from tests.helpers.solidity import depth_in_itself


def bent_pose(rng, links, spacing, bend, pitch):
    """Where the links are, with each joint bent at random within its ellipse."""
    axes, positions = np.eye(3), [np.zeros(3)]
    size, side = rng.uniform(size=links) ** rng.choice([0.1, 0.5]), rng.uniform(0, math.tau, links)
    side = side * rng.choice([0, 0.2, 1]) + rng.uniform(0, math.tau)  # arcs too, which are hardest
    for yaw, rise in zip(size * bend * np.cos(side), size * pitch * np.sin(side)):
        angle, cross = (
            math.hypot(yaw, rise),
            np.array([[0, -yaw, -rise], [yaw, 0, 0], [rise, 0, 0]]),
        )
        axes = axes @ (
            np.eye(3)
            + np.sinc(angle / np.pi) * cross
            + (1 - math.cos(angle)) / angle**2 * cross @ cross
        )
        positions.append(positions[-1] - axes[:, 0] * spacing)
    return positions


def reached(links, bend_deg, pitch_deg, count):
    rng, chain = (
        np.random.default_rng(links),
        sb.Chain(links, 0.2, bend_deg, max_pitch_deg=pitch_deg),
    )
    limits, gaps = np.radians([bend_deg, bend_deg if pitch_deg is None else pitch_deg]), []
    while len(gaps) < count:
        *_, goal = pose = bent_pose(rng, links, 0.2, *limits)
        if depth_in_itself(pose, chain.radii) > 0:
            continue
        gaps.append(chain.reach(goal))
        assert depth_in_itself(chain.positions, chain.radii) < 1e-6
        assert math.dist(chain.positions[-1], goal) == pytest.approx(gaps[-1], abs=1e-9)
        assert chain.head == sb.Pose((0, 0, 0))
        assert np.linalg.norm(np.diff(chain.positions, axis=0), axis=1) == pytest.approx(0.2)
        assert np.hypot(*(chain.joint_angles[:, :2] / (limits + 1e-9)).T).max() <= 1 + 1e-9
    return np.mean(np.less(gaps, 0.001))


@pytest.mark.parametrize("links", [4, 7, 12, 30])
@pytest.mark.parametrize(("bend", "pitch"), [(30, None), (60, None), (40, 10), (30, 0)])
def test_it_gets_within_a_millimetre_of_goals_that_it_can_reach(links, bend, pitch):
    assert reached(links, bend, pitch, 100) >= 0.99


def test_a_goal_out_of_reach_leaves_the_tip_as_near_as_it_gets():
    assert sb.Chain(4, 0.25).reach((-3, 0, 0)) == pytest.approx(2)
    assert sb.Chain(4, 0.25, 90).reach((-2, 2, 1)) == pytest.approx(2, abs=1e-4)
    assert sb.Chain(1, 1, 30).reach((0, 1, 0)) == pytest.approx(1)  # 60 degrees short


@pytest.mark.parametrize("links", [6, 12, 30])
def test_a_goal_that_moves_smoothly_makes_no_jump(links):
    chain = sb.Chain(links, 2 / links, 360 / links)
    goals = [(-1.2, 0.5 * math.cos(t), 0.5 * math.sin(2 * t)) for t in np.arange(0, 20, 0.01)]
    chain.reach(goals[0])
    for goal in goals:
        before = chain.positions
        assert chain.reach(goal) < 0.001
        assert np.linalg.norm(chain.positions - before, axis=1).max() < 0.05


@pytest.mark.parametrize("pitch_deg", [None, 0])
def test_an_arm_whose_goal_winds_round_its_base_stays_out_of_itself(pitch_deg):
    arm = sb.Chain(30, 0.1, 35, radius=0.04, max_pitch_deg=pitch_deg)
    for turn in np.linspace(0, 1.5 * math.tau, 100):
        size = 2.9 - 0.27 * turn
        assert arm.reach((-size * math.cos(turn), size * math.sin(turn), 0)) < 0.001
        assert depth_in_itself(arm.positions, 0.04) < 1e-6


def test_a_tip_stops_at_the_surface_of_the_arms_own_head():
    arm = sb.Chain(16, 0.1, 40, radius=0.04)
    assert 0.08 <= arm.reach((0, 0, 0)) < 0.09


def test_links_thicker_than_their_spacing_still_bend():
    assert sb.Chain(20, 0.05, 15, radius=0.1).reach((-0.5, 0.6, 0)) < 0.001


def test_a_retracing_chain_follows_on_from_where_it_reached():
    chain = sb.Chain(motion="retrace")
    chain.reach((-2, 1, 0.5))
    before = chain.positions
    chain.follow(sb.Pose((0.001, 0, 0)))
    assert np.abs(chain.positions - before).max() < 0.002
