"""The engine's rays, each asking about one link, with the checks that make them reliable.

A hit is always believed. A miss is believed only if rays can reach the link: a collision filter
or a stale broadphase hides it from all of them. Otherwise a probe marches along the ray instead.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from sightbullet.colliders import heightfield_rays, soft_bodies
from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.link_collider import TOLERANCE, ClosestPoint, LinkCollider
from sightbullet.colliders.table import ColliderTable
from sightbullet.engine import bodies, rays
from sightbullet.engine.rays import EngineHit
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, VecField, dtype_of, load, store, zeros

RUN_UP = 0.01  # metres before a solid that a ray starts, since one that starts inside misses it
_SLANTS = np.array([(1, 0.3, 0.2), (0.2, 1, -0.3), (-0.3, 0.2, 1)])


class Segment:
    """The stretch of a ray that crosses one link's AABB. The engine casts it."""

    start: VecField
    end: VecField
    row: int  # the link's, in `ColliderTable`
    fraction: float  # of its length, at which it first hits that link; inf for a miss
    normal: VecField  # of the link's surface there
    from_eye: bool  # so it may start inside the link
    near: float  # how far along its ray it starts
    far: float
    ray: int


SEGMENT = dtype_of(Segment)


class Caster:
    """For a world that stands still meanwhile, so that each check is made once."""

    def __init__(self, colliders: ColliderTable) -> None:
        self._colliders, self._client = colliders, colliders.client
        self._contacts: dict[tuple[int, Vec], ClosestPoint | None] = {}

    def cast(self, batch: Table[Segment]) -> None:
        """Finds each segment's hit on its own link."""
        from_eye = batch["from_eye"].nonzero()[0].tolist()
        buried = [ray for ray in from_eye if self._starts_inside(batch, ray)]
        rows, is_plain = batch["row"], np.ones(len(batch), bool)
        crossed = [*set(rows.tolist())]
        for row, (body, link) in zip(crossed, self._colliders.keys[crossed].tolist()):
            if link == -1 and bodies.is_heightfield(self._client.id, body):
                self._cast_on_terrain(batch, row)
                is_plain &= rows != row
        self._find_own_hits(batch, is_plain.nonzero()[0])
        is_miss = batch["fraction"] == math.inf
        struck = set(rows[~is_miss].tolist())
        for row in set(rows[is_miss].tolist()):
            if not self._can_reach(row, row in struck):
                self._march_misses(batch, row)
        if buried:
            batch["fraction"][buried] = 0.0

    def _find_own_hits(self, batch: Table[Segment], pending: Ints) -> None:
        """Sees past whatever else is in the way.

        Restarting just past another link's hit can skip a wall, so all the hits are listed instead.
        """
        number = rays.NEAREST
        while len(pending):
            hits, keys = self._engine_hits(batch.take(pending), number), self._colliders.keys
            pending = pending[: _keep_own(batch, pending, hits, keys, number == rays.NEAREST)]
            number += 1

    def _engine_hits(self, batch: Table[Segment], number: int) -> Table[EngineHit]:
        starts, ends = batch["start"], batch["end"]
        hits = rays.cast(self._client.id, starts, ends, number)
        if self._colliders.ids.maximal:
            self._name_hidden_links(hits, starts, ends)
        return hits

    def _name_hidden_links(self, hits: Table[EngineHit], starts: Floats, ends: Floats) -> None:
        """A link with no id is taken for part of the nearest body that has such links."""
        (nameless,) = ((hits["body"] < 0) & (hits["fraction"] < 1)).nonzero()
        if len(nameless):
            owners = read_ids(self._client).maximal
            bases = np.array([at for at, _ in bodies.base_poses(self._client.id, owners)])
            spots = (starts + (ends - starts) * hits["fraction"][:, None])[nameless]
            nearest = np.linalg.norm(spots[:, None] - bases, axis=2).argmin(1)
            hits["body"][nameless] = np.take(owners, nearest)

    def _hits_on(self, row: int, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The fractions and the normals of some rays' hits on one link."""
        batch: Table[Segment] = zeros(len(starts), SEGMENT)
        batch["start"], batch["end"], batch["row"] = starts, ends, row
        self._find_own_hits(batch, np.arange(len(batch)))
        return batch["fraction"], batch["normal"]

    def _cast_on_terrain(self, batch: Table[Segment], row: int) -> None:
        own, solid = batch["row"] == row, self._colliders.solid(row)
        fractions, normals = heightfield_rays.cast_in_pieces(
            solid, batch["start"][own], batch["end"][own], partial(self._hits_on, row)
        )
        batch["fraction"][own], batch["normal"][own] = fractions, normals

    def _starts_inside(self, batch: Table[Segment], ray: int) -> bool:
        """An eye on a surface is not inside it: its ray is moved to start just outside."""
        row, eye = batch["row"].item(ray), tuple(batch["start"][ray].tolist())
        if (row, eye) not in self._contacts:
            contacts = self._colliders.solid(row).contacts(eye, 0.0)
            self._contacts[row, eye] = min(contacts, default=None)
        contact = self._contacts[row, eye]
        if contact and contact.distance >= -TOLERANCE:
            batch["start"][ray] = vectors.add_scaled(contact.point, contact.normal, TOLERANCE)
        return contact is not None and contact.distance < -TOLERANCE

    def _march_misses(self, batch: Table[Segment], row: int) -> None:
        solid, is_miss = self._colliders.solid(row), batch["fraction"] == math.inf
        for index in (is_miss & (batch["row"] == row)).nonzero()[0].tolist():
            ray = batch[index]
            start, end = tuple(ray.start.tolist()), tuple(ray.end.tolist())
            if hit := solid.march(start, end):
                ray.fraction = hit.distance / math.dist(start, end)
                store(ray.normal, hit.normal)

    def _can_reach(self, row: int, is_struck: bool) -> bool:
        solid = self._colliders.solid(row)
        if solid.link == WHOLE_BODY:  # the probe cannot find links in maximal coordinates
            return solid.body in self._colliders.ids.maximal
        is_fresh = _is_in_broadphase(self._client.id, solid)
        if is_fresh and (is_struck or self._passes_filter(row, solid)):
            return True
        if not self._colliders.is_soft(solid.body):
            return False
        if is_struck or self._answers_rays(row, solid.body):  # the probe cannot find a soft body
            return True
        raise soft_bodies.not_stepped(solid.body)

    def _answers_rays(self, row: int, soft_body: int) -> bool:
        """Whether any hits it, of rays that pass close by some of its nodes."""
        nodes = bodies.soft_nodes(self._client.id, soft_body)
        spots = (nodes[:: len(nodes) // 16 + 1, None] + 1e-4 * np.roll(_SLANTS, 1, 0)).reshape(
            -1, 3
        )
        runs = RUN_UP * np.resize(_SLANTS, spots.shape)
        return bool((self._hits_on(row, spots + runs, spots - runs)[0] < math.inf).any())

    def _passes_filter(self, row: int, solid: LinkCollider) -> bool:
        """Filters cannot be read back, so try to hit the link."""
        tries = (self._hits_on(row, np.array([a]), np.array([b])) for a, b in _test_rays(solid))
        return any(fractions[0] < math.inf for fractions, _ in tries)


@kernel
def _keep_own(
    batch: Table[Segment], pending: Ints, hits: Table[EngineHit], keys: Ints, is_nearest: bool
) -> int:
    """Takes in a hit for each of the rays `pending`. Keeps those not finished, and counts them."""
    count = 0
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
        count += hit.fraction < 1 and not (is_own and is_nearest)
    return count


def _is_in_broadphase(client: int, solid: LinkCollider) -> bool:
    """Whether the broadphase's AABB of a link holds its present one."""
    low, high = aabb.inflated(solid.box, -TOLERANCE)
    # A query with its corners swapped meets only the AABBs that hold all of it.
    return (solid.body, solid.link) in bodies.broadphase(client, (high, low))


def _test_rays(solid: LinkCollider) -> Iterator[tuple[Vec, Vec]]:
    """Rays that should hit the link, the cheapest first."""
    x, y, z = aabb.center(solid.box)
    top = min(solid.box[1][2], z + 1e4) + RUN_UP
    yield (x, y, top), (x, y, 2 * z - top)
    if spot := solid.nearest((x, y, top), solid.size + RUN_UP):
        outside, inside = (
            vectors.add_scaled(spot.point, spot.normal, d) for d in (RUN_UP, -RUN_UP)
        )
        yield outside, inside
