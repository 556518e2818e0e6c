"""Colliders as a geometry for sensors: casting rays at them, and drawing them."""

from itertools import chain
from typing import Any

import numpy as np

from sightbullet.colliders.drawing import ColliderDrawing
from sightbullet.colliders.table import ColliderTable
from sightbullet.colliders.tracing import ColliderTracer
from sightbullet.engine import bodies
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, empty_hits, rays_from_frame
from sightbullet.geometry.screen import Buffers, Screen, pixel_rays
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Floats, Ints, float_array
from sightbullet.support.tables import Table

_RAYS_PER_BATCH = 8192  # limits the memory that one cast uses
_RGBA_FIELD = 7  # the position of the colour in a row of `getVisualShapeData`
_WHITE = 1, 1, 1


class Colliders(ColliderTable):
    """The links' collision shapes, which sensors can cast rays at and draw.

    This `world.geometry.Geometry` queries PyBullet, so it is valid only until the world moves.
    """

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        """Record each ray's first hit on a collider, unless `hits` already has a nearer one."""
        if not len(self.keys):
            return
        tracer = ColliderTracer(self, ignored, on_target)
        for first in range(0, len(rays), _RAYS_PER_BATCH):
            batch = slice(first, first + _RAYS_PER_BATCH)
            tracer.first_hits(rays[batch], hits[batch])

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> ColliderDrawing:
        """Draw the colliders into a camera's buffers, by casting one ray per pixel.

        Occluded hits are kept for silhouettes, as they cannot be found once the world has moved.
        """
        tracer = ColliderTracer(self, ignored, on_target=False)
        keys = self.keys.clip(min=-1)  # a hit reports WHOLE_BODY as link -1
        z_buffer = buffers.inverse_depth.ravel()
        part_buffer = buffers.part.ravel()
        pixel_count = len(part_buffer)
        all_hits = []
        normals = np.empty((pixel_count, 3))
        for first in range(0, pixel_count, _RAYS_PER_BATCH):
            pixels = np.arange(first, min(first + _RAYS_PER_BATCH, pixel_count))
            directions = pixel_rays(screen, pixels)
            has_ray = ~np.isnan(directions[:, 0])
            pixels = pixels[has_ray]
            rays, distance_per_depth = _rays_in_world(eye, screen, directions[has_ray])
            hits = empty_hits(len(pixels))
            segments = tracer.all_hits(rays, hits)
            all_hits.append(np.stack([pixels[segments["ray"]], segments["row"]]))
            normals[pixels] = hits["normal"]

            with np.errstate(divide="ignore"):  # an eye inside a collider sees it at depth 0
                inverse_depths = distance_per_depth / hits["distance"] - screen.inverse_depth_offset
            passes_depth_test = inverse_depths > z_buffer[pixels]
            hit_keys = np.column_stack([hits["body"], hits["link"]])
            is_nearest_hit = (keys[segments["row"]] == hit_keys[segments["ray"]]).all(1)
            drawn = segments.compress(is_nearest_hit & passes_depth_test[segments["ray"]])
            z_buffer[pixels[drawn["ray"]]] = inverse_depths[drawn["ray"]]
            part_buffer[pixels[drawn["ray"]]] = first_part + drawn["row"]
        colors = _link_colors(self.client.id, keys)
        return ColliderDrawing(keys, colors, np.hstack(all_hits), normals, buffers.part, first_part)


def _rays_in_world(eye: Frame, screen: Screen, directions: Floats) -> tuple[Table[Ray], Floats]:
    """Return a ray along each of some pixels' `directions` (n, 3), and each direction's length."""
    lengths = np.linalg.norm(directions, axis=1)
    unit_directions = directions / lengths[:, None]
    optics = screen.optics
    # Flat near and far planes are farther away along the rays that lie off the axis.
    scale = 1 / unit_directions[:, 0] if optics.is_flat else 1.0
    return rays_from_frame(eye, unit_directions, optics.near * scale, optics.far * scale), lengths


def _link_colors(client_id: int, keys: Ints) -> Floats:
    """Return the RGB colour (n, 3) of each link's first visual shape, or white if it has none."""
    body_ids = set(keys[:, 0].tolist())
    color_by_link: dict[tuple[int, int], Any] = {}
    for shape in chain.from_iterable(bodies.visual_shape_rows_per_body(client_id, body_ids)):
        body, link = shape[:2]
        color_by_link.setdefault((body, link), shape[_RGBA_FIELD][:3])
    colors = (color_by_link.get((body, link), _WHITE) for body, link in keys.tolist())
    return float_array(colors, 3).clip(0, 1)
