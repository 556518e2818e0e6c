"""A loop of waypoints, and the warning about a waypoint that cannot be reached."""

import math
import warnings
from collections.abc import Iterable

from numpy.typing import ArrayLike

from sightbullet.errors import SightBulletWarning, invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.space_maps import SpaceMaps

_MIN_TIME_ON_UNREACHABLE_WAYPOINT = 1.0  # seconds before moving on to the next waypoint
# A waypoint gets a warning if the robot cannot get within its radius plus this many map cells.
_UNREACHABLE_WARNING_GAP_IN_CELLS = 2


class WaypointLoop:
    """The waypoints of a patrol, which are visited in turn for ever.

    Attributes:
        points: The waypoints, which may be none.
        current: The waypoint that is being driven to, or None before the first.
        unreachable: The waypoints that have been warned about.
    """

    def __init__(self, space: SpaceMaps, waypoints: Iterable[ArrayLike]) -> None:
        if not isinstance(waypoints, Iterable):
            raise invalid("waypoints", waypoints, "a list of places")
        self._space = space
        self.points = [space.checked_point("a waypoint", point) for point in waypoints]
        self.current: Vec | None = None
        self.unreachable: list[Vec] = []
        self._started_count = 0  # how many times the robot has set off for a waypoint
        self._start_time = -math.inf  # when the robot set off for the current waypoint

    def goal(self, has_reached: bool, is_unreachable: bool, time: float) -> Vec:
        """Return the waypoint to drive to, moving on to the next one when this one is reached."""
        must_wait = is_unreachable and time < self._start_time + _MIN_TIME_ON_UNREACHABLE_WAYPOINT
        if not self.current or (has_reached and not must_wait):
            self.current = self.points[self._started_count % len(self.points)]
            self._started_count += 1
            self._start_time = time
        return self.current

    def warn_if_far(self, waypoint: Vec, path_end: Vec, radius: float) -> None:
        """If a robot's path ends far from a waypoint, warn once and add it to `unreachable`."""
        gap = self._space.distance(path_end, waypoint)
        max_gap = radius + _UNREACHABLE_WARNING_GAP_IN_CELLS * self._space.cell
        if gap > max_gap and waypoint not in self.unreachable:
            self.unreachable.append(waypoint)
            coordinates = waypoint[:2] if self._space.is_level else waypoint
            reason = f"a body of radius {radius:g} m gets within {gap:.2f} m"
            message = f"the waypoint {coordinates} cannot be reached: {reason}"
            warnings.warn(message, SightBulletWarning, stacklevel=4)
