"""The GUI: its camera, keys, sliders and debug lines."""

import math
import struct
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pybullet
from numpy.typing import NDArray

from sightbullet.engine.building import Color, move
from sightbullet.engine.connection import WINDOW_HEIGHT, WINDOW_WIDTH
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Floats, Ints, Quat, Vec

# Half the width and half the height of what shows, as slopes from the camera's axis. The window
# opens 90 degrees high, and its panels cover 250 pixels at each side and 122 at the bottom.
SLOPES = WINDOW_WIDTH / WINDOW_HEIGHT, 1.0
PANELLED_SLOPES = (WINDOW_WIDTH - 500) / WINDOW_HEIGHT, (WINDOW_HEIGHT - 244) / WINDOW_HEIGHT
KEYS = {
    pybullet.B3G_UP_ARROW: "up",
    pybullet.B3G_DOWN_ARROW: "down",
    pybullet.B3G_LEFT_ARROW: "left",
    pybullet.B3G_RIGHT_ARROW: "right",
    pybullet.B3G_PAGE_UP: "page up",
    pybullet.B3G_PAGE_DOWN: "page down",
}
# PyBullet's threads race when a debug item is added or redrawn. On a busy machine, up to 3 calls
# in 100 take effect and yet return -1 for the id, so such a call is repeated.
_ATTEMPTS = 8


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

    @property
    def position(self) -> Vec:
        return vectors.along(self.target, vectors.forward(self.orientation), -self.distance)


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


def draw_one_frame(client: int) -> None:
    """Draws the world once and stops, so that no frame shows a change that is half made."""
    _configure(client, pybullet.COV_ENABLE_SINGLE_STEP_RENDERING, True)
    _configure(client, pybullet.COV_ENABLE_MOUSE_PICKING, False)  # any call waits for the frame


def show_panels(client: int, on: bool) -> None:
    """The sliders are on them. The grid and the axes come and go with them."""
    _configure(client, pybullet.COV_ENABLE_GUI, on)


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
    look_from(client, viewpoint)


def look_from(client: int, viewpoint: Viewpoint) -> None:
    target, distance, yaw, pitch = viewpoint
    pybullet.resetDebugVisualizerCamera(distance, yaw, pitch, target, client)


def cast_shadows(client: int, width: float) -> None:
    """From nearly overhead, on a floor that wide about the origin."""
    pybullet.configureDebugVisualizer(
        pybullet.COV_ENABLE_SHADOWS,
        True,
        lightPosition=(-0.1 * width, -0.25 * width, 1.5 * width),
        shadowMapResolution=2048,
        shadowMapWorldSize=math.ceil(0.6 * width),
        shadowMapIntensity=0.7,
        physicsClientId=client,
    )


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


def _retry_for_id(call: Callable[[], int]) -> int:
    """Repeats a call until it returns an id.

    A failed attempt may leave an item that cannot be changed, so new items must start hidden.
    """
    for _ in range(_ATTEMPTS):
        if (item := call()) >= 0:
            break
    return item


def add_sliders(client: int, ranges: Mapping[str, tuple[float, float, float]]) -> dict[str, int]:
    """For a window of ours. Each range is the least, the most and the first value."""
    for _ in range(_ATTEMPTS):
        # Some drivers clip a label's first letter, hence the space.
        sliders = {
            name: pybullet.addUserDebugParameter(f" {name}", *span, client)
            for name, span in ranges.items()
        }
        if -1 not in sliders.values():
            break
        pybullet.removeAllUserParameters(client)
    return sliders


def read_slider(client: int, slider: int) -> float:
    value: float = pybullet.readUserDebugParameter(slider, client)
    return value


