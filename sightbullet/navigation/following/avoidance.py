"""Collision avoidance against moving obstacles, by rolling out a fixed set of manoeuvres.

Each moving obstacle (a "mover") is predicted to keep its velocity. If following the path is safe,
the robot follows the path. Otherwise the robot takes the safe manoeuvre that stays nearest to where
the path would lead. If no manoeuvre is safe, the robot takes the least dangerous manoeuvre.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, minus, norm, vec_at
from sightbullet.navigation.following.movers import MOVER_COLUMNS, RADIUS_COLUMN, VELOCITY_COLUMN
from sightbullet.navigation.following.pure_pursuit import follow_path, steer_toward
from sightbullet.navigation.following.speed_limits import (
    gear_speed_limit,
    lookahead_distance,
    obstacle_speed_limit,
)
from sightbullet.navigation.maps.costmap import Costmap, obstacle_gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, distance_along
from sightbullet.navigation.robot.motion_model import RobotModel, RobotState, Twist
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# Motion is predicted far enough ahead for the robot to react, turn, and step aside from a mover.
_REACTION_TIMES_BEFORE_EVADING = 3
_EVASION_DISTANCE_IN_TURN_RADII = 2
_SIDESTEP_IN_COMBINED_RADII = 3  # A combined radius is the robot's radius plus the mover's radius.
_MAX_TURN_RADIUS_IN_ROBOT_RADII = 10  # A wider turning radius does not lengthen the prediction.
_MAX_ROLLOUT_STEPS = 60  # Limits the work per rollout. Each step lasts one reaction time.

_SAFETY_GAP_IN_ROBOT_RADII = 0.4  # The gap kept between the robot's edge and a mover's edge.
# Driving into a mover counts as this many times worse than being run into by a mover.
_AT_FAULT_COLLISION_WEIGHT = 4
# The first steps of a simulated manoeuvre must be safe even if a mover suddenly stops.
_SUDDEN_STOP_HORIZON_IN_STEPS = 1.5
# A robot that is already too close to a mover is penalised only for getting closer still. The
# value is just below 1, so that holding the same distance counts as safe.
_MIN_FRACTION_OF_SEPARATION_KEPT = 0.999
_MIN_OBSTACLE_GAP_IN_ROBOT_RADII = 0.125  # Kept from static obstacles while off the path.
_BRAKING_LOOKAHEAD_STEPS = 2  # The robot brakes for a static obstacle this many steps ahead.
# A robot that must evade aims to the right by this many metres for each metre ahead.
_KEEP_RIGHT_BIAS = 0.25

# The changes of heading that are tried, relative to the robot's current heading.
_FORWARD_TURN_ANGLES = np.radians(
    [0, 10, -10, 22, -22, 40, -40, 60, -60, 90, -90, 125, -125, 170, -170]
)
_REVERSE_TURN_ANGLES = np.radians([0, 60, -60])
_CLIMB_ANGLES = np.radians([35, -35])  # The climb and the dive that are tried on a 3D map.

# Each row is (fraction of the allowed speed, turn angle, climb angle). A negative speed reverses,
# and a NaN turn means "follow the path". The first row must follow the path at full speed.
_CANDIDATE_MANEUVERS = np.array(
    [
        *((speed_fraction, math.nan, 0) for speed_fraction in (1, 0.6, 0.3, 0)),
        *(
            (speed_fraction, turn, 0)
            for speed_fraction in (1, 0.5)
            for turn in _FORWARD_TURN_ANGLES
        ),
        *((-1, turn, 0) for turn in _REVERSE_TURN_ANGLES),
        *((1, 0, climb) for climb in _CLIMB_ANGLES),
    ]
)


class _NearbyMovers(NamedTuple):
    """The movers that could come near the robot, and how far ahead to predict their motion."""

    movers: Floats  # One row of (position, velocity, radius) for each mover.
    horizon_steps: int  # The number of steps to simulate, each one reaction time long.


class _Rollout(NamedTuple):
    """The predicted result of one manoeuvre."""

    first_twist: Twist  # The velocity command that begins the manoeuvre.
    end_position: Vec
    danger: float  # How far the robot intrudes on a mover's safe distance, weighted. 0 is safe.
    detour: float  # The robot's distance from the target point, summed over all the steps.


@kernel
def avoid_movers(
    model: RobotModel, costmap: Costmap, state: RobotState, progress: PathProgress, movers: Floats
) -> tuple[Twist, bool]:
    """Return the velocity command for this step, and whether that command leaves the path.

    The `movers` array is overwritten.
    """
    nearby_count, horizon_steps = _keep_nearby_movers(model, state.position, movers)
    nearby = _NearbyMovers(movers[:nearby_count], max(horizon_steps, 1))
    best = _Rollout(Twist(0.0, 0.0, 0.0), state.position, math.inf, math.inf)
    target = state.position
    leaves_path = False
    for row in range(len(_CANDIDATE_MANEUVERS)):
        maneuver = vec_at(_CANDIDATE_MANEUVERS, row, 0)
        speed_fraction, turn, climb = maneuver
        if (speed_fraction < 0 and model.has_tail) or (climb and costmap.field.grid.is_level):
            continue
        rollout = _roll_out(model, costmap, state, progress, nearby, maneuver, target, best)
        if row == 0:
            # The first manoeuvre follows the path. The others try to get near where it ends.
            if not rollout.danger:
                return rollout.first_twist, False
            target = _end_shifted_to_right(state.position, rollout.end_position)
        if _beats_rollout(rollout.danger, rollout.detour, best):
            best = rollout
            leaves_path = not math.isnan(turn)
    return best.first_twist, leaves_path


@scalar
def _beats_rollout(danger: float, detour: float, other: _Rollout) -> bool:
    """Return whether a manoeuvre is safer than `other`, or as safe with a smaller detour."""
    return danger < other.danger or (danger == other.danger and detour < other.detour)


@scalar
def _end_shifted_to_right(start: Vec, end: Vec) -> Vec:
    """Return `end` shifted to the right, so that robots meeting head-on pass on opposite sides."""
    x, y, _ = minus(end, start)
    return add_scaled(end, (y, -x, 0.0), _KEEP_RIGHT_BIAS)


@scalar
def _keep_nearby_movers(model: RobotModel, position: Vec, movers: Floats) -> tuple[int, int]:
    """Copy the movers that could come near the robot to the first rows of `movers`.

    Returns the number of such movers, and the number of rollout steps needed to avoid them.
    """
    count = 0
    steps = 0
    turn_radius = min(model.turn_radius, _MAX_TURN_RADIUS_IN_ROBOT_RADII * model.radius)
    for row in range(len(movers)):
        combined_radius = model.radius + movers[row, RADIUS_COLUMN]
        evasion_distance = (
            _SIDESTEP_IN_COMBINED_RADII * combined_radius
            + _EVASION_DISTANCE_IN_TURN_RADII * turn_radius
        )
        horizon = (
            _REACTION_TIMES_BEFORE_EVADING * model.reaction_time
            + evasion_distance / model.max_speed
        )
        mover_travel = vectors.scaled(vec_at(movers, row, VELOCITY_COLUMN), horizon)
        closest = _closest_approach(minus(vec_at(movers, row, 0), position), mover_travel)
        if (
            closest
            < model.max_speed * horizon
            + combined_radius
            + _SAFETY_GAP_IN_ROBOT_RADII * model.radius
        ):
            for column in range(MOVER_COLUMNS):
                movers[count, column] = movers[row, column]
            count += 1
            steps = max(steps, math.ceil(horizon / model.reaction_time))
    return count, min(steps, _MAX_ROLLOUT_STEPS)


@subroutine
def _roll_out(
    model: RobotModel,
    costmap: Costmap,
    state: RobotState,
    progress: PathProgress,
    nearby: _NearbyMovers,
    maneuver: Vec,
    target: Vec,
    best: _Rollout,
) -> _Rollout:
    """Simulate and score one manoeuvre, stopping early once the score cannot beat `best`."""
    speed_fraction, turn, climb = maneuver
    movers, steps = nearby
    dt = model.reaction_time
    start = state.position
    travel_yaw = state.yaw + turn + (math.pi if speed_fraction < 0 else 0.0)
    direction = vectors.forward(vectors.from_yaw_pitch(travel_yaw, climb))
    min_gap = min(obstacle_gap_at(costmap, start), _MIN_OBSTACLE_GAP_IN_ROBOT_RADII * model.radius)

    first_twist = Twist(0.0, 0.0, 0.0)
    danger = 0.0
    detour = 0.0
    for step in range(steps):
        if math.isnan(turn):
            traveled = distance_along(progress.segment, state.position, progress.traveled)
            progress = PathProgress(progress.segment, traveled, progress.stop_at)
            twist = _scaled_twist(follow_path(model, costmap, state, progress), speed_fraction)
        else:
            twist = _drive_in_direction(model, costmap, state, direction, speed_fraction, min_gap)
        if step == 0:
            first_twist = twist
        next_state = _predict_state(model, state, twist, dt)
        violation = _safe_distance_violation(
            model, movers, start, state.position, next_state.position, step * dt, dt
        )
        # Later steps count for less, because the distant future is less certain.
        danger = max(danger, violation * (1 - step / steps))
        detour += norm(minus(next_state.position, target))
        state = next_state
        if not _beats_rollout(danger, detour, best):
            break
    return _Rollout(first_twist, state.position, danger, detour)


@scalar
def _scaled_twist(twist: Twist, factor: float) -> Twist:
    return Twist(twist.speed * factor, twist.turn_rate * factor, twist.climb_rate * factor)


@subroutine
def _drive_in_direction(
    model: RobotModel,
    costmap: Costmap,
    state: RobotState,
    direction: Vec,
    speed_fraction: float,
    min_gap: float,
) -> Twist:
    """Return the twist that turns the robot toward a fixed direction and drives along it.

    The robot stops instead if, within its braking distance, it would come closer than `min_gap`
    to a static obstacle. A robot that can turn on the spot then keeps turning.
    """
    speed_limit = min(
        gear_speed_limit(model, speed_fraction),
        obstacle_speed_limit(model, obstacle_gap_at(costmap, state.position)),
    )
    lookahead_point = add_scaled(state.position, direction, lookahead_distance(model, state.speed))
    twist = steer_toward(model, state, lookahead_point, speed_fraction * speed_limit)
    predicted = state
    for _ in range(_BRAKING_LOOKAHEAD_STEPS):
        predicted = _predict_state(model, predicted, twist, model.reaction_time)
        if obstacle_gap_at(costmap, predicted.position) < min_gap:
            return Twist(0.0, 0.0 if model.turn_radius else twist.turn_rate, 0.0)
    return twist


@subroutine
def _predict_state(model: RobotModel, state: RobotState, twist: Twist, dt: float) -> RobotState:
    """Predict the state after `dt` seconds. Speed follows the command with a first-order lag."""
    decay = math.exp(-dt / model.lag) if model.lag else 0.0
    speed_error = state.speed - twist.speed
    distance = twist.speed * dt + speed_error * model.lag * (1 - decay)
    turn = twist.turn_rate * dt
    if model.turn_radius:
        turn = vectors.clamp(turn, abs(distance) / model.turn_radius)
    mean_yaw = state.yaw + turn / 2
    step = distance * math.cos(mean_yaw), distance * math.sin(mean_yaw), twist.climb_rate * dt
    return RobotState(
        vectors.plus(state.position, step), mean_yaw + turn / 2, twist.speed + speed_error * decay
    )


@scalar
def _safe_distance_violation(
    model: RobotModel,
    movers: Floats,
    rollout_start: Vec,
    step_start: Vec,
    step_end: Vec,
    time: float,
    dt: float,
) -> float:
    """Return how many metres too close the robot comes to any mover in one step, or 0 if safe.

    The step begins `time` seconds from now. The result is scaled up if the robot is driving toward
    the mover. A robot that starts too close to a mover may stay that close.
    """
    worst = 0.0
    step = minus(step_end, step_start)
    mover_may_stop = time < _SUDDEN_STOP_HORIZON_IN_STEPS * model.reaction_time
    for row in range(len(movers)):
        mover_position = vec_at(movers, row, 0)
        mover_velocity = vec_at(movers, row, VELOCITY_COLUMN)
        safe_distance = model.radius * (1 + _SAFETY_GAP_IN_ROBOT_RADII) + movers[row, RADIUS_COLUMN]
        offset = minus(step_start, add_scaled(mover_position, mover_velocity, time))
        relative_step = add_scaled(step, mover_velocity, -dt)
        if not mover_may_stop and _stays_farther_than(offset, relative_step, safe_distance):
            continue
        current_distance = norm(minus(mover_position, rollout_start))
        safe_distance = min(safe_distance, _MIN_FRACTION_OF_SEPARATION_KEPT * current_distance)
        is_driving_toward_mover = vectors.dot(step, offset) < 0
        weight = _AT_FAULT_COLLISION_WEIGHT if is_driving_toward_mover else 1
        worst = max(worst, weight * (safe_distance - _closest_approach(offset, relative_step)))
        if mover_may_stop:
            # The robot must also not touch a mover that stays where it is now.
            contact_distance = min(safe_distance, model.radius + movers[row, RADIUS_COLUMN])
            closest = _closest_approach(minus(step_start, mover_position), step)
            worst = max(worst, _AT_FAULT_COLLISION_WEIGHT * (contact_distance - closest))
    return worst


@scalar
def _stays_farther_than(offset: Vec, step: Vec, distance: float) -> bool:
    """Return True if a mover is certain to stay more than `distance` away throughout one step.

    `offset` is the robot's position relative to the mover, and `step` is the change in that offset.
    This quick, conservative test needs no square root.
    """
    return vectors.dot(offset, offset) > 2 * (distance * distance + vectors.dot(step, step))


@scalar
def _closest_approach(offset: Vec, step: Vec) -> float:
    """Return the distance from the origin to the segment from `offset` to `offset + step`."""
    fraction = -vectors.dot(offset, step) / max(vectors.dot(step, step), 1e-300)
    return norm(add_scaled(offset, step, min(max(fraction, 0.0), 1.0)))
