"""The lattice: a coarse grid over the map, for line-of-sight tests and shortest paths.

Each lattice cell is represented by one point inside it. Lines between points are tested on the
fine distance field, so a wall that is thinner than a lattice cell still blocks a line.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.height_grid import HeightGrid
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.distance_field import DistanceField, max_clearance_error
from sightbullet.navigation.maps.grid import (
    Grid,
    contains,
    flat_index,
    ground_height_at,
    indices_within,
    resolution,
    unravel_index,
    world_to_grid,
)
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, subroutine

_MIN_MAP_CELLS_PER_LATTICE_STEP = 5
# On a large map, lattice cells are widened until there are only about this many, to bound the work.
_MAX_FLOOR_PLAN_CELLS = 100_000
_MAX_VOLUME_CELLS = 20_000
# Each lattice cell is represented by its point that is farthest from obstacles.
_AMPLE_CLEARANCE_IN_CELLS = 3.0  # Points with at least this much clearance are equally good.
_OFF_CENTER_PENALTY_WEIGHT = 0.01  # Being near the cell's centre only breaks ties.
# The search for the free lattice cell nearest to a point tries this radius, then the whole map.
_NEAREST_CELL_SEARCH_RADIUS_IN_CELLS = 2
_BEHIND_WALL_PENALTY_IN_CELLS = 10  # A cell behind a wall counts as this much farther away.


class Lattice(NamedTuple):
    """A coarse grid over a distance field. Per-cell arrays use the flattened (x, y, z) order."""

    field: DistanceField
    grid: Grid
    points: Floats  # (n, 3): the point that represents each cell. On a floor plan, z is 0.
    fine_cells: Ints  # The flat index of the distance field cell at each point.
    clearances: Floats  # Each point's distance to an obstacle, which is 0 in a fully occupied cell.
    neighbors: NDArray[np.int32]  # Each cell's neighbour in each direction, or -1 if blocked.
    ground: HeightGrid  # The ground's height at each field cell. A flat floor has a single height.
    eye_height: float  # The height of lines of sight above the ground, in metres.


def build_lattice(field: DistanceField, ground: HeightGrid, eye_height: float) -> Lattice:
    """Build the coarse grid over a distance field, and connect neighbours that see each other."""
    directions = [direction for direction in product((-1, 0, 1), repeat=3) if any(direction)]
    fine_grid = field.grid
    if fine_grid.is_level:
        dimensions = 2
        max_cells = _MAX_FLOOR_PLAN_CELLS
        directions = [(dx, dy, dz) for dx, dy, dz in directions if dz == 0]
    else:
        dimensions = 3
        max_cells = _MAX_VOLUME_CELLS
        # In 3D, diagonal neighbours are left out, since they would take four times the work.
        directions = [direction for direction in directions if sum(map(abs, direction)) == 1]

    fine_shape = np.array(field.values.shape)
    stride = max(
        _MIN_MAP_CELLS_PER_LATTICE_STEP, (fine_shape.prod() / max_cells) ** (1 / dimensions)
    )
    size_x, size_y, size_z = np.ceil(fine_shape / stride).astype(int).tolist()
    shape = size_x, size_y, size_z
    cell_size = tuple((fine_shape / shape * resolution(fine_grid)).tolist())
    grid = Grid(fine_grid.low, cell_size, shape, fine_grid.is_level)

    fine_cells = _representative_cells(field, grid)
    fine_indices = np.column_stack(np.unravel_index(fine_cells, field.values.shape))
    z_scale = 0 if grid.is_level else 1
    points = (grid.low + (fine_indices + 0.5) * resolution(fine_grid)) * (1, 1, z_scale)
    clearances = field.values.ravel()[fine_cells].astype(np.float64)
    neighbors = np.full((len(points), len(directions)), -1, np.int32)
    lattice = Lattice(field, grid, points, fine_cells, clearances, neighbors, ground, eye_height)
    _connect_neighbors(lattice, np.array(directions))
    return lattice


@kernel
def _representative_cells(field: DistanceField, grid: Grid) -> Ints:
    """Choose one cell of the fine distance field to represent each coarse lattice cell.

    The fine cell farthest from obstacles wins. If several are equally far, or all far enough, the
    most central of them wins.
    """
    values = field.values
    shape = grid.shape
    size_x, size_y, size_z = values.shape
    scales = shape[0] / size_x, shape[1] / size_y, shape[2] / size_z
    fine_cells = np.empty(shape[0] * shape[1] * shape[2], np.int64)
    best_scores = np.full(len(fine_cells), -np.inf)
    for x in range(size_x):
        for y in range(size_y):
            for z in range(size_z):
                # (u, v, w) is the centre of this field cell, measured in lattice cells.
                u, v, w = vectors.scaled_per_axis((x + 0.5, y + 0.5, z + 0.5), scales)
                cell = flat_index(grid, int(u), int(v), int(w))
                off_center = abs(u - int(u) - 0.5) + abs(v - int(v) - 0.5) + abs(w - int(w) - 0.5)
                clearance = values[x, y, z] * scales[0] / resolution(field.grid)
                score = (
                    min(clearance, _AMPLE_CLEARANCE_IN_CELLS)
                    - off_center * _OFF_CENTER_PENALTY_WEIGHT
                )
                if score > best_scores[cell]:
                    best_scores[cell] = score
                    fine_cells[cell] = flat_index(field.grid, x, y, z)
    return fine_cells


@kernel
def _connect_neighbors(lattice: Lattice, directions: Ints) -> None:
    """Fill in `lattice.neighbors` for each pair of adjacent cells with a clear line between them.

    `directions` must be ordered so that row i is the opposite of row n - 1 - i. Testing the first
    half of the directions then covers each pair once.
    """
    for cell in range(len(lattice.points)):
        i, j, k = unravel_index(lattice.grid, cell)
        point = vec_at(lattice.points, cell, 0)
        for row in range(len(directions) // 2):
            x, y, z = i + directions[row, 0], j + directions[row, 1], k + directions[row, 2]
            if contains(lattice.grid, (x, y, z)):
                neighbor = flat_index(lattice.grid, x, y, z)
                if lattice.clearances[neighbor] and sees_cell(lattice, point, neighbor):
                    lattice.neighbors[cell, row] = neighbor
                    lattice.neighbors[neighbor, len(directions) - 1 - row] = cell


@subroutine
def has_line_of_sight(lattice: Lattice, start: Vec, end: Vec) -> bool:
    """Return whether no occupied cell or hill blocks the straight line between two points."""
    field = lattice.field
    cell_size = resolution(field.grid)
    offset = vectors.minus(end, start)
    length = vectors.norm(offset)

    # Sphere tracing: advance along the line by the clearance, which cannot skip an obstacle.
    origin = world_to_grid(field.grid, start)
    cells_per_meter = vectors.scaled(vectors.unit(offset), 1 / cell_size)
    traveled = 0.0
    while traveled < length:
        x, y, z = vectors.add_scaled(origin, cells_per_meter, traveled)
        z = 0.0 if field.grid.is_level else z
        clearance = cell_size  # Space outside the grid counts as free.
        if contains(field.grid, (x, y, z)):
            clearance = field.values[int(x), int(y), int(z)]
        if not clearance:
            return False
        traveled += max(clearance - 2 * max_clearance_error(field), cell_size / 2)

    # On uneven ground, the line runs at eye height and must stay above the ground in between.
    if lattice.ground.heights.size == 1:
        return True
    steps = int(length / resolution(lattice.grid)) + 1
    start_ground = ground_height_at(field.grid, lattice.ground, start)
    end_ground = ground_height_at(field.grid, lattice.ground, end)
    for step in range(1, steps):
        line_height = start_ground + (end_ground - start_ground) * step / steps + lattice.eye_height
        point = vectors.add_scaled(start, offset, step / steps)
        if ground_height_at(field.grid, lattice.ground, point) > line_height:
            return False
    return True


@subroutine
def sees_cell(lattice: Lattice, eye: Vec, cell: int) -> bool:
    """Return whether there is a line of sight from `eye` to a lattice cell's point."""
    return has_line_of_sight(lattice, eye, vec_at(lattice.points, cell, 0))


