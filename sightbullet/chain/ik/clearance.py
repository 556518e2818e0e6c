"""Keeping an arm clear of a free space's obstacles."""

import math
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain.ik.solver import Residuals
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats

_STIFFNESS = 4  # the weight of a link's depth in its margin, against the tip's gap
_NEIGHBORS = np.vstack([np.eye(3), -np.eye(3)])


@runtime_checkable
class Volume(Protocol):
    """What an arm needs of a `FreeSpace`, which is built on chains and not the other way round."""

    @property
    def level(self) -> bool: ...
    @property
    def cell(self) -> float: ...
    def clearance(self, points: ArrayLike) -> Floats: ...
    def route(
        self, start: ArrayLike, goal: ArrayLike, radius: float, margin: float | None = None
    ) -> Floats: ...


class Clearance:
    """Each link is a capsule from its parent's centre, and is tested at points along it."""

    def __init__(self, space: Volume, head: Vec, spacings: Floats, radii: Floats) -> None:
        self._space, self._head, self._radius = space, head, float(radii[1:].max())
        self._reached = spacings.cumsum()
        count = min(math.ceil(spacings.max() / space.cell), 16)
        self._shares = (np.arange(count) + 1) / count
        # An obstacle can be half a cell's diagonal nearer than the space says, and between points.
        sure = np.hypot(radii[1:], spacings / count / 2)[:, None] + space.cell * math.sqrt(3) / 2
        # An arm may stand on an obstacle, which its first link then has to lead away from.
        from_head = self._reached[:, None] - spacings[:, None] * (1 - self._shares)
        rising = float(space.clearance(head)) + 0.7 * (from_head - 2 * space.cell)
        self._needed = np.minimum(sure, np.where(space.clearance(head) < sure[0], rising, np.inf))

    def holds(self, frames: Floats) -> bool:
        return bool((self._space.clearance(self._points(frames)) >= self._needed).all())

    def wishes(self, frames: Floats) -> Residuals:
        """For the worst point of each link that is near an obstacle to move away from it."""
        points, cell = self._points(frames), self._space.cell
        lacking = self._needed + cell / 4 - self._space.clearance(points)
        (links,) = (lacking.max(1) > 0).nonzero()
        worst = lacking[links].argmax(1)
        spots = points[links, worst]
        around = self._space.clearance(spots[:, None] + _NEIGHBORS * cell / 2).reshape(-1, 2, 3)
        slopes = (around[:, 0] - around[:, 1]) / cell
        return Residuals(links + 1, spots, _STIFFNESS * slopes, _STIFFNESS * lacking[links, worst])

    def route(self, goal: Vec) -> tuple[Floats, Floats]:
        """Points (n, 3) from the head toward a goal, and how tight each is, up to 1."""
        points = self._space.route(self._head, goal, self._radius, 5 * self._radius)
        tightness = 1 / np.maximum(self._space.clearance(points), self._space.cell) ** 2
        return points, tightness / tightness[len(points) // 8 :].max()

    def guide(self, route: Floats, tightness: Floats, tilt: float) -> tuple[Floats, Floats]:
        """A place on a route for each link, and its weight.

        An arm that is longer than the route needs room for its slack. The more `tilt` is above 0,
        the more of that is toward the tip.
        """
        along = np.append(0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum())
        room = np.exp(tilt * np.linspace(0, 1, len(route))) / tightness
        slack = max(self._reached[-1] - along[-1], 0) * room.cumsum() / room.sum()
        places = [np.interp(self._reached, along + slack, axis) for axis in route.T]
        return np.column_stack(places), np.interp(
            self._reached, along + slack, tightness.clip(max=1)
        )

    def _points(self, frames: Floats) -> Floats:
        starts, ends = frames[:-1, None, :3], frames[1:, None, :3]
        points: Floats = starts + (ends - starts) * self._shares[:, None]
        return points
