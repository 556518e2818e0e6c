"""A binary min-heap for Numba kernels, used because Numba's `heapq` takes seconds more to compile.

A heap is an array of shape (capacity, 2) with one (priority, item) entry in each row. The caller
allocates the array, and keeps count of how many rows are in use.
"""

from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

_PRIORITY_COLUMN = 0
_ITEM_COLUMN = 1


@scalar
def push(heap: Floats, size: int, priority: float, item: int) -> int:
    """Add an item to a heap that holds `size` entries, and return the new size."""
    slot = size
    while slot and heap[(slot - 1) // 2, _PRIORITY_COLUMN] > priority:
        parent = (slot - 1) // 2
        heap[slot, _PRIORITY_COLUMN] = heap[parent, _PRIORITY_COLUMN]
        heap[slot, _ITEM_COLUMN] = heap[parent, _ITEM_COLUMN]
        slot = parent
    heap[slot, _PRIORITY_COLUMN] = priority
    heap[slot, _ITEM_COLUMN] = item
    return size + 1


@scalar
def pop(heap: Floats, size: int) -> tuple[int, int]:
    """Remove the item with the lowest priority value, and return that item and the new size."""
    popped_item = int(heap[0, _ITEM_COLUMN])
    last = size - 1
    # Sift the last entry down from the root until neither child has a lower priority value.
    slot = 0
    while 2 * slot + 1 < last:
        child = 2 * slot + 1
        if child + 1 < last and heap[child + 1, _PRIORITY_COLUMN] < heap[child, _PRIORITY_COLUMN]:
            child += 1
        if heap[child, _PRIORITY_COLUMN] >= heap[last, _PRIORITY_COLUMN]:
            break
        heap[slot, _PRIORITY_COLUMN] = heap[child, _PRIORITY_COLUMN]
        heap[slot, _ITEM_COLUMN] = heap[child, _ITEM_COLUMN]
        slot = child
    heap[slot, _PRIORITY_COLUMN] = heap[last, _PRIORITY_COLUMN]
    heap[slot, _ITEM_COLUMN] = heap[last, _ITEM_COLUMN]
    return popped_item, last
