"""A world's visual geometry at one moment."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.engine.client import ENGINE_LOCK
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import NO_KEY, NONE_IGNORED, RAY, empty_hits, matching_keys
from sightbullet.limits import MAX_RAYS, MAX_SURFACE_POINTS
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade
from sightbullet.support.tables import zeros
from sightbullet.visuals.raycast.surface_points import spread_over
from sightbullet.world.frozen_world import FrozenWorld
from sightbullet.world.targets import Link, key_of


@dataclass(frozen=True, eq=False)
class Hits:
    """Where some rays first hit. Each array has the rays' shape, with 3 more for a vector.

    `distances` are in metres, and inf for a miss. `body` and `link` are then -1, and the `points`
    and their unit outward `normals`, in the world, are NaN.
    """

    distances: Floats
    body: NDArray[np.int32]
    link: NDArray[np.int32]
    points: Floats
    normals: Floats


class Snapshot(Facade[FrozenWorld]):
    """The visual geometry of a world as it stood at `World.snapshot()`. It never changes.

    Pass it as `snapshot=` to any sensor on visual geometry. It needs no engine, so it can be
    pickled and shared by threads. The exception is a collider that stands in for a shape that
    cannot be read: the engine answers for that, and a query raises once it has moved or gone.
    """

    def __init__(self, frozen: FrozenWorld) -> None:
        self._internal = frozen

    def moved(
        self, body: int, pose: Pose | None = None, joints: Mapping[Any, Any] | None = None
    ) -> "Snapshot":
        """Another snapshot, in which a body has a new base `pose`, or new `joints`, or both.

        The pose is as for `resetBasePositionAndOrientation`. `joints` maps names or indices to
        radians or metres, or to a quaternion for a ball joint. Mounts on the body follow it.
        """
        body = checks.integer("body", body, 0)
        if pose is not None:
            checks.instance("pose", pose, Pose)
        if joints is not None:
            checks.instance("joints", joints, Mapping)
        return Snapshot(self._internal.moved(body, pose, joints or {}))

    def cast(self, origins: ArrayLike, directions: ArrayLike, range: float = 30) -> Hits:
        """The first hits within `range` metres, of rays whose arrays (..., 3) broadcast together.

        Directions may have any length. Neighbouring rays from one origin are the fastest.
        """
        starts = checks.array("origins", origins, (..., 3))
        ways = checks.directions("directions", directions)
        try:
            shape = np.broadcast_shapes(starts.shape, ways.shape)
        except ValueError:
            allowed = f"one that broadcasts with the origins' {starts.shape}"
            raise invalid("the shape of directions", ways.shape, allowed) from None
        if (count := math.prod(shape[:-1])) > MAX_RAYS:
            raise invalid("the number of rays", count, f"at most {MAX_RAYS:,}")
        rays, hits = zeros(count, RAY), empty_hits(count)
        rays["origin"].reshape(shape)[:], rays["direction"].reshape(shape)[:] = starts, ways
        rays["far"], rays["body"], rays["link"] = checks.positive("range", range), *NO_KEY
        with ENGINE_LOCK:
            for geometry in self._internal.geometries(None).blocking:
                geometry.cast(rays, hits, NONE_IGNORED, on_target=False)
        distances, normals = hits["distance"].reshape(shape[:-1]), hits["normal"].reshape(shape)
        points = starts + ways * np.where(np.isinf(distances), np.nan, distances)[..., None]
        body, link = (hits[name].astype(np.int32).reshape(shape[:-1]) for name in ("body", "link"))
        with np.errstate(invalid="ignore"):  # a ray from inside a collider meets no surface
            normals = normals / np.linalg.norm(normals, axis=-1, keepdims=True)
        return Hits(distances.copy(), body, link, points, normals)

    def surface(self, target: int | Link, count: int) -> tuple[Floats, Floats]:
        """Points (count, 3) spread evenly by area over a body or a `Link`, and their unit normals.

        They are the same every time. Faces that other parts cover get their share too.
        """
        count = checks.integer("count", count, 1, MAX_SURFACE_POINTS)
        key = key_of(self._internal.state, target)
        for unreadable, why in self._internal.layout.unreadable.items():
            if matching_keys(np.array([unreadable]), [key])[0]:
                raise InvalidValueError(f"the surface of {target} is not known: {why.cause}")
        own = self._internal.visuals.only(matching_keys(self._internal.visuals.keys, [key]))
        if not len(own.keys):
            raise invalid("target", target, "one with a visual shape whose alpha is above 0")
        return spread_over(own.shapes, own.pool, count)
