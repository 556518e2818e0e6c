"""A grid of heights as a triangle mesh."""

import numpy as np

from sightbullet.geometry.vectors import Floats, Ints


def surface_over(
    heights: Floats, size: tuple[float, ...], has_skirt: bool = False
) -> tuple[Floats, Floats, Ints]:
    """The points, their normals and the triangles' corners, for `heights` (y, x) about 0.

    A skirt takes its edges down to 0.
    """
    y, x = (
        np.linspace(-side / 2, side / 2, count) for side, count in zip(size[::-1], heights.shape)
    )
    along, across = np.gradient(heights, y, x)
    points = np.dstack([*np.meshgrid(x, y), heights])
    normals = np.dstack([-across, -along, np.ones_like(heights)])
    if has_skirt:
        points, normals = (
            np.pad(grid, [(1, 1), (1, 1), (0, 0)], "edge") for grid in (points, normals)
        )
        points[[0, -1], :, 2] = points[:, [0, -1], 2] = 0
    rows, columns, _ = points.shape
    cells = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    corners = (cells + np.array([(0, 1, columns), (1, columns + 1, columns)])).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return points.reshape(-1, 3), normals.reshape(-1, 3), corners
