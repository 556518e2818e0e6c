"""A directional light, and the shading model of PyBullet's renderer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec, dot
from sightbullet.support import checks
from sightbullet.support.compiled import scalar

# The fraction of the direct light that still reaches a surface in shadow, as in PyBullet.
SHADOW_LIGHT_FRACTION = 0.8


@dataclass(frozen=True)
class Light:
    """A distant directional light for camera images. The defaults match PyBullet's renderer.

    Args:
        direction: The vector (3,) that points from the scene toward the light, in world
            coordinates. It may have any length but zero.
        color: The light's (red, green, blue), each 0 or more, where (1, 1, 1) is white. It tints
            the diffuse and specular light, but not the ambient light.
        ambient: The strength, 0 or more, of the light that reaches every surface equally.
        diffuse: The strength, 0 or more, of the light on surfaces that face toward `direction`.
        specular: The strength, 0 or more, of the highlights.
        shadows: Whether visual shapes cast shadows, which are ray traced.
    """

    direction: ArrayLike = (-50, 30, 100)
    color: ArrayLike = (1, 1, 1)
    ambient: float = 0.6
    diffuse: float = 0.35
    specular: float = 0.05
    shadows: bool = False

    def __post_init__(self) -> None:
        checks.instance("shadows", self.shadows, bool)
        checks.direction("direction", self.direction)
        color = checks.vector("color", self.color)
        if min(color) < 0:
            raise invalid("color", self.color, "three numbers of 0 or more")
        checks.set_frozen(self, direction=checks.vector("direction", self.direction), color=color)
        for name in ("ambient", "diffuse", "specular"):
            checks.set_frozen(self, **{name: checks.number(name, getattr(self, name), 0)})


class Lighting(NamedTuple):
    """A `Light` reduced to plain numbers, so that Numba kernels can use it."""

    direction: Vec  # the unit vector that points toward the light
    color: Vec
    ambient: float
    diffuse: float
    specular: float


def lighting_of(light: Light) -> Lighting:
    """Convert a `Light` to the `Lighting` that Numba kernels use."""
    direction = checks.direction("direction", light.direction)
    color = checks.vector("color", light.color)
    return Lighting(direction, color, light.ambient, light.diffuse, light.specular)


@scalar
def direct_light(light: Lighting, normal: Vec) -> float:
    """Return the diffuse plus specular intensity on a surface that has the unit normal `normal`.

    As in PyBullet's renderer, the highlight is computed for a viewer who is straight above.
    """
    incidence_cosine = dot(normal, light.direction)
    # The highlight is the upward component of the light's direction after reflection.
    highlight = max(2 * incidence_cosine * normal[2] - light.direction[2], 0.0)
    return light.diffuse * max(incidence_cosine, 0.0) + light.specular * highlight * highlight


@scalar
def shade_channel(
    light: Lighting, channel: int, texel: float, shape_color: float, direct_intensity: float
) -> np.int32:
    """Return the lit value, from 0 to 255, of one colour channel of a pixel.

    `texel` is the texture's value in that channel, from 0 to 255, and `shape_color` is the shape's
    own value, from 0 to 1. `direct_intensity` comes from `direct_light`.
    """
    brightness = light.ambient + direct_intensity * light.color[channel]
    unlit_value = np.int32(texel * shape_color) & 0xFF  # PyBullet keeps this product in one byte.
    return np.int32(min(unlit_value * brightness, 255.0))
