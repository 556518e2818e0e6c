"""A bounding volume hierarchy (BVH) over AABBs, built with the binned surface area heuristic (SAH).

The things that a tree holds are called items. An item is identified by its row in the array of
AABBs from which the tree was built.
"""

import numpy as np

from sightbullet.geometry import aabb
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar

STACK_SIZE = 128  # entries in a traversal's stack of nodes, which must exceed the tree's depth
# Nodes at this depth or deeper are split into equal halves, which bounds the depth of the tree.
_MAX_DEPTH_FOR_SAH_SPLITS = 64
_SAH_BIN_COUNT = 12  # more bins find better splits, but make the tree slower to build
# The most items in a leaf. Large leaves are quick to build, which suits a tree that is used once.
_DEFAULT_LEAF_SIZE = 12
_MIN_ITEMS_AND_QUERIES_TO_BUILD_TREE = 64  # with fewer of either, a tree costs more than it saves

BVH = tuple[Floats, Ints, Ints]
"""A tree as three arrays: node AABBs (nodes, 6), node spans (nodes, 3), and the item order.

Node 0 is the root. A node's span is (first, count, child): the node holds the items
`order[first : first + count]`, and its children are the nodes `child` and `child + 1`. In a leaf,
`child` is 0.
"""
# The columns of the array that holds each node's first item, item count and first child.
FIRST, COUNT, CHILD = range(3)

# Each SAH bin is a row of an array. The row holds the bin's AABB, and then these columns.
_BIN_ITEM_COUNT_COLUMN = 6
_BIN_CUMULATIVE_COST_COLUMN = 7  # the SAH cost of this bin merged with all the earlier bins
_COLUMNS_PER_BIN = 8

_EMPTY_TREE: BVH = np.empty((0, 6)), np.empty((0, 3), np.int64), np.empty(0, np.int64)


def build(aabbs: Floats, leaf_size: int = _DEFAULT_LEAF_SIZE) -> BVH:
    """Build a BVH over `aabbs` (n, 6), with at most `leaf_size` items in each leaf."""
    order = np.arange(len(aabbs))
    node_aabbs, spans = _build_nodes(aabbs, order, leaf_size)
    return node_aabbs, spans, order


def build_if_worthwhile(aabbs: Floats, query_count: int) -> BVH:
    """Build a BVH if there are enough queries and items for it to save time.

    Otherwise return an empty tree, in which every search reports every item as a candidate.
    """
    return (
        _EMPTY_TREE
        if min(query_count, len(aabbs)) < _MIN_ITEMS_AND_QUERIES_TO_BUILD_TREE
        else build(aabbs)
    )


@kernel
def _build_nodes(item_aabbs: Floats, order: Ints, leaf_size: int) -> tuple[Floats, Ints]:
    """Build the nodes breadth first, permuting `order` in place so that each node is a slice of it.

    Return each node's AABB, and each node's (first item, item count, first child).
    """
    capacity = 2 * len(order) + 1
    node_aabbs = np.empty((capacity, 6))
    spans = np.empty((capacity, 3), np.int64)
    depths = np.empty(capacity, np.int64)
    bins = np.empty((_SAH_BIN_COUNT, _COLUMNS_PER_BIN))
    spans[0, FIRST], spans[0, COUNT] = 0, len(order)
    depths[0] = 0
    node = 0
    node_count = 1
    while node < node_count:
        first = spans[node, FIRST]
        end = first + spans[node, COUNT]
        bounds = centroid_bounds = aabb.EMPTY_BOX
        for slot in range(first, end):
            item_box = aabb.box_at(item_aabbs, order[slot])
            centroid = aabb.center(item_box)
            bounds = aabb.union(bounds, item_box)
            centroid_bounds = aabb.union(centroid_bounds, (centroid, centroid))
        aabb.put_box(node_aabbs, node, bounds)
        spans[node, CHILD] = 0
        if end - first > leaf_size:
            middle = _partition_at_best_split(item_aabbs, order, first, end, centroid_bounds, bins)
            if middle == first or middle == end or depths[node] >= _MAX_DEPTH_FOR_SAH_SPLITS:
                middle = (first + end) // 2
            left, right = node_count, node_count + 1
            spans[node, CHILD] = left
            spans[left, FIRST], spans[left, COUNT] = first, middle - first
            spans[right, FIRST], spans[right, COUNT] = middle, end - middle
            depths[left] = depths[right] = depths[node] + 1
            node_count += 2
        node += 1
    return node_aabbs[:node_count], spans[:node_count]


