"""What the follower and the avoider know of a robot, and what they ask of it."""

from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import STEEPEST, Handling


class RobotModel(NamedTuple):
    speed: float  # the most that is allowed now
    spin: float  # rad/s, the most on the spot
    radius: float
    turn_radius: float
    has_tail: bool
    lag: float  # seconds by which its speed trails its command, as measured
    reaction: float  # seconds that it is given to answer a command
    precision: float  # metres within which it should stop


class RobotState(NamedTuple):
    position: Vec
    yaw: float
    speed: float  # negative in reverse


class Twist(NamedTuple):
    speed: float
    turn_rate: float
    climb_rate: float


STILL = Twist(0.0, 0.0, 0.0)


def command_for(handling: Handling, twist: Twist) -> Command:
    """The inverse of `Handling.velocities` and `Handling.climb_rate`."""
    spin, climb = handling.speed / handling.radius, handling.speed
    if handling.turn_radius:
        spin, climb = abs(twist.speed) / handling.turn_radius, abs(twist.speed) * STEEPEST
    return Command(
        _share(twist.speed, handling.speed),
        _share(twist.turn_rate, spin),
        _share(twist.climb_rate, climb),
    )


def _share(wanted: float, most: float) -> float:
    return float(vectors.clamp(wanted / most, 1.0)) if most else 0.0
