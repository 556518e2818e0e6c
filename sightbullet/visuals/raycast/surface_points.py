"""Sampling points evenly over the surfaces of visual shapes, with their outward normals."""

import math

import numpy as np

from sightbullet.engine.bodies import CYLINDER
from sightbullet.geometry import bvh, vectors
from sightbullet.support.arrays import Floats
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays

# The increments of the R2 low-discrepancy sequence. Any run of consecutive points in that sequence
# covers the unit square evenly.
_R2_QUASIRANDOM_SEQUENCE_STEPS = 0.7548776662466927, 0.5698402909980532


def sample_surfaces(shapes: ShapeArrays, pool: MeshPool, count: int) -> tuple[Floats, Floats]:
    """Return `count` evenly spread surface points and their unit normals, in the world frame.

    The sampling is stratified by area, and is not random. Each sample is first assigned to a
    triangle, or to a height on a sphere, cylinder or capsule, in proportion to area. The R2
    low-discrepancy sequence then places the sample within that triangle, or round that shape.
    """
    surfaces = [
        _CapsuleOrCylinderSampler(shapes, index)
        if root == NO_MESH
        else _MeshSurfaceSampler(shapes, pool, index)
        for index, root in enumerate(shapes.mesh_roots)
    ]
    cumulative_areas = np.cumsum([surface.area for surface in surfaces])
    sample_areas = (np.arange(count) + 0.5) / count * cumulative_areas[-1]
    unit_square_points = np.arange(count)[:, None] * _R2_QUASIRANDOM_SEQUENCE_STEPS % 1
    shape_indices = cumulative_areas.searchsorted(sample_areas)
    points, normals = np.empty((2, count, 3))
    for index in np.unique(shape_indices).tolist():
        surface = surfaces[index]
        is_on_shape = shape_indices == index
        area_before_shape = cumulative_areas[index] - surface.area
        local_points, local_normals = surface.sample(
            sample_areas[is_on_shape] - area_before_shape, unit_square_points[is_on_shape]
        )
        position, orientation = vectors.as_frame(shapes.frames[index])
        points[is_on_shape] = vectors.rotate_all(orientation, local_points) + position
        normals[is_on_shape] = vectors.rotate_all(orientation, local_normals)
    return points, normals / np.linalg.norm(normals, axis=1, keepdims=True)


class _MeshSurfaceSampler:
    """Samples points on a mesh, choosing among its triangles by their cumulative area.

    The triangles are in the BVH's order, which keeps consecutive triangles close together.
    """

    def __init__(self, shapes: ShapeArrays, pool: MeshPool, shape_index: int) -> None:
        first, count = pool.spans[shapes.mesh_roots[shape_index], [bvh.FIRST, bvh.COUNT]]
        scale = shapes.sizes[shape_index]
        corners = pool.corners[:, first : first + count].T.reshape(-1, 3, 3) * scale
        self._first_corners = corners[:, 0]
        self._edges = corners[:, 1:] - corners[:, :1]  # from the first corner to the other two
        self._normals = np.cross(self._edges[:, 0], self._edges[:, 1])
        self._normals *= np.sign(scale.prod())  # a mirroring scale reverses the winding
        self._cumulative_areas = np.linalg.norm(self._normals, axis=1).cumsum() / 2
        self.area = float(self._cumulative_areas[-1])

    def sample(self, sample_areas: Floats, unit_square_points: Floats) -> tuple[Floats, Floats]:
        """Return a point and a normal, in the mesh's frame, at each given cumulative area."""
        last_triangle = len(self._cumulative_areas) - 1
        triangles = self._cumulative_areas.searchsorted(sample_areas).clip(max=last_triangle)
        # Fold the unit square in half along its diagonal, to get barycentric coordinates.
        is_past_diagonal = unit_square_points.sum(1, keepdims=True) > 1
        weights = np.where(is_past_diagonal, 1 - unit_square_points, unit_square_points)
        from_first_corner = (weights[..., None] * self._edges[triangles]).sum(1)
        return self._first_corners[triangles] + from_first_corner, self._normals[triangles]


class _CapsuleOrCylinderSampler:
    """Samples points on a sphere, cylinder or capsule, by cumulative area from the bottom up.

    A point is first chosen on an open tube with the shape's radius and total area. If the point is
    beyond the shape's straight side, it is then moved onto the end cap. On a hemisphere the point
    keeps its height, because equally thick slices of a sphere have equal area.
    """

    def __init__(self, shapes: ShapeArrays, shape_index: int) -> None:
        self._radius, self._half_length, _ = shapes.sizes[shape_index].tolist()
        self._is_cylinder = shapes.kinds[shape_index] == CYLINDER
        # The length of cylindrical side whose area equals that of one end cap.
        self._cap_length = self._radius / 2 if self._is_cylinder else self._radius
        self.area = 2 * math.tau * self._radius * (self._half_length + self._cap_length)

    def sample(self, sample_areas: Floats, unit_square_points: Floats) -> tuple[Floats, Floats]:
        """Return a point and a normal, in the shape's frame, at each given cumulative area."""
        height = sample_areas / (math.tau * self._radius) - self._half_length - self._cap_length
        axis_z = height.clip(-self._half_length, self._half_length)
        # The fraction is 0 on the side, and reaches 1 at the top pole and -1 at the bottom pole.
        cap_fraction = ((height - axis_z) / self._cap_length).clip(-1, 1)
        azimuths = math.tau * unit_square_points[:, 0]
        points = np.outer(axis_z, (0, 0, 1))
        if not self._is_cylinder:
            normals = vectors.directions_from_angles(azimuths, np.arcsin(cap_fraction))
            return points + self._radius * normals, normals
        outward = vectors.directions_from_angles(azimuths)
        points += self._radius * np.sqrt(1 - np.abs(cap_fraction))[:, None] * outward
        is_on_side = cap_fraction[:, None] == 0
        return points, np.where(is_on_side, outward, np.outer(cap_fraction, (0, 0, 1)))
