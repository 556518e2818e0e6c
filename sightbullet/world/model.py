"""The model that a world's sensors share. It decides which geometry answers for each link.

On visual geometry, a link whose shapes cannot be read is an error, unless its collider is the same
shape or the user lets it stand in. On collision geometry, a target with no collider is seen by its
visual shapes, which hide nothing.
"""

import warnings
from collections.abc import Collection
from functools import partial

from sightbullet.colliders.body_ids import read_ids
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import SightBulletWarning, UnknownShapeError
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey, matching_keys
from sightbullet.visuals.geometry import Visuals
from sightbullet.visuals.readback.catalog import Catalog
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.visuals.readback.layout import Layout
from sightbullet.world.geometry import Geometries, Geometry
from sightbullet.world.selection import Selection
from sightbullet.world.state import LiveState

Wanted = frozenset[int] | None  # the bodies to read; None for all


class GeometryModel:
    def __init__(self, locator: Locator, collider_fallback: bool) -> None:
        self._catalog, self.collider_fallback = Catalog(locator), collider_fallback
        self._warned: set[tuple[int, str]] = set()

    def visual(self, client: Client, wanted: Wanted, skipped: int, is_strict: bool) -> Geometries:
        """The shapes of the body `skipped` need not be known."""
        layout = self.layout(client, tuple(bodies.existing(client.id, wanted)), is_strict, skipped)
        colliders = stand_ins(client, layout.unreadable)
        return with_stand_ins(layout.posed_now(client), colliders, layout)

    def collision(
        self, client: Client, wanted: Wanted, targets: Selection, skipped: int, is_strict: bool
    ) -> Geometries:
        """The links of the body `skipped` are not needed."""
        found = read_ids(client, wanted)
        found.jointed.pop(skipped, None)
        colliders = Colliders(client, found, exact=targets.bodies)
        bare = [(body, WHOLE_BODY) for body in colliders.bare & targets.bodies]
        for _, key in targets.link_keys(LiveState(lambda: client)):
            if key[0] in found.jointed and not matching_keys(colliders.keys, [key]).any():
                bare.append(key)
        names = partial(_link_names, client)
        if not bare:
            return Geometries([colliders], [colliders], colliders.oversized, {}, names)
        ids = tuple(sorted(dict(bare)))
        layout = self.layout(client, ids, is_strict)
        visuals = layout.posed_now(client)
        seen: list[Geometry] = [colliders, visuals.only(matching_keys(visuals.keys, bare))]
        return Geometries(seen, [colliders], colliders.oversized, layout.unreadable, names)

    def layout(
        self, client: Client, ids: tuple[int, ...], is_strict: bool = True, skipped: int = -1
    ) -> Layout:
        """With `is_strict`, a shape that is not known gives an error or a warning."""
        layout = self._catalog.layout(client, ids)
        for (body, link), shape in layout.unreadable.items() if is_strict else ():
            if shape.is_collider or body == skipped:
                continue
            if not self.collider_fallback:
                self._catalog.read_again(body)  # since the user may mend its file
                raise UnknownShapeError(
                    f"the shape of body {body} is not known: {shape.cause}. {shape.remedy}. Or "
                    f"let its colliders stand in, with World(client, collider_fallback=True)"
                )
            if (body, shape.cause) not in self._warned and not has_collider(client, (body, link)):
                self._warned.add((body, shape.cause))
                text = (
                    f"body {body} cannot be seen in full: {shape.cause}, and no collider stands in"
                )
                warnings.warn(text, SightBulletWarning, stacklevel=2)
        return layout

    def require_located(self, client: Client, wanted: Wanted) -> None:
        """Raises if any of some bodies has links in maximal coordinates, which only rays can find.

        PyBullet reports their shapes as the base's, so the sign is that they are drawn elsewhere.
        """
        suspects = tuple(read_ids(client, wanted).maximal)
        for (body, link), shape in self._catalog.layout(client, suspects).unreadable.items():
            if link == WHOLE_BODY:
                raise UnknownShapeError(
                    f"body {body} cannot be kept clear of: {shape.cause}. {shape.remedy}"
                )


def _link_names(client: Client) -> dict[int, list[str]]:
    return {body: kinematics.link_names(client, body) for body in bodies.all_ids(client.id)}


def stand_ins(client: Client, unreadable: Collection[LinkKey]) -> Colliders | None:
    if not unreadable:
        return None
    colliders = Colliders(client, read_ids(client, {body for body, _ in unreadable}))
    return colliders.only(matching_keys(colliders.keys, unreadable))


def with_stand_ins(visuals: Visuals, colliders: Colliders | None, layout: Layout) -> Geometries:
    # The visual shapes come first, as a hit on them spares the engine's rays.
    both: list[Geometry] = [visuals, colliders] if colliders else [visuals]
    oversized = colliders.oversized if colliders else []
    return Geometries(
        both, both, oversized, layout.unreadable, lambda: layout.link_names, layout.texture_fault
    )


def has_collider(client: Client, key: LinkKey) -> bool:
    body, link = key
    count = min(bodies.require(client.id, body), bodies.MAX_LINKS)
    links = range(-1, count) if link == WHOLE_BODY else [link]
    return bodies.has_collider(client.id, body, links)
