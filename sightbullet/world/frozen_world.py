"""The internal object behind a `Snapshot`: visual shapes and body poses at one moment."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.errors import InvalidValueError, SightBulletError
from sightbullet.geometry.pose import Pose
from sightbullet.visuals.geometry import VisualGeometry
from sightbullet.visuals.readback.layout import ShapeLayout
from sightbullet.world.geometry import QueryGeometries
from sightbullet.world.model import (
    BodyIdFilter,
    GeometryModel,
    has_collider,
    read_fallback_colliders,
    visuals_with_collider_fallback,
)
from sightbullet.world.state import FrozenState


class _ColliderFallbackBodies(NamedTuple):
    """The bodies of a snapshot whose colliders replace visual shapes that cannot be read.

    Only PyBullet can cast rays at a collider, so these bodies tie the snapshot to the live world.
    """

    get_client: Callable[[], Client]
    placements: dict[int, Any]  # each body's AABBs and base pose when the snapshot was taken


class FrozenWorld:
    """A world's visual shapes (`layout`) and the poses of its bodies (`state`) at one moment."""

    def __init__(
        self, layout: ShapeLayout, state: FrozenState, fallback: _ColliderFallbackBodies | None
    ) -> None:
        self.layout = layout
        self.state = state
        self._fallback = fallback

    @classmethod
    def read(cls, model: GeometryModel, get_client: Callable[[], Client]) -> "FrozenWorld":
        """Capture every body of the live world as it is now."""
        client = get_client()
        ids = tuple(bodies.existing_ids(client.id, None))
        layout = model.unposed_visual_shapes(client, ids)
        fallback_ids = {key[0] for key in layout.unreadable if has_collider(client, key)}
        keys = [(body, link) for body, link in layout.unreadable if body in fallback_ids]
        colliders = read_fallback_colliders(client, keys)
        fallback = None
        if colliders is not None:
            placements = {body: _aabbs_and_base_pose(colliders, body) for body in fallback_ids}
            fallback = _ColliderFallbackBodies(get_client, placements)
        return cls(layout, FrozenState.read(client, ids, layout.inertial_frames), fallback)

    @cached_property
    def visuals(self) -> VisualGeometry:
        """The visual shapes, placed at the captured poses."""
        return self.layout.posed(self.state.base_poses, self.state.link_frames)

    @property
    def needs_live_world(self) -> bool:
        """Whether queries may call PyBullet, because a collider replaces an unreadable shape."""
        return self._fallback is not None

    def geometries(self, wanted: BodyIdFilter) -> QueryGeometries:
        """Return all visual shapes, plus the colliders for the `wanted` bodies' unreadable ones."""
        colliders = self._read_fallback_colliders(wanted)
        return visuals_with_collider_fallback(self.visuals, colliders, self.layout)

    def _read_fallback_colliders(self, wanted: BodyIdFilter) -> Colliders | None:
        """Read the colliders that replace unreadable shapes. Raises if one has moved or gone."""
        if self._fallback is None:
            return None
        get_client, placements = self._fallback
        needed_ids = placements.keys() if wanted is None else placements.keys() & wanted
        if not needed_ids:
            return None
        keys = [(body, link) for body, link in self.layout.unreadable if body in needed_ids]
        colliders = read_fallback_colliders(get_client(), keys)
        for body in needed_ids:
            if colliders is None or _aabbs_and_base_pose(colliders, body) != placements[body]:
                raise SightBulletError(
                    f"body {body} has moved or gone since the snapshot, and its collider "
                    f"stands in for shapes that cannot be read. Take a new snapshot"
                )
        return colliders

    def moved(self, body: int, pose: Pose | None, joints: Mapping[Any, Any]) -> "FrozenWorld":
        """Return a copy in which one body has a new base pose, new joint positions, or both."""
        if self._fallback is not None and body in self._fallback.placements:
            raise self._unreadable_body_error(body, "be moved")
        return FrozenWorld(self.layout, self.state.moved(body, pose, joints), self._fallback)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._fallback is not None:
            first_body = next(iter(self._fallback.placements))
            raise self._unreadable_body_error(first_body, "be pickled in a snapshot")
        return FrozenWorld, (self.layout, self.state, None)

    def _unreadable_body_error(self, body: int, action: str) -> InvalidValueError:
        """Return the error that refuses an action because a body's shapes are unreadable."""
        cause = next(
            shape.cause for (owner, _), shape in self.layout.unreadable.items() if owner == body
        )
        return InvalidValueError(
            f"body {body} cannot {action}, since its collider stands in for it: {cause}"
        )


def _aabbs_and_base_pose(colliders: Colliders, body: int) -> Any:
    """Return a body's AABBs and base pose, for detecting movement; None if it has no collider."""
    aabbs = colliders.aabbs[colliders.keys[:, 0] == body].tolist()
    if not aabbs:
        return None
    return aabbs, bodies.base_pose(colliders.client.id, body)
