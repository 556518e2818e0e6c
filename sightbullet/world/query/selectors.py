"""What a user has chosen as targets or as obstacles."""

from collections.abc import Iterable

from sightbullet.errors import invalid
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.selection import Selection
from sightbullet.world.targets import Link, Point, Target
from sightbullet.world.world import World

Selector = str | Iterable[str | Target]


class LiveSelection:
    """Some layers and targets, which follow later edits of those layers."""

    def __init__(self, world: World, name: str, selector: Selector) -> None:
        checks.instance("world", world, World)
        if isinstance(selector, str):
            selector = [selector]
        if isinstance(selector, Link) or not isinstance(selector, Iterable):
            raise invalid(name, selector, "a layer name, or a list")
        self._world = internal(world)
        self.selector = tuple(
            item if isinstance(item, str) else self._world.existing_target(item)
            for item in selector
        )
        self._name = name
        self._edits = -1
        self.current()

    def current(self) -> Selection:
        """The same object for as long as no layer is edited."""
        world = self._world
        if self._edits != world.layer_edits:
            groups = (world.layer(i) if isinstance(i, str) else [i] for i in self.selector)
            members = tuple(dict.fromkeys(member for group in groups for member in group))
            for member in members if self._name == "obstacles" else ():
                if isinstance(member, Point):
                    raise invalid("an obstacle", member, "a body id or a Link")
            self._selection, self._edits = Selection(members), world.layer_edits
        return self._selection
