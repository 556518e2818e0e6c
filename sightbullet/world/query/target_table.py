"""Grouping the parts of a scene (link colliders, visual shapes and `Point`s) into targets."""

from collections.abc import Iterator, Sequence

import numpy as np

from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import WHOLE_BODY, Hit, IgnoredLinks, Ray, empty_hits
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, dtype_of, empty, load_vec
from sightbullet.world.geometry import Geometry, Parts
from sightbullet.world.selection import Selection
from sightbullet.world.state import WorldState

# A membership says that one part belongs to one target. An array of memberships has these 3 rows.
_PART = 0  # the part's number, counted through all the sources of parts in turn
_COLUMN = 1  # the target's index in the selection
_LINK = 2  # the target's link index, or WHOLE_BODY


class TargetRow:
    """A table row: one target, and the parts that it is made of."""

    column: int  # the target's index in the selection
    body: int  # the target's body id, or -1 for a `Point`
    link: int  # the target's link index, or WHOLE_BODY
    first_part: int  # where the target's parts start, in the table's list of all targets' parts
    parts: int  # the number of parts in the target
    sole_part: int  # the part's number if the target has exactly one part, and otherwise -1


TARGET_ROW = dtype_of(TargetRow)


class TargetTable:
    """The targets of a scene, with a row for each target that has at least one part.

    Attributes:
        rows: The key of each target, and where to find its parts.
        aabbs: (n, 6) the AABB round all the parts of each target.
        known_radii: (n,) the radius of each target known to be a single sphere, and otherwise 0.
        columns: (n,) each target's index in the selection.
    """

    def __init__(
        self, geometries: Sequence[Geometry], selection: Selection, state: WorldState
    ) -> None:
        self._geometries = geometries
        self._part_sources: list[Parts] = list(geometries)
        if selection.points is not None:
            self._part_sources.append(selection.points)
        part_keys, part_aabbs, part_radii = _concatenate_parts(self._part_sources)

        memberships = _find_memberships(part_keys, selection, state)
        if len(geometries) > 1:  # a body may have parts in several geometries; make them adjacent
            memberships = memberships[:, memberships[_COLUMN].argsort(kind="stable")].copy()
        self._target_parts = memberships[_PART]  # the part numbers of each target in turn

        capacity = memberships.shape[1]
        rows = empty(capacity, TARGET_ROW)
        aabbs = np.empty((capacity, 6))
        radii = np.empty(capacity)
        count = _group_parts(rows, aabbs, radii, memberships, part_keys, part_aabbs, part_radii)
        self.rows: Table[TargetRow] = rows[:count]
        self.aabbs = aabbs[:count]
        self.known_radii = radii[:count]
        self.columns: Ints = self.rows["column"].copy()

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each target in `rows` that is a single sphere, and otherwise 0."""
        radii = np.zeros(len(rows))
        sole_parts = self.rows["sole_part"].take(rows)
        for source, is_from_source, source_rows in self._split_by_source(sole_parts):
            radii[is_from_source] = source.radii(source_rows)
        return radii

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether any part of a target touches a sphere."""
        _, _, _, first_part, part_count, _ = self.rows.item(row)
        for part in self._target_parts[first_part : first_part + part_count].tolist():
            source_row = part
            for source in self._part_sources:
                if 0 <= source_row < len(source.keys) and source.touches(
                    source_row, center, radius
                ):
                    return True
                source_row -= len(source.keys)
        return False

    def obbs(self, rows: Ints) -> Floats:
        """Return an array with an OBB for every part of every target, indexed by `first_part`.

        Only the OBBs of the targets in `rows` are computed. The rest are left uninitialised.
        """
        is_wanted = np.zeros(len(self.rows), bool)
        is_wanted[rows] = True
        parts = np.where(is_wanted.repeat(self.rows["parts"]), self._target_parts, -1)
        obbs = np.empty((len(parts), obb.COLUMN_COUNT))
        for source, is_from_source, source_rows in self._split_by_source(parts):
            obbs[is_from_source] = source.obbs_of(source_rows)
        return obbs

    def first_hits(self, rays: Table[Ray], rows: Ints, ignored: IgnoredLinks) -> Floats:
        """Return the distance at which each ray first hits its own target, or inf for a miss.

        `rows` holds the row of each ray's target. Spheres are intersected in closed form, which
        saves a cast and also serves `Point`s, which are in no geometry.
        """
        radii = self.radii(rows)
        distances = _intersect_spheres(rays, rows, self.aabbs, radii)
        needs_cast = radii == 0
        cast_rays = rays.compress(needs_cast)
        hits: Table[Hit] = empty_hits(len(cast_rays))
        for geometry in self._geometries:
            geometry.cast(cast_rays, hits, ignored, on_target=True)
        distances[needs_cast] = hits["distance"]
        return distances

    def _split_by_source(self, parts: Ints) -> Iterator[tuple[Parts, Bools, Ints]]:
        """Yield each source, a mask of the `parts` that come from it, and their rows in it.

        Parts are numbered through all the sources in turn. The number -1 matches no source.
        """
        first_part = 0
        for source in self._part_sources:
            is_from_source = (first_part <= parts) & (parts < first_part + len(source.keys))
            yield source, is_from_source, parts[is_from_source] - first_part
            first_part += len(source.keys)


