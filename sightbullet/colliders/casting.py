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
from sightbullet.engine.rays import BODY, FRACTION, LINK, NORMAL
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY
from sightbullet.geometry.vectors import ORIGIN, Floats, Ints, Vec

if TYPE_CHECKING:
    from sightbullet.colliders.snapshot import Colliders

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it
_INSIDE = (0.0, *ORIGIN)

# From the rays' hits, and the rays that hit another link first: those whose own hit still matters.
Sift = Callable[[Floats, Ints], Ints]


class Caster:
    """For a world that stands still meanwhile, so that each check is made once.

    A ray's outcome is a row of four: its fraction, which is inf for a miss, then the normal.
    """

    def __init__(self, colliders: "Colliders") -> None:
        self._colliders, self._client = colliders, colliders.client
        self._is_reachable: dict[int, bool] = {}
        self._contacts: dict[tuple[int, Vec], Contact | None] = {}

    def cast(
        self, rows: Ints, starts: Floats, ends: Floats, from_eye: list[int], sift: Sift | None
    ) -> Floats:
        """The outcome of each ray on the link in its row. Those `from_eye` may start inside it."""
        buried = [ray for ray in from_eye if self._starts_inside(int(rows[ray]), starts, ray)]
        found = self._own_hits(rows, starts, ends, sift)
        for row in self._terrains(rows):
            own, cast = rows == row, partial(self._hits_on, row)
            found[own] = terrain.cast_in_pieces(
                self._colliders.solid(row), starts[own], ends[own], cast
            )
        is_miss = found[:, 0] == math.inf
        if len(missed := is_miss.nonzero()[0]):
            struck = set(rows[~is_miss].tolist())
            for row in set(rows[missed].tolist()):
                if not self._can_reach(row, row in struck):
                    for ray in missed[rows[missed] == row]:
                        self._march(row, starts[ray], ends[ray], found[ray])
        if buried:
            found[buried] = _INSIDE
        return found

    def _hits_on(self, row: int, starts: Floats, ends: Floats) -> Floats:
        return self._own_hits(np.full(len(starts), row), starts, ends, None)

    def _own_hits(self, rows: Ints, starts: Floats, ends: Floats, sift: Sift | None) -> Floats:
        """Where each ray first hits its own link, whatever else is in the way."""
        found, which = np.empty((len(rows), 4)), np.arange(len(rows))
        found[:, 0] = math.inf
        number = rays.NEAREST
        # Restarting just past another link's hit can skip a wall, so list all the hits instead.
        while True:
            hits = rays.cast(self._client.id, starts, ends, number)
            if self._colliders.census.maximal:
                self._name_hidden_links(hits, starts, ends)
            unfinished = _keep_own(hits, self._colliders.keys, rows, which, number, found)
            if sift and len(unfinished) and number == rays.NEAREST:
                unfinished = sift(hits, unfinished)
            if not len(unfinished):
                return found
            which, starts, ends = which[unfinished], starts[unfinished], ends[unfinished]
            number += 1

    def _name_hidden_links(self, hits: Floats, starts: Floats, ends: Floats) -> None:
        """A link with no id is taken for part of the nearest body that has such links."""
        (nameless,) = ((hits[:, BODY] < 0) & (hits[:, FRACTION] < 1)).nonzero()
        if len(nameless):
            owners = census.everything(self._client).maximal
            bases = np.array([at for at, _ in bodies.base_poses(self._client.id, owners)])
            spots = (starts + (ends - starts) * hits[:, FRACTION, None])[nameless]
            hits[nameless, BODY] = np.take(
                owners, np.linalg.norm(spots[:, None] - bases, axis=2).argmin(1)
            )

    def _terrains(self, rows: Ints) -> Iterator[int]:
        colliders = self._colliders
        distinct = [*set(rows[~colliders.is_known_sphere[rows]].tolist())]
        keys, boxes = (
            colliders.keys.take(distinct, 0).tolist(),
            colliders.aabbs.take(distinct, 0).tolist(),
        )
        known = self._client.not_terrain  # no other body will have the same id and the same AABB
        for row, (body, link), box in zip(distinct, keys, boxes):
            if link == -1 and known.get(body) != box:
                if bodies.is_heightfield(self._client.id, body):
                    yield row
                else:
                    known[body] = box

    def _starts_inside(self, row: int, starts: Floats, ray: int) -> bool:
        """An eye on a surface is not inside it: its ray is moved to start just outside."""
        eye = tuple(starts[ray].tolist())
        if (row, eye) not in self._contacts:
            self._contacts[row, eye] = min(
                self._colliders.solid(row).contacts(eye, 0.0), default=None
            )
        contact = self._contacts[row, eye]
        if contact and contact.distance >= -TOLERANCE:
            starts[ray] = vectors.along(contact.point, contact.normal, TOLERANCE)
        return contact is not None and contact.distance < -TOLERANCE

    def _march(self, row: int, start: Floats, end: Floats, outcome: Floats) -> None:
        if hit := self._colliders.solid(row).march(tuple(start.tolist()), tuple(end.tolist())):
            outcome[:] = hit.distance / math.dist(start, end), *hit.normal

    def _can_reach(self, row: int, is_struck: bool) -> bool:
        if row not in self._is_reachable:
            solid = self._colliders.solid(row)
            if solid.link == WHOLE_BODY:  # the probe cannot find links in maximal coordinates
                reachable = solid.body in self._colliders.census.maximal
            else:
                is_fresh = census.is_listed(
                    self._client, (solid.body, solid.link), solid.box, TOLERANCE
                )
                reachable = is_fresh and (is_struck or self._passes_filter(row, solid))
                reachable = reachable or self._colliders.is_soft(solid.body)  # nor a soft body
            self._is_reachable[row] = reachable
        return self._is_reachable[row]

    def _passes_filter(self, row: int, solid: Solid) -> bool:
        """Filters cannot be read back, so try to hit the link, and remember a ray that does."""
        key, witnesses = (solid.body, solid.link), self._client.witness_rays
        last = witnesses.get(key)
        if last and rays.first_link(self._client.id, *last) == key:
            return True
        for start, end in _test_rays(solid):
            fraction = float(self._hits_on(row, np.array([start]), np.array([end]))[0, 0])
            if fraction < math.inf:
                span = vectors.minus(end, start)
                hit, back = vectors.along(start, span, fraction), vectors.unit(span)
                witnesses[key] = vectors.along(hit, back, -RUN_UP), vectors.along(hit, back, RUN_UP)
                return True
        return False


