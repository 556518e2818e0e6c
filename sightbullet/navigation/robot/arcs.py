"""The arcs that a car drives, and Dubins curves made of them."""

import math
from typing import NamedTuple

from sightbullet.geometry.vectors import Vec
from sightbullet.support.compiled import scalar, subroutine


class LevelPose(NamedTuple):
    position: Vec
    yaw: float  # NaN for a goal that may be faced any way


class Arc(NamedTuple):
    length: float  # level metres, negative in reverse
    curvature: float  # positive with the wheels to the left
    slope: float  # the rise in each level metre


@subroutine
def driven(start: LevelPose, arc: Arc, share: float) -> LevelPose:
    """The place that a share of an arc leads to."""
    length = arc.length * share
    half = arc.curvature * length / 2
    chord = length * math.sin(half) / half if half else length
    (x, y, z), middle = start.position, start.yaw + half
    end = x + chord * math.cos(middle), y + chord * math.sin(middle), z + abs(length) * arc.slope
    return LevelPose(end, middle + half)


@subroutine
def dubins(
    start: LevelPose, goal: LevelPose, first: float, last: float, gear: float
) -> tuple[Arc, Arc, Arc]:
    """A turn, a straight and a turn, all in one gear (1 or -1). The lengths are NaN if it fails.

    `first` and `last` are the turns' radii, positive to the left. With a `last` of 0 the straight
    ends at the goal, whose yaw is not used.
    """
    end_yaw = goal.yaw if last else 0.0
    (x0, y0, z0), (x1, y1, z1) = start.position, goal.position
    # The straight is a tangent of both circles. This is the line between their centres.
    x = x1 - last * math.sin(end_yaw) - x0 + first * math.sin(start.yaw)
    y = y1 + last * math.cos(end_yaw) - y0 - first * math.cos(start.yaw)
    square = x * x + y * y - (last - first) * (last - first)
    straight = gear * math.sqrt(square) if square >= 0 else math.nan
    yaw = math.atan2(y, x) - math.atan2(last - first, straight)
    into = _turn_length(yaw - start.yaw, first, gear)
    out = _turn_length(end_yaw - yaw, last, gear)
    slope = (z1 - z0) / max(abs(into + straight + out), 1e-9 * abs(first))
    closing = Arc(out, 1 / last if last else 0.0, slope)
    return Arc(into, 1 / first, slope), Arc(straight, 0.0, slope), closing


@scalar
def _turn_length(angle: float, radius: float, gear: float) -> float:
    swept = (angle * math.copysign(1.0, radius) * gear) % math.tau
    return gear * abs(radius) * (0.0 if swept > math.tau - 1e-6 else swept)
