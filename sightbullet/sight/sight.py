"""The `Sight` class, which combines a field of view with targets and obstacles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from numpy.typing import ArrayLike

from sightbullet.engine.client import engine_locked
from sightbullet.errors import invalid, not_copyable
from sightbullet.geometry.fields import Cone, Field, Frustum, Optics, optics_of
from sightbullet.limits import MAX_EYE_POINT_PAIRS, MAX_FAN_RAYS, MAX_SAMPLES
from sightbullet.sight import diagnostics
from sightbullet.sight.fans import Fan, cast_fan, visibility_polygon
from sightbullet.sight.occluders import Occluders
from sightbullet.sight.points import point_visibility
from sightbullet.sight.rule import judge_visibility
from sightbullet.sight.verdicts import ScanResult, SingleEyeScan
from sightbullet.sight.view import View, Views
from sightbullet.support import checks
from sightbullet.support.arrays import Bools, Floats
from sightbullet.support.internals import Facade
from sightbullet.world.query.eyes import Eye
from sightbullet.world.query.scene_reader import GeometryName, SceneReader
from sightbullet.world.query.selectors import LiveSelection, Selector
from sightbullet.world.snapshot import Snapshot, lock_for
from sightbullet.world.world import World


@dataclass
class SightSensor:
    """A `Sight`'s internal state: the object that reads the scene, and the field of view."""

    reader: SceneReader
    optics: Optics

    @engine_locked
    def fan_many(self, eyes: Sequence[Eye], rays: int) -> list[Fan]:
        """Compute `Sight.fan` for each eye, reading the world only once."""
        scene, placed_eyes = self.reader.read(eyes)
        return [
            cast_fan(scene, placed_eyes, index, self.optics, rays) for index in range(len(eyes))
        ]


