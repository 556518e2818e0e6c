"""The risk of touching a moving obstacle, or "mover", which is predicted to keep its velocity."""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, minus, norm, vec_at
from sightbullet.navigation.following.movers import MOVER_COLUMNS, RADIUS_COLUMN, VELOCITY_COLUMN
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.footprint import Footprint, distance_from_footprint
from sightbullet.navigation.robot.motion_model import MotionModel
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

# Motion is predicted far enough ahead for the robot to react, turn, and step aside from a mover.
_REACTION_TIMES_BEFORE_EVADING = 3
_EVASION_DISTANCE_IN_TURN_RADII = 2
_SIDESTEP_IN_COMBINED_RADII = 5  # A combined radius is the robot's radius plus the mover's radius.
_MAX_TURN_RADIUS_IN_ROBOT_RADII = 10  # A wider turning radius does not lengthen the prediction.
_MAX_ROLLOUT_STEPS = 60  # Limits the work per rollout. Each step lasts one reaction time.

_MIN_GAP_IN_HALF_WIDTHS = 0.4  # Any smaller gap between the robot and a mover is dangerous.
# A mover may stray from its predicted place. The safety distance allows for its travel in one of
# the robot's reaction times, plus this share of its travel from now until then.
_PREDICTION_ERROR_PER_METER = 0.4
_AT_FAULT_WEIGHT = 4  # Driving into a mover is this many times worse than being run into.
# The first steps of a simulated manoeuvre must be safe even if a mover suddenly stops.
_SUDDEN_STOP_HORIZON_IN_STEPS = 1.5
# A robot that is already too close to a mover is penalised only for getting closer still. The
# tolerance lets holding the same distance count as safe.
_GAP_TOLERANCE_IN_HALF_WIDTHS = 0.002


@scalar
def keep_nearby_movers(model: MotionModel, position: Vec, movers: Floats) -> tuple[int, int]:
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
        offset = minus(vec_at(movers, row, 0), position)
        closest = norm(add_scaled(offset, mover_travel, _closest_fraction(offset, mover_travel)))
        if (
            closest
            < model.max_speed * horizon
            + combined_radius
            + _MIN_GAP_IN_HALF_WIDTHS * model.half_width
        ):
            for column in range(MOVER_COLUMNS):
                movers[count, column] = movers[row, column]
            count += 1
            steps = max(steps, math.ceil(horizon / model.reaction_time))
    return count, min(steps, _MAX_ROLLOUT_STEPS)


@subroutine
def step_risk(
    model: MotionModel,
    footprint: Footprint,
    movers: Floats,
    present: LevelPose,
    start: LevelPose,
    end: LevelPose,
    time: float,
    max_safety_gap: float,
) -> tuple[float, float]:
    """Return two measures of the risk in a step from `start` to `end`, `time` seconds from now.

    The first is the intrusion into the movers' safety distances, which is about 1 for each mover
    that is touched. The second is the worst danger: the half widths by which a gap falls short of
    both the minimum gap and the gap at the `present` pose.
    """
    dt = model.reaction_time
    step = minus(end.position, start.position)
    min_gap = _MIN_GAP_IN_HALF_WIDTHS * model.half_width
    mover_may_stop = time < _SUDDEN_STOP_HORIZON_IN_STEPS * dt
    intrusion = shortfall = 0.0
    for row in range(len(movers)):
        position, velocity = vec_at(movers, row, 0), vec_at(movers, row, VELOCITY_COLUMN)
        radius = movers[row, RADIUS_COLUMN]
        safety_gap = min_gap + norm(velocity) * (dt + _PREDICTION_ERROR_PER_METER * time)
        safety_gap = max(min(safety_gap, max_safety_gap), min_gap)
        predicted = add_scaled(position, velocity, time)
        relative_step = add_scaled(step, velocity, -dt)
        offset = minus(start.position, predicted)
        safe_distance = safety_gap + radius + model.radius
        if not mover_may_stop and _stays_farther_than(offset, relative_step, safe_distance):
            continue
        gap = _least_distance(footprint, start, end, predicted, relative_step) - radius
        intrusion += max(1 - gap / safety_gap, 0.0) ** 2
        if gap >= min_gap and not mover_may_stop:
            continue
        present_gap = distance_from_footprint(footprint, present, position) - radius
        allowed_gap = min(min_gap, present_gap - _GAP_TOLERANCE_IN_HALF_WIDTHS * model.half_width)
        is_driving_toward_mover = vectors.dot(step, offset) < 0
        shortfall = max(
            shortfall, (_AT_FAULT_WEIGHT if is_driving_toward_mover else 1) * (allowed_gap - gap)
        )
        if mover_may_stop:  # The robot must also not touch a mover that stays where it is now.
            stopped_gap = _least_distance(footprint, start, end, position, step) - radius
            shortfall = max(shortfall, _AT_FAULT_WEIGHT * (min(allowed_gap, 0.0) - stopped_gap))
    return intrusion, shortfall / model.half_width


@scalar
def _least_distance(
    footprint: Footprint, start: LevelPose, end: LevelPose, point: Vec, relative_step: Vec
) -> float:
    """Return the distance from the footprint to a point, at the robot's closest approach to it."""
    fraction = _closest_fraction(minus(start.position, point), relative_step)
    position = add_scaled(start.position, relative_step, fraction)
    pose = LevelPose(position, start.yaw + (end.yaw - start.yaw) * fraction)
    distance = distance_from_footprint(footprint, pose, point)
    if len(footprint.corners):  # A corner may swing nearer while the robot's pose does not.
        end_pose = LevelPose(vectors.plus(start.position, relative_step), end.yaw)
        distance = min(distance, distance_from_footprint(footprint, end_pose, point))
    return distance


@scalar
def _stays_farther_than(offset: Vec, step: Vec, distance: float) -> bool:
    """Return True if a mover is certain to stay more than `distance` away throughout one step.

    `offset` is the robot's position relative to the mover, and `step` is the change in that offset.
    This quick, conservative test needs no square root.
    """
    return vectors.dot(offset, offset) > 2 * (distance * distance + vectors.dot(step, step))


@scalar
def _closest_fraction(offset: Vec, step: Vec) -> float:
    """Return the fraction of `step` at which a point that starts at `offset` is nearest to zero."""
    fraction = -vectors.dot(offset, step) / max(vectors.dot(step, step), 1e-300)
    return min(max(fraction, 0.0), 1.0)
