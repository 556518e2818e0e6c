"""The one model of how a robot can move, which planning, following and avoidance all use."""

import math
from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Frame, Quat, Vec
from sightbullet.navigation.robot.arcs import (
    Arc,
    LevelPose,
    Twist,
    blended_twist,
    magnitude,
    pose_along,
)
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.footprint import Footprint
from sightbullet.navigation.robot.handling import MAX_CLIMB_SINE, Handling
from sightbullet.support.compiled import kernel, scalar, subroutine

# The kinds of drive. A differential drive turns on the spot, a car has a minimum turning radius,
# and a holonomic base moves in any direction.
DIFFERENTIAL, CAR, HOLONOMIC = range(3)

_PITCH_RATE_TO_TURN_RATE_RATIO = 0.6  # A swimming robot pitches more slowly than it turns.


class MotionModel(NamedTuple):
    """A robot's `Handling` in the form that compiled code reads, with its measured lag."""

    drive: int  # DIFFERENTIAL, CAR or HOLONOMIC.
    max_speed: float  # m/s: the top speed multiplied by the current throttle setting.
    max_spin_rate: float  # rad/s: the highest rate of turning on the spot.
    max_acceleration: float  # m/s², of the robot's outer edge.
    turn_radius: float  # Metres: a car's minimum turning radius, or 0.
    radius: float  # Metres from the pose to the farthest point of the robot.
    half_width: float  # Metres: the radius of the footprint's inner circle.
    # How far the outline sweeps, in metres per radian of turning. This is 0 for a disc, which is
    # the same at every yaw. Distances along a path include the sweep, so a spin has a length too.
    sweep_radius: float
    tail_length: float  # Metres of jointed body behind the pose, or 0.
    trailer_length: float  # Metres. The tail cuts corners as a trailer of this length would.
    lag: float  # Seconds: the measured time constant with which velocity follows the command.
    reaction_time: float  # Seconds that the robot is allowed for responding to a command.
    stop_tolerance: float  # Metres: how close to the end of its path the robot should stop.


class RobotState(NamedTuple):
    """The robot's pose and velocity, either measured or predicted."""

    pose: LevelPose
    velocity: Twist


def motion_model(handling: Handling, footprint: Footprint) -> MotionModel:
    """Return the model of a robot at full throttle, with no lag."""
    drive = HOLONOMIC if handling.holonomic else CAR if handling.turn_radius else DIFFERENTIAL
    return MotionModel(
        drive=drive,
        max_speed=handling.speed,
        max_spin_rate=handling.speed / handling.radius,
        max_acceleration=handling.speed**2 / handling.response,
        turn_radius=handling.turn_radius,
        radius=handling.radius,
        half_width=footprint.inner_radius,
        sweep_radius=footprint.radius if len(footprint.corners) else 0.0,
        tail_length=handling.tail,
        trailer_length=handling.trailer,
        lag=0.0,
        reaction_time=handling.response / (handling.speed or 1e-300),
        stop_tolerance=footprint.inner_radius / 6,
    )


@scalar
def turns_freely(model: MotionModel) -> bool:
    """Return whether the robot can face any way wherever it is, so that paths need no headings."""
    return model.drive != CAR and not model.sweep_radius


@scalar
def gear_of(model: MotionModel, arc: Arc) -> float:
    """Return 1 for driving forward, -1 for reversing, or 0 for turning on the spot.

    A robot stops between gears. A holonomic base never needs to, so it has only the first.
    """
    if model.drive == HOLONOMIC:
        return 1.0
    return math.copysign(1.0, arc.forward) if arc.forward else 0.0


@scalar
def feasible_twist(model: MotionModel, twist: Twist) -> Twist:
    """Return a twist or an arc without the motion that the robot's wheels cannot produce."""
    forward, left, up, turn = twist
    if model.drive == CAR:
        turn = vectors.clamp(turn, abs(forward) / model.turn_radius)
    return Twist(forward, left if model.drive == HOLONOMIC else 0.0, up, turn)


