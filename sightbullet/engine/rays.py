"""Casting batches of rays with PyBullet's `rayTestBatch`."""

import struct

import pybullet

from sightbullet.support.arrays import Floats
from sightbullet.support.tables import Table, VecField, dtype_of, from_bytes

NEAREST_HIT = -1  # the `reportHitNumber` that asks PyBullet for a ray's nearest hit

# Rays in each call to PyBullet. A batch of PyBullet's maximum size silently loses results, and that
# maximum varies by platform, so batches are kept small.
_RAYS_PER_BATCH = 250


class EngineHit:
    """A table row that holds PyBullet's result for one ray."""

    # The id of the body that was hit. -1 does not always mean a miss, because PyBullet also
    # reports -1 for the links of a body that was created with `useMaximalCoordinates`.
    body: int
    link: int
    fraction: float  # how far along the ray the hit is, from 0 to 1; a miss has 1
    normal: VecField  # the surface normal at the hit, in world coordinates


_ENGINE_HIT_DTYPE = dtype_of(EngineHit)
_pack_hit = struct.Struct("qqdddd").pack  # packs the fields of one `EngineHit` row into bytes


def cast(
    client: int, starts: Floats, ends: Floats, hit_number: int = NEAREST_HIT
) -> Table[EngineHit]:
    """Cast rays from `starts` to `ends` (n, 3), and return one hit for each ray.

    By default that is the nearest hit. A `hit_number` of 0 or more instead selects one entry from
    the list of all a ray's hits, which PyBullet does not sort by distance.
    """
    packed_rows: list[bytes] = []
    for first in range(0, len(starts), _RAYS_PER_BATCH):
        batch = slice(first, first + _RAYS_PER_BATCH)
        # The numeric arguments select one thread, no parent body or link, the hit number, and
        # PyBullet's defaults for the collision mask and the fraction epsilon.
        results = pybullet.rayTestBatch(
            starts[batch], ends[batch], 1, -1, -1, hit_number, -1, -1, client
        )
        packed_rows += [
            _pack_hit(body, link, fraction, x, y, z)
            for body, link, fraction, _, (x, y, z) in results
        ]
    hits: Table[EngineHit] = from_bytes(bytearray().join(packed_rows), _ENGINE_HIT_DTYPE)
    return hits
