"""Placing the visual shapes whose poses `getVisualShapeData` does not report in full.

There are three cases:

- A body in maximal coordinates does not report its inertial frame.
- A capsule or cylinder that an MJCF file defines with `fromto` loses its end points.
- With the EGL plugin, a body may be reported with the shapes of a removed body as well.

Each case is resolved by measuring the body's colliders, or by comparing with PyBullet's renderer.
"""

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
from sightbullet.visuals.readback.appearance import Appearance, LinkVisualShape
from sightbullet.visuals.unreadable import UnreadableError, UnreadableReason

EGL_PLUGIN_ERROR_AND_REMEDY = (
    "the EGL plugin reports its visual shapes wrongly",
    "Do not load that plugin; sightbullet's sensors have no use for it",
)
_MJCF_ENDPOINTS_UNKNOWN_REASON = UnreadableReason(
    "PyBullet does not report the ends of a fromto shape",
    "Give it a pos and a quat",
    True,  # the link's collider has the same shape, and so can replace it
)
# Limits the memory that is spent on avoiding repeated checks.
_MAX_CACHED_RENDERER_COMPARISONS = 1000
# Poses are rounded to this many decimals in a cache key, so that similar bodies share one check.
_POSE_DECIMALS_IN_CACHE_KEY = 3
# A body's visual shapes count as centred on its collider if the two centres are closer than this
# fraction of the diagonal of the shapes' bounding box.
_CENTERING_TOLERANCE_IN_DIAGONALS = 0.002
# A radius that needs more decimals than this was probably rounded to float32, and not typed.
_MAX_DECIMALS_IN_HANDWRITTEN_RADIUS = 8

# The keys are indices in `getVisualShapeData`, of shapes that may come from an MJCF file. A value
# is that shape, moved to coincide with its link's collider, or None if the collider has no match.
ColliderFitsByShapeIndex = dict[int, LinkVisualShape | None]


class AmbiguousPoseResolver:
    """Places the shapes whose poses PyBullet does not report in full.

    Comparing with PyBullet's renderer is slow, so bodies with identical shapes share one result.
    """

    def __init__(self) -> None:
        self._render_checks: BoundedCache[bool] = BoundedCache(
            _MAX_CACHED_RENDERER_COMPARISONS, lambda _: 1
        )

    def resolve(
        self,
        client: Client,
        body: int,
        rows: list[VisualShape],
        body_type: int,
        appearance: Appearance,
    ) -> Appearance:
        """Return the appearance with its unreported poses filled in, or raise if that fails.

        Measurements of the colliders that were used are stored too, to detect later changes.
        """
        if not appearance.shapes:
            return appearance
        if body_type == bodies.RIGID_BODY:
            appearance = self._recover_inertial_frame(client, body, rows, appearance)
        fitted = _fit_possible_mjcf_shapes_to_colliders(client, body, appearance)
        appearance = self._move_mjcf_shapes_onto_colliders(client, body, appearance, fitted)
        # The EGL plugin keeps a removed body's shapes, and reports them for the next body with the
        # same id. So if that plugin is loaded, a link with several shapes has to be checked.
        has_link_with_several_shapes = len(rows) > len({row.link for row in rows})
        if (
            has_link_with_several_shapes
            and rendering.has_loaded_egl()
            and not render_check.matches_renderer(client, body, appearance)
        ):
            raise UnreadableError(*EGL_PLUGIN_ERROR_AND_REMEDY)
        measured_links = {shape.link for shape in fitted.values() if shape}
        measured_links |= {
            shape.link for shape in appearance.shapes if _is_plane_collider(client, body, shape)
        }
        if not measured_links:
            return appearance
        fingerprints = collider_fitting.fingerprint_colliders(client, body, list(measured_links))
        return appearance._replace(collider_fingerprints=fingerprints or None)

    def _move_mjcf_shapes_onto_colliders(
        self, client: Client, body: int, appearance: Appearance, fitted: ColliderFitsByShapeIndex
    ) -> Appearance:
        """Return the appearance with its MJCF capsules and cylinders moved on to their colliders.

        PyBullet does not report the ends of a `fromto` shape, but its MJCF importer makes an
        identical collider. A link is marked unreadable if one of these shapes cannot be placed.
        """
        moved_shapes = [fitted.get(shape.row_index) or shape for shape in appearance.shapes]
        moved = appearance._replace(shapes=moved_shapes)
        candidates = [shape for shape in appearance.shapes if shape.row_index in fitted]
        if not any(_is_probably_from_mjcf(shape) for shape in candidates):
            # The body may not be from an MJCF file, so move its shapes only if the renderer agrees.
            if moved_shapes != appearance.shapes and self._matches_renderer(client, body, moved):
                return moved
            return appearance
        unplaced_links = {shape.link for shape in candidates if fitted[shape.row_index] is None}
        if not unplaced_links:
            return moved
        # If no shape matches a collider, the reported poses may have been right all along.
        if not any(fitted.values()) and self._matches_renderer(client, body, appearance):
            return moved
        return moved._replace(
            shapes=[shape for shape in moved_shapes if shape.link not in unplaced_links],
            unreadable=appearance.unreadable
            | dict.fromkeys(unplaced_links, _MJCF_ENDPOINTS_UNKNOWN_REASON),
        )

    def _recover_inertial_frame(
        self, client: Client, body: int, rows: list[VisualShape], appearance: Appearance
    ) -> Appearance:
        """Return the appearance of a body in maximal coordinates, with the right inertial frame.

        PyBullet does not report that frame, and it reports the shapes of every link as the base's.
        Two guesses are compared with PyBullet's renderer, and an error is raised if both fail. The
        first, which is usually right, is the URDF frame itself. The second is the URDF frame
        shifted by the offset between the centres of the collider and the visual shapes.
        """
        guesses = [appearance]
        if bodies.has_collider(client.id, body, [-1]):
            geometry = render_check.posed_geometry(client, body, appearance)
            visual_box = aabb.of_points(geometry.aabbs.reshape(-1, 3))
            collider_box = bodies.link_aabb(client.id, body, -1)
            world_offset = vectors.minus(aabb.center(visual_box), aabb.center(collider_box))
            tolerance = math.dist(*visual_box) * _CENTERING_TOLERANCE_IN_DIAGONALS
            is_centered = vectors.norm(world_offset) < tolerance
            if len(rows) == 1 and (is_centered or rows[0].kind == bodies.PLANE):
                return appearance
            _, base_orientation = bodies.base_pose(client.id, body)
            local_offset = vectors.rotate(vectors.inverse(base_orientation), world_offset)
            guesses.append(appearance._replace(inertial_frame=(local_offset, IDENTITY)))
        # Bodies with the same shapes but different measured offsets must not share a cached result.
        measured_offset, _ = guesses[-1].inertial_frame
        offset_key = np.round(measured_offset, _POSE_DECIMALS_IN_CACHE_KEY).tobytes()
        for guess in guesses:
            if self._matches_renderer(client, body, guess, offset_key):
                return guess
        raise UnreadableError(
            "PyBullet does not say where its shapes are in maximal coordinates",
            "Load it without useMaximalCoordinates",
        )

    def _matches_renderer(
        self, client: Client, body: int, appearance: Appearance, extra_key: Hashable = None
    ) -> bool:
        """Return whether PyBullet draws a body with this appearance, using the cache if possible.

        The cache key is made from the shapes, their poses and `extra_key`, but not the body's id.
        """
        frames = [appearance.inertial_frame, *(shape.offset for shape in appearance.shapes)]
        poses = [position + orientation for position, orientation in frames]
        # Adding 0.0 turns -0.0 into 0.0, so that equal poses have equal bytes.
        pose_key = (np.round(poses, _POSE_DECIMALS_IN_CACHE_KEY) + 0.0).tobytes()
        key = *map(_shape_cache_key, appearance.shapes), pose_key, extra_key
        return self._render_checks.get(
            key, lambda: render_check.matches_renderer(client, body, appearance)
        )


