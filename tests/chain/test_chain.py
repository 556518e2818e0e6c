import math
import pickle

import numpy as np
import pybullet as p
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers.reference import planar_follow
from tests.helpers.shapes import matrix, random_turn

MOTIONS = ("classic", "trail", "retrace")
L = 0.25


def on_circle(radius, travelled):
    angle = travelled / radius
    at = radius * math.cos(angle), radius * math.sin(angle), 0
    return sb.Pose.from_yaw(at, angle + math.pi / 2)


def circled(radius, step, length, **options):
    chain = sb.Chain(spacing=L, head=on_circle(radius, 0), **options)
    for travelled in np.arange(step, length, step):
        chain.follow(on_circle(radius, travelled))
    return chain


def test_the_worked_example():
    chain = sb.Chain(1, 1, 30, sb.Pose.from_yaw((0, 1, 0), -math.pi / 2), "classic")
    assert chain.positions[1] == pytest.approx((0, 2, 0))
    chain.follow(sb.Pose((0, 0, 0)))
    assert chain.positions[1] == pytest.approx((-math.sqrt(3) / 2, 0.5, 0))
    assert np.degrees(chain.joint_angles[0]) == pytest.approx((-30, 0, 0))
    assert np.degrees(chain.bends) == pytest.approx([30])


def test_classic_is_the_planar_rule_over_a_long_walk():
    rng, chain = np.random.default_rng(0), sb.Chain(8, L, 30, motion="classic")
    links, (x, y, yaw) = [(-k * L, 0, 0) for k in range(9)], (0, 0, 0)
    for i in range(6000):
        yaw += rng.normal(0.02, 0.15)
        step = rng.uniform(0, 0.1) * (-1 if i % 500 > 440 else 1)
        x, y = x + step * math.cos(yaw), y + step * math.sin(yaw)
        links = planar_follow(links, (x, y, yaw), L, math.radians(30))
        chain.follow(sb.Pose.from_yaw((x, y, 0), yaw))
        assert np.abs(chain.positions - np.multiply(links, (1, 1, 0))).max() < 1e-9
    assert yaw > 10 * math.tau


@pytest.mark.parametrize("step", [0.01, 0.1, 0.27, 0.5])
@pytest.mark.parametrize("motion", ["trail", "retrace"])
def test_links_settle_on_their_circles(motion, step):
    chain = circled(1.5, step * L, 10, links=12, max_bend_deg=60, motion=motion)
    expected = np.sqrt(1.5**2 - np.arange(13) * L * L * (motion == "trail"))
    assert np.linalg.norm(chain.positions, axis=1) == pytest.approx(expected, abs=0.02 * L)


def test_a_dragged_link_follows_the_tractrix():
    chain = sb.Chain(1, 1, 180, sb.Pose.from_yaw((0, 0, 0), 2))
    chain.follow(sb.Pose((1.7, 0, 0)))
    assert math.tan(chain.bends[0] / 2) == pytest.approx(math.tan(1) * math.exp(-1.7))


def test_a_chain_at_its_limit_coils_at_its_turning_radius():
    chain = circled(0.3, 0.01, 12, links=4, max_bend_deg=30)
    assert np.degrees(chain.bends) == pytest.approx([30] * 4)
    x, y, _ = chain.positions.T
    a, b, c = np.linalg.lstsq(np.c_[2 * x, 2 * y, np.ones(5)], x * x + y * y, rcond=None)[0]
    assert math.sqrt(c + a * a + b * b) == pytest.approx(L / (2 * math.sin(math.radians(15))))
    assert chain.turning_radius == pytest.approx(math.sqrt(c + a * a + b * b))
    assert sb.Chain(max_bend_deg=0).turning_radius == math.inf


def test_nothing_jumps_as_the_head_spins_past_half_a_turn():
    chain = sb.Chain(3, L, 30)
    for yaw in np.radians(np.arange(0, 720, 3)):
        before = chain.positions[1]
        chain.follow(sb.Pose.from_yaw((0, 0, 0), math.remainder(yaw, math.tau)))
        assert np.linalg.norm(chain.positions[1] - before) < 0.06 * L


