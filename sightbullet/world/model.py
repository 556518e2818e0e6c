"""The model that a world's sensors share. It decides which geometry answers for each link.

On visual geometry, a collider stands in for a link whose shapes cannot be read. On collision
geometry, a target with no collider is seen by its visual shapes, which hide nothing.
"""

import warnings
from collections.abc import Collection, Iterator

from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import SightBulletWarning
from sightbullet.geometry.rays import WHOLE_BODY, Key, covered
from sightbullet.visuals.catalog import Catalog, Layout
from sightbullet.visuals.geometry import Visuals
from sightbullet.world.geometry import Geometries, Geometry
from sightbullet.world.selection import Selection
from sightbullet.world.state import LiveState

Wanted = frozenset[int] | None  # the bodies to read; None for all


class Model:
    def __init__(self, mesh_folders: tuple[str, ...]) -> None:
        self.catalog = Catalog(mesh_folders)
        self._warned: set[tuple[int, str]] = set()

    def visual(self, client: Client, wanted: Wanted, warns: bool) -> Geometries:
        ids = tuple(bodies.existing(client.id, wanted))
        layout = self.layout(client, ids, warns)
        colliders = stand_ins(client, layout.unreadable)
        return with_stand_ins(_posed(client, ids, layout), colliders, layout)

    def collision(
        self, client: Client, wanted: Wanted, targets: Selection, skipped: int, warns: bool
    ) -> Geometries:
        """The links of the body `skipped` are not needed."""
        found = read_ids(client, wanted)
        found.jointed.pop(skipped, None)
        colliders = Colliders(client, found, exact=targets.bodies)
        bare = [(body, WHOLE_BODY) for body in colliders.bare & targets.bodies]
        for _, key in targets.link_keys(LiveState(lambda: client)):
            if key[0] in found.jointed and not covered(colliders.keys, [key]).any():
                bare.append(key)
        if not bare:
            return Geometries([colliders], [colliders], colliders.oversized, {})
        ids = tuple(sorted(dict(bare)))
        layout = self.layout(client, ids, warns)
        visuals = _posed(client, ids, layout)
        seen: list[Geometry] = [colliders, visuals.only(covered(visuals.keys, bare))]
        return Geometries(seen, [colliders], colliders.oversized, layout.unreadable)

    def layout(self, client: Client, ids: tuple[int, ...], warns: bool) -> Layout:
        layout = self.catalog.layout(client, ids)
        for body, why in _unseen(client, layout) if warns else ():
            if (body, why) not in self._warned:
                self._warned.add((body, why))
                text = f"body {body} cannot be seen in full: {why}, and no collider stands in"
                warnings.warn(text, SightBulletWarning, stacklevel=2)
        return layout


def stand_ins(client: Client, unreadable: Collection[Key]) -> Colliders | None:
    if not unreadable:
        return None
    colliders = Colliders(client, read_ids(client, {body for body, _ in unreadable}))
    return colliders.only(covered(colliders.keys, unreadable))


def with_stand_ins(visuals: Visuals, colliders: Colliders | None, layout: Layout) -> Geometries:
    # The visual shapes come first, as a hit on them spares the engine's rays.
    both: list[Geometry] = [visuals, colliders] if colliders else [visuals]
    return Geometries(both, both, colliders.oversized if colliders else [], layout.unreadable)


def has_collider(client: Client, key: Key) -> bool:
    body, link = key
    count = min(bodies.require(client.id, body), kinematics.MAX_STATE - 1)
    links = range(-1, count) if link == WHOLE_BODY else [link]
    return any(bodies.collider_size(client.id, body, own) > bodies.EMPTY_SIZE for own in links)


def _unseen(client: Client, layout: Layout) -> Iterator[tuple[int, str]]:
    for key, why in layout.unreadable.items():
        if not has_collider(client, key) and bodies.types(client.id, key[:1]) == [bodies.MULTIBODY]:
            yield key[0], why


def _posed(client: Client, ids: tuple[int, ...], layout: Layout) -> Visuals:
    links = {
        body: kinematics.link_frames(client, body, bodies.require(client.id, body))
        for body in layout.jointed
    }
    return layout.posed(bodies.base_table(client.id, ids), links)
