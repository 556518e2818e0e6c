"""Packet traversal: neighbouring lines from one eye share one search of a BVH."""

from sightbullet.geometry import aabb, bvh
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.lines import Line, segment
from sightbullet.geometry.tables import Table, load
from sightbullet.geometry.vectors import Bools, Floats, Ints

_MOST_LINES = 32
_MOST_SHARED = 128  # items; among more, it is faster for each line to search by itself

Packet = tuple[int, int]  # the index after its last line, and how many items its AABB meets
START: Packet = (0, 0)


@scalar
def candidates(
    lines: Table[Line],
    index: int,
    packet: Packet,
    tree: BVH,
    aabbs: Floats,
    chosen: Bools,
    stack: Ints,
    found: Ints,
) -> tuple[Packet, int]:
    """Puts in `found` the `chosen` items that a line may cross. Call it for each line in turn.

    Returns the packet to pass with the next line, and the number of items.
    """
    end, shared = packet
    if index == end:
        box, shared = aabb.NOWHERE, 0
        while end < min(len(lines), index + _MOST_LINES) and lines[end].eye == lines[index].eye:
            a, b = load(lines[end].start), load(lines[end].end)
            box, end = aabb.union(box, aabb.union((a, a), (b, b))), end + 1
        for slot in range(bvh.in_box(tree, box, stack, found)):
            item = found[shared] = found[slot]
            shared += chosen[item] & aabb.meet(box, aabb.at(aabbs, item))
    if shared <= _MOST_SHARED or not bvh.has_nodes(tree):
        return (end, shared), shared
    origin, direction, length = segment(lines[index])
    inverse = aabb.reciprocal(direction)
    return (end, shared), bvh.along_segment(tree, origin, inverse, length, stack, found)
