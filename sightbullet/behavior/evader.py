"""`Evader`: a controller that wanders, and hides or flees from what it sees."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior import cover, escape
from sightbullet.behavior.route import Route
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.following.control_rate import ControlRate
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.navigator import Navigator
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.view import Sighting, View
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.targets import Target, body_of

_THROTTLE_BY_STATE = {"wander": 0.5, "flee": 1.0, "hide": 0.5}  # shares of top speed
# The longest time between decisions, in seconds. A robot that turns on the spot decides more often.
_MAX_DECISION_PERIOD = 0.2
_REPLAN_PERIOD = 0.6  # seconds: the least time between new goals, while fleeing or blocked

# Seconds for which the evader keeps running after it last saw a threat. It needs this memory
# because it runs with its back to the threat.
_FLEE_TIME_AFTER_SIGHTING = 1.5
_HIDE_TIME_AFTER_MOVING_THREAT = 4  # seconds since the threat was last seen
_HIDE_TIME_AFTER_STILL_THREAT = 60  # seconds since the threat was last seen
_STILL_THREAT_MAX_SPEED_RATIO = 0.05  # as a share of the evader's own top speed

_WANDER_TURN_ANGLE_STD = 0.7  # radians: the standard deviation of each random turn while wandering
# A wandering evader keeps its goal while the distance to it is between these two limits.
# The unit is the distance that the evader runs when it flees.
_MIN_WANDER_GOAL_IN_ESCAPE_DISTANCES = 0.25
_MAX_WANDER_GOAL_IN_ESCAPE_DISTANCES = 1.5


class _LastThreatSighting(NamedTuple):
    """The evader's latest sighting of a threat."""

    target: Target | None  # None until the first sighting
    position: Vec
    speed: float  # m/s, or exactly 0 for a threat that counts as still
    time: float  # seconds


