"""Rays against colliders.

The engine's rays are slow, so a ray is first tested against bounding boxes, and one short segment
is cast through each box that it crosses. The boxes only ever spare a cast; they never block a ray.
"""

from functools import cached_property, partial

import numpy as np

from sightbullet.colliders.casting import RUN_UP, SEGMENT, Caster, Segment
from sightbullet.colliders.solid import TOLERANCE
from sightbullet.colliders.table import ColliderTable
from sightbullet.engine.rays import EngineHit
from sightbullet.geometry import aabb, bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, can_stop, key_at, point_on, record
from sightbullet.geometry.tables import Table, filled, load, store
from sightbullet.geometry.vectors import Bools, Floats, Ints

_MANY_RAYS = 300  # for fewer, reading OBBs and casting in two rounds costs more than it spares
_USUAL_CROSSINGS = 16  # of one ray; more cost a second pass, and spare rows cost nothing
_NO_OBBS = np.empty((0, obb.WIDTH))
# A ray that ends on a surface is not blocked by it: the end is this near the hit, and no deeper.
_END_SLACK, _END_DEPTH = 0.005, 0.001


class Tracer:
    def __init__(self, table: ColliderTable, ignored: IgnoredLinks, on_target: bool) -> None:
        self._table, self._ignored, self._on_target = table, ignored, on_target

    def first_hits(self, rays: Table[Ray], hits: Table[Hit]) -> None:
        is_many = len(rays) >= _MANY_RAYS and not self._on_target
        segments = self._segments(rays, hits, is_many)
        if is_many:  # a hit in the first box that a ray crosses spares the segments behind it
            self._cast(segments.compress(segments["is_first"]), rays, hits)
            is_ahead = segments["earliest"] <= hits["distance"].take(segments["ray"])
            segments = segments.compress(is_ahead & ~segments["is_first"])
        if len(segments):
            self._cast(segments, rays, hits)

    def all_hits(self, rays: Table[Ray], hits: Table[Hit]) -> Table[Segment]:
        """As `first_hits`. It returns the segments that hit, hidden ones too."""
        segments = self._segments(rays, hits, is_many=True)
        Caster(self._table).cast(segments, None)
        _record_hits(segments, rays, hits, self._table.keys, self._on_target)
        return segments.compress(segments["fraction"] < np.inf)

    @cached_property
    def _bounds(self) -> tuple[BVH, Floats]:
        table = self._table
        return bvh.build(table.ray_aabbs), table.obbs_of(np.arange(len(table.keys)))

    def _segments(self, rays: Table[Ray], hits: Table[Hit], is_many: bool) -> Table[Segment]:
        keys, aabbs = self._table.keys, self._table.ray_aabbs
        tree, obbs = self._bounds if is_many else (bvh.for_queries(aabbs, len(rays)), _NO_OBBS)
        arguments = rays, hits, keys, aabbs, obbs, tree, self._ignored, self._on_target
        found: Table[Segment] = filled(SEGMENT, _USUAL_CROSSINGS * len(rays), _cut, *arguments)
        return found

    def _cast(self, segments: Table[Segment], rays: Table[Ray], hits: Table[Hit]) -> None:
        retry_filter = None if self._on_target else partial(self._unstopped, segments, rays)
        Caster(self._table).cast(segments, retry_filter)
        _record_hits(segments, rays, hits, self._table.keys, self._on_target)

    def _unstopped(
        self, segments: Table[Segment], rays: Table[Ray], masked: Ints, found: Table[EngineHit]
    ) -> Ints:
        """Drops the segments that have hit another obstacle, which its own will report."""
        codes = _code(found["body"], found["link"])
        is_obstacle = self._codes.take(self._codes.searchsorted(codes), mode="clip") == codes
        return masked[: _drop_stopped(masked, found, is_obstacle, segments, rays, self._ignored)]

    @cached_property
    def _codes(self) -> Ints:
        return np.sort(_code(*self._table.keys.T))


def _code(bodies: Ints, links: Ints) -> Ints:
    """One number for each key."""
    return bodies * 2**20 + links


@kernel
def _cut(
    segments: Table[Segment],
    rays: Table[Ray],
    hits: Table[Hit],
    keys: Ints,
    aabbs: Floats,
    obbs: Floats,
    tree: BVH,
    ignored: IgnoredLinks,
    on_target: bool,
) -> int:
    """A segment for each box that a ray crosses before its hit so far. `obbs` may have no rows."""
    stack, rows, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(keys), np.int64), 0
    for index in range(len(rays)):
        ray, first = rays[index], count
        start, direction, length = point_on(ray, ray.near), load(ray.direction), ray.far - ray.near
        inverse = aabb.reciprocal(direction)
        for slot in range(bvh.along_segment(tree, start, inverse, length, stack, rows)):
            row = rows[slot]
            enter, leave = aabb.segment_interval(aabb.at(aabbs, row), start, inverse, length)
            if enter > leave:
                continue
            earliest, latest = enter, leave
            if len(obbs):  # it only culls, so that a segment is the same in any batch
                tight = obb.segment_interval(obbs, row, start, direction, length, TOLERANCE)
                earliest, latest = max(enter, tight[0]), min(leave, tight[1])
            is_crossed = earliest <= latest and ray.near + earliest - RUN_UP <= hits[index].distance
            if not (is_crossed and can_stop(ray, key_at(keys, row), ignored, on_target)):
                continue
            if count < len(segments):
                cut = segments[count]
                cut.row, cut.ray, cut.earliest = row, index, ray.near + earliest - RUN_UP
                cut.near = ray.near + max(enter - RUN_UP, 0.0)
                cut.far = ray.near + min(leave + RUN_UP, length)
                cut.is_first, cut.from_eye = False, earliest <= RUN_UP
                store(cut.start, point_on(ray, cut.near))
                store(cut.end, point_on(ray, cut.far))
                first = count if cut.earliest < segments[first].earliest else first
            count += 1
        if first < count <= len(segments):
            segments[first].is_first = True
    return count


@kernel
def _drop_stopped(
    masked: Ints,
    found: Table[EngineHit],
    is_obstacle: Bools,
    segments: Table[Segment],
    rays: Table[Ray],
    ignored: IgnoredLinks,
) -> int:
    count = 0
    for index in masked:
        ray, key = rays[segments[index].ray], (found[index].body, found[index].link)
        masked[count] = index
        count += not (is_obstacle[index] and can_stop(ray, key, ignored, False))
    return count


@kernel
def _record_hits(
    segments: Table[Segment], rays: Table[Ray], hits: Table[Hit], keys: Ints, on_target: bool
) -> None:
    """A segment whose hit does not count is made a miss."""
    for cut in segments:
        if cut.fraction == np.inf:
            continue
        ray, normal = rays[cut.ray], load(cut.normal)
        distance = cut.near + cut.fraction * (cut.far - cut.near)
        left = ray.far - distance
        is_at_end = left < _END_SLACK
        is_at_end &= left * abs(vectors.dot(load(ray.direction), normal)) < _END_DEPTH
        if is_at_end and not on_target and distance > ray.near:
            cut.fraction = np.inf
        else:
            record(hits[cut.ray], distance, key_at(keys, cut.row), normal)
