"""Seeded random numbers for a sensor, which do not depend on the order of its readings."""

import itertools
import zlib
from collections.abc import Iterator

import numpy as np

from sightbullet.geometry.pose import Pose
from sightbullet.support import checks

# The count of each distinct reading is kept until there are this many, which bounds the memory.
_MAX_COUNTED_READINGS = 65_536


class NoiseSource:
    """Gives each reading of one sensor its own random generator.

    With a single generator, a reading's noise would depend on which thread came first. Here the
    noise depends on the seed, on the reading's pose and true values, and on how many times the
    sensor has already taken that same reading. So repeated readings still differ.
    """

    def __init__(self, seed: int) -> None:
        self._seed = checks.seed(seed)
        # How often the counters have been dropped, and a counter for each reading. They are one
        # tuple, so that a thread never sees one of them replaced without the other.
        self._counters: tuple[int, dict[tuple[int, int], Iterator[int]]] = 0, {}

    def generator_for(self, eye: Pose, true_values: np.ndarray) -> np.random.Generator:
        """Return the generator for the next reading with this pose and these noiseless values."""
        pose = np.array(eye.position + eye.orientation)
        checksums = zlib.crc32(pose.data), zlib.crc32(true_values.data)
        generation, counters = self._counters
        # Both `setdefault` and `next` are atomic, so no two threads get the same count.
        repeat_count = next(counters.setdefault(checksums, itertools.count()))
        if len(counters) > _MAX_COUNTED_READINGS:
            self._counters = generation + 1, {}
        return np.random.default_rng([*checksums, repeat_count, generation, self._seed])
