"""The way to one goal: its path, how much of that is done, and when to plan again or give up."""

import math
from typing import Literal

import numpy as np

from sightbullet.navigation.following import goal_checks
from sightbullet.navigation.following.stalls import StallDetector
from sightbullet.navigation.following.surroundings import Surroundings
from sightbullet.navigation.maps.costmap import Costmap, with_discs
from sightbullet.navigation.maps.distance_field import clearances
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.planning import path_segments, planner
from sightbullet.navigation.planning.path_segments import PathProgress, PathSegment
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.handling import Handling
from sightbullet.navigation.robot.motion_model import RobotModel
from sightbullet.navigation.robot.odometry import Odometry
from sightbullet.support.arrays import Floats

Status = Literal["moving", "waiting", "arrived", "unreachable"]

_RETRY = 4  # reaction times between searches for a way round what stands in the path
_PATH_LIFE = 3  # seconds, after which a map that has changed may have a shorter way
_MOST_SETBACKS = 10  # with no gain on the goal between them


class Trip:
    """A setback is a new path that is needed because the robot did not keep to the last one."""

    def __init__(
        self, space: SpaceMaps, handling: Handling, tolerance: float, goal: LevelPose
    ) -> None:
        self._space, self._field = space, space.field
        self._handling, self._tolerance, self._goal = handling, tolerance, goal
        self.can_arrive = True
        self.is_done = False  # it has come to the end of its path
        self.has_dodged = False  # it has left this path on purpose
        self._legs: list[PathSegment] = []
        self._along, self._planned_at = 0.0, -math.inf
        self._headway = math.inf, -math.inf  # the metres left when it last made some, and the time
        self._has_strayed, self._closed_at = False, math.inf
        self._setbacks, self._least_left = 0, math.inf

    def serves(self, goal: LevelPose, place: LevelPose, time: float) -> bool:
        is_same_goal = goal_checks.is_same(goal, self._goal, place, self._tolerance)
        return is_same_goal and (self._field is self._space.field or self._suits_map(time))

    def _suits_map(self, time: float) -> bool:
        """An observed map changes all the time, and a new path for each change would dither."""
        is_fresh = time < self._planned_at + _PATH_LIFE and self._space.observed is not None
        if not (is_fresh and self._legs and self.can_arrive):
            return False
        points, handling = self.points(), self._handling
        then, now = (clearances(field, points) for field in (self._field, self._space.field))
        kept = np.minimum(then, handling.margin)
        return bool((now >= kept - np.maximum(kept - handling.radius, 0) / 3).all())

    def reach(self, place: LevelPose) -> float:
        """Metres from the robot, beyond which nothing that stands still can be in its way."""
        direct = math.dist(place.position, self._goal.position)
        return max(self._left(), direct) + 2 * self._handling.margin

    def points(self) -> Floats:
        first, *rest = self._legs
        passed = int(self._along / first.length * (len(first.points) - 1)) if first.length else 1
        return np.concatenate([first.points[passed:], *(leg.points[1:] for leg in rest)])

    def course(
        self,
        goal: LevelPose,
        model: RobotModel,
        around: Surroundings,
        odometry: Odometry,
        stalls: StallDetector,
    ) -> PathProgress:
        """What to follow now. It plans first, if it has to."""
        costmap, place, time = around.costmap, odometry.place, odometry.time
        is_setback = is_closed = is_held_up = False
        if self._legs:
            self._advance(model, costmap, place)
            is_setback = stalls.has_stalled or self._has_strayed or self._has_missed(goal, odometry)
            long_ago = time - _RETRY * model.reaction
            is_closed = self._closed_at < math.inf and self._planned_at < long_ago
            if self._left() < self._headway[0] - model.radius:
                self._headway = self._left(), time
            is_held_up = self._headway[1] < long_ago and len(around.moving) > 0 and not self.is_done
        is_due = is_closed or is_held_up or not self._legs
        if (is_setback or is_due) and self._setbacks <= _MOST_SETBACKS:
            discs = [costmap.discs, *stalls.bumps(time)]
            if is_held_up or odometry.is_at_rest:  # it looks for a way round those that move, too
                discs.append(around.nearest_as_discs(place.position))
            self._plan(goal, with_discs(costmap, np.vstack(discs), place.position), odometry)
            self._count_setback(place, is_its_fault=not (is_due or self.has_dodged))
            self.has_dodged = False
            self._advance(model, costmap, place)
        leg = self._legs[0]
        return PathProgress(leg, self._along, min(leg.length, self._closed_at - costmap.wanted_gap))

    def status(self, goal: LevelPose, odometry: Odometry, is_driving: bool) -> Status:
        if not self.can_arrive:
            return "unreachable"
        if is_driving:
            return "moving"
        if not self.is_done:
            return "moving" if not odometry.is_at_rest else "waiting"
        if odometry.is_at_rest and goal_checks.is_reached(goal, odometry.place, self._tolerance):
            self._setbacks = 0
            return "arrived"
        return "moving"

    def _left(self) -> float:
        return sum(leg.length for leg in self._legs) - self._along

    def _advance(self, model: RobotModel, costmap: Costmap, place: LevelPose) -> None:
        """Finds the robot on its path, and drops the legs that it has driven."""
        while True:
            leg = self._legs[0]
            self._along, off, gap = path_segments.locate(costmap, leg, place.position, self._along)
            self.is_done = leg.length - self._along <= model.precision / 2
            if not self.is_done or len(self._legs) == 1:
                break
            self._legs, self._along = self._legs[1:], 0.0
        response = self._handling.response
        allowed = min(max(gap / 2, response / 4, model.radius / 6), max(response, model.radius))
        self._has_strayed = off > allowed and not self.is_done
        self._closed_at = math.inf
        if len(costmap.discs) and not self.is_done and not (model.has_tail and leg.gear < 0):
            self._closed_at = path_segments.closed_at(costmap, leg, self._along)

    def _has_missed(self, goal: LevelPose, odometry: Odometry) -> bool:
        """Whether it has stopped at the end of its path, but is not where it should be."""
        if not self.is_done or not odometry.is_at_rest:
            return False
        if not self.can_arrive:
            goal = LevelPose(self._legs[-1].end.position, math.nan)
        elif not self._handling.turn_radius:  # it has yet to turn
            goal = LevelPose(goal.position, math.nan)
        return not goal_checks.is_reached(goal, odometry.place, self._tolerance)

    def _plan(self, goal: LevelPose, costmap: Costmap, odometry: Odometry) -> None:
        handling, place = self._handling, odometry.place
        path: list[PathSegment] = []
        is_complete = True
        if not goal_checks.is_reached(goal, place, self._tolerance):
            gear = 0.0 if odometry.is_at_rest else math.copysign(1.0, odometry.speed)
            start = planner.Start(place, gear, odometry.track.table(handling, place))
            regions = self._space.regions(handling.radius)
            path, is_complete = planner.plan(costmap, regions, handling, start, goal)
        self._legs, self._along = path or [path_segments.standing(place)], 0.0
        self._planned_at, self._headway = odometry.time, (self._left(), odometry.time)
        short = math.dist(self._legs[-1].end.position, goal.position)
        self.can_arrive = is_complete and short <= self._tolerance

    def _count_setback(self, place: LevelPose, is_its_fault: bool) -> None:
        """Too many, and it stops for good rather than go round in circles."""
        if not is_its_fault or self._left() < self._least_left - self._handling.radius:
            self._setbacks, self._least_left = 0, self._left()
            return
        self._setbacks += 1
        if self._setbacks > _MOST_SETBACKS:
            self._legs, self.can_arrive = [path_segments.standing(place)], False
