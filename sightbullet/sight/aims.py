"""The lines along which an eye looks at a target: one to its centre, or many over its outline.

Every pair gets at least one, and a pair's lines are together.
"""

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import LINE, Line, clear_hit, lay, point_on
from sightbullet.geometry.overlap import Pair
from sightbullet.geometry.tables import Table, empty, filled, joined, load, store
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight import sampling, shafts
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import TargetRow, Targets

_SPARE = 1.6  # lines tried for each one wanted, since a target seldom fills its OBBs
_ENOUGH = 0.5  # of the lines wanted must hit, or the pair is sampled again more densely
_ROUNDS, _MOST_GROWTH, _MOST_LINES = 3, 8, 8192


def at_centers(
    optics: Optics, snapshot: Snapshot, targets: Targets, pairs: Table[Pair]
) -> Table[Line]:
    lines = _to_centers(snapshot, targets, pairs)
    if optics.is_flat:
        _shorten_past_far_plane(lines, optics, snapshot, targets)
    return lines


def _to_centers(snapshot: Snapshot, targets: Targets, pairs: Table[Pair]) -> Table[Line]:
    lines: Table[Line] = empty(len(pairs), LINE)
    _lay_to_centers(lines, pairs, snapshot.eyes.frames, targets.rows, targets.aabbs)
    return lines


@kernel
def _lay_to_centers(
    lines: Table[Line], pairs: Table[Pair], frames: Floats, targets: Table[TargetRow], aabbs: Floats
) -> None:
    for index in range(len(pairs)):
        line, pair = lines[index], pairs[index]
        origin, center = vectors.vec_at(frames, pair.eye, 0), aabb.center(aabb.at(aabbs, pair.item))
        lay(line, pair.eye, origin, center, (targets[pair.item].body, targets[pair.item].link))
        line.pair, line.target, line.weight, line.to_center = index, pair.item, 1.0, True


def _shorten_past_far_plane(
    lines: Table[Line], optics: Optics, snapshot: Snapshot, targets: Targets
) -> None:
    """It is a target's surface that has to be in range, so such a line ends there instead."""
    beyond = filled(np.int64, len(lines), _past_far_plane, lines, snapshot.eyes.frames, optics.far)
    if len(beyond):
        own = lines.take(beyond)
        targets.find_surfaces(own, snapshot.housings)
        _end_at(lines, beyond, own)


@kernel
def _past_far_plane(beyond: Ints, lines: Table[Line], frames: Floats, far: float) -> int:
    count = 0
    for index in range(len(lines)):
        frame, beyond[count] = vectors.frame_at(frames, lines[index].eye), index
        count += vectors.to_local(frame, load(lines[index].end))[0] > far
    return count


@kernel
def _end_at(lines: Table[Line], which: Ints, traced: Table[Line]) -> None:
    """Ends the lines `which` where their `traced` copies have hit, if they have."""
    for slot in range(len(which)):
        if traced[slot].distance < np.inf:
            store(lines[which[slot]].end, point_on(traced[slot], traced[slot].distance))


def at_outlines(
    optics: Optics, snapshot: Snapshot, targets: Targets, pairs: Table[Pair], samples: int
) -> Table[Line]:
    """About `samples` lines for each pair, evenly spread over what the eye sees of the target.

    Lines are spread over its OBBs, and those that miss the target itself are dropped. A pair that
    is left with none is looked at by its centre. So is one that is plainly in full view.
    """
    centers = _to_centers(snapshot, targets, pairs)
    needs_lines = ~shafts.in_full_view(centers, optics, snapshot, targets.aabbs, samples)
    goals, by_center = np.where(needs_lines, samples * _SPARE, 0.0), np.ones(len(pairs), bool)
    is_sampled = np.zeros(len(targets.rows), bool)
    is_sampled[pairs["item"][needs_lines]] = True
    found, obbs = [], targets.obbs(is_sampled)
    for rounds_left in reversed(range(_ROUNDS)):
        if not np.count_nonzero(goals):
            break
        lines = sampling.spread(
            centers, goals, optics, snapshot.eyes.frames, targets.rows, obbs, samples
        )
        targets.find_surfaces(lines, snapshot.housings)
        found.append(lines[: _keep_hits(lines, goals, by_center, samples, rounds_left > 0)])
    centers = centers.compress(by_center)
    if optics.is_flat:
        _shorten_past_far_plane(centers, optics, snapshot, targets)
    return joined([*found, centers])


@kernel
def _keep_hits(
    lines: Table[Line], goals: Floats, by_center: Bools, samples: int, may_retry: bool
) -> int:
    """Moves the lines that met their target to the front, ending there, and counts them.

    A pair with too few keeps none, and gets a higher goal. The other pairs' goals become 0.
    """
    end, count, old_goals = 0, 0, goals.copy()
    for pair in range(len(goals)):
        first, met, goals[pair] = end, 0, 0.0
        while end < len(lines) and lines[end].pair == pair:
            met += lines[end].distance < np.inf
            end += 1
        if (
            may_retry
            and met < min(_ENOUGH * samples, end - first)
            and old_goals[pair] < _MOST_LINES
        ):
            growth = samples / max(met, samples / _MOST_GROWTH)
            goals[pair] = min(old_goals[pair] * growth, _MOST_LINES)
            continue
        for index in range(first, end):
            line = lines[index]
            if line.distance < np.inf:
                store(line.end, point_on(line, line.distance))
                clear_hit(line)
                lines[count], by_center[pair] = line, False
                count += 1
    return count
