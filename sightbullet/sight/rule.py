"""The sight rule: range, then field, then occlusion."""

import numpy as np

from sightbullet.geometry import aabb, fields, vectors
from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import Eyes, Hits, segment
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
    parts, at_once = [], _LINES_AT_ONCE // samples
    for first in range(0, len(eye) or 1, at_once):
        pairs = eye[first : first + at_once], target[first : first + at_once]
        if samples == 1 or not len(eye):
            aims = at_centers(optics, eyes, targets, *pairs)
        else:
            aims = at_outlines(optics, eyes, targets, *pairs, samples)
        reasons, in_field = _test_field(optics, eyes.frames, aims)  # 2. field
        hits = _test_occlusion(snapshot, targets, pairs[1], aims, in_field)  # 3. occlusion
        parts.append(_tally(eyes.frames, aims, reasons, *hits, len(pairs[0]), min_fraction))
    verdicts = parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts))]
    return Verdicts(eye, target, *verdicts)


@kernel
def _test_field(optics: Optics, frames: Floats, aims: Aims) -> tuple[Ints, Ints]:
    """A reason for each line, were nothing in the way, and the lines that are in the field."""
    count, inside = len(aims.pair), 0
    reasons, in_field = np.empty(count, np.int64), np.empty(count, np.int64)
    for line in range(count):
        frame = vectors.frame_at(frames, aims.lines.eye[line])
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
    if hits.distance.min(initial=np.inf) == np.inf:
        return hits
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
    frames: Floats,
    aims: Aims,
    reasons: Ints,
    distances: Floats,
    keys: Ints,
    pairs: int,
    least: float,
) -> tuple[Ints, Floats, Ints, Floats]:
    """The last four fields of `Verdicts`. A pair gets the best reason of any of its lines."""
    best, fractions = np.empty(pairs, np.int64), np.empty(pairs)
    blockers, blocked_at, end = np.empty((pairs, 2), np.int64), np.empty((pairs, 3)), 0
    for pair in range(pairs):
        first, reason, shown, whole = end, OUT_OF_RANGE, 0.0, 0.0
        while end < len(reasons) and aims.pair[end] == pair:
            own = BLOCKED if distances[end] < np.inf else reasons[end]
            reason, whole = max(reason, own), whole + aims.weight[end]
            shown += aims.weight[end] if own == VISIBLE else 0.0
            end += 1
        fractions[pair], blockers[pair, 0] = shown / whole, -1
        best[pair] = TOO_LITTLE if 0 < shown / whole < least else reason
        if best[pair] == BLOCKED or best[pair] == TOO_LITTLE:
            line = _most_hidden(aims.weight, distances, keys, first, end)
            origin = vec_at(frames, aims.lines.eye[line], 0)
            direction = vectors.unit(vectors.minus(vec_at(aims.lines.ends, line, 0), origin))
            blockers[pair, 0], blockers[pair, 1] = keys[line, 0], keys[line, 1]
            put_vec(blocked_at, pair, 0, vectors.along(origin, direction, distances[line]))
    return best, fractions, blockers, blocked_at


@scalar
def _most_hidden(weights: Floats, distances: Floats, keys: Ints, first: int, end: int) -> int:
    """The first line that is stopped by the link that hides the most. It uses up the weights."""
    most, best = 0.0, first
    for line in range(first, end):
        if distances[line] == np.inf or weights[line] == 0:
            continue
        hidden = 0.0
        for other in range(line, end):
            is_same = keys[other, 0] == keys[line, 0] and keys[other, 1] == keys[line, 1]
            if is_same and distances[other] < np.inf:
                hidden, weights[other] = hidden + weights[other], 0.0
        if hidden > most:
            most, best = hidden, line
    return best
