"""Taking a chain's tip to a goal: where to start each descent, and which result to keep."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import chain

import numpy as np

from sightbullet.chain.ik.clearance import Clearance
from sightbullet.chain.ik.solver import Arm, Residuals, joined, moving
from sightbullet.chain.rule import BEND, PITCH, SPACING
from sightbullet.errors import InvalidValueError
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats

_WORTH_A_JUMP = 1e-4  # of the chain's length: a fresh start has to get this much nearer
_RESTARTS = 48


class _Goal:
    """A direction is met by taking the last link's parent to the right place too."""

    def __init__(self, point: Vec, direction: Vec | None, spacings: Floats) -> None:
        targets = (
            [point, vectors.add_scaled(point, direction, -spacings[-1])] if direction else [point]
        )
        self.point, self._targets = point, np.array(targets)
        self._links, self._weights = len(spacings) - np.arange(len(targets)), np.ones(len(targets))

    def wishes(self, frames: Floats) -> Residuals:
        return moving(frames, self._links, self._targets, self._weights)

    def error(self, frames: Floats) -> float:
        return float(np.linalg.norm(frames[self._links, :3] - self._targets))


def reach(
    frames: Floats,
    joints: Floats,
    angles: Floats,
    target: tuple[Vec, Vec | None],
    clearance: Clearance | None,
) -> Floats:
    """New frames, for a point and a direction. It starts afresh only if `angles` lead nowhere."""
    arm, goal = Arm(frames, joints, angles[:, 2].copy()), _Goal(*target, joints[:, SPACING])
    present = angles[:, :2] / np.maximum(joints[:, [BEND, PITCH]], 1e-12)
    starts = _fresh_starts(len(joints))
    if clearance:
        starts = _along_a_route(arm, goal, clearance, starts)

    def wishes(frames: Floats) -> Residuals:
        own = goal.wishes(frames)
        return joined(own, clearance.wishes(frames)) if clearance else own

    best, least, worthwhile = None, math.inf, _WORTH_A_JUMP * arm.length
    nearest_possible = max(math.dist(goal.point, frames[0, :3]) - arm.length, 0.0)
    for start in chain([present], starts):
        postures = sorted(arm.descend(start, wishes), key=lambda one: goal.error(one.frames))
        found = next(
            (one for one in postures if not clearance or clearance.holds(one.frames)), None
        )
        if found and goal.error(found.frames) < least - worthwhile / 2:
            best, least = found.frames, goal.error(found.frames)
        if least <= nearest_possible + worthwhile:
            break
    if best is None:
        raise InvalidValueError(
            "no pose of this chain was found that is clear of the space's obstacles and within its "
            "bounds, so it has not moved. Check where its head is, or give the space a smaller cell"
        )
    return best


def _fresh_starts(links: int) -> Iterator[Floats]:
    """Arcs and spirals to every side, the gentlest first."""
    for index in range(_RESTARTS):
        side = 2.4 * index + (index % 3) * math.pi * np.arange(links) / links
        yield np.stack([np.cos(side), np.sin(side)], axis=1) * (index % 24 + 1) / 24


def _along_a_route(
    arm: Arm, goal: _Goal, clearance: Clearance, starts: Iterator[Floats]
) -> Iterator[Floats]:
    """Each start, drawn toward a route through the free space, most firmly where that is tight."""
    route, tightness = clearance.route(goal.point)
    for index, start in enumerate(starts):
        tilt = 12 * math.sin(2.4 * index)
        places, weights = clearance.guide(route, tightness, tilt)
        links = np.arange(len(places)) + 1

        def wishes(frames: Floats) -> Residuals:
            guided = moving(frames, links, places, weights**2)  # noqa: B023, used before the next
            return joined(goal.wishes(frames), guided)

        yield deque(arm.descend(start, wishes), 1)[0].bends
