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
    item: int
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
    doubtful, is_inside = pairs.take(borderline), ~pairs["is_borderline"]
    radii = items.radii(doubtful["item"].copy())
    is_inside[borderline] = doubtful["distance"] <= radius + radii
    for index in borderline[radii == 0].tolist():
        center = tuple(eyes[pairs["eye"][index], :3].tolist())
        is_inside[index] = items.touches(int(pairs["item"][index]), center, radius)
    return pairs.compress(is_inside)


@kernel
def _near_aabbs(pairs: Table[Pair], eyes: Floats, radius: float, aabbs: Floats, tree: BVH) -> int:
    stack, found, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(aabbs), np.int64), 0
    for eye in range(len(eyes)):
        center = vec_at(eyes, eye, 0)
        for slot in range(bvh.near_point(tree, center, radius, stack, found)):
            box = aabb.at(aabbs, found[slot])
            if aabb.gap_squared(box, center) > radius * radius:
                continue
            if count < len(pairs):
                pair = pairs[count]
                pair.eye, pair.item = eye, found[slot]
                pair.distance = norm(minus(aabb.center(box), center))
                pair.is_borderline = aabb.farthest(box, center) > radius
            count += 1
    return count
