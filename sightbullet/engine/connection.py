"""Opening and closing PyBullet clients, and finding the id of a client that a user passes in."""

import os
import subprocess
import sys
from numbers import Integral
from typing import Any

import pybullet

from sightbullet.engine.client import forget_client
from sightbullet.errors import DisconnectedError, invalid

EngineError: type[Exception] = pybullet.error  # for packages that may not import PyBullet

WINDOW_WIDTH, WINDOW_HEIGHT = 1360, 768  # the size of the GUI window, in pixels
BACKGROUND_COLOR = 0.93, 0.95, 0.98  # the (red, green, blue) background of windows and recordings
_WINDOW_OPTIONS = (
    f"--width={WINDOW_WIDTH} --height={WINDOW_HEIGHT} --background_color_red={BACKGROUND_COLOR[0]} "
    f"--background_color_green={BACKGROUND_COLOR[1]} --background_color_blue={BACKGROUND_COLOR[2]}"
)
_WINDOW_OPENED_EXIT_STATUS = 42  # arbitrary; shows that a subprocess managed to open a window


def connect(gui: bool) -> int:
    """Open a new PyBullet client, with a GUI window or headless, and return its id."""
    if gui and not _has_display():
        raise DisconnectedError("there is no display with OpenGL to open a window on")
    client: int
    try:
        if gui:
            client = pybullet.connect(pybullet.GUI, options=_WINDOW_OPTIONS)
        else:
            client = pybullet.connect(pybullet.DIRECT)
    except EngineError as error:
        raise DisconnectedError(f"PyBullet could not open a client: {error}") from None
    if client < 0:
        raise DisconnectedError("PyBullet could not open another client")
    forget_client(client)  # discard anything cached for an earlier client that had this id
    return client


def disconnect(client: int) -> None:
    """Close a client if it is still open, and discard everything that is cached for it."""
    forget_client(client)
    if is_connected(client):
        pybullet.disconnect(client)


def is_connected(client: int) -> bool:
    return client >= 0 and bool(pybullet.isConnected(client))


def searches_pybullet_data() -> bool:
    """Return whether PyBullet's additional search path points to the `pybullet_data` folder.

    The search path cannot be read back, so this function tries to load one of that folder's
    textures in a temporary client. That works because all the clients in a process share the
    path, and because PyBullet prints nothing when it fails to find a texture.
    """
    temporary_client = pybullet.connect(pybullet.DIRECT)
    try:
        return bool(pybullet.loadTexture("../pybullet_data/colors16.png", temporary_client) >= 0)
    except EngineError:
        return False
    finally:
        pybullet.disconnect(temporary_client)


def is_gui(client: int) -> bool:
    """Return whether a client is connected in any mode other than the headless `DIRECT`."""
    return bool(pybullet.getConnectionInfo(client)["connectionMethod"] != pybullet.DIRECT)


def _has_display() -> bool:
    """Return whether PyBullet can open a window. This is assumed on systems other than Linux."""
    if sys.platform != "linux":
        return True
    if "DISPLAY" not in os.environ:
        return False
    # Try opening a window in a subprocess, because PyBullet exits the process when that fails.
    script = (
        "import os, pybullet as p; p.connect(p.GUI, options='--width=9 --height=9'); "
        f"os._exit({_WINDOW_OPENED_EXIT_STATUS})"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True)
    return result.returncode == _WINDOW_OPENED_EXIT_STATUS


def client_id_of(source: Any) -> int:
    """Return the id of a connected client, from an id, a `BulletClient`, or a function giving one.

    Raises `DisconnectedError` if that client is not connected.
    """
    id_or_wrapper = source() if callable(source) else source
    # `_client` is the only attribute of a `BulletClient` that is safe to read. Merely looking up
    # its `disconnect` attribute makes a `BulletClient` lose its id.
    client = getattr(id_or_wrapper, "_client", id_or_wrapper)
    if type(client) is not int and (isinstance(client, bool) or not isinstance(client, Integral)):
        raise invalid(
            "client", id_or_wrapper, "a client id, a BulletClient, or a function returning one"
        )
    if not is_connected(int(client)):
        forget_client(int(client))
        raise DisconnectedError(f"PyBullet client {client} is not connected")
    return int(client)
