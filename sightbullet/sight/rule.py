"""The sight rule: range, then field, then occlusion."""

import numpy as np

from sightbullet.geometry import aabb, fields, vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import Eyes, Hits, Lines, segment
from sightbullet.geometry.overlap import overlap_spheres
from sightbullet.geometry.vectors import Floats, Ints, put_vec, vec_at
from sightbullet.sight.aims import Aims, at_centers, at_outlines
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import Targets
from sightbullet.sight.view import (
    BLOCKED,
    OUT_OF_RANGE,
    OUTSIDE_CONE,
    TOO_LITTLE,
    VISIBLE,
    Verdicts,
)

_LINES_AT_ONCE = 32_768  # bounds the memory of a large scan


def apply_rule(
    optics: Optics, snapshot: Snapshot, targets: Targets, samples: int, min_fraction: float
) -> Verdicts:
    eyes = snapshot.eyes
    eye, target = overlap_spheres(eyes, optics.reach, targets)  # 1. range
    verdicts = Verdicts(eye, *_unjudged(eyes.frames, eye, target, targets.columns, targets.aabbs))
    at_once = _LINES_AT_ONCE // samples
    for first in range(0, len(eye), at_once):
        pairs = eye[first : first + at_once], target[first : first + at_once]
        if samples == 1:
            aims = at_centers(optics, eyes, targets, *pairs)
        else:
            aims = at_outlines(optics, eyes, targets, *pairs, samples)
        reasons, in_field = _test_field(optics, eyes, aims)  # 2. field
        hits = _test_occlusion(snapshot, targets, pairs[1], aims, in_field)  # 3. occlusion
        _tally(eyes, aims, reasons, hits, min_fraction, verdicts, first)
    return verdicts


@kernel
def _unjudged(
    frames: Floats, eye: Ints, target: Ints, columns: Ints, aabbs: Floats
) -> tuple[Ints, Ints, Floats, Floats, Floats, Ints, Floats]:
    """The fields of `Verdicts` after the first, with only the measurements filled in."""
    count = len(eye)
    column, distance, centers = np.empty(count, np.int64), np.empty(count), np.empty((count, 3))
    for pair in range(count):
        center = aabb.center(aabb.at(aabbs, target[pair]))
        column[pair] = columns[target[pair]]
        distance[pair] = vectors.norm(vectors.minus(center, vec_at(frames, eye[pair], 0)))
        put_vec(centers, pair, 0, center)
    reason, blocker = np.empty(count, np.int64), np.empty((count, 2), np.int64)
    return column, reason, np.empty(count), distance, centers, blocker, np.empty((count, 3))


@kernel
def _test_field(optics: Optics, eyes: Eyes, aims: Aims) -> tuple[Ints, Ints]:
    """A reason for each line, were nothing in the way, and the lines that are in the field."""
    count, inside = len(aims.pair), 0
    reasons, in_field = np.empty(count, np.int64), np.empty(count, np.int64)
    for line in range(count):
        frame = vectors.frame_at(eyes.frames, aims.lines.eye[line])
        point = vectors.to_local(frame, vec_at(aims.lines.ends, line, 0))
        is_within = fields.contains(optics, point)
        if optics.is_flat:
            in_range = optics.near <= point[0] <= optics.far or not is_within
        else:  # a centre may lie beyond the range, since the surface has been found within it
            distance = vectors.norm(point)
            in_range = optics.near <= distance and (aims.to_center[line] or distance <= optics.far)
        reasons[line] = OUT_OF_RANGE if not in_range else VISIBLE if is_within else OUTSIDE_CONE
        in_field[inside] = line
        inside += reasons[line] == VISIBLE
    return reasons, in_field[:inside]


def _test_occlusion(
    snapshot: Snapshot, targets: Targets, target: Ints, aims: Aims, which: Ints
) -> Hits:
    """The first obstacle on each line, unless the line has met its own target by then."""
    hits = snapshot.first_obstacles(aims.lines, which)
    late = _hits_within_target(snapshot.eyes, aims, which, hits.distance, target, targets.aabbs)
    if len(late):
        own = targets.surface_distances(snapshot.eyes, aims.lines, late, target[aims.pair[late]])
        hits.distance[late[own < hits.distance[late]]] = np.inf
    return hits


@kernel
def _hits_within_target(
    eyes: Eyes, aims: Aims, which: Ints, distances: Floats, target: Ints, aabbs: Floats
) -> Ints:
    """The lines to a centre that are hit only after they have entered their target's AABB."""
    late, count = np.empty(len(which), np.int64), 0
    for line in which:
        if aims.to_center[line] and 0 < distances[line] < np.inf:
            origin, direction, _ = segment(eyes, aims.lines, line)
            box, inverse = aabb.at(aabbs, target[aims.pair[line]]), aabb.reciprocal(direction)
            enter, leave = aabb.segment_interval(box, origin, inverse, distances[line])
            late[count] = line
            count += enter <= leave
    return late[:count]


@kernel
def _tally(
    eyes: Eyes, aims: Aims, reasons: Ints, hits: Hits, min_fraction: float, out: Verdicts, at: int
) -> None:
    """A pair gets the best reason of its lines. Its row in `out` is `at` past its number."""
    first = 0
    while first < len(reasons):
        end, reason, shown, whole = first, OUT_OF_RANGE, 0.0, 0.0
        while end < len(reasons) and aims.pair[end] == aims.pair[first]:
            own = BLOCKED if hits.distance[end] < np.inf else reasons[end]
            reason, whole = max(reason, own), whole + aims.weight[end]
            shown += aims.weight[end] if own == VISIBLE else 0.0
            end += 1
        row = at + aims.pair[first]
        out.fraction[row] = shown / whole
        out.reason[row] = TOO_LITTLE if 0 < shown / whole < min_fraction else reason
        out.blocker[row, 0] = -1
        if out.reason[row] == BLOCKED or out.reason[row] == TOO_LITTLE:
            _name_blocker(eyes, aims.lines, aims.weight, hits, first, end, out, row)
        first = end


@scalar
def _name_blocker(
    eyes: Eyes,
    lines: Lines,
    weights: Floats,
    hits: Hits,
    first: int,
    end: int,
    out: Verdicts,
    row: int,
) -> None:
    """The link that hides the most. It uses up the weights of the lines that it counts."""
    most = 0.0
    for line in range(first, end):
        if hits.distance[line] == np.inf or weights[line] == 0:
            continue
        body, link, hidden = hits.key[line, 0], hits.key[line, 1], 0.0
        for other in range(line, end):
            is_same = hits.key[other, 0] == body and hits.key[other, 1] == link
            if is_same and hits.distance[other] < np.inf:
                hidden, weights[other] = hidden + weights[other], 0.0
        if hidden > most:
            origin, direction, _ = segment(eyes, lines, line)
            most, out.blocker[row, 0], out.blocker[row, 1] = hidden, body, link
            put_vec(out.blocked_at, row, 0, vectors.along(origin, direction, hits.distance[line]))
