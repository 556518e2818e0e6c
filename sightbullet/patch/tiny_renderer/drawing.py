"""The kernel that draws a frame as TinyRenderer does, with the rasteriser of our own cameras."""

import math

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.lighting import Lighting
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Vec, cross, dot, minus
from sightbullet.patch.tiny_renderer import cameras
from sightbullet.patch.tiny_renderer.cameras import EMPTY_DEPTH, FAR, NEAR
from sightbullet.patch.tiny_renderer.pool import TRIANGLES_PER_CLUSTER
from sightbullet.support.arrays import Bools, Bytes, Floats, Int32s, Pixels, Singles
from sightbullet.support.compiled import kernel, scalar, subroutine
from sightbullet.support.tables import QuatField, Table, VecField, dtype_of, load_vec
from sightbullet.visuals.assets.meshes import MeshPool, triangle_at
from sightbullet.visuals.raycast.packets import unsigned_range
from sightbullet.visuals.render import projection, raster, shading
from sightbullet.visuals.render.projection import AffineMatrix, transform
from sightbullet.visuals.render.shading import PIXEL_RUN_DTYPE, PixelRun, RowTexelsAndLight

_MIN_TRIANGLE_AREA = 0.005  # Square pixels. A triangle that is no larger is not drawn.
_SHADOW_BIAS = 0.05  # in clip coordinates, which are about metres
_LINK_BIT_SHIFT = 24  # A segmentation mask with links holds body + ((link + 1) << 24).


class Shape:
    """One visual shape of the scene."""

    body: int
    link: int
    frame_row: int  # the row of the link's frame, among the frames of all the scene's links
    position: VecField  # relative to the link
    orientation: QuatField
    scale: VecField  # A negative scale turns the mesh inside out, as in PyBullet.
    first_cluster: int  # where the shape's mesh is in the pool
    cluster_count: int
    color: VecField
    first_texel_byte: int  # where the shape's texture is in the pool
    texture_height: int
    texture_width: int
    is_visible: bool  # A shape whose alpha is 0 is not drawn, but does cast a shadow.
    is_two_sided: bool


SHAPE_DTYPE = dtype_of(Shape)


@kernel
def draw_frame(
    rgba: Pixels,
    depths: Singles,
    ids: Int32s,
    shapes: Table[Shape],
    frames: Floats,
    pool: MeshPool,
    texels: Bytes,
    view: AffineMatrix,
    lens: Floats,
    light: Lighting,
    light_distance: float,
    has_shadows: bool,
    has_links: bool,
) -> None:
    """Fill the three images of `getCameraImage`. `frames` holds each shape's pose in the world."""
    height, width = ids.shape
    near, far = lens[NEAR], lens[FAR]
    # Subtracting an offset from 1 / depth keeps float32 precise when both planes are far away.
    screen = cameras.clip_space_screen(width, height, near, far, 1 / (far + (far - near)))
    world_to_eye = cameras.world_to_eye(view, lens)
    # Until the last step, `depths` holds inverse depths, and `ids` holds indices into `shapes`.
    buffers = Buffers(depths, ids, np.empty((height, width), np.int32))
    is_kept = np.empty(TRIANGLES_PER_CLUSTER, np.int32)
    _rasterize(shapes, frames, pool, world_to_eye, screen, screen, False, buffers, is_kept)

    # PyBullet has no view for a light that is at the origin, or straight above or below it. It then
    # draws no shadows.
    is_light_degenerate = light_distance == 0 or light.direction[0] == light.direction[1] == 0
    in_shadow = np.zeros((height, width), np.bool_)
    if has_shadows and not is_light_degenerate:
        world_to_light = cameras.world_to_eye(
            cameras.light_view(light.direction, light_distance), lens
        )
        unused_ids = np.empty((height, width), np.int32)
        shadow_map = Buffers(
            np.empty((height, width), np.float32), unused_ids, np.empty((height, width), np.int32)
        )
        map_screen = cameras.clip_space_screen(width, height, near, far, 0.0)
        unbounded_screen = cameras.clip_space_screen(width, height, near, math.inf, 0.0)
        _rasterize(
            shapes,
            frames,
            pool,
            world_to_light,
            map_screen,
            unbounded_screen,
            True,
            shadow_map,
            is_kept,
        )
        eye_to_light = projection.compose(world_to_light, projection.inverse(world_to_eye))
        _find_shadows(in_shadow, buffers, screen, eye_to_light, shadow_map.inverse_depth)

    rgba.fill(255)
    scratch = RowTexelsAndLight(
        np.empty(width, np.int32), np.empty((3, width), np.uint8), np.empty(width, np.float32)
    )
    runs = np.empty(1, PIXEL_RUN_DTYPE)
    _shade(
        rgba,
        shapes,
        frames,
        pool,
        texels,
        world_to_eye,
        screen,
        buffers,
        light,
        in_shadow,
        scratch,
        runs[0],
    )
    _convert_to_depths_and_ids(buffers, screen, shapes, lens[EMPTY_DEPTH], has_links)


