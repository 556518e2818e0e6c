"""A camera's pixel grid, and the buffers into which colliders and visual shapes are rendered.

Here a "part" is one thing that can be rendered: a link's collider, or a visual shape.
"""

from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.fields import Frustum, Optics, optics_of
from sightbullet.geometry.lighting import Lighting
from sightbullet.geometry.rays import LinkKey
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Bools, Floats, Ints, Pixels, Singles
from sightbullet.support.compiled import scalar

# An orthographic camera is rendered as a very narrow perspective camera that stands far behind the
# eye. This is how far behind, in multiples of the gap between the near and far planes.
_ORTHO_DISTANCE_IN_DEPTH_RANGES = 1e6


class Screen(NamedTuple):
    """A camera's grid of pixels, laid out on the image plane 1 m ahead of the viewpoint."""

    width: int  # in pixels
    height: int  # in pixels
    left: float  # the Y (leftward) coordinate of column 0 on the image plane
    column_step: float  # how much Y decreases from one column to the next
    top: float  # the Z (upward) coordinate of row 0 on the image plane
    row_step: float  # how much Z decreases from one row to the next
    optics: Optics
    # Metres from the eye back to the centre of projection. 0 unless the camera is orthographic.
    pullback: float = 0.0
    # Subtracted from each inverse depth before it is stored. An orthographic camera's inverse
    # depths are nearly equal, and without the offset float32 could not tell them apart.
    inverse_depth_offset: float = 0.0
    # Each pixel's unit ray (height, width, 3) in the eye's frame, or NaN for a pixel with no ray.
    # A distorted lens and the second lens of a stereo pair set this. None means a pinhole's rays.
    lens_rays: Singles | None = None


def screen_for(field: Frustum, width: int, height: int) -> Screen:
    """Return the pixel grid of a camera with this field of view and this size in pixels."""
    optics = optics_of(field)
    pullback = 0.0
    inverse_depth_offset = 0.0
    if field.size:  # orthographic
        view_width, view_height = field.size
        shift_left, shift_up = field.shift
        depth_range = field.range - field.near
        pullback = _ORTHO_DISTANCE_IN_DEPTH_RANGES * depth_range
        near, far = pullback + field.near, pullback + field.range
        inverse_depth_offset = 1 / (far + depth_range)
        right, left = shift_left - view_width / 2, shift_left + view_width / 2
        bottom, top = shift_up - view_height / 2, shift_up + view_height / 2
        optics = clipping_optics(
            near, far, right / pullback, left / pullback, bottom / pullback, top / pullback
        )
    return screen_from_optics(optics, width, height, pullback, inverse_depth_offset)


@scalar
def clipping_optics(
    near: float, far: float, right: float, left: float, bottom: float, top: float
) -> Optics:
    """Return optics for rendering alone: two clipping planes, and the image plane's four edges."""
    return Optics(
        near=near,
        far=far,
        bounding_radius=far,
        half_angle=0.0,
        cos_half_angle=1.0,
        is_frustum=1.0,
        is_flat=1.0,
        right=right,
        left=left,
        bottom=bottom,
        top=top,
    )


@scalar
def screen_from_optics(
    optics: Optics, width: int, height: int, pullback: float, inverse_depth_offset: float
) -> Screen:
    """Return the grid of pixels that fills the image plane of some optics."""
    column_step = (optics.left - optics.right) / width
    row_step = (optics.top - optics.bottom) / height
    # PyBullet's renderer samples each pixel at its lower left corner, so row 0 is one step down.
    top = optics.top - row_step
    return Screen(
        width,
        height,
        optics.left,
        column_step,
        top,
        row_step,
        optics,
        pullback,
        inverse_depth_offset,
        None,
    )


class Buffers(NamedTuple):
    """The z-buffer and the id buffers of one image. Each has the shape (height, width)."""

    # 1 / `depth_at`, minus the screen's `inverse_depth_offset`. An empty pixel holds 0.
    inverse_depth: Singles
    part: NDArray[np.int32]  # the index of the collider or visual shape in the pixel, or -1
    triangle: NDArray[np.int32]  # the index of the triangle in the pixel, if the shape is a mesh


class Drawing(Protocol):
    """The colliders, or the visual shapes, that have been rendered into one camera image.

    A drawing holds all the data that its methods need, so they never call PyBullet.
    """

    keys: Ints  # (shapes, 2): the (body, link) to which each rendered shape belongs

    def silhouette(self, key: LinkKey) -> Ints:
        """Return the flat indices of the pixels that a link or body would cover if unoccluded."""

    def shadows(self, toward: Vec) -> Bools:
        """Return a mask of all the image's pixels on which this drawing's shapes cast a shadow.

        `toward` is the unit vector that points at the light.
        """

    def paint(self, image: Pixels, light: Lighting, in_shadow: Bools) -> None:
        """Write the shaded colour of each pixel that shows one of this drawing's shapes."""

    def put_normals(self, normals: Floats) -> None:
        """Write the surface normal of each pixel that shows one of this drawing's shapes.

        `normals` has the shape (height, width, 3).
        """


def empty_buffers(screen: Screen) -> Buffers:
    """Return new buffers for a screen, with every pixel empty."""
    shape = screen.height, screen.width
    return Buffers(
        np.zeros(shape, np.float32), np.full(shape, -1, np.int32), np.zeros(shape, np.int32)
    )


@scalar
def pixel_ray(screen: Screen, row: int, column: int) -> Vec:
    """Return a pixel's ray in the eye's frame. A pinhole's ray has an X (forward) of 1."""
    return _pixel_ray(screen, screen.lens_rays, row, column)


@scalar
def _pixel_ray(screen: Screen, lens_rays: Singles | None, row: int, column: int) -> Vec:
    # Numba compiles only one branch of a test of an argument for None, so a pinhole pays nothing.
    if lens_rays is None:
        return 1.0, screen.left - column * screen.column_step, screen.top - row * screen.row_step
    return lens_rays[row, column, 0], lens_rays[row, column, 1], lens_rays[row, column, 2]


def pixel_rays(screen: Screen, pixels: Ints) -> Floats:
    """Return the rays (..., 3) of many pixels, each given as row * width + column."""
    # The cast is needed because `pixel_ray` accepts arrays, but is annotated for one pixel.
    rows, columns = cast(Any, divmod(pixels, screen.width))
    return np.stack(
        np.broadcast_arrays(*pixel_ray(screen, rows, columns)), axis=-1, dtype=np.float64
    )


@scalar
def depth_at(screen: Screen, buffers: Buffers, row: int, column: int) -> float:
    """Return the t for which the surface in a non-empty pixel is at t * `pixel_ray`.

    For a pinhole, t is the depth along the forward axis. With `lens_rays`, t is the distance.
    For an orthographic camera, the depth is measured from `screen.pullback` metres behind the eye.
    """
    return 1 / (np.float64(buffers.inverse_depth[row, column]) + screen.inverse_depth_offset)
