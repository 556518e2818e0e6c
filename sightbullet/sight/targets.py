"""The targets of one scan, each made of some rows of one source: a geometry, or the Points."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from sightbullet.colliders.snapshot import Colliders
from sightbullet.engine.targets import Point
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.lines import (
    NO_KEY,
    WHOLE_BODY,
    Housings,
    Key,
    Line,
    clear_hit,
    lay,
    segment,
)
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.tables import Table, dtype_of, empty, filled, joined, zeros
from sightbullet.geometry.vectors import IDENTITY, Bools, Floats, Ints, Vec
from sightbullet.visuals.snapshot import Visuals

Geometry = Colliders | Visuals
_POINTS = 2  # the index of that source; the geometries are 0 and 1


class TargetRow:
    column: int  # its place among the sight's targets
    body: int  # with `link`, its key
    link: int
    source: int  # the index of what its parts are rows of
    first_part: int
    parts: int
    first_obb: int  # set by `Targets.obbs`


TARGET_ROW = dtype_of(TargetRow)


class Group(NamedTuple):
    """Some targets, and their AABBs (n, 6)."""

    rows: Table[TargetRow]
    aabbs: Floats


class Points:
    """The `Point` targets, with the `radii`, `touches` and `obbs_of` that a geometry has."""

    def __init__(self, points: Sequence[Point], columns: Sequence[int]) -> None:
        self._centers = vectors.table((point.position for point in points), 3)
        self._radii = np.array([point.radius for point in points], np.float64)
        rows = zeros(len(points), TARGET_ROW)
        rows["column"], rows["body"], rows["link"] = columns, *NO_KEY
        rows["source"], rows["first_part"], rows["parts"] = _POINTS, range(len(points)), 1
        half = self._radii[:, None]
        self.group = Group(rows, np.hstack([self._centers - half, self._centers + half]))

    def radii(self, rows: Ints) -> Floats:
        return np.append(self._radii, 0.0).take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        return bool(np.linalg.norm(self._centers[row] - center) <= radius + self._radii[row])

    def obbs_of(self, rows: Ints) -> Floats:
        obbs = np.zeros((len(rows), obb.WIDTH))
        obbs[:, :3], obbs[:, 3 : obb.HALF] = self._centers[rows], IDENTITY
        obbs[:, obb.HALF : obb.PADDING] = self._radii[rows, None]
        return obbs


class Targets:
    """`rows` and `aabbs` have a row for each target that was found near the eyes."""

    def __init__(
        self, geometries: Sequence[Geometry], groups: list[Group], points: Points | None
    ) -> None:
        self._geometries = geometries
        self._sources: dict[int, Geometry | Points] = dict(enumerate(geometries))
        if points:
            self._sources[_POINTS], groups = points, [*groups, points.group]
        self.rows, self.aabbs = groups[0]
        if len(groups) > 1:
            self.rows = joined([group.rows for group in groups])
            self.aabbs = np.concatenate([group.aabbs for group in groups])

    def radii(self, rows: Ints) -> Floats:
        """The radius of each that is a single sphere, and 0 for the others."""
        parts, found = np.empty(len(rows), np.int64), []
        for index, source in self._sources.items():
            _find_sole_parts(parts, rows, self.rows, index)
            found.append(source.radii(parts))
        return reduce(np.maximum, found)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        index, first, parts = (
            self.rows[name].item(row) for name in ("source", "first_part", "parts")
        )
        touches = self._sources[index].touches
        return any(touches(part, center, radius) for part in range(first, first + parts))

    def obbs(self, rows: Ints) -> Floats:
        """The OBBs of some targets' parts. Each of those targets is told its `first_obb`."""
        is_wanted = np.zeros(len(self.rows), bool)
        is_wanted[rows] = True
        found: list[Floats] = []
        for index, source in self._sources.items():
            before = sum(map(len, found))
            parts = filled(np.int64, 256, _list_parts, self.rows, is_wanted, index, before)
            found.append(source.obbs_of(parts))
        return np.concatenate(found)

    def find_surfaces(self, lines: Table[Line], housings: Housings) -> None:
        """Sets each line's `distance` to where it first meets its own target; inf for a miss."""
        radii = self.radii(lines["target"].copy())
        rest = filled(np.int64, len(lines), _meet_spheres, lines, self.aabbs, radii)
        if len(rest):
            others = lines.take(rest)
            for geometry in self._geometries:
                geometry.trace(others, housings, on_target=True)
            lines["distance"][rest] = others["distance"]


