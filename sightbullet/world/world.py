"""A PyBullet connection, with its layers and its model."""

import os
import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, connection, kinematics
from sightbullet.engine.client import Client, client_with, exclusive, is_current
from sightbullet.errors import DisconnectedError, SightBulletError, invalid, not_found
from sightbullet.geometry.overlap import overlap_spheres
from sightbullet.support import checks
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.world.model import Model
from sightbullet.world.snapshot import Snapshot, take_snapshot
from sightbullet.world.targets import Link, Target, as_target

Folders = Iterable[str | os.PathLike[str]]


class World:
    """A PyBullet world. `World(client)` borrows yours; `World.connect()` opens its own.

    `client` is a client id, a `BulletClient`, or a function returning either, for a host that
    replaces its client. Sensing never changes a borrowed world. `mesh_folders` are searched for
    visual meshes whose names are relative. With `collider_fallback=True`, a visual shape that
    cannot be known is seen by its collider, and is no error. A World cannot be copied or pickled.
    """

    def __init__(
        self, client: Any, mesh_folders: Folders = (), collider_fallback: bool = False
    ) -> None:
        checks.instance("collider_fallback", collider_fallback, bool)
        self._home, self._collider_fallback = os.getcwd(), collider_fallback
        self._source = client  # held, as a BulletClient disconnects when it is collected
        self._owned: Client | None = None
        self._closed = False
        self._layers: dict[str, dict[Target, None]] = {}
        self._layer_edits = 0
        self._bodies_at_refresh = 0
        self.mesh_folders = mesh_folders
        if not callable(client):
            connection.client_id_of(client)

    @classmethod
    def connect(cls, gui: bool = False) -> Self:
        """Open a new client, with a window or headless. Use it in a `with` block."""
        world = cls(connection.connect(gui))
        world._owned = client_with(world._source)
        return world

    @property
    def client_id(self) -> int:
        """The `physicsClientId` for plain pybullet calls."""
        if self._closed or (self._owned and not is_current(self._owned)):
            raise DisconnectedError("this World is closed")
        if self._owned and connection.is_connected(self._source):
            return self._owned.id
        return connection.client_id_of(self._source)

    @property
    def mesh_folders(self) -> Folders:
        """Searched after the working directory, and before `pybullet_data`. They can be set."""
        return self._mesh_folders

    @mesh_folders.setter
    def mesh_folders(self, folders: Folders) -> None:
        is_one = isinstance(folders, str | os.PathLike) or not isinstance(folders, Iterable)
        given: list[Any] = [folders] if is_one else [*folders]
        for folder in given:
            if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
                raise invalid("each of mesh_folders", folder, "a folder that exists")
        self._mesh_folders = tuple(map(os.path.abspath, given))
        self._model = Model(Locator(self._mesh_folders, self._home), self._collider_fallback)

    @property
    def collider_fallback(self) -> bool:
        """Whether colliders stand in for visual shapes that cannot be known. It can be set."""
        return self._collider_fallback

    @collider_fallback.setter
    def collider_fallback(self, allowed: bool) -> None:
        checks.instance("collider_fallback", allowed, bool)
        self._collider_fallback = self._model.collider_fallback = allowed

    def close(self) -> None:
        """Disconnect an owned world; only let go of a borrowed one. Safe to repeat."""
        _disconnect(self._owned)
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        refuse_copy(self)

    def tag(self, layer: str, *members: Target) -> None:
        """Add body ids, Links or Points to a layer, making the layer if it is new."""
        if not isinstance(layer, str):
            raise invalid("layer", layer, "a name")
        checked = [existing(self, member) for member in members]
        self._layers.setdefault(layer, {}).update(dict.fromkeys(checked))
        self._layer_edits += 1

    def untag(self, layer: str, *members: Target) -> None:
        """Take members out of a layer. The layer stays, even when it is empty."""
        present = layer_of(self, layer)
        for member in [as_target(member) for member in members]:
            present.pop(member, None)
        self._layer_edits += 1

    def members(self, layer: str) -> tuple[Target, ...]:
        """What a layer holds, in the order of tagging."""
        return tuple(layer_of(self, layer))

    @exclusive
    def overlap_sphere(self, center: ArrayLike, radius: float) -> list[int]:
        """The ids of the bodies whose colliders touch a sphere: `center` (3,), all in metres."""
        point, reach = checks.vector("center", center), checks.positive("radius", radius)
        client = client_of(self)
        colliders = Colliders(client, read_ids(client))
        rows = overlap_spheres(np.array([point]), reach, colliders)["row"]
        return sorted(set(colliders.keys[rows, 0].tolist()))

    @exclusive
    def snapshot(self) -> Snapshot:
        """The visual geometry as it stands, for any number of eyes and sensors to query."""
        return take_snapshot(self._model, partial(client_of, self))

    def refresh(self) -> None:
        """Update the engine's broadphase. Scans of colliders are slower while that is stale.

        This runs collision detection, which shifts the trajectory of bodies in contact.
        """
        client = client_with(self.client_id)
        bodies.update_broadphase(client.id)
        self._bodies_at_refresh = bodies.count(client.id)


def close_when_collected(world: World) -> None:
    """Not for every World of ours, since a program may keep only the id of one that it opened."""
    weakref.finalize(world, _disconnect, world._owned).atexit = False


def _disconnect(client: Client | None) -> None:
    if client and is_current(client):
        connection.disconnect(client.id)


def refuse_copy(thing: object) -> NoReturn:
    raise SightBulletError(
        f"a {type(thing).__name__} cannot be copied or pickled, because both would share one "
        f"PyBullet client. Make a new one instead"
    )


def client_of(world: World) -> Client:
    """For a query. A world of our own is refreshed whenever its number of bodies has changed."""
    client = client_with(world.client_id)
    if world._owned and bodies.count(client.id) != world._bodies_at_refresh:
        world.refresh()
    return client


def model_of(world: World) -> Model:
    return world._model


def layer_of(world: World, layer: str) -> dict[Target, None]:
    if layer not in world._layers:
        raise not_found("layer", layer, world._layers)
    return world._layers[layer]


def existing(world: World, value: object) -> Target:
    target = as_target(value)
    if isinstance(target, Link):
        kinematics.link_index(client_with(world.client_id), target.body, target.link)
    elif isinstance(target, int):
        bodies.require(world.client_id, target)
    return target
