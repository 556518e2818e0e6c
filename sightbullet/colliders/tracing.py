"""Tracing rays against colliders.

PyBullet's rays are slow, so each ray is first tested against the links' bounding boxes. PyBullet
then casts one short segment through each box that the ray crosses. A box can only rule a cast out:
a ray is never blocked unless PyBullet reports a hit.
"""

from functools import cached_property

import numpy as np

from sightbullet.colliders.casting import (
    RAY_END_MARGIN,
    RAY_SEGMENT_DTYPE,
    RaySegment,
    SegmentCaster,
)
from sightbullet.colliders.link_collider import SURFACE_TOLERANCE
from sightbullet.colliders.table import ColliderTable
from sightbullet.geometry import aabb, bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.rays import (
    Hit,
    IgnoredLinks,
    Ray,
    can_stop_ray,
    key_at,
    point_on_ray,
    record_hit,
)
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, load_vec, store_vec

# With fewer rays than this, reading the links' OBBs takes longer than the casts that they rule out.
_MIN_RAYS_FOR_OBB_CULLING = 300
# Space is allocated for this many segments per ray. If they overflow, they are computed again.
_SEGMENT_CAPACITY_PER_RAY = 16
_NO_OBBS = np.empty((0, obb.COLUMN_COUNT))

# A ray that ends on a surface is not blocked by that surface. A hit is therefore ignored if the
# ray ends within both of these distances of it.
_RAY_END_TOLERANCE_ALONG_RAY = 0.005  # metres from the hit to the ray's end, along the ray
# Metres from the hit to the ray's end, along the surface normal.
_RAY_END_TOLERANCE_ALONG_NORMAL = 0.001


class ColliderTracer:
    """Finds the hits of rays on the links of a `ColliderTable`.

    If `on_target` is true, a ray can hit only the target that it is aimed at. Otherwise it can hit
    any link except that target and those that `ignored` lists for the ray's eye.
    """

    def __init__(self, table: ColliderTable, ignored: IgnoredLinks, on_target: bool) -> None:
        self._table = table
        self._ignored = ignored
        self._on_target = on_target

    def first_hits(self, rays: Table[Ray], hits: Table[Hit]) -> None:
        """Record each ray's first hit in `hits`.

        The segments are cast in rounds from near to far, since a hit makes the segments behind it
        unnecessary. Each round takes about twice as many of a ray's segments as the one before.
        """
        traced_to = np.full(len(rays), -np.inf)
        segments_per_ray = 1
        self._cast_next_segments(rays, hits, traced_to, segments_per_ray)
        while np.count_nonzero(traced_to < np.inf):
            segments_per_ray *= 2
            self._cast_next_segments(rays, hits, traced_to, segments_per_ray)

    def all_hits(self, rays: Table[Ray], hits: Table[Hit]) -> Table[RaySegment]:
        """Record each ray's first hit, and return every segment that hits, even if occluded."""
        traced_to = np.full(len(rays), -np.inf)
        segments = self._cast_next_segments(rays, hits, traced_to, len(self._table.keys))
        return segments.compress(segments["fraction"] < np.inf)

    def _cast_next_segments(
        self, rays: Table[Ray], hits: Table[Hit], traced_to: Floats, segments_per_ray: int
    ) -> Table[RaySegment]:
        """Cast roughly the next `segments_per_ray` segments of each ray, and return the segments.

        `traced_to` holds the distance along each ray that earlier rounds have covered, and is
        updated in place. It becomes inf once a ray has no segments left.
        """
        keys, aabbs = self._table.keys, self._table.ray_aabbs
        if len(rays) >= _MIN_RAYS_FOR_OBB_CULLING and not self._on_target:
            tree, obbs = self._bvh_and_obbs
        else:
            tree = bvh.build_if_worthwhile(aabbs, len(rays))
            obbs = _NO_OBBS
        round_ends = np.empty(len(rays))
        segments: Table[RaySegment] = fill_table(
            RAY_SEGMENT_DTYPE,
            _SEGMENT_CAPACITY_PER_RAY * len(rays),
            _clip_rays_to_link_boxes,
            round_ends,
            traced_to,
            segments_per_ray,
            rays,
            hits,
            (keys, aabbs, obbs, tree),
            self._ignored,
            self._on_target,
        )
        traced_to[:] = round_ends
        if len(segments):
            SegmentCaster(self._table).cast(segments)
            _record_hits(segments, rays, hits, keys, self._on_target)
        return segments

    @cached_property
    def _bvh_and_obbs(self) -> tuple[BVH, Floats]:
        table = self._table
        return bvh.build(table.ray_aabbs), table.obbs_of(np.arange(len(table.keys)))


