"""The engine's rays, each asking about one link, with the checks that make them reliable.

A hit is always believed. A miss is believed only if rays can reach the link: a collision filter
or a stale broadphase hides it from all of them. Otherwise a probe marches along the ray instead.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from sightbullet.colliders import census, terrain
from sightbullet.colliders.solid import TOLERANCE, Contact, Solid
from sightbullet.engine import bodies, rays
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.lines import WHOLE_BODY, Key
from sightbullet.geometry.vectors import ORIGIN, Floats, Vec

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it
_MISS = (math.inf, *ORIGIN)
_INSIDE = (0.0, *ORIGIN)

Outcome = tuple[float, ...]  # the fraction of the ray, inf for a miss, then the normal


class Caster:
    """For a world that stands still meanwhile, so that each check is made once."""

    def __init__(
        self, client: Client, maximal: list[int], solid_of: Callable[[Key], Solid]
    ) -> None:
        self._client, self._maximal, self._solid_of = client, maximal, solid_of
        self._is_terrain: dict[Key, bool] = {}
        self._is_reachable: dict[Key, bool] = {}
        self._contacts: dict[tuple[Key, Vec], Contact | None] = {}

    def cast(
        self, keys: list[Key], starts: Floats, ends: Floats, from_eye: Sequence[int] = ()
    ) -> Floats:
        """An `Outcome` (n, 4) for each ray. Those `from_eye` may start inside their link."""
        buried = [ray for ray in from_eye if self._starts_inside(keys[ray], starts, ray)]
        found = self._own_hits(keys, starts, ends)
        for key in self._terrains(keys):
            own = [ray for ray, other in enumerate(keys) if other == key]
            cast = partial(self._cast_at, key)
            pieces = terrain.cast_in_pieces(self._solid_of(key), starts[own], ends[own], cast)
            for ray, outcome in zip(own, pieces.tolist()):
                found[ray] = _MISS if outcome[0] == math.inf else outcome
        if missed := [ray for ray, outcome in enumerate(found) if outcome is _MISS]:
            struck = {key for key, outcome in zip(keys, found) if outcome is not _MISS}
            for ray in missed:
                if not self._can_reach(keys[ray], struck):
                    found[ray] = self._march(keys[ray], starts[ray], ends[ray])
        for ray in buried:
            found[ray] = _INSIDE
        return vectors.table(found, 4)

    def _cast_at(self, key: Key, starts: Floats, ends: Floats) -> Floats:
        return vectors.table(self._own_hits([key] * len(starts), starts, ends), 4)

    def _own_hits(self, keys: list[Key], starts: Floats, ends: Floats) -> list[Outcome]:
        """Where each ray first hits its own link, whatever else is in the way."""
        hits = rays.cast(self._client.id, starts, ends)
        found = [
            (hit[2], *hit[4]) if hit[0] == body and hit[1] == link else _MISS
            for hit, (body, link) in zip(hits, keys, strict=True)
        ]
        masked = [ray for ray, own in enumerate(found) if own is _MISS and hits[ray][2] < 1]
        # Restarting just past another link's hit can skip a wall, so list all the hits instead.
        number = 0
        while masked:
            hits = rays.cast(self._client.id, starts[masked], ends[masked], number)
            for ray, hit in zip(masked, hits):
                if hit[2] < min(found[ray][0], 1) and self._belongs(hit, keys[ray]):
                    found[ray] = (hit[2], *hit[4])
            masked = [ray for ray, hit in zip(masked, hits) if hit[2] < 1]
            number += 1
        return found

    def _belongs(self, hit: rays.Hit, key: Key) -> bool:
        if key[1] != WHOLE_BODY:
            return bool(hit[:2] == key)
        if key[0] not in self._maximal:
            return bool(hit[0] == key[0])
        if hit[0] >= 0:
            return False
        # A link with no id is taken for part of the nearest body that has such links.
        everyone = census.everything(self._client).maximal
        bases = (position for position, _ in bodies.base_poses(self._client.id, everyone))
        return min(zip((math.dist(base, hit[3]) for base in bases), everyone))[1] == key[0]

    def _terrains(self, keys: list[Key]) -> list[Key]:
        distinct = {key for key in keys if key[1] == -1}
        for key in distinct - self._is_terrain.keys():
            rows = bodies.visual_rows(self._client.id, key[0])
            self._is_terrain[key] = bool(rows) and rows[0][2] == bodies.HEIGHTFIELD
        return [key for key in distinct if self._is_terrain[key]]

    def _starts_inside(self, key: Key, starts: Floats, ray: int) -> bool:
        """An eye on a surface is not inside it: its ray is moved to start just outside."""
        eye = tuple(starts[ray].tolist())
        if (key, eye) not in self._contacts:
            self._contacts[key, eye] = min(self._solid_of(key).contacts(eye, 0.0), default=None)
        contact = self._contacts[key, eye]
        if contact and contact.distance >= -TOLERANCE:
            starts[ray] = vectors.along(contact.point, contact.normal, TOLERANCE)
        return contact is not None and contact.distance < -TOLERANCE

    def _march(self, key: Key, start: Floats, end: Floats) -> Outcome:
        hit = self._solid_of(key).march(tuple(start.tolist()), tuple(end.tolist()))
        return (hit.distance / math.dist(start, end), *hit.normal) if hit else _MISS

    def _can_reach(self, key: Key, struck: set[Key]) -> bool:
        if key not in self._is_reachable:
            solid, client = self._solid_of(key), self._client
            if key[1] == WHOLE_BODY:
                reachable = key[0] in self._maximal  # the probe cannot find such links
            else:
                is_fresh = census.is_listed(client, key, solid.box, TOLERANCE)
                reachable = is_fresh and (key in struck or self._passes_filter(solid))
                # Nor can it find a soft body.
                reachable = reachable or bodies.types(client.id, key[:1]) == [bodies.SOFT_BODY]
            self._is_reachable[key] = reachable
        return self._is_reachable[key]

    def _passes_filter(self, solid: Solid) -> bool:
        """Filters cannot be read back, so try to hit the link, and remember a ray that does."""
        key, witnesses = (solid.body, solid.link), self._client.witness_rays
        for start, end in _test_rays(solid, witnesses.get(key)):
            ray = np.array([start, end])
            fraction = self._own_hits([key], ray[:1], ray[1:])[0][0]
            if fraction < math.inf:
                span = vectors.minus(end, start)
                hit, back = vectors.along(start, span, fraction), vectors.unit(span)
                witnesses[key] = vectors.along(hit, back, -RUN_UP), vectors.along(hit, back, RUN_UP)
                return True
        return False


def _test_rays(solid: Solid, last: tuple[Vec, Vec] | None) -> Iterator[tuple[Vec, Vec]]:
    """Rays that should hit the link, the cheapest first."""
    if last and aabb.gap_squared(solid.box, last[1]) <= RUN_UP**2:
        yield last
    x, y, z = aabb.center(solid.box)
    top = min(solid.box[1][2], z + 1e4) + RUN_UP
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), solid.size + RUN_UP):
        outside, inside = (vectors.along(spot.point, spot.normal, d) for d in (RUN_UP, -RUN_UP))
        yield outside, inside
