"""Sorting the obstacles that are not in the map into stationary and moving obstacles.

Stationary obstacles go into the costmap, so that the planner routes around them. Moving obstacles
are left to local collision avoidance.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.following.movers import MOVER_COLUMNS, RADIUS_COLUMN, VELOCITY_COLUMN
from sightbullet.navigation.maps.costmap import (
    DISC_COLUMN_COUNT,
    DISC_RADIUS_COLUMN,
    Costmap,
    with_obstacle_discs,
)
from sightbullet.navigation.robot.arcs import LevelPose
from sightbullet.navigation.robot.motion_model import MotionModel
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel

_XYZ_RADIUS_COLUMNS = [0, 1, 2, RADIUS_COLUMN]
# A mover slower than this fraction of the robot's maximum speed counts as stationary.
_STATIONARY_SPEED_FRACTION = 0.1
# A robot that is at rest or making no progress also plans around moving obstacles this close.
_NEARBY_MOVER_RANGE_IN_ROBOT_RADII = 8


class SurroundingObstacles(NamedTuple):
    """The obstacles around the robot during one control step."""

    costmap: Costmap  # The map, plus a disc for each stationary mover.
    movers: Floats  # One row of (position, velocity, radius) for each mover, moving or not.
    moving: Floats  # The rows of the movers that are in motion.
    tail: Floats  # The robot's own body, as a table from `robot.tail`.

    def nearby_movers_as_discs(self, position: Vec) -> Floats:
        """Return the moving obstacles near `position`, as (x, y, z, radius) discs."""
        discs = self.moving[:, _XYZ_RADIUS_COLUMNS]
        distances = np.linalg.norm(discs[:, :3] - position, axis=1) - discs[:, DISC_RADIUS_COLUMN]
        nearby_discs: Floats = discs[
            distances < _NEARBY_MOVER_RANGE_IN_ROBOT_RADII * self.costmap.footprint.radius
        ]
        return nearby_discs

    def would_touch_mover_at(self, points: Floats) -> bool:
        """Return whether the robot, placed at any of `points` (n, 3), would touch a mover now."""
        discs = np.vstack([self.costmap.discs, self.moving[:, _XYZ_RADIUS_COLUMNS]])
        distances = np.linalg.norm(discs[:, :3] - points[:, None], axis=2)
        return bool(
            (distances < discs[:, DISC_RADIUS_COLUMN] + self.costmap.footprint.radius).any()
        )


def build_surroundings(
    costmap: Costmap,
    movers: Floats,
    tail: Floats,
    model: MotionModel,
    pose: LevelPose,
    obstacle_search_radius: float,
) -> SurroundingObstacles:
    """Add the stationary movers to the costmap, and keep the moving ones in a separate table.

    Stationary movers more than `obstacle_search_radius` metres from the robot are left out.
    """
    if not len(movers):
        return SurroundingObstacles(costmap, movers, movers, tail)
    movers, moving, discs = _split_moving_and_stationary(
        movers, model, pose, costmap.field.grid.is_level, obstacle_search_radius
    )
    return SurroundingObstacles(with_obstacle_discs(costmap, discs, pose), movers, moving, tail)


@kernel
def _split_moving_and_stationary(
    movers: Floats,
    model: MotionModel,
    pose: LevelPose,
    is_level: bool,
    obstacle_search_radius: float,
) -> tuple[Floats, Floats, Floats]:
    """Return all the movers, those in motion, and a disc for each stationary one in range."""
    movers = movers.copy()
    moving = np.empty((len(movers), MOVER_COLUMNS))
    discs = np.empty((len(movers), DISC_COLUMN_COUNT))
    moving_count = 0
    disc_count = 0
    axis_scales = 1.0, 1.0, 0.0 if is_level else 1.0  # On a floor plan, z is set to 0.
    for row in range(len(movers)):
        position = vectors.scaled_per_axis(vec_at(movers, row, 0), axis_scales)
        velocity = vectors.scaled_per_axis(vec_at(movers, row, VELOCITY_COLUMN), axis_scales)
        # A mover given as a bare point has a radius of NaN, and takes the robot's radius.
        radius = (
            model.radius if math.isnan(movers[row, RADIUS_COLUMN]) else movers[row, RADIUS_COLUMN]
        )
        vectors.put_vec(movers, row, 0, position)
        vectors.put_vec(movers, row, VELOCITY_COLUMN, velocity)
        movers[row, RADIUS_COLUMN] = radius
        if vectors.norm(velocity) >= _STATIONARY_SPEED_FRACTION * model.max_speed:
            for column in range(MOVER_COLUMNS):
                moving[moving_count, column] = movers[row, column]
            moving_count += 1
        elif vectors.norm(vectors.minus(position, pose.position)) < obstacle_search_radius + radius:
            vectors.put_vec(discs, disc_count, 0, position)
            discs[disc_count, DISC_RADIUS_COLUMN] = radius
            disc_count += 1
    return movers, moving[:moving_count], discs[:disc_count]
