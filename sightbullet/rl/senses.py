"""Encodes what a `Sight` sees as arrays of fixed size, for use as an RL observation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.limits import MAX_DISTANCE, MAX_OBSERVATION_LENGTH
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.query.eyes import Eye
from sightbullet.world.targets import Target, body_of
from sightbullet.world.world import World

Observation = dict[str, Any]
"""An observation from a Gymnasium `Dict` space: a dict from each key, such as "sight_targets", to
that key's array."""

# Stands in for infinity in observation spaces, because environment checkers want finite bounds.
FINITE_OBSERVATION_BOUND = MAX_DISTANCE
_NO_LAYER_INDEX = -1  # For a target in none of the listed layers, or a ray that hits nothing.
_OBSERVED_VALUES_PER_TARGET = 5  # x, y, z, the fraction in view, and the layer index.


def check_target_and_ray_counts(slots: int, rays: int) -> tuple[int, int]:
    """Validate the numbers of targets and of rays in an observation, and return them as ints."""
    return (
        checks.integer("slots", slots, 0, MAX_OBSERVATION_LENGTH),
        checks.integer("rays", rays, 0, MAX_OBSERVATION_LENGTH),
    )


class SightObservationEncoder:
    """Builds the observation arrays whose keys start with "sight_". See `SightObservation`."""

    def __init__(self, layers: Sequence[str], slots: int, rays: int) -> None:
        is_list = isinstance(layers, list | tuple)
        if not is_list or not all(isinstance(name, str) for name in layers):
            raise invalid("layers", layers, "a list of layer names")
        self._layers = layers
        self._slots, self._rays = check_target_and_ray_counts(slots, rays)

    def spaces(self) -> dict[str, spaces.Space[Any]]:
        """Return the Gymnasium space of each observation key, or {} if `slots` is 0."""
        if not self._slots:
            return {}
        layer_count = len(self._layers)
        subspaces: dict[str, spaces.Space[Any]] = {
            "sight_targets": _box_space_with_row_bounds(
                self._slots,
                row_low=[-FINITE_OBSERVATION_BOUND] * 3 + [0, _NO_LAYER_INDEX],
                row_high=[FINITE_OBSERVATION_BOUND] * 3 + [1, layer_count],
            ),
            "sight_mask": spaces.MultiBinary(self._slots),
            "sight_count": spaces.Box(0, FINITE_OBSERVATION_BOUND, (1,)),
        }
        if self._rays:
            subspaces["sight_rays"] = _box_space_with_row_bounds(
                self._rays,
                row_low=[0, _NO_LAYER_INDEX],
                row_high=[FINITE_OBSERVATION_BOUND, layer_count],
            )
        return subspaces

    def encode(self, sight: Sight, eye: Eye, view: View) -> Observation:
        """Return the observation arrays for the nearest visible targets and any distance rays."""
        seen_targets = view.seen
        target_table = np.zeros((self._slots, _OBSERVED_VALUES_PER_TARGET), np.float32)
        world_to_eye = vectors.inverse(view.eye.orientation)
        for row, target in zip(target_table, seen_targets):
            sighting = view[target]
            offset = vectors.minus(sighting.position, view.eye.position)
            x, y, z = vectors.rotate(world_to_eye, offset)
            row[:] = x, y, z, sighting.fraction, self._layer_index(sight.world, target)
        observation: Observation = {
            "sight_targets": target_table,
            "sight_mask": (np.arange(self._slots) < len(seen_targets)).astype(np.int8),
            "sight_count": np.array([len(seen_targets)], np.float32),
        }
        if self._rays:
            fan = sight.fan(eye, self._rays)
            layers = [
                self._layer_index(sight.world, hit) if hit else _NO_LAYER_INDEX for hit in fan.hits
            ]
            observation["sight_rays"] = np.stack([fan.distances, layers], 1).astype(np.float32)
        return observation

    def _layer_index(self, world: World, target: Target) -> int:
        """Return the index of the first layer that holds a target or its body, or -1 for none."""
        for index, layer in enumerate(self._layers):
            members = internal(world).layer(layer)
            if target in members or body_of(target) in members:
                return index
        return _NO_LAYER_INDEX


def _box_space_with_row_bounds(
    rows: int, row_low: list[float], row_high: list[float]
) -> spaces.Box:
    """Return a 2D float32 space in which every row has the same lower and upper bounds."""
    low = np.array([row_low] * rows, np.float32)
    high = np.array([row_high] * rows, np.float32)
    return spaces.Box(low, high)
