"""`Hunter`: a controller that patrols, chases what it sees, and searches for what it has lost."""

import math
import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.behavior.belief import Belief
from sightbullet.behavior.escape import capped_turn_radius
from sightbullet.behavior.search import NextBestViewPlanner
from sightbullet.errors import SightBulletWarning, invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Optics, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.maps.distance_field import clearance_at
from sightbullet.navigation.maps.lattice import to_public_layout
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.tracker import Track, Tracker
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.targets import Target

HunterState = Literal["patrol", "chase", "search"]
"""What a `Hunter` is doing: patrolling, chasing a target in view, or searching for a lost one."""

_THROTTLE_BY_STATE = {"patrol": 0.9, "chase": 1.0, "search": 0.9}  # shares of top speed
_WAYPOINT_THROTTLE = 0.7  # the share of top speed used for driving from waypoint to waypoint

_TIME_UNSEEN_BEFORE_LOST = 0.3  # seconds for which a target can be out of sight before it is lost
_LOST_TARGET_MEMORY_TIME = 6  # seconds for which the tracker remembers a lost target

# A search lasts at most this many seconds, plus the time to drive to where the target was lost.
_MAX_SEARCH_TIME = 20
_MIN_UNSEEN_PROBABILITY_TO_SEARCH = 0.05  # A search ends once the unseen places are less likely.
# A lost target is assumed to move at this share of the hunter's speed or more, since even a target
# that stood still may have moved off.
_MIN_TARGET_TO_HUNTER_SPEED_RATIO = 0.2

# A chasing hunter aims at where the target will be a little later. That lead time is this share of
# the time that the hunter needs to reach the target.
_PREDICTED_SHARE_OF_TIME_TO_TARGET = 0.5
_MAX_TARGET_PREDICTION_TIME = 0.4  # seconds; kept short because the target may turn

# A goal counts as reached within the larger of these two distances. Any nearer, the goal is no
# longer worth steering for.
_GOAL_TOLERANCE_IN_RESPONSE_DISTANCES = 2  # multiples of `Handling.response`
_GOAL_TOLERANCE_IN_TURN_RADII = 1.5
_FACING_STEP = 0.25  # radians; a goal's yaw changes in steps, because each change costs a new plan
_MIN_TIME_ON_UNREACHABLE_WAYPOINT = 1.0  # seconds before moving on to the next waypoint
# The hunter warns of a waypoint if it cannot get within one robot radius plus this many map cells.
_UNREACHABLE_WARNING_GAP_IN_CELLS = 2


