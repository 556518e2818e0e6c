"""A grid of the distance to the nearest fixed obstacle, over a plane or a volume."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats, Frame, Vec

FAR = 3.0  # metres; greater distances are not told apart
_MOST_CELLS = 400_000


class Landmark(NamedTuple):
    """A box, or an upright cylinder if it is `round`, with its surface grown by `padding`."""

    frame: Frame
    half: Vec
    round: bool = False
    padding: float = 0.0

    def distances(self, x: Floats, y: Floats, z: Floats) -> Floats:
        origin, turn = self.frame
        x, y, z = vectors.rotate(vectors.inverse(turn), vectors.minus((x, y, z), origin))
        if self.round:
            x, y = np.hypot(x, y), 0 * y
        x, y, z = (np.maximum(np.abs(part) - half, 0) for part, half in zip((x, y, z), self.half))
        result: Floats = np.sqrt(x * x + y * y + z * z) - self.padding
        return result


class Chart:
    """`bounds` with no height is a plane. The bounds' sides count as obstacles."""

    def __init__(self, bounds: Box, landmarks: Sequence[Landmark]) -> None:
        self.low, self.high = np.array(bounds[:3]), np.array(bounds[3:])
        size = self.high - self.low
        self.is_flat = bool(size[2] == 0)
        sides = size[size > 0]
        self.cell = max(0.05, float(sides.prod() / _MOST_CELLS) ** (1 / len(sides)))
        ticks = [
            low + np.arange(math.ceil(s / self.cell) + 1) * self.cell
            for low, s in zip(self.low, size)
        ]
        self.grid = np.full([len(tick) for tick in ticks], FAR)
        for axis, along in zip(range(len(sides)), np.ix_(*ticks)):
            room = np.minimum(along - self.low[axis], self.high[axis] - along)
            np.minimum(self.grid, room, out=self.grid)
        for landmark in landmarks:
            reach = math.hypot(*landmark.half) + landmark.padding + FAR
            box = boxes.around(landmark.frame[0], reach)
            window = tuple(slice(*t.searchsorted(box[axis::3])) for axis, t in enumerate(ticks))
            near = np.ix_(*(tick[part] for tick, part in zip(ticks, window)))
            self.grid[window] = np.minimum(self.grid[window], landmark.distances(*near))
        self._last = np.array(self.grid.shape) - 1
        self._axes = [*zip(self.low.tolist(), self._last.tolist())]
        self._strides = np.array(self.grid.strides) // self.grid.itemsize

    def clearance(self, points: Any) -> Floats:
        """For points (..., 3), to within a cell."""
        cells = np.minimum(np.maximum((points - self.low) / self.cell + 0.5, 0), self._last)
        result: Floats = self.grid.take(cells.astype(np.intp).dot(self._strides))
        return result

    def clearance_at(self, point: Vec) -> float:
        """The same for one point, without numpy's overhead."""
        x, y, z = [
            min(max(int((p - low) / self.cell + 0.5), 0), n)
            for p, (low, n) in zip(point, self._axes)
        ]
        return float(self.grid.item(x, y, z))

    def free_spot(self, random: np.random.Generator, room: float, shun: Sequence[Vec] = ()) -> Vec:
        """A random place with `room` about it, and far from those to `shun`, as far as can be."""
        spots = random.uniform(self.low, self.high, (200, 3))
        merit = 100 * np.minimum(self.clearance(spots), room)
        if len(shun):
            merit += np.minimum(np.linalg.norm(spots[:, None] - shun, axis=2).min(1), 5)
        spot: Vec = tuple(spots[merit.argmax()].tolist())
        return spot
