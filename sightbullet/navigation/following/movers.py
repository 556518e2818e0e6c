"""Things to keep clear of that the free space does not know."""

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

VELOCITY, RADIUS, COLUMNS = 3, 6, 7  # a table of movers has each one's position first


@dataclass(frozen=True, slots=True, init=False)
class Mover:
    """A person, robot or thing to avoid: a ball of `radius` metres, or on a floor plan a disc.

    It is at `position` now, and is expected to keep its `velocity` in m/s. Each is (x, y, z), or
    (x, y) for a height of 0.
    """

    position: Vec
    velocity: Vec
    radius: float

    def __init__(self, position: ArrayLike, velocity: ArrayLike, radius: float) -> None:
        checks.set_frozen(
            self,
            position=_vector("position", position),
            velocity=_vector("velocity", velocity),
            radius=checks.number("radius", radius, 0, MAX_DISTANCE),
        )


def _vector(name: str, value: Any) -> Vec:
    is_pair = hasattr(value, "__len__") and len(value) == 2
    return checks.vector(name, (*value, 0.0) if is_pair else value)


class Crowd(Sequence[Mover]):
    """Many movers, which a scene hands over as one table."""

    def __init__(self, table: Floats) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Crowd(self.table[index])
        row = self.table[index].tolist()
        return Mover(row[:VELOCITY], row[VELOCITY:RADIUS], row[RADIUS])


Avoided = Floats | Sequence[Mover | Vec]


def checked(items: Any) -> tuple[Avoided, Floats]:
    """What was given, and its table. A bare point's radius is NaN, for "the robot's own"."""
    if isinstance(items, Crowd):
        return items, items.table
    if not isinstance(items, Iterable):
        raise invalid("avoid", items, "a list of Movers or points")
    given = tuple(item if isinstance(item, Mover) else _vector("avoid", item) for item in items)
    rows = [
        (*item.position, *item.velocity, item.radius)
        if isinstance(item, Mover)
        else (*item, 0.0, 0.0, 0.0, math.nan)
        for item in given
    ]
    table = arrays.float_array(rows, COLUMNS)
    is_all_points = bool(np.isnan(table[:, RADIUS]).all())
    return table[:, :VELOCITY].copy() if is_all_points else given, table
