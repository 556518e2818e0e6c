"""Builds the heightmap of a scene's terrain, from a random seed or from a grey-scale image."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from sightbullet.geometry.heightmaps import Heightmap
from sightbullet.limits import MAX_TEXTURE_PIXELS
from sightbullet.scene import schema
from sightbullet.support.arrays import Floats

if TYPE_CHECKING:
    import PIL.Image

_MAX_HEIGHTMAP_POINTS_PER_SIDE = 192  # Limits the number of triangles.
_TERRAIN_LIFT_ABOVE_FLOOR = 0.002  # Metres. Prevents z-fighting with the floor.
# An image counts as grey if the channels of each pixel differ by at most this much, out of 255.
_MAX_RGB_SPREAD_OF_GRAY_PIXEL = 8

# Hills are a sum of sine waves, sized in multiples of the terrain's `hill_width`. Changing one of
# these constants would change the terrain of existing scenes.
_HEIGHTMAP_POINT_SPACING = 0.2  # Metres. A large terrain gets a wider spacing.
_HILL_SINE_WAVE_COUNT = 12
_MIN_WAVELENGTH_IN_HILL_WIDTHS = 0.7
_WAVELENGTH_SPREAD_IN_HILL_WIDTHS = 0.8  # The longest wavelength minus the shortest.
_EDGE_FADE_IN_HILL_WIDTHS = 0.5  # Hills fade to zero height over this distance from an edge.


def build_heightmap(terrain: schema.Terrain) -> Heightmap:
    """Return a terrain's surface in the world. An unusable image raises ValueError."""
    shares = _read_heightmap(terrain.file) if terrain.file else _generate_heightmap(terrain)
    width, depth, height = map(float, terrain.size)
    x, y, z = map(float, terrain.position)
    center = x, y, z + _TERRAIN_LIFT_ABOVE_FLOOR
    return Heightmap(np.ascontiguousarray(shares * height), (width, depth), center)


def _generate_heightmap(terrain: schema.Terrain) -> Floats:
    """Return random hills, made by summing sine waves, as a (y, x) grid of heights from 0 to 1."""
    # Raw random bits are the same in every NumPy version, so a seed always gives the same hills.
    uniform = np.random.PCG64(terrain.seed or 0).random_raw((3, _HILL_SINE_WAVE_COUNT)) / 2.0**64
    directions = uniform[0] * np.pi
    phases = uniform[1] * 2 * np.pi
    wavelengths = _MIN_WAVELENGTH_IN_HILL_WIDTHS + _WAVELENGTH_SPREAD_IN_HILL_WIDTHS * uniform[2]
    x, y = (
        np.linspace(
            0, side, min(int(side / _HEIGHTMAP_POINT_SPACING) + 2, _MAX_HEIGHTMAP_POINTS_PER_SIDE)
        )
        / terrain.hill_width
        for side in terrain.size[:2]
    )
    # The array's shape is (y, x, waves). A wave's amplitude is proportional to its wavelength.
    distance_along_wave = x[:, None] * np.cos(directions) + y[:, None, None] * np.sin(directions)
    heights = (wavelengths * np.sin(2 * np.pi * distance_along_wave / wavelengths + phases)).sum(2)
    heights = (heights - heights.min()) * np.outer(_edge_fade_weights(y), _edge_fade_weights(x))
    heightmap: Floats = heights / max(heights.max(), 1e-9)
    return heightmap


def _edge_fade_weights(coordinates: Floats) -> Floats:
    """Return height factors along one grid axis: 0 at both edges, rising smoothly to 1 inside."""
    distance_to_edge = np.minimum(coordinates, coordinates[::-1])
    weights: Floats = (
        np.sin(np.pi / 2 * (distance_to_edge / _EDGE_FADE_IN_HILL_WIDTHS).clip(max=1)) ** 2
    )
    return weights


def _read_heightmap(file: str) -> Floats:
    """Read a grey-scale image file as a (y, x) grid of heights, from 0 (black) to 1 (white).

    A ValueError's text completes the caller's sentence "... must be a grey-scale image, but".
    """
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(file) as image:
                heightmap = _image_to_heightmap(image)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("it cannot be read as one") from None
    if not ((heightmap >= 0) & (heightmap <= 1 + 1e-6)).all():
        raise ValueError("its values are not between black and white")
    return heightmap


def _image_to_heightmap(image: "PIL.Image.Image") -> Floats:
    """Convert an image to a (y, x) grid of limited size. The top of the image becomes +Y."""
    from PIL import Image, ImageOps

    if min(image.size) < 2 or image.width * image.height > MAX_TEXTURE_PIXELS:
        raise ValueError(f"it is {image.width} x {image.height}, not 2 x 2 to 8192 x 8192")
    is_32_bit_tiff = image.format == "TIFF" and image.mode == "I"
    image = ImageOps.exif_transpose(image) or image
    if image.mode == "F":  # The pixels are floating-point numbers.
        white = 1
    elif image.mode.startswith("I"):
        # A 32-bit TIFF does not say which value is white. It holds 8-bit or 16-bit values.
        is_8_bit = is_32_bit_tiff and np.array(image).max() <= 255
        white = 255 if is_8_bit else 65535
    else:
        white = 255
        image = _visible_gray(image)
    size = (
        min(image.width, _MAX_HEIGHTMAP_POINTS_PER_SIDE),
        min(image.height, _MAX_HEIGHTMAP_POINTS_PER_SIDE),
    )
    resized = image.convert("F").resize(size, Image.Resampling.BILINEAR)
    heightmap: Floats = np.array(resized, float)[::-1] / white
    return heightmap


def _visible_gray(image: "PIL.Image.Image") -> "PIL.Image.Image":
    """Return an 8-bit image as it looks on black, so that transparent pixels have no height."""
    from PIL import Image

    black = Image.new("RGBA", image.size, "black")
    visible = Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
    if np.ptp(np.array(visible), axis=2).max() > _MAX_RGB_SPREAD_OF_GRAY_PIXEL:
        raise ValueError("it is in colour")
    return visible.convert("L")