@kernel
def _keep_own(
    hits: Floats, keys: Ints, rows: Ints, which: Ints, number: int, found: Floats
) -> Ints:
    """Takes in a hit for each of the rays `which`. Returns the slots of those not finished."""
    unfinished, count = np.empty(len(hits), np.int64), 0
    for slot in range(len(hits)):
        ray, fraction = which[slot], hits[slot, FRACTION]
        body, link = keys[rows[ray], 0], keys[rows[ray], 1]
        is_own = hits[slot, BODY] == body and (link == WHOLE_BODY or hits[slot, LINK] == link)
        if is_own and fraction < found[ray, 0]:
            found[ray, 0] = fraction
            vectors.put_vec(found, ray, 1, vectors.vec_at(hits, slot, NORMAL))
        unfinished[count] = slot
        count += fraction < 1 and not (is_own and number == rays.NEAREST)
    return unfinished[:count]


def _test_rays(solid: Solid) -> Iterator[tuple[Vec, Vec]]:
    """Rays that should hit the link, the cheapest first."""
    x, y, z = aabb.center(solid.box)
    top = min(solid.box[1][2], z + 1e4) + RUN_UP
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), solid.size + RUN_UP):
        outside, inside = (vectors.along(spot.point, spot.normal, d) for d in (RUN_UP, -RUN_UP))
        yield outside, inside
