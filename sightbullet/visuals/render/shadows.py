"""Which pixels are in shadow, by a ray for each.

The tracer is fast only for rays that share an origin. So each tile of pixels is lit from one point,
far enough toward the light that no shadow's edge moves by a pixel.
"""

import numpy as np

from sightbullet.geometry import aabb, bvh, vectors
from sightbullet.geometry.rays import NO_KEY, NONE_IGNORED, RAY, Ray, empty_hits, init_ray
from sightbullet.geometry.screen import Buffers, Screen, depth_at, pixel_ray
from sightbullet.geometry.vectors import Frame, Vec
from sightbullet.support.arrays import Bools, Ints
from sightbullet.support.compiled import kernel
from sightbullet.support.tables import Table, empty
from sightbullet.visuals.assets.meshes import MeshPool
from sightbullet.visuals.raycast import tracing
from sightbullet.visuals.shapes import Shapes

_TILE = 8  # pixels a side
_SPREAD = 16  # pixels' widths from the first point of a tile, within which the rest share its light
_PRECISION = 1e-5  # of a ray's length; it stops this short, so that no surface shadows itself
_RAYS_AT_ONCE = 8192


def in_shadow(
    shapes: Shapes, pool: MeshPool, eye: Frame, screen: Screen, buffers: Buffers, toward: Vec
) -> Bools:
    """(height, width), for a light along the unit vector `toward`."""
    found = np.zeros(buffers.part.shape, bool)
    if not len(shapes.keys):
        return found
    tree = bvh.build(shapes.aabbs, leaf_size=1)
    bounds = aabb.of_points(shapes.aabbs.reshape(-1, 3))
    band = _TILE * max(_RAYS_AT_ONCE // (_TILE * screen.width), 1)
    rays: Table[Ray] = empty(band * screen.width, RAY)
    pixels = np.empty(len(rays), np.int64)
    for top in range(0, screen.height, band):
        rows = top, min(top + band, screen.height)
        count = _aim(rays, pixels, rows, eye, screen, buffers, toward, bounds)
        hits = empty_hits(count)
        tracing.trace(rays[:count], hits, shapes, pool, tree, NONE_IGNORED, False)
        found.ravel()[pixels[:count]] = hits["distance"] < np.inf
    return found


@kernel
def _aim(
    rays: Table[Ray],
    pixels: Ints,
    rows: tuple[int, int],
    eye: Frame,
    screen: Screen,
    buffers: Buffers,
    toward: Vec,
    bounds: aabb.AABB,
) -> int:
    """A ray from the light to each pixel of some rows that shows anything. Returns how many."""
    count, inverse = 0, aabb.reciprocal(toward)
    for top in range(rows[0], rows[1], _TILE):
        for left in range(0, screen.width, _TILE):
            anchor, source, reach = vectors.ORIGIN, vectors.ORIGIN, -1.0
            for row in range(top, min(top + _TILE, rows[1])):
                for column in range(left, min(left + _TILE, screen.width)):
                    if buffers.part[row, column] < 0:
                        continue
                    depth = depth_at(screen, buffers, row, column)
                    depth -= 1e-6 * depth * depth * buffers.inverse_depth[row, column]  # its error
                    point = vectors.to_world(
                        eye, vectors.scaled(pixel_ray(screen, row, column), depth)
                    )
                    if not vectors.norm(vectors.minus(point, anchor)) <= reach:
                        # Whatever shades it is within this distance, toward the light.
                        clear = max(aabb.segment_interval(bounds, point, inverse, np.inf)[1], 0.0)
                        anchor, reach = point, _SPREAD * depth * screen.column_step
                        source = vectors.add_scaled(point, toward, _SPREAD * max(clear, reach))
                    ray, pixels[count] = rays[count], row * screen.width + column
                    init_ray(ray, 0, source, point, NO_KEY)
                    ray.far *= 1 - _PRECISION
                    count += 1
    return count
