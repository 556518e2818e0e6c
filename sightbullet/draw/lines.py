"""Fields, sight lines and joint wedges as coloured lines, for a window or a picture."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sightbullet.engine.building import Color
from sightbullet.engine.window import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Field, Frustum
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Vec
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View
from sightbullet.simulation.animals import Creature
from sightbullet.simulation.simulation import Simulation

BLUE, RED, DIM = (0.1, 0.35, 1.0), (1.0, 0.1, 0.1), (0.55, 0.45, 0.45)
AMBER, INK, TEAL = (1.0, 0.55, 0.0), (0.15, 0.15, 0.2), (0.0, 0.65, 0.7)
_ARC_STEP = math.radians(10)


def polyline(points: Sequence[Vec], color: Color, width: float = 2) -> list[Line]:
    return [Line(start, end, color, width) for start, end in pairwise(points)]


def field_lines(field: Field, eye: Pose) -> list[Line]:
    def reach(direction: Vec) -> Vec:
        scale = field.range / math.hypot(*direction)
        return vectors.along(eye.position, vectors.rotate(eye.orientation, direction), scale)

    if isinstance(field, Frustum):
        right, left, low, high = field._window()
        corners = [
            reach((1, y, z)) for y, z in ((right, low), (left, low), (left, high), (right, high))
        ]
        edges = [Line(eye.position, corner, BLUE) for corner in corners]
        return edges + polyline([*corners, corners[0]], BLUE)
    half = field._widest()
    bearings = np.linspace(-half, half, math.ceil(2 * half / _ARC_STEP) + 1)
    arc = [reach((math.cos(bearing), math.sin(bearing), 0)) for bearing in bearings]
    lines = polyline(arc if field.fov_deg == 360 else [eye.position, *arc, eye.position], BLUE)
    if abs(eye.forward[2]) > 0.01:  # tilted, the flat sector alone would hide that it is round
        spins, x, r = np.linspace(0, math.tau, 19), math.cos(half), math.sin(half)
        lines += polyline([reach((x, r * math.cos(s), r * math.sin(s))) for s in spins], BLUE, 1)
    return lines


def sight_lines(view: View) -> Iterator[Line]:
    for sighting in view:
        if sighting.visible:
            yield Line(view.eye.position, sighting.position, RED, 3)
        elif sighting.blocked_at:
            yield Line(view.eye.position, sighting.blocked_at, DIM, 2)


def outline_lines(sight: Sight, view: View) -> list[Line]:
    corners = sight.outline(view._source).tolist()
    return polyline([*corners, corners[0]], TEAL, 3)


def wedge_lines(creature: Creature) -> Iterator[Line]:
    """Above each joint, the two edges of where its link may lie. Amber at the limit."""
    spine, limits = creature._spec.chain, np.radians(creature._mover.chain.max_bend_deg)
    places = (creature.positions + np.array([0, 0, 1.05 * spine.radius])).tolist()
    bends = np.hypot(*creature._mover.joint_angles().T)
    ahead = creature.view.eye.forward
    for (parent, child), limit, bend in zip(pairwise(places), limits, bends):
        frame = vectors.heading(*vectors.yaw_and_pitch(ahead))
        for side in (-1, 1):
            edge = vectors.rotate(frame, (-math.cos(limit), side * math.sin(limit), 0))
            color = AMBER if bend > limit - 0.005 else INK
            yield Line(
                parent,
                vectors.along(parent, edge, 0.8 * spine.spacing),
                color,
                1 + 1.5 * (color is AMBER),
            )
        ahead = vectors.minus(parent, child)


def scene_lines(sim: Simulation, wedges: bool) -> list[Line]:
    lines = []
    for creature in sim.creatures:
        lines += field_lines(creature.sight.field, creature.view.eye)
        lines += sight_lines(creature.view)
        lines += wedge_lines(creature) if wedges else ()
    return lines
