"""Noting what a program gives the engine. Each note is taken after the real call has succeeded."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sightbullet.engine import bodies, connection
from sightbullet.engine.client import ENGINE_LOCK, forget
from sightbullet.engine.hooks import Call
from sightbullet.patch import sources
from sightbullet.patch.sources import Heightfield
from sightbullet.visuals.assets import textures
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.readback import records
from sightbullet.visuals.readback.file_lookup import Locator
from sightbullet.visuals.readback.records import BodyRecord, Records, Source, form_of


@dataclass(eq=False)
class Ledger:
    """All that is noted of one client."""

    client: int
    trouble: str  # why only the real renderer can draw it, if that is so
    records: Records = field(default_factory=Records)
    visuals: dict[int, Source] = field(default_factory=dict)  # these three by the engine's ids
    colliders: dict[int, Source] = field(default_factory=dict)
    textures: dict[int, Texture] = field(default_factory=dict)
    cached_textures: dict[str, Texture] | None = field(default_factory=dict)  # as the engine's
    camera: Any = None  # for `patch.camera`


class Recorder:
    def __init__(self) -> None:
        self.ledgers: dict[int, Ledger] = {}
        self._search_path: tuple[str, ...] = ()

    def hooks(self) -> dict[str, Callable[[Call], Any]]:
        notes: dict[str, Callable[[Ledger, dict[str, Any], Any], object]] = {
            "disconnect": lambda ledger, given, result: self._forget(ledger.client),
            "resetSimulation": _note_reset,
            "removeBody": lambda ledger, given, _: ledger.records.bodies.pop(
                given["bodyUniqueId"], 0
            ),
            "loadPlugin": _note_plugin,
            "setPhysicsEngineParameter": _note_caching,
            "loadTexture": self._note_texture,
            "createVisualShape": _note_visual,
            "createCollisionShape": self._note_collider,
            "createMultiBody": self._note_built,
            **dict.fromkeys(("loadURDF", "loadSDF", "loadMJCF"), self._note_loaded),
        }
        return {name: partial(self._noting, note) for name, note in notes.items()} | {
            "connect": self._connect,
            "setAdditionalSearchPath": self._set_search_path,
            "changeVisualShape": self._change_visual_shape,
        }

    def forget_all(self) -> None:
        for client in [*self.ledgers]:
            self._forget(client)

    def _forget(self, client: int) -> None:
        del self.ledgers[client], records.by_client[client]

    def _noting(self, note: Callable[[Ledger, dict[str, Any], Any], object], call: Call) -> Any:
        with ENGINE_LOCK:
            result = call.proceed()
            if ledger := self.ledgers.get(call.client):
                try:
                    note(ledger, call.given, result)
                except Exception as error:  # which must never become the program's
                    ledger.trouble = f"a call could not be recorded ({error!r:.100})"
            return result

    def _connect(self, call: Call) -> Any:
        client = call.proceed()
        if client >= 0:
            forget(client)
            trouble = "it is not in DIRECT" if connection.is_gui(client) else ""
            self.ledgers[client] = Ledger(client, trouble)
            records.by_client[client] = self.ledgers[client].records
        return client

    def _set_search_path(self, call: Call) -> Any:
        result = call.proceed()
        self._search_path = (call.given["path"],)  # the whole process shares it
        return result

    def _locate(self, name: str) -> str | None:
        return next(iter(Locator(self._search_path, os.getcwd()).paths(name)), None)

    def _note_texture(self, ledger: Ledger, given: dict[str, Any], texture: int) -> None:
        path = self._locate(name := given["textureFilename"])
        loaded = textures.from_file(path) if path else Texture(name)
        if path and ledger.cached_textures is not None:
            loaded = ledger.cached_textures.setdefault(path, loaded.undecoded()).undecoded()
        ledger.textures[texture] = loaded

    def _note_collider(self, ledger: Ledger, given: dict[str, Any], shape: int) -> None:
        old = ledger.colliders.pop(shape, None)
        if given["shapeType"] == bodies.MESH and "fileName" not in given:
            ledger.colliders[shape] = list  # the renderer draws nothing for it
        elif given["shapeType"] == bodies.HEIGHTFIELD:
            file = self._locate(given["fileName"]) if "fileName" in given else None
            is_replaced = given.get("replaceHeightfieldIndex", -1) >= 0
            before = old if is_replaced and isinstance(old, Heightfield) else None
            new = ledger.colliders[shape] = Heightfield(given, file, before)
            for body, record in [*ledger.records.bodies.items()] if before else ():
                now = {row: new if one is old else one for row, one in record.sources.items()}
                ledger.records.put(body, record._replace(sources=now))

    def _note_built(self, ledger: Ledger, given: dict[str, Any], made: Any) -> None:
        looks = [given.get("baseVisualShapeIndex", -1), *given.get("linkVisualShapeIndices", ())]
        solids = [
            given.get("baseCollisionShapeIndex", -1),
            *given.get("linkCollisionShapeIndices", ()),
        ]
        by_link = {
            link: ledger.visuals.get(looks[at])
            if looks[at] >= 0
            else ledger.colliders.get(solids[at])
            for link, at in enumerate(_depth_first(given.get("linkParentIndices", ())), -1)
        }
        self._note_loaded(ledger, given, made, by_link)

    def _note_loaded(
        self, ledger: Ledger, given: Any, made: Any, by_link: dict[int, Source | None] | None = None
    ) -> None:
        from_file: dict[bytes, Source | None] = {}
        for body in made if isinstance(made, tuple) else [made]:
            rows, found = bodies.visual_rows(ledger.client, body), {}
            for index, (_, link, kind, _, name, *_) in enumerate(rows):
                if kind == bodies.MESH and name and name not in from_file:
                    from_file[name] = sources.from_file(self._locate(os.fsdecode(name)))
                is_made = kind in (bodies.MESH, bodies.HEIGHTFIELD) and not name
                if source := (by_link or {}).get(link) if is_made else from_file.get(name):
                    found[index] = source
            ledger.records.put(body, BodyRecord(form_of(rows), found, {}, {}))

    def _change_visual_shape(self, call: Call) -> Any:
        """The rows are read first, since a colour for one shape overwrites all of its link's."""
        try:
            rows = bodies.visual_rows(call.client, call.given["objectUniqueId"])
        except (connection.EngineError, KeyError, TypeError, OverflowError):
            rows = ()  # and the real call will say what is wrong
        return self._noting(lambda ledger, given, _: _note_change(ledger, given, rows), call)


