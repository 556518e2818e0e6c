"""Opening, closing and naming PyBullet clients."""

import os
import subprocess
import sys
from numbers import Integral
from typing import Any

import pybullet

from sightbullet.engine.client import forget
from sightbullet.errors import DisconnectedError, invalid

EngineError: type[Exception] = pybullet.error
# The real ones, even after `patch_pybullet`.
_connect, _load_texture, _disconnect = pybullet.connect, pybullet.loadTexture, pybullet.disconnect
WINDOW_WIDTH, WINDOW_HEIGHT = 1360, 768
BACKGROUND = 0.93, 0.95, 0.98
_WINDOW = f"--width={WINDOW_WIDTH} --height={WINDOW_HEIGHT}" + "".join(
    f" --background_color_{name}={part}" for name, part in zip(("red", "green", "blue"), BACKGROUND)
)


def connect(gui: bool) -> int:
    if gui and not _has_display():
        raise DisconnectedError("there is no display with OpenGL to open a window on")
    try:
        client: int = (
            pybullet.connect(pybullet.GUI, options=_WINDOW)
            if gui
            else pybullet.connect(pybullet.DIRECT)
        )
    except EngineError as error:
        raise DisconnectedError(f"PyBullet could not open a client: {error}") from None
    if client < 0:
        raise DisconnectedError("PyBullet could not open another client")
    forget(client)  # whatever had this id before
    return client


def disconnect(client: int) -> None:
    forget(client)
    if is_connected(client):
        pybullet.disconnect(client)


def is_connected(client: int) -> bool:
    return client >= 0 and bool(pybullet.isConnected(client))


def searches_stock_folder() -> bool:
    """Whether the engine's search path, which cannot be read, leads to `pybullet_data`.

    The whole process shares that path, and a texture that is not found fails without a word.
    """
    scratch = _connect(pybullet.DIRECT)
    try:
        return bool(_load_texture("../pybullet_data/colors16.png", scratch) >= 0)
    except EngineError:
        return False
    finally:
        _disconnect(scratch)


def is_gui(client: int) -> bool:
    return bool(pybullet.getConnectionInfo(client)["connectionMethod"] != pybullet.DIRECT)


def _has_display() -> bool:
    if sys.platform != "linux":
        return True
    # Tried in another process, because the engine ends the one in which it finds no display.
    code = (
        "import os, pybullet as p; p.connect(p.GUI, options='--width=9 --height=9'); os._exit(42)"
    )
    trial = [sys.executable, "-c", code]
    return "DISPLAY" in os.environ and subprocess.run(trial, capture_output=True).returncode == 42


def client_id_of(source: Any) -> int:
    """The open client that an id, a `BulletClient`, or a function returning either, names."""
    given = source() if callable(source) else source
    # `_client` is the only attribute that is safe to read: a look at `disconnect` breaks it.
    client = getattr(given, "_client", given)
    if type(client) is not int and (isinstance(client, bool) or not isinstance(client, Integral)):
        raise invalid("client", given, "a client id, a BulletClient, or a function returning one")
    if not is_connected(int(client)):
        forget(int(client))
        raise DisconnectedError(f"PyBullet client {client} is not connected")
    return int(client)
