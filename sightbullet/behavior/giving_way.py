"""Backing off to let others by. Without it, two that meet in a passage would wait for ever."""

import math

import numpy as np

from sightbullet.behavior import refuges
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.navigator import Navigator

_PATIENCE = 3, 8  # responses' time; it is drawn at random, so that one gives way first
_HEADWAY = 3  # radii that it has to move, for a hold-up to be over


class GivingWay:
    """`refuge` is where it is backing off to, or None."""

    def __init__(self, space: SpaceMaps, random: np.random.Generator) -> None:
        self.refuge: Vec | None = None
        self._space, self._random = space, random
        self._held_at, self._deadline = vectors.ORIGIN, math.inf

    def update(self, navigator: Navigator, pose: Pose, time: float) -> None:
        handling = navigator.handling
        if math.dist(pose.position, self._held_at) > _HEADWAY * handling.radius:
            self._deadline = math.inf
        if navigator.status != "waiting" or not len(navigator.avoid) or not handling.speed:
            return
        if self._deadline == math.inf:
            patience = self._random.uniform(*_PATIENCE) * handling.response / handling.speed
            self._held_at, self._deadline = pose.position, time + patience
        elif time >= self._deadline:
            ahead = vectors.add_scaled(
                pose.position, pose.forward, refuges.run_length(handling) / 2
            )
            refuge = refuges.farthest_from(ahead, self._space, handling, pose, self._random)
            # If the way to a refuge is held up too, it tries its own way again.
            self.refuge, self._deadline = None if self.refuge else refuge, math.inf
