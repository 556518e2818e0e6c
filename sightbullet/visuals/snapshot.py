"""Some bodies' visual shapes as they stand now. It stays true after the world has moved on."""

import numpy as np

from sightbullet.geometry import aabb, bvh, obb, packets, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import (
    WHOLE_BODY,
    Housings,
    Key,
    Line,
    can_stop,
    key_at,
    record,
    segment,
)
from sightbullet.geometry.tables import Table
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec
from sightbullet.visuals import proximity
from sightbullet.visuals.meshes import Pool
from sightbullet.visuals.shapes import Shapes, ray_shape

_END_SLACK = 1e-4  # metres: a line that ends on a surface is not blocked by it


class Visuals:
    """It answers the same questions as `colliders.snapshot.Colliders`, with a row for each shape.

    `unreadable` says, for each key whose shapes are not all here, why not.
    """

    def __init__(
        self, shapes: Shapes, pool: Pool, obbs: Floats, unreadable: dict[Key, str]
    ) -> None:
        self.shapes, self.pool, self._obbs, self.unreadable = shapes, pool, obbs, unreadable
        self.keys = shapes.keys
        self.aabbs = self.ray_aabbs = shapes.aabbs
        self.is_obstacle = np.zeros(len(self.keys), bool)

    def rows_of(self, key: Key) -> list[int]:
        own = self.keys[:, 0] == key[0]
        if key[1] != WHOLE_BODY:
            own &= self.keys[:, 1] == key[1]
        rows: list[int] = own.nonzero()[0].tolist()
        return rows

    def obbs_of(self, rows: Ints) -> Floats:
        return self._obbs[rows]

    def radii(self, rows: Ints) -> Floats:
        return np.append(self._obbs[:, obb.RADIUS], 0.0).take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        return proximity.touches(self.shapes, self.pool, row, center, radius)

    def trace(self, lines: Table[Line], housings: Housings, on_target: bool) -> None:
        """Records the first obstacle on each line, or its first hit on its own target."""
        chosen = np.ones(len(self.keys), bool) if on_target else self.is_obstacle
        if len(lines) and chosen.any():
            tree = bvh.for_queries(self.aabbs, len(lines), chosen)
            _trace(lines, self.shapes, self.pool, tree, chosen, housings, on_target)


@kernel
def _trace(
    lines: Table[Line],
    shapes: Shapes,
    pool: Pool,
    tree: BVH,
    chosen: Bools,
    housings: Housings,
    on_target: bool,
) -> None:
    stack, rows = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(chosen), np.int64)
    aabbs, packet = shapes.aabbs, packets.START
    for index in range(len(lines)):
        packet, found = packets.candidates(lines, index, packet, tree, aabbs, chosen, stack, rows)
        line = lines[index]
        origin, direction, length = segment(line)
        inverse, length = aabb.reciprocal(direction), length if on_target else length - _END_SLACK
        for slot in range(found):
            row, limit = rows[slot], min(length, line.distance)
            enter, leave = aabb.segment_interval(aabb.at(aabbs, row), origin, inverse, limit)
            key = key_at(shapes.keys, row)
            if enter <= leave + 1e-9 and can_stop(line, key, housings, on_target):
                frame = vectors.frame_at(shapes.frames, row)
                start = vectors.to_local(frame, origin)
                aim = vectors.rotate(vectors.inverse(frame[1]), direction)
                record(line, ray_shape(shapes, pool, row, start, aim, limit, stack), key)
