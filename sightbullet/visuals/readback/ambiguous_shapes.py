"""Shapes whose rows do not say where they are. Their colliders or the renderer have to tell."""

import math
from collections.abc import Hashable
from itertools import groupby
from operator import attrgetter

import numpy as np

from sightbullet.engine import bodies, rendering
from sightbullet.engine.bodies import VisualShape
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import IDENTITY
from sightbullet.support.bounded_cache import BoundedCache
from sightbullet.visuals.readback import collider_fitting, render_check
from sightbullet.visuals.readback.appearance import Appearance, Shape
from sightbullet.visuals.unreadable import Unreadable, UnreadableError

EGL_FAULT = (
    "the EGL plugin reports its visual shapes wrongly",
    "Do not load that plugin; sightbullet's sensors have no use for it",
)
_MAXIMAL_FAULT = (
    "PyBullet does not say where its shapes are in maximal coordinates",
    "Load it without useMaximalCoordinates",
)
_LOST_ENDS = Unreadable(
    "PyBullet does not report the ends of a fromto shape", "Give it a pos and a quat", True
)
_VERDICTS_KEPT = 1000


class AmbiguousShapes:
    """The renderer is asked once for all the bodies that look alike."""

    def __init__(self) -> None:
        self._verdicts: BoundedCache[bool] = BoundedCache(_VERDICTS_KEPT, lambda _: 1)

    def settled(
        self, client: Client, body: int, rows: list[VisualShape], body_type: int, look: Appearance
    ) -> Appearance:
        if not look.shapes:
            return look
        if body_type == bodies.RIGID_BODY:
            look = self._with_inertial_frame(client, body, rows, look)
        fits = _fits(client, body, look)
        look = self._with_fromto_shapes(client, body, look, fits)
        # The plugin keeps a removed body's rows, and lists them with those of the next.
        has_more = len(rows) > len({row.link for row in rows})
        if (
            has_more
            and rendering.has_loaded_egl()
            and not render_check.confirms(client, body, look)
        ):
            raise UnreadableError(*EGL_FAULT)
        links = {shape.link for shape in fits.values() if shape}
        links |= {shape.link for shape in look.shapes if _is_solid_plane(client, body, shape)}
        return look._replace(
            probed=(links and collider_fitting.landmarks(client, body, [*links])) or None
        )

    def _with_fromto_shapes(
        self, client: Client, body: int, look: Appearance, fits: dict[int, Shape | None]
    ) -> Appearance:
        """MJCF's rows lose their ends, but its colliders are the same shapes."""
        moved = look._replace(shapes=[fits.get(shape.row) or shape for shape in look.shapes])
        if not any(_is_surely_mjcf(shape) for shape in look.shapes if shape.row in fits):
            is_moved = moved.shapes != look.shapes
            return moved if is_moved and self._is_drawn(client, body, moved) else look
        lost = {shape.link for shape in look.shapes if fits.get(shape.row, shape) is None}
        if not lost or (not any(fits.values()) and self._is_drawn(client, body, look)):
            return moved
        kept = [shape for shape in moved.shapes if shape.link not in lost]
        return moved._replace(
            shapes=kept, unreadable=look.unreadable | dict.fromkeys(lost, _LOST_ENDS)
        )

    def _with_inertial_frame(
        self, client: Client, body: int, rows: list[VisualShape], look: Appearance
    ) -> Appearance:
        """It is not reported, and the shapes of all its links are reported as the base's.

        The frame is usually the URDF's own. If not, it has moved the collider as far as the shapes.
        """
        guesses = [look]
        if bodies.has_collider(client.id, body, [-1]):
            drawn = aabb.of_points(render_check.posed(client, body, look).aabbs.reshape(-1, 3))
            solid = bodies.link_aabb(client.id, body, -1)
            shift = vectors.minus(aabb.center(drawn), aabb.center(solid))
            is_centered = vectors.norm(shift) < math.dist(*drawn) / 500
            if len(rows) == 1 and (is_centered or rows[0].kind == bodies.PLANE):
                return look
            shift = vectors.rotate(vectors.inverse(bodies.base_pose(client.id, body)[1]), shift)
            guesses.append(look._replace(inertial=(shift, IDENTITY)))
        for guess in guesses:
            if self._is_drawn(client, body, guess, np.round(guesses[-1].inertial[0], 3).tobytes()):
                return guess
        raise UnreadableError(*_MAXIMAL_FAULT)

    def _is_drawn(self, client: Client, body: int, look: Appearance, *more: Hashable) -> bool:
        frames = [look.inertial, *(shape.offset for shape in look.shapes)]
        places = np.round([position + orientation for position, orientation in frames], 3) + 0.0
        forms = [
            (s.link, s.kind, s.size, s.mesh and (s.mesh.file or id(s.mesh))) for s in look.shapes
        ]
        key = *forms, places.tobytes(), *more
        return self._verdicts.get(key, lambda: render_check.confirms(client, body, look))


def _fits(client: Client, body: int, look: Appearance) -> dict[int, Shape | None]:
    """By row: each shape that may be MJCF's, as its link's collider has it."""
    fits: dict[int, Shape | None] = {}
    for link, group in groupby(filter(_may_be_mjcf, look.shapes), attrgetter("link")):
        if bodies.has_collider(client.id, body, [link]):
            own = [*group]
            fits.update(
                zip((s.row for s in own), collider_fitting.placed_as_colliders(client, body, own))
            )
    return fits


def _may_be_mjcf(shape: Shape) -> bool:
    """That importer rounds a radius to single precision, and makes a collider of every shape."""
    is_long = shape.kind in (bodies.CAPSULE, bodies.CYLINDER)
    return is_long and shape.size[0] == float(np.float32(shape.size[0]))


def _is_surely_mjcf(shape: Shape) -> bool:
    """Anyone may write 0.125, but few would put a collider of 0.0799999982 apart from its shape."""
    return shape.size[0] != round(shape.size[0], 8)


def _is_solid_plane(client: Client, body: int, shape: Shape) -> bool:
    is_plane = shape.kind == bodies.PLANE
    return is_plane and bodies.collider_size(client.id, body, shape.link) > aabb.UNBOUNDED
