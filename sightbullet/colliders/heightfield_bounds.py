"""The true bounds of heightfields. `replaceHeightfieldIndex` leaves the engine the old ones."""

import numpy as np

from sightbullet.engine import bodies, rays
from sightbullet.engine.client import Client
from sightbullet.geometry import aabb, vectors
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import kernel

_FEW, _MANY = 3, 96  # rays a side: to notice a change, and then to measure it
_REACH = 1000  # metres above and below
_SMALLEST = 0.2  # metres across; nothing smaller is looked at


def widen_aabbs(client: Client, ids: list[int], aabbs: Floats) -> None:
    """Grows those of the heightfields among some bodies with no links, to hold all of them."""
    rows = _flat_or_long(aabbs)
    if not len(rows):
        return
    # A body that was no heightfield is taken to be none while it has the same id and AABB.
    suspects = dict(zip(map(bytes, np.column_stack([np.take(ids, rows), aabbs[rows]])), rows))
    for key in suspects.keys() - client.not_terrain:
        row = suspects[key]
        if bodies.is_heightfield(client.id, ids[row]):
            aabbs[row] = _true_aabb(client, ids[row], aabbs[row])
            del suspects[key]
    client.not_terrain = {*suspects}


def _true_aabb(client: Client, body: int, reported: Floats) -> Floats:
    sign = reported.tobytes() + _surface(client.id, body, reported, _FEW).tobytes()
    known = client.terrain_bounds.get(body)
    if not known or known[0] != sign:
        points = np.vstack([_surface(client.id, body, reported, _MANY), reported.reshape(2, 3)])
        low, high = points.min(0), points.max(0)
        excess = np.maximum(reported[:3] - low, high - reported[3:]) > 1e-4
        room = excess * (high - low) / 4  # for a peak that lies between the rays
        known = client.terrain_bounds[body] = sign, np.concatenate([low - room, high + room])
    return known[1]


def _surface(client: int, body: int, reported: Floats, side: int) -> Floats:
    """(n, 3): where a grid of rays along its own Z meets it."""
    x, y, up = np.array(vectors.axes(bodies.base_pose(client, body)[1]))
    center, half = (reported[:3] + reported[3:]) / 2, (reported[3:] - reported[:3]) / 2
    across, along = (np.mgrid[:side, :side].reshape(2, -1, 1) + 0.47) * 2 / side - 1
    middles = center + across * x * (np.abs(x) @ half) + along * y * (np.abs(y) @ half)
    starts, ends = middles + _REACH * up, middles - _REACH * up
    found, number = [np.empty((0, 3))], 0
    while len(starts):  # every hit is listed, since other bodies may stand on it
        hits = rays.cast(client, starts, ends, number)
        is_own, shares = hits["body"] == body, hits["fraction"][:, None]
        found.append((starts + (ends - starts) * shares)[is_own])
        goes_on = ~is_own & (hits["fraction"] < 1)
        starts, ends, number = starts[goes_on], ends[goes_on], number + 1
    return np.vstack(found)


@kernel
def _flat_or_long(aabbs: Floats) -> Ints:
    """The rows that could be heightfields. Balls are left out, since they are many and move."""
    rows, count = np.empty(len(aabbs), np.int64), 0
    for row in range(len(aabbs)):
        x, y, z = aabb.half_extents(aabb.at(aabbs, row))
        rows[count], longest = row, max(x, max(y, z))
        count += _SMALLEST / 2 < longest < aabb.UNBOUNDED and longest - min(x, min(y, z)) > 1e-6
    return rows[:count]
