"""A sense of sight: a field of view, what to look for, and what gets in the way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from numpy.typing import ArrayLike

from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid, not_copyable
from sightbullet.geometry.fields import Cone, Field, Frustum, Optics, optics_of
from sightbullet.limits import MAX_FAN_RAYS, MAX_SAMPLES, MAX_SEEN_PAIRS
from sightbullet.sight import diagnostics, fans
from sightbullet.sight.fans import Fan
from sightbullet.sight.points import sees
from sightbullet.sight.rule import apply_rule
from sightbullet.sight.view import EyeScan, Scan, View, Views
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.query.selectors import LiveSelection, Selector
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.world import World


@dataclass
class SightSensor:
    """The internal object behind a `Sight`: what reads the world, and the field of view."""

    reader: SceneReader
    optics: Optics

    @engine_locked
    def fan_many(self, eyes: Sequence[Eye], rays: int) -> list[Fan]:
        """Compute `Sight.fan` for each eye, reading the world only once."""
        scene, placed = self.reader.read(eyes)
        return [fans.fan(scene, placed, eye, self.optics, rays) for eye in range(len(eyes))]


class Sight(Facade[SightSensor]):
    """Finds which targets an eye can see in a `world`, through a `field` of view.

    `targets` and `obstacles` are a layer name, or a list of layer names, body ids and `Link`s. A
    target may also be a `Point`. `obstacles=None` means everything. `samples=1` looks at each
    target's centre; more look along about that many lines spread over its outline, and it is
    visible when any is clear, or at least the share `min_fraction` of them.

    `geometry` is "collision" for the colliders, or "visual" for what `getCameraImage` draws.
    On visual geometry, a query that is given a `snapshot` looks at that, and not the live world.
    """

    def __init__(
        self,
        world: World,
        field: Field,
        targets: Selector,
        obstacles: Selector | None = None,
        samples: int = 1,
        min_fraction: float | None = None,
        geometry: GeometryName = "collision",
    ) -> None:
        self._samples = checks.integer("samples", samples, 1, MAX_SAMPLES)
        least = 0 if min_fraction is None else min_fraction
        self._min_fraction = checks.number("min_fraction", least, 0, 1)
        blockers = None if obstacles is None else LiveSelection(world, "obstacles", obstacles)
        reader = SceneReader(world, geometry, obstacles=blockers)
        self._internal = SightSensor(reader, _checked_optics(field))
        self._field = field
        self.targets = targets

    @property
    def world(self) -> World:
        """The world that is looked at."""
        return self._internal.reader.world

    @property
    def field(self) -> Field:
        """The `Cone` or `Frustum`. It can be replaced between scans."""
        return self._field

    @field.setter
    def field(self, field: Field) -> None:
        self._internal.optics = _checked_optics(field)
        self._field = field

    @property
    def targets(self) -> Selector:
        """The layers and targets looked for. They can be replaced between scans."""
        return self._targets.selector

    @targets.setter
    def targets(self, targets: Selector) -> None:
        self._targets = self._internal.reader.targets = LiveSelection(
            self.world, "targets", targets
        )

    def scan(self, eye: Eye, snapshot: Snapshot | None = None) -> View:
        """Look once from a `Pose` or a `Mount`."""
        scan = self._scan([eye], self._internal.reader, snapshot)
        return View(EyeScan(scan, 0, scan.pairs, scan.verdicts))

    def scan_many(self, eyes: Iterable[Eye], snapshot: Snapshot | None = None) -> Views:
        """Look from many eyes at once, which is much faster than one by one."""
        return Views(self._scan(_listed(eyes), self._internal.reader, snapshot))

    @engine_locked
    def _scan(self, eyes: Iterable[Eye], reader: SceneReader, snapshot: Snapshot | None) -> Scan:
        scene, placed = reader.read(eyes, snapshot)
        found = apply_rule(self._internal.optics, scene, placed, self._samples, self._min_fraction)
        table = scene.targets
        return Scan(
            placed.sources,
            placed.poses,
            scene.selection,
            table.columns,
            table.aabbs,
            self._field,
            *found,
        )

    @engine_locked
    def sees(
        self,
        eyes: Iterable[Eye],
        points: ArrayLike,
        normals: ArrayLike | None = None,
        snapshot: Snapshot | None = None,
    ) -> Bools:
        """(eyes, points): whether each eye sees each of the `points` (n, 3), past the obstacles.

        A point may lie on a surface. With `normals` (n, 3), one that faces away is unseen.
        """
        sources, places = _listed(eyes), checks.array("points", points, ("n", 3))
        facing = checks.array("normals", () if normals is None else normals, ("n", 3))
        if normals is not None and len(facing) != len(places):
            raise invalid("the number of normals", len(facing), f"{len(places)}, as of points")
        if (pairs := len(sources) * len(places)) > MAX_SEEN_PAIRS:
            raise invalid("eyes x points", pairs, f"at most {MAX_SEEN_PAIRS:,}")
        return sees(
            self._internal.optics, *self._internal.reader.read(sources, snapshot), places, facing
        )

    @engine_locked
    def fan(self, eye: Eye, rays: int = 16, snapshot: Snapshot | None = None) -> Fan:
        """Cast `rays` across the field, right to left, from `near` to the first obstacle of each.

        They are the centres of equal bins, so none lies on the field's edge.
        """
        count = checks.integer("rays", rays, 1, MAX_FAN_RAYS)
        return fans.fan(
            *self._internal.reader.read([eye], snapshot), 0, self._internal.optics, count
        )

    @engine_locked
    def outline(self, eye: Eye, snapshot: Snapshot | None = None) -> Floats:
        """The polygon (n, 3) that the eye can see in its own level plane, cut by obstacles.

        It starts at the eye and runs right to left. Corners are placed to about a centimetre.
        """
        return fans.outline(*self._internal.reader.read([eye], snapshot), self._internal.optics)

    @engine_locked
    def check(self, eye: Eye) -> list[str]:
        """What would mislead a scan from this eye, in plain words. Empty when all is well."""

        def look(reader: SceneReader) -> View:
            return Views(self._scan([eye], reader, None))[0]

        return diagnostics.findings(self._internal.reader, self._internal.optics, eye, look)

    def __reduce__(self) -> NoReturn:
        raise not_copyable(self)


def _listed(eyes: Iterable[Eye]) -> list[Eye]:
    if not hasattr(eyes, "__iter__"):
        raise invalid("eyes", eyes, "a list of Poses or Mounts")
    return [*eyes]


def _checked_optics(field: Field) -> Optics:
    checks.instance("field", field, Cone, Frustum)
    if isinstance(field, Frustum) and field.size:
        raise invalid("field", field, "one that spreads from an eye, and not orthographic")
    return optics_of(field)
