"""A scanning range finder."""

from dataclasses import dataclass, field
from functools import cached_property
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Cone
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import RangeReturns, rays_from
from sightbullet.limits import MAX_RAYS
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.world import World

_RAYS_AT_ONCE = 4096  # so that they stay in the processor's cache


class SweepRays(NamedTuple):
    """The internal object behind a `Sweep`. Its arrays have a row for each ray."""

    eye: Pose
    directions: Floats  # unit vectors in the eye's frame
    limits: Cone
    ranges: Floats
    body: NDArray[np.int32]
    is_lost: Bools | bool  # to dropout, which says nothing of what is there
    carriers: list[int]

    def returns(self) -> RangeReturns:
        is_kept = ~np.broadcast_to(self.is_lost, len(self.ranges))
        ways = vectors.rotated(self.eye.orientation, self.directions[is_kept])
        ranges, body = self.ranges[is_kept], self.body[is_kept]
        starts = self.eye.position + ways * self.limits.near
        ends = self.eye.position + ways * np.minimum(ranges, self.limits.range)[:, None]
        return RangeReturns(starts, ends, (ranges < np.inf) & ~np.isin(body, self.carriers))


@dataclass(frozen=True, eq=False)
class Sweep(Facade[SweepRays]):
    """One scan from the Pose `eye`. Its arrays are (elevations, bearings).

    `ranges` is in metres, and inf for no return. `body` and `link` say what was hit, and are -1
    for no return.
    """

    eye: Pose
    ranges: Floats
    body: NDArray[np.int32]
    link: NDArray[np.int32]
    _internal: SweepRays = field(repr=False)

    @cached_property
    def points(self) -> Floats:
        """(elevations, bearings, 3) in the world, and NaN for no return."""
        ranges = np.where(np.isfinite(self.ranges), self.ranges, np.nan)[..., None]
        directions = self._internal.directions.reshape(*self.ranges.shape, 3)
        return vectors.rotated(self.eye.orientation, directions) * ranges + self.eye.position


class Lidar:
    """Casts a ray at each of `bearings_deg` (left) on each of `elevations_deg` (up), as given.

    Rays run from `near` to `range` metres. Each return has a Gaussian error of `noise` metres, and
    is lost at the rate `dropout`, both drawn from `seed`. `geometry` is "visual" or "collision".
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
        self._bearings = _angles("bearings_deg", bearings_deg, 360)
        self._elevations = _angles("elevations_deg", elevations_deg, 90)
        _check_count(len(self._bearings) * len(self._elevations))
        self._limits = Cone(360, range, near)
        self._noise = checks.number("noise", noise, 0)
        self._dropout = checks.number("dropout", dropout, 0, 1)
        self._random = np.random.default_rng(checks.seed(seed))
        self._reader = SceneReader(world, geometry)
        angles = np.radians(self._bearings), np.radians(self._elevations)[:, None]
        self._directions = vectors.directions(*angles)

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
        """Evenly spaced `rings` of `rays` all the way round, from -180 degrees leftward.

        A single ring is midway between `lowest_deg` and `highest_deg`. `options` are `Lidar`'s.
        """
        _check_count(checks.integer("rings", rings, 1) * checks.integer("rays", rays, 1))
        low = checks.number("lowest_deg", lowest_deg, -90, 90)
        high = checks.number("highest_deg", highest_deg, low, 90)
        elevations = np.linspace(low, high, rings) if rings > 1 else [(low + high) / 2]
        return cls(world, np.linspace(-180, 180, rays, endpoint=False), elevations, **options)

    @property
    def bearings_deg(self) -> Floats:
        """(bearings,): the angle of each column of a sweep."""
        return self._bearings.copy()

    @property
    def elevations_deg(self) -> Floats:
        """(elevations,): the angle of each row of a sweep."""
        return self._elevations.copy()

    @property
    def range(self) -> float:
        """The farthest return, in metres."""
        return self._limits.range

    @engine_locked
    def scan(self, eye: Eye, snapshot: Snapshot | None = None) -> Sweep:
        """Take a `Sweep` from a `Pose` or a `Mount`, of the live world or of a `snapshot`."""
        near, far, shape = self._limits.near, self._limits.range, self._directions.shape[:2]
        scene, placed = self._reader.read([eye], snapshot)
        directions = self._directions.reshape(-1, 3)
        ranges, (body, link) = np.empty(len(directions)), np.empty((2, len(directions)), np.int32)
        for first in range(0, len(directions), _RAYS_AT_ONCE):
            some = slice(first, first + _RAYS_AT_ONCE)
            rays = rays_from(placed.frame(0), directions[some], near, far)
            hits = scene.cast(rays, placed.ignored_links)
            ranges[some], body[some], link[some] = hits["distance"], hits["body"], hits["link"]
        if self._noise:
            noisy = ranges + self._random.normal(0, self._noise, len(ranges))
            ranges = np.where(np.isfinite(ranges), noisy.clip(near, far), np.inf)
        lost: Bools | bool = False
        if self._dropout:
            lost = self._random.random(len(ranges)) < self._dropout
            ranges[lost], body[lost], link[lost] = np.inf, -1, -1
        grids = ranges.reshape(shape), body.reshape(shape), link.reshape(shape)
        pose = placed.poses[0]
        cast = SweepRays(pose, directions, self._limits, ranges, body, lost, placed.carrying(0))
        return Sweep(pose, *grids, cast)


def _angles(name: str, value: Any, limit: float) -> Floats:
    _check_count(length_hint(value))
    angles = checks.array(name, value, ("n",), limit)
    if not len(angles):
        raise invalid(name, value, "a list of at least one angle")
    return angles


def _check_count(rays: int) -> None:
    if rays > MAX_RAYS:
        raise invalid("the number of rays", rays, f"at most {MAX_RAYS:,}")
