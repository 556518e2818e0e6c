"""Posed visual shapes, and where a ray enters each kind. Back faces are culled."""

import math
from typing import NamedTuple

from sightbullet.engine.bodies import CYLINDER
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.bvh import INTERIOR
from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.vectors import Floats, Ints, Singles, Vec, cross, dot, minus, vec_at
from sightbullet.visuals.meshes import Pool

ROUND = -1  # the root of a shape that is no mesh
_SEAM = 1e-9  # triangles overlap by this share, so that no ray slips between two


class Shapes(NamedTuple):
    """A row for each shape. A body's rows are together, in order of link."""

    keys: Ints  # (n, 2)
    kinds: Ints  # the engine's GEOM_ constants
    sizes: Floats  # (n, 3): a mesh's scale, or a round shape's radius and half its length
    roots: Ints  # in the pool; boxes and planes are meshes too
    counts: Ints  # of triangles
    fronts: Floats  # 1 where counter-clockwise is the front, -1 where mirrored, 0 for both sides
    frames: Floats  # (n, 7), in the world
    aabbs: Floats  # (n, 6), in the world


@scalar
def ray_shape(
    shapes: Shapes, pool: Pool, row: int, origin: Vec, direction: Vec, limit: float, stack: Ints
) -> float:
    """The distance at which a ray in a shape's frame enters it, or inf if not within `limit`."""
    size = vec_at(shapes.sizes, row, 0)
    if shapes.roots[row] == ROUND:
        distance = _ray_round(shapes.kinds[row], size[0], size[1], origin, direction)
        return distance if 0 <= distance <= limit else math.inf
    # Unscaling the ray leaves distances along it as they are.
    unscale = 1 / size[0], 1 / size[1], 1 / size[2]
    origin, direction = vectors.stretched(origin, unscale), vectors.stretched(direction, unscale)
    return _ray_mesh(pool, shapes.roots[row], shapes.fronts[row], origin, direction, limit, stack)


@scalar
def _ray_round(kind: int, radius: float, half: float, origin: Vec, direction: Vec) -> float:
    """Where an endless line enters a cylinder or a capsule along Z. A sphere has no length."""
    (x, y, z), (dx, dy, dz) = origin, direction
    a, b, c = dx * dx + dy * dy, x * dx + y * dy, x * x + y * y - radius * radius
    enter, leave = -math.inf, math.inf  # of the endless tube
    if a > 1e-18:
        if b * b < a * c:
            return math.inf
        root = math.sqrt(b * b - a * c)
        enter, leave = (-b - root) / a, (-b + root) / a
        if abs(z + enter * dz) <= half:
            return enter
    elif c > 0:
        return math.inf
    end = math.copysign(half, z + enter * dz)
    if kind == CYLINDER:
        return (end - z) / dz if end * dz < 0 and (end - z) / dz <= leave else math.inf
    return aabb.sphere_interval((x, y, z - end), direction, radius)[0]


@scalar
def _ray_mesh(
    pool: Pool, root: int, front: float, origin: Vec, direction: Vec, limit: float, stack: Ints
) -> float:
    """Walks the BVH, the nearer child first."""
    inverse, nearest, depth, node = aabb.reciprocal(direction), math.inf, 0, root
    while True:
        first, count = pool.spans[node, 0], pool.spans[node, 1]
        if count == INTERIOR:
            left = _ray_node(pool.aabbs, first, origin, inverse, limit)
            right = _ray_node(pool.aabbs, first + 1, origin, inverse, limit)
            if min(left, right) < math.inf:
                node, stack[depth] = first + (right < left), first + (right >= left)
                depth += max(left, right) < math.inf
                continue
        for triangle in range(first, first + count):
            distance = _ray_triangle(pool.triangles, triangle, front, origin, direction)
            if 0 <= distance <= limit:
                nearest = limit = distance
        while depth and _ray_node(pool.aabbs, stack[depth - 1], origin, inverse, limit) == math.inf:
            depth -= 1  # it lies behind a hit that has been found since
        if not depth:
            return nearest
        node, depth = stack[depth - 1], depth - 1


@scalar
def _ray_node(aabbs: Singles, node: int, origin: Vec, inverse: Vec, limit: float) -> float:
    enter, leave = aabb.segment_interval(aabb.at(aabbs, node), origin, inverse, limit)
    return enter if enter <= leave else math.inf


@scalar
def _ray_triangle(triangles: Singles, row: int, front: float, origin: Vec, direction: Vec) -> float:
    """The Möller-Trumbore test."""
    corner = vec_at(triangles, row, 0)
    first = minus(vec_at(triangles, row, 3), corner)
    second = minus(vec_at(triangles, row, 6), corner)
    across = cross(direction, second)
    determinant = dot(first, across)
    if determinant == 0 or determinant * front < 0:
        return math.inf
    offset, scale = minus(origin, corner), 1 / determinant
    u = dot(offset, across) * scale
    if not -_SEAM <= u <= 1 + _SEAM:
        return math.inf
    turned = cross(offset, first)
    v = dot(direction, turned) * scale
    return dot(second, turned) * scale if v >= -_SEAM and u + v <= 1 + _SEAM else math.inf
