"""Creates the PyBullet bodies that a scene describes."""

import math
import tempfile
from pathlib import Path

import numpy as np

from sightbullet.chain.bodies.limbs import Fins, Legs
from sightbullet.chain.bodies.physical import CrawlingBody, DynamicBody
from sightbullet.chain.bodies.posed import PosedBody
from sightbullet.chain.chain import Chain
from sightbullet.engine import building
from sightbullet.engine.connection import EngineError
from sightbullet.errors import invalid
from sightbullet.geometry import heightmaps, vectors
from sightbullet.geometry.heightmaps import Heightmap
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import IDENTITY, Frame
from sightbullet.scene import schema, terrain
from sightbullet.support.internals import internal
from sightbullet.visuals.assets import files
from sightbullet.visuals.unreadable import UnreadableError
from sightbullet.world.world import World

WALL_THICKNESS = 0.3  # metres; the four walls stand just outside the arena
FLOOR_THICKNESS = 0.4  # metres; the floor is a box whose top is at z = 0

CreatureBody = PosedBody | DynamicBody | CrawlingBody
# The class for each value of a creature's `body` key in a scene. Other values get a `PosedBody`.
_BODY_TYPES_WITH_MASS: dict[str, type[CreatureBody]] = {
    "dynamic": DynamicBody,
    "crawling": CrawlingBody,
}


def has_mass(spec: schema.Creature) -> bool:
    """Return whether a creature's body has mass, so that PyBullet's physics must move it."""
    return spec.body in _BODY_TYPES_WITH_MASS


def limbs_of(spec: schema.Creature | schema.Prey) -> list[Legs | Fins]:
    """Return an animal's pairs of limbs."""
    return [
        kind(link, entry.length)
        for kind, entries in ((Legs, spec.legs), (Fins, spec.fins))
        for entry in entries
        for link in entry.link_numbers
    ]


