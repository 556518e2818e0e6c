"""The engine's own renderer."""

import ctypes
import importlib.util
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pybullet

from sightbullet.support.arrays import Floats, Ints

_get_camera_image = pybullet.getCameraImage  # the real one, even after `patch_pybullet`


def render(
    client: int, view: Sequence[float], projection: Sequence[float], side: int
) -> tuple[Floats, Ints]:
    """The depth buffer and the body ids of a square image."""
    options = {"renderer": pybullet.ER_TINY_RENDERER, "physicsClientId": client}
    *_, depth, ids = _get_camera_image(side, side, view, projection, **options)
    return np.array(depth, np.float64).reshape(side, side), np.reshape(ids, (side, side))


def set_lights(client: int, arguments: dict[str, Any]) -> None:
    """The engine keeps the light arguments of each image for the next."""
    _get_camera_image(1, 1, **arguments, physicsClientId=client)


def has_loaded_egl() -> bool:
    """Whether any client of this process may draw with the EGL plugin, which is for Linux."""
    plugin = importlib.util.find_spec("eglRenderer")
    try:
        return bool(plugin and ctypes.CDLL(plugin.origin, os.RTLD_NOLOAD))
    except OSError:
        return False
