"""Estimating a robot's speed, and its lag in following commands, from successive poses."""

import math

from sightbullet.geometry import vectors
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import Twist
from sightbullet.navigation.robot.pose_history import PoseHistory

# After this many update intervals with no pose, assume that another controller has been driving.
_MAX_MISSED_POSE_UPDATES = 10
# A robot that seems to have exceeded this multiple of its top speed must have been teleported.
_MAX_PLAUSIBLE_MULTIPLE_OF_TOP_SPEED = 2
_REST_SPEED_FRACTION = 0.02  # Below this fraction of its top speed, the robot counts as at rest.
_LAG_FIT_REGULARIZATION = 0.02  # Keeps the estimated lag near 0 while there is little data.


class _LagEstimator:
    """Fits the first-order model `commanded - measured = lag * acceleration` by least squares.

    Velocities are given as fractions of their maximum.
    """

    def __init__(self) -> None:
        self._last_measured = 0.0
        self._sum_of_products = 0.0
        self._sum_of_squares = 0.0

    def add_sample(self, commanded: float, measured: float, dt: float) -> None:
        change = measured - self._last_measured
        self._last_measured = measured
        self._sum_of_products += (commanded - measured) * change * dt
        self._sum_of_squares += change * change

    @property
    def lag(self) -> float:
        """The estimated lag in seconds, which is never negative."""
        return max(self._sum_of_products / (self._sum_of_squares + _LAG_FIT_REGULARIZATION), 0.0)


class Odometry:
    """The robot's latest pose, and its motion as estimated from the poses so far.

    Attributes:
        pose: The latest pose.
        time: The time of that pose, in seconds.
        speed: The forward speed in m/s, negative in reverse.
        is_at_rest: Whether the robot has practically stopped both moving and turning.
        interval: The time between poses, in seconds.
        history: The poses that the robot has driven through.
    """

    def __init__(self, handling: Handling, pose: LevelPose, time: float) -> None:
        self.pose = pose
        self.time = time
        self.speed = 0.0
        self.is_at_rest = True
        self.interval = 0.0
        self.history = PoseHistory(handling, pose)
        self._speed_estimator = _LagEstimator()
        self._turn_estimator = _LagEstimator()

    @property
    def lag(self) -> float:
        """The delay in seconds from a command to the speed or turn rate, whichever is longer."""
        return max(self._speed_estimator.lag, self._turn_estimator.lag)

    def is_continuous_with(self, handling: Handling, pose: LevelPose, time: float) -> bool:
        """Return whether a new pose plausibly follows on from the latest pose.

        The answer is False if the robot was teleported, or if updates stopped for so long that
        another controller must have been driving.
        """
        dt = time - self.time
        max_distance = _MAX_PLAUSIBLE_MULTIPLE_OF_TOP_SPEED * handling.speed * dt + handling.radius
        is_on_time = dt <= _MAX_MISSED_POSE_UPDATES * (self.interval or math.inf)
        return is_on_time and math.dist(pose.position, self.pose.position) <= max_distance

    def update(self, handling: Handling, pose: LevelPose, time: float, commanded: Twist) -> None:
        """Record a new pose. `commanded` is the twist that was in force since the last update."""
        dt = time - self.time
        displacement = vectors.minus(pose.position, self.pose.position)
        turn = vectors.wrap_angle(pose.yaw - self.pose.yaw)
        self.pose = pose
        self.time = time
        self.history.record(handling, pose)
        if not dt:
            return

        mean_yaw = pose.yaw - turn / 2
        dx, dy, _ = displacement
        self.speed = (dx * math.cos(mean_yaw) + dy * math.sin(mean_yaw)) / dt
        # Smooth the interval, because a new goal causes a single unusually early update.
        self.interval = max(dt, self.interval / 2)
        # The travel of the robot's outer edge includes turning on the spot.
        edge_travel = vectors.norm(displacement) + abs(turn) * handling.radius
        self.is_at_rest = edge_travel <= _REST_SPEED_FRACTION * handling.speed * dt

        self._speed_estimator.add_sample(
            commanded.speed / handling.speed, self.speed / handling.speed, dt
        )
        max_turn_rate = handling.speed / max(handling.turn_radius, handling.radius)
        if max_turn_rate:
            self._turn_estimator.add_sample(
                commanded.turn_rate / max_turn_rate, turn / dt / max_turn_rate, dt
            )
