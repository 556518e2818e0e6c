"""The test of whether a visual shape comes within a given distance of a point."""

import math

import numpy as np

from sightbullet.engine.bodies import BOX, CYLINDER
from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.triangles import distance_to_triangle
from sightbullet.geometry.vectors import Vec, minus, scaled_per_axis, vec_at
from sightbullet.support.compiled import kernel
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays


@kernel
def touches_sphere(
    shapes: ShapeArrays, pool: MeshPool, shape_index: int, center: Vec, radius: float
) -> bool:
    """Return whether a shape touches a sphere that is given in the world frame.

    Boxes, spheres, cylinders and capsules count as solid. Any other mesh is only a surface.
    """
    point = vectors.to_local(vectors.frame_at(shapes.frames, shape_index), center)
    size = vec_at(shapes.sizes, shape_index, 0)
    if shapes.kinds[shape_index] == BOX:
        box = aabb.from_center(vectors.ORIGIN, vectors.scaled(size, 0.5))
        return aabb.distance_squared(box, point) <= radius * radius
    if shapes.mesh_roots[shape_index] == NO_MESH:
        shape_radius, half_length, _ = size
        from_axis = math.hypot(point[0], point[1])
        past_end = max(abs(point[2]) - half_length, 0.0)
        if shapes.kinds[shape_index] == CYLINDER:
            return math.hypot(max(from_axis - shape_radius, 0.0), past_end) <= radius
        return math.hypot(from_axis, past_end) - shape_radius <= radius

    # Search the mesh's BVH depth first, skipping each node whose box is outside the sphere.
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    stack[0] = shapes.mesh_roots[shape_index]
    stack_size = 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        node_box = aabb.scaled_per_axis(aabb.box_at(pool.aabbs, node), size)
        if aabb.distance_squared(node_box, point) > radius**2:
            continue
        child = pool.spans[node, bvh.CHILD]
        if child:
            stack[stack_size] = child
            stack[stack_size + 1] = child + 1
            stack_size += 2
            continue
        first_triangle = pool.spans[node, bvh.FIRST]
        for triangle in range(first_triangle, first_triangle + pool.spans[node, bvh.COUNT]):
            corners = triangle_at(pool, triangle)
            a = minus(scaled_per_axis(corners[0], size), point)
            b = minus(scaled_per_axis(corners[1], size), point)
            c = minus(scaled_per_axis(corners[2], size), point)
            if distance_to_triangle(a, b, c) <= radius:
                return True
    return False
