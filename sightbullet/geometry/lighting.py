"""A light, and the renderer's shading under it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec, dot
from sightbullet.support import checks
from sightbullet.support.compiled import scalar

IN_SHADOW = 0.8  # the share of the direct light that a shadow keeps, as in the renderer


@dataclass(frozen=True)
class Light:
    """A light from far off along `direction` (3,), in the world. The defaults are the renderer's.

    `color` (3,) tints its `diffuse` and `specular` parts, and not the `ambient` one. With
    `shadows=True` visual shapes cast true shadows.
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
    """A `Light` as the numbers that kernels need."""

    direction: Vec  # of unit length
    color: Vec
    ambient: float
    diffuse: float
    specular: float


def lighting_of(light: Light) -> Lighting:
    direction = checks.direction("direction", light.direction)
    color = checks.vector("color", light.color)
    return Lighting(direction, color, light.ambient, light.diffuse, light.specular)


@scalar
def direct_light(light: Lighting, normal: Vec) -> float:
    """For a unit normal. The renderer's highlight is as seen from straight above."""
    facing = dot(normal, light.direction)
    gloss = max(2 * facing * normal[2] - light.direction[2], 0.0)
    return light.diffuse * max(facing, 0.0) + light.specular * gloss * gloss


@scalar
def shaded(light: Lighting, channel: int, texel: float, color: float, direct: float) -> int:
    """From 0 to 255, as is the `texel`. The shape's own `color` is from 0 to 1."""
    return int(
        min(np.floor(texel * color) * (light.ambient + direct * light.color[channel]), 255.0)
    )
