"""A scene's floor, walls and obstacles, and the charts of them that its animals steer by."""

import math
from pathlib import Path

import numpy as np

from sightbullet.control.chart import Chart, Landmark
from sightbullet.control.routes import Router
from sightbullet.engine import building, overlap
from sightbullet.engine.client import client_with
from sightbullet.engine.connection import EngineError
from sightbullet.engine.window import Viewpoint
from sightbullet.engine.world import World
from sightbullet.errors import invalid
from sightbullet.geometry import boxes, vectors
from sightbullet.geometry.vectors import IDENTITY, Floats, Frame
from sightbullet.scene import schema

_WALL = 0.3  # thickness


class Stage:
    def __init__(self, scene: schema.Scene) -> None:
        self._scene = scene
        (self._width, self._depth), self._height = scene.arena.size, scene.arena.height
        # These do not depend on the seed, so they outlive a reset.
        self._charts: dict[float | None, Chart] = {}
        self._routers: dict[tuple[Chart, float, float], Router] = {}

    def build(self, world: World) -> None:
        self.world, client = world, world.client_id
        size, frame = (
            (self._width + 2 * _WALL, self._depth + 2 * _WALL, 0.4),
            ((0, 0, -0.2), IDENTITY),
        )
        self.floor = building.add_primitive(client, "box", size, frame, self._scene.arena.color)
        self.obstacles: list[int] = []
        self.loose: list[int] = []
        self._landmarks: list[Landmark] = []
        for index, item in enumerate([*self._scene.obstacles, *self._walls()]):
            turn = vectors.heading(math.radians(item.yaw_deg), math.radians(item.pitch_deg))
            if isinstance(item, schema.Urdf):
                self._add_urdf(index, item, (item.position, turn))
            else:
                self._add_primitive(item, (item.position, turn))
        self._solid = set(self.obstacles)
        world.tag("obstacles", *self.obstacles)

    def _walls(self) -> list[schema.Obstacle]:
        height, x, y = self._scene.arena.wall_height, self._width + _WALL, self._depth + _WALL
        sides = [((s * x / 2, 0.0), (_WALL, y + _WALL)) for s in (-1, 1)]
        sides += [((0, s * y / 2), (x - _WALL, _WALL)) for s in (-1, 1)]
        walls = [schema.Box((*size, height), position=(*at, height / 2)) for at, size in sides]
        return [*walls] if height else []

    def _add_urdf(self, index: int, item: schema.Urdf, frame: Frame) -> None:
        client = self.world.client_id
        try:
            self.obstacles.append(building.add_urdf(client, Path(item.file), frame, item.scale))
        except EngineError:
            raise invalid(f"obstacles[{index}].file", item.file, "a URDF that loads") from None
        body = client_with(client).require(self.obstacles[-1])
        for box in map(body.box, body.solid_links):
            center = boxes.middle(box)
            half = vectors.minus((box[3], box[4], box[5]), center)
            self._landmarks.append(Landmark((center, IDENTITY), half))

    def _add_primitive(
        self, item: schema.Box | schema.Sphere | schema.Cylinder | schema.Capsule, frame: Frame
    ) -> None:
        size: tuple[float, ...]
        match item:
            case schema.Box(size):
                landmark = Landmark(frame, (size[0] / 2, size[1] / 2, size[2] / 2))
            case schema.Sphere(radius):
                size, landmark = (radius,), Landmark(frame, (0, 0, 0), padding=radius)
            case schema.Cylinder(radius, length):
                size, landmark = (radius, length), Landmark(frame, (radius, 0, length / 2), True)
            case schema.Capsule(radius, length):
                size, landmark = (
                    (radius, length),
                    Landmark(frame, (0, 0, length / 2), padding=radius),
                )
        kind, client = type(item).__name__.lower(), self.world.client_id
        body = building.add_primitive(client, kind, size, frame, item.color, item.mass)
        self.obstacles.append(body)
        if item.mass:
            self.loose.append(body)
        else:
            self._landmarks.append(landmark)

    def chart(self, height: float | None) -> Chart:
        """Of the plane at a height, or with None of the whole volume."""
        if height not in self._charts:
            x, y = self._width / 2, self._depth / 2
            low, high = (0, self._height) if height is None else (height, height)
            self._charts[height] = Chart((-x, -y, low, x, y, high), self._landmarks)
        return self._charts[height]

    def router(self, chart: Chart, radius: float, margin: float) -> Router:
        if (chart, radius, margin) not in self._routers:
            self._routers[chart, radius, margin] = Router(chart, radius, margin)
        return self._routers[chart, radius, margin]

    def viewpoint(self, wide: float, high: float) -> Viewpoint:
        """The scene's camera. With no distance given, the least at which the floor fits the frame.

        `wide` and `high` are the slopes of the frame's edges from the camera's axis.
        """
        camera, x, y = self._scene.camera, self._width / 2 + 2 * _WALL, self._depth / 2 + 2 * _WALL
        framed = Viewpoint(camera.target, 0, camera.yaw_deg, camera.pitch_deg)
        to_camera, distance = vectors.inverse(framed.orientation), 0.0
        for corner in ((x, y, 0), (x, -y, 0), (-x, y, 0), (-x, -y, 0)):
            ahead, aside, up = vectors.rotate(to_camera, vectors.minus(corner, camera.target))
            distance = max(distance, max(abs(aside) / wide, abs(up) / high) - ahead)
        return framed._replace(distance=camera.distance or distance)

    def loose_positions(self) -> Floats:
        client = self.world.client_id
        return np.reshape([building.position(client, body) for body in self.loose], (-1, 3))

    def has_room(self, bodies: list[int], box: boxes.Box) -> bool:
        """Whether the bodies, which lie within the box, are in the arena and clear of obstacles."""
        x, y = self._width / 2 + _WALL, self._depth / 2 + _WALL
        if max(-box[0], box[3]) > x or max(-box[1], box[4]) > y or box[5] > self._height + _WALL:
            return False
        client = client_with(self.world.client_id)
        near = self._solid.intersection(dict(overlap.links_in(client, box)))
        if box[2] < -0.001:
            near.add(self.floor)
        return not any(overlap.collide(client, body, other) for body in bodies for other in near)
