"""Picking a heading that a body can turn onto, and turn away from again, without a collision."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.control.chart import Chart
from sightbullet.control.command import Command
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Floats, Vec

STEEPEST = math.radians(40)
CLIMB_SHARE = 0.6  # of the turn rate, for pitching
_TURNS = np.radians([0, 12, -12, 25, -25, 45, -45, 70, -70, 100, -100, 135, -135, 180, -180])
_PITCHES = np.array([-1, -0.5, 0, 0.5, 1]) * STEEPEST
_WIDEST = 5.0  # metres; a body that turns wider than this is planned for as if it did not
_POINTS = 8
_SHARES = (np.arange(_POINTS) + 0.5) / _POINTS


Heading = tuple[float, float]  # yaw and pitch


class Handling(NamedTuple):
    """How a body moves, in metres and seconds."""

    speed: float
    radius: float  # its thickness
    turn_radius: float
    margin: float  # the head keeps this far from obstacles, so that the tail clears them too
    response: float  # it steers so as to be on a heading after going this far


def _safe_turn(
    chart: Chart, handling: Handling, pose: Pose, wanted: Heading, crowd: Floats
) -> Heading:
    yaw, pitch = vectors.yaw_and_pitch(pose.forward)
    radius, margin, response = (
        min(handling.turn_radius, _WIDEST),
        handling.margin,
        handling.response,
    )
    ideal_turn, ideal_pitch = vectors.wrap(wanted[0] - yaw), vectors.clamp(wanted[1], STEEPEST)
    near = crowd[np.abs(crowd - pose.position).max(1) < 2 * radius + 1]
    if (
        not len(near)
        and chart.clearance_at(pose.position) > margin + 2 * radius + 3 * response + 0.3
    ):
        return ideal_turn, 0.0 if chart.is_flat else ideal_pitch - pitch
    turns = np.append(ideal_turn, _TURNS)
    pitches = np.zeros(1) if chart.is_flat else np.append(ideal_pitch, _PITCHES)
    turns, pitches = turns.repeat(len(pitches)), np.tile(pitches, len(turns))

    # Each candidate turns as tightly as it can onto its heading, and runs on a little.
    climbs = pitches - pitch
    lengths = radius * np.maximum(np.abs(turns), np.abs(climbs) / CLIMB_SHARE) + 3 * response
    swept = lengths[:, None] * _SHARES / radius
    yaws = yaw + np.copysign(np.minimum(swept, np.abs(turns)[:, None]), turns[:, None])
    rises = pitch + np.copysign(
        np.minimum(swept * CLIMB_SHARE, np.abs(climbs)[:, None]), climbs[:, None]
    )
    steps = _directions(yaws, rises)
    path = pose.position + steps.cumsum(1) * (lengths / _POINTS)[:, None, None]

    # From its end there must be a way on: a full circle to either side, or a straight run.
    end, left = path[:, -1:], _directions(yaws[:, -1:] + math.pi / 2, np.zeros((1, 1)))
    run = end + steps[:, -1:] * (_SHARES * (2.5 * radius + 0.3))[:, None]
    room = chart.clearance(np.concatenate([path, run, end + radius * left, end - radius * left], 1))
    way_on = np.maximum(room[:, _POINTS:-2].min(1), room[:, -2:].max(1) - radius)
    room = room[:, :_POINTS]

    squeeze = np.maximum(1 - room / margin, 0)
    cost = np.abs(vectors.wrap(turns - ideal_turn)) + np.abs(pitches - ideal_pitch)
    cost += 0.15 * np.abs(turns)  # so that it does not dither between two ways round
    cost += 15 * squeeze.mean(1) + 10 * squeeze.max(1) + 20 * np.maximum(1 - way_on / margin, 0)
    # A dead end is as bad as a collision, and any squeeze is better than either.
    thickness = handling.radius + chart.cell
    cost += 30 * ((room < thickness).mean(1) + (way_on < thickness))
    if len(near):
        offsets = np.concatenate([path, run[:, :4]], 1)[:, :, None] - near
        gaps = np.sqrt((offsets * offsets).dot(np.ones(3)).min((1, 2)))
        cost += 6 * np.maximum(1 - gaps / (2 * handling.radius + 0.25), 0)
    best = cost.argmin()
    return float(turns[best]), float(climbs[best])


def _directions(yaws: Floats, pitches: Floats) -> Floats:
    level, result = np.cos(pitches), np.empty((*yaws.shape, 3))
    result[..., 0], result[..., 1] = np.cos(yaws) * level, np.sin(yaws) * level
    result[..., 2] = np.sin(pitches)
    return result


def steer(
    chart: Chart, handling: Handling, pose: Pose, wanted: Heading, throttle: float, crowd: Floats
) -> Command:
    """Toward the safe heading nearest to the one `wanted`. `crowd` (n, 3) is best avoided."""
    turn, climb = _safe_turn(chart, handling, pose, wanted, crowd)
    gain = min(handling.turn_radius, _WIDEST) / handling.response
    return Command(
        throttle, vectors.clamp(gain * turn, 1.0), vectors.clamp(gain * climb / CLIMB_SHARE, 1.0)
    )


def inside_turn(handling: Handling, pose: Pose, goal: Vec, reach: float) -> bool:
    """Whether turning toward the goal would only circle it."""
    ahead, aside, _ = vectors.rotate(
        vectors.inverse(pose.orientation), vectors.minus(goal, pose.position)
    )
    return math.hypot(ahead, abs(aside) - handling.turn_radius) < handling.turn_radius - reach
