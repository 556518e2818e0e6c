"""The internals of a `World`: its PyBullet connection, its layers and its cache of shapes."""

import weakref
from typing import Any

from sightbullet.engine import bodies, connection, kinematics
from sightbullet.engine.client import Client, client_state, is_current
from sightbullet.errors import DisconnectedError, not_found
from sightbullet.geometry.aabb import AABB
from sightbullet.geometry.heightmaps import Heightmap
from sightbullet.world.model import GeometryModel
from sightbullet.world.targets import Link, Target, as_target


class WorldInternals:
    """The state of a `World` that the library's other packages need.

    `client_source` is a PyBullet client id, a `BulletClient`, or a function that returns either.
    """

    model: GeometryModel  # `World` replaces the model whenever its mesh folders change

    def __init__(self, client_source: Any) -> None:
        # A BulletClient disconnects when it is garbage collected, so a reference is kept.
        self._client_source = client_source
        self._owned_client: Client | None = None  # None if the user's program owns the client
        self._is_closed = False
        self._body_count_at_refresh = 0
        self.layers: dict[str, dict[Target, None]] = {}  # each inner dict serves as an ordered set
        self.layer_edits = 0  # a change in this counter invalidates cached selections
        # The bodies that sightbullet built from heightmaps, with each body's AABB at the time.
        self._heightmaps: dict[int, tuple[Heightmap, AABB]] = {}

    def take_ownership(self) -> None:
        """Make this world disconnect its client on closing, and keep the broadphase updated."""
        self._owned_client = client_state(self._client_source)

    def close(self) -> None:
        """Mark the world as closed, and disconnect the client if the world owns it."""
        _disconnect(self._owned_client)
        self._is_closed = True

    def close_when_collected(self) -> None:
        """Disconnect the owned client once this object is garbage collected.

        `World.connect` does not call this, since a program may drop the world and keep using
        the client.
        """
        weakref.finalize(self, _disconnect, self._owned_client).atexit = False

    @property
    def client_id(self) -> int:
        """The PyBullet client's current id. Raises `DisconnectedError` if the world is closed."""
        if self._is_closed or (self._owned_client and not is_current(self._owned_client)):
            raise DisconnectedError("this World is closed")
        if self._owned_client and connection.is_connected(self._client_source):
            return self._owned_client.id
        return connection.client_id_of(self._client_source)

    def client(self) -> Client:
        """Return the client. If this world owns it, a new body count triggers `refresh` first."""
        client = client_state(self.client_id)
        if self._owned_client and bodies.count(client.id) != self._body_count_at_refresh:
            self.refresh()
        return client

    def refresh(self) -> None:
        """Update PyBullet's broadphase by running collision detection."""
        client_id = self.client_id
        bodies.update_broadphase(client_id)
        self._body_count_at_refresh = bodies.count(client_id)

    def register_heightmap(self, body: int, heightmap: Heightmap) -> None:
        """Record the top surface of a fixed body, so that its heights can be found without rays."""
        self._heightmaps[body] = heightmap, bodies.link_aabb(self.client_id, body, -1)

    def heightmap_of(self, body: int) -> Heightmap | None:
        """Return a body's registered surface, unless the body has since been moved or removed."""
        if body not in self._heightmaps or bodies.link_count(self.client_id, body) is None:
            return None
        heightmap, registered_aabb = self._heightmaps[body]
        return heightmap if bodies.link_aabb(self.client_id, body, -1) == registered_aabb else None

    def layer(self, name: str) -> dict[Target, None]:
        """Return a layer's members as an ordered set, or raise `NotFoundError`."""
        if name not in self.layers:
            raise not_found("layer", name, self.layers)
        return self.layers[name]

    def existing_target(self, value: object) -> Target:
        """Convert a user's value to a target, and check that its body and link exist."""
        target = as_target(value)
        if isinstance(target, Link):
            kinematics.link_index(client_state(self.client_id), target.body, target.link)
        elif isinstance(target, int):
            bodies.checked_link_count(self.client_id, target)
        return target


def _disconnect(client: Client | None) -> None:
    """Disconnect a client, unless that was done already and its id may have been reused."""
    if client and is_current(client):
        connection.disconnect(client.id)