@pytest.mark.parametrize("motion", MOTIONS)
def test_a_vertical_loop_flips_no_frame(motion):
    chain = sb.Chain(6, L, 40, motion=motion)
    for angle in np.linspace(0, 2 * math.tau, 721):
        turn = 0, -math.sin(angle / 2), 0, math.cos(angle / 2)
        chain.follow(sb.Pose((math.sin(angle), 0, 1 - math.cos(angle)), turn))
        lefts = [matrix(q)[:, 1] for q in chain.orientations]
        assert np.abs(np.subtract(lefts, (0, 1, 0))).max() < 1e-9
    assert (chain.joint_angles[:, 1] < -0.1).all()


def test_a_head_on_top_of_its_link_keeps_the_chain_straight():
    chain = sb.Chain(3, 1, 30, motion="classic")
    chain.follow(sb.Pose((-1, 0, 0)))
    assert chain.positions[:, 0] == pytest.approx([-1, -2, -3, -4])


def test_an_exactly_reversed_link_stays_on_its_side():
    chain = sb.Chain(1, 1, 30, motion="classic")
    chain.follow(sb.Pose.from_yaw((0, 0, 0), 0.3))
    chain.follow(sb.Pose.from_yaw(chain.positions[1] - (math.cos(0.3), math.sin(0.3), 0), 0.3))
    assert math.degrees(chain.joint_angles[0, 0]) == pytest.approx(-30)


def test_a_retracing_chain_backs_along_its_own_path():
    chain = circled(1, 0.02, 8, links=8, max_bend_deg=40, motion="retrace")
    for travelled in np.arange(7.98, 5, -0.02):
        chain.follow(on_circle(1, travelled))
        assert np.linalg.norm(chain.positions, axis=1) == pytest.approx([1] * 9, abs=0.002)


def test_a_retracing_chain_keeps_a_bounded_past():
    sizes = [len(pickle.dumps(circled(1, 0.1, far, links=3, motion="retrace"))) for far in (9, 60)]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("motion", ["trail", "retrace"])
def test_a_teleport_ends_straight_and_a_reset_starts_straight(motion):
    chain = sb.Chain(4, L, 30, sb.Pose.from_yaw((0, 0, 0), 0.01), motion)
    chain.follow(sb.Pose((1e7, 0, 0)))
    assert chain.positions[-1] == pytest.approx((1e7 - 1, 0, 0), abs=1e-3, rel=0)
    saved = chain.copy()
    chain.reset(sb.Pose.from_yaw((0, 0, 1), math.pi / 2))
    assert chain.positions[-1] == pytest.approx((0, -1, 1))
    assert saved.head.position == (1e7, 0, 0)


def test_roll_lags_by_the_twist_limit():
    chain = sb.Chain(4, L, 30, max_twist_deg=20)
    chain.follow(sb.Pose((0, 0, 0), p.getQuaternionFromEuler((math.radians(50), 0, 0))))
    assert np.degrees(chain.joint_angles[:, 2]) == pytest.approx([-20, -20, -10, 0], abs=1e-6)


def test_a_chain_that_cannot_pitch_still_turns():
    chain = sb.Chain(1, L, 30, max_pitch_deg=0)
    chain.follow(sb.Pose.look_at((0, 0, 0), (1, 2, 0.1)))
    assert np.degrees(chain.joint_angles[0]) == pytest.approx((-30, 0, 0))


# Round numbers make the singular cases: coincident, vertical, exactly reversed.
coordinates = st.sampled_from([0, L, -L, 2 * L]) | st.floats(-1, 1)
parts = st.sampled_from([0, 1, -1]) | st.floats(-1, 1)
turns = st.tuples(*[parts] * 4).filter(lambda q: math.hypot(*q) > 0.1)
poses = st.builds(sb.Pose, st.tuples(*[coordinates] * 3), turns)
angles = st.sampled_from([0, 30, 90, 180]) | st.floats(0, 180)
designs = st.fixed_dictionaries(
    {
        "links": st.just(3),
        "spacing": st.just(L) | st.lists(st.floats(0.2, 0.6), min_size=3, max_size=3),
        "max_bend_deg": angles | st.lists(angles, min_size=3, max_size=3),
        "max_pitch_deg": st.none() | angles,
        "max_twist_deg": angles,
    }
)
walks = st.lists(poses, min_size=1, max_size=4)


