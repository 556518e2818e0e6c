"""Builds the triangle mesh of a scene's terrain, from a random seed or from a grey-scale image."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from sightbullet.geometry import triangles
from sightbullet.limits import MAX_TEXTURE_PIXELS
from sightbullet.scene import schema
from sightbullet.support.arrays import Floats, Ints

if TYPE_CHECKING:
    import PIL.Image

_MAX_POINTS_PER_SIDE = 192  # Caps the heightmap's resolution, and so the number of triangles.
_HEIGHT_ABOVE_FLOOR = 0.002  # Metres. Prevents z-fighting between flat terrain and the floor.
# An image counts as grey if the channels of each pixel differ by at most this much, out of 255.
_MAX_CHANNEL_DIFFERENCE = 8

# These constants shape generated hills. Changing one would change the terrain of existing scenes.
_GRID_SPACING = 0.2  # Metres between heightmap points, unless that would give too many points.
_WAVE_COUNT = 12  # The number of sine waves that are summed.
_MIN_WAVELENGTH = 0.7  # In units of the terrain's `hill_width`.
_WAVELENGTH_RANGE = 0.8  # The longest wavelength minus the shortest, in units of `hill_width`.
_EDGE_FADE_WIDTH = 0.5  # Hills fade to zero over this distance from an edge, in `hill_width` units.


def build_mesh(terrain: schema.Terrain) -> tuple[Floats, Floats, Ints]:
    """Return a terrain's mesh as (vertices, vertex normals, each triangle's vertex indices).

    The vertices are relative to the terrain's `position`. An unusable image raises ValueError.
    """
    heightmap = _read_heightmap(terrain.file) if terrain.file else _generate_heightmap(terrain)
    vertices, normals, faces = triangles.heightmap_mesh(
        heightmap * terrain.size[2], terrain.size[:2], has_skirt=True
    )
    return vertices + np.array([0, 0, _HEIGHT_ABOVE_FLOOR]), normals, faces


def _generate_heightmap(terrain: schema.Terrain) -> Floats:
    """Return random hills, made by summing sine waves, as a (y, x) grid of heights from 0 to 1."""
    # NumPy keeps a bit generator's raw output the same in every version, so a seed's hills are too.
    uniform = np.random.PCG64(terrain.seed or 0).random_raw((3, _WAVE_COUNT)) / 2.0**64
    directions = uniform[0] * np.pi
    phases = uniform[1] * 2 * np.pi
    wavelengths = _MIN_WAVELENGTH + _WAVELENGTH_RANGE * uniform[2]
    x, y = (
        np.linspace(0, side, min(int(side / _GRID_SPACING) + 2, _MAX_POINTS_PER_SIDE))
        / terrain.hill_width
        for side in terrain.size[:2]
    )
    # The shape is (y, x, waves). Each wave's amplitude is proportional to its wavelength.
    distance_along_wave = x[:, None] * np.cos(directions) + y[:, None, None] * np.sin(directions)
    heights = (wavelengths * np.sin(2 * np.pi * distance_along_wave / wavelengths + phases)).sum(2)
    heights = (heights - heights.min()) * np.outer(_edge_fade(y), _edge_fade(x))
    heightmap: Floats = heights / max(heights.max(), 1e-9)
    return heightmap


def _edge_fade(coordinates: Floats) -> Floats:
    """Return weights along one axis of the grid that rise smoothly from 0 at both ends to 1."""
    distance_to_edge = np.minimum(coordinates, coordinates[::-1])
    weights: Floats = np.sin(np.pi / 2 * (distance_to_edge / _EDGE_FADE_WIDTH).clip(max=1)) ** 2
    return weights


def _read_heightmap(file: str) -> Floats:
    """Read a grey-scale image file as a (y, x) grid of heights, from 0 (black) to 1 (white).

    The caller prints the text of a ValueError after "must be a grey-scale image, but".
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
    from PIL import Image

    if min(image.size) < 2 or image.width * image.height > MAX_TEXTURE_PIXELS:
        raise ValueError(f"it is {image.width} x {image.height}, not 2 x 2 to 8192 x 8192")
    is_16_bit = image.mode.startswith("I")
    if not is_16_bit:
        channel_differences = np.ptp(np.array(image.convert("RGB")), axis=2)
        if channel_differences.max() > _MAX_CHANNEL_DIFFERENCE:
            raise ValueError("it is in colour")
    if is_16_bit:
        white = 65535
    elif image.mode == "F":  # The pixels are floating-point numbers.
        white = 1
    else:
        white = 255
        image = image.convert("L")
    size = min(image.width, _MAX_POINTS_PER_SIDE), min(image.height, _MAX_POINTS_PER_SIDE)
    resized = image.convert("F").resize(size, Image.Resampling.BILINEAR)
    heightmap: Floats = np.array(resized, float)[::-1] / white
    return heightmap
