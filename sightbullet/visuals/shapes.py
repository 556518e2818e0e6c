"""Visual shapes stored as arrays, and exact ray intersections with those shapes.

A "round" shape is a sphere, a cylinder or a capsule, and is intersected analytically. Every other
shape, including a box or a plane, is a triangle mesh.
"""

import math
from typing import NamedTuple

from sightbullet.engine.bodies import CYLINDER
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, scaled_per_axis, vec_at
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import scalar, subroutine
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at

NO_MESH = -1  # stored in place of the root BVH node for a sphere, a cylinder or a capsule


class ShapeArrays(NamedTuple):
    """Parallel arrays with one row for each visual shape, sorted by body and then by link."""

    keys: Ints  # (n, 2): the body id and the link index
    kinds: Ints  # PyBullet's GEOM_ constants
    sizes: Floats  # (n, 3): a mesh's scale; for other shapes, (radius, half length, 0)
    mesh_roots: Ints  # the root node of the shape's BVH in the `MeshPool`, or NO_MESH
    is_two_sided: Bools  # if False, only the front (counter-clockwise) faces are visible
    colors: Floats  # (n, 3): red, green and blue, from 0 to 1
    texture_indices: Ints  # an index into the accompanying list of textures, or -1 for no texture
    frames: Floats  # (n, 7): the position and the quaternion, in the world frame
    aabbs: Floats  # (n, 6): axis-aligned bounding boxes, in the world frame
    obbs: Floats  # oriented bounding boxes, in the format of `geometry.obb`


def select_shapes(shapes: ShapeArrays, indices: Ints) -> ShapeArrays:
    """Return a copy that holds only the shapes with the given indices."""
    return ShapeArrays._make([column.take(indices, 0) for column in shapes])


@subroutine
def intersect_round_shape(
    shapes: ShapeArrays, shape_index: int, origin: Vec, direction: Vec
) -> float:
    """Return the signed distance at which a line enters a cylinder or capsule, or inf for a miss.

    The line is given in the shape's own frame, where the axis is Z. A sphere is treated as a
    capsule of zero length.
    """
    x, y, z = origin
    dx, dy, dz = direction
    radius, half_length, _ = vec_at(shapes.sizes, shape_index, 0)
    # The line meets an infinite cylinder of this radius where a t^2 + 2 b t + c = 0.
    a = dx * dx + dy * dy
    b = x * dx + y * dy
    c = x * x + y * y - radius * radius
    enter, leave = -math.inf, math.inf
    if a > 1e-18:
        if b * b < a * c:
            return math.inf
        root = math.sqrt(b * b - a * c)
        enter, leave = (-b - root) / a, (-b + root) / a
        if abs(z + enter * dz) <= half_length:
            return enter
    elif c > 0:  # the line is parallel to the axis, and outside the radius
        return math.inf
    # The line enters the infinite cylinder beyond one end, so it can only hit the cap at that end.
    cap_z = math.copysign(half_length, z + enter * dz)
    if shapes.kinds[shape_index] != CYLINDER:
        return aabb.sphere_interval((x, y, z - cap_z), direction, radius)[0]
    is_heading_inward = cap_z * dz < 0
    if is_heading_inward and (cap_z - z) / dz <= leave:
        return (cap_z - z) / dz
    return math.inf


@scalar
def exact_hit_distance_and_normal(
    shapes: ShapeArrays,
    pool: MeshPool,
    shape_index: int,
    triangle: int,
    origin: Vec,
    direction: Vec,
) -> tuple[float, Vec]:
    """Recompute, in double precision, the distance and normal at which a ray hits a shape.

    For a mesh, the ray is intersected with the plane of the given triangle. The ray and the normal
    are in the world frame, and the normal is not normalised.
    """
    frame = vectors.frame_at(shapes.frames, shape_index)
    scale = vec_at(shapes.sizes, shape_index, 0)
    origin = vectors.to_local(frame, origin)
    direction = vectors.rotate(vectors.inverse(frame[1]), direction)
    if shapes.mesh_roots[shape_index] == NO_MESH:
        distance = intersect_round_shape(shapes, shape_index, origin, direction)
        normal = round_shape_normal(
            shapes, shape_index, vectors.add_scaled(origin, direction, distance)
        )
    else:
        a, b, c = triangle_at(pool, triangle)
        normal = cross(scaled_per_axis(minus(b, a), scale), scaled_per_axis(minus(c, a), scale))
        normal_along_ray = dot(normal, direction)
        distance = dot(normal, minus(scaled_per_axis(a, scale), origin)) / normal_along_ray
        # Flip the normal, if necessary, so that it faces the ray's origin.
        normal = vectors.scaled(normal, -math.copysign(1.0, normal_along_ray))
    return distance, vectors.rotate(frame[1], normal)


@scalar
def round_shape_normal(shapes: ShapeArrays, shape_index: int, point: Vec) -> Vec:
    """Return the outward normal at a surface point of a sphere, a cylinder or a capsule.

    The point and the normal are in the shape's own frame. The normal is not normalised.
    """
    radius, half_length, _ = vec_at(shapes.sizes, shape_index, 0)
    x, y, z = point
    if shapes.kinds[shape_index] != CYLINDER:
        return x, y, z - vectors.clamp(z, half_length)
    is_on_cap = half_length - abs(z) < radius - math.sqrt(x * x + y * y)
    return (0.0, 0.0, z) if is_on_cap else (x, y, 0.0)
