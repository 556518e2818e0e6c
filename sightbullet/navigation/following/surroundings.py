"""What is about a robot at one moment. It plans round what stands, and dodges what moves."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.following.movers import COLUMNS, RADIUS, VELOCITY
from sightbullet.navigation.maps.costmap import Costmap, with_discs
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.motion_model import RobotModel
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel

_AS_DISC = [0, 1, 2, RADIUS]  # the columns of a mover that make a disc
_SLOW = 0.1  # of the robot's speed; a mover that is slower counts as standing
_NEAR = 8  # of the robot's radius


class Surroundings(NamedTuple):
    costmap: Costmap  # with a disc for each mover that stands
    moving: Floats  # a table of the rest

    def nearest_as_discs(self, position: Vec) -> Floats:
        discs = self.moving[:, _AS_DISC]
        gaps = np.linalg.norm(discs[:, :3] - position, axis=1) - discs[:, 3]
        nearest: Floats = discs[gaps < _NEAR * self.costmap.radius]
        return nearest

    def touches(self, points: Floats) -> bool:
        """Whether the robot would touch a mover, as they are now, at any of some points (n, 3)."""
        discs = np.vstack([self.costmap.discs, self.moving[:, _AS_DISC]])
        distances = np.linalg.norm(discs[:, :3] - points[:, None], axis=2)
        return bool((distances < discs[:, 3] + self.costmap.radius).any())


def survey(
    costmap: Costmap, movers: Floats, model: RobotModel, place: LevelPose, reach: float
) -> Surroundings:
    """Those that stand more than `reach` metres away are left out."""
    if not len(movers):
        return Surroundings(costmap, movers)
    moving, discs = _sort_out(movers, model, place, costmap.field.is_level, reach)
    return Surroundings(with_discs(costmap, discs, place.position), moving)


@kernel
def _sort_out(
    table: Floats, model: RobotModel, place: LevelPose, is_level: bool, reach: float
) -> tuple[Floats, Floats]:
    moving, discs = np.empty((len(table), COLUMNS)), np.empty((len(table), 4))
    moving_count = disc_count = 0
    scales = 1.0, 1.0, 0.0 if is_level else 1.0
    for row in range(len(table)):
        at = vectors.stretched(vec_at(table, row, 0), scales)
        velocity = vectors.stretched(vec_at(table, row, VELOCITY), scales)
        size = model.radius if math.isnan(table[row, RADIUS]) else table[row, RADIUS]
        if vectors.norm(velocity) >= _SLOW * model.speed:
            vectors.put_vec(moving, moving_count, 0, at)
            vectors.put_vec(moving, moving_count, VELOCITY, velocity)
            moving[moving_count, RADIUS] = size
            moving_count += 1
        elif vectors.norm(vectors.minus(at, place.position)) < reach + size:
            vectors.put_vec(discs, disc_count, 0, at)
            discs[disc_count, 3] = size
            disc_count += 1
    return moving[:moving_count], discs[:disc_count]