def cells_near(lattice: Lattice, point: Vec, distance: float) -> Ints:
    """Return the cells that overlap the box extending `distance` metres each way from a point.

    If the box lies outside the lattice, the nearest cells on the lattice's edge are returned.
    """
    x, y, z = point
    return _cells_in_box(lattice.grid, (float(x), float(y), float(z)), float(distance))


@kernel
def _cells_in_box(grid: Grid, point: Vec, distance: float) -> Ints:
    xs, ys, zs = indices_within(grid, point, distance)
    cells = np.empty(len(xs) * len(ys) * len(zs), np.int64)
    count = 0
    for x in xs:
        for y in ys:
            for z in zs:
                cells[count] = flat_index(grid, x, y, z)
                count += 1
    return cells


def nearest_lattice_cell(lattice: Lattice, point: Vec) -> int:
    """Return the free lattice cell nearest to a point, or -1 if no cell is free.

    A nearby cell on the point's own side of a wall is preferred to a nearer cell behind the wall.
    """
    nearby_cells = cells_near(
        lattice, point, _NEAREST_CELL_SEARCH_RADIUS_IN_CELLS * resolution(lattice.grid)
    )
    cell = _nearest_free_among(lattice, nearby_cells, point)
    if cell < 0:
        cell = _nearest_free_among(lattice, cells_near(lattice, point, math.inf), point)
    return cell


@kernel
def _nearest_free_among(lattice: Lattice, cells: Ints, point: Vec) -> int:
    """Return the nearest free cell of `cells`, or -1. Cells behind a wall count as farther."""
    best_cell = -1
    best_distance = math.inf
    for cell in cells:
        distance = vectors.norm(vectors.minus(vec_at(lattice.points, cell, 0), point))
        if lattice.clearances[cell] and distance < best_distance:
            if not sees_cell(lattice, point, cell):
                distance += _BEHIND_WALL_PENALTY_IN_CELLS * resolution(lattice.grid)
            if distance < best_distance:
                best_cell = cell
                best_distance = distance
    return best_cell


def to_public_layout(lattice: Lattice, values: np.ndarray) -> np.ndarray:
    """Reshape per-cell values for users: to (y, x) on a floor plan, or (z, y, x) in a volume."""
    layers = values.reshape(lattice.grid.shape).T
    return np.ascontiguousarray(layers[0] if lattice.grid.is_level else layers)
