"""The bodies that a scene describes: its floor, walls and obstacles, and those of its animals."""

import math
import tempfile
from pathlib import Path

import numpy as np

from sightbullet.chain.bodies.physical import CrawlingBody, DynamicBody
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.chain import Chain
from sightbullet.engine import building
from sightbullet.engine.connection import EngineError
from sightbullet.engine.gui.window import Viewpoint
from sightbullet.errors import invalid
from sightbullet.geometry import vectors
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import IDENTITY, Frame
from sightbullet.scene import schema, terrain
from sightbullet.visuals.assets import files
from sightbullet.visuals.unreadable import UnreadableError
from sightbullet.world.world import World

WALL = 0.3  # its thickness in metres
_NECK_SHARE, _TAIL_SHARE = 0.85, 0.35  # of the head's radius

Body = PosedBody | DynamicBody | CrawlingBody
_BODIES: dict[str, type[Body]] = {"dynamic": DynamicBody, "crawling": CrawlingBody}


class Stage:
    def __init__(self, scene: schema.Scene, world: World) -> None:
        self.scene, self.world = scene, world
        self.ground: list[int] = []  # with the floor, if the scene has any
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._clean_meshes: dict[str | schema.Terrain, Path] = {}

    def build(self) -> tuple[int, list[int]]:
        """Adds the floor and the obstacles, walls last, and returns their ids."""
        (width, depth), arena = self.scene.arena.size, self.scene.arena
        size, frame = (width + 2 * WALL, depth + 2 * WALL, 0.4), ((0, 0, -0.2), IDENTITY)
        floor = building.add_primitive(self.world.client_id, "box", size, frame, arena.color)
        items = [*self.scene.obstacles, *_walls(arena)]
        ids = [self._add(item, f"obstacles[{index}].file") for index, item in enumerate(items)]
        marked = [body for body, item in zip(ids, items) if item.ground]
        self.ground = [floor, *marked] if marked else []
        return floor, ids

    def _add(self, item: schema.Obstacle, key: str) -> int:
        if isinstance(item, schema.Terrain):
            place, color = (item.position, IDENTITY), self.scene.arena.color
            path = self._terrain_mesh(item, key)
            return building.add_mesh(self.world.client_id, path, place, color, 0, 1, concave=True)
        yaw, pitch, roll = map(math.radians, (item.yaw_deg, item.pitch_deg, item.roll_deg))
        orientation = vectors.multiply(
            vectors.heading(yaw, pitch), vectors.from_axis_angle((1, 0, 0), roll)
        )
        client, frame = self.world.client_id, (item.position, orientation)
        size: tuple[float, ...]
        match item:
            case schema.Urdf():
                return _add_urdf(client, item, frame, key)
            case schema.Mesh():
                options = item.color, item.mass, item.scale, item.concave
                return building.add_mesh(client, self._clean_mesh(item.file, key), frame, *options)
            case schema.Box():
                size = item.size
            case schema.Sphere():
                size = (item.radius,)
            case _:
                size = item.radius, item.length
        kind = type(item).__name__.lower()
        return building.add_primitive(client, kind, size, frame, item.color, item.mass)

    def _clean_mesh(self, file: str, key: str) -> Path:
        """A copy as a plain OBJ, since the engine crashes on an ASCII STL and on damaged files."""
        if file not in self._clean_meshes:
            try:
                corners = files.read_triangles(Path(file)).corners.reshape(-1, 3)
            except UnreadableError as error:
                raise invalid(key, file, f"an OBJ, STL or COLLADA mesh, but {error}") from None
            with self._new_mesh(file).open("w") as text:
                np.savetxt(text, corners, "v %.9g %.9g %.9g")
                np.savetxt(text, np.arange(len(corners)).reshape(-1, 3) + 1, "f %d %d %d")
        return self._clean_meshes[file]

    def _terrain_mesh(self, item: schema.Terrain, key: str) -> Path:
        """A mesh, since the engine leaks rays through a heightfield and will not report one."""
        if item not in self._clean_meshes:
            try:
                points, normals, corners = terrain.surface_of(item)
            except ValueError as error:
                raise invalid(key, item.file, f"a grey-scale image, but {error}") from None
            with self._new_mesh(item).open("w") as text:
                np.savetxt(text, points, "v %.6f %.6f %.6f")
                np.savetxt(text, normals, "vn %.4f %.4f %.4f")
                np.savetxt(text, corners.repeat(2, axis=1) + 1, "f %d//%d %d//%d %d//%d")
        return self._clean_meshes[item]

    def _new_mesh(self, source: str | schema.Terrain) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="sightbullet-")
        self._clean_meshes[source] = Path(self._folder.name, f"{len(self._clean_meshes)}.obj")
        return self._clean_meshes[source]

    def add_creature(self, spec: schema.Creature, head: Pose) -> Body:
        spine = spec.chain
        radii = np.append(1, np.linspace(_NECK_SHARE, _TAIL_SHARE, spine.links)) * spine.radius
        design = spine.links, spine.spacing, spine.max_bend_deg, head, spine.motion
        chain = Chain(*design, max_pitch_deg=spine.max_pitch_deg, radius=radii)
        return _BODIES.get(spec.body, PosedBody)(self.world, chain, spec.color)

    def add_prey(self, spec: schema.Prey, pose: Pose) -> int:
        frame = pose.position, pose.orientation
        return building.add_primitive(
            self.world.client_id, "sphere", [spec.radius], frame, spec.color
        )

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()


def _walls(arena: schema.Arena) -> list[schema.Box]:
    height, x, y = arena.wall_height, arena.size[0] + WALL, arena.size[1] + WALL
    sides = [((s * x / 2, 0.0), (WALL, y + WALL)) for s in (-1, 1)]
    sides += [((0, s * y / 2), (x - WALL, WALL)) for s in (-1, 1)]
    return [schema.Box((*size, height), position=(*at, height / 2)) for at, size in sides if height]


def _add_urdf(client: int, item: schema.Urdf, frame: Frame, key: str) -> int:
    try:
        return building.add_urdf(client, Path(item.file), frame, item.scale)
    except EngineError:
        raise invalid(key, item.file, "a URDF that loads") from None


def viewpoint_of(scene: schema.Scene, wide: float, high: float) -> Viewpoint:
    """The scene's camera. With no distance given, the nearest that has all the floor in frame.

    `wide` and `high` are the slopes of the frame's edges from the camera's axis.
    """
    camera, (x, y) = scene.camera, (side / 2 + WALL for side in scene.arena.size)
    framed = Viewpoint(camera.target, camera.distance or 0, camera.yaw_deg, camera.pitch_deg)
    if camera.distance:
        return framed
    top = scene.arena.height if any(spec.swims for spec in scene.creatures) else 0
    corners = [
        (a * x, b * y, z)
        for a in (-1, 1)
        for b in (-1, 1)
        for z in (-0.4, max(top, scene.arena.wall_height))
    ]
    ahead, aside, up = vectors.rotated(
        vectors.inverse(framed.orientation), np.subtract(corners, camera.target)
    ).T
    # Perspective makes the near edge the larger, so the camera is also moved up or down.
    above, below = (up - high * ahead).max(), (-up - high * ahead).max()
    distance = max((above + below) / (2 * high), (np.abs(aside) / wide - ahead).max())
    shift = vectors.rotate(framed.orientation, (0, 0, float(above - below) / 2))
    return framed._replace(target=vectors.plus(camera.target, shift), distance=float(distance))
