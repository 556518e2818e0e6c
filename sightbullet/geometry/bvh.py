"""A bounding volume hierarchy over AABBs, split by the binned surface area heuristic (SAH)."""

import numpy as np

from sightbullet.geometry import aabb
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar

STACK_SIZE = 128  # for a traversal; more than the tree's depth
_SAH_DEPTH = 64  # deeper nodes are simply halved, which bounds the depth
_BINS = 12
_SCENE_LEAF_SIZE = 12  # a tree that serves one scan is built coarsely
_FEW = 64  # fewer queries or items do not repay building a tree

# The nodes' AABBs, their spans, and the order of the items. Node 0 is the root. A span is
# (first, count, child): the node holds the items `order[first : first + count]`, and its children
# are the nodes `child` and `child + 1`. A leaf's child is 0.
FIRST, COUNT, CHILD = range(3)
BVH = tuple[Floats, Ints, Ints]

_NO_TREE: BVH = np.empty((0, 6)), np.empty((0, 3), np.int64), np.empty(0, np.int64)


def build(aabbs: Floats, leaf_size: int = _SCENE_LEAF_SIZE) -> BVH:
    order = np.arange(len(aabbs))
    return *_build(aabbs, order, leaf_size), order


def for_queries(aabbs: Floats, queries: int) -> BVH:
    """As `build`, but for few queries or items there is no tree, and a search finds every item."""
    return _NO_TREE if min(queries, len(aabbs)) < _FEW else build(aabbs)


@kernel
def _build(items: Floats, order: Ints, leaf_size: int) -> tuple[Floats, Ints]:
    count, capacity = len(order), 2 * len(order) + 1
    aabbs, spans = np.empty((capacity, 6)), np.empty((capacity, 3), np.int64)
    depths = np.empty(capacity, np.int64)
    bins = np.empty((_BINS, 8))
    spans[0, FIRST], spans[0, COUNT], depths[0] = 0, count, 0
    node, nodes = 0, 1
    while node < nodes:
        first, end = spans[node, FIRST], spans[node, FIRST] + spans[node, COUNT]
        box = centers = aabb.NOWHERE
        for slot in range(first, end):
            item_box = aabb.at(items, order[slot])
            center = aabb.center(item_box)
            box, centers = aabb.union(box, item_box), aabb.union(centers, (center, center))
        aabb.put(aabbs, node, box)
        spans[node, CHILD] = 0
        if end - first > leaf_size:
            middle = _partition(items, order, first, end, centers, bins)
            if middle == first or middle == end or depths[node] >= _SAH_DEPTH:
                middle = (first + end) // 2
            spans[node, CHILD] = nodes
            spans[nodes, FIRST], spans[nodes, COUNT] = first, middle - first
            spans[nodes + 1, FIRST], spans[nodes + 1, COUNT] = middle, end - middle
            depths[nodes] = depths[nodes + 1] = depths[node] + 1
            nodes += 2
        node += 1
    return aabbs[:nodes], spans[:nodes]


@scalar
def _partition(
    items: Floats, order: Ints, first: int, end: int, centers: aabb.AABB, bins: Floats
) -> int:
    """Reorders a node's items about the cheapest split of its longest axis, and returns its slot.

    A row of `bins` is an AABB, a count, and the cost of all the bins up to that one.
    """
    x, y, z = aabb.half_extents(centers)
    axis = 0 if x >= y and x >= z else 1 if y >= z else 2
    low, scale = centers[0][axis], 0.4999 * _BINS / (max(x, max(y, z)) + 1e-12)
    for index in range(_BINS):
        aabb.put(bins, index, aabb.NOWHERE)
        bins[index, 6] = 0.0
    for slot in range(first, end):
        index = _bin_of(items, order[slot], axis, low, scale)
        aabb.put(bins, index, aabb.union(aabb.at(bins, index), aabb.at(items, order[slot])))
        bins[index, 6] += 1
    box, count = aabb.NOWHERE, 0.0
    for index in range(_BINS):
        box, count = aabb.union(box, aabb.at(bins, index)), count + bins[index, 6]
        bins[index, 7] = aabb.area(box) * count
    box, count, best, least = aabb.NOWHERE, 0.0, 0, np.inf
    for index in range(_BINS - 1, 0, -1):
        box, count = aabb.union(box, aabb.at(bins, index)), count + bins[index, 6]
        cost = bins[index - 1, 7] + aabb.area(box) * count
        if cost < least:
            best, least = index, cost
    middle = first
    for slot in range(first, end):
        if _bin_of(items, order[slot], axis, low, scale) < best:
            order[slot], order[middle] = order[middle], order[slot]
            middle += 1
    return middle


@scalar
def _bin_of(items: Floats, item: int, axis: int, low: float, scale: float) -> int:
    place = ((items[item, axis] + items[item, axis + 3]) / 2 - low) * scale
    return int(place) if 0 <= place < _BINS else 0  # a NaN must not index outside the bins


@scalar
def in_box(tree: BVH, box: aabb.AABB, stack: Ints, found: Ints) -> int:
    """Puts the items of the leaves that meet a box in `found`, and returns their number.

    `found` has a slot for every item.
    """
    aabbs, spans, order = tree
    depth, count = _start(len(aabbs), stack, found)
    while depth:
        depth -= 1
        node = stack[depth]
        if not spans[node, CHILD]:
            count = _add_leaf(order, spans[node, FIRST], spans[node, COUNT], found, count)
            continue
        for child in (spans[node, CHILD], spans[node, CHILD] + 1):
            # A branchless push: the child is always written, but kept only if it meets the box.
            stack[depth] = child
            depth += aabb.intersect(aabb.at(aabbs, child), box)
    return count


@scalar
def along_segment(
    tree: BVH, origin: Vec, inverse: Vec, length: float, stack: Ints, found: Ints
) -> int:
    """As `in_box`, for the leaves that a segment crosses."""
    aabbs, spans, order = tree
    depth, count = _start(len(aabbs), stack, found)
    while depth:
        depth -= 1
        node = stack[depth]
        if not spans[node, CHILD]:
            count = _add_leaf(order, spans[node, FIRST], spans[node, COUNT], found, count)
            continue
        for child in (spans[node, CHILD], spans[node, CHILD] + 1):
            enter, leave = aabb.segment_interval(aabb.at(aabbs, child), origin, inverse, length)
            stack[depth] = child
            depth += enter <= leave
    return count


@scalar
def _start(nodes: int, stack: Ints, found: Ints) -> tuple[int, int]:
    """Pushes the root, or with no tree adds every item. Returns the depth and the count."""
    if nodes:
        stack[0] = 0
        return 1, 0
    for item in range(len(found)):
        found[item] = item
    return 0, len(found)


@scalar
def _add_leaf(order: Ints, first: int, size: int, found: Ints, count: int) -> int:
    for slot in range(size):
        found[count + slot] = order[first + slot]
    return count + size
