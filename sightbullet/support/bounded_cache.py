"""A least-recently-used cache, bounded by the total size of its values."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Generic, TypeVar

Value = TypeVar("Value")


class BoundedCache(Generic[Value]):
    """A thread-safe cache that evicts the least recently used values when it is over capacity.

    `size_of` returns the size of one value, in the same unit as `capacity`.
    """

    def __init__(self, capacity: int, size_of: Callable[[Value], int]) -> None:
        self._capacity = capacity
        self._size_of = size_of
        self._total_size = 0
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._lock = RLock()  # worlds that run in different threads share the same cache

    def get(self, key: Hashable, create: Callable[[], Value]) -> Value:
        """Return the value cached under `key`. On a miss, call `create` and cache its result."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        value = create()
        with self._lock:
            if key not in self._values:
                self._values[key] = value
                self._total_size += self._size_of(value)
            while self._total_size > self._capacity:
                _, evicted = self._values.popitem(last=False)
                self._total_size -= self._size_of(evicted)
        return value
