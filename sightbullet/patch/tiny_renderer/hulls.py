"""The coarse polyhedra that TinyRenderer draws in place of spheres, cylinders and capsules.

Each is the convex hull of the shape's farthest points in 42 fixed directions. A cylinder is first
reduced to the points on its two rims, and a capsule to two rims and two poles.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.vectors import Vec, cross, dot, minus, vec_at
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.visuals.assets.triangles import Triangles

_RIM_ANGLES = np.linspace(0, math.tau, 32, endpoint=False)  # the points round each end of a tube
_MARGIN = 0.001  # Metres by which each point of a cylinder or a capsule is moved outward.
# Points are merged if they differ by less than this fraction of the shape's size along every axis.
_MERGE_FRACTION_OF_EXTENT = 0.001
# A point is left out if it is outside the hull by less than this fraction of the shape's diagonal.
_TOLERANCE_FRACTION_OF_DIAGONAL = 0.001
# A point within this fraction of that tolerance of a face lies in the face's plane.
_COPLANAR_FRACTION_OF_TOLERANCE = 0.01
_FIRST_SEARCH_DIRECTION = 0.01, 0.02, 1.0


@cache
def _directions() -> Floats:
    """Return the unit vectors to the 12 vertices and the 30 edge midpoints of an icosahedron."""
    angles = np.arange(10) * math.tau / 10
    heights = np.where(np.arange(10) % 2, -0.5, 0.5)  # The first vertex is an upper one, toward +X.
    ring = np.column_stack([np.cos(angles), np.sin(angles), heights]) / math.hypot(1, 0.5)
    vertices = np.vstack([(0, 0, -1), (0, 0, 1), ring])
    midpoints = np.array([a + b for a, b in combinations(vertices, 2) if a @ b > 0])
    midpoints /= np.linalg.norm(midpoints, axis=1, keepdims=True)
    # Adding 0.0 turns -0.0 into Bullet's +0.0. That sign picks a vertex's side of the UV seam.
    directions: Floats = np.vstack([vertices, midpoints]).round(6) + 0.0
    return directions


def unit_sphere() -> Triangles:
    """Return the polyhedron that stands for a sphere of radius 1."""
    return _hull_of(_directions())


def upright_tube(radius: float, length: float, is_capsule: bool) -> Triangles:
    """Return the polyhedron for a cylinder or a capsule that is centred on its own Z axis."""
    top = np.array([0, 0, length / 2])
    rim = radius * np.column_stack([np.sin(_RIM_ANGLES), np.cos(_RIM_ANGLES), 0 * _RIM_ANGLES])
    return _tube(top, -top, rim, np.array([0, 0, -radius]) if is_capsule else None)


def tube_between(start: Vec, end: Vec, radius: float, is_capsule: bool) -> Triangles:
    """Return the polyhedron for a cylinder or a capsule whose axis runs between two points."""
    axis = vectors.unit(minus(end, start))
    first, second = perpendicular_axes(axis)
    rim = radius * (np.outer(np.sin(_RIM_ANGLES), first) + np.outer(np.cos(_RIM_ANGLES), second))
    pole_offset = radius * np.array(axis) if is_capsule else None
    return _tube(np.array(start), np.array(end), rim, pole_offset)


def perpendicular_axes(normal: Vec) -> tuple[Vec, Vec]:
    """Return the two axes that Bullet chooses in the plane that has the given normal."""
    x, y, z = normal
    first = vectors.unit((0.0, -z, y) if abs(z) > math.sqrt(0.5) else (-y, x, 0.0))
    return first, cross(normal, first)


def _tube(start: Floats, end: Floats, rim: Floats, pole_offset: Floats | None) -> Triangles:
    """Return the polyhedron for two rims, and for a capsule the poles that lie beyond them."""
    outline = np.stack([start + rim, end + rim], axis=1).reshape(-1, 3)
    if pole_offset is not None:
        outline = np.vstack([outline, start - pole_offset, end + pole_offset])
    # Among points that are equally far in a direction, Bullet takes the first. Rounding the
    # distances keeps such points equal.
    farthest = (_directions() @ outline.T).round(12).argmax(axis=1)
    return _hull_of(outline[farthest] + _MARGIN * _directions())


def _hull_of(points: Floats) -> Triangles:
    """Return the hull of 42 points. A vertex's direction gives its normal and its texture point."""
    points = _without_near_duplicates(points)
    faces = _hull_faces(points)
    normals = points / np.linalg.norm(points, axis=1, keepdims=True)
    x, y, z = normals.T
    uvs = np.column_stack([np.arctan2(x, z) / math.tau + 0.5, y / 2 + 0.5])
    return Triangles(points[faces], normals[faces], uvs[faces])


def _without_near_duplicates(points: Floats) -> Floats:
    """Of points that nearly coincide, keep only the one that is farthest from the centre."""
    low, high = points.min(axis=0), points.max(axis=0)
    in_unit_box = (points - (low + high) / 2) / (high - low)
    are_near = (np.abs(in_unit_box[:, None] - in_unit_box) < _MERGE_FRACTION_OF_EXTENT).all(axis=2)
    ranks = np.square(in_unit_box).sum(axis=1).argsort().argsort()
    kept: Floats = points[~(are_near & (ranks > ranks[:, None])).any(axis=1)]
    return kept


