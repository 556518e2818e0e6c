"""Expanding a user's `targets` or `obstacles` argument, and again whenever a layer is edited."""

from collections.abc import Iterable

from sightbullet.errors import invalid
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.selection import Selection
from sightbullet.world.targets import Link, Point, Target
from sightbullet.world.world import World

Selector = str | Iterable[str | Target]
"""A choice of targets or obstacles: a layer's name, or a list of layer names, body ids and `Link`s.

A list of targets may also hold `Point`s. Layers are made with `World.tag`.
"""


class LiveSelection:
    """A user's choice of layers and targets, which follows later edits of those layers.

    `argument_name` is the name of the user's argument, for error messages. If it is "obstacles",
    `Point`s are refused.
    """

    def __init__(self, world: World, argument_name: str, selector: Selector) -> None:
        checks.instance("world", world, World)
        if isinstance(selector, str):
            selector = [selector]
        # A Link is a tuple, so on its own it would be mistaken for a list of two items.
        if isinstance(selector, Link) or not isinstance(selector, Iterable):
            raise invalid(argument_name, selector, "a layer name, or a list")
        self._world = internal(world)
        self.selector = tuple(
            item if isinstance(item, str) else self._world.existing_target(item)
            for item in selector
        )
        self._allows_points = argument_name != "obstacles"
        self._layer_edits_seen = -1
        self.current()  # report an unknown layer now, rather than at the first query

    def current(self) -> Selection:
        """Return the selected targets. The result is reused until any layer is edited."""
        if self._layer_edits_seen != self._world.layer_edits:
            self._selection = Selection(self._expand_layers())
            self._layer_edits_seen = self._world.layer_edits
        return self._selection

    def _expand_layers(self) -> tuple[Target, ...]:
        """Return the distinct selected targets, with each layer replaced by its members."""
        members: list[Target] = []
        for item in self.selector:
            if isinstance(item, str):
                members.extend(self._world.layer(item))
            else:
                members.append(item)
        if not self._allows_points:
            for member in members:
                if isinstance(member, Point):
                    raise invalid("an obstacle", member, "a body id or a Link")
        return tuple(dict.fromkeys(members))
