"""Reading the scene of one sensor, from the live world or from a snapshot."""

from collections.abc import Iterable
from typing import Any, Literal

from sightbullet.errors import InvalidValueError
from sightbullet.support import checks
from sightbullet.support.internals import internal
from sightbullet.world.model import Wanted
from sightbullet.world.query.eyes import Eye, PlacedEyes
from sightbullet.world.query.selectors import LiveSelection
from sightbullet.world.query.sensor_scene import SensorScene
from sightbullet.world.selection import Selection
from sightbullet.world.snapshot import Snapshot
from sightbullet.world.state import LiveState
from sightbullet.world.world import World

GeometryName = Literal["collision", "visual"]
_NOTHING = Selection(())


class SceneReader:
    """`obstacles=None` means everything. It follows edits of the world's layers.

    `sees_carrier` is for a mount that does not say whether its own body blocks it.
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
        self.world, self.geometry, self._is_strict = world, geometry, is_strict
        self._sees_carrier, self.sees_own_link = sees_carrier, geometry == "visual"
        self.targets, self.obstacles = targets, obstacles
        self._live = LiveState(internal(world).client)
        self._chosen: tuple[Selection, Selection | None, Wanted] = _NOTHING, None, None
        self._last: tuple[Any, Any, Any] = None, None, None  # a snapshot, a choice, and their scene

    def read(
        self, eyes: Iterable[Eye], snapshot: Snapshot | None = None
    ) -> tuple[SensorScene, PlacedEyes]:
        if snapshot is None:
            placed = PlacedEyes(self._live, eyes, self._sees_carrier)
            scene = self._live_scene(placed)
        else:
            scene = self._scene_in(snapshot)
            placed = PlacedEyes(scene.state, eyes, self._sees_carrier)
        placed.look_through(scene.geometries.blocking, self.sees_own_link)
        return scene, placed

    def chosen(self) -> tuple[Selection, Selection | None, Wanted]:
        """The targets, the obstacles, and their bodies. It is one object until they change."""
        targets = self.targets.current() if self.targets else _NOTHING
        obstacles = self.obstacles.current() if self.obstacles else None
        if (targets, obstacles) != self._chosen[:2]:
            wanted = obstacles.bodies | targets.bodies if obstacles else None
            self._chosen = targets, obstacles, wanted
        return self._chosen

    def _live_scene(self, eyes: PlacedEyes) -> SensorScene:
        model, client = internal(self.world).model, internal(self.world).client()
        targets, obstacles, wanted = self.chosen()
        if self.geometry == "visual":
            geometries = model.visual(client, wanted, eyes.unseen_body(), self._is_strict)
        else:
            geometries = model.collision(
                client, wanted, targets, eyes.unseen_body(), self._is_strict
            )
        return SensorScene(geometries, self._live, targets, obstacles)

    def _scene_in(self, snapshot: Snapshot) -> SensorScene:
        """The last one is kept, with its BVHs, for the next eye."""
        chosen, (last, last_chosen, known) = self.chosen(), self._last
        scene: SensorScene = known
        if snapshot is last and chosen is last_chosen:
            return scene
        checks.instance("snapshot", snapshot, Snapshot)
        if self.geometry != "visual":
            raise InvalidValueError(
                "a snapshot holds visual geometry, since PyBullet's rays see only the live world. "
                'Make this sensor with geometry="visual"'
            )
        targets, obstacles, wanted = chosen
        frozen = internal(snapshot)
        scene = SensorScene(frozen.geometries(wanted), frozen.state, targets, obstacles)
        if not frozen.needs_engine:
            self._last = snapshot, chosen, scene
        return scene