@scalar
def lay_to_target(
    line: Line, pairs: Table[Pair], pair: int, targets: Table[TargetRow], start: Vec, end: Vec
) -> None:
    """Starts a line from a pair's eye, which is at `start`, toward its target."""
    eye, row = pairs[pair].eye, pairs[pair].row
    lay(line, eye, start, end, (targets[row].body, targets[row].link))
    line.pair, line.target = pair, row


def whole_bodies(geometry: Geometry, index: int, column_of_body: Ints) -> Group:
    """The bodies that have rows in a geometry, and a column that is not -1."""
    size = len(geometry.keys)
    rows, aabbs = empty(size, TARGET_ROW), np.empty((size, 6))
    count = _whole_bodies(rows, aabbs, geometry.keys, geometry.aabbs, index, column_of_body)
    return Group(rows[:count], aabbs[:count])


def one_link(geometry: Geometry, index: int, parts: list[int], key: Key, column: int) -> Group:
    low, high = aabb.of_points(geometry.aabbs[parts].reshape(-1, 3))
    rows = empty(1, TARGET_ROW)
    rows[0] = column, *key, index, parts[0], len(parts), 0
    return Group(rows, np.array([low + high]))


@kernel
def _whole_bodies(
    targets: Table[TargetRow],
    aabbs: Floats,
    part_keys: Ints,
    part_aabbs: Floats,
    source: int,
    column_of_body: Ints,
) -> int:
    count = 0
    for part in range(len(part_keys)):
        body, box = part_keys[part, 0], aabb.at(part_aabbs, part)
        column = column_of_body[min(body, len(column_of_body) - 1)]
        if column < 0 or part_keys[part, 1] == WHOLE_BODY:
            continue
        if count and targets[count - 1].body == body:
            targets[count - 1].parts += 1
            aabb.put(aabbs, count - 1, aabb.union(box, aabb.at(aabbs, count - 1)))
            continue
        target = targets[count]
        target.column, target.body, target.link = column, body, WHOLE_BODY
        target.source, target.first_part, target.parts = source, part, 1
        aabb.put(aabbs, count, box)
        count += 1
    return count


@kernel
def _find_sole_parts(parts: Ints, rows: Ints, targets: Table[TargetRow], source: int) -> None:
    """For each target in `rows`, its part if it has just one and that is of this source, or -1."""
    for slot in range(len(rows)):
        target = targets[rows[slot]]
        parts[slot] = target.first_part if target.source == source and target.parts == 1 else -1


@kernel
def _list_parts(
    parts: Ints, targets: Table[TargetRow], is_wanted: Bools, source: int, before: int
) -> int:
    count = 0
    for index in range(len(targets)):
        target = targets[index]
        if is_wanted[index] and target.source == source:
            target.first_obb = before + count
            for part in range(target.first_part, target.first_part + target.parts):
                if count < len(parts):
                    parts[count] = part
                count += 1
    return count


@kernel
def _meet_spheres(rest: Ints, lines: Table[Line], aabbs: Floats, radii: Floats) -> int:
    """A sphere needs no ray. Lists in `rest` the lines whose targets are not spheres."""
    count = 0
    for index in range(len(lines)):
        line = lines[index]
        clear_hit(line)
        if not radii[index]:
            rest[count] = index
            count += 1
            continue
        origin, direction, _ = segment(line)
        offset = vectors.minus(origin, aabb.center(aabb.at(aabbs, line.target)))
        enter, leave = aabb.sphere_interval(offset, direction, radii[index])
        if max(enter, 0.0) <= leave:
            line.distance = max(enter, 0.0)
    return count
