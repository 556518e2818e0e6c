"""Visual shapes as one camera drew them."""

import numpy as np

from sightbullet.errors import UnknownShapeError
from sightbullet.geometry.lighting import Lighting
from sightbullet.geometry.rays import LinkKey, matching_keys
from sightbullet.geometry.screen import Buffers, Screen, blank
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels
from sightbullet.support.tables import Table, fill_table
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.render import raster, shading, shadows
from sightbullet.visuals.render.shading import RUN, Run
from sightbullet.visuals.shapes import Shapes, rows_of
from sightbullet.visuals.unreadable import UnreadableError

_WHITE = np.full((1, 1, 3), 255, np.uint8)


class ShapeDrawing:
    """A `geometry.screen.Drawing`."""

    def __init__(
        self,
        shapes: Shapes,
        pool: MeshPool,
        textures: list[Texture],
        view: tuple[Frame, Screen, Buffers],
        first_part: int,
    ) -> None:
        self.keys, self._shapes, self._pool, self._textures = shapes.keys, shapes, pool, textures
        self._view, self._first_part = view, first_part

    def silhouette(self, key: LinkKey) -> Ints:
        eye, screen, _ = self._view
        own, alone = (
            rows_of(self._shapes, matching_keys(self.keys, [key]).nonzero()[0]),
            blank(screen),
        )
        raster.draw(own, self._pool, eye, screen, alone, 0)
        return np.flatnonzero(alone.part >= 0)

    def shadows(self, toward: Vec) -> Bools:
        return shadows.in_shadow(self._shapes, self._pool, *self._view, toward)

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        runs = self._runs()
        runs = runs.take(runs["texture"].argsort(kind="stable"))
        starts = runs["texture"].searchsorted(np.arange(-1, len(self._textures) + 1)).tolist()
        for texture, start, end in zip([None, *self._textures], starts, starts[1:]):
            if start < end:
                pixels = self._pixels_of(texture, runs[start]) if texture else _WHITE
                scene = self._shapes, self._pool, *self._view
                shading.paint(image, runs[start:end], pixels, *scene, light, in_shadow)

    def put_normals(self, normals: Floats) -> None:
        shading.put_normals(normals, self._runs(), self._shapes, self._pool, *self._view)

    def _runs(self) -> Table[Run]:
        buffers = self._view[2]
        arguments = buffers, self._shapes, self._first_part
        runs: Table[Run] = fill_table(RUN, buffers.part.size // 2, shading.find_runs, *arguments)
        return runs

    def _pixels_of(self, texture: Texture, run: Run) -> Pixels:
        try:
            return texture.pixels
        except UnreadableError as error:
            body, (cause, remedy, _) = self.keys[run.part, 0], error.shape
            raise UnknownShapeError(
                f"the colour of body {body} is not known: {cause}. {remedy}"
            ) from None
