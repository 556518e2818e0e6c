"""Makes a navigator follow a route that was chosen for other reasons than being the shortest."""

import numpy as np

from sightbullet.behavior.escape import escape_distance
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats


class Route:
    """A path of points (n, 3), which are handed to a navigator one subgoal at a time."""

    def __init__(self, space: SpaceMaps, points: Floats) -> None:
        self._space = space
        self._points = points
        self.end: Vec = tuple(points[-1].tolist())
        self._subgoal: Vec | None = None

    def subgoal(self, position: Vec, handling: Handling) -> Vec:
        """Return the next point to drive to, and forget the points that have been passed.

        The point is near enough that the navigator follows this route, and does not plan a
        shortcut. It changes seldom, because each change costs the navigator a new plan.
        """
        distances = np.linalg.norm(self._points - self._space.flattened(position), axis=1)
        nearest = distances.argmin()
        self._points = self._points[nearest:]
        lookahead = escape_distance(handling) / 2
        subgoal = self._subgoal
        is_ahead = subgoal and [*subgoal] in self._points.tolist()
        if subgoal and is_ahead and self._space.distance(position, subgoal) > lookahead / 2:
            return subgoal
        beyond_lookahead = np.flatnonzero(distances[nearest:] > lookahead)
        index = beyond_lookahead[0] if len(beyond_lookahead) else -1
        self._subgoal = subgoal = tuple(self._points[index].tolist())
        return subgoal
