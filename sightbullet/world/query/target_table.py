"""The targets of a scene, each made of some parts of its geometries, or of a Point."""

from collections.abc import Iterator, Sequence

import numpy as np

from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import WHOLE_BODY, Hit, IgnoredLinks, Ray, empty_hits
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, dtype_of, empty, load
from sightbullet.world.geometry import Geometry, Parts
from sightbullet.world.selection import Selection
from sightbullet.world.state import WorldState


class TargetRow:
    column: int  # its place in the selection
    body: int  # with `link`, its key
    link: int
    first_part: int  # in the table's list of every target's parts
    parts: int
    sole_part: int  # its part if it has just one, or -1


TARGET_ROW = dtype_of(TargetRow)


class TargetTable:
    """`rows`, `aabbs` and `known_radii` have a row for each target that has any part."""

    def __init__(
        self, geometries: Sequence[Geometry], selection: Selection, state: WorldState
    ) -> None:
        self._geometries = geometries
        self._sources: list[Parts] = [*geometries, *filter(None, [selection.points])]
        columns = [(source.keys, source.aabbs, source.known_radii) for source in self._sources]
        keys, aabbs, radii = map(np.concatenate, zip(*columns)) if columns[1:] else columns[0]
        entries = _entries(keys, selection, state)
        if len(geometries) > 1:  # a body may have parts in each
            entries = entries[:, entries[1].argsort(kind="stable")].copy()
        self._parts, size = entries[0], entries.shape[1]
        rows, boxes, known = empty(size, TARGET_ROW), np.empty((size, 6)), np.empty(size)
        count = _group(rows, boxes, known, entries, keys, aabbs, radii)
        self.rows: Table[TargetRow] = rows[:count]
        self.aabbs, self.known_radii = boxes[:count], known[:count]
        self.columns: Ints = self.rows["column"].copy()

    def radii(self, rows: Ints) -> Floats:
        """The radius of each that is a single sphere, and 0 for the others."""
        radii, parts = np.zeros(len(rows)), self.rows["sole_part"].take(rows)
        for source, is_own, own_rows in self._by_source(parts):
            radii[is_own] = source.radii(own_rows)
        return radii

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        _, _, _, first, count, _ = self.rows.item(row)
        for part in self._parts[first : first + count].tolist():
            for source in self._sources:
                if 0 <= part < len(source.keys) and source.touches(part, center, radius):
                    return True
                part -= len(source.keys)
        return False

    def obbs(self, rows: Ints) -> Floats:
        """An OBB for each part in the list. Only those of the targets in `rows` are filled in."""
        is_wanted, obbs = np.zeros(len(self.rows), bool), np.empty((len(self._parts), obb.WIDTH))
        is_wanted[rows] = True
        parts = np.where(is_wanted.repeat(self.rows["parts"]), self._parts, -1)
        for source, is_own, own_rows in self._by_source(parts):
            obbs[is_own] = source.obbs_of(own_rows)
        return obbs

    def first_hits(self, rays: Table[Ray], rows: Ints, ignored: IgnoredLinks) -> Floats:
        """The distance at which each ray first meets its own target, in `rows`; inf for a miss."""
        radii = self.radii(rows)
        distances, is_other = _meet_spheres(rays, rows, self.aabbs, radii), radii == 0
        others = rays.compress(is_other)
        hits: Table[Hit] = empty_hits(len(others))
        for geometry in self._geometries:
            geometry.cast(others, hits, ignored, on_target=True)
        distances[is_other] = hits["distance"]
        return distances

    def _by_source(self, parts: Ints) -> Iterator[tuple[Parts, Bools, Ints]]:
        """Parts are numbered through all the sources in turn."""
        first = 0
        for source in self._sources:
            is_own = (first <= parts) & (parts < first + len(source.keys))
            yield source, is_own, parts[is_own] - first
            first += len(source.keys)


def _entries(keys: Ints, selection: Selection, state: WorldState) -> Ints:
    """(3, n): for each part of each target, the part, the target's column, and its key's link."""
    columns = selection.body_columns(keys)
    if selection.points:
        columns[-len(selection.points.columns) :] = selection.points.columns
    (parts,) = ((columns >= 0) & (keys[:, 1] != WHOLE_BODY)).nonzero()
    found = [_entries_for(parts, columns.take(parts), WHOLE_BODY)]
    for link, (body, index) in selection.link_keys(state):
        (parts,) = ((keys[:, 0] == body) & (keys[:, 1] == index)).nonzero()
        found.append(_entries_for(parts, selection.columns[link], index))
    return np.hstack(found) if selection.links else found[0]


def _entries_for(parts: Ints, columns: Ints | int, link: int) -> Ints:
    entries = np.empty((3, len(parts)), np.int64)
    entries[0], entries[1], entries[2] = parts, columns, link
    return entries


@kernel
def _group(
    targets: Table[TargetRow],
    aabbs: Floats,
    radii: Floats,
    entries: Ints,
    part_keys: Ints,
    part_aabbs: Floats,
    part_radii: Floats,
) -> int:
    """Makes a target of each run of entries with one column. Returns how many there are."""
    last = -1
    for entry in range(entries.shape[1]):
        part, column, box = entries[0, entry], entries[1, entry], aabb.NOWHERE
        if last >= 0 and targets[last].column == column:
            box, radii[last], targets[last].sole_part = aabb.at(aabbs, last), 0.0, -1
        else:
            last += 1
            target, radii[last] = targets[last], max(part_radii[part], 0.0)
            target.column, target.body, target.link = column, part_keys[part, 0], entries[2, entry]
            target.first_part, target.parts, target.sole_part = entry, 0, part
        targets[last].parts += 1
        aabb.put(aabbs, last, aabb.union(box, aabb.at(part_aabbs, part)))
    return last + 1


@kernel
def _meet_spheres(rays: Table[Ray], rows: Ints, aabbs: Floats, radii: Floats) -> Floats:
    """A sphere needs no cast, and a Point could not have one."""
    distances = np.empty(len(rays))
    for index in range(len(rays)):
        ray, center = rays[index], aabb.center(aabb.at(aabbs, rows[index]))
        offset = vectors.minus(load(ray.origin), center)
        enter, leave = aabb.sphere_interval(offset, load(ray.direction), radii[index])
        distances[index] = max(enter, 0.0) if max(enter, 0.0) <= leave else np.inf
    return distances
