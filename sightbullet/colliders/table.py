"""Reading the current bounds of colliders from PyBullet, and testing colliders for overlap."""

import math
from collections.abc import Container, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from typing_extensions import Self

from sightbullet.colliders import bounds, heightfield_bounds, soft_bodies
from sightbullet.colliders.body_ids import BodyIdsByKind
from sightbullet.colliders.link_collider import SURFACE_TOLERANCE, LinkCollider
from sightbullet.colliders.soft_bodies import SoftSurface
from sightbullet.engine import bodies, kinematics, ownership
from sightbullet.engine.bodies import EMPTY_AABB_SIZE
from sightbullet.engine.client import Client, cached_read
from sightbullet.engine.probe import Probe
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Vec
from sightbullet.support import arrays
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel

_UNBOUNDED_AABB = np.reshape(aabb.INFINITE_BOX, (1, 6))
_UNBOUNDED_OBB = np.array([[*ORIGIN, *IDENTITY, *aabb.INFINITE_BOX[1], 0, 0]])
_AABB_MAX_Z_COLUMN = 5  # the column of an AABB's top

# Metres. A link whose AABB is no larger than this certainly has no collider.
_MIN_COLLIDER_AABB_SIZE = 2e-9
# Metres. A box this close to a collider counts as touching it.
_MAX_GAP_COUNTED_AS_TOUCHING = 0.000175
_INFINITE_PLANE_SEARCH_RADIUS = 1e9  # metres; far enough to find an infinite plane from the origin

# Placeholders in `ColliderTable.known_radii`, which otherwise holds the radii of spheres.
_RADIUS_NOT_YET_READ = 0.0
_NOT_A_SPHERE = -1.0


