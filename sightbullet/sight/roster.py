"""What a sensor looks for and is blocked by, and the geometry that stands for each link."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from sightbullet.colliders import census
from sightbullet.colliders.snapshot import Colliders
from sightbullet.colliders.world import Members, World, client_of
from sightbullet.engine import bodies, kinematics
from sightbullet.engine.client import Client
from sightbullet.engine.targets import Link, Point, Target, body_of
from sightbullet.errors import NotFoundError
from sightbullet.geometry import aabb, checks, vectors
from sightbullet.geometry.lines import NO_KEY, Key, covered
from sightbullet.geometry.vectors import Bools, Ints
from sightbullet.sight.eyes import Eye, PlacedEyes
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import POINT, Geometry, Rows, Targets, whole_bodies
from sightbullet.visuals.catalog import Catalog
from sightbullet.visuals.snapshot import Visuals

GeometryName = Literal["collision", "visual"]


class Listing:
    """Bodies, Links and Points, arranged so that many can be looked up at once."""

    def __init__(self, members: tuple[Target, ...]) -> None:
        self.members = members
        self.columns = {member: column for column, member in enumerate(members)}
        self.bodies = frozenset(map(body_of, members)) - {-1}
        self.links = [member for member in members if isinstance(member, Link)]
        ids = [member for member in members if isinstance(member, int)]
        self.column_of_body = np.full(max(ids, default=0) + 2, -1)  # higher ids clip to the last
        self.column_of_body[ids] = [self.columns[body] for body in ids]
        points = [member for member in members if isinstance(member, Point)]
        self.points = Rows(
            np.array([self.columns[point] for point in points], np.int64),
            np.tile(NO_KEY, (len(points), 1)),
            vectors.table((_corners(point) for point in points), 6),
            np.tile((POINT, 0, 1), (len(points), 1)),
        )

    def link_keys(self, client: Client) -> Iterator[tuple[Link, Key]]:
        """Those that exist. Names are looked up each time, as another body may have the id."""
        for link in self.links:
            try:
                yield link, (link.body, kinematics.link_index(client, *link))
            except NotFoundError:
                continue

    def holds(self, client: Client, keys: Ints) -> Bools:
        held: Bools = self.column_of_body.take(keys[:, 0], mode="clip") >= 0
        return (
            held | covered(keys, (key for _, key in self.link_keys(client))) if self.links else held
        )


def _corners(point: Point) -> tuple[float, ...]:
    low, high = aabb.grown((point.position, point.position), point.radius)
    return low + high


class Roster:
    """`obstacles=None` means everything. It follows edits of the world's layers."""

    def __init__(
        self,
        world: World,
        geometry: GeometryName,
        targets: Members | None = None,
        obstacles: Members | None = None,
        warns: bool = True,
    ) -> None:
        checks.instance("world", world, World)
        checks.choice("geometry", geometry, ("collision", "visual"))
        self.world, self.geometry = world, geometry
        self.target_members, self.obstacle_members = targets, obstacles
        self.targets = Listing(())
        self.obstacles = Listing(()) if obstacles else None
        self.wanted: frozenset[int] | None = frozenset() if obstacles else None  # bodies to read
        self._catalog = Catalog(warns)

    def read(self, eyes: Iterable[Eye], reach: float) -> Snapshot:
        """All that is within `reach` of the eyes, and some more."""
        self._follow_layers()
        client = client_of(self.world)
        placed = PlacedEyes(client, eyes)
        colliders: Colliders | None
        visuals: Visuals | None
        if self.geometry == "visual":
            colliders, visuals = self._read_visuals(client)
        else:
            found = census.near(client, placed.surroundings(reach), self.wanted)
            found.jointed.pop(placed.unseen_body(), None)
            colliders, visuals = self._read_colliders(client, found)
        return Snapshot(placed, placed.looking_through(colliders), colliders, visuals)

    def _follow_layers(self) -> None:
        before = self.targets, self.obstacles
        if self.target_members and self.target_members.current() is not self.targets.members:
            self.targets = Listing(self.target_members.current())
        members, listed = self.obstacle_members, self.obstacles
        if members and listed and members.current() is not listed.members:
            self.obstacles = Listing(members.current())
        if self.obstacles and before != (self.targets, self.obstacles):
            self.wanted = self.obstacles.bodies | self.targets.bodies

    def _read_colliders(
        self, client: Client, found: census.Census
    ) -> tuple[Colliders, Visuals | None]:
        """A target with no collider is seen by its visual shapes, which hide nothing."""
        colliders = Colliders(client, found, exact=self.targets.bodies)
        if self.obstacles:
            colliders.is_obstacle = self.obstacles.holds(client, colliders.keys)
        bare = colliders.bare & self.targets.bodies
        for _, key in self.targets.link_keys(client):
            if key[0] in colliders.census.jointed and not colliders.rows_of(key):
                bare.add(key[0])
        return colliders, self._visuals(client, sorted(bare)) if bare else None

    def _read_visuals(self, client: Client) -> tuple[Colliders | None, Visuals]:
        """Colliders stand in for the links whose visual shapes cannot be read.

        The broadphase knows nothing of visual shapes, so they are all read, wherever they are.
        """
        visuals = self._visuals(client, bodies.existing(client.id, self.wanted))
        visuals.is_obstacle = self._blocks(client, visuals.keys)
        if not visuals.unreadable:
            return None, visuals
        colliders = Colliders(client, census.everything(client, dict(visuals.unreadable.keys())))
        stands_in = covered(colliders.keys, visuals.unreadable)
        colliders.is_obstacle = stands_in & self._blocks(client, colliders.keys)
        return colliders, visuals

    def _visuals(self, client: Client, ids: Sequence[int]) -> Visuals:
        return self._catalog.read(client, ids, tuple(map(str, self.world.mesh_folders)))

    def _blocks(self, client: Client, keys: Ints) -> Bools:
        return self.obstacles.holds(client, keys) if self.obstacles else np.ones(len(keys), bool)

    def targets_in(self, snapshot: Snapshot) -> Targets:
        """Each is made of its colliders if the snapshot has them, and else of its visual shapes."""
        listing, colliders = self.targets, snapshot.colliders
        for body in listing.bodies.intersection(colliders.oversized) if colliders else ():
            raise kinematics.oversized(body)
        geometries = snapshot.geometries
        groups = [whole_bodies(geometries[0], 0, listing.column_of_body)]
        if len(geometries) > 1:
            rest = listing.column_of_body.copy()
            rest[groups[0].keys[:, 0]] = -1
            groups.append(whole_bodies(geometries[1], 1, rest))
        if listing.links:
            groups += self._link_targets(geometries, snapshot)
        if len(listing.points.columns):
            groups.append(listing.points)
        return Targets(geometries, groups)

    def _link_targets(self, geometries: list[Geometry], snapshot: Snapshot) -> Iterator[Rows]:
        for link, key in self.targets.link_keys(client_of(self.world)):
            order = [*enumerate(geometries)]
            if (
                self.geometry == "visual"
                and snapshot.visuals
                and key not in snapshot.visuals.unreadable
            ):
                order.reverse()  # colliders were read for its body's other links
            for index, geometry in order:
                if rows := geometry.rows_of(key):
                    low, high = aabb.of_points(geometry.aabbs[rows].reshape(-1, 3))
                    row = (
                        self.targets.columns[link],
                        key,
                        low + high,
                        (index, rows[0], rows[-1] + 1),
                    )
                    yield Rows(*(np.array([part]) for part in row))
                    break
