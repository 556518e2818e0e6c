"""Boxes that turn with their bodies. They spare the rays that cross only a world box's corner."""

import numpy as np
import pybullet

from sightbullet.engine import surfaces
from sightbullet.engine.client import Body
from sightbullet.engine.solids import TOLERANCE, Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import Bools, Floats, Ints

_SOLID_DEPTH = 0.01  # metres; a middle this deep inside is not that of a mesh of loose triangles
_NO_BOX = (*vectors.ORIGIN, *vectors.IDENTITY, *boxes.EVERYWHERE)


def crosses(bodies: list[Body], owner: Ints, starts: Floats, spans: Floats) -> Bools:
    """Whether each segment (3, n) meets the box of its body, which is `bodies[owner]`."""
    table = boxes.table(map(_frame_and_box, bodies), 13).T
    axes = np.array(vectors.axes(tuple(table[3:7]))).take(owner, 1).reshape(3, 3, -1)
    offsets = starts - table[:3].take(owner, 1)
    starts, spans = (np.einsum("ijn,jn->in", axes, columns) for columns in (offsets, spans))
    enter, leave = boxes.stretches(starts, spans, table[7:].take(owner, 1))
    crossing: Bools = enter <= leave
    return crossing


def _frame_and_box(body: Body) -> tuple[float, ...]:
    radii = body.client.plain.get(body.id)
    if radii is None or radii[0] < _SOLID_DEPTH:  # measuring a fine mesh is slow and unsafe
        return _NO_BOX
    position, turn = pybullet.getBasePositionAndOrientation(body.id, body.client.id)
    if "snug" not in body.memo:
        box = surfaces.local_box(Solid(body, -1), (position, turn))
        body.memo["snug"] = boxes.grown(box, boxes.diagonal(box) / 500 + TOLERANCE)
    return (*position, *turn, *body.memo["snug"])