def _shape_cache_key(shape: LinkVisualShape) -> Hashable:
    """Return a key for a shape's link and geometry, which does not keep its mesh in memory."""
    mesh_key: Hashable = None
    if shape.mesh:
        mesh_key = shape.mesh.file or id(shape.mesh)
    return shape.link, shape.kind, shape.size, mesh_key


def _fit_possible_mjcf_shapes_to_colliders(
    client: Client, body: int, appearance: Appearance
) -> ColliderFitsByShapeIndex:
    """Fit each shape that may come from an MJCF file to its link's collider, if there is one."""
    fitted: ColliderFitsByShapeIndex = {}
    for link, group in groupby(
        filter(_may_be_from_mjcf_file, appearance.shapes), attrgetter("link")
    ):
        if bodies.has_collider(client.id, body, [link]):
            shapes = list(group)
            for shape, fit in zip(
                shapes, collider_fitting.fit_shapes_to_collider(client, body, shapes)
            ):
                fitted[shape.row_index] = fit
    return fitted


def _may_be_from_mjcf_file(shape: LinkVisualShape) -> bool:
    """Return whether a shape is a capsule or cylinder whose radius is exactly a float32.

    PyBullet's MJCF importer rounds every radius to single precision.
    """
    radius = shape.size[0]
    return shape.kind in (bodies.CAPSULE, bodies.CYLINDER) and radius == float(np.float32(radius))


def _is_probably_from_mjcf(shape: LinkVisualShape) -> bool:
    """Return whether a shape's float32 radius has too many decimals for a person to have typed it.

    A radius of 0.125 could come from any file. But 0.0799999982 is 0.08 rounded to float32, as the
    MJCF importer does, so the shape almost surely belongs on the collider of the same size.
    """
    radius = shape.size[0]
    return radius != round(radius, _MAX_DECIMALS_IN_HANDWRITTEN_RADIUS)


def _is_plane_collider(client: Client, body: int, shape: LinkVisualShape) -> bool:
    """Return whether a visual shape is a plane on a link whose collider is an infinite plane."""
    is_plane = shape.kind == bodies.PLANE
    return is_plane and bodies.collider_size(client.id, body, shape.link) > aabb.UNBOUNDED_SIZE
