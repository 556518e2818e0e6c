"""A binary min-heap of (priority, item) rows. Numba's `heapq` takes seconds longer to compile."""

from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar


@scalar
def push(heap: Floats, size: int, priority: float, item: int) -> int:
    """Returns the new size."""
    slot = size
    while slot and heap[(slot - 1) // 2, 0] > priority:
        heap[slot, 0], heap[slot, 1] = heap[(slot - 1) // 2, 0], heap[(slot - 1) // 2, 1]
        slot = (slot - 1) // 2
    heap[slot, 0], heap[slot, 1] = priority, item
    return size + 1


@scalar
def pop(heap: Floats, size: int) -> tuple[int, int]:
    """Returns the item of least priority, and the new size."""
    top, last, slot = int(heap[0, 1]), size - 1, 0
    while 2 * slot + 1 < last:
        child = 2 * slot + 1
        child += child + 1 < last and heap[child + 1, 0] < heap[child, 0]
        if heap[child, 0] >= heap[last, 0]:
            break
        heap[slot, 0], heap[slot, 1], slot = heap[child, 0], heap[child, 1], child
    heap[slot, 0], heap[slot, 1] = heap[last, 0], heap[last, 1]
    return top, last
