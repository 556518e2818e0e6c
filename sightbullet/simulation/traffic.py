"""Telling a scene's animals what is moving about them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies
from sightbullet.navigation.following.movers import COLUMNS, RADIUS, VELOCITY, Crowd
from sightbullet.navigation.navigator import Navigator
from sightbullet.scene import schema
from sightbullet.simulation.prey import Prey
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.world import World


class Traffic:
    """Each link of a creature is a mover, and so is each loose obstacle."""

    def __init__(
        self, world: World, specs: Mapping[Creature, schema.Creature], period: float
    ) -> None:
        """`period` is the seconds between calls of `point_out`."""
        self._world, self._specs, self._period = world, specs, period
        counts = [spec.chain.links + 1 for spec in specs.values()]
        self._firsts = np.cumsum([0, *counts]).tolist()
        self._links = np.zeros((self._firsts[-1], COLUMNS))
        self._links[:, :VELOCITY] = self._positions()
        self._links[:, RADIUS] = np.repeat([spec.chain.radius for spec in specs.values()], counts)
        self._bodies = [creature.bodies for creature in specs]
        # A push out of an obstacle can move a link a little faster than its head.
        reaches = [spec.chain.radius + 1.5 * spec.speed * period for spec in specs.values()]
        self._reaches = np.array(reaches)[:, None]

    def point_out(self, prey: Sequence[Prey], loose: Sequence[int]) -> None:
        links, positions = self._links, self._positions()
        links[:, VELOCITY:RADIUS] = (positions - links[:, :VELOCITY]) / self._period
        links[:, :VELOCITY] = positions
        everything = np.concatenate([links, self._loose_table(loose)])
        for (creature, spec), (first, end) in zip(self._specs.items(), pairwise(self._firsts)):
            if isinstance(creature.controller, Navigator) and creature.command is None:
                table = links if spec.body in ("dynamic", "crawling") else everything  # it pushes
                creature.controller.avoid = Crowd(np.concatenate([table[:first], table[end:]]))
        # Prey know only where things are. They have to see a hunter to know that it is coming.
        everything[:, VELOCITY:RADIUS] = 0
        crowd = Crowd(everything)
        for one in prey:
            if isinstance(one.controller, Navigator):
                one.controller.avoid = crowd
        if len(self._specs) > 1:
            self._keep_apart(positions)

    def _positions(self) -> Floats:
        return np.concatenate([creature.positions for creature in self._specs])

    def _loose_table(self, loose: Sequence[int]) -> Floats:
        table = np.zeros((len(loose), COLUMNS))
        for row, body in zip(table, loose):
            low, high = np.array(bodies.body_aabb(self._world.client_id, body))
            row[:VELOCITY], row[RADIUS] = (low + high) / 2, np.hypot(*(high - low)[:2]) / 2
        return table

    def _keep_apart(self, positions: Floats) -> None:
        lows = np.minimum.reduceat(positions, self._firsts[:-1]) - self._reaches
        highs = np.maximum.reduceat(positions, self._firsts[:-1]) + self._reaches
        is_near = (lows[:, None] <= highs).all(2)
        is_near &= is_near.T & ~np.eye(len(lows), dtype=bool)
        aabbs = np.hstack([lows, highs])
        for creature, near in zip(self._specs, is_near):
            rows = near.nonzero()[0].tolist()
            owners = [row for row in rows for _ in self._bodies[row]]
            internal(creature).keep_out_of(
                [body for row in rows for body in self._bodies[row]], aabbs[owners]
            )
