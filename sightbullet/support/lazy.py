"""A `cached_property` that threads can compute at the same time, on different objects."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """The standard class, without the lock that all instances share before Python 3.12.

        Two threads may both compute the value of one object. The first value that is stored wins.
        """

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
