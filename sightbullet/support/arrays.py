"""Type aliases for NumPy arrays, and a fast way to build an array from Python rows."""

import struct
from collections.abc import Iterable
from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Int32s = NDArray[np.int32]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # (height, width, channels)


def float_array(rows: Iterable[Iterable[float]], width: int) -> Floats:
    """The numbers as an array (n, width). This is several times faster than `np.array`."""
    numbers: list[float] = reduce(iadd, rows, [])
    array = np.empty((len(numbers) // width, width))
    struct.pack_into(f"{len(numbers)}d", array, 0, *numbers)  # type: ignore[arg-type]
    return array