def _concatenate_parts(sources: Sequence[Parts]) -> tuple[Ints, Floats, Floats]:
    """Return the keys, AABBs and known radii of the parts of all the sources in turn."""
    if len(sources) == 1:
        return sources[0].keys, sources[0].aabbs, sources[0].known_radii
    return (
        np.concatenate([source.keys for source in sources]),
        np.concatenate([source.aabbs for source in sources]),
        np.concatenate([source.known_radii for source in sources]),
    )


def _find_memberships(part_keys: Ints, selection: Selection, state: WorldState) -> Ints:
    """Return a (part, column, link) membership (3, n) for each part of each selected target.

    A part appears twice if both its body and its link are targets.
    """
    columns = selection.body_columns(part_keys)
    if selection.points:  # the `Point`s are the last parts
        columns[-len(selection.points.columns) :] = selection.points.columns
    # A row that stands for links that PyBullet cannot locate is not part of any target.
    (parts,) = ((columns >= 0) & (part_keys[:, 1] != WHOLE_BODY)).nonzero()
    groups = [_memberships(parts, columns.take(parts), WHOLE_BODY)]
    for link_target, (body, link) in selection.link_keys(state):
        (parts,) = ((part_keys[:, 0] == body) & (part_keys[:, 1] == link)).nonzero()
        groups.append(_memberships(parts, selection.columns[link_target], link))
    return np.hstack(groups) if selection.links else groups[0]


def _memberships(parts: Ints, columns: Ints | int, link: int) -> Ints:
    """Stack part numbers, their targets' columns and a link index into an array (3, n)."""
    memberships = np.empty((3, len(parts)), np.int64)
    memberships[_PART] = parts
    memberships[_COLUMN] = columns
    memberships[_LINK] = link
    return memberships


@kernel
def _group_parts(
    targets: Table[TargetRow],
    aabbs: Floats,
    radii: Floats,
    memberships: Ints,
    part_keys: Ints,
    part_aabbs: Floats,
    part_radii: Floats,
) -> int:
    """Make one target from each run of memberships that share a column, and return the count.

    The results are written to `targets`, `aabbs` and `radii`.
    """
    row = -1
    for index in range(memberships.shape[1]):
        part = memberships[_PART, index]
        column = memberships[_COLUMN, index]
        box = aabb.EMPTY_BOX
        if row >= 0 and targets[row].column == column:  # a further part of the same target
            box = aabb.box_at(aabbs, row)
            radii[row] = 0.0
            targets[row].sole_part = -1
        else:
            row += 1
            radii[row] = max(part_radii[part], 0.0)
            target = targets[row]
            target.column = column
            target.body = part_keys[part, 0]
            target.link = memberships[_LINK, index]
            target.first_part = index
            target.parts = 0
            target.sole_part = part
        targets[row].parts += 1
        aabb.put_box(aabbs, row, aabb.union(box, aabb.box_at(part_aabbs, part)))
    return row + 1


@kernel
def _intersect_spheres(rays: Table[Ray], rows: Ints, aabbs: Floats, radii: Floats) -> Floats:
    """Return the distance at which each ray enters a sphere: 0 from inside, and inf for a miss.

    Ray `i` is tested against the sphere of radius `radii[i]` at the centre of `aabbs[rows[i]]`.
    """
    distances = np.empty(len(rays))
    for index in range(len(rays)):
        ray = rays[index]
        center = aabb.center(aabb.box_at(aabbs, rows[index]))
        offset = vectors.minus(load_vec(ray.origin), center)
        enter, leave = aabb.sphere_interval(offset, load_vec(ray.direction), radii[index])
        distance = max(enter, 0.0)
        distances[index] = distance if distance <= leave else np.inf
    return distances
