"""A coarse grid over a free space: which of its cells can be seen from where, and how far each is.

Each cell stands for one point in it. Lines between points are tested on the fine distance field, so
a wall that is thinner than a cell still blocks them.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps import grid
from sightbullet.navigation.maps.distance_field import DistanceField, in_cells, uncertainty
from sightbullet.support import heap
from sightbullet.support.arrays import Floats, Ints, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine

_LEAST_STRIDE = 5  # of the field's cells, along a side of one of these
_MOST_CELLS = {True: 100_000, False: 20_000}  # on a plan, and in a volume


class Lattice(NamedTuple):
    """Cells are numbered as the field's are."""

    field: DistanceField
    shape: tuple[int, int, int]
    sides: Vec  # of a cell, in metres
    points: Floats  # (n, 3); on a plan every height is 0
    fine_cells: Ints  # the field's cell at each point
    clearances: Floats  # the clearance at each point, which is 0 for a cell that is all solid
    neighbors: NDArray[np.int32]  # (n, moves): those in a clear line, or -1
    floors: Singles  # the ground's height in each of the field's cells; empty with no ground
    eye_height: float  # above that, of a line of sight


class ShortestPaths(NamedTuple):
    """The ways from one cell."""

    costs: Floats  # inf for a cell that was not reached
    parents: Ints
    order: Ints  # the cells that were reached, in that order


def lattice_over(field: DistanceField, floors: Singles, eye_height: float) -> Lattice:
    counts = np.array(field.values.shape)
    axes = 2 if field.is_level else 3
    stride = max(_LEAST_STRIDE, (counts.prod() / _MOST_CELLS[field.is_level]) ** (1 / axes))
    x, y, z = np.ceil(counts / stride).astype(int).tolist()
    fine_cells = _roomy_cells(field, (x, y, z))
    places = np.column_stack(np.unravel_index(fine_cells, field.values.shape))
    points = (field.low + (places + 0.5) * field.cell) * (1, 1, not field.is_level)
    moves = [move for move in product((-1, 0, 1), repeat=3) if any(move)]
    # A volume does without diagonals, which would be four times the work.
    moves = [m for m in moves if (m[2] == 0 if field.is_level else sum(map(abs, m)) == 1)]
    rooms = field.values.ravel()[fine_cells].astype(np.float64)
    sides = tuple((counts / (x, y, z) * field.cell).tolist())
    links = np.full((len(points), len(moves)), -1, np.int32)
    lattice = Lattice(field, (x, y, z), sides, points, fine_cells, rooms, links, floors, eye_height)
    _link(lattice, np.array(moves))
    return lattice


@kernel
def _roomy_cells(field: DistanceField, shape: tuple[int, int, int]) -> Ints:
    """In each cell, the field's that is nearest to its middle, of those well clear of obstacles."""
    (width, depth, height), values = field.values.shape, field.values
    scales = shape[0] / width, shape[1] / depth, shape[2] / height
    found = np.empty(shape[0] * shape[1] * shape[2], np.int64)
    merits = np.full(len(found), -np.inf)
    for x in range(width):
        for y in range(depth):
            for z in range(height):
                a, b, c = vectors.stretched((x + 0.5, y + 0.5, z + 0.5), scales)
                cell = grid.cell_number(shape, int(a), int(b), int(c))
                off = abs(a - int(a) - 0.5) + abs(b - int(b) - 0.5) + abs(c - int(c) - 0.5)
                merit = min(values[x, y, z] * scales[0] / field.cell, 3.0) - off / 100
                if merit > merits[cell]:
                    merits[cell] = merit
                    found[cell] = grid.cell_number(values.shape, x, y, z)
    return found


