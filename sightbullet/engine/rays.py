"""Batches of the engine's rays."""

from collections.abc import Sequence
from typing import Any

import pybullet

from sightbullet.geometry.vectors import Floats

Hit = Any  # body, link, fraction, position, normal
NEAREST = -1

# A batch of the engine's maximum size silently loses results, and the maximum varies by platform.
_BATCH = 250


def cast(client: int, starts: Floats, ends: Floats, number: int = NEAREST) -> Sequence[Hit]:
    """The nearest hit of each ray, or its hit with this `number`, in no order of distance.

    A miss has the fraction 1. A body of -1 is no miss: links in maximal coordinates have no id.
    """
    hits: list[Hit] = []
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        hits += pybullet.rayTestBatch(starts[batch], ends[batch], 1, -1, -1, number, -1, -1, client)
    return hits
