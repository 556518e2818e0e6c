"""`reach` with a direction and a space, and a URDF posed from the result."""

import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sightbullet as sb
from tests.helpers import holes
from tests.helpers.shapes import Shape


def space_of(world, slabs, level=False):
    return sb.FreeSpace(world, [one.build(world.client_id) for one in slabs], holes.BOUNDS, level)


@given(st.integers(0, 999))
@settings(max_examples=10)
def test_it_meets_the_tip_and_direction_of_any_pose(seed):
    assert all(holes.in_the_open(seed, 5))


@pytest.mark.parametrize("seed", range(2))
def test_it_threads_a_hole_without_touching(seed):
    reached, gaps, _ = np.transpose(holes.through_a_hole(seed, 5, spare=0.02))
    assert reached.all() and gaps.min() > 0


def test_a_goal_behind_a_closed_wall_gives_the_nearest_clear_pose(world):
    slabs, arm = [Shape("box", (0.025, 3, 3), (-1.75, 0, 0))], holes.arm()
    arm.reset(sb.Pose((-0.6, 0, 0)))  # it starts through the wall
    left = arm.reach((-1.85, 0.2, 0), space=space_of(world, slabs))
    assert holes.gap(slabs, arm.positions) > 0
    assert 0.125 + holes.RADIUS < left < 0.23


def test_with_no_clear_pose_it_raises_and_stays(world):
    arm = holes.arm()
    space = space_of(world, [Shape("box", (0.025, 3, 3), (-0.1, 0, 0))])
    with pytest.raises(sb.InvalidValueError, match="clear"):
        arm.reach((-1, 0.5, 0), space=space)
    assert not arm.bends.any()


@pytest.mark.parametrize("aims", [False, True])
def test_a_goal_that_moves_smoothly_moves_it_smoothly(aims):
    arm, poses = holes.arm(), []
    for angle in np.linspace(0, 2 * math.tau, 400):
        y, z = 0.5 * math.cos(angle), 0.5 * math.sin(angle)
        assert arm.reach((-1.3, y, z), (-1, y, z) if aims else None) < 0.001
        poses.append(arm.positions)
    assert np.linalg.norm(np.diff(poses, axis=0), axis=2).max() < 0.04  # the goal moves 0.016


def test_a_floor_plan_and_a_direction_of_no_length_are_refused(world):
    with pytest.raises(sb.InvalidValueError, match=r"level=False.*floor plan"):
        holes.arm().reach((-1, 0, 0), space=space_of(world, [], level=True))
    with pytest.raises(sb.InvalidValueError, match="direction"):
        holes.arm().reach((-1, 0, 0), (0, 0, 0))


@given(st.integers(0, 999))
@settings(max_examples=10)
def test_universal_angles_give_the_chain_by_the_engines_own_rotations(seed):
    (pose,), arm = holes.random_poses(np.random.default_rng(seed), 1), holes.arm()
    arm.reach(pose[-1], pose[-1] - pose[-2])
    frame = (0, 0, 0), (0, 0, 0, 1)
    for (yaw, pitch), position in zip(arm.universal_angles, arm.positions[1:], strict=True):
        frame = p.multiplyTransforms(*frame, (0, 0, 0), p.getQuaternionFromEuler((0, -pitch, yaw)))
        frame = p.multiplyTransforms(*frame, (-holes.SPACING, 0, 0), (0, 0, 0, 1))
        assert frame[0] == pytest.approx(position, abs=1e-5)