@kernel
def _hull_faces(points: Floats) -> Ints:
    """Return the outward faces (n, 3) of the convex hull of a few points, by Quickhull.

    The point that is farthest outside the hull is added until none is more than a tolerance away.
    As Bullet does the same, a flat side is split into the same triangles.
    """
    box = aabb.EMPTY_BOX
    for index in range(len(points)):
        box = aabb.union(box, (vec_at(points, index, 0), vec_at(points, index, 0)))
    tolerance = _TOLERANCE_FRACTION_OF_DIAGONAL * vectors.norm(minus(box[1], box[0]))
    # `third_corners[a, b]` is the last corner of the face that has the edge from a to b, or -1.
    third_corners = np.full((len(points), len(points)), -1)
    a, b, c, new_point = _first_tetrahedron(points)
    _set_face(third_corners, a, b, c)
    _set_face(third_corners, a, c, b)
    faces = np.empty((2 * len(points), 3), np.int64)  # A hull has fewer faces than this.
    face_count = _list_faces(third_corners, faces)
    for _ in range(len(points)):
        _add_point(
            points,
            new_point,
            faces[:face_count],
            third_corners,
            tolerance * _COPLANAR_FRACTION_OF_TOLERANCE,
        )
        face_count = _list_faces(third_corners, faces)
        greatest_height = tolerance
        new_point = -1
        for face in range(face_count):
            origin, normal = _plane_of(points, faces, face)
            point = _farthest_point(points, normal)
            height = dot(normal, minus(vec_at(points, point, 0), origin))
            if height > greatest_height:
                greatest_height = height
                new_point = point
        if new_point < 0:
            break
    return faces[:face_count]


@subroutine
def _first_tetrahedron(points: Floats) -> tuple[int, int, int, int]:
    """Return four points that are far apart, chosen as Bullet chooses them."""
    a = _farthest_point(points, _FIRST_SEARCH_DIRECTION)
    b = _farthest_point(points, vectors.scaled(_FIRST_SEARCH_DIRECTION, -1.0))
    edge = minus(vec_at(points, a, 0), vec_at(points, b, 0))
    sideways = cross((1.0, 0.02, 0.0), edge)
    if vectors.norm(sideways) <= vectors.norm(cross((-0.02, 1.0, 0.0), edge)):
        sideways = cross((-0.02, 1.0, 0.0), edge)
    c = _farthest_point(points, sideways)
    if c == a or c == b:
        c = _farthest_point(points, vectors.scaled(sideways, -1.0))
    normal = cross(minus(vec_at(points, c, 0), vec_at(points, a, 0)), edge)
    d = _farthest_point(points, normal)
    if d == a or d == b or d == c:
        d = _farthest_point(points, vectors.scaled(normal, -1.0))
    return a, b, c, d


@subroutine
def _farthest_point(points: Floats, direction: Vec) -> int:
    farthest = 0
    greatest_distance = -math.inf
    for index in range(len(points)):
        distance = dot(direction, vec_at(points, index, 0))
        if distance > greatest_distance:
            greatest_distance = distance
            farthest = index
    return farthest


@subroutine
def _add_point(
    points: Floats, point: int, faces: Ints, third_corners: Ints, min_height: float
) -> None:
    """Remove the faces that a point is above, and join the point to the edge of the hole."""
    for face in range(len(faces)):
        origin, normal = _plane_of(points, faces, face)
        if dot(normal, minus(vec_at(points, point, 0), origin)) > min_height:
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            third_corners[a, b] = third_corners[b, c] = third_corners[c, a] = -1
    for face in range(len(faces)):
        for corner in range(3):
            a, b = faces[face, corner], faces[face, (corner + 1) % 3]
            if third_corners[a, b] < 0 and third_corners[b, a] >= 0:
                _set_face(third_corners, a, b, point)


@scalar
def _set_face(third_corners: Ints, a: int, b: int, c: int) -> None:
    third_corners[a, b], third_corners[b, c], third_corners[c, a] = c, a, b


@subroutine
def _list_faces(third_corners: Ints, faces: Ints) -> int:
    """Write each face once into `faces`, from its lowest corner on, and return their number."""
    count = 0
    for a in range(len(third_corners)):
        for b in range(a + 1, len(third_corners)):
            if third_corners[a, b] > a and count < len(faces):
                faces[count, 0], faces[count, 1], faces[count, 2] = a, b, third_corners[a, b]
                count += 1
    return count


@scalar
def _plane_of(points: Floats, faces: Ints, face: int) -> tuple[Vec, Vec]:
    """Return one corner of a face, and the face's outward unit normal."""
    a, b, c = (
        vec_at(points, faces[face, 0], 0),
        vec_at(points, faces[face, 1], 0),
        vec_at(points, faces[face, 2], 0),
    )
    return a, vectors.unit(cross(minus(b, a), minus(c, a)))
