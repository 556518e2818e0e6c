"""A cache of the visual shapes of a world's bodies, checked against PyBullet at every use."""

from itertools import repeat
from operator import eq, itemgetter
from typing import Any, NamedTuple

from sightbullet.engine import bodies, probe
from sightbullet.engine.client import Client
from sightbullet.visuals.assets import files, meshes
from sightbullet.visuals.readback import collider_fitting, records
from sightbullet.visuals.readback.appearance import Appearance
from sightbullet.visuals.readback.body_reader import (
    DYNAMICS_INFO_BODY_TYPE_FIELD,
    BodyAppearanceReader,
    BodyShapeDescription,
    describe_body_shapes,
    with_current_materials,
)
from sightbullet.visuals.readback.file_lookup import FileLocator
from sightbullet.visuals.readback.layout import ShapeLayout, build_shape_layout
from sightbullet.visuals.readback.records import EMPTY_CLIENT_RECORDS, BodyRecord

# Picks the inertial position, the inertial orientation and the body's type from `getDynamicsInfo`.
_get_inertial_frame_and_body_type = itemgetter(3, 4, DYNAMICS_INFO_BODY_TYPE_FIELD)
# A `ShapeLayout` is cached for each set of bodies that is queried. At this many, all are dropped.
_MAX_CACHED_SHAPE_LAYOUTS = 16


class _CachedAppearance(NamedTuple):
    """One body's appearance, with the inputs that it was built from."""

    description: BodyShapeDescription  # if this changes, the shapes have to be read again
    appearance: Appearance
    raw_inputs: Any  # all that PyBullet and `patch_pybullet` reported, including the colours


class _CachedShapeLayout(NamedTuple):
    """The packed shapes of a set of bodies, with the PyBullet data that they were built from."""

    layout: ShapeLayout
    visual_rows: list[Any]
    inertial_frames_and_types: list[Any]
    records_revision: object  # changes whenever `patch_pybullet` records something new