def _note_reset(ledger: Ledger, given: dict[str, Any], result: None) -> None:
    for notes in (ledger.records.bodies, ledger.visuals, ledger.colliders, ledger.textures):
        notes.clear()


def _note_plugin(ledger: Ledger, given: dict[str, Any], plugin: int) -> None:
    if plugin >= 0 and "eglrenderer" in f"{given['pluginPath']} {given.get('postFix')}".lower():
        ledger.trouble = "it draws with the EGL plugin"


def _note_caching(ledger: Ledger, given: dict[str, Any], result: None) -> None:
    if (is_on := given.get("enableFileCaching", -1)) >= 0:
        ledger.cached_textures = (ledger.cached_textures or {}) if is_on else None


def _note_visual(ledger: Ledger, given: dict[str, Any], shape: int) -> None:
    if given["shapeType"] == bodies.MESH and "fileName" not in given:
        ledger.visuals[shape] = sources.from_vertices(given)


def _note_change(ledger: Ledger, given: dict[str, Any], rows: tuple[Any, ...]) -> None:
    body, shape = given["objectUniqueId"], given.get("shapeIndex", -1)
    record = ledger.records.of(body, rows) or BodyRecord(form_of(rows), {}, {}, {})
    colors, replaced = {**record.colors}, {**record.textures}
    of_link = [index for index, row in enumerate(rows) if row[1] == given["linkIndex"]]
    chosen = of_link if shape < 0 else of_link[shape : shape + 1]
    if "rgbaColor" in given:
        now = bodies.visual_rows(ledger.client, body)
        for index in of_link:
            if shape < 0:
                colors.pop(index, None)
            else:
                colors[index] = (
                    now[index][7] if index in chosen else colors.get(index, rows[index][7])
                )
    if (texture := given.get("textureUniqueId", -2)) >= -1:
        replaced |= dict.fromkeys(chosen, ledger.textures.get(texture))
    if rows:
        ledger.records.put(body, BodyRecord(record.form, record.sources, colors, replaced))


def _depth_first(parents: Any) -> Iterator[int]:
    """The order in which the engine numbers the links that it is given, of which the base is 0."""
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(np.array(parents, int).tolist(), 1):
        children.setdefault(parent, []).append(child)
    pending = [0]
    while pending:
        yield (link := pending.pop())
        pending += reversed(children.get(link, ()))
