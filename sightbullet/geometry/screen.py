"""A camera's pixels, and the buffers that both geometries draw into."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.rays import Key
from sightbullet.geometry.vectors import Ints, Singles, Vec

# For a key, the flat indices of the pixels that it would cover with nothing in the way.
Silhouette = Callable[[Key], Ints]


class Screen(NamedTuple):
    width: int
    height: int
    left: float
    across: float
    top: float
    down: float
    optics: Optics


class Buffers(NamedTuple):
    inverse_depth: Singles  # (height, width); 0 where nothing is
    part: NDArray[np.int32]  # the number of what is drawn there, or -1


def blank(screen: Screen) -> Buffers:
    size = screen.height, screen.width
    return Buffers(np.zeros(size, np.float32), np.full(size, -1, np.int32))


@scalar
def pixel_ray(screen: Screen, row: int, column: int) -> Vec:
    """In the eye's frame, reaching 1 m ahead."""
    return 1.0, screen.left - column * screen.across, screen.top - row * screen.down