@kernel
def _link(lattice: Lattice, moves: Ints) -> None:
    """`moves` are in order, so that each is the reverse of the one as far from the other end."""
    for cell in range(len(lattice.points)):
        i, j, k = grid.cell_indices(lattice.shape, cell)
        for move in range(len(moves) // 2):
            x, y, z = i + moves[move, 0], j + moves[move, 1], k + moves[move, 2]
            if grid.contains(lattice.shape, (x, y, z)):
                other = grid.cell_number(lattice.shape, x, y, z)
                if lattice.clearances[other] and sees(
                    lattice, vec_at(lattice.points, cell, 0), other
                ):
                    lattice.neighbors[cell, move] = other
                    lattice.neighbors[other, len(moves) - 1 - move] = cell


@subroutine
def is_clear(lattice: Lattice, start: Vec, end: Vec) -> bool:
    """Whether no solid cell or hill lies between two points. It steps by the clearance."""
    field = lattice.field
    span = vectors.minus(end, start)
    length, way = vectors.norm(span), vectors.scaled(vectors.unit(span), 1 / field.cell)
    origin, done = in_cells(field, start), 0.0
    while done < length:
        x, y, z = vectors.add_scaled(origin, way, done)
        z = 0.0 if field.is_level else z
        room = field.cell
        if grid.contains(field.values.shape, (x, y, z)):
            room = field.values[int(x), int(y), int(z)]
        if not room:
            return False
        done += max(room - 2 * uncertainty(field), field.cell / 2)
    steps = int(length / lattice.sides[0]) + 1 if len(lattice.floors) else 0
    first, last = floor_at(field, lattice.floors, start), floor_at(field, lattice.floors, end)
    for step in range(1, steps):
        height = first + (last - first) * step / steps + lattice.eye_height
        if floor_at(field, lattice.floors, vectors.add_scaled(start, span, step / steps)) > height:
            return False
    return True


@scalar
def floor_at(field: DistanceField, floors: Singles, point: Vec) -> float:
    if not len(floors):
        return 0.0
    x, y, _ = in_cells(field, point)
    (x0, x1, across), (y0, y1, up) = (
        grid.interpolation_cells(x, len(floors)),
        grid.interpolation_cells(y, floors.shape[1]),
    )
    near = floors[x0, y0] * (1 - across) + floors[x1, y0] * across
    return float(near * (1 - up) + (floors[x0, y1] * (1 - across) + floors[x1, y1] * across) * up)


@kernel
def floors_at(field: DistanceField, floors: Singles, points: Floats) -> Floats:
    found = np.empty(len(points))
    for row in range(len(points)):
        found[row] = floor_at(field, floors, vec_at(points, row, 0))
    return found


@subroutine
def sees(lattice: Lattice, eye: Vec, cell: int) -> bool:
    return is_clear(lattice, eye, vec_at(lattice.points, cell, 0))


def cells_near(lattice: Lattice, point: Vec, reach: float) -> Ints:
    """Those that meet a box about a point, or else the nearest at the edge."""
    x, y, z = (
        np.arange(*_span((at - low) / side, reach / side, count))
        for at, low, side, count in zip(point, lattice.field.low, lattice.sides, lattice.shape)
    )
    return grid.cell_number(lattice.shape, x[:, None, None], y[:, None], z).ravel()


def _span(middle: float, reach: float, count: int) -> tuple[int, int]:
    first, last = (int(min(max(middle + end, 0), count - 1)) for end in (-reach, reach))
    return first, last + 1


def cell_of(lattice: Lattice, point: Vec) -> int:
    """The nearest open cell, on the point's own side of a wall if there is one near. Else -1."""
    for reach in (2 * lattice.sides[0], math.inf):
        if (cell := _nearest(lattice, cells_near(lattice, point, reach), point)) >= 0:
            break
    return cell


@kernel
def _nearest(lattice: Lattice, cells: Ints, point: Vec) -> int:
    best, least = -1, math.inf
    for cell in cells:
        distance = vectors.norm(vectors.minus(vec_at(lattice.points, cell, 0), point))
        if lattice.clearances[cell] and distance < least:
            distance += 0.0 if sees(lattice, point, cell) else 10 * lattice.sides[0]
            if distance < least:
                best, least = cell, distance
    return best


@kernel
def shortest_paths(
    lattice: Lattice, start: int, tolls: Floats, prizes: Floats, enough: float
) -> ShortestPaths:
    """Dijkstra's search, in which a metre into a cell costs its toll.

    A cell is queued once, at its first cost. That bounds the heap, but a way may be a little
    dearer than the best. It stops once the `prizes` of the cells reached add up to `enough`.
    """
    count = len(lattice.points)
    costs, parents = np.full(count, np.inf), np.empty(count, np.int64)
    order, frontier = np.empty(count, np.int64), np.empty((count, 2))
    is_settled = np.zeros(count, np.bool_)
    costs[start], parents[start], reached = 0.0, start, 0
    size = heap.push(frontier, 0, 0.0, start)
    while size and enough > 0:
        cell, size = heap.pop(frontier, size)
        order[reached], is_settled[cell], here = cell, True, vec_at(lattice.points, cell, 0)
        reached, enough = reached + 1, enough - prizes[cell]
        for near in lattice.neighbors[cell]:
            if near >= 0 and not is_settled[near]:
                step = vectors.norm(vectors.minus(vec_at(lattice.points, near, 0), here))
                cost = costs[cell] + tolls[near] * step
                if cost < costs[near]:
                    if costs[near] == np.inf:
                        size = heap.push(frontier, size, cost, near)
                    costs[near], parents[near] = cost, cell
    return ShortestPaths(costs, parents, order[:reached])


def as_grid(lattice: Lattice, values: np.ndarray) -> np.ndarray:
    """(y, x) for a plan and (z, y, x) for a volume, as users get it."""
    layers = values.reshape(lattice.shape).T
    return np.ascontiguousarray(layers[0] if lattice.field.is_level else layers)
