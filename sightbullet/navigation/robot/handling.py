"""How a robot moves."""

import math
from dataclasses import KW_ONLY, dataclass

from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Frame, Quat, Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.robot.command import Command
from sightbullet.support import checks
from sightbullet.support.compiled import kernel

STEEPEST = math.sin(math.radians(40))  # the metres that a swimmer can climb in a metre swum
_PITCH_SHARE = 0.6  # of a swimmer's turn rate, at which it pitches


@dataclass(frozen=True)
class Handling:
    """A robot with a top `speed` in m/s, which fits in a circle of `radius` metres about its pose.

    `turn_radius` is its tightest circle in metres. With 0 it turns on the spot, as a differential
    drive or a drone does, its rim moving at `speed`. The radius is a limit. `margin` is the
    distance from its pose to obstacles that it keeps where it can, by default twice the radius.
    `response` is the distance in which it answers a command at top speed, by default two thirds
    of the radius; a `Navigator` allows more once it has measured a longer lag.

    `tail` is the length in metres of a jointed body behind the pose, which lets it reverse only
    along its own track. That body cuts corners as a trailer of length `trailer` does.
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
        is_rigid = self.turn_radius == math.inf
        checks.set_frozen(
            self,
            speed=checks.number("speed", self.speed, 0),
            radius=radius,
            turn_radius=math.inf if is_rigid else checks.number("turn_radius", self.turn_radius, 0),
            margin=checks.number("margin", self.margin, 0, MAX_DISTANCE) or 2 * radius,
            response=checks.number("response", self.response, 0) or 2 * radius / 3,
            tail=checks.number("tail", self.tail, 0, MAX_DISTANCE),
            trailer=checks.number("trailer", self.trailer, 0, MAX_DISTANCE),
        )

    def velocities(self, command: Command) -> tuple[float, float]:
        """The speed in m/s and the turn rate in rad/s, to the left, that a `Command` asks for."""
        checks.instance("command", command, Command)
        speed = command.throttle * self.speed
        if not self.turn_radius:
            return speed, command.turn * self.speed / self.radius
        return speed, command.turn * abs(speed) / self.turn_radius

    def climb_rate(self, command: Command) -> float:
        """The upward speed in m/s that a `Command` asks for, in a volume.

        With no turn radius it rises straight up at as much as `speed`. With one it climbs only
        while it moves, at up to 40 degrees.
        """
        checks.instance("command", command, Command)
        share = abs(command.throttle) * STEEPEST if self.turn_radius else 1.0
        return command.climb * share * self.speed


def next_pose(
    pose: Pose, handling: Handling, command: Command, seconds: float, swims: bool
) -> Pose:
    """Where a command takes a head that has a turn radius, and that nothing holds back."""
    distance = command.throttle * handling.speed * seconds
    angle = abs(distance) / handling.turn_radius
    pitch = math.asin(command.climb * math.copysign(STEEPEST, distance)) if swims else 0.0
    pitch_step = angle * _PITCH_SHARE if swims else math.inf
    start = pose.position, pose.orientation
    return unchecked_pose(*_moved(*start, distance, command.turn * angle, pitch, pitch_step))


@kernel
def _moved(
    start: Vec, facing: Quat, distance: float, turn: float, wanted_pitch: float, pitch_step: float
) -> Frame:
    yaw, pitch = vectors.yaw_and_pitch(vectors.forward(facing))
    pitch += vectors.clamp(wanted_pitch - pitch, pitch_step)
    orientation = vectors.heading(yaw + turn, pitch)
    return vectors.add_scaled(start, vectors.forward(orientation), distance), orientation
