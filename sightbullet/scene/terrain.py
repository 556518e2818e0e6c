"""A scene's terrain as a surface, from a seed or from a grey-scale image."""

import warnings
from contextlib import ExitStack

import numpy as np

from sightbullet.geometry import triangles
from sightbullet.limits import MAX_TEXTURE_PIXELS
from sightbullet.scene import schema
from sightbullet.support.arrays import Floats, Ints

_CELL = 0.2  # metres, of generated hills
_MOST_POINTS = 192  # along a side
_ABOVE_FLOOR = 0.002  # metres, so that flat terrain and the floor do not flicker
_WAVES = 12
_FOOT = 0.5  # hill widths, over which generated hills come down to the floor at the edges


def surface_of(terrain: schema.Terrain) -> tuple[Floats, Floats, Ints]:
    """Points about its position, their normals, and triangles. A bad image raises ValueError."""
    shares = _from_image(terrain.file) if terrain.file else _from_seed(terrain)
    points, normals, corners = triangles.heightmap_mesh(
        shares * terrain.size[2], terrain.size[:2], has_skirt=True
    )
    return points + np.array([0, 0, _ABOVE_FLOOR]), normals, corners


def _from_seed(terrain: schema.Terrain) -> Floats:
    """A sum of waves. They come from the bit generator, whose stream numpy never changes."""
    draws = np.random.PCG64(terrain.seed or 0).random_raw((3, _WAVES)) / 2.0**64
    bearings, phases, lengths = draws[0] * np.pi, draws[1] * 2 * np.pi, 0.7 + 0.8 * draws[2]
    x, y = (
        np.linspace(0, side, min(int(side / _CELL) + 2, _MOST_POINTS)) / terrain.hill_width
        for side in terrain.size[:2]
    )
    travelled = x[:, None] * np.cos(bearings) + y[:, None, None] * np.sin(bearings)
    heights = (lengths * np.sin(2 * np.pi * travelled / lengths + phases)).sum(2)
    feet = [np.sin(np.pi / 2 * (np.minimum(v, v[::-1]) / _FOOT).clip(max=1)) ** 2 for v in (y, x)]
    heights = (heights - heights.min()) * np.outer(*feet)
    shares: Floats = heights / max(heights.max(), 1e-9)
    return shares


def _from_image(file: str) -> Floats:
    """White is high, and the top of the image is +Y."""
    from PIL import Image

    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.simplefilter("ignore")
            image = stack.enter_context(Image.open(file))
            if not min(image.size) >= 2 or image.width * image.height > MAX_TEXTURE_PIXELS:
                raise ValueError(f"it is {image.width} x {image.height}, not 2 x 2 to 8192 x 8192")
            is_deep = image.mode.startswith("I")
            if not is_deep and np.ptp(np.array(image.convert("RGB")), axis=2).max() > 8:
                raise ValueError("it is in colour")
            size = min(image.width, _MOST_POINTS), min(image.height, _MOST_POINTS)
            grey = (
                image.convert("F")
                if is_deep or image.mode == "F"
                else image.convert("L").convert("F")
            )
            white = 65535 if is_deep else 1 if image.mode == "F" else 255
            shares: Floats = (
                np.array(grey.resize(size, Image.Resampling.BILINEAR), float)[::-1] / white
            )
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("it cannot be read as one") from None
    if not ((shares >= 0) & (shares <= 1 + 1e-6)).all():
        raise ValueError("its values are not between black and white")
    return shares
