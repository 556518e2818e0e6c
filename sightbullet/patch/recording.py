"""Records the meshes, textures and colours that a program passes to PyBullet.

PyBullet cannot report these afterwards, and our renderer needs them. Each call is recorded only
after the real PyBullet function has succeeded. In this module, a "row" is one entry in the result
of `getVisualShapeData`, which describes one visual shape of a body.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from sightbullet.engine import bodies, connection
from sightbullet.engine.client import ENGINE_LOCK, forget_client
from sightbullet.engine.hooks import Call
from sightbullet.patch import sources
from sightbullet.patch.sources import HeightfieldMeshSource
from sightbullet.visuals.assets import textures
from sightbullet.visuals.assets.textures import Texture
from sightbullet.visuals.readback import records
from sightbullet.visuals.readback.file_lookup import FileLocator
from sightbullet.visuals.readback.records import BodyRecord, ClientRecords, MeshSource, strip_colors

# The positions of the link index and the colour in each tuple that `getVisualShapeData` returns.
_VISUAL_SHAPE_DATA_LINK_INDEX = 1
_VISUAL_SHAPE_DATA_RGBA_INDEX = 7
# Two special values of the `textureUniqueId` argument of `changeVisualShape`.
_TEXTURE_ID_FOR_NO_CHANGE = -2
_TEXTURE_ID_FOR_REMOVAL = -1


@dataclass(eq=False)
class RecordedClient:
    """Everything that the patch has recorded about one PyBullet client."""

    client_id: int
    fallback_reason: str  # Why sightbullet cannot render for this client, or "" if it can.
    # The meshes, colours and textures of each body, which the sensors read.
    records: ClientRecords = field(default_factory=ClientRecords)
    # These three dicts are keyed by the id that PyBullet gave to the shape or the texture.
    visual_shapes: dict[int, MeshSource] = field(default_factory=dict)
    collision_shapes: dict[int, MeshSource] = field(default_factory=dict)
    textures: dict[int, Texture] = field(default_factory=dict)
    # Mirrors PyBullet's cache of texture files, by path. It is None while file caching is off.
    texture_file_cache: dict[str, Texture] | None = field(default_factory=dict)
    camera: Any = None  # `patch/camera.py` keeps this client's camera state here.


# Records one successful call, given the client, the call's arguments by name, and its result.
RecordFunction = Callable[[RecordedClient, dict[str, Any], Any], None]


class CallRecorder:
    """Provides the hooks that record PyBullet calls, and keeps the records of every client."""

    def __init__(self) -> None:
        self.clients: dict[int, RecordedClient] = {}
        self._search_path: tuple[str, ...] = ()

    def hooks_by_function_name(self) -> dict[str, Callable[[Call], Any]]:
        """Return a hook for each PyBullet function whose calls are recorded."""
        record_functions: dict[str, RecordFunction] = {
            "disconnect": self._record_disconnect,
            "resetSimulation": _record_simulation_reset,
            "removeBody": _record_body_removal,
            "loadPlugin": _record_plugin_load,
            "setPhysicsEngineParameter": _record_file_caching_setting,
            "loadTexture": self._record_texture,
            "createVisualShape": _record_visual_shape,
            "createCollisionShape": self._record_collision_shape,
            "createMultiBody": self._record_multibody,
            "loadURDF": self._record_new_bodies,
            "loadSDF": self._record_new_bodies,
            "loadMJCF": self._record_new_bodies,
        }
        recording_hooks = {
            name: partial(self._call_and_record, record)
            for name, record in record_functions.items()
        }
        return recording_hooks | {
            "connect": self._connect_and_start_recording,
            "setAdditionalSearchPath": self._set_search_path,
            "changeVisualShape": self._change_visual_shape,
        }

    def forget_all_clients(self) -> None:
        for client_id in list(self.clients):
            self._forget_client(client_id)

    def _forget_client(self, client_id: int) -> None:
        del self.clients[client_id]
        del records.by_client[client_id]

    def _call_and_record(self, record: RecordFunction, call: Call) -> Any:
        """Call the real PyBullet function, record the call on success, and return its result."""
        with ENGINE_LOCK:
            result = call.call_original()
            if client := self.clients.get(call.client):
                try:
                    record(client, call.arguments, result)
                except Exception as error:
                    # A failure to record must never break the user's program.
                    client.fallback_reason = f"a call could not be recorded ({error!r:.100})"
            return result

    def _connect_and_start_recording(self, call: Call) -> Any:
        """Connect a client as PyBullet would, and start recording that client."""
        client_id = call.call_original()
        if client_id >= 0:
            forget_client(client_id)  # PyBullet reuses ids, so drop any state of an earlier client.
            fallback_reason = "it is not in DIRECT" if connection.is_gui(client_id) else ""
            self.clients[client_id] = RecordedClient(client_id, fallback_reason)
            records.by_client[client_id] = self.clients[client_id].records
        return client_id

    def _set_search_path(self, call: Call) -> Any:
        """Set and remember PyBullet's search path, which all clients in the process share."""
        result = call.call_original()
        self._search_path = (call.arguments["path"],)
        return result

    def _change_visual_shape(self, call: Call) -> Any:
        """Call `changeVisualShape`, and record the new colour or texture.

        The body's old colours are read before the call. Once one shape is recoloured, PyBullet
        wrongly reports the new colour for every shape of the same link.
        """
        try:
            old_rows = bodies.visual_shape_rows(call.client, call.arguments["objectUniqueId"])
        except (connection.EngineError, KeyError, TypeError, OverflowError):
            old_rows = ()  # The arguments are invalid, and the real call will raise the error.
        return self._call_and_record(partial(_record_appearance_change, old_rows), call)

    def _find_file(self, name: str) -> str | None:
        """Return the path of the file that PyBullet most likely loads for a name, if one exists."""
        paths = FileLocator(self._search_path, os.getcwd()).candidate_paths(name)
        return paths[0] if paths else None

    def _record_disconnect(
        self, client: RecordedClient, arguments: dict[str, Any], result: None
    ) -> None:
        self._forget_client(client.client_id)

    def _record_texture(
        self, client: RecordedClient, arguments: dict[str, Any], texture_id: int
    ) -> None:
        """Read the image file of a `loadTexture` call now, because the file may be deleted."""
        name = arguments["textureFilename"]
        path = self._find_file(name)
        texture = textures.from_file(path) if path else Texture(name)
        if path and client.texture_file_cache is not None:
            # Like PyBullet, reuse the contents that the file had when it was first loaded. To save
            # memory, the cache holds only the file's bytes, and never the decoded pixels.
            texture = client.texture_file_cache.setdefault(
                path, texture.undecoded_copy()
            ).undecoded_copy()
        client.textures[texture_id] = texture

    def _record_collision_shape(
        self, client: RecordedClient, arguments: dict[str, Any], shape_id: int
    ) -> None:
        """Record a new heightfield, or a collision mesh that is made from vertices."""
        old_source = client.collision_shapes.pop(shape_id, None)
        if arguments["shapeType"] == bodies.MESH and "fileName" not in arguments:
            # PyBullet's renderer draws nothing for a collision mesh that is made from vertices.
            client.collision_shapes[shape_id] = sources.empty_mesh_source
        elif arguments["shapeType"] == bodies.HEIGHTFIELD:
            path = self._find_file(arguments["fileName"]) if "fileName" in arguments else None
            is_replacement = arguments.get("replaceHeightfieldIndex", -1) >= 0
            replaced = None
            if is_replacement and isinstance(old_source, HeightfieldMeshSource):
                replaced = old_source
            heightfield = HeightfieldMeshSource(arguments, path, replaced)
            client.collision_shapes[shape_id] = heightfield
            if replaced:
                _replace_mesh_source(client.records, replaced, heightfield)

    def _record_multibody(
        self, client: RecordedClient, arguments: dict[str, Any], body_ids: Any
    ) -> None:
        """Record which mesh is drawn for each link that a `createMultiBody` call has made."""
        visual_ids = [
            arguments.get("baseVisualShapeIndex", -1),
            *arguments.get("linkVisualShapeIndices", ()),
        ]
        collision_ids = [
            arguments.get("baseCollisionShapeIndex", -1),
            *arguments.get("linkCollisionShapeIndices", ()),
        ]
        link_sources = {}
        order = _links_in_depth_first_order(arguments.get("linkParentIndices", ()))
        for link, argument_index in enumerate(order, start=-1):
            if visual_ids[argument_index] >= 0:
                link_sources[link] = client.visual_shapes.get(visual_ids[argument_index])
            else:  # A link without a visual shape is drawn with its collision shape.
                link_sources[link] = client.collision_shapes.get(collision_ids[argument_index])
        self._record_new_bodies(client, arguments, body_ids, link_sources)

    def _record_new_bodies(
        self,
        client: RecordedClient,
        arguments: dict[str, Any],
        body_ids: int | tuple[int, ...],
        link_sources: dict[int, MeshSource | None] | None = None,
    ) -> None:
        """Record the mesh of every visual shape of the newly created bodies.

        A mesh file is read now. A mesh or heightfield with no file name was made by the program,
        and is looked up by its link index in `link_sources`.
        """
        if not isinstance(body_ids, tuple):
            body_ids = (body_ids,)
        if link_sources is None:
            link_sources = {}
        file_sources: dict[bytes, MeshSource | None] = {}
        for body in body_ids:
            rows = bodies.visual_shape_rows(client.client_id, body)
            row_sources = {}
            for row_index, (_, link, shape_type, _, file_name, *_) in enumerate(rows):
                if shape_type == bodies.MESH and file_name and file_name not in file_sources:
                    path = self._find_file(os.fsdecode(file_name))
                    file_sources[file_name] = sources.mesh_source_from_file(path)
                if shape_type in (bodies.MESH, bodies.HEIGHTFIELD) and not file_name:
                    source = link_sources.get(link)
                else:
                    source = file_sources.get(file_name)
                if source:
                    row_sources[row_index] = source
            client.records.put(body, BodyRecord(strip_colors(rows), row_sources, {}, {}))


