"""Where a robot with a tail has been, which is the only way that it can reverse."""

import math
from collections import deque

import numpy as np

from sightbullet.navigation.robot.arcs import Arc, LevelPose, driven
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats

_KEPT = 100  # places, which are at least a radius apart

_Row = tuple[float, float, float, float, float]  # x, y, z, the yaw, and the trailer's yaw


class PoseHistory:
    def __init__(self, handling: Handling, place: LevelPose) -> None:
        """Nothing is known of the way here, so the tail is taken to lie straight behind."""
        self._rows: deque[_Row] = deque(maxlen=_KEPT)  # the newest first
        for count in range(1, min(int(handling.tail / handling.radius), _KEPT) + 1):
            behind = driven(place, Arc(-count * handling.radius, 0.0, 0.0), 1.0)
            self._rows.append((*behind.position, place.yaw, place.yaw))

    def visit(self, handling: Handling, place: LevelPose) -> None:
        """Driving on extends the track, and reversing takes it up again."""
        rows = self._rows
        while rows and _ahead_of(rows[0], place) <= 0:
            rows.popleft()
        if not rows or math.dist(rows[0][:3], place.position) >= handling.radius:
            rows.appendleft(self._row_for(handling, place))

    def table(self, handling: Handling, place: LevelPose) -> Floats:
        """Rows for where it is, and then for where it has been."""
        here = self._row_for(handling, place)
        if not handling.tail:
            return np.array([here])
        behind = (row for row in self._rows if row[:3] != place.position)
        return arrays.float_array([here, *behind], len(here))

    def beyond_tail(self, handling: Handling, place: LevelPose, distance: float) -> Floats:
        """The known points (n, 3) that its tail would cover in reversing by `distance`."""
        points = self.table(handling, place)[:, :3]
        reached = np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum() - handling.tail
        beyond: Floats = points[1:][(reached > 0) & (reached < distance + handling.radius)]
        return beyond

    def _row_for(self, handling: Handling, place: LevelPose) -> _Row:
        trailer_yaw = place.yaw
        if self._rows and handling.trailer:  # a tractrix, from the last row
            *position, _, trailer_yaw = self._rows[0]
            kept = math.exp(-math.dist(position, place.position) / handling.trailer)
            trailer_yaw = place.yaw + 2 * math.atan(math.tan((trailer_yaw - place.yaw) / 2) * kept)
        return *place.position, place.yaw, trailer_yaw


def _ahead_of(row: _Row, place: LevelPose) -> float:
    x, y, _ = place.position
    return (x - row[0]) * math.cos(row[3]) + (y - row[1]) * math.sin(row[3])