class Captions:
    """Lines of text that stay where they are on the screen while the camera's target moves.

    Text is slow to write, so it is attached to a tiny body, which is moved with that target.
    """

    def __init__(self, client: int, color: Color, count: int) -> None:
        self._client, self._color = client, color
        speck = pybullet.createVisualShape(pybullet.GEOM_SPHERE, 1e-4, physicsClientId=client)
        self._speck = pybullet.createMultiBody(0, -1, speck, physicsClientId=client)
        self._written = [(" ", vectors.ORIGIN)] * count
        self._items = [
            _retry_for_id(lambda: self._add(" ", vectors.ORIGIN, -1)) for _ in range(count)
        ]

    def write(self, viewpoint: Viewpoint, lines: Sequence[tuple[str, float, float]]) -> None:
        """Each line is its text, and its slopes to the right of the camera's axis and above it."""
        move(self._client, self._speck, (viewpoint.target, vectors.IDENTITY))
        for index, (text, right, up) in enumerate(lines):
            # Near the camera, since whatever is nearer hides it.
            offset = vectors.scaled((-0.9, -0.1 * right, 0.1 * up), viewpoint.distance)
            line = text, vectors.rotate(viewpoint.orientation, offset)
            if line != self._written[index]:
                self._written[index] = line
                self._add(*line, self._items[index])

    def _add(self, text: str, offset: Vec, replacing: int) -> int:
        options = {"replaceItemUniqueId": replacing, "physicsClientId": self._client}
        item: int = pybullet.addUserDebugText(
            text, offset, self._color, 1.2, parentObjectUniqueId=self._speck, **options
        )
        return item


class LinePool:
    """Debug lines that are redrawn in place, which is a thousand times cheaper than anew."""

    _HIDDEN = Line((0, 0, -1e3), (0, 0, -1e3), (0, 0, 0))

    def __init__(self, spare: int = 0) -> None:
        """With `spare` hidden lines after the last one in use, no redraw waits for the window."""
        self._spare = spare
        self._items: list[int] = []
        self._showing = 0
        self._client = -1

    def draw(self, client: int, lines: Sequence[Line]) -> None:
        if client != self._client:
            self._items, self._showing, self._client = [], 0, client
        hidden = [self._HIDDEN] * (self._showing - len(lines))
        size = max(len(lines) + self._spare, self._showing)
        self._grow(size)
        for index, line in enumerate([*lines, *hidden]):
            if self._add(line, self._items[index]) < 0:  # the host has cleared its lines
                del self._items[index:]  # the engine gives these ids out again
                self._grow(size)
                self._add(line, self._items[index])
        self._showing = len(lines)

    def _grow(self, size: int) -> None:
        while len(self._items) < size:
            self._items.append(self._add(self._HIDDEN, -1))

    def _add(self, line: Line, replacing: int) -> int:
        options = {"replaceItemUniqueId": replacing, "physicsClientId": self._client}
        return _retry_for_id(lambda: pybullet.addUserDebugLine(*line, **options))


class Canvas:
    """A picture that can be repainted, cast straight down on a floor's `size` about the origin."""

    def __init__(self, client: int, size: tuple[float, float], texels: int) -> None:
        self._client, self._size, self._texels = client, size, texels
        with tempfile.TemporaryDirectory() as folder:  # a texture has to start as a file
            blank = Path(folder, "blank.tga")
            blank.write_bytes(
                struct.pack("<2xB9xHHBx", 2, texels, texels, 24) + bytes(3 * texels**2)
            )
            self._texture = pybullet.loadTexture(str(blank), client)

    def add_surface(self, points: Floats, normals: Floats, triangles: Ints) -> None:
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=points.tolist(),
            indices=triangles.ravel().tolist(),
            uvs=(points[:, :2] / self._size * (1, -1) + 0.5).tolist(),
            normals=normals.tolist(),
            physicsClientId=self._client,
        )
        body = pybullet.createMultiBody(0, -1, shape, physicsClientId=self._client)
        looks = {"rgbaColor": (1, 1, 1, 1), "specularColor": (0, 0, 0)}
        pybullet.changeVisualShape(
            body, -1, textureUniqueId=self._texture, **looks, physicsClientId=self._client
        )

    def paint(self, pixels: NDArray[np.uint8]) -> None:
        """`pixels` are RGB, in rows that run up in y."""
        pybullet.changeTexture(
            self._texture, pixels.tobytes(), self._texels, self._texels, self._client
        )
