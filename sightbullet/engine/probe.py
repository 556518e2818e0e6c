"""Closest points between a link and a shape that is on no body, which the host cannot notice."""

from typing import Any

import pybullet

from sightbullet.engine.client import Client
from sightbullet.geometry.vectors import Vec

RADIUS = 0.001  # of the sphere that stands for a point
_ANY_LINK = -2
_TOKEN_ENTRIES = 61


class Probe:
    """Good for as long as the world stands still. Make a new one for each query.

    Shapes cannot be freed, so the client keeps them. But `resetSimulation` gives their ids to the
    host's new shapes, and merely trying a stale id prints a warning.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._is_checked = False

    def contacts(self, body: int, link: int, at: Vec, reach: float, half: Vec | None = None) -> Any:
        """`getClosestPoints` for a tiny sphere, or for a box with the half extents `half`."""
        client = self.client
        if not self._is_checked:
            self._is_checked = True
            _forget_if_reset(client, body)
        shape = client.probe_shapes.get(half)
        if shape is None:
            shape = client.probe_shapes[half] = _new_shape(client.id, half)
        return pybullet.getClosestPoints(
            -1, body, reach, _ANY_LINK, link, shape, -1, at, physicsClientId=client.id
        )


def resets(client: Client, body: int) -> int:
    """A number that changes at every `resetSimulation`, and at times without one."""
    _forget_if_reset(client, body)
    return client.resets


def _new_shape(client: int, half: Vec | None) -> int:
    options = (pybullet.GEOM_BOX, 0, half) if half else (pybullet.GEOM_SPHERE, RADIUS)
    shape: int = pybullet.createCollisionShape(*options, physicsClientId=client)
    return shape


def _forget_if_reset(client: Client, body: int) -> None:
    """Drops what a reset would make wrong, if there may have been one. `body` keeps no mark.

    The engine hands out the user-data id that was freed last, and starts again from 0 after a
    reset. So we free a high id, and later ask for one: if another comes, there may have been a
    reset. A lasting entry would be simpler, but after `syncBodyInfo` it corrupts the host's own.
    """
    if _borrow_user_data_ids(client.id, body, 1) != client.reset_token:
        client.reset_token = _borrow_user_data_ids(client.id, body, _TOKEN_ENTRIES)
        client.probe_shapes, client.resets = {}, client.resets + 1


def _borrow_user_data_ids(client: int, body: int, count: int) -> int:
    """Takes `count` ids and frees them again, the highest last. Returns that one."""
    entries: list[int] = sorted(
        pybullet.addUserData(body, f"sightbullet-{index}", "1", -1, -1, client)
        for index in range(count)
    )
    for entry in entries:
        pybullet.removeUserData(entry, client)
    return entries[-1]
