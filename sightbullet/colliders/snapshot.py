"""Some bodies' colliders, read from the engine as they stand now."""

import math
from collections.abc import Container
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from sightbullet.colliders import bounds, tracing
from sightbullet.colliders.census import Census
from sightbullet.colliders.solid import Solid
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import EMPTY_SIZE
from sightbullet.engine.client import Client, read_once
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY, Eyes, Hits, Key, Lines, no_hits
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Floats, Ints, Vec

_EVERYWHERE = np.reshape(aabb.EVERYWHERE, (1, 6))
_NO_OBB = np.array([[*ORIGIN, *IDENTITY, *aabb.EVERYWHERE[1], 0, 0]])


class Colliders:
    """A row for each link with a collider: its key in `keys` (n, 2) and its AABB in `aabbs` (n, 6).

    A body's rows are together. Links that the engine cannot locate share one row, whose link is
    WHOLE_BODY and whose AABB is everywhere. If `exact` names some bodies, the others may keep a
    row for a link that has no collider, which is harmless in an obstacle and spares a probe.
    """

    def __init__(self, client: Client, census: Census, exact: Container[int] | None = None) -> None:
        self.client, self.census, self.probe = client, census, Probe(client)
        self.oversized: list[int] = []
        self.bare: set[int] = set()  # the bodies that turned out to have no collider
        self._link_obbs: dict[int, Floats] = {}
        self._obb_rows: dict[int, Any] = {}
        self.aabbs = bodies.aabbs(client.id, census.plain, repeat(-1))
        self.keys = np.empty((len(self.aabbs), 2), np.int64)
        self.keys[:, 0], self.keys[:, 1] = census.plain, -1
        if census.jointed or census.maximal:
            self._add_links()
        self.ray_aabbs = self.aabbs
        has_size, odd = _classify(self.aabbs)
        if len(odd) or len(has_size) < len(self.keys):
            self._inspect(has_size, odd.tolist(), exact)
        self.is_known_sphere = np.zeros(len(self.keys), bool)
        self.is_obstacle = ~self.is_known_sphere
        self._margins = np.empty(len(self.keys))
        self._margins.fill(math.nan)

    def _add_links(self) -> None:
        keys: list[Key] = []
        aabbs = [self.aabbs]
        for body, links in sorted(self.census.jointed.items()):
            if found := read_once(self.client, _read_links, body, links):
                keys += zip(repeat(body), range(-1, links))
                aabbs.append(found[0])
                self._link_obbs[body] = found[1]
            else:
                self.oversized.append(body)
        unlocated = self.census.maximal + self.oversized
        keys += zip(unlocated, repeat(WHOLE_BODY))
        self.keys = np.concatenate([self.keys, np.array(keys, np.int64)])
        self.aabbs = np.concatenate(aabbs + [_EVERYWHERE] * len(unlocated))

    def _inspect(self, kept: Ints, odd: list[int], exact: Container[int] | None) -> None:
        """Drops the links that have no collider, and gives a level plane an AABB with a top."""
        self.ray_aabbs = self.aabbs.copy()
        for row in odd:
            solid = self.solid(row)
            if solid.size < aabb.UNBOUNDED:  # a real bead could be as small
                is_asked = exact is None or solid.body in exact
                if is_asked and not solid.contacts(aabb.center(solid.box), EMPTY_SIZE):
                    kept = kept[kept != row]
            elif solid.link != WHOLE_BODY:
                surface = min(solid.contacts(ORIGIN, 1e9), default=None)
                if surface and surface.normal[2] == 1:
                    self.ray_aabbs[row, 5] = surface.point[2]
        before = set(self.keys[:, 0].tolist())
        self.keys, self.aabbs = self.keys.take(kept, 0), self.aabbs.take(kept, 0)
        self.ray_aabbs, self.bare = (
            self.ray_aabbs.take(kept, 0),
            before.difference(self.keys[:, 0].tolist()),
        )

    def rows_of(self, key: Key) -> list[int]:
        """Leaves out links that the engine cannot locate."""
        rows = (self.keys[:, 0] == key[0]).nonzero()[0]
        own = zip(rows.tolist(), self.keys[rows, 1].tolist())
        return [row for row, link in own if link != WHOLE_BODY and key[1] in (link, WHOLE_BODY)]

    def solid(self, row: int) -> Solid:
        (body, link), box = self.keys[row].tolist(), self.aabbs[row].tolist()
        return Solid(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))

    def trace(self, eyes: Eyes, lines: Lines, which: Ints, hits: Hits, on_target: bool) -> None:
        """Records the first obstacle on the lines `which`, or the first hit on their targets."""
        for _ in tracing.cast_rounds(self, eyes, lines, which, hits, on_target, hits):
            pass

    def trace_all(self, eyes: Eyes, lines: Lines, hits: Hits) -> Ints:
        """As `trace`, and returns the (line, body, link) of every hit, hidden ones too."""
        which, unlimited = np.arange(len(lines.eye)), no_hits(len(lines.eye))
        found = tracing.cast_rounds(self, eyes, lines, which, hits, False, unlimited)
        met = [np.column_stack([line, self.keys[row]]) for line, row in found]
        return np.concatenate([np.empty((0, 3), np.int64), *met])

    def obbs_of(self, rows: Ints) -> Floats:
        """A sphere's needs no orientation, and a link's is known already."""
        margins, keys, client = self.margins(rows), self.keys[rows], self.client.id
        (turned,) = ((keys[:, 1] == -1) & ~self.is_known_sphere[rows]).nonzero()
        ids, orientations = keys[turned, 0].tolist(), np.tile(IDENTITY, (len(rows), 1))
        orientations[turned] = vectors.table(map(itemgetter(1), bodies.base_poses(client, ids)), 4)
        is_soft = np.equal(bodies.types(client, ids), bodies.SOFT_BODY)
        orientations[turned[is_soft]] = IDENTITY  # a soft body's AABB does not turn with it
        obbs = bounds.of_bases(self.aabbs[rows], orientations, margins)
        for slot in (keys[:, 1] != -1).nonzero()[0].tolist():
            body, link = keys[slot].tolist()
            obbs[slot] = _NO_OBB if link == WHOLE_BODY else self._link_obbs[body][link]
        return obbs

    def margins(self, rows: Ints) -> Floats:
        """For `aabb.is_sphere`. Only those of rows whose AABBs are cubes need be read."""
        unread, ids, links = _unread_cubes(self.keys, self.aabbs, rows, self._margins)
        if len(unread):
            self._margins[unread] = margins = bodies.margins(
                self.client.id, ids.tolist(), links.tolist()
            )
            self.is_known_sphere[unread] = (
                self.aabbs[unread, 3] - self.aabbs[unread, 0] < 2 * margins + 1e-6
            )
        return self._margins[rows]

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Whether a link's collider touches a sphere."""
        solid = self.solid(row)
        if aabb.gap_squared(solid.box, center) > radius * radius:
            return False
        if self.is_soft(solid.body):  # the probe finds no closest points on these
            nodes = bodies.soft_nodes(self.client.id, solid.body)
            return bool(np.linalg.norm(nodes - center, axis=1).min() <= radius)
        if row not in self._obb_rows:
            self._obb_rows[row] = self.obbs_of(np.array([row]))[0].tolist()
        box = self._obb_rows[row]
        local = vectors.to_local((tuple(box[:3]), tuple(box[3:7])), center)
        extent = aabb.around(ORIGIN, tuple(box[obb.HALF : obb.RADIUS]))
        gap = math.sqrt(aabb.gap_squared(extent, local)) - box[obb.PADDING]
        return gap <= radius and solid.nearest(center, radius, gap) is not None

    def is_soft(self, body: int) -> bool:
        return bodies.types(self.client.id, [body]) == [bodies.SOFT_BODY]


