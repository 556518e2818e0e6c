"""How fast a robot may drive each part of a leg.

The follower aims at a point two reaction times ahead, and cuts a bend by more the farther that
point is. So each limit is the speed at which that lookahead is short enough.
"""

import math

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec
from sightbullet.navigation.maps.costmap import Costmap, gap_at
from sightbullet.navigation.planning.path_segments import PathProgress, point_at
from sightbullet.navigation.robot.motion_model import RobotModel
from sightbullet.support.compiled import scalar, subroutine

_REVERSE_SHARE = 0.6  # of the top speed
_LOOKAHEAD_TURN = 0.8  # the most radians that a bend may turn within the lookahead
_SAMPLES = 6  # of the leg, within the braking distance


@scalar
def lookahead(model: RobotModel, speed: float) -> float:
    return max(2 * model.reaction * abs(speed), _shortest_lookahead(model))


@scalar
def _shortest_lookahead(model: RobotModel) -> float:
    return max(model.radius / 3, min(model.turn_radius / 5, model.radius))


@scalar
def _speed_for(model: RobotModel, distance: float) -> float:
    """At which the lookahead, and so the braking distance, is `distance`."""
    return distance / (2 * model.reaction)


@scalar
def gear_limit(model: RobotModel, gear: float) -> float:
    return model.speed * (_REVERSE_SHARE if gear < 0 else 1.0)


@scalar
def narrow_limit(model: RobotModel, gap: float) -> float:
    tightest_bend = max(model.radius, model.turn_radius)
    allowed = math.sqrt(3 * tightest_bend * max(gap, 0.0))
    return _speed_for(model, max(allowed, _shortest_lookahead(model)))


@scalar
def bend_limit(model: RobotModel, before: Vec, at: Vec, after: Vec) -> float:
    into, out = vectors.minus(at, before), vectors.minus(after, at)
    angle = math.atan2(vectors.norm(vectors.cross(into, out)), vectors.dot(into, out))
    bend_radius = vectors.norm(out) / max(angle, 1e-9)
    return _speed_for(model, max(_LOOKAHEAD_TURN * bend_radius, _shortest_lookahead(model)))


@scalar
def stop_limit(model: RobotModel, distance: float) -> float:
    """It creeps the last of the way, so as to get there in a finite time."""
    return _speed_for(model, distance + model.precision) if distance > model.precision / 2 else 0.0


@subroutine
def allowed_speed(model: RobotModel, costmap: Costmap, course: PathProgress) -> float:
    """The highest speed from which it can still slow to every limit ahead."""
    leg, along, stop = course
    speed = min(gear_limit(model, leg.gear), stop_limit(model, stop - along))
    step = lookahead(model, model.speed) / (_SAMPLES - 1)
    for sample in range(_SAMPLES):
        ahead = along + sample * step
        if ahead >= stop:
            break
        at = point_at(leg, ahead)
        before, after = point_at(leg, ahead - model.radius), point_at(leg, ahead + model.radius)
        limit = min(narrow_limit(model, gap_at(costmap, at)), bend_limit(model, before, at, after))
        speed = min(speed, limit + _speed_for(model, ahead - along))
    return speed