def _replace_mesh_source(
    body_records: ClientRecords, old_source: MeshSource, new_source: MeshSource
) -> None:
    """Make every visual shape that gets its mesh from `old_source` use `new_source` instead."""
    for body, record in list(body_records.bodies.items()):
        row_sources = {
            row_index: new_source if source is old_source else source
            for row_index, source in record.mesh_sources.items()
        }
        body_records.put(body, record._replace(mesh_sources=row_sources))


def _record_simulation_reset(
    client: RecordedClient, arguments: dict[str, Any], result: None
) -> None:
    """Forget the bodies, shapes and textures that `resetSimulation` has removed."""
    client.records.bodies.clear()
    client.visual_shapes.clear()
    client.collision_shapes.clear()
    client.textures.clear()


def _record_body_removal(client: RecordedClient, arguments: dict[str, Any], result: None) -> None:
    client.records.bodies.pop(arguments["bodyUniqueId"], None)


def _record_plugin_load(client: RecordedClient, arguments: dict[str, Any], plugin_id: int) -> None:
    """Fall back on PyBullet's rendering for a client that loads the EGL renderer plugin."""
    plugin_name = f"{arguments['pluginPath']} {arguments.get('postFix')}"
    if plugin_id >= 0 and "eglrenderer" in plugin_name.lower():
        client.fallback_reason = "it draws with the EGL plugin"


