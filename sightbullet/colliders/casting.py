"""The engine's rays, each asking about one link, with the checks that make them reliable.

A hit is always believed. A miss is believed only if rays can reach the link: a collision filter
or a stale broadphase hides it from all of them. Otherwise a probe marches along the ray instead.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sightbullet.colliders import census, terrain
from sightbullet.colliders.solid import TOLERANCE, Contact, Solid
from sightbullet.engine import bodies, rays
from sightbullet.engine.rays import BODY, FRACTION, LINK, MISS, POINT, Hit, hit_at
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.lines import WHOLE_BODY, Key
from sightbullet.geometry.tables import Table, Triple, dtype_of
from sightbullet.geometry.vectors import ORIGIN, Floats, Vec

if TYPE_CHECKING:
    from sightbullet.colliders.snapshot import Colliders

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it
_INSIDE = hit_at(0.0, ORIGIN)


class Ray:
    """The stretch of a line that crosses one link's AABB."""

    start: Triple
    end: Triple
    row: int  # the link's, in `Colliders`
    line: int  # the line's index
    near: float  # how far along the line the ray starts
    far: float
    earliest: float  # how far along the line it could first hit
    is_first: bool  # of its line's rays, by `earliest`
    from_eye: bool  # so it may start inside the link


RAY = dtype_of(Ray)

# Given the rays that hit another link first, and all the hits: those whose own hit still matters.
Sift = Callable[[list[int], list[Hit]], list[int]]


