"""Overlap tests between the capsules of chains, for self-collision and for two creatures.

Link `k` is a capsule from the centre of link `k - 1` to its own centre, and the head is a sphere.
The tests return a row for each link that overlaps something, which describes its deepest overlap.
"""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, add_scaled, dot, minus, norm, vec_at
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import kernel, scalar, subroutine

# The columns of an overlap. The point, on the other link's axis, and the normal, which points from
# the other link toward this one, take three columns each.
LINK, OTHER_LINK, DEPTH, OTHER_POINT, NORMAL = 0, 1, 2, 3, 6
_OVERLAP_COLUMN_COUNT = 9

# The separation required of two links is capped at this share of the arc length between them,
# because thick links that are close together overlap even when the chain is straight.
MAX_SEPARATION_PER_CHAIN_LENGTH = 0.8
# A tighter turn than this causes self-collision.
MIN_TURN_RADIUS_IN_BODY_RADII = 1.15
_CROSSING_DISTANCE = 1e-9  # metres: axes that are this close cross, and give no normal


@kernel
def self_overlaps(frames: Floats, radii: Floats, margin: float) -> Floats:
    """Return each link's deepest overlap with a link behind it on the same chain.

    `margin` is extra separation that is wanted, as a share of the separation that is required.
    """
    count = len(frames)
    arc_lengths = np.empty(count)  # metres along the chain from the head
    arc_lengths[0] = 0.0
    max_spacing = 0.0
    max_radius = radii[0]
    for link in range(1, count):
        spacing = norm(minus(vec_at(frames, link, 0), vec_at(frames, link - 1, 0)))
        arc_lengths[link] = arc_lengths[link - 1] + spacing
        max_spacing = max(max_spacing, spacing)
        max_radius = max(max_radius, radii[link])

    overlaps = np.empty((count, _OVERLAP_COLUMN_COUNT))
    found = 0
    for link in range(count):
        overlaps[found, DEPTH] = 0.0
        contact_range = (1 + margin) * (radii[link] + max_radius) + 2 * max_spacing
        other = link + 2
        while other < count:
            excess = norm(minus(vec_at(frames, other, 0), vec_at(frames, link, 0))) - contact_range
            if excess > 0:
                # Each further link is at most one spacing nearer, so several can be skipped.
                other += 1 + int(excess / max_spacing)
                continue
            length_between = arc_lengths[other - 1] - arc_lengths[link]
            separation = (1 + margin) * min(
                radii[link] + radii[other], MAX_SEPARATION_PER_CHAIN_LENGTH * length_between
            )
            _record_if_deeper(overlaps, found, frames, link, frames, other, separation)
            other += 1
        found += overlaps[found, DEPTH] > 0
    return overlaps[:found]


@kernel
def overlaps_between(
    frames: Floats, radii: Floats, other_frames: Floats, other_radii: Floats
) -> Floats:
    """Return each link's deepest overlap with another chain."""
    overlaps = np.empty((len(frames), _OVERLAP_COLUMN_COUNT))
    found = 0
    for link in range(len(frames)):
        overlaps[found, DEPTH] = 0.0
        for other in range(len(other_frames)):
            separation = radii[link] + other_radii[other]
            _record_if_deeper(overlaps, found, frames, link, other_frames, other, separation)
        found += overlaps[found, DEPTH] > 0
    return overlaps[:found]


@subroutine
def _record_if_deeper(
    overlaps: Floats,
    row: int,
    frames: Floats,
    link: int,
    other_frames: Floats,
    other: int,
    separation: float,
) -> None:
    """Write the overlap of two links into a row, unless the row already has a deeper one.

    The links overlap if their axes are less than `separation` metres apart.
    """
    start = vec_at(frames, max(link - 1, 0), 0)
    axis = minus(vec_at(frames, link, 0), start)
    other_start = vec_at(other_frames, max(other - 1, 0), 0)
    other_axis = minus(vec_at(other_frames, other, 0), other_start)
    point, other_point = _closest_points(start, axis, other_start, other_axis)
    offset = minus(point, other_point)
    distance = norm(offset)
    if separation - distance > overlaps[row, DEPTH]:
        if distance < _CROSSING_DISTANCE:
            offset = vectors.cross(axis, other_axis)
        overlaps[row, LINK] = link
        overlaps[row, OTHER_LINK] = other
        overlaps[row, DEPTH] = separation - distance
        vectors.put_vec(overlaps, row, OTHER_POINT, other_point)
        vectors.put_vec(overlaps, row, NORMAL, vectors.unit(offset))


@scalar
def _closest_points(start: Vec, axis: Vec, other_start: Vec, other_axis: Vec) -> tuple[Vec, Vec]:
    """Return the closest pair of points on two line segments, each given as a start and an axis."""
    # Find the closest point between the two infinite lines. For parallel lines, any point will do.
    normal = vectors.cross(axis, other_axis)
    numerator = dot(vectors.cross(minus(other_start, start), other_axis), normal)
    point = add_scaled(start, axis, _clamped_fraction(numerator, dot(normal, normal)))
    # Projecting onto each segment in turn corrects for the ends of the segments.
    other_point = _closest_on_segment(other_start, other_axis, point)
    return _closest_on_segment(start, axis, other_point), other_point


@scalar
def _closest_on_segment(start: Vec, axis: Vec, point: Vec) -> Vec:
    fraction = _clamped_fraction(dot(minus(point, start), axis), dot(axis, axis))
    return add_scaled(start, axis, fraction)


@scalar
def _clamped_fraction(numerator: float, denominator: float) -> float:
    """Return the quotient, clamped to the range from 0 to 1. The denominator may be 0."""
    return min(max(numerator / (denominator + 1e-300), 0.0), 1.0)
