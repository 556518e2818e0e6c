"""A PyBullet connection, with its layers and its model."""

import os
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import connection
from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid, not_copyable
from sightbullet.geometry.overlap import overlap_spheres
from sightbullet.support import checks
from sightbullet.support.internals import Facade, internal
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.world.core import WorldCore
from sightbullet.world.frozen_world import FrozenWorld
from sightbullet.world.model import GeometryModel
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.targets import Target, as_target

Folders = Iterable[str | os.PathLike[str]]


class World(Facade[WorldCore]):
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
        self._internal = WorldCore(client)
        self.mesh_folders = mesh_folders
        if not callable(client):
            connection.client_id_of(client)

    @classmethod
    def connect(cls, gui: bool = False) -> Self:
        """Open a new client, with a window or headless. Use it in a `with` block."""
        world = cls(connection.connect(gui))
        internal(world).take_ownership()
        return world

    @property
    def client_id(self) -> int:
        """The `physicsClientId` for plain pybullet calls."""
        return self._internal.client_id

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
        self._internal.model = GeometryModel(
            Locator(self._mesh_folders, self._home), self._collider_fallback
        )

    @property
    def collider_fallback(self) -> bool:
        """Whether colliders stand in for visual shapes that cannot be known. It can be set."""
        return self._collider_fallback

    @collider_fallback.setter
    def collider_fallback(self, allowed: bool) -> None:
        checks.instance("collider_fallback", allowed, bool)
        self._collider_fallback = self._internal.model.collider_fallback = allowed

    def close(self) -> None:
        """Disconnect an owned world; only let go of a borrowed one. Safe to repeat."""
        self._internal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise not_copyable(self)

    def tag(self, layer: str, *members: Target) -> None:
        """Add body ids, Links or Points to a layer, making the layer if it is new."""
        if not isinstance(layer, str):
            raise invalid("layer", layer, "a name")
        checked = [self._internal.existing_target(member) for member in members]
        self._internal.layers.setdefault(layer, {}).update(dict.fromkeys(checked))
        self._internal.layer_edits += 1

    def untag(self, layer: str, *members: Target) -> None:
        """Take members out of a layer. The layer stays, even when it is empty."""
        present = self._internal.layer(layer)
        for member in [as_target(member) for member in members]:
            present.pop(member, None)
        self._internal.layer_edits += 1

    def members(self, layer: str) -> tuple[Target, ...]:
        """What a layer holds, in the order of tagging."""
        return tuple(self._internal.layer(layer))

    @engine_locked
    def overlap_sphere(self, center: ArrayLike, radius: float) -> list[int]:
        """The ids of the bodies whose colliders touch a sphere: `center` (3,), all in metres."""
        point, reach = checks.vector("center", center), checks.positive("radius", radius)
        client = self._internal.client()
        colliders = Colliders(client, read_ids(client))
        rows = overlap_spheres(np.array([point]), reach, colliders)["row"]
        return sorted(set(colliders.keys[rows, 0].tolist()))

    @engine_locked
    def snapshot(self) -> Snapshot:
        """The visual geometry as it stands, for any number of eyes and sensors to query."""
        return Snapshot(FrozenWorld.read(self._internal.model, self._internal.client))

    def refresh(self) -> None:
        """Update the engine's broadphase. Scans of colliders are slower while that is stale.

        This runs collision detection, which shifts the trajectory of bodies in contact.
        """
        self._internal.refresh()
