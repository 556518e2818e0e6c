"""The constraints that keep an arm clear of itself, and of the obstacles in a `FreeSpace`."""

import math
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.chain import capsules
from sightbullet.chain.ik.solver import Residuals, worst_in_each_stretch
from sightbullet.geometry.vectors import Vec
from sightbullet.support.arrays import Floats

# The weight of a metre of missing clearance, relative to a metre between the tip and its goal.
_CLEARANCE_RESIDUAL_WEIGHT = 4
# Cells of extra clearance that the solver aims for, so that a near miss still meets the constraint.
_CLEARANCE_MARGIN_CELLS = 0.25
_SELF_CLEARANCE_MARGIN = 0.03  # the same between two links, as a share of the distance required
_MAX_SAMPLES_PER_LINK = 16  # points at which clearance is tested, which bounds a long link's cost
# An arm's base (the chain's head) may be fixed to an obstacle, such as a wall. The required
# clearance then starts small, and grows steadily with distance along the arm.
_MIN_CLEARANCE_PER_METER_FROM_ARM_BASE = 0.7
_ARM_BASE_CELLS_EXEMPT_FROM_CLEARANCE = 2  # a length along the arm, in grid cells
# The route that guides the arm keeps this clearance where it can.
_ROUTE_CLEARANCE_IN_ARM_RADII = 5
# The search for a route's narrowest place skips this first stretch, which may hug the base's wall.
_ROUTE_FRACTION_NEAR_ARM_BASE = 1 / 8
# Unit steps along +X, +Y, +Z, -X, -Y and -Z, for a central-difference gradient.
_FINITE_DIFFERENCE_DIRECTIONS = np.vstack([np.eye(3), -np.eye(3)])


@runtime_checkable
class Volume(Protocol):
    """The members of `FreeSpace` that `Chain.reach` uses. Pass a `FreeSpace` with `level=False`.

    This protocol exists because the navigation package sits above chains in the import order.
    """

    @property
    def level(self) -> bool:
        """Whether the space is a 2D floor plan rather than a 3D volume."""

    @property
    def cell(self) -> float:
        """The side of a grid cell, in metres."""

    def clearance(self, points: ArrayLike) -> Floats:
        """Return the distance from each point (..., 3) to the nearest obstacle, in metres."""

    def route(
        self, start: ArrayLike, goal: ArrayLike, radius: float, margin: float | None = None
    ) -> Floats:
        """Return waypoints (n, 3) from `start` toward `goal`, for a sphere of `radius` metres."""


class SelfClearanceConstraint:
    """The requirement that no link of an arm overlaps another, apart from its neighbours."""

    def __init__(self, radii: Floats) -> None:
        self._radii = radii

    def is_satisfied(self, frames: Floats) -> bool:
        """Return whether the arm is clear of itself at the given link poses."""
        return not len(capsules.self_overlaps(frames, self._radii, 0.0))

    def residuals(self, frames: Floats) -> Residuals:
        """Return residuals that push the rear link of each close pair away from the front link."""
        overlaps = capsules.self_overlaps(frames, self._radii, _SELF_CLEARANCE_MARGIN)
        links = overlaps[:, [capsules.LINK, capsules.OTHER_LINK]].astype(np.int64)
        worst = worst_in_each_stretch(links[:, 0], overlaps[:, capsules.DEPTH], len(frames) - 1)
        return Residuals(
            links[worst, 1],
            links[worst, 0],
            overlaps[worst, capsules.OTHER_POINT : capsules.OTHER_POINT + 3],
            -_CLEARANCE_RESIDUAL_WEIGHT * overlaps[worst, capsules.NORMAL : capsules.NORMAL + 3],
            _CLEARANCE_RESIDUAL_WEIGHT * overlaps[worst, capsules.DEPTH],
        )


