"""The GUI: its camera, keys, sliders and debug lines. Also the software renderer."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pybullet
from numpy.typing import NDArray

from sightbullet.engine.building import Color
from sightbullet.engine.connection import WINDOW_HEIGHT, WINDOW_WIDTH
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Floats, Quat, Vec

# Half the width and half the height of what shows, as slopes from the camera's axis. The window
# opens 90 degrees high, and its panels cover 250 pixels at each side and 122 at the bottom.
WINDOW_SLOPES = (WINDOW_WIDTH - 500) / WINDOW_HEIGHT, (WINDOW_HEIGHT - 244) / WINDOW_HEIGHT
PHOTO_SLOPE = 0.41  # upward
KEYS = {
    pybullet.B3G_UP_ARROW: "up",
    pybullet.B3G_DOWN_ARROW: "down",
    pybullet.B3G_LEFT_ARROW: "left",
    pybullet.B3G_RIGHT_ARROW: "right",
    pybullet.B3G_PAGE_UP: "page up",
    pybullet.B3G_PAGE_DOWN: "page down",
}


class Line(NamedTuple):
    start: Vec
    end: Vec
    color: Color
    width: float = 2


class Viewpoint(NamedTuple):
    target: Vec
    distance: float
    yaw_deg: float
    pitch_deg: float

    @property
    def orientation(self) -> Quat:
        return vectors.heading(math.radians(self.yaw_deg + 90), math.radians(self.pitch_deg))

    def on_screen(self, right: float, up: float) -> Vec:
        """The point that shows at these slopes from the camera's axis, as far as its target."""
        offset = vectors.rotate(self.orientation, (0, -right, up))
        return vectors.along(self.target, offset, self.distance)


def _configure(client: int, flag: int, on: bool) -> None:
    pybullet.configureDebugVisualizer(flag, on, physicsClientId=client)


@contextmanager
def unrendered(client: int) -> Iterator[None]:
    """For a world of ours. While rendering is on, each new body or line waits for a frame."""
    _configure(client, pybullet.COV_ENABLE_RENDERING, False)
    try:
        yield
    finally:
        if pybullet.isConnected(client):
            _configure(client, pybullet.COV_ENABLE_RENDERING, True)


def dress(client: int, viewpoint: Viewpoint) -> None:
    for flag in (
        pybullet.COV_ENABLE_RGB_BUFFER_PREVIEW,
        pybullet.COV_ENABLE_DEPTH_BUFFER_PREVIEW,
        pybullet.COV_ENABLE_SEGMENTATION_MARK_PREVIEW,
        pybullet.COV_ENABLE_KEYBOARD_SHORTCUTS,
        pybullet.COV_ENABLE_MOUSE_PICKING,
        pybullet.COV_ENABLE_SHADOWS,
    ):
        _configure(client, flag, False)
    target, distance, yaw, pitch = viewpoint
    pybullet.resetDebugVisualizerCamera(distance, yaw, pitch, target, client)


def keys(client: int) -> Iterator[tuple[set[str], set[str]]]:
    """Each time: the keys that are down, and those that went down since the time before."""
    down: set[str] = set()
    while True:
        states = {
            KEYS.get(code) or (chr(code).lower() if 0 < code < 128 else ""): state
            for code, state in pybullet.getKeyboardEvents(client).items()
        }
        # A tap within one frame may be reported as a release alone, so any news counts.
        pressed = states.keys() - down
        down = {name for name, state in states.items() if state & pybullet.KEY_IS_DOWN}
        yield down | pressed, pressed


def add_slider(client: int, name: str, low: float, high: float, start: float) -> int:
    # Some drivers clip a label's first letter, hence the space.
    slider: int = pybullet.addUserDebugParameter(f" {name}", low, high, start, client)
    return slider


def read_slider(client: int, slider: int) -> float:
    value: float = pybullet.readUserDebugParameter(slider, client)
    return value


def write(client: int, text: str, position: Vec, color: Color, replacing: int) -> int:
    item: int = pybullet.addUserDebugText(
        text, position, color, 1.2, replaceItemUniqueId=replacing, physicsClientId=client
    )
    return item


class LinePool:
    """Debug lines that are redrawn in place, which is a thousand times cheaper than anew."""

    _HIDDEN = Line((0, 0, -1e3), (0, 0, -1e3), (0, 0, 0))

    def __init__(self) -> None:
        self._items: list[int] = []
        self._showing = 0
        self._client = -1

    @property
    def size(self) -> int:
        return len(self._items)

    def draw(self, client: int, lines: Sequence[Line], spare: int = 0) -> None:
        """`spare` makes hidden lines in advance."""
        if client != self._client:
            self._items, self._showing, self._client = [], 0, client
        hidden = [self._HIDDEN] * max(self._showing - len(lines), spare)
        for index, line in enumerate([*lines, *hidden]):
            if index == len(self._items):
                self._items.append(self._add(line, -1))
            elif self._add(line, self._items[index]) < 0:  # the host has cleared its lines
                self._items[index] = self._add(line, -1)
        self._showing = len(lines)

    def _add(self, line: Line, replacing: int) -> int:
        item: int = pybullet.addUserDebugLine(
            *line, replaceItemUniqueId=replacing, physicsClientId=self._client
        )
        return item


def photograph(
    client: int, viewpoint: Viewpoint, width: int, height: int
) -> tuple[NDArray[np.uint8], Floats]:
    """An RGB image (height, width, 3), and the matrix (4, 4) that takes rows to its clip space."""
    view = pybullet.computeViewMatrixFromYawPitchRoll(*viewpoint, 0, 2)
    far = viewpoint.distance * 2 + 300
    fov_deg = math.degrees(2 * math.atan(PHOTO_SLOPE))
    projection = pybullet.computeProjectionMatrixFOV(fov_deg, width / height, 0.2, far)
    image: Any = pybullet.getCameraImage(
        width,
        height,
        view,
        projection,
        lightDirection=(-0.4, -0.7, 1.5),
        renderer=pybullet.ER_TINY_RENDERER,
        flags=pybullet.ER_NO_SEGMENTATION_MASK,
        physicsClientId=client,
    )
    pixels = np.asarray(image[2], np.uint8).reshape(height, width, 4)[..., :3]
    return pixels, np.reshape(view, (4, 4)) @ np.reshape(projection, (4, 4))
