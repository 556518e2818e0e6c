"""Casting PyBullet rays at one link each, with the checks that make the results reliable.

A hit is always trusted. A miss is trusted only if rays can reach the link at all, because a
collision filter or a stale broadphase hides a link from every ray. For such a link, closest-point
queries step along the ray instead (see `LinkCollider.first_hit_on_segment`).
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from sightbullet.colliders import heightfield_bounds, heightfield_rays, soft_bodies
from sightbullet.colliders.body_ids import classify_bodies
from sightbullet.colliders.link_collider import SURFACE_TOLERANCE, ClosestPoint, LinkCollider
from sightbullet.colliders.table import ColliderTable
from sightbullet.engine import bodies, rays
from sightbullet.engine.rays import EngineHit
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.rays import WHOLE_BODY
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, VecField, dtype_of, load_vec, store_vec, zeros

# Metres by which a cast extends past a collider at each end. PyBullet misses a collider if the ray
# starts inside it.
RAY_END_MARGIN = 0.01
# Metres. A test ray starts at most this far above a link's centre, as a plane's AABB is infinite.
_MAX_TEST_RAY_HEIGHT = 1e4
# Test rays are cast past at most this many of a soft body's nodes, which bounds their cost.
_MAX_TESTED_SOFT_BODY_NODES = 16
# Metres. A test ray passes about this far from its soft-body node, to cross a triangle beside it.
_TEST_RAY_OFFSET_FROM_NODE = 1e-4
# The directions of the test rays at a soft body's node. No flat surface is parallel to all three.
_TEST_RAY_DIRECTIONS = np.array([(1, 0.3, 0.2), (0.2, 1, -0.3), (-0.3, 0.2, 1)])


class RaySegment:
    """A table row: the part of a ray that crosses one link's AABB, for PyBullet to cast."""

    start: VecField
    end: VecField
    row: int  # the link's row in the `ColliderTable`
    fraction: float  # where the segment first hits the link, from 0 to 1; inf for a miss
    normal: VecField  # the link's surface normal at the hit
    may_start_inside: bool  # true if the ray's own start is so near that it may be in the link
    near: float  # the distance along the ray to `start`
    far: float  # the distance along the ray to `end`
    ray: int  # the index of the ray that the segment was cut from


RAY_SEGMENT_DTYPE = dtype_of(RaySegment)


