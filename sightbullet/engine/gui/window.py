"""The GUI window's camera, panels, shadows and keys."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pybullet

from sightbullet.engine.connection import WINDOW_HEIGHT, WINDOW_WIDTH
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Quat, Vec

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
        return vectors.add_scaled(self.target, vectors.forward(self.orientation), -self.distance)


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
