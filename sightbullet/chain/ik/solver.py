"""Inverse kinematics for a chain, by damped least squares (Levenberg-Marquardt).

The unknowns are the `bends` (links, 2): each joint's yaw and pitch, divided by their limits. Each
row is therefore a point in the unit disc, and the rim of the disc is the joint's limit.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sightbullet.chain.rule import MAX_BEND, MAX_PITCH, SPACING, swing_rotation
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, cross, dot, frame_at, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar

_MAX_ITERATIONS = 200  # bounds the time for one run of the solver
_ERROR_TOLERANCE_IN_ARM_LENGTHS = 1e-6  # The solver stops once the error is this small.
# The solver has stalled, and gives up, if 12 iterations leave more than 98% of the error.
_STALL_WINDOW_ITERATIONS = 12
_STALLED_NEW_TO_OLD_ERROR_RATIO = 0.98
# The time for a step grows with the cube of the number of residuals. So a long arm is divided into
# this many stretches, and each stretch gets at most one residual of each kind.
MAX_STRETCHES = 24

# The damping is in squared arm lengths. More damping gives shorter and safer steps.
_INITIAL_DAMPING = 1e-3
_MIN_DAMPING = 1e-9  # keeps the linear system from becoming singular
_MAX_DAMPING = 1e6  # the solver gives up here, because its steps have become negligible
_SINGLE_STEP_DAMPING = 1e-5  # for `step_once`, which should cancel nearly all of a small error
_DAMPING_DIVISOR_ON_SUCCESS = 3  # A step succeeds if it lowers the error.
_DAMPING_MULTIPLIER_ON_FAILURE = 5


class Residuals(NamedTuple):
    """The terms of a least-squares problem. Each term asks a point on a link to move.

    A term covers motion along one direction only, so a target position takes three terms.
    """

    links: Ints  # (n,): which link the point is on, counting the head as 0
    base_links: Ints  # (n,): the link relative to which the point moves; 0 is the fixed head
    points: Floats  # (n, 3): where the point is now, in world coordinates
    directions: Floats  # (n, 3): the direction to move in, scaled by the term's weight
    errors: Floats  # (n,): the distance still to move, multiplied by the term's weight


# A function that evaluates the residuals for a chain's frames (links + 1, 7).
ResidualFunction = Callable[[Floats], Residuals]


def concatenate_residuals(*groups: Residuals) -> Residuals:
    """Join several sets of residuals into one least-squares problem."""
    return Residuals(*(np.concatenate(arrays) for arrays in zip(*groups)))


def position_residuals(frames: Floats, links: Ints, targets: Floats, weights: Floats) -> Residuals:
    """Return the x, y and z residuals that pull the given links to target positions (n, 3)."""
    centers = frames[links, :3]
    directions = weights[:, None, None] * np.eye(3)
    errors = (targets - centers) * weights[:, None]
    return Residuals(
        links.repeat(3),
        np.zeros(3 * len(links), np.int64),
        centers.repeat(3, 0),
        directions.reshape(-1, 3),
        errors.ravel(),
    )


def worst_in_each_stretch(links: Ints, errors: Floats, link_count: int) -> Ints:
    """Return the index of the largest error in each of `MAX_STRETCHES` equal parts of the arm."""
    if link_count <= MAX_STRETCHES or len(links) <= 1:
        return np.arange(len(links))
    largest_first = np.argsort(-errors)
    stretches = links[largest_first] * MAX_STRETCHES // (link_count + 1)
    _, first_indices = np.unique(stretches, return_index=True)
    return largest_first[first_indices]


def normalized_bends(joints: Floats, joint_angles: Floats) -> Floats:
    """Return the solver's unknowns (links, 2), given each joint's yaw, pitch and twist."""
    bends: Floats = joint_angles[:, :2] / np.maximum(joints[:, [MAX_BEND, MAX_PITCH]], 1e-12)
    return bends


class SolverIterate(NamedTuple):
    """One configuration of the arm that the solver has evaluated."""

    bends: Floats  # (links, 2): each joint's yaw and pitch, divided by their limits
    frames: Floats  # (links + 1, 7): the link poses that those bends produce
    residuals: Residuals
    error: float  # the Euclidean norm of the residuals' errors


class ArmSolver:
    """A Levenberg-Marquardt solver for a chain's bends. The head and the twists stay fixed."""

    def __init__(self, frames: Floats, joints: Floats, twists: Floats) -> None:
        self._initial_frames = frames
        self._joints = joints
        self._twists = twists
        self.spacings = joints[:, SPACING]
        self.arm_length = float(self.spacings.sum())

    def step_once(self, bends: Floats, residuals: Residuals) -> Floats:
        """Return the frames after one lightly damped step from the initial frames and `bends`."""
        current = SolverIterate(bends, self._initial_frames, residuals, math.nan)
        step = _damped_step(current, self._joints, _SINGLE_STEP_DAMPING * self.arm_length**2)
        return self._evaluate(bends + step, lambda _: residuals).frames

    def minimize(
        self, initial_bends: Floats, residuals_at: ResidualFunction
    ) -> list[SolverIterate]:
        """Iterate from an initial guess until the error stops falling.

        Returns the initial iterate and every accepted one, each with a lower error than the last.
        """
        current = self._evaluate(initial_bends.copy(), residuals_at)
        accepted = [current]
        error_history = [current.error]
        damping = _INITIAL_DAMPING
        while (
            len(error_history) < _MAX_ITERATIONS
            and damping < _MAX_DAMPING
            and current.error > _ERROR_TOLERANCE_IN_ARM_LENGTHS * self.arm_length
        ):
            step = _damped_step(current, self._joints, damping * self.arm_length**2)
            trial = self._evaluate(current.bends + step, residuals_at)
            if trial.error < current.error:
                current = trial
                accepted.append(current)
                damping = max(damping / _DAMPING_DIVISOR_ON_SUCCESS, _MIN_DAMPING)
            else:
                damping *= _DAMPING_MULTIPLIER_ON_FAILURE
            error_history.append(current.error)
            if (
                len(error_history) > _STALL_WINDOW_ITERATIONS
                and current.error
                > _STALLED_NEW_TO_OLD_ERROR_RATIO * error_history[-_STALL_WINDOW_ITERATIONS]
            ):
                break
        return accepted

    def _evaluate(self, bends: Floats, residuals_at: ResidualFunction) -> SolverIterate:
        """Clamp `bends` to the joint limits in place, and compute the link poses and residuals."""
        frames = self._initial_frames.copy()
        _clamp_bends_and_pose_links(frames, self._joints, self._twists, bends)
        residuals = residuals_at(frames)
        error = math.sqrt(residuals.errors @ residuals.errors)
        return SolverIterate(bends, frames, residuals, error)