class SegmentCaster:
    """Casts ray segments with PyBullet. It caches checks, so the world must not move meanwhile."""

    def __init__(self, colliders: ColliderTable) -> None:
        self._colliders = colliders
        self._client = colliders.client
        # Maps (link's row, segment's start) to their contact point, or to None if they are apart.
        self._start_contacts: dict[tuple[int, Vec], ClosestPoint | None] = {}

    def cast(self, segments: Table[RaySegment]) -> None:
        """Cast each segment at the link in its `row`, and set its `fraction` and `normal`."""
        candidates = segments["may_start_inside"].nonzero()[0].tolist()
        inside = [index for index in candidates if self._starts_inside(segments, index)]

        rows = segments["row"]
        needs_cast = np.ones(len(segments), bool)
        distinct_rows = list(set(rows.tolist()))
        for row, (body, link) in zip(distinct_rows, self._colliders.keys[distinct_rows].tolist()):
            box = self._colliders.aabbs[row]
            if link == -1 and heightfield_bounds.is_heightfield(self._client, body, box):
                self._cast_on_heightfield(segments, row)
                needs_cast &= rows != row
        self._find_link_hits(segments, needs_cast.nonzero()[0])

        is_miss = segments["fraction"] == math.inf
        hit_rows = set(rows[~is_miss].tolist())
        for row in set(rows[is_miss].tolist()):
            if not self._can_trust_misses(row, row in hit_rows):
                self._retest_misses_by_closest_points(segments, row)
        if inside:
            segments["fraction"][inside] = 0.0

    def _find_link_hits(self, segments: Table[RaySegment], pending: Ints) -> None:
        """Find where each segment listed in `pending` hits the link that it was cut for.

        The nearest hit is tried first. If that is on another link, all the segment's hits are
        listed one by one, since restarting the ray just past the other link could skip a wall.
        """
        hit_number = rays.NEAREST_HIT  # followed by 0, 1, 2 and so on
        while len(pending):
            hits = self._pybullet_hits(segments.take(pending), hit_number)
            is_nearest = hit_number == rays.NEAREST_HIT
            unfinished = _record_hits_and_count_unfinished(
                segments, pending, hits, self._colliders.keys, is_nearest
            )
            pending = pending[:unfinished]
            hit_number += 1

    def _pybullet_hits(self, segments: Table[RaySegment], hit_number: int) -> Table[EngineHit]:
        """Return one hit per segment, on any link. `hit_number` picks which of its hits."""
        starts, ends = segments["start"], segments["end"]
        hits = rays.cast(self._client.id, starts, ends, hit_number)
        if self._colliders.ids.with_hidden_links:
            self._fill_in_missing_body_ids(hits, starts, ends)
        return hits

    def _fill_in_missing_body_ids(
        self, hits: Table[EngineHit], starts: Floats, ends: Floats
    ) -> None:
        """Give a body id to each hit that PyBullet reports without one.

        Such a hit is on a link in maximal coordinates. It is assigned to the body with the nearest
        base, among the bodies that have such links.
        """
        (without_id,) = ((hits["body"] < 0) & (hits["fraction"] < 1)).nonzero()
        if len(without_id):
            owners = classify_bodies(self._client).with_hidden_links
            poses = bodies.base_poses(self._client.id, owners)
            base_positions = np.array([position for position, _ in poses])
            hit_points = (starts + (ends - starts) * hits["fraction"][:, None])[without_id]
            nearest = np.linalg.norm(hit_points[:, None] - base_positions, axis=2).argmin(1)
            hits["body"][without_id] = np.take(owners, nearest)

    def _hits_on_link(self, row: int, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """Cast rays at one link, and return the hit fractions (inf for a miss) and normals."""
        segments: Table[RaySegment] = zeros(len(starts), RAY_SEGMENT_DTYPE)
        segments["start"], segments["end"] = starts, ends
        segments["row"] = row
        self._find_link_hits(segments, np.arange(len(segments)))
        return segments["fraction"], segments["normal"]

    def _cast_on_heightfield(self, segments: Table[RaySegment], row: int) -> None:
        """Fill in the hits of the segments that belong to the heightfield in `row`."""
        on_heightfield = segments["row"] == row
        fractions, normals = heightfield_rays.cast_in_pieces(
            self._colliders.link_collider(row),
            segments["start"][on_heightfield],
            segments["end"][on_heightfield],
            partial(self._hits_on_link, row),
        )
        segments["fraction"][on_heightfield] = fractions
        segments["normal"][on_heightfield] = normals

    def _starts_inside(self, segments: Table[RaySegment], index: int) -> bool:
        """Return whether a segment starts inside its link.

        A start on the link's surface does not count as inside, and is moved to just outside.
        """
        row = segments["row"].item(index)
        start = tuple(segments["start"][index].tolist())
        if (row, start) not in self._start_contacts:
            touching = self._colliders.link_collider(row).closest_points(start, 0.0)
            self._start_contacts[row, start] = min(touching, default=None)
        contact = self._start_contacts[row, start]
        if contact is None:
            return False
        if contact.distance >= -SURFACE_TOLERANCE:
            outside = vectors.add_scaled(contact.point, contact.normal, SURFACE_TOLERANCE)
            segments["start"][index] = outside
        return contact.distance < -SURFACE_TOLERANCE

    def _retest_misses_by_closest_points(self, segments: Table[RaySegment], row: int) -> None:
        """Retest the segments that missed the link in `row`, with closest-point queries."""
        collider = self._colliders.link_collider(row)
        missed_link = (segments["fraction"] == math.inf) & (segments["row"] == row)
        for index in missed_link.nonzero()[0].tolist():
            segment = segments[index]
            start, end = tuple(segment.start.tolist()), tuple(segment.end.tolist())
            if hit := collider.first_hit_on_segment(start, end):
                segment.fraction = hit.distance / math.dist(start, end)
                store_vec(segment.normal, hit.normal)

    def _can_trust_misses(self, row: int, was_hit: bool) -> bool:
        """Return whether rays that missed a link need no retest with closest-point queries.

        `was_hit` says that another segment hit the link, which proves that no filter hides it.
        """
        collider = self._colliders.link_collider(row)
        if collider.link == WHOLE_BODY:
            # Closest-point queries cannot find links in maximal coordinates, so accept the miss.
            return collider.body in self._colliders.ids.with_hidden_links
        is_up_to_date = _is_broadphase_up_to_date(self._client.id, collider)
        if is_up_to_date and (was_hit or self._passes_collision_filter(row, collider)):
            return True
        if not soft_bodies.is_soft(self._client.id, collider.body):
            return False
        # Closest-point queries cannot find a soft body either, so a miss cannot be retested.
        if was_hit or self._can_rays_hit_soft_body(row, collider.body):
            return True
        raise soft_bodies.soft_body_before_first_step_error(collider.body)

    def _can_rays_hit_soft_body(self, row: int, soft_body: int) -> bool:
        """Return whether any short test ray hits a soft body near a sample of its nodes."""
        nodes = bodies.soft_body_nodes(self._client.id, soft_body)
        sampled_nodes = nodes[:: len(nodes) // _MAX_TESTED_SOFT_BODY_NODES + 1]
        # Shift each ray sideways, so that it passes beside its node rather than through it.
        shifts = _TEST_RAY_OFFSET_FROM_NODE * np.roll(_TEST_RAY_DIRECTIONS, 1, 0)
        midpoints = (sampled_nodes[:, None] + shifts).reshape(-1, 3)
        half_rays = RAY_END_MARGIN * np.resize(_TEST_RAY_DIRECTIONS, midpoints.shape)
        fractions, _ = self._hits_on_link(row, midpoints + half_rays, midpoints - half_rays)
        return bool((fractions < math.inf).any())

    def _passes_collision_filter(self, row: int, collider: LinkCollider) -> bool:
        """Return whether a link's filter lets rays hit it. Only casting test rays can tell."""
        for start, end in _rays_that_should_hit(collider):
            fractions, _ = self._hits_on_link(row, np.array([start]), np.array([end]))
            if fractions[0] < math.inf:
                return True
        return False


@kernel
def _record_hits_and_count_unfinished(
    segments: Table[RaySegment], pending: Ints, hits: Table[EngineHit], keys: Ints, is_nearest: bool
) -> int:
    """Record one PyBullet hit for each pending segment, and return how many are still unfinished.

    The indices of the unfinished segments are moved to the front of `pending`. A segment is
    finished once it has no more hits, or if its nearest hit is on the link it was cut for.
    """
    unfinished = 0
    for slot in range(len(hits)):
        segment = segments[pending[slot]]
        hit = hits[slot]
        body, link = keys[segment.row, 0], keys[segment.row, 1]
        is_own_link = hit.body == body and (link == WHOLE_BODY or hit.link == link)
        if is_nearest:
            segment.fraction = np.inf
        if is_own_link and hit.fraction < segment.fraction:
            segment.fraction = hit.fraction
            store_vec(segment.normal, load_vec(hit.normal))
        if hit.fraction < 1 and not (is_own_link and is_nearest):
            pending[unfinished] = pending[slot]
            unfinished += 1
    return unfinished


def _is_broadphase_up_to_date(client_id: int, collider: LinkCollider) -> bool:
    """Return whether a link's AABB in the broadphase encloses the link's current AABB."""
    low, high = aabb.inflated(collider.box, -SURFACE_TOLERANCE)
    # With its corners swapped, a query box overlaps only the AABBs that enclose the whole box.
    return (collider.body, collider.link) in bodies.query_broadphase(client_id, (high, low))


def _rays_that_should_hit(collider: LinkCollider) -> Iterator[tuple[Vec, Vec]]:
    """Yield the (start, end) of rays that ought to hit a link, the cheapest to compute first.

    The first ray goes straight down through the centre of the link's AABB. The second crosses the
    surface at the point closest to the first ray's start.
    """
    x, y, z = aabb.center(collider.box)
    _, (_, _, box_top) = collider.box
    top = min(box_top, z + _MAX_TEST_RAY_HEIGHT) + RAY_END_MARGIN
    yield (x, y, top), (x, y, 2 * z - top)
    if surface := collider.nearest_point((x, y, top), collider.aabb_diagonal + RAY_END_MARGIN):
        outside = vectors.add_scaled(surface.point, surface.normal, RAY_END_MARGIN)
        inside = vectors.add_scaled(surface.point, surface.normal, -RAY_END_MARGIN)
        yield outside, inside
