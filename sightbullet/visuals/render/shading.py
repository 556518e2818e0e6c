"""Colours and normals, worked out once for each pixel of a finished drawing.

A run is a stretch of one row that shows one triangle, or one round shape.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import IN_SHADOW, Lighting, direct_light, shaded
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec, cross, dot, vec_at
from sightbullet.support.arrays import Bools, Floats, Int32s, Pixels, Singles
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, dtype_of
from sightbullet.visuals.assets.meshes import MeshPool, normals_at, triangle_at, uvs_at
from sightbullet.visuals.raycast.packets import slots
from sightbullet.visuals.render import projection
from sightbullet.visuals.render.projection import Affine, apply
from sightbullet.visuals.shapes import ROUND, Shapes, round_normal


class Run:
    row: int
    first: int  # column
    end: int
    part: int  # its row among the shapes
    triangle: int
    texture: int


RUN = dtype_of(Run)


class _Line(NamedTuple):
    """For each column of the run in hand."""

    texel: Int32s
    direct: Singles  # the light that falls on it, beyond the ambient


@kernel
def find_runs(runs: Table[Run], buffers: Buffers, shapes: Shapes, first_part: int) -> int:
    count, (height, width) = 0, buffers.part.shape
    for row in range(height):
        parts, triangles, first = buffers.part[row], buffers.triangle[row], 0
        for end in range(1, width + 1):
            if end < width and parts[end] == parts[first] and triangles[end] == triangles[first]:
                continue
            part = parts[first] - first_part
            if 0 <= part < len(shapes.roots):
                if count < len(runs):
                    run = runs[count]
                    run.row, run.first, run.end, run.part = row, first, end, part
                    run.triangle, run.texture = triangles[first], shapes.textures[part]
                count += 1
            first = end
    return count


@kernel
def paint(
    image: Pixels,
    runs: Table[Run],
    texture: Pixels,
    shapes: Shapes,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    light: Lighting,
    in_shadow: Bools,
) -> None:
    """For runs that share one `texture`. Each is lit and mapped, and then coloured."""
    line = _Line(np.zeros(screen.width, np.int32), np.empty(screen.width, np.float32))
    size, texels = (texture.shape[0], texture.shape[1]), texture.reshape(-1)
    part, frame, matrix = -1, eye, projection.affine(eye, vectors.ORIGIN)
    to_world = matrix
    for run in runs:
        if run.part != part:
            part = run.part
            frame = vectors.compose(
                vectors.inverse_frame(eye), vectors.frame_at(shapes.frames, part)
            )
            matrix = projection.affine(frame, vec_at(shapes.sizes, part, 0))
            to_world = _normals_to_world(shapes, part)
        color = vec_at(shapes.colors, part, 0)
        if shapes.roots[part] == ROUND:
            _light_round(line, run, size, shapes, frame, screen, buffers, light)
        elif not _light_triangle(line, run, size, pool, matrix, to_world, screen, light):
            color = vectors.ORIGIN  # as in the renderer
        _color(image, run, line, texels, color, light, in_shadow)


@scalar
def _light_triangle(
    line: _Line,
    run: Run,
    size: tuple[int, int],
    pool: MeshPool,
    matrix: Affine,
    to_world: Affine,
    screen: Screen,
    light: Lighting,
) -> bool:
    """False if it lacks a normal."""
    first, second, third = normals_at(pool, run.triangle)
    is_flat, is_plain = first == second and first == third, size[0] * size[1] == 1
    columns, row = slots((run.first, run.end)), run.row
    if is_flat:
        direct = direct_light(light, apply(to_world, first))
        for column in columns:
            line.direct[column] = direct
    if not (is_flat and is_plain):
        a, b, c = triangle_at(pool, run.triangle)
        a, b, c = apply(matrix, a), apply(matrix, b), apply(matrix, c)
        # A pixel's ray, multiplied by these, gives the corners' weights in proportion.
        opposite = cross(b, c), cross(c, a), cross(a, b), vectors.ORIGIN
        if not is_flat:
            corners = apply(to_world, first), apply(to_world, second), apply(to_world, third)
            for column in columns:
                weights = _weights(opposite, screen, row, column)
                normal = apply((corners[0], corners[1], corners[2], vectors.ORIGIN), weights)
                normal = vectors.scaled(normal, 1 / (vectors.norm(normal) + 1e-300))
                line.direct[column] = direct_light(light, normal)
        if not is_plain:
            us, vs = uvs_at(pool, run.triangle)
            for column in columns:
                weights = _weights(opposite, screen, row, column)
                line.texel[column] = _texel(size, dot(us, weights), dot(vs, weights))
    return dot(first, first) * dot(second, second) * dot(third, third) > 0


@scalar
def _weights(opposite: Affine, screen: Screen, row: int, column: int) -> Vec:
    ray = pixel_ray(screen, row, np.int32(column))  # type: ignore[arg-type]
    a, b, c = dot(opposite[0], ray), dot(opposite[1], ray), dot(opposite[2], ray)
    return vectors.scaled((a, b, c), 1 / (a + b + c))


@scalar
def _light_round(
    line: _Line,
    run: Run,
    size: tuple[int, int],
    shapes: Shapes,
    frame: Frame,
    screen: Screen,
    buffers: Buffers,
    light: Lighting,
) -> None:
    turn = vectors.quat_at(shapes.frames, run.part, 3)
    for column in range(run.first, run.end):
        point = _point_on_round(run.row, column, frame, screen, buffers)
        normal = vectors.rotate(turn, vectors.unit(round_normal(shapes, run.part, point)))
        line.direct[column] = direct_light(light, normal)
        if size[0] * size[1] > 1:
            x, y, z = vectors.unit(point)
            line.texel[column] = _texel(size, math.atan2(x, z) / math.tau + 0.5, y / 2 + 0.5)


@scalar
def _normals_to_world(shapes: Shapes, part: int) -> Affine:
    """As in the renderer they are not corrected for scale, but a mirrored mesh's are mirrored."""
    x, y, z = vec_at(shapes.sizes, part, 0)
    signs = math.copysign(1.0, x), math.copysign(1.0, y), math.copysign(1.0, z)
    frame = vectors.ORIGIN, vectors.quat_at(shapes.frames, part, 3)
    return projection.affine(frame, signs if x * y * z < 0 else (1.0, 1.0, 1.0))


