"""Shoaling: evaders that wander together, scatter from a threat, and then gather again."""

import math

import numpy as np

from sightbullet.behavior import escape
from sightbullet.behavior.evader import Evader
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.free_space import FreeSpace
from sightbullet.navigation.robot.command import Command
from sightbullet.navigation.robot.handling import Handling
from sightbullet.sight.view import View

_MEMBER_SPACING_IN_RADII = 2.5  # between neighbouring places in the formation
_GOLDEN_ANGLE = 2.4  # radians between one member's bearing and the next, for an even spread
_FORMATION_HEIGHT_TO_WIDTH_RATIO = 0.4
_MAX_TIME_TO_DESTINATION = 20  # seconds, after which a shoal that has not arrived goes elsewhere


class Shoal:
    """The state that the members of a shoal share: where each is, and where they are all going."""

    def __init__(self, space: FreeSpace, size: int, seed: int) -> None:
        self._space = space
        self._random = np.random.default_rng(seed)
        self.positions = np.zeros((size, 3))
        self._destination = vectors.ORIGIN
        self._give_up_time = -math.inf

    def point_ahead(self, distance: float, time: float) -> Vec:
        """Return the point `distance` metres from the shoal's middle, toward its destination."""
        # The median ignores a straggler, such as a member that has just reappeared far away.
        x, y, z = np.median(self.positions, axis=0).tolist()
        if time > self._give_up_time or math.dist((x, y, z), self._destination) < distance:
            self._destination = self._space.random_spot(self._random, distance, [(x, y, z)])
            self._give_up_time = time + _MAX_TIME_TO_DESTINATION
        heading = vectors.unit(vectors.minus(self._destination, (x, y, z)))
        return vectors.add_scaled((x, y, z), heading, distance)


class ShoalingEvader(Evader):
    """An `Evader` that wanders toward its own place in a formation, just ahead of its shoal."""

    def __init__(
        self, space: FreeSpace, handling: Handling, seed: int, shoal: Shoal, index: int
    ) -> None:
        super().__init__(space, handling, seed)
        self._shoal = shoal
        self._index = index
        # The places lie on a spiral, in which every member has about the same room.
        radius = _MEMBER_SPACING_IN_RADII * handling.radius * math.sqrt(index / 2)
        bearing = _GOLDEN_ANGLE * index
        height = _FORMATION_HEIGHT_TO_WIDTH_RATIO * math.sin(index)
        self._place = vectors.scaled((math.cos(bearing), math.sin(bearing), height), radius)

    def update(self, pose: Pose, view: View, time: float) -> Command:
        self._shoal.positions[self._index] = pose.position
        return super().update(pose, view, time)

    def _needs_new_goal(self, pose: Pose, time: float) -> bool:
        """Choose a new goal as often as is allowed, because the shoal keeps moving."""
        return self._may_choose_new_goal(time)

    def _choose_wander_goal(self, pose: Pose, time: float) -> Vec:
        lead = escape.escape_distance(self.handling) / 2
        return vectors.plus(self._shoal.point_ahead(lead, time), self._place)
