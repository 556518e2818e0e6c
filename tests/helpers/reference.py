"""The rules written as plainly as possible, sharing no code with the package."""

import math
from itertools import pairwise

import numpy as np
import pybullet as p

from tests.helpers.shapes import matrix

EDGE = 0.005


def analytic_sighting(eye, fov_deg, reach, target, obstacles):
    """(reason, blocker) by geometry alone, or None within 5 mm of any edge.

    `target` is a Shape, and `obstacles` maps body ids to Shapes.
    """
    origin = np.array(eye.position)
    beyond = target.signed_distance(origin)[0] - reach
    if abs(beyond) < EDGE:
        return None
    if beyond > 0:
        return "out_of_range", None
    offset = target.position - origin
    length = np.linalg.norm(offset)
    if fov_deg < 360:
        angle = math.acos(np.clip(matrix(eye.orientation)[:, 0] @ offset / length, -1, 1))
        outside = (angle - math.radians(fov_deg) / 2) * length
        if abs(outside) < EDGE:
            return None
        if outside > 0:
            return "outside_cone", None
    line = origin + np.linspace(0, 1, int(length / 0.002) + 2)[:, None] * offset

    def entry(shape):
        """The steps at which the line comes within 5 mm, and is 5 mm inside."""
        depth = shape.signed_distance(line)
        return [np.argmax([*(depth < limit), True]) for limit in (EDGE, -EDGE)]

    entries = {body: entry(shape) for body, shape in obstacles.items()}
    if sum(first == 0 for first, _ in entries.values()) > 1:
        return None
    for body, (first, surely) in entries.items():
        if first == 0:
            return ("blocked", body) if surely == 0 else None
    entries[None] = entry(target)
    nearest, *others = sorted(entries, key=entries.get)
    if any(entries[other][0] <= entries[nearest][1] for other in others):
        return None
    return ("visible", None) if nearest is None else ("blocked", nearest)


def engine_sighting(client, eye, fov_deg, reach, target, radius, obstacles):
    """(reason, blocker) for a ball, by one full-length ray with no culling."""
    offset = np.subtract(p.getBasePositionAndOrientation(target, client)[0], eye.position)
    length = np.linalg.norm(offset)
    if length - radius > reach:
        return "out_of_range", None
    cosine = matrix(eye.orientation)[:, 0] @ offset / length
    if fov_deg < 360 and cosine <= math.cos(math.radians(fov_deg) / 2):
        return "outside_cone", None
    hits, end = [], eye.position + offset
    while True:
        hit = p.rayTest(eye.position, end, reportHitNumber=len(hits), physicsClientId=client)[0]
        if hit[0] < 0:
            break
        hits.append((hit[2] * length, hit[0]))
    before = [(at, body) for at, body in hits if body in obstacles and at < length - radius]
    return ("blocked", min(before)[1]) if before else ("visible", None)


def planar_follow(links, head, spacing, limit):
    """One classic pass in the plane. Each link, and the head, is (x, y, yaw)."""
    moved = [head]
    for x, y, _ in links[1:]:
        px, py, yaw = moved[-1]
        bend = math.remainder(math.atan2(py - y, px - x) - yaw, math.tau)
        yaw += max(-limit, min(limit, bend))
        moved.append((px - spacing * math.cos(yaw), py - spacing * math.sin(yaw), yaw))
    return moved


def spatial_follow(positions, head, orientation, spacing, limit):
    """One short trailing step in 3D, in plain floats. Returns the new positions."""
    moved = [head]
    px, py, pz = head
    x, y, z, w = orientation
    for (ox, oy, oz), (cx, cy, cz) in pairwise(positions):
        ux, uy, uz, dx, dy, dz = ox - cx, oy - cy, oz - cz, px - ox, py - oy, pz - oz
        s = math.sqrt(dx * dx + dy * dy + dz * dz) / spacing + 1e-12
        lean = (ux * dx + uy * dy + uz * dz) / (spacing * spacing * s)
        k = (math.sinh(s) + lean * (math.cosh(s) - 1)) / s
        a, b, c = ux + k * dx, uy + k * dy, uz + k * dz
        tx, ty, tz = 2 * (z * b - y * c), 2 * (x * c - z * a), 2 * (y * a - x * b)
        a, b, c = (
            a + w * tx - y * tz + z * ty,
            b + w * ty - z * tx + x * tz,
            c + w * tz - x * ty + y * tx,
        )
        side = math.hypot(b, c) + 1e-300
        half = min(math.atan2(side, a), limit) / 2
        sine, sw = math.sin(half) / side, math.cos(half)
        sy, sz = -c * sine, b * sine
        x, y, z, w = (
            x * sw + y * sz - z * sy,
            w * sy - x * sz + y * sw,
            w * sz + x * sy + z * sw,
            w * sw - y * sy - z * sz,
        )
        px -= spacing * (1 - 2 * (y * y + z * z))
        py -= spacing * 2 * (x * y + z * w)
        pz -= spacing * 2 * (x * z - y * w)
        moved.append((px, py, pz))
    return moved
