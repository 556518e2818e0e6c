"""The lines along which an eye looks at a target: one to its centre, or many over its outline."""

from typing import NamedTuple

import numpy as np

from sightbullet.geometry import aabb, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.fields import Optics
from sightbullet.geometry.lines import Eyes, Lines, segment
from sightbullet.geometry.vectors import Bools, Floats, Ints
from sightbullet.sight import sampling
from sightbullet.sight.targets import Targets

_SPARE = 1.6  # lines tried for each one wanted, since a target seldom fills its OBBs
_ENOUGH = 0.5  # of the lines wanted must hit, or the pair is sampled again more densely
_ROUNDS, _MOST_GROWTH, _MOST_LINES = 3, 8, 8192


class Aims(NamedTuple):
    """A row for each line, in order of pair. Every pair has at least one."""

    lines: Lines
    pair: Ints
    weight: Floats  # how much of its target's outline it stands for
    to_center: Bools  # if not, it ends where it first meets its target


def at_centers(optics: Optics, eyes: Eyes, targets: Targets, eye: Ints, target: Ints) -> Aims:
    ends, keys, pair, weight, to_center = _centers(target, targets.keys, targets.aabbs)
    aims = Aims(Lines(eye, ends, keys), pair, weight, to_center)
    if optics.is_flat:
        _shorten_past_far_plane(optics, eyes, targets, target, aims.lines)
    return aims


@kernel
def _centers(target: Ints, keys: Ints, aabbs: Floats) -> tuple[Floats, Ints, Ints, Floats, Bools]:
    count = len(target)
    ends, line_keys = np.empty((count, 3)), np.empty((count, 2), np.int64)
    pairs, weights, to_center = (
        np.empty(count, np.int64),
        np.empty(count),
        np.empty(count, np.bool_),
    )
    for pair in range(count):
        vectors.put_vec(ends, pair, 0, aabb.center(aabb.at(aabbs, target[pair])))
        line_keys[pair, 0], line_keys[pair, 1] = keys[target[pair], 0], keys[target[pair], 1]
        pairs[pair], weights[pair], to_center[pair] = pair, 1.0, True
    return ends, line_keys, pairs, weights, to_center


def _shorten_past_far_plane(
    optics: Optics, eyes: Eyes, targets: Targets, target: Ints, lines: Lines
) -> None:
    """It is a target's surface that has to be in range, so such a line ends there instead."""
    beyond = _past_far_plane(optics, eyes, lines)
    if len(beyond):
        distances = targets.surface_distances(eyes, lines, beyond, target[beyond])
        _end_at(eyes, lines, beyond, distances)


@kernel
def _past_far_plane(optics: Optics, eyes: Eyes, lines: Lines) -> Ints:
    found, count = np.empty(len(lines.eye), np.int64), 0
    for line in range(len(lines.eye)):
        frame, found[count] = vectors.frame_at(eyes.frames, lines.eye[line]), line
        count += vectors.to_local(frame, vectors.vec_at(lines.ends, line, 0))[0] > optics.far
    return found[:count]


@kernel
def _end_at(eyes: Eyes, lines: Lines, which: Ints, distances: Floats) -> None:
    """Leaves a line as it is where its distance is inf."""
    for slot in range(len(which)):
        if distances[slot] < np.inf:
            origin, direction, _ = segment(eyes, lines, which[slot])
            vectors.put_vec(
                lines.ends, which[slot], 0, vectors.along(origin, direction, distances[slot])
            )


def at_outlines(
    optics: Optics, eyes: Eyes, targets: Targets, eye: Ints, target: Ints, samples: int
) -> Aims:
    """About `samples` lines for each pair, evenly spread over what the eye sees of the target.

    Lines are spread over its OBBs, and those that miss the target itself are dropped. A pair that
    is left with none is looked at by its centre.
    """
    obbs, spans = targets.obbs(np.bincount(target).nonzero()[0])
    pending, goals = np.arange(len(eye)), np.full(len(eye), samples * _SPARE)
    found, unmet = [], np.ones(len(eye), bool)
    for rounds_left in reversed(range(_ROUNDS)):
        slot, ends, weight = sampling.spread(
            optics, eyes.frames, eye[pending], spans[target[pending]], obbs, goals, samples
        )
        pair, every = pending[slot], np.arange(len(slot))
        lines = Lines(eye[pair], ends, targets.keys[target[pair]])
        distances = targets.surface_distances(eyes, lines, every, target[pair])
        _end_at(eyes, lines, every, distances)
        hit = distances < np.inf
        tried = np.bincount(slot, minlength=len(pending))
        met = np.bincount(slot, hit, len(pending))
        again = (
            (met < _ENOUGH * samples) & (met < tried) & (goals < _MOST_LINES) & (rounds_left > 0)
        )
        kept = hit & ~again[slot]
        found.append((pair[kept], ends[kept], weight[kept], np.zeros(kept.sum(), bool)))
        unmet[pair[kept]] = False
        growth = samples / np.maximum(met[again], samples / _MOST_GROWTH)
        pending, goals = pending[again], np.minimum(goals[again] * growth, _MOST_LINES)
        if not len(pending):
            break
    if unmet.any():
        (rest,) = unmet.nonzero()
        centers = at_centers(optics, eyes, targets, eye[rest], target[rest])
        found.append((rest, centers.lines.ends, centers.weight, centers.to_center))
    pair, ends, weight, to_center = map(np.concatenate, zip(*found))
    order = pair.argsort(kind="stable")
    pair = pair[order]
    lines = Lines(eye[pair], ends[order], targets.keys[target[pair]])
    return Aims(lines, pair, weight[order], to_center[order])
