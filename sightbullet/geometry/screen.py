"""A camera's pixels, and the buffers that both geometries draw into."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.fields import Frustum, Optics, optics_of
from sightbullet.geometry.lighting import Lighting
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels, Singles
from sightbullet.support.compiled import scalar

# An orthographic camera is drawn as a perspective one from this many times its depth of field away.
_PULLBACK = 1e6


class Screen(NamedTuple):
    width: int
    height: int
    left: float
    column_step: float
    top: float
    row_step: float
    optics: Optics
    pullback: float = 0.0  # metres behind the camera, from where it is drawn
    inverse_depth_offset: float = (
        0.0  # is taken off each inverse depth, so that single precision is enough
    )


def screen_for(field: Frustum, width: int, height: int) -> Screen:
    optics, pullback, least = optics_of(field), 0.0, 0.0
    if field.size:
        depth, (wide, high), (left, up) = field.range - field.near, field.size, field.shift
        pullback = _PULLBACK * depth
        edges = left - wide / 2, left + wide / 2, up - high / 2, up + high / 2
        near, far = pullback + field.near, pullback + field.range
        least = 1 / (far + depth)
        optics = Optics(near, far, far, 0.0, 1.0, 1.0, 1.0, *(edge / pullback for edge in edges))
    across, down = (optics.left - optics.right) / width, (optics.top - optics.bottom) / height
    # The renderer samples a pixel at its lower left corner.
    return Screen(
        width, height, optics.left, across, optics.top - down, down, optics, pullback, least
    )


class Buffers(NamedTuple):
    inverse_depth: (
        Singles  # (height, width), less the screen's `inverse_depth_offset`; 0 where nothing is
    )
    part: NDArray[np.int32]  # the number of what is drawn there, or -1
    triangle: NDArray[np.int32]  # which one of a mesh


class Drawing(Protocol):
    """What one geometry drew. It needs no engine, and its parts are numbered as its `keys`."""

    keys: Ints

    def silhouette(self, key: LinkKey) -> Ints:
        """The flat indices of the pixels that a key would cover with nothing in the way."""

    def shadows(self, toward: Vec) -> Bools:
        """The pixels, of any drawing, that its parts hide from a light in a unit direction."""

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        """Colours the pixels that show its parts."""

    def put_normals(self, normals: Floats) -> None:
        """Sets those (height, width, 3) of the pixels that show its parts."""


def blank(screen: Screen) -> Buffers:
    size = screen.height, screen.width
    return Buffers(
        np.zeros(size, np.float32), np.full(size, -1, np.int32), np.zeros(size, np.int32)
    )


@scalar
def pixel_ray(screen: Screen, row: int, column: int) -> Vec:
    """In the eye's frame, reaching 1 m ahead."""
    return 1.0, screen.left - column * screen.column_step, screen.top - row * screen.row_step


@scalar
def depth_at(screen: Screen, buffers: Buffers, row: int, column: int) -> float:
    """From where it was drawn, for a pixel that shows something."""
    return 1 / (np.float64(buffers.inverse_depth[row, column]) + screen.inverse_depth_offset)
