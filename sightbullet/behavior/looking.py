"""Clears the cells of a belief that an eye sees, by casting the rays of the eye's own `Sight`."""

import math
from typing import NamedTuple

import numpy as np

from sightbullet.behavior.belief import Belief
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import IN_VIEW, Optics, classify
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import Frame, vec_at
from sightbullet.navigation.maps.grid import ground_height_at
from sightbullet.navigation.maps.lattice import Lattice, cells_near, sees_cell
from sightbullet.navigation.maps.space_maps import SpaceMaps
from sightbullet.sight.view import View
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.support.compiled import kernel, scalar
from sightbullet.support.internals import internal

# Rays are costly, so a view is skipped unless one of these has been exceeded since the last one.
_MAX_TIME_BETWEEN_LOOKS = 0.25  # seconds
_MAX_MOVE_BETWEEN_LOOKS_IN_RANGES = 0.15
_MAX_TURN_BETWEEN_LOOKS_IN_HALF_FIELDS = 0.5
_HEIGHT_TEST_DISTANCE_COUNT = 32  # how many distances are tried, to see if a height is in the field


class _ViewedCells(NamedTuple):
    """What an eye found out about the lattice cells in its field of view."""

    seen: Ints  # the cells in which the eye would have seen a target
    enclosed: Ints  # the cells inside an obstacle that the map lacks, which no viewpoint will show


class BeliefObserver:
    """Clears beliefs where one hunter's views show that there is no target."""

    def __init__(self, space: SpaceMaps) -> None:
        self._space = space
        self._last_view: View | None = None  # the latest view that was used
        self._last_time = 0.0

    def update(
        self, beliefs: list[Belief], view: View, optics: Optics, notice_time: float, time: float
    ) -> None:
        """Let the probability spread, and lower it in the cells that a new view shows.

        A cell must stay in view for `notice_time` seconds to be cleared completely.
        """
        for belief in beliefs:
            belief.advance_to(time)
        elapsed = 0.0
        if self._last_view is not None:
            elapsed = time - self._last_time
            is_alike = _is_much_the_same(view.eye, self._last_view.eye, optics)
            may_skip = is_alike and not notice_time and elapsed < _MAX_TIME_BETWEEN_LOOKS
            if may_skip or view is self._last_view:
                return
        is_unseen = np.any([belief.unseen for belief in beliefs], axis=0)
        cells = _look_at_cells(self._space, view, optics, is_unseen)
        for belief in beliefs:
            belief.mark_seen(cells.seen, elapsed / notice_time if notice_time else 1.0)
            belief.is_given_up[cells.enclosed] = True
        self._last_view = view
        self._last_time = time


def _is_much_the_same(eye: Pose, earlier_eye: Pose, optics: Optics) -> bool:
    """Return whether an eye has moved and turned so little that its two views mostly overlap."""
    distance = math.dist(eye.position, earlier_eye.position)
    turn = math.acos(vectors.clamp(vectors.dot(eye.forward, earlier_eye.forward), 1.0))
    return (
        distance < _MAX_MOVE_BETWEEN_LOOKS_IN_RANGES * optics.far
        and turn < _MAX_TURN_BETWEEN_LOOKS_IN_HALF_FIELDS * optics.half_angle
    )


def _look_at_cells(space: SpaceMaps, view: View, optics: Optics, is_wanted: Bools) -> _ViewedCells:
    """Test the wanted cells that are within `optics` of the view's eye."""
    lattice = space.lattice
    eye = view.eye.position
    cells = cells_near(lattice, eye, optics.bounding_radius)
    cells = cells[is_wanted[cells]]
    if space.known is not None:  # A hunter that is mapping must also visit what is not yet mapped.
        cells = cells[space.known.ravel()[lattice.fine_cells[cells]]]
    cells, points, is_clear_on_map = _points_in_field_of_view(
        lattice, cells, (eye, view.eye.orientation), optics, (space.low[2], space.high[2])
    )
    if not len(cells):
        return _ViewedCells(cells, cells)
    scan = internal(view)
    is_seen = scan.hit_distances(eye, points) == np.inf

    (behind_unmapped,) = (is_clear_on_map & ~is_seen).nonzero()
    if not len(behind_unmapped):
        return _ViewedCells(cells[is_seen], behind_unmapped)
    # Cast each of those rays in reverse. A ray that starts inside a collider hits at distance 0,
    # and one that starts inside a visual shape hits nothing. Either way, the point is enclosed.
    distances = scan.hit_distances(points[behind_unmapped], np.tile(eye, (len(behind_unmapped), 1)))
    is_enclosed = (distances == 0) | (distances == np.inf)
    return _ViewedCells(cells[is_seen], cells[behind_unmapped[is_enclosed]])


@kernel
def _points_in_field_of_view(
    lattice: Lattice, cells: Ints, eye: Frame, optics: Optics, height_range: tuple[float, float]
) -> tuple[Ints, Floats, Bools]:
    """Choose the point where a target would be in each free cell, and keep those in the field.

    On a floor plan, a cell is a column between two heights above the ground. A target is taken to
    be halfway up the column, but no higher than the eye. If the field of view misses that height
    at every distance, the point of the column that is nearest to the optical axis is used.

    Returns:
        The cells that are kept, their points, and whether the map shows a line of sight to each.
    """
    position, orientation = eye
    forward = vectors.forward(orientation)
    is_floor_plan = lattice.grid.is_level
    bottom, top = max(height_range[0], 0.0), height_range[1]
    eye_height = position[2] - ground_height_at(lattice.field.grid, lattice.ground, position)
    target_height = max(min((bottom + top) / 2, eye_height), height_range[0])

    ground_under_eye = position[2] - eye_height
    can_see_target_height = _reaches_height(eye, optics, ground_under_eye + target_height)

    kept_cells = np.empty(len(cells), np.int64)
    points = np.empty((len(cells), 3))
    is_clear_on_map = np.empty(len(cells), np.bool_)
    count = 0
    for cell in cells:
        x, y, z = point = vec_at(lattice.points, cell, 0)
        if is_floor_plan:
            ground = ground_height_at(lattice.field.grid, lattice.ground, point)
            point = x, y, ground + target_height
            if not can_see_target_height:
                ahead = max((x - position[0]) * forward[0] + (y - position[1]) * forward[1], 0.0)
                z = position[2] + ahead * forward[2] / max(1 - forward[2] ** 2, 1e-9)
                point = x, y, min(max(z, ground + height_range[0]), ground + top)
        is_in_field = classify(optics, vectors.to_local(eye, point), False) == IN_VIEW
        if is_in_field and lattice.clearances[cell]:
            kept_cells[count] = cell
            vectors.put_vec(points, count, 0, point)
            map_eye = position[0], position[1], 0.0 if is_floor_plan else position[2]
            is_clear_on_map[count] = sees_cell(lattice, map_eye, cell)
            count += 1
    return kept_cells[:count], points[:count], is_clear_on_map[:count]


@scalar
def _reaches_height(eye: Frame, optics: Optics, z: float) -> bool:
    """Return whether the field of view takes in a world height, at any distance straight ahead."""
    x, y, _ = vectors.forward(eye[1])
    step = vectors.scaled(vectors.unit((x, y, 0.0)), optics.far / _HEIGHT_TEST_DISTANCE_COUNT)
    for index in range(_HEIGHT_TEST_DISTANCE_COUNT):
        point = vectors.add_scaled((eye[0][0], eye[0][1], z), step, index + 0.5)
        if classify(optics, vectors.to_local(eye, point), False) == IN_VIEW:
            return True
    return False
