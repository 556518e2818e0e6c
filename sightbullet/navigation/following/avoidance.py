"""Keeping clear of things that move, by rolling out what the robot could do next.

Each mover is expected to keep its velocity. If following the path is safe, it is followed.
Otherwise the robot takes the safe manoeuvre that stays nearest to where the path would lead, or,
with none safe, the one that comes nearest to being so.
"""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, minus, norm, vec_at
from sightbullet.navigation.following.movers import COLUMNS, RADIUS, VELOCITY
from sightbullet.navigation.following.pure_pursuit import follow, pursue
from sightbullet.navigation.following.speed_limits import gear_limit, lookahead, narrow_limit
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, progress
from sightbullet.navigation.robot.motion_model import RobotModel, RobotState, Twist
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

_MOST_STEPS = 60
_AT_FAULT = 4  # how much worse it is to drive into a mover than to be run into
_WARY = 1.5  # reaction times, for which it allows for a mover stopping dead
_BUFFER = 0.4  # of the robot's radius: the gap that it keeps to a mover
_TURNS = np.radians([0, 10, -10, 22, -22, 40, -40, 60, -60, 90, -90, 125, -125, 170, -170])
_CLIMBS = np.radians([35, -35])

# Rows of (share of the speed, turn, climb). A turn of NaN means "along the path".
_MANOEUVRES = np.array(
    [
        *((share, math.nan, 0) for share in (1, 0.6, 0.3, 0)),
        *((share, turn, 0) for share in (1, 0.5) for turn in _TURNS),
        *((-1, turn, 0) for turn in _TURNS[[0, 7, 8]]),
        *((1, 0, climb) for climb in _CLIMBS),
    ]
)


class _Threats(NamedTuple):
    movers: Floats
    steps: int  # of one reaction time each, to look ahead


class _Outcome(NamedTuple):
    first: Twist
    end: Vec
    shortfall: float  # of its gaps to the movers; 0 is safe
    detour: float  # its distances from where the path leads, summed over the steps


@kernel
def avoid(
    model: RobotModel, costmap: Costmap, motion: RobotState, course: PathProgress, movers: Floats
) -> tuple[Twist, bool]:
    """What to do now, and whether that leaves the path."""
    count, steps = _within_reach(model, motion.position, movers)
    threats = _Threats(movers[:count], max(steps, 1))
    best = _Outcome(Twist(0.0, 0.0, 0.0), motion.position, math.inf, math.inf)
    target, leaves = motion.position, False
    for row in range(len(_MANOEUVRES)):
        share, turn, climb = vec_at(_MANOEUVRES, row, 0)
        if (share < 0 and model.has_tail) or (climb and costmap.field.is_level):
            continue
        manoeuvre = share, turn, climb
        outcome = _roll_out(model, costmap, motion, course, threats, manoeuvre, target, best)
        if row == 0:
            if not outcome.shortfall:
                return outcome.first, False
            target = _kept_right(model, motion.position, outcome.end)
        if _is_better(outcome.shortfall, outcome.detour, best):
            best, leaves = outcome, not math.isnan(turn)
    return best.first, leaves


@scalar
def _is_better(shortfall: float, detour: float, other: _Outcome) -> bool:
    return shortfall < other.shortfall or (shortfall == other.shortfall and detour < other.detour)


@scalar
def _kept_right(model: RobotModel, start: Vec, end: Vec) -> Vec:
    """Robots that meet head-on have to pick opposite sides, so each leans to its right."""
    x, y, _ = minus(end, start)
    return add_scaled(end, (y, -x, 0.0), 0.25)


@scalar
def _within_reach(model: RobotModel, position: Vec, movers: Floats) -> tuple[int, int]:
    """Moves the rows that could come near to the top. Returns their count, and the steps needed."""
    count = steps = 0
    turning = min(model.turn_radius, 10 * model.radius)
    for row in range(len(movers)):
        # The horizon is time enough to react, to turn, and to step out of the mover's way.
        apart = model.radius + movers[row, RADIUS]
        horizon = 3 * model.reaction + (3 * apart + 2 * turning) / model.speed
        travel = vectors.scaled(vec_at(movers, row, VELOCITY), horizon)
        nearest = _closest(minus(vec_at(movers, row, 0), position), travel)
        if nearest < model.speed * horizon + apart + _BUFFER * model.radius:
            for column in range(COLUMNS):
                movers[count, column] = movers[row, column]
            count, steps = count + 1, max(steps, math.ceil(horizon / model.reaction))
    return count, min(steps, _MOST_STEPS)