def _read_links(client: Client, body: int, links: int) -> tuple[Floats, Floats] | None:
    """The AABBs of the base and the links, and the links' OBBs; None if the body is oversized.

    The engine's AABBs of links are a step old, so they are moved to where the links are now.
    """
    skeleton = kinematics.skeleton_of(client, body, links)
    if skeleton.is_oversized:
        return None
    aabbs = bodies.aabbs(client.id, repeat(body), range(-1, links))
    margins = bodies.margins(client.id, repeat(body), range(links))
    then = kinematics.reported_frames(client.id, body, links)
    now = kinematics.link_frames(client, body, links, skeleton)[1:]
    padding = 0.0 if skeleton.is_exact else bodies.step_travel(client.id)
    return aabbs, bounds.of_links(aabbs[1:], margins, then, now, padding)


@kernel
def _classify(aabbs: Floats) -> tuple[Ints, Ints]:
    """The rows whose AABBs are more than a point, and those of them that are tiny or unbounded."""
    sized, odd = np.empty(len(aabbs), np.int64), np.empty(len(aabbs), np.int64)
    sized_count = odd_count = 0
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.at(aabbs, row))
        half = max(x, max(y, z))
        sized[sized_count] = odd[odd_count] = row
        sized_count += half > 1e-9
        odd_count += 1e-9 < half < EMPTY_SIZE / 2 or half > aabb.UNBOUNDED
    return sized[:sized_count], odd[:odd_count]


@kernel
def _unread_cubes(
    keys: Ints, aabbs: Floats, rows: Ints, margins: Floats
) -> tuple[Ints, Ints, Ints]:
    """Their rows, bodies and links. It gives the other rows a margin of 0."""
    found, count = np.empty((3, len(rows)), np.int64), 0
    for row in rows:
        box = aabb.at(aabbs, row)
        if not aabb.is_sphere(box, aabb.half_extents(box)[0]) or keys[row, 1] == WHOLE_BODY:
            margins[row] = 0.0
        elif math.isnan(margins[row]):
            found[0, count], found[1, count], found[2, count] = row, keys[row, 0], keys[row, 1]
            count += 1
    return found[0, :count], found[1, :count], found[2, :count]
