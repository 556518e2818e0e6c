"""The process behind a `Display`: it poses a twin of the scene, and reports keys and sliders."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from sightbullet.draw.annotation import Annotation, tint
from sightbullet.draw.lines import INK
from sightbullet.engine import building, connection, window
from sightbullet.engine.client import client_with
from sightbullet.geometry.pose import Pose
from sightbullet.geometry.vectors import IDENTITY
from sightbullet.scene import schema
from sightbullet.simulation.stage import Stage, viewpoint_of
from sightbullet.world.world import World

Sliders = dict[str, tuple[float, float, float]]  # the least, the most and the first value
_TEXELS = 512  # along each side of the floor
_FILL = 0.98, 0.88  # the share of the window's width and height that the arena may take
_DIMMING = 0.89  # of a level surface, by the window's light
_CAPTION_HEIGHTS = 0.93, -0.96  # as shares of the window's half height


class Picture(NamedTuple):
    postures: dict[int, building.Posture]
    annotation: Annotation
    captions: tuple[str, ...]
    has_sliders: bool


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
        client_with(client).has_fine_looks = True
        try:
            yield from _draw_pictures(client, stage, ranges)
        except Exception:
            if connection.is_connected(client):  # otherwise the window was closed
                raise


def _draw_pictures(client: int, stage: Stage, ranges: Sliders) -> Iterator[Controls]:
    wide, high = window.SLOPES
    viewpoint = viewpoint_of(stage.scene, wide * _FILL[0], high * _FILL[1])
    window.dress(client, viewpoint)
    window.show_panels(client, False)
    captions = [window.Caption(client, INK) for _ in _CAPTION_HEIGHTS]
    captions[0].write("Loading...", viewpoint.on_screen(-0.1, 0))
    window.draw_one_frame(client)
    floor = _Floor(client, stage.scene.arena, _build(stage))
    pool = window.LinePool(spare=12)
    has_sliders = False
    sliders = window.add_sliders(client, ranges)
    for held, pressed in window.keys(client):
        values = {name: window.read_slider(client, item) for name, item in sliders.items()}
        yield Controls(held, pressed, values)
        picture: Picture = pickle.load(sys.stdin.buffer)
        for body, posture in picture.postures.items():
            building.take_posture(client, body, posture)
        pool.draw(client, picture.annotation.lines)
        floor.paint(picture.annotation)
        for caption, text, height in zip(captions, picture.captions, _CAPTION_HEIGHTS):
            caption.write(text, viewpoint.on_screen(-0.98 * wide, height * high))
        if has_sliders != picture.has_sliders:
            window.show_panels(client, has_sliders := picture.has_sliders)
        window.draw_one_frame(client)


def _build(stage: Stage) -> int:
    """The same bodies as a `Simulation` has, and so the same ids. Returns the floor's."""
    floor, anywhere = stage.build()[0], Pose((0, 0, 0))
    for creature in stage.scene.creatures:
        for _ in range(creature.count):
            stage.add_creature(creature, anywhere)
    for prey in stage.scene.prey:
        for _ in range(prey.count):
            stage.add_prey(prey, anywhere)
    return floor


class _Floor:
    def __init__(self, client: int, arena: schema.Arena, plain_floor: int) -> None:
        building.move(client, plain_floor, ((0, 0, -0.23), IDENTITY))  # out from under the paint
        self._canvas, self._color = window.Canvas(client, arena.size, _TEXELS), arena.color
        self._size = arena.size
        shares = (np.indices((_TEXELS, _TEXELS), "f4").reshape(2, -1) + 0.5) / _TEXELS - 0.5
        self._x, self._y = shares[1] * arena.size[0], shares[0] * arena.size[1]

    def paint(self, annotation: Annotation) -> None:
        colors = np.full((_TEXELS**2, 3), self._color, "f4")
        tint(colors, self._x, self._y, self._size, annotation)
        self._canvas.paint((colors * (255 / _DIMMING)).clip(max=255).astype(np.uint8))
