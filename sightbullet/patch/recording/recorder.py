"""The hooks that follow a program's calls to PyBullet.

A call is recorded only after PyBullet's own function has succeeded.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sightbullet.engine import bodies, connection, hooks
from sightbullet.engine.client import ENGINE_LOCK, forget_client
from sightbullet.engine.hooks import Call
from sightbullet.patch.recording import new_bodies, new_shapes
from sightbullet.patch.recording.client import RecordedClient
from sightbullet.patch.recording.files import ClientFiles, ProcessFiles
from sightbullet.patch.tiny_renderer import shapes
from sightbullet.visuals.readback import records

# Two special values of the `textureUniqueId` argument of `changeVisualShape`.
_TEXTURE_ID_FOR_NO_CHANGE = -2
_TEXTURE_ID_FOR_REMOVAL = -1

# Missing a call of these functions changes no picture, unless the call has a faulty quaternion.
_HARMLESS_TO_BYPASS = {"connect", "disconnect", "resetBasePositionAndOrientation"}

# Records one successful call, given the client, the call's arguments by name, and its result.
RecordFunction = Callable[[RecordedClient, dict[str, Any], Any], None]


class CallRecorder:
    """Provides the hooks that record PyBullet calls, and keeps the records of every client."""

    def __init__(self) -> None:
        self.clients: dict[int, RecordedClient] = {}
        # A search path that was set earlier cannot be read back, so probe for the common one.
        search_path = bodies.PYBULLET_DATA_FOLDER if connection.searches_pybullet_data() else ""
        self._files = ProcessFiles(search_path)

    def hooks_by_function_name(self) -> dict[str, Callable[[Call], Any]]:
        """Return a hook for each PyBullet function whose calls are recorded."""
        record_functions: dict[str, RecordFunction] = {
            "disconnect": self._record_disconnect,
            "resetSimulation": _record_reset,
            "removeBody": _record_body_removal,
            "resetBasePositionAndOrientation": _record_base_reset,
            "syncBodyInfo": _record_body_sync,
            "loadPlugin": _record_plugin_load,
            "executePluginCommand": _record_plugin_command,
            "setPhysicsEngineParameter": _record_file_caching_setting,
            "changeVisualShape": _record_appearance_change,
            "resetVisualShapeData": _record_appearance_change,
            "loadTexture": new_shapes.record_texture,
            "createVisualShape": new_shapes.record_visual_shape,
            "createVisualShapeArray": new_shapes.record_visual_shape_array,
            "createCollisionShape": new_shapes.record_collision_shape,
            "createCollisionShapeArray": new_shapes.record_collision_shape_array,
            "createMultiBody": new_bodies.record_multibody,
            "loadURDF": new_bodies.record_urdf,
            "loadSDF": new_bodies.record_sdf,
            "loadMJCF": new_bodies.record_mjcf,
            "loadSoftBody": new_bodies.record_soft_body,
        }
        recording_hooks: dict[str, Callable[[Call], Any]] = {
            name: partial(self._call_and_record, record)
            for name, record in record_functions.items()
        }
        return recording_hooks | {
            "connect": self._connect_and_start_recording,
            "setAdditionalSearchPath": self._set_search_path,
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
            if client := self.clients.get(int(call.client)):
                try:
                    record(client, call.arguments, result)
                except Exception as error:  # A failure here must never break the user's program.
                    reason = f"a call could not be recorded ({error!r:.100})"
                    client.fallback_reason_until_reset = reason
            return result

    def _connect_and_start_recording(self, call: Call) -> Any:
        """Connect a client as PyBullet would, and start recording that client."""
        client_id = call.call_original()
        if client_id >= 0:
            forget_client(client_id)  # PyBullet reuses ids, so drop any state of an earlier client.
            fallback_reason = self._why_calls_may_be_missed(client_id)
            client = RecordedClient(client_id, ClientFiles(self._files), fallback_reason)
            self.clients[client_id] = client
            records.by_client[client_id] = client.sensor_records
        return client_id

    def _why_calls_may_be_missed(self, client_id: int) -> str:
        """Return why a new client's world could change without the hooks seeing it, or ""."""
        if connection.is_gui(client_id):
            return "its client is not in DIRECT mode"
        names = self.hooks_by_function_name().keys() - _HARMLESS_TO_BYPASS
        if bypassable := hooks.bypassable_functions(names):
            return (
                f"the program holds a reference to pybullet.{min(bypassable)} that the patch "
                "cannot replace. Call sb.patch_pybullet() before that reference is made"
            )
        return ""

    def _set_search_path(self, call: Call) -> Any:
        """Set and remember PyBullet's search path, which all clients in the process share."""
        result = call.call_original()
        self._files.search_path = call.arguments["path"]
        return result

    def _record_disconnect(
        self, client: RecordedClient, arguments: dict[str, Any], result: None
    ) -> None:
        self._forget_client(client.id)


