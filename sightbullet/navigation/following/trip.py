"""Navigation to one goal: the path, the progress along it, and when to replan or give up."""

import math
from typing import Literal

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following import goal_checks
from sightbullet.navigation.following.stalls import StallDetector
from sightbullet.navigation.following.surroundings import SurroundingObstacles
from sightbullet.navigation.maps.costmap import (
    NO_OBSTACLE_DISCS,
    Costmap,
    gaps_at,
    with_obstacle_discs,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.planning import path_segments, planner
from sightbullet.navigation.planning.path_segments import PathProgress, PathSegment
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import MotionModel, gear_of, turns_freely
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support.arrays import Floats

Status = Literal["moving", "waiting", "arrived", "unreachable"]
"""The state of a `Navigator`: "moving", "waiting", "arrived" or "unreachable"."""

# How often the robot replans while people or other robots are in its way. A shorter interval
# finds a way round sooner, but spends more time planning.
_REPLAN_INTERVAL_IN_REACTION_TIMES = 4
# Seconds. An older path is replaced when the map changes, since there may now be a shorter path.
_MAX_PATH_AGE = 3
# A map change forces a replan if any point of the path loses over a third of its gap to obstacles.
_MAX_LOST_FRACTION_OF_OBSTACLE_GAP = 1 / 3
# The robot gives up after more than this many failed replans with no progress toward the goal.
_MAX_FAILED_REPLANS = 10

# The robot replans if it strays too far from its path. The limit is tighter near obstacles.
_CROSS_TRACK_LIMIT_TO_OBSTACLE_GAP_RATIO = 0.5
# Even in a tight space, the robot may stray by a quarter of the distance that it covers while
# responding to a command, or by a sixth of its half width.
_MIN_CROSS_TRACK_LIMIT_IN_RESPONSE_DISTANCES = 0.25
_MIN_CROSS_TRACK_LIMIT_IN_HALF_WIDTHS = 1 / 6


class Trip:
    """The state of navigating to one goal: the current path, and the logic for replanning.

    A "failed replan" is a replan that was needed because the robot did not keep to its last path:
    the robot stalled, strayed from the path, or stopped in the wrong place.

    Attributes:
        goal: The goal that the trip was started for.
        is_goal_reachable: False if the path ends short of the goal, or the robot has given up.
        is_at_path_end: Whether the robot has reached the end of its path.
        has_swerved: Whether the robot has left the current path on purpose, to avoid a mover.
        is_stuck: Whether the robot stood still at the last step, although no mover made it stop.
    """

    def __init__(
        self, maps: SpaceMaps, handling: Handling, tolerance: float, goal: LevelPose
    ) -> None:
        self._maps = maps
        self._planned_costmap: Costmap | None = None  # Kept in order to detect changes to the map.
        self._handling = handling
        self._tolerance = tolerance
        self.goal = goal
        self.is_goal_reachable = True
        self.is_at_path_end = False
        self.has_swerved = False
        self.is_stuck = False

        self._segments: list[PathSegment] = []  # The current segment, then those still to drive.
        self._traveled = 0.0  # Metres driven along the current segment.
        self._blocked_at = math.inf  # Metres along the current segment to a temporary obstacle.
        self._has_strayed = False
        self._plan_time = -math.inf

        # A checkpoint is set at each new path, and whenever the robot advances by its own radius.
        self._checkpoint_remaining_length = math.inf
        self._checkpoint_time = -math.inf

        self._failed_replans = 0
        self._length_before_failures = math.inf  # The path's length before the failures began.

    def is_valid_for(self, goal: LevelPose, pose: LevelPose, time: float) -> bool:
        """Return whether this trip can continue, given the latest goal and any map changes."""
        if not goal_checks.is_same_goal(goal, self.goal, pose, self._tolerance):
            return False
        planned = self._planned_costmap
        if planned is None or planned.field is self._maps.field:
            return True
        return self._path_survives_map_change(planned, time)

    def _path_survives_map_change(self, planned: Costmap, time: float) -> bool:
        """Return whether the current path can be kept although the map has changed.

        A map built from sensors changes all the time, and replanning at each change would make the
        robot dither. So a recent path is kept unless obstacles have come much closer to it.
        """
        is_recent = time < self._plan_time + _MAX_PATH_AGE
        is_sensor_map = self._maps.known is not None
        if not (is_recent and is_sensor_map and self.is_goal_reachable):
            return False
        poses = self.remaining_poses()
        old_gaps = gaps_at(planned, poses)
        new_gaps = gaps_at(planned._replace(field=self._maps.field), poses)
        max_losses = np.maximum(old_gaps, 0) * _MAX_LOST_FRACTION_OF_OBSTACLE_GAP
        return bool((new_gaps >= old_gaps - max_losses).all())

    def obstacle_search_radius(self, pose: LevelPose) -> float:
        """Return the distance from the robot beyond which stationary obstacles cannot matter."""
        distance_to_goal = math.dist(pose.position, self.goal.position)
        return max(self._remaining_length(), distance_to_goal) + 2 * self._handling.margin

    def remaining_poses(self) -> Floats:
        """Return the (x, y, z, yaw) rows of the part of the path that is still to be driven."""
        current, *later_segments = self._segments
        first_row = 1  # A segment of zero length holds the same point twice.
        if current.length:
            first_row = int(self._traveled / current.length * (len(current.poses) - 1))
        later_poses = (segment.poses[1:] for segment in later_segments)
        return np.concatenate([current.poses[first_row:], *later_poses])

    def update(
        self,
        goal: LevelPose,
        model: MotionModel,
        surroundings: SurroundingObstacles,
        odometry: Odometry,
        stall_detector: StallDetector,
    ) -> PathProgress:
        """Track the robot along its path, replan if necessary, and return the segment to follow."""
        costmap = surroundings.costmap
        pose, time = odometry.pose, odometry.time
        has_failed = False  # The robot did not keep to its path.
        is_blocked = False  # A stationary obstacle is on the path, and a replan is due.
        is_held_up = False  # The robot has made no recent progress among moving obstacles.
        if self._segments:
            self._track_progress(model, surroundings, pose)
            has_failed = (
                stall_detector.has_stalled
                or self._has_strayed
                or (self.is_stuck and self._blocked_at == math.inf and not self.is_at_path_end)
                or self._has_stopped_off_target(model, goal, odometry)
            )
            cutoff_time = time - _REPLAN_INTERVAL_IN_REACTION_TIMES * model.reaction_time
            is_blocked = self._blocked_at < math.inf and self._plan_time < cutoff_time
            if self._remaining_length() < self._checkpoint_remaining_length - model.radius:
                self._record_progress_checkpoint(time)
            is_held_up = (
                self._checkpoint_time < cutoff_time
                and len(surroundings.moving) > 0
                and not self.is_at_path_end
            )

        needs_new_path = is_blocked or is_held_up or not self._segments
        if (has_failed or needs_new_path) and self._failed_replans <= _MAX_FAILED_REPLANS:
            discs = [costmap.discs, *stall_detector.virtual_obstacles(time)]
            if is_held_up or odometry.is_at_rest:
                # Also plan around nearby moving obstacles, as if they were stationary.
                discs.append(surroundings.nearby_movers_as_discs(pose.position))
            # Padding the discs again leaves slack, so that the new path is not blocked at once.
            planning_costmap = with_obstacle_discs(costmap, np.vstack(discs), pose)
            self._plan_new_path(model, goal, planning_costmap, surroundings.tail, odometry)
            self._count_replan(pose, is_failure=not (needs_new_path or self.has_swerved))
            self.has_swerved = False
            self._track_progress(model, surroundings, pose)

        segment = self._segments[0]
        stop_at = min(segment.length, self._blocked_at - costmap.desired_gap)
        return PathProgress(
            segment, self._traveled, stop_at, self._remaining_length(), self.has_swerved
        )

    def status(self, goal: LevelPose, odometry: Odometry, is_driving: bool) -> Status:
        """Return the navigator's status. `is_driving` says whether the command is non-zero."""
        if not self.is_goal_reachable:
            return "unreachable"
        if is_driving:
            return "moving"
        if not self.is_at_path_end:
            return "waiting" if odometry.is_at_rest else "moving"
        if odometry.is_at_rest and goal_checks.is_reached(goal, odometry.pose, self._tolerance):
            self._failed_replans = 0
            return "arrived"
        return "moving"

    def _end_position(self) -> Vec:
        x, y, z, _ = self._segments[-1].poses[-1].tolist()
        return x, y, z

    def _remaining_length(self) -> float:
        return sum(segment.length for segment in self._segments) - self._traveled

    def _record_progress_checkpoint(self, time: float) -> None:
        """Record the remaining path length, against which later progress is measured."""
        self._checkpoint_remaining_length = self._remaining_length()
        self._checkpoint_time = time

    def _track_progress(
        self, model: MotionModel, surroundings: SurroundingObstacles, pose: LevelPose
    ) -> None:
        """Locate the robot on its path, drop finished segments, and check the path ahead."""
        costmap, tail = surroundings.costmap, surroundings.tail
        while True:
            segment = self._segments[0]
            self._traveled, cross_track_error, path_gap = path_segments.project_onto_segment(
                costmap, segment, pose, self._traveled
            )
            self.is_at_path_end = segment.length - self._traveled <= model.stop_tolerance / 2
            if not self.is_at_path_end or len(self._segments) == 1:
                break
            self._segments = self._segments[1:]
            self._traveled = 0.0

        is_off_path = cross_track_error > self._max_cross_track_error(model, path_gap)
        self._has_strayed = is_off_path and not self.is_at_path_end
        self._blocked_at = math.inf
        # When a robot with a tail reverses, the navigator checks behind the tail's tip instead.
        is_reversing_tail = model.tail_length and segment.gear < 0
        if (len(costmap.discs) or len(tail)) and not self.is_at_path_end and not is_reversing_tail:
            self._blocked_at = path_segments.first_blocked_distance(
                costmap, tail, segment, self._traveled
            )

    def _max_cross_track_error(self, model: MotionModel, path_gap: float) -> float:
        """Return how far the robot may stray from its path, given the gap to obstacles there."""
        response = self._handling.response
        limit = max(
            _CROSS_TRACK_LIMIT_TO_OBSTACLE_GAP_RATIO * path_gap,
            _MIN_CROSS_TRACK_LIMIT_IN_RESPONSE_DISTANCES * response,
            model.half_width * _MIN_CROSS_TRACK_LIMIT_IN_HALF_WIDTHS,
        )
        open_space_limit = max(response, model.radius)
        return min(limit, open_space_limit)

    def _has_stopped_off_target(
        self, model: MotionModel, goal: LevelPose, odometry: Odometry
    ) -> bool:
        """Return whether the robot has finished its path, but is too far off its target."""
        if not self.is_at_path_end:
            return False
        if not odometry.is_at_rest:  # The robot may still be braking, or may be pushed.
            distance = math.dist(odometry.pose.position, self._end_position())
            return distance > self._tolerance + 2 * model.max_speed * model.reaction_time
        target = goal
        if not self.is_goal_reachable:
            target = LevelPose(self._end_position(), math.nan)
        elif turns_freely(model):
            # Ignore the yaw, because this robot can still rotate on the spot afterwards.
            target = LevelPose(goal.position, math.nan)
        return not goal_checks.is_reached(target, odometry.pose, self._tolerance)

    def _plan_new_path(
        self,
        model: MotionModel,
        goal: LevelPose,
        costmap: Costmap,
        tail: Floats,
        odometry: Odometry,
    ) -> None:
        """Replace the path with a new path from the robot's current pose."""
        handling = self._handling
        pose = odometry.pose
        path: list[PathSegment] = []
        is_complete = True
        if not goal_checks.is_reached(goal, pose, self._tolerance):
            gear = math.nan if odometry.is_at_rest else gear_of(model, odometry.velocity)
            start = planner.PlanStart(pose, gear, odometry.history.as_array(handling, pose), tail)
            regions = self._maps.regions(costmap.footprint.inner_radius)
            path, is_complete = planner.plan(costmap, regions, model, start, goal)
        self._segments = path or [path_segments.stationary_segment(pose)]
        self._traveled = 0.0
        self._plan_time = odometry.time
        self._planned_costmap = costmap._replace(discs=NO_OBSTACLE_DISCS)
        self._record_progress_checkpoint(odometry.time)
        # A search that failed may still have come near enough, if the heading does not matter.
        is_near = math.dist(self._end_position(), goal.position) <= self._tolerance
        self.is_goal_reachable = is_near and (is_complete or math.isnan(goal.yaw))

    def _count_replan(self, pose: LevelPose, is_failure: bool) -> None:
        """Count consecutive failed replans, and give up after too many rather than circle forever.

        The count restarts once the remaining path has shrunk by more than the robot's radius.
        """
        remaining_length = self._remaining_length()
        has_progressed = remaining_length < self._length_before_failures - self._handling.radius
        if not is_failure or has_progressed:
            self._failed_replans = 0
            self._length_before_failures = remaining_length
            return
        self._failed_replans += 1
        if self._failed_replans > _MAX_FAILED_REPLANS:
            self._segments = [path_segments.stationary_segment(pose)]
            self.is_goal_reachable = False
