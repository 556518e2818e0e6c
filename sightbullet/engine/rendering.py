"""Calls to PyBullet's own renderer."""

import ctypes
import importlib.util
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pybullet

from sightbullet.support.arrays import Floats, Ints

# Saved at import, so that this stays PyBullet's own function after `patch_pybullet` replaces it.
_original_get_camera_image = pybullet.getCameraImage


def render(
    client: int, view_matrix: Sequence[float], projection_matrix: Sequence[float], size: int
) -> tuple[Floats, Ints]:
    """Render `size` x `size` pixels with TinyRenderer. Return the depth buffer and the body ids."""
    options = {"renderer": pybullet.ER_TINY_RENDERER, "physicsClientId": client}
    *_, depth, body_ids = _original_get_camera_image(
        size, size, view_matrix, projection_matrix, **options
    )
    return np.array(depth, np.float64).reshape(size, size), np.reshape(body_ids, (size, size))


def set_lights(client: int, light_arguments: dict[str, Any]) -> None:
    """Apply `getCameraImage`'s light arguments to a client, by rendering a one-pixel image.

    This works because PyBullet keeps the light settings of each image for the images that follow.
    """
    _original_get_camera_image(1, 1, **light_arguments, physicsClientId=client)


def has_loaded_egl() -> bool:
    """Return whether PyBullet's EGL renderer plugin (Linux only) is loaded in this process."""
    plugin = importlib.util.find_spec("eglRenderer")
    if plugin is None:
        return False
    try:
        # With RTLD_NOLOAD, opening a library succeeds only if it has been loaded already.
        return bool(ctypes.CDLL(plugin.origin, os.RTLD_NOLOAD))
    except OSError:
        return False
