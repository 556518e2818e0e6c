"""An occupancy grid that is built from sensor readings, as log-odds in layers of height.

Each cell of the floor plan is a column of voxels, of which only those that have been hit are
stored. A hit raises a voxel's log-odds. A ray that passes through the very spot that was hit lowers
them, but a ray that only grazes a wall or skims a box does not.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import RangeReturns
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.grid import Grid, cell_at, resolution, world_to_grid
from sightbullet.navigation.maps.range_scans import denoised_ranges, find_joined_hits, upright_spans
from sightbullet.support import tables
from sightbullet.support.arrays import Bools, Floats, Int32s
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.tables import Table, VecField, load_vec, store_vec

# One hit is not enough to make a voxel solid, and one pass is not enough to free a solid voxel.
_HIT_LOG_ODDS = 0.85  # This counts twice for a hit on the same surface as an adjacent ray's.
_HALF_WEIGHT_DEVIATION_IN_CELLS = 0.4  # A noisier hit counts for less, since it may be misplaced.
_PASS_LOG_ODDS = -0.4
_MIN_SOLID_LOG_ODDS = 1.2
_MAX_LOG_ODDS = 2.6  # However long an obstacle has stood, four passes free its voxel.

_MAX_LAYERS = 64  # A layer is one cell tall, or taller if that would make more layers than this.
# A hit is on the floor if its height above z0 is within this tolerance, plus the noise.
_FLOOR_TOLERANCE_IN_CELLS = 0.1
_FLOOR_TOLERANCE_IN_DEVIATIONS = 5

# The spot that a ray must pass through is a small sphere, which lies just behind the surface.
_SPOT_RADIUS_IN_CELLS = 0.25
_LONE_SPOT_RADIUS_IN_CELLS = 0.1  # A lone hit may be on a thin leg, which rays pass close beside.
_SPOT_DEPTH_IN_CELLS = 0.35
_NO_VOXEL = 0  # Row 0 of the voxel table is never used.


class _Voxel:
    """A table row for one voxel that a ray has hit."""

    cell: int
    layer: int
    log_odds: float
    spot: VecField  # the centre of the spot, in the world, from the latest hit
    spot_radius: float
    # On an upright face, the spot stretches between these heights. A lidar that has moved could
    # otherwise never again pass through the places that its rings once hit.
    bottom: float
    top: float
    next_in_column: int  # The voxels of a cell form a linked list.
    # The voxel that an adjacent ray hit on the same surface. While both voxels are solid, so are
    # the cells between them, which closes the gaps between the hits on a distant wall.
    joined_voxel: int


_VOXEL = tables.dtype_of(_Voxel)


class _Columns(NamedTuple):
    """The stored voxels of each cell."""

    grid: Grid
    layer_height: float  # metres
    first_voxels: Int32s  # The head of each cell's list, by flat cell index.
    voxels: Table[_Voxel]


class ObservedCells:
    """The evidence that lidar sweeps and depth images have given about a floor plan.

    Args:
        grid: The floor plan's cells.
        occupied: The cells (x, y, 1) that hold obstacles, whatever the sensors report.
        known: The cells (x, y, 1) that are known from the start.

    Attributes:
        known: Those cells, and each cell that a ray has since reached without rising far.
    """

    def __init__(self, grid: Grid, occupied: Bools, known: Bools) -> None:
        self._always_occupied = occupied
        self.known = known.copy()
        layer_height = max(resolution(grid), grid.cell_size[2] / _MAX_LAYERS)
        first_voxels = np.zeros(self.known.size, np.int32)
        self._columns = _Columns(grid, layer_height, first_voxels, tables.zeros(1, _VOXEL))
        self._voxel_count = 1

    def occupied(self) -> Bools:
        """Return whether each cell holds an obstacle, with shape (x, y, 1)."""
        occupied = self._always_occupied.copy()
        _draw_solid_voxels(self._columns, self._voxel_count, occupied.ravel())
        return occupied

    def observe(self, returns: RangeReturns) -> None:
        """Add the evidence of one sensor reading."""
        grid = self._columns.grid
        cell_size = resolution(grid)
        ranges, deviations = denoised_ranges(returns.ranges, returns.is_hit, returns.noise)
        directions = returns.directions.reshape(-1, 3)
        # A hit is placed one deviation deeper, because noise would otherwise thicken every wall.
        ends = returns.origin + directions * (ranges + deviations)[:, None]
        heights = ends[:, 2] - grid.low[2]
        height_deviations = deviations * np.abs(directions[:, 2])
        floor_tolerances = (
            _FLOOR_TOLERANCE_IN_CELLS * cell_size
            + _FLOOR_TOLERANCE_IN_DEVIATIONS * height_deviations
        )
        is_obstacle = returns.is_hit.ravel() & (heights > floor_tolerances)
        is_obstacle &= heights <= grid.cell_size[2]
        is_joined = find_joined_hits(ends, directions, is_obstacle, deviations, cell_size)
        is_confirmed = is_joined | np.roll(is_joined, -1)
        precisions = 1 / (1 + (deviations / (_HALF_WEIGHT_DEVIATION_IN_CELLS * cell_size)) ** 2)
        hit_log_odds = _HIT_LOG_ODDS * np.where(is_confirmed, 2, 1) * precisions * is_obstacle

        shape = returns.ranges.shape
        spans = upright_spans(
            ends.reshape(*shape, 3), returns.is_hit, (cell_size / 2 + 3 * deviations).reshape(shape)
        )

        self._reserve_voxels(int(is_obstacle.sum()))
        self._voxel_count = _add_hits(
            self._columns,
            self._voxel_count,
            ends,
            directions,
            deviations,
            spans.reshape(-1, 2),
            hit_log_odds,
            is_joined,
        )
        _add_passes(
            self._columns,
            returns.origin,
            directions,
            returns.near.ravel(),
            ranges,
            self.known.ravel(),
        )
        log_odds = self._columns.voxels["log_odds"][: self._voxel_count]
        log_odds.clip(0, _MAX_LOG_ODDS, out=log_odds)

    def _reserve_voxels(self, count: int) -> None:
        """Make sure that the voxel table has room for `count` more rows."""
        voxels = self._columns.voxels
        if self._voxel_count + count > len(voxels):
            spare_rows = tables.zeros(max(count, len(voxels)), _VOXEL)
            self._columns = self._columns._replace(voxels=tables.concatenate([voxels, spare_rows]))


@kernel
def _add_hits(
    columns: _Columns,
    voxel_count: int,
    ends: Floats,
    directions: Floats,
    deviations: Floats,
    spans: Floats,
    hit_log_odds: Floats,
    is_joined: Bools,
) -> int:
    """Raise the log-odds of each voxel that a ray ends in, and return the new number of voxels."""
    grid, layer_height, first_voxels, voxels = columns
    cell_size = resolution(grid)
    previous = _NO_VOXEL
    for ray in range(len(ends)):
        end, direction = vec_at(ends, ray, 0), vec_at(directions, ray, 0)
        cell = cell_at(grid, end) if hit_log_odds[ray] else -1
        if cell < 0:
            previous = _NO_VOXEL
            continue
        layer = int((end[2] - grid.low[2]) / layer_height)
        index = int(first_voxels[cell])
        while index != _NO_VOXEL and voxels[index].layer != layer:
            index = voxels[index].next_in_column
        if index == _NO_VOXEL:
            index = voxel_count
            voxel_count += 1
            voxels[index].cell = cell
            voxels[index].layer = layer
            voxels[index].next_in_column = first_voxels[cell]
            first_voxels[cell] = index

        voxel = voxels[index]
        is_lone = not (is_joined[ray] or is_joined[(ray + 1) % len(ends)])
        # A lone hit may have grazed a wall, so it does not replace the spot of a solid voxel.
        if not is_lone or voxel.log_odds < _MIN_SOLID_LOG_ODDS:
            spot_depth = _SPOT_DEPTH_IN_CELLS * cell_size
            store_vec(voxel.spot, vectors.add_scaled(end, direction, spot_depth))
            voxel.spot_radius = _LONE_SPOT_RADIUS_IN_CELLS * cell_size
            if not is_lone:  # The spot must not stand out of a wall that is seen aslant.
                depth_in_wall = spot_depth * _sine_of_incidence(ends, is_joined, ray, direction)
                voxel.spot_radius = min(
                    depth_in_wall + deviations[ray], _SPOT_RADIUS_IN_CELLS * cell_size
                )
            voxel.bottom, voxel.top = spans[ray, 0], spans[ray, 1]
        voxel.log_odds += hit_log_odds[ray]
        if index != previous:
            voxel.joined_voxel = previous if is_joined[ray] else _NO_VOXEL
        previous = index
    return voxel_count


@scalar
def _sine_of_incidence(ends: Floats, is_joined: Bools, ray: int, direction: Vec) -> float:
    """Return the sine of the angle between a ray and the surface on which it joins a neighbour."""
    second = ray if is_joined[ray] else ray + 1
    along_surface = vectors.minus(vec_at(ends, second, 0), vec_at(ends, second - 1, 0))
    return vectors.norm(vectors.cross(vectors.unit(along_surface), direction))


@kernel
def _add_passes(
    columns: _Columns,
    origin: Vec,
    directions: Floats,
    near: Floats,
    ranges: Floats,
    known: Bools,
) -> None:
    """Follow each ray through the grid, making cells known and lowering their voxels' log-odds."""
    grid = columns.grid
    size_x, size_y, _ = grid.shape
    high = vectors.plus(grid.low, vectors.scaled_per_axis((size_x, size_y, 1), grid.cell_size))
    # A ray that rises above the sensor and the middle of the map may be passing over an obstacle.
    max_height_to_know = max(origin[2] + resolution(grid), (grid.low[2] + high[2]) / 2)
    for ray in range(len(directions)):
        if math.isnan(ranges[ray]):
            continue
        direction = vec_at(directions, ray, 0)
        enter, leave = aabb.segment_interval(
            (grid.low, high), origin, aabb.reciprocal(direction), ranges[ray]
        )
        distance = max(enter, near[ray])
        passed = near[ray], ranges[ray]

        # This is the grid traversal of Amanatides and Woo (1987), which visits every cell crossed.
        x, y, _ = world_to_grid(grid, vectors.add_scaled(origin, direction, distance))
        i, step_i, next_x, per_x = _start_traversal(x, size_x, direction[0], grid, distance)
        j, step_j, next_y, per_y = _start_traversal(y, size_y, direction[1], grid, distance)
        while distance <= leave and 0 <= i < size_x and 0 <= j < size_y:
            cell = i * size_y + j
            known[cell] |= origin[2] + direction[2] * distance <= max_height_to_know
            if columns.first_voxels[cell] != _NO_VOXEL:
                _pass_through_column(columns, cell, origin, direction, passed)
            distance = min(next_x, next_y)
            if next_x < next_y:
                i += step_i
                next_x += per_x
            else:
                j += step_j
                next_y += per_y