@scalar
def _partition_at_best_split(
    item_aabbs: Floats, order: Ints, first: int, end: int, centroid_bounds: aabb.AABB, bins: Floats
) -> int:
    """Partition the items `order[first:end]` at the split that has the lowest SAH cost.

    Only splits along the longest axis of `centroid_bounds` are tried. Return the index in `order`
    at which the second group starts. `bins` is scratch space.
    """
    x, y, z = aabb.half_extents(centroid_bounds)
    if x >= y and x >= z:
        axis = 0
    elif y >= z:
        axis = 1
    else:
        axis = 2
    axis_start = centroid_bounds[0][axis]
    # The factor is just under a half so that the highest centroid falls inside the last bin.
    bins_per_meter = 0.4999 * _SAH_BIN_COUNT / (max(x, max(y, z)) + 1e-12)

    for index in range(_SAH_BIN_COUNT):
        aabb.put_box(bins, index, aabb.EMPTY_BOX)
        bins[index, _BIN_ITEM_COUNT_COLUMN] = 0.0
    for slot in range(first, end):
        index = _bin_index(item_aabbs, order[slot], axis, axis_start, bins_per_meter)
        aabb.put_box(
            bins, index, aabb.union(aabb.box_at(bins, index), aabb.box_at(item_aabbs, order[slot]))
        )
        bins[index, _BIN_ITEM_COUNT_COLUMN] += 1

    # The SAH cost of a group is its surface area times its item count. Sweep from the left to get
    # the cost of each left group, and then from the right to find the split of lowest total cost.
    left_box = aabb.EMPTY_BOX
    left_count = 0.0
    for index in range(_SAH_BIN_COUNT):
        left_box = aabb.union(left_box, aabb.box_at(bins, index))
        left_count += bins[index, _BIN_ITEM_COUNT_COLUMN]
        bins[index, _BIN_CUMULATIVE_COST_COLUMN] = aabb.surface_area(left_box) * left_count
    right_box = aabb.EMPTY_BOX
    right_count = 0.0
    split_bin = 0
    best_cost = np.inf
    for index in range(_SAH_BIN_COUNT - 1, 0, -1):
        right_box = aabb.union(right_box, aabb.box_at(bins, index))
        right_count += bins[index, _BIN_ITEM_COUNT_COLUMN]
        cost = (
            bins[index - 1, _BIN_CUMULATIVE_COST_COLUMN]
            + aabb.surface_area(right_box) * right_count
        )
        if cost < best_cost:
            split_bin = index
            best_cost = cost

    middle = first
    for slot in range(first, end):
        if _bin_index(item_aabbs, order[slot], axis, axis_start, bins_per_meter) < split_bin:
            order[slot], order[middle] = order[middle], order[slot]
            middle += 1
    return middle


@scalar
def _bin_index(
    item_aabbs: Floats, item: int, axis: int, axis_start: float, bins_per_meter: float
) -> int:
    """Return the index of the SAH bin that contains an item's centroid."""
    centroid = (item_aabbs[item, axis] + item_aabbs[item, axis + 3]) / 2
    position = (centroid - axis_start) * bins_per_meter
    # A NaN position fails the range check and goes to bin 0, so it cannot index out of bounds.
    return int(position) if 0 <= position < _SAH_BIN_COUNT else 0


@scalar
def query_box(tree: BVH, box: aabb.AABB, stack: Ints, candidates: Ints) -> int:
    """Write the items of every leaf that overlaps `box` to `candidates`, and return their number.

    `candidates` must have exactly one slot for each item in the tree. `stack` is scratch space
    with `STACK_SIZE` entries.
    """
    node_aabbs, spans, order = tree
    stack_size, count = _start_traversal(len(node_aabbs), stack, candidates)
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        if not spans[node, CHILD]:
            count = _append_leaf_items(
                order, spans[node, FIRST], spans[node, COUNT], candidates, count
            )
            continue
        for child in (spans[node, CHILD], spans[node, CHILD] + 1):
            # A branch-free push: always write the child, but grow the stack only on an overlap.
            stack[stack_size] = child
            stack_size += aabb.overlaps(aabb.box_at(node_aabbs, child), box)
    return count


@scalar
def query_segment(
    tree: BVH, origin: Vec, inverse_direction: Vec, length: float, stack: Ints, candidates: Ints
) -> int:
    """Write the items of every leaf that a segment crosses to `candidates`; return their number.

    `inverse_direction` comes from `aabb.reciprocal`. `candidates` must have exactly one slot for
    each item in the tree, and `stack` is scratch space.
    """
    node_aabbs, spans, order = tree
    stack_size, count = _start_traversal(len(node_aabbs), stack, candidates)
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        if not spans[node, CHILD]:
            count = _append_leaf_items(
                order, spans[node, FIRST], spans[node, COUNT], candidates, count
            )
            continue
        for child in (spans[node, CHILD], spans[node, CHILD] + 1):
            child_box = aabb.box_at(node_aabbs, child)
            enter, leave = aabb.segment_interval(child_box, origin, inverse_direction, length)
            # A branch-free push: always write the child, but grow the stack only on a hit.
            stack[stack_size] = child
            stack_size += enter <= leave
    return count


@scalar
def _start_traversal(node_count: int, stack: Ints, candidates: Ints) -> tuple[int, int]:
    """Push the root node, and return the stack's size and the number of candidates so far.

    An empty tree has no root, so every item becomes a candidate and the stack stays empty.
    """
    if node_count:
        stack[0] = 0
        return 1, 0
    for item in range(len(candidates)):
        candidates[item] = item
    return 0, len(candidates)


@scalar
def _append_leaf_items(
    order: Ints, first: int, leaf_size: int, candidates: Ints, count: int
) -> int:
    """Append a leaf's items after the first `count` candidates, and return the new count."""
    for offset in range(leaf_size):
        candidates[count + offset] = order[first + offset]
    return count + leaf_size