class Caster:
    """For a world that stands still meanwhile, so that each check is made once."""

    def __init__(self, colliders: "Colliders") -> None:
        self._colliders, self._client = colliders, colliders.client
        self._is_reachable: dict[int, bool] = {}
        self._contacts: dict[tuple[int, Vec], Contact | None] = {}

    def cast(self, batch: Table[Ray], sift: Sift | None) -> list[Hit]:
        """Each ray's hit on its own link."""
        rows, starts, ends = batch["row"].tolist(), batch["start"], batch["end"]
        from_eye = batch["from_eye"].nonzero()[0].tolist()
        buried = [ray for ray in from_eye if self._starts_inside(rows[ray], starts[ray])]
        keys = self._colliders.keys.take(batch["row"], 0).tolist()
        hits = self._own_hits(keys, starts, ends, sift)
        for row in self._colliders.heightfields(set(rows)):
            solid, (own,) = self._colliders.solid(row), (batch["row"] == row).nonzero()
            cast = partial(self._hits_on, solid.key)
            for ray, hit in zip(own, terrain.cast_in_pieces(solid, starts[own], ends[own], cast)):
                hits[ray] = hit
        if missed := [ray for ray, hit in enumerate(hits) if hit[FRACTION] == 1]:
            struck = {row for row, hit in zip(rows, hits) if hit[FRACTION] < 1}
            for ray in missed:
                if not self._can_reach(rows[ray], rows[ray] in struck):
                    hits[ray] = self._march(rows[ray], starts[ray], ends[ray])
        for ray in buried:
            hits[ray] = _INSIDE
        return hits

    def _hits_on(self, key: Key, starts: Floats, ends: Floats) -> list[Hit]:
        return self._own_hits([key] * len(starts), starts, ends, None)

    def _own_hits(
        self, keys: list[Key], starts: Floats, ends: Floats, sift: Sift | None
    ) -> list[Hit]:
        """Where each ray first hits the link of its key, whatever else is in the way."""
        hits = self._engine_hits(starts, ends, rays.NEAREST)
        masked = [
            ray
            for ray, (hit, key) in enumerate(zip(hits, keys))
            if hit[FRACTION] < 1 and not _is_on(hit, key)
        ]
        if not masked:
            return hits
        pending, number = sift(masked, hits) if sift else masked, 0
        for ray in masked:
            hits[ray] = MISS
        # Restarting just past another link's hit can skip a wall, so list all the hits instead.
        while pending:
            listed = self._engine_hits(starts[pending], ends[pending], number)
            for ray, hit in zip(pending, listed):
                if hit[FRACTION] < hits[ray][FRACTION] and _is_on(hit, keys[ray]):
                    hits[ray] = hit
            pending = [ray for ray, hit in zip(pending, listed) if hit[FRACTION] < 1]
            number += 1
        return hits

    def _engine_hits(self, starts: Floats, ends: Floats, number: int) -> list[Hit]:
        hits = rays.cast(self._client.id, starts, ends, number)
        if self._colliders.census.maximal:
            self._name_hidden_links(hits)
        return hits

    def _name_hidden_links(self, hits: list[Hit]) -> None:
        """A link with no id is taken for part of the nearest body that has such links."""
        if nameless := [ray for ray, hit in enumerate(hits) if hit[BODY] < 0 and hit[FRACTION] < 1]:
            owners = census.everything(self._client).maximal
            bases = np.array([at for at, _ in bodies.base_poses(self._client.id, owners)])
            spots = np.array([hits[ray][POINT] for ray in nameless])
            nearest = np.linalg.norm(spots[:, None] - bases, axis=2).argmin(1)
            for ray, owner in zip(nameless, nearest.tolist()):
                hits[ray] = owners[owner], *hits[ray][LINK:]

    def _starts_inside(self, row: int, start: Floats) -> bool:
        """An eye on a surface is not inside it: its ray is moved to start just outside."""
        eye = tuple(start.tolist())
        if (row, eye) not in self._contacts:
            contacts = self._colliders.solid(row).contacts(eye, 0.0)
            self._contacts[row, eye] = min(contacts, default=None)
        contact = self._contacts[row, eye]
        if contact and contact.distance >= -TOLERANCE:
            start[:] = vectors.along(contact.point, contact.normal, TOLERANCE)
        return contact is not None and contact.distance < -TOLERANCE

    def _march(self, row: int, start: Floats, end: Floats) -> Hit:
        found = self._colliders.solid(row).march(tuple(start.tolist()), tuple(end.tolist()))
        return hit_at(found.distance / math.dist(start, end), found.normal) if found else MISS

    def _can_reach(self, row: int, is_struck: bool) -> bool:
        if row not in self._is_reachable:
            solid = self._colliders.solid(row)
            if solid.link == WHOLE_BODY:  # the probe cannot find links in maximal coordinates
                reachable = solid.body in self._colliders.census.maximal
            else:
                is_fresh = census.is_listed(self._client, solid.key, solid.box, TOLERANCE)
                reachable = is_fresh and (is_struck or self._passes_filter(solid))
                reachable = reachable or self._colliders.is_soft(solid.body)  # nor a soft body
            self._is_reachable[row] = reachable
        return self._is_reachable[row]

    def _passes_filter(self, solid: Solid) -> bool:
        """Filters cannot be read back, so try to hit the link, and remember a ray that does."""
        key, witnesses = solid.key, self._client.witness_rays
        last = witnesses.get(key)
        if last and rays.first_link(self._client.id, *last) == key:
            return True
        for start, end in _test_rays(solid):
            fraction = self._hits_on(key, np.array([start]), np.array([end]))[0][FRACTION]
            if fraction < 1:
                span = vectors.minus(end, start)
                hit, back = vectors.along(start, span, fraction), vectors.unit(span)
                witnesses[key] = vectors.along(hit, back, -RUN_UP), vectors.along(hit, back, RUN_UP)
                return True
        return False


def _is_on(hit: Hit, key: Key) -> bool:
    return hit[BODY] == key[0] and (hit[LINK] == key[1] or key[1] == WHOLE_BODY)


def _test_rays(solid: Solid) -> Iterator[tuple[Vec, Vec]]:
    """Rays that should hit the link, the cheapest first."""
    x, y, z = aabb.center(solid.box)
    top = min(solid.box[1][2], z + 1e4) + RUN_UP
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), solid.size + RUN_UP):
        outside, inside = (vectors.along(spot.point, spot.normal, d) for d in (RUN_UP, -RUN_UP))
        yield outside, inside
