"""Measuring the true AABB of a heightfield with rays.

After a program replaces a heightfield's data with `replaceHeightfieldIndex`, PyBullet goes on
reporting the old AABB.
"""

import numpy as np

from sightbullet.engine import bodies, rays
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

# At every query, a square grid with this many rays a side checks whether a heightfield changed.
_CHANGE_CHECK_RAYS_PER_SIDE = 3
# After a heightfield has changed, a square grid with this many rays a side measures its AABB.
_AABB_MEASURING_RAYS_PER_SIDE = 96
# Where each ray lies within its square of the grid, as a fraction of the side: just off centre.
_RAY_OFFSET_IN_GRID_CELLS = 0.47
# Metres. Rays run from this far above the heightfield's centre to this far below it.
_RAY_HALF_LENGTH = 1000
# Metres. A body whose AABB is no longer than this is assumed not to be a heightfield.
_MIN_HEIGHTFIELD_SIZE = 0.2
# Metres. An AABB whose half extents agree to within this is a cube.
_CUBIC_AABB_TOLERANCE = 1e-6
# Metres. The reported AABB counts as too small if the surface sticks out by more than this.
_MAX_SURFACE_OVERSHOOT_OF_AABB = 1e-4
# An AABB that was too small is padded by this fraction of its size, to cover peaks between rays.
_AABB_PADDING_FRACTION = 0.25


def widen_heightfield_aabbs(client: Client, ids: list[int], aabbs: Floats) -> None:
    """Enlarge the AABB of each heightfield, in place, so that it encloses the current surface.

    `ids` lists bodies that have only a base link, and `aabbs` (n, 6) has a row for each.
    """
    rows = _possible_heightfield_rows(aabbs)
    if not len(rows):
        return
    # A body that is not a heightfield is not checked again while it keeps the same id and AABB.
    row_by_fingerprint = {(ids[row], aabbs[row].tobytes()): row for row in rows.tolist()}
    for fingerprint in row_by_fingerprint.keys() - client.known_non_heightfields:
        row = row_by_fingerprint[fingerprint]
        if bodies.is_heightfield(client.id, ids[row]):
            aabbs[row] = _true_aabb(client, ids[row], aabbs[row])
            del row_by_fingerprint[fingerprint]
    client.known_non_heightfields = set(row_by_fingerprint)


def is_heightfield(client: Client, body: int, box: Floats) -> bool:
    """Return whether a body with this AABB (6,) is a heightfield, asking PyBullet if need be."""
    is_ruled_out = (body, box.tobytes()) in client.known_non_heightfields
    return not is_ruled_out and bodies.is_heightfield(client.id, body)


def _true_aabb(client: Client, body: int, reported_aabb: Floats) -> Floats:
    """Return a heightfield's measured AABB (6,), cached until a few test rays show a change."""
    coarse_points = _sample_surface(client.id, body, reported_aabb, _CHANGE_CHECK_RAYS_PER_SIDE)
    fingerprint = reported_aabb.tobytes() + coarse_points.tobytes()
    if body in client.heightfield_aabbs:
        cached_fingerprint, cached_aabb = client.heightfield_aabbs[body]
        if cached_fingerprint == fingerprint:
            return cached_aabb

    fine_points = _sample_surface(client.id, body, reported_aabb, _AABB_MEASURING_RAYS_PER_SIDE)
    points = np.vstack([fine_points, reported_aabb.reshape(2, 3)])
    low, high = points.min(0), points.max(0)
    overhang = np.maximum(reported_aabb[:3] - low, high - reported_aabb[3:])
    padding = np.where(
        overhang > _MAX_SURFACE_OVERSHOOT_OF_AABB, (high - low) * _AABB_PADDING_FRACTION, 0.0
    )
    measured_aabb: Floats = np.concatenate([low - padding, high + padding])
    client.heightfield_aabbs[body] = fingerprint, measured_aabb
    return measured_aabb


def _sample_surface(client_id: int, body: int, box: Floats, rays_per_side: int) -> Floats:
    """Return the points (n, 3) where a square grid of rays hits a heightfield.

    The rays point down the heightfield's local Z axis, and the grid covers the AABB `box` (6,).
    """
    _, orientation = bodies.base_pose(client_id, body)
    x_axis, y_axis, z_axis = np.array(vectors.axes(orientation))
    center = (box[:3] + box[3:]) / 2
    half = (box[3:] - box[:3]) / 2
    indices = np.mgrid[:rays_per_side, :rays_per_side].reshape(2, -1, 1)
    u, v = (indices + _RAY_OFFSET_IN_GRID_CELLS) * 2 / rays_per_side - 1  # from -1 to 1
    midpoints = center + u * x_axis * (np.abs(x_axis) @ half) + v * y_axis * (np.abs(y_axis) @ half)
    starts = midpoints + _RAY_HALF_LENGTH * z_axis
    ends = midpoints - _RAY_HALF_LENGTH * z_axis

    # Other bodies may stand on the heightfield, so go through each ray's hits until it is found.
    points = [np.empty((0, 3))]
    hit_number = 0
    while len(starts):
        hits = rays.cast(client_id, starts, ends, hit_number)
        is_on_heightfield = hits["body"] == body
        points.append((starts + (ends - starts) * hits["fraction"][:, None])[is_on_heightfield])
        hit_other_body = ~is_on_heightfield & (hits["fraction"] < 1)
        starts, ends = starts[hit_other_body], ends[hit_other_body]
        hit_number += 1
    return np.vstack(points)


@kernel
def _possible_heightfield_rows(aabbs: Floats) -> Ints:
    """Return the rows whose AABB could be a heightfield's: not small, not infinite, not a cube.

    Leaving out cubes skips spheres, which tend to be many and moving, and so costly to recheck.
    """
    rows = np.empty(len(aabbs), np.int64)
    count = 0
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.box_at(aabbs, row))
        longest = max(x, max(y, z))
        shortest = min(x, min(y, z))
        is_cube = longest - shortest <= _CUBIC_AABB_TOLERANCE
        if _MIN_HEIGHTFIELD_SIZE / 2 < longest < aabb.UNBOUNDED_SIZE and not is_cube:
            rows[count] = row
            count += 1
    return rows[:count]