@scalar
def _mesh_to_eye(
    shape: Shape, frames: Floats, index: int, world_to_eye: AffineMatrix
) -> AffineMatrix:
    mesh_to_world = projection.affine_matrix(vectors.frame_at(frames, index), load_vec(shape.scale))
    return projection.compose(world_to_eye, mesh_to_world)


@subroutine
def _rasterize(
    shapes: Table[Shape],
    frames: Floats,
    pool: MeshPool,
    world_to_eye: AffineMatrix,
    screen: Screen,
    straddling_screen: Screen,
    is_shadow_map: bool,
    buffers: Buffers,
    is_kept: Int32s,
) -> None:
    """Empty the buffers, and draw the shapes into them. A shadow map shows both sides of a face.

    `straddling_screen` is used for a triangle that reaches behind the eye. In a shadow map,
    PyBullet does not cut such a triangle off at the far plane.
    """
    for row in range(screen.height):
        for column in unsigned_range((0, screen.width)):
            buffers.inverse_depth[row, column] = 0
            buffers.part[row, column] = -1
    is_mirrored = projection.determinant(world_to_eye) < 0
    min_double_area = 2 * _MIN_TRIANGLE_AREA * screen.column_step * screen.row_step
    # Where two triangles are equally near, PyBullet shows the later one and our rasteriser the
    # earlier one. So the triangles are drawn in reverse order.
    for index in range(len(shapes) - 1, -1, -1):
        shape = shapes[index]
        if not (shape.is_visible or is_shadow_map):
            continue
        mesh_to_eye = _mesh_to_eye(shape, frames, index, world_to_eye)
        is_two_sided = shape.is_two_sided or is_shadow_map
        front_winding = 0.0 if is_two_sided else -1.0 if is_mirrored else 1.0
        last_cluster = shape.first_cluster + shape.cluster_count - 1
        for cluster in range(last_cluster, shape.first_cluster - 1, -1):
            box = aabb.box_at(pool.aabbs, cluster)
            box_in_eye = projection.transform_box(mesh_to_eye, box)
            if projection.contains_no_pixels(
                projection.box_pixel_bounds(box_in_eye, straddling_screen)
            ):
                continue
            first, count = pool.spans[cluster, bvh.FIRST], pool.spans[cluster, bvh.COUNT]
            projection.cull_triangles(
                pool.corners,
                (first, first + count),
                box,
                mesh_to_eye,
                front_winding,
                screen,
                is_kept,
            )
            for triangle in range(first + count - 1, first - 1, -1):
                if not is_kept[triangle - first]:
                    continue
                a, b, c = triangle_at(pool, triangle)
                a, b, c = (
                    transform(mesh_to_eye, a),
                    transform(mesh_to_eye, b),
                    transform(mesh_to_eye, c),
                )
                if is_mirrored:
                    b, c = c, b
                is_straddling = min(a[0], min(b[0], c[0])) < 0
                if is_straddling or _double_area_on_screen(a, b, c) > min_double_area:
                    chosen_screen = straddling_screen if is_straddling else screen
                    raster.draw_triangle(
                        a, b, c, is_two_sided, (index, triangle), chosen_screen, buffers
                    )


@scalar
def _double_area_on_screen(a: Vec, b: Vec, c: Vec) -> float:
    """Return twice a triangle's area in normalised device coordinates."""
    return abs(dot(a, cross(minus(b, a), minus(c, a))) / (a[0] * b[0] * c[0]))


