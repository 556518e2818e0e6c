"""A probability map of where an unseen target may be, after Isla's occupancy maps.

The belief is defined on the lattice, a coarse grid over the free space. It is the product of:

- A grid of how unseen each cell is. Looking at a cell lowers its value, and the value then slowly
  diffuses back in from the neighbouring cells.
- A prior. This is uniform on a patrol. In a search, it falls off with the path distance from a
  clue, such as a last sighting or a noise, and widens with time.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.grid import resolution
from sightbullet.navigation.maps.lattice import Lattice, cells_near, nearest_lattice_cell
from sightbullet.navigation.maps.lattice_paths import path_lengths_from
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel

_BELIEF_DIFFUSION_PERIOD = 0.5  # seconds between two diffusion steps
# The share of the difference between two neighbouring cells that crosses in one diffusion step.
# A higher rate sends the hunter back sooner to places that it has already seen.
_SHARE_DIFFUSED_PER_STEP = 0.01
# A lost target probably kept its heading. So distances to places ahead of it are shortened by up
# to this share, and distances to places behind it are lengthened.
_BIAS_TOWARD_TARGET_HEADING = 0.6
# The region where a target may be widens as this rate * its speed * sqrt(seconds since the clue).
_TARGET_SPREAD_RATE = 0.6
_MIN_UNSEEN_TO_NEED_A_LOOK = 0.3  # A cell with a lower `unseen` value is not worth a trip.
# Once it has chosen a cell, a hunter looks until the value is this low, so as to notice a target.
_MAX_UNSEEN_WHEN_CLEARED = 0.05
# When a hunter gives up trying to see a point, it also gives up on the cells this near to it.
_GIVE_UP_RADIUS_IN_CELLS = 1.5


class Clue(NamedTuple):
    """What is known of a target that is not in view: a last sighting, an alarm or a noise."""

    position: Vec
    radius: float  # metres from `position` within which every place is equally likely
    velocity: Vec  # the target's last known velocity, or zero
    speed: float  # m/s: how fast the target is assumed to move. At least |velocity|, and above 0.
    age: float  # the seconds that have already passed since the target was there


class Belief:
    """An estimate of where an unseen target may be. With no `clue`, no place is favoured.

    Attributes:
        clue: The clue that this belief is centred on, or None for the belief of a patrol.
        unseen: For each cell, a value from 0 (just looked at) to 1 (never looked at).
        is_given_up: The cells that hunters have failed to see, and no longer drive to. A target may
            still be there, so these cells keep their probability.
        age: The seconds for which the probability has spread.
    """

    def __init__(self, space: SpaceMaps, clue: Clue | None = None) -> None:
        self._space = space
        self.clue = clue
        cell_count = len(space.lattice.points)
        self.unseen = np.ones(cell_count)
        self.is_given_up = np.zeros(cell_count, bool)
        if clue:
            self._path_lengths = path_lengths_from(space.lattice, space.flattened(clue.position))
            self._prior_distances = self._distances_along_heading(clue)
        self.age = clue.age if clue else 0.0
        self._start_time: float | None = None  # when the age was 0, once the clock is known
        self._last_diffusion_time = -math.inf

    def cell_weights(self) -> Floats:
        """Return each cell's unnormalised probability of holding the target, from 0 to 1."""
        return self.unseen * self._prior_cell_weights()

    def is_settled(self, cell: int) -> bool:
        """Return whether a cell has been cleared, or given up on."""
        return bool(self.unseen[cell] <= _MAX_UNSEEN_WHEN_CLEARED or self.is_given_up[cell])

    def weights_to_search(self) -> Floats:
        """Return `cell_weights`, with 0 for each cell that needs no look."""
        needs_a_look = (self.unseen >= _MIN_UNSEEN_TO_NEED_A_LOOK) & ~self.is_given_up
        return np.where(needs_a_look, self.cell_weights(), 0.0)

    def share_left_to_search(self) -> float:
        """Return the share of the prior probability that is neither seen nor given up on."""
        return float(self.weights_to_search().sum() / max(self._prior_cell_weights().sum(), 1e-300))

    def path_length_to(self, point: Vec) -> float:
        """Return the metres from the clue to a point, round walls, or inf if there is no way."""
        cell = nearest_lattice_cell(self._space.lattice, self._space.flattened(point))
        return float(self._path_lengths[cell])

    def advance_to(self, time: float) -> None:
        """Let the probability spread until this time."""
        if self._start_time is None:
            self._start_time = time - self.age
        self.age = max(self.age, time - self._start_time)
        if time >= self._last_diffusion_time + _BELIEF_DIFFUSION_PERIOD:
            self.unseen = _diffuse_to_neighbor_cells(
                self._space.lattice, self.unseen, self.is_given_up
            )
            self._last_diffusion_time = time

    def mark_seen(self, cells: Ints, decrement: float) -> None:
        """Lower the `unseen` value of some cells. A `decrement` of 1 clears them completely."""
        self.unseen[cells] = np.maximum(self.unseen[cells] - decrement, 0.0)
        self.is_given_up[cells] = False  # Whatever hid these cells has gone.

    def give_up_near(self, point: Vec) -> None:
        """Stop sending hunters to the cells round a point, after one has failed to see it."""
        lattice = self._space.lattice
        radius = _GIVE_UP_RADIUS_IN_CELLS * resolution(lattice.grid)
        self.is_given_up[cells_near(lattice, point, radius)] = True

    def restart(self, cells: Ints) -> None:
        """Make some cells unseen again."""
        self.unseen[cells] = 1
        self.is_given_up[cells] = False

    def _distances_along_heading(self, clue: Clue) -> Floats:
        """Return each cell's path length beyond the clue's radius, shorter ahead of the target."""
        offsets = self._space.lattice.points - self._space.flattened(clue.position)
        velocity = self._space.flattened(clue.velocity)
        # For each cell, this runs from 1 straight ahead of the target to -1 straight behind it.
        alignment = offsets @ velocity / (clue.speed * np.linalg.norm(offsets, axis=1) + 1e-300)
        beyond_radius = np.maximum(self._path_lengths - clue.radius, 0)
        distances: Floats = beyond_radius * (1 - _BIAS_TOWARD_TARGET_HEADING * alignment)
        return distances

    def _prior_cell_weights(self) -> Floats:
        """Return each cell's weight before anything is looked at. A solid cell's weight is 0."""
        lattice = self._space.lattice
        prior = (lattice.clearances > 0).astype(np.float64)
        if self.clue:
            spread = _TARGET_SPREAD_RATE * self.clue.speed * math.sqrt(self.age)
            prior *= np.exp(-self._prior_distances / (resolution(lattice.grid) / 2 + spread))
        return prior


@kernel
def _diffuse_to_neighbor_cells(lattice: Lattice, unseen: Floats, is_given_up: Bools) -> Floats:
    """Return the cells' values after one step of diffusion, which does not cross walls.

    No value falls, because a target may also stay where it is. Nothing spreads from a cell that is
    given up on, or its neighbours would draw the hunters back for ever.
    """
    diffused = np.empty(len(unseen))
    for cell in range(len(unseen)):
        net_inflow = 0.0
        for neighbor in lattice.neighbors[cell]:
            if neighbor >= 0 and not is_given_up[neighbor]:
                net_inflow += _SHARE_DIFFUSED_PER_STEP * (unseen[neighbor] - unseen[cell])
        diffused[cell] = unseen[cell] + max(net_inflow, 0.0)
    return diffused
