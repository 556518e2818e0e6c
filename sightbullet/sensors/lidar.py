"""A lidar, which measures range along a fixed pattern of rays."""

from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import RangeReturns, rays_from_frame
from sightbullet.limits import MAX_RAYS
from sightbullet.sensors.noise import NoiseSource
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade
from sightbullet.support.lazy import cached_property
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.snapshot import Snapshot, lock_for
from sightbullet.world.world import World

_RAYS_PER_BATCH = 4096  # few enough that a batch of rays stays in the processor's cache


class SweepRays(NamedTuple):
    """A `Sweep`'s internal data: the direction and result of each ray of one lidar scan."""

    eye: Pose
    directions: Floats  # (elevations, bearings, 3): unit vectors in the eye's frame
    range_limits: Cone  # only the cone's `near` and `range` are used
    ranges: Floats  # metres, or inf for no return
    body: NDArray[np.int32]  # the id of the body that each ray hit, or -1
    is_dropped: Bools | bool  # the rays lost to dropout, or just False for a noiseless lidar
    carrier_bodies: list[int]  # the bodies that carry the lidar
    noise: float  # the standard deviation of a range, in metres

    def range_returns(self) -> RangeReturns:
        """Return the sweep's rays in the world, for updating an occupancy grid."""
        shape = self.directions.shape[:2]
        ranges = np.where(self.is_dropped, np.nan, np.minimum(self.ranges, self.range_limits.range))
        is_hit = (self.ranges < np.inf) & ~np.isin(self.body, self.carrier_bodies)
        return RangeReturns(
            self.eye.position,
            vectors.rotate_all(self.eye.orientation, self.directions),
            np.full(shape, self.range_limits.near),
            ranges.reshape(shape),
            is_hit.reshape(shape),
            np.full(shape, self.noise),
        )


@dataclass(frozen=True, eq=False)
class Sweep(Facade[SweepRays]):
    """One lidar scan, as returned by `Lidar.scan`.

    Each array has a row for each of the lidar's elevations, and a column for each of its bearings.

    Attributes:
        eye: The lidar's `Pose` in the world at the time of the scan.
        ranges: The distance that each ray measured, in metres, or inf for no return.
        body: The id of the body that each ray hit, or -1 for no return.
        link: The index of the link that each ray hit, or -1 for a base or for no return.
    """

    eye: Pose
    ranges: Floats
    body: NDArray[np.int32]
    link: NDArray[np.int32]
    _internal: SweepRays = field(repr=False)

    @cached_property
    def points(self) -> Floats:
        """The point cloud in the world (elevations, bearings, 3), with NaN for no return."""
        ranges = np.where(np.isfinite(self.ranges), self.ranges, np.nan)[..., None]
        directions = self._internal.directions
        return vectors.rotate_all(self.eye.orientation, directions) * ranges + self.eye.position


