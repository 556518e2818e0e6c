"""A probability map of where an unseen target may be, after Isla's occupancy maps.

The belief is defined on the lattice, a coarse grid over the free space. It is the product of:

- A grid of how unseen each cell is. Looking at a cell lowers its value, and the value then slowly
  diffuses back in from the neighbouring cells.
- A prior. This is uniform, except while a target is lost. It then falls off with the path distance
  from where the target was last seen, and widens with time.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.fields import IN_VIEW, Optics, classify
from sightbullet.geometry.vectors import Frame, Vec, vec_at
from sightbullet.navigation.maps.grid import ground_height_at, resolution
from sightbullet.navigation.maps.lattice import (
    Lattice,
    cells_near,
    nearest_lattice_cell,
    sees_cell,
    shortest_paths,
)
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.sight.tracker import Track
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

_BELIEF_DIFFUSION_PERIOD = 0.5  # seconds between two diffusion steps
# The share of the difference between two neighbouring cells that crosses in one diffusion step.
# A higher rate sends the hunter back sooner to places that it has already seen.
_SHARE_DIFFUSED_PER_STEP = 0.01
# A lost target probably kept its heading. So distances to places ahead of it are shortened by up
# to this share, and distances to places behind it are lengthened.
_BIAS_TOWARD_TARGET_HEADING = 0.6
# The region where a lost target may be widens as this rate * its speed * sqrt(seconds lost).
_LOST_TARGET_SPREAD_RATE = 0.6
# When a hunter gives up trying to see a point, the cells this near to the point count as seen.
_MARK_SEEN_RADIUS_IN_CELLS = 1.5


class LostTarget(NamedTuple):
    """A target that has gone out of sight: how far it could have gone, and since when."""

    # Each cell's path distance in metres from the last sighting, shortened ahead of the target.
    distances: Floats
    speed: float  # m/s: how fast the target is assumed to move
    last_seen_time: float  # seconds


class Belief:
    """One hunter's estimate of where an unseen target may be.

    Attributes:
        unseen: For each grid cell, a value from 0 (just looked at) to 1 (never looked at).
        lost_target: The target that is being searched for, or None if no place is favoured.
    """

    def __init__(self, space: SpaceMaps) -> None:
        self._space = space
        self.unseen = np.ones(len(space.lattice.points))
        self.lost_target: LostTarget | None = None
        self._last_look_time = -math.inf
        self._last_diffusion_time = -math.inf

    def cell_weights(self) -> Floats:
        """Return each cell's unnormalised probability of holding the target, from 0 to 1."""
        return self.unseen * self._prior_cell_weights()

    def unseen_probability(self) -> float:
        """Return the share of the prior probability that lies in cells not yet looked at."""
        prior = self._prior_cell_weights()
        return float((prior * self.unseen).sum() / max(prior.sum(), 1e-300))

    def center_on_lost_target(self, track: Track, min_speed: float) -> None:
        """Reset the probabilities, to peak where a tracked target was last seen.

        The target is assumed to move at `min_speed` m/s or more, even if it was seen standing.
        """
        lattice = self._space.lattice
        last_position = self._space.flattened(track.position)
        start_cell = nearest_lattice_cell(lattice, last_position)
        if start_cell < 0:
            return
        velocity = self._space.flattened(track.velocity)
        speed = max(vectors.norm(velocity), min_speed, 1e-9)
        offsets = lattice.points - last_position
        # For each cell, this runs from 1 straight ahead of the target to -1 straight behind it.
        alignment = offsets @ velocity / (speed * np.linalg.norm(offsets, axis=1) + 1e-300)
        ones = np.ones(len(self.unseen))
        path_lengths = shortest_paths(lattice, start_cell, ones, ones, math.inf).costs
        distances = path_lengths * (1 - _BIAS_TOWARD_TARGET_HEADING * alignment)
        self.unseen = ones
        self.lost_target = LostTarget(distances, speed, track.time)

    def observe(self, eye: Frame, optics: Optics, time: float, notice_time: float) -> None:
        """Lower the probability of every cell that the eye can see now.

        A cell must stay in view for `notice_time` seconds to be cleared completely.
        """
        lattice = self._space.lattice
        elapsed = time - self._last_look_time if self._last_look_time > -math.inf else 0.0
        self._last_look_time = time
        if time >= self._last_diffusion_time + _BELIEF_DIFFUSION_PERIOD:
            self.unseen = _diffuse_to_neighbor_cells(lattice, self.unseen)
            self._last_diffusion_time = time
        cells = cells_near(lattice, eye[0], optics.bounding_radius)
        if self._space.known is not None:
            # Leave out the cells that are not mapped yet, since an unmapped wall may hide them.
            cells = cells[self._space.known.ravel()[lattice.fine_cells[cells]]]
        height_range = self._space.low[2], self._space.high[2]
        decrement = elapsed / notice_time if notice_time else 1.0
        _mark_visible_cells_seen(self.unseen, lattice, cells, eye, optics, height_range, decrement)

    def mark_seen_near(self, point: Vec) -> None:
        """Treat the cells round a point as seen, after the hunter has failed to see the point."""
        lattice = self._space.lattice
        self.unseen[
            cells_near(lattice, point, _MARK_SEEN_RADIUS_IN_CELLS * resolution(lattice.grid))
        ] = 0

    def _prior_cell_weights(self) -> Floats:
        """Return each cell's weight before anything is looked at. A solid cell's weight is 0."""
        lattice = self._space.lattice
        prior = (lattice.clearances > 0).astype(np.float64)
        if self.lost_target:
            distances, speed, last_seen_time = self.lost_target
            seconds_lost = max(self._last_look_time - last_seen_time, 0)
            width = resolution(lattice.grid) / 2 + _LOST_TARGET_SPREAD_RATE * speed * math.sqrt(
                seconds_lost
            )
            prior *= np.exp(-distances / width)
        return prior


