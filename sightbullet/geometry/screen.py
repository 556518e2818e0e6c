"""A camera's pixels, and the buffers that both geometries draw into."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.fields import Frustum, Optics, optics_of
from sightbullet.geometry.rays import Key
from sightbullet.geometry.vectors import Ints, Singles, Vec


class Screen(NamedTuple):
    width: int
    height: int
    left: float
    across: float
    top: float
    down: float
    optics: Optics


def screen_for(field: Frustum, width: int, height: int) -> Screen:
    optics = optics_of(field)
    across, down = (optics.left - optics.right) / width, (optics.top - optics.bottom) / height
    # The renderer samples a pixel at its lower left corner.
    return Screen(width, height, optics.left, across, optics.top - down, down, optics)


class Buffers(NamedTuple):
    inverse_depth: Singles  # (height, width); 0 where nothing is
    part: NDArray[np.int32]  # the number of what is drawn there, or -1


class Drawing(Protocol):
    """What one geometry drew. It needs no engine, and its parts are numbered as its `keys`."""

    keys: Ints

    def silhouette(self, key: Key) -> Ints:
        """The flat indices of the pixels that a key would cover with nothing in the way."""


def blank(screen: Screen) -> Buffers:
    size = screen.height, screen.width
    return Buffers(np.zeros(size, np.float32), np.full(size, -1, np.int32))


@scalar
def pixel_ray(screen: Screen, row: int, column: int) -> Vec:
    """In the eye's frame, reaching 1 m ahead."""
    return 1.0, screen.left - column * screen.across, screen.top - row * screen.down
