"""Inverse kinematics for a chain, by damped least squares (Levenberg-Marquardt).

A joint's bend is held as a point in the unit disc, whose rim is the joint's limit.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from sightbullet.chain.rule import BEND, PITCH, SPACING, swing
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, cross, dot, frame_at, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar

_MOST_STEPS = 200
_PATIENCE, _HEADWAY = 12, 0.98  # it gives up if so many steps do not shrink the error to this share


class Residuals(NamedTuple):
    """Each row asks that a point on a link move along a direction, whose length is its weight."""

    links: Ints  # counted from 1, as rows of the frames
    points: Floats
    directions: Floats
    errors: Floats  # the distance to move, times the weight


def joined(*parts: Residuals) -> Residuals:
    return Residuals(*map(np.concatenate, zip(*parts)))


def moving(frames: Floats, links: Ints, targets: Floats, weights: Floats) -> Residuals:
    """For some links' centres to go to `targets` (n, 3)."""
    points, directions = frames[links, :3], weights[:, None, None] * np.eye(3)
    errors = (targets - points) * weights[:, None]
    return Residuals(
        links.repeat(3), points.repeat(3, 0), directions.reshape(-1, 3), errors.ravel()
    )


class Posture(NamedTuple):
    bends: Floats  # (links, 2)
    frames: Floats
    wishes: Residuals
    error: float


class Arm:
    def __init__(self, frames: Floats, joints: Floats, twists: Floats) -> None:
        self._start, self._joints, self._twists = frames, joints, twists
        self.length = float(joints[:, SPACING].sum())

    def descend(self, bends: Floats, wishes_of: Callable[[Floats], Residuals]) -> Iterator[Posture]:
        """Postures from `bends` on, each better than the last, until there is no more to gain."""
        now, damping = self._posed(bends.copy(), wishes_of), 1e-3
        errors = [now.error]
        yield now
        while len(errors) < _MOST_STEPS and damping < 1e6 and now.error > 1e-6 * self.length:
            step = _step(now.frames, self._joints, now.bends, now.wishes, damping * self.length**2)
            trial = self._posed(now.bends + step, wishes_of)
            if trial.error < now.error:
                now, damping = trial, max(damping / 3, 1e-9)
                yield now
            else:
                damping *= 5
            errors.append(now.error)
            if len(errors) > _PATIENCE and now.error > _HEADWAY * errors[-_PATIENCE]:
                return

    def _posed(self, bends: Floats, wishes_of: Callable[[Floats], Residuals]) -> Posture:
        frames = self._start.copy()
        _pose(frames, self._joints, self._twists, bends)
        wishes = wishes_of(frames)
        return Posture(bends, frames, wishes, math.sqrt(wishes.errors @ wishes.errors))


def _step(
    frames: Floats, joints: Floats, bends: Floats, wishes: Residuals, damping: float
) -> Floats:
    jacobian, is_free = _jacobian(frames, joints, bends, wishes), (bends**2).sum(1) < 1 - 1e-9
    while True:
        rows = jacobian.reshape(len(jacobian), -1)
        pull = np.linalg.solve(rows @ rows.T + damping * np.eye(len(rows)), wishes.errors)
        step: Floats = (pull @ rows).reshape(-1, 2)
        # A joint that is pulled against its limit can only move along it.
        (held,) = (~is_free & ((step * bends).sum(1) > 0)).nonzero()
        if not len(held):
            return step
        jacobian[:, held] -= (jacobian[:, held] * bends[held]).sum(2, keepdims=True) * bends[held]
        is_free[held] = True


@kernel
def _pose(frames: Floats, joints: Floats, twists: Floats, bends: Floats) -> None:
    """Forward kinematics, after bringing `bends` within the limits."""
    position, orientation = frame_at(frames, 0)
    for link in range(len(joints)):
        size = max(math.hypot(bends[link, 0], bends[link, 1]), 1.0)
        bends[link, 0], bends[link, 1] = bends[link, 0] / size, bends[link, 1] / size
        bend = swing(bends[link, 0] * joints[link, BEND], bends[link, 1] * joints[link, PITCH])
        twist = vectors.from_axis_angle((1.0, 0.0, 0.0), twists[link])
        orientation = vectors.multiply(orientation, vectors.multiply(bend, twist))
        position = add_scaled(position, vectors.forward(orientation), -joints[link, SPACING])
        vectors.put_frame(frames, link + 1, (position, orientation))


@kernel
def _jacobian(frames: Floats, joints: Floats, bends: Floats, wishes: Residuals) -> Floats:
    """(wishes, links, 2): how fast each is met by each of a joint's two coordinates."""
    jacobian = np.zeros((len(wishes.links), len(joints), 2))
    for link in range(len(joints)):
        pivot, orientation = frame_at(frames, link)
        most_yaw, most_pitch = joints[link, BEND], joints[link, PITCH]
        rotation = 0.0, -bends[link, 1] * most_pitch, bends[link, 0] * most_yaw
        for column, change in enumerate(((0.0, 0.0, most_yaw), (0.0, -most_pitch, 0.0))):
            spin = vectors.rotate(orientation, _angular_velocity(rotation, change))
            for row in range(len(wishes.links)):
                if link < wishes.links[row]:
                    velocity = cross(spin, vectors.minus(vec_at(wishes.points, row, 0), pivot))
                    jacobian[row, link, column] = dot(velocity, vec_at(wishes.directions, row, 0))
    return jacobian


@scalar
def _angular_velocity(rotation: Vec, change: Vec) -> Vec:
    """For a change in a rotation vector: the left Jacobian of SO(3)."""
    angle, once = max(vectors.norm(rotation), 1e-4), cross(rotation, change)
    first = add_scaled(change, once, (1 - math.cos(angle)) / angle**2)
    return add_scaled(first, cross(rotation, once), (angle - math.sin(angle)) / angle**3)