@kernel
def _diffuse_to_neighbor_cells(lattice: Lattice, unseen: Floats) -> Floats:
    """Return the cells' values after one step of diffusion, which does not cross walls."""
    diffused = np.empty(len(unseen))
    for cell in range(len(unseen)):
        diffused[cell] = unseen[cell]
        for neighbor in lattice.neighbors[cell]:
            if neighbor >= 0:
                diffused[cell] += _SHARE_DIFFUSED_PER_STEP * (unseen[neighbor] - unseen[cell])
    return diffused


@kernel
def _mark_visible_cells_seen(
    unseen: Floats,
    lattice: Lattice,
    cells: Ints,
    eye: Frame,
    optics: Optics,
    height_range: tuple[float, float],
    decrement: float,
) -> None:
    """Lower the `unseen` value of each given cell that the eye can see, by `decrement`.

    On a floor plan, each cell stands for a vertical column between two heights above the ground.
    The cell is in the field of view if any part of that column is.
    """
    (x, y, z), orientation = eye
    forward, left, up = vectors.axes(orientation)
    is_floor_plan = lattice.grid.is_level
    eye_point = x, y, (0.0 if is_floor_plan else z)
    for cell in cells:
        if not unseen[cell]:
            continue
        cell_point = vec_at(lattice.points, cell, 0)
        offset = vectors.minus(cell_point, eye_point)
        if is_floor_plan:
            # Test the point of the column that is nearest to the eye's optical axis. These heights
            # are relative to the eye.
            ahead = max(offset[0] * forward[0] + offset[1] * forward[1], 0.0)
            axis_height = ahead * forward[2] / max(1 - forward[2] ** 2, 1e-9)
            ground_height = ground_height_at(lattice.field.grid, lattice.ground, cell_point) - z
            bottom, top = ground_height + height_range[0], ground_height + height_range[1]
            offset = offset[0], offset[1], min(max(axis_height, bottom), top)
        local = vectors.dot(offset, forward), vectors.dot(offset, left), vectors.dot(offset, up)
        if classify(optics, local, False) == IN_VIEW and sees_cell(lattice, eye_point, cell):
            unseen[cell] = max(unseen[cell] - decrement, 0.0)
