"""Converts the matrices of `getCameraImage` to the screen and the eye that the rasteriser takes.

The rasteriser works in the frame of an eye that looks along +X. Any OpenGL view and projection
give such a frame, if a point's coordinates are taken to be its clip coordinates (w, -x, y).
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.screen import Screen, clipping_optics, screen_from_optics
from sightbullet.geometry.vectors import ORIGIN, Vec, cross
from sightbullet.patch.fallback import FallbackError
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import scalar
from sightbullet.visuals.render import projection
from sightbullet.visuals.render.projection import AffineMatrix

Matrix = tuple[float, ...]  # an OpenGL matrix: 16 numbers, column by column

# A lens is a projection packed into an array of 12 numbers, which is quick to pass to a kernel. The
# first nine are the columns of the matrix from OpenGL's camera frame to the rasteriser's. Then:
NEAR = 9
FAR = 10
EMPTY_DEPTH = 11  # what the z-buffer holds where nothing is drawn: 1, or just under 1


def clipping_planes(matrix: Sequence[float]) -> tuple[np.float32, np.float32]:
    """Return a projection's near and far distances, as PyBullet finds them in single precision."""
    scale, offset, one = np.float32(matrix[10]), np.float32(matrix[14]), np.float32(1)
    with np.errstate(all="ignore"):
        return offset / (scale - one), offset / (scale + one)


@lru_cache(maxsize=64)
def lens_for(matrix: Matrix) -> Floats:
    """Return the lens for a perspective projection, which may be shifted, skewed or mirrored."""
    near32, far32 = clipping_planes(matrix)
    near, far = float(near32), float(far32)
    zeros = matrix[2], matrix[3], matrix[6], matrix[7], matrix[12], matrix[13], matrix[15]
    is_singular = matrix[0] * matrix[5] == matrix[1] * matrix[4] or not math.isfinite(sum(matrix))
    if matrix[11] != -1 or any(zeros) or is_singular or not 0 < near < far < math.inf:
        raise FallbackError("its projection is not a perspective with a near and a far plane")
    x_axis, y_axis, z_axis = ((matrix[i + 3], -matrix[i], matrix[i + 1]) for i in (0, 4, 8))
    with np.errstate(all="ignore"):  # PyBullet mixes single and double precision like this.
        empty_depth = float(far32 * (near32 + far32)) / (
            2 * far * near + float(far32 * far32) - float(near32 * far32)
        )
    return np.array([*x_axis, *y_axis, *z_axis, near, far, empty_depth])


def checked_view(view: Matrix) -> AffineMatrix:
    """Return a view matrix as an affine matrix. The view need not be a rigid transform."""
    x_axis, y_axis, z_axis = (
        (view[0], view[1], view[2]),
        (view[4], view[5], view[6]),
        (view[8], view[9], view[10]),
    )
    matrix = x_axis, y_axis, z_axis, (view[12], view[13], view[14])
    if (
        view[3::4] != (0, 0, 0, 1)
        or not math.isfinite(sum(view))
        or not projection.determinant(matrix)
    ):
        raise FallbackError("its view matrix is not an invertible affine transform")
    return matrix


@scalar
def world_to_eye(view: AffineMatrix, lens: Floats) -> AffineMatrix:
    """Return the matrix from the world to the rasteriser's frame."""
    x_axis, y_axis, z_axis = (
        (lens[0], lens[1], lens[2]),
        (lens[3], lens[4], lens[5]),
        (lens[6], lens[7], lens[8]),
    )
    return projection.compose((x_axis, y_axis, z_axis, ORIGIN), view)


@scalar
def light_view(direction: Vec, distance: float) -> AffineMatrix:
    """Return the view matrix of the shadow map, which looks at the world's origin with +Z up."""
    right = vectors.unit(cross((0.0, 0.0, 1.0), direction))
    up = cross(direction, right)
    return (
        (right[0], up[0], direction[0]),
        (right[1], up[1], direction[1]),
        (right[2], up[2], direction[2]),
        (0.0, 0.0, -distance),
    )


@scalar
def clip_space_screen(
    width: int, height: int, near: float, far: float, inverse_depth_offset: float
) -> Screen:
    """Return the screen for an image that runs from -1 to 1 in x and y."""
    optics = clipping_optics(near, far, -1.0, 1.0, -1.0, 1.0)
    return screen_from_optics(optics, width, height, 0.0, inverse_depth_offset)
