"""Heightfields. The engine leaks a ray that spans 16 of their cells, so rays are cut up."""

import math
from collections.abc import Callable

import numpy as np

from sightbullet.colliders.link_collider import LinkCollider
from sightbullet.engine import bodies
from sightbullet.geometry import aabb, vectors
from sightbullet.support import arrays
from sightbullet.support.arrays import Floats

_CELLS_PER_PIECE = 12

Outcomes = tuple[Floats, Floats]  # of rays: the fractions, inf for a miss, and the normals


def cast_in_pieces(
    solid: LinkCollider, starts: Floats, ends: Floats, cast: Callable[[Floats, Floats], Outcomes]
) -> Outcomes:
    """What `cast` would give if it did not leak."""
    spans = ends - starts
    counts = np.linalg.norm(spans, axis=1) // (_CELLS_PER_PIECE * _known_cell_size(solid)) + 1
    fractions, normals = np.empty(len(starts)), np.empty((len(starts), 3))
    going, piece = np.arange(len(starts)), 0
    while len(going):
        steps = spans[going] / counts[going, None]
        begins = starts[going] + steps * piece
        # Pieces overlap a little, since a ray that ends on a surface only sometimes hits it.
        overlap = np.where(piece + 1 < counts[going], 1.01, 1.0)
        in_piece, normals[going] = cast(begins, begins + steps * overlap[:, None])
        fractions[going] = (piece + overlap * in_piece) / counts[going]
        piece += 1
        going = going[np.isinf(in_piece) & (piece < counts[going])]
    return fractions, normals


def _known_cell_size(solid: LinkCollider) -> float:
    """Measured again if the terrain has moved, or if the triangles about one spot have changed."""
    cells = solid.probe.client.terrain_cells
    if known := cells.get(solid.body):
        (box, spot, reach, contacts), cell = known
        if box == solid.box and len(solid.contacts(spot, reach)) == contacts:
            return cell
    surface = solid.nearest(aabb.center(solid.box), solid.size)
    if surface is None:
        return solid.size
    cell = min(_cell_size(solid, surface.point), solid.size)
    contacts = len(solid.contacts(surface.point, 1.7 * cell))
    cells[solid.body] = (solid.box, surface.point, 1.7 * cell, contacts), cell
    return cell


def _cell_size(solid: LinkCollider, spot: vectors.Vec) -> float:
    """The shorter side of a cell, which the engine does not report.

    The point of a triangle nearest to a probe is usually a corner, so the points show the grid.
    """
    to_grid = vectors.inverse(bodies.base_pose(solid.probe.client.id, solid.body)[1])
    reach, sides = solid.size / 4096, [math.inf]
    while reach < solid.size:
        corners = arrays.float_array((contact.point for contact in solid.contacts(spot, reach)), 3)
        grid = np.unique(vectors.rotated(to_grid, corners - spot).round(4), axis=0)
        sides = [_line_spacing(grid[:, 0]), _line_spacing(grid[:, 1])]
        if max(sides) < math.inf or (min(sides) < math.inf and len(corners) > 2000):
            break
        reach *= 1.5
    return min(sides)


def _line_spacing(coordinates: Floats) -> float:
    values, counts = np.unique(coordinates, return_counts=True)
    lines = values[counts >= 3]
    return float(np.median(np.diff(lines))) if len(lines) >= 6 else math.inf
