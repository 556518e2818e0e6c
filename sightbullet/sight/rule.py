"""The sight rule: range, then field, then occlusion."""

import numpy as np

from sightbullet.geometry import aabb, fields, vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import LINE, Housings, Line, is_carrier, point_on, segment
from sightbullet.geometry.overlap import Pair, overlap_spheres
from sightbullet.geometry.tables import Table, filled, load, store, zeros
from sightbullet.geometry.vectors import Floats, Ints
from sightbullet.sight.aims import Aim, at_centers, at_outlines
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import TargetRow, Targets, lay_to_target
from sightbullet.sight.view import BLOCKED, OUTSIDE_CONE, TOO_LITTLE, VERDICT, VISIBLE, Verdict

_AIMS_AT_ONCE = 32_768  # bounds the memory of a large scan


def apply_rule(
    optics: Optics, snapshot: Snapshot, targets: Targets, samples: int, min_fraction: float
) -> tuple[Table[Pair], Table[Verdict]]:
    """The pairs of an eye and a target near it, in order of eye, and a verdict on each."""
    all_pairs = _test_range(optics, snapshot, targets)  # 1. range
    all_verdicts, at_once = zeros(len(all_pairs), VERDICT), _AIMS_AT_ONCE // samples
    for first in range(0, len(all_pairs), at_once):
        pairs, verdicts = all_pairs[first : first + at_once], all_verdicts[first : first + at_once]
        if samples == 1:
            aims = at_centers(optics, snapshot, targets, pairs)
        else:
            aims = at_outlines(optics, snapshot, targets, pairs, samples)
        seen_from = tuple(optics), snapshot.eyes.frames, pairs, targets.rows
        lines = filled(LINE, len(aims), _test_field, verdicts, aims, *seen_from)  # 2. field
        _test_occlusion(lines, snapshot, targets)  # 3. occlusion
        _tally(lines, verdicts, min_fraction)
    return all_pairs, all_verdicts


def _test_range(optics: Optics, snapshot: Snapshot, targets: Targets) -> Table[Pair]:
    pairs = overlap_spheres(snapshot.eyes.frames, optics.reach, targets)
    if snapshot.housings.size:
        return pairs[: _drop_carriers(pairs, targets.rows, snapshot.housings)]
    return pairs


@kernel
def _drop_carriers(pairs: Table[Pair], targets: Table[TargetRow], housings: Housings) -> int:
    """A body is no target for an eye that it carries. Returns how many pairs are left."""
    count = 0
    for pair in pairs:
        if not is_carrier(housings, pair.eye, targets[pair.row].body):
            pairs[count] = pair
            count += 1
    return count


@kernel
def _test_field(
    lines: Table[Line],
    verdicts: Table[Verdict],
    aims: Table[Aim],
    numbers: fields.Numbers,
    frames: Floats,
    pairs: Table[Pair],
    targets: Table[TargetRow],
) -> int:
    """Lays a line to each aim that is in the field, and returns how many there are."""
    optics, count = Optics(*numbers), 0
    for aim in aims:
        verdict, frame = verdicts[aim.pair], vectors.frame_at(frames, pairs[aim.pair].eye)
        point = vectors.to_local(frame, load(aim.point))
        is_within = fields.contains(optics, point)
        if optics.is_flat:
            in_range = optics.near <= point[0] <= optics.far or not is_within
        else:  # a centre may lie beyond the range, since the surface has been found within it
            distance = vectors.norm(point)
            in_range = optics.near <= distance and (aim.is_center or distance <= optics.far)
        verdict.outline += aim.weight
        if in_range:
            verdict.reason = OUTSIDE_CONE  # until `_tally` finds that it has a line
        if in_range and is_within:
            line = lines[count]
            lay_to_target(line, pairs, aim.pair, targets, frame[0], load(aim.point))
            line.weight, line.to_center = aim.weight, aim.is_center
            count += 1
    return count


def _test_occlusion(lines: Table[Line], snapshot: Snapshot, targets: Targets) -> None:
    """Finds the first obstacle on each line, unless the line has met its own target by then."""
    snapshot.find_obstacles(lines)
    late = filled(np.int64, len(lines), _hits_within_target, lines, targets.aabbs)
    if len(late):
        own, distances = lines.take(late), lines["distance"]
        targets.find_surfaces(own, snapshot.housings)
        distances[late[own["distance"] < distances[late]]] = np.inf


@kernel
def _hits_within_target(late: Ints, lines: Table[Line], aabbs: Floats) -> int:
    """Lists the lines to a centre that are hit only after they have entered their target's AABB."""
    count = 0
    for index in range(len(lines)):
        line = lines[index]
        if line.to_center and 0 < line.distance < np.inf:
            origin, direction, _ = segment(line)
            box, inverse = aabb.at(aabbs, line.target), aabb.reciprocal(direction)
            enter, leave = aabb.segment_interval(box, origin, inverse, line.distance)
            late[count] = index
            count += enter <= leave
    return count


@kernel
def _tally(lines: Table[Line], verdicts: Table[Verdict], min_fraction: float) -> None:
    """Settles the verdict on each pair that has lines in the field. A pair's lines are together."""
    end = 0
    while end < len(lines):
        first, verdict, shown = end, verdicts[lines[end].pair], 0.0
        while end < len(lines) and lines[end].pair == lines[first].pair:
            shown += lines[end].weight if lines[end].distance == np.inf else 0.0
            end += 1
        verdict.fraction = shown / verdict.outline
        if shown and verdict.fraction >= min_fraction:
            verdict.reason = VISIBLE
            continue
        verdict.reason = TOO_LITTLE if shown else BLOCKED
        line = lines[_most_hidden(lines, first, end)]
        verdict.body = -1
        if line.distance < np.inf:
            verdict.body, verdict.link = line.hit_body, line.hit_link
            store(verdict.blocked_at, point_on(line, line.distance))


@scalar
def _most_hidden(lines: Table[Line], first: int, end: int) -> int:
    """The first line that is stopped by the link that hides the most.

    Each blocked line's weight is set to 0, so that it is counted only once.
    """
    most, best = 0.0, first
    for index in range(first, end):
        line, hidden = lines[index], 0.0
        if line.distance == np.inf or line.weight == 0:
            continue
        for later in range(index, end):
            other = lines[later]
            is_same = other.hit_body == line.hit_body and other.hit_link == line.hit_link
            if is_same and other.distance < np.inf:
                hidden, other.weight = hidden + other.weight, 0.0
        if hidden > most:
            most, best = hidden, index
    return best
