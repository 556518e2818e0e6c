"""Getting a robot to a goal: plan a path, follow it, avoid what moves, and say how it is going."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following import avoidance, goal_checks, movers, pure_pursuit
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.following.movers import Avoided, Mover
from sightbullet.navigation.following.speed_limits import lookahead
from sightbullet.navigation.following.stalls import StallDetector
from sightbullet.navigation.following.surroundings import survey
from sightbullet.navigation.following.trip import Status, Trip
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.costmap import costmap_for
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import STILL, RobotModel, RobotState, command_for
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

_LAGS = 1.5  # of its measured lag, that a robot is given to react. Less, and it would weave.


class Navigator:
    """Drives a robot with a `Handling` to a goal in a `FreeSpace`, and stops it there.

    It has arrived when it is at rest within `tolerance` metres, by default a third of its radius.
    `seed` is for the controllers built on it: a Navigator itself does nothing at random.
    """

    def __init__(
        self, space: FreeSpace, handling: Handling, seed: int = 0, *, tolerance: float | None = None
    ) -> None:
        checks.instance("space", space, FreeSpace)
        checks.seed(seed)
        self._maps = internal(space)
        self._tolerance = None if tolerance is None else checks.positive("tolerance", tolerance)
        self._odometry: Odometry | None = None
        self._trip: Trip | None = None
        self._stalls = StallDetector()
        self._status: Status = "waiting"
        self._twist, self._command = STILL, Command()
        self._pace, self._height = ControlRate(), 0.0
        self.handling, self.avoid = handling, ()

    @property
    def handling(self) -> Handling:
        """The robot that is steered. It can be replaced."""
        return self._handling

    @handling.setter
    def handling(self, handling: Handling) -> None:
        checks.instance("handling", handling, Handling)
        if handling != getattr(self, "_handling", None):
            self._handling, self._trip = handling, None

    @property
    def avoid(self) -> Avoided:
        """The `Mover`s to keep clear of. Set it whenever they have moved.

        A bare point is a still Mover of the robot's own size.
        """
        return self._avoid

    @avoid.setter
    def avoid(self, items: Iterable[Mover | ArrayLike]) -> None:
        self._avoid, self._movers = movers.checked(items)

    @property
    def tolerance(self) -> float:
        """How near to a goal, in metres, counts as there."""
        return self._tolerance or self._handling.radius / 3

    @property
    def status(self) -> Status:
        """One of "moving", "waiting" (for a way past movers), "arrived" and "unreachable".

        While a goal is "unreachable", it drives as near as it can and stops.
        """
        return self._status

    @property
    def path(self) -> Floats:
        """(n, 3): what is left of the path that it means to follow."""
        points = self._trip.points() if self._trip else np.empty((0, 3))
        if self._maps.is_level:
            points[:, 2] = self._height
        return points

    def toward(
        self, goal: ArrayLike | Pose, pose: Pose, time: float, throttle: float = 1
    ) -> Command:
        """The `Command` that takes a robot at `pose` toward `goal`, at `time` seconds.

        Call it at every step. The goal is a point, or a `Pose` to end facing its way. It drives
        at up to the share `throttle` of its top speed.
        """
        checks.instance("pose", pose, Pose)
        target, share = (
            goal_checks.goal_in(self._maps, goal),
            checks.number("throttle", throttle, 0, 1),
        )
        is_due = self._pace.is_due(self._handling, time)
        place = LevelPose(self._maps.flattened(pose.position), pose.yaw)
        if self._trip and not self._trip.serves(target, place, time):
            self._trip = None
        if is_due or self._trip is None:
            self._height = pose.position[2]
            if share and self._handling.speed:
                self._decide(target, self._observed(place, time), share)
            else:
                self._twist, self._status = STILL, "waiting"
            self._command = command_for(self._handling, self._twist)
        return self._command

    def _observed(self, place: LevelPose, time: float) -> Odometry:
        if self._odometry and self._odometry.leads_to(self._handling, place, time):
            self._odometry.update(self._handling, place, time, self._twist)
        else:
            self._odometry, self._stalls = Odometry(self._handling, place, time), StallDetector()
            self._trip = None
        return self._odometry

    def _decide(self, goal: LevelPose, odometry: Odometry, share: float) -> None:
        place, model = odometry.place, self._model(odometry, share)
        trip = self._trip = self._trip or Trip(self._maps, self._handling, self.tolerance, goal)
        walls = costmap_for(self._maps.field, model.radius, self._handling.margin)
        costmap, moving = around = survey(walls, self._movers, model, place, trip.reach(place))
        self._stalls.check(model, odometry, self._twist)
        course = trip.course(goal, model, around, odometry, self._stalls)

        motion = RobotState(
            place.position, place.yaw, 0.0 if odometry.is_at_rest else odometry.speed
        )
        if model.has_tail and course.leg.gear < 0:
            # Its head goes where its body is. Only the end of its tail can run into anything.
            twist = pure_pursuit.follow(model, walls, motion, course)
            braking = lookahead(model, twist.speed)
            if around.touches(odometry.track.beyond_tail(self._handling, place, braking)):
                twist = STILL
        elif len(moving):
            twist, has_left_path = avoidance.avoid(model, costmap, motion, course, moving)
            trip.has_dodged |= has_left_path
        else:
            twist = pure_pursuit.follow(model, costmap, motion, course)
        if trip.is_done and trip.can_arrive and not any(twist):
            twist = goal_checks.last_turn(model, goal, odometry)
        self._twist, self._status = twist, trip.status(goal, odometry, is_driving=any(twist))

    def _model(self, odometry: Odometry, share: float) -> RobotModel:
        handling, lag = self._handling, odometry.lag
        return RobotModel(
            speed=share * handling.speed,
            spin=handling.speed / handling.radius,
            radius=handling.radius,
            turn_radius=handling.turn_radius,
            has_tail=handling.tail > 0,
            lag=lag,
            reaction=max(handling.response / handling.speed, _LAGS * lag + odometry.interval),
            precision=min(self.tolerance, handling.radius / 3) / 2,
        )
