"""The robot's limits, state and velocity command, as path following and avoidance use them."""

from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import MAX_CLIMB_SINE, Handling


class RobotModel(NamedTuple):
    """The robot's limits for one control step, from its `Handling` and its measured lag."""

    max_speed: float  # m/s: the top speed multiplied by the current throttle setting.
    max_spin_rate: float  # rad/s: the highest rate of turning on the spot.
    radius: float  # Metres: the radius of the circle that contains the robot.
    turn_radius: float  # Metres: the minimum turning radius, or 0 if the robot turns on the spot.
    has_tail: bool  # Whether a jointed body trails behind the robot's pose.
    lag: float  # Seconds: the measured time constant with which velocity follows the command.
    reaction_time: float  # Seconds that the robot is allowed for responding to a command.
    stop_tolerance: float  # Metres: how close to the end of its path the robot should stop.


class RobotState(NamedTuple):
    """The robot's pose and forward speed, either measured or predicted."""

    position: Vec
    yaw: float
    speed: float  # m/s, negative in reverse.


class Twist(NamedTuple):
    """A velocity command in physical units."""

    speed: float  # m/s, negative in reverse.
    turn_rate: float  # rad/s, positive to the left.
    climb_rate: float  # m/s, positive upward.


ZERO_TWIST = Twist(0.0, 0.0, 0.0)


def twist_to_command(handling: Handling, twist: Twist) -> Command:
    """Convert a twist to a command, inverting `Handling.velocities` and `Handling.climb_rate`."""
    if handling.turn_radius:
        max_turn_rate = abs(twist.speed) / handling.turn_radius
        max_climb_rate = abs(twist.speed) * MAX_CLIMB_SINE
    else:
        max_turn_rate = handling.speed / handling.radius
        max_climb_rate = handling.speed
    return Command(
        _fraction_of_limit(twist.speed, handling.speed),
        _fraction_of_limit(twist.turn_rate, max_turn_rate),
        _fraction_of_limit(twist.climb_rate, max_climb_rate),
    )


def _fraction_of_limit(value: float, limit: float) -> float:
    """Return `value / limit` clamped to [-1, 1], or 0 if the limit is 0."""
    return float(vectors.clamp(value / limit, 1.0)) if limit else 0.0
