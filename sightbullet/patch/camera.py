"""The replacement for `pybullet.getCameraImage`, which draws a frame or hands it to PyBullet."""

import operator
import time
import warnings
from array import array
from typing import Any
from weakref import WeakKeyDictionary

from sightbullet.engine import connection, hooks, rendering
from sightbullet.engine.client import ENGINE_LOCK, client_state
from sightbullet.engine.hooks import Call
from sightbullet.errors import SightBulletWarning
from sightbullet.patch.fallback import FallbackError, reason_for
from sightbullet.patch.recording.client import RecordedClient
from sightbullet.patch.recording.recorder import CallRecorder
from sightbullet.patch.report import FrameTally
from sightbullet.patch.tiny_renderer.renderer import Renderer, Request
from sightbullet.support.compiled import compile_timer

_LIGHT_VECTOR_ARGUMENTS = "lightDirection", "lightColor"
_LIGHT_NUMBER_ARGUMENTS = (
    "lightDistance",
    "lightAmbientCoeff",
    "lightDiffuseCoeff",
    "lightSpecularCoeff",
)
# The arguments of `getCameraImage` that PyBullet parses as 32-bit integers.
_INT32_ARGUMENTS = "width", "height", "shadow", "renderer", "flags", "physicsClientId"
_STACK_LEVEL_OF_CALLER = 4  # points a warning at the program's own call of `getCameraImage`


class GetCameraImageHook:
    """Handles the `getCameraImage` calls of every client while the patch is applied."""

    def __init__(self, recorder: CallRecorder) -> None:
        self._recorder = recorder
        self._renderers: WeakKeyDictionary[RecordedClient, Renderer] = WeakKeyDictionary()
        self.tally = FrameTally()
        self.is_verifying = False

    def get_camera_image(self, call: Call) -> Any:
        """Return the patch's own frame if possible, or else PyBullet's with one warning."""
        with ENGINE_LOCK:
            try:
                request = _parse(call)
            except (TypeError, ValueError, LookupError):
                # PyBullet either raises its own error for these arguments, or interprets them.
                return self._fall_back(call, None, "its arguments have unusual types")
            client = self._recorder.clients.get(int(call.client))
            if client is None:
                reason = "its client was connected before the patch. Call sb.patch_pybullet() first"
                return self._fall_back(call, None, reason)
            renderer = self._renderers.get(client)
            if renderer is None:
                renderer = Renderer(client_state(client.id), client.light_arguments)
                self._renderers[client] = renderer
                client.mark_all_bodies_changed()
            renderer.remember(request)
            try:
                if self.is_verifying:
                    reply = self._draw_and_verify(call, client, renderer, request)
                else:
                    reply = _draw(client, renderer, request)
                    renderer.is_pybullet_out_of_date = True
            except Exception as error:  # No failure of ours may break the user's program.
                reason = reason_for(error)
            else:
                self.tally.frames += 1
                return reply
            return self._fall_back(call, renderer, reason)

    def hand_back_settings(self) -> None:
        """Give PyBullet the light and the clipping planes that the patch's own frames have set."""
        for client, renderer in list(self._renderers.items()):
            if renderer.is_pybullet_out_of_date and connection.is_connected(client.id):
                view, projection = renderer.default_matrices()
                matrices = {"viewMatrix": view, "projectionMatrix": projection}
                rendering.set_lasting_arguments(client.id, renderer.light_arguments | matrices)
        self._renderers.clear()

    def _draw_and_verify(
        self, call: Call, client: RecordedClient, renderer: Renderer, request: Request
    ) -> Any:
        """Draw a frame with both renderers, compare the two, and return PyBullet's."""
        # Starting up and compiling happen once in a process, so they are not timed.
        if not self.tally.compared_pixels:
            _draw(client, renderer, request)
        with compile_timer() as compiling:
            start = time.perf_counter()
            ours = _draw(client, renderer, request)
            patch_seconds = time.perf_counter() - start
        start = time.perf_counter()
        theirs = _call_pybullet(call, renderer)
        self.tally.pybullet_seconds += time.perf_counter() - start
        self.tally.patch_seconds += patch_seconds - sum(compiling)
        self.tally.compare(theirs, ours, has_mask=not request.flags & hooks.NO_MASK_FLAG)
        return theirs

    def _fall_back(self, call: Call, renderer: Renderer | None, reason: str) -> Any:
        """Return PyBullet's own frame, and warn if this is the first fallback for the reason."""
        reply = _call_pybullet(call, renderer) if renderer else call.call_original()
        self.tally.frames += 1
        self.tally.fallbacks[reason] += 1
        if self.tally.fallbacks[reason] == 1:
            text = f"getCameraImage is left to PyBullet's own renderer, since {reason}"
            warnings.warn(text, SightBulletWarning, stacklevel=_STACK_LEVEL_OF_CALLER)
        return reply


