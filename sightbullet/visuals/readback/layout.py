"""Packing the appearances of several bodies into arrays, and posing those arrays in the world."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import IDENTITY, ORIGIN, Frame, frame_at
from sightbullet.support.arrays import Floats, Ints, float_array
from sightbullet.support.compiled import kernel
from sightbullet.visuals.assets.meshes import MeshPool, TriangleMesh
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.geometry import VisualGeometry
from sightbullet.visuals.readback.appearance import Appearance, LinkVisualShape
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays
from sightbullet.visuals.unreadable import UnreadableReason


class ShapeLayout(NamedTuple):
    """The visual shapes of a set of bodies, packed into arrays, without the poses of the links."""

    body_ids: tuple[int, ...]
    # Here each shape's frame is relative to its link, and its AABB is in the shape's own frame.
    local_shapes: ShapeArrays
    pool: MeshPool
    textures: list[Texture]
    # For each shape, the index of its link in a list of frames that holds all the bases first, and
    # then the links of each body in `link_counts`.
    link_frame_indices: Ints
    # By body id, 1 + the highest index of a link that has a shape. Omits bodies with no such link.
    link_counts: dict[int, int]
    unreadable: dict[LinkKey, UnreadableReason]  # the links whose shapes could not be read, and why
    link_names: dict[int, list[str]]  # by body id, with the base's name first
    inertial_frames: list[Frame]  # each base's inertial frame, relative to its URDF frame

    def posed(self, base_frames: Floats, link_frames: Mapping[int, Floats]) -> VisualGeometry:
        """Return the shapes placed in the world, for the given poses of the bodies.

        `base_frames` (n, 7) holds the world pose of each base's inertial frame. `link_frames` maps
        a body id to the world poses (links + 1, 7) of its URDF frames, with the base first.
        """
        used_frames = [link_frames[body][1 : count + 1] for body, count in self.link_counts.items()]
        all_frames = np.concatenate([base_frames, *used_frames])
        frames, aabbs, obbs = _world_frames_and_boxes(
            self.local_shapes, self.link_frame_indices, all_frames
        )
        shapes = self.local_shapes._replace(frames=frames, aabbs=aabbs, obbs=obbs)
        return VisualGeometry(shapes, self.pool, self.textures)

    def posed_now(self, client: Client) -> VisualGeometry:
        """Return the shapes placed in the world, at the poses that the bodies have in PyBullet."""
        link_frames = {
            body: kinematics.link_frames(client, body, bodies.checked_link_count(client.id, body))
            for body in self.link_counts
        }
        return self.posed(bodies.base_pose_array(client.id, self.body_ids), link_frames)


def build_shape_layout(
    appearances: dict[int, Appearance], pool: MeshPool, mesh_roots: dict[TriangleMesh, int]
) -> ShapeLayout:
    """Pack the bodies' appearances, keyed by id, into arrays. `pool` must hold all their meshes."""
    keys: list[LinkKey] = []
    shapes: list[LinkVisualShape] = []
    offsets: list[Frame] = []
    unreadable: dict[LinkKey, UnreadableReason] = {}
    for body, appearance in appearances.items():
        for shape in appearance.shapes:
            keys.append((body, shape.link))
            shapes.append(shape)
            offsets.append(_offset_from_link(shape, appearance))
        for link, reason in appearance.unreadable.items():
            unreadable[body, link] = reason

    # A body's shapes are in order of link, so the last entry for each body is its highest link.
    link_counts = {body: link + 1 for body, link in keys if link >= 0}
    frame_keys = [(body, -1) for body in appearances]
    frame_keys += [(body, link) for body, count in link_counts.items() for link in range(count)]
    frame_indices = {key: index for index, key in enumerate(frame_keys)}

    materials = [shape.material for shape in shapes]
    textures = list(dict.fromkeys(material.texture for material in materials if material.texture))
    texture_indices = {texture: index for index, texture in enumerate([None, *textures], -1)}
    local_shapes = ShapeArrays(
        np.array(keys, np.int64).reshape(-1, 2),
        np.array([shape.kind for shape in shapes], np.int64),
        float_array((shape.size for shape in shapes), 3),
        np.array([mesh_roots[shape.mesh] if shape.mesh else NO_MESH for shape in shapes], np.int64),
        np.array([material.is_two_sided for material in materials], bool),
        float_array((material.color for material in materials), 3).clip(0, 1),
        np.array([texture_indices[material.texture] for material in materials], np.int64),
        float_array((chain(*offset) for offset in offsets), 7),
        float_array((chain(*_local_aabb(shape)) for shape in shapes), 6),
        np.empty((0, obb.COLUMN_COUNT)),  # oriented boxes are computed when the shapes are posed
    )
    return ShapeLayout(
        tuple(appearances),
        local_shapes,
        pool,
        textures,
        np.array([frame_indices[key] for key in keys], np.int64),
        link_counts,
        unreadable,
        {body: appearance.link_names for body, appearance in appearances.items()},
        [appearance.inertial_frame for appearance in appearances.values()],
    )


def _offset_from_link(shape: LinkVisualShape, appearance: Appearance) -> Frame:
    """Return a shape's pose in its link's URDF frame, or in the inertial frame for a base.

    The base differs because PyBullet reports the pose of its inertial frame.
    """
    if shape.link >= 0 or appearance.inertial_frame == (ORIGIN, IDENTITY):
        return shape.offset
    return vectors.compose(vectors.inverse_frame(appearance.inertial_frame), shape.offset)


def _local_aabb(shape: LinkVisualShape) -> aabb.AABB:
    """Return a shape's bounding box in the shape's own frame, with its scale applied."""
    if shape.mesh:
        root_box = shape.mesh.arrays.aabbs[0].tolist()
        return aabb.scaled_per_axis((tuple(root_box[:3]), tuple(root_box[3:])), shape.size)
    radius, half_length, _ = shape.size
    half_height = half_length if shape.kind == bodies.CYLINDER else half_length + radius
    return aabb.from_center(vectors.ORIGIN, (radius, radius, half_height))


@kernel
def _world_frames_and_boxes(
    local_shapes: ShapeArrays, link_frame_indices: Ints, link_frames: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the shapes' frames, axis-aligned boxes and oriented boxes in the world frame."""
    count = len(link_frame_indices)
    frames = np.empty((count, 7))
    aabbs = np.empty((count, 6))
    obbs = np.empty((count, obb.COLUMN_COUNT))
    for index in range(count):
        link_frame = frame_at(link_frames, link_frame_indices[index])
        frame = vectors.compose(link_frame, frame_at(local_shapes.frames, index))
        local_box = aabb.box_at(local_shapes.aabbs, index)
        center = vectors.to_world(frame, aabb.center(local_box))
        half_extents = aabb.half_extents(local_box)
        sphere_radius = half_extents[0] if local_shapes.kinds[index] == bodies.SPHERE else 0.0
        if sphere_radius:  # a sphere's bounding box does not grow when the sphere rotates
            world_half_extents = half_extents
        else:
            world_half_extents = aabb.rotated_half_extents(half_extents, frame[1])
        vectors.put_frame(frames, index, frame)
        aabb.put_box(aabbs, index, aabb.from_center(center, world_half_extents))
        obb.put_box(obbs, index, (center, frame[1]), half_extents, sphere_radius)
    return frames, aabbs, obbs