def _record_reset(client: RecordedClient, arguments: dict[str, Any], result: None) -> None:
    client.reset()


def _record_body_removal(client: RecordedClient, arguments: dict[str, Any], result: None) -> None:
    client.remove_body(int(arguments["bodyUniqueId"]))


def _record_base_reset(client: RecordedClient, arguments: dict[str, Any], result: None) -> None:
    """Record a reset with a non-unit quaternion. The hook is not called for any other reset."""
    body_id = int(arguments["bodyUniqueId"])
    if body_id in client.bodies and bodies.checked_link_count(client.id, body_id):
        client.unnormalized_poses[body_id] = bodies.base_pose(client.id, body_id)


def _record_body_sync(client: RecordedClient, arguments: dict[str, Any], result: None) -> None:
    """Have the camera try again: PyBullet now reports the joints of bodies made in a batch."""
    client.mark_all_bodies_changed()


def _record_plugin_load(client: RecordedClient, arguments: dict[str, Any], plugin_id: int) -> None:
    """Fall back on PyBullet's rendering for a client that loads the EGL renderer plugin."""
    plugin_name = f"{arguments['pluginPath']} {arguments.get('postFix')}"
    if plugin_id >= 0 and "eglrenderer" in plugin_name.lower():
        client.fallback_reason = "it draws with the EGL plugin. Do not load that plugin"


def _record_plugin_command(client: RecordedClient, arguments: dict[str, Any], result: Any) -> None:
    """Fall back once a plugin is told to read an archive, whose files the patch cannot see."""
    if arguments.get("textArgument", "").lower().endswith(".zip"):
        client.fallback_reason = "it reads files from a zip archive. Unpack that archive"


def _record_file_caching_setting(
    client: RecordedClient, arguments: dict[str, Any], result: None
) -> None:
    enable_file_caching = arguments.get("enableFileCaching", -1)  # Negative means no change.
    if enable_file_caching >= 0:
        client.files.set_caching(bool(enable_file_caching))


def _record_appearance_change(
    client: RecordedClient, arguments: dict[str, Any], result: None
) -> None:
    """Record the colour, the texture or the sidedness that `changeVisualShape` has set."""
    body_id = int(arguments["objectUniqueId"])
    body = client.bodies.get(body_id)
    if body is None:
        return
    changed = [shape for shape in body.shapes if shape.row.link == arguments["linkIndex"]]
    shape_index = int(arguments.get("shapeIndex", -1))
    if shape_index >= 0:  # PyBullet counts only the shapes that have something to draw.
        changed = list(filter(shapes.has_triangles, changed))[shape_index : shape_index + 1]
    texture_id = int(arguments.get("textureUniqueId", _TEXTURE_ID_FOR_NO_CHANGE))
    if 0 <= texture_id < client.first_valid_texture_id:
        body.fallback_reason = (
            "a texture's id was kept across resetSimulation. Load the texture again after each "
            "reset"
        )
    rgba = arguments.get("rgbaColor", ())
    for shape in changed:
        if "rgbaColor" in arguments:  # PyBullet takes a colour of the wrong length to be white.
            shape.rgba = tuple(map(float, rgba)) if len(rgba) == 4 else (1.0, 1.0, 1.0, 1.0)
        if texture_id >= _TEXTURE_ID_FOR_REMOVAL:  # An id that names no texture removes it too.
            shape.has_new_texture = True
            shape.new_texture = client.textures.get(texture_id)
        if body.is_soft and arguments.get("flags", -1) >= 0:
            shape.is_two_sided = bool(arguments["flags"] & hooks.DOUBLE_SIDED_FLAG)
    client.put_body(body_id, body)
