"""Grouping a scene's shapes (link colliders, visual shapes and `Point`s) into targets.

Each shape is called a part. Parts are numbered consecutively across the tables that hold them.
"""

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

# The rows of a (3, n) array of memberships, in which each column assigns one shape to one target.
_SHAPE_INDEX_ROW = 0  # the shape's index among all the scene's shapes
_TARGET_INDEX_ROW = 1  # the target's index in the sensor's list of targets
_LINK_INDEX_ROW = 2  # the target's link index, or WHOLE_BODY


class TargetRow:
    """A table row: one target, and the shapes (parts) that it is made of."""

    column: int  # the target's index in the sensor's list of targets
    body: int  # the target's body id, or -1 for a `Point`
    link: int  # the target's link index, or WHOLE_BODY
    first_part: int  # the index of the target's first shape, in the list of all targets' shapes
    parts: int  # the number of shapes in the target
    sole_part: int  # the index in the scene of the target's only shape; -1 if it has several


TARGET_ROW_DTYPE = dtype_of(TargetRow)


class TargetTable:
    """The targets of a scene, with a row for each target that has at least one shape.

    Attributes:
        rows: Each target's body and link, and where to find its shapes.
        aabbs: (n, 6) the AABB round all the shapes of each target.
        known_radii: (n,) the radius of each target known to be a single sphere, and otherwise 0.
        columns: (n,) each target's index in the sensor's list of targets.
    """

    def __init__(
        self, geometries: Sequence[Geometry], selection: Selection, state: WorldState
    ) -> None:
        self._geometries = geometries
        self._shape_tables: list[Parts] = list(geometries)
        if selection.points is not None:
            self._shape_tables.append(selection.points)
        part_keys, part_aabbs, part_radii = _concatenate_keys_aabbs_and_radii(self._shape_tables)

        memberships = _assign_shapes_to_targets(part_keys, selection, state)
        if len(geometries) > 1:  # sort, so that all the shapes of a target are adjacent
            memberships = memberships[
                :, memberships[_TARGET_INDEX_ROW].argsort(kind="stable")
            ].copy()
        self._target_parts = memberships[_SHAPE_INDEX_ROW]  # the shapes' indices, grouped by target

        capacity = memberships.shape[1]
        rows = empty(capacity, TARGET_ROW_DTYPE)
        aabbs = np.empty((capacity, 6))
        radii = np.empty(capacity)
        count = _merge_shapes_into_targets(
            rows, aabbs, radii, memberships, part_keys, part_aabbs, part_radii
        )
        self.rows: Table[TargetRow] = rows[:count]
        self.aabbs = aabbs[:count]
        self.known_radii = radii[:count]
        self.columns: Ints = self.rows["column"].copy()

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each listed target, or 0 where it is not a single sphere."""
        radii = np.zeros(len(rows))
        sole_parts = self.rows["sole_part"].take(rows)
        for table, is_in_table, table_rows in self._split_by_shape_table(sole_parts):
            radii[is_in_table] = table.radii(table_rows)
        return radii

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether any shape of a target touches a sphere."""
        _, _, _, first_part, part_count, _ = self.rows.item(row)
        for part in self._target_parts[first_part : first_part + part_count].tolist():
            table_row = part
            for table in self._shape_tables:
                if 0 <= table_row < len(table.keys) and table.touches(table_row, center, radius):
                    return True
                table_row -= len(table.keys)
        return False

    def obbs(self, rows: Ints) -> Floats:
        """Return the OBBs of the targets' shapes. Those of a target start at its `first_part`.

        Only the OBBs of the targets in `rows` are computed. The rest are left uninitialised.
        """
        is_wanted = np.zeros(len(self.rows), bool)
        is_wanted[rows] = True
        parts = np.where(is_wanted.repeat(self.rows["parts"]), self._target_parts, -1)
        obbs = np.empty((len(parts), obb.COLUMN_COUNT))
        for table, is_in_table, table_rows in self._split_by_shape_table(parts):
            obbs[is_in_table] = table.obbs_of(table_rows)
        return obbs

    def first_hits(self, rays: Table[Ray], rows: Ints, ignored: IgnoredLinks) -> Floats:
        """Return the distance at which each ray first hits its own target, or inf for a miss.

        `rows` holds the row of each ray's target. Spheres are intersected in closed form. That
        saves a cast, and works for `Point`s, which no cast can hit.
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

    def _split_by_shape_table(self, parts: Ints) -> Iterator[tuple[Parts, Bools, Ints]]:
        """Split scene-wide shape indices by the table that holds each shape. -1 is in no table.

        Yields each table, a mask of the indices that fall in it, and their rows in that table.
        """
        first_part = 0
        for table in self._shape_tables:
            is_in_table = (first_part <= parts) & (parts < first_part + len(table.keys))
            yield table, is_in_table, parts[is_in_table] - first_part
            first_part += len(table.keys)


def _concatenate_keys_aabbs_and_radii(tables: Sequence[Parts]) -> tuple[Ints, Floats, Floats]:
    """Return the keys, AABBs and known radii of several tables of shapes, joined together."""
    if len(tables) == 1:
        return tables[0].keys, tables[0].aabbs, tables[0].known_radii
    return (
        np.concatenate([table.keys for table in tables]),
        np.concatenate([table.aabbs for table in tables]),
        np.concatenate([table.known_radii for table in tables]),
    )


def _assign_shapes_to_targets(part_keys: Ints, selection: Selection, state: WorldState) -> Ints:
    """Pair each shape with its target, as (shape, target, target's link) indices (3, n).

    A shape appears twice if both its body and its link are targets.
    """
    columns = selection.member_indices_of_bodies(part_keys)
    if selection.points:  # the `Point`s come after all other shapes
        columns[-len(selection.points.columns) :] = selection.points.columns
    # Skip WHOLE_BODY keys, which are placeholders for links that PyBullet cannot locate.
    (parts,) = ((columns >= 0) & (part_keys[:, 1] != WHOLE_BODY)).nonzero()
    groups = [_stack_shape_target_link_indices(parts, columns.take(parts), WHOLE_BODY)]
    for link_target, (body, link) in selection.existing_link_members(state):
        (parts,) = ((part_keys[:, 0] == body) & (part_keys[:, 1] == link)).nonzero()
        groups.append(_stack_shape_target_link_indices(parts, selection.columns[link_target], link))
    return np.hstack(groups) if selection.links else groups[0]


def _stack_shape_target_link_indices(parts: Ints, columns: Ints | int, link: int) -> Ints:
    """Stack the indices of shapes, of their targets and of a link into one array (3, n)."""
    memberships = np.empty((3, len(parts)), np.int64)
    memberships[_SHAPE_INDEX_ROW] = parts
    memberships[_TARGET_INDEX_ROW] = columns
    memberships[_LINK_INDEX_ROW] = link
    return memberships


@kernel
def _merge_shapes_into_targets(
    targets: Table[TargetRow],
    aabbs: Floats,
    radii: Floats,
    memberships: Ints,
    part_keys: Ints,
    part_aabbs: Floats,
    part_radii: Floats,
) -> int:
    """Merge consecutive shapes of the same target into one row, and return the number of rows.

    The results are written to `targets`, `aabbs` and `radii`.
    """
    row = -1
    for index in range(memberships.shape[1]):
        part = memberships[_SHAPE_INDEX_ROW, index]
        column = memberships[_TARGET_INDEX_ROW, index]
        box = aabb.EMPTY_BOX
        if row >= 0 and targets[row].column == column:  # a further shape of the same target
            box = aabb.box_at(aabbs, row)
            radii[row] = 0.0
            targets[row].sole_part = -1
        else:
            row += 1
            radii[row] = max(part_radii[part], 0.0)
            target = targets[row]
            target.column = column
            target.body = part_keys[part, 0]
            target.link = memberships[_LINK_INDEX_ROW, index]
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
