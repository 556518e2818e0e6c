"""Ray-traced shadows from a directional light, with one shadow ray for each pixel.

A directional light has parallel rays, but the packet tracer is fast only for rays that share an
origin. So each tile of pixels is lit from a single point, which is placed so far towards the light
that no shadow's edge moves by as much as a pixel.
"""

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.rays import NO_IGNORED_LINKS, NO_KEY, RAY, Ray, empty_hits, init_ray
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Ints
from sightbullet.support.compiled import threaded_kernel
from sightbullet.support.tables import Table, empty
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.raycast import tracing
from sightbullet.visuals.shapes import ShapeArrays

_TILE_SIDE_PIXELS = 8  # the shadow rays of one square tile of pixels fill one 64-ray packet
# Surface points within this many pixel widths of an anchor point share one light position. That
# position is this many times farther than any occluder, so shadows move by at most a pixel.
_SHARED_RAY_ORIGIN_RADIUS_PIXELS = 16
# A shadow ray stops short by this fraction of its length, so that no surface shadows itself.
_SHADOW_RAY_SHORTENING_FRACTION = 1e-5
_Z_BUFFER_RELATIVE_ERROR = 1e-6  # a bound on the relative error of a stored float32 inverse depth
_RAYS_PER_BATCH = 8192  # a larger batch needs fewer kernel calls, but more memory


def shadow_mask(
    shapes: ShapeArrays, pool: MeshPool, eye: Frame, screen: Screen, buffers: Buffers, to_light: Vec
) -> Bools:
    """Return a mask (height, width) of the pixels on which the shapes cast a shadow.

    `to_light` is the unit vector towards the light, in the world frame.
    """
    is_shadowed = np.zeros(buffers.part.shape, bool)
    if not len(shapes.keys):
        return is_shadowed
    shape_bvh = bvh.build(shapes.aabbs, leaf_size=1)
    scene_box = aabb.of_points(shapes.aabbs.reshape(-1, 3))
    rows_per_batch = _TILE_SIDE_PIXELS * max(
        _RAYS_PER_BATCH // (_TILE_SIDE_PIXELS * screen.width), 1
    )
    rays: Table[Ray] = empty(rows_per_batch * screen.width, RAY)
    pixel_indices = np.empty(len(rays), np.int64)
    for top in range(0, screen.height, rows_per_batch):
        rows = top, min(top + rows_per_batch, screen.height)
        ray_count = _make_shadow_rays(
            rays, pixel_indices, rows, eye, screen, buffers, to_light, scene_box
        )
        hits = empty_hits(ray_count)
        tracing.trace(rays[:ray_count], hits, shapes, pool, shape_bvh, NO_IGNORED_LINKS, False)
        is_shadowed.ravel()[pixel_indices[:ray_count]] = hits["distance"] < np.inf
    return is_shadowed


@threaded_kernel
def _make_shadow_rays(
    rays: Table[Ray],
    pixel_indices: Ints,
    rows: tuple[int, int],
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    to_light: Vec,
    scene_box: aabb.AABB,
) -> int:
    """Make a ray from the light to each surface point that a range of image rows shows.

    The rays are written tile by tile, and the flat index of each ray's pixel goes in
    `pixel_indices`. Return the number of rays.
    """
    ray_count = 0
    inverse_to_light = aabb.reciprocal(to_light)
    for top in range(rows[0], rows[1], _TILE_SIDE_PIXELS):
        for left in range(0, screen.width, _TILE_SIDE_PIXELS):
            # Points within `sharing_radius` of `anchor` are lit from `light_position`. A negative
            # radius makes the tile's first point choose a new anchor and light position.
            anchor = vectors.ORIGIN
            light_position = vectors.ORIGIN
            sharing_radius = -1.0
            for row in range(top, min(top + _TILE_SIDE_PIXELS, rows[1])):
                for column in range(left, min(left + _TILE_SIDE_PIXELS, screen.width)):
                    if buffers.part[row, column] < 0:
                        continue
                    # Move the point towards the eye by the z-buffer's rounding error, so that it
                    # cannot lie beneath its own surface.
                    depth = depth_at(screen, buffers, row, column)
                    depth -= (
                        _Z_BUFFER_RELATIVE_ERROR
                        * depth
                        * depth
                        * buffers.inverse_depth[row, column]
                    )
                    point_in_eye = vectors.scaled(pixel_ray(screen, row, column), depth)
                    point = vectors.to_world(eye, point_in_eye)
                    if not vectors.norm(vectors.minus(point, anchor)) <= sharing_radius:
                        anchor = point
                        sharing_radius = (
                            _SHARED_RAY_ORIGIN_RADIUS_PIXELS * depth * screen.column_step
                        )
                        # No occluder is beyond where the line to the light leaves the scene's box.
                        _, leave = aabb.segment_interval(scene_box, point, inverse_to_light, np.inf)
                        occluder_range = max(leave, 0.0)
                        distance = _SHARED_RAY_ORIGIN_RADIUS_PIXELS * max(
                            occluder_range, sharing_radius
                        )
                        light_position = vectors.add_scaled(point, to_light, distance)
                    pixel_indices[ray_count] = row * screen.width + column
                    ray = rays[ray_count]
                    init_ray(ray, 0, light_position, point, NO_KEY)
                    ray.far *= 1 - _SHADOW_RAY_SHORTENING_FRACTION
                    ray_count += 1
    return ray_count