class Sight(Facade[SightSensor]):
    """Finds which targets an eye can see, by testing range, field of view and occlusion.

    Args:
        world: The world to look at.
        field: The field of view: a `Cone`, or a `Frustum` that is not orthographic.
        targets: What to look for: a layer name, or a list of layer names, body ids, `Link`s and
            `Point`s.
        obstacles: What can block a line of sight: a layer name, or a list of layer names, body ids
            and `Link`s. None means every body.
        samples: The number of lines of sight to each target, at most 1,024. With 1, the line goes
            to the target's centre. With more, about that many lines are spread evenly over the
            target's silhouette.
        min_fraction: The share of a target's silhouette, from 0 to 1, that must be visible for the
            target to count as seen. None means that any clear line of sight is enough.
        geometry: "collision" to see the colliders, or "visual" to see the shapes that
            `getCameraImage` draws. Only a "visual" sight can look at a `Snapshot`.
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
        if min_fraction is None:
            min_fraction = 0
        self._min_fraction = checks.number("min_fraction", min_fraction, 0, 1)
        obstacle_selection = None
        if obstacles is not None:
            obstacle_selection = LiveSelection(world, "obstacles", obstacles)
        reader = SceneReader(world, geometry, obstacles=obstacle_selection)
        self._internal = SightSensor(reader, _checked_optics(field))
        # The scan itself has already reported any shape that cannot be read.
        self._obstacle_reader = SceneReader(
            world, geometry, obstacles=obstacle_selection, is_strict=False
        )
        self._field = field
        self.targets = targets

    @property
    def world(self) -> World:
        """The world that this sight looks at."""
        return self._internal.reader.world

    @property
    def field(self) -> Field:
        """The field of view, a `Cone` or a `Frustum`. You can assign a new one between scans."""
        return self._field

    @field.setter
    def field(self, field: Field) -> None:
        self._internal.optics = _checked_optics(field)
        self._field = field

    @property
    def targets(self) -> Selector:
        """The layer names and targets to look for. You can assign new ones between scans."""
        return self._target_selection.selector

    @targets.setter
    def targets(self, targets: Selector) -> None:
        self._target_selection = LiveSelection(self.world, "targets", targets)
        self._internal.reader.targets = self._target_selection

    def scan(self, eye: Eye, snapshot: Snapshot | None = None) -> View:
        """Look for every target from one eye, and return what the eye sees.

        Args:
            eye: The `Pose` or `Mount` to look from.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.
        """
        scan = self._scan([eye], self._internal.reader, snapshot)
        return View(SingleEyeScan(scan, 0, scan.pairs, scan.verdicts))

    def scan_many(self, eyes: Iterable[Eye], snapshot: Snapshot | None = None) -> Views:
        """Look for every target from many eyes at once, and return what each eye sees.

        The world is read only once, so this is much faster than calling `scan` for each eye.

        Args:
            eyes: The `Pose`s and `Mount`s to look from.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.
        """
        return Views(self._scan(_checked_eye_list(eyes), self._internal.reader, snapshot))

    def _scan(
        self, eyes: Iterable[Eye], reader: SceneReader, snapshot: Snapshot | None
    ) -> ScanResult:
        """Read the scene, and test each eye and target for range, field of view and occlusion."""
        with lock_for(snapshot):
            scene, placed_eyes = reader.read(eyes, snapshot)
            pairs, verdicts = judge_visibility(
                self._internal.optics, scene, placed_eyes, self._samples, self._min_fraction
            )
        return ScanResult(
            placed_eyes.given_eyes,
            placed_eyes.poses,
            scene.target_selection,
            scene.targets.columns,
            scene.targets.aabbs,
            self._field,
            pairs,
            verdicts,
            Occluders(self._obstacle_reader, snapshot, placed_eyes),
        )

    def sees(
        self,
        eyes: Iterable[Eye],
        points: ArrayLike,
        normals: ArrayLike | None = None,
        snapshot: Snapshot | None = None,
    ) -> Bools:
        """Test which points each eye can see, given this sight's field of view and obstacles.

        Args:
            eyes: The `Pose`s and `Mount`s to look from.
            points: World points (n, 3), in metres. A point may lie on an obstacle's surface.
            normals: The surface normal (n, 3) at each point. A point whose normal faces away from
                an eye is not seen by that eye. None means that the points face every direction.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.

        Returns:
            An (eyes, points) array that is True where the eye sees the point.
        """
        eye_list = _checked_eye_list(eyes)
        point_array = checks.array("points", points, ("n", 3))
        normal_array = checks.array("normals", () if normals is None else normals, ("n", 3))
        if normals is not None and len(normal_array) != len(point_array):
            allowed = f"{len(point_array)}, as of points"
            raise invalid("the number of normals", len(normal_array), allowed)
        pair_count = len(eye_list) * len(point_array)
        if pair_count > MAX_EYE_POINT_PAIRS:
            raise invalid("eyes x points", pair_count, f"at most {MAX_EYE_POINT_PAIRS:,}")
        sensor = self._internal
        with lock_for(snapshot):
            scene, placed_eyes = sensor.reader.read(eye_list, snapshot)
            return point_visibility(sensor.optics, scene, placed_eyes, point_array, normal_array)

    def fan(self, eye: Eye, rays: int = 16, snapshot: Snapshot | None = None) -> Fan:
        """Cast a fan of rays across the field of view, and return the first obstacle on each ray.

        The rays lie in the eye's XY plane, are ordered from right to left, and start at the field's
        `near` distance. Their bearings are the centres of equal bins, so no ray is on an edge of
        the field.

        Args:
            eye: The `Pose` or `Mount` to cast from.
            rays: The number of rays.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.
        """
        ray_count = checks.integer("rays", rays, 1, MAX_FAN_RAYS)
        with lock_for(snapshot):
            scene, placed_eyes = self._internal.reader.read([eye], snapshot)
            return cast_fan(scene, placed_eyes, 0, self._internal.optics, ray_count)

    def outline(self, eye: Eye, snapshot: Snapshot | None = None) -> Floats:
        """Return the visibility polygon: the part of the eye's XY plane that the eye can see.

        Args:
            eye: The `Pose` or `Mount` to look from.
            snapshot: A `Snapshot` to look at, which needs `geometry="visual"`. None means the live
                world.

        Returns:
            The polygon's vertices (n, 3) in world coordinates, accurate to about a centimetre. The
            first vertex is the eye, and the rest run from right to left.
        """
        with lock_for(snapshot):
            scene, placed_eyes = self._internal.reader.read([eye], snapshot)
            return visibility_polygon(scene, placed_eyes, self._internal.optics)

    @engine_locked
    def check(self, eye: Eye) -> list[str]:
        """Look for set-up mistakes and PyBullet limitations that would make a scan misleading.

        Args:
            eye: The `Pose` or `Mount` whose scans should be checked.

        Returns:
            A message in plain words for each problem. The list is empty when all is well.
        """

        def scan_with(reader: SceneReader) -> View:
            return Views(self._scan([eye], reader, None))[0]

        sensor = self._internal
        return diagnostics.find_problems(sensor.reader, sensor.optics, eye, scan_with)

    def __reduce__(self) -> NoReturn:
        raise not_copyable(self)


def _checked_eye_list(eyes: Iterable[Eye]) -> list[Eye]:
    """Return the eyes as a list, or raise `InvalidValueError` if they are not iterable."""
    if not hasattr(eyes, "__iter__"):
        raise invalid("eyes", eyes, "a list of Poses or Mounts")
    return list(eyes)


def _checked_optics(field: Field) -> Optics:
    """Check that a `Sight` can use this field of view, and convert it to numbers for kernels."""
    checks.instance("field", field, Cone, Frustum)
    if isinstance(field, Frustum) and field.size:
        raise invalid("field", field, "one that spreads from an eye, and not orthographic")
    return optics_of(field)
