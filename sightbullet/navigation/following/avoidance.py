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
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, distance_along
from sightbullet.navigation.robot.motion_model import RobotModel, RobotState, Twist
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# The prediction horizon leaves time to react, to turn, and to move out of a mover's path.
_HORIZON_REACTION_TIMES = 3  # The time allowed for reacting, in reaction times.
_HORIZON_TURN_RADII = 2  # The distance allowed for turning, in turning radii.
_HORIZON_SIDESTEP = 3  # The distance allowed for moving aside, in sums of robot and mover radii.
_MAX_HORIZON_TURN_RADIUS = 10  # Robot radii. A wider turning radius does not extend the horizon.
_MAX_ROLLOUT_STEPS = 60  # Limits the work per rollout. Each step lasts one reaction time.

_SAFETY_GAP = 0.4  # The gap that the robot keeps between its edge and a mover's, in robot radii.
# Driving into a mover counts as this many times worse than being run into by a mover.
_AT_FAULT_WEIGHT = 4
# For this many reaction times, a rollout must also be safe if a mover suddenly stops.
_SUDDEN_STOP_HORIZON = 1.5
# A robot already too close to a mover is not penalised while it keeps this fraction of the current
# distance. The value is just below 1, so that holding the same distance counts as safe.
_CURRENT_DISTANCE_FRACTION = 0.999
_MIN_OBSTACLE_GAP = 0.125  # Robot radii that a manoeuvre off the path keeps from static obstacles.
_BRAKING_STEPS = 2  # The number of reaction times ahead that is checked for static obstacles.
# The rollouts' target is shifted to the right by this fraction of its distance from the robot.
_KEEP_RIGHT_BIAS = 0.25

# The changes of heading that are tried, relative to the robot's current heading.
_FORWARD_TURNS = np.radians([0, 10, -10, 22, -22, 40, -40, 60, -60, 90, -90, 125, -125, 170, -170])
_REVERSE_TURNS = np.radians([0, 60, -60])
_CLIMB_ANGLES = np.radians([35, -35])  # The climb and the dive that are tried in a volume.

