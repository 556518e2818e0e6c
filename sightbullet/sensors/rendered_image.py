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
        """Return the start and end of each pixel's ray in the world, to update an occupancy grid.

        A ray runs from the near limit to the surface hit, or to the far limit for an empty
        pixel. A hit on the body that carries the camera is not marked as a hit.
        """
        position, orientation = self.render_frame
        screen = self.screen
        part_by_pixel = self.buffers.part
        is_hit = part_by_pixel.ravel() >= 0
        # The cast is needed because `pixel_ray` accepts arrays, but is annotated for one pixel.
        rows, columns = cast(Any, np.indices(part_by_pixel.shape).reshape(2, -1))
        directions = np.column_stack(np.broadcast_arrays(*pixel_ray(screen, rows, columns)))
        # The directions have unit depth, which suits flat clipping planes. Spherical near and far
        # limits need directions of unit length.
        if not screen.optics.is_flat:
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        directions = vectors.rotate_all(orientation, directions)
        near_points = position + directions * screen.optics.near
        far_points = position + directions * screen.optics.far
        ends = np.where(is_hit[:, None], self.world_points().reshape(-1, 3), far_points)
        is_hit &= ~np.isin(self.link_keys[:, 0], self._carrier_bodies).take(part_by_pixel.ravel())
        return RangeReturns(near_points, ends, is_hit)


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
