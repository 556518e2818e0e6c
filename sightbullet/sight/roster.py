"""Which targets and obstacles a scan has to read."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sightbullet.engine import overlap
from sightbullet.engine.client import Client
from sightbullet.engine.figures import figure_of
from sightbullet.engine.occlusion import Obstacles
from sightbullet.engine.targets import Target, body_of
from sightbullet.errors import invalid
from sightbullet.geometry import boxes
from sightbullet.geometry.boxes import Box
from sightbullet.geometry.vectors import Floats


class Nearby(NamedTuple):
    client: Client
    targets: list[Target]
    bounds: Floats  # (8, targets): a box, then the inner and outer radius about its middle
    obstacles: Obstacles
    targets_block: bool  # whether any target is also an obstacle


class Roster:
    """A sight's layers and lists, resolved for one client. Long lists go by the broadphase."""

    def __init__(
        self, client: Client, targets: Iterable[Target], obstacles: Iterable[Target] | None
    ) -> None:
        self.client = client
        self.columns = {target: column for column, target in enumerate(targets)}
        self._bodies = {target for target in self.columns if isinstance(target, int)}
        self._not_bodies = [target for target in self.columns if not isinstance(target, int)]
        client.read_plain(self._bodies)  # so that the client knows which the broadphase misses
        self.obstacles: set[int] | None = None
        if obstacles is not None:
            self.obstacles = set()
            for obstacle in obstacles:
                if not isinstance(obstacle, int):
                    raise invalid("an obstacle", obstacle, "a body id")
                self.obstacles.add(obstacle)
        owners = map(body_of, self.columns)
        self._targets_block = self.obstacles is None or not self.obstacles.isdisjoint(owners)

    def within(self, box: Box) -> Nearby:
        """The targets and the obstacles that may meet the box."""
        client, bodies, obstacles = self.client, self._bodies, self.obstacles
        many_targets = len(bodies) > overlap.FEW
        many_obstacles = obstacles is None or len(obstacles) > overlap.FEW
        near = overlap.bodies_near(client, box) if many_targets or many_obstacles else set()
        if many_targets:
            bodies = (near & bodies) | (client.unboxed & bodies)
        if many_obstacles or obstacles is None:
            obstacles = near if obstacles is None else near & obstacles
        plain, bounds, others = client.read_plain(bodies)
        targets: list[Target] = [*plain]
        rows = []
        for target in (*others, *self._not_bodies):
            if figure := figure_of(client, target):
                targets.append(target)
                rows.append(figure.row())
        if rows:
            bounds = np.concatenate([bounds, boxes.table(rows, 8).T], 1)
        return Nearby(client, targets, bounds, Obstacles(client, obstacles), self._targets_block)

    def obstacles_within(self, box: Box) -> Obstacles:
        near = overlap.bodies_near(self.client, box)
        return Obstacles(self.client, near if self.obstacles is None else near & self.obstacles)
