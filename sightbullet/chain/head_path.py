"""The head's own path, which a retracing chain lies along."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, Vec, add_scaled, dot, minus, norm
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import scalar

_LENGTHS_KEPT = 3  # of the body; what is beyond the tail lets the head back up
_MOST_POINTS = 60_000

# How many points have been passed, and the last spot on the path that is within a link's reach.
Cursor = tuple[int, Vec]


class Paths(NamedTuple):
    """A ring buffer for each chain, of points that are at least `gap` metres apart."""

    points: Floats  # (chains, capacity, 3)
    newest: Ints  # (chains,): its slot; older points have higher slots
    counts: Ints
    gap: float


def along_chains(chains: Floats, spacings: Floats) -> Paths:
    """Paths that run through the links of chains (chains, links + 1, 7), and straight on."""
    count, frames, _ = chains.shape
    kept = _LENGTHS_KEPT * float(spacings.sum())
    gap = max(float(spacings.min()) / 20, kept / _MOST_POINTS)
    points = np.zeros((count, math.ceil(kept / gap) + 1, 3))
    tails = vectors.forwards(chains[:, -1])
    points[:, :frames], points[:, frames] = chains[..., :3], chains[:, -1, :3] - tails * kept
    return Paths(points, np.zeros(count, np.int64), np.full(count, frames + 1), gap)


@scalar
def _point(paths: Paths, chain: int, age: int) -> Vec:
    slot = (paths.newest[chain] + age) % paths.points.shape[1]
    return paths.points[chain, slot, 0], paths.points[chain, slot, 1], paths.points[chain, slot, 2]


@scalar
def shift(paths: Paths, chain: int, offset: Vec) -> None:
    for slot in range(paths.points.shape[1]):
        for axis in range(3):
            paths.points[chain, slot, axis] += offset[axis]


@scalar
def visit(paths: Paths, chain: int, before: Vec, head: Frame) -> None:
    """Extends the path to a head that has come from `before`. Backing up shortens it instead."""
    position, ahead, capacity = head[0], vectors.forward(head[1]), paths.points.shape[1]
    if dot(minus(position, before), ahead) < -1e-9 * paths.gap:
        while (
            paths.counts[chain]
            and dot(minus(position, _point(paths, chain, 0)), ahead) < paths.gap / 2
        ):
            paths.newest[chain] = (paths.newest[chain] + 1) % capacity
            paths.counts[chain] -= 1
    elif not paths.counts[chain] or norm(minus(position, _point(paths, chain, 0))) > paths.gap * (
        1 - 1e-6
    ):
        paths.newest[chain] = (paths.newest[chain] - 1) % capacity
        paths.counts[chain] = min(paths.counts[chain] + 1, capacity)
        for axis in range(3):
            paths.points[chain, paths.newest[chain], axis] = position[axis]


@scalar
def next_aim(
    paths: Paths, chain: int, cursor: Cursor, parent: Vec, spacing: float, otherwise: Vec
) -> tuple[Vec, Cursor]:
    """The way for a link to face, from where the path, followed back, leaves its parent's reach."""
    age, inside = cursor
    # A corner right at the reach counts as beyond it: a tangent there would magnify noise.
    reach = spacing * (1 - 1e-10)
    while age < paths.counts[chain] and norm(minus(_point(paths, chain, age), parent)) < reach:
        age, inside = age + 1, _point(paths, chain, age)
    if age == paths.counts[chain]:
        return otherwise, (age, inside)
    if norm(minus(inside, parent)) >= reach:
        inside = parent  # a joint at its limit has pushed the parent off the path
    out, piece = minus(inside, parent), minus(_point(paths, chain, age), inside)
    a, b, c = dot(piece, piece), dot(out, piece), dot(out, out) - spacing * spacing
    inside = add_scaled(inside, piece, (math.sqrt(max(b * b - a * c, 0.0)) - b) / a)
    return minus(parent, inside), (age, inside)
