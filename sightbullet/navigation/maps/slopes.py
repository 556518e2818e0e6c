"""The solid cells of a floor plan that lies over uneven ground."""

import numpy as np

from sightbullet.support.arrays import Bools, Floats, Singles
from sightbullet.support.compiled import kernel
from sightbullet.world.ground import Steepness, heights_under, is_too_steep
from sightbullet.world.occupancy import Index, occupied_cells
from sightbullet.world.query.sensor_scene import SensorScene


def over_ground(
    obstacles: SensorScene,
    ground: SensorScene,
    low: Floats,
    sides: Floats,
    shape: Index,
    steepness: Steepness,
) -> tuple[Bools, Singles]:
    """The cells (x, y, 1) that are too steep or lack headroom, and the ground's heights (x, y)."""
    border = steepness.reach
    cells = np.indices([side + 2 * border for side in shape[:2]]).transpose(1, 2, 0) - border
    around = heights_under(ground.obstacles, low[:2] + (cells + 0.5) * sides[:2]).astype(np.float32)
    floors = around[border:-border, border:-border]
    floors = np.where(np.isnan(floors), np.nanmax(floors, initial=0), floors)
    others = [one.only(~ground.holds_as_obstacle(one.keys)) for one in obstacles.obstacles]
    buried = np.array([0, 0, min(low[2], 0)])  # what is under the ground is in nobody's way
    solid = occupied_cells(others, low - buried, sides + buried, shape, floors.astype(np.float64))
    return solid | _steep_cells(around, border, steepness)[..., None], floors


@kernel
def _steep_cells(heights: Singles, border: int, steepness: Steepness) -> Bools:
    found = np.empty((len(heights) - 2 * border, heights.shape[1] - 2 * border), np.bool_)
    for x in range(found.shape[0]):
        for y in range(found.shape[1]):
            found[x, y] = is_too_steep(heights, x + border, y + border, steepness)
    return found
