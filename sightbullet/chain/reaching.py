"""Inverse kinematics for a chain, by damped least squares (Levenberg-Marquardt).

A joint's bend is held as a point in the unit disc, whose rim is the joint's limit.
"""

import math
from collections.abc import Iterator

import numpy as np

from sightbullet.chain.rule import BEND, PITCH, SPACING, swing
from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.vectors import Floats, Vec, along, cross, dot, frame_at, minus, vec_at

_ARRIVED = 1e-6  # of the chain's length
_WORTH_A_JUMP = 1e-4  # of its length: a fresh start has to get this much nearer
_MOST_STEPS = 200
_RESTARTS = 24


def reach(frames: Floats, joints: Floats, angles: Floats, goal: Vec) -> tuple[Floats, float]:
    """New frames, and the gap left. It starts afresh only if it cannot get there from `angles`."""
    length, twists = float(joints[:, SPACING].sum()), angles[:, 2].copy()
    present = angles[:, :2] / np.maximum(joints[:, [BEND, PITCH]], 1e-12)
    best, gap = _descend(frames, joints, twists, np.ascontiguousarray(present), goal, length)
    nearest_possible = max(math.dist(goal, frames[0, :3]) - length, 0.0)
    for start in _fresh_starts(len(joints)):
        if gap <= nearest_possible + _WORTH_A_JUMP * length:
            break
        found, new_gap = _descend(frames, joints, twists, start, goal, length)
        if new_gap < gap - _WORTH_A_JUMP * length / 2:
            best, gap = found, new_gap
    return best, gap


def _fresh_starts(links: int) -> Iterator[Floats]:
    """Arcs and spirals to every side, the gentlest first."""
    for index in range(_RESTARTS):
        side = 2.4 * index + (index % 3) * math.pi * np.arange(links) / links
        yield np.stack([np.cos(side), np.sin(side)], axis=1) * (index + 1) / _RESTARTS


@kernel
def _descend(
    start: Floats, joints: Floats, twists: Floats, bends: Floats, goal: Vec, length: float
) -> tuple[Floats, float]:
    frames, trial_frames, trial = start.copy(), start.copy(), bends.copy()
    jacobian, damping = np.empty((len(joints), 6)), 1e-3
    error = minus(goal, _pose(frames, joints, twists, bends))
    for _ in range(_MOST_STEPS):
        gap = vectors.norm(error)
        if gap < _ARRIVED * length or damping > 1e6:
            break
        _fill_jacobian(jacobian, frames, joints, bends)
        pull = _solve(jacobian, error, damping * length * length)
        # A joint that is pulled against its limit can only move along it.
        for _ in range(3):
            _hold_at_limits(jacobian, bends, pull)
            pull = _solve(jacobian, error, damping * length * length)
        for link in range(len(joints)):
            trial[link, 0] = bends[link, 0] + dot(vec_at(jacobian, link, 0), pull)
            trial[link, 1] = bends[link, 1] + dot(vec_at(jacobian, link, 3), pull)
        trial_error = minus(goal, _pose(trial_frames, joints, twists, trial))
        if vectors.norm(trial_error) < gap - 1e-12 * length:
            frames, trial_frames, bends, trial = trial_frames, frames, trial, bends
            error, damping = trial_error, max(damping / 3, 1e-9)
        else:
            damping *= 5
    return frames, vectors.norm(error)


@scalar
def _pose(frames: Floats, joints: Floats, twists: Floats, bends: Floats) -> Vec:
    """Forward kinematics, after bringing `bends` within the limits. Returns the tip."""
    position, orientation = frame_at(frames, 0)
    for link in range(len(joints)):
        size = max(math.hypot(bends[link, 0], bends[link, 1]), 1.0)
        bends[link, 0], bends[link, 1] = bends[link, 0] / size, bends[link, 1] / size
        bend = swing(bends[link, 0] * joints[link, BEND], bends[link, 1] * joints[link, PITCH])
        twist = vectors.about((1.0, 0.0, 0.0), twists[link])
        orientation = vectors.multiply(orientation, vectors.multiply(bend, twist))
        position = along(position, vectors.forward(orientation), -joints[link, SPACING])
        vectors.put_frame(frames, link + 1, (position, orientation))
    return position


@scalar
def _fill_jacobian(jacobian: Floats, frames: Floats, joints: Floats, bends: Floats) -> None:
    """A row holds the tip's velocity for each of a joint's two coordinates."""
    tip = vec_at(frames, len(joints), 0)
    for link in range(len(joints)):
        pivot, orientation = frame_at(frames, link)
        most_yaw, most_pitch = joints[link, BEND], joints[link, PITCH]
        rotation = 0.0, -bends[link, 1] * most_pitch, bends[link, 0] * most_yaw
        for column, change in ((0, (0.0, 0.0, most_yaw)), (3, (0.0, -most_pitch, 0.0))):
            spin = vectors.rotate(orientation, _angular_velocity(rotation, change))
            vectors.put_vec(jacobian, link, column, cross(spin, minus(tip, pivot)))


@scalar
def _angular_velocity(rotation: Vec, change: Vec) -> Vec:
    """For a change in a rotation vector: the left Jacobian of SO(3)."""
    angle, once = max(vectors.norm(rotation), 1e-4), cross(rotation, change)
    first = along(change, once, (1 - math.cos(angle)) / angle**2)
    return along(first, cross(rotation, once), (angle - math.sin(angle)) / angle**3)


@scalar
def _hold_at_limits(jacobian: Floats, bends: Floats, pull: Vec) -> None:
    for link in range(len(bends)):
        u, v = bends[link, 0], bends[link, 1]
        by_u, by_v = vec_at(jacobian, link, 0), vec_at(jacobian, link, 3)
        outward = along(vectors.scaled(by_u, u), by_v, v)
        if u * u + v * v > 1 - 1e-9 and dot(outward, pull) > 0:
            vectors.put_vec(jacobian, link, 0, along(by_u, outward, -u))
            vectors.put_vec(jacobian, link, 3, along(by_v, outward, -v))


@scalar
def _solve(jacobian: Floats, error: Vec, damping: float) -> Vec:
    """Solves (J J' + damping I) x = error."""
    a, b, c = (damping, 0.0, 0.0), (0.0, damping, 0.0), (0.0, 0.0, damping)
    for link in range(len(jacobian)):
        for column in (0, 3):
            v = vec_at(jacobian, link, column)
            a, b, c = along(a, v, v[0]), along(b, v, v[1]), along(c, v, v[2])
    return vectors.solve(a, b, c, error)
