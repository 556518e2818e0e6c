"""A robot's size and kinematic limits, and the motion that a command produces within them."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.footprint import Corners, checked_corners, polygon_footprint
from sightbullet.support import checks

# The greatest height that a robot with a turn radius can gain, in metres per metre travelled.
MAX_CLIMB_SINE = math.sin(math.radians(40))


@dataclass(frozen=True, init=False)
class Handling:
    """A robot's size and kinematic limits, as a `Navigator` needs to know them.

    Args:
        speed: The top speed in m/s.
        radius: The radius in metres of a circle, centred on the robot's pose, that contains the
            robot. Without a `footprint` this is a hard limit: paths do not pass through narrower
            openings. With one, the radius may be left out, and is at least that of the farthest
            corner.
        turn_radius: The minimum turning radius in metres. With 0, the robot turns on the spot, as
            a differential drive or a drone does, at up to `speed / radius` rad/s. With
            `math.inf`, the robot cannot turn at all.
        margin: The preferred distance in metres from the robot's pose to obstacles, which is kept
            wherever there is room. None means twice the radius, and 0 means no margin beyond the
            robot itself.
        response: The distance in metres that the robot travels at top speed while it responds to
            a command. 0 selects the default: two thirds of the radius, or of half a footprint's
            width. A `Navigator` changes the speed by at most `speed² / response` m/s², and allows
            for any longer lag that it measures.
        tail: The length in metres of a jointed body behind the pose. A robot with a tail can
            reverse only by retracing the route that it came by.
        trailer: The length in metres of a trailer that would cut corners as much as the tail does.
        footprint: The robot's outline on a floor plan: the (x, y) corners of a convex polygon, in
            metres, with +x ahead of the pose and +y to its left. None means a disc. In a volume,
            the robot is a sphere of its `radius`.
        holonomic: Whether the robot can also move sideways, as a mecanum base or a drone can.
    """

    speed: float
    radius: float
    turn_radius: float
    margin: float
    response: float
    tail: float
    trailer: float
    footprint: Corners | None
    holonomic: bool

    def __init__(
        self,
        speed: float,
        radius: float | None = None,
        turn_radius: float = 0,
        *,
        margin: float | None = None,
        response: float = 0,
        tail: float = 0,
        trailer: float = 0,
        footprint: ArrayLike | None = None,
        holonomic: bool = False,
    ) -> None:
        corners = None if footprint is None else checked_corners(footprint)
        corner_radius = max((math.hypot(*corner) for corner in corners or ()), default=0.0)
        if radius is None and not corners:
            raise invalid("radius", radius, "given, unless there is a footprint")
        radius = max(corner_radius, 0.0 if radius is None else checks.positive("radius", radius))
        margin = 2 * radius if margin is None else checks.number("margin", margin, 0, MAX_DISTANCE)
        can_turn = turn_radius != math.inf
        checks.instance("holonomic", holonomic, bool)
        checks.set_frozen(
            self,
            speed=checks.number("speed", speed, 0),
            radius=radius,
            turn_radius=checks.number("turn_radius", turn_radius, 0) if can_turn else math.inf,
            margin=max(margin, radius),
            tail=checks.number("tail", tail, 0, MAX_DISTANCE),
            trailer=checks.number("trailer", trailer, 0, MAX_DISTANCE),
            footprint=corners,
            holonomic=holonomic,
        )
        checks.set_frozen(
            self, response=checks.number("response", response, 0) or 2 * half_width(self) / 3
        )
        if holonomic and (self.turn_radius or self.tail):
            raise invalid("holonomic", holonomic, "False for a robot with a turn_radius or a tail")

    def velocities(self, command: Command) -> tuple[float, float]:
        """Convert a command to a forward speed and a turn rate.

        Args:
            command: The command to convert, such as the result of `Navigator.toward`.

        Returns:
            The speed in m/s, negative in reverse, and the turn rate in rad/s, positive to the left.
        """
        checks.instance("command", command, Command)
        speed = command.throttle * self.speed
        if not self.turn_radius:
            return speed, command.turn * self.speed / self.radius
        return speed, command.turn * abs(speed) / self.turn_radius

    def strafe_speed(self, command: Command) -> float:
        """Convert a command to a speed to the left in m/s, which is 0 unless `holonomic` is true.

        Args:
            command: The command to convert, such as the result of `Navigator.toward`.
        """
        checks.instance("command", command, Command)
        return command.strafe * self.speed if self.holonomic else 0.0

    def climb_rate(self, command: Command) -> float:
        """Convert a command to an upward speed in m/s, for a robot that moves in a volume.

        A robot with no turn radius can rise vertically, at up to `speed`. A robot with a turn
        radius climbs only while it moves, at an angle of up to 40 degrees.

        Args:
            command: The command to convert, such as the result of `Navigator.toward`.
        """
        checks.instance("command", command, Command)
        speed_fraction = abs(command.throttle) * MAX_CLIMB_SINE if self.turn_radius else 1.0
        return command.climb * speed_fraction * self.speed


def half_width(handling: Handling, is_level: bool = True) -> float:
    """Return the least clearance at which the robot may fit: the radius of its inner circle."""
    if handling.footprint and is_level:
        return polygon_footprint(handling.footprint).inner_radius
    return handling.radius
