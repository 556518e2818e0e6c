"""Sight lines and their hits: the question that both geometries answer, and the answer.

A key is a pair (body, link). It names a link, or with WHOLE_BODY every link of a body.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.compiled import scalar
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec, along, minus, norm, unit, vec_at

Key = tuple[int, int]

WHOLE_BODY = -2
NO_LINK = -3
NO_KEY: Key = (-1, -1)


class Eyes(NamedTuple):
    """Where lines start. Eye `e` looks through the keys `clear[bounds[e] : bounds[e + 1]]`.

    Every body that carries an eye has at least one key there, if only with NO_LINK.
    """

    frames: Floats  # (eyes, 7)
    bounds: Ints  # (eyes + 1,)
    clear: Ints  # (n, 2)


class Lines(NamedTuple):
    eye: Ints  # (n,): the index of the eye that each starts at
    ends: Floats  # (n, 3)
    target: Ints  # (n, 2): the key of what each is aimed at, which does not block it
    skips: Floats = np.empty(0)  # (n,) if given: each starts, and is measured from, this far out


class Hits(NamedTuple):
    """The nearest hit so far on each line. Tracing only ever brings a hit nearer."""

    distance: Floats  # (n,), inf for none
    key: Ints  # (n, 2), NO_KEY for none


def no_hits(count: int) -> Hits:
    hits = Hits(np.empty(count), np.empty((count, 2), np.int64))
    hits.distance.fill(np.inf)
    hits.key.fill(-1)
    return hits


def bare_eyes(frames: Floats) -> Eyes:
    """Eyes that look through nothing."""
    return Eyes(frames, np.zeros(len(frames) + 1, np.int64), np.empty((0, 2), np.int64))


def covered(keys: NDArray[np.integer], by: Iterable[Key]) -> Bools:
    """Which of the keys (n, 2) share a link with any of some others."""
    found = np.zeros(len(keys), bool)
    for body, link in by:
        is_link = (keys[:, 1] == link) | (keys[:, 1] == WHOLE_BODY) | (link == WHOLE_BODY)
        found |= (keys[:, 0] == body) & is_link
    return found


@scalar
def segment(eyes: Eyes, lines: Lines, line: int) -> tuple[Vec, Vec, float]:
    """A line's origin, unit direction and length."""
    origin = vec_at(eyes.frames, lines.eye[line], 0)
    span = minus(vec_at(lines.ends, line, 0), origin)
    direction, skip = unit(span), lines.skips[line] if len(lines.skips) else 0.0
    return along(origin, direction, skip), direction, norm(span) - skip


@scalar
def names(keys: Ints, row: int, body: int, link: int) -> bool:
    """Whether the key in a row covers this link."""
    return bool(keys[row, 0] == body and (keys[row, 1] == WHOLE_BODY or keys[row, 1] == link))


@scalar
def looks_through(eyes: Eyes, eye: int, body: int, link: int) -> bool:
    for row in range(eyes.bounds[eye], eyes.bounds[eye + 1]):
        if names(eyes.clear, row, body, link):
            return True
    return False


@scalar
def is_carrier(eyes: Eyes, eye: int, body: int) -> bool:
    for row in range(eyes.bounds[eye], eyes.bounds[eye + 1]):
        if eyes.clear[row, 0] == body:
            return True
    return False


@scalar
def can_stop(eyes: Eyes, lines: Lines, line: int, body: int, link: int, on_target: bool) -> bool:
    """Whether a link counts for a line: as part of its target, or else as an obstacle."""
    if names(lines.target, line, body, link):
        return on_target
    return not on_target and not looks_through(eyes, lines.eye[line], body, link)


@scalar
def record(hits: Hits, line: int, distance: float, body: int, link: int) -> None:
    """Keeps the nearer hit. A tie goes to the lower key, whatever the order of tracing."""
    if distance > hits.distance[line] or distance == np.inf:
        return
    known_body, known_link = hits.key[line, 0], hits.key[line, 1]
    is_lower = body < known_body or (body == known_body and link < known_link)
    if distance < hits.distance[line] or is_lower:
        hits.distance[line], hits.key[line, 0], hits.key[line, 1] = distance, body, max(link, -1)