@subroutine
def _find_shadows(
    in_shadow: Bools,
    buffers: Buffers,
    screen: Screen,
    eye_to_light: AffineMatrix,
    shadow_inverse_depths: Singles,
) -> None:
    """Look each pixel's surface point up in the shadow map, which is the same size as the image.

    A point outside the map uses the nearest texel on its edge. PyBullet compares the blocker's
    clip z with the mean of the point's clip z and w. That mean can exceed the point's own z, so a
    surface can shadow itself.
    """
    near, far = screen.optics.near, screen.optics.far
    # A point's clip coordinate z is `z_per_depth * depth + z_offset`.
    z_per_depth = (far + near) / (far - near)
    z_offset = -2 * far * near / (far - near)
    last_column, last_row = screen.width - 1.0, screen.height - 1.0
    for row in range(screen.height):
        for column in unsigned_range((0, screen.width)):
            ray = pixel_ray(screen, row, np.int32(column))  # type: ignore[arg-type]
            point = vectors.scaled(ray, depth_at(screen, buffers, row, column))
            depth, left, up = transform(eye_to_light, point)
            inverse_depth = 1 / depth
            map_column = (1 - left * inverse_depth) * (screen.width / 2)
            map_row_upward = (1 + up * inverse_depth) * (screen.height / 2)
            map_column = min(map_column if map_column > 0 else 0.0, last_column)
            map_row_upward = min(map_row_upward if map_row_upward > 0 else 0.0, last_row)
            blocker_inverse_depth = shadow_inverse_depths[
                np.uint32(screen.height - 1 - np.int32(map_row_upward)), np.uint32(map_column)
            ]
            blocker_z = z_per_depth / blocker_inverse_depth + z_offset  # inf for an empty texel
            point_z = z_per_depth * depth + z_offset
            in_shadow[row, column] = blocker_z <= (point_z + depth) / 2 - _SHADOW_BIAS


@subroutine
def _shade(
    image: Pixels,
    shapes: Table[Shape],
    frames: Floats,
    pool: MeshPool,
    texels: Bytes,
    world_to_eye: AffineMatrix,
    screen: Screen,
    buffers: Buffers,
    light: Lighting,
    in_shadow: Bools,
    scratch: RowTexelsAndLight,
    run: PixelRun,
) -> None:
    """Colour the pixels of a white RGBA image that show a shape, one run of pixels at a time."""
    width = screen.width
    run.shape_index = -1
    mesh_to_eye = normals_to_world = world_to_eye  # These first values only set the types.
    for row in range(screen.height):
        parts, triangles = buffers.part[row], buffers.triangle[row]
        end = 0
        while end < width:
            first = end
            index, triangle = parts[first], triangles[first]
            end += 1
            while end < width and parts[end] == index and (index < 0 or triangles[end] == triangle):
                end += 1
            if index < 0:
                continue
            shape = shapes[index]
            if index != run.shape_index:
                mesh_to_eye = _mesh_to_eye(shape, frames, index, world_to_eye)
                rotation = vectors.ORIGIN, vectors.quat_at(frames, index, 3)
                normals_to_world = projection.affine_matrix(rotation, (1.0, 1.0, 1.0))
            run.row, run.first_column, run.end_column = row, first, end
            run.shape_index, run.triangle = index, triangle
            texture_size = shape.texture_height, shape.texture_width
            has_normals = shading.triangle_texels_and_light(
                scratch, run, texture_size, pool, mesh_to_eye, normals_to_world, screen, light
            )
            color = load_vec(shape.color) if has_normals else shading.BLACK
            end_byte = shape.first_texel_byte + 3 * shape.texture_height * shape.texture_width
            texture = texels[shape.first_texel_byte : end_byte]
            shading.write_colors(image, run, scratch, texture, color, light, in_shadow)


@subroutine
def _convert_to_depths_and_ids(
    buffers: Buffers, screen: Screen, shapes: Table[Shape], empty_depth: float, has_links: bool
) -> None:
    """Turn the inverse depths into OpenGL's z-buffer and the shape indices into ids, in place."""
    near, far = screen.optics.near, screen.optics.far
    # The z-buffer is 0 at the near plane and 1 at the far one, and linear in the inverse depth.
    slope = -near * far / (far - near)
    intercept = far / (far - near) + slope * screen.inverse_depth_offset
    for row in range(screen.height):
        depths, parts = buffers.inverse_depth[row], buffers.part[row]
        for column in unsigned_range((0, screen.width)):
            z = intercept + slope * depths[column]
            depths[column] = z if parts[column] >= 0 else empty_depth
        for column in unsigned_range((0, screen.width)):
            if parts[column] >= 0:
                shape = shapes[parts[column]]
                link_bits = (shape.link + 1) << _LINK_BIT_SHIFT if has_links else 0
                parts[column] = shape.body + link_bits
