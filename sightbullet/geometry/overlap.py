"""The sphere overlap, for a scan's range test and for `World.overlap_sphere`."""

from typing import Protocol

import numpy as np

from sightbullet.geometry import aabb, bvh
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.vectors import Vec, minus, norm, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, dtype_of, fill_table

_USUAL_ITEMS = 256  # in one sphere; more only cost a second pass


class Items(Protocol):
    """What can be tested. See `world.geometry.Parts`."""

    aabbs: Floats
    known_radii: Floats

    def radii(self, rows: Ints) -> Floats: ...

    def touches(self, row: int, center: Vec, radius: float) -> bool: ...


class Pair:
    eye: int  # the index of the sphere about it
    row: int  # the item's
    distance: float  # between their centres
    is_borderline: bool  # the item's AABB crosses the sphere's surface


PAIR = dtype_of(Pair)


def overlap_spheres(eyes: Floats, radius: float, items: Items) -> Table[Pair]:
    """Every item within `radius` of each eye, in order of eye. An eye's row starts with x, y, z.

    AABBs and known spheres decide most pairs. Only the borderline items are asked more.
    """
    tree, guess = bvh.for_queries(items.aabbs, len(eyes)), len(items.aabbs)
    guess += (len(eyes) - 1) * min(guess, _USUAL_ITEMS)
    arguments = eyes, radius, items.aabbs, items.known_radii, tree
    pairs: Table[Pair] = fill_table(PAIR, guess, _near_aabbs, *arguments)
    (borderline,) = pairs["is_borderline"].nonzero()
    if not len(borderline):
        return pairs
    is_inside, radii = np.ones(len(pairs), bool), items.radii(pairs["row"].take(borderline))
    is_inside[borderline] = pairs["distance"].take(borderline) <= radius + radii
    for index in borderline[radii == 0].tolist():
        eye, row, *_ = pairs.item(index)
        is_inside[index] = items.touches(row, tuple(eyes[eye, :3].tolist()), radius)
    return pairs.compress(is_inside)


@kernel
def _near_aabbs(
    pairs: Table[Pair], eyes: Floats, radius: float, aabbs: Floats, radii: Floats, tree: BVH
) -> int:
    stack, found, count = np.empty(bvh.STACK_SIZE, np.int64), np.empty(len(aabbs), np.int64), 0
    for eye in range(len(eyes)):
        center = vec_at(eyes, eye, 0)
        near = 0
        for slot in range(bvh.in_box(tree, aabb.inflated((center, center), radius), stack, found)):
            row = found[near] = found[slot]
            near += aabb.distance_squared(aabb.at(aabbs, row), center) <= radius * radius
        for slot in range(near):
            row = found[slot]
            box, is_sphere = aabb.at(aabbs, row), radii[row] > 0
            distance = norm(minus(aabb.center(box), center))
            if is_sphere and distance > radius + radii[row]:
                continue
            if count < len(pairs):
                pair = pairs[count]
                pair.eye, pair.row, pair.distance = eye, row, distance
                pair.is_borderline = not is_sphere and aabb.farthest(box, center) > radius
            count += 1
    return count
