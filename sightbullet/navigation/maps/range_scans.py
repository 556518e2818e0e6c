"""Comparing adjacent rays of a sensor reading, to average out noise and to find surfaces."""

import math

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.compiled import kernel, scalar

_MAX_AVERAGED_RAYS_PER_SIDE = 6
# Averaging stops at a pair of rays that differ from the mean by this many standard deviations,
# because that pair probably lies across an edge.
_EDGE_THRESHOLD_IN_DEVIATIONS = 3

_MAX_TOUCHING_HIT_SPACING_IN_CELLS = 1.5  # Hits this close lie on one surface, whatever its shape.
_MAX_JOINED_HIT_SPACING_IN_CELLS = 10  # Hits any farther apart may have a door between them.
# Three hits lie on a flat surface if the two steps between them differ by no more than the noise,
# plus this share of their length. The steps lengthen along a surface that is seen at a slant.
_MAX_STEP_CHANGE_PER_LENGTH = 0.2
_MAX_STEP_CHANGE_IN_DEVIATIONS = 3
# Hits that line up this nearly with their rays are more likely on separate obstacles.
_MIN_SINE_OF_INCIDENCE = 0.15


@kernel
def denoised_ranges(ranges: Floats, is_hit: Bools, noises: Floats) -> tuple[Floats, Floats]:
    """Average each hit's range with those beside it on the same surface.

    Returns the new ranges, and the standard deviation that remains in each, as flat arrays.
    """
    means = np.empty(ranges.size)
    deviations = np.empty(ranges.size)
    rows, columns = ranges.shape
    for row in range(rows):
        for column in range(columns):
            total, count = ranges[row, column], 1
            noise = noises[row, column]
            # Rays are added in symmetric pairs, so that a slanted surface does not shift the mean.
            for step in range(
                1, min(_MAX_AVERAGED_RAYS_PER_SIDE, column, columns - 1 - column) + 1
            ):
                left, right = column - step, column + step
                pair_sum = ranges[row, left] + ranges[row, right]
                max_difference = _EDGE_THRESHOLD_IN_DEVIATIONS * noise * math.sqrt(2 + 4 / count)
                are_hits = is_hit[row, left] and is_hit[row, column] and is_hit[row, right]
                if not (are_hits and abs(pair_sum - 2 * total / count) < max_difference):
                    break
                total += pair_sum
                count += 2
            means[row * columns + column] = total / count
            deviations[row * columns + column] = noise / math.sqrt(count)
    return means, deviations


@kernel
def find_joined_hits(
    points: Floats, directions: Floats, is_hit: Bools, deviations: Floats, cell_size: float
) -> Bools:
    """Return whether each hit (n, 3) lies on one surface with the hit of the ray before."""
    is_joined = np.zeros(len(points), np.bool_)
    for ray in range(1, len(points)):
        if not (is_hit[ray - 1] and is_hit[ray]):
            continue
        step = _step_to(points, ray)
        if vectors.norm(step) <= _MAX_TOUCHING_HIT_SPACING_IN_CELLS * cell_size:
            is_joined[ray] = True
        if ray + 1 < len(points) and is_hit[ray + 1]:
            next_step = _step_to(points, ray + 1)
            both_steps = vectors.plus(step, next_step)
            length = vectors.norm(both_steps)
            tolerance = (
                _MAX_STEP_CHANGE_PER_LENGTH * length
                + _MAX_STEP_CHANGE_IN_DEVIATIONS * deviations[ray]
            )
            is_flat = vectors.norm(vectors.minus(next_step, step)) <= tolerance
            width = vectors.norm(vectors.cross(both_steps, vec_at(directions, ray, 0)))
            is_along_ray = width < _MIN_SINE_OF_INCIDENCE * length
            if (
                is_flat
                and not is_along_ray
                and length <= 2 * _MAX_JOINED_HIT_SPACING_IN_CELLS * cell_size
            ):
                is_joined[ray] = is_joined[ray + 1] = True
    return is_joined


@scalar
def _step_to(points: Floats, ray: int) -> Vec:
    return vectors.minus(vec_at(points, ray, 0), vec_at(points, ray - 1, 0))


def upright_spans(points: Floats, is_hit: Bools, tolerances: Floats) -> Floats:
    """Return the lowest and highest z (rows, columns, 2) of the upright face round each hit.

    A face shows as three hits, in adjacent rows, whose (x, y) agree within the `tolerances`. Each
    of those hits then spans the heights up to the next.
    """
    heights = points[..., 2]
    shifts = np.linalg.norm(np.diff(points[..., :2], axis=0), axis=2)
    is_stacked = is_hit[1:] & is_hit[:-1] & (shifts <= tolerances[1:])
    are_three_stacked = is_stacked[1:] & is_stacked[:-1]
    is_face = np.zeros_like(is_stacked)
    is_face[1:] |= are_three_stacked
    is_face[:-1] |= are_three_stacked
    previous_heights, next_heights = heights.copy(), heights.copy()
    previous_heights[1:][is_face] = heights[:-1][is_face]
    next_heights[:-1][is_face] = heights[1:][is_face]
    return np.sort(np.stack([previous_heights, next_heights], axis=2))
