"""A fixed set of targets or obstacles, indexed so that many links can be looked up at once."""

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
    """An immutable, ordered set of body ids, `Link`s and `Point`s.

    Attributes:
        members: The targets, in order.
        columns: The index of each member in `members`. It is called a column because a scan's
            results have a row for each eye and a column for each target.
        bodies: The ids of all the bodies involved, including the bodies of `Link` members.
        links: The members that are `Link`s.
        points: The members that are `Point`s, as a table of spheres; None if there are none.
    """

    def __init__(self, members: tuple[Target, ...]) -> None:
        self.members = members
        self.columns = {member: column for column, member in enumerate(members)}
        self.bodies = frozenset(map(body_of, members)) - {-1}
        self.links = [member for member in members if isinstance(member, Link)]

        whole_bodies = [member for member in members if isinstance(member, int)]
        # The array is indexed by body id. Higher ids are clipped to its extra last entry, -1.
        self._column_of_body = np.full(max(whole_bodies, default=0) + 2, -1)
        self._column_of_body[whole_bodies] = [self.columns[body] for body in whole_bodies]

        points = [member for member in members if isinstance(member, Point)]
        point_columns = [self.columns[point] for point in points]
        self.points = PointTargetSpheres(points, point_columns) if points else None

    def member_indices_of_bodies(self, keys: Ints) -> Ints:
        """Return the index in `members` of each key's body, or -1 if that body is not a member."""
        columns: Ints = self._column_of_body.take(keys[:, 0], mode="clip")
        return columns

    def existing_link_members(self, state: WorldState) -> Iterator[tuple[Link, LinkKey]]:
        """Yield each `Link` member that still exists, with its (body id, link index).

        Link names are resolved at every call, since PyBullet may have reused the body's id.
        """
        for link in self.links:
            try:
                yield link, (link.body, state.link_index(link.body, link.link))
            except NotFoundError:
                continue

    def contains_links(self, state: WorldState, keys: Ints) -> Bools:
        """Return whether each (body, link) key is a member, or belongs to a body that is."""
        is_selected = self.member_indices_of_bodies(keys) >= 0
        if self.links:
            is_selected |= matching_keys(
                keys, (key for _, key in self.existing_link_members(state))
            )
        return is_selected


class PointTargetSpheres:
    """The `Point` targets of a selection as spheres, implementing `world.geometry.Parts`.

    `columns` gives the index of each point among the selection's members.
    """

    def __init__(self, points: Sequence[Point], columns: Sequence[int]) -> None:
        self.columns = np.array(columns)
        self.keys = np.full((len(points), 2), NO_KEY)
        self._centers = arrays.float_array((point.position for point in points), 3)
        self.known_radii = np.array([point.radius for point in points], np.float64)
        half = self.known_radii[:, None]
        self.aabbs = np.hstack([self._centers - half, self._centers + half])

    def radii(self, rows: Ints) -> Floats:
        return self.known_radii.take(rows)

    def touches(self, row: int, center: Vec, radius: float) -> bool:
        return bool(np.linalg.norm(self._centers[row] - center) <= radius + self.known_radii[row])

    def obbs_of(self, rows: Ints) -> Floats:
        obbs = np.zeros((len(rows), obb.COLUMN_COUNT))
        obbs[:, :3] = self._centers[rows]
        obbs[:, 3 : obb.HALF_EXTENTS] = IDENTITY
        # Fill the three half extents and the radius column that follows them, all with the radius.
        obbs[:, obb.HALF_EXTENTS : obb.PADDING] = self.known_radii[rows, None]
        return obbs
