"""Turns fields of view and sight results into coloured 3D lines, for a window or a picture."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sightbullet.engine.building import RGB
from sightbullet.engine.gui.debug_items import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Field, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.support.internals import internal

BLUE = 0.1, 0.35, 1.0
RED = 1.0, 0.1, 0.1
GRAY = 0.55, 0.45, 0.45
AMBER = 1.0, 0.55, 0.0
NEAR_BLACK = 0.15, 0.15, 0.2
TEAL = 0.0, 0.65, 0.7

_MAX_ARC_SEGMENT_ANGLE = math.radians(10)  # A smaller angle is smoother but needs more lines.
_CONE_RIM_SEGMENT_COUNT = 18  # The rim is the circle at the far end of a cone of view.
_MIN_EYE_PITCH_SINE_TO_DRAW_CONE_RIM = 0.01


def polyline(points: Sequence[Vec], color: RGB, width: float = 2) -> list[Line]:
    """Return the lines that join consecutive points. `width` is in pixels."""
    return [Line(start, end, color, width) for start, end in pairwise(points)]


def field_lines(field: Field, eye: Pose, color: RGB = BLUE) -> list[Line]:
    """Return a wireframe of a field of view: a pyramid for a frustum, or a sector for a cone."""
    optics = optics_of(field)

    def point_at_max_range(direction: Vec) -> Vec:
        """Return the world point where the field of view ends along an eye-frame direction."""
        scale = field.range / (1 if optics.is_flat else math.hypot(*direction))
        return vectors.add_scaled(eye.position, vectors.rotate(eye.orientation, direction), scale)

    if optics.is_frustum:
        corners = [
            point_at_max_range((1, optics.right, optics.bottom)),
            point_at_max_range((1, optics.left, optics.bottom)),
            point_at_max_range((1, optics.left, optics.top)),
            point_at_max_range((1, optics.right, optics.top)),
        ]
        edges = [Line(eye.position, corner, color) for corner in corners]
        return edges + polyline([*corners, corners[0]], color)

    half_angle = optics.half_angle
    bearings = np.linspace(
        -half_angle, half_angle, math.ceil(2 * half_angle / _MAX_ARC_SEGMENT_ANGLE) + 1
    )
    arc = [point_at_max_range((math.cos(bearing), math.sin(bearing), 0)) for bearing in bearings]
    is_full_circle = half_angle == math.pi
    lines = polyline(arc if is_full_circle else [eye.position, *arc, eye.position], color)
    if abs(eye.forward[2]) > _MIN_EYE_PITCH_SINE_TO_DRAW_CONE_RIM:
        # For a tilted eye, also draw the cone's circular rim. A sector alone would look flat.
        rim_x = math.cos(half_angle)
        rim_radius = math.sin(half_angle)
        rim = [
            point_at_max_range((rim_x, rim_radius * math.cos(angle), rim_radius * math.sin(angle)))
            for angle in np.linspace(0, math.tau, _CONE_RIM_SEGMENT_COUNT + 1)
        ]
        lines += polyline(rim, color, width=1)
    return lines


def sight_lines(view: View) -> Iterator[Line]:
    """Yield a red line to each visible target, and a grey line to each occluding obstacle."""
    for sighting in view:
        if sighting.visible:
            yield Line(view.eye.position, sighting.position, RED, width=3)
        elif sighting.blocked_at:
            yield Line(view.eye.position, sighting.blocked_at, GRAY, width=2)


def outline_lines(sight: Sight, view: View) -> list[Line]:
    """Return the edges of the visibility polygon (`Sight.outline`) for the eye of a view."""
    corners = sight.outline(internal(view).given_eye).tolist()
    return polyline([*corners, corners[0]], TEAL, width=3)
