"""Fills a z-buffer by tracing each pixel's own ray, for a lens that bends straight lines."""

import math

import numpy as np

from sightbullet.geometry import bvh, vectors
from sightbullet.geometry.bvh import BVH
from sightbullet.geometry.rays import NO_IGNORED_LINKS, NO_KEY, RAY, IgnoredLinks, Ray
from sightbullet.geometry.screen import Buffers, Screen, pixel_ray
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Ints
from sightbullet.support.compiled import scalar, threaded_kernel
from sightbullet.support.tables import Table, store_vec, zeros
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.raycast import tracing
from sightbullet.visuals.raycast.packets import RAY_END_ROW, RAYS_PER_PACKET
from sightbullet.visuals.shapes import NO_MESH, ShapeArrays

# The rays of one square tile of pixels fill one packet.
_TILE_SIDE_PIXELS = math.isqrt(RAYS_PER_PACKET)


def draw(
    shapes: ShapeArrays,
    pool: MeshPool,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    first_part: int,
) -> None:
    """Trace shapes into the z-buffer. The pixels of shape i get the id `first_part + i`."""
    if not len(shapes.keys):
        return
    rays: Table[Ray] = zeros(RAYS_PER_PACKET, RAY)
    rays["origin"] = eye[0]
    rays["body"], rays["link"] = NO_KEY
    shape_bvh = bvh.build(shapes.aabbs, leaf_size=1)
    state = tracing.new_packet_arrays()
    _trace_tiles(
        state, rays, shapes, pool, shape_bvh, NO_IGNORED_LINKS, eye, screen, buffers, first_part
    )


@threaded_kernel
def _trace_tiles(
    state: tracing.RayPacketArrays,
    rays: Table[Ray],
    shapes: ShapeArrays,
    pool: MeshPool,
    shape_bvh: BVH,
    ignored: IgnoredLinks,
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    first_part: int,
) -> None:
    """Trace the image one tile at a time, reusing the table `rays` for each tile's packet."""
    pixels = np.empty((RAYS_PER_PACKET, 2), np.int64)
    for top in range(0, screen.height, _TILE_SIDE_PIXELS):
        for left in range(0, screen.width, _TILE_SIDE_PIXELS):
            ray_count = _aim_tile_rays(rays, pixels, top, left, eye, screen)
            if not ray_count:
                continue
            tracing.trace_packet(
                state, rays[:ray_count], 0, shapes, pool, shape_bvh, ignored, on_target=False
            )
            for slot in range(ray_count):
                row, column = pixels[slot, 0], pixels[slot, 1]
                shape_index = state.hit_shapes[slot]
                inverse_distance = 1 / state.packet[RAY_END_ROW, slot]
                if shape_index >= 0 and inverse_distance > buffers.inverse_depth[row, column]:
                    is_mesh = shapes.mesh_roots[shape_index] != NO_MESH
                    buffers.inverse_depth[row, column] = inverse_distance
                    buffers.part[row, column] = first_part + shape_index
                    buffers.triangle[row, column] = state.hit_triangles[slot] if is_mesh else 0


@scalar
def _aim_tile_rays(
    rays: Table[Ray], pixels: Ints, top: int, left: int, eye: Frame, screen: Screen
) -> int:
    """Fill `rays`, and `pixels` with each ray's (row, column), for one tile. Return the ray count.

    A pixel outside the lens's valid field gets no ray.
    """
    forward_axis, left_axis, up_axis = vectors.axes(eye[1])
    optics = screen.optics
    ray_count = 0
    for row in range(top, min(top + _TILE_SIDE_PIXELS, screen.height)):
        for column in range(left, min(left + _TILE_SIDE_PIXELS, screen.width)):
            x, y, z = pixel_ray(screen, row, column)
            if np.isnan(x):
                continue
            ray = rays[ray_count]
            direction = vectors.add_scaled(vectors.scaled(forward_axis, x), left_axis, y)
            store_vec(ray.direction, vectors.add_scaled(direction, up_axis, z))
            # Flat near and far planes are farther away along the rays that lie off the axis.
            scale = 1 / x if optics.is_flat else 1.0
            ray.near = optics.near * scale
            ray.far = optics.far * scale
            pixels[ray_count, 0] = row
            pixels[ray_count, 1] = column
            ray_count += 1
    return ray_count
