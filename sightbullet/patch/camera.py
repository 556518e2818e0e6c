"""The replacement for `pybullet.getCameraImage`, which renders with sightbullet's own `Camera`."""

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
from sightbullet.patch.recording import CallRecorder
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Image
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.world import World

# These two dicts map the light arguments of `getCameraImage` to the fields of `Light`.
_LIGHT_FIELD_BY_VECTOR_ARGUMENT = {"lightDirection": "direction", "lightColor": "color"}
_LIGHT_FIELD_BY_SCALAR_ARGUMENT = {
    "lightAmbientCoeff": "ambient",
    "lightDiffuseCoeff": "diffuse",
    "lightSpecularCoeff": "specular",
}
# The arguments of `getCameraImage` that PyBullet parses as 32-bit integers.
_INT32_ARGUMENT_NAMES = "width", "height", "shadow", "renderer", "flags", "physicsClientId"
_SEGMENTATION_LINK_BIT_SHIFT = 24  # A mask with links holds body + ((link + 1) << 24).

# Indices into a 4 x 4 OpenGL projection matrix that is stored as 16 numbers, column by column.
_PROJECTION_MATRIX_X_SHIFT_INDEX = 8  # This element moves the image's centre sideways.
_PROJECTION_MATRIX_PERSPECTIVE_INDEX = 11  # This element is -1 in a perspective projection.


class _CameraSettings(NamedTuple):
    """The arguments from which a `Camera` is built, in the order of its constructor."""

    field: Frustum
    width: int
    height: int


class _PerClientCamera:
    """The camera state of one PyBullet client, which lasts from one image to the next.

    PyBullet keeps each light argument until a later call changes it, and so does this class.
    """

    def __init__(self, client: int) -> None:
        self._world = World(client)
        self.light_arguments: dict[str, Any] = {}
        self._settings: _CameraSettings | None = None
        self._camera: Camera | None = None

    def capture(self, settings: _CameraSettings, eye: Pose) -> Image:
        """Render an image. The previous `Camera` is reused if the settings have not changed."""
        if self._camera is None or self._settings != settings:
            self._camera = Camera(self._world, *settings)
            self._settings = settings
        self._camera.light = _cached_light(*sorted(self.light_arguments.items()))
        return self._camera.capture(eye)


class GetCameraImageHook:
    """Handles the `getCameraImage` calls of every client while the patch is applied."""

    def __init__(self, recorder: CallRecorder) -> None:
        self._recorder = recorder
        self._warned_reasons: set[str] = set()

    @engine_locked
    def get_camera_image(self, call: Call) -> Any:
        """Render with sightbullet's camera if possible, or else warn and let PyBullet render."""
        try:
            light_arguments = _parse_light_arguments(call)
        except (TypeError, ValueError, KeyError):
            # PyBullet either raises its own error for these arguments or interprets them itself.
            return call.call_original()
        recorded = self._recorder.clients.get(call.client)
        if not recorded:
            reply = call.call_original()
            self._warn_of_fallback_once("its client was connected before the patch")
            return reply
        if recorded.camera is None:
            recorded.camera = _PerClientCamera(recorded.client_id)
        camera: _PerClientCamera = recorded.camera
        camera.light_arguments |= light_arguments
        fallback_reason = recorded.fallback_reason
        if not fallback_reason:
            try:
                return _render_reply(camera, call.arguments)
            except SightBulletError as error:
                fallback_reason = str(error).partition(". ")[0]  # Keep only the first sentence.
        reply = call.call_original_with(call.arguments | camera.light_arguments)
        self._warn_of_fallback_once(fallback_reason)
        return reply

    def restore_pybullet_lights(self) -> None:
        """Pass PyBullet the light settings from the intercepted calls, and drop our cameras."""
        for recorded in self._recorder.clients.values():
            camera: _PerClientCamera | None = recorded.camera
            if camera and camera.light_arguments and connection.is_connected(recorded.client_id):
                rendering.set_lights(recorded.client_id, camera.light_arguments)
            recorded.camera = None

    def _warn_of_fallback_once(self, reason: str) -> None:
        """Warn of a fallback to PyBullet's renderer, once for each distinct reason."""
        if reason not in self._warned_reasons:
            self._warned_reasons.add(reason)
            text = f"getCameraImage is left to PyBullet's own renderer, since {reason}"
            # The stack level points the warning at the user's call of `getCameraImage`.
            warnings.warn(text, SightBulletWarning, stacklevel=5)


def _parse_light_arguments(call: Call) -> dict[str, Any]:
    """Return those light arguments of a `getCameraImage` call that PyBullet would remember.

    PyBullet ignores a vector whose length is not 3, and a negative number. This function raises
    TypeError or ValueError if PyBullet might reject the call.
    """
    arguments = call.arguments
    if not call.is_well_formed or not {"width", "height"} <= arguments.keys():
        raise TypeError
    for name in _INT32_ARGUMENT_NAMES:
        if name in arguments and abs(operator.index(arguments[name])) >= 2**31:
            raise ValueError
    light_arguments: dict[str, Any] = {}
    for name in _LIGHT_FIELD_BY_VECTOR_ARGUMENT:
        if arguments.get(name) is not None:
            vector = tuple(map(float, arguments[name]))
            if len(vector) == 3:
                light_arguments[name] = vector
    for name in (*_LIGHT_FIELD_BY_SCALAR_ARGUMENT, "lightDistance", "shadow"):
        if arguments.get(name, -1) >= 0:
            # Unary plus turns a bool into an int, and a 0-d NumPy array into a hashable scalar.
            light_arguments[name] = +arguments[name]
    return light_arguments


