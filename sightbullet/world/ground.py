"""Measuring the height of the ground, and testing where it is too steep to cross.

The ground is measured from above, so it has a single height at each (x, y): no storeys or tunnels.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.heightmaps import raise_to_surface
from sightbullet.geometry.rays import NO_IGNORED_LINKS, NO_KEY, RAY, empty_hits
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats, Ints, Singles
from sightbullet.support.compiled import scalar
from sightbullet.support.internals import internal
from sightbullet.support.tables import zeros
from sightbullet.world.geometry import Geometry
from sightbullet.world.query.scene_reader import SceneReader
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

# Heights are measured this many rays at a time, which bounds the memory used.
_RAYS_PER_BATCH = 65_536
# Metres. Ground is looked for only this far above and below z = 0, as a plane's AABB is infinite.
_MAX_GROUND_HEIGHT = 1000
# Metres by which the rays extend above and below the ground, so that they start outside it.
_RAY_MARGIN_BEYOND_GROUND = 1
# Metres by which each ray is shifted in x and y. A ray that runs exactly along the seam between two
# triangles of a heightfield can slip through.
_RAY_XY_OFFSET_TO_MISS_SEAMS = 3.1e-5, 1.7e-5
# Metres by which PyBullet's rays may overstate a difference in height.
_HEIGHT_DIFFERENCE_TOLERANCE = 0.003
# Steepness is tested along this many directions, spread over a half turn. More would take longer.
_SLOPE_TEST_DIRECTION_COUNT = 8
# The longest horizontal distance over which steepness may be tested. It limits `max_step`.
_MAX_SLOPE_TEST_LENGTH_IN_CELLS = 1000


class Ground:
    """The bodies and links that count as ground, as they were when last read from the world.

    Heights are measured by casting rays downward. The floor and the terrain of a scene are the
    exception: their heightmaps are known, and give the same heights many times faster.
    """

    def __init__(self, world: World, selection: LiveSelection) -> None:
        self._world = internal(world)
        self._selection = selection
        self._reader = SceneReader(world, "collision", obstacles=selection)
        self._signature: object = None
        self.reread()

    def reread(self) -> bool:
        """Read the ground from the world again, and return whether any part of it has moved."""
        ids = self._selection.current().bodies
        self._heightmaps = {
            body: heightmap for body in ids if (heightmap := self._world.heightmap_of(body))
        }
        self._geometries: list[Geometry] = []
        if len(self._heightmaps) < len(ids):
            scene, _ = self._reader.read([])
            self._geometries = scene.obstacles
        signature = [*self._heightmaps], [geometry.aabbs.tobytes() for geometry in self._geometries]
        has_moved = signature != self._signature
        self._signature = signature
        return has_moved

    def contains_links(self, keys: Ints) -> Bools:
        """Return whether each (body, link) key is part of the ground."""
        return self._selection.current().contains_links(LiveState(self._world.client), keys)

    def heights_under(self, xy: Floats, ceiling: float = _MAX_GROUND_HEIGHT) -> Floats:
        """Return the ground's height at each position in `xy` (..., 2), or NaN where there is none.

        Surfaces above the height `ceiling` are ignored.
        """
        positions = np.ascontiguousarray(xy.reshape(-1, 2))
        heights = np.full(len(positions), -np.inf)
        for heightmap in self._heightmaps.values():
            raise_to_surface(heightmap, positions, heights)
        heights[heights > ceiling] = -np.inf
        for geometry in self._geometries:
            has_heightmap = np.isin(geometry.keys[:, 0], [*self._heightmaps])
            others = geometry.subset(~has_heightmap) if has_heightmap.any() else geometry
            _raise_to_ray_hits(others, positions, heights, ceiling)
        return np.where(heights > -np.inf, heights, np.nan).reshape(xy.shape[:-1])


def _raise_to_ray_hits(geometry: Geometry, xy: Floats, heights: Floats, ceiling: float) -> None:
    """Raise each of `heights` to where a ray down through its position (n, 2) hits, if higher."""
    aabbs = geometry.ray_aabbs
    low, high = aabbs[:, :3].min(0, initial=np.inf), aabbs[:, 3:].max(0, initial=-np.inf)
    top = min(high[2] + _RAY_MARGIN_BEYOND_GROUND, ceiling)
    bottom = max(low[2], -_MAX_GROUND_HEIGHT) - _RAY_MARGIN_BEYOND_GROUND
    (rows,) = ((low[:2] <= xy) & (xy <= high[:2])).all(1).nonzero()
    for first in range(0, len(rows) if top > bottom else 0, _RAYS_PER_BATCH):
        batch = rows[first : first + _RAYS_PER_BATCH]
        rays = zeros(len(batch), RAY)
        rays["origin"][:, :2] = xy[batch] + _RAY_XY_OFFSET_TO_MISS_SEAMS
        rays["origin"][:, 2] = top
        rays["direction"] = 0, 0, -1
        rays["far"] = top - bottom
        rays["body"], rays["link"] = NO_KEY
        hits = empty_hits(len(batch))
        geometry.cast(rays, hits, NO_IGNORED_LINKS, on_target=False)
        heights[batch] = np.maximum(heights[batch], top - hits["distance"])


class SteepnessLimits(NamedTuple):
    """The limits on slope and step height, as a stencil to apply to a grid of heights.

    The stencil measures the rise over a run of max_step / tan(max_slope), in several directions.
    One limit on the rise therefore accepts an isolated step, but rejects a slope that is too steep.
    """

    offsets: Ints  # (directions, 2) in cells; a run spans from -offset to +offset about a cell
    max_rises: Floats  # (directions,) the largest height difference allowed on each run, in metres

    @property
    def radius_in_cells(self) -> int:
        """The farthest that the stencil extends from its centre along x or y, in cells."""
        return int(np.abs(self.offsets).max())


def steepness_limits(max_slope_deg: float, max_step: float, cell_size: float) -> SteepnessLimits:
    """Check the user's slope and step limits, and build their stencil. Lengths are in metres."""
    gradient = math.tan(math.radians(checks.number("max_slope_deg", max_slope_deg, 1, 89)))
    step = checks.number(
        "max_step", max_step, 0, _MAX_SLOPE_TEST_LENGTH_IN_CELLS * cell_size * gradient
    )
    half_run_cells = max(step / gradient / 2 / cell_size, 1)
    angles = np.arange(_SLOPE_TEST_DIRECTION_COUNT) * math.pi / _SLOPE_TEST_DIRECTION_COUNT
    directions = np.c_[np.cos(angles), np.sin(angles)]
    # Round to whole cells, with halves going towards zero.
    offsets = np.ceil(np.abs(directions) * half_run_cells - 0.5) * np.sign(directions)
    run_lengths = 2 * cell_size * np.linalg.norm(offsets, axis=1)
    max_rises = np.maximum(run_lengths * gradient, step) + _HEIGHT_DIFFERENCE_TOLERANCE
    return SteepnessLimits(offsets.astype(np.int64), max_rises)


@scalar
def is_too_steep(heights: Singles, x: int, y: int, steepness: SteepnessLimits) -> bool:
    """Return whether the ground around cell (x, y) is too steep, or is missing (NaN).

    Indices wrap round the edges of `heights`.
    """
    size_x, size_y = heights.shape
    middle = heights[x % size_x, y % size_y]
    for direction in range(len(steepness.max_rises)):
        dx, dy = steepness.offsets[direction, 0], steepness.offsets[direction, 1]
        behind = heights[(x - dx) % size_x, (y - dy) % size_y]
        ahead = heights[(x + dx) % size_x, (y + dy) % size_y]
        max_rise = steepness.max_rises[direction]
        # The test is written with `not`, so that a NaN height fails it.
        if not (
            abs(ahead - behind) <= max_rise
            and abs(middle - behind) <= max_rise
            and abs(ahead - middle) <= max_rise
        ):
            return True
    return False