# Each row is (signed fraction of the allowed speed, change of heading, climb angle). A change of
# NaN means "follow the path". The first row must be "follow the path at full speed".
_MANEUVERS = np.array(
    [
        *((speed_fraction, math.nan, 0) for speed_fraction in (1, 0.6, 0.3, 0)),
        *((speed_fraction, turn, 0) for speed_fraction in (1, 0.5) for turn in _FORWARD_TURNS),
        *((-1, turn, 0) for turn in _REVERSE_TURNS),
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
    danger: float  # The worst weighted violation of the safe distance to a mover. 0 means safe.
    detour: float  # The robot's distance from the target point, summed over all the steps.


@kernel
def avoid_movers(
    model: RobotModel, costmap: Costmap, state: RobotState, progress: PathProgress, movers: Floats
) -> tuple[Twist, bool]:
    """Return the velocity command for this step, and whether that command leaves the path.

    The rows of `movers` are overwritten.
    """
    nearby_count, horizon_steps = _keep_nearby_movers(model, state.position, movers)
    nearby = _NearbyMovers(movers[:nearby_count], max(horizon_steps, 1))
    best = _Rollout(Twist(0.0, 0.0, 0.0), state.position, math.inf, math.inf)
    target = state.position
    leaves_path = False
    for row in range(len(_MANEUVERS)):
        maneuver = vec_at(_MANEUVERS, row, 0)
        speed_fraction, turn, climb = maneuver
        if (speed_fraction < 0 and model.has_tail) or (climb and costmap.field.is_level):
            continue
        rollout = _roll_out(model, costmap, state, progress, nearby, maneuver, target, best)
        if row == 0:
            # The first rollout follows the path. Its end is the target for the other rollouts.
            if not rollout.danger:
                return rollout.first_twist, False
            target = _shifted_right(state.position, rollout.end_position)
        if _is_better(rollout.danger, rollout.detour, best):
            best = rollout
            leaves_path = not math.isnan(turn)
    return best.first_twist, leaves_path


@scalar
def _is_better(danger: float, detour: float, other: _Rollout) -> bool:
    """Compare two rollouts by danger first, and by detour only if the danger is equal."""
    return danger < other.danger or (danger == other.danger and detour < other.detour)


@scalar
def _shifted_right(start: Vec, end: Vec) -> Vec:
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
    turn_radius = min(model.turn_radius, _MAX_HORIZON_TURN_RADIUS * model.radius)
    for row in range(len(movers)):
        combined_radius = model.radius + movers[row, RADIUS_COLUMN]
        evasion_distance = _HORIZON_SIDESTEP * combined_radius + _HORIZON_TURN_RADII * turn_radius
        horizon = _HORIZON_REACTION_TIMES * model.reaction_time + evasion_distance / model.max_speed
        mover_travel = vectors.scaled(vec_at(movers, row, VELOCITY_COLUMN), horizon)
        closest = _closest_approach(minus(vec_at(movers, row, 0), position), mover_travel)
        if closest < model.max_speed * horizon + combined_radius + _SAFETY_GAP * model.radius:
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
    min_gap = min(gap_at(costmap, start), _MIN_OBSTACLE_GAP * model.radius)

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
        violation = _safety_violation(
            model, movers, start, state.position, next_state.position, step * dt, dt
        )
        # Later steps count for less, because the distant future is less certain.
        danger = max(danger, violation * (1 - step / steps))
        detour += norm(minus(next_state.position, target))
        state = next_state
        if not _is_better(danger, detour, best):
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
        obstacle_speed_limit(model, gap_at(costmap, state.position)),
    )
    lookahead_point = add_scaled(state.position, direction, lookahead_distance(model, state.speed))
    twist = steer_toward(model, state, lookahead_point, speed_fraction * speed_limit)
    predicted = state
    for _ in range(_BRAKING_STEPS):
        predicted = _predict_state(model, predicted, twist, model.reaction_time)
        if gap_at(costmap, predicted.position) < min_gap:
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
def _safety_violation(
    model: RobotModel,
    movers: Floats,
    rollout_start: Vec,
    step_start: Vec,
    step_end: Vec,
    time: float,
    dt: float,
) -> float:
    """Return how far one rollout step intrudes on the safe distance to any mover, or 0 if safe.

    The step begins `time` seconds into the rollout. The result is in metres, weighted more heavily
    when the robot is at fault. A robot that starts too close to a mover may stay that close.
    """
    worst = 0.0
    step = minus(step_end, step_start)
    mover_may_stop = time < _SUDDEN_STOP_HORIZON * model.reaction_time
    for row in range(len(movers)):
        mover_position = vec_at(movers, row, 0)
        mover_velocity = vec_at(movers, row, VELOCITY_COLUMN)
        safe_distance = model.radius * (1 + _SAFETY_GAP) + movers[row, RADIUS_COLUMN]
        offset = minus(step_start, add_scaled(mover_position, mover_velocity, time))
        relative_step = add_scaled(step, mover_velocity, -dt)
        if not mover_may_stop and _stays_farther_than(offset, relative_step, safe_distance):
            continue
        current_distance = norm(minus(mover_position, rollout_start))
        safe_distance = min(safe_distance, _CURRENT_DISTANCE_FRACTION * current_distance)
        is_driving_toward_mover = vectors.dot(step, offset) < 0
        weight = _AT_FAULT_WEIGHT if is_driving_toward_mover else 1
        worst = max(worst, weight * (safe_distance - _closest_approach(offset, relative_step)))
        if mover_may_stop:
            # The robot must also not touch a mover that stays where it is now.
            contact_distance = min(safe_distance, model.radius + movers[row, RADIUS_COLUMN])
            closest = _closest_approach(minus(step_start, mover_position), step)
            worst = max(worst, _AT_FAULT_WEIGHT * (contact_distance - closest))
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
