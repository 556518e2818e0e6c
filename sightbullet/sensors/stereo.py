"""`Stereo`: the noise and the holes of a depth camera that triangulates between two lenses."""

from dataclasses import dataclass

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.sensors.lenses import Lens
from sightbullet.sensors.noise import NoiseSource
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Singles
from sightbullet.support.compiled import threaded_kernel
from sightbullet.world.query.eyes import PlacedEyes
from sightbullet.world.query.sensor_scene import SensorScene

# The second lens sees a point if its ray there ends within this share of the point's distance. An
# obstacle that is so near to the point hides less than a pixel, for disparities up to 200 pixels.
_SAME_POINT_TOLERANCE = 0.005


@dataclass(frozen=True)
class Stereo:
    """The settings of a stereo depth sensor, for a `Camera`'s `stereo` argument.

    The camera measures each pixel's disparity, `fx * baseline / depth`, with Gaussian noise. So the
    noise in depth grows with the square of the depth. A pixel that the second lens cannot see has
    no return.

    Args:
        baseline: How far the second lens is to the right of the camera's eye, in metres.
        noise_px: The standard deviation of the noise on each disparity, in pixels.
        seed: The seed for the noise.
    """

    baseline: float = 0.055
    noise_px: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        checks.set_frozen(
            self,
            baseline=checks.positive("baseline", self.baseline),
            noise_px=checks.number("noise_px", self.noise_px, 0),
            seed=checks.seed(self.seed),
        )


class StereoRig:
    """Turns a camera's true depths into those that a stereo pair of its lens would measure.

    Attributes:
        inverse_depth_noise: The standard deviation of a measured 1 / depth, in 1 / metres.
    """

    def __init__(self, stereo: Stereo, lens: Lens) -> None:
        self._baseline = stereo.baseline
        self._lens = lens
        self._noise_source = NoiseSource(stereo.seed)
        self.inverse_depth_noise = stereo.noise_px * lens.screen.column_step / stereo.baseline

    def measure(self, scene: SensorScene, eyes: PlacedEyes, true_buffers: Buffers) -> Singles:
        """Return the measured counterpart of `true_buffers.inverse_depth`, with 0 for no return."""
        measured = true_buffers.inverse_depth * self._is_seen_by_second_lens(
            scene, eyes, true_buffers
        )
        if self.inverse_depth_noise:
            random = self._noise_source.generator_for(eyes.poses[0], true_buffers.inverse_depth)
            noise = random.standard_normal(measured.shape, np.float32)
            noise *= self.inverse_depth_noise
            _add_disparity_noise(measured, noise, self._lens.screen)
        return measured

    def _is_seen_by_second_lens(
        self, scene: SensorScene, eyes: PlacedEyes, buffers: Buffers
    ) -> Bools:
        """Return whether each pixel's point is in the second lens's image, and is not hidden."""
        screen = self._lens.screen
        rays, inverse_distances = _rays_from_second_lens(screen, buffers, self._baseline)
        columns, rows = np.moveaxis(self._lens.project(rays.astype(np.float64)), -1, 0)
        is_in_image = np.abs(columns - (screen.width - 1) / 2) <= screen.width / 2
        is_in_image &= np.abs(rows - (screen.height - 1) / 2) <= screen.height / 2

        # The far limit is moved out of the way, because it applies to the first lens.
        optics = screen.optics._replace(far=2 * screen.optics.far + self._baseline)
        eye = eyes.frame(0)
        second_eye = vectors.to_world(eye, (0.0, -self._baseline, 0.0)), eye[1]
        second_screen = screen._replace(optics=optics, lens_rays=rays)
        traced, _ = scene.draw(second_eye, eyes.ignored_links, second_screen)
        errors = np.abs(traced.inverse_depth - inverse_distances)
        is_seen: Bools = is_in_image & (errors < _SAME_POINT_TOLERANCE * inverse_distances)
        return is_seen


@threaded_kernel
def _rays_from_second_lens(
    screen: Screen, buffers: Buffers, baseline: float
) -> tuple[Singles, Singles]:
    """Return the unit ray from the second lens to each pixel's point, and 1 / the point's distance.

    An empty pixel gets NaN for both. So does a point at a depth of 0 or less, with no disparity.
    """
    rays = np.empty((screen.height, screen.width, 3), np.float32)
    inverse_distances = np.empty((screen.height, screen.width), np.float32)
    for row in range(screen.height):
        for column in range(screen.width):
            depth = (
                depth_at(screen, buffers, row, column) if buffers.part[row, column] >= 0 else np.nan
            )
            x, y, z = vectors.scaled(pixel_ray(screen, row, column), depth)
            offset = (x, y + baseline, z) if x > 0 else (np.nan, np.nan, np.nan)
            inverse_distance = 1 / vectors.norm(offset)
            inverse_distances[row, column] = inverse_distance
            for axis in range(3):
                rays[row, column, axis] = offset[axis] * inverse_distance
    return rays, inverse_distances


@threaded_kernel
def _add_disparity_noise(inverse_depths: Singles, noise: Singles, screen: Screen) -> None:
    """Add noise to each return's 1 / depth. A return that then falls out of range is lost."""
    optics = screen.optics
    for row in range(screen.height):
        for column in range(screen.width):
            ray = pixel_ray(screen, row, column)
            # The buffer counts in lengths of the pixel's ray, and the noise is in forward depth.
            noisy = inverse_depths[row, column] + noise[row, column] * ray[0]
            extent = (ray[0] if optics.is_flat else vectors.norm(ray)) / noisy
            has_return = inverse_depths[row, column] > 0 and optics.near <= extent <= optics.far
            inverse_depths[row, column] = noisy if has_return else 0.0
