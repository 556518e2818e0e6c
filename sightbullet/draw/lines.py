"""Fields, sight lines and joint wedges as coloured lines, for a window or a picture."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sightbullet.engine.building import Color
from sightbullet.engine.gui.debug_items import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Field, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.support.internals import internal

BLUE, RED, DIM = (0.1, 0.35, 1.0), (1.0, 0.1, 0.1), (0.55, 0.45, 0.45)
AMBER, INK, TEAL = (1.0, 0.55, 0.0), (0.15, 0.15, 0.2), (0.0, 0.65, 0.7)
_ARC_STEP = math.radians(10)


def polyline(points: Sequence[Vec], color: Color, width: float = 2) -> list[Line]:
    return [Line(start, end, color, width) for start, end in pairwise(points)]


def field_lines(field: Field, eye: Pose, color: Color = BLUE) -> list[Line]:
    optics = optics_of(field)

    def reach(direction: Vec) -> Vec:
        scale = field.range / (1 if optics.is_flat else math.hypot(*direction))
        return vectors.add_scaled(eye.position, vectors.rotate(eye.orientation, direction), scale)

    if optics.is_frustum:
        sides = optics.right, optics.left, optics.left, optics.right
        corners = [reach((1, y, z)) for y, z in zip(sides, [optics.bottom] * 2 + [optics.top] * 2)]
        edges = [Line(eye.position, corner, color) for corner in corners]
        return edges + polyline([*corners, corners[0]], color)
    half = optics.half_angle
    bearings = np.linspace(-half, half, math.ceil(2 * half / _ARC_STEP) + 1)
    arc = [reach((math.cos(bearing), math.sin(bearing), 0)) for bearing in bearings]
    lines = polyline(arc if half == math.pi else [eye.position, *arc, eye.position], color)
    if abs(eye.forward[2]) > 0.01:  # tilted, the flat sector alone would hide that it is round
        spins, x, r = np.linspace(0, math.tau, 19), math.cos(half), math.sin(half)
        lines += polyline([reach((x, r * math.cos(s), r * math.sin(s))) for s in spins], color, 1)
    return lines


def sight_lines(view: View) -> Iterator[Line]:
    for sighting in view:
        if sighting.visible:
            yield Line(view.eye.position, sighting.position, RED, 3)
        elif sighting.blocked_at:
            yield Line(view.eye.position, sighting.blocked_at, DIM, 2)


def outline_lines(sight: Sight, view: View) -> list[Line]:
    corners = sight.outline(internal(view).source).tolist()
    return polyline([*corners, corners[0]], TEAL, 3)
