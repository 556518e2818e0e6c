"""What a robot's poses show of its speed, and of how it answers commands."""

import math

from sightbullet.geometry import vectors
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import Twist
from sightbullet.navigation.robot.pose_history import PoseHistory

_LONGEST_GAP = 10  # intervals between poses, after which someone else has been steering
_AT_REST = 0.02  # of its top speed


class _Lag:
    """Fits `command - rate = lag * acceleration` by least squares, with rates as shares of most."""

    def __init__(self) -> None:
        self._rate = self._products = self._squares = 0.0

    def add(self, commanded: float, rate: float, seconds: float) -> None:
        change, self._rate = rate - self._rate, rate
        self._products += (commanded - rate) * change * seconds
        self._squares += change * change

    @property
    def seconds(self) -> float:
        """The constant keeps a few small samples from counting for much."""
        return max(self._products / (self._squares + 0.02), 0.0)


class Odometry:
    """Where the robot is at `time`, and how it got there. `speed` is negative in reverse."""

    def __init__(self, handling: Handling, place: LevelPose, time: float) -> None:
        self.place, self.time = place, time
        self.speed, self.is_at_rest = 0.0, True
        self.interval = 0.0  # seconds between poses
        self.track = PoseHistory(handling, place)
        self._speed_lag, self._turn_lag = _Lag(), _Lag()

    @property
    def lag(self) -> float:
        return max(self._speed_lag.seconds, self._turn_lag.seconds)

    def leads_to(self, handling: Handling, place: LevelPose, time: float) -> bool:
        """False if the host has moved the robot, or something else has been steering it."""
        seconds = time - self.time
        reach = 2 * handling.speed * seconds + handling.radius
        is_next = seconds <= _LONGEST_GAP * (self.interval or math.inf)
        return is_next and math.dist(place.position, self.place.position) <= reach

    def update(self, handling: Handling, place: LevelPose, time: float, commanded: Twist) -> None:
        """`commanded` is what it has been asked for since the last update."""
        seconds, step = time - self.time, vectors.minus(place.position, self.place.position)
        turn = vectors.wrap(place.yaw - self.place.yaw)
        self.place, self.time = place, time
        self.track.visit(handling, place)
        if not seconds:
            return
        yaw = place.yaw - turn / 2
        self.speed = (step[0] * math.cos(yaw) + step[1] * math.sin(yaw)) / seconds
        self.interval = max(seconds, self.interval / 2)  # a new goal cuts one interval short
        rim_travel = vectors.norm(step) + abs(turn) * handling.radius
        self.is_at_rest = rim_travel <= _AT_REST * handling.speed * seconds
        self._speed_lag.add(commanded.speed / handling.speed, self.speed / handling.speed, seconds)
        if spin := handling.speed / max(handling.turn_radius, handling.radius):
            self._turn_lag.add(commanded.turn_rate / spin, turn / seconds / spin, seconds)
