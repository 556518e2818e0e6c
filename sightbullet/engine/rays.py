"""Batches of the engine's rays, each asking about one link."""

import math
from collections.abc import Sequence
from typing import Any

import pybullet

from sightbullet.engine.client import Client, Kind
from sightbullet.geometry import boxes

Key = tuple[int, int]  # body, link

# A batch of the full size loses results without a word.
_BATCH = min(pybullet.MAX_RAY_INTERSECTION_BATCH_SIZE - 1, 4096)


def _cast(client: Client, starts: Sequence[Any], ends: Sequence[Any], number: int) -> list[Any]:
    hits: list[Any] = []
    for first in range(0, len(starts), _BATCH):
        chunk = slice(first, first + _BATCH)
        hits += pybullet.rayTestBatch(
            starts[chunk], ends[chunk], 1, -1, -1, number, -1, -1, client.id
        )
    return hits


def fractions(
    client: Client, starts: Sequence[Any], ends: Sequence[Any], keys: Sequence[Key]
) -> list[float | None]:
    """How far along each ray its own link is first hit, whatever else is in the way."""
    hits = _cast(client, starts, ends, -1)
    found: list[float | None] = [
        hit[2] if hit[0] == body and hit[1] == link else None
        for hit, (body, link) in zip(hits, keys, strict=True)
    ]
    # A hit is not `id >= 0`: links in maximal coordinates are hit with an id of -1.
    masked = [ray for ray, own in enumerate(found) if own is None and hits[ray][2] < 1]
    # Restarting past a hit creeps, and can skip a wall. List the hits instead; they are unsorted.
    number = 0
    while masked:
        hits = _cast(client, [starts[i] for i in masked], [ends[i] for i in masked], number)
        going = [(ray, hit) for ray, hit in zip(masked, hits) if hit[2] < 1]
        for ray, hit in going:
            if _belongs(client, hit, keys[ray]):
                best = found[ray]
                found[ray] = hit[2] if best is None else min(best, hit[2])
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