class Hunter(Navigator):
    """A controller that patrols, chases the nearest target it sees, and searches for lost ones.

    The hunter knows only what it has seen, which it keeps in its `tracker` and its `belief`.

    Args:
        space: The map to drive through.
        handling: The robot's size and limits of motion.
        waypoints: The points to patrol in a loop, in metres. Each is (x, y, z), or (x, y) on a
            floor plan. With no waypoints, the hunter patrols by looking where it has not looked.
        seed: The seed for the random choices of where to look and when to give way.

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
    ) -> None:
        super().__init__(space, handling, seed)
        if not isinstance(waypoints, Iterable):
            raise invalid("waypoints", waypoints, "a list of places")
        self._space = internal(space)
        self._waypoints = [self._space.checked_point("a waypoint", point) for point in waypoints]
        self.tracker = Tracker(
            grace_time=_TIME_UNSEEN_BEFORE_LOST, memory_time=_LOST_TARGET_MEMORY_TIME
        )
        self.state: HunterState = "patrol"
        self.unreachable: list[Vec] = []

        random = np.random.default_rng(seed)
        self._belief = Belief(self._space)
        self._view_planner = NextBestViewPlanner(self._space, self._belief, random)
        self._decision_rate = ControlRate()
        self._decided_command = Command()  # repeated until the next decision
        self._current_goal: Vec | Pose | None = None
        self._last_view: View | None = None

        self._current_waypoint: Vec | None = None
        self._waypoints_started = 0  # how many times the hunter has set off for a waypoint
        self._waypoint_start_time = -math.inf  # when the hunter set off for the current waypoint
        # The target that is being searched for. This becomes None when the tracker forgets it.
        self._search_target: Target | None = None
        # The earliest time at which the hunter could reach the place where it lost that target.
        self._search_arrival_time = -math.inf

    @property
    def belief(self) -> Floats:
        """The probability that an unseen target is in each cell of a grid. It sums to 1.

        The array's axes are (y, x) on a floor plan, and (z, y, x) in a volume. The cells divide the
        `bounds` of the hunter's `FreeSpace` evenly, and each is at least five map cells wide.
        """
        weights = self._belief.cell_weights()
        if not weights.sum() > 0:  # Every cell has just been seen, so weigh the free cells equally.
            weights = np.sign(self._space.lattice.clearances) + 1e-300
        return to_public_layout(self._space.lattice, weights / weights.sum())

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """Take in the latest view, and return the `Command` for the robot. Call it at every step.

        Args:
            pose: The robot's pose in the world.
            view: What the robot sees. Between scans, pass the same `View` again.
            time: The simulation time in seconds, which must never decrease.
        """
        checks.instance("pose", pose, Pose)
        if view is not self._last_view or view is None:  # The tracker rejects None with an error.
            self._update_tracker(view, time)
        if not self._decision_rate.is_due(self.handling, time):
            return self._decided_command

        optics = self._field_within_tracking_range(view)
        eye = view.eye.position, view.eye.orientation
        self._belief.observe(eye, optics, time, internal(self.tracker).notice_time)
        self.state, goal = self._choose_state_and_goal(pose, optics, time)
        throttle = _THROTTLE_BY_STATE[self.state]

        is_goal_a_waypoint = goal is self._current_waypoint
        if is_goal_a_waypoint:
            throttle = _WAYPOINT_THROTTLE
        self._current_goal = goal
        was_giving_way = self.is_giving_way
        self._decided_command = self.toward(self._facing(goal, pose), pose, time, throttle)
        if self.is_giving_way and not was_giving_way:  # Look elsewhere, since others are here.
            self._view_planner.give_up_on_goal()
        if is_goal_a_waypoint and self._current_waypoint and self.status == "unreachable":
            self._report_unreachable_waypoint(self._current_waypoint)
        return self._decided_command

    def _facing(self, goal: Vec | Pose, pose: Pose) -> Vec | Pose:
        """Make a holonomic robot face its goal, which it could otherwise approach backward."""
        if not self.handling.holonomic or isinstance(goal, Pose) or self._has_reached(pose, goal):
            return goal
        x, y, _ = vectors.minus(goal, pose.position)
        return Pose.from_yaw(goal, _FACING_STEP * round(math.atan2(y, x) / _FACING_STEP))

    def _update_tracker(self, view: View, time: float) -> None:
        """Give a new view to the tracker, and start or end a search as targets come and go."""
        if self._search_target is not None and self._search_target not in self.tracker.tracks:
            self._end_search()  # The user has called `tracker.forget` on the target.
        previous_tracks = self.tracker.tracks
        for kind, target, _ in self.tracker.update(view, time):
            if kind == "lost":
                self._start_search(target, previous_tracks[target], view.eye, time)
            elif target == self._search_target and kind == "seen":
                self._end_search()
            elif target == self._search_target:
                # The tracker's memory of the target has expired, but the search goes on.
                self._search_target = None
        self._last_view = view

    def _start_search(self, target: Target, track: Track, eye: Pose, time: float) -> None:
        speed = max(self.handling.speed, 1e-9)
        self._belief.center_on_lost_target(track, _MIN_TARGET_TO_HUNTER_SPEED_RATIO * speed)
        self._view_planner.clear_goal()
        self._search_target = target
        distance = self._space.distance(eye.position, track.position)
        self._search_arrival_time = time + distance / speed

    def _end_search(self) -> None:
        self._belief.lost_target = None
        self._search_target = None
        self._view_planner.clear_goal()

    def _field_within_tracking_range(self, view: View) -> Optics:
        """Return the field of view, shortened to the range at which the tracker notices targets."""
        optics = optics_of(view.field)
        return optics._replace(far=min(optics.far, internal(self.tracker).gain_range))

    def _choose_state_and_goal(
        self, pose: Pose, optics: Optics, time: float
    ) -> tuple[HunterState, Vec | Pose]:
        """Chase if a target is seen, else search if one is lost, and otherwise patrol."""
        seen_tracks = [track for track in self.tracker.tracks.values() if track.state == "seen"]
        if seen_tracks:
            # Once the tracker has forgotten the lost target, assume that it is the one in view.
            if self._search_target is None:
                self._end_search()
            nearest = min(seen_tracks, key=lambda track: math.dist(track.position, pose.position))
            return "chase", self._intercept_point(nearest, pose)
        if self._belief.lost_target:
            goal = (
                None
                if self._is_search_over(time)
                else self._goal_to_view_unseen_place(pose, optics, time)
            )
            if goal:
                return "search", goal
            self._end_search()
        if self._waypoints:
            return "patrol", self._waypoint_goal(pose, time)
        return "patrol", self._goal_to_view_unseen_place(pose, optics, time) or pose.position

    def _is_search_over(self, time: float) -> bool:
        """Return whether the search has run out of time, or of places that are worth a look."""
        time_since_arrival = time - self._search_arrival_time
        if time_since_arrival > _MAX_SEARCH_TIME:
            return True
        # Just after a target is lost, the few places where it could be may nearly all be in view.
        # So never end the search before the hunter has had time to get there.
        return (
            time_since_arrival > 0
            and self._belief.unseen_probability() < _MIN_UNSEEN_PROBABILITY_TO_SEARCH
        )

    def _waypoint_goal(self, pose: Pose, time: float) -> Vec:
        """Return the waypoint to drive to, moving on to the next one when this one is reached."""
        must_wait = (
            self.status == "unreachable"
            and time < self._waypoint_start_time + _MIN_TIME_ON_UNREACHABLE_WAYPOINT
        )
        waypoint = self._current_waypoint
        if not waypoint or (self._has_reached(pose, waypoint) and not must_wait):
            waypoint = self._waypoints[self._waypoints_started % len(self._waypoints)]
            self._current_waypoint = waypoint
            self._waypoints_started += 1
            self._waypoint_start_time = time
        return waypoint

    def _goal_to_view_unseen_place(
        self, pose: Pose, optics: Optics, time: float
    ) -> Vec | Pose | None:
        """Return a goal that brings an unseen place into view, or None if there is no such goal.

        The hunter drives toward the place until it is seen. If the hunter arrives without having
        seen the place, it turns to face it.
        """
        planner = self._view_planner
        destination = planner.where_to_drive(pose, self.handling, optics, time)
        if not destination or not self._has_reached(pose, destination):
            return destination
        if not self.handling.turn_radius:
            x, y, _ = vectors.minus(planner.point_to_see(), pose.position)
            return Pose.from_yaw(pose.position, math.atan2(y, x))
        # A robot that cannot turn on the spot would take too long to face the place.
        planner.give_up_on_goal()
        return planner.where_to_drive(pose, self.handling, optics, time)

    def _intercept_point(self, track: Track, pose: Pose) -> Vec:
        """Return a point a little ahead of the target, or the target itself if a wall is near."""
        distance = math.dist(track.position, pose.position)
        lead_time = min(
            _MAX_TARGET_PREDICTION_TIME,
            _PREDICTED_SHARE_OF_TIME_TO_TARGET * distance / (self.handling.speed + 1e-9),
        )
        predicted = vectors.add_scaled(track.position, track.velocity, lead_time)
        is_clear = math.dist(predicted, track.position) < clearance_at(self._space.field, predicted)
        return predicted if is_clear else track.position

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

    def _report_unreachable_waypoint(self, waypoint: Vec) -> None:
        """If the path ends far from the waypoint, warn once and add it to `unreachable`."""
        if waypoint in self.unreachable:
            return
        radius = self.handling.radius
        gap = self._space.distance(tuple(self.path[-1]), waypoint)
        if gap > radius + _UNREACHABLE_WARNING_GAP_IN_CELLS * self._space.cell:
            self.unreachable.append(waypoint)
            coordinates = waypoint[:2] if self._space.is_level else waypoint
            reason = f"a body of radius {radius:g} m gets within {gap:.2f} m"
            message = f"the waypoint {coordinates} cannot be reached: {reason}"
            warnings.warn(message, SightBulletWarning, stacklevel=4)
