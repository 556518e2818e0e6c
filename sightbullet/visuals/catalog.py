"""The visual shapes of a world, kept between calls and checked against it at each one."""

import math
from collections.abc import Mapping
from itertools import chain, repeat
from operator import eq, itemgetter
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.rays import Key
from sightbullet.geometry.vectors import Floats, Ints, frame_at, table
from sightbullet.visuals import files, meshes, reading
from sightbullet.visuals.geometry import Visuals
from sightbullet.visuals.meshes import Pool
from sightbullet.visuals.reading import Appearance, Description, Shape
from sightbullet.visuals.shapes import ROUND, Shapes

_INERTIAL = itemgetter(3, 4, 10)  # of `getDynamicsInfo`: the inertial frame, and the body's type
_LAYOUTS_KEPT = 16


class Layout(NamedTuple):
    """All that does not change as some bodies move."""

    shapes: Shapes  # whose frames are in their link's, and whose AABBs are in their own
    pool: Pool
    frame_rows: Ints  # of each shape's link, among the bases and then the `jointed` bodies' links
    jointed: dict[int, int]  # how many links each needs: up to the last with a shape
    unreadable: dict[Key, str]  # why a link's shapes are not all here
    rows: list[Any]  # these two are the engine's, for each body, to tell when it has changed
    inertials: list[Any]

    def posed(self, bases: Floats, links: Mapping[int, Floats]) -> Visuals:
        """By the bases' inertial frames (n, 7), and the URDF frames of each jointed body."""
        frames = [bases, *(links[body][1 : used + 1] for body, used in self.jointed.items())]
        posed, aabbs, obbs = _pose(self.shapes, self.frame_rows, np.concatenate(frames))
        return Visuals(self.shapes._replace(frames=posed, aabbs=aabbs, obbs=obbs), self.pool)


class Catalog:
    """Ids are reused without notice, so a body is known by everything that describes its looks."""

    def __init__(self, folders: tuple[str, ...]) -> None:
        self._folders = *folders, bodies.STOCK_FOLDER
        self._known: dict[int, tuple[Description, Appearance]] = {}
        self._layouts: dict[tuple[int, ...], Layout] = {}
        self._pool, self._roots = meshes.pooled([])

    def layout(self, client: Client, ids: tuple[int, ...]) -> Layout:
        """For some bodies that exist."""
        known = self._layouts.get(ids)
        if known and _is_current(client, ids, known):
            return known
        rows = [*bodies.many_visual_rows(client.id, ids)]
        infos = [*bodies.dynamics(client.id, ids, repeat(-1))]
        types = [info[10] for info in infos]
        for body, description in zip(ids, zip(rows, types, map(bodies.inertial_frame, infos))):
            old = self._known.get(body)
            if not old or old[0] != description or description[1] == bodies.SOFT_BODY:
                appearance = reading.appearance_of(client, body, description, self._folders)
                self._known[body] = description, appearance
        self._update_pool(bodies.all_ids(client.id).union(ids))
        layout = self._lay_out(ids, rows, [*map(_INERTIAL, infos)])
        if len(self._layouts) >= _LAYOUTS_KEPT:
            self._layouts.clear()
        if bodies.SOFT_BODY not in types:  # soft bodies change shape, so are always read again
            self._layouts[ids] = layout
        return layout

    def check_files(self) -> None:
        """Forgets the bodies whose meshes have been rewritten, or could not be read."""
        rewritten = {mesh for mesh in self._roots if mesh.file and files.has_changed(mesh.file)}
        for body, (_, look) in [*self._known.items()]:
            if look.unreadable or any(shape.mesh in rewritten for shape in look.shapes):
                del self._known[body]
                self._layouts.clear()

    def _update_pool(self, existing: set[int]) -> None:
        self._known = {body: known for body, known in self._known.items() if body in existing}
        shapes = (shape for _, look in self._known.values() for shape in look.shapes)
        used = dict.fromkeys(shape.mesh for shape in shapes if shape.mesh)
        if used.keys() != self._roots.keys():
            self._pool, self._roots = meshes.pooled([*used])
            self._layouts.clear()

    def _lay_out(self, ids: tuple[int, ...], rows: list[Any], inertials: list[Any]) -> Layout:
        looks = {body: self._known[body][1] for body in ids}
        keys = [(body, shape.link) for body, look in looks.items() for shape in look.shapes]
        every = [shape for look in looks.values() for shape in look.shapes]
        jointed = {body: link + 1 for body, link in keys if link >= 0}
        links = [(body, link) for body, count in jointed.items() for link in range(count)]
        frame_row = {key: row for row, key in enumerate([*zip(ids, repeat(-1)), *links])}
        shapes = Shapes(
            np.array(keys, np.int64).reshape(-1, 2),
            np.array([shape.kind for shape in every], np.int64),
            table((shape.size for shape in every), 3),
            np.array([self._roots[s.mesh] if s.mesh else ROUND for s in every], np.int64),
            np.array([*map(_front, every)], np.float64),
            table((chain(*shape.offset) for shape in every), 7),
            table((chain(*_own_aabb(shape)) for shape in every), 6),
            np.empty((0, obb.WIDTH)),
        )
        unreadable = {(b, link): why for b in looks for link, why in looks[b].unreadable.items()}
        frame_rows = np.array([frame_row[key] for key in keys], np.int64)
        return Layout(shapes, self._pool, frame_rows, jointed, unreadable, rows, inertials)


def _is_current(client: Client, ids: tuple[int, ...], layout: Layout) -> bool:
    inertials = map(_INERTIAL, bodies.dynamics(client.id, ids, repeat(-1)))
    rows = bodies.many_visual_rows(client.id, ids)
    return all(map(eq, rows, layout.rows)) and all(map(eq, inertials, layout.inertials))


def _front(shape: Shape) -> float:
    is_two_sided = shape.mesh and shape.mesh.is_two_sided
    return 0.0 if is_two_sided else math.copysign(1.0, math.prod(shape.size))


def _own_aabb(shape: Shape) -> aabb.AABB:
    if shape.mesh:
        box = shape.mesh.tree.aabbs[0].tolist()
        return aabb.stretched((tuple(box[:3]), tuple(box[3:])), shape.size)
    radius, half, _ = shape.size
    length = half if shape.kind == bodies.CYLINDER else half + radius
    return aabb.around(vectors.ORIGIN, (radius, radius, length))


@kernel
def _pose(shapes: Shapes, frame_rows: Ints, link_frames: Floats) -> tuple[Floats, Floats, Floats]:
    """The shapes' frames, AABBs and OBBs in the world."""
    count = len(frame_rows)
    frames, aabbs, obbs = np.empty((count, 7)), np.empty((count, 6)), np.empty((count, obb.WIDTH))
    for row in range(count):
        frame = vectors.compose(
            frame_at(link_frames, frame_rows[row]), frame_at(shapes.frames, row)
        )
        box = aabb.at(shapes.aabbs, row)
        center, half = vectors.to_world(frame, aabb.center(box)), aabb.half_extents(box)
        radius = half[0] if shapes.kinds[row] == bodies.SPHERE else 0.0
        extents = half if radius else aabb.rotated_half_extents(half, frame[1])
        vectors.put_frame(frames, row, frame)
        aabb.put(aabbs, row, aabb.around(center, extents))
        obb.put(obbs, row, (center, frame[1]), half, radius)
    return frames, aabbs, obbs
