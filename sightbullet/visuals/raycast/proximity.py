"""Whether a visual shape comes within a distance of a point."""

import math

import numpy as np

from sightbullet.engine.bodies import BOX, CYLINDER
from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.triangles import distance_to_triangle
from sightbullet.geometry.vectors import Vec, minus, stretched, vec_at
from sightbullet.support.compiled import kernel
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.shapes import ROUND, Shapes


@kernel
def touches(shapes: Shapes, pool: MeshPool, row: int, center: Vec, radius: float) -> bool:
    point = vectors.to_local(vectors.frame_at(shapes.frames, row), center)
    size = vec_at(shapes.sizes, row, 0)
    if shapes.kinds[row] == BOX:
        box = aabb.around(vectors.ORIGIN, vectors.scaled(size, 0.5))
        return aabb.distance_squared(box, point) <= radius * radius
    if shapes.roots[row] == ROUND:
        outward, beyond = math.hypot(point[0], point[1]), max(abs(point[2]) - size[1], 0.0)
        if shapes.kinds[row] == CYLINDER:
            return math.hypot(max(outward - size[0], 0.0), beyond) <= radius
        return math.hypot(outward, beyond) - size[0] <= radius
    stack = np.empty(bvh.STACK_SIZE, np.int64)
    stack[0], depth = shapes.roots[row], 1
    while depth:
        depth -= 1
        node = stack[depth]
        if (
            aabb.distance_squared(aabb.stretched(aabb.at(pool.aabbs, node), size), point)
            > radius**2
        ):
            continue
        child = pool.spans[node, bvh.CHILD]
        if child:
            stack[depth], stack[depth + 1] = child, child + 1
            depth += 2
            continue
        first = pool.spans[node, bvh.FIRST]
        for triangle in range(first, first + pool.spans[node, bvh.COUNT]):
            corners = triangle_at(pool, triangle)
            a = minus(stretched(corners[0], size), point)
            b = minus(stretched(corners[1], size), point)
            c = minus(stretched(corners[2], size), point)
            if distance_to_triangle(a, b, c) <= radius:
                return True
    return False
