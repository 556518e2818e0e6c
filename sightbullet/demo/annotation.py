"""What is drawn over a simulation: the floor that each creature sees, tinted, and lines."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.hunter import Hunter
from sightbullet.creature.creature import Creature
from sightbullet.draw import lines
from sightbullet.engine.building import Color
from sightbullet.engine.gui.debug_items import Line
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import bearing_span, optics_of
from sightbullet.geometry.pose import Pose
from sightbullet.sight.fans import Fan
from sightbullet.simulation.simulation import Simulation
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

TINTS = {"patrol": (0.35, 0.62, 1.0), "chase": (1.0, 0.42, 0.33), "search": (1.0, 0.8, 0.1)}
_CONES = {"patrol": lines.BLUE, "chase": (0.85, 0.15, 0.1), "search": (0.85, 0.6, 0.0)}
_BELIEF = np.array([0.5, 0.3, 0.75], np.float32)
_STRENGTH = 0.5
_RAYS_IN_ALL, _LEAST_RAYS = 300, 40
_FINE = 512  # points a side, between which a belief is interpolated
_EDGE_HEIGHT = 0.03  # metres, so that the edges lie on the tint
_AT_LIMIT = math.radians(1)


class Patch(NamedTuple):
    """What one eye sees of its level plane: how far it sees at each bearing."""

    eye: Pose
    span: tuple[float, float]
    bearings: Floats
    distances: Floats
    color: Color


class Annotation(NamedTuple):
    patches: list[Patch]
    lines: list[Line]
    belief: Floats | None = None  # (y, x) over the arena, from 0 to 1


def annotate(sim: Simulation, wedges: bool = False, belief: bool = False) -> Annotation:
    """From a scan of its own, so that all of it is as of this step.

    `wedges` and `belief` add the first creature's.
    """
    found, rays = Annotation([], []), max(_RAYS_IN_ALL // len(sim.creatures), _LEAST_RAYS)
    for sight in dict.fromkeys(creature.sight for creature in sim.creatures):
        group = [creature for creature in sim.creatures if creature.sight is sight]
        eyes = [creature.eye for creature in group]
        fans = internal(sight).fan_many(eyes, rays)
        for creature, view, fan in zip(group, sight.scan_many(eyes), fans):
            if internal(sim).specs[creature].swims:
                found.lines.extend(
                    lines.field_lines(sight.field, view.eye, _CONES[_mood(creature)])
                )
            else:
                found.patches.append(_patch(creature, view.eye, fan))
                found.lines.extend(
                    _edges(found.patches[-1]) if len(internal(sim).floors) == 1 else ()
                )
            found.lines.extend(lines.sight_lines(view))
            found.lines.extend(joint_lines(creature, wedges and creature is sim.creatures[0]))
    if belief and isinstance(hunter := sim.creatures[0].controller, Hunter):
        grid = hunter.belief
        chances = grid.reshape(-1, *grid.shape[-2:]).sum(0)
        return found._replace(belief=np.sqrt(chances / chances.max()))
    return found


def _mood(creature: Creature) -> str:
    return "patrol" if creature.command or creature.state not in TINTS else creature.state


def _patch(creature: Creature, eye: Pose, fan: Fan) -> Patch:
    color = TINTS[_mood(creature)]
    return Patch(
        eye, bearing_span(optics_of(creature.sight.field)), fan.bearings, fan.distances, color
    )


def _edges(patch: Patch) -> list[Line]:
    start = *patch.eye.position[:2], _EDGE_HEIGHT
    aims = (vectors.forward(vectors.heading(patch.eye.yaw + bearing)) for bearing in patch.span)
    ends = (
        vectors.add_scaled(start, aim, far)
        for aim, far in zip(aims, patch.distances[[0, -1]].tolist())
    )
    return [Line(start, end, lines.BLUE, 3) for end in ends]


def tint(
    colors: Floats, x: Floats, y: Floats, size: tuple[float, float], annotation: Annotation
) -> None:
    """Tints `colors` (n, 3), which are those of a floor of that `size` at `x` and `y` (n,)."""
    if annotation.belief is not None:
        shares = _smoothly(annotation.belief, x / size[0] + 0.5, y / size[1] + 0.5)
        colors += _STRENGTH * shares[:, None] * (_BELIEF - colors)
    for eye, (right, left), bearings, distances, color in annotation.patches:
        (across, up), far = (x - eye.position[0], y - eye.position[1]), distances.max()
        (near,) = ((np.abs(across) < far) & (np.abs(up) < far)).nonzero()
        across, up = across[near], up[near]
        bearing = (np.arctan2(up, across) - eye.yaw + math.pi) % math.tau - math.pi
        is_seen = np.hypot(across, up) < np.interp(bearing, bearings, distances)
        seen = near[is_seen & (right < bearing) & (bearing < left)]
        colors[seen] += _STRENGTH * (color - colors[seen])


def _smoothly(grid: Floats, across: Floats, up: Floats) -> Floats:
    """A grid's values at shares of its width and its height."""
    from PIL import Image

    fine = np.asarray(
        Image.fromarray(grid.astype(np.float32)).resize((_FINE, _FINE), Image.Resampling.BILINEAR)
    )
    rows, columns = ((share * _FINE).astype(np.int32).clip(0, _FINE - 1) for share in (up, across))
    values: Floats = fine[rows, columns]
    return values


def joint_lines(creature: Creature, wedges: bool) -> Iterator[Line]:
    """An amber bar across each joint that is at its limit.

    `wedges` adds, at every joint, the sector in which its link may lie.
    """
    radius = creature.handling.radius
    places = (creature.positions + np.array([0, 0, 1.05 * radius])).tolist()
    limits, bends = np.radians(creature.max_bend_deg), np.hypot(*creature.joint_angles.T)
    ahead = creature.pose.forward
    for (parent, child), limit, bend in zip(pairwise(places), limits, bends):
        orientation = vectors.heading(*vectors.yaw_and_pitch(ahead))
        if bend > limit - _AT_LIMIT:
            across = vectors.rotate(orientation, (0, 1.1 * radius, 0))
            yield Line(vectors.minus(parent, across), vectors.plus(parent, across), lines.AMBER, 6)
        if wedges:
            ways = (vectors.forward(vectors.heading(side * limit)) for side in (-1, 0, 1))
            length = 0.85 * math.dist(parent, child)
            rim = [
                vectors.add_scaled(parent, vectors.rotate(orientation, way), -length)
                for way in ways
            ]
            yield from lines.polyline([parent, *rim, parent], lines.INK, 2)
        ahead = vectors.minus(parent, child)