class ColliderTable:
    """The current colliders of a set of bodies, with one row for each link that has a collider.

    The rows of a body are adjacent. If PyBullet cannot report where a body's links are, those links
    share one row, whose link index is WHOLE_BODY and whose AABB covers all space.

    Args:
        client: The PyBullet client to read from.
        ids: The bodies to read.
        verified_bodies: The bodies on which a link with a tiny AABB is checked for a collider, and
            dropped if it has none. None means all bodies. Obstacles can skip this PyBullet call,
            since a link without a collider blocks nothing.

    Attributes:
        keys: (n, 2) the body id and link index of each row.
        aabbs: (n, 6) the AABB of each row.
        ray_aabbs: The same as `aabbs`, except that a horizontal plane's AABB ends at its surface.
        known_radii: (n,) the radius of each sphere, -1 for any other shape, and 0 until it is read.
    """

    def __init__(
        self, client: Client, ids: BodyIdsByKind, verified_bodies: Container[int] | None = None
    ) -> None:
        self.client = client
        self.ids = ids
        self.probe = Probe(client)
        self.oversized: list[int] = []  # the bodies with too many links for PyBullet to locate
        self.bodies_without_collider: set[int] = set()
        self._link_obbs_by_body: dict[int, Floats] = {}  # the base link is left out
        self._obb_cache: dict[LinkKey, Any] = {}
        self._soft_surfaces: dict[int, SoftSurface | None] = {}

        self.aabbs = bodies.link_aabbs(client.id, ids.base_only, repeat(-1))
        heightfield_bounds.widen_heightfield_aabbs(client, ids.base_only, self.aabbs)
        self.keys = np.empty((len(self.aabbs), 2), np.int64)
        self.keys[:, 0] = ids.base_only
        self.keys[:, 1] = -1
        if ids.jointed or ids.with_hidden_links:
            self._add_link_rows()
        self.ray_aabbs = self.aabbs
        if _has_tiny_or_unbounded_aabb(self.aabbs):
            self._drop_empty_links_and_clip_planes(verified_bodies)
        self.known_radii = np.zeros(len(self.keys))

    def subset(self, is_kept: Bools) -> Self:
        """Return a table of the rows where `is_kept` is true. It shares this table's caches."""
        (rows,) = is_kept.nonzero()
        if len(rows) == len(is_kept):
            return self
        subset = object.__new__(type(self))  # much faster than `copy.copy`
        vars(subset).update(vars(self))
        subset.keys = self.keys.take(rows, 0)
        subset.aabbs = self.aabbs.take(rows, 0)
        subset.ray_aabbs = self.ray_aabbs.take(rows, 0)
        subset.known_radii = self.known_radii.take(rows)
        return subset

    def _add_link_rows(self) -> None:
        """Add the links of jointed bodies. Links that cannot be located share one row per body."""
        keys: list[LinkKey] = []
        aabbs = [self.aabbs]
        for body, link_count in sorted(self.ids.jointed.items()):
            link_bounds = cached_read(self.client, _read_link_bounds, body, link_count)
            if link_bounds is None:
                self.oversized.append(body)
                continue
            link_aabbs, link_obbs = link_bounds
            keys += zip(repeat(body), range(-1, link_count))
            aabbs.append(link_aabbs)
            self._link_obbs_by_body[body] = link_obbs
        unlocated_bodies = self.ids.with_hidden_links + self.oversized
        keys += zip(unlocated_bodies, repeat(WHOLE_BODY))
        self.keys = np.concatenate([self.keys, np.array(keys, np.int64)])
        self.aabbs = np.concatenate(aabbs + [_UNBOUNDED_AABB] * len(unlocated_bodies))

    def _drop_empty_links_and_clip_planes(self, verified_bodies: Container[int] | None) -> None:
        """Drop links without a collider, and end horizontal planes' `ray_aabbs` at the surface."""
        sizes = (self.aabbs[:, 3:] - self.aabbs[:, :3]).max(1)
        is_kept = sizes > _MIN_COLLIDER_AABB_SIZE
        # A link with no collider can have the same AABB as a tiny sphere, so probe for a surface.
        for row in (is_kept & (sizes < EMPTY_AABB_SIZE)).nonzero()[0].tolist():
            if verified_bodies is None or self.keys.item(row, 0) in verified_bodies:
                collider = self.link_collider(row)
                is_kept[row] = bool(
                    collider.closest_points(aabb.center(collider.box), EMPTY_AABB_SIZE)
                )

        ray_aabbs = self.aabbs.copy()
        for row in (sizes > aabb.UNBOUNDED_SIZE).nonzero()[0].tolist():
            collider = self.link_collider(row)
            if collider.link != WHOLE_BODY:
                surface = min(
                    collider.closest_points(ORIGIN, _INFINITE_PLANE_SEARCH_RADIUS), default=None
                )
                if surface and surface.normal[2] == 1:
                    ray_aabbs[row, _AABB_MAX_Z_COLUMN] = surface.point[2]

        self.bodies_without_collider = set(self.keys[:, 0].tolist())
        self.keys = self.keys.compress(is_kept, 0)
        self.aabbs = self.aabbs.compress(is_kept, 0)
        self.ray_aabbs = ray_aabbs.compress(is_kept, 0)
        self.bodies_without_collider.difference_update(self.keys[:, 0].tolist())

    def links_enclosing(self, body: int, point: Vec) -> Iterator[LinkKey]:
        """Yield the links of a body whose colliders contain or touch a point."""
        for row in (self.keys[:, 0] == body).nonzero()[0].tolist():
            collider = self.link_collider(row)
            if collider.link == WHOLE_BODY:
                continue
            is_near = aabb.distance_squared(collider.box, point) <= SURFACE_TOLERANCE**2
            if is_near and collider.closest_points(point, SURFACE_TOLERANCE):
                yield body, collider.link

    def link_collider(self, row: int) -> LinkCollider:
        """Return the link in `row` as an object that answers closest-point queries."""
        body, link = self.keys[row].tolist()
        box = self.aabbs[row].tolist()
        return LinkCollider(self.probe, body, link, (tuple(box[:3]), tuple(box[3:])))

    def obbs_of(self, rows: Ints) -> Floats:
        """Return the oriented bounding box of each listed collider."""
        radii = self.radii(rows)
        body_ids, links = self.keys.take(rows, 0).T
        # Only a base that is not a sphere needs its orientation read from PyBullet.
        (oriented,) = ((links == -1) & (radii == 0)).nonzero()
        orientations = np.empty((len(rows), 4))
        orientations[:] = IDENTITY
        orientations[oriented] = _base_orientations(self.client, body_ids.take(oriented).tolist())
        obbs = bounds.base_link_obbs(self.aabbs.take(rows, 0), orientations, radii)
        # The OBBs of the other links were computed along with their AABBs.
        for slot in (links != -1).nonzero()[0].tolist():
            body, link = body_ids.item(slot), links.item(slot)
            if link == WHOLE_BODY:
                obbs[slot] = _UNBOUNDED_OBB
            else:
                obbs[slot] = self._link_obbs_by_body[body][link]
        return obbs

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each listed collider, or 0 where it is not a sphere.

        PyBullet stores a sphere's radius as its collision margin. Only a link whose AABB is a cube
        can be a sphere, so the margins of other links are not read.
        """
        candidates = np.empty((3, len(rows)), np.int64)
        count = _list_sphere_candidates(candidates, rows, self.keys, self.aabbs, self.known_radii)
        body_ids, links = candidates[1:, :count].tolist()
        margins = bodies.collision_margins(self.client.id, body_ids, links)
        radii = np.empty(len(rows))
        _cache_and_look_up_sphere_radii(
            radii, rows, candidates[0], margins, self.aabbs, self.known_radii
        )
        return radii

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether a link's collider touches a sphere.

        The cheap tests come first: the link's AABB, then its OBB, then a closest-point search.
        """
        collider = self.link_collider(row)
        if aabb.distance_squared(collider.box, center) > radius * radius:
            return False
        if soft_bodies.is_soft(self.client.id, collider.body):
            return soft_bodies.distance_to_surface(self.client.id, collider.body, center) <= radius
        key = collider.body, collider.link
        if key not in self._obb_cache:
            self._obb_cache[key] = self.obbs_of(np.array([row]))[0].tolist()
        link_obb = self._obb_cache[key]
        local_center = vectors.to_local((tuple(link_obb[:3]), tuple(link_obb[3:7])), center)
        local_box = aabb.from_center(ORIGIN, tuple(link_obb[obb.HALF_EXTENTS : obb.RADIUS]))
        gap = math.sqrt(aabb.distance_squared(local_box, local_center)) - link_obb[obb.PADDING]
        return gap <= radius and collider.nearest_point(center, radius, gap) is not None

    def count_pieces_in_box(self, row: int, center: Vec, half: Vec) -> int:
        """Count the convex pieces or triangles of a link that touch an axis-aligned box."""
        body, link = self.keys[row].tolist()
        if body not in self._soft_surfaces:
            self._soft_surfaces[body] = soft_bodies.surface_if_soft(self.client, body)
        if surface := self._soft_surfaces[body]:
            return surface.count_triangles_in_box(center, half)
        return len(
            self.probe.closest_points(body, link, center, _MAX_GAP_COUNTED_AS_TOUCHING, half)
        )


