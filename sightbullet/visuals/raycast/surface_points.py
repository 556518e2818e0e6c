"""Points that are spread evenly over visual shapes, with their outward normals."""

import math

import numpy as np

from sightbullet.engine.bodies import CYLINDER
from sightbullet.geometry import bvh, vectors
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.shapes import ROUND, Shapes

# The steps of the R2 sequence, which spreads any run of points evenly over a square.
_STEPS = 0.7548776662466927, 0.5698402909980532


def spread_over(shapes: Shapes, pool: MeshPool, count: int) -> tuple[Floats, Floats]:
    """The shapes' areas are laid end to end, and the points are evenly spaced along them."""
    rows = range(len(shapes.keys))
    surfaces = [
        _Round(shapes, r) if shapes.roots[r] == ROUND else _Mesh(shapes, pool, r) for r in rows
    ]
    ends = np.cumsum([surface.area for surface in surfaces])
    along = (np.arange(count) + 0.5) / count * ends[-1]
    squares, owners = np.arange(count)[:, None] * _STEPS % 1, ends.searchsorted(along)
    points, normals = np.empty((2, count, 3))
    for row in np.unique(owners).tolist():
        own, surface = owners == row, surfaces[row]
        position, orientation = vectors.as_frame(shapes.frames[row])
        local = surface.at(along[own] - (ends[row] - surface.area), squares[own])
        points[own], normals[own] = (vectors.rotated(orientation, part) for part in local)
        points[own] += position
    return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)


class _Mesh:
    """Its triangles are in the BVH's order, so those that follow each other are close."""

    def __init__(self, shapes: Shapes, pool: MeshPool, row: int) -> None:
        first, count = pool.spans[shapes.roots[row], [bvh.FIRST, bvh.COUNT]]
        corners = pool.corners[:, first : first + count].T.reshape(-1, 3, 3)
        corners = corners * shapes.sizes[row]
        self._starts, self._sides = corners[:, 0], corners[:, 1:] - corners[:, :1]
        self._normals = np.cross(self._sides[:, 0], self._sides[:, 1])
        self._normals *= np.sign(shapes.sizes[row].prod())  # mirroring turns the winding
        self._ends = np.linalg.norm(self._normals, axis=1).cumsum() / 2
        self.area = float(self._ends[-1])

    def at(self, along: Floats, squares: Floats) -> tuple[Floats, Floats]:
        triangles = self._ends.searchsorted(along).clip(max=len(self._ends) - 1)
        shares = np.where(squares.sum(1, keepdims=True) > 1, 1 - squares, squares)
        points = self._starts[triangles] + (shares[..., None] * self._sides[triangles]).sum(1)
        return points, self._normals[triangles]


class _Round:
    """Its area runs from pole to pole. On a sphere, equal areas have equal heights."""

    def __init__(self, shapes: Shapes, row: int) -> None:
        self._radius, self._half, _ = shapes.sizes[row].tolist()
        self._is_cylinder = shapes.kinds[row] == CYLINDER
        self._cap = self._radius / 2 if self._is_cylinder else self._radius  # as a length of side
        self.area = 2 * math.tau * self._radius * (self._half + self._cap)

    def at(self, along: Floats, squares: Floats) -> tuple[Floats, Floats]:
        height = along / (math.tau * self._radius) - self._half - self._cap
        axis = height.clip(-self._half, self._half)
        on_cap = ((height - axis) / self._cap).clip(-1, 1)  # 0 on the side, and 1 at the top
        points = np.outer(axis, (0, 0, 1))
        if not self._is_cylinder:
            normals = vectors.directions(math.tau * squares[:, 0], np.arcsin(on_cap))
            return points + self._radius * normals, normals
        outward = vectors.directions(math.tau * squares[:, 0])
        points += self._radius * np.sqrt(1 - np.abs(on_cap))[:, None] * outward
        return points, np.where(on_cap[:, None] == 0, outward, np.outer(on_cap, (0, 0, 1)))
