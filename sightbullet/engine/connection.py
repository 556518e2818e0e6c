"""Opening, closing and naming PyBullet clients."""

import subprocess
import sys
from numbers import Integral
from typing import Any

import pybullet

from sightbullet.errors import DisconnectedError, invalid

EngineError: type[Exception] = pybullet.error


def connect(gui: bool) -> int:
    try:
        client: int = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
    except EngineError as error:
        raise DisconnectedError(f"PyBullet could not open a client: {error}") from None
    if client < 0:
        raise DisconnectedError("PyBullet could not open another client")
    return client


def disconnect(client: int) -> None:
    if is_connected(client):
        pybullet.disconnect(client)


def is_connected(client: int) -> bool:
    return client >= 0 and bool(pybullet.isConnected(client))


def is_gui(client: int) -> bool:
    return bool(pybullet.getConnectionInfo(client)["connectionMethod"] != pybullet.DIRECT)


def can_open_gui() -> bool:
    """Tried in another process, because the engine ends the one in which it finds no display."""
    code = "import os, pybullet; pybullet.connect(pybullet.GUI, options='--width=1 --height=1');"
    trial = subprocess.run([sys.executable, "-c", code + "os._exit(42)"], capture_output=True)
    return trial.returncode == 42


def client_id_of(source: Any) -> int:
    """The open client that an id, a `BulletClient`, or a function returning either, names."""
    given = source() if callable(source) else source
    # `_client` is the only attribute that is safe to read: a look at `disconnect` breaks it.
    client = getattr(given, "_client", given)
    if type(client) is not int and (isinstance(client, bool) or not isinstance(client, Integral)):
        raise invalid("client", given, "a client id, a BulletClient, or a function returning one")
    if not is_connected(int(client)):
        raise DisconnectedError(f"PyBullet client {client} is not connected")
    return int(client)
