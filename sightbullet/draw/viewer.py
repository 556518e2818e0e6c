"""The process behind a `Display`: it poses a twin of the scene, and reports keys and sliders."""

import os
import pickle
import sys
from collections.abc import Iterator
from typing import NamedTuple

from sightbullet.draw.lines import INK
from sightbullet.engine import building, connection, window
from sightbullet.simulation.simulation import Simulation

Sliders = dict[str, tuple[float, float, float]]  # the least, the most and the first value


class Picture(NamedTuple):
    postures: dict[int, building.Posture]
    lines: list[window.Line]
    captions: tuple[str, ...]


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
    path, seed, ranges = pickle.load(sys.stdin.buffer)
    with Simulation.open(path, gui=True, seed=seed) as twin:
        client = twin.world.client_id
        try:
            yield from _draw_pictures(client, twin._stage.viewpoint(*window.WINDOW_SLOPES), ranges)
        except Exception:
            if connection.is_connected(client):  # otherwise the window was closed
                raise


def _draw_pictures(client: int, viewpoint: window.Viewpoint, ranges: Sliders) -> Iterator[Controls]:
    sliders = {name: window.add_slider(client, name, *span) for name, span in ranges.items()}
    pool = window.LinePool()
    captions: dict[int, tuple[int, str]] = {}
    for held, pressed in window.keys(client):
        values = {name: window.read_slider(client, item) for name, item in sliders.items()}
        yield Controls(held, pressed, values)
        picture: Picture = pickle.load(sys.stdin.buffer)
        if len(picture.lines) > pool.size:
            with window.unrendered(client):
                pool.draw(client, picture.lines, spare=40)
        for body, posture in picture.postures.items():
            building.take_posture(client, body, posture)
        pool.draw(client, picture.lines)
        for row, text in enumerate(picture.captions):
            item, shown = captions.get(row, (-1, ""))
            if text != shown:  # text is slow to write
                place = viewpoint.on_screen(0.05 - window.WINDOW_SLOPES[0], 0.84 - 0.08 * row)
                captions[row] = window.write(client, text, place, INK, item), text
