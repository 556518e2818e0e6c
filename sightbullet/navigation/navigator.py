"""The navigator, which plans a path to a goal, follows the path, and avoids moving obstacles."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.geometry.pose import Pose
from sightbullet.navigation.following import goal_checks, pure_pursuit
from sightbullet.navigation.following.avoidance import SLOWED, SWERVED, UNHINDERED, avoid_movers
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.following.giving_way import GivingWay
from sightbullet.navigation.following.movers import Avoided, Mover, checked_movers
from sightbullet.navigation.following.speed_limits import lookahead_distance
from sightbullet.navigation.following.stalls import StallDetector
from sightbullet.navigation.following.surroundings import build_surroundings
from sightbullet.navigation.following.trip import Status, Trip
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.costmap import make_costmap
from sightbullet.navigation.robot.arcs import ZERO_TWIST, LevelPose, Twist
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.footprint import disc_footprint, polygon_footprint
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import (
    HOLONOMIC,
    MotionModel,
    RobotState,
    accelerate_toward,
    motion_model,
    turns_freely,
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
        seed: The seed for the random wait before a blocked robot gives way.
        tolerance: The robot has arrived when it is at rest within this many metres of the goal.
            None means a third of the robot's radius.
    """

    def __init__(
        self, space: FreeSpace, handling: Handling, seed: int = 0, *, tolerance: float | None = None
    ) -> None:
        checks.instance("space", space, FreeSpace)
        self._maps = internal(space)
        self._tolerance = None if tolerance is None else checks.positive("tolerance", tolerance)
        self._odometry: Odometry | None = None
        self._trip: Trip | None = None
        self._stall_detector = StallDetector()
        self._giving_way = GivingWay(self._maps, np.random.default_rng(checks.seed(seed)))
        self._last_update_time = -math.inf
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
            if handling.footprint and self._maps.is_level:
                self._footprint = polygon_footprint(handling.footprint)
            else:
                self._footprint = disc_footprint(handling.radius)
            self._nominal_model = motion_model(handling, self._footprint)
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

        The status is "waiting" while movers block the robot or the robot gives way to them, while
        the speed or throttle is 0, and before the first goal. If the goal is "unreachable", the
        robot drives as near as it can and stops.
        """
        return self._status

    @property
    def is_giving_way(self) -> bool:
        """Whether the robot is backing off to a passing place, or waiting there, to end a jam."""
        return self._giving_way.passing_place is not None

    @property
    def path(self) -> Floats:
        """The points (n, 3) of the planned path that are still to be driven.

        The array is empty if there is no path. On a floor plan, every point has the robot's height.
        """
        return self._remaining_poses()[:, :3].copy()

    @property
    def poses(self) -> list[Pose]:
        """The points of `path` with the yaw that is planned at each, as for drawing a footprint."""
        return [Pose.from_yaw(row[:3], row[3]) for row in self._remaining_poses().tolist()]

    def _remaining_poses(self) -> Floats:
        poses = self._trip.remaining_poses() if self._trip else np.empty((0, 4))
        if self._maps.is_level:
            poses[:, 2] = self._robot_z
        return poses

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
        level_goal = LevelPose(self._maps.flattened(goal_pose.position), goal_pose.yaw)
        if self._trip and not self._trip.is_valid_for(self._target(level_goal), robot_pose, time):
            self._trip = None
        if not is_update_due and self._trip:
            return self._command

        self._robot_z = pose.position[2]
        twist = ZERO_TWIST
        self._status = "waiting"
        if speed_fraction and self._handling.speed:
            odometry = self._update_odometry(robot_pose, time)
            twist = self._navigate(level_goal, odometry, speed_fraction)
            if any(map(self._maps.is_on_another_storey, (goal_pose.position, pose.position))):
                self._status = "unreachable"
        is_first_update = self._last_update_time == -math.inf
        seconds = (
            self._twist_update_rate.period(self._handling)
            if is_first_update
            else time - self._last_update_time
        )
        self._last_update_time = time
        self._twist = accelerate_toward(self._nominal_model, self._twist, twist, seconds)
        self._command = twist_to_command(self._handling, self._twist)
        return self._command

    def _target(self, goal: LevelPose) -> LevelPose:
        """Return where to drive now: a passing place if the robot is giving way, or the goal."""
        place = self._giving_way.passing_place
        return LevelPose(place, math.nan) if place else goal

    def _update_odometry(self, pose: LevelPose, time: float) -> Odometry:
        """Add a pose to the odometry. After a jump in position or time, start navigation afresh."""
        if self._odometry and self._odometry.is_continuous_with(self._handling, pose, time):
            self._odometry.update(self._handling, pose, time, self._twist)
        else:
            self._odometry = Odometry(self._handling, pose, time)
            self._stall_detector = StallDetector()
            self._giving_way.reset()
            self._twist = ZERO_TWIST
            self._last_update_time = -math.inf
            self._trip = None
        return self._odometry

    def _navigate(self, goal: LevelPose, odometry: Odometry, speed_fraction: float) -> Twist:
        """Run one control step: replan if needed, set the status, and return the wanted twist."""
        pose = odometry.pose
        model = self._measured_model(odometry, speed_fraction)
        target = self._target(goal)
        if self._trip is None:
            self._trip = Trip(self._maps, self._handling, self.tolerance, target)
        trip = self._trip
        static_costmap = make_costmap(self._maps.field, self._footprint, self._handling.margin)
        tail = tail_table(self._links, self._handling, self._maps.is_level)
        surroundings = build_surroundings(
            static_costmap, self._mover_table, tail, model, pose, trip.obstacle_search_radius(pose)
        )
        self._stall_detector.update(self._handling, model, odometry, self._twist)
        progress = trip.update(target, model, surroundings, odometry, self._stall_detector)

        state = RobotState(pose, ZERO_TWIST if odometry.is_at_rest else odometry.velocity)
        hindrance = UNHINDERED
        if model.tail_length and progress.segment.gear < 0:
            # In reverse, the head moves through space that the body already occupies. Only the tip
            # of the tail can hit a mover.
            twist = pure_pursuit.follow_path(model, static_costmap, state, progress)
            braking_distance = lookahead_distance(model, twist.forward)
            behind = odometry.history.points_behind_tail(self._handling, pose, braking_distance)
            if surroundings.would_touch_mover_at(behind):
                twist, hindrance = ZERO_TWIST, SLOWED
        elif len(surroundings.moving):
            twist, hindrance = avoid_movers(
                model, surroundings.costmap, state, progress, surroundings.moving
            )
            trip.has_swerved |= hindrance == SWERVED
        else:
            twist = pure_pursuit.follow_path(model, surroundings.costmap, state, progress)
        trip.is_stuck = hindrance == UNHINDERED and not any(twist) and odometry.is_at_rest
        # A disc turns to the goal's yaw once it is there, or on the way if it is holonomic.
        may_turn = model.drive == HOLONOMIC or (trip.is_at_path_end and not any(twist))
        if may_turn and trip.is_goal_reachable and turns_freely(model):
            twist = twist._replace(turn=goal_checks.turn_rate_to_goal_yaw(model, target, odometry))

        status = trip.status(target, odometry, is_driving=any(twist))
        self._status = status if target is goal else "waiting"
        if len(surroundings.movers):
            is_hindered = hindrance != UNHINDERED or not any(twist)
            self._giving_way.update(model, odometry, surroundings.movers, trip, goal, is_hindered)
        else:
            self._giving_way.reset()
        return twist

    def _measured_model(self, odometry: Odometry, speed_fraction: float) -> MotionModel:
        """Adjust the robot's nominal model for its measured lag and the allowed speed."""
        model = self._nominal_model
        lag = odometry.lag
        return model._replace(
            max_speed=speed_fraction * model.max_speed,
            lag=lag,
            reaction_time=max(model.reaction_time, _LAG_SAFETY_FACTOR * lag + odometry.interval),
            stop_tolerance=min(self.tolerance / 2, model.stop_tolerance),
        )
