"""A PyBullet connection, with layers."""

from collections.abc import Iterable
from typing import Any, Self

import pybullet
from numpy.typing import ArrayLike

from sightbullet.engine import connection, overlap, poses
from sightbullet.engine.client import Client, client_with
from sightbullet.engine.targets import Link, Target, as_target
from sightbullet.errors import DisconnectedError, invalid, not_found
from sightbullet.geometry import checks

Selection = str | Iterable[str | Target]


class World:
    """A PyBullet world. `World(client)` borrows yours; `World.connect()` opens its own.

    `client` is a client id, a `BulletClient`, or a function returning either, for a host that
    replaces its client. Sensing never changes a borrowed world.
    """

    def __init__(self, client: Any) -> None:
        self._source = client  # held, as a BulletClient disconnects when it is collected
        self._owned = False
        self._closed = False
        self._layers: dict[str, dict[Target, None]] = {}
        self._layer_edits = 0
        self._bodies_at_refresh = 0
        if not callable(client):
            connection.client_id_of(client)

    @classmethod
    def connect(cls, gui: bool = False) -> Self:
        """Open a new client, with a window or headless. Use it in a `with` block."""
        world = cls(connection.connect(gui))
        world._owned = True
        return world

    @property
    def client_id(self) -> int:
        """The `physicsClientId` for plain pybullet calls."""
        if self._closed:
            raise DisconnectedError("this World is closed")
        return connection.client_id_of(self._source)

    def close(self) -> None:
        """Disconnect an owned world; only let go of a borrowed one. Safe to repeat."""
        if self._owned and not self._closed:
            connection.disconnect(self._source)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def tag(self, layer: str, *members: Target) -> None:
        """Add body ids, Links or Points to a layer, making the layer if it is new."""
        if not isinstance(layer, str):
            raise invalid("layer", layer, "a name")
        checked = [self._existing(member) for member in members]
        self._layers.setdefault(layer, {}).update(dict.fromkeys(checked))
        self._layer_edits += 1

    def untag(self, layer: str, *members: Target) -> None:
        """Take members out of a layer. The layer stays, even when it is empty."""
        present = self._layer(layer)
        for member in [as_target(member) for member in members]:
            present.pop(member, None)
        self._layer_edits += 1

    def overlap_sphere(self, center: ArrayLike, radius: float) -> list[int]:
        """The ids of the bodies whose colliders touch a sphere: `center` (3,), all in metres."""
        point = checks.vector("center", center)
        return overlap.overlap_sphere(self._client(), point, checks.positive("radius", radius))

    def refresh(self) -> None:
        """Update the engine's broadphase after loading or `restoreState` with no step since.

        This runs collision detection, which shifts the trajectory of bodies in contact.
        """
        client = self.client_id
        pybullet.performCollisionDetection(client)
        self._bodies_at_refresh = pybullet.getNumBodies(client)

    def _client(self) -> Client:
        client = client_with(self.client_id)
        if self._owned and client.body_count() != self._bodies_at_refresh:
            self.refresh()
        return client

    def _layer(self, layer: str) -> dict[Target, None]:
        if layer not in self._layers:
            raise not_found("layer", layer, self._layers)
        return self._layers[layer]

    def _existing(self, value: object) -> Target:
        target, client = as_target(value), client_with(self.client_id)
        if isinstance(target, int):
            client.require(target)
        elif isinstance(target, Link):
            poses.link_index(client.require(target.body), target.link)
        return target

    def _checked(self, name: str, selection: Selection) -> tuple[str | Target, ...]:
        """A selection as a tuple, every layer and body of which exists."""
        if isinstance(selection, str):
            selection = [selection]
        if isinstance(selection, Link) or not isinstance(selection, Iterable):
            raise invalid(name, selection, "a layer name, or a list")
        items = tuple(item if isinstance(item, str) else self._existing(item) for item in selection)
        self._members(items)
        return items

    def _members(self, selection: Iterable[str | Target]) -> tuple[Target, ...]:
        groups = (self._layer(item) if isinstance(item, str) else [item] for item in selection)
        return tuple(dict.fromkeys(member for group in groups for member in group))
