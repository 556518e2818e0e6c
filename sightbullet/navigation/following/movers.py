"""Movers: obstacles that are not in the map, such as people and other robots."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry.vectors import Vec
from sightbullet.limits import MAX_DISTANCE
from sightbullet.support import arrays, checks
from sightbullet.support.arrays import Floats

# A table of movers has one row of (x, y, z, vx, vy, vz, radius) for each mover.
VELOCITY_COLUMN = 3  # The first of the three velocity columns.
RADIUS_COLUMN = 6
MOVER_COLUMNS = 7  # The number of columns.


@dataclass(frozen=True, slots=True, init=False)
class Mover:
    """A person, robot or other object that a `Navigator` should avoid.

    A mover is a sphere, or a disc on a floor plan, and is predicted to keep a constant velocity.

    Args:
        position: The current position in metres: (x, y, z), or (x, y) for a height of 0.
        velocity: The velocity in m/s: (x, y, z), or (x, y) for no vertical motion.
        radius: The radius in metres.
    """

    position: Vec
    velocity: Vec
    radius: float

    def __init__(self, position: ArrayLike, velocity: ArrayLike, radius: float) -> None:
        checks.set_frozen(
            self,
            position=_checked_vector("position", position),
            velocity=_checked_vector("velocity", velocity),
            radius=checks.number("radius", radius, 0, MAX_DISTANCE),
        )


def _checked_vector(name: str, value: Any) -> Vec:
    """Validate a user's (x, y, z) or (x, y). A missing z is 0."""
    is_pair = hasattr(value, "__len__") and len(value) == 2
    return checks.vector(name, (*value, 0.0) if is_pair else value)


class MoverArray(Sequence[Mover]):
    """A sequence of movers backed by one array, so that a simulation can pass many movers cheaply.

    Each row of `table` is one mover's (x, y, z, vx, vy, vz, radius).
    """

    def __init__(self, table: Floats) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return MoverArray(self.table[index])
        row = self.table[index].tolist()
        return Mover(row[:VELOCITY_COLUMN], row[VELOCITY_COLUMN:RADIUS_COLUMN], row[RADIUS_COLUMN])


Avoided = Floats | Sequence[Mover | Vec]
"""What a `Navigator` is avoiding: a sequence of `Mover`s and (x, y, z) points, or an (n, 3) array
if there are only points."""


def checked_movers(items: Any) -> tuple[Avoided, Floats]:
    """Validate a value for `Navigator.avoid`, and return it both as items and as an array.

    Each array row is (x, y, z, vx, vy, vz, radius). An item that is just a point gets zero velocity
    and a radius of NaN, which stands for the robot's own radius.
    """
    if isinstance(items, MoverArray):
        return items, items.table
    if not isinstance(items, Iterable):
        raise invalid("avoid", items, "a list of Movers or points")
    checked_items = tuple(
        item if isinstance(item, Mover) else _checked_vector("avoid", item) for item in items
    )
    rows = [
        (*item.position, *item.velocity, item.radius)
        if isinstance(item, Mover)
        else (*item, 0.0, 0.0, 0.0, math.nan)
        for item in checked_items
    ]
    table = arrays.float_array(rows, MOVER_COLUMNS)
    has_only_points = np.isnan(table[:, RADIUS_COLUMN]).all()
    if has_only_points:
        return table[:, :VELOCITY_COLUMN].copy(), table
    return checked_items, table