@scalar
def _start_traversal(
    coordinate: float, size: int, direction: float, grid: Grid, distance: float
) -> tuple[int, int, float, float]:
    """Set up a ray's traversal along one axis, from a grid coordinate `distance` along the ray.

    Returns the cell's index, the step to the next index, the ray's length at that step, and the
    ray's length from one step to the next.
    """
    index = min(max(int(coordinate), 0), size - 1)
    length_per_cell = resolution(grid) / max(abs(direction), 1e-30)
    if direction >= 0:
        return index, 1, distance + (index + 1 - coordinate) * length_per_cell, length_per_cell
    return index, -1, distance + (coordinate - index) * length_per_cell, length_per_cell


@subroutine
def _pass_through_column(
    columns: _Columns, cell: int, origin: Vec, direction: Vec, passed: tuple[float, float]
) -> None:
    """Lower the log-odds of each voxel whose spot is wholly between the `passed` distances."""
    slope = direction[2] / max(math.sqrt(direction[0] ** 2 + direction[1] ** 2), 1e-9)
    index = int(columns.first_voxels[cell])
    while index != _NO_VOXEL:
        voxel = columns.voxels[index]
        x, y, z = load_vec(voxel.spot)
        if voxel.bottom < voxel.top:
            distance = math.sqrt((x - origin[0]) ** 2 + (y - origin[1]) ** 2)
            z = min(max(origin[2] + slope * distance, voxel.bottom), voxel.top)
        from_spot = vectors.minus(origin, (x, y, z))
        enter, leave = aabb.sphere_interval(from_spot, direction, voxel.spot_radius)
        if passed[0] < enter < leave < passed[1]:
            voxel.log_odds += _PASS_LOG_ODDS
        index = voxel.next_in_column


@kernel
def _draw_solid_voxels(columns: _Columns, voxel_count: int, occupied: Bools) -> None:
    """Mark the cell of each solid voxel, and the cells on the line to the voxel that it joins."""
    size_y = columns.grid.shape[1]
    for index in range(voxel_count):
        voxel = columns.voxels[index]
        if voxel.log_odds < _MIN_SOLID_LOG_ODDS:
            continue
        occupied[voxel.cell] = True
        joined = columns.voxels[voxel.joined_voxel]
        if joined.log_odds >= _MIN_SOLID_LOG_ODDS:
            i, j = voxel.cell // size_y, voxel.cell % size_y
            di, dj = joined.cell // size_y - i, joined.cell % size_y - j
            steps = max(abs(di), abs(dj))
            for step in range(1, steps):
                x, y = i + round(di * step / steps), j + round(dj * step / steps)
                occupied[x * size_y + y] = True
