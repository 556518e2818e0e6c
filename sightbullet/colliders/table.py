"""Reading the current bounds of colliders from PyBullet, and testing colliders for overlap."""

import copy
import math
from collections.abc import Container, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from typing_extensions import Self

from sightbullet.colliders import bounds, heightfield_bounds, soft_bodies
from sightbullet.colliders.body_ids import BodyIds
from sightbullet.colliders.link_collider import SURFACE_TOLERANCE, LinkCollider
from sightbullet.colliders.soft_bodies import SoftSurface
from sightbullet.engine import bodies, kinematics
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
_MAX_Z = 5  # the column of an AABB's top

_POINT_SIZE = 2e-9  # metres; a link whose AABB is no larger than this certainly has no collider
_TOUCH_DISTANCE = 0.000175  # metres; a box this close to a collider counts as touching it
_PLANE_SEARCH_RADIUS = 1e9  # metres; far enough to find an infinite plane from the origin

# The values in `known_radii` that are not the radius of a sphere.
_RADIUS_UNREAD = 0.0
_NOT_A_SPHERE = -1.0


class ColliderTable:
    """The current colliders of a set of bodies, with one row for each link that has a collider.

    The rows of a body are adjacent. If PyBullet cannot report where a body's links are, those links
    share one row, whose link index is WHOLE_BODY and whose AABB covers all space.

    Args:
        client: The PyBullet client to read from.
        ids: The bodies to read.
        verified_bodies: The bodies whose tiny links are probed to see whether they have a collider;
            None for all bodies. Other bodies may keep rows for links with no collider, which is
            harmless in an obstacle and saves a PyBullet call.

    Attributes:
        keys: (n, 2) the body id and link index of each row.
        aabbs: (n, 6) the AABB of each row.
        ray_aabbs: The same as `aabbs`, except that a horizontal plane's AABB ends at its surface.
        known_radii: (n,) the radius of each sphere, -1 for any other shape, and 0 until it is read.
    """

    def __init__(
        self, client: Client, ids: BodyIds, verified_bodies: Container[int] | None = None
    ) -> None:
        self.client = client
        self.ids = ids
        self.probe = Probe(client)
        self.oversized: list[int] = []  # the bodies with too many links for PyBullet to locate
        self.bodies_without_collider: set[int] = (
            set()
        )  # the bodies that turned out to have no collider on any link
        self._link_obbs_by_body: dict[int, Floats] = {}  # for the links after the base
        self._obb_cache: dict[LinkKey, Any] = {}
        self._soft_surfaces: dict[int, SoftSurface | None] = {}

        self.aabbs = bodies.link_aabbs(client.id, ids.base_only, repeat(-1))
        heightfield_bounds.widen_aabbs(client, ids.base_only, self.aabbs)
        self.keys = np.empty((len(self.aabbs), 2), np.int64)
        self.keys[:, 0] = ids.base_only
        self.keys[:, 1] = -1
        if ids.jointed or ids.with_hidden_links:
            self._add_link_rows()
        self.ray_aabbs = self.aabbs
        if _has_tiny_or_unbounded_aabb(self.aabbs):
            self._handle_tiny_and_unbounded_rows(verified_bodies)
        self.known_radii = np.zeros(len(self.keys))

    def subset(self, is_kept: Bools) -> Self:
        """Return a table of the rows where `is_kept` is true. It shares this table's caches."""
        (rows,) = is_kept.nonzero()
        if len(rows) == len(is_kept):
            return self
        subset = copy.copy(self)
        subset.keys = self.keys.take(rows, 0)
        subset.aabbs = self.aabbs.take(rows, 0)
        subset.ray_aabbs = self.ray_aabbs.take(rows, 0)
        subset.known_radii = self.known_radii.take(rows)
        return subset

    def _add_link_rows(self) -> None:
        """Append a row for each link of a jointed body, or one row if they cannot be located."""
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

    def _handle_tiny_and_unbounded_rows(self, verified_bodies: Container[int] | None) -> None:
        """Drop the links that have no collider, and cap the ray AABB of each horizontal plane."""
        sizes = (self.aabbs[:, 3:] - self.aabbs[:, :3]).max(1)
        is_kept = sizes > _POINT_SIZE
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
                surface = min(collider.closest_points(ORIGIN, _PLANE_SEARCH_RADIUS), default=None)
                if surface and surface.normal[2] == 1:
                    ray_aabbs[row, _MAX_Z] = surface.point[2]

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
        """Return the oriented bounding box of each of the `rows`."""
        radii = self.radii(rows)
        body_ids, links = self.keys.take(rows, 0).T
        # Only a base that is not a sphere needs its orientation read from PyBullet.
        (oriented,) = ((links == -1) & (radii == 0)).nonzero()
        orientations = np.empty((len(rows), 4))
        orientations[:] = IDENTITY
        orientations[oriented] = _base_orientations(self.client, body_ids.take(oriented).tolist())
        obbs = bounds.base_obbs(self.aabbs.take(rows, 0), orientations, radii)
        # The OBBs of the other links were computed along with their AABBs.
        for slot in (links != -1).nonzero()[0].tolist():
            body, link = body_ids.item(slot), links.item(slot)
            if link == WHOLE_BODY:
                obbs[slot] = _UNBOUNDED_OBB
            else:
                obbs[slot] = self._link_obbs_by_body[body][link]
        return obbs

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each of the `rows` that is a sphere, and 0 for any other shape.

        PyBullet stores a sphere's radius as its collision margin. Only a link whose AABB is a cube
        can be a sphere, so the margins of other links are not read.
        """
        cubes = np.empty((3, len(rows)), np.int64)
        count = _list_unread_cubes(cubes, rows, self.keys, self.aabbs, self.known_radii)
        margins = bodies.collision_margins(
            self.client.id, *cubes[1:, :count].tolist()
        )  # by body and link
        radii = np.empty(len(rows))
        _update_and_gather_radii(radii, rows, cubes[0], margins, self.aabbs, self.known_radii)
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
        return gap <= radius and collider.nearest(center, radius, gap) is not None

    def count_pieces_in_box(self, row: int, center: Vec, half: Vec) -> int:
        """Count the convex pieces or triangles of a link that touch an axis-aligned box."""
        body, link = self.keys[row].tolist()
        if body not in self._soft_surfaces:
            self._soft_surfaces[body] = soft_bodies.surface_if_soft(self.client, body)
        if surface := self._soft_surfaces[body]:
            return surface.count_triangles_in_box(center, half)
        return len(self.probe.closest_points(body, link, center, _TOUCH_DISTANCE, half))


def _read_link_bounds(client: Client, body: int, link_count: int) -> tuple[Floats, Floats] | None:
    """Return a body's current AABBs, starting with the base, and the OBBs of its other links.

    PyBullet's link AABBs lag by one step, so they are moved to where the links are now. The result
    is None if the body has too many links for PyBullet to locate.
    """
    skeleton = kinematics.skeleton_of(client, body, link_count)
    if skeleton.is_oversized:
        return None
    aabbs = bodies.link_aabbs(client.id, repeat(body), range(-1, link_count))
    margins = bodies.collision_margins(client.id, repeat(body), range(link_count))
    old_frames = kinematics.lagging_link_frames(client.id, body, link_count)
    new_frames = kinematics.link_frames(client, body, link_count, skeleton)[1:]
    # Without exact forward kinematics the new frames lag too, so allow for one step of motion.
    padding = 0.0 if skeleton.reports_all_joints else bodies.max_step_distance(client.id)
    obbs = bounds.advance_link_bounds(aabbs[1:], margins, old_frames, new_frames, padding)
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
def _list_unread_cubes(
    cubes: Ints, rows: Ints, keys: Ints, aabbs: Floats, known_radii: Floats
) -> int:
    """List the `rows` whose radius is unread and whose AABB is a cube, and return their number.

    Each column of `cubes` (3, n) receives a row, a body and a link. All the unread rows are marked
    as not being spheres, until their margins show otherwise.
    """
    count = 0
    for row in rows:
        if known_radii[row] == _RADIUS_UNREAD:
            known_radii[row] = _NOT_A_SPHERE
            box = aabb.box_at(aabbs, row)
            is_cube = aabb.is_sphere(box, aabb.half_extents(box)[0])
            # Branch-free filter: always write the column, and keep it by advancing the count.
            cubes[0, count], cubes[1, count], cubes[2, count] = row, keys[row, 0], keys[row, 1]
            count += is_cube and keys[row, 1] != WHOLE_BODY
    return count


@kernel
def _update_and_gather_radii(
    radii: Floats, rows: Ints, cube_rows: Ints, margins: Floats, aabbs: Floats, known_radii: Floats
) -> None:
    """Store the radii of the spheres among `cube_rows`, then write those of `rows` to `radii`.

    `margins` holds the collision margin of each cube row. A shape that is not a sphere gives 0.
    """
    for slot in range(len(margins)):
        if aabb.is_sphere(aabb.box_at(aabbs, cube_rows[slot]), margins[slot]):
            known_radii[cube_rows[slot]] = margins[slot]
    for slot in range(len(rows)):
        radii[slot] = max(known_radii[rows[slot]], 0.0)
