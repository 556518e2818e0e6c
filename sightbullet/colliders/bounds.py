"""Oriented bounding boxes (OBBs) of colliders, recovered from PyBullet's AABBs.

PyBullet computes a collider's AABB by rotating the box that bounds the collider in its local frame.
Undoing that rotation gives the OBB from the live world alone, so nothing has to be cached.
"""

import numpy as np

from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.obb import COLUMN_COUNT, HALF_EXTENTS, PADDING, RADIUS
from sightbullet.geometry.vectors import (
    IDENTITY,
    Quat,
    Vec,
    cross,
    dot,
    frame_at,
    put_frame,
    quat_at,
)
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar

# An OBB cannot be recovered if its rotation matrix, with signs dropped, has a smaller determinant
# than this. That happens near 45 degrees, where many different boxes have the same AABB.
_MIN_INVERTIBLE_DETERMINANT = 1e-4
# Metres. A recovered half extent may be negative by this much through rounding error.
_NEGATIVE_EXTENT_TOLERANCE = 1e-6
# Metres. A link whose three half extents add up to no more than this may have no collider. Its
# AABB is left unpadded, since such links are later recognised by their tiny AABBs.
_NO_COLLIDER_MAX_HALF_EXTENT_SUM = 0.006
# The column at which a collider's quaternion starts, in `kinematics.lagging_link_frames`.
_COLLIDER_QUATERNION_COLUMN = 7


@scalar
def _local_half_extents(box: AABB, orientation: Quat) -> Vec:
    """Recover an oriented box's half extents from its AABB (`box`) and its orientation.

    This solves |R| h = H for h, where |R| is the rotation matrix with its signs dropped and H holds
    the AABB's half extents. If that system is singular or gives a negative extent, the result is
    the larger oriented box that encloses the AABB itself.
    """
    world_half = aabb.half_extents(box)
    x, y, z = vectors.axes(orientation)
    x, y, z = aabb.absolute(x), aabb.absolute(y), aabb.absolute(z)
    determinant = dot(x, cross(y, z))
    if abs(determinant) > _MIN_INVERTIBLE_DETERMINANT:
        half = vectors.solve(x, y, z, world_half)
        if min(half[0], min(half[1], half[2])) > -_NEGATIVE_EXTENT_TOLERANCE:
            return aabb.absolute(half)
    return dot(world_half, x), dot(world_half, y), dot(world_half, z)


@scalar
def _store_obb(obbs: Floats, row: int, box: AABB, orientation: Quat, margin: float) -> None:
    """Write a collider's OBB to `obbs[row]`, given its AABB, orientation and collision margin."""
    half = aabb.half_extents(box)
    is_sphere = aabb.is_sphere(box, margin)
    if half[0] > aabb.UNBOUNDED_SIZE:  # an infinite plane keeps its axis-aligned box
        orientation = IDENTITY
    elif not is_sphere:
        half = _local_half_extents(box, orientation)
    obb.put_box(obbs, row, (aabb.center(box), orientation), half, margin if is_sphere else 0.0)


@kernel
def base_link_obbs(aabbs: Floats, orientations: Floats, margins: Floats) -> Floats:
    """Return the OBBs of base links, whose AABBs PyBullet keeps up to date."""
    obbs = np.empty((len(aabbs), COLUMN_COUNT))
    for row in range(len(aabbs)):
        _store_obb(obbs, row, aabb.box_at(aabbs, row), quat_at(orientations, row, 0), margins[row])
    return obbs


@kernel
def update_link_bounds(
    aabbs: Floats, margins: Floats, old_frames: Floats, new_frames: Floats, padding: float
) -> Floats:
    """Move the AABBs of a body's links to the links' current poses, and return the links' OBBs.

    Args:
        aabbs: (n, 6) AABBs as PyBullet reports them, one step old. They are updated in place.
        margins: (n,) collision margins in metres.
        old_frames: (n, 11) each link's URDF frame and its collider's orientation, one step ago.
        new_frames: (n, 7) each link's current URDF frame.
        padding: Metres to add to the bounds, in case the links have moved beyond `new_frames`.
    """
    obbs = np.empty((len(aabbs), COLUMN_COUNT))
    for row in range(len(aabbs)):
        box = aabb.box_at(aabbs, row)
        _store_obb(
            obbs, row, box, quat_at(old_frames, row, _COLLIDER_QUATERNION_COLUMN), margins[row]
        )
        old_inverse = vectors.inverse_frame(frame_at(old_frames, row))
        motion = vectors.compose(frame_at(new_frames, row), old_inverse)
        center, orientation = vectors.compose(motion, frame_at(obbs, row))
        put_frame(obbs, row, (center, orientation))
        half = aabb.half_extents(box)
        if obbs[row, RADIUS] == 0:  # only a sphere's AABB keeps its size as the link turns
            # The moved OBB and the moved AABB both enclose the link. Take the tighter on each axis.
            by_obb = aabb.rotated_half_extents(vectors.vec_at(obbs, row, HALF_EXTENTS), orientation)
            by_aabb = aabb.rotated_half_extents(half, motion[1])
            half = (
                min(by_obb[0], by_aabb[0]),
                min(by_obb[1], by_aabb[1]),
                min(by_obb[2], by_aabb[2]),
            )
        has_collider = half[0] + half[1] + half[2] > _NO_COLLIDER_MAX_HALF_EXTENT_SUM
        obbs[row, PADDING] = padding if has_collider else 0.0
        aabb.put_box(aabbs, row, aabb.inflated(aabb.from_center(center, half), obbs[row, PADDING]))
    return obbs
