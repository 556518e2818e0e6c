"""The search behind `Chain.reach`: run the IK solver from several initial guesses, keep the best.

The solver is local, so the search restarts whenever a guess ends in a local minimum.
"""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from sightbullet.chain.ik.clearance import ClearanceConstraint, SelfClearanceConstraint
from sightbullet.chain.ik.solver import (
    MAX_STRETCHES,
    ArmSolver,
    Residuals,
    concatenate_residuals,
    normalized_bends,
    position_residuals,
)
from sightbullet.chain.rule import SPACING
from sightbullet.errors import InvalidValueError
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats

# The search stops once the tip's error is within this tolerance of the lowest possible error.
_GOAL_TOLERANCE_IN_ARM_LENGTHS = 1e-4
_MAX_RESTARTS = 48  # This limit bounds the time that is spent on an unreachable goal.
# Each restart begins with the arm curled by a different amount, in a different shape and direction.
_RESTART_BEND_SIZE_COUNT = 24  # from a slight bend up to the joint limit
_RESTART_SPIRAL_SHAPE_COUNT = 3  # spirals of 0, 1 and 2 half turns along the arm
_RESTART_BEND_DIRECTION_STEP_RAD = 2.4  # about the golden angle, for an even spread
# An arm that is longer than its route has spare length. Restarts vary where that length goes, from
# near the head (minus this value) to near the tip (plus this value).
_MAX_SPARE_LENGTH_BIAS_TO_TIP = 12
_MAX_ROUTE_SHORTFALL_IN_ARM_LENGTHS = 0.05  # A route that ends this near the goal leads there.


class _TipGoal:
    """The target position of the last link, and optionally the direction of that link.

    A direction is imposed by giving the last link's parent a target position too.
    """

    def __init__(self, point: Vec, direction: Vec | None, spacings: Floats) -> None:
        self.point = point
        target_positions = [point]
        if direction is not None:
            target_positions.append(vectors.add_scaled(point, direction, -spacings[-1]))
        self._target_positions = np.array(target_positions)
        self._links = len(spacings) - np.arange(len(target_positions))  # the tip, then its parent
        self._weights = np.ones(len(target_positions))

    def residuals(self, frames: Floats) -> Residuals:
        """Return the residuals that pull the tip, and perhaps its parent, to their targets."""
        return position_residuals(frames, self._links, self._target_positions, self._weights)

    def error(self, frames: Floats) -> float:
        """Return the Euclidean norm of the position errors, in metres."""
        return float(np.linalg.norm(frames[self._links, :3] - self._target_positions))


def solve_reach(
    frames: Floats,
    joints: Floats,
    joint_angles: Floats,
    radii: Floats,
    point: Vec,
    direction: Vec | None,
    obstacle_constraint: ClearanceConstraint | None,
) -> Floats:
    """Return new frames that bring the chain's tip as near as possible to a point and direction.

    The first guess is the current `joint_angles`. Other guesses are tried only if that one fails.
    """
    solver = ArmSolver(frames, joints, joint_angles[:, 2].copy())
    goal = _TipGoal(point, direction, joints[:, SPACING])
    current_bends = normalized_bends(joints, joint_angles)
    restarts = _restart_guesses(len(joints))
    constraints: list[SelfClearanceConstraint | ClearanceConstraint] = [
        SelfClearanceConstraint(radii)
    ]
    if obstacle_constraint is not None:
        constraints.append(obstacle_constraint)
        restarts = _fit_guesses_to_route(solver, goal, obstacle_constraint, restarts)

    def residuals_at(trial_frames: Floats) -> Residuals:
        return concatenate_residuals(
            goal.residuals(trial_frames),
            *(constraint.residuals(trial_frames) for constraint in constraints),
        )

    best_frames = None
    best_error = math.inf
    tolerance = _GOAL_TOLERANCE_IN_ARM_LENGTHS * solver.arm_length
    lowest_possible_error = max(math.dist(goal.point, frames[0, :3]) - solver.arm_length, 0.0)
    for initial_bends in itertools.chain([current_bends], restarts):
        # The solver treats clearance as a soft penalty, so its last iterate may touch an obstacle.
        # Take the iterate nearest to the goal among those that are really clear.
        candidates = [iterate.frames for iterate in solver.minimize(initial_bends, residuals_at)]
        for candidate in sorted(candidates, key=goal.error):
            if all(constraint.is_satisfied(candidate) for constraint in constraints):
                error = goal.error(candidate)
                # A restart makes the arm jump, so accept only a clear improvement.
                if error < best_error - tolerance / 2:
                    best_frames = candidate
                    best_error = error
                break
        if best_error <= lowest_possible_error + tolerance:
            break
    if best_frames is None:
        raise InvalidValueError(
            "no pose of this chain was found that is clear of itself and of the space's obstacles, "
            "and within the space's bounds, so it has not moved. Check where its head is, or give "
            "the space a smaller cell"
        )
    return best_frames


def _restart_guesses(link_count: int) -> Iterator[Floats]:
    """Yield initial bends (links, 2) that form arcs and spirals to every side, gentlest first."""
    for index in range(_MAX_RESTARTS):
        spiral_angles = (
            (index % _RESTART_SPIRAL_SHAPE_COUNT) * math.pi * np.arange(link_count) / link_count
        )
        azimuths = _RESTART_BEND_DIRECTION_STEP_RAD * index + spiral_angles
        full_bends = np.stack([np.cos(azimuths), np.sin(azimuths)], axis=1)
        yield full_bends * (index % _RESTART_BEND_SIZE_COUNT + 1) / _RESTART_BEND_SIZE_COUNT


def _fit_guesses_to_route(
    solver: ArmSolver, goal: _TipGoal, constraint: ClearanceConstraint, guesses: Iterator[Floats]
) -> Iterator[Floats]:
    """Yield each initial guess after pulling the arm toward a collision-free route to the goal.

    The pull is strongest where the route is narrow. This is a generator, so the route is planned
    only if a restart is needed.
    """
    route, tightness = constraint.plan_route(goal.point)
    if math.dist(route[-1], goal.point) > solver.arm_length * _MAX_ROUTE_SHORTFALL_IN_ARM_LENGTHS:
        # The goal is walled off, and pulling the tip there would drag the arm through the wall.
        goal = _TipGoal(tuple(route[-1].tolist()), None, solver.spacings)
    for index, initial_bends in enumerate(guesses):
        tip_bias = _MAX_SPARE_LENGTH_BIAS_TO_TIP * math.sin(
            _RESTART_BEND_DIRECTION_STEP_RAD * index
        )
        targets, link_tightness = constraint.link_targets_on_route(route, tightness, tip_bias)
        residuals_at = partial(_route_residuals, goal, targets, link_tightness**2)
        yield solver.minimize(initial_bends, residuals_at)[-1].bends


def _route_residuals(
    goal: _TipGoal, link_targets: Floats, weights: Floats, frames: Floats
) -> Residuals:
    """Return the residuals that pull the tip to its goal, and the links to their own targets."""
    stride = math.ceil(len(link_targets) / MAX_STRETCHES)
    rows = np.arange(stride - 1, len(link_targets), stride)
    link_residuals = position_residuals(frames, rows + 1, link_targets[rows], weights[rows])
    return concatenate_residuals(goal.residuals(frames), link_residuals)
