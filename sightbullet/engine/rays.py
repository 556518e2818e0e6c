"""Batches of the engine's rays."""

from typing import Final

import pybullet

from sightbullet.geometry.vectors import ORIGIN, Floats, Vec

# As the engine gives it. A miss has the fraction 1. A body of -1 is no miss: links in maximal
# coordinates have no id.
Hit = tuple[int, int, float, Vec, Vec]
BODY: Final = 0
LINK: Final = 1
FRACTION: Final = 2
POINT: Final = 3
NORMAL: Final = 4

MISS: Hit = (-1, -1, 1.0, ORIGIN, ORIGIN)
NEAREST = -1

# A batch of the engine's maximum size silently loses results, and the maximum varies by platform.
_BATCH = 250


def cast(client: int, starts: Floats, ends: Floats, number: int = NEAREST) -> list[Hit]:
    """Each ray's nearest hit, or its hit with this `number`, in no order of distance."""
    hits: list[Hit] = []
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        hits += pybullet.rayTestBatch(starts[batch], ends[batch], 1, -1, -1, number, -1, -1, client)
    return hits


def hit_at(fraction: float, normal: Vec) -> Hit:
    """A hit that was found in some other way. It names no link and no point."""
    return -1, -1, fraction, ORIGIN, normal


def first_link(client: int, start: Vec, end: Vec) -> tuple[int, int]:
    key: tuple[int, int] = pybullet.rayTest(start, end, -1, NEAREST, client)[0][:2]
    return key
