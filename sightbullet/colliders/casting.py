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
from sightbullet.engine.rays import Hit
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY
from sightbullet.geometry.tables import Table, Triple, dtype_of, load, store, zeros
from sightbullet.geometry.vectors import Floats, Ints, Vec

if TYPE_CHECKING:
    from sightbullet.colliders.snapshot import Colliders

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it


class Ray:
    """The stretch of a line that crosses one link's AABB."""

    start: Triple
    end: Triple
    row: int  # the link's, in `Colliders`
    fraction: float  # of its length, at which it first hits that link; inf for a miss
    normal: Triple  # of the link's surface there
    from_eye: bool  # so it may start inside the link
    is_first: bool  # of its line's rays, by `earliest`
    earliest: float  # how far along its line it could first hit
    near: float  # how far along its line it starts
    far: float
    line: int


RAY = dtype_of(Ray)

# Given the rays that hit another link first, and every ray's hit: those whose own hit matters.
Sift = Callable[[Ints, Table[Hit]], Ints]


class Caster:
    """For a world that stands still meanwhile, so that each check is made once."""

    def __init__(self, colliders: "Colliders") -> None:
        self._colliders, self._client = colliders, colliders.client
        self._is_reachable: dict[int, bool] = {}
        self._contacts: dict[tuple[int, Vec], Contact | None] = {}

    def cast(self, batch: Table[Ray], sift: Sift | None) -> None:
        """Finds each ray's hit on its own link."""
        rows, from_eye = batch["row"], batch["from_eye"].nonzero()[0].tolist()
        buried = [i for i in from_eye if self._starts_inside(rows.item(i), batch["start"][i])]
        all_hit, terrains = (
            self._find_own_hits(batch, sift),
            self._colliders.heightfields(rows.copy()),
        )
        for row in terrains:
            self._cast_on_terrain(batch, row)
        if terrains or not all_hit:
            self._check_misses(batch)
        if buried:
            batch["fraction"][buried] = 0.0

    def _find_own_hits(self, batch: Table[Ray], sift: Sift | None) -> bool:
        """Sees past whatever else is in the way. Returns whether all hit at the first try."""
        keys, pending = self._colliders.keys, np.arange(len(batch))
        hits = self._engine_hits(batch, rays.NEAREST)
        at_once, count = _keep_own(batch, pending, hits, keys, True)
        if count:
            pending, number = sift(pending[:count], hits) if sift else pending[:count], 0
            # Restarting just past another link's hit can skip a wall, so list all the hits instead.
            while len(pending):
                hits = self._engine_hits(batch.take(pending), number)
                pending = pending[: _keep_own(batch, pending, hits, keys, False)[1]]
                number += 1
        return at_once == len(batch)

    def _engine_hits(self, batch: Table[Ray], number: int) -> Table[Hit]:
        starts, ends = batch["start"], batch["end"]
        hits = rays.cast(self._client.id, starts, ends, number)
        if self._colliders.census.maximal:
            self._name_hidden_links(hits, starts, ends)
        return hits

    def _name_hidden_links(self, hits: Table[Hit], starts: Floats, ends: Floats) -> None:
        """A link with no id is taken for part of the nearest body that has such links."""
        (nameless,) = ((hits["body"] < 0) & (hits["fraction"] < 1)).nonzero()
        if len(nameless):
            owners = census.everything(self._client).maximal
            bases = np.array([at for at, _ in bodies.base_poses(self._client.id, owners)])
            spots = (starts + (ends - starts) * hits["fraction"][:, None])[nameless]
            nearest = np.linalg.norm(spots[:, None] - bases, axis=2).argmin(1)
            hits["body"][nameless] = np.take(owners, nearest)

    def _hits_on(self, row: int, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The fractions and the normals of some rays' hits on one link."""
        batch: Table[Ray] = zeros(len(starts), RAY)
        batch["start"], batch["end"], batch["row"] = starts, ends, row
        self._find_own_hits(batch, None)
        return batch["fraction"], batch["normal"]

    def _cast_on_terrain(self, batch: Table[Ray], row: int) -> None:
        own, solid = batch["row"] == row, self._colliders.solid(row)
        batch["fraction"][own], batch["normal"][own] = terrain.cast_in_pieces(
            solid, batch["start"][own], batch["end"][own], partial(self._hits_on, row)
        )

    def _check_misses(self, batch: Table[Ray]) -> None:
        rows, is_miss = batch["row"], batch["fraction"] == math.inf
        is_struck = np.zeros(len(self._colliders.keys), bool)
        is_struck[rows[~is_miss]] = True
        for row in set(rows[is_miss].tolist()):
            if not self._can_reach(row, is_struck.item(row)):
                for ray in (is_miss & (rows == row)).nonzero()[0].tolist():
                    self._march(batch[ray])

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

    def _march(self, ray: Ray) -> None:
        start, end = tuple(ray.start.tolist()), tuple(ray.end.tolist())
        if hit := self._colliders.solid(ray.row).march(start, end):
            ray.fraction = hit.distance / math.dist(start, end)
            store(ray.normal, hit.normal)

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
            fraction = self._hits_on(row, np.array([start]), np.array([end]))[0].item()
            if fraction < math.inf:
                span = vectors.minus(end, start)
                hit, back = vectors.along(start, span, fraction), vectors.unit(span)
                witnesses[key] = vectors.along(hit, back, -RUN_UP), vectors.along(hit, back, RUN_UP)
                return True
        return False


@kernel
def _keep_own(
    batch: Table[Ray], pending: Ints, hits: Table[Hit], keys: Ints, is_nearest: bool
) -> tuple[int, int]:
    """Takes in a hit for each of the rays `pending`, and moves those not finished to the front.

    Returns how many hits were on a ray's own link, and how many rays are not finished.
    """
    own = count = 0
    for slot in range(len(hits)):
        ray, hit = batch[pending[slot]], hits[slot]
        body, link = keys[ray.row, 0], keys[ray.row, 1]
        is_own = hit.body == body and (link == WHOLE_BODY or hit.link == link)
        if is_nearest:
            ray.fraction = np.inf
        if is_own and hit.fraction < ray.fraction:
            ray.fraction = hit.fraction
            store(ray.normal, load(hit.normal))
        pending[count] = pending[slot]
        own += is_own
        count += hit.fraction < 1 and not (is_own and is_nearest)
    return own, count


def _test_rays(solid: Solid) -> Iterator[tuple[Vec, Vec]]:
    """Rays that should hit the link, the cheapest first."""
    x, y, z = aabb.center(solid.box)
    top = min(solid.box[1][2], z + 1e4) + RUN_UP
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), solid.size + RUN_UP):
        outside, inside = (vectors.along(spot.point, spot.normal, d) for d in (RUN_UP, -RUN_UP))
        yield outside, inside
