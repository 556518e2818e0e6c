"""The first obstacle on each of many segments.

Rays are dear, so a segment is first tested against the obstacles' boxes, and one short ray is
cast through each box that it crosses.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from sightbullet.engine import snug
from sightbullet.engine.casting import LINK_LAG, RUN_UP, UNBOUNDED, CheckedRays
from sightbullet.engine.client import Body, Client, Kind
from sightbullet.engine.rays import MISS, Key
from sightbullet.engine.solids import Solid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Bools, Floats, Ints

STOP_SHORT = 0.005  # a ray that ends on a surface hits it only sometimes
_RUN_UPS = np.array([[-RUN_UP], [RUN_UP]])
_MANY = 300  # rays; for fewer, sparing some costs more than casting them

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
        self._rays = CheckedRays(client)
        if others:
            self._add_links(filter(None, map(client.bodies.get, others)))

    def _add_links(self, bodies: Iterable[Body]) -> None:
        rows = []
        for body in bodies:
            if body.kind is Kind.TERRAIN:
                self._rays.terrains.append(body)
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
        near, far = along[0], along[1]
        found = self._rays.fractions(points, self._keys_of(box), near == 0)
        distance: Floats = near + found * (far - near + 1e-300)  # a MISS of no length is still one
        return distance


def _link_boxes(body: Body) -> Iterator[tuple[int, Box]]:
    if body.kind in UNBOUNDED:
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
