"""Sight lines: the question that both geometries answer, with room for the answer.

A key is a pair (body, link). It names a link, or with WHOLE_BODY every link of a body.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sightbullet.geometry.compiled import kernel, scalar
from sightbullet.geometry.tables import Table, Triple, dtype_of, empty, load, store
from sightbullet.geometry.vectors import Bools, Floats, Ints, Vec, along, minus, norm, unit, vec_at

Key = tuple[int, int]
Housings = Ints  # (eyes, n, 2): the keys that each eye looks through, padded with NO_KEY

WHOLE_BODY = -2
NO_LINK = -3  # a housing with this hides nothing, but still says which body carries the eye
NO_KEY: Key = (-1, -1)


class Line:
    start: Triple
    end: Triple
    eye: int  # the index of the eye whose housing it passes through
    body: int  # with `link`, the key of what it is aimed at, which does not block it
    link: int
    distance: float  # from `start` to the nearest hit so far, or inf
    hit_body: int  # with `hit_link`, the key of that hit, or NO_KEY
    hit_link: int
    # The rest are set only for a line from an eye to a target.
    pair: int  # the index of that pair of an eye and a target
    target: int  # the target's index
    weight: float  # how much of the target's outline it stands for
    to_center: bool  # if not, it ends where it first meets the target
    in_view: bool  # whether it enters the target's bounds within the field


LINE = dtype_of(Line)


@scalar
def lay(line: Line, eye: int, start: Vec, end: Vec, aimed_at: Key) -> None:
    """Starts a line that has hit nothing yet."""
    store(line.start, start)
    store(line.end, end)
    line.eye, line.body, line.link = eye, aimed_at[0], aimed_at[1]
    clear_hit(line)


@scalar
def clear_hit(line: Line) -> None:
    line.distance, line.hit_body, line.hit_link = np.inf, -1, -1


def lines_between(starts: Floats, ends: Floats) -> Table[Line]:
    """Lines of the first eye from `starts` (n, 3) to `ends` (n, 3), aimed at nothing."""
    lines: Table[Line] = empty(len(starts), LINE)
    _lay_between(lines, np.ascontiguousarray(starts), np.ascontiguousarray(ends))
    return lines


@kernel
def _lay_between(lines: Table[Line], starts: Floats, ends: Floats) -> None:
    for index in range(len(lines)):
        lay(lines[index], 0, vec_at(starts, index, 0), vec_at(ends, index, 0), NO_KEY)


@scalar
def segment(line: Line) -> tuple[Vec, Vec, float]:
    """A line's origin, unit direction and length."""
    span = minus(load(line.end), load(line.start))
    return load(line.start), unit(span), norm(span)


@scalar
def point_on(line: Line, distance: float) -> Vec:
    origin, direction, _ = segment(line)
    return along(origin, direction, distance)


def covered(keys: NDArray[np.integer], by: Iterable[Key]) -> Bools:
    """Which of the keys (n, 2) share a link with any of some others."""
    found = np.zeros(len(keys), bool)
    for body, link in by:
        is_link = (keys[:, 1] == link) | (keys[:, 1] == WHOLE_BODY) | (link == WHOLE_BODY)
        found |= (keys[:, 0] == body) & is_link
    return found


@scalar
def key_at(keys: Ints, row: int) -> Key:
    return keys[row, 0], keys[row, 1]


@scalar
def _names(key: Key, other: Key) -> bool:
    """Whether a key covers another's link."""
    return key[0] == other[0] and (key[1] == WHOLE_BODY or key[1] == other[1])


@scalar
def is_carrier(housings: Housings, eye: int, body: int) -> bool:
    for slot in range(housings.shape[1]):
        if body >= 0 and housings[eye, slot, 0] == body:
            return True
    return False


@scalar
def can_hide(key: Key, target: Key, eye: int, housings: Housings) -> bool:
    """Whether a link can hide a target from an eye, being part of neither."""
    for slot in range(housings.shape[1]):
        if _names((housings[eye, slot, 0], housings[eye, slot, 1]), key):
            return False
    return not _names(target, key)


@scalar
def can_stop(line: Line, key: Key, housings: Housings, on_target: bool) -> bool:
    """Whether a link counts for a line: as part of its target, or else as an obstacle."""
    target = line.body, line.link
    return _names(target, key) if on_target else can_hide(key, target, line.eye, housings)


@scalar
def record(line: Line, distance: float, key: Key) -> None:
    """Keeps the nearer hit. A tie goes to the lower key, whatever the order of tracing."""
    if distance > line.distance or distance == np.inf:
        return
    body, link = key
    is_lower = body < line.hit_body or (body == line.hit_body and link < line.hit_link)
    if distance < line.distance or is_lower:
        line.distance, line.hit_body, line.hit_link = distance, body, max(link, -1)
