"""Type aliases for NumPy arrays, and a fast way to build an array from Python rows."""

import struct
from collections.abc import Iterable
from functools import reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
"""A NumPy array of `float64`."""

Singles = NDArray[np.float32]
"""A NumPy array of `float32` (single precision)."""

Ints = NDArray[np.int64]
"""A NumPy array of `int64`."""

Int32s = NDArray[np.int32]
"""A NumPy array of `int32`."""

Bools = NDArray[np.bool_]
"""A NumPy array of `bool`."""

Bytes = NDArray[np.uint8]
"""The bytes of a file or a texture, as a flat NumPy array."""

Pixels = NDArray[np.uint8]
"""An image as a NumPy array of `uint8`, from 0 to 255, with the shape (height, width, channels)."""


def float_array(rows: Iterable[Iterable[float]], width: int) -> Floats:
    """Join rows of Python floats end to end, and return them as an array of shape (n, width).

    This is several times faster than calling `np.array` on the rows.
    """
    numbers: list[float] = reduce(iadd, rows, [])  # the fast way to flatten into one list
    array = np.empty((len(numbers) // width, width))
    struct.pack_into(f"{len(numbers)}d", array, 0, *numbers)  # type: ignore[arg-type]
    return array
