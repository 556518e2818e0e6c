"""Asking the engine's own renderer which of some readings of a body is the true one.

This is slow, and is kept for the few bodies whose rows leave a doubt.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sightbullet.engine import rendering
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.fields import Frustum, projection_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.screen import blank, screen_for
from sightbullet.support.arrays import Bools, Floats
from sightbullet.visuals.assets import meshes
from sightbullet.visuals.geometry import Visuals
from sightbullet.visuals.readback.appearance import Appearance
from sightbullet.visuals.readback.layout import lay_out
from sightbullet.visuals.render import raster

_SIDE = 192  # pixels
_DISTANCE = 8  # radii of the sphere that is in view
_WAY = vectors.unit((0.46, 0.59, -0.66))  # along no face of an upright box
_SURROUNDINGS = 3  # times its own size, in which a part that we have misplaced would show


class _Shot(NamedTuple):
    depth: Floats  # the renderer's
    is_own: Bools
    expected: list[Floats]  # our depth, for each reading
    radius: float


def likeliest(client: Client, body: int, readings: list[Appearance]) -> int:
    """Which reading differs from the renderer in the fewest pixels. The first wins a tie."""
    errors = np.zeros(len(readings))
    for depth, is_own, expected, radius in _shots(client, body, readings, 1):
        for index, ours in enumerate(expected):
            is_nearer, is_farther = depth < ours - radius / 1000, depth > ours + radius / 1000
            errors[index] += np.count_nonzero(is_farther | (is_nearer & is_own))
    return int(errors.argmin())


def confirms(client: Client, body: int, reading: Appearance) -> bool:
    """To about a pixel. The renderer's round shapes are coarse, so it may draw less than we do."""
    excess = missing = total = np.int64(0)
    for depth, is_own, (ours,), radius in _shots(client, body, [reading], _SURROUNDINGS):
        around = sliding_window_view(np.pad(ours, 1, "edge"), (3, 3))
        slack = 0.0015 + radius / _SIDE
        excess += np.count_nonzero(is_own & (depth < around.min((2, 3)) - slack))
        missing += np.count_nonzero(depth > around.max((2, 3)) + 4 * slack)
        total += np.count_nonzero(ours < np.inf)
    return bool(excess <= total / 200 and missing <= total / 3)


def posed(client: Client, body: int, reading: Appearance) -> Visuals:
    used = {shape.mesh: None for shape in reading.shapes if shape.mesh}
    return lay_out({body: reading}, *meshes.pooled([*used])).posed_now(client)


def _shots(client: Client, body: int, readings: list[Appearance], zoom: float) -> Iterator[_Shot]:
    """From two opposite sides, so that every face is toward one of them."""
    drawn = [posed(client, body, reading) for reading in readings]
    box = aabb.of_points(np.vstack([one.aabbs for one in drawn]).reshape(-1, 3))
    center, radius = aabb.center(box), zoom * max(math.dist(*box) / 2, 0.001)
    opening, distance = math.degrees(2 * math.asin(1 / _DISTANCE)), _DISTANCE * radius
    field = Frustum(opening, opening, distance + radius, distance - radius, flat=True)
    screen = screen_for(field, _SIDE, _SIDE)
    for side in (-distance, distance):
        eye, expected = Pose.look_at(vectors.add_scaled(center, _WAY, side), center), []
        buffer, ids = rendering.render(client.id, eye.view_matrix, projection_of(field), _SIDE)
        depth = field.range * field.near / (field.range - 2 * radius * buffer)
        for one in drawn:
            buffers = blank(screen)
            raster.draw(one.shapes, one.pool, (eye.position, eye.orientation), screen, buffers, 0)
            with np.errstate(divide="ignore"):
                expected.append(1 / buffers.inverse_depth.astype(np.float64))
        yield _Shot(np.where(ids < 0, np.inf, depth), ids == body, expected, radius)
