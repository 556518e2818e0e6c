"""`Hunter`: a controller that patrols, chases what it sees, and searches for what it has lost."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.behavior import hearing, pursuit
from sightbullet.behavior.belief import Clue
from sightbullet.behavior.blackboard import Blackboard, Member
from sightbullet.behavior.escape import capped_turn_radius
from sightbullet.behavior.looking import BeliefObserver
from sightbullet.behavior.next_best_view import NextBestViewPlanner, Situation
from sightbullet.behavior.patrol import WaypointLoop
from sightbullet.errors import InvalidValueError
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.lattice import to_public_layout
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade, internal

HunterState = Literal["patrol", "chase", "search"]
"""What a `Hunter` is doing: patrolling, chasing a target in view, or searching for a lost one."""

_THROTTLE_BY_STATE = {"patrol": 0.9, "chase": 1.0, "search": 0.9}  # shares of top speed
_WAYPOINT_THROTTLE = 0.7  # the share of top speed used for driving from waypoint to waypoint

_TIME_UNSEEN_BEFORE_LOST = 0.3  # seconds for which a target can be out of sight before it is lost
_LOST_TARGET_MEMORY_TIME = 6  # seconds for which the tracker remembers a lost target

# A lost target is assumed to move at this share of the hunter's speed or more, since even a target
# that stood still may have moved off.
_MIN_TARGET_TO_HUNTER_SPEED_RATIO = 0.2

# A goal counts as reached within the larger of these two distances. Any nearer, the goal is no
# longer worth steering for.
_GOAL_TOLERANCE_IN_RESPONSE_DISTANCES = 2  # multiples of `Handling.response`
_GOAL_TOLERANCE_IN_TURN_RADII = 1.5
_FACING_STEP = 0.25  # radians; a goal's yaw changes in steps, because each change costs a new plan
# A hunter that has arrived gives up on seeing its goal once it faces the goal to within this angle.
_FACING_TOLERANCE = 0.1  # radians


def default_tracker(notice_time: float = 0) -> Tracker:
    """Return a tracker with the timing that suits a hunter."""
    return Tracker(
        notice_time=notice_time,
        grace_time=_TIME_UNSEEN_BEFORE_LOST,
        memory_time=_LOST_TARGET_MEMORY_TIME,
    )


class Hunter(Navigator, Facade[Member]):
    """A controller that patrols, chases the nearest target it sees, and searches for lost ones.

    The hunter knows only what it has seen or heard, and what its `Team` has told it. It keeps that
    knowledge in its `tracker` and its `belief`.

    Args:
        space: The map to drive through.
        handling: The robot's size and limits of motion.
        waypoints: The points to patrol in a loop, in metres. Each is (x, y, z), or (x, y) on a
            floor plan. With no waypoints, the hunter patrols by looking where it has not looked.
        seed: The seed for the random choices of where to look and when to give way.
        tolerance: The robot stops within this many metres of a goal, such as a still target. None
            means a third of the robot's radius.

    Attributes:
        tracker: The `Tracker` that turns the hunter's views into tracks of targets.
        state: What the hunter is doing: "patrol", "chase" or "search".
        unreachable: The waypoints that the hunter has found it cannot reach. For each, it warns
            once, and drives as near as it can.
    """

    def __init__(
        self,
        space: FreeSpace,
        handling: Handling,
        waypoints: Iterable[ArrayLike] = (),
        seed: int = 0,
        *,
        tolerance: float | None = None,
    ) -> None:
        super().__init__(space, handling, seed, tolerance=tolerance)
        self._space = internal(space)
        self._waypoints = WaypointLoop(self._space, waypoints)
        self.tracker = default_tracker()
        self.state: HunterState = "patrol"
        self.unreachable: list[Vec] = self._waypoints.unreachable

        blackboard = Blackboard(self._space)
        self._internal = Member(blackboard, self.tracker, handling)
        blackboard.members.append(self._internal)
        self._view_planner = NextBestViewPlanner(
            self._space, blackboard.patrol_belief, np.random.default_rng(seed)
        )
        self._decision_rate = ControlRate()
        self._decided_command = Command()  # repeated until the next decision
        self._current_goal: Vec | Pose | None = None
        self._last_view: View | None = None
        self._observer = BeliefObserver(self._space)

    @property
    def belief(self) -> Floats:
        """The probability that an unseen target is in each cell of a grid. It sums to 1.

        The array's axes are (y, x) on a floor plan, and (z, y, x) in a volume. The cells divide the
        `bounds` of the hunter's `FreeSpace` evenly, and each is at least five map cells wide. The
        array is read-only: to tell the hunter where to look, call `alert`.
        """
        grid = to_public_layout(self._space.lattice, self._internal.blackboard.probabilities())
        grid.flags.writeable = False
        return grid

    def alert(self, position: ArrayLike, radius: float = 1) -> None:
        """Tell the hunter that a target may be near a position, as an alarm or a report would.

        The hunter searches from there, and then returns to its patrol. A later alert replaces an
        earlier one. A hunter that is chasing ignores the alert.

        Args:
            position: A point (x, y, z) within the map's bounds, or (x, y) on a floor plan.
            radius: How far from `position` the target may be, in metres, going round walls.
        """
        point = self._space.checked_point_in_bounds("position", position)
        radius = checks.number("radius", radius, 0, MAX_DISTANCE)
        if self.state != "chase":
            clue = Clue(point, radius, vectors.ORIGIN, self._min_target_speed(), age=0.0)
            self._internal.blackboard.start_search(self._internal, clue, None)
            self.state = "search"

    def hear(self, position: ArrayLike, range: float) -> bool:
        """Report a noise, and return whether it reaches the hunter, which then gets an `alert`.

        Sound takes the shortest way through the map's free space, round walls and through doors.
        The hunter listens from the pose of its latest `update`. A hunter that is chasing hears the
        noise, but ignores it.

        Args:
            position: Where the noise is made: a point (x, y, z) within the map's bounds, or (x, y)
                on a floor plan.
            range: How far the noise carries, in metres.
        """
        point = self._space.checked_point_in_bounds("position", position)
        range = checks.number("range", range, 0)
        if self._last_view is None:
            raise InvalidValueError("a hunter must know where it is to hear: call update first")
        is_heard = hearing.is_within_earshot(self._space, self._internal.position, point, range)
        if is_heard:
            self.alert(point)
        return is_heard

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """Take in the latest view, and return the `Command` for the robot. Call it at every step.

        Args:
            pose: The robot's pose in the world.
            view: What the robot sees. Between scans, pass the same `View` again.
            time: The simulation time in seconds, which must never decrease.
        """
        checks.instance("pose", pose, Pose)
        member = self._internal
        member.position = pose.position
        if view is not self._last_view or view is None:  # The tracker rejects None with an error.
            self._update_tracker(view, time)
        if not self._decision_rate.is_due(self.handling, time):
            return self._decided_command
        member.time = time
        member.handling = self.handling

        optics = self._field_within_tracking_range(view)
        notice_time = internal(self.tracker).notice_time
        self._observer.update(member.blackboard.beliefs(), view, optics, notice_time, time)
        self.state, goal = self._choose_state_and_goal(pose, optics, time)
        is_goal_a_waypoint = goal is self._waypoints.current
        throttle = _WAYPOINT_THROTTLE if is_goal_a_waypoint else _THROTTLE_BY_STATE[self.state]
        self._current_goal = goal
        was_giving_way = self.is_giving_way
        self._decided_command = self.toward(self._facing(goal, pose), pose, time, throttle)
        if self.is_giving_way and not was_giving_way:  # Look elsewhere, since others are here.
            self._view_planner.give_up_on_goal()
        if is_goal_a_waypoint and self._waypoints.current and self.status == "unreachable":
            path_end = tuple(self.path[-1])
            self._waypoints.warn_if_far(self._waypoints.current, path_end, self.handling.radius)
        return self._decided_command

    def _facing(self, goal: Vec | Pose, pose: Pose) -> Vec | Pose:
        """Make a holonomic robot face its goal, which it could otherwise approach backward."""
        if not self.handling.holonomic or isinstance(goal, Pose) or self._has_reached(pose, goal):
            return goal
        x, y, _ = vectors.minus(goal, pose.position)
        return Pose.from_yaw(goal, _FACING_STEP * round(math.atan2(y, x) / _FACING_STEP))

    def _update_tracker(self, view: View, time: float) -> None:
        """Give a new view to the tracker, and start or end a search as targets come and go."""
        member = self._internal
        blackboard = member.blackboard
        member.tracker = self.tracker
        for target in member.tracked_targets - self.tracker.tracks.keys():
            blackboard.forget(target)  # The user has called `tracker.forget` on the target.
        previous_tracks = self.tracker.tracks
        events = self.tracker.update(view, time)
        member.time = time
        for kind, target, _ in events:
            if kind == "seen":
                blackboard.end_searches_for(target)
            elif kind == "lost" and not blackboard.is_seen_by_teammate(member, target):
                clue = self._clue_from_track(previous_tracks[target], time)
                blackboard.start_search(member, clue, target)
            elif kind == "forgotten" and member.search and member.search.target == target:
                member.search.target = None  # The search goes on.
        member.tracked_targets = set(self.tracker.tracks)
        self._last_view = view

    def _clue_from_track(self, track: Track, time: float) -> Clue:
        speed = max(vectors.norm(self._space.flattened(track.velocity)), self._min_target_speed())
        return Clue(track.position, 0.0, track.velocity, speed, age=time - track.time)

    def _min_target_speed(self) -> float:
        return max(_MIN_TARGET_TO_HUNTER_SPEED_RATIO * self.handling.speed, 1e-9)

    def _field_within_tracking_range(self, view: View) -> Optics:
        """Return the field of view, shortened to the range at which the tracker notices targets."""
        optics = optics_of(view.field)
        return optics._replace(far=min(optics.far, internal(self.tracker).gain_range))

    def _choose_state_and_goal(
        self, pose: Pose, optics: Optics, time: float
    ) -> tuple[HunterState, Vec | Pose]:
        """Chase if a target is seen, else search if there is a clue, and otherwise patrol."""
        member = self._internal
        blackboard = member.blackboard
        member.claim = None
        if track := blackboard.choose_target_to_chase(member):
            # If it is not known which target was being searched for, assume that it is this one.
            if member.search and member.search.target is None:
                member.search = None
            self._view_planner.drop_goal()
            return "chase", self._chase_goal(track, pose)
        if search := member.search:
            if not search.is_over() and (goal := self._goal_to_view(pose, optics, time)):
                return "search", goal
            blackboard.leave_search(member, search)
        if not self._waypoints.points:
            return "patrol", self._goal_to_view(pose, optics, time) or pose.position
        waypoint = self._waypoints.current
        has_reached = waypoint is not None and self._has_reached(pose, waypoint)
        return "patrol", self._waypoints.goal(has_reached, self.status == "unreachable", time)

    def _chase_goal(self, track: Track, pose: Pose) -> Vec:
        """Return a point by the target, or the next point on a way round to the target."""
        member = self._internal
        if route := member.blackboard.route_to_chased_target(member, track.position):
            subgoal = route.subgoal(pose.position, self.handling)
            if subgoal != route.end:
                return self._space.on_floor(subgoal)
        return pursuit.intercept_point(self._space, self.handling, pose.position, track)

    def _goal_to_view(self, pose: Pose, optics: Optics, time: float) -> Vec | Pose | None:
        """Return a goal that brings an unseen place into view, or None if there is no such goal.

        The hunter drives toward the place until it is seen. If the hunter arrives without having
        seen the place, it turns to face it.
        """
        member = self._internal
        planner = self._view_planner
        claims = member.blackboard.claims_of_teammates(member)
        situation = Situation(pose, self.handling, optics, self.avoid, claims, time)
        destination = planner.where_to_drive(member.belief, situation)
        if destination and self._has_reached(pose, destination):
            x, y, _ = vectors.minus(planner.point_to_see(), pose.position)
            yaw = math.atan2(y, x)
            is_facing = abs(math.remainder(yaw - pose.yaw, math.tau)) < _FACING_TOLERANCE
            # With a notice time, the hunter must keep facing the place until the goal's deadline.
            has_failed_to_see = is_facing and not internal(self.tracker).notice_time
            # A robot that cannot turn on the spot would take too long to face the place.
            if not has_failed_to_see and not self.handling.turn_radius:
                member.claim = planner.claim
                return Pose.from_yaw(pose.position, yaw)
            planner.give_up_on_goal()
            destination = planner.where_to_drive(member.belief, situation)
        member.claim = planner.claim
        return destination

    def _has_reached(self, pose: Pose, goal: Vec) -> bool:
        """Return whether the robot is so near a goal that it is no longer worth steering for.

        For a goal that is unreachable, the end of the path toward it is tested instead.
        """
        if goal == self._current_goal and self.status == "unreachable":
            goal = tuple(self.path[-1].tolist())
        max_distance = max(
            _GOAL_TOLERANCE_IN_RESPONSE_DISTANCES * self.handling.response,
            _GOAL_TOLERANCE_IN_TURN_RADII * capped_turn_radius(self.handling),
            self.tolerance,
        )
        return self._space.distance(pose.position, goal) <= max_distance
