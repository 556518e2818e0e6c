"""`World`, the public handle on a PyBullet simulation on which sensors and bodies are built."""

import os
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from sightbullet.colliders.body_ids import classify_bodies
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import connection
from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid, not_copyable
from sightbullet.geometry.overlap import overlap_spheres
from sightbullet.support import checks
from sightbullet.support.internals import Facade, internal
from sightbullet.visuals.readback.file_lookup import FileLocator, working_directory
from sightbullet.world.frozen_world import FrozenWorld
from sightbullet.world.internals import WorldInternals
from sightbullet.world.model import GeometryModel
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.targets import Target, as_target

Folders = Iterable[str | os.PathLike[str]]
"""Paths of existing folders, as strings or `Path` objects. A single path is accepted too."""


class World(Facade[WorldInternals]):
    """A handle on a PyBullet simulation, with named layers of targets and obstacles.

    `World(client)` borrows a client that your program has connected, and sensing never changes a
    borrowed simulation. `World.connect()` opens a client that the world owns. A `World` cannot be
    copied or pickled.

    Args:
        client: A PyBullet client id, a `BulletClient`, or a function that returns either. Pass a
            function if your program replaces its client while it runs.
        mesh_folders: Extra folders to search for visual meshes whose file names are relative.
        collider_fallback: What to do about a link whose visual shapes cannot be read back from
            PyBullet. If True, sensors see the link's collider instead. If False, they raise
            `UnknownShapeError`, unless the collider is known to have the same shape.
    """

    def __init__(
        self, client: Any, mesh_folders: Folders = (), collider_fallback: bool = False
    ) -> None:
        checks.instance("collider_fallback", collider_fallback, bool)
        self._initial_directory = working_directory()
        self._collider_fallback = collider_fallback
        self._internal = WorldInternals(client)
        self.mesh_folders = mesh_folders
        if not callable(client):
            connection.client_id_of(client)  # raises unless this is a connected client

    @classmethod
    def connect(cls, gui: bool = False) -> Self:
        """Open a new PyBullet client, and return a world that owns it.

        Use the world in a `with` block, or call `close`, to disconnect the client again.

        Args:
            gui: True opens PyBullet's window, and False runs headless.
        """
        world = cls(connection.connect(gui))
        internal(world).take_ownership()
        return world

    @property
    def client_id(self) -> int:
        """The `physicsClientId` to pass in your own PyBullet calls."""
        return self._internal.client_id

    @property
    def mesh_folders(self) -> Folders:
        """The extra folders that are searched for visual meshes. This property can be set.

        They are searched after the working directory, and before `pybullet_data`.
        """
        return self._mesh_folders

    @mesh_folders.setter
    def mesh_folders(self, folders: Folders) -> None:
        is_single = isinstance(folders, str | os.PathLike) or not isinstance(folders, Iterable)
        paths: list[Any] = [folders] if is_single else list(folders)
        for path in paths:
            if not (isinstance(path, str | os.PathLike) and os.path.isdir(path)):
                raise invalid("each of mesh_folders", path, "a folder that exists")
        self._mesh_folders = tuple(map(os.path.abspath, paths))
        locator = FileLocator(self._mesh_folders, self._initial_directory)
        self._internal.model = GeometryModel(locator, self._collider_fallback)

    @property
    def collider_fallback(self) -> bool:
        """Whether colliders replace visual shapes that cannot be read. This property can be set."""
        return self._collider_fallback

    @collider_fallback.setter
    def collider_fallback(self, allowed: bool) -> None:
        checks.instance("collider_fallback", allowed, bool)
        self._collider_fallback = allowed
        self._internal.model.collider_fallback = allowed

    def close(self) -> None:
        """Close the world. Calling this more than once is harmless.

        A client that `World.connect` opened is disconnected. A borrowed client stays connected.
        """
        self._internal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise not_copyable(self)

    def tag(self, layer: str, *members: Target) -> None:
        """Add members to a layer, creating the layer if it is new.

        A layer is a named set that can be given as targets or as obstacles. A sensor that was given
        a layer follows later edits of it.

        Args:
            layer: The layer's name.
            *members: The body ids, `Link`s and `Point`s to add. The bodies and links must exist.
        """
        if not isinstance(layer, str):
            raise invalid("layer", layer, "a name")
        targets = [self._internal.existing_target(member) for member in members]
        self._internal.layers.setdefault(layer, {}).update(dict.fromkeys(targets))
        self._internal.layer_edits += 1

    def untag(self, layer: str, *members: Target) -> None:
        """Remove members from a layer. The layer remains, even if it becomes empty.

        Args:
            layer: The name of an existing layer.
            *members: The body ids, `Link`s and `Point`s to remove. Any that are not in the layer
                are ignored.
        """
        layer_members = self._internal.layer(layer)
        targets = [as_target(member) for member in members]
        for target in targets:
            layer_members.pop(target, None)
        self._internal.layer_edits += 1

    def members(self, layer: str) -> tuple[Target, ...]:
        """Return the members of a layer, in the order in which they were tagged.

        Args:
            layer: The name of an existing layer.
        """
        return tuple(self._internal.layer(layer))

    @engine_locked
    def overlap_sphere(self, center: ArrayLike, radius: float) -> list[int]:
        """Return the sorted ids of the bodies whose colliders touch a sphere.

        Args:
            center: (3,) the sphere's centre in world coordinates, in metres.
            radius: The sphere's radius in metres, above 0.
        """
        center = checks.vector("center", center)
        radius = checks.positive("radius", radius)
        client = self._internal.client()
        colliders = Colliders(client, classify_bodies(client))
        rows = overlap_spheres(np.array([center]), radius, colliders)["row"]
        return sorted(set(colliders.keys[rows, 0].tolist()))

    @engine_locked
    def snapshot(self) -> Snapshot:
        """Return an immutable copy of the current visual geometry, for sensors to query."""
        return Snapshot(FrozenWorld.read(self._internal.model, self._internal.client))

    def refresh(self) -> None:
        """Update PyBullet's broadphase, for example after `restoreState`.

        Scans of collision geometry are slower while the broadphase is stale. This call runs
        PyBullet's collision detection, which alters the trajectories of bodies that are in contact.
        """
        self._internal.refresh()
