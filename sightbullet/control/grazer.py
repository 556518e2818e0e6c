"""A prey's mind: wander, and flee from what it sees."""

import numpy as np

from sightbullet.control import steering
from sightbullet.control.chart import Chart
from sightbullet.control.command import Command
from sightbullet.control.steering import Handling
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec
from sightbullet.sight.view import View

_FRIGHT_TIME = 1.5  # seconds; a fleeing prey has its back to the threat, so it must remember


class Grazer:
    def __init__(self, chart: Chart, handling: Handling, random: np.random.Generator) -> None:
        self._chart, self._handling, self._random = chart, handling, random
        self._threat: Vec = vectors.ORIGIN
        self._calm_at = 0.0
        self.command = Command()

    def think(self, time: float, pose: Pose, view: View, crowd: Floats) -> None:
        if seen := view.seen:
            self._threat, self._calm_at = view[seen[0]].position, time + _FRIGHT_TIME
        is_fleeing = time < self._calm_at
        if is_fleeing:
            wanted = vectors.yaw_and_pitch(vectors.minus(pose.position, self._threat))
        else:
            yaw, pitch = vectors.yaw_and_pitch(pose.forward)
            wanted = yaw + self._random.normal(0, 0.4), 0.9 * pitch + self._random.normal(0, 0.1)
        throttle = 1.0 if is_fleeing else 0.5
        self.command = steering.steer(self._chart, self._handling, pose, wanted, throttle, crowd)