class SceneBuilder:
    """Adds a scene's floor, walls, obstacles and animals' bodies to a world.

    Attributes:
        scene: The scene's description.
        world: The world that the bodies are added to.
        ground: The body ids of the floor and of the obstacles that are marked as ground. The list
            is empty if no obstacle is so marked.
        terrain_heightmaps: The surface of each terrain that has been built.
    """

    def __init__(self, scene: schema.Scene, world: World) -> None:
        self.scene = scene
        self.world = world
        self.ground: list[int] = []
        self.terrain_heightmaps: dict[schema.Terrain, Heightmap] = {}
        self._temp_folder: tempfile.TemporaryDirectory[str] | None = None
        # The OBJ files written so far, by the mesh file or the terrain that each was made from.
        self._obj_paths: dict[str | schema.Terrain, Path] = {}

    def build(self) -> tuple[int, list[int]]:
        """Add the scenery. Returns the floor's id, and the ids of the obstacles and then walls."""
        arena = self.scene.arena
        width, depth = arena.size
        size = width + 2 * WALL_THICKNESS, depth + 2 * WALL_THICKNESS, FLOOR_THICKNESS
        frame = (0, 0, -FLOOR_THICKNESS / 2), IDENTITY
        floor = building.add_primitive(self.world.client_id, "box", size, frame, arena.color)
        internal(self.world).register_heightmap(floor, heightmaps.flat_heightmap(*size[:2]))
        specs = [*self.scene.obstacles, *_arena_wall_boxes(arena)]
        obstacle_ids = [
            self._add_obstacle(spec, f"obstacles[{index}].file") for index, spec in enumerate(specs)
        ]
        ground_ids = [body for body, spec in zip(obstacle_ids, specs) if spec.ground]
        self.ground = [floor, *ground_ids] if ground_ids else []
        return floor, obstacle_ids

    def _add_obstacle(self, spec: schema.Obstacle, file_key: str) -> int:
        """Add one obstacle and return its id. `file_key` is the scene key to name in errors."""
        client = self.world.client_id
        if isinstance(spec, schema.Terrain):
            path = self._terrain_as_obj(spec, file_key)
            color = self.scene.arena.color
            body = building.add_mesh(
                client, path, (spec.position, IDENTITY), color, mass=0, scale=1, concave=True
            )
            internal(self.world).register_heightmap(body, self.terrain_heightmaps[spec])
            return body
        yaw, pitch, roll = map(math.radians, (spec.yaw_deg, spec.pitch_deg, spec.roll_deg))
        orientation = vectors.multiply(
            vectors.from_yaw_pitch(yaw, pitch), vectors.from_axis_angle((1, 0, 0), roll)
        )
        frame = spec.position, orientation
        size: tuple[float, ...]
        match spec:
            case schema.Urdf():
                return _add_urdf(client, spec, frame, file_key)
            case schema.Mesh():
                path = self._mesh_as_obj(spec.file, file_key)
                return building.add_mesh(
                    client, path, frame, spec.color, spec.mass, spec.scale, spec.concave
                )
            case schema.Box():
                size = spec.size
            case schema.Sphere():
                size = (spec.radius,)
            case _:  # a cylinder or a capsule
                size = spec.radius, spec.length
        shape_name = type(spec).__name__.lower()
        return building.add_primitive(client, shape_name, size, frame, spec.color, spec.mass)

    def _mesh_as_obj(self, file: str, file_key: str) -> Path:
        """Return the path of a plain OBJ copy of a mesh file, which is written on first use.

        PyBullet never gets the original, since it crashes on an ASCII STL and on damaged files.
        """
        if file not in self._obj_paths:
            try:
                vertices = files.read_triangles(Path(file)).corners.reshape(-1, 3)
            except UnreadableError as error:
                raise invalid(file_key, file, f"an OBJ, STL or COLLADA mesh, but {error}") from None
            if not len(vertices):
                raise invalid(file_key, file, "a mesh, but it has no triangles with finite corners")
            with self._new_obj_path(file).open("w") as obj_file:
                np.savetxt(obj_file, vertices, "v %.9g %.9g %.9g")
                np.savetxt(obj_file, np.arange(len(vertices)).reshape(-1, 3) + 1, "f %d %d %d")
        return self._obj_paths[file]

    def _terrain_as_obj(self, spec: schema.Terrain, file_key: str) -> Path:
        """Return the path of an OBJ file of a terrain's surface, which is written on first use.

        Terrain is built as a mesh because PyBullet lets rays leak through a heightfield, and does
        not report a heightfield's shape.
        """
        if spec not in self._obj_paths:
            try:
                heightmap = self.terrain_heightmaps[spec] = terrain.build_heightmap(spec)
            except ValueError as error:
                raise invalid(file_key, spec.file, f"a grey-scale image, but {error}") from None
            vertices, normals, faces = heightmaps.triangulate(heightmap, has_skirt=True)
            with self._new_obj_path(spec).open("w") as obj_file:
                np.savetxt(obj_file, vertices - spec.position, "v %.6f %.6f %.6f")
                np.savetxt(obj_file, normals, "vn %.4f %.4f %.4f")
                np.savetxt(obj_file, faces.repeat(2, axis=1) + 1, "f %d//%d %d//%d %d//%d")
        return self._obj_paths[spec]

    def _new_obj_path(self, source: str | schema.Terrain) -> Path:
        """Choose and record a path, in a temporary folder, for a mesh's or terrain's OBJ file."""
        if self._temp_folder is None:
            self._temp_folder = tempfile.TemporaryDirectory(prefix="sightbullet-")
        self._obj_paths[source] = Path(self._temp_folder.name, f"{len(self._obj_paths)}.obj")
        return self._obj_paths[source]

    def add_chain_body(
        self, spec: schema.Creature | schema.Prey, settings: schema.ChainSettings, head: Pose
    ) -> CreatureBody:
        """Add the body of an animal that is a chain, lying straight behind the head."""
        chain = Chain(
            settings.links,
            settings.spacing,
            settings.max_bend_deg,
            head,
            settings.motion,
            max_pitch_deg=settings.max_pitch_deg,
            radius=settings.radii,
        )
        body_type: type[CreatureBody] = PosedBody
        if isinstance(spec, schema.Creature):
            body_type = _BODY_TYPES_WITH_MASS.get(spec.body, PosedBody)
        return body_type(self.world, chain, spec.color, limbs=limbs_of(spec))

    def add_ball(self, spec: schema.Prey, pose: Pose) -> int:
        """Add a prey's ball, and return its body id."""
        frame = pose.position, pose.orientation
        return building.add_primitive(
            self.world.client_id, "sphere", [spec.radius], frame, spec.color
        )

    def close(self) -> None:
        """Delete the temporary OBJ files."""
        if self._temp_folder:
            self._temp_folder.cleanup()


def _arena_wall_boxes(arena: schema.Arena) -> list[schema.Box]:
    """Return the boxes of the four walls round the arena, or none if their height is 0."""
    height = arena.wall_height
    if not height:
        return []
    # The distances between the centre lines of opposite walls.
    span_x, span_y = (side + WALL_THICKNESS for side in arena.size)
    x_wall_size = WALL_THICKNESS, span_y + WALL_THICKNESS, height  # These two fill the corners.
    y_wall_size = span_x - WALL_THICKNESS, WALL_THICKNESS, height
    return [
        schema.Box(x_wall_size, position=(-span_x / 2, 0, height / 2)),
        schema.Box(x_wall_size, position=(span_x / 2, 0, height / 2)),
        schema.Box(y_wall_size, position=(0, -span_y / 2, height / 2)),
        schema.Box(y_wall_size, position=(0, span_y / 2, height / 2)),
    ]


def _add_urdf(client: int, spec: schema.Urdf, frame: Frame, file_key: str) -> int:
    try:
        return building.add_urdf(client, Path(spec.file), frame, spec.scale)
    except EngineError:
        raise invalid(file_key, spec.file, "a URDF that loads") from None