class ClearanceConstraint:
    """The requirement that every link of an arm keeps clear of the obstacles in a space.

    Each link is a capsule from its parent's centre to its own, tested at evenly spaced points.
    """

    def __init__(self, space: Volume, head_position: Vec, spacings: Floats, radii: Floats) -> None:
        self._space = space
        self._head_position = head_position
        link_radii = radii[1:]  # `radii[0]` belongs to the head, which does not move.
        self._max_radius = float(link_radii.max())
        self._link_arc_lengths = spacings.cumsum()  # metres along the arm from the head
        sample_count = min(math.ceil(spacings.max() / space.cell), _MAX_SAMPLES_PER_LINK)
        self._sample_fractions = (np.arange(sample_count) + 1) / sample_count

        # A link's radius is not enough clearance. An obstacle may lie between two sample points,
        # and may be half a cell's diagonal nearer than the distance field says.
        covering_radii = np.hypot(link_radii, spacings / sample_count / 2)
        self._required_clearances = covering_radii[:, None] + space.cell * math.sqrt(3) / 2

        head_clearance = float(space.clearance(head_position))
        if head_clearance < self._required_clearances[0, 0]:
            # The head is mounted on an obstacle, so require only that the arm leads away from it.
            to_link_ends = spacings[:, None] * (1 - self._sample_fractions)
            sample_arc_lengths = self._link_arc_lengths[:, None] - to_link_ends
            past_allowance = sample_arc_lengths - _ARM_BASE_CELLS_EXEMPT_FROM_CLEARANCE * space.cell
            relaxed_clearances = (
                head_clearance + _MIN_CLEARANCE_PER_METER_FROM_ARM_BASE * past_allowance
            )
            self._required_clearances = np.minimum(self._required_clearances, relaxed_clearances)

    def is_satisfied(self, frames: Floats) -> bool:
        """Return whether every link has its required clearance at the given link poses."""
        clearances = self._space.clearance(self._sample_points(frames))
        return bool((clearances >= self._required_clearances).all())

    def residuals(self, frames: Floats) -> Residuals:
        """Return residuals for the links that are too close to an obstacle.

        Each residual pushes the link's worst sample point up the gradient of the distance field.
        """
        points = self._sample_points(frames)
        cell = self._space.cell
        wanted_clearances = self._required_clearances + _CLEARANCE_MARGIN_CELLS * cell
        deficits = wanted_clearances - self._space.clearance(points)
        link_deficits = deficits.max(1)
        (links,) = (link_deficits > 0).nonzero()
        links = links[worst_in_each_stretch(links + 1, link_deficits[links], len(points))]
        worst_samples = deficits[links].argmax(1)
        worst_points = points[links, worst_samples]
        neighbors = worst_points[:, None] + _FINITE_DIFFERENCE_DIRECTIONS * cell / 2
        neighbor_clearances = self._space.clearance(neighbors).reshape(-1, 2, 3)
        gradients = (neighbor_clearances[:, 0] - neighbor_clearances[:, 1]) / cell
        return Residuals(
            links + 1,
            np.zeros_like(links),
            worst_points,
            _CLEARANCE_RESIDUAL_WEIGHT * gradients,
            _CLEARANCE_RESIDUAL_WEIGHT * deficits[links, worst_samples],
        )

    def plan_route(self, goal: Vec) -> tuple[Floats, Floats]:
        """Return waypoints (n, 3) from the head toward `goal`, and the tightness (n,) at each.

        Tightness is 1 / clearance^2, scaled to be 1 at the narrowest place away from the head.
        """
        margin = _ROUTE_CLEARANCE_IN_ARM_RADII * self._max_radius
        route = self._space.route(self._head_position, goal, self._max_radius, margin)
        tightness = 1 / np.maximum(self._space.clearance(route), self._space.cell) ** 2
        skipped_count = int(len(route) * _ROUTE_FRACTION_NEAR_ARM_BASE)
        return route, tightness / tightness[skipped_count:].max()

    def link_targets_on_route(
        self, route: Floats, tightness: Floats, tip_bias: float
    ) -> tuple[Floats, Floats]:
        """Return each link's place on the route (links, 3), and how narrow it is there (0 to 1).

        If the arm is longer than the route, its spare length goes mostly where the route is wide.
        A positive `tip_bias` shifts that length toward the tip, and a negative one toward the head.
        """
        route_lengths = np.append(0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum())
        spare_length_weights = np.exp(tip_bias * np.linspace(0, 1, len(route))) / tightness
        total_spare_length = max(self._link_arc_lengths[-1] - route_lengths[-1], 0)
        cumulative_spare_length = (
            total_spare_length * spare_length_weights.cumsum() / spare_length_weights.sum()
        )
        # Metres of arm used up to each waypoint.
        arm_lengths = route_lengths + cumulative_spare_length
        coordinates = [np.interp(self._link_arc_lengths, arm_lengths, axis) for axis in route.T]
        link_tightness = np.interp(self._link_arc_lengths, arm_lengths, tightness.clip(max=1))
        return np.column_stack(coordinates), link_tightness

    def _sample_points(self, frames: Floats) -> Floats:
        """Return the points (links, samples, 3) along each link at which clearance is tested."""
        starts = frames[:-1, None, :3]
        ends = frames[1:, None, :3]
        points: Floats = starts + (ends - starts) * self._sample_fractions[:, None]
        return points