class Lidar:
    """A range sensor that casts one ray for each combination of a bearing and an elevation.

    Args:
        world: The world to scan.
        bearings_deg: The angle of each column of rays to the left of forward, in degrees.
        elevations_deg: The angle of each row of rays above the sensor's XY plane, in degrees.
        range: The greatest distance that gives a return, in metres.
        near: The distance at which the rays start, in metres. Nearer surfaces are ignored.
        geometry: "visual" to hit the visual shapes, or "collision" to hit the colliders.
        noise: The standard deviation of Gaussian noise on each measured range, in metres.
        dropout: The probability, from 0 to 1, that any one ray's return is lost.
        seed: The seed for the noise and the dropout.
    """

    def __init__(
        self,
        world: World,
        bearings_deg: ArrayLike,
        elevations_deg: ArrayLike = (0,),
        range: float = 30,
        near: float = 0,
        geometry: GeometryName = "visual",
        *,
        noise: float = 0,
        dropout: float = 0,
        seed: int = 0,
    ) -> None:
        self._bearings_deg = _checked_angles("bearings_deg", bearings_deg, 360)
        self._elevations_deg = _checked_angles("elevations_deg", elevations_deg, 90)
        _check_ray_count(len(self._bearings_deg) * len(self._elevations_deg))
        self._range_limits = Cone(360, range, near)  # A `Cone` validates and stores the two limits.
        self._noise = checks.number("noise", noise, 0)
        self._dropout = checks.number("dropout", dropout, 0, 1)
        self._noise_source = NoiseSource(seed)
        self._reader = SceneReader(world, geometry)
        self._directions = vectors.directions_from_angles(
            np.radians(self._bearings_deg), np.radians(self._elevations_deg)[:, None]
        )

    @classmethod
    def rings(
        cls,
        world: World,
        rings: int = 16,
        rays: int = 1024,
        lowest_deg: float = -15,
        highest_deg: float = 15,
        **options: Any,
    ) -> "Lidar":
        """Create a 360-degree lidar with evenly spaced rings of evenly spaced rays.

        Args:
            world: The world to scan.
            rings: The number of rings. A single ring lies midway between the two elevation limits.
            rays: The number of rays in each ring. Their bearings increase from -180 degrees.
            lowest_deg: The elevation of the lowest ring, in degrees.
            highest_deg: The elevation of the highest ring, in degrees.
            **options: Further arguments for `Lidar`, such as `range` and `noise`.
        """
        _check_ray_count(checks.integer("rings", rings, 1) * checks.integer("rays", rays, 1))
        lowest = checks.number("lowest_deg", lowest_deg, -90, 90)
        highest = checks.number("highest_deg", highest_deg, lowest, 90)
        elevations = np.linspace(lowest, highest, rings) if rings > 1 else [(lowest + highest) / 2]
        return cls(world, np.linspace(-180, 180, rays, endpoint=False), elevations, **options)

    @property
    def bearings_deg(self) -> Floats:
        """The bearing of each column of a sweep, in degrees to the left of forward."""
        return self._bearings_deg.copy()

    @property
    def elevations_deg(self) -> Floats:
        """The elevation of each row of a sweep, in degrees upward."""
        return self._elevations_deg.copy()

    @property
    def range(self) -> float:
        """The greatest distance that gives a return, in metres."""
        return self._range_limits.range

    def scan(self, eye: Eye, snapshot: Snapshot | None = None) -> Sweep:
        """Cast every ray once, and return the measurements as a `Sweep`.

        Args:
            eye: The lidar's `Pose`, or its `Mount` on a body.
            snapshot: A `Snapshot` to scan, which needs `geometry="visual"`. None means the live
                world.
        """
        near = self._range_limits.near
        far = self._range_limits.range
        directions = self._directions.reshape(-1, 3)
        ray_count = len(directions)
        ranges = np.empty(ray_count)
        body = np.empty(ray_count, np.int32)
        link = np.empty(ray_count, np.int32)
        with lock_for(snapshot):
            scene, placed_eyes = self._reader.read([eye], snapshot)
            for first in range(0, ray_count, _RAYS_PER_BATCH):
                batch = slice(first, first + _RAYS_PER_BATCH)
                rays = rays_from_frame(placed_eyes.frame(0), directions[batch], near, far)
                hits = scene.cast(rays, placed_eyes.ignored_links)
                ranges[batch] = hits["distance"]
                body[batch] = hits["body"]
                link[batch] = hits["link"]

        pose = placed_eyes.poses[0]
        is_dropped: Bools | bool = False
        if self._noise or self._dropout:
            random = self._noise_source.generator_for(pose, ranges)
            noisy_ranges = ranges + random.normal(0, self._noise, ray_count)
            is_dropped = random.random(ray_count) < self._dropout
            has_return = np.isfinite(ranges) & ~is_dropped
            ranges = np.where(has_return, noisy_ranges.clip(near, far), np.inf)
            body[is_dropped] = -1
            link[is_dropped] = -1

        sweep_rays = SweepRays(
            pose,
            self._directions,
            self._range_limits,
            ranges,
            body,
            is_dropped,
            placed_eyes.carrier_bodies(0),
            self._noise,
        )
        shape = self._directions.shape[:2]
        return Sweep(
            pose, ranges.reshape(shape), body.reshape(shape), link.reshape(shape), sweep_rays
        )


def _checked_angles(name: str, value: Any, max_deg: float) -> Floats:
    """Convert the argument called `name` to a non-empty array of angles within +/- `max_deg`."""
    _check_ray_count(length_hint(value))  # Refuse a huge sequence before copying it into an array.
    angles = checks.array(name, value, ("n",), max_deg)
    if not len(angles):
        raise invalid(name, value, "a list of at least one angle")
    return angles


def _check_ray_count(ray_count: int) -> None:
    if ray_count > MAX_RAYS:
        raise invalid("the number of rays", ray_count, f"at most {MAX_RAYS:,}")
