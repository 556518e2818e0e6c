"""Some bodies' colliders, read from the engine as they stand now."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from sightbullet.colliders import bounds, tracing
from sightbullet.colliders.casting import Caster
from sightbullet.colliders.census import Census
from sightbullet.colliders.solid import Solid
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import EMPTY_SIZE
from sightbullet.engine.client import Client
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
    WHOLE_BODY and whose AABB is everywhere.
    """

    def __init__(self, client: Client, census: Census) -> None:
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
        if len(odd := _tiny_or_unbounded(self.aabbs)):
            self._inspect(odd.tolist())
        self.is_obstacle = np.ones(len(self.keys), bool)

    def _add_links(self) -> None:
        keys: list[Key] = []
        aabbs = [self.aabbs]
        for body, links in sorted(self.census.jointed.items()):
            skeleton = kinematics.skeleton_of(self.client, body, links)
            if skeleton.is_oversized:
                self.oversized.append(body)
            else:
                keys += zip(repeat(body), range(-1, links))
                aabbs.append(self._read_links(body, links, skeleton))
        unlocated = self.census.maximal + self.oversized
        keys += zip(unlocated, repeat(WHOLE_BODY))
        self.keys = np.concatenate([self.keys, np.array(keys, np.int64)])
        self.aabbs = np.concatenate(aabbs + [_EVERYWHERE] * len(unlocated))

    def _read_links(self, body: int, links: int, skeleton: kinematics.Skeleton) -> Floats:
        """The AABBs of the base and the links. The engine's are a step old, so they are moved."""
        client = self.client.id
        aabbs = bodies.aabbs(client, repeat(body), range(-1, links))
        margins = np.array(bodies.margins(client, repeat(body), range(links)))
        then = kinematics.reported_frames(client, body, links)
        now = kinematics.link_frames(self.client, body, links, skeleton)[1:]
        padding = 0.0 if skeleton.is_exact else bodies.step_travel(client)
        self._link_obbs[body] = bounds.of_links(aabbs[1:], margins, then, now, padding)
        return aabbs

    def _inspect(self, rows: list[int]) -> None:
        """Drops the links that have no collider, and gives a level plane an AABB with a top."""
        kept, self.ray_aabbs = np.ones(len(self.keys), bool), self.aabbs.copy()
        for row, (body, link), box in zip(
            rows, self.keys[rows].tolist(), self.aabbs[rows].tolist()
        ):
            solid = Solid(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))
            if box[3] - box[0] < EMPTY_SIZE:  # a real bead could be as small
                has_size = box[3] - box[0] > 1e-9
                kept[row] = has_size and bool(solid.contacts(aabb.center(solid.box), EMPTY_SIZE))
            elif link != WHOLE_BODY:
                surface = min(solid.contacts(ORIGIN, 1e9), default=None)
                if surface and surface.normal[2] == 1:
                    self.ray_aabbs[row, 5] = surface.point[2]
        self.bare = {*self.keys[~kept, 0].tolist()} - {*self.keys[kept, 0].tolist()}
        self.keys, self.aabbs = self.keys[kept], self.aabbs[kept]
        self.ray_aabbs = self.ray_aabbs[kept]

    @cached_property
    def _rows(self) -> dict[int, dict[int, int]]:
        rows: dict[int, dict[int, int]] = defaultdict(dict)
        for row, (body, link) in enumerate(self.keys.tolist()):
            rows[body][link] = row
        return rows

    def rows_of(self, key: Key) -> list[int]:
        """Leaves out links that the engine cannot locate."""
        own = self._rows.get(key[0], {})
        return [
            row for link, row in own.items() if link != WHOLE_BODY and key[1] in (link, WHOLE_BODY)
        ]

    def solid(self, row: int) -> Solid:
        (body, link), box = self.keys[row].tolist(), self.aabbs[row].tolist()
        return Solid(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))

    @cached_property
    def caster(self) -> Caster:
        return Caster(self.client, self.census.maximal, self._solid_of)

    def _solid_of(self, key: Key) -> Solid:
        return self.solid(self._rows[key[0]][key[1]])

    def trace(self, eyes: Eyes, lines: Lines, which: Ints, hits: Hits, on_target: bool) -> None:
        """Records the first obstacle on the lines `which`, or the first hit on their targets."""
        for _ in tracing.cast_rounds(self, eyes, lines, which, hits, on_target, hits):
            pass

    def trace_all(self, eyes: Eyes, lines: Lines, hits: Hits) -> Ints:
        """As `trace`, and returns the (line, body, link) of every hit, hidden ones too."""
        which, unlimited = np.arange(len(lines.eye)), no_hits(len(lines.eye))
        found = tracing.cast_rounds(self, eyes, lines, which, hits, False, unlimited)
        return np.concatenate([np.empty((0, 3), np.int64), *(owners[hit] for owners, hit in found)])

    def obbs_of(self, rows: Ints | list[int]) -> Floats:
        keys, client = self.keys[rows], self.client.id
        is_base = keys[:, 1] == -1
        bases = keys[is_base, 0].tolist()
        readings = (
            # A soft body's AABB does not turn with it.
            (*(IDENTITY if info[10] == bodies.SOFT_BODY else pose[1]), info[11])
            for pose, info in zip(
                bodies.base_poses(client, bases), bodies.dynamics(client, bases, repeat(-1))
            )
        )
        obbs = np.empty((len(keys), obb.WIDTH))
        obbs[is_base] = bounds.of_bases(self.aabbs[rows][is_base], vectors.table(readings, 5))
        for slot in (~is_base).nonzero()[0].tolist():
            body, link = keys[slot].tolist()
            obbs[slot] = _NO_OBB if link == WHOLE_BODY else self._link_obbs[body][link]
        return obbs

    def margins(self, rows: Ints) -> Floats:
        """Collision margins. Links that the engine cannot locate give their base's."""
        ids, links = self.keys[rows].T.tolist()
        return np.array(bodies.margins(self.client.id, ids, (max(link, -1) for link in links)))

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Whether a link's collider touches a sphere."""
        solid = self.solid(row)
        if aabb.gap_squared(solid.box, center) > radius * radius:
            return False
        if self.is_soft(solid.body):  # the probe finds no closest points on these
            nodes = bodies.soft_nodes(self.client.id, solid.body)
            return bool(np.linalg.norm(nodes - center, axis=1).min() <= radius)
        if row not in self._obb_rows:
            self._obb_rows[row] = self.obbs_of([row])[0].tolist()
        box = self._obb_rows[row]
        local = vectors.to_local((tuple(box[:3]), tuple(box[3:7])), center)
        extent = aabb.around(ORIGIN, tuple(box[obb.HALF : obb.RADIUS]))
        gap = math.sqrt(aabb.gap_squared(extent, local)) - box[obb.PADDING]
        return gap <= radius and solid.nearest(center, radius, gap) is not None

    def is_soft(self, body: int) -> bool:
        return bodies.types(self.client.id, [body]) == [bodies.SOFT_BODY]


@kernel
def _tiny_or_unbounded(aabbs: Floats) -> Ints:
    rows, count = np.empty(len(aabbs), np.int64), 0
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.at(aabbs, row))
        if not EMPTY_SIZE / 2 <= max(x, max(y, z)) <= aabb.UNBOUNDED:
            rows[count] = row
            count += 1
    return rows[:count]
