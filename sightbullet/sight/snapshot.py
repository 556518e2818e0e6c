"""The world about some eyes, read once for one query."""

from typing import NamedTuple

import numpy as np

from sightbullet.colliders.snapshot import Colliders
from sightbullet.geometry import vectors
from sightbullet.geometry.lines import Eyes, Hits, Lines, no_hits
from sightbullet.geometry.vectors import Floats, Ints
from sightbullet.sight.eyes import PlacedEyes
from sightbullet.visuals.snapshot import Visuals


class Snapshot(NamedTuple):
    placed: PlacedEyes
    eyes: Eyes
    colliders: Colliders | None
    visuals: Visuals | None
    eye: int = 0  # the one that `rays` start from

    @property
    def geometries(self) -> list[Colliders | Visuals]:
        return [geometry for geometry in (self.colliders, self.visuals) if geometry]

    def first_obstacles(self, lines: Lines, which: Ints) -> Hits:
        hits = no_hits(len(lines.eye))
        if self.visuals and self.visuals.is_obstacle.any():  # first, as a hit spares engine rays
            self.visuals.trace(self.eyes, lines, which, hits, on_target=False)
        if self.colliders:
            self.colliders.trace(self.eyes, lines, which, hits, on_target=False)
        return hits

    def rays(self, directions: Floats, near: Floats | float, far: Floats | float) -> Lines:
        """Lines along unit `directions` (n, 3) in the eye's frame, from `near` to `far`."""
        eye, count = self.placed.poses[self.eye], len(directions)
        ends = vectors.rotated(eye.orientation, directions)
        ends *= np.reshape(far, (-1, 1))
        ends += eye.position
        return Lines(np.full(count, self.eye), ends, np.full((count, 2), -1), np.full(count, near))

    def cast(self, directions: Floats, near: Floats | float, far: Floats | float) -> Hits:
        """The first obstacle on each of those rays, and its distance from the eye."""
        lines = self.rays(directions, near, far)
        hits = self.first_obstacles(lines, np.arange(len(directions)))
        return Hits(hits.distance + lines.skips, hits.key)
