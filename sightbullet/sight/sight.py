"""A sense of sight: a field of view, what to look for, and what gets in the way."""

from collections.abc import Iterable

import numpy as np

from sightbullet.engine.world import Selection, World
from sightbullet.errors import invalid
from sightbullet.geometry import checks
from sightbullet.geometry.fields import Cone, Field, Frustum
from sightbullet.geometry.vectors import Floats
from sightbullet.sight import advice, fans
from sightbullet.sight.eyes import Eye, PlacedEyes
from sightbullet.sight.fans import Fan
from sightbullet.sight.roster import Roster
from sightbullet.sight.rule import Scan
from sightbullet.sight.view import View, Views

MAX_SAMPLES = 1024


class Sight:
    """Finds which targets an eye can see in a `world`, through a `field` of view.

    `targets` and `obstacles` are a layer name, or a list of layer names and body ids. A target
    may also be a `Link` or a `Point`. `obstacles=None` means every collider. `samples=1` looks
    at each target's centre; more look at that many points of its surface, and it is visible when
    any is in view, or at least the share `min_fraction` of them.
    """

    def __init__(
        self,
        world: World,
        field: Field,
        targets: Selection,
        obstacles: Selection | None = None,
        samples: int = 1,
        min_fraction: float | None = None,
    ) -> None:
        checks.instance("world", world, World)
        self._world = world
        self._samples = checks.integer("samples", samples, 1, MAX_SAMPLES)
        least = 0 if min_fraction is None else min_fraction
        self._min_fraction = checks.number("min_fraction", least, 0, 1)
        self._obstacles = None if obstacles is None else world._checked("obstacles", obstacles)
        self.field = field
        self.targets = targets

    @property
    def world(self) -> World:
        """The world that is looked at."""
        return self._world

    @property
    def field(self) -> Field:
        """The `Cone` or `Frustum`. It can be replaced between scans."""
        return self._field

    @field.setter
    def field(self, field: Field) -> None:
        checks.instance("field", field, Cone, Frustum)
        self._field = field

    @property
    def targets(self) -> Selection:
        """The layers and targets looked for. They can be replaced between scans."""
        return self._targets

    @targets.setter
    def targets(self, targets: Selection) -> None:
        self._targets = self._world._checked("targets", targets)
        self._layer_edits = -1
        self._current_roster()

    def scan(self, eye: Eye) -> View:
        """Look once from a `Pose` or a `Mount`."""
        return self.scan_many([eye])[0]

    def scan_many(self, eyes: Iterable[Eye]) -> Views:
        """Look from many eyes at once, which is much faster than one by one."""
        if not hasattr(eyes, "__iter__"):
            raise invalid("eyes", eyes, "a list of Poses or Mounts")
        roster = self._current_roster()
        placed = PlacedEyes(roster.client, eyes)
        nearby = roster.within(placed.surroundings(self._field.range))
        scan = Scan(self._field, placed, nearby)
        if self._samples == 1:
            pairs = scan.by_centres()
        else:
            pairs = scan.by_samples(self._samples, self._min_fraction)
        return Views(placed, roster.columns, pairs)

    def fan(self, eye: Eye, rays: int = 16) -> Fan:
        """Cast `rays` evenly across the field, right to left, to the first obstacle of each."""
        count = checks.integer("rays", rays, 1, 100_000)
        right, left = self._field._bearings()
        bearings = right + (np.arange(count) + 0.5) * (left - right) / count
        return fans.Caster(self._current_roster(), self._field, eye).fan(bearings)

    def outline(self, eye: Eye) -> Floats:
        """The polygon (n, 3) that the eye can see in its own level plane, cut by obstacles.

        It starts at the eye and runs right to left. Corners are placed to about a centimetre.
        """
        return fans.Caster(self._current_roster(), self._field, eye).outline()

    def check(self, eye: Eye) -> list[str]:
        """What would mislead a scan from this eye, in plain words. Empty when all is well."""
        return advice.findings(self._current_roster(), self._field, eye)

    def _current_roster(self) -> Roster:
        world = self._world
        client = world._client()
        if self._layer_edits != world._layer_edits or self._roster.client is not client:
            obstacles = None if self._obstacles is None else world._members(self._obstacles)
            self._roster: Roster = Roster(client, world._members(self._targets), obstacles)
            self._layer_edits = world._layer_edits
        return self._roster
