"""Finding the shapes that overlap a sphere, for sight's range test and `World.overlap_sphere`."""

from typing import Protocol

import numpy as np

from sightbullet.geometry import aabb, bvh
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.vectors import Vec, minus, norm, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, dtype_of, fill_table

# This sizes the array of results. If the array turns out to be too small, the search runs again.
_EXPECTED_SHAPES_IN_RANGE_PER_EYE = 256


class BoundedShapes(Protocol):
    """A list of shapes with bounding boxes, as `overlap_spheres` needs. A row is a shape's index.

    `world.geometry.Parts` satisfies this protocol.
    """

    aabbs: Floats  # (n, 6): each shape's bounding box in the world
    known_radii: Floats  # (n,): the radius of each shape already known to be a sphere, else <= 0

    def radii(self, rows: Ints) -> Floats:
        """Return the radius of each of the indexed shapes, or 0 for one that is not a sphere."""

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        """Return whether a shape itself, and not just its bounding box, overlaps a sphere."""


class EyeShapePair:
    """A table row that pairs an eye with a shape that is within range of the eye."""

    eye: int  # the index of the eye, which is the centre of the query sphere
    row: int  # the index of the shape
    distance: float  # metres from the eye to the centre of the shape's AABB
    is_borderline: bool  # the AABB is only partly in range, so the shape needs an exact test


_EYE_SHAPE_PAIR_DTYPE = dtype_of(EyeShapePair)


def overlap_spheres(eyes: Floats, radius: float, shapes: BoundedShapes) -> Table[EyeShapePair]:
    """Return every (eye, shape) pair that is at most `radius` metres apart, sorted by eye.

    Each row of `eyes` starts with the eye's x, y and z. AABBs and known sphere radii decide most
    pairs, so the slower exact test runs only on shapes whose AABB is partly in range.
    """
    tree = bvh.build_if_worthwhile(shapes.aabbs, len(eyes))
    shape_count = len(shapes.aabbs)
    capacity = shape_count + (len(eyes) - 1) * min(shape_count, _EXPECTED_SHAPES_IN_RANGE_PER_EYE)
    pairs: Table[EyeShapePair] = fill_table(
        _EYE_SHAPE_PAIR_DTYPE,
        capacity,
        _find_candidate_pairs,
        eyes,
        radius,
        shapes.aabbs,
        shapes.known_radii,
        tree,
    )
    (borderline,) = pairs["is_borderline"].nonzero()
    if not len(borderline):
        return pairs
    is_in_range = np.ones(len(pairs), bool)
    shape_radii = shapes.radii(pairs["row"].take(borderline))
    is_in_range[borderline] = pairs["distance"].take(borderline) <= radius + shape_radii
    for index in borderline[shape_radii == 0].tolist():  # the shapes that are not spheres
        eye, row, *_ = pairs.item(index)
        is_in_range[index] = shapes.touches(row, tuple(eyes[eye, :3].tolist()), radius)
    return pairs.compress(is_in_range)


@kernel
def _find_candidate_pairs(
    pairs: Table[EyeShapePair],
    eyes: Floats,
    radius: float,
    aabbs: Floats,
    known_radii: Floats,
    tree: BVH,
) -> int:
    """Fill `pairs` with each (eye, shape) pair in which the shape's AABB is within `radius`.

    A shape that is known to be a sphere is tested exactly. Return the number of pairs found, even
    if `pairs` is too short to hold them all.
    """
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    candidates = np.empty(len(aabbs), np.int64)
    pair_count = 0
    for eye in range(len(eyes)):
        center = vec_at(eyes, eye, 0)
        range_box = aabb.inflated((center, center), radius)
        near_count = 0
        for slot in range(bvh.query_box(tree, range_box, stack, candidates)):
            row = candidates[slot]
            if aabb.distance_squared(aabb.box_at(aabbs, row), center) <= radius * radius:
                candidates[near_count] = row
                near_count += 1
        for slot in range(near_count):
            row = candidates[slot]
            box = aabb.box_at(aabbs, row)
            is_sphere = known_radii[row] > 0
            distance = norm(minus(aabb.center(box), center))
            if is_sphere and distance > radius + known_radii[row]:
                continue
            if pair_count < len(pairs):
                pair = pairs[pair_count]
                pair.eye = eye
                pair.row = row
                pair.distance = distance
                pair.is_borderline = not is_sphere and aabb.farthest_distance(box, center) > radius
            pair_count += 1
    return pair_count
