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
from sightbullet.geometry import checks
from sightbullet.geometry.lines import Key, covered
from sightbullet.geometry.vectors import Bools, Ints
from sightbullet.sight.eyes import Eye, PlacedEyes
from sightbullet.sight.snapshot import Snapshot
from sightbullet.sight.targets import Geometry, Group, Points, Targets, one_link, whole_bodies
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
        self._is_body_listed = self.column_of_body >= 0
        points = [member for member in members if isinstance(member, Point)]
        self.points = Points(points, [self.columns[point] for point in points]) if points else None

    def link_keys(self, client: Client) -> Iterator[tuple[Link, Key]]:
        """Those that exist. Names are looked up each time, as another body may have the id."""
        for link in self.links:
            try:
                yield link, (link.body, kinematics.link_index(client, *link))
            except NotFoundError:
                continue

    def holds(self, client: Client, keys: Ints) -> Bools:
        held: Bools = self._is_body_listed.take(keys[:, 0], mode="clip")
        return (
            held | covered(keys, (key for _, key in self.link_keys(client))) if self.links else held
        )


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
        return Snapshot(placed, placed.housings(colliders), colliders, visuals)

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
        colliders.is_obstacle = self._blocks(client, colliders.keys)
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
            rest[groups[0].rows["body"]] = -1
            groups.append(whole_bodies(geometries[1], 1, rest))
        if listing.links:
            groups += self._link_targets(geometries, snapshot)
        return Targets(geometries, groups, listing.points)

    def _link_targets(self, geometries: list[Geometry], snapshot: Snapshot) -> Iterator[Group]:
        visuals = snapshot.visuals if self.geometry == "visual" else None
        for link, key in self.targets.link_keys(client_of(self.world)):
            order = [*enumerate(geometries)]
            if visuals and key not in visuals.unreadable:
                order.reverse()  # colliders were read for its body's other links
            for index, geometry in order:
                if parts := geometry.rows_of(key):
                    yield one_link(geometry, index, parts, key, self.targets.columns[link])
                    break