@scalar
def accelerate_toward(model: MotionModel, twist: Twist, target: Twist, seconds: float) -> Twist:
    """Return the twist nearest to `target` that the acceleration limit allows after `seconds`."""
    change = Twist(
        target[0] - twist[0], target[1] - twist[1], target[2] - twist[2], target[3] - twist[3]
    )
    needed = max(magnitude(change, 0.0), abs(change.turn) * model.radius)
    allowed = model.max_acceleration * seconds
    # The 1e-9 keeps rounding error from leaving a tiny speed where there should be none.
    return (
        target if needed <= allowed * (1 + 1e-9) else blended_twist(twist, target, allowed / needed)
    )


@subroutine
def predict(model: MotionModel, state: RobotState, command: Twist, seconds: float) -> RobotState:
    """Predict the state after a command, which each axis follows with a first-order lag."""
    target = accelerate_toward(model, state.velocity, command, seconds)
    settled = 1 - math.exp(-seconds / model.lag) if model.lag else 1.0
    mean_velocity = blended_twist(state.velocity, target, 1 - settled * model.lag / seconds)
    pose = pose_along(state.pose, feasible_twist(model, mean_velocity), seconds)
    return RobotState(pose, blended_twist(state.velocity, target, settled))


@scalar
def trailer_yaw_after(
    trailer_length: float, trailer_yaw: float, yaw: float, distance: float
) -> float:
    """Return a trailer's yaw after the robot has pulled it a short `distance` along `yaw`."""
    if abs(distance) >= trailer_length:
        return yaw
    return trailer_yaw + math.sin(yaw - trailer_yaw) * distance / trailer_length


def twist_to_command(handling: Handling, twist: Twist) -> Command:
    """Convert a twist to a command, inverting the conversions of `Handling`."""
    if handling.turn_radius:
        max_turn_rate = abs(twist.forward) / handling.turn_radius
        max_climb_rate = abs(twist.forward) * MAX_CLIMB_SINE
    else:
        max_turn_rate = handling.speed / handling.radius
        max_climb_rate = handling.speed
    return Command(
        _fraction_of_limit(twist.forward, handling.speed),
        _fraction_of_limit(twist.turn, max_turn_rate),
        _fraction_of_limit(twist.up, max_climb_rate),
        _fraction_of_limit(twist.left, handling.speed),
    )


def _fraction_of_limit(value: float, limit: float) -> float:
    """Return `value / limit` clamped to [-1, 1], or 0 if the limit is 0."""
    return float(vectors.clamp(value / limit, 1.0)) if value and limit else 0.0


def next_pose(
    pose: Pose, handling: Handling, command: Command, seconds: float, swims: bool
) -> Pose:
    """Return the pose that an unobstructed robot reaches by following a command for `seconds`.

    The robot must have a turn radius. If `swims` is true, the robot pitches gradually toward the
    commanded climb. Otherwise its pitch is set to 0.
    """
    distance = command.throttle * handling.speed * seconds
    max_turn = abs(distance) / handling.turn_radius
    if swims:
        target_pitch = math.asin(command.climb * math.copysign(MAX_CLIMB_SINE, distance))
        max_pitch_change = max_turn * _PITCH_RATE_TO_TURN_RATE_RATIO
    else:
        target_pitch = 0.0
        max_pitch_change = math.inf
    turn = command.turn * max_turn
    position, orientation = _turn_and_advance(
        pose.position, pose.orientation, distance, turn, target_pitch, max_pitch_change
    )
    return unchecked_pose(position, orientation)


@kernel
def _turn_and_advance(
    start: Vec,
    start_orientation: Quat,
    distance: float,
    turn: float,
    target_pitch: float,
    max_pitch_change: float,
) -> Frame:
    """Yaw by `turn`, pitch toward `target_pitch`, and then move `distance` straight ahead."""
    yaw, pitch = vectors.yaw_and_pitch(vectors.forward(start_orientation))
    pitch += vectors.clamp(target_pitch - pitch, max_pitch_change)
    arc = Arc(distance * math.cos(pitch), 0.0, distance * math.sin(pitch), 0.0)
    end = pose_along(LevelPose(start, yaw + turn), arc, 1.0)
    return end.position, vectors.from_yaw_pitch(end.yaw, pitch)
