"""Batches of the engine's rays."""

import struct

import pybullet

from sightbullet.support.arrays import Floats
from sightbullet.support.tables import Table, VecField, dtype_of, from_bytes

NEAREST = -1

# A batch of the engine's maximum size silently loses results, and the maximum varies by platform.
_BATCH = 250


class EngineHit:
    body: int  # -1 need not be a miss: links in maximal coordinates have no id
    link: int
    fraction: float  # of the ray's length; 1 for a miss
    normal: VecField


_HIT, _pack_hit = dtype_of(EngineHit), struct.Struct("qqdddd").pack


def cast(client: int, starts: Floats, ends: Floats, number: int = NEAREST) -> Table[EngineHit]:
    """Each ray's nearest hit, or its hit with this `number`, in no order of distance."""
    packed: list[bytes] = []
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        found = pybullet.rayTestBatch(starts[batch], ends[batch], 1, -1, -1, number, -1, -1, client)
        packed += [_pack_hit(body, link, at, x, y, z) for body, link, at, _, (x, y, z) in found]
    hits: Table[EngineHit] = from_bytes(bytearray().join(packed), _HIT)
    return hits
