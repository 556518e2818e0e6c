"""The visual shapes of a world, kept between calls and checked against it at each one."""

from itertools import repeat
from operator import eq, itemgetter
from typing import Any, NamedTuple

from sightbullet.engine import bodies, probe
from sightbullet.engine.client import Client
from sightbullet.visuals.assets import files, meshes
from sightbullet.visuals.readback import collider_fitting, records
from sightbullet.visuals.readback.appearance import Appearance
from sightbullet.visuals.readback.body_reader import BodyReader, Description, described, painted
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.visuals.readback.layout import Layout, lay_out
from sightbullet.visuals.readback.records import NO_RECORDS, BodyRecord

_INERTIAL = itemgetter(3, 4, 10)  # of `getDynamicsInfo`: the inertial frame, and the body's type
_LAYOUTS_KEPT = 16


class _Known(NamedTuple):
    description: Description
    look: Appearance
    reported: Any  # all that it was made from


class _Kept(NamedTuple):
    """A layout, with what the engine reported for each of its bodies."""

    layout: Layout
    rows: list[Any]
    inertials: list[Any]
    revision: object  # of the patch's records


class Catalog:
    """Ids are reused without notice, so a body is known by everything that describes its looks."""

    def __init__(self, locator: Locator) -> None:
        self._locator, self._reader = locator, BodyReader(locator)
        self._known: dict[int, _Known] = {}
        self._suspect: set[int] = set()  # to be read again, whatever their descriptions
        self._layouts: dict[tuple[int, ...], _Kept] = {}
        self._pool, self._roots = meshes.pooled([])
        self._files: set[files.Version] = set()
        self._outdated: list[int] = []
        self._probed: list[int] = []
        self._resets = 0

    def layout(self, client: Client, ids: tuple[int, ...]) -> Layout:
        """For some bodies that exist."""
        if ids:
            self._look_for_hidden_changes(client, ids)
        kept, recorded = self._layouts.get(ids), records.by_client.get(client.id, NO_RECORDS)
        if kept and kept.revision is recorded.revision and _is_current(client, ids, kept):
            return kept.layout
        rows = [*bodies.many_visual_rows(client.id, ids)]
        infos = [*bodies.dynamics(client.id, ids, repeat(-1))]
        self._locator.forget_search_path()
        for body, own, info in zip(ids, rows, infos):
            self._read(client, body, own, info, recorded.of(body, own))
        self._take_stock(client, bodies.all_ids(client.id).union(ids))
        layout = lay_out({body: self._known[body].look for body in ids}, self._pool, self._roots)
        if len(self._layouts) >= _LAYOUTS_KEPT:
            self._layouts.clear()
        if all(info[10] != bodies.SOFT_BODY for info in infos):  # these change shape
            self._layouts[ids] = _Kept(layout, rows, [*map(_INERTIAL, infos)], recorded.revision)
        return layout

    def read_again(self, *suspects: int) -> None:
        if suspects:
            self._suspect.update(suspects)
            self._layouts.clear()

    def _read(
        self, client: Client, body: int, rows: Any, dynamics: Any, record: BodyRecord | None
    ) -> None:
        known, is_soft = self._known.get(body), dynamics[10] == bodies.SOFT_BODY
        reported = rows, dynamics[10], bodies.inertial_frame(dynamics), record
        is_sure = body not in self._suspect and not is_soft
        if known and is_sure and known.reported == reported:
            return
        description, look = described(rows, dynamics, record), known.look if known else None
        if not (known and look and is_sure and known.description == description):
            look = self._reader.read(client, body, rows, description, look)
        self._known[body] = _Known(description, painted(look, rows, record, is_soft), reported)
        self._suspect.discard(body)

    def _look_for_hidden_changes(self, client: Client, ids: tuple[int, ...]) -> None:
        """A body can be replaced by one with the same rows, from another file or collider."""
        looks = ((body, known.look) for body, known in self._known.items())
        if self._locator.has_moved():
            self.read_again(*(body for body, look in looks if look.files))
        elif changed := {file for file in self._files if files.version_of(file.path) != file}:
            self._files -= changed
            self.read_again(*(body for body, look in looks if look.files & changed))
        if self._outdated and self._resets != (resets := probe.resets(client, ids[0])):
            self._resets = resets
            self.read_again(*self._outdated)
        for body in self._probed:
            if body in ids and not collider_fitting.is_unchanged(
                client, body, self._known[body].look
            ):
                self.read_again(body)

    def _take_stock(self, client: Client, existing: set[int]) -> None:
        """Forgets the bodies that are gone, and notes what to watch about the rest."""
        self._known = {body: known for body, known in self._known.items() if body in existing}
        self._suspect &= existing
        looks = {body: known.look for body, known in self._known.items()}
        trusted = (look for body, look in looks.items() if body not in self._suspect)
        self._files = {file for look in trusted for file in look.files if files.may_change(file)}
        self._probed = [body for body, look in looks.items() if look.probed]
        had_outdated = bool(self._outdated)
        self._outdated = [body for body, look in looks.items() if look.is_outdated]
        if self._outdated and not had_outdated:
            self._resets = probe.resets(client, self._outdated[0])
        used = {shape.mesh: None for look in looks.values() for shape in look.shapes if shape.mesh}
        if used.keys() != self._roots.keys():
            self._pool, self._roots = meshes.pooled([*used])
            self._layouts.clear()


def _is_current(client: Client, ids: tuple[int, ...], kept: _Kept) -> bool:
    inertials = map(_INERTIAL, bodies.dynamics(client.id, ids, repeat(-1)))
    rows = bodies.many_visual_rows(client.id, ids)
    return all(map(eq, rows, kept.rows)) and all(map(eq, inertials, kept.inertials))
