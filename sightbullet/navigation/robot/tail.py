"""A robot's tail, which is all its links behind the head, as an obstacle to the head.

The links follow the head. So the position that a link has now stays occupied, by the links behind
it, until the tip of the tail has passed that position.
"""

import numpy as np

from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec, vec_at
from sightbullet.navigation.robot.handling import Handling
from sightbullet.support.arrays import Floats
from sightbullet.support.compiled import subroutine

# A tail is a table with a row for each link, from the head backward. After the link's (x, y, z)
# come its distance behind the head along the body, how far the head must keep from the link, and
# how far the head must drive before the link's place is clear.
_ARC_LENGTH_COLUMN, _SEPARATION_COLUMN, _TRAVEL_TO_CLEAR_COLUMN = 3, 4, 5
NO_TAIL = np.empty((0, 6))

# A tail that cuts corners moves more slowly than the head, by about this factor in a tight turn.
_DRAGGED_TAIL_SPEED_RATIO = 0.4

_SEPARATION_IN_ROBOT_RADII = 2.3  # between the head's centre and the body's axis, with a small gap
# A head that is too near its body already may come this much nearer, so that it can drive away.
_MIN_SHARE_OF_PRESENT_SEPARATION = 0.9
# The separation required is capped at this share of the arc length from the head to the link.
_MAX_SEPARATION_PER_BODY_LENGTH = 0.5
_ARC_TOLERANCE_IN_SEPARATIONS = 2


def tail_table(positions: Floats, handling: Handling, is_level: bool) -> Floats:
    """Return the table for a body whose head and links are at `positions` (n, 3)."""
    if not len(positions):
        return NO_TAIL
    points = positions * (1, 1, 0) if is_level else positions
    spacings = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
    # The links are tested as spheres, which must be large enough to close the gaps between them.
    separations = np.hypot(_SEPARATION_IN_ROBOT_RADII * handling.radius, spacings / 2)
    arc_lengths = spacings.cumsum()
    distances = np.linalg.norm(points - points[0], axis=1)
    is_beside_head = distances < _MAX_SEPARATION_PER_BODY_LENGTH * arc_lengths
    reduced = np.minimum(separations, _MIN_SHARE_OF_PRESENT_SEPARATION * distances)
    separations = np.where(is_beside_head, reduced, separations)
    tail_speed_ratio = _DRAGGED_TAIL_SPEED_RATIO if handling.trailer else 1.0
    travel_to_clear = (arc_lengths[-1] - arc_lengths + separations[-1]) / tail_speed_ratio
    return np.column_stack([points, arc_lengths, separations, travel_to_clear])


@subroutine
def touches_tail(tail: Floats, head: Vec, travel: float, strictness: float) -> bool:
    """Return whether the head would touch its body at a point reached after `travel` metres.

    Reversing counts as negative travel. `strictness` scales the separation that is required.
    """
    for row in range(len(tail)):
        if travel > tail[row, _TRAVEL_TO_CLEAR_COLUMN]:
            break  # The tip of the tail has passed this place, and all the places farther back.
        separation = tail[row, _SEPARATION_COLUMN]
        # The travel in reverse is only an estimate, so allow for an error in it.
        behind_head = (
            tail[row, _ARC_LENGTH_COLUMN] + travel - _ARC_TOLERANCE_IN_SEPARATIONS * separation
        )
        required = strictness * min(separation, _MAX_SEPARATION_PER_BODY_LENGTH * behind_head)
        if vectors.norm(vectors.minus(vec_at(tail, row, 0), head)) < required:
            return True
    return False
