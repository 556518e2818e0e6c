"""The internal object behind an `Image`: the buffers that one camera has drawn."""

from typing import Any, cast

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import Light, lighting_of
from sightbullet.geometry.rays import NO_KEY, RangeReturns
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Floats, Pixels
from sightbullet.support.compiled import kernel
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene


class RenderedImage:
    """Draws a scene from one eye. Colours and points are computed from the buffers on request."""

    def __init__(self, scene: SensorScene, eyes: PlacedEyes, screen: Screen, light: Light) -> None:
        self.eye = eyes.poses[0]
        self.screen = screen
        self.names = scene.names()
        self.texture_fault = scene.geometries.texture_fault
        self._light = light
        self._carriers = eyes.carrying(0)
        position = vectors.add_scaled(self.eye.position, self.eye.forward, -screen.pullback)
        self.frame = position, self.eye.orientation
        self.buffers, self.drawings = scene.draw(self.frame, eyes.ignored_links, screen)
        # The (body, link) of each part. NO_KEY comes last, so that part -1 selects it.
        keys = [*(drawing.keys for drawing in self.drawings), np.array([NO_KEY])]
        self.keys = np.vstack(keys).astype(np.int32)

    def colors(self, channels: int) -> Pixels:
        """Shade the image, as RGB with 3 `channels` or as opaque RGBA with 4."""
        light, shape = lighting_of(self._light), self.buffers.part.shape
        colors, in_shadow = np.full((*shape, channels), 255, np.uint8), np.zeros(shape, bool)
        for drawing in self.drawings if self._light.shadows else ():
            in_shadow |= drawing.shadows(light.direction)
        for drawing in self.drawings:
            drawing.paint(colors, light, in_shadow)
        return colors

    def points(self) -> Floats:
        points = np.empty((*self.buffers.part.shape, 3))
        _unproject(points, self.buffers, self.frame, self.screen)
        return points

    def returns(self) -> RangeReturns:
        (position, orientation), screen, parts = self.frame, self.screen, self.buffers.part
        is_hit = parts.ravel() >= 0
        rows, columns = cast(Any, np.indices(parts.shape).reshape(2, -1))
        ways = np.column_stack(np.broadcast_arrays(*pixel_ray(screen, rows, columns)))
        if not screen.optics.is_flat:
            ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        ways = vectors.rotated(orientation, ways)
        ends = np.where(
            is_hit[:, None], self.points().reshape(-1, 3), position + ways * screen.optics.far
        )
        is_hit &= ~np.isin(self.keys[:, 0], self._carriers).take(parts.ravel())
        return RangeReturns(position + ways * screen.optics.near, ends, is_hit)


@kernel
def _unproject(points: Floats, buffers: Buffers, eye: Frame, screen: Screen) -> None:
    forward, left, up = vectors.axes(eye[1])
    for row in range(screen.height):
        line = points[row]
        for column in range(screen.width):
            _, y, z = pixel_ray(screen, row, column)
            ray = vectors.add_scaled(vectors.add_scaled(forward, up, z), left, y)
            depth = depth_at(screen, buffers, row, column)
            point = vectors.add_scaled(
                eye[0], ray, depth if buffers.part[row, column] >= 0 else np.nan
            )
            vectors.put_vec(line, column, 0, point)
