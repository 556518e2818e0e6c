"""Control of PyBullet's GUI window: its camera, panels, shadows and keyboard."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pybullet

from sightbullet.engine.connection import WINDOW_HEIGHT, WINDOW_WIDTH
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Quat, Vec

_SIDE_PANEL_WIDTH = 250  # pixels that PyBullet's panels cover at each side of the window
_BOTTOM_PANEL_HEIGHT = 122  # pixels that PyBullet's panel covers at the bottom of the window

# The tangents of half the window's horizontal and vertical fields of view. PyBullet's camera has a
# vertical field of view of 90 degrees.
HALF_FOV_TANGENTS = WINDOW_WIDTH / WINDOW_HEIGHT, 1.0
# The horizontal and vertical tan(fov / 2) of the middle of the window, between PyBullet's panels.
HALF_FOV_TANGENTS_WITH_PANELS = (
    (WINDOW_WIDTH - 2 * _SIDE_PANEL_WIDTH) / WINDOW_HEIGHT,
    (WINDOW_HEIGHT - 2 * _BOTTOM_PANEL_HEIGHT) / WINDOW_HEIGHT,
)

# Names for the arrow and page keys, by PyBullet's key code.
KEY_NAMES = {
    pybullet.B3G_UP_ARROW: "up",
    pybullet.B3G_DOWN_ARROW: "down",
    pybullet.B3G_LEFT_ARROW: "left",
    pybullet.B3G_RIGHT_ARROW: "right",
    pybullet.B3G_PAGE_UP: "page up",
    pybullet.B3G_PAGE_DOWN: "page down",
}

# The shadow-casting light's (x, y, z), in floor widths.
_LIGHT_POSITION_IN_FLOOR_WIDTHS = (
    -0.1,
    -0.25,
    1.5,
)
_SHADOW_MAP_RESOLUTION = 2048  # texels a side; more give sharper shadows but render more slowly
# The shadow map's extent in floor widths; larger covers more but is coarser.
_SHADOW_MAP_SIZE_IN_FLOOR_WIDTHS = 0.6
_SHADOW_MAP_INTENSITY = 0.7  # PyBullet's setting, from 0 to 1, for how dark shadows look


class Viewpoint(NamedTuple):
    """The placement of the window's camera, which orbits a target point."""

    target: Vec  # the world point at which the camera looks
    distance: float  # metres from the camera to the target
    yaw_deg: float  # in PyBullet's convention, where 0 looks along +Y
    pitch_deg: float  # negative when the camera looks down

    @property
    def orientation(self) -> Quat:
        """The camera's orientation in sightbullet's convention, where +X is forward."""
        return vectors.from_yaw_pitch(math.radians(self.yaw_deg + 90), math.radians(self.pitch_deg))

    @property
    def position(self) -> Vec:
        """The camera's position in the world."""
        return vectors.add_scaled(self.target, vectors.forward(self.orientation), -self.distance)


def _set_visualizer_flag(client: int, flag: int, enabled: bool) -> None:
    pybullet.configureDebugVisualizer(flag, enabled, physicsClientId=client)


@contextmanager
def rendering_paused(client: int) -> Iterator[None]:
    """Pause rendering for the `with` block. Use this only on a client that sightbullet opened.

    While rendering is on, adding a body or a debug line has to wait for the next frame.
    """
    _set_visualizer_flag(client, pybullet.COV_ENABLE_RENDERING, False)
    try:
        yield
    finally:
        if pybullet.isConnected(client):
            _set_visualizer_flag(client, pybullet.COV_ENABLE_RENDERING, True)


def draw_one_frame(client: int) -> None:
    """Render one frame and then pause, so that the window never shows a half-finished update."""
    _set_visualizer_flag(client, pybullet.COV_ENABLE_SINGLE_STEP_RENDERING, True)
    # Any further call blocks until the frame has been drawn, so make a harmless one.
    _set_visualizer_flag(client, pybullet.COV_ENABLE_MOUSE_PICKING, False)


def show_panels(client: int, visible: bool) -> None:
    """Show or hide PyBullet's panels, which hold the sliders, along with its grid and axes."""
    _set_visualizer_flag(client, pybullet.COV_ENABLE_GUI, visible)


def set_up_window(client: int, viewpoint: Viewpoint) -> None:
    """Turn off PyBullet's previews, shortcuts, mouse picking and shadows, and place the camera."""
    for flag in (
        pybullet.COV_ENABLE_RGB_BUFFER_PREVIEW,
        pybullet.COV_ENABLE_DEPTH_BUFFER_PREVIEW,
        pybullet.COV_ENABLE_SEGMENTATION_MARK_PREVIEW,
        pybullet.COV_ENABLE_KEYBOARD_SHORTCUTS,
        pybullet.COV_ENABLE_MOUSE_PICKING,
        pybullet.COV_ENABLE_SHADOWS,
    ):
        _set_visualizer_flag(client, flag, False)
    set_camera(client, viewpoint)


def set_camera(client: int, viewpoint: Viewpoint) -> None:
    """Move the window's camera to a viewpoint."""
    target, distance, yaw_deg, pitch_deg = viewpoint
    pybullet.resetDebugVisualizerCamera(distance, yaw_deg, pitch_deg, target, client)


def enable_shadows(client: int, floor_width: float) -> None:
    """Turn on shadows, lit from nearly overhead, for a floor that is centred on the origin."""
    pybullet.configureDebugVisualizer(
        pybullet.COV_ENABLE_SHADOWS,
        True,
        lightPosition=vectors.scaled(_LIGHT_POSITION_IN_FLOOR_WIDTHS, floor_width),
        shadowMapResolution=_SHADOW_MAP_RESOLUTION,
        shadowMapWorldSize=math.ceil(_SHADOW_MAP_SIZE_IN_FLOOR_WIDTHS * floor_width),
        shadowMapIntensity=_SHADOW_MAP_INTENSITY,
        physicsClientId=client,
    )


def poll_keyboard(client: int) -> Iterator[tuple[set[str], set[str]]]:
    """Poll the keyboard at each iteration, and yield the held keys and the newly pressed keys.

    Both are sets of key names. A key is newly pressed if it went down since the previous poll.
    """
    held: set[str] = set()
    while True:
        events = pybullet.getKeyboardEvents(client)
        states = {_key_name(code): state for code, state in events.items()}
        # PyBullet may report a tap that is shorter than a frame as only a release. So any event
        # for a key that was not already held counts as a press.
        pressed = states.keys() - held
        held = {name for name, state in states.items() if state & pybullet.KEY_IS_DOWN}
        yield held | pressed, pressed


def _key_name(code: int) -> str:
    """Return a key's name, such as "up" or a lower-case ASCII character, or "" if it has none."""
    if code in KEY_NAMES:
        return KEY_NAMES[code]
    return chr(code).lower() if 0 < code < 128 else ""