@scalar
def _texel(size: tuple[int, int], u: float, v: float) -> np.int32:
    """The index of the nearest, in a texture that repeats. `v` runs upward."""
    height, width = float(size[0]), float(size[1])
    column = min(np.floor((u - np.floor(u)) * width), width - 1)
    row = height - 1 - min(np.floor((v - np.floor(v)) * height), height - 1)
    index = row * width + column
    return np.int32(index if index >= 0 else 0.0)  # which NaN is not


@scalar
def _color(
    image: Pixels,
    run: Run,
    line: _Line,
    texels: Pixels,
    color: Vec,
    light: Lighting,
    in_shadow: Bools,
) -> None:
    row, last = np.uint64(run.row), (np.int64(-1), np.float32(0))
    red = green = blue = 0
    for column in slots((run.first, run.end)):
        direct = line.direct[column] * np.float32(IN_SHADOW if in_shadow[row, column] else 1.0)
        texel = np.int64(line.texel[column])
        if (texel, direct) != last:  # neighbours are often alike
            last = texel, direct
            red = shaded(light, 0, texels[np.uint64(3 * texel)], color[0], direct)
            green = shaded(light, 1, texels[np.uint64(3 * texel + 1)], color[1], direct)
            blue = shaded(light, 2, texels[np.uint64(3 * texel + 2)], color[2], direct)
        image[row, column, 0], image[row, column, 1], image[row, column, 2] = red, green, blue


@scalar
def _point_on_round(row: int, column: int, frame: Frame, screen: Screen, buffers: Buffers) -> Vec:
    """In the shape's own `frame`, which is given in the eye's."""
    depth = depth_at(screen, buffers, row, column)
    return vectors.to_local(frame, vectors.scaled(pixel_ray(screen, row, column), depth))


@kernel
def put_normals(
    normals: Floats,
    runs: Table[Run],
    shapes: Shapes,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
) -> None:
    """Those of the true surface, in the world, on the side that the eye sees."""
    for run in runs:
        frame, line = vectors.frame_at(shapes.frames, run.part), normals[run.row]
        seen, normal = vectors.compose(vectors.inverse_frame(eye), frame), vectors.ORIGIN
        if shapes.roots[run.part] != ROUND:
            matrix = projection.affine(seen, vec_at(shapes.sizes, run.part, 0))
            a, b, c = triangle_at(pool, run.triangle)
            a, b, c = apply(matrix, a), apply(matrix, b), apply(matrix, c)
            normal = vectors.unit(cross(vectors.minus(b, a), vectors.minus(c, a)))
            normal = vectors.rotate(eye[1], vectors.scaled(normal, -np.sign(dot(normal, a))))
        for column in range(run.first, run.end):
            if shapes.roots[run.part] == ROUND:
                point = _point_on_round(run.row, column, seen, screen, buffers)
                normal = vectors.rotate(
                    frame[1], vectors.unit(round_normal(shapes, run.part, point))
                )
            vectors.put_vec(line, column, 0, normal)