class ShapeCatalog:
    """Caches the appearance of each body in a world, and the shape arrays built from them.

    PyBullet reuses body ids without notice. So a cached appearance is used only while everything
    that PyBullet reports about the body's visual shapes stays the same.
    """

    def __init__(self, locator: FileLocator) -> None:
        self._locator = locator
        self._reader = BodyAppearanceReader(locator)
        self._cached_bodies: dict[int, _CachedAppearance] = {}
        # The bodies that must be read again, even if PyBullet reports no change to them.
        self._invalidated_bodies: set[int] = set()
        self._cached_layouts: dict[tuple[int, ...], _CachedShapeLayout] = {}
        self._pool, self._mesh_roots = meshes.build_mesh_pool([])
        # These files and bodies are checked for changes that `getVisualShapeData` would not show.
        self._watched_files: set[files.FileVersion] = set()
        self._bodies_with_stale_meshes: list[int] = []
        self._bodies_with_fingerprints: list[int] = []
        self._last_reset_count = 0

    def layout(self, client: Client, ids: tuple[int, ...]) -> ShapeLayout:
        """Return the current shapes of the given bodies, which must exist, packed in arrays."""
        if ids:
            self._invalidate_possibly_replaced_bodies(client, ids)
        cached = self._cached_layouts.get(ids)
        patch_records = records.by_client.get(client.id, EMPTY_CLIENT_RECORDS)
        if (
            cached
            and cached.records_revision is patch_records.revision
            and _is_layout_current(client, ids, cached)
        ):
            return cached.layout
        visual_rows = list(bodies.visual_shape_rows_per_body(client.id, ids))
        dynamics_infos = list(bodies.dynamics_infos(client.id, ids, repeat(-1)))
        self._locator.forget_search_path()
        for body, rows, dynamics_info in zip(ids, visual_rows, dynamics_infos):
            self._refresh_cached_appearance(
                client, body, rows, dynamics_info, patch_records.lookup(body, rows)
            )
        self._forget_removed_bodies(bodies.all_ids(client.id).union(ids))
        self._update_watched_files_and_bodies(client)
        self._update_mesh_pool()
        appearances = {body: self._cached_bodies[body].appearance for body in ids}
        layout = build_shape_layout(appearances, self._pool, self._mesh_roots)
        if len(self._cached_layouts) >= _MAX_CACHED_SHAPE_LAYOUTS:
            self._cached_layouts.clear()
        # A soft body deforms as the world steps, so shapes that include one are never cached.
        if all(info[DYNAMICS_INFO_BODY_TYPE_FIELD] != bodies.SOFT_BODY for info in dynamics_infos):
            frames_and_types = list(map(_get_inertial_frame_and_body_type, dynamics_infos))
            self._cached_layouts[ids] = _CachedShapeLayout(
                layout, visual_rows, frames_and_types, patch_records.revision
            )
        return layout

    def invalidate(self, *body_ids: int) -> None:
        """Make the next query read these bodies afresh, even if PyBullet reports no change."""
        if body_ids:
            self._invalidated_bodies.update(body_ids)
            self._cached_layouts.clear()

    def _refresh_cached_appearance(
        self, client: Client, body: int, rows: Any, dynamics_info: Any, record: BodyRecord | None
    ) -> None:
        """Bring one body's cached appearance up to date, reading its shapes only if necessary."""
        cached = self._cached_bodies.get(body)
        body_type = dynamics_info[DYNAMICS_INFO_BODY_TYPE_FIELD]
        is_soft = body_type == bodies.SOFT_BODY
        raw_inputs = rows, body_type, bodies.inertial_frame(dynamics_info), record
        may_reuse = body not in self._invalidated_bodies and not is_soft
        if cached and may_reuse and cached.raw_inputs == raw_inputs:
            return
        description = describe_body_shapes(rows, dynamics_info, record)
        if cached and may_reuse and cached.description == description:
            appearance = cached.appearance  # only the colours or the textures have changed
        else:
            previous = cached.appearance if cached else None
            appearance = self._reader.read(client, body, rows, description, previous)
        appearance = with_current_materials(appearance, rows, record, is_soft)
        self._cached_bodies[body] = _CachedAppearance(description, appearance, raw_inputs)
        self._invalidated_bodies.discard(body)

    def _invalidate_possibly_replaced_bodies(self, client: Client, ids: tuple[int, ...]) -> None:
        """Invalidate each cached body whose id may now belong to a new, similar body.

        `getVisualShapeData` gives the same result for two bodies that differ only in the contents
        of a mesh file, or in the pose of a plane or an MJCF `fromto` shape.
        """
        if self._locator.has_cwd_changed():
            # A relative file name may now refer to a different file.
            for body, cached in self._cached_bodies.items():
                if cached.appearance.file_versions:
                    self.invalidate(body)
        else:
            changed = {file for file in self._watched_files if files.version_of(file.path) != file}
            if changed:
                self._watched_files -= changed
                for body, cached in self._cached_bodies.items():
                    if cached.appearance.file_versions & changed:
                        self.invalidate(body)
        if self._bodies_with_stale_meshes:
            # After `resetSimulation`, these bodies may have been loaded again from the newer files.
            reset_count = probe.suspected_reset_count(client, ids[0])
            if reset_count != self._last_reset_count:
                self._last_reset_count = reset_count
                self.invalidate(*self._bodies_with_stale_meshes)
        for body in self._bodies_with_fingerprints:
            if body in ids:
                appearance = self._cached_bodies[body].appearance
                if not collider_fitting.are_colliders_unchanged(client, body, appearance):
                    self.invalidate(body)

    def _forget_removed_bodies(self, existing_ids: set[int]) -> None:
        self._cached_bodies = {
            body: cached for body, cached in self._cached_bodies.items() if body in existing_ids
        }
        self._invalidated_bodies &= existing_ids

    def _update_watched_files_and_bodies(self, client: Client) -> None:
        """List the files and bodies that `_invalidate_possibly_replaced_bodies` must check."""
        had_stale_meshes = bool(self._bodies_with_stale_meshes)
        self._watched_files = set()
        self._bodies_with_fingerprints = []
        self._bodies_with_stale_meshes = []
        for body, cached in self._cached_bodies.items():
            if body not in self._invalidated_bodies:
                self._watched_files.update(
                    filter(files.may_be_rewritten, cached.appearance.file_versions)
                )
            if cached.appearance.collider_fingerprints:
                self._bodies_with_fingerprints.append(body)
            if cached.appearance.has_stale_mesh:
                self._bodies_with_stale_meshes.append(body)
        if self._bodies_with_stale_meshes and not had_stale_meshes:
            self._last_reset_count = probe.suspected_reset_count(
                client, self._bodies_with_stale_meshes[0]
            )

    def _update_mesh_pool(self) -> None:
        """Rebuild the mesh pool, and drop each `ShapeLayout`, if the meshes in use changed."""
        used_meshes = dict.fromkeys(
            shape.mesh
            for cached in self._cached_bodies.values()
            for shape in cached.appearance.shapes
            if shape.mesh
        )
        if used_meshes.keys() != self._mesh_roots.keys():
            self._pool, self._mesh_roots = meshes.build_mesh_pool(list(used_meshes))
            self._cached_layouts.clear()


def _is_layout_current(client: Client, ids: tuple[int, ...], cached: _CachedShapeLayout) -> bool:
    """Return whether PyBullet still reports exactly what a cached `ShapeLayout` was built from.

    This runs at every query, so it uses `map` to keep the loops over bodies out of Python.
    """
    frames_and_types = map(
        _get_inertial_frame_and_body_type, bodies.dynamics_infos(client.id, ids, repeat(-1))
    )
    visual_rows = bodies.visual_shape_rows_per_body(client.id, ids)
    if not all(map(eq, visual_rows, cached.visual_rows)):
        return False
    return all(map(eq, frames_and_types, cached.inertial_frames_and_types))
