"""All that a sensor sees of a world. It does not know which geometry is behind it."""

from functools import cached_property

import numpy as np

from sightbullet.engine import kinematics
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, empty_hits
from sightbullet.geometry.screen import Buffers, Drawing, Screen, blank
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Bools, Ints
from sightbullet.support.tables import Table
from sightbullet.world.geometry import Geometries
from sightbullet.world.query.target_table import TargetTable
from sightbullet.world.selection import Selection
from sightbullet.world.state import LinkNames, WorldState


class SensorScene:
    """`obstacles=None` means everything."""

    def __init__(
        self,
        geometries: Geometries,
        state: WorldState,
        targets: Selection,
        obstacles: Selection | None,
    ) -> None:
        self.geometries, self.state, self.selection = geometries, state, targets
        self._chosen = obstacles
        self.obstacles = [
            geometry.only(obstacles.holds(state, geometry.keys)) if obstacles else geometry
            for geometry in geometries.blocking
        ]

    @cached_property
    def targets(self) -> TargetTable:
        for body in self.selection.bodies.intersection(self.geometries.oversized):
            raise kinematics.oversized(body)
        return TargetTable(self.geometries.seen, self.selection, self.state)

    def holds_as_obstacle(self, keys: Ints) -> Bools:
        return self._chosen.holds(self.state, keys) if self._chosen else np.ones(len(keys), bool)

    def names(self) -> LinkNames:
        return LinkNames(self.geometries.link_names())

    def cast(self, rays: Table[Ray], ignored: IgnoredLinks) -> Table[Hit]:
        """The first obstacle on each ray."""
        hits = empty_hits(len(rays))
        for geometry in self.obstacles:
            geometry.cast(rays, hits, ignored, on_target=False)
        return hits

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen
    ) -> tuple[Buffers, list[Drawing]]:
        """The obstacles as one eye sees them. Parts are numbered through all the drawings."""
        buffers = blank(screen)
        drawings: list[Drawing] = []
        for geometry in self.obstacles:
            first_part = sum(len(drawing.keys) for drawing in drawings)
            drawings.append(geometry.draw(eye, ignored, screen, buffers, first_part))
        return buffers, drawings
