"""Rays against colliders.

The engine's rays are slow, so a ray is first tested against bounding boxes, and one short segment
is cast through each box that it crosses. The boxes only ever spare a cast; they never block a ray.
"""

from functools import cached_property

import numpy as np

from sightbullet.colliders.casting import RUN_UP, SEGMENT, Caster, Segment
from sightbullet.colliders.link_collider import TOLERANCE
from sightbullet.colliders.table import ColliderTable
from sightbullet.geometry import aabb, bvh, obb, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, can_stop, key_at, point_on, record_hit
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, load, store

_MANY_RAYS = 300  # for fewer, reading OBBs costs more than it spares
_USUAL_CROSSINGS = 16  # of one ray; more cost a second pass, and spare rows cost nothing
_NO_OBBS = np.empty((0, obb.WIDTH))
# A ray that ends on a surface is not blocked by it: the end is this near the hit, and no deeper.
_END_SLACK, _END_DEPTH = 0.005, 0.001


class Tracer:
    def __init__(self, table: ColliderTable, ignored: IgnoredLinks, on_target: bool) -> None:
        self._table, self._ignored, self._on_target = table, ignored, on_target

    def first_hits(self, rays: Table[Ray], hits: Table[Hit]) -> None:
        """In rounds from near to far, since a hit spares the segments behind it."""
        done, most = np.full(len(rays), -np.inf), 1
        self._round(rays, hits, done, most)
        while np.count_nonzero(done < np.inf):
            most *= 2
            self._round(rays, hits, done, most)

    def all_hits(self, rays: Table[Ray], hits: Table[Hit]) -> Table[Segment]:
        """As `first_hits`. It returns the segments that hit, hidden ones too."""
        segments = self._round(rays, hits, np.full(len(rays), -np.inf), len(self._table.keys))
        return segments.compress(segments["fraction"] < np.inf)

    def _round(self, rays: Table[Ray], hits: Table[Hit], done: Floats, most: int) -> Table[Segment]:
        keys, aabbs, ends = self._table.keys, self._table.ray_aabbs, np.empty(len(rays))
        is_many = len(rays) >= _MANY_RAYS and not self._on_target
        tree, obbs = self._bounds if is_many else (bvh.for_queries(aabbs, len(rays)), _NO_OBBS)
        boxes = keys, aabbs, obbs, tree
        arguments = ends, done, most, rays, hits, boxes, self._ignored, self._on_target
        segments: Table[Segment] = fill_table(
            SEGMENT, _USUAL_CROSSINGS * len(rays), _cut, *arguments
        )
        done[:] = ends
        if len(segments):
            Caster(self._table).cast(segments)
            _record_hits(segments, rays, hits, keys, self._on_target)
        return segments

    @cached_property
    def _bounds(self) -> tuple[BVH, Floats]:
        table = self._table
        return bvh.build(table.ray_aabbs), table.obbs_of(np.arange(len(table.keys)))


@kernel
def _cut(
    segments: Table[Segment],
    ends: Floats,
    done: Floats,
    most: int,
    rays: Table[Ray],
    hits: Table[Hit],
    boxes: tuple[Ints, Floats, Floats, BVH],
    ignored: IgnoredLinks,
    on_target: bool,
) -> int:
    """A segment for each box that a ray enters after it is `done`, and before its hit so far.

    Of more than `most`, only about that many are taken, and `ends` says how far they go. It is
    inf for a ray that has no more. The boxes are keys, AABBs, OBBs or none, and a BVH.
    """
    keys, aabbs, obbs, tree = boxes
    stack, rows, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(keys), np.int64), 0
    entries = np.empty(len(keys))
    for index in range(len(rays)):
        ray, ends[index] = rays[index], np.inf
        if done[index] == np.inf:
            continue
        start, direction, length = point_on(ray, ray.near), load(ray.direction), ray.far - ray.near
        inverse, crossed, first, last = aabb.reciprocal(direction), 0, np.inf, 0.0
        for slot in range(bvh.along_segment(tree, start, inverse, length, stack, rows)):
            row = rows[slot]
            enter, leave = aabb.segment_interval(aabb.at(aabbs, row), start, inverse, length)
            if enter <= leave and len(obbs):
                tight = obb.segment_interval(obbs, row, start, direction, length, TOLERANCE)
                enter, leave = max(enter, tight[0]), min(leave, tight[1])
            is_due = done[index] < enter <= min(leave, hits[index].distance - ray.near + RUN_UP)
            if is_due and can_stop(ray, key_at(keys, row), ignored, on_target):
                rows[crossed], entries[crossed], crossed = row, enter, crossed + 1
                first, last = min(first, enter), max(last, enter)
        if crossed > most:
            ends[index] = first + (last - first) * most / crossed
        for slot in range(crossed):
            if entries[slot] <= ends[index] and count < len(segments):
                cut = segments[count]
                cut.row, cut.ray, cut.from_eye = rows[slot], index, entries[slot] <= RUN_UP
                _place(cut, ray, aabb.at(aabbs, cut.row))
            count += entries[slot] <= ends[index]
    return count


@scalar
def _place(cut: Segment, ray: Ray, box: aabb.AABB) -> None:
    """Sets a segment's ends. It ignores the OBB, which only large batches have, so all agree."""
    inverse = aabb.reciprocal(load(ray.direction))
    enter, leave = aabb.segment_interval(box, load(ray.origin), inverse, ray.far)
    cut.near, cut.far = max(enter - RUN_UP, ray.near), min(leave + RUN_UP, ray.far)
    store(cut.start, point_on(ray, cut.near))
    store(cut.end, point_on(ray, cut.far))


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
            record_hit(hits[cut.ray], distance, key_at(keys, cut.row), normal)