@settings(max_examples=200)
@given(designs, st.sampled_from(MOTIONS), walks)
def test_spacing_limit_and_facing_always_hold(design, motion, walk):
    chain = sb.Chain(**design, motion=motion)
    bend, pitch = np.radians(design["max_bend_deg"]), design["max_pitch_deg"]
    pitch = bend if pitch is None else math.radians(pitch)
    for head in walk:
        chain.follow(head)
        frames = np.array([matrix(q) for q in chain.orientations])
        rods = -np.diff(chain.positions, axis=0) / np.reshape(design["spacing"], (-1, 1))
        assert np.abs(rods - frames[1:, :, 0]).max() < 1e-9
        assert np.abs(np.linalg.norm(rods, axis=1) - 1).max() < 1e-9
        x, y, z = np.einsum("nij,ni->jn", frames[:-1], rods)
        angle, toward = np.arctan2(np.hypot(y, z), x), np.arctan2(z, y)
        assert chain.bends == pytest.approx(angle, abs=1e-9)
        across, up = angle * np.cos(toward) / (bend + 1e-9), angle * np.sin(toward) / (pitch + 1e-9)
        assert (np.hypot(across, up)[angle < 3.14] <= 1).all()
        twist = np.abs(chain.joint_angles[:, 2])[angle < 3.14]
        assert (twist <= math.radians(design["max_twist_deg"]) + 1e-9).all()


@settings(max_examples=200)
@given(designs, st.sampled_from(MOTIONS), walks, st.integers(0, 99))
@example({"links": 3, "max_pitch_deg": 90}, "retrace", [sb.Pose((0, 0, 0.5), (0.98, 0, 1, 0))], 0)
def test_moving_the_problem_moves_the_answer(design, motion, walk, seed):
    rng = np.random.default_rng(seed)
    shift, (*v, w) = rng.uniform(-3, 3, 3), random_turn(rng)

    def moved(pose):
        *u, s = pose.orientation
        turn = *(np.multiply(u, w) + np.multiply(v, s) + np.cross(v, u)), w * s - np.dot(v, u)
        return sb.Pose(matrix((*v, w)) @ pose.position + shift, turn)

    here = sb.Chain(**design, motion=motion)
    there = sb.Chain(**design, head=moved(here.head), motion=motion)
    for head in walk:
        here.follow(head)
        there.follow(moved(head))
    # A limit is tested by its cosine, which cannot tell angles under 2e-8 from none.
    slack = 1e-7 if np.min(design.get("max_bend_deg", 1)) < 1e-5 else 1e-9
    assert np.abs(here.positions @ matrix((*v, w)).T + shift - there.positions).max() < slack


@settings(max_examples=100)
@given(designs, st.sampled_from(MOTIONS), st.lists(st.tuples(poses, poses), max_size=3))
def test_a_batch_gives_each_chains_own_answer(design, motion, walk):
    chains = [sb.Chain(**design, motion=motion) for _ in range(2)]
    batch = sb.Chains(**design, heads=[chain.head for chain in chains], motion=motion)
    for heads in walk:
        batch.follow([h.position for h in heads], [np.multiply(h.orientation, 3) for h in heads])
        for chain, head in zip(chains, heads):
            chain.follow(head)
    assert np.abs(batch.positions - [chain.positions for chain in chains]).max() < 1e-9
    assert np.abs(batch.bends - [chain.bends for chain in chains]).max() < 1e-9


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sb.Chain(0), "links"),
        (lambda: sb.Chain(1001), "1 to 1000"),
        (lambda: sb.Chain(spacing=0), "spacing"),
        (lambda: sb.Chain(3, [1, 1]), "or 3 of them"),
        (lambda: sb.Chain(max_bend_deg=181), r"\[0, 180\]"),
        (lambda: sb.Chain(max_bend_deg=-1), "max_bend_deg"),
        (lambda: sb.Chain(radius=math.nan), "radius"),
        (lambda: sb.Chain(motion="slither"), "'trail' or 'retrace' or 'classic'"),
        (lambda: sb.Chain().follow((0, 0, 0)), "a Pose"),
        (lambda: sb.Chains(2, 1, 30, []), "at least one"),
        (
            lambda: sb.Chains(2, 1, 30, [sb.Chain().head]).follow([[math.nan] * 3], [[1] * 4]),
            "finite",
        ),
        (lambda: sb.Chains(2, 1, 30, [sb.Chain().head]).follow([[0] * 3], [[0] * 4]), "none zero"),
    ],
)
def test_bad_input_names_its_cause(call, words):
    with pytest.raises(sb.InvalidValueError, match=words):
        call()
