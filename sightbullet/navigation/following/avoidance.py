"""Collision avoidance against moving obstacles, by rolling out a fixed set of manoeuvres.

If following the path carries next to no risk, the robot follows the path. Otherwise it takes the
manoeuvre with the least sum of risk and delay.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, minus, norm, vec_at
from sightbullet.navigation.following.collision_risk import keep_nearby_movers, step_risk
from sightbullet.navigation.following.pure_pursuit import follow_path, steer_toward
from sightbullet.navigation.following.speed_limits import (
    ample_obstacle_gap,
    can_stop_in_time,
    gear_speed_limit,
    lookahead_distance,
    obstacle_speed_limit,
)
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.maps.distance_field import interpolate_clearance
from sightbullet.navigation.planning.path_segments import PathProgress, distance_along, pose_at
from sightbullet.navigation.robot.arcs import ZERO_TWIST, Twist, magnitude, scaled_twist
from sightbullet.navigation.robot.motion_model import MotionModel, RobotState, predict, turns_freely
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# The kinds of manoeuvre: follow the path at full speed, follow it more slowly, or leave it.
UNHINDERED, SLOWED, SWERVED = range(3)

# The weights of the two kinds of risk. For comparison, standing still has a delay of about 1.
_INTRUSION_WEIGHT = 12
_DANGER_WEIGHT = 3
_NEGLIGIBLE_RISK = 0.002
# The safety distance is limited by the room that there is. Otherwise a robot in a corridor would
# run from a walker whom it could pass.
_SAFETY_GAP_PER_SPARE_CLEARANCE = 0.5

_MIN_OBSTACLE_GAP_IN_HALF_WIDTHS = 0.125  # Kept from static obstacles while off the path.
# A robot that must evade aims to the right by this many metres for each metre ahead.
_KEEP_RIGHT_BIAS = 0.25

# The directions that are tried. Forward ones are relative to the bearing of the robot's target, so
# that they stay the same while the robot turns. Reverse ones are relative to straight back.
_FORWARD_ANGLES = np.radians([0, 10, -10, 22, -22, 40, -40, 60, -60, 90, -90, 125, -125, 170, -170])
_REVERSE_ANGLES = np.radians([0, 60, -60])
_CLIMB_ANGLES = np.radians([35, -35])  # The climb and the dive that are tried on a 3D map.

# A lane change steers to one side for a share of the rollout, and then straightens up.
_LANE_CHANGE_ANGLES = np.radians([22, -22, 45, -45])
_LANE_CHANGE_SHARES = 0.15, 0.35

# Each row is (fraction of the allowed speed, angle, climb angle, share of the rollout for which the
# angle applies). A negative speed reverses, and a NaN angle means "follow the path". The first row
# must follow the path at full speed.
_CANDIDATE_MANEUVERS = np.array(
    [
        *product((1, 0.6, 0.3, 0), [math.nan], [0], [1]),
        *product((1, 0.5), _FORWARD_ANGLES, [0], [1]),
        *product([1], _LANE_CHANGE_ANGLES, [0], _LANE_CHANGE_SHARES),
        *product([-1], _REVERSE_ANGLES, [0], [1]),
        *product([1], [0], _CLIMB_ANGLES, [1]),
    ]
)


class _Situation(NamedTuple):
    """What every rollout of one control step starts from."""

    model: MotionModel
    costmap: Costmap
    state: RobotState
    progress: PathProgress
    movers: Floats  # One row of (position, velocity, radius) for each mover that could come near.
    steps: int  # The number of steps to simulate, each one reaction time long.
    max_safety_gap: float  # Metres: the most safety distance that the nearby walls leave room for.


class _Rollout(NamedTuple):
    """The predicted result of one manoeuvre."""

    first_twist: Twist  # The velocity command that begins the manoeuvre.
    risk: float  # 0 for a manoeuvre that stays well clear of every mover.
    delay: float  # The mean distance to the target, as a share of the farthest that a rollout goes.


@kernel
def avoid_movers(
    model: MotionModel, costmap: Costmap, state: RobotState, progress: PathProgress, movers: Floats
) -> tuple[Twist, int]:
    """Return the velocity command for this step, and the hindrance: UNHINDERED, SLOWED or SWERVED.

    The `movers` array is overwritten.
    """
    start = state.pose.position
    nearby_count, steps = keep_nearby_movers(model, start, movers)
    steps = max(steps, 1)
    reach = model.max_speed * model.reaction_time * steps
    ahead = pose_at(progress.segment, min(progress.traveled + reach, progress.stop_at))
    clearance = max(
        interpolate_clearance(costmap.field, start),
        interpolate_clearance(costmap.field, ahead.position),
    )
    max_safety_gap = _SAFETY_GAP_PER_SPARE_CLEARANCE * (clearance - 2 * model.half_width)
    situation = _Situation(
        model, costmap, state, progress, movers[:nearby_count], steps, max_safety_gap
    )
    target = _end_shifted_to_right(start, ahead.position)
    best_twist = ZERO_TWIST
    best_cost = math.inf
    hindrance = SLOWED
    for row in range(len(_CANDIDATE_MANEUVERS)):
        speed_fraction, angle, climb = vec_at(_CANDIDATE_MANEUVERS, row, 0)
        if (speed_fraction < 0 and model.tail_length) or (climb and costmap.field.grid.is_level):
            continue
        rollout = _roll_out(situation, row, target, best_cost)
        if row == 0 and rollout.risk < _NEGLIGIBLE_RISK:
            return rollout.first_twist, UNHINDERED
        if rollout.risk + rollout.delay < best_cost:
            best_cost = rollout.risk + rollout.delay
            best_twist = rollout.first_twist
            hindrance = UNHINDERED if row == 0 else SLOWED if math.isnan(angle) else SWERVED
    return best_twist, hindrance


@scalar
def _end_shifted_to_right(start: Vec, end: Vec) -> Vec:
    """Return `end` shifted to the right, so that robots meeting head-on pass on opposite sides."""
    x, y, _ = minus(end, start)
    return add_scaled(end, (y, -x, 0.0), _KEEP_RIGHT_BIAS)


@subroutine
def _roll_out(situation: _Situation, row: int, target: Vec, cost_to_beat: float) -> _Rollout:
    """Simulate and score one manoeuvre. Its risk is infinite if it cannot beat `cost_to_beat`."""
    model, costmap, state, progress, movers, steps, max_safety_gap = situation
    segment, traveled, stop_at, remaining, has_swerved = progress
    speed_fraction, angle, climb = vec_at(_CANDIDATE_MANEUVERS, row, 0)
    straightening_step = math.ceil(_CANDIDATE_MANEUVERS[row, 3] * steps)
    dt = model.reaction_time
    start = state.pose
    x, y, _ = minus(target, start.position)
    base_yaw = start.yaw + math.pi if speed_fraction < 0 else math.atan2(y, x)
    direction = vectors.forward(vectors.from_yaw_pitch(base_yaw + angle, climb))
    reach = model.max_speed * dt * steps
    # A robot at or near its goal moves for danger alone, so that passers-by do not drive it off.
    remaining_share = min(remaining / reach, 1.0) if remaining > model.stop_tolerance else 0.0

    first_twist = ZERO_TWIST
    mean_intrusion = worst_danger = risk = delay = 0.0
    for step in range(steps):
        if step == straightening_step:
            direction = vectors.unit(
                minus(
                    pose_at(segment, traveled + reach).position, pose_at(segment, traveled).position
                )
            )
        if math.isnan(angle):
            traveled = distance_along(segment, state.pose, traveled)
            progress = PathProgress(segment, traveled, stop_at, remaining, has_swerved)
            twist = scaled_twist(follow_path(model, costmap, state, progress), speed_fraction)
        else:
            twist = _drive_in_direction(model, costmap, state, direction, speed_fraction)
        if step == 0:
            first_twist = twist
        next_state = predict(model, state, twist, dt)
        intrusion, danger = step_risk(
            model,
            costmap.footprint,
            movers,
            start,
            state.pose,
            next_state.pose,
            step * dt,
            max_safety_gap,
        )
        state = next_state

        certainty = 1 - step / steps  # Later steps count for less.
        mean_intrusion += certainty * intrusion / steps
        worst_danger = max(worst_danger, certainty * danger)
        risk = (
            _INTRUSION_WEIGHT * remaining_share**2 * mean_intrusion + _DANGER_WEIGHT * worst_danger
        )
        distance_left = norm(minus(state.pose.position, target)) / reach
        delay += distance_left / steps
        if risk + delay + _least_delay(distance_left, steps - step - 1, steps) >= cost_to_beat:
            return _Rollout(first_twist, math.inf, delay)
    return _Rollout(first_twist, risk, delay)


@scalar
def _least_delay(distance_left: float, steps_left: int, steps: int) -> float:
    """Return the delay of the remaining steps, for a run straight to the target at full speed."""
    driving_steps = min(int(distance_left * steps), steps_left)
    mean_distance = distance_left - (driving_steps + 1) / 2 / steps
    return driving_steps * mean_distance / steps


@subroutine
def _drive_in_direction(
    model: MotionModel,
    costmap: Costmap,
    state: RobotState,
    direction: Vec,
    speed_fraction: float,
) -> Twist:
    """Return the twist that turns the robot toward a fixed direction and drives along it.

    The robot stops instead if a static obstacle is within its braking distance. A disc that can
    turn on the spot then keeps turning.
    """
    gap = gap_at(costmap, state.pose, ample_obstacle_gap(model))
    speed_limit = min(gear_speed_limit(model, speed_fraction), obstacle_speed_limit(model, gap))
    speed = speed_fraction * speed_limit
    lookahead = lookahead_distance(model, max(abs(speed), magnitude(state.velocity, 0.0)))
    lookahead_point = add_scaled(state.pose.position, direction, lookahead)
    twist = steer_toward(model, state.pose, lookahead_point, speed)
    min_gap = _MIN_OBSTACLE_GAP_IN_HALF_WIDTHS * model.half_width
    if can_stop_in_time(model, costmap, state, twist, min_gap):
        return twist
    return Twist(0.0, 0.0, 0.0, twist.turn if turns_freely(model) else 0.0)
