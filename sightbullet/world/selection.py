"""Some bodies, Links and Points, arranged so that many can be looked up at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from sightbullet.errors import NotFoundError
from sightbullet.geometry import obb
from sightbullet.geometry.rays import NO_KEY, LinkKey, matching_keys
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.support import arrays
from sightbullet.support.arrays import Bools, Floats, Ints
from sightbullet.world.state import WorldState
from sightbullet.world.targets import Link, Point, Target, body_of


class Selection:
    """It never changes. A member's column is its place among the `members`."""

    def __init__(self, members: tuple[Target, ...]) -> None:
        self.members = members
        self.columns = {member: column for column, member in enumerate(members)}
        self.bodies = frozenset(map(body_of, members)) - {-1}
        self.links = [member for member in members if isinstance(member, Link)]
        ids = [member for member in members if isinstance(member, int)]
        self._column_of_body = np.full(max(ids, default=0) + 2, -1)  # higher ids clip to the last
        self._column_of_body[ids] = [self.columns[body] for body in ids]
        points = [member for member in members if isinstance(member, Point)]
        self.points = Points(points, [self.columns[point] for point in points]) if points else None

    def body_columns(self, keys: Ints) -> Ints:
        """For each key, the column of its whole body, or -1."""
        columns: Ints = self._column_of_body.take(keys[:, 0], mode="clip")
        return columns

    def link_keys(self, state: WorldState) -> Iterator[tuple[Link, LinkKey]]:
        """Those that exist. Names are looked up each time, as another body may have the id."""
        for link in self.links:
            try:
                yield link, (link.body, state.link_index(*link))
            except NotFoundError:
                continue

    def holds(self, state: WorldState, keys: Ints) -> Bools:
        held = self.body_columns(keys) >= 0
        if self.links:
            held |= matching_keys(keys, (key for _, key in self.link_keys(state)))
        return held


class Points:
    """The `Point` targets, as `geometry.Parts`."""

    def __init__(self, points: Sequence[Point], columns: Sequence[int]) -> None:
        self.columns, self.keys = np.array(columns), np.full((len(points), 2), NO_KEY)
        self._centers = arrays.float_array((point.position for point in points), 3)
        self.known_radii = np.array([point.radius for point in points], np.float64)
        half = self.known_radii[:, None]
        self.aabbs = np.hstack([self._centers - half, self._centers + half])

    def radii(self, rows: Ints) -> Floats:
        return self.known_radii.take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        return bool(np.linalg.norm(self._centers[row] - center) <= radius + self.known_radii[row])

    def obbs_of(self, rows: Ints) -> Floats:
        obbs = np.zeros((len(rows), obb.WIDTH))
        obbs[:, :3], obbs[:, 3 : obb.HALF] = self._centers[rows], IDENTITY
        obbs[:, obb.HALF : obb.PADDING] = self.known_radii[rows, None]
        return obbs
