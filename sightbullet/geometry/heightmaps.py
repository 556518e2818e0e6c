"""Heightmaps: regular grids of heights, their triangle meshes, and the height at any point."""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel


class Heightmap(NamedTuple):
    """A surface over a rectangle, in which each cell of the grid is two triangles."""

    heights: Floats  # (y, x) metres above `center`, from one edge of the rectangle to the other
    size: tuple[float, float]  # the rectangle's sides along x and y, in metres
    center: Vec


def flat_heightmap(width: float, depth: float) -> Heightmap:
    """Return a level rectangle that is centred on the origin."""
    return Heightmap(np.zeros((2, 2)), (float(width), float(depth)), (0.0, 0.0, 0.0))


@kernel
def raise_to_surface(heightmap: Heightmap, xy: Floats, heights: Floats) -> None:
    """Raise each of `heights` to the surface's height at its position (n, 2), if that is higher."""
    grid, (width, depth), center = heightmap
    last_row, last_column = grid.shape[0] - 1, grid.shape[1] - 1
    for index in range(len(xy)):
        u = ((xy[index, 0] - center[0]) / width + 0.5) * last_column
        v = ((xy[index, 1] - center[1]) / depth + 0.5) * last_row
        if not (0 <= u <= last_column and 0 <= v <= last_row):
            continue
        column, row = min(int(u), last_column - 1), min(int(v), last_row - 1)
        u, v = u - column, v - row
        # The cell's two triangles share the diagonal between these two corners.
        along_x, along_y = grid[row, column + 1], grid[row + 1, column]
        if u + v <= 1:
            height = (1 - u - v) * grid[row, column] + u * along_x + v * along_y
        else:
            height = (u + v - 1) * grid[row + 1, column + 1] + (1 - v) * along_x + (1 - u) * along_y
        heights[index] = max(heights[index], center[2] + height)


def triangulate(heightmap: Heightmap, has_skirt: bool = False) -> tuple[Floats, Floats, Ints]:
    """Return a heightmap's vertices in the world, their unit normals and the triangles' indices.

    If `has_skirt` is True, vertical walls join the border to the height of the heightmap's centre.
    """
    heights, size, center = heightmap
    y, x = (
        np.linspace(-side / 2, side / 2, count) for side, count in zip(size[::-1], heights.shape)
    )
    slope_y, slope_x = np.gradient(heights, y, x)
    vertices = np.dstack([*np.meshgrid(x, y), heights])
    normals = np.dstack([-slope_x, -slope_y, np.ones_like(heights)])
    if has_skirt:
        border = [(1, 1), (1, 1), (0, 0)]
        vertices = np.pad(vertices, border, "edge")
        normals = np.pad(normals, border, "edge")
        vertices[[0, -1], :, 2] = vertices[:, [0, -1], 2] = 0
    rows, columns, _ = vertices.shape
    # Each grid cell becomes two triangles, given as index offsets from the cell's first vertex.
    first_vertices = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    offsets = np.array([(0, 1, columns), (1, columns + 1, columns)])
    triangles = (first_vertices + offsets).reshape(-1, 3)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return vertices.reshape(-1, 3) + center, normals.reshape(-1, 3), triangles
