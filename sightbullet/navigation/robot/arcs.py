"""Arcs, which are motions at a constant velocity, and the curves to a goal that are made of them.

`pose_along` is the one integrator: planning, following and prediction all move a robot with it.
"""

import math
from typing import NamedTuple

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.support.compiled import scalar, subroutine

# Radians. A turn this close to a full circle is a zero turn plus rounding error.
_FULL_TURN_TOLERANCE = 1e-6


class LevelPose(NamedTuple):
    """A position and a yaw, with no pitch or roll."""

    position: Vec
    yaw: float  # Radians. NaN marks a goal at which any heading is accepted.


class Twist(NamedTuple):
    """A velocity in the robot's frame, in m/s and rad/s. An `Arc` is a twist times a duration."""

    forward: float  # Negative in reverse.
    left: float
    up: float
    turn: float  # Positive to the left.


Arc = Twist  # The same four components in metres and radians: a line, a circle, a helix or a spin.
ZERO_TWIST = Twist(0.0, 0.0, 0.0, 0.0)


@scalar
def scaled_twist(twist: Twist, factor: float) -> Twist:
    """Multiply each component by `factor`."""
    forward, left, up, turn = twist
    return Twist(forward * factor, left * factor, up * factor, turn * factor)


@scalar
def blended_twist(start: Twist, end: Twist, fraction: float) -> Twist:
    """Interpolate linearly from one twist to another."""
    return Twist(
        start.forward + (end.forward - start.forward) * fraction,
        start.left + (end.left - start.left) * fraction,
        start.up + (end.up - start.up) * fraction,
        start.turn + (end.turn - start.turn) * fraction,
    )


@scalar
def magnitude(twist: Twist, radius: float) -> float:
    """Return a twist's speed or an arc's length, counting each radian of turn as `radius` m."""
    forward, left, up, turn = twist
    sweep = radius * turn
    return math.sqrt(forward * forward + left * left + up * up + sweep * sweep)


@scalar
def from_robot_frame(pose: LevelPose, point: Vec) -> Vec:
    """Convert a point from the frame of a robot at `pose` to the world."""
    x, y, z = point
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return vectors.plus(pose.position, (x * cos - y * sin, x * sin + y * cos, z))


@scalar
def to_robot_frame(pose: LevelPose, point: Vec) -> Vec:
    """Convert a point from the world to the frame of a robot at `pose`."""
    x, y, z = vectors.minus(point, pose.position)
    cos, sin = math.cos(pose.yaw), math.sin(pose.yaw)
    return x * cos + y * sin, y * cos - x * sin, z


@scalar
def _chord_per_length(turn: float) -> float:
    return math.sin(turn / 2) / (turn / 2) if turn else 1.0


@subroutine
def pose_along(start: LevelPose, arc: Arc, fraction: float) -> LevelPose:
    """Return the pose after a `fraction` of an arc, or after that many seconds of a twist."""
    forward, left, up, turn = scaled_twist(arc, fraction)
    shortening = _chord_per_length(turn)
    chord = forward * shortening, left * shortening, up
    end = from_robot_frame(LevelPose(start.position, start.yaw + turn / 2), chord)
    return LevelPose(end, start.yaw + turn)


@subroutine
def arc_between(start: LevelPose, end: LevelPose) -> Arc:
    """Return the arc from one pose to another that turns least. This inverts `pose_along`."""
    turn = vectors.wrap_angle(end.yaw - start.yaw)
    x, y, z = to_robot_frame(LevelPose(start.position, start.yaw + turn / 2), end.position)
    shortening = _chord_per_length(turn)
    return Arc(x / shortening, y / shortening, z, turn)


@subroutine
def dubins_curve(
    start: LevelPose, goal: LevelPose, radius: float, sides: tuple[float, float], gear: float
) -> tuple[Arc, Arc, Arc]:
    """Return the three arcs (turn, straight, turn) of a Dubins curve from `start` to `goal`.

    `sides` steers each turn: 1 for left, and -1 for right. If the second is 0, there is no last
    turn, and the goal's yaw is ignored. A `radius` of 0 turns on the spot. `gear` is 1 to drive
    forward, or -1 to reverse. If no such curve exists, the arcs' lengths are NaN.
    """
    first_radius, last_radius = sides[0] * radius, sides[1] * radius
    end_yaw = goal.yaw if sides[1] else 0.0
    x0, y0, z0 = start.position
    x1, y1, z1 = goal.position
    # The straight part is tangent to both turning circles. (dx, dy) joins the circles' centres.
    dx = x1 - last_radius * math.sin(end_yaw) - x0 + first_radius * math.sin(start.yaw)
    dy = y1 + last_radius * math.cos(end_yaw) - y0 - first_radius * math.cos(start.yaw)
    radius_change = last_radius - first_radius
    straight_squared = dx * dx + dy * dy - radius_change * radius_change
    straight_length = gear * math.sqrt(straight_squared) if straight_squared >= 0 else math.nan
    straight_yaw = math.atan2(dy, dx) - math.atan2(radius_change, straight_length)
    first_turn = _turn_in_direction(straight_yaw - start.yaw, sides[0] * gear)
    last_turn = _turn_in_direction(end_yaw - straight_yaw, sides[1] * gear)
    first_length, last_length = first_turn * first_radius, last_turn * last_radius
    slope = (z1 - z0) / max(abs(first_length + straight_length + last_length), 1e-12)
    first = Arc(first_length, 0.0, slope * abs(first_length), first_turn)
    last = Arc(last_length, 0.0, slope * abs(last_length), last_turn)
    return first, Arc(straight_length, 0.0, z1 - z0 - first.up - last.up, 0.0), last


@scalar
def _turn_in_direction(yaw_change: float, direction: float) -> float:
    """Return the turn in one `direction` that equals `yaw_change`, modulo a full turn."""
    angle = (yaw_change * direction) % math.tau
    return 0.0 if angle > math.tau - _FULL_TURN_TOLERANCE else direction * angle


@scalar
def strafing_curve(start: LevelPose, goal: LevelPose, turns_first: bool) -> tuple[Arc, Arc, Arc]:
    """Return a straight move to the goal, with a turn on the spot either before it or after it."""
    turn = 0.0 if math.isnan(goal.yaw) else vectors.wrap_angle(goal.yaw - start.yaw)
    first_turn = turn if turns_first else 0.0
    x, y, z = to_robot_frame(LevelPose(start.position, start.yaw + first_turn), goal.position)
    return Arc(0.0, 0.0, 0.0, first_turn), Arc(x, y, z, 0.0), Arc(0.0, 0.0, 0.0, turn - first_turn)
