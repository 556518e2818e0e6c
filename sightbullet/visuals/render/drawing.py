"""One camera's view of visual shapes, from which colours and normals are computed."""

import numpy as np

from sightbullet.errors import UnknownShapeError
from sightbullet.geometry.lighting import Lighting
from sightbullet.geometry.rays import LinkKey, matching_keys
from sightbullet.geometry.screen import Buffers, Screen, empty_buffers
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels
from sightbullet.support.tables import Table, fill_table
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.render import lens_tracing, raster, shading, shadows
from sightbullet.visuals.render.shading import PIXEL_RUN_DTYPE, PixelRun
from sightbullet.visuals.shapes import ShapeArrays, select_shapes
from sightbullet.visuals.unreadable import UnreadableError

_WHITE_TEXTURE = np.full((1, 1, 3), 255, np.uint8)  # used for the shapes that have no texture


def draw_shapes(
    shapes: ShapeArrays,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    first_part: int,
) -> None:
    """Fill a z-buffer: by rasterising for a pinhole, and by ray tracing for a distorted lens."""
    draw = raster.draw if screen.lens_rays is None else lens_tracing.draw
    draw(shapes, pool, eye, screen, buffers, first_part)


class ShapeDrawing:
    """Visual shapes together with the z-buffer that one camera drew them into.

    This implements `geometry.screen.Drawing`. A pixel that shows shape i holds the id
    `first_part + i` in `buffers.part`.
    """

    def __init__(
        self,
        shapes: ShapeArrays,
        pool: MeshPool,
        textures: list[Texture],
        eye: Frame,
        screen: Screen,
        buffers: Buffers,
        first_part: int,
    ) -> None:
        self.keys = shapes.keys
        self._shapes = shapes
        self._pool = pool
        self._textures = textures
        self._eye = eye
        self._screen = screen
        self._buffers = buffers
        self._first_part = first_part

    def silhouette(self, key: LinkKey) -> Ints:
        """Return the flat indices of the pixels that a body or link would cover if unoccluded."""
        (shape_indices,) = matching_keys(self.keys, [key]).nonzero()
        selected = select_shapes(self._shapes, shape_indices)
        buffers = empty_buffers(self._screen)
        draw_shapes(selected, self._pool, self._eye, self._screen, buffers, 0)
        return np.flatnonzero(buffers.part >= 0)

    def shadows(self, toward: Vec) -> Bools:
        """Return which pixels lie in these shapes' shadows. `toward` is the light's unit vector."""
        return shadows.shadow_mask(
            self._shapes, self._pool, self._eye, self._screen, self._buffers, toward
        )

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        """Colour the pixels of `image` that show these shapes, one texture at a time."""
        runs = self._pixel_runs()
        runs = runs.take(runs["texture_index"].argsort(kind="stable"))
        # Find the first pixel run of each texture. Untextured runs, with index -1, come first.
        texture_indices = np.arange(-1, len(self._textures) + 1)
        starts = runs["texture_index"].searchsorted(texture_indices).tolist()
        for texture, start, end in zip([None, *self._textures], starts, starts[1:]):
            if start < end:
                pixels = self._texture_pixels(texture, runs[start]) if texture else _WHITE_TEXTURE
                shading.shade_pixel_runs(
                    image,
                    runs[start:end],
                    pixels,
                    self._shapes,
                    self._pool,
                    self._eye,
                    self._screen,
                    self._buffers,
                    light,
                    in_shadow,
                )

    def put_normals(self, normals: Floats) -> None:
        """Write the world-frame surface normal of each pixel that shows one of these shapes."""
        runs = self._pixel_runs()
        shading.write_normals(
            normals, runs, self._shapes, self._pool, self._eye, self._screen, self._buffers
        )

    def _pixel_runs(self) -> Table[PixelRun]:
        """Return the horizontal runs of pixels that each show one triangle or one round shape."""
        capacity = self._buffers.part.size // 2  # a first guess, which grows if it is too small
        arguments = self._buffers, self._shapes, self._first_part
        runs: Table[PixelRun] = fill_table(
            PIXEL_RUN_DTYPE, capacity, shading.find_pixel_runs, *arguments
        )
        return runs

    def _texture_pixels(self, texture: Texture, run: PixelRun) -> Pixels:
        """Return a texture's pixels. If they are unreadable, raise an error that names the body."""
        try:
            return texture.pixels
        except UnreadableError as error:
            body = self.keys[run.shape_index, 0]
            cause, remedy, _ = error.reason
            raise UnknownShapeError(
                f"the colour of body {body} is not known: {cause}. {remedy}"
            ) from None
