"""The targets of one scan, each made of some rows of one geometry, or else a Point."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.colliders.snapshot import Colliders
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY, Eyes, Lines, no_hits, segment
from sightbullet.geometry.vectors import IDENTITY, Floats, Ints, Vec
from sightbullet.visuals.snapshot import Visuals

Geometry = Colliders | Visuals
POINT = -1  # in place of a geometry's index


class Rows(NamedTuple):
    columns: Ints  # each target's place among the sight's targets
    keys: Ints  # (n, 2)
    aabbs: Floats  # (n, 6)
    parts: (
        Ints  # (n, 3): the index of its geometry, its first row there, and the row after its last
    )


class Targets:
    def __init__(self, geometries: Sequence[Geometry], groups: Sequence[Rows]) -> None:
        rows = groups[0] if len(groups) == 1 else Rows(*map(np.concatenate, zip(*groups)))
        self.columns, self.keys, self.aabbs, self._parts = rows
        self._geometries = geometries

    def margins(self, rows: Ints) -> Floats:
        """For `aabb.is_sphere`. A target of several parts gives -1."""
        margins, singles, parts = _margins(self.aabbs, self._parts, rows, len(self._geometries))
        for geometry, slots in zip(self._geometries, singles):
            if len(chosen := slots[slots >= 0]):
                margins[chosen] = geometry.margins(parts[chosen])
        return margins

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        index, first, end = self._parts[row].tolist()
        geometry = self._geometries[index]
        return any(geometry.touches(part, center, radius) for part in range(first, end))

    def obbs(self, rows: Ints) -> tuple[Floats, Ints]:
        """The OBBs of some targets' parts. Target `t` has those in the range `spans[t]`."""
        spans, found = np.zeros((len(self.keys), 2), np.int64), [np.empty((0, obb.WIDTH))]
        for index in (POINT, *range(len(self._geometries))):
            own = rows[self._parts[rows, 0] == index]
            if not len(own):
                continue
            ranges = [range(first, end) for _, first, end in self._parts[own].tolist()]
            counts = np.array([*map(len, ranges)])
            spans[own, 1] = counts.cumsum() + sum(map(len, found))
            spans[own, 0] = spans[own, 1] - counts
            if index == POINT:
                found.append(_point_obbs(self.aabbs[own]))
            else:
                parts = np.array([part for parts in ranges for part in parts])
                found.append(self._geometries[index].obbs_of(parts))
        return np.concatenate(found), spans

    def surface_distances(self, eyes: Eyes, lines: Lines, which: Ints, rows: Ints) -> Floats:
        """Where the lines `which` first meet their own targets, `rows`; inf for a miss."""
        hits, distinct = no_hits(len(lines.eye)), np.bincount(rows).nonzero()[0]
        margins = np.empty(len(self.keys))
        margins[distinct] = self.margins(distinct)
        rest = _meet_spheres(eyes, lines, which, rows, self.aabbs, margins, hits.distance)
        for geometry in self._geometries:
            geometry.trace(eyes, lines, rest, hits, on_target=True)
        return hits.distance[which]


def whole_bodies(geometry: Geometry, index: int, column_of_body: Ints) -> Rows:
    """The bodies that have rows in a geometry, and a column that is not -1."""
    return Rows(*_whole_bodies(geometry.keys, geometry.aabbs, index, column_of_body))


@kernel
def _whole_bodies(
    part_keys: Ints, part_aabbs: Floats, index: int, column_of_body: Ints
) -> tuple[Ints, Ints, Floats, Ints]:
    size, count = len(part_keys), 0
    columns, keys = np.empty(size, np.int64), np.empty((size, 2), np.int64)
    aabbs, parts = np.empty((size, 6)), np.empty((size, 3), np.int64)
    for row in range(size):
        body, box = part_keys[row, 0], aabb.at(part_aabbs, row)
        if (
            body >= len(column_of_body)
            or column_of_body[body] < 0
            or part_keys[row, 1] == WHOLE_BODY
        ):
            continue
        if count and keys[count - 1, 0] == body:
            box = aabb.union(box, aabb.at(aabbs, count - 1))
        else:
            columns[count], keys[count, 0], keys[count, 1] = column_of_body[body], body, WHOLE_BODY
            parts[count, 0], parts[count, 1] = index, row
            count += 1
        aabb.put(aabbs, count - 1, box)
        parts[count - 1, 2] = row + 1
    return columns[:count], keys[:count], aabbs[:count], parts[:count]


@kernel
def _margins(aabbs: Floats, parts: Ints, rows: Ints, geometries: int) -> tuple[Floats, Ints, Ints]:
    """The Points' margins; for each geometry, the slots that it must fill; and their parts."""
    margins, firsts = np.empty(len(rows)), np.empty(len(rows), np.int64)
    singles = np.empty((geometries, len(rows)), np.int64)
    for slot in range(len(rows)):
        index, first, end = parts[rows[slot], 0], parts[rows[slot], 1], parts[rows[slot], 2]
        margins[slot] = aabb.half_extents(aabb.at(aabbs, rows[slot]))[0] if index == POINT else -1.0
        firsts[slot] = first
        for geometry in range(geometries):
            singles[geometry, slot] = slot if geometry == index and end == first + 1 else -1
    return margins, singles, firsts


def _point_obbs(aabbs: Floats) -> Floats:
    obbs = np.zeros((len(aabbs), obb.WIDTH))
    obbs[:, :3], obbs[:, 3:7] = (aabbs[:, :3] + aabbs[:, 3:]) / 2, IDENTITY
    obbs[:, obb.HALF : obb.PADDING] = (aabbs[:, 3:4] - aabbs[:, :1]) / 2
    return obbs


@kernel
def _meet_spheres(
    eyes: Eyes, lines: Lines, which: Ints, rows: Ints, aabbs: Floats, margins: Floats, out: Floats
) -> Ints:
    """A sphere needs no ray. Returns the lines whose targets are not spheres."""
    rest, count = np.empty(len(which), np.int64), 0
    for slot in range(len(which)):
        line, box, radius = which[slot], aabb.at(aabbs, rows[slot]), margins[rows[slot]]
        if not aabb.is_sphere(box, radius):
            rest[count] = line
            count += 1
            continue
        origin, direction, _ = segment(eyes, lines, line)
        enter, leave = aabb.sphere_interval(
            vectors.minus(origin, aabb.center(box)), direction, radius
        )
        out[line] = max(enter, 0.0) if max(enter, 0.0) <= leave else np.inf
    return rest[:count]
