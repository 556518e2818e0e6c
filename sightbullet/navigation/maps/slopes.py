"""The uneven ground under a floor plan: its heights, its steep places, and its decks."""

from typing import NamedTuple

import numpy as np

from sightbullet.engine.client import engine_locked
from sightbullet.geometry.height_grid import HeightGrid
from sightbullet.geometry.rays import NO_IGNORED_LINKS, rays_from_frame
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.navigation.maps.grid import Grid
from sightbullet.support.arrays import Bools, Singles
from sightbullet.support.compiled import kernel
from sightbullet.world.ground import Ground, SteepnessLimits, is_too_steep
from sightbullet.world.occupancy import occupied_cells
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.sensor_scene import SensorScene

_FLOOR_TOLERANCE = 0.05  # Metres above a storey at which the ray starts, to be clear of its floor.
_TOP_TOLERANCE = 0.005  # Metres by which the ray stops short, so as not to hit a hill from below.


class Terrain(NamedTuple):
    """The uneven ground under a floor plan."""

    heights: HeightGrid  # The top of the ground, measured at the floor plan's cells.
    ground: Ground
    readers: list[SceneReader]  # These read the ground's colliders, and the obstacles'.

    @engine_locked
    def is_deck_between(self, point: Vec) -> bool:
        """Return whether some underside lies between a point and the top of the ground there.

        A point inside a solid, where the ray hits at distance 0, has no deck above it.
        """
        top = float(self.ground.heights_under(np.array(point[:2])))
        length = abs(point[2] - top) - _FLOOR_TOLERANCE - _TOP_TOLERANCE
        if not length > 0:  # The length is NaN where there is no ground.
            return False
        start = point[0], point[1], min(point[2], top) + _FLOOR_TOLERANCE
        rays = rays_from_frame((start, IDENTITY), np.array([(0.0, 0.0, 1.0)]), 0.0, length)
        scenes = (reader.read([])[0] for reader in self.readers)
        return any(
            0 < scene.cast(rays, NO_IGNORED_LINKS)["distance"][0] < np.inf for scene in scenes
        )


def occupancy_over_ground(
    obstacle_scene: SensorScene, ground: Ground, grid: Grid, steepness: SteepnessLimits
) -> tuple[Bools, HeightGrid]:
    """Return the occupancy grid (x, y, 1) and the ground's heights.

    A cell is occupied if its ground is missing or too steep, or if it contains an obstacle. Each
    cell's bottom is `grid.low[2]` metres above the ground.
    """
    low, cell_size, shape = np.array(grid.low), np.array(grid.cell_size), grid.shape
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
    return has_obstacle | is_steep[..., None], HeightGrid(heights, grid.cell_size[0])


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
