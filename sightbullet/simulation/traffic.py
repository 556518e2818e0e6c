"""Tells the creatures and prey of a scene which moving things they must keep clear of."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from sightbullet.creature.creature import Creature
from sightbullet.engine import bodies
from sightbullet.navigation.following.movers import (
    MOVER_COLUMNS,
    RADIUS_COLUMN,
    VELOCITY_COLUMN,
    MoverArray,
)
from sightbullet.navigation.navigator import Navigator
from sightbullet.scene import schema
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.scene_builder import has_mass
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal
from sightbullet.world.world import World

# A link is assumed to move at up to this many times its creature's top speed, since a push out of
# an obstacle can move a link a little faster than the head.
_MAX_LINK_TO_HEAD_SPEED_RATIO = 1.5


class MovingObstacleUpdater:
    """Tells each controller which moving obstacles to avoid, and each creature which are near.

    The moving obstacles, or movers, are every link of a creature and every obstacle that has mass.
    They are kept in a table with a row for each: position, velocity and radius.

    Args:
        world: The scene's world.
        specs: The scene's description of each creature.
        period: The time between two calls of `update`, in seconds.
    """

    def __init__(
        self, world: World, specs: Mapping[Creature, schema.Creature], period: float
    ) -> None:
        self._world = world
        self._specs = specs
        self._period = period
        self._body_ids = [creature.bodies for creature in specs]
        row_counts = [spec.chain.links + 1 for spec in specs.values()]
        # Creature i has the rows of the link table from `_row_starts[i]` to `_row_starts[i + 1]`.
        self._row_starts = np.cumsum([0, *row_counts]).tolist()
        self._link_table = np.zeros((self._row_starts[-1], MOVER_COLUMNS))
        self._link_table[:, :VELOCITY_COLUMN] = self._link_positions()
        radii = [creature.handling.radius for creature in specs]
        self._link_table[:, RADIUS_COLUMN] = np.repeat(radii, row_counts)
        # Each creature's AABB is padded by its radius, plus how far it can move between updates.
        paddings = [
            radius + _MAX_LINK_TO_HEAD_SPEED_RATIO * spec.speed * period
            for radius, spec in zip(radii, specs.values())
        ]
        self._aabb_paddings = np.array(paddings)[:, None]

    def update(self, all_prey: Sequence[Prey], movable_obstacles: Sequence[int]) -> None:
        """Measure the moving obstacles, and pass them to every creature's and prey's controller."""
        links = self._link_table
        positions = self._link_positions()
        links[:, VELOCITY_COLUMN:RADIUS_COLUMN] = (
            positions - links[:, :VELOCITY_COLUMN]
        ) / self._period
        links[:, :VELOCITY_COLUMN] = positions
        all_movers = np.concatenate([links, self._obstacles_as_discs(movable_obstacles)])
        for (creature, spec), (start, end) in zip(self._specs.items(), pairwise(self._row_starts)):
            if isinstance(creature.controller, Navigator) and creature.command is None:
                # A creature with mass pushes movable obstacles aside, so it need not avoid them.
                movers = links if has_mass(spec) else all_movers
                without_own_links = np.concatenate([movers[:start], movers[end:]])
                creature.controller.avoid = MoverArray(without_own_links)
        # Prey are told where the movers are, but not their velocities, so that prey must see a
        # hunter to know that the hunter is coming.
        all_movers[:, VELOCITY_COLUMN:RADIUS_COLUMN] = 0
        still_movers = MoverArray(all_movers)
        for prey in all_prey:
            if isinstance(prey.controller, Navigator):
                prey.controller.avoid = still_movers
        if len(self._specs) > 1:
            self._update_neighbors(positions)

    def _link_positions(self) -> Floats:
        return np.concatenate([creature.positions for creature in self._specs])

    def _obstacles_as_discs(self, body_ids: Sequence[int]) -> Floats:
        """Return a row (position, zero velocity, radius) for a disc over each body's footprint."""
        table = np.zeros((len(body_ids), MOVER_COLUMNS))
        for row, body in zip(table, body_ids):
            low, high = np.array(bodies.body_aabb(self._world.client_id, body))
            row[:VELOCITY_COLUMN] = (low + high) / 2
            row[RADIUS_COLUMN] = np.hypot(*(high - low)[:2]) / 2
        return table

    def _update_neighbors(self, link_positions: Floats) -> None:
        """Tell each creature which other creatures it could touch before the next update."""
        lows = np.minimum.reduceat(link_positions, self._row_starts[:-1]) - self._aabb_paddings
        highs = np.maximum.reduceat(link_positions, self._row_starts[:-1]) + self._aabb_paddings
        # Entry (i, j) says whether the padded AABBs of two different creatures i and j overlap.
        overlaps = (lows[:, None] <= highs).all(2)
        overlaps &= overlaps.T & ~np.eye(len(lows), dtype=bool)
        aabbs = np.hstack([lows, highs])
        for creature, is_neighbor in zip(self._specs, overlaps):
            neighbors = is_neighbor.nonzero()[0].tolist()
            # A long creature is several PyBullet bodies, which all get the creature's AABB.
            body_ids = [body for neighbor in neighbors for body in self._body_ids[neighbor]]
            aabb_rows = [neighbor for neighbor in neighbors for _ in self._body_ids[neighbor]]
            internal(creature).set_neighbors(body_ids, aabbs[aabb_rows])
