"""Batches of the engine's rays."""

from itertools import chain

import numpy as np
import pybullet

from sightbullet.geometry.vectors import Floats, Vec

BODY, LINK, FRACTION, NORMAL = 0, 1, 2, 3  # the columns of a hit
NEAREST = -1

# A batch of the engine's maximum size silently loses results, and the maximum varies by platform.
_BATCH = 250


def cast(client: int, starts: Floats, ends: Floats, number: int = NEAREST) -> Floats:
    """(n, 6): each ray's nearest hit, or its hit with this `number`, in no order of distance.

    A miss has the fraction 1. A body of -1 is no miss: links in maximal coordinates have no id.
    """
    hits = np.empty((len(starts), 6))
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        found = pybullet.rayTestBatch(starts[batch], ends[batch], 1, -1, -1, number, -1, -1, client)
        bodies, links, fractions, _, normals = zip(*found)
        columns = chain(bodies, links, fractions, *zip(*normals))
        hits[batch] = np.fromiter(columns, np.float64, 6 * len(found)).reshape(6, -1).T
    return hits


def first_link(client: int, start: Vec, end: Vec) -> tuple[int, int]:
    key: tuple[int, int] = pybullet.rayTest(start, end, -1, NEAREST, client)[0][:2]
    return key
