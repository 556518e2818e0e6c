"""Rays on a heightfield, which leaks those that span 16 of its cells or more."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sightbullet.engine import poses, rays
from sightbullet.engine.client import Body
from sightbullet.engine.solids import Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import Floats

_CELLS_A_PIECE = 12


def fractions(body: Body, starts: Sequence[Any], ends: Sequence[Any]) -> Floats:
    """As `rays.fractions`, cast in short pieces."""
    if "cell" not in body.memo:
        body.memo["cell"] = _cell_size(body)
    origins = np.array(starts)
    spans = np.array(ends) - origins
    counts = np.floor(boxes.norms(spans.T) / (_CELLS_A_PIECE * body.memo["cell"])) + 1
    found = np.full(len(starts), rays.MISS)
    going, piece = np.arange(len(starts)), 0
    while len(going):
        steps = spans[going] / counts[going, None]
        # Pieces overlap a little, since a ray that ends on a surface only sometimes hits it.
        begin = origins[going] + steps * piece
        stretch = np.where(piece + 1 < counts[going], 1.01, 1.0)
        end = begin + steps * stretch[:, None]
        hits = rays.fractions(body.client, begin.tolist(), end.tolist(), [(body.id, -1)] * len(end))
        found[going] = (piece + stretch * hits) / counts[going]
        piece += 1
        going = going[np.isinf(hits) & (piece < counts[going])]
    return found


def _cell_size(body: Body) -> float:
    """The shorter side of a cell, which the engine does not report.

    The spot of a triangle nearest to a probe is mostly a corner, so the spots show the grid.
    """
    solid, box = Solid(body, -1), body.box(-1)
    size = boxes.diagonal(box)
    surface = solid.nearest(boxes.middle(box), size)
    if surface is None:
        return math.inf
    ((_, turn),) = poses.link_frames(body, [-1])
    to_grid = np.array(vectors.axes(turn)).reshape(3, 3).T
    reach, cells = size / 4096, [math.inf]
    while reach < size:
        spots = [contact.point for contact in solid.contacts(surface.point, reach)]
        grid = np.unique(((np.reshape(spots, (-1, 3)) - surface.point) @ to_grid).round(4), axis=0)
        cells = [_line_spacing(grid[:, 0]), _line_spacing(grid[:, 1])]
        if max(cells) < math.inf or (min(cells) < math.inf and len(spots) > 2000):
            break
        reach *= 1.5
    return min(cells)


def _line_spacing(coordinates: Floats) -> float:
    values, counts = np.unique(coordinates, return_counts=True)
    lines = values[counts >= 3]
    return float(np.median(np.diff(lines))) if len(lines) >= 6 else math.inf
