"""Draws the frames of one client, and keeps the settings that last from one frame to the next."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sightbullet.engine import hooks, rendering
from sightbullet.engine.client import Client
from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import Light, Lighting
from sightbullet.limits import MAX_PIXELS
from sightbullet.patch.fallback import FallbackError
from sightbullet.patch.tiny_renderer import cameras, drawing
from sightbullet.patch.tiny_renderer.cameras import Matrix
from sightbullet.patch.tiny_renderer.scene import Scene
from sightbullet.support.arrays import Int32s, Pixels, Singles

_DEFAULT_LIGHT = Light()
_DEFAULT_LIGHT_DISTANCE = 2.0  # metres from the world's origin to the eye of the shadow map
_FIRST_CLIPPING_PLANES = 0.01, 1000.0  # metres; used until an image is drawn with a projection


class Request(NamedTuple):
    """The arguments of one call to `getCameraImage`, as PyBullet understands them."""

    width: int
    height: int
    matrices: tuple[Matrix, Matrix] | None  # the view and the projection
    flags: int
    light_arguments: dict[str, Any]  # only those that this call sets


class Renderer:
    """Stands in for the TinyRenderer of one client."""

    def __init__(self, client: Client, light_arguments: dict[str, Any]) -> None:
        """`light_arguments` holds the client's present light, and is updated in place."""
        self.scene = Scene(client)
        self.light_arguments = light_arguments
        self._last_projection: Matrix | None = None
        self.is_pybullet_out_of_date = False  # True once the patch has drawn the latest frame

    def remember(self, request: Request) -> None:
        """Keep the settings of a call for the calls that follow, whoever draws the frame."""
        self.light_arguments |= request.light_arguments
        if request.matrices:
            self._last_projection = request.matrices[1]

    def draw(self, request: Request) -> tuple[Pixels, Singles, Int32s]:
        """Return a frame's colours, depths and ids, or raise `FallbackError` before drawing."""
        width, height = request.width, request.height
        if not (width > 0 and height > 0 and width * height <= MAX_PIXELS):
            raise FallbackError(f"its image is empty, or has more than {MAX_PIXELS:,} pixels")
        view, projection = request.matrices or self.default_matrices()
        rgba = np.empty((height, width, 4), np.uint8)
        depths = np.empty((height, width), np.float32)
        ids = np.empty((height, width), np.int32)
        drawing.draw_frame(
            rgba,
            depths,
            ids,
            self.scene.shapes,
            self.scene.read_poses(),
            self.scene.pool.meshes,
            self.scene.pool.texels,
            cameras.checked_view(view),
            cameras.lens_for(projection),
            _lighting(*self.light_arguments.items()),
            self.light_arguments.get("lightDistance", _DEFAULT_LIGHT_DISTANCE),
            bool(self.light_arguments.get("shadow")),
            bool(request.flags & hooks.LINK_INDEX_FLAG),
        )
        return rgba, depths, ids

    def default_matrices(self) -> tuple[Matrix, Matrix]:
        """Return the camera for a call with no matrices, which has the last clipping planes."""
        near, far = _FIRST_CLIPPING_PLANES
        if self._last_projection:
            near, far = map(float, cameras.clipping_planes(self._last_projection))
        return rendering.default_view_matrix(), rendering.default_projection_matrix(near, far)


@lru_cache(maxsize=16)
def _lighting(*named_arguments: tuple[str, Any]) -> Lighting:
    """Return the light for (name, value) pairs of the light arguments of `getCameraImage`."""
    arguments = dict(named_arguments)
    direction = arguments.get("lightDirection", _DEFAULT_LIGHT.direction)
    color = arguments.get("lightColor", _DEFAULT_LIGHT.color)
    coefficients = (
        arguments.get("lightAmbientCoeff", _DEFAULT_LIGHT.ambient),
        arguments.get("lightDiffuseCoeff", _DEFAULT_LIGHT.diffuse),
        arguments.get("lightSpecularCoeff", _DEFAULT_LIGHT.specular),
    )
    numbers = *direction, *color, *coefficients, arguments.get("lightDistance", 0)
    if not any(direction) or not math.isfinite(sum(numbers)):
        raise FallbackError("its light has no direction, or a number that is not finite")
    return Lighting(vectors.unit(direction), color, *coefficients)