def _damped_step(iterate: SolverIterate, joints: Floats, damping: float) -> Floats:
    """Return the damped least-squares change in the bends (links, 2), respecting joint limits.

    This is an active-set method. A joint that the step would push past its limit is restricted to
    sliding along that limit, and the step is then solved again.
    """
    bends = iterate.bends
    jacobian = _jacobian(iterate.frames, joints, bends, iterate.residuals)
    may_pass_limit = (bends**2).sum(1) >= 1 - 1e-9  # at the limit, and not yet restricted
    while True:
        matrix = jacobian.reshape(len(jacobian), -1)
        damped_gram_matrix = matrix @ matrix.T + damping * np.eye(len(matrix))
        multipliers = np.linalg.solve(damped_gram_matrix, iterate.residuals.errors)
        step: Floats = (multipliers @ matrix).reshape(-1, 2)
        is_outward = (step * bends).sum(1) > 0
        (blocked,) = (may_pass_limit & is_outward).nonzero()
        if not len(blocked):
            return step
        # For a joint at its limit, `bends[joint]` is the unit normal to the limit circle. Remove
        # that component from the Jacobian, so that the joint can only slide along the circle.
        outward_rates = (jacobian[:, blocked] * bends[blocked]).sum(2, keepdims=True)
        jacobian[:, blocked] -= outward_rates * bends[blocked]
        may_pass_limit[blocked] = False


@kernel
def _clamp_bends_and_pose_links(
    frames: Floats, joints: Floats, twists: Floats, bends: Floats
) -> None:
    """Clamp `bends` to the joint limits, and fill in the link poses by forward kinematics."""
    position, orientation = frame_at(frames, 0)
    for link in range(len(joints)):
        excess_factor = max(math.hypot(bends[link, 0], bends[link, 1]), 1.0)
        bends[link, 0] /= excess_factor
        bends[link, 1] /= excess_factor
        yaw = bends[link, 0] * joints[link, MAX_BEND]
        pitch = bends[link, 1] * joints[link, MAX_PITCH]
        twist = vectors.from_axis_angle((1.0, 0.0, 0.0), twists[link])
        joint_rotation = vectors.multiply(swing_rotation(yaw, pitch), twist)
        orientation = vectors.multiply(orientation, joint_rotation)
        position = add_scaled(position, vectors.forward(orientation), -joints[link, SPACING])
        vectors.put_frame(frames, link + 1, (position, orientation))


@kernel
def _jacobian(frames: Floats, joints: Floats, bends: Floats, residuals: Residuals) -> Floats:
    """Return the Jacobian (residuals, links, 2) with respect to each joint's yaw and pitch.

    The angles are in units of their limits, and the motion is along each residual's direction.
    """
    jacobian = np.zeros((len(residuals.links), len(joints), 2))
    for joint in range(len(joints)):
        pivot, parent_orientation = frame_at(frames, joint)
        max_yaw = joints[joint, MAX_BEND]
        max_pitch = joints[joint, MAX_PITCH]
        # Yaw turns about +Z, and upward pitch turns about -Y.
        rotation_vector = 0.0, -bends[joint, 1] * max_pitch, bends[joint, 0] * max_yaw
        rates = (0.0, 0.0, max_yaw), (0.0, -max_pitch, 0.0)
        for coordinate, rate in enumerate(rates):
            local_velocity = _angular_velocity(rotation_vector, rate)
            angular_velocity = vectors.rotate(parent_orientation, local_velocity)
            for row in range(len(residuals.links)):
                # Only the joints between two links move one link relative to the other.
                if residuals.base_links[row] <= joint < residuals.links[row]:
                    lever_arm = vectors.minus(vec_at(residuals.points, row, 0), pivot)
                    velocity = cross(angular_velocity, lever_arm)
                    direction = vec_at(residuals.directions, row, 0)
                    jacobian[row, joint, coordinate] = dot(velocity, direction)
    return jacobian


@scalar
def _angular_velocity(rotation_vector: Vec, rate: Vec) -> Vec:
    """Return the angular velocity when a rotation vector changes at `rate`.

    This multiplies `rate` by the left Jacobian of SO(3).
    """
    angle = max(vectors.norm(rotation_vector), 1e-4)  # The floor avoids dividing by zero.
    single_cross = cross(rotation_vector, rate)
    double_cross = cross(rotation_vector, single_cross)
    first_two_terms = add_scaled(rate, single_cross, (1 - math.cos(angle)) / angle**2)
    return add_scaled(first_two_terms, double_cross, (angle - math.sin(angle)) / angle**3)
