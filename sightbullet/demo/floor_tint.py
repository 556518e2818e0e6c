"""Tints the floor where a creature can see it, and where the first creature expects prey."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sightbullet.engine.building import RGB
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import bearing_span, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.sight.sight import Sight
from sightbullet.support.arrays import Floats
from sightbullet.world.ground import Ground
from sightbullet.world.query.eyes import Eye

_PREY_PROBABILITY_TINT_COLOR = np.array([0.5, 0.3, 0.75], np.float32)
_FLOOR_TINT_OPACITY = 0.5
_UPSAMPLED_GRID_POINTS_PER_SIDE = 512  # A coarse grid is enlarged to this size, to look smooth.
# Uneven ground is tested this many metres above its surface, where it cannot hide itself.
_GROUND_SAMPLE_HEIGHT = 0.01
# A pitched cone covers a wider range of bearings than a level one, by up to this many radians.
_PITCHED_CONE_BEARING_MARGIN = 0.15


class FlatRegion(NamedTuple):
    """The flat floor that one eye sees, stored as the unobstructed distance along each bearing."""

    eye: Pose
    bearing_limits: tuple[float, float]  # The right and left edges of the field, in radians.
    color: RGB
    bearings: Floats
    distances: Floats

    @property
    def radius(self) -> float:
        return float(self.distances.max())

    def visibility(self, bearings: Floats, distances: Floats) -> Floats:
        """Return 1 for each point that is seen and 0 for the others, given polar coordinates."""
        return (distances < np.interp(bearings, self.bearings, self.distances)).astype(float)


class UnevenRegion(NamedTuple):
    """The uneven ground that one eye sees, stored as a polar grid of samples."""

    eye: Pose
    bearing_limits: tuple[float, float]
    color: RGB
    radius: float
    is_seen: Floats  # (distances, bearings): 1 where the ground is seen, and otherwise 0

    def visibility(self, bearings: Floats, distances: Floats) -> Floats:
        """Return each point's visibility, from 0 to 1, given polar coordinates."""
        right, left = self.bearing_limits
        shares = _interpolate_grid(
            self.is_seen, (bearings - right) / (left - right), distances / self.radius
        )
        visibility: Floats = shares * (distances < self.radius)
        return visibility


VisibleRegion = FlatRegion | UnevenRegion


def sample_uneven_region(
    sight: Sight, eye: Eye, pose: Pose, ground: Ground, color: RGB, sample_count: int
) -> UnevenRegion:
    """Test about `sample_count` points on the ground with a sight, whose eye is at `pose`."""
    half_span = max(map(abs, bearing_span(optics_of(sight.field))))
    half_span = min(half_span + _PITCHED_CONE_BEARING_MARGIN, math.pi)
    side = math.isqrt(sample_count)
    fractions = (np.arange(side) + 0.5) / side
    directions = vectors.directions_from_angles(pose.yaw + half_span * (2 * fractions - 1))
    points = pose.position + sight.field.range * fractions[:, None, None] * directions
    heights = ground.heights_under(points[..., :2])
    points[..., 2] = np.nan_to_num(heights) + _GROUND_SAMPLE_HEIGHT
    is_seen = sight.sees([eye], points.reshape(-1, 3)).reshape(side, side)
    limits = -half_span, half_span
    return UnevenRegion(pose, limits, color, sight.field.range, is_seen.astype(float))


def tint_floor(
    colors: Floats,
    x: Floats,
    y: Floats,
    arena_size: tuple[float, float],
    regions: Sequence[VisibleRegion],
    belief: Floats | None,
) -> None:
    """Tint points on the floor where prey is expected, and where each creature can see.

    `colors` has shape (n, 3) and is changed in place. `x` and `y` have shape (n,), and give the
    points' world coordinates. `belief` is a (y, x) grid over the arena, from 0 to 1.
    """
    if belief is not None:
        strength = _interpolate_grid(belief, x / arena_size[0] + 0.5, y / arena_size[1] + 0.5)
        colors += _FLOOR_TINT_OPACITY * strength[:, None] * (_PREY_PROBABILITY_TINT_COLOR - colors)
    for region in regions:
        dx = x - region.eye.position[0]
        dy = y - region.eye.position[1]
        # For speed, first discard the points outside the region's bounding square.
        (nearby,) = ((np.abs(dx) < region.radius) & (np.abs(dy) < region.radius)).nonzero()
        bearings = (np.arctan2(dy[nearby], dx[nearby]) - region.eye.yaw + math.pi) % math.tau
        bearings -= math.pi
        right, left = region.bearing_limits
        is_ahead = (right < bearings) & (bearings < left)
        ahead = nearby[is_ahead]
        strength = region.visibility(bearings[is_ahead], np.hypot(dx[ahead], dy[ahead]))
        colors[ahead] += _FLOOR_TINT_OPACITY * strength[:, None] * (region.color - colors[ahead])


def _interpolate_grid(grid: Floats, x_fractions: Floats, y_fractions: Floats) -> Floats:
    """Interpolate a (y, x) grid at points given as fractions (0 to 1) of its width and height."""
    from PIL import Image

    size = _UPSAMPLED_GRID_POINTS_PER_SIDE
    image = Image.fromarray(grid.astype(np.float32))
    upsampled = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))
    rows = (y_fractions * size).astype(np.int32).clip(0, size - 1)
    columns = (x_fractions * size).astype(np.int32).clip(0, size - 1)
    values: Floats = upsampled[rows, columns]
    return values
