"""Some bodies' appearances as arrays, ready to be posed."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, frame_at
from sightbullet.support.arrays import Floats, Ints, float_array
from sightbullet.support.compiled import kernel
from sightbullet.visuals.assets.meshes import Mesh, MeshPool
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.geometry import Visuals
from sightbullet.visuals.readback.appearance import Appearance, Shape
from sightbullet.visuals.shapes import ROUND, Shapes
from sightbullet.visuals.unreadable import Unreadable


class Layout(NamedTuple):
    """All that does not change as the bodies move."""

    ids: tuple[int, ...]
    shapes: Shapes  # whose frames are in their link's, and whose AABBs are in their own
    pool: MeshPool
    textures: list[Texture]
    frame_rows: Ints  # of each shape's link, among the bases and then the `jointed` bodies' links
    jointed: dict[int, int]  # how many links each needs: up to the last with a shape
    unreadable: dict[LinkKey, Unreadable]
    link_names: dict[int, list[str]]
    inertials: list[Frame]  # of the bases
    texture_fault: str  # why some body lacks the renderer's textures, if any does

    def posed(self, bases: Floats, links: Mapping[int, Floats]) -> Visuals:
        """By the bases' inertial frames (n, 7), and the URDF frames of each jointed body."""
        frames = [bases, *(links[body][1 : used + 1] for body, used in self.jointed.items())]
        posed, aabbs, obbs = _pose(self.shapes, self.frame_rows, np.concatenate(frames))
        return Visuals(
            self.shapes._replace(frames=posed, aabbs=aabbs, obbs=obbs), self.pool, self.textures
        )

    def posed_now(self, client: Client) -> Visuals:
        links = {
            body: kinematics.link_frames(client, body, bodies.require(client.id, body))
            for body in self.jointed
        }
        return self.posed(bodies.base_table(client.id, self.ids), links)


def lay_out(looks: dict[int, Appearance], pool: MeshPool, roots: dict[Mesh, int]) -> Layout:
    keys = [(body, shape.link) for body, look in looks.items() for shape in look.shapes]
    every = [shape for look in looks.values() for shape in look.shapes]
    offsets = (_offset(shape, look) for look in looks.values() for shape in look.shapes)
    jointed = {body: link + 1 for body, link in keys if link >= 0}
    links = [(body, link) for body, count in jointed.items() for link in range(count)]
    frame_row = {key: row for row, key in enumerate([*zip(looks, repeat(-1)), *links])}
    textures = [*{texture: None for shape in every if (texture := shape.paint.texture)}]
    slots = {texture: slot for slot, texture in enumerate([None, *textures], -1)}
    shapes = Shapes(
        np.array(keys, np.int64).reshape(-1, 2),
        np.array([shape.kind for shape in every], np.int64),
        float_array((shape.size for shape in every), 3),
        np.array([roots[shape.mesh] if shape.mesh else ROUND for shape in every], np.int64),
        np.array([shape.paint.is_two_sided for shape in every], bool),
        float_array((shape.paint.color for shape in every), 3).clip(0, 1),
        np.array([slots[shape.paint.texture] for shape in every], np.int64),
        float_array((chain(*offset) for offset in offsets), 7),
        float_array((chain(*_own_aabb(shape)) for shape in every), 6),
        np.empty((0, obb.WIDTH)),
    )
    unreadable = {(b, link): why for b in looks for link, why in looks[b].unreadable.items()}
    frame_rows = np.array([frame_row[key] for key in keys], np.int64)
    names = {body: look.link_names for body, look in looks.items()}
    causes = [
        *(shape.cause for shape in unreadable.values()),
        *(look.texture_fault for look in looks.values()),
    ]
    texture_fault = next(filter(None, causes), "")
    inertials = [look.inertial for look in looks.values()]
    return Layout(
        tuple(looks),
        shapes,
        pool,
        textures,
        frame_rows,
        jointed,
        unreadable,
        names,
        inertials,
        texture_fault,
    )


def _offset(shape: Shape, look: Appearance) -> Frame:
    """The engine gives a base's pose as that of its inertial frame."""
    if shape.link >= 0 or look.inertial == (ORIGIN, IDENTITY):
        return shape.offset
    return vectors.compose(vectors.inverse_frame(look.inertial), shape.offset)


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
