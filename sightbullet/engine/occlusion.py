"""The first obstacle on each of many segments.

Rays are dear, so a segment is first tested against the obstacles' boxes, and one short ray is
cast through each box that it crosses. A hit is believed. A miss is believed only once the link
is known to answer rays; otherwise a probe marches along that stretch instead.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from struct import Struct
from typing import NamedTuple

import numpy as np

from sightbullet.engine import overlap, rays, snug, terrain
from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.rays import MISS, Key
from sightbullet.engine.solids import TOLERANCE, Contact, Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec

STOP_SHORT = 0.005  # a ray that ends on a surface hits it only sometimes
LINK_LAG = 0.05  # metres that a link may have moved since its box was made, one step ago
_RUN_UP = 0.01  # a ray starts this far before a box, since one that starts inside a solid misses it
_RUN_UPS = np.array([[-_RUN_UP], [_RUN_UP]])
_MANY = 300  # rays; for fewer, sparing some costs more than casting them
_POINT = Struct("3d")
_UNBOUNDED = (Kind.LOOSE, Kind.OVERSIZED)

Ignores = Callable[[int, Key], bool]


class Hits(NamedTuple):
    """The segments that hit something, how far from their starts, and on which links."""

    segment: Ints
    distance: Floats
    keys: list[Key]

    def without(self, hits: list[int]) -> "Hits":
        kept = np.delete(np.arange(len(self.keys)), hits)
        return Hits(self.segment[kept], self.distance[kept], [self.keys[hit] for hit in kept])


NO_HITS = Hits(np.empty(0, np.intp), np.empty(0), [])


class Obstacles:
    """Some bodies' colliders, as they stand now."""

    def __init__(self, client: Client, body_ids: Iterable[int]) -> None:
        self._client = client
        plain, bounds, others = client.read_plain(sorted(body_ids))  # so ties always fall alike
        self._keys: list[Key] = [(body, -1) for body in plain]
        self._boxes = bounds[:6]
        self._terrains: list[Body] = []
        self._contacts: dict[tuple[Key, Vec], Contact | None] = {}
        self._trusted: dict[Key, bool] = {}
        if others:
            self._add_links(filter(None, map(client.bodies.get, others)))

    def _add_links(self, bodies: Iterable[Body]) -> None:
        rows = []
        for body in bodies:
            if body.kind is Kind.TERRAIN:
                self._terrains.append(body)
            for link, box in _link_boxes(body):
                self._keys.append((body.id, link))
                rows.append(box)
        self._boxes = np.concatenate([self._boxes, boxes.table(rows, 6).T], 1)

    def first_hits(
        self, starts: Floats, spans: Floats, ignores: Ignores | None, stop_short: float = 0.0
    ) -> Hits:
        """The nearest hit on each segment that has one, but not on links that it `ignores`.

        `starts` and `spans` are columns (3, n).
        """
        segment, box, stretch = self._crossings(starts, spans, ignores)
        if not len(segment):
            return NO_HITS
        span = spans.take(segment, 1)
        length = boxes.norms(span) + 1e-12
        along = np.maximum(np.minimum(stretch * length + _RUN_UPS, length - stop_short), 0.0)
        points = starts.take(segment, 1) + span * (along / length)[:, None]
        if len(segment) > _MANY:
            distance = self._front_first(segment, box, points, along)
        else:
            distance = self._distances(box, points, along)
        (hit,) = (distance < MISS).nonzero()
        if len(hit) > 1:  # keep the first on each segment
            hit = hit[np.lexsort((distance[hit], segment[hit]))]
            ordered = segment[hit]
            hit = hit[ordered.searchsorted(ordered) == np.arange(len(hit))]
        return Hits(segment[hit], distance[hit], self._keys_of(box[hit]))

    def _crossings(
        self, starts: Floats, spans: Floats, ignores: Ignores | None
    ) -> tuple[Ints, Ints, Floats]:
        """Each (segment, box) that needs a ray, and the fractions (2, n) of its stretch."""
        segment, box = boxes.near_pairs(starts, spans, 0.0, self._boxes)
        start, span = starts.take(segment, 1), spans.take(segment, 1)
        stretch = boxes.stretches(start, span, self._boxes.take(box, 1))
        (met,) = (stretch[0] <= stretch[1]).nonzero()
        if len(met) > _MANY:
            is_crossed = np.bincount(box[met]) > 0
            bodies = [self._client.bodies[body] for body, _ in compress(self._keys, is_crossed)]
            owner = is_crossed.cumsum()[box[met]] - 1
            met = met[snug.crosses(bodies, owner, start.take(met, 1), span.take(met, 1))]
        if ignores:
            ignored = map(ignores, segment[met].tolist(), self._keys_of(box[met]))
            met = met[[not skip for skip in ignored]]
        return segment[met], box[met], stretch.take(met, 1)

    def _front_first(self, segment: Ints, box: Ints, points: Floats, along: Floats) -> Floats:
        """As `_distances`, but with no ray behind a hit in its segment's first box."""
        distance, front = np.full(len(segment), MISS), np.full(segment.max() + 1, MISS)

        def cast(wanted: Bools) -> None:
            (some,) = wanted.nonzero()
            distance[some] = self._distances(box[some], points.take(some, 2), along.take(some, 1))

        np.minimum.at(front, segment, along[0])
        cast(leading := along[0] == front[segment])
        front[segment[leading]] = distance[leading]
        cast(~leading & (along[0] <= front[segment]))
        return distance

    def _keys_of(self, box: Ints) -> list[Key]:
        return [*map(self._keys.__getitem__, box.tolist())]

    def _distances(self, box: Ints, points: Floats, along: Floats) -> Floats:
        """How far from its eye each ray hits. Rays are `points` (2, 3, n), `along` (2, n) out."""
        keys, near, far = self._keys_of(box), along[0], along[1]
        ends = [*_POINT.iter_unpack(points.transpose(0, 2, 1).tobytes())]
        starts, ends = ends[: len(keys)], ends[len(keys) :]
        buried = []
        for ray in (near == 0).nonzero()[0].tolist():
            touching = self._touching(keys[ray], starts[ray])
            if touching and touching.distance < -TOLERANCE:
                buried.append(ray)
            elif touching:  # an eye on a surface looks from just outside it
                starts[ray] = vectors.along(touching.point, touching.normal, TOLERANCE)
        found = np.array(rays.fractions(self._client, starts, ends, keys))
        for body in self._terrains:  # a long ray leaks, or hits too late
            if own := [ray for ray, key in enumerate(keys) if key[0] == body.id]:
                stretches = [starts[ray] for ray in own], [ends[ray] for ray in own]
                found[own] = terrain.fractions(body, *stretches)
        if missed := (found == MISS).nonzero()[0].tolist():
            struck = {*compress(keys, (found < MISS).tolist())}
            for ray in missed:
                found[ray] = self._second_look(keys[ray], starts[ray], ends[ray], struck)
        for ray in buried:
            found[ray] = 0.0
        distance: Floats = near + found * (far - near + 1e-300)  # a MISS of no length is still one
        return distance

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
    for start, end in _test_rays(solid):
        (fraction,) = rays.fractions(body.client, [start], [end], [key])
        if fraction < MISS:
            span, slack = vectors.minus(end, start), _RUN_UP / math.dist(start, end)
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
        yield [vectors.along(spot.point, spot.normal, depth) for depth in (_RUN_UP, -_RUN_UP)]
