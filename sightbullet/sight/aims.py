"""The points at which an eye looks for a target: its centre, or many over its outline."""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import LINE, Line, point_on
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.tables import Table, Triple, dtype_of, empty, filled, joined, load, store
from sightbullet.geometry.vectors import Bools, Floats
from sightbullet.sight import sampling, shafts
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import TargetRow, Targets, lay_to_target

_SPARE = 1.6  # lines tried for each one wanted, since a target seldom fills its OBBs
_ENOUGH = 0.5  # of the lines wanted must hit, or the pair is sampled again more densely
_ROUNDS, _MOST_GROWTH, _MOST_LINES = 3, 8, 8192


class Aim:
    """Every pair of an eye and a target gets at least one. A pair's aims are together."""

    pair: int
    point: Triple
    weight: float  # how much of the target's outline it stands for
    is_center: bool  # if not, the point is where the line to it first meets the target


AIM = dtype_of(Aim)


def at_centers(
    optics: Optics, snapshot: Snapshot, targets: Targets, pairs: Table[Pair]
) -> Table[Aim]:
    aims: Table[Aim] = empty(len(pairs), AIM)
    _aim_at_centers(aims, pairs, targets.aabbs)
    if optics.is_flat:
        # It is the surface that has to be in range, so past a far plane that is aimed at instead.
        arguments = aims, pairs, targets.rows, snapshot.eyes.frames, optics.far
        if len(lines := filled(LINE, len(aims), _lay_past_far_plane, *arguments)):
            targets.find_surfaces(lines, snapshot.housings)
            _move_to_hits(aims, lines)
    return aims


@kernel
def _aim_at_centers(aims: Table[Aim], pairs: Table[Pair], aabbs: Floats) -> None:
    for index in range(len(pairs)):
        aim = aims[index]
        aim.pair, aim.weight, aim.is_center = index, 1.0, True
        store(aim.point, aabb.center(aabb.at(aabbs, pairs[index].row)))


@kernel
def _lay_past_far_plane(
    lines: Table[Line],
    aims: Table[Aim],
    pairs: Table[Pair],
    targets: Table[TargetRow],
    frames: Floats,
    far: float,
) -> int:
    count = 0
    for aim in aims:
        frame = vectors.frame_at(frames, pairs[aim.pair].eye)
        if vectors.to_local(frame, load(aim.point))[0] > far:
            lay_to_target(lines[count], pairs, aim.pair, targets, frame[0], load(aim.point))
            count += 1
    return count


@kernel
def _move_to_hits(centers: Table[Aim], lines: Table[Line]) -> None:
    for line in lines:
        if line.distance < np.inf:
            store(centers[line.pair].point, point_on(line, line.distance))


def at_outlines(
    optics: Optics, snapshot: Snapshot, targets: Targets, pairs: Table[Pair], samples: int
) -> Table[Aim]:
    """About `samples` for each pair, evenly spread over what the eye sees of the target.

    Lines are spread over its OBBs, and those that miss the target itself are dropped. A pair that
    is left with none is looked at by its centre. So is one that is plainly in full view.
    """
    is_clear = shafts.in_full_view(optics, snapshot, targets, pairs, samples)
    goals = np.where(is_clear, 0.0, samples * _SPARE)
    obbs, frames = targets.obbs(pairs["row"][~is_clear]), snapshot.eyes.frames
    found, by_center = [], np.ones(len(pairs), bool)
    for rounds_left in reversed(range(_ROUNDS)):
        if not np.count_nonzero(goals):
            break
        lines = sampling.spread(optics, frames, pairs, targets.rows, obbs, goals, samples)
        targets.find_surfaces(lines, snapshot.housings)
        arguments = lines, goals, by_center, samples, rounds_left > 0
        found.append(filled(AIM, len(lines), _aim_at_hits, *arguments))
    return joined([*found, at_centers(optics, snapshot, targets, pairs).compress(by_center)])


@kernel
def _aim_at_hits(
    aims: Table[Aim],
    lines: Table[Line],
    goals: Floats,
    by_center: Bools,
    samples: int,
    may_retry: bool,
) -> int:
    """A pair with too few hits gets no aims, but a higher goal. The others' goals become 0."""
    end = count = 0
    for pair in range(len(goals)):
        first, met, goal = end, 0, goals[pair]
        while end < len(lines) and lines[end].pair == pair:
            met += lines[end].distance < np.inf
            end += 1
        if may_retry and met < min(_ENOUGH * samples, end - first) and goal < _MOST_LINES:
            goals[pair] = min(goal * samples / max(met, samples / _MOST_GROWTH), _MOST_LINES)
            continue
        goals[pair] = 0.0
        for index in range(first, end):
            line, aim = lines[index], aims[count]
            if line.distance < np.inf:
                aim.pair, aim.weight, aim.is_center = pair, line.weight, False
                store(aim.point, point_on(line, line.distance))
                by_center[pair] = False
                count += 1
    return count