def _draw(client: RecordedClient, renderer: Renderer, request: Request) -> tuple[Any, ...]:
    """Return the result of `getCameraImage`: (width, height, RGBA, z-buffer, segmentation mask)."""
    if reason := client.fallback_reason or client.fallback_reason_until_reset:
        raise FallbackError(reason)
    if client.unnormalized_poses and client.has_displaced_links():
        raise FallbackError(
            "a body with joints was given an orientation that is not a unit quaternion. Normalise "
            "the argument of resetBasePositionAndOrientation"
        )
    if client.changed_bodies:
        renderer.scene.update(client.bodies, client.changed_bodies)
        client.changed_bodies.clear()
    if renderer.scene.fallback_reason:
        raise FallbackError(renderer.scene.fallback_reason)
    images: Any = renderer.draw(request)
    if client.has_loading_flags:
        client.has_loading_flags = False
        rendering.clear_loading_flags(client.id)
    if not hooks.HAS_NUMPY:  # A PyBullet that was built without NumPy returns flat tuples.
        images = [tuple(image.ravel().tolist()) for image in images]
    return request.width, request.height, *images


def _call_pybullet(call: Call, renderer: Renderer) -> Any:
    """Let PyBullet draw a frame, with the settings that the patch's own frames have left."""
    if not renderer.is_pybullet_out_of_date:
        return call.call_original()
    renderer.is_pybullet_out_of_date = False
    arguments = call.arguments | renderer.light_arguments
    if _matrices(arguments) is None:
        arguments["viewMatrix"], arguments["projectionMatrix"] = renderer.default_matrices()
    return call.call_original_with(arguments)


def _parse(call: Call) -> Request:
    """Read a call's arguments as PyBullet does, or raise if PyBullet might reject them.

    PyBullet ignores a vector or a matrix of the wrong length, and a negative number.
    """
    arguments = call.arguments
    if not call.is_well_formed:
        raise TypeError
    for name in _INT32_ARGUMENTS:
        if name in arguments and abs(operator.index(arguments[name])) >= 2**31:
            raise ValueError
    light_arguments: dict[str, Any] = {}
    for name in _LIGHT_VECTOR_ARGUMENTS:
        if vector := _floats(arguments.get(name), 3):
            light_arguments[name] = vector
    for name in _LIGHT_NUMBER_ARGUMENTS:
        if arguments.get(name, -1) >= 0:
            light_arguments[name] = float(arguments[name])
    if arguments.get("shadow", -1) >= 0:
        light_arguments["shadow"] = int(arguments["shadow"])
    flags = max(int(arguments.get("flags", 0)), 0)
    width, height = int(arguments["width"]), int(arguments["height"])
    return Request(width, height, _matrices(arguments), flags, light_arguments)


def _matrices(arguments: dict[str, Any]) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """Return a call's view and projection matrices, or None unless it has both."""
    view = _floats(arguments.get("viewMatrix"), 16)
    projection = _floats(arguments.get("projectionMatrix"), 16)
    return (view, projection) if view and projection else None


def _floats(sequence: Any, length: int) -> tuple[float, ...]:
    """Return a sequence as a tuple of floats, which is empty for None or for another length."""
    if sequence is None or len(sequence) != length:
        return ()
    return tuple(array("f", sequence))  # PyBullet keeps these numbers in single precision.
