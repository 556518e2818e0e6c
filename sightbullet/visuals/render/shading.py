"""Deferred shading: colours and normals, computed once for each pixel of a finished z-buffer.

Pixels are processed in horizontal runs, each of which shows one triangle, sphere, cylinder or
capsule. That surface is looked up and transformed once for the whole run.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.lighting import (
    SHADOW_LIGHT_FRACTION,
    Lighting,
    direct_light,
    shade_channel,
)
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec, cross, dot, vec_at
from sightbullet.support.arrays import Bools, Bytes, Floats, Int32s, Pixels, Singles
from sightbullet.support.compiled import scalar, threaded_kernel
from sightbullet.support.tables import Table, dtype_of
from sightbullet.visuals.assets.meshes import MeshPool, normals_at, triangle_at, uvs_at
from sightbullet.visuals.raycast.packets import unsigned_range
from sightbullet.visuals.render import projection
from sightbullet.visuals.render.projection import AffineMatrix, transform
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays, round_shape_normal

BLACK = 0.0, 0.0, 0.0


class PixelRun:
    """Consecutive pixels in an image row that show one triangle, sphere, cylinder or capsule."""

    row: int
    first_column: int
    end_column: int  # one past the last column
    shape_index: int
    triangle: int  # the triangle's index in the mesh pool
    texture_index: int  # -1 if the shape has no texture


PIXEL_RUN_DTYPE = dtype_of(PixelRun)


class RowTexelsAndLight(NamedTuple):
    """Intermediate results for the run of pixels that is being shaded, indexed by image column."""

    texel_indices: Int32s  # the flat index of the texture pixel that each column shows
    texels: Bytes  # (3, columns): the red, green and blue of those texture pixels
    direct_intensities: Singles  # the diffuse and specular light, before shadows are applied


@threaded_kernel
def find_pixel_runs(
    runs: Table[PixelRun], buffers: Buffers, shapes: ShapeArrays, first_part: int
) -> int:
    """Write the runs of pixels that show the given shapes into `runs`, and return their number.

    Runs that do not fit are still counted, so that the caller can try again with a larger table.
    """
    run_count = 0
    height, width = buffers.part.shape
    for row in range(height):
        parts = buffers.part[row]
        triangles = buffers.triangle[row]
        first = 0
        for end in range(1, width + 1):
            if end < width and parts[end] == parts[first] and triangles[end] == triangles[first]:
                continue
            shape_index = parts[first] - first_part
            # The pixels may instead show the background, or a collider in the same z-buffer.
            if 0 <= shape_index < len(shapes.mesh_roots):
                if run_count < len(runs):
                    run = runs[run_count]
                    run.row = row
                    run.first_column = first
                    run.end_column = end
                    run.shape_index = shape_index
                    run.triangle = triangles[first]
                    run.texture_index = shapes.texture_indices[shape_index]
                run_count += 1
            first = end
    return run_count


@threaded_kernel
def shade_pixel_runs(
    image: Pixels,
    runs: Table[PixelRun],
    texture: Pixels,
    shapes: ShapeArrays,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    light: Lighting,
    in_shadow: Bools,
) -> None:
    """Write the colours of pixel runs that all use the same `texture` into `image`.

    Each run takes two passes. The first finds each pixel's direct light and texel, and the second
    combines those with the shape's colour and the shadows.
    """
    width = screen.width
    scratch = RowTexelsAndLight(
        np.empty(width, np.int32), np.empty((3, width), np.uint8), np.empty(width, np.float32)
    )
    texture_size = texture.shape[0], texture.shape[1]
    texture_bytes = texture.reshape(-1)
    # The transforms are recomputed whenever the shape changes. These first values are never used,
    # and only give the variables their types.
    shape_index = -1
    frame_in_eye = eye
    mesh_to_eye = projection.affine_matrix(eye, vectors.ORIGIN)
    normals_to_world = mesh_to_eye
    for run in runs:
        if run.shape_index != shape_index:
            shape_index = run.shape_index
            world_frame = vectors.frame_at(shapes.frames, shape_index)
            frame_in_eye = vectors.compose(vectors.inverse_frame(eye), world_frame)
            scale = vec_at(shapes.sizes, shape_index, 0)
            mesh_to_eye = projection.affine_matrix(frame_in_eye, scale)
            normals_to_world = _normal_matrix(shapes, shape_index)
        color = vec_at(shapes.colors, shape_index, 0)
        if shapes.mesh_roots[shape_index] == NO_MESH:
            _round_shape_texels_and_light(
                scratch, run, texture_size, shapes, frame_in_eye, screen, buffers, light
            )
        else:
            has_normals = triangle_texels_and_light(
                scratch, run, texture_size, pool, mesh_to_eye, normals_to_world, screen, light
            )
            if not has_normals:
                color = BLACK  # PyBullet's renderer draws a triangle with a zero normal black
        write_colors(image, run, scratch, texture_bytes, color, light, in_shadow)


@scalar
def triangle_texels_and_light(
    scratch: RowTexelsAndLight,
    run: PixelRun,
    texture_size: tuple[int, int],
    pool: MeshPool,
    mesh_to_eye: AffineMatrix,
    normals_to_world: AffineMatrix,
    screen: Screen,
    light: Lighting,
) -> bool:
    """Store the direct light and the texel of each pixel in a horizontal run on a triangle.

    Return False if any corner of the triangle has a zero normal.
    """
    normal_a, normal_b, normal_c = normals_at(pool, run.triangle)
    is_flat_shaded = normal_a == normal_b and normal_a == normal_c
    is_untextured = texture_size[0] * texture_size[1] == 1
    columns = unsigned_range((run.first_column, run.end_column))
    row = run.row
    if is_flat_shaded:
        intensity = direct_light(light, transform(normals_to_world, normal_a))
        for column in columns:
            scratch.direct_intensities[column] = intensity
    if not (is_flat_shaded and is_untextured):
        a, b, c = triangle_at(pool, run.triangle)
        a, b, c = transform(mesh_to_eye, a), transform(mesh_to_eye, b), transform(mesh_to_eye, c)
        edge_normals = cross(b, c), cross(c, a), cross(a, b)
        if not is_flat_shaded:
            # Applying this matrix to a pixel's barycentric weights interpolates the three normals.
            world_normals = (
                transform(normals_to_world, normal_a),
                transform(normals_to_world, normal_b),
                transform(normals_to_world, normal_c),
                vectors.ORIGIN,
            )
            for column in columns:
                weights = _barycentric_weights(edge_normals, screen, row, column)
                normal = transform(world_normals, weights)
                normal = vectors.scaled(normal, 1 / (vectors.norm(normal) + 1e-300))
                scratch.direct_intensities[column] = direct_light(light, normal)
        if not is_untextured:
            corner_us, corner_vs = uvs_at(pool, run.triangle)
            for column in columns:
                weights = _barycentric_weights(edge_normals, screen, row, column)
                u, v = _interpolate(corner_us, weights), _interpolate(corner_vs, weights)
                scratch.texel_indices[column] = _texel_index(texture_size, u, v)
    return dot(normal_a, normal_a) * dot(normal_b, normal_b) * dot(normal_c, normal_c) > 0


@scalar
def _interpolate(corner_values: Vec, weights: Vec) -> float:
    """Return a weighted mean of three values, which is exact if the values are all equal."""
    a, b, c = corner_values
    return a + (b - a) * weights[1] + (c - a) * weights[2]


@scalar
def _barycentric_weights(
    edge_normals: tuple[Vec, Vec, Vec], screen: Screen, row: int, column: int
) -> Vec:
    """Return the perspective-correct weights of a triangle's three corners at a pixel.

    `edge_normals` holds, for each corner, the cross product of the other two corners in the eye's
    frame. The dot product of that vector with the pixel's ray is proportional to the weight.
    """
    ray = pixel_ray(screen, row, np.int32(column))  # type: ignore[arg-type]
    a, b, c = dot(edge_normals[0], ray), dot(edge_normals[1], ray), dot(edge_normals[2], ray)
    return vectors.scaled((a, b, c), 1 / (a + b + c))


@scalar
def _round_shape_texels_and_light(
    scratch: RowTexelsAndLight,
    run: PixelRun,
    texture_size: tuple[int, int],
    shapes: ShapeArrays,
    frame_in_eye: Frame,
    screen: Screen,
    buffers: Buffers,
    light: Lighting,
) -> None:
    """Store the direct light and texel of each pixel in a run on a sphere, cylinder or capsule."""
    orientation = vectors.quat_at(shapes.frames, run.shape_index, 3)
    for column in range(run.first_column, run.end_column):
        point = _point_in_shape_frame(run.row, column, frame_in_eye, screen, buffers)
        local_normal = vectors.unit(round_shape_normal(shapes, run.shape_index, point))
        normal = vectors.rotate(orientation, local_normal)
        scratch.direct_intensities[column] = direct_light(light, normal)
        if texture_size[0] * texture_size[1] > 1:
            # PyBullet's renderer wraps a texture round the shape's Y axis.
            x, y, z = vectors.unit(point)
            u, v = math.atan2(x, z) / math.tau + 0.5, y / 2 + 0.5
            scratch.texel_indices[column] = _texel_index(texture_size, u, v)


@scalar
def _normal_matrix(shapes: ShapeArrays, shape_index: int) -> AffineMatrix:
    """Return the matrix that takes a mesh's normals into the world frame.

    As in PyBullet's renderer, the normals are not corrected for the mesh's scale. But if the scale
    mirrors the mesh, the normals are mirrored too.
    """
    x, y, z = vec_at(shapes.sizes, shape_index, 0)
    signs = math.copysign(1.0, x), math.copysign(1.0, y), math.copysign(1.0, z)
    rotation = vectors.ORIGIN, vectors.quat_at(shapes.frames, shape_index, 3)
    return projection.affine_matrix(rotation, signs if x * y * z < 0 else (1.0, 1.0, 1.0))


@scalar
def _texel_index(texture_size: tuple[int, int], u: float, v: float) -> np.int32:
    """Return the flat index of the texel nearest to (u, v). The texture repeats, and v runs up."""
    height, width = float(texture_size[0]), float(texture_size[1])
    column = min(np.floor((u - np.floor(u)) * width), width - 1)
    row = height - 1 - min(np.floor((v - np.floor(v)) * height), height - 1)
    index = row * width + column
    return np.int32(index if index >= 0 else 0.0)  # a NaN fails the comparison, and gets texel 0


@scalar
def write_colors(
    image: Pixels,
    run: PixelRun,
    scratch: RowTexelsAndLight,
    texture_bytes: Bytes,
    color: Vec,
    light: Lighting,
    in_shadow: Bools,
) -> None:
    """Write the final colours of a run of pixels, from their stored texels and direct light."""
    row = np.uint64(run.row)
    columns = unsigned_range((run.first_column, run.end_column))
    # The texels are fetched in a loop of their own, so that their cache misses overlap.
    is_untextured = len(texture_bytes) == 3
    for column in columns:
        first_byte = 0 if is_untextured else 3 * scratch.texel_indices[column]
        for channel in range(3):
            scratch.texels[channel, column] = texture_bytes[np.uint64(first_byte + channel)]
    for column in columns:
        shadow_factor = np.float32(SHADOW_LIGHT_FRACTION if in_shadow[row, column] else 1.0)
        intensity = scratch.direct_intensities[column] * shadow_factor
        image[row, column, 0] = shade_channel(
            light, 0, scratch.texels[0, column], color[0], intensity
        )
        image[row, column, 1] = shade_channel(
            light, 1, scratch.texels[1, column], color[1], intensity
        )
        image[row, column, 2] = shade_channel(
            light, 2, scratch.texels[2, column], color[2], intensity
        )


@scalar
def _point_in_shape_frame(
    row: int, column: int, frame_in_eye: Frame, screen: Screen, buffers: Buffers
) -> Vec:
    """Return the surface point that a pixel shows, in the frame of the shape that it lies on."""
    depth = depth_at(screen, buffers, row, column)
    return vectors.to_local(frame_in_eye, vectors.scaled(pixel_ray(screen, row, column), depth))


@threaded_kernel
def write_normals(
    normals: Floats,
    runs: Table[PixelRun],
    shapes: ShapeArrays,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
) -> None:
    """Write the world-frame unit normal of each pixel in the given pixel runs into `normals`.

    These are the geometric normals of the side that faces the eye, and not the smoothed normals
    that are used for shading.
    """
    for run in runs:
        world_frame = vectors.frame_at(shapes.frames, run.shape_index)
        frame_in_eye = vectors.compose(vectors.inverse_frame(eye), world_frame)
        row_normals = normals[run.row]
        normal = vectors.ORIGIN
        if shapes.mesh_roots[run.shape_index] != NO_MESH:
            scale = vec_at(shapes.sizes, run.shape_index, 0)
            to_eye = projection.affine_matrix(frame_in_eye, scale)
            a, b, c = triangle_at(pool, run.triangle)
            a, b, c = transform(to_eye, a), transform(to_eye, b), transform(to_eye, c)
            normal = vectors.unit(cross(vectors.minus(b, a), vectors.minus(c, a)))
            normal = vectors.rotate(eye[1], vectors.scaled(normal, -np.sign(dot(normal, a))))
        for column in range(run.first_column, run.end_column):
            if shapes.mesh_roots[run.shape_index] == NO_MESH:
                point = _point_in_shape_frame(run.row, column, frame_in_eye, screen, buffers)
                local_normal = vectors.unit(round_shape_normal(shapes, run.shape_index, point))
                normal = vectors.rotate(world_frame[1], local_normal)
            vectors.put_vec(row_normals, column, 0, normal)