def _read_link_bounds(client: Client, body: int, link_count: int) -> tuple[Floats, Floats] | None:
    """Return the current AABBs of a body's links (base first), and their OBBs (base left out).

    PyBullet's link AABBs lag by one step, so they are moved to where the links are now. The result
    is None if the body has too many links for PyBullet to locate.
    """
    is_posed = ownership.posed_capsules(client, body) is not None
    skeleton = None if is_posed else kinematics.skeleton_of(client, body, link_count)
    if skeleton and skeleton.is_oversized:
        return None
    aabbs = bodies.link_aabbs(client.id, repeat(body), range(-1, link_count))
    margins = bodies.collision_margins(client.id, repeat(body), range(link_count))
    old_frames = kinematics.lagging_link_frames(client.id, body, link_count)
    padding = 0.0
    if skeleton is None:  # A physics step never moves a posed chain's links, so they do not lag.
        new_frames = old_frames[:, :7].copy()
    else:
        new_frames = kinematics.link_frames(client, body, link_count, skeleton)[1:]
        if not skeleton.reports_all_joints:  # The new frames lag too, so allow for one step.
            padding = bodies.max_step_distance(client.id)
    obbs = bounds.update_link_bounds(aabbs[1:], margins, old_frames, new_frames, padding)
    return aabbs, obbs


def _base_orientations(client: Client, ids: list[int]) -> Floats:
    """Return the orientation (n, 4) from which PyBullet computed each base's AABB.

    For a soft body that is the identity, since its AABB does not rotate with its base.
    """
    poses = bodies.base_poses(client.id, ids)
    orientations = [
        IDENTITY if body_type == bodies.SOFT_BODY else orientation
        for (_, orientation), body_type in zip(poses, bodies.body_types(client.id, ids))
    ]
    return arrays.float_array(orientations, 4)


@kernel
def _has_tiny_or_unbounded_aabb(aabbs: Floats) -> bool:
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.box_at(aabbs, row))
        if not EMPTY_AABB_SIZE <= 2 * max(x, max(y, z)) <= aabb.UNBOUNDED_SIZE:
            return True
    return False


@kernel
def _list_sphere_candidates(
    candidates: Ints, rows: Ints, keys: Ints, aabbs: Floats, known_radii: Floats
) -> int:
    """List the colliders that may be spheres not yet measured, and return their number.

    These have a cubic AABB. Each column of `candidates` (3, n) receives a table row, a body id and
    a link index. Every unmeasured collider is provisionally marked as not being a sphere.
    """
    count = 0
    for row in rows:
        if known_radii[row] == _RADIUS_NOT_YET_READ:
            known_radii[row] = _NOT_A_SPHERE
            box = aabb.box_at(aabbs, row)
            is_cube = aabb.is_sphere(box, aabb.half_extents(box)[0])
            if is_cube and keys[row, 1] != WHOLE_BODY:
                candidates[0, count] = row
                candidates[1, count] = keys[row, 0]
                candidates[2, count] = keys[row, 1]
                count += 1
    return count


@kernel
def _cache_and_look_up_sphere_radii(
    radii: Floats,
    rows: Ints,
    candidate_rows: Ints,
    margins: Floats,
    aabbs: Floats,
    known_radii: Floats,
) -> None:
    """Cache the radii of newly found spheres, then look up the radii that were requested.

    `candidate_rows` lists the colliders that may be spheres, and `margins` their collision margins.
    `radii` receives the radius of each collider listed in `rows`, or 0 if it is not a sphere.
    """
    for slot in range(len(margins)):
        if aabb.is_sphere(aabb.box_at(aabbs, candidate_rows[slot]), margins[slot]):
            known_radii[candidate_rows[slot]] = margins[slot]
    for slot in range(len(rows)):
        radii[slot] = max(known_radii[rows[slot]], 0.0)
