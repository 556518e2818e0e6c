"""The world about some eyes, read once for one query."""

from typing import NamedTuple

import numpy as np

from sightbullet.colliders.snapshot import Colliders
from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel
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
        skips, lengths = np.empty((2, len(directions)))
        skips[:], lengths[:] = near, far
        return Lines(*_rays(self.eyes.frames, self.eye, directions, lengths), skips)

    def cast(self, directions: Floats, near: Floats | float, far: Floats | float) -> Hits:
        """The first obstacle on each of those rays, and its distance from the eye."""
        lines = self.rays(directions, near, far)
        hits = self.first_obstacles(lines, np.arange(len(directions)))
        return Hits(hits.distance + lines.skips, hits.key)


@kernel
def _rays(
    frames: Floats, eye: int, directions: Floats, lengths: Floats
) -> tuple[Ints, Floats, Ints]:
    count, frame = len(directions), vectors.frame_at(frames, eye)
    eyes, ends, keys = (
        np.empty(count, np.int64),
        np.empty((count, 3)),
        np.empty((count, 2), np.int64),
    )
    for ray in range(count):
        local = vectors.scaled(vectors.vec_at(directions, ray, 0), lengths[ray])
        vectors.put_vec(ends, ray, 0, vectors.to_world(frame, local))
        eyes[ray], keys[ray, 0], keys[ray, 1] = eye, -1, -1
    return eyes, ends, keys