class Evader(Navigator):
    """A controller that wanders at half speed, and takes cover from the nearest target it sees.

    If there is no cover near, the evader runs away. Once hidden, it stays there until it sees a
    threat again, or finds that the threat has a line of sight to the hiding place. Failing that, it
    comes out after 4 s if the threat was moving, or 60 s if not.

    Args:
        space: The map to drive through.
        handling: The robot's size and limits of motion.
        seed: The seed for the random choices of where to wander and where to run.
        tolerance: The robot stops within this many metres of a goal, such as a hiding place. None
            means a third of the robot's radius.

    Attributes:
        state: What the evader is doing: "wander", "flee" or "hide".
    """

    def __init__(
        self, space: FreeSpace, handling: Handling, seed: int = 0, *, tolerance: float | None = None
    ) -> None:
        super().__init__(space, handling, seed, tolerance=tolerance)
        self.state = "wander"
        self._space = internal(space)
        self._random = np.random.default_rng(seed)
        self._threat = _LastThreatSighting(None, vectors.ORIGIN, 0.0, -math.inf)
        self._cover_route: Route | None = None  # set while the evader is in cover or heading there
        # The lattice cells that are hidden on the map, but that have proved to be in view.
        self._exposed_cells: set[int] = set()
        self._exposed_from = vectors.ORIGIN  # where the threat was for the latest such test
        self._last_view: View | None = None
        self._cover_search_time = -math.inf  # when cover was last searched for or tested
        self._current_goal = vectors.ORIGIN
        self._goal_choice_time = -math.inf  # when a goal to wander or run to was last chosen
        self._decided_command = Command()  # repeated until the next decision
        self._decision_rate = (
            ControlRate(_MAX_DECISION_PERIOD) if handling.turn_radius else ControlRate()
        )

    def update(self, pose: Pose, view: View, time: float) -> Command:
        """Take in the latest view, and return the `Command` for the robot. Call it at every step.

        Args:
            pose: The robot's pose in the world.
            view: What the robot sees. Every target that is seen counts as a threat.
            time: The simulation time in seconds, which must never decrease.
        """
        if not self._decision_rate.is_due(self.handling, time):
            return self._decided_command
        checks.instance("pose", pose, Pose)
        checks.instance("view", view, View)
        if view is not self._last_view and (seen := view.seen):
            self._react_to_threat(view[seen[0]], pose, time)
        self._last_view = view

        time_since_threat = time - self._threat.time
        hide_time = (
            _HIDE_TIME_AFTER_MOVING_THREAT if self._threat.speed else _HIDE_TIME_AFTER_STILL_THREAT
        )
        if time_since_threat >= hide_time:
            self._cover_route = None
            self._exposed_cells.clear()
        if self._is_in_cover(pose) and time >= self._cover_search_time + _REPLAN_PERIOD:
            self._leave_cover_if_exposed(pose, view, time)
        if self._cover_route:
            self._current_goal = self._cover_route.subgoal(pose.position, self.handling)
            self.state = "hide" if self._is_in_cover(pose) else "flee"
        else:
            new_state = "flee" if time_since_threat < _FLEE_TIME_AFTER_SIGHTING else "wander"
            if new_state != self.state or self._needs_new_goal(pose, time):
                self.state = new_state
                self._goal_choice_time = time
                if new_state == "flee":
                    self._current_goal = self._choose_flee_goal(pose)
                else:
                    self._current_goal = self._choose_wander_goal(pose, time)
        throttle = _THROTTLE_BY_STATE[self.state]
        self._decided_command = self.toward(
            self._space.on_floor(self._current_goal), pose, time, throttle
        )
        return self._decided_command

    def _react_to_threat(self, sighting: Sighting, pose: Pose, time: float) -> None:
        """Record a sighting, and search for cover if the present path to cover may be outdated."""
        previous = self._threat
        speed = 0.0
        if sighting.target == previous.target and time > previous.time:
            speed = math.dist(sighting.position, previous.position) / (time - previous.time)
        is_moving = speed > _STILL_THREAT_MAX_SPEED_RATIO * self.handling.speed
        if not is_moving:
            speed = 0.0
        self._threat = _LastThreatSighting(sighting.target, sighting.position, speed, time)

        needs_cover = is_moving or sighting.target != previous.target or not self._cover_route
        may_search = self.state != "flee" or time >= self._cover_search_time + _REPLAN_PERIOD
        if needs_cover and may_search:
            self._find_cover(pose, time)

    def _find_cover(self, pose: Pose, time: float) -> None:
        threat = self._threat
        self._cover_search_time = time
        if math.dist(threat.position, self._exposed_from) > escape.escape_distance(self.handling):
            self._exposed_cells.clear()
        self._cover_route = cover.route_to_cover(
            self._space,
            self.handling,
            pose.position,
            threat.position,
            threat.speed,
            self._exposed_cells,
        )

    def _is_in_cover(self, pose: Pose) -> bool:
        if not self._cover_route:
            return False
        distance = self._space.distance(pose.position, self._cover_route.end)
        return distance <= max(self.handling.radius, self.tolerance)

    def _leave_cover_if_exposed(self, pose: Pose, view: View, time: float) -> None:
        """Test the hiding place with the evader's own `Sight`, and find another if it is no good.

        The map has no heights, so it takes a low table for cover, and a pane of glass too.
        """
        self._cover_search_time = time
        threat = self._threat
        threat_body = -1 if threat.target is None else body_of(threat.target)
        eye = np.array([view.eye.position])
        if cover.is_exposed(view, eye, threat.position, threat_body)[0]:
            self._exposed_from = threat.position
            self._exposed_cells |= cover.exposed_cells_nearby(
                self._space, self.handling, view, threat.position, threat_body
            )
            self._find_cover(pose, time)

    def _may_choose_new_goal(self, time: float) -> bool:
        return time >= self._goal_choice_time + _REPLAN_PERIOD

    def _needs_new_goal(self, pose: Pose, time: float) -> bool:
        """Return whether it is time to replace the goal that the evader wanders or runs to."""
        if not self._may_choose_new_goal(time):
            return False
        if self.state == "flee" or self.status != "moving":
            return True
        distance = math.dist(pose.position, self._current_goal)
        run = escape.escape_distance(self.handling)
        return (
            not _MIN_WANDER_GOAL_IN_ESCAPE_DISTANCES * run
            < distance
            < _MAX_WANDER_GOAL_IN_ESCAPE_DISTANCES * run
        )

    def _choose_flee_goal(self, pose: Pose) -> Vec:
        """Return a goal that is away from the threat."""
        threat = self._threat.position
        if self._space.is_level:
            threat = *threat[:2], pose.position[2]
        return escape.point_away_from(threat, self._space, self.handling, pose, self._random)

    def _choose_wander_goal(self, pose: Pose, time: float) -> Vec:
        """Return a goal that is roughly ahead."""
        heading = vectors.from_yaw_pitch(pose.yaw + self._random.normal(0, _WANDER_TURN_ANGLE_STD))
        behind = vectors.add_scaled(pose.position, vectors.forward(heading), -self.handling.margin)
        return escape.point_away_from(behind, self._space, self.handling, pose, self._random)
