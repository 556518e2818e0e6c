"""Batches of the engine's rays, each asking about one link."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import pybullet

from sightbullet.engine.client import Client, Kind
from sightbullet.geometry import boxes

Key = tuple[int, int]  # body, link

# A batch of the engine's full size loses results without a word. The results of one this small
# are freed before they wake the garbage collector.
_BATCH = 128
_MASKED = -1.0
MISS = math.inf


def _cast(client: Client, starts: Sequence[Any], ends: Sequence[Any], number: int) -> Iterable[Any]:
    options = 1, -1, -1, number, -1, -1, client.id
    if 0 < len(starts) <= _BATCH:
        hits: Iterable[Any] = pybullet.rayTestBatch(starts, ends, *options)
        return hits
    chunks = (slice(first, first + _BATCH) for first in range(0, len(starts), _BATCH))
    return chain.from_iterable(pybullet.rayTestBatch(starts[c], ends[c], *options) for c in chunks)


def fractions(
    client: Client, starts: Sequence[Any], ends: Sequence[Any], keys: Sequence[Key]
) -> list[float]:
    """How far along each ray its own link is first hit, whatever else is in the way, or MISS."""
    # A hit is not `id >= 0`: links in maximal coordinates are hit with an id of -1.
    found: list[float] = [
        hit[2] if hit[0] == body and hit[1] == link else _MASKED if hit[2] < 1 else MISS
        for hit, (body, link) in zip(_cast(client, starts, ends, -1), keys, strict=True)
    ]
    masked = [ray for ray, own in enumerate(found) if own == _MASKED] if _MASKED in found else []
    for ray in masked:
        found[ray] = MISS
    # Restarting past a hit creeps, and can skip a wall. List the hits instead; they are unsorted.
    number = 0
    while masked:
        hits = _cast(client, [starts[i] for i in masked], [ends[i] for i in masked], number)
        going = [(ray, hit) for ray, hit in zip(masked, hits) if hit[2] < 1]
        for ray, hit in going:
            if _belongs(client, hit, keys[ray]):
                found[ray] = min(found[ray], hit[2])
        masked = [ray for ray, _ in going]
        number += 1
    return found


def _belongs(client: Client, hit: Any, key: Key) -> bool:
    if hit[0] >= 0:
        in_one_piece = client.bodies[key[0]].kind is Kind.OVERSIZED
        return bool(hit[0] == key[0] and (hit[1] == key[1] or in_one_piece))
    # A nameless link is taken for part of the nearest body that has such links.
    known = [body.id for body in client.bodies.values() if body.kind is Kind.LOOSE]
    loose = [body for body in map(client.body, known) if body and body.kind is Kind.LOOSE]
    owner = min(loose, key=lambda b: math.dist(boxes.middle(b.box(-1)), hit[3]), default=None)
    return owner is not None and owner.id == key[0]
