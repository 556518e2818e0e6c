"""Colliders as a geometry that rays are cast at. They are good only until the world moves."""

from itertools import chain
from typing import Any, cast

import numpy as np

from sightbullet.colliders.drawing import ColliderDrawing
from sightbullet.colliders.table import ColliderTable
from sightbullet.colliders.tracing import Tracer
from sightbullet.engine import bodies
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, empty_hits, rays_from
from sightbullet.geometry.screen import Buffers, Screen, pixel_ray
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Floats, Ints, float_array
from sightbullet.support.tables import Table

_RAYS_AT_ONCE = 8192  # bounds the memory of their segments


class Colliders(ColliderTable):
    """A `world.geometry.Geometry`, with a row for each link."""

    def cast(
        self, rays: Table[Ray], hits: Table[Hit], ignored: IgnoredLinks, on_target: bool
    ) -> None:
        tracer = Tracer(self, ignored, on_target)
        for first in range(0, len(rays) if len(self.keys) else 0, _RAYS_AT_ONCE):
            some = slice(first, first + _RAYS_AT_ONCE)
            tracer.first_hits(rays[some], hits[some])

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen, buffers: Buffers, first_part: int
    ) -> ColliderDrawing:
        """By a ray for each pixel. Hidden hits are kept, since they cannot be found later."""
        tracer, optics = Tracer(self, ignored, on_target=False), screen.optics
        inverses, parts = buffers.inverse_depth.ravel(), buffers.part.ravel()
        met, normals = [], np.empty((len(parts), 3))
        for first in range(0, len(parts), _RAYS_AT_ONCE):
            pixels = np.arange(first, min(first + _RAYS_AT_ONCE, len(parts)))
            rows, columns = cast(Any, divmod(pixels, screen.width))
            ahead = np.stack(np.broadcast_arrays(*pixel_ray(screen, rows, columns)))
            lengths = np.linalg.norm(ahead, axis=0)
            stretch = lengths if optics.is_flat else 1.0
            limits = optics.near * stretch, optics.far * stretch
            rays, hits = (
                rays_from(eye, (ahead / lengths).T.copy(), *limits),
                empty_hits(len(pixels)),
            )
            segments = tracer.all_hits(rays, hits)
            met.append(np.stack([segments["ray"] + first, segments["row"]]))

            with np.errstate(divide="ignore"):  # an eye inside a solid has a depth of 0
                inverse = lengths / hits["distance"] - screen.inverse_depth_offset
            normals[pixels] = hits["normal"]
            struck = np.column_stack([hits["body"], hits["link"]])
            is_winner = (self.keys[segments["row"]].clip(min=-1) == struck[segments["ray"]]).all(1)
            drawn = segments.compress(is_winner & (inverse > inverses[pixels])[segments["ray"]])
            inverses[first + drawn["ray"]] = inverse[drawn["ray"]]
            parts[first + drawn["ray"]] = first_part + drawn["row"]
        keys = self.keys.clip(min=-1)
        colors = _colors(self.client.id, keys)
        return ColliderDrawing(keys, colors, np.hstack(met), normals, buffers.part, first_part)


def _colors(client: int, keys: Ints) -> Floats:
    """(n, 3): that of each link's first visual shape, or white."""
    rows = chain.from_iterable(bodies.many_visual_rows(client, set(keys[:, 0].tolist())))
    known = {row[:2]: row[7][:3] for row in reversed([*rows])}
    return float_array(
        (known.get((body, link), (1, 1, 1)) for body, link in keys.tolist()), 3
    ).clip(0, 1)
