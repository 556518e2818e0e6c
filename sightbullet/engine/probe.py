"""Closest-point queries between a link and a probe shape that belongs to no body.

No body is added to the world, so the user's program cannot notice these queries.
"""

from typing import Any

import pybullet

from sightbullet.engine.client import Client
from sightbullet.geometry.vectors import Vec

SPHERE_RADIUS = 0.001  # the radius in metres of the probe sphere that stands in for a point
_NO_BODY = -1
_NO_SHAPE = -1
_ANY_LINK = -2  # the link index with which `getClosestPoints` does not filter by link
# A reset of the world is detected by watching the highest of this many user data ids. A higher id
# is less likely to recur by chance after a reset, but takes more PyBullet calls to obtain.
_USER_DATA_ID_COUNT_FOR_RESET_CHECK = 61


class Probe:
    """Finds the closest points between a link and a small sphere or a box.

    Create a new `Probe` for each query, because each one checks for `resetSimulation` only once.

    PyBullet cannot free collision shapes, so probe shapes are cached on the `Client` and reused.
    After `resetSimulation`, however, PyBullet gives their ids to the user's new shapes, and even
    trying a stale id prints a warning. The cache is therefore cleared when a reset is suspected.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._has_checked_for_reset = False

    def closest_points(
        self,
        body: int,
        link: int,
        position: Vec,
        max_distance: float,
        half_extents: Vec | None = None,
    ) -> Any:
        """Return the `getClosestPoints` results between a link and a probe shape at `position`.

        The probe is a tiny sphere, or an axis-aligned box if `half_extents` is given. Points that
        are more than `max_distance` metres apart are left out.
        """
        client = self.client
        if not self._has_checked_for_reset:
            self._has_checked_for_reset = True
            _check_for_world_reset(client, body)
        shape = client.probe_shapes.get(half_extents)
        if shape is None:
            shape = client.probe_shapes[half_extents] = _create_probe_shape(client.id, half_extents)
        return pybullet.getClosestPoints(
            _NO_BODY,
            body,
            max_distance,
            _ANY_LINK,
            link,
            shape,
            _NO_SHAPE,
            position,
            physicsClientId=client.id,
        )


def suspected_reset_count(client: Client, body: int) -> int:
    """Return a counter that rises after every `resetSimulation`, and sometimes without one.

    `body` can be any body that exists. The check leaves that body unchanged.
    """
    _check_for_world_reset(client, body)
    return client.suspected_resets


def _create_probe_shape(client: int, half_extents: Vec | None) -> int:
    """Create the collision shape for a box probe, or for the sphere if `half_extents` is None."""
    shape: int
    if half_extents:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_BOX, 0, half_extents, physicsClientId=client
        )
    else:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_SPHERE, SPHERE_RADIUS, physicsClientId=client
        )
    return shape


def _check_for_world_reset(client: Client, body: int) -> None:
    """If the world may have been reset, clear the cached probe shapes and count the reset.

    PyBullet gives no notice of a reset, so one is inferred from user data ids. PyBullet hands out
    the id that was freed most recently, and starts again from 0 after a reset. So this function
    frees a high id, and expects to be given that id at the next check. Any other id means that
    there may have been a reset.

    A permanent user data entry would be simpler, but after `syncBodyInfo` such an entry corrupts
    the user's own entries. `body` holds the temporary entries, and is left unchanged.
    """
    if _allocate_and_free_user_data_ids(client.id, body, 1) != client.expected_user_data_id:
        client.expected_user_data_id = _allocate_and_free_user_data_ids(
            client.id, body, _USER_DATA_ID_COUNT_FOR_RESET_CHECK
        )
        client.probe_shapes = {}
        client.suspected_resets += 1


def _allocate_and_free_user_data_ids(client: int, body: int, count: int) -> int:
    """Allocate `count` user data ids, free them in ascending order, and return the highest."""
    ids: list[int] = sorted(
        pybullet.addUserData(body, f"sightbullet-{index}", "1", -1, -1, client)
        for index in range(count)
    )
    for user_data_id in ids:
        pybullet.removeUserData(user_data_id, client)
    return ids[-1]
