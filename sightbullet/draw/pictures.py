"""Pictures of a simulation with its sight drawn in, which PyBullet's camera leaves out."""

import math
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sightbullet.draw import lines
from sightbullet.engine import window
from sightbullet.errors import SightBulletError, missing_extra
from sightbullet.simulation.movers import STEPS_PER_SECOND
from sightbullet.simulation.simulation import Simulation

if TYPE_CHECKING:
    from PIL.Image import Image

WIDTH, HEIGHT = 720, 480
_MOST_FRAMES = 300
_FINE = 2  # lines are drawn this much larger and shrunk, to smooth them


def snapshot(sim: Simulation) -> "Image":
    try:
        from PIL import Image, ImageDraw, ImageFont
    except ImportError as error:
        raise SightBulletError(missing_extra("viz", error)) from None
    viewpoint = sim._stage.viewpoint(window.PHOTO_SLOPE * WIDTH / HEIGHT, window.PHOTO_SLOPE)
    pixels, to_clip = window.photograph(sim.world.client_id, viewpoint, WIDTH, HEIGHT)
    image = Image.fromarray(pixels).resize(
        (WIDTH * _FINE, HEIGHT * _FINE), Image.Resampling.NEAREST
    )
    pen = ImageDraw.Draw(image)
    for start, end, color, width in lines.scene_lines(sim, wedges=len(sim.creatures) == 1):
        ends = np.array([(*start, 1), (*end, 1)]) @ to_clip
        depth = ends[:, 3] - 0.2
        if depth.max() <= 0:
            continue
        if depth.min() < 0:  # cut it where it passes behind the camera
            ends[depth.argmin()] = ends[0] + (ends[1] - ends[0]) * depth[0] / (depth[0] - depth[1])
        spots = (ends[:, :2] / ends[:, 3:] * (1, -1) + 1) / 2 * image.size
        pen.line(spots.ravel().tolist(), _ink(color), round(width * _FINE * 0.75))
    caption = f"{sim.time:4.1f} s   catches: {sim.catches}   {sim.creatures[0].state}"
    pen.text((24, 16), caption, _ink(lines.INK), ImageFont.load_default(16 * _FINE))
    return image.reduce(_FINE)


def _ink(color: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in color)


class Recording:
    """A GIF of a run of `steps`, in real time. A long run gets fewer frames a second."""

    def __init__(self, steps: int) -> None:
        # A multiple of three steps is a whole number of the hundredths that a GIF counts in.
        self._every = 3 * max(1, math.ceil(steps / 3 / _MOST_FRAMES))
        self._frames: list[Image] = []

    def watch(self, sim: Simulation) -> None:
        if sim.steps % self._every == 0:
            self._frames.append(snapshot(sim))

    def save(self, file: BinaryIO) -> None:
        from PIL import Image

        # One palette for all, so that a frame stores only what changed.
        samples = [*map(np.asarray, self._frames[:: math.ceil(len(self._frames) / 8)])]
        palette = Image.fromarray(np.vstack(samples)).quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self._frames)
        duration = 1000 * self._every // STEPS_PER_SECOND
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
