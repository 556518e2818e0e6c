"""`Snapshot`, an immutable copy of a world's visual geometry, and the `Hits` of rays cast at it."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sightbullet.engine.client import ENGINE_LOCK
from sightbullet.errors import InvalidValueError, invalid
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.rays import NO_IGNORED_LINKS, NO_KEY, RAY, empty_hits, matching_keys
from sightbullet.limits import MAX_RAYS, MAX_SURFACE_POINTS
from sightbullet.support import checks
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import Facade
from sightbullet.support.tables import zeros
from sightbullet.visuals.raycast.surface_points import sample_surfaces
from sightbullet.world.frozen_world import FrozenWorld
from sightbullet.world.targets import Link, key_of


@dataclass(frozen=True, eq=False)
class Hits:
    """The first hit of each ray, as returned by `Snapshot.cast`.

    In the shapes below, `...` is the shape of the rays after broadcasting.

    Attributes:
        distances: (...) metres from each ray's origin to its hit; inf for a miss.
        body: (...) the id of the body that was hit; -1 for a miss.
        link: (...) the index of the link that was hit; -1 for a base, and for a miss.
        points: (..., 3) the hit points in world coordinates; NaN for a miss.
        normals: (..., 3) the outward unit normals at the hits, in world coordinates; NaN for a
            miss.
    """

    distances: Floats
    body: NDArray[np.int32]
    link: NDArray[np.int32]
    points: Floats
    normals: Floats


class Snapshot(Facade[FrozenWorld]):
    """An immutable copy of a world's visual geometry, as returned by `World.snapshot`.

    Pass a snapshot as `snapshot=` to any sensor that uses visual geometry. Queries on a snapshot do
    not call PyBullet, so it can be pickled, and threads can query it in parallel.

    The exception is a body whose collider replaces visual shapes that cannot be read. PyBullet
    still casts the rays at that body, so a query that needs the body raises an error once it has
    moved or been removed. Such a snapshot cannot be pickled.
    """

    def __init__(self, frozen: FrozenWorld) -> None:
        self._internal = frozen

    def moved(
        self, body: int, pose: Pose | None = None, joints: Mapping[Any, Any] | None = None
    ) -> "Snapshot":
        """Return a new snapshot in which one body has another base pose or other joint positions.

        Mounts on the body move with it. This snapshot and the live world are left unchanged.

        Args:
            body: The id of the body to move.
            pose: The base's new pose, as for `resetBasePositionAndOrientation`. None keeps the
                current pose.
            joints: New joint positions, by joint name or index: radians for a revolute joint,
                metres for a prismatic joint, and a quaternion (x, y, z, w) for a spherical joint.
                Joint limits are not checked. Joints that are left out, or all joints if this is
                None, keep their positions.
        """
        body = checks.integer("body", body, 0)
        if pose is not None:
            checks.instance("pose", pose, Pose)
        if joints is not None:
            checks.instance("joints", joints, Mapping)
        return Snapshot(self._internal.moved(body, pose, joints or {}))

    def cast(self, origins: ArrayLike, directions: ArrayLike, range: float = 30) -> Hits:
        """Cast rays at the snapshot, and return the first hit of each.

        Casting is fastest when consecutive rays share an origin and point in similar directions.

        Args:
            origins: (..., 3) the start of each ray in world coordinates, in metres.
            directions: (..., 3) the direction of each ray, of any length but zero. The two arrays
                are broadcast together, so one origin can serve many directions.
            range: The length of the rays, in metres.
        """
        ray_origins = checks.array("origins", origins, (..., 3))
        unit_directions = checks.directions("directions", directions)
        try:
            vector_shape = np.broadcast_shapes(ray_origins.shape, unit_directions.shape)
        except ValueError:
            allowed = f"one that broadcasts with the origins' {ray_origins.shape}"
            raise invalid("the shape of directions", unit_directions.shape, allowed) from None
        ray_shape = vector_shape[:-1]
        count = math.prod(ray_shape)
        if count > MAX_RAYS:
            raise invalid("the number of rays", count, f"at most {MAX_RAYS:,}")

        rays = zeros(count, RAY)
        rays["origin"].reshape(vector_shape)[:] = ray_origins
        rays["direction"].reshape(vector_shape)[:] = unit_directions
        rays["far"] = checks.positive("range", range)
        rays["body"], rays["link"] = NO_KEY
        hits = empty_hits(count)
        with lock_for(self):
            for geometry in self._internal.geometries(None).blocking:
                geometry.cast(rays, hits, NO_IGNORED_LINKS, on_target=False)

        distances = hits["distance"].reshape(ray_shape)
        distances_or_nan = np.where(np.isinf(distances), np.nan, distances)
        points = ray_origins + unit_directions * distances_or_nan[..., None]
        body = hits["body"].astype(np.int32).reshape(ray_shape)
        link = hits["link"].astype(np.int32).reshape(ray_shape)
        normals = hits["normal"].reshape(vector_shape)
        with np.errstate(invalid="ignore"):  # a ray that starts inside a collider has no normal
            normals = normals / np.linalg.norm(normals, axis=-1, keepdims=True)
        return Hits(distances.copy(), body, link, points, normals)

    def surface(self, target: int | Link, count: int) -> tuple[Floats, Floats]:
        """Sample points evenly by area over the visual shapes of a body or a link.

        The same call always gives the same points. Faces that are hidden inside other shapes
        receive their share of the points too.

        Args:
            target: A body id or a `Link`.
            count: The number of points.

        Returns:
            The points (count, 3) in world coordinates, and their outward unit normals (count, 3).
        """
        count = checks.integer("count", count, 1, MAX_SURFACE_POINTS)
        key = key_of(self._internal.state, target)
        for unreadable_key, shape in self._internal.layout.unreadable.items():
            if matching_keys(np.array([unreadable_key]), [key])[0]:
                raise InvalidValueError(f"the surface of {target} is not known: {shape.cause}")
        visuals = self._internal.visuals
        target_visuals = visuals.subset(matching_keys(visuals.keys, [key]))
        if not len(target_visuals.keys):
            raise invalid("target", target, "one with a visual shape whose alpha is above 0")
        return sample_surfaces(target_visuals.shapes, target_visuals.pool, count)


def lock_for(snapshot: Snapshot | None) -> AbstractContextManager[object]:
    """Return the lock that a query must hold, which is none if the query will not call PyBullet."""
    if isinstance(snapshot, Snapshot) and not snapshot._internal.needs_live_world:
        return nullcontext()
    return ENGINE_LOCK
