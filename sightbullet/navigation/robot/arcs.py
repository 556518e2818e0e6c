"""The circular arcs that a car-like robot drives, and Dubins curves made of such arcs."""

import math
from typing import NamedTuple

from sightbullet.geometry.vectors import Vec
from sightbullet.support.compiled import scalar, subroutine

# Radians. A turn this close to a full circle is a zero turn plus rounding error.
_FULL_TURN_TOLERANCE = 1e-6


class LevelPose(NamedTuple):
    """A position and a yaw, with no pitch or roll."""

    position: Vec
    yaw: float  # Radians. NaN marks a goal at which any heading is accepted.


class Arc(NamedTuple):
    """A piece of path with constant curvature and slope. Zero curvature gives a straight line."""

    length: float  # Horizontal length in metres, negative when driven in reverse.
    curvature: float  # 1 / turning radius, positive when steering to the left.
    slope: float  # Height gained per horizontal metre.


@subroutine
def pose_along(start: LevelPose, arc: Arc, fraction: float) -> LevelPose:
    """Return the pose reached by driving a `fraction` (0 to 1) of an arc from `start`."""
    length = arc.length * fraction
    half_turn = arc.curvature * length / 2
    chord = length * math.sin(half_turn) / half_turn if half_turn else length
    chord_yaw = start.yaw + half_turn
    x, y, z = start.position
    end = (
        x + chord * math.cos(chord_yaw),
        y + chord * math.sin(chord_yaw),
        z + abs(length) * arc.slope,
    )
    return LevelPose(end, chord_yaw + half_turn)


@subroutine
def dubins_curve(
    start: LevelPose, goal: LevelPose, first_radius: float, last_radius: float, gear: float
) -> tuple[Arc, Arc, Arc]:
    """Return the three arcs (turn, straight, turn) of a Dubins curve from `start` to `goal`.

    The turning radii are signed: positive for a left turn. If `last_radius` is 0, there is no last
    turn, and the goal's yaw is ignored. `gear` is 1 to drive the whole curve forward, or -1 to
    drive it in reverse. If no such curve exists, the arcs' lengths are NaN.
    """
    end_yaw = goal.yaw if last_radius else 0.0
    x0, y0, z0 = start.position
    x1, y1, z1 = goal.position
    # The straight part is tangent to both turning circles. (dx, dy) joins the circles' centres.
    dx = x1 - last_radius * math.sin(end_yaw) - x0 + first_radius * math.sin(start.yaw)
    dy = y1 + last_radius * math.cos(end_yaw) - y0 - first_radius * math.cos(start.yaw)
    radius_change = last_radius - first_radius
    straight_squared = dx * dx + dy * dy - radius_change * radius_change
    straight_length = gear * math.sqrt(straight_squared) if straight_squared >= 0 else math.nan
    straight_yaw = math.atan2(dy, dx) - math.atan2(radius_change, straight_length)
    first_length = _turn_length(straight_yaw - start.yaw, first_radius, gear)
    last_length = _turn_length(end_yaw - straight_yaw, last_radius, gear)
    total_length = abs(first_length + straight_length + last_length)
    slope = (z1 - z0) / max(total_length, 1e-9 * abs(first_radius))
    return (
        Arc(first_length, 1 / first_radius, slope),
        Arc(straight_length, 0.0, slope),
        Arc(last_length, 1 / last_radius if last_radius else 0.0, slope),
    )


@scalar
def _turn_length(yaw_change: float, radius: float, gear: float) -> float:
    """Return the signed arc length that changes the yaw by `yaw_change`, modulo a full turn."""
    angle = (yaw_change * math.copysign(1.0, radius) * gear) % math.tau
    if angle > math.tau - _FULL_TURN_TOLERANCE:
        angle = 0.0
    return gear * abs(radius) * angle
