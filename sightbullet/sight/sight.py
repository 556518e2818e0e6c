"""A sense of sight: a field of view, what to look for, and what gets in the way."""

from collections.abc import Iterable, Sequence
from typing import NoReturn

from sightbullet.colliders.world import Members, Selection, World, refuse_copy
from sightbullet.errors import invalid
from sightbullet.geometry import checks
from sightbullet.geometry.fields import Cone, Field, Frustum, optics_of
from sightbullet.geometry.vectors import Floats
from sightbullet.limits import MAX_FAN_RAYS, MAX_SAMPLES
from sightbullet.sight import advice, fans
from sightbullet.sight.eyes import Eye
from sightbullet.sight.fans import Fan
from sightbullet.sight.roster import GeometryName, Roster
from sightbullet.sight.rule import apply_rule
from sightbullet.sight.view import Scan, View, Views


class Sight:
    """Finds which targets an eye can see in a `world`, through a `field` of view.

    `targets` and `obstacles` are a layer name, or a list of layer names, body ids and `Link`s. A
    target may also be a `Point`. `obstacles=None` means everything. `samples=1` looks at each
    target's centre; more look along about that many lines spread over its outline, and it is
    visible when any is clear, or at least the share `min_fraction` of them.

    `geometry` is "collision" for the colliders, or "visual" for what `getCameraImage` draws.
    """

    def __init__(
        self,
        world: World,
        field: Field,
        targets: Selection,
        obstacles: Selection | None = None,
        samples: int = 1,
        min_fraction: float | None = None,
        geometry: GeometryName = "collision",
    ) -> None:
        self._samples = checks.integer("samples", samples, 1, MAX_SAMPLES)
        least = 0 if min_fraction is None else min_fraction
        self._min_fraction = checks.number("min_fraction", least, 0, 1)
        blockers = None if obstacles is None else Members(world, "obstacles", obstacles)
        self._roster = Roster(world, geometry, obstacles=blockers)
        self.field = field
        self.targets = targets

    @property
    def world(self) -> World:
        """The world that is looked at."""
        return self._roster.world

    @property
    def field(self) -> Field:
        """The `Cone` or `Frustum`. It can be replaced between scans."""
        return self._field

    @field.setter
    def field(self, field: Field) -> None:
        checks.instance("field", field, Cone, Frustum)
        self._field, self._optics = field, optics_of(field)

    @property
    def targets(self) -> Selection:
        """The layers and targets looked for. They can be replaced between scans."""
        return self._targets.selection

    @targets.setter
    def targets(self, targets: Selection) -> None:
        self._targets = self._roster.target_members = Members(self.world, "targets", targets)

    def scan(self, eye: Eye) -> View:
        """Look once from a `Pose` or a `Mount`."""
        scan = self._scan([eye], self._roster)
        return View(scan, 0, scan.pairs, scan.verdicts)

    def scan_many(self, eyes: Iterable[Eye]) -> Views:
        """Look from many eyes at once, which is much faster than one by one."""
        if not hasattr(eyes, "__iter__"):
            raise invalid("eyes", eyes, "a list of Poses or Mounts")
        return Views(self._scan(eyes, self._roster))

    def _scan(self, eyes: Iterable[Eye], roster: Roster) -> Scan:
        snapshot = roster.read(eyes, self._optics.reach)
        targets = roster.targets_in(snapshot)
        found = apply_rule(self._optics, snapshot, targets, self._samples, self._min_fraction)
        placed, listing = snapshot.eyes, roster.targets
        columns = targets.rows["column"]
        return Scan(
            placed.sources,
            placed.poses,
            listing.members,
            listing.columns,
            columns,
            targets.aabbs,
            *found,
        )

    def fan(self, eye: Eye, rays: int = 16) -> Fan:
        """Cast `rays` across the field, right to left, from `near` to the first obstacle of each.

        They are the centres of equal bins, so none lies on the field's edge.
        """
        count = checks.integer("rays", rays, 1, MAX_FAN_RAYS)
        return fans.fan(self._roster.read([eye], self._optics.reach), self._optics, count)

    def outline(self, eye: Eye) -> Floats:
        """The polygon (n, 3) that the eye can see in its own level plane, cut by obstacles.

        It starts at the eye and runs right to left. Corners are placed to about a centimetre.
        """
        return fans.outline(self._roster.read([eye], self._optics.reach), self._optics)

    def check(self, eye: Eye) -> list[str]:
        """What would mislead a scan from this eye, in plain words. Empty when all is well."""

        def look(roster: Roster) -> View:
            return Views(self._scan([eye], roster))[0]

        return advice.findings(self._roster, self._optics, eye, look)

    def __reduce__(self) -> NoReturn:
        refuse_copy(self)


def fan_many(sight: Sight, eyes: Sequence[Eye], rays: int) -> list[Fan]:
    """`Sight.fan` for each eye, with the world read only once."""
    snapshot = sight._roster.read(eyes, sight._optics.reach)
    return [fans.fan(snapshot._replace(eye=eye), sight._optics, rays) for eye in range(len(eyes))]
