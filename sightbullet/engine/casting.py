"""Rays whose answers can be believed.

A hit is believed. A miss is believed only once the link is known to answer rays; otherwise a
probe marches along the ray instead.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from struct import Struct

import numpy as np

from sightbullet.engine import overlap, rays, terrain
from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.rays import MISS, Key
from sightbullet.engine.solids import TOLERANCE, Contact, Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import Bools, Floats, Vec

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it
LINK_LAG = 0.05  # metres that a link may have moved since its box was made, one step ago
UNBOUNDED = (Kind.LOOSE, Kind.OVERSIZED)
_POINT = Struct("3d")


class CheckedRays:
    """Casts rays in a world that stands still meanwhile, so that each check is made once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.terrains: list[Body] = []
        self._contacts: dict[tuple[Key, Vec], Contact | None] = {}
        self._trusted: dict[Key, bool] = {}

    def fractions(self, points: Floats, keys: list[Key], from_eye: Bools) -> Floats:
        """As `rays.fractions`, for rays (2, 3, n). One `from_eye` may start inside its link."""
        flat = [*_POINT.iter_unpack(points.transpose(0, 2, 1).tobytes())]  # faster than tolist
        starts, ends = flat[: len(keys)], flat[len(keys) :]
        buried = []
        for ray in from_eye.nonzero()[0].tolist():
            touching = self._touching(keys[ray], starts[ray])
            if touching and touching.distance < -TOLERANCE:
                buried.append(ray)
            elif touching:  # an eye on a surface looks from just outside it
                starts[ray] = vectors.along(touching.point, touching.normal, TOLERANCE)
        found = np.array(rays.fractions(self._client, starts, ends, keys))
        for body in self.terrains:  # a long ray leaks, or hits too late
            if own := [ray for ray, key in enumerate(keys) if key[0] == body.id]:
                stretches = [starts[ray] for ray in own], [ends[ray] for ray in own]
                found[own] = terrain.fractions(body, *stretches)
        if missed := (found == MISS).nonzero()[0].tolist():
            struck = {*compress(keys, (found < MISS).tolist())}
            for ray in missed:
                found[ray] = self._second_look(keys[ray], starts[ray], ends[ray], struck)
        for ray in buried:
            found[ray] = 0.0
        return found

    def _second_look(self, key: Key, start: Vec, end: Vec, struck: set[Key]) -> float:
        if key not in self._trusted:
            self._trusted[key] = _can_trust_misses(self._solid(key), key in struck)
        if not self._trusted[key] and (hit := self._solid(key).march(start, end)):
            return hit.distance / math.dist(start, end)
        return MISS

    def _solid(self, key: Key) -> Solid:
        return Solid(self._client.bodies[key[0]], key[1])

    def _touching(self, key: Key, eye: Vec) -> Contact | None:
        if (key, eye) not in self._contacts:
            self._contacts[key, eye] = min(self._solid(key).contacts(eye, 0.0), default=None)
        return self._contacts[key, eye]


def _can_trust_misses(solid: Solid, struck: bool) -> bool:
    body = solid.body
    if body.kind is Kind.SOFT or body.kind in UNBOUNDED:
        return True  # the probe cannot do better
    return overlap.is_fresh(body, solid.link) and (struck or _answers_rays(solid))


def _answers_rays(solid: Solid) -> bool:
    """Whether rays hit the link at all. Its filter can forbid it, and cannot be read back."""
    body, key = solid.body, (solid.body.id, solid.link)
    for start, end in _test_rays(solid):
        (fraction,) = rays.fractions(body.client, [start], [end], [key])
        if fraction < MISS:
            span, slack = vectors.minus(end, start), RUN_UP / math.dist(start, end)
            around = fraction - slack, fraction + slack
            body.memo["witness", solid.link] = [vectors.along(start, span, at) for at in around]
            return True
    return False


def _test_rays(solid: Solid) -> Iterator[Sequence[Vec]]:
    """Rays that should hit the link, the cheapest first: the last that did, while it stands."""
    if witness := solid.body.memo.get(("witness", solid.link)):
        yield witness
    box = solid.box()
    x, y, z = boxes.middle(box)
    top = min(box[5], z + 1e4) + LINK_LAG
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), boxes.diagonal(box) + 1):
        yield [vectors.along(spot.point, spot.normal, depth) for depth in (RUN_UP, -RUN_UP)]