def _record_file_caching_setting(
    client: RecordedClient, arguments: dict[str, Any], result: None
) -> None:
    """Turn our texture file cache on or off to match PyBullet's `enableFileCaching` setting."""
    enable_file_caching = arguments.get("enableFileCaching", -1)  # Negative means no change.
    if enable_file_caching == 0:
        client.texture_file_cache = None
    elif enable_file_caching > 0 and client.texture_file_cache is None:
        client.texture_file_cache = {}


def _record_visual_shape(client: RecordedClient, arguments: dict[str, Any], shape_id: int) -> None:
    """Record a visual mesh made from vertices. PyBullet can report other visual shapes later."""
    if arguments["shapeType"] == bodies.MESH and "fileName" not in arguments:
        client.visual_shapes[shape_id] = sources.mesh_source_from_vertices(arguments)


def _record_appearance_change(
    old_rows: tuple[Any, ...], client: RecordedClient, arguments: dict[str, Any], result: None
) -> None:
    """Record the colour or texture that `changeVisualShape` has set.

    `old_rows` is the body's visual shape data from before the call.
    """
    body = arguments["objectUniqueId"]
    shape_index = arguments.get("shapeIndex", -1)
    changes_whole_link = shape_index < 0
    record = client.records.lookup(body, old_rows)
    if record is None:
        record = BodyRecord(strip_colors(old_rows), {}, {}, {})
    color_overrides = dict(record.colors)
    texture_overrides = dict(record.textures)
    link_rows = [
        index
        for index, row in enumerate(old_rows)
        if row[_VISUAL_SHAPE_DATA_LINK_INDEX] == arguments["linkIndex"]
    ]
    changed_rows = link_rows if changes_whole_link else link_rows[shape_index : shape_index + 1]

    if "rgbaColor" in arguments:
        new_rows = bodies.visual_shape_rows(client.client_id, body)
        for index in link_rows:
            if changes_whole_link:  # PyBullet now reports the right colour for every shape.
                color_overrides.pop(index, None)
            elif index in changed_rows:
                color_overrides[index] = new_rows[index][_VISUAL_SHAPE_DATA_RGBA_INDEX]
            else:  # This shape keeps its old colour, although PyBullet now reports the new one.
                color_overrides.setdefault(index, old_rows[index][_VISUAL_SHAPE_DATA_RGBA_INDEX])

    texture_id = arguments.get("textureUniqueId", _TEXTURE_ID_FOR_NO_CHANGE)
    if texture_id >= _TEXTURE_ID_FOR_REMOVAL:
        for index in changed_rows:
            texture_overrides[index] = client.textures.get(texture_id)

    if old_rows:
        client.records.put(
            body,
            BodyRecord(
                record.rows_without_colors, record.mesh_sources, color_overrides, texture_overrides
            ),
        )


def _links_in_depth_first_order(parent_indices: Any) -> Iterator[int]:
    """Yield the links of a `createMultiBody` call in the order in which PyBullet numbers them.

    Links are identified as in `linkParentIndices`: 0 is the base, and 1 is the first link given.
    """
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(np.array(parent_indices, int).tolist(), start=1):
        children.setdefault(parent, []).append(child)
    stack = [0]
    while stack:
        link = stack.pop()
        yield link
        stack += reversed(children.get(link, ()))
