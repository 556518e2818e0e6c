"""A binary min-heap for Numba kernels, used because Numba's `heapq` takes seconds more to compile.

A heap is an array of shape (capacity, 2) with one (priority, item) entry in each row. The caller
allocates the array, and keeps count of how many rows are in use.
"""

from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar

# The columns of a heap.
_PRIORITY = 0
_ITEM = 1


@scalar
def push(heap: Floats, size: int, priority: float, item: int) -> int:
    """Add an item to a heap that holds `size` entries, and return the new size."""
    slot = size
    while slot and heap[(slot - 1) // 2, _PRIORITY] > priority:
        parent = (slot - 1) // 2
        heap[slot, _PRIORITY] = heap[parent, _PRIORITY]
        heap[slot, _ITEM] = heap[parent, _ITEM]
        slot = parent
    heap[slot, _PRIORITY] = priority
    heap[slot, _ITEM] = item
    return size + 1


@scalar
def pop(heap: Floats, size: int) -> tuple[int, int]:
    """Remove the item with the lowest priority value, and return that item and the new size."""
    popped_item = int(heap[0, _ITEM])
    last = size - 1
    # Sift the last entry down from the root until neither child has a lower priority value.
    slot = 0
    while 2 * slot + 1 < last:
        child = 2 * slot + 1
        # Adding the condition (0 or 1) selects the right child if it exists and is the lower one.
        child += child + 1 < last and heap[child + 1, _PRIORITY] < heap[child, _PRIORITY]
        if heap[child, _PRIORITY] >= heap[last, _PRIORITY]:
            break
        heap[slot, _PRIORITY] = heap[child, _PRIORITY]
        heap[slot, _ITEM] = heap[child, _ITEM]
        slot = child
    heap[slot, _PRIORITY] = heap[last, _PRIORITY]
    heap[slot, _ITEM] = heap[last, _ITEM]
    return popped_item, last
