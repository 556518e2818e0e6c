"""Posed visual shapes, and the exact place where a ray enters each kind."""

import math
from typing import NamedTuple

from sightbullet.engine.bodies import CYLINDER
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, stretched, vec_at
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import scalar, subroutine
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at

ROUND = -1  # the root of a shape that is no mesh


class Shapes(NamedTuple):
    """A row for each shape. A body's rows are together, in order of link."""

    keys: Ints  # (n, 2)
    kinds: Ints  # the engine's GEOM_ constants
    sizes: Floats  # (n, 3): a mesh's scale, or a round shape's radius and half its length
    roots: Ints  # in the pool; boxes and planes are meshes too
    is_two_sided: Bools  # or else only faces that run counter-clockwise in the file are seen
    colors: Floats  # (n, 3), from 0 to 1
    textures: Ints  # among those of the layout, or -1
    frames: Floats  # (n, 7), in the world
    aabbs: Floats  # (n, 6), in the world
    obbs: Floats


def rows_of(shapes: Shapes, rows: Ints) -> Shapes:
    return Shapes._make([column.take(rows, 0) for column in shapes])


@subroutine
def ray_round(shapes: Shapes, row: int, origin: Vec, direction: Vec) -> float:
    """Where an endless line, in its frame, enters a cylinder or a capsule along Z.

    A sphere is a capsule with no length.
    """
    (x, y, z), (dx, dy, dz), (radius, half, _) = origin, direction, vec_at(shapes.sizes, row, 0)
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
    if shapes.kinds[row] == CYLINDER:
        return (end - z) / dz if end * dz < 0 and (end - z) / dz <= leave else math.inf
    return aabb.sphere_interval((x, y, z - end), direction, radius)[0]


@scalar
def exact_hit(
    shapes: Shapes, pool: MeshPool, row: int, triangle: int, origin: Vec, direction: Vec
) -> tuple[float, Vec]:
    """The distance and the normal at which a ray meets a round shape, or one triangle's plane."""
    frame, size = vectors.frame_at(shapes.frames, row), vec_at(shapes.sizes, row, 0)
    origin = vectors.to_local(frame, origin)
    direction = vectors.rotate(vectors.inverse(frame[1]), direction)
    if shapes.roots[row] == ROUND:
        distance = ray_round(shapes, row, origin, direction)
        normal = round_normal(shapes, row, vectors.add_scaled(origin, direction, distance))
    else:
        a, b, c = triangle_at(pool, triangle)
        normal = cross(stretched(minus(b, a), size), stretched(minus(c, a), size))
        closing = dot(normal, direction)
        distance = dot(normal, minus(stretched(a, size), origin)) / closing
        normal = vectors.scaled(normal, -math.copysign(1.0, closing))
    return distance, vectors.rotate(frame[1], normal)


@scalar
def round_normal(shapes: Shapes, row: int, point: Vec) -> Vec:
    (radius, half, _), (x, y, z) = vec_at(shapes.sizes, row, 0), point
    if shapes.kinds[row] != CYLINDER:
        return x, y, z - vectors.clamp(z, half)
    is_on_cap = half - abs(z) < radius - math.sqrt(x * x + y * y)
    return (0.0, 0.0, z) if is_on_cap else (x, y, 0.0)
