"""Where an unseen target may be, after Isla's occupancy maps.

It is the product of two grids. One says how far each cell is still unseen: looking clears it, and
it spreads back from cell to cell. The other, while a target is lost, falls off with the way from
where that was last seen, and widens with time.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.fields import IN_VIEW, Optics, classify
from sightbullet.geometry.vectors import Frame, Vec, vec_at
from sightbullet.navigation.maps.lattice import (
    Lattice,
    cell_of,
    cells_near,
    floor_at,
    sees,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.sight.tracker import Track
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

_SPREAD_PERIOD = 0.5  # seconds
_SEEPAGE = 0.01  # of a difference between neighbours, that is evened out in a period
_LEAN = 0.6  # a way straight ahead of a lost target counts as this much shorter
_WIDENING = 0.6  # a lost target's belief is this times speed * sqrt(seconds) wide


class Trail(NamedTuple):
    """How far each cell is from where a lost target was last seen."""

    distances: Floats  # through free space, and shortened in the direction that it was going
    speed: float
    time: float


class Belief:
    def __init__(self, space: SpaceMaps) -> None:
        self._space = space
        self.unseen = np.ones(len(space.lattice.points))
        self.trail: Trail | None = None
        self.time, self._spread_at = -math.inf, -math.inf

    def weights(self) -> Floats:
        """For each cell, in proportion to the chance that the target is there. At most 1."""
        return self.unseen * self._prior()

    def share_left(self) -> float:
        """How much of it has yet to be looked at."""
        prior = self._prior()
        return float((prior * self.unseen).sum() / max(prior.sum(), 1e-300))

    def lose(self, track: Track, least_speed: float) -> None:
        lattice, place = self._space.lattice, self._space.flattened(track.position)
        if (start := cell_of(lattice, place)) < 0:
            return
        ones, velocity = np.ones(len(self.unseen)), self._space.flattened(track.velocity)
        offsets, speed = lattice.points - place, max(vectors.norm(velocity), least_speed, 1e-9)
        ahead = offsets @ velocity / (speed * np.linalg.norm(offsets, axis=1) + 1e-300)
        distances = shortest_paths(lattice, start, ones, ones, math.inf).costs * (1 - _LEAN * ahead)
        self.unseen, self.trail = ones, Trail(distances, speed, track.time)

    def look(self, eye: Frame, optics: Optics, time: float, notice_time: float) -> None:
        """Clears what is in view, over `notice_time` seconds."""
        lattice = self._space.lattice
        elapsed = time - self.time if self.time > -math.inf else 0.0
        if time >= self._spread_at + _SPREAD_PERIOD:
            self.unseen, self._spread_at = _spread(lattice, self.unseen), time
        cells = cells_near(lattice, eye[0], optics.bounding_radius)
        if observed := self._space.observed:  # the rest may be behind a wall
            cells = cells[observed.known.ravel()[lattice.fine_cells[cells]]]
        heights = self._space.low[2], self._space.high[2]
        share, self.time = elapsed / notice_time if notice_time else 1.0, time
        _clear(self.unseen, lattice, cells, eye, optics, heights, share)

    def write_off(self, point: Vec) -> None:
        """For a place that it has failed to see."""
        lattice = self._space.lattice
        self.unseen[cells_near(lattice, point, 1.5 * lattice.sides[0])] = 0

    def _prior(self) -> Floats:
        lattice = self._space.lattice
        prior = (lattice.clearances > 0).astype(np.float64)
        if self.trail:
            distances, speed, since = self.trail
            width = lattice.sides[0] / 2 + _WIDENING * speed * math.sqrt(max(self.time - since, 0))
            prior *= np.exp(-distances / width)
        return prior


@kernel
def _spread(lattice: Lattice, unseen: Floats) -> Floats:
    after = np.empty(len(unseen))
    for cell in range(len(unseen)):
        after[cell] = unseen[cell]
        for near in lattice.neighbors[cell]:
            if near >= 0:
                after[cell] += _SEEPAGE * (unseen[near] - unseen[cell])
    return after


@kernel
def _clear(
    unseen: Floats,
    lattice: Lattice,
    cells: Ints,
    eye: Frame,
    optics: Optics,
    heights: tuple[float, float],
    share: float,
) -> None:
    """On a plan, a cell is in the field if any height of it is."""
    (forward, left, up), (x, y, z) = vectors.axes(eye[1]), eye[0]
    place = x, y, 0.0 if lattice.field.is_level else z
    for cell in cells:
        if not unseen[cell]:
            continue
        offset = vectors.minus(vec_at(lattice.points, cell, 0), place)
        if lattice.field.is_level:  # the height that is nearest to the eye's axis
            ahead = max(offset[0] * forward[0] + offset[1] * forward[1], 0.0)
            rise = ahead * forward[2] / max(1 - forward[2] ** 2, 1e-9)
            floor = floor_at(lattice.field, lattice.floors, vec_at(lattice.points, cell, 0)) - z
            offset = offset[0], offset[1], min(max(rise, floor + heights[0]), floor + heights[1])
        local = vectors.dot(offset, forward), vectors.dot(offset, left), vectors.dot(offset, up)
        if classify(optics, local, False) == IN_VIEW and sees(lattice, place, cell):
            unseen[cell] = max(unseen[cell] - share, 0.0)
