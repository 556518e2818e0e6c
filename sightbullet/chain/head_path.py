"""The recorded path of a chain's head, along which the links lie when `motion="retrace"`."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Frame, Vec, add_scaled, dot, minus, norm
from sightbullet.support.arrays import Floats, Ints
from sightbullet.support.compiled import scalar

# The recorded path is longer than the chain, so that the chain can reverse along it.
_PATH_LENGTH_IN_CHAIN_LENGTHS = 3
_PATH_POINTS_PER_LINK = 20  # per shortest link length: more points are smoother but slower
_MAX_PATH_POINTS = 60_000  # points for each chain, which bounds the memory for a very long chain

# A cursor on the head's recorded path: the number of recorded points between the head and the
# cursor, and the cursor's position in the world.
PathIndexAndPosition = tuple[int, Vec]


class HeadPaths(NamedTuple):
    """The recent positions of the heads of a batch of chains, in one ring buffer for each chain."""

    points: Floats  # (chains, capacity, 3), in world coordinates
    newest_slots: Ints  # (chains,): the newest point's index. Older points follow, wrapping round.
    point_counts: Ints  # (chains,): how many slots of each ring buffer are in use
    min_point_gap: float  # metres that a head must move before another point is recorded


def initial_paths(all_frames: Floats, spacings: Floats) -> HeadPaths:
    """Return paths that run from each head through its links, then straight back from the tail.

    `all_frames` is (chains, links + 1, 7), with each chain's head first.
    """
    chain_count, frame_count, _ = all_frames.shape
    history_length = _PATH_LENGTH_IN_CHAIN_LENGTHS * float(spacings.sum())
    min_point_gap = max(
        float(spacings.min()) / _PATH_POINTS_PER_LINK, history_length / _MAX_PATH_POINTS
    )
    points = np.zeros((chain_count, math.ceil(history_length / min_point_gap) + 1, 3))
    tail_frames = all_frames[:, -1]
    points[:, :frame_count] = all_frames[..., :3]
    points[:, frame_count] = (
        tail_frames[:, :3] - vectors.forward_vectors(tail_frames) * history_length
    )
    newest_slots = np.zeros(chain_count, np.int64)
    return HeadPaths(points, newest_slots, np.full(chain_count, frame_count + 1), min_point_gap)


@scalar
def _point_at(paths: HeadPaths, chain: int, age: int) -> Vec:
    """Return a point of one chain's path. `age` is 0 for the newest point, 1 for the one before."""
    slot = (paths.newest_slots[chain] + age) % paths.points.shape[1]
    return paths.points[chain, slot, 0], paths.points[chain, slot, 1], paths.points[chain, slot, 2]


@scalar
def translate_path(paths: HeadPaths, chain: int, offset: Vec) -> None:
    """Add `offset` to every point of one chain's path."""
    for slot in range(paths.points.shape[1]):
        for axis in range(3):
            paths.points[chain, slot, axis] += offset[axis]


@scalar
def record_head_move(paths: HeadPaths, chain: int, old_position: Vec, head: Frame) -> None:
    """Extend a chain's path to the head's new position, or shorten the path if the head reversed.

    `old_position` is where the head was before this move.
    """
    position, orientation = head
    forward = vectors.forward(orientation)
    capacity = paths.points.shape[1]
    # The 1e-9 here and the 1e-6 below keep rounding errors from deciding the comparisons.
    is_reversing = dot(minus(position, old_position), forward) < -1e-9 * paths.min_point_gap
    if is_reversing:
        # Discard the newest points until one lies at least half the minimum gap behind the head.
        while paths.point_counts[chain]:
            if dot(minus(position, _point_at(paths, chain, 0)), forward) >= paths.min_point_gap / 2:
                break
            paths.newest_slots[chain] = (paths.newest_slots[chain] + 1) % capacity
            paths.point_counts[chain] -= 1
    else:
        distance_moved = norm(minus(position, _point_at(paths, chain, 0)))
        if not paths.point_counts[chain] or distance_moved > paths.min_point_gap * (1 - 1e-6):
            paths.newest_slots[chain] = (paths.newest_slots[chain] - 1) % capacity
            paths.point_counts[chain] = min(paths.point_counts[chain] + 1, capacity)
            for axis in range(3):
                paths.points[chain, paths.newest_slots[chain], axis] = position[axis]


@scalar
def next_link_direction(
    paths: HeadPaths,
    chain: int,
    cursor: PathIndexAndPosition,
    parent: Vec,
    spacing: float,
    fallback: Vec,
) -> tuple[Vec, PathIndexAndPosition]:
    """Return the direction that the next link must face to lie on the path, and the new cursor.

    Imagine a sphere of radius `spacing` around the parent link. The link belongs where the head's
    path, followed backward from the cursor, leaves that sphere. If the path ends inside the
    sphere, `fallback` is returned as the direction.
    """
    age, segment_start = cursor
    # A path point right on the sphere counts as outside. Otherwise the next segment could be
    # tangent to the sphere, and its crossing would magnify rounding errors.
    radius = spacing * (1 - 1e-10)
    point_count = paths.point_counts[chain]
    while age < point_count and norm(minus(_point_at(paths, chain, age), parent)) < radius:
        segment_start = _point_at(paths, chain, age)
        age += 1
    if age == point_count:
        return fallback, (age, segment_start)
    if norm(minus(segment_start, parent)) >= radius:
        segment_start = parent  # A joint at its limit has pushed the parent off the path.
    # Intersect the segment with the sphere, by solving a t^2 + 2 b t + c = 0 for the larger root.
    from_parent = minus(segment_start, parent)
    segment = minus(_point_at(paths, chain, age), segment_start)
    a = dot(segment, segment)
    b = dot(from_parent, segment)
    c = dot(from_parent, from_parent) - spacing * spacing
    crossing = add_scaled(segment_start, segment, (math.sqrt(max(b * b - a * c, 0.0)) - b) / a)
    return minus(parent, crossing), (age, crossing)
