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


def set_lasting_arguments(client: int, arguments: dict[str, Any]) -> None:
    """Apply arguments of `getCameraImage` to a client, by rendering a one-pixel image.

    PyBullet keeps the light and the clipping planes of each image for the images that follow.
    """
    _original_get_camera_image(1, 1, **arguments, physicsClientId=client)


def clear_loading_flags(client: int) -> None:
    """Make the renderer forget the flags of the last `loadURDF`, as drawing any image does.

    Until then, those flags also colour the bodies that are made in other ways. An image with no
    pixels has this effect without drawing anything.
    """
    _original_get_camera_image(0, 0, physicsClientId=client)


def default_view_matrix() -> tuple[float, ...]:
    """Return the view that a DIRECT client draws when `getCameraImage` is given no matrices."""
    view: tuple[float, ...] = pybullet.computeViewMatrixFromYawPitchRoll(
        cameraTargetPosition=(0, 0, 0), distance=1.5, yaw=-80, pitch=-10, roll=0, upAxisIndex=2
    )
    return view


def default_projection_matrix(near: float, far: float) -> tuple[float, ...]:
    """Return the projection that a DIRECT client uses when it is given no matrices."""
    projection: tuple[float, ...] = pybullet.computeProjectionMatrixFOV(90, 4 / 3, near, far)
    return projection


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
