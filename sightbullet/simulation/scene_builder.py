"""Creates the PyBullet bodies that a scene describes, and places the camera that shows them."""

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

WALL_THICKNESS = 0.3  # metres; the four walls stand just outside the arena
_FLOOR_THICKNESS = 0.4  # metres; the floor is a box whose top is at z = 0
_NECK_TO_HEAD_RADIUS_RATIO = 0.85  # The neck is a creature's first link behind the head.
_TAIL_TO_HEAD_RADIUS_RATIO = 0.35  # The links taper evenly from the neck to the tail.

CreatureBody = PosedBody | DynamicBody | CrawlingBody
# The class for each value of a creature's `body` key in a scene. Other values get a `PosedBody`.
_BODY_TYPES_WITH_MASS: dict[str, type[CreatureBody]] = {
    "dynamic": DynamicBody,
    "crawling": CrawlingBody,
}


def has_mass(spec: schema.Creature) -> bool:
    """Return whether a creature's body has mass, so that PyBullet's physics must move it."""
    return spec.body in _BODY_TYPES_WITH_MASS


class SceneBuilder:
    """Adds a scene's floor, walls, obstacles and animals' bodies to a world.

    Attributes:
        scene: The scene's description.
        world: The world that the bodies are added to.
        ground: The body ids of the floor and of the obstacles that are marked as ground. The list
            is empty if no obstacle is so marked.
    """

    def __init__(self, scene: schema.Scene, world: World) -> None:
        self.scene = scene
        self.world = world
        self.ground: list[int] = []
        self._temp_folder: tempfile.TemporaryDirectory[str] | None = None
        # The OBJ files written so far, by the mesh file or the terrain that each was made from.
        self._obj_paths: dict[str | schema.Terrain, Path] = {}

    def build(self) -> tuple[int, list[int]]:
        """Add the scenery. Returns the floor's id, and the ids of the obstacles and then walls."""
        arena = self.scene.arena
        width, depth = arena.size
        size = width + 2 * WALL_THICKNESS, depth + 2 * WALL_THICKNESS, _FLOOR_THICKNESS
        frame = (0, 0, -_FLOOR_THICKNESS / 2), IDENTITY
        floor = building.add_primitive(self.world.client_id, "box", size, frame, arena.color)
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
            return building.add_mesh(
                client, path, (spec.position, IDENTITY), color, mass=0, scale=1, concave=True
            )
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
                vertices, normals, faces = terrain.build_mesh(spec)
            except ValueError as error:
                raise invalid(file_key, spec.file, f"a grey-scale image, but {error}") from None
            with self._new_obj_path(spec).open("w") as obj_file:
                np.savetxt(obj_file, vertices, "v %.6f %.6f %.6f")
                np.savetxt(obj_file, normals, "vn %.4f %.4f %.4f")
                np.savetxt(obj_file, faces.repeat(2, axis=1) + 1, "f %d//%d %d//%d %d//%d")
        return self._obj_paths[spec]

    def _new_obj_path(self, source: str | schema.Terrain) -> Path:
        """Choose and record a path, in a temporary folder, for a mesh's or terrain's OBJ file."""
        if self._temp_folder is None:
            self._temp_folder = tempfile.TemporaryDirectory(prefix="sightbullet-")
        self._obj_paths[source] = Path(self._temp_folder.name, f"{len(self._obj_paths)}.obj")
        return self._obj_paths[source]

    def add_creature(self, spec: schema.Creature, head: Pose) -> CreatureBody:
        """Add a creature's body, lying straight behind the head and tapering toward the tail."""
        chain_spec = spec.chain
        link_shares = np.linspace(
            _NECK_TO_HEAD_RADIUS_RATIO, _TAIL_TO_HEAD_RADIUS_RATIO, chain_spec.links
        )
        chain = Chain(
            chain_spec.links,
            chain_spec.spacing,
            chain_spec.max_bend_deg,
            head,
            chain_spec.motion,
            max_pitch_deg=chain_spec.max_pitch_deg,
            radius=np.append(1, link_shares) * chain_spec.radius,
        )
        body_type = _BODY_TYPES_WITH_MASS.get(spec.body, PosedBody)
        return body_type(self.world, chain, spec.color)

    def add_prey(self, spec: schema.Prey, pose: Pose) -> int:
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


def scene_viewpoint(
    scene: schema.Scene, tan_half_width: float, tan_half_height: float
) -> Viewpoint:
    """Return the viewpoint of the scene's camera.

    If the scene gives no camera distance, the nearest viewpoint that shows the whole arena is used.

    Args:
        scene: The scene to show.
        tan_half_width: The tangent of half the image's horizontal field of view.
        tan_half_height: The tangent of half the image's vertical field of view.
    """
    camera = scene.camera
    viewpoint = Viewpoint(camera.target, camera.distance or 0, camera.yaw_deg, camera.pitch_deg)
    if camera.distance:
        return viewpoint
    max_x, max_y = (side / 2 + WALL_THICKNESS for side in scene.arena.size)
    swimming_height = scene.arena.height if any(spec.swims for spec in scene.creatures) else 0
    corners = [
        (x, y, z)
        for x in (-max_x, max_x)
        for y in (-max_y, max_y)
        for z in (-_FLOOR_THICKNESS, max(swimming_height, scene.arena.wall_height))
    ]
    # The corners' offsets from the camera's target, along the camera's axes.
    ahead, left, up = vectors.rotate_all(
        vectors.inverse(viewpoint.orientation), np.subtract(corners, camera.target)
    ).T
    # Find how far the corners stick out above and below the view of a camera placed at the target.
    # Then shift the target up or down to make the two equal, which centres the arena in the image.
    excess_above = (up - tan_half_height * ahead).max()
    excess_below = (-up - tan_half_height * ahead).max()
    distance_for_height = (excess_above + excess_below) / (2 * tan_half_height)
    distance_for_width = (np.abs(left) / tan_half_width - ahead).max()
    shift = vectors.rotate(viewpoint.orientation, (0, 0, float(excess_above - excess_below) / 2))
    return viewpoint._replace(
        target=vectors.plus(camera.target, shift),
        distance=float(max(distance_for_height, distance_for_width)),
    )
