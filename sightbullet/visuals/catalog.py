"""The visual shapes of a world, kept between calls and checked against it at each one."""

import math
import warnings
from collections.abc import Sequence
from itertools import chain, repeat
from operator import eq, itemgetter
from typing import NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import SightBulletWarning
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import WHOLE_BODY, Key
from sightbullet.geometry.vectors import Floats, Ints, frame_at, table
from sightbullet.visuals import meshes, reading
from sightbullet.visuals.reading import Appearance, Description, Shape
from sightbullet.visuals.shapes import ROUND, Shapes
from sightbullet.visuals.snapshot import Visuals

_INERTIAL = itemgetter(3, 4, 10)  # of `getDynamicsInfo`: the inertial frame, and the body's type


class _Layout(NamedTuple):
    """All that does not change as bodies move."""

    shapes: Shapes  # whose frames are in their link's, and whose AABBs are in their own
    frame_rows: Ints  # of each shape's link, among the bases and then each jointed body's links
    bases: list[int]
    jointed: dict[int, int]  # how many links each needs: up to the last with a shape
    unreadable: dict[Key, str]


class Catalog:
    """Ids are reused without notice, so a body is known by everything that describes its looks."""

    def __init__(self, warns: bool = True) -> None:
        self._warns = warns
        self._known: dict[int, tuple[Description, Appearance]] = {}
        self._warned: set[tuple[int, str]] = set()
        self._ids: Sequence[int] | None = None
        self._folders: tuple[str, ...] = ()
        self._pool, self._roots = meshes.pooled([])

    def read(self, client: Client, ids: Sequence[int], folders: tuple[str, ...]) -> Visuals:
        """The shapes of some bodies that exist, posed as they are now."""
        if folders != self._folders:
            self._folders, self._known, self._ids = folders, {}, None
        if ids != self._ids or not self._is_unchanged(client, ids):
            self._ids, rows = None, [*bodies.many_visual_rows(client.id, ids)]
            infos = [*bodies.dynamics(client.id, ids, repeat(-1))]
            types, inertials = [info[10] for info in infos], [*map(bodies.inertial_frame, infos)]
            if self._describe(client, dict(zip(ids, zip(rows, types, inertials)))) or not ids:
                self._layout = self._lay_out()
            if bodies.SOFT_BODY not in types:  # soft bodies change shape, so are always re-read
                self._ids, self._rows, self._inertials = ids, rows, [*map(_INERTIAL, infos)]
        layout = self._layout
        frames = [table(chain.from_iterable(bodies.base_poses(client.id, layout.bases)), 7)]
        for body, used in layout.jointed.items():
            links = bodies.require(client.id, body)
            frames.append(kinematics.link_frames(client, body, links)[1 : used + 1])
        posed, aabbs, obbs = _pose(layout.shapes, layout.frame_rows, np.concatenate(frames))
        shapes = layout.shapes._replace(frames=posed, aabbs=aabbs)
        return Visuals(shapes, self._pool, obbs, layout.unreadable)

    def _is_unchanged(self, client: Client, ids: Sequence[int]) -> bool:
        inertials = map(_INERTIAL, bodies.dynamics(client.id, ids, repeat(-1)))
        rows = bodies.many_visual_rows(client.id, ids)
        return all(map(eq, rows, self._rows)) and all(map(eq, inertials, self._inertials))

    def _describe(self, client: Client, descriptions: dict[int, Description]) -> bool:
        """Returns whether anything has changed."""
        known, folders = {}, (*self._folders, bodies.STOCK_FOLDER)
        for body, description in descriptions.items():
            old = self._known.get(body)
            if old and old[0] == description and description[1] != bodies.SOFT_BODY:
                known[body] = old
                continue
            appearance = reading.appearance_of(client, body, description, folders)
            known[body] = description, appearance
            if self._warns and description[1] == bodies.MULTIBODY:
                self._warn_if_unseen(client, body, appearance)
        has_changed = known.keys() != self._known.keys() or any(
            known[b] is not self._known[b] for b in known
        )
        self._known = known
        return has_changed

    def _warn_if_unseen(self, client: Client, body: int, appearance: Appearance) -> None:
        for link, why in appearance.unreadable.items():
            if not has_collider(client, (body, link)):
                if (body, why) not in self._warned:
                    self._warned.add((body, why))
                    text = f"body {body} cannot be seen in full: {why}, and no collider stands in"
                    warnings.warn(text, SightBulletWarning, stacklevel=2)
                return

    def _lay_out(self) -> _Layout:
        looks = {body: appearance for body, (_, appearance) in self._known.items()}
        bases = [body for body, look in looks.items() if look.shapes]
        linked = (body for body in bases if looks[body].shapes[-1].link >= 0)
        jointed = {body: looks[body].shapes[-1].link + 1 for body in linked}
        links = [(body, link) for body, count in jointed.items() for link in range(count)]
        frame_row = {key: row for row, key in enumerate([*zip(bases, repeat(-1)), *links])}
        keys = [(body, shape.link) for body in bases for shape in looks[body].shapes]
        every = [shape for body in bases for shape in looks[body].shapes]
        used = dict.fromkeys(shape.mesh for shape in every if shape.mesh)
        if used.keys() != self._roots.keys():
            self._pool, self._roots = meshes.pooled([*used])
        shapes = Shapes(
            np.array(keys, np.int64).reshape(-1, 2),
            np.array([shape.kind for shape in every], np.int64),
            table((shape.size for shape in every), 3),
            np.array([self._roots[s.mesh] if s.mesh else ROUND for s in every], np.int64),
            np.array([len(s.mesh.tree.triangles) if s.mesh else 0 for s in every], np.int64),
            np.array([*map(_front, every)], np.float64),
            table((chain(*shape.offset) for shape in every), 7),
            table((chain(*_own_aabb(shape)) for shape in every), 6),
        )
        unreadable = {(b, link): why for b in looks for link, why in looks[b].unreadable.items()}
        frame_rows = np.array([frame_row[key] for key in keys], np.int64)
        return _Layout(shapes, frame_rows, bases, jointed, unreadable)


def has_collider(client: Client, key: Key) -> bool:
    body, link = key
    count = min(bodies.require(client.id, body), kinematics.MAX_STATE - 1)
    links = range(-1, count) if link == WHOLE_BODY else [link]
    return any(bodies.collider_size(client.id, body, own) > bodies.EMPTY_SIZE for own in links)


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
