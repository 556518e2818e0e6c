"""Building the occupancy grid of a floor plan that lies over uneven ground."""

import numpy as np

from sightbullet.support.arrays import Bools, Floats, Singles
from sightbullet.support.compiled import kernel
from sightbullet.world.ground import Ground, SteepnessLimits, is_too_steep
from sightbullet.world.occupancy import CellIndex, occupied_cells
from sightbullet.world.query.sensor_scene import SensorScene


def occupancy_over_ground(
    obstacle_scene: SensorScene,
    ground: Ground,
    low: Floats,
    cell_size: Floats,
    shape: CellIndex,
    steepness: SteepnessLimits,
) -> tuple[Bools, Singles]:
    """Return the occupancy grid (x, y, 1) and the ground's heights (x, y).

    A cell is occupied if its ground is missing or too steep, or if it contains an obstacle. Each
    cell's bottom is `low[2]` metres above the ground, and the cell is `cell_size[2]` metres tall.
    """
    # The slope test reads neighbouring cells, so heights are also sampled in a border of cells.
    border = steepness.radius_in_cells
    cells = np.indices([size + 2 * border for size in shape[:2]]).transpose(1, 2, 0) - border
    cell_centers = low[:2] + (cells + 0.5) * cell_size[:2]
    padded_heights = ground.heights_under(cell_centers).astype(np.float32)
    heights = padded_heights[border:-border, border:-border]
    heights = np.where(np.isnan(heights), np.nanmax(heights, initial=0), heights)

    obstacles_except_ground = [
        geometry.subset(~ground.contains_links(geometry.keys))
        for geometry in obstacle_scene.obstacles
    ]
    # Nothing below the ground can block the robot, so cut that part off the height range.
    below_ground = np.array([0, 0, min(low[2], 0)])
    has_obstacle = occupied_cells(
        obstacles_except_ground,
        low - below_ground,
        cell_size + below_ground,
        shape,
        heights.astype(np.float64),
    )
    is_steep = _steep_cells(padded_heights, border, steepness)
    return has_obstacle | is_steep[..., None], heights


@kernel
def _steep_cells(padded_heights: Singles, border: int, steepness: SteepnessLimits) -> Bools:
    """Return whether the ground is missing or too steep, for each cell inside the border."""
    size_x = len(padded_heights) - 2 * border
    size_y = padded_heights.shape[1] - 2 * border
    is_steep = np.empty((size_x, size_y), np.bool_)
    for x in range(size_x):
        for y in range(size_y):
            is_steep[x, y] = is_too_steep(padded_heights, x + border, y + border, steepness)
    return is_steep
