"""The world about some eyes, read once for one query."""

from typing import NamedTuple

import numpy as np

from sightbullet.colliders.snapshot import Colliders
from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.lines import LINE, NO_KEY, Housings, Line, lay
from sightbullet.geometry.tables import Table, empty
from sightbullet.geometry.vectors import Floats
from sightbullet.sight.eyes import PlacedEyes
from sightbullet.visuals.snapshot import Visuals


class Snapshot(NamedTuple):
    eyes: PlacedEyes
    housings: Housings
    colliders: Colliders | None
    visuals: Visuals | None
    eye: int = 0  # the one that `rays` start from

    @property
    def geometries(self) -> list[Colliders | Visuals]:
        if self.colliders and self.visuals:
            return [self.colliders, self.visuals]
        only = self.colliders or self.visuals
        return [only] if only else []

    def find_obstacles(self, lines: Table[Line]) -> None:
        """Records the first one on each line."""
        if self.visuals:  # first, as a hit spares engine rays
            self.visuals.trace(lines, self.housings, on_target=False)
        if self.colliders:
            self.colliders.trace(lines, self.housings, on_target=False)

    def rays(self, directions: Floats, near: Floats | float, far: Floats | float) -> Table[Line]:
        """Lines along unit `directions` (n, 3) in the eye's frame, from `near` to `far`."""
        lines: Table[Line] = empty(len(directions), LINE)
        limits = np.empty((2, len(directions)))
        limits[0], limits[1] = near, far
        _lay_rays(lines, self.eyes.frames, self.eye, directions, limits)
        return lines

    def cast(self, directions: Floats, near: Floats | float, far: Floats | float) -> Table[Line]:
        """Those rays, each with its first obstacle, whose `distance` is measured from the eye."""
        lines = self.rays(directions, near, far)
        self.find_obstacles(lines)
        lines["distance"] += near
        return lines


@kernel
def _lay_rays(
    lines: Table[Line], frames: Floats, eye: int, directions: Floats, limits: Floats
) -> None:
    origin, orientation = vectors.frame_at(frames, eye)
    for ray in range(len(lines)):
        direction = vectors.rotate(orientation, vectors.vec_at(directions, ray, 0))
        start = vectors.along(origin, direction, limits[0, ray])
        lay(lines[ray], eye, start, vectors.along(origin, direction, limits[1, ray]), NO_KEY)
