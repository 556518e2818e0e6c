"""Reading the scene that one sensor queries, from the live world or from a snapshot."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from sightbullet.engine.client import Client, cached_read
from sightbullet.errors import InvalidValueError
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.model import BodyIdFilter
from sightbullet.world.query.eyes import Eye, PlacedEyes
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.selection import Selection
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

GeometryName = Literal["collision", "visual"]
"""The shapes that a sensor sees: `"collision"` for colliders, or `"visual"` for visual shapes."""

_NO_TARGETS = Selection(())


class TargetsAndObstacles(NamedTuple):
    """A sensor's targets and obstacles, with its layers expanded to their current members."""

    targets: Selection
    obstacles: Selection | None  # None makes every body an obstacle
    bodies: BodyIdFilter  # the bodies of the targets and obstacles together; None for all bodies


class _CachedScene(NamedTuple):
    """A scene, with the snapshot and the selections from which it was built."""

    snapshot: Snapshot
    selections: TargetsAndObstacles
    scene: SensorScene


class SceneReader:
    """Reads a sensor's current targets and obstacles into a `SensorScene` for each query.

    Args:
        world: The world to read.
        geometry: Whether the sensor sees colliders or visual shapes.
        targets: What the sensor looks for. None means nothing.
        obstacles: What can block the sensor's rays. None means every body.
        sees_carrier: Whether a mount's body blocks its view, if its `self_occlusion` is None.
        is_strict: Whether a visual shape that cannot be read gives an error or a warning. If False,
            the query goes ahead without reporting the shape.

    Attributes:
        sees_own_link: Whether a mount with `self_occlusion` can be blocked by its own link.
    """

    def __init__(
        self,
        world: World,
        geometry: GeometryName,
        targets: LiveSelection | None = None,
        obstacles: LiveSelection | None = None,
        sees_carrier: bool = False,
        is_strict: bool = True,
    ) -> None:
        checks.instance("world", world, World)
        checks.choice("geometry", geometry, ("collision", "visual"))
        self.world = world
        self.geometry = geometry
        self.targets = targets
        self.obstacles = obstacles
        self.sees_own_link = geometry == "visual"
        self._sees_carrier = sees_carrier
        self._is_strict = is_strict
        self._live_state = LiveState(internal(world).client)
        self._selections = TargetsAndObstacles(_NO_TARGETS, None, None)
        self._cached_scene: _CachedScene | None = None

    def read(
        self, eyes: Iterable[Eye], snapshot: Snapshot | None = None
    ) -> tuple[SensorScene, PlacedEyes]:
        """Return the scene and the eyes placed in it, from `snapshot` or else the live world."""
        if snapshot is None:
            placed_eyes = PlacedEyes(self._live_state, eyes, self._sees_carrier)
            scene = self.scene(None, placed_eyes.body_all_eyes_look_through())
        else:
            scene = self._snapshot_scene(snapshot)
            placed_eyes = PlacedEyes(scene.state, eyes, self._sees_carrier)
        placed_eyes.find_ignored_links(scene.geometries.blocking, self.sees_own_link)
        return scene, placed_eyes

    def scene(self, snapshot: Snapshot | None, skipped_body: int) -> SensorScene:
        """Return the scene alone. A live read leaves out `skipped_body`, which may be -1."""
        if snapshot is not None:
            return self._snapshot_scene(snapshot)
        client = internal(self.world).client()
        return cached_read(client, self._live_scene, self.current_selections(), skipped_body)

    def current_selections(self) -> TargetsAndObstacles:
        """Return the current targets and obstacles. The result is reused until either changes."""
        targets = self.targets.current() if self.targets else _NO_TARGETS
        obstacles = self.obstacles.current() if self.obstacles else None
        if targets is not self._selections.targets or obstacles is not self._selections.obstacles:
            bodies = None if obstacles is None else obstacles.bodies | targets.bodies
            self._selections = TargetsAndObstacles(targets, obstacles, bodies)
        return self._selections

    def _live_scene(
        self, client: Client, selections: TargetsAndObstacles, skipped_body: int
    ) -> SensorScene:
        world = internal(self.world)
        targets, obstacles, bodies = selections
        if self.geometry == "visual":
            geometries = world.model.visual_geometries(
                client, bodies, skipped_body, self._is_strict
            )
        else:
            geometries = world.model.collision_geometries(
                client, bodies, targets, skipped_body, self._is_strict
            )
        return SensorScene(geometries, self._live_state, targets, obstacles)

    def _snapshot_scene(self, snapshot: Snapshot) -> SensorScene:
        """Return the scene in a snapshot. The latest is cached, so that its BVHs are reused."""
        selections = self.current_selections()
        cached = self._cached_scene
        if cached and cached.snapshot is snapshot and cached.selections is selections:
            return cached.scene
        checks.instance("snapshot", snapshot, Snapshot)
        if self.geometry != "visual":
            raise InvalidValueError(
                "a snapshot holds visual geometry, since PyBullet's rays see only the live world. "
                'Make this sensor with geometry="visual"'
            )
        targets, obstacles, bodies = selections
        frozen = internal(snapshot)
        scene = SensorScene(frozen.geometries(bodies), frozen.state, targets, obstacles)
        if not frozen.needs_live_world:  # a scene that uses live colliders may go stale
            self._cached_scene = _CachedScene(snapshot, selections, scene)
        return scene
