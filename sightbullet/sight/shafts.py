"""Shaft culling: the targets that are plainly in full view, and so need no samples.

A shaft is the convex hull of an eye and a target's AABB. Every line to the target lies within it.
"""

import numpy as np

from sightbullet.geometry import aabb, bvh, fields, vectors
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import Housings, can_hide, key_at
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.tables import Table
from sightbullet.geometry.vectors import Bools, Floats, Frame, Ints, Vec
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import TargetRow, Targets

# A target's AABB overlaps that of what it stands on, and by more for colliders, which the engine
# pads. So its foot is left out of the shaft: this many metres, or half of one sample's share.
_COLLIDER_FOOT, _VISUAL_FOOT = 0.005, 0.0001


def in_full_view(
    optics: Optics, snapshot: Snapshot, targets: Targets, pairs: Table[Pair], samples: int
) -> Bools:
    """For each pair, whether its shaft is all in the field, and meets no obstacle's AABB."""
    is_clear, frames = np.empty(len(pairs), bool), snapshot.eyes.frames
    _test_field(is_clear, pairs, frames, targets.aabbs, tuple(optics))
    foot = _COLLIDER_FOOT if snapshot.colliders else _VISUAL_FOOT
    shafts = pairs, frames, snapshot.housings, targets.rows, targets.aabbs, foot, samples
    for geometry in snapshot.geometries:
        keys, aabbs, is_obstacle = geometry.keys, geometry.ray_aabbs, geometry.is_obstacle
        tree = bvh.for_queries(aabbs, len(pairs), is_obstacle)
        _test_obstacles(is_clear, *shafts, keys, aabbs, is_obstacle, tree)
    return is_clear


@kernel
def _test_field(
    is_clear: Bools, pairs: Table[Pair], frames: Floats, aabbs: Floats, numbers: fields.Numbers
) -> None:
    for index in range(len(pairs)):
        frame, box = vectors.frame_at(frames, pairs[index].eye), aabb.at(aabbs, pairs[index].row)
        is_clear[index] = _holds(Optics(*numbers), frame, box)


@scalar
def _holds(optics: Optics, eye: Frame, box: AABB) -> bool:
    """Whether all of a box is in the field. If its angles are convex, the corners tell."""
    is_convex = optics.cosine >= 0 or optics.cosine < -1  # a half space at most, or all round
    if not is_convex or aabb.gap_squared(box, eye[0]) <= optics.near**2:
        return False
    for corner in range(8):
        x, y, z = box[corner & 1][0], box[corner >> 1 & 1][1], box[corner >> 2][2]
        point = vectors.to_local(eye, (x, y, z))
        depth = point[0] if optics.is_flat else vectors.norm(point)
        if not (optics.near <= depth <= optics.far and fields.contains(optics, point)):
            return False
    return True


@kernel
def _test_obstacles(
    is_clear: Bools,
    pairs: Table[Pair],
    frames: Floats,
    housings: Housings,
    targets: Table[TargetRow],
    target_aabbs: Floats,
    tallest_foot: float,
    samples: int,
    keys: Ints,
    aabbs: Floats,
    is_obstacle: Bools,
    tree: BVH,
) -> None:
    stack, rows = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(keys), np.int64)
    for index in range(len(pairs)):
        if not is_clear[index]:
            continue
        pair = pairs[index]
        eye, (low, high) = vectors.vec_at(frames, pair.eye, 0), aabb.at(target_aabbs, pair.row)
        foot = min(tallest_foot, (high[2] - low[2]) / (2 * samples))
        box = (low[0], low[1], low[2] + foot), high
        target = targets[pair.row].body, targets[pair.row].link
        for slot in range(bvh.in_box(tree, aabb.union(box, (eye, eye)), stack, rows)):
            row = rows[slot]
            counts = is_obstacle[row] and can_hide(key_at(keys, row), target, pair.eye, housings)
            if counts and _shaft_meets(eye, box, aabb.at(aabbs, row)):
                is_clear[index] = False
                break


@scalar
def _shaft_meets(eye: Vec, target: AABB, box: AABB) -> bool:
    """The shaft is the target scaled about the eye by every t from 0 to 1.

    Each face of the box bounds the t at which that overlaps it, as in the slab test.
    """
    first, last = 0.0, 1.0
    for axis in range(3):
        first, last = _narrow(first, last, target[0][axis] - eye[axis], box[1][axis] - eye[axis])
        first, last = _narrow(first, last, eye[axis] - target[1][axis], eye[axis] - box[0][axis])
    return first <= last


@scalar
def _narrow(first: float, last: float, slope: float, limit: float) -> tuple[float, float]:
    """The part of an interval of t in which t * slope <= limit."""
    if slope > 0:
        return first, min(last, limit / slope)
    if slope < 0:
        return max(first, limit / slope), last
    return (first, last) if limit >= 0 else (1.0, 0.0)
