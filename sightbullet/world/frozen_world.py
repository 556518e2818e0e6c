"""The internal object behind a `Snapshot`: visual shapes and body poses at one moment."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies
from sightbullet.engine.client import Client
from sightbullet.errors import InvalidValueError, SightBulletError
from sightbullet.geometry.pose import Pose
from sightbullet.visuals.geometry import Visuals
from sightbullet.visuals.readback.layout import Layout
from sightbullet.world.geometry import Geometries
from sightbullet.world.model import GeometryModel, Wanted, has_collider, stand_ins, with_stand_ins
from sightbullet.world.state import FrozenState


class _StandIns(NamedTuple):
    """The colliders that the engine answers for, and where each of their bodies was."""

    client: Callable[[], Client]
    places: dict[int, Any]


class FrozenWorld:
    def __init__(self, layout: Layout, state: FrozenState, live: _StandIns | None) -> None:
        self.layout = layout
        self.state = state
        self._live = live

    @classmethod
    def read(cls, model: GeometryModel, live_client: Callable[[], Client]) -> "FrozenWorld":
        client = live_client()
        ids = tuple(bodies.existing(client.id, None))
        layout = model.layout(client, ids)
        solid = {key[0] for key in layout.unreadable if has_collider(client, key)}
        colliders = stand_ins(client, [key for key in layout.unreadable if key[0] in solid])
        live = (
            _StandIns(live_client, {b: _place(colliders, b) for b in solid}) if colliders else None
        )
        return cls(layout, FrozenState.read(client, ids, layout.inertials), live)

    @cached_property
    def visuals(self) -> Visuals:
        return self.layout.posed(self.state.bases, self.state.frames)

    @property
    def needs_engine(self) -> bool:
        return self._live is not None

    def geometries(self, wanted: Wanted) -> Geometries:
        live, colliders = self._live, None
        if live and (
            solid := live.places.keys() if wanted is None else live.places.keys() & wanted
        ):
            keys = [key for key in self.layout.unreadable if key[0] in solid]
            colliders = stand_ins(live.client(), keys)
            for body in solid:
                if not colliders or _place(colliders, body) != live.places[body]:
                    raise SightBulletError(
                        f"body {body} has moved or gone since the snapshot, and its collider "
                        f"stands in for shapes that cannot be read. Take a new snapshot"
                    )
        return with_stand_ins(self.visuals, colliders, self.layout)

    def moved(self, body: int, pose: Pose | None, joints: Mapping[Any, Any]) -> "FrozenWorld":
        self._refuse_stand_in(body, "be moved")
        return FrozenWorld(self.layout, self.state.moved(body, pose, joints), self._live)

    def __reduce__(self) -> tuple[Any, ...]:
        for body in self._live.places if self._live else ():
            self._refuse_stand_in(body, "be pickled in a snapshot")
        return FrozenWorld, (self.layout, self.state, None)

    def _refuse_stand_in(self, body: int, action: str) -> None:
        if self._live and body in self._live.places:
            why = next(why for key, why in self.layout.unreadable.items() if key[0] == body)
            raise InvalidValueError(
                f"body {body} cannot {action}, since its collider stands in for it: {why.cause}"
            )


def _place(colliders: Colliders, body: int) -> Any:
    aabbs = colliders.aabbs[colliders.keys[:, 0] == body].tolist()
    return aabbs and (aabbs, bodies.base_pose(colliders.client.id, body))
