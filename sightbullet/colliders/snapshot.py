"""Some bodies' colliders, read from the engine as they stand now."""

import math
from collections.abc import Container
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from sightbullet.colliders import bounds, tracing
from sightbullet.colliders.census import Census
from sightbullet.colliders.solid import Solid
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import EMPTY_SIZE
from sightbullet.engine.client import Client, read_once
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY, Housings, Key, Line
from sightbullet.geometry.tables import Table
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Bools, Floats, Ints, Vec

_EVERYWHERE = np.reshape(aabb.EVERYWHERE, (1, 6))
_NO_OBB = np.array([[*ORIGIN, *IDENTITY, *aabb.EVERYWHERE[1], 0, 0]])
_POINT_SIZE = 2e-9  # metres: an AABB this small has no collider in it


class Colliders:
    """A row for each link with a collider: its key in `keys` (n, 2) and its AABB in `aabbs` (n, 6).

    A body's rows are together. Links that the engine cannot locate share one row, whose link is
    WHOLE_BODY and whose AABB is everywhere. If `exact` names some bodies, the others may keep a
    row for a link that has no collider, which is harmless in an obstacle and spares a probe.
    """

    def __init__(self, client: Client, census: Census, exact: Container[int] | None = None) -> None:
        self.client, self.census = client, census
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
        if _has_odd_aabb(self.aabbs):
            self._inspect(exact)
        self.known_radii = np.zeros(len(self.keys))  # 0 until it is read, and -1 if it is no sphere

    @cached_property
    def is_obstacle(self) -> Bools:
        """Every row is, until this is set."""
        return np.ones(len(self.keys), bool)

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.client)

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

    def _inspect(self, exact: Container[int] | None) -> None:
        """Drops the links that have no collider, and gives a level plane an AABB with a top."""
        sizes = (self.aabbs[:, 3:] - self.aabbs[:, :3]).max(1)
        is_kept, ray_aabbs = sizes > _POINT_SIZE, self.aabbs.copy()
        for row in (is_kept & (sizes < EMPTY_SIZE)).nonzero()[0].tolist():
            if exact is None or self.keys.item(row, 0) in exact:  # a real bead could be as small
                solid = self.solid(row)
                is_kept[row] = bool(solid.contacts(aabb.center(solid.box), EMPTY_SIZE))
        for row in (sizes > aabb.UNBOUNDED).nonzero()[0].tolist():
            if (solid := self.solid(row)).link != WHOLE_BODY:
                surface = min(solid.contacts(ORIGIN, 1e9), default=None)
                if surface and surface.normal[2] == 1:
                    ray_aabbs[row, 5] = surface.point[2]
        self.bare = set(self.keys[:, 0].tolist())
        self.keys, self.aabbs = self.keys.compress(is_kept, 0), self.aabbs.compress(is_kept, 0)
        self.ray_aabbs = ray_aabbs.compress(is_kept, 0)
        self.bare.difference_update(self.keys[:, 0].tolist())

    def rows_of(self, key: Key) -> list[int]:
        """Leaves out links that the engine cannot locate."""
        rows = (self.keys[:, 0] == key[0]).nonzero()[0]
        own = zip(rows.tolist(), self.keys[rows, 1].tolist())
        return [row for row, link in own if link != WHOLE_BODY and key[1] in (link, WHOLE_BODY)]

    def solid(self, row: int) -> Solid:
        (body, link), box = self.keys[row].tolist(), self.aabbs[row].tolist()
        return Solid(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))

    def trace(self, lines: Table[Line], housings: Housings, on_target: bool) -> None:
        """Records the first obstacle on each line, or its first hit on its own target."""
        tracing.trace(self, lines, housings, on_target)

    def trace_all(self, lines: Table[Line], housings: Housings) -> Ints:
        """As `trace`, and returns the (line, body, link) of every obstacle met, hidden ones too."""
        return tracing.trace_all(self, lines, housings)

    @cached_property
    def obstacle_bounds(self) -> tuple[BVH, Floats]:
        """A BVH of the obstacles, and an OBB in each obstacle's row."""
        (rows,), obbs = self.is_obstacle.nonzero(), np.empty((len(self.keys), obb.WIDTH))
        obbs[rows] = self.obbs_of(rows)
        return bvh.build(self.ray_aabbs, self.is_obstacle), obbs

    def obbs_of(self, rows: Ints) -> Floats:
        """A sphere's needs no orientation, and a link's is known already."""
        radii, (ids, links) = self.radii(rows), self.keys.take(rows, 0).T
        (turned,) = ((links == -1) & (radii == 0)).nonzero()
        orientations = np.empty((len(rows), 4))
        orientations[:] = IDENTITY
        orientations[turned] = _base_orientations(self.client, ids.take(turned).tolist())
        obbs = bounds.of_bases(self.aabbs.take(rows, 0), orientations, radii)
        for slot in (links != -1).nonzero()[0].tolist():
            body, link = ids.item(slot), links.item(slot)
            obbs[slot] = _NO_OBB if link == WHOLE_BODY else self._link_obbs[body][link]
        return obbs

    def radii(self, rows: Ints) -> Floats:
        """The radius of each that is a sphere, and 0 for any other or for the row -1.

        Only a link whose AABB is a cube need be asked for its margin.
        """
        cubes, radii = np.empty((3, len(rows)), np.int64), np.empty(len(rows))
        count = _list_unread_cubes(cubes, rows, self.keys, self.aabbs, self.known_radii)
        margins = bodies.margins(self.client.id, *cubes[1:, :count].tolist())
        _take_radii(radii, rows, cubes[0], margins, self.aabbs, self.known_radii)
        return radii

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


def _base_orientations(client: Client, ids: list[int]) -> Floats:
    """(n, 4). A soft body's AABB does not turn with it."""
    bases = zip(bodies.base_poses(client.id, ids), bodies.types(client.id, ids))
    turns = [IDENTITY if kind == bodies.SOFT_BODY else pose[1] for pose, kind in bases]
    return vectors.table(turns, 4)


@kernel
def _has_odd_aabb(aabbs: Floats) -> bool:
    """Whether any is tiny or unbounded."""
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.at(aabbs, row))
        if not EMPTY_SIZE <= 2 * max(x, max(y, z)) <= aabb.UNBOUNDED:
            return True
    return False


@kernel
def _list_unread_cubes(cubes: Ints, rows: Ints, keys: Ints, aabbs: Floats, radii: Floats) -> int:
    """Lists in `cubes` (3, n) their rows, bodies and links. Unread radii become -1."""
    count = 0
    for row in rows:
        if row >= 0 and radii[row] == 0:
            box, radii[row] = aabb.at(aabbs, row), -1.0
            cubes[0, count], cubes[1, count], cubes[2, count] = row, keys[row, 0], keys[row, 1]
            count += aabb.is_sphere(box, aabb.half_extents(box)[0]) and keys[row, 1] != WHOLE_BODY
    return count


@kernel
def _take_radii(
    taken: Floats, rows: Ints, cubes: Ints, margins: Floats, aabbs: Floats, radii: Floats
) -> None:
    """Updates `radii` for the `cubes` that are spheres, then fills `taken` for the `rows`."""
    for slot in range(len(margins)):
        if aabb.is_sphere(aabb.at(aabbs, cubes[slot]), margins[slot]):
            radii[cubes[slot]] = margins[slot]
    for slot in range(len(rows)):
        taken[slot] = max(radii[rows[slot]], 0.0) if rows[slot] >= 0 else 0.0
