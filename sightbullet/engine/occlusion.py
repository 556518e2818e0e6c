"""The first obstacle on each of many segments.

Rays are dear, so a segment is first tested against the obstacles' boxes, and one short ray is
cast through each box that it crosses. A hit is believed. A miss is believed only once the link
is known to answer rays; otherwise a probe marches along that stretch instead.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np

from sightbullet.engine import overlap, rays, terrain
from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.rays import Key
from sightbullet.engine.solids import TOLERANCE, Contact, Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats, Vec

STOP_SHORT = 0.005  # a ray that ends on a surface hits it only sometimes
LINK_LAG = 0.05  # metres that a link may have moved since its box was made, one step ago
_RUN_UP = 0.01  # a ray starts this far before a box, since one that starts inside a solid misses it
_RUN_UPS = np.array([[-_RUN_UP], [_RUN_UP]])
_UNBOUNDED = (Kind.LOOSE, Kind.OVERSIZED)

Ignores = Callable[[int, Key], bool]
Hit = tuple[float, Key]  # the distance from the segment's start, and the link


class Obstacles:
    """Some bodies' colliders, as they stand now."""

    def __init__(self, client: Client, body_ids: Iterable[int]) -> None:
        self._client = client
        plain, rows, others = client.read_plain(body_ids)
        self._keys: list[Key] = [(body, -1) for body in plain]
        self._terrains: list[Body] = []
        for body in filter(None, map(client.bodies.get, others)):
            if body.kind is Kind.TERRAIN:
                self._terrains.append(body)
            for link, box in _link_boxes(body):
                self._keys.append((body.id, link))
                rows.append((*box, 0.0, 0.0))
        self._boxes = boxes.table(rows, 8).T[:6]
        self._contacts: dict[tuple[Key, Vec], Contact | None] = {}
        self._trusted: dict[Key, bool] = {}

    def first_hits(
        self, starts: Floats, spans: Floats, ignores: Ignores | None, stop_short: float = 0.0
    ) -> dict[int, Hit]:
        """The nearest hit on each segment that has one, but not on links that it `ignores`.

        `starts` and `spans` are columns (3, n).
        """
        segment, box, stretch = boxes.crossings(starts, spans, self._boxes)
        lines, keys = segment.tolist(), [*map(self._keys.__getitem__, box.tolist())]
        if ignores and any(ignored := [*map(ignores, lines, keys)]):
            kept = [not skip for skip in ignored]
            lines, keys = [*compress(lines, kept)], [*compress(keys, kept)]
            segment, stretch = segment[kept], stretch.compress(kept, 1)
        if not lines:
            return {}
        span = spans.take(segment, 1)
        length = boxes.norms(span) + 1e-12
        along = np.maximum(np.minimum(stretch * length + _RUN_UPS, length - stop_short), 0.0)
        points = (starts.take(segment, 1) + span * (along / length)[:, None]).tolist()
        begins, ends = [*zip(*points[0])], [*zip(*points[1])]
        near, far = along.tolist()

        buried = []
        for ray in [ray for ray, at in enumerate(near) if not at] if 0 in near else ():
            touching = self._touching(keys[ray], begins[ray])
            if touching and touching.distance < -TOLERANCE:
                buried.append(ray)
            elif touching:  # an eye on a surface looks from just outside it
                begins[ray] = vectors.along(touching.point, touching.normal, TOLERANCE)
        found = self._fractions(begins, ends, keys)
        for ray in buried:
            found[ray] = 0.0

        hits: dict[int, Hit] = {}
        for line, key, low, high, fraction in zip(lines, keys, near, far, found):
            if fraction is not None:
                hit = low + fraction * (high - low), key
                if hit < hits.setdefault(line, hit):
                    hits[line] = hit
        return hits

    def _solid(self, key: Key) -> Solid:
        return Solid(self._client.bodies[key[0]], key[1])

    def _touching(self, key: Key, eye: Vec) -> Contact | None:
        if (key, eye) not in self._contacts:
            self._contacts[key, eye] = min(self._solid(key).contacts(eye, 0.0), default=None)
        return self._contacts[key, eye]

    def _fractions(self, starts: list[Any], ends: list[Any], keys: list[Key]) -> list[float | None]:
        found = rays.fractions(self._client, starts, ends, keys)
        struck = {key for key, fraction in zip(keys, found) if fraction is not None}
        for body in self._terrains:  # a long ray leaks, or hits too late
            if own := [ray for ray, key in enumerate(keys) if key[0] == body.id]:
                stretches = [starts[ray] for ray in own], [ends[ray] for ray in own]
                for ray, fraction in zip(own, terrain.fractions(body, *stretches)):
                    found[ray] = fraction
        for ray in [ray for ray, fraction in enumerate(found) if fraction is None]:
            key = keys[ray]
            if key not in self._trusted:
                self._trusted[key] = _can_trust_misses(self._solid(key), key in struck)
            if not self._trusted[key] and (hit := self._solid(key).march(starts[ray], ends[ray])):
                found[ray] = hit.distance / math.dist(starts[ray], ends[ray])
        return found


def _link_boxes(body: Body) -> Iterator[tuple[int, Box]]:
    if body.kind in _UNBOUNDED:
        yield -1, boxes.EVERYWHERE
        return
    for link in body.solid_links:
        box = body.box(link)
        if box[3] > 1e20:
            box = _plane_box(Solid(body, link))
        yield link, box if link < 0 else boxes.grown(box, LINK_LAG)


def _plane_box(plane: Solid) -> Box:
    """A plane's own box is endless, so every segment would need a ray. A level one has a top."""
    surface = min(plane.contacts(vectors.ORIGIN, 1e9), default=None)
    if surface is None or surface.normal[2] < 1:
        return boxes.EVERYWHERE
    return (*boxes.EVERYWHERE[:5], surface.point[2])


def _can_trust_misses(solid: Solid, struck: bool) -> bool:
    body = solid.body
    if body.kind is Kind.SOFT or body.kind in _UNBOUNDED:
        return True  # the probe cannot do better
    return overlap.is_fresh(body, solid.link) and (struck or answers_rays(solid))


def answers_rays(solid: Solid) -> bool:
    """Whether rays hit the link at all. Its filter can forbid it, and cannot be read back."""
    body, key = solid.body, (solid.body.id, solid.link)
    box = solid.box()
    x, y, z = boxes.middle(box)
    top = min(box[5], z + 1e4) + LINK_LAG
    plumb = (x, y, top), (x, y, 2 * z - top)
    if _strikes(body, key, *body.memo.get(("witness", key), plumb)):
        return True
    spot = solid.nearest(plumb[0], boxes.diagonal(box) + 1)
    if spot is None:
        return False
    aimed = [vectors.along(spot.point, spot.normal, depth) for depth in (_RUN_UP, -_RUN_UP)]
    body.memo["witness", key] = aimed
    return _strikes(body, key, *aimed)


def _strikes(body: Body, key: Key, start: Vec, end: Vec) -> bool:
    return rays.fractions(body.client, [start], [end], [key])[0] is not None
