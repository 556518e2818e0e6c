"""The navigator, which plans a path to a goal, follows the path, and avoids moving obstacles."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following import avoidance, goal_checks, pure_pursuit
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.following.movers import Avoided, Mover, checked_movers
from sightbullet.navigation.following.speed_limits import lookahead_distance
from sightbullet.navigation.following.stalls import StallDetector
from sightbullet.navigation.following.surroundings import build_surroundings
from sightbullet.navigation.following.trip import Status, Trip
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.costmap import make_costmap
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import (
    ZERO_TWIST,
    RobotModel,
    RobotState,
    twist_to_command,
)
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.navigation.robot.tail import tail_table
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

# The controller assumes that the robot lags this many times more than was measured. With a smaller
# factor, the robot would weave from side to side.
_LAG_SAFETY_FACTOR = 1.5
_DEFAULT_GOAL_TOLERANCE_IN_RADII = 1 / 3  # close enough for the robot to cover the goal


class Navigator:
    """Drives a robot to a goal, avoiding mapped and moving obstacles, and stops the robot there.

    Call `toward` at every step with the robot's pose, and send the resulting `Command` to the
    robot.

    Args:
        space: The map in which to plan.
        handling: The robot's size and kinematic limits.
        seed: The random seed for controllers that are built on a navigator, such as `Hunter`.
            A plain navigator does nothing at random.
        tolerance: The robot has arrived when it is at rest within this many metres of the goal.
            None means a third of the robot's radius.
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
        self._stall_detector = StallDetector()
        self._status: Status = "waiting"
        self._twist = ZERO_TWIST
        self._command = Command()
        self._twist_update_rate = ControlRate()
        self._robot_z = 0.0  # The height at which `path` is reported on a floor plan.
        self.handling = handling
        self.avoid = ()
        self.links = ()

    @property
    def handling(self) -> Handling:
        """The robot's size and kinematic limits. Setting a different value discards the path."""
        return self._handling

    @handling.setter
    def handling(self, handling: Handling) -> None:
        checks.instance("handling", handling, Handling)
        if handling != getattr(self, "_handling", None):
            self._handling = handling
            self._trip = None

    @property
    def avoid(self) -> Avoided:
        """The `Mover`s to keep clear of. Set this property again whenever they have moved.

        A bare point, (x, y) or (x, y, z), stands for a stationary `Mover` of the robot's own size.
        """
        return self._avoid

    @avoid.setter
    def avoid(self, items: Iterable[Mover | ArrayLike]) -> None:
        self._avoid, self._mover_table = checked_movers(items)

    @property
    def links(self) -> Floats:
        """The centres (n, 3) of the robot's own jointed body, head first, which paths steer round.

        Set this property again as the body moves. A `Creature` does so for its controller.
        """
        return self._links.copy()

    @links.setter
    def links(self, positions: ArrayLike) -> None:
        self._links = checks.array("links", positions, ("n", 3))

    @property
    def tolerance(self) -> float:
        """The distance from the goal, in metres, within which the robot counts as arrived."""
        return self._tolerance or self._handling.radius * _DEFAULT_GOAL_TOLERANCE_IN_RADII

    @property
    def status(self) -> Status:
        """The state of navigation: "moving", "waiting", "arrived" or "unreachable".

        The status is "waiting" while movers block the robot, while the speed or throttle is 0, and
        before the first goal. If the goal is "unreachable", the robot drives as near as it can and
        stops.
        """
        return self._status

    @property
    def path(self) -> Floats:
        """The points (n, 3) of the planned path that are still to be driven.

        The array is empty if there is no path. On a floor plan, every point has the robot's height.
        """
        points = self._trip.remaining_points() if self._trip else np.empty((0, 3))
        if self._maps.is_level:
            points[:, 2] = self._robot_z
        return points

    def toward(
        self, goal: ArrayLike | Pose, pose: Pose, time: float, throttle: float = 1
    ) -> Command:
        """Return the `Command` that drives the robot toward a goal. Call this at every step.

        Args:
            goal: A point (x, y, z), or (x, y) on a floor plan, to reach with any heading. Give a
                `Pose` instead to make the robot also end with that pose's yaw.
            pose: The robot's current pose.
            time: The current time in seconds, which must not go backward between calls.
            throttle: The fraction of the robot's top speed that may be used, from 0 to 1.
        """
        checks.instance("pose", pose, Pose)
        goal_pose = goal_checks.checked_goal(self._maps, goal)
        speed_fraction = checks.number("throttle", throttle, 0, 1)
        is_update_due = self._twist_update_rate.is_due(self._handling, time)
        robot_pose = LevelPose(self._maps.flattened(pose.position), pose.yaw)
        if self._trip and not self._trip.is_valid_for(goal_pose, robot_pose, time):
            self._trip = None
        if is_update_due or self._trip is None:
            self._robot_z = pose.position[2]
            if speed_fraction and self._handling.speed:
                odometry = self._update_odometry(robot_pose, time)
                self._update_twist(goal_pose, odometry, speed_fraction)
            else:
                self._twist = ZERO_TWIST
                self._status = "waiting"
            self._command = twist_to_command(self._handling, self._twist)
        return self._command

    def _update_odometry(self, pose: LevelPose, time: float) -> Odometry:
        """Add a pose to the odometry. After a jump in position or time, start navigation afresh."""
        if self._odometry and self._odometry.is_continuous_with(self._handling, pose, time):
            self._odometry.update(self._handling, pose, time, self._twist)
        else:
            self._odometry = Odometry(self._handling, pose, time)
            self._stall_detector = StallDetector()
            self._trip = None
        return self._odometry

    def _update_twist(self, goal: LevelPose, odometry: Odometry, speed_fraction: float) -> None:
        """Run one control step: replan if needed, then set the velocity command and the status."""
        pose = odometry.pose
        model = self._robot_model(odometry, speed_fraction)
        if self._trip is None:
            self._trip = Trip(self._maps, self._handling, self.tolerance, goal)
        trip = self._trip
        static_costmap = make_costmap(self._maps.field, model.radius, self._handling.margin)
        tail = tail_table(self._links, self._handling, self._maps.is_level)
        surroundings = build_surroundings(
            static_costmap, self._mover_table, tail, model, pose, trip.obstacle_search_radius(pose)
        )
        self._stall_detector.update(self._handling, model, odometry, self._twist)
        progress = trip.update(goal, model, surroundings, odometry, self._stall_detector)

        state = RobotState(pose.position, pose.yaw, 0.0 if odometry.is_at_rest else odometry.speed)
        if model.has_tail and progress.segment.gear < 0:
            # In reverse, the head moves through space that the body already occupies. Only the tip
            # of the tail can hit a mover.
            twist = pure_pursuit.follow_path(model, static_costmap, state, progress)
            braking_distance = lookahead_distance(model, twist.speed)
            behind = odometry.history.points_behind_tail(self._handling, pose, braking_distance)
            if surroundings.would_touch_mover_at(behind):
                twist = ZERO_TWIST
        elif len(surroundings.moving):
            twist, leaves_path = avoidance.avoid_movers(
                model, surroundings.costmap, state, progress, surroundings.moving
            )
            trip.has_swerved |= leaves_path
        else:
            twist = pure_pursuit.follow_path(model, surroundings.costmap, state, progress)
        if trip.is_at_path_end and trip.is_goal_reachable and not any(twist):
            twist = goal_checks.rotate_to_goal_yaw(model, goal, odometry)
        self._twist = twist
        self._status = trip.status(goal, odometry, is_driving=any(twist))

    def _robot_model(self, odometry: Odometry, speed_fraction: float) -> RobotModel:
        """Combine the robot's `Handling` with its measured lag and the allowed speed."""
        handling = self._handling
        lag = odometry.lag
        nominal_reaction_time = handling.response / handling.speed
        measured_reaction_time = _LAG_SAFETY_FACTOR * lag + odometry.interval
        default_tolerance = handling.radius * _DEFAULT_GOAL_TOLERANCE_IN_RADII
        return RobotModel(
            max_speed=speed_fraction * handling.speed,
            max_spin_rate=handling.speed / handling.radius,
            radius=handling.radius,
            turn_radius=handling.turn_radius,
            has_tail=handling.tail > 0,
            lag=lag,
            reaction_time=max(nominal_reaction_time, measured_reaction_time),
            stop_tolerance=min(self.tolerance, default_tolerance) / 2,
        )
