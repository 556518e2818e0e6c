"""World-aligned boxes, each six numbers: the low corner, then the high one."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import starmap
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.vectors import Floats, Ints, Vec

Box = tuple[float, ...]
Pairing = tuple[Ints, Ints]
Singles = NDArray[np.float32]

EVERYWHERE: Box = (-1e30, -1e30, -1e30, 1e30, 1e30, 1e30)
_ONES = np.ones(3)
_UNFILTERED = 1000  # pairs; below this, filtering costs more than testing them all
_DENSE = 150_000  # pairs; above this, halving the segments costs less than comparing them all


def table(rows: Iterable[tuple[float, ...]], width: int) -> Floats:
    """Rows as a read-only array, several times faster than `np.array` makes it."""
    return np.frombuffer(b"".join(starmap(_row_format(width).pack, rows))).reshape(-1, width)


@cache
def _row_format(width: int) -> Struct:
    return Struct(f"{width}d")


def dots(a: Floats, b: Floats) -> Floats:
    """Dot products of columns (3, n). Columns are far faster to work on than rows of three."""
    result: Floats = _ONES.dot(a * b)
    return result


def norms(columns: Floats) -> Floats:
    return np.sqrt(dots(columns, columns))


def around(point: Vec, reach: float) -> Box:
    x, y, z = point
    return x - reach, y - reach, z - reach, x + reach, y + reach, z + reach


def grown(box: Box, pad: float) -> Box:
    return box[0] - pad, box[1] - pad, box[2] - pad, box[3] + pad, box[4] + pad, box[5] + pad


def union(boxes: Iterable[Box]) -> Box:
    x0, y0, z0, x1, y1, z1 = zip(*boxes)
    return min(x0), min(y0), min(z0), max(x1), max(y1), max(z1)


def middle(box: Box) -> Vec:
    return (box[0] + box[3]) / 2, (box[1] + box[4]) / 2, (box[2] + box[5]) / 2


def diagonal(box: Box) -> float:
    return math.dist(box[:3], box[3:])


def gap(box: Box, point: Vec) -> float:
    """The distance from a point to the box; 0 inside it."""
    x, y, z = point
    x0, y0, z0, x1, y1, z1 = box
    return math.hypot(max(x0 - x, x - x1, 0), max(y0 - y, y - y1, 0), max(z0 - z, z - z1, 0))


def near_pairs(starts: Floats, spans: Floats | None, reach: float, boxes: Floats) -> Pairing:
    """Every (segment, box) pair within `reach` of each other, and some more.

    All are columns: `starts` (3, n), `spans` (3, n) or None for points, and `boxes` (6, m).
    """
    rows, columns = starts.shape[1], boxes.shape[1]
    if rows * columns <= _UNFILTERED:
        return _all_pairs(rows, columns)
    ends = starts if spans is None else starts + spans
    # Two boxes overlap when all six rows of `ours` are at most those of `theirs`.
    ours = np.concatenate([np.minimum(starts, ends), -np.maximum(starts, ends)]) - reach
    theirs = np.concatenate([boxes[3:6], -boxes[:3]])
    # Single precision halves the work, and as rounding keeps order it loses no pair.
    first, second = ours.astype(np.float32, "C"), theirs.astype(np.float32, "C")
    segment, box = zip(*_overlaps(first, np.arange(rows), second, np.arange(columns)))
    return np.concatenate(segment), np.concatenate(box)


@lru_cache(maxsize=1024)
def _all_pairs(rows: int, columns: int) -> Pairing:
    return np.repeat(np.arange(rows), columns), np.tile(np.arange(columns), rows)


def _overlaps(ours: Singles, rows: Ints, theirs: Singles, columns: Ints) -> Iterator[Pairing]:
    if len(rows) * len(columns) > _DENSE and len(rows) > 1:
        middles = ours[:3] - ours[3:]
        order = np.argpartition(middles[np.ptp(middles, axis=1).argmax()], len(rows) // 2)
        for half in (order[: len(rows) // 2], order[len(rows) // 2 :]):
            part = ours.take(half, 1)
            near = np.logical_and.reduce(part.min(1)[:, None] <= theirs)
            yield from _overlaps(part, rows.take(half), theirs.compress(near, 1), columns[near])
        return
    if len(rows) * len(columns) > _DENSE // 10:  # in a flat world, top and bottom rule nothing out
        telling = ours.max(1) > theirs.min(1)
        ours, theirs = ours[telling], theirs[telling]
    flat = np.logical_and.reduce(ours[:, None] <= theirs[:, :, None]).ravel().nonzero()[0]
    column = flat // len(rows)  # several times faster than divmod
    yield rows.take(flat - column * len(rows)), columns.take(column)


def stretches(starts: Floats, spans: Floats, boxes: Floats) -> Floats:
    """The fractions (2, n) where each segment enters and leaves its own box; reversed if never."""
    faces = boxes.reshape(2, 3, -1) - starts
    faces /= spans + 1e-200  # so that a segment parallel to a face does not divide by zero
    low, high, stretch = faces[0], faces[1], np.empty((2, boxes.shape[1]))
    np.maximum.reduce(np.minimum(low, high), initial=0.0, out=stretch[0])
    np.minimum.reduce(np.maximum(low, high), initial=1.0, out=stretch[1])
    return stretch
