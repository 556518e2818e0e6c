"""Pictures of a simulation with its sight drawn in. They are taken with our own `Camera`."""

import math
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sightbullet.demo.annotation import annotate, tint
from sightbullet.draw import lines
from sightbullet.engine import connection
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Image
from sightbullet.simulation.simulation import STEPS_PER_SECOND, Simulation
from sightbullet.simulation.stage import viewpoint_of
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

if TYPE_CHECKING:
    import PIL.Image

WIDTH, HEIGHT = 720, 480
_FINE = 2  # it is drawn this much larger and shrunk, to smooth its edges
_SLOPE = 0.3  # of the frame's top edge from the camera's axis
_FILL = 0.99, 0.9  # the share of the frame's width and height that the arena may take
_LIGHT = Light((-0.4, -0.7, 1.5), ambient=0.35, diffuse=0.78, specular=0, shadows=True)
_INSET = 256, 80
_MOST_FRAMES = 300


class Photographer:
    """`inset` adds what the first creature's `Camera` sees, and `belief` tints what it believes."""

    def __init__(self, sim: Simulation, inset: bool = False, belief: bool = False) -> None:
        self._shows_belief = belief or internal(sim).scene.camera.belief
        wide, self._sim = _SLOPE * WIDTH / HEIGHT, sim
        viewpoint = viewpoint_of(internal(sim).scene, wide * _FILL[0], _SLOPE * _FILL[1])
        self._eye = Pose(viewpoint.position, viewpoint.orientation)
        field = _frustum(wide, _SLOPE, 2 * viewpoint.distance + 300)
        self._camera = Camera(sim.world, field, WIDTH * _FINE, HEIGHT * _FINE, light=_LIGHT)
        self._inset = None
        if inset:
            cone, (width, height) = sim.creatures[0].sight.field, _INSET
            slope = math.tan(math.radians(min(getattr(cone, "fov_deg", 90), 120)) / 2)
            field = _frustum(slope, slope * height / width, cone.range)
            self._inset = Camera(sim.world, field, width * _FINE, height * _FINE, light=_LIGHT)

    def take(self) -> "PIL.Image.Image":
        from PIL import ImageDraw, ImageFont

        sim, first, image = self._sim, self._sim.creatures[0], self._camera.capture(self._eye)
        annotation = annotate(sim, belief=self._shows_belief)
        colors = _colors(image)
        is_floor = np.isin(image.body, internal(sim).floors)
        floor, (x, y, _) = colors[is_floor], image.points[is_floor].T
        tint(floor, x, y, internal(sim).scene.arena.size, annotation)
        colors[is_floor] = floor
        picture = _as_picture(colors)
        pen, font = ImageDraw.Draw(picture), ImageFont.load_default(15 * _FINE)
        for start, end, color, width in annotation.lines:
            pen.line(self._projected(start, end), _ink(color), round(width * _FINE * 0.65))
        if self._inset:
            picture = self._under_inset(picture, self._inset)
        caption = f"{sim.time:4.1f} s   catches: {sim.catches}   {first.state}"
        ImageDraw.Draw(picture).text((12 * _FINE, 3 * _FINE), caption, _ink(lines.INK), font)
        return picture.reduce(_FINE)

    def _under_inset(self, picture: "PIL.Image.Image", camera: Camera) -> "PIL.Image.Image":
        """The inset gets a strip of its own, so that it hides nothing."""
        from PIL import ImageDraw, ImageFont, ImageOps

        seen = _as_picture(_colors(camera.capture(self._sim.creatures[0].eye)))
        seen, ink = ImageOps.expand(seen, _FINE, _ink(lines.INK)), _ink(lines.INK)
        page = ImageOps.expand(
            picture, (0, seen.height - 8 * _FINE, 0, 0), _ink(connection.BACKGROUND)
        )
        page.paste(seen, (left := (page.width - seen.width) // 2, 6 * _FINE))
        beside = left + seen.width + 6 * _FINE, 6 * _FINE
        font = ImageFont.load_default(13 * _FINE)
        ImageDraw.Draw(page).text(beside, "its camera", ink, font)
        return page

    def _projected(self, *ends: vectors.Vec) -> list[float]:
        """A line's pixels, cut where it passes behind the camera."""
        local = np.array(
            [vectors.to_local((self._eye.position, self._eye.orientation), end) for end in ends]
        )
        depth = local[:, 0] - 0.2
        if depth.max() <= 0:
            return []
        if depth.min() < 0:
            local[depth.argmin()] = local[0] + (local[1] - local[0]) * depth[0] / (
                depth[0] - depth[1]
            )
        (fx, _, cx), (_, fy, cy), _ = self._camera.intrinsics
        pixels: list[float] = ((cx, cy) - local[:, 1:] / local[:, :1] * (fx, fy)).ravel().tolist()
        return pixels


def _frustum(wide: float, high: float, far: float) -> Frustum:
    return Frustum(
        math.degrees(2 * math.atan(wide)), math.degrees(2 * math.atan(high)), far, flat=True
    )


def _colors(image: Image) -> Floats:
    """(height, width, 3) from 0 to 1, on the window's background."""
    colors: Floats = image.rgb / np.float32(255)
    colors[image.body < 0] = connection.BACKGROUND
    return colors


def _as_picture(colors: Floats) -> "PIL.Image.Image":
    from PIL import Image

    return Image.fromarray((colors.clip(0, 1) * 255).astype(np.uint8))


def _ink(color: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in color)


class Recording:
    """A GIF of a run of `steps`, in real time. A long run gets fewer frames a second."""

    def __init__(self, photographer: Photographer, steps: int) -> None:
        # A multiple of three steps is a whole number of the hundredths that a GIF counts in.
        self._every = 3 * max(1, math.ceil(steps / 3 / _MOST_FRAMES))
        self._photographer = photographer
        self._frames: list[PIL.Image.Image] = []

    def watch(self, step: int) -> None:
        if step % self._every == 0:
            self._frames.append(self._photographer.take())

    def save(self, file: BinaryIO) -> None:
        from PIL import Image

        # One palette for all, so that a frame stores only what changed. A colour counts by the
        # root of its area, so that small prey keep theirs as well as the floor.
        some = self._frames[:: math.ceil(len(self._frames) / 12)]
        samples = Image.fromarray(np.vstack([*map(np.asarray, some)]))
        areas, colors = zip(*samples.getcolors(samples.width * samples.height) or ())
        votes = np.repeat(np.array(colors, np.uint8), np.sqrt(areas).astype(int), axis=0)
        palette = Image.fromarray(votes[None]).quantize(255)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self._frames)
        duration = 1000 * self._every // STEPS_PER_SECOND
        first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
