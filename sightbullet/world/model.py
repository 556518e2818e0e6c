"""Choosing, for each link in a query, whether sensors see its collider or its visual shapes.

On visual geometry, a link whose visual shapes cannot be read falls back on its collider if that has
the same shape, or if the user has set `collider_fallback`. Otherwise the link raises an error.

On collision geometry, a target with no collider is seen by its visual shapes, which block no rays.
"""

import warnings
from collections.abc import Collection
from functools import partial

from sightbullet.colliders.body_ids import classify_bodies
from sightbullet.colliders.geometry import Colliders
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.errors import SightBulletWarning, UnknownShapeError
from sightbullet.geometry.rays import WHOLE_BODY, LinkKey, matching_keys
from sightbullet.visuals.geometry import VisualGeometry
from sightbullet.visuals.readback.catalog import ShapeCatalog
from sightbullet.visuals.readback.file_lookup import FileLocator
from sightbullet.visuals.readback.layout import ShapeLayout
from sightbullet.world.geometry import Geometry, QueryGeometries
from sightbullet.world.selection import Selection
from sightbullet.world.state import LiveState

BodyIdFilter = frozenset[int] | None  # the ids of the bodies to read, or None for all bodies


class GeometryModel:
    """Reads colliders and visual shapes for a world's sensors, with one shared shape cache."""

    def __init__(self, locator: FileLocator, collider_fallback: bool) -> None:
        self.collider_fallback = collider_fallback
        self._catalog = ShapeCatalog(locator)
        self._warned: set[tuple[int, str]] = set()  # the (body, cause) of each warning given

    def visual_geometries(
        self, client: Client, wanted: BodyIdFilter, skipped_body: int, is_strict: bool
    ) -> QueryGeometries:
        """Read the `wanted` bodies for a query on visual geometry.

        If `is_strict` is true, an unreadable shape gives an error or a warning. `skipped_body` is
        exempt, since the sensor looks through that body.
        """
        ids = tuple(bodies.existing_ids(client.id, wanted))
        layout = self.unposed_visual_shapes(client, ids, is_strict, skipped_body)
        colliders = read_fallback_colliders(client, layout.unreadable)
        return visuals_with_collider_fallback(layout.posed_now(client), colliders, layout)

    def collision_geometries(
        self,
        client: Client,
        wanted: BodyIdFilter,
        targets: Selection,
        skipped_body: int,
        is_strict: bool,
    ) -> QueryGeometries:
        """Read the `wanted` bodies for a query on collision geometry.

        Targets with no collider are given their visual shapes. If `is_strict` is true, an
        unreadable shape gives an error or a warning. `skipped_body` is a body that the sensor looks
        through, which is left out if it has joints.
        """
        ids = classify_bodies(client, wanted)
        ids.jointed.pop(skipped_body, None)
        colliders = Colliders(client, ids, verified_bodies=targets.bodies)
        link_names = partial(_all_link_names, client)

        keys_without_collider = [
            (body, WHOLE_BODY) for body in colliders.bodies_without_collider & targets.bodies
        ]
        for _, key in targets.existing_link_members(LiveState(lambda: client)):
            if key[0] in ids.jointed and not matching_keys(colliders.keys, [key]).any():
                keys_without_collider.append(key)
        if not keys_without_collider:
            return QueryGeometries([colliders], [colliders], colliders.oversized, {}, link_names)

        visual_ids = tuple(sorted({body for body, _ in keys_without_collider}))
        layout = self.unposed_visual_shapes(client, visual_ids, is_strict)
        visuals = layout.posed_now(client)
        target_visuals = visuals.subset(matching_keys(visuals.keys, keys_without_collider))
        seen: list[Geometry] = [colliders, target_visuals]
        return QueryGeometries(
            seen, [colliders], colliders.oversized, layout.unreadable, link_names
        )

    def unposed_visual_shapes(
        self, client: Client, ids: tuple[int, ...], is_strict: bool = True, skipped_body: int = -1
    ) -> ShapeLayout:
        """Return the visual shapes of the listed bodies, not yet placed at their poses.

        If `is_strict` is true, an unreadable shape raises `UnknownShapeError`, unless it is on
        `skipped_body` or its collider has the same shape. With `collider_fallback` there is no
        error, but a link that has no collider to fall back on gives a warning, once.
        """
        layout = self._catalog.layout(client, ids)
        if not is_strict:
            return layout
        for (body, link), shape in layout.unreadable.items():
            if shape.matches_collider or body == skipped_body:
                continue
            if not self.collider_fallback:
                self._catalog.invalidate(body)  # the user may fix the mesh file and try again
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

    def require_no_hidden_links(self, client: Client, wanted: BodyIdFilter) -> None:
        """Raise `UnknownShapeError` if a `wanted` body has links in maximal coordinates.

        Only rays can find such links, so collision checks and maps would miss them. The sign of one
        is a visual shape that PyBullet reports on the base, but draws somewhere else.
        """
        candidates = tuple(classify_bodies(client, wanted).with_hidden_links)
        for (body, link), shape in self._catalog.layout(client, candidates).unreadable.items():
            if link == WHOLE_BODY:
                raise UnknownShapeError(
                    f"body {body} cannot be kept clear of: {shape.cause}. {shape.remedy}"
                )


def _all_link_names(client: Client) -> dict[int, list[str]]:
    return {body: kinematics.link_names(client, body) for body in bodies.all_ids(client.id)}


def read_fallback_colliders(client: Client, unreadable: Collection[LinkKey]) -> Colliders | None:
    """Return the colliders of links whose visual shapes are unreadable; None for no links."""
    if not unreadable:
        return None
    colliders = Colliders(client, classify_bodies(client, {body for body, _ in unreadable}))
    return colliders.subset(matching_keys(colliders.keys, unreadable))


def visuals_with_collider_fallback(
    visuals: VisualGeometry, colliders: Colliders | None, layout: ShapeLayout
) -> QueryGeometries:
    """Combine visual shapes with the colliders that replace the unreadable ones."""
    # The visual shapes come first, since a hit on them saves PyBullet's slower rays behind it.
    geometries: list[Geometry] = [visuals]
    oversized = []
    if colliders is not None:
        geometries.append(colliders)
        oversized = colliders.oversized
    return QueryGeometries(
        seen=geometries,
        blocking=geometries,
        oversized=oversized,
        unreadable=layout.unreadable,
        link_names=lambda: layout.link_names,
    )


def has_collider(client: Client, key: LinkKey) -> bool:
    """Return whether a link has a collider. For a WHOLE_BODY key, any link of the body counts."""
    body, link = key
    link_count = min(bodies.checked_link_count(client.id, body), bodies.MAX_LINKS)
    links = range(-1, link_count) if link == WHOLE_BODY else [link]
    return bodies.has_collider(client.id, body, links)
