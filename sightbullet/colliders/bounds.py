"""Oriented bounding boxes (OBBs) of colliders, recovered from the engine's AABBs.

The engine makes a collider's AABB by rotating the box that bounds it in its own frame. Undoing
that rotation gives the OBB from the live world alone, so there is nothing to cache.
"""

import numpy as np

from sightbullet.geometry import aabb, obb, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.obb import HALF, PADDING, RADIUS, WIDTH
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

_SINGULAR = 1e-4  # at 45 degrees, many boxes have the same AABB


@scalar
def _local_half_extents(box: AABB, orientation: Quat) -> Vec:
    """Solves |R| h = H. Where that is singular, it bounds the AABB itself."""
    world = aabb.half_extents(box)
    x, y, z = vectors.axes(orientation)
    x, y, z = aabb.absolute(x), aabb.absolute(y), aabb.absolute(z)
    determinant = dot(x, cross(y, z))
    if abs(determinant) > _SINGULAR:
        half = vectors.solve(x, y, z, world)
        if min(half[0], min(half[1], half[2])) > -1e-6:
            return aabb.absolute(half)
    return dot(world, x), dot(world, y), dot(world, z)


@scalar
def _put(obbs: Floats, row: int, box: AABB, orientation: Quat, margin: float) -> None:
    half, is_sphere = aabb.half_extents(box), aabb.is_sphere(box, margin)
    if half[0] > aabb.UNBOUNDED:
        orientation = IDENTITY
    elif not is_sphere:
        half = _local_half_extents(box, orientation)
    obb.put(obbs, row, (aabb.center(box), orientation), half, margin if is_sphere else 0.0)


@kernel
def of_bases(aabbs: Floats, orientations: Floats, margins: Floats) -> Floats:
    obbs = np.empty((len(aabbs), WIDTH))
    for row in range(len(aabbs)):
        _put(obbs, row, aabb.at(aabbs, row), quat_at(orientations, row, 0), margins[row])
    return obbs


@kernel
def of_links(aabbs: Floats, margins: Floats, then: Floats, now: Floats, padding: float) -> Floats:
    """The OBBs of a body's links as they are now. It also brings their `aabbs` up to date.

    `aabbs` are as the links were a step ago, when their URDF frames and their colliders'
    orientations were `then` (n, 11). `now` (n, 7) holds their present URDF frames.
    """
    obbs = np.empty((len(aabbs), WIDTH))
    for row in range(len(aabbs)):
        box = aabb.at(aabbs, row)
        _put(obbs, row, box, quat_at(then, row, 7), margins[row])
        motion = vectors.compose(frame_at(now, row), vectors.inverse_frame(frame_at(then, row)))
        center, orientation = vectors.compose(motion, frame_at(obbs, row))
        put_frame(obbs, row, (center, orientation))
        half = aabb.half_extents(box)
        if obbs[row, RADIUS] == 0:  # both the moved OBB and the moved AABB bound the link
            a = aabb.rotated_half_extents(vectors.vec_at(obbs, row, HALF), orientation)
            b = aabb.rotated_half_extents(half, motion[1])
            half = min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])
        obbs[row, PADDING] = padding if half[0] + half[1] + half[2] > 0.006 else 0.0
        aabb.put(aabbs, row, aabb.inflated(aabb.around(center, half), obbs[row, PADDING]))
    return obbs