@subroutine
def _roll_out(
    model: RobotModel,
    costmap: Costmap,
    motion: RobotState,
    course: PathProgress,
    threats: _Threats,
    manoeuvre: Vec,
    target: Vec,
    best: _Outcome,
) -> _Outcome:
    """It gives up as soon as it is worse than the `best` so far."""
    share, turn, climb = manoeuvre
    movers, steps = threats
    dt, start = model.reaction, motion.position
    way = vectors.forward(vectors.heading(motion.yaw + turn + math.pi * (share < 0), climb))
    least_gap = min(gap_at(costmap, start), model.radius / 8)
    first, shortfall, detour = Twist(0.0, 0.0, 0.0), 0.0, 0.0
    for step in range(steps):
        if math.isnan(turn):
            done = progress(course.leg, motion.position, course.along)
            course = PathProgress(course.leg, done, course.stop)
            twist = _slowed(follow(model, costmap, motion, course), share)
        else:
            twist = _head_off(model, costmap, motion, way, share, least_gap)
        first = twist if step == 0 else first
        moved = _stepped(model, motion, twist, dt)
        short = _shortfall(model, movers, start, motion.position, moved.position, step * dt, dt)
        shortfall = max(shortfall, short * (1 - step / steps))  # the far future is less certain
        detour += norm(minus(moved.position, target))
        motion = moved
        if not _is_better(shortfall, detour, best):
            break
    return _Outcome(first, motion.position, shortfall, detour)


@scalar
def _slowed(twist: Twist, share: float) -> Twist:
    return Twist(twist.speed * share, twist.turn_rate * share, twist.climb_rate * share)


@subroutine
def _head_off(
    model: RobotModel,
    costmap: Costmap,
    motion: RobotState,
    way: Vec,
    share: float,
    least_gap: float,
) -> Twist:
    """Turns onto a heading and drives along it, but stops short of obstacles."""
    limit = min(gear_limit(model, share), narrow_limit(model, gap_at(costmap, motion.position)))
    aim = add_scaled(motion.position, way, lookahead(model, motion.speed))
    twist = pursue(model, motion, aim, share * limit)
    ahead = motion
    for _ in range(2):  # its braking distance
        ahead = _stepped(model, ahead, twist, model.reaction)
        if gap_at(costmap, ahead.position) < least_gap:
            return Twist(0.0, 0.0 if model.turn_radius else twist.turn_rate, 0.0)
    return twist


@subroutine
def _stepped(model: RobotModel, motion: RobotState, twist: Twist, dt: float) -> RobotState:
    """Its speed follows the command with a first-order lag."""
    kept = math.exp(-dt / model.lag) if model.lag else 0.0
    excess = motion.speed - twist.speed
    distance = twist.speed * dt + excess * model.lag * (1 - kept)
    turn = twist.turn_rate * dt
    if model.turn_radius:
        turn = vectors.clamp(turn, abs(distance) / model.turn_radius)
    yaw = motion.yaw + turn / 2
    step = distance * math.cos(yaw), distance * math.sin(yaw), twist.climb_rate * dt
    return RobotState(
        vectors.plus(motion.position, step), yaw + turn / 2, twist.speed + excess * kept
    )


@scalar
def _shortfall(
    model: RobotModel, movers: Floats, start: Vec, before: Vec, after: Vec, time: float, dt: float
) -> float:
    """By how much a step comes too near to any mover. It may stay as near as it already is."""
    worst, step = 0.0, minus(after, before)
    for row in range(len(movers)):
        position, velocity = vec_at(movers, row, 0), vec_at(movers, row, VELOCITY)
        needed = model.radius * (1 + _BUFFER) + movers[row, RADIUS]
        offset = minus(before, add_scaled(position, velocity, time))
        relative = add_scaled(step, velocity, -dt)
        is_wary = time < _WARY * model.reaction
        if not is_wary and _is_far(offset, relative, needed):
            continue
        needed = min(needed, 0.999 * norm(minus(position, start)))
        blame = _AT_FAULT if vectors.dot(step, offset) < 0 else 1
        worst = max(worst, blame * (needed - _closest(offset, relative)))
        if is_wary:
            touching = min(needed, model.radius + movers[row, RADIUS])
            worst = max(worst, _AT_FAULT * (touching - _closest(minus(before, position), step)))
    return worst


@scalar
def _is_far(offset: Vec, step: Vec, distance: float) -> bool:
    """A quick test, with no square root, that an offset stays longer than `distance` for a step."""
    return vectors.dot(offset, offset) > 2 * (distance * distance + vectors.dot(step, step))


@scalar
def _closest(offset: Vec, step: Vec) -> float:
    """The least length of an offset while it changes by a step."""
    share = -vectors.dot(offset, step) / max(vectors.dot(step, step), 1e-300)
    return norm(add_scaled(offset, step, min(max(share, 0.0), 1.0)))
