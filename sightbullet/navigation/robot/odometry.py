"""Estimating a robot's velocity, and its lag in following commands, from successive poses."""

import math

from sightbullet.navigation.robot.arcs import (
    ZERO_TWIST,
    LevelPose,
    Twist,
    arc_between,
    magnitude,
    scaled_twist,
)
from sightbullet.navigation.robot.handling import Handling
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
        self.lag = 0.0  # The estimate in seconds, which is never negative.

    def add_sample(self, commanded: float, measured: float, dt: float) -> None:
        change = measured - self._last_measured
        if not change:
            return
        self._last_measured = measured
        self._sum_of_products += (commanded - measured) * change * dt
        self._sum_of_squares += change * change
        self.lag = max(
            self._sum_of_products / (self._sum_of_squares + _LAG_FIT_REGULARIZATION), 0.0
        )


class Odometry:
    """The robot's latest pose, and its motion as estimated from the poses so far.

    Attributes:
        pose: The latest pose.
        time: The time of that pose, in seconds.
        velocity: The mean velocity since the previous pose.
        is_at_rest: Whether the robot has practically stopped both moving and turning.
        interval: The time between poses, in seconds.
        history: The poses that the robot has driven through.
    """

    def __init__(self, handling: Handling, pose: LevelPose, time: float) -> None:
        self.pose = pose
        self.time = time
        self.velocity = ZERO_TWIST
        self.is_at_rest = True
        self.interval = 0.0
        self.history = PoseHistory(handling, pose)
        self._lag_estimators = [_LagEstimator() for _ in self.velocity]

    @property
    def lag(self) -> float:
        """The delay in seconds from a command to the velocity, on the slowest axis."""
        return max([estimator.lag for estimator in self._lag_estimators])

    def is_continuous_with(self, handling: Handling, pose: LevelPose, time: float) -> bool:
        """Return whether a new pose plausibly follows on from the latest pose.

        The answer is False if the robot was teleported, or if updates stopped for so long that
        another controller must have been driving.
        """
        dt = time - self.time
        max_distance = _MAX_PLAUSIBLE_MULTIPLE_OF_TOP_SPEED * handling.speed * dt + handling.radius
        usual_interval = max(self.interval or math.inf, handling.response / handling.speed)
        is_on_time = dt <= _MAX_MISSED_POSE_UPDATES * usual_interval
        return is_on_time and math.dist(pose.position, self.pose.position) <= max_distance

    def update(self, handling: Handling, pose: LevelPose, time: float, commanded: Twist) -> None:
        """Record a new pose. `commanded` is the twist that was in force since the last update."""
        dt = time - self.time
        arc = arc_between(self.pose, pose)
        self.pose = pose
        self.time = time
        self.history.record(handling, pose)
        if not dt:
            return

        self.velocity = scaled_twist(arc, 1 / dt)
        # Smooth the interval, because a new goal causes a single unusually early update.
        self.interval = max(dt, self.interval / 2)
        edge_speed = magnitude(self.velocity, handling.radius)
        self.is_at_rest = edge_speed <= _REST_SPEED_FRACTION * handling.speed

        max_turn_rate = handling.speed / max(handling.turn_radius, handling.radius)
        limits = handling.speed, handling.speed, handling.speed, max_turn_rate
        for estimator, wanted, measured, limit in zip(
            self._lag_estimators, commanded, self.velocity, limits
        ):
            if limit:
                estimator.add_sample(wanted / limit, measured / limit, dt)
