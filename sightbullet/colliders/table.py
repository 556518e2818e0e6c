"""Some bodies' colliders, read from the engine as they stand now."""

import copy
import math
from collections.abc import Container, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from typing_extensions import Self

from sightbullet.colliders import bounds, heightfield_bounds, soft_bodies
from sightbullet.colliders.body_ids import BodyIds
from sightbullet.colliders.link_collider import TOLERANCE, LinkCollider
from sightbullet.colliders.soft_bodies import SoftSurface
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.bodies import EMPTY_SIZE
from sightbullet.engine.client import Client, cached_read
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Vec
from sightbullet.support import arrays
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel

_EVERYWHERE = np.reshape(aabb.EVERYWHERE, (1, 6))
_NO_OBB = np.array([[*ORIGIN, *IDENTITY, *aabb.EVERYWHERE[1], 0, 0]])
_POINT_SIZE = 2e-9  # metres: an AABB this small has no collider in it
_TOUCHING = 0.000175  # metres: a probe this near to a collider counts as touching it


class ColliderTable:
    """A row for each link with a collider: its key in `keys` (n, 2) and its AABB in `aabbs` (n, 6).

    A body's rows are together. Links that the engine cannot locate share one row, whose link is
    WHOLE_BODY and whose AABB is everywhere. If `exact` names some bodies, the others may keep a
    row for a link that has no collider, which is harmless in an obstacle and spares a probe.
    """

    def __init__(self, client: Client, ids: BodyIds, exact: Container[int] | None = None) -> None:
        self.client, self.ids, self.probe = client, ids, Probe(client)
        self.oversized: list[int] = []
        self.bare: set[int] = set()  # the bodies that turned out to have no collider
        self._link_obbs: dict[int, Floats] = {}
        self._obbs: dict[LinkKey, Any] = {}
        self._sheets: dict[int, SoftSurface | None] = {}
        self.aabbs = bodies.link_aabbs(client.id, ids.plain, repeat(-1))
        heightfield_bounds.widen_aabbs(client, ids.plain, self.aabbs)
        self.keys = np.empty((len(self.aabbs), 2), np.int64)
        self.keys[:, 0], self.keys[:, 1] = ids.plain, -1
        if ids.jointed or ids.maximal:
            self._add_links()
        self.ray_aabbs = self.aabbs
        if _has_odd_aabb(self.aabbs):
            self._inspect(exact)
        self.known_radii = np.zeros(len(self.keys))  # 0 until it is read, and -1 if it is no sphere

    def only(self, is_kept: Bools) -> Self:
        (rows,) = is_kept.nonzero()
        if len(rows) == len(is_kept):
            return self
        some = copy.copy(self)
        some.keys, some.known_radii = self.keys.take(rows, 0), self.known_radii.take(rows)
        some.aabbs, some.ray_aabbs = self.aabbs.take(rows, 0), self.ray_aabbs.take(rows, 0)
        return some

    def _add_links(self) -> None:
        keys: list[LinkKey] = []
        aabbs = [self.aabbs]
        for body, links in sorted(self.ids.jointed.items()):
            if found := cached_read(self.client, _read_links, body, links):
                keys += zip(repeat(body), range(-1, links))
                aabbs.append(found[0])
                self._link_obbs[body] = found[1]
            else:
                self.oversized.append(body)
        unlocated = self.ids.maximal + self.oversized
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

    def enclosing(self, body: int, point: Vec) -> Iterator[LinkKey]:
        for row in (self.keys[:, 0] == body).nonzero()[0].tolist():
            solid = self.solid(row)
            is_near = aabb.distance_squared(solid.box, point) <= TOLERANCE**2
            if solid.link != WHOLE_BODY and is_near and solid.contacts(point, TOLERANCE):
                yield body, solid.link

    def solid(self, row: int) -> LinkCollider:
        (body, link), box = self.keys[row].tolist(), self.aabbs[row].tolist()
        return LinkCollider(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))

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
        """Only a link whose AABB is a cube need be asked for its margin."""
        cubes, radii = np.empty((3, len(rows)), np.int64), np.empty(len(rows))
        count = _list_unread_cubes(cubes, rows, self.keys, self.aabbs, self.known_radii)
        margins = bodies.margins(self.client.id, *cubes[1:, :count].tolist())
        _take_radii(radii, rows, cubes[0], margins, self.aabbs, self.known_radii)
        return radii

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Whether a link's collider touches a sphere."""
        solid = self.solid(row)
        if aabb.distance_squared(solid.box, center) > radius * radius:
            return False
        if self.is_soft(solid.body):  # the probe finds no closest points on these
            return soft_bodies.distance(self.client.id, solid.body, center) <= radius
        if (key := (solid.body, solid.link)) not in self._obbs:
            self._obbs[key] = self.obbs_of(np.array([row]))[0].tolist()
        box = self._obbs[key]
        local = vectors.to_local((tuple(box[:3]), tuple(box[3:7])), center)
        extent = aabb.around(ORIGIN, tuple(box[obb.HALF : obb.RADIUS]))
        gap = math.sqrt(aabb.distance_squared(extent, local)) - box[obb.PADDING]
        return gap <= radius and solid.nearest(center, radius, gap) is not None

    def pieces_near(self, row: int, center: Vec, half: Vec) -> int:
        body, link = self.keys[row].tolist()
        if body not in self._sheets:
            self._sheets[body] = SoftSurface(self.client.id, body) if self.is_soft(body) else None
        if sheet := self._sheets[body]:
            return sheet.triangles_touching(center, half)
        return len(self.probe.contacts(body, link, center, _TOUCHING, half))

    def is_soft(self, body: int) -> bool:
        return bodies.types(self.client.id, [body]) == [bodies.SOFT_BODY]


def _read_links(client: Client, body: int, links: int) -> tuple[Floats, Floats] | None:
    """The AABBs of the base and the links, and the links' OBBs; None if the body is oversized.

    The engine's AABBs of links are a step old, so they are moved to where the links are now.
    """
    skeleton = kinematics.skeleton_of(client, body, links)
    if skeleton.is_oversized:
        return None
    aabbs = bodies.link_aabbs(client.id, repeat(body), range(-1, links))
    margins = bodies.margins(client.id, repeat(body), range(links))
    then = kinematics.reported_frames(client.id, body, links)
    now = kinematics.link_frames(client, body, links, skeleton)[1:]
    padding = 0.0 if skeleton.is_exact else bodies.step_travel(client.id)
    return aabbs, bounds.of_links(aabbs[1:], margins, then, now, padding)


def _base_orientations(client: Client, ids: list[int]) -> Floats:
    """(n, 4). A soft body's AABB does not turn with it."""
    bases = zip(bodies.base_poses(client.id, ids), bodies.types(client.id, ids))
    turns = [IDENTITY if kind == bodies.SOFT_BODY else pose[1] for pose, kind in bases]
    return arrays.float_array(turns, 4)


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
        if radii[row] == 0:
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
        taken[slot] = max(radii[rows[slot]], 0.0)
