"""How a robot moves."""

import math
from dataclasses import KW_ONLY, dataclass

from sightbullet.geometry import checks, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.pose import Pose, unchecked_pose
from sightbullet.geometry.vectors import Frame, Quat, Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.command import Command

STEEPEST = math.radians(40)  # that a swimmer climbs or dives
CLIMB_SHARE = 0.6  # of the turn rate, for pitching


@dataclass(frozen=True)
class Handling:
    """A robot with a top `speed` in m/s, which fits in a circle of `radius` metres about its pose.

    `turn_radius` is its tightest circle in metres. With 0 it turns on the spot, as a differential
    drive does, its rim moving at `speed`. It is steered to keep its pose `margin` metres from
    obstacles (by default 0.3 more than its radius), and to be on a new heading after `response`
    metres (by default what it covers in 0.2 s).
    """

    speed: float
    radius: float
    turn_radius: float = 0
    _: KW_ONLY
    margin: float = 0
    response: float = 0

    def __post_init__(self) -> None:
        speed = checks.number("speed", self.speed, 0)
        radius = checks.positive("radius", self.radius)
        is_rigid = self.turn_radius == math.inf
        checks.settle(
            self,
            speed=speed,
            radius=radius,
            turn_radius=math.inf if is_rigid else checks.number("turn_radius", self.turn_radius, 0),
            margin=checks.number("margin", self.margin, 0, MAX_DISTANCE) or radius + 0.3,
            response=checks.number("response", self.response, 0) or max(0.2 * speed, 0.05),
        )

    def velocities(self, command: Command) -> tuple[float, float]:
        """The speed in m/s and the turn rate in rad/s, to the left, that a `Command` asks for."""
        checks.instance("command", command, Command)
        speed = command.throttle * self.speed
        if not self.turn_radius:
            return speed, command.turn * self.speed / self.radius
        return speed, command.turn * abs(speed) / self.turn_radius


def advanced(pose: Pose, handling: Handling, command: Command, seconds: float, swims: bool) -> Pose:
    """Where a command takes a head that nothing holds back."""
    distance = command.throttle * handling.speed * seconds
    angle = abs(distance) / handling.turn_radius
    turn, climb = command.turn * angle, command.climb * angle * CLIMB_SHARE
    return unchecked_pose(*_moved(pose.position, pose.orientation, distance, turn, climb, swims))


@kernel
def _moved(
    start: Vec, facing: Quat, distance: float, turn: float, climb: float, swims: bool
) -> Frame:
    yaw, pitch = vectors.yaw_and_pitch(vectors.forward(facing))
    orientation = vectors.heading(
        yaw + turn, vectors.clamp(pitch + climb, STEEPEST) if swims else 0.0
    )
    return vectors.along(start, vectors.forward(orientation), distance), orientation
