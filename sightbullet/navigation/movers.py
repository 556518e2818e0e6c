"""Things to keep clear of that the free space does not know."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sightbullet.errors import invalid
from sightbullet.geometry import checks, vectors
from sightbullet.geometry.compiled import kernel
from sightbullet.geometry.vectors import Floats, Vec, vec_at
from sightbullet.limits import MAX_DISTANCE
from sightbullet.navigation.arcs import Place
from sightbullet.navigation.model import Model

VELOCITY, RADIUS, COLUMNS = 3, 6, 7  # a table of movers has each one's position first
_SLOW = 0.1  # of the robot's speed; a mover that is slower counts as standing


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
        checks.settle(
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
    table = vectors.table(rows, COLUMNS)
    is_all_points = bool(np.isnan(table[:, RADIUS]).all())
    return table[:, :VELOCITY].copy() if is_all_points else given, table


@kernel
def sort_out(
    table: Floats, model: Model, place: Place, is_level: bool, reach: float
) -> tuple[Floats, Floats]:
    """A table of those that move, and discs (n, 4) for those that stand within `reach` metres."""
    moving, discs = np.empty((len(table), COLUMNS)), np.empty((len(table), 4))
    moving_count = disc_count = 0
    scales = 1.0, 1.0, 0.0 if is_level else 1.0
    for row in range(len(table)):
        at = vectors.stretched(vec_at(table, row, 0), scales)
        velocity = vectors.stretched(vec_at(table, row, VELOCITY), scales)
        size = model.radius if math.isnan(table[row, RADIUS]) else table[row, RADIUS]
        if vectors.norm(velocity) >= _SLOW * model.speed:
            vectors.put_vec(moving, moving_count, 0, at)
            vectors.put_vec(moving, moving_count, VELOCITY, velocity)
            moving[moving_count, RADIUS] = size
            moving_count += 1
        elif vectors.norm(vectors.minus(at, place.position)) < reach + size:
            vectors.put_vec(discs, disc_count, 0, at)
            discs[disc_count, 3] = size
            disc_count += 1
    return moving[:moving_count], discs[:disc_count]
