"""The targets and obstacles of one sensor query, whether they are colliders or visual shapes."""

from functools import cached_property

import numpy as np

from sightbullet.engine import kinematics
from sightbullet.geometry.rays import Hit, IgnoredLinks, Ray, empty_hits
from sightbullet.geometry.screen import Buffers, Drawing, Screen, empty_buffers
from sightbullet.geometry.vectors import Frame
from sightbullet.support.arrays import Bools, Ints
from sightbullet.support.tables import Table
from sightbullet.world.geometry import QueryGeometries
from sightbullet.world.query.target_table import TargetTable
from sightbullet.world.selection import Selection
from sightbullet.world.state import LinkNames, WorldState


class SensorScene:
    """The shapes that one sensor query looks at, divided into targets and obstacles.

    Args:
        geometries: The shapes that were read for the query.
        state: The live world or the snapshot that the shapes came from.
        targets: What the sensor looks for.
        obstacles: What can block the sensor's rays. None means every body.
    """

    def __init__(
        self,
        geometries: QueryGeometries,
        state: WorldState,
        targets: Selection,
        obstacles: Selection | None,
    ) -> None:
        self.geometries = geometries
        self.state = state
        self.target_selection = targets
        self._obstacle_selection = obstacles
        # Of the shapes that can block rays, keep only those that are selected as obstacles.
        self.obstacles = [
            geometry
            if obstacles is None
            else geometry.subset(obstacles.contains_links(state, geometry.keys))
            for geometry in geometries.blocking
        ]

    @cached_property
    def targets(self) -> TargetTable:
        """The targets and their shapes. Raises if a target has too many links to be located."""
        oversized_targets = self.target_selection.bodies.intersection(self.geometries.oversized)
        if oversized_targets:
            raise kinematics.oversized_body_error(next(iter(oversized_targets)))
        return TargetTable(self.geometries.seen, self.target_selection, self.state)

    def is_obstacle(self, keys: Ints) -> Bools:
        """Return whether each (body, link) key is one of this scene's obstacles."""
        if self._obstacle_selection is None:
            return np.ones(len(keys), bool)
        return self._obstacle_selection.contains_links(self.state, keys)

    def link_names(self) -> LinkNames:
        """Return the bodies' link names, in a form that stays valid after the world changes."""
        return LinkNames(self.geometries.link_names())

    def cast(self, rays: Table[Ray], ignored: IgnoredLinks) -> Table[Hit]:
        """Return the first hit of each ray on an obstacle."""
        hits = empty_hits(len(rays))
        for geometry in self.obstacles:
            geometry.cast(rays, hits, ignored, on_target=False)
        return hits

    def draw(
        self, eye: Frame, ignored: IgnoredLinks, screen: Screen
    ) -> tuple[Buffers, list[Drawing]]:
        """Draw the obstacles from one eye, and return the buffers and a drawing for each geometry.

        The buffers number the shapes consecutively across all the drawings.
        """
        buffers = empty_buffers(screen)
        drawings: list[Drawing] = []
        for geometry in self.obstacles:
            first_part = sum(len(drawing.keys) for drawing in drawings)
            drawings.append(geometry.draw(eye, ignored, screen, buffers, first_part))
        return buffers, drawings
