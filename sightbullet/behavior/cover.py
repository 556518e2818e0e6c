"""Finding a place that a threat cannot see, and a way there that keeps clear of it."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.maps.distance_field import clearance_at
from sightbullet.navigation.maps.lattice import Lattice, cell_of, is_clear, shortest_paths
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel

_FARTHEST = 10  # seconds of running
_NEAREST = 0.4  # of its distance from the threat, within which no way may pass
_FEAR = 6  # the extra cost of a metre at the threat, which falls to none at that distance
_DEPTH = 1.6  # radii, by which it has to be within the threat's blind spot


def way_to_cover(
    space: SpaceMaps, handling: Handling, position: Vec, threat: Vec, threat_speed: float
) -> Floats:
    """Points (n, 3) to the nearest cover that it can get to first. There may be none."""
    lattice = space.lattice
    position, threat = space.flattened(position), space.flattened(threat)
    if (start := cell_of(lattice, position)) < 0:
        return np.empty((0, 3))
    gap, reach = math.dist(position, threat) + 1e-9, _FARTHEST * handling.speed
    from_threat, from_here = (
        np.linalg.norm(lattice.points - at, axis=1) for at in (threat, position)
    )
    fits = space.reachable_lattice_cells(handling.radius, position)
    is_allowed = (fits | (from_here < 2 * handling.radius + lattice.sides[0])) & (from_here < reach)
    is_allowed &= from_threat > _NEAREST * gap
    is_allowed &= from_here * min(threat_speed, handling.speed) <= from_threat * handling.speed
    tolls = np.where(is_allowed, 1 + _FEAR * np.maximum(1 - from_threat / gap, 0) ** 2, np.inf)
    travel = shortest_paths(lattice, start, tolls, np.zeros(len(tolls)), math.inf)
    # A threat that is an obstacle itself, such as a fixed guard, does not block its own view.
    own_size = 0.0
    if not clearance_at(lattice.field, threat):
        own_size = from_threat[cell_of(lattice, threat)] + lattice.sides[0]
    cell = _first_hidden(lattice, travel.order, fits, threat, own_size, _DEPTH * handling.radius)
    way = [cell] * (cell >= 0)
    while way and way[-1] != start:
        way.append(travel.parents[way[-1]])
    return lattice.points[way[::-1]]


@kernel
def _first_hidden(
    lattice: Lattice, cells: Ints, fits: Bools, threat: Vec, own_size: float, depth: float
) -> int:
    """The first that the threat cannot see, nor the points `depth` off it across its line."""
    for cell in cells:
        point = vec_at(lattice.points, cell, 0)
        line = vectors.unit(vectors.minus(point, threat))
        eye, aside = (
            vectors.add_scaled(threat, line, own_size),
            vectors.unit((-line[1], line[0], 0.0)),
        )
        is_hidden = fits[cell]
        for side in range(3 if lattice.field.is_level else 5):
            across = aside if side < 3 else vectors.cross(line, aside)
            offset = 0.0 if side == 0 else depth if side % 2 else -depth
            is_hidden = is_hidden and not is_clear(
                lattice, eye, vectors.add_scaled(point, across, offset)
            )
        if is_hidden:
            return int(cell)
    return -1
