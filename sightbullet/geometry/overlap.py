"""The sphere overlap, for a scan's range test and for `World.overlap_sphere`."""

from typing import Protocol

import numpy as np

from sightbullet.geometry import aabb, bvh
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.tables import Table, dtype_of, filled
from sightbullet.geometry.vectors import Floats, Ints, Vec, minus, norm, vec_at

_USUAL_ITEMS = 256  # in one sphere; more only cost a second pass


class Items(Protocol):
    """What can be tested: rows with an AABB (n, 6)."""

    aabbs: Floats

    def radii(self, rows: Ints) -> Floats:
        """The radius of each that is a sphere, and 0 for any other shape."""

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """The exact test."""


class Pair:
    eye: int  # the index of the sphere about it
    row: int  # the item's
    distance: float  # between their centres
    is_borderline: bool  # the item's AABB crosses the sphere's surface


PAIR = dtype_of(Pair)


def overlap_spheres(eyes: Floats, radius: float, items: Items) -> Table[Pair]:
    """Every item within `radius` of each eye, in order of eye. An eye's row starts with x, y, z.

    AABBs decide most pairs. Only the borderline items are asked more.
    """
    tree, guess = bvh.for_queries(items.aabbs, len(eyes)), len(items.aabbs)
    guess += (len(eyes) - 1) * min(guess, _USUAL_ITEMS)
    pairs: Table[Pair] = filled(PAIR, guess, _near_aabbs, eyes, radius, items.aabbs, tree)
    (borderline,) = pairs["is_borderline"].nonzero()
    if not len(borderline):
        return pairs
    radii = items.radii(pairs["row"].take(borderline))
    pairs = pairs[: _test_spheres(pairs, radii, radius)]
    if np.count_nonzero(radii) == len(radii):
        return pairs
    is_inside = ~pairs["is_borderline"]
    for index in pairs["is_borderline"].nonzero()[0].tolist():
        eye, row, *_ = pairs.item(index)
        is_inside[index] = items.touches(row, tuple(eyes[eye, :3].tolist()), radius)
    return pairs.compress(is_inside)


@kernel
def _near_aabbs(pairs: Table[Pair], eyes: Floats, radius: float, aabbs: Floats, tree: BVH) -> int:
    stack, found, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(aabbs), np.int64), 0
    for eye in range(len(eyes)):
        center = vec_at(eyes, eye, 0)
        near = 0
        for slot in range(bvh.in_box(tree, aabb.grown((center, center), radius), stack, found)):
            row = found[near] = found[slot]
            near += aabb.gap_squared(aabb.at(aabbs, row), center) <= radius * radius
        for slot in range(min(near, len(pairs) - count)):
            pair, box = pairs[count + slot], aabb.at(aabbs, found[slot])
            pair.eye, pair.row = eye, found[slot]
            pair.distance = norm(minus(aabb.center(box), center))
            pair.is_borderline = aabb.farthest(box, center) > radius
        count += near
    return count


@kernel
def _test_spheres(pairs: Table[Pair], radii: Floats, radius: float) -> int:
    """Settles the borderline pairs whose items have `radii`. Returns how many pairs are left."""
    count = asked = 0
    for pair in pairs:
        is_kept = True
        if pair.is_borderline:
            if radii[asked]:
                is_kept, pair.is_borderline = pair.distance <= radius + radii[asked], False
            asked += 1
        pairs[count] = pair
        count += is_kept
    return count
