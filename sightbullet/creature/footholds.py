"""Chooses where a foot can stand: within the leg's reach, on even ground, and clear of walls."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.chain.bodies.legs import Leg, workspace_margin
from sightbullet.geometry import vectors
from sightbullet.geometry.height_grid import HeightGrid, cell_height, interpolated_height
from sightbullet.geometry.vectors import Frame, Vec, add_scaled, dot, minus, vec_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar, subroutine

# A wall is an upright plane that touches an obstacle near one link of the chain. A row of a table
# of walls holds that link, a point on the plane, and the plane's normal.
WALL_LINK, WALL_POINT, WALL_NORMAL = 0, 1, 4
WALL_COLUMN_COUNT = 7

# The candidates for a foothold lie on a spiral round the ideal place, nearest first. Each row is an
# (x, y) offset in thigh lengths, and the golden angle spreads the rows evenly.
_CANDIDATE_COUNT = 60
_SEARCH_RADIUS_IN_THIGH_LENGTHS = 1.2
_GOLDEN_ANGLE = 2.4
_CANDIDATE_OFFSETS: Floats = (
    _SEARCH_RADIUS_IN_THIGH_LENGTHS
    * np.sqrt(np.linspace(0, 1, _CANDIDATE_COUNT))[:, None]
    * vectors.directions_from_angles(_GOLDEN_ANGLE * np.arange(_CANDIDATE_COUNT, dtype=float))
)
# A foothold should leave the body room to move this far before the foot has to lift.
_WANTED_MARGIN_IN_THIGH_LENGTHS = 0.25
# A candidate costs its distance from the ideal place. Each metre of missing margin, and each metre
# of unevenness, adds this many metres to the cost.
_MISSING_MARGIN_COST = 4
_UNEVENNESS_COST = 20
_UNREACHABLE_COST_IN_THIGH_LENGTHS = 1000  # so that any foothold in reach is preferred
_EVEN_PATCH_RADIUS_IN_FOOT_RADII = 1.5


class Terrain(NamedTuple):
    """What the feet stand on, and what they must keep out of."""

    grid: HeightGrid
    walls: Floats


class Foothold(NamedTuple):
    """A place where a foot can rest on the ground."""

    foot: Vec  # the centre of the foot, in the world
    normal: Vec  # the ground's normal; sole = foot - foot_radius * normal


@subroutine
def foot_margin(leg: Leg, frame: Frame, walls: Floats, foot: Vec) -> float:
    """Return the metres that are left before a foot in the world is out of reach, or at a wall.

    `frame` is that of the link which carries the leg.
    """
    margin = workspace_margin(leg, vectors.to_local(frame, foot))
    for row in range(len(walls)):
        if walls[row, WALL_LINK] == leg.link:
            margin = min(margin, _distance_from_wall(walls, row, foot) - leg.thigh_radius)
    return margin


@subroutine
def pushed_out_of_walls(leg: Leg, walls: Floats, foot: Vec, gap: float) -> Vec:
    """Return a foot's position, moved sideways as needed to leave `gap` metres to each wall."""
    for row in range(len(walls)):
        shortfall = leg.thigh_radius + gap - _distance_from_wall(walls, row, foot)
        if walls[row, WALL_LINK] == leg.link and shortfall > 0:
            foot = add_scaled(foot, vec_at(walls, row, WALL_NORMAL), shortfall)
    return foot


@scalar
def _distance_from_wall(walls: Floats, row: int, point: Vec) -> float:
    return dot(minus(point, vec_at(walls, row, WALL_POINT)), vec_at(walls, row, WALL_NORMAL))


@subroutine
def choose_foothold(leg: Leg, frame: Frame, terrain: Terrain, ideal: Vec) -> Foothold:
    """Return the best foothold near `ideal`. With no ground nearby, the result is `ideal`."""
    wanted_margin = _WANTED_MARGIN_IN_THIGH_LENGTHS * leg.segment_length
    ideal = pushed_out_of_walls(leg, terrain.walls, ideal, wanted_margin)
    best = Foothold(ideal, (0.0, 0.0, 1.0))
    best_cost = math.inf
    for row in range(len(_CANDIDATE_OFFSETS)):
        # The spiral turns with the body, so that the choice does not depend on the heading.
        offset = vectors.rotate(frame[1], vec_at(_CANDIDATE_OFFSETS, row, 0))
        cost = vectors.norm(offset) * leg.segment_length
        if cost >= best_cost:
            break
        x, y, _ = add_scaled(ideal, offset, leg.segment_length)
        candidate = _foothold_at(terrain.grid, x, y, leg.foot_radius)
        margin = foot_margin(leg, frame, terrain.walls, candidate.foot)
        cost += _MISSING_MARGIN_COST * max(wanted_margin - margin, 0.0)
        if margin <= 0:
            cost += _UNREACHABLE_COST_IN_THIGH_LENGTHS * leg.segment_length
        patch_radius = _EVEN_PATCH_RADIUS_IN_FOOT_RADII * leg.foot_radius
        cost += _UNEVENNESS_COST * _unevenness(terrain.grid, x, y, patch_radius)
        if cost < best_cost:  # This is false for NaN, which means that there is no ground.
            best = candidate
            best_cost = cost
    return best


@scalar
def _foothold_at(grid: HeightGrid, x: float, y: float, foot_radius: float) -> Foothold:
    """Return the foothold whose sole is on the ground at (x, y)."""
    step = grid.cell_size / 2
    rise_x = interpolated_height(grid, x + step, y) - interpolated_height(grid, x - step, y)
    rise_y = interpolated_height(grid, x, y + step) - interpolated_height(grid, x, y - step)
    normal = vectors.unit((-rise_x, -rise_y, 2 * step))
    sole = x, y, interpolated_height(grid, x, y)
    return Foothold(add_scaled(sole, normal, foot_radius), normal)


@scalar
def _unevenness(grid: HeightGrid, x: float, y: float, radius: float) -> float:
    """Return the largest second difference of the heights round (x, y), in metres.

    It is 0 on any plane, the height of a step beside its edge, and infinite where the ground ends.
    """
    reach = int(radius / grid.cell_size) + 1  # in cells
    middle_x, middle_y = math.floor(x / grid.cell_size), math.floor(y / grid.cell_size)
    largest = 0.0
    for i in range(middle_x - reach, middle_x + reach + 1):
        for j in range(middle_y - reach, middle_y + reach + 1):
            twice_middle = 2 * cell_height(grid, i, j)
            along_x = cell_height(grid, i - 1, j) + cell_height(grid, i + 1, j) - twice_middle
            along_y = cell_height(grid, i, j - 1) + cell_height(grid, i, j + 1) - twice_middle
            if math.isnan(along_x + along_y):
                return math.inf
            largest = max(largest, max(abs(along_x), abs(along_y)))
    return largest
