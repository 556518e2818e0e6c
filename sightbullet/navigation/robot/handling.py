"""A robot's size and kinematic limits, and the motion that a command produces within them."""

import math
from dataclasses import KW_ONLY, dataclass

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Frame, Quat, Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.robot.command import Command
from sightbullet.support import checks
from sightbullet.support.compiled import kernel

# The greatest height that a robot with a turn radius can gain, in metres per metre travelled.
MAX_CLIMB_SINE = math.sin(math.radians(40))
_PITCH_RATE_TO_TURN_RATE_RATIO = 0.6  # A swimming robot pitches more slowly than it turns.


@dataclass(frozen=True)
class Handling:
    """A robot's size and kinematic limits, as a `Navigator` needs to know them.

    Args:
        speed: The top speed in m/s.
        radius: The radius in metres of a circle, centred on the robot's pose, that contains the
            robot. This is a hard limit: paths do not pass through narrower openings.
        turn_radius: The minimum turning radius in metres. With 0, the robot turns on the spot, as
            a differential drive or a drone does, at up to `speed / radius` rad/s. With
            `math.inf`, the robot cannot turn at all.
        margin: The preferred distance in metres from the robot's pose to obstacles, which is kept
            wherever there is room. 0 selects the default, twice the radius.
        response: The distance in metres that the robot travels at top speed while it responds to
            a command. 0 selects the default, two thirds of the radius. A `Navigator` allows more
            once it has measured a longer lag.
        tail: The length in metres of a jointed body behind the pose. A robot with a tail can
            reverse only by retracing the route that it came by.
        trailer: The length in metres of a trailer that would cut corners as much as the tail does.
    """

    speed: float
    radius: float
    turn_radius: float = 0
    _: KW_ONLY
    margin: float = 0
    response: float = 0
    tail: float = 0
    trailer: float = 0

    def __post_init__(self) -> None:
        radius = checks.positive("radius", self.radius)
        can_turn = self.turn_radius != math.inf
        checks.set_frozen(
            self,
            speed=checks.number("speed", self.speed, 0),
            radius=radius,
            turn_radius=checks.number("turn_radius", self.turn_radius, 0) if can_turn else math.inf,
            margin=checks.number("margin", self.margin, 0, MAX_DISTANCE) or 2 * radius,
            response=checks.number("response", self.response, 0) or 2 * radius / 3,
            tail=checks.number("tail", self.tail, 0, MAX_DISTANCE),
            trailer=checks.number("trailer", self.trailer, 0, MAX_DISTANCE),
        )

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
    orientation = vectors.from_yaw_pitch(yaw + turn, pitch)
    return vectors.add_scaled(start, vectors.forward(orientation), distance), orientation
