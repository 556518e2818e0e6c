"""An `Image`'s internal data: the depth and segmentation buffers that a camera has drawn."""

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
        self.link_names = scene.link_names()
        self._light = light
        self._carrier_bodies = eyes.carrier_bodies(0)
        # An orthographic view is rendered in perspective from far behind the camera. For any other
        # view, `pullback` is 0.
        position = vectors.add_scaled(self.eye.position, self.eye.forward, -screen.pullback)
        self.render_frame = position, self.eye.orientation
        self.buffers, self.drawings = scene.draw(self.render_frame, eyes.ignored_links, screen)
        # Map each pixel's shape index (`buffers.part`) to a (body, link). An empty pixel has the
        # index -1, so a placeholder comes last.
        keys = [*(drawing.keys for drawing in self.drawings), np.array([NO_KEY])]
        self.link_keys = np.vstack(keys).astype(np.int32)

    def colors(self) -> Pixels:
        """Shade and return the RGB image."""
        lighting = lighting_of(self._light)
        image_shape = self.buffers.part.shape
        colors = np.full((*image_shape, 3), 255, np.uint8)
        in_shadow = np.zeros(image_shape, bool)
        if self._light.shadows:
            for drawing in self.drawings:
                in_shadow |= drawing.shadows(lighting.direction)
        for drawing in self.drawings:
            drawing.paint(colors, lighting, in_shadow)
        return colors

    def world_points(self) -> Floats:
        """Return the world point of each pixel (height, width, 3), or NaN for an empty pixel."""
        points = np.empty((*self.buffers.part.shape, 3))
        _unproject_depth_buffer(points, self.buffers, self.render_frame, self.screen)
        return points

    def range_returns(self) -> RangeReturns:
        """Return each pixel's ray in the world, for updating an occupancy grid."""
        position, orientation = self.render_frame
        optics = self.screen.optics
        part_by_pixel = self.buffers.part
        # The cast is needed because `pixel_ray` accepts arrays, but is annotated for one pixel.
        rows, columns = cast(Any, np.indices(part_by_pixel.shape))
        directions = np.stack(np.broadcast_arrays(*pixel_ray(self.screen, rows, columns)), axis=-1)
        range_per_depth = np.linalg.norm(directions, axis=-1)
        directions = vectors.rotate_all(orientation, directions / range_per_depth[..., None])
        # Flat near and far limits are depths, and spherical ones are ranges.
        limit_scales = range_per_depth if optics.is_flat else np.ones_like(range_per_depth)
        is_hit = part_by_pixel >= 0
        hit_ranges = np.linalg.norm(self.world_points() - position, axis=-1)
        ranges = np.where(is_hit, hit_ranges, optics.far * limit_scales)
        is_hit[is_hit] = ~np.isin(self.link_keys[:, 0], self._carrier_bodies)[part_by_pixel[is_hit]]
        return RangeReturns(position, directions, optics.near * limit_scales, ranges, is_hit, 0.0)


@kernel
def _unproject_depth_buffer(
    points: Floats, buffers: Buffers, camera_frame: Frame, screen: Screen
) -> None:
    """Convert the depth buffer to world `points` (height, width, 3), with NaN for empty pixels."""
    position, orientation = camera_frame
    forward, left, up = vectors.axes(orientation)
    for row in range(screen.height):
        row_points = points[row]
        for column in range(screen.width):
            _, y, z = pixel_ray(screen, row, column)
            direction = vectors.add_scaled(vectors.add_scaled(forward, up, z), left, y)
            depth = depth_at(screen, buffers, row, column)
            depth = depth if buffers.part[row, column] >= 0 else np.nan
            vectors.put_vec(row_points, column, 0, vectors.add_scaled(position, direction, depth))
