"""A view and a ray fan as arrays of fixed size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.limits import MAX_DISTANCE, MAX_OBSERVED
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.query.eyes import Eye
from sightbullet.world.targets import Target, body_of
from sightbullet.world.world import World

Observation = dict[str, Any]
LARGE = MAX_DISTANCE  # finite, as the checkers ask


class Senses:
    def __init__(self, layers: Sequence[str], slots: int, rays: int) -> None:
        if not isinstance(layers, list | tuple) or not all(isinstance(n, str) for n in layers):
            raise invalid("layers", layers, "a list of layer names")
        self._layers = layers
        self._slots = checks.integer("slots", slots, 0, MAX_OBSERVED)
        self._rays = checks.integer("rays", rays, 0, MAX_OBSERVED)

    def spaces(self) -> dict[str, spaces.Space[Any]]:
        def table(rows: int, low: list[float], high: list[float]) -> spaces.Box:
            return spaces.Box(np.array([low] * rows, "f4"), np.array([high] * rows, "f4"))

        if not self._slots:
            return {}
        top = len(self._layers)
        found: dict[str, spaces.Space[Any]] = {
            "sight_targets": table(self._slots, [-LARGE] * 3 + [0, -1], [LARGE] * 3 + [1, top]),
            "sight_mask": spaces.MultiBinary(self._slots),
            "sight_count": spaces.Box(0, LARGE, (1,)),
        }
        if self._rays:
            found["sight_rays"] = table(self._rays, [0, -1], [LARGE, top])
        return found

    def read(self, sight: Sight, eye: Eye, view: View) -> Observation:
        seen, table = view.seen, np.zeros((self._slots, 5), np.float32)
        into_frame = vectors.inverse(view.eye.orientation)
        for row, target in zip(table, seen):
            sighting = view[target]
            place = vectors.rotate(into_frame, vectors.minus(sighting.position, view.eye.position))
            row[:] = *place, sighting.fraction, self._layer_of(sight.world, target)
        found: Observation = {
            "sight_targets": table,
            "sight_mask": (np.arange(self._slots) < len(seen)).astype(np.int8),
            "sight_count": np.array([len(seen)], np.float32),
        }
        if self._rays:
            fan = sight.fan(eye, self._rays)
            layers = [self._layer_of(sight.world, hit) if hit else -1 for hit in fan.hits]
            found["sight_rays"] = np.stack([fan.distances, layers], 1).astype(np.float32)
        return found

    def _layer_of(self, world: World, target: Target) -> int:
        for index, layer in enumerate(self._layers):
            members = internal(world).layer(layer)
            if target in members or body_of(target) in members:
                return index
        return -1
