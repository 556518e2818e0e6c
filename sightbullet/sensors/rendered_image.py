"""An `Image`'s internal data: the depth and segmentation buffers that a camera has drawn."""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import Light, lighting_of
from sightbullet.geometry.rays import NO_KEY, RangeReturns
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray, pixel_rays
from sightbullet.geometry.vectors import Frame
from sightbullet.sensors.lenses import Lens
from sightbullet.sensors.stereo import StereoRig
from sightbullet.support.arrays import Floats, Pixels, Singles
from sightbullet.support.compiled import threaded_kernel
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene


class RenderedImage:
    """Draws a scene from one eye. Colours and points are computed from the buffers on request.

    Attributes:
        buffers: What each pixel truly shows.
        measured: The same buffers, with the depths that the camera's depth sensor reports.
    """

    def __init__(
        self,
        scene: SensorScene,
        eyes: PlacedEyes,
        lens: Lens,
        light: Light,
        stereo: StereoRig | None,
    ) -> None:
        self.eye = eyes.poses[0]
        self.lens = lens
        self.link_names = scene.link_names()
        self._light = light
        self._carrier_bodies = eyes.carrier_bodies(0)
        # An orthographic view is rendered in perspective from far behind the camera. For any other
        # view, `pullback` is 0.
        position = vectors.add_scaled(self.eye.position, self.eye.forward, -lens.screen.pullback)
        self._render_frame = position, self.eye.orientation
        self.buffers, self.drawings = scene.draw(
            self._render_frame, eyes.ignored_links, lens.screen
        )
        self.measured = self.buffers
        self._inverse_depth_noise = 0.0
        if stereo:
            inverse_depths = stereo.measure(scene, eyes, self.buffers)
            self.measured = self.buffers._replace(inverse_depth=inverse_depths)
            self._inverse_depth_noise = stereo.inverse_depth_noise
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

    def depths(self) -> Singles:
        """Return each pixel's measured metres along the forward axis, or inf for no return."""
        inverse_depths = self.measured.inverse_depth
        screen = self.lens.screen
        if screen.pullback:
            # An orthographic image is rendered in perspective from far behind the camera, so
            # subtract that extra distance.
            rendered_depths = 1 / (inverse_depths.astype(np.float64) + screen.inverse_depth_offset)
            depths = rendered_depths - screen.pullback
            return np.where(inverse_depths > 0, depths, np.inf).astype(np.float32)
        with np.errstate(divide="ignore", invalid="ignore"):
            if screen.lens_rays is None:
                return np.reciprocal(inverse_depths)
            forward_parts = screen.lens_rays[..., 0]
            return np.where(inverse_depths > 0, forward_parts / inverse_depths, np.float32(np.inf))

    def world_points(self) -> Floats:
        """Return each pixel's measured world point (height, width, 3), or NaN for no return."""
        points = np.empty((*self.buffers.part.shape, 3))
        _unproject_depth_buffer(points, self.measured, self._render_frame, self.lens.screen)
        return points

    def range_returns(self) -> RangeReturns:
        """Return each pixel's ray in the world, for updating an occupancy grid."""
        position, orientation = self._render_frame
        screen = self.lens.screen
        part_by_pixel = self.buffers.part
        directions = pixel_rays(screen, np.arange(part_by_pixel.size).reshape(part_by_pixel.shape))
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        depth_per_range = directions[..., 0]
        # Flat near and far limits are depths, and spherical ones are ranges.
        limit_scales = (
            1 / depth_per_range if screen.optics.is_flat else np.ones(part_by_pixel.shape)
        )
        # A surface that the sensor failed to measure has a range of NaN, and so proves nothing.
        # The same goes for a pixel that has no ray.
        hit_ranges = np.linalg.norm(self.world_points() - position, axis=-1)
        is_empty = (part_by_pixel < 0) & ~np.isnan(depth_per_range)
        ranges = np.where(is_empty, screen.optics.far * limit_scales, hit_ranges)
        is_own_body = np.isin(self.link_keys[:, 0], self._carrier_bodies)[part_by_pixel]
        has_return = ~np.isnan(hit_ranges)
        noise = np.where(has_return, self._inverse_depth_noise * depth_per_range * ranges**2, 0.0)
        return RangeReturns(
            position,
            vectors.rotate_all(orientation, directions),
            screen.optics.near * limit_scales,
            ranges,
            has_return & ~is_own_body,
            noise,
        )


@threaded_kernel
def _unproject_depth_buffer(
    points: Floats, buffers: Buffers, camera_frame: Frame, screen: Screen
) -> None:
    """Convert the depth buffer to world `points` (height, width, 3), with NaN for no return."""
    position, orientation = camera_frame
    forward, left, up = vectors.axes(orientation)
    for row in range(screen.height):
        row_points = points[row]
        for column in range(screen.width):
            x, y, z = pixel_ray(screen, row, column)
            direction = vectors.add_scaled(vectors.scaled(forward, x), up, z)
            direction = vectors.add_scaled(direction, left, y)
            depth = depth_at(screen, buffers, row, column)
            depth = depth if buffers.inverse_depth[row, column] > 0 else np.nan
            vectors.put_vec(row_points, column, 0, vectors.add_scaled(position, direction, depth))
