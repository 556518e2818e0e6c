"""Answering `getCameraImage`."""

import operator
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import connection, hooks, rendering
from sightbullet.engine.client import engine_locked
from sightbullet.engine.hooks import Call
from sightbullet.errors import InvalidValueError, SightBulletError, SightBulletWarning
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.patch.recording import Recorder
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Image
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.world import World

_VECTORS = {"lightDirection": "direction", "lightColor": "color"}
_SHARES = {
    "lightAmbientCoeff": "ambient",
    "lightDiffuseCoeff": "diffuse",
    "lightSpecularCoeff": "specular",
}
_INTEGERS = "width", "height", "shadow", "renderer", "flags", "physicsClientId"


class _Lens(NamedTuple):
    field: Frustum
    width: int
    height: int


class _Rig:
    """One client's camera, and its light arguments, which last from call to call."""

    def __init__(self, client: int) -> None:
        self.world, self.lights = World(client), dict[str, Any]()
        self._last: tuple[_Lens, Camera] | None = None

    def capture(self, lens: _Lens, eye: Pose) -> Image:
        if not self._last or self._last[0] != lens:
            self._last = lens, Camera(self.world, *lens)
        camera = self._last[1]
        camera.light = _light(*sorted(self.lights.items()))
        return camera.capture(eye)


class Cameras:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._warned = recorder, set[str]()

    @engine_locked
    def answer(self, call: Call) -> Any:
        try:
            lights = _lights_in(call)
        except (TypeError, ValueError, KeyError):
            return call.proceed()  # which raises the engine's own error, or makes its own sense
        ledger = self._recorder.ledgers.get(call.client)
        if not ledger:
            reply = call.proceed()
            self._warn("its client was connected before the patch")
            return reply
        rig = ledger.camera = ledger.camera or _Rig(ledger.client)
        rig.lights |= lights
        try:
            if not (why := ledger.trouble):
                return _draw(rig, call.given)
        except SightBulletError as error:
            why = str(error).partition(". ")[0]
        reply = call.proceed_with(call.given | rig.lights)
        self._warn(why)
        return reply

    def hand_back(self) -> None:
        """The real renderer has to learn the light arguments that it never saw."""
        for ledger in self._recorder.ledgers.values():
            if ledger.camera and ledger.camera.lights and connection.is_connected(ledger.client):
                rendering.set_lights(ledger.client, ledger.camera.lights)
            ledger.camera = None

    def _warn(self, why: str) -> None:
        if why not in self._warned:
            self._warned.add(why)
            text = f"getCameraImage is left to PyBullet's own renderer, since {why}"
            warnings.warn(text, SightBulletWarning, stacklevel=5)


def _lights_in(call: Call) -> dict[str, Any]:
    """The light arguments that the engine would keep. Raises if the engine may refuse the call."""
    given = call.given
    if not call.is_well_formed or not {"width", "height"} <= given.keys():
        raise TypeError
    if any(abs(operator.index(given[name])) >= 2**31 for name in _INTEGERS if name in given):
        raise ValueError
    triples = {n: tuple(map(float, given[n])) for n in _VECTORS if given.get(n) is not None}
    numbers = {n: +given[n] for n in (*_SHARES, "lightDistance", "shadow") if given.get(n, -1) >= 0}
    return {name: vector for name, vector in triples.items() if len(vector) == 3} | numbers


@lru_cache(maxsize=16)
def _light(*arguments: tuple[str, Any]) -> Light:
    given, names = dict(arguments), _VECTORS | _SHARES
    options = {names[name]: value for name, value in arguments if name in names}
    return Light(**options, shadows=bool(given.get("shadow")))


def _draw(rig: _Rig, given: dict[str, Any]) -> tuple[Any, ...]:
    flags, width, height = max(given.get("flags", 0), 0), int(given["width"]), int(given["height"])
    if flags & hooks.PROJECTIVE_TEXTURE:
        raise InvalidValueError("it has a projective texture")
    if given.get("viewMatrix") is None or given.get("projectionMatrix") is None:
        raise InvalidValueError("it is given no matrices")
    view, projection = (checks.numbers(n, given[n], 16) for n in ("viewMatrix", "projectionMatrix"))
    lens, eye, is_mirrored = _upright(view, projection, checks.integer("width", width, 1), height)
    image = internal(rig.capture(lens, eye))
    if why := image.texture_fault:
        raise InvalidValueError(why)
    keys, buffers = image.keys, image.buffers
    near, far = lens.field.near, lens.field.range
    ids = keys[:, 0] + ((keys[:, 1] + 1) << 24) if flags & hooks.LINK_IDS else keys[:, 0]
    depth = buffers.inverse_depth * np.float32(-near * far / (far - near))
    depth += np.float32(far / (far - near))
    planes = image.colors(4), np.minimum(depth, 1, out=depth), ids.take(buffers.part)
    if is_mirrored:
        return width, height, *(_as_engine_gives(plane[:, ::-1].copy()) for plane in planes)
    return width, height, *map(_as_engine_gives, planes)


def _as_engine_gives(plane: np.ndarray) -> Any:
    return plane if hooks.HAS_NUMPY else tuple(plane.ravel().tolist())


def _upright(
    view: tuple[float, ...], projection: tuple[float, ...], width: int, height: int
) -> tuple[_Lens, Pose, bool]:
    """The same camera with no mirrored axis, and whether its image then has to be mirrored."""
    if projection[11] != -1:
        raise InvalidValueError("its projection is no perspective")
    eye, lens = [*view], [*projection]  # both are listed column by column
    for axis in (0, 1):
        if lens[5 * axis] < 0:
            eye[axis::4] = map(operator.neg, eye[axis::4])
            lens[4 * axis : 4 * axis + 4] = map(operator.neg, lens[4 * axis : 4 * axis + 4])
    x, y, z = ((eye[first], eye[first + 1], eye[first + 2]) for first in (0, 4, 8))
    is_mirrored = vectors.dot(vectors.cross(x, y), z) < 0
    if is_mirrored:  # a pixel is sampled at its left edge, which becomes its right one
        eye[0::4], lens[8] = map(operator.neg, eye[0::4]), 2 / width - lens[8]
    return _Lens(_field(*lens), width, height), Pose.from_view_matrix(eye), is_mirrored


@lru_cache(maxsize=16)
def _field(*projection: float) -> Frustum:
    return Frustum.from_projection(projection)