@lru_cache(maxsize=16)
def _cached_light(*named_arguments: tuple[str, Any]) -> Light:
    """Build a `Light` from (name, value) pairs of the light arguments of `getCameraImage`."""
    arguments = dict(named_arguments)
    field_names = _LIGHT_FIELD_BY_VECTOR_ARGUMENT | _LIGHT_FIELD_BY_SCALAR_ARGUMENT
    fields = {field_names[name]: value for name, value in named_arguments if name in field_names}
    return Light(**fields, shadows=bool(arguments.get("shadow")))


def _render_reply(camera: _PerClientCamera, arguments: dict[str, Any]) -> tuple[Any, ...]:
    """Render the reply to `getCameraImage`: (width, height, RGBA, z-buffer, segmentation mask).

    If only PyBullet can draw the image, this raises a `SightBulletError` that gives the reason.
    """
    flags = max(arguments.get("flags", 0), 0)
    width = int(arguments["width"])
    height = int(arguments["height"])
    if flags & hooks.PROJECTIVE_TEXTURE_FLAG:
        raise InvalidValueError("it has a projective texture")
    if arguments.get("viewMatrix") is None or arguments.get("projectionMatrix") is None:
        raise InvalidValueError("it is given no matrices")
    view = checks.numbers("viewMatrix", arguments["viewMatrix"], 16)
    projection = checks.numbers("projectionMatrix", arguments["projectionMatrix"], 16)
    settings, eye, is_mirrored = _camera_from_matrices(
        view, projection, checks.integer("width", width, 1), height
    )
    image = internal(camera.capture(settings, eye))
    if image.texture_fault:
        raise InvalidValueError(image.texture_fault)

    # Each pixel holds the index of a drawn shape, and `link_keys` gives that shape's (body, link).
    part_ids = image.link_keys[:, 0]
    if flags & hooks.LINK_INDEX_FLAG:
        part_ids = part_ids + ((image.link_keys[:, 1] + 1) << _SEGMENTATION_LINK_BIT_SHIFT)
    segmentation = part_ids.take(image.buffers.part)

    # Convert inverse depth to OpenGL's z-buffer, which is 0 at the near plane and 1 at the far one.
    near, far = settings.field.near, settings.field.range
    z_buffer = image.buffers.inverse_depth * np.float32(-near * far / (far - near))
    z_buffer += np.float32(far / (far - near))
    np.minimum(z_buffer, 1, out=z_buffer)

    arrays = [image.colors(4), z_buffer, segmentation]
    if is_mirrored:
        arrays = [array[:, ::-1].copy() for array in arrays]
    return width, height, *map(_to_pybullet_format, arrays)


def _to_pybullet_format(array: np.ndarray) -> Any:
    """Return an array unchanged, or as a flat tuple if PyBullet was built without NumPy."""
    return array if hooks.HAS_NUMPY else tuple(array.ravel().tolist())


def _camera_from_matrices(
    view_matrix: tuple[float, ...], projection_matrix: tuple[float, ...], width: int, height: int
) -> tuple[_CameraSettings, Pose, bool]:
    """Convert OpenGL view and projection matrices to (settings, camera pose, is_mirrored).

    The matrices may mirror an axis, which a `Camera` cannot do. The result then describes an
    unmirrored camera, and `is_mirrored` says to flip that camera's image from left to right.
    """
    if projection_matrix[_PROJECTION_MATRIX_PERSPECTIVE_INDEX] != -1:
        raise InvalidValueError("its projection is no perspective")
    # Both matrices are stored column by column.
    view = list(view_matrix)
    projection = list(projection_matrix)
    for axis in (0, 1):
        # Move any x or y flip from the projection to the view matrix. Their product stays the same.
        if projection[4 * axis + axis] < 0:
            _negate_row(view, axis)
            _negate_column(projection, axis)
    x, y, z = ((view[first], view[first + 1], view[first + 2]) for first in (0, 4, 8))
    is_mirrored = vectors.dot(vectors.cross(x, y), z) < 0  # A reflection's determinant is negative.
    if is_mirrored:
        _negate_row(view, 0)
        # Mirror the projection's horizontal shift. Also shift by one pixel (2 / width), because
        # pixels are sampled at their left edge, which the flip turns into their right edge.
        projection[_PROJECTION_MATRIX_X_SHIFT_INDEX] = (
            2 / width - projection[_PROJECTION_MATRIX_X_SHIFT_INDEX]
        )
    settings = _CameraSettings(_cached_frustum(*projection), width, height)
    return settings, Pose.from_view_matrix(view), is_mirrored


def _negate_row(matrix: list[float], row: int) -> None:
    """Negate one row of a column-major 4 x 4 matrix in place."""
    matrix[row::4] = map(operator.neg, matrix[row::4])


def _negate_column(matrix: list[float], column: int) -> None:
    """Negate one column of a column-major 4 x 4 matrix in place."""
    elements = slice(4 * column, 4 * column + 4)
    matrix[elements] = map(operator.neg, matrix[elements])


@lru_cache(maxsize=16)
def _cached_frustum(*projection: float) -> Frustum:
    return Frustum.from_projection(projection)
