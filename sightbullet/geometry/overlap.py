"""The sphere overlap, for a scan's range test and for `World.overlap_sphere`."""

from typing import Protocol

import numpy as np

from sightbullet.geometry import aabb, bvh
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import Eyes, is_carrier
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec, minus, norm, vec_at


class Items(Protocol):
    """What can be tested: rows with a key (n, 2) and an AABB (n, 6)."""

    keys: Ints
    aabbs: Floats

    def margins(self, rows: Ints) -> Floats:
        """For `aabb.is_sphere`."""

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """The exact test."""


def overlap_spheres(eyes: Eyes, radius: float, items: Items) -> tuple[Ints, Ints]:
    """Every (eye, item) pair within `radius`, in order of eye. An eye's carrier is left out.

    AABBs decide most pairs. Only the items whose AABBs cross a sphere's surface are asked more.
    """
    tree = bvh.build(items.aabbs, len(eyes.frames))
    eye, item, borderline = _near_aabbs(eyes, radius, items.keys, items.aabbs, tree)
    if not len(borderline):
        return eye, item
    margins = items.margins(borderline)
    inside, doubtful = _test_spheres(
        eyes.frames, radius, items.aabbs, eye, item, borderline, margins
    )
    for pair in doubtful.tolist():
        center = tuple(eyes.frames[eye[pair], :3].tolist())
        inside[pair] = items.touches(int(item[pair]), center, radius)
    return eye[inside], item[inside]


@kernel
def _near_aabbs(
    eyes: Eyes, radius: float, keys: Ints, aabbs: Floats, tree: BVH
) -> tuple[Ints, Ints, Ints]:
    """The pairs whose AABB touches the sphere, and the items that are partly outside one."""
    stack, found = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(aabbs), np.int64)
    borderline, is_listed = np.empty(len(aabbs), np.int64), np.zeros(len(aabbs), np.bool_)
    pair_eye, pair_item = np.empty(0, np.int64), np.empty(0, np.int64)
    pairs = listed = 0
    for eye in range(len(eyes.frames)):
        center = vec_at(eyes.frames, eye, 0)
        count = bvh.near_point(tree, center, radius, stack, found)
        if pairs + count > len(pair_eye):
            old_eye, old_item = pair_eye, pair_item
            pair_eye, pair_item = (
                np.empty(2 * pairs + count, np.int64),
                np.empty(2 * pairs + count, np.int64),
            )
            for pair in range(pairs):
                pair_eye[pair], pair_item[pair] = old_eye[pair], old_item[pair]
        for slot in range(count):
            item = found[slot]
            box = aabb.at(aabbs, item)
            if aabb.gap_squared(box, center) > radius * radius or is_carrier(
                eyes, eye, keys[item, 0]
            ):
                continue
            pair_eye[pairs], pair_item[pairs] = eye, item
            pairs += 1
            if not is_listed[item] and aabb.farthest(box, center) > radius:
                borderline[listed], is_listed[item] = item, True
                listed += 1
    return pair_eye[:pairs], pair_item[:pairs], borderline[:listed]


@kernel
def _test_spheres(
    frames: Floats,
    radius: float,
    aabbs: Floats,
    eye: Ints,
    item: Ints,
    borderline: Ints,
    margins: Floats,
) -> tuple[Bools, Ints]:
    """Which pairs touch, and those that need the exact test because the item is no sphere."""
    margin_of = np.empty(len(aabbs))
    for slot in range(len(borderline)):
        margin_of[borderline[slot]] = margins[slot]
    inside, doubtful, count = np.empty(len(eye), np.bool_), np.empty(len(eye), np.int64), 0
    for pair in range(len(eye)):
        center, box = vec_at(frames, eye[pair], 0), aabb.at(aabbs, item[pair])
        if aabb.farthest(box, center) <= radius:
            inside[pair] = True
        elif not aabb.is_sphere(box, margin_of[item[pair]]):
            doubtful[count] = pair
            count += 1
        else:
            inside[pair] = norm(minus(aabb.center(box), center)) <= radius + margin_of[item[pair]]
    return inside, doubtful[:count]
