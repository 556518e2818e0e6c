"""Picking a heading that a body can turn onto, and turn away from again, without a collision."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec, along, clamp, minus, norm, vec_at
from sightbullet.navigation.command import Command
from sightbullet.navigation.distance_field import DistanceField, clearance
from sightbullet.navigation.handling import CLIMB_SHARE, STEEPEST, Handling

_TURNS = np.radians([0, 12, -12, 25, -25, 45, -45, 70, -70, 100, -100, 135, -135, 180, -180])
_PITCHES = np.array([-1, -0.5, 0, 0.5, 1]) * STEEPEST
_TIGHTEST, _WIDEST = 0.01, 5.0  # metres: the turn radii that are planned for
_POINTS = 8  # along each candidate

Heading = tuple[float, float]  # yaw and pitch


class _Body(NamedTuple):
    position: Vec
    yaw: float
    pitch: float
    radius: float
    turn_radius: float
    margin: float
    response: float


def steer(
    field: DistanceField,
    handling: Handling,
    pose: Pose,
    wanted: Heading,
    throttle: float,
    crowd: Floats,
) -> Command:
    """Toward the safe heading nearest to the one `wanted`. `crowd` (n, 3) is best avoided."""
    turn_radius = min(max(handling.turn_radius, _TIGHTEST), _WIDEST)
    sizes = handling.radius, turn_radius, handling.margin, handling.response
    body = _Body(pose.position, *vectors.yaw_and_pitch(pose.forward), *sizes)
    turn, climb = _best_turn(field, body, wanted, crowd)
    if not handling.turn_radius:  # it turns first, and drives as it comes round
        turn_radius, throttle = handling.radius, throttle * max(math.cos(min(2 * abs(turn), 2)), 0)
    gain = turn_radius / handling.response
    return Command(float(throttle), clamp(gain * turn, 1.0), clamp(gain * climb / CLIMB_SHARE, 1.0))


@kernel
def _best_turn(field: DistanceField, body: _Body, wanted: Heading, crowd: Floats) -> Heading:
    """The changes in yaw and in pitch."""
    ideal_turn = vectors.wrap(wanted[0] - body.yaw)
    ideal_pitch = 0.0 if field.is_level else clamp(wanted[1], STEEPEST)
    near, count = np.empty((len(crowd), 3)), 0
    for row in range(len(crowd)):
        if norm(minus(vec_at(crowd, row, 0), body.position)) < 2.4 * body.turn_radius + 1.2:
            vectors.put_vec(near, count, 0, vec_at(crowd, row, 0))
            count += 1
    best, least = (ideal_turn, ideal_pitch - body.pitch), math.inf
    for turn_index in range(-1, len(_TURNS)):
        turn = _TURNS[turn_index] if turn_index >= 0 else ideal_turn
        for pitch_index in range(-1, 0 if field.is_level else len(_PITCHES)):
            pitch = _PITCHES[pitch_index] if pitch_index >= 0 else ideal_pitch
            cost = abs(vectors.wrap(turn - ideal_turn)) + abs(pitch - ideal_pitch)
            cost += 0.15 * abs(turn)  # so that it does not dither between two ways round
            if cost < least:
                cost += _danger(field, body, turn, pitch - body.pitch, near[:count])
            if cost < least:
                best, least = (turn, pitch - body.pitch), cost
    return best


@scalar
def _danger(field: DistanceField, body: _Body, turn: float, climb: float, crowd: Floats) -> float:
    """Of turning as tightly as it can onto a heading, and running on a little."""
    length = body.turn_radius * max(abs(turn), abs(climb) / CLIMB_SHARE) + 3 * body.response
    thickness, point, direction, yaw = body.radius + field.cell, body.position, body.position, 0.0
    danger, tightest, gap = 0.0, 0.0, math.inf
    for step in range(_POINTS):
        swept = length * (step + 0.5) / _POINTS / body.turn_radius
        yaw, pitch = body.yaw + clamp(turn, swept), body.pitch + clamp(climb, swept * CLIMB_SHARE)
        direction = vectors.forward(vectors.heading(yaw, pitch))
        point = along(point, direction, length / _POINTS)
        room, gap = clearance(field, point), min(gap, _gap(point, crowd))
        squeeze = max(1 - room / body.margin, 0.0)
        danger += (15 * squeeze + 30 * (room < thickness)) / _POINTS
        tightest = max(tightest, squeeze)
    # From there it needs a way on: a straight run, or a full circle to either side.
    way_on = math.inf
    for step in range(_POINTS):
        ahead = along(point, direction, (step + 0.5) / _POINTS * (2.5 * body.turn_radius + 0.3))
        way_on = min(way_on, clearance(field, ahead))
        gap = min(gap, _gap(ahead, crowd)) if step < _POINTS // 2 else gap
    for side in (-body.turn_radius, body.turn_radius):
        middle = along(point, (-math.sin(yaw), math.cos(yaw), 0.0), side)
        way_on = max(way_on, clearance(field, middle) - body.turn_radius)
    # A dead end is as bad as a collision, and any squeeze is better than either.
    danger += 10 * tightest + 20 * max(1 - way_on / body.margin, 0.0) + 30 * (way_on < thickness)
    return danger + 6 * max(1 - gap / (2 * body.radius + 0.25), 0.0)


@scalar
def _gap(point: Vec, crowd: Floats) -> float:
    gap = math.inf
    for row in range(len(crowd)):
        gap = min(gap, norm(minus(vec_at(crowd, row, 0), point)))
    return gap


def is_inside_turn(handling: Handling, pose: Pose, goal: Vec, reach: float) -> bool:
    """Whether turning toward the goal would only circle it."""
    ahead, aside, _ = vectors.to_local((pose.position, pose.orientation), goal)
    return math.hypot(ahead, abs(aside) - handling.turn_radius) < handling.turn_radius - reach
