"""Directions that are evenly spread over a target's OBBs, as an eye sees them.

They are a Fibonacci spiral over a cone that holds the target, less those that miss every OBB.
"""

import math

from sightbullet.geometry import aabb, fields, obb, vectors
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.vectors import Frame, Quat, Vec, dot, norm, vec_at
from sightbullet.sight.aims import AIM, Aim, Pairs
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.tables import Table, fill_table, store
from sightbullet.world.query.target_table import TargetRow

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_GOLDEN_COSINE, _GOLDEN_SINE = math.cos(_GOLDEN_ANGLE), math.sin(_GOLDEN_ANGLE)
_MOST_TRIED = 200  # directions for each one wanted; a wire fills little of its cone
_MOST_TRIED_IN_VIEW = 30
_LONGEST = 100  # times the field's reach: the limit on a ray, since a plane is infinite

Cone = tuple[Quat, float]  # an orientation whose +X is the axis, and the half angle
View = tuple[Optics, Frame]


def spread(optics: Optics, pairs: Pairs, obbs: Floats, goals: Floats, samples: int) -> Table[Aim]:
    """About `goals[pair]` aims for each pair, in order. They lie just past the OBBs."""
    seen_from = tuple(optics), pairs.eyes.frames, pairs.rows, pairs.targets.rows
    aims: Table[Aim] = fill_table(AIM, _room_for(goals), _spread, *seen_from, obbs, goals, samples)
    return aims


@kernel
def _room_for(goals: Floats) -> int:
    room = 0
    for goal in goals:
        room += 2 * _room(goal) if goal else 0
    return room


@kernel
def _spread(
    aims: Table[Aim],
    numbers: fields.OpticsTuple,
    frames: Floats,
    pairs: Table[Pair],
    targets: Table[TargetRow],
    obbs: Floats,
    goals: Floats,
    samples: int,
) -> int:
    optics, count = Optics(*numbers), 0
    for pair in range(len(pairs)):
        if not goals[pair]:
            continue
        frame, target = vectors.frame_at(frames, pairs[pair].eye), targets[pairs[pair].row]
        first, end, start = target.first_part, target.first_part + target.parts, count
        cone = _cone_about(frame[0], obbs, first, end)
        cosine = dot(vectors.forward(cone[0]), vectors.forward(frame[1]))
        if cone[1] == 0 or math.acos(vectors.clamp(cosine, 1.0)) > cone[1] + optics.half_angle:
            continue
        is_sphere = target.parts == 1 and obbs[first, obb.RADIUS] > 0
        goal = float(samples) if is_sphere else goals[pair]
        for only_in_view in (False, True):
            count = _fill((optics, frame), cone, obbs, first, end, goal, only_in_view, aims, count)
            in_view = 0
            for index in range(start, count):
                in_view += aims[index].in_view
            if only_in_view or in_view >= goal / 3:
                break
            # Most of the target is out of view, so the rest is given aims of its own.
            count = _drop_those_in_view(aims, start, count)
            cone = cone if cone[1] < optics.half_angle else (frame[1], optics.half_angle)
        for index in range(start, count):
            aims[index].pair, aims[index].is_center = pair, False
    return count


@scalar
def _room(goal: float) -> int:
    return int(2 * goal) + 8


@scalar
def _cone_about(origin: Vec, obbs: Floats, first: int, end: int) -> Cone:
    centers, radius = aabb.NOWHERE, 0.0
    for row in range(first, end):
        centers = aabb.union(centers, (vec_at(obbs, row, 0), vec_at(obbs, row, 0)))
    middle = aabb.center(centers)
    for row in range(first, end):
        offset = vectors.minus(vec_at(obbs, row, 0), middle)
        radius = max(radius, norm(offset) + obb.outer_radius(obbs, row))
    axis = vectors.minus(middle, origin)
    yaw, pitch = vectors.yaw_and_pitch(axis)
    angle = math.asin(radius / norm(axis)) if radius < norm(axis) else math.pi
    return vectors.heading(yaw, pitch), angle if radius else 0.0


@scalar
def _fill(
    view: View,
    cone: Cone,
    obbs: Floats,
    first: int,
    end: int,
    goal: float,
    only_in_view: bool,
    out: Table[Aim],
    start: int,
) -> int:
    """Finds a spiral dense enough to give about `goal` aims. Returns where they end in `out`."""
    size, most = int(goal), int(goal * (_MOST_TRIED_IN_VIEW if only_in_view else _MOST_TRIED))
    room, count = _room(goal), 0
    for _ in range(8):
        count = _spiral(view, cone, size, obbs, first, end, only_in_view, out, start, room)
        if count <= room and (count >= 0.85 * int(goal) or size == most):
            break
        size = min(math.ceil(size * goal / max(count, goal / 6)), most)
    return start + min(count, room)


@scalar
def _spiral(
    view: View,
    cone: Cone,
    size: int,
    obbs: Floats,
    first: int,
    end: int,
    only_in_view: bool,
    out: Table[Aim],
    start: int,
    room: int,
) -> int:
    """Tries `size` directions. Writes as many as there is `room` for, and returns how many met."""
    optics, (origin, orientation) = view
    cap, count = 2 * math.sin(cone[1] / 2) ** 2, 0  # 1 - cos, without its loss of precision
    cosine, sine = 1.0, 0.0
    for index in range(size):
        drop = (index + 0.5) / size * cap
        side = math.sqrt(drop * (2 - drop))
        direction = vectors.rotate(cone[0], (1 - drop, side * cosine, side * sine))
        cosine, sine = (
            cosine * _GOLDEN_COSINE - sine * _GOLDEN_SINE,
            sine * _GOLDEN_COSINE + cosine * _GOLDEN_SINE,
        )
        enter, leave = _through(
            obbs, first, end, origin, direction, _LONGEST * optics.bounding_radius
        )
        if enter > leave:
            continue
        local = vectors.rotate(vectors.inverse(orientation), direction)
        depth = enter * local[0] if optics.is_flat else enter
        in_view = depth <= optics.far and fields.contains(optics, local)
        if only_in_view and not in_view:
            continue
        if count < room:
            # A camera spreads a solid angle over more pixels the farther it is off axis.
            stretch = max(local[0], optics.cosine) ** -3 if optics.is_frustum else 1.0
            aim = out[start + count]
            store(aim.point, vectors.add_scaled(origin, direction, leave + 1e-3))
            aim.weight, aim.in_view = cap / size * stretch, in_view
        count += 1
    return count


@scalar
def _through(
    obbs: Floats, first: int, end: int, origin: Vec, direction: Vec, length: float
) -> tuple[float, float]:
    """Where a ray enters the first of some OBBs, and leaves the last."""
    enter, leave = math.inf, -math.inf
    for row in range(first, end):
        offset = vectors.minus(vec_at(obbs, row, 0), origin)
        if norm(vectors.cross(offset, direction)) > obb.outer_radius(obbs, row):
            continue
        near, far = obb.segment_interval(obbs, row, origin, direction, length, 0.0)
        if near <= far:
            enter, leave = min(enter, near), max(leave, far)
    return enter, leave


@scalar
def _drop_those_in_view(aims: Table[Aim], start: int, end: int) -> int:
    count = start
    for index in range(start, end):
        if not aims[index].in_view:
            aims[count] = aims[index]
            count += 1
    return count
