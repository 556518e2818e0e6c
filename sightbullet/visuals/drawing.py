"""Visual shapes as one camera drew them."""

import numpy as np

from sightbullet.geometry.rays import Key, covered
from sightbullet.geometry.screen import Screen, blank
from sightbullet.geometry.vectors import Frame, Ints
from sightbullet.visuals import raster
from sightbullet.visuals.meshes import Pool
from sightbullet.visuals.shapes import Shapes, rows_of


class ShapeDrawing:
    """A `geometry.screen.Drawing`."""

    def __init__(self, shapes: Shapes, pool: Pool, eye: Frame, screen: Screen) -> None:
        self.keys, self._shapes, self._pool = shapes.keys, shapes, pool
        self._eye, self._screen = eye, screen

    def silhouette(self, key: Key) -> Ints:
        own, alone = (
            rows_of(self._shapes, covered(self.keys, [key]).nonzero()[0]),
            blank(self._screen),
        )
        raster.draw(own, self._pool, self._eye, self._screen, alone, 0)
        return np.flatnonzero(alone.part >= 0)