@kernel
def _clip_rays_to_link_boxes(
    segments: Table[RaySegment],
    round_ends: Floats,
    traced_to: Floats,
    segments_per_ray: int,
    rays: Table[Ray],
    hits: Table[Hit],
    links: tuple[Ints, Floats, Floats, BVH],
    ignored: IgnoredLinks,
    on_target: bool,
) -> int:
    """Cut out the part of each ray that lies in each link's bounding box, for PyBullet to cast.

    A box is skipped if the ray enters it before the distance `traced_to`, or behind its best hit.
    Of the rest, about `segments_per_ray` of the nearest are taken. `round_ends` receives the
    distance now covered along each ray, or inf if no boxes remain. `links` holds the links' keys,
    AABBs and OBBs (which may be empty), and their BVH.

    Returns:
        The number of segments, including any that did not fit in `segments`.
    """
    keys, aabbs, obbs, tree = links
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    rows = np.empty(len(keys), np.int64)
    entry_distances = np.empty(len(keys))
    count = 0
    for index in range(len(rays)):
        ray = rays[index]
        round_ends[index] = np.inf
        if traced_to[index] == np.inf:
            continue

        # Gather the boxes that remain to be tested at the front of `rows`.
        start = point_on_ray(ray, ray.near)
        direction = load_vec(ray.direction)
        inverse = aabb.reciprocal(direction)
        length = ray.far - ray.near
        box_count = 0
        first_entry, last_entry = np.inf, 0.0
        for slot in range(bvh.query_segment(tree, start, inverse, length, stack, rows)):
            row = rows[slot]
            enter, leave = aabb.segment_interval(aabb.box_at(aabbs, row), start, inverse, length)
            if enter <= leave and len(obbs):
                obb_enter, obb_leave = obb.segment_interval(
                    obbs, row, start, direction, length, SURFACE_TOLERANCE
                )
                enter, leave = max(enter, obb_enter), min(leave, obb_leave)
            max_useful_entry = hits[index].distance - ray.near + RAY_END_MARGIN
            is_pending = traced_to[index] < enter <= min(leave, max_useful_entry)
            if is_pending and can_stop_ray(ray, key_at(keys, row), ignored, on_target):
                rows[box_count] = row
                entry_distances[box_count] = enter
                box_count += 1
                first_entry, last_entry = min(first_entry, enter), max(last_entry, enter)

        # Pick the nearest boxes without sorting, by assuming that they are evenly spaced.
        if box_count > segments_per_ray:
            spread = last_entry - first_entry
            round_ends[index] = first_entry + spread * segments_per_ray / box_count
        for slot in range(box_count):
            is_in_round = entry_distances[slot] <= round_ends[index]
            if is_in_round and count < len(segments):
                segment = segments[count]
                segment.row = rows[slot]
                segment.ray = index
                segment.may_start_inside = entry_distances[slot] <= RAY_END_MARGIN
                _set_endpoints(segment, ray, aabb.box_at(aabbs, segment.row))
            count += is_in_round
    return count


@scalar
def _set_endpoints(segment: RaySegment, ray: Ray, box: aabb.AABB) -> None:
    """Set a segment to span the part of a ray inside a link's AABB, plus a margin at each end.

    The tighter OBB is deliberately not used. OBBs are read only for large batches of rays, and a
    ray's result must not depend on the size of its batch.
    """
    inverse = aabb.reciprocal(load_vec(ray.direction))
    enter, leave = aabb.segment_interval(box, load_vec(ray.origin), inverse, ray.far)
    segment.near = max(enter - RAY_END_MARGIN, ray.near)
    segment.far = min(leave + RAY_END_MARGIN, ray.far)
    store_vec(segment.start, point_on_ray(ray, segment.near))
    store_vec(segment.end, point_on_ray(ray, segment.far))


@kernel
def _record_hits(
    segments: Table[RaySegment], rays: Table[Ray], hits: Table[Hit], keys: Ints, on_target: bool
) -> None:
    """Merge the segments' hits into `hits`, keeping the nearest for each ray.

    If a ray merely ends on an obstacle's surface, that segment is changed to a miss.
    """
    for segment in segments:
        if segment.fraction == np.inf:
            continue
        ray = rays[segment.ray]
        normal = load_vec(segment.normal)
        distance = segment.near + segment.fraction * (segment.far - segment.near)
        overshoot = ray.far - distance
        end_depth = overshoot * abs(vectors.dot(load_vec(ray.direction), normal))
        ends_on_surface = (
            overshoot < _RAY_END_TOLERANCE_ALONG_RAY and end_depth < _RAY_END_TOLERANCE_ALONG_NORMAL
        )
        if ends_on_surface and not on_target and distance > ray.near:
            segment.fraction = np.inf
        else:
            record_hit(hits[segment.ray], distance, key_at(keys, segment.row), normal)
