"""The process behind a `Display`: it poses a twin of the scene, and reports keys and sliders."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from sightbullet.demo.annotation import Annotation, tint
from sightbullet.demo.captions import Captions
from sightbullet.engine import building, connection
from sightbullet.engine.client import client_state
from sightbullet.engine.gui import canvas, debug_items, window
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.triangles import heightmap_mesh
from sightbullet.geometry.vectors import IDENTITY, Vec
from sightbullet.scene import schema, terrain
from sightbullet.simulation.stage import Stage, viewpoint_of
from sightbullet.world.world import World

Sliders = dict[str, tuple[float, float, float]]  # the least, the most and the first value
_TEXELS = 512  # along each side of the floor
_MARGINS = 0.04, 0.16  # as slopes: beside the arena, and above and below it for the captions
_DIMMING = 0.89  # of a level surface, by the window's light
_CLOSE_UP = 0.45  # of the camera's distance, while it follows


class Picture(NamedTuple):
    postures: dict[int, building.Posture]
    annotation: Annotation
    captions: tuple[str, ...]
    has_sliders: bool
    followed: Vec | None


class Controls(NamedTuple):
    held: set[str]
    pressed: set[str]
    sliders: dict[str, float]


def serve() -> None:
    with open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # the engine chatters on stdout
        try:
            for controls in _open_window():
                pickle.dump(controls, replies)
                replies.flush()
        except Exception as error:
            pickle.dump(error, replies)


def _open_window() -> Iterator[Controls]:
    scene, ranges = pickle.load(sys.stdin.buffer)
    with World.connect(gui=True) as world, closing(Stage(scene, world)) as stage:
        client = world.client_id
        client_state(client).has_fine_looks = True
        try:
            yield from _draw_pictures(client, stage, ranges)
        except Exception:
            if connection.is_connected(client):  # otherwise the window was closed
                raise


def _draw_pictures(client: int, stage: Stage, ranges: Sliders) -> Iterator[Controls]:
    scene, has_sliders = stage.scene, False
    overviews = [
        viewpoint_of(scene, wide - _MARGINS[0], high - _MARGINS[1])
        for wide, high in (window.SLOPES, window.PANELLED_SLOPES)
    ]
    window.dress(client, viewpoint := overviews[has_sliders])
    window.show_panels(client, False)
    if any(spec.swims for spec in scene.creatures):  # they show heights, but cost frames
        window.cast_shadows(client, max(scene.arena.size))
    floor = _Floor(client, scene, *_build(stage))
    captions = Captions(client)
    captions.show_centered(viewpoint, "Loading...")
    window.draw_one_frame(client)
    pool, sliders = debug_items.LinePool(spare=12), debug_items.add_sliders(client, ranges)
    for held, pressed in window.keys(client):
        values = {name: debug_items.read_slider(client, item) for name, item in sliders.items()}
        yield Controls(held, pressed, values)
        picture: Picture = pickle.load(sys.stdin.buffer)
        for body, posture in picture.postures.items():
            building.take_posture(client, body, posture)
        pool.draw(client, picture.annotation.lines)
        floor.paint(picture.annotation)
        if has_sliders != picture.has_sliders:
            window.show_panels(client, has_sliders := picture.has_sliders)
        wanted = overviews[has_sliders]
        if picture.followed:
            wanted = wanted._replace(target=picture.followed, distance=_CLOSE_UP * wanted.distance)
        if wanted != viewpoint:  # otherwise the mouse has the camera
            window.look_from(client, viewpoint := wanted)
        captions.show(viewpoint, picture.captions, has_sliders)
        window.draw_one_frame(client)


def _build(stage: Stage) -> tuple[int, list[int]]:
    """The same bodies as a `Simulation` has, and so the same ids."""
    scenery, anywhere = stage.build(), Pose((0, 0, 0))
    for creature in stage.scene.creatures:
        for _ in range(creature.count):
            stage.add_creature(creature, anywhere)
    for prey in stage.scene.prey:
        for _ in range(prey.count):
            stage.add_prey(prey, anywhere)
    return scenery


class _Floor:
    """Painted copies of the floor and the terrain. The plain ones are moved out of their way."""

    def __init__(self, client: int, scene: schema.Scene, floor: int, obstacles: list[int]) -> None:
        arena = scene.arena
        self._canvas = canvas.Canvas(client, arena.size, _TEXELS)
        self._color, self._size = arena.color, arena.size
        building.move(client, floor, ((0, 0, -0.23), IDENTITY))
        self._canvas.add_surface(*heightmap_mesh(np.zeros((2, 2)), arena.size))
        for item, body in zip(scene.obstacles, obstacles):
            if isinstance(item, schema.Terrain):
                building.move(client, body, ((0, 0, -1e4), IDENTITY))
                points, normals, triangles = terrain.surface_of(item)
                self._canvas.add_surface(points + item.position, normals, triangles)
        shares = (np.indices((_TEXELS, _TEXELS), "f4").reshape(2, -1) + 0.5) / _TEXELS - 0.5
        self._x, self._y = shares[1] * arena.size[0], shares[0] * arena.size[1]

    def paint(self, annotation: Annotation) -> None:
        colors = np.full((_TEXELS**2, 3), self._color, "f4")
        tint(colors, self._x, self._y, self._size, annotation)
        self._canvas.paint((colors * (255 / _DIMMING)).clip(max=255).astype(np.uint8))
