"""Renders stills and GIFs of a simulation, with the sight overlay, and without needing a window."""

import math
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from sightbullet.demo.annotation import build_overlay
from sightbullet.demo.floor_tint import tint_floor
from sightbullet.draw import lines
from sightbullet.engine import connection
from sightbullet.geometry import vectors
from sightbullet.geometry.fields import Frustum
from sightbullet.geometry.lighting import Light
from sightbullet.geometry.pose import Pose
from sightbullet.sensors.camera import Camera
from sightbullet.sensors.image import Image
from sightbullet.simulation.simulation import STEPS_PER_SECOND, Simulation
from sightbullet.simulation.viewpoint import following_viewpoint, scene_viewpoint
from sightbullet.support.arrays import Floats
from sightbullet.support.internals import internal

if TYPE_CHECKING:
    import PIL.Image

_FRAME_WIDTH_PIXELS = 720
_FRAME_HEIGHT_PIXELS = 480
_SUPERSAMPLING_FACTOR = 2  # Frames are drawn this much larger and shrunk, for anti-aliasing.
_TAN_HALF_VERTICAL_FOV = 0.3  # Gives the overview camera a vertical field of about 33 degrees.
_MAX_ARENA_FRACTION_OF_FRAME_WIDTH = 0.99
_MAX_ARENA_FRACTION_OF_FRAME_HEIGHT = 0.9
_FAR_PLANE_MARGIN = 300  # Metres. This exceeds the diagonal of the largest arena that is allowed.
_OVERLAY_LINE_NEAR_PLANE = 0.2  # Metres. Overlay lines nearer to the camera are clipped.
_OVERLAY_LINE_WIDTH_SCALE = 0.65  # Lines are thinner in recordings than in the window.
_LIGHT = Light((-0.4, -0.7, 1.5), ambient=0.35, diffuse=0.78, specular=0, shadows=True)
_GROUND_SAMPLES = 30_000  # for the tint on uneven ground; more than the window has time for
_CAPTION_FONT_SIZE = 15  # Pixels.
_CAPTION_XY_PIXELS = 12, 3  # From the frame's top left corner.

# The inset is a small picture of what a camera at the first creature's eye sees.
_INSET_WIDTH_PIXELS = 256
_INSET_HEIGHT_PIXELS = 80
_INSET_MARGIN_PIXELS = 6  # Above the inset, and between the inset and its label.
_INSET_FRAME_OVERLAP_PIXELS = 8  # The inset sits in a strip above the frame, and juts into it.
_INSET_FONT_SIZE = 13  # Pixels.
_MAX_INSET_FOV_DEG = 120  # A pinhole camera distorts a wider field badly, and fails at 180 degrees.
_DEFAULT_INSET_FOV_DEG = 90  # Used if the creature's field of view is not a cone.

_MAX_GIF_FRAMES = 300  # Limits the memory use and the file size of a long recording.
# A GIF's frame time is a whole number of 10 ms units, and 3 simulation steps last exactly 50 ms.
_MIN_SIM_STEPS_PER_GIF_FRAME = 3
_PALETTE_SAMPLE_FRAMES = 12  # The GIF's palette is chosen from at most this many frames.


class Photographer:
    """Renders a simulation from the scene's viewpoint with sightbullet's own `Camera`.

    If `inset` is True, a small view from the first creature's eye is added. If `belief` is True
    here or in the scene file, the floor is tinted where that creature expects prey to be.
    """

    def __init__(self, sim: Simulation, inset: bool = False, belief: bool = False) -> None:
        self._sim = sim
        self._shows_belief = belief or internal(sim).scene.camera.belief
        tan_half_horizontal_fov = (
            _TAN_HALF_VERTICAL_FOV * _FRAME_WIDTH_PIXELS / _FRAME_HEIGHT_PIXELS
        )
        viewpoint = scene_viewpoint(
            internal(sim).scene,
            tan_half_horizontal_fov * _MAX_ARENA_FRACTION_OF_FRAME_WIDTH,
            _TAN_HALF_VERTICAL_FOV * _MAX_ARENA_FRACTION_OF_FRAME_HEIGHT,
        )
        self._camera_pose = Pose(viewpoint.position, viewpoint.orientation)
        far = 2 * viewpoint.distance + _FAR_PLANE_MARGIN
        field = _frustum_from_tangents(tan_half_horizontal_fov, _TAN_HALF_VERTICAL_FOV, far)
        self._camera = _supersampled_camera(sim, field, _FRAME_WIDTH_PIXELS, _FRAME_HEIGHT_PIXELS)
        self._inset_camera = _make_inset_camera(sim) if inset else None

    def take(self) -> "PIL.Image.Image":
        """Render the simulation's current state, with the overlay and a caption."""
        from PIL import ImageDraw, ImageFont

        sim = self._sim
        scene = internal(sim).scene
        if scene.camera.follows:
            head = sim.creatures[0].pose.position
            viewpoint = following_viewpoint(scene, head, _TAN_HALF_VERTICAL_FOV)
            self._camera_pose = Pose(viewpoint.position, viewpoint.orientation)
        image = self._camera.capture(self._camera_pose)
        overlay = build_overlay(sim, show_belief=self._shows_belief, ground_samples=_GROUND_SAMPLES)

        colors = _rgb_with_background_filled(image)
        is_floor = np.isin(image.body, internal(sim).floor_ids)
        floor_colors = colors[is_floor]
        x, y, _ = image.points[is_floor].T
        tint_floor(floor_colors, x, y, scene.arena.size, overlay.visible_regions, overlay.belief)
        colors[is_floor] = floor_colors

        frame = _to_pil_image(colors)
        pen = ImageDraw.Draw(frame)
        for start, end, color, width in overlay.lines:
            pixel_width = round(width * _SUPERSAMPLING_FACTOR * _OVERLAY_LINE_WIDTH_SCALE)
            pen.line(self._project_line_to_pixels(start, end), _to_8_bit(color), pixel_width)
        if self._inset_camera:
            frame = self._add_inset(frame, self._inset_camera)

        caption = f"{sim.time:4.1f} s   catches: {sim.catches}   {sim.creatures[0].state}"
        left, top = (pixels * _SUPERSAMPLING_FACTOR for pixels in _CAPTION_XY_PIXELS)
        font = ImageFont.load_default(_CAPTION_FONT_SIZE * _SUPERSAMPLING_FACTOR)
        ImageDraw.Draw(frame).text(
            (left, top),
            caption,
            _to_8_bit(lines.NEAR_BLACK),
            font,
            stroke_width=_SUPERSAMPLING_FACTOR,  # an outline, for a camera that fills the frame
            stroke_fill=_to_8_bit(connection.BACKGROUND_COLOR),
        )
        return frame.reduce(_SUPERSAMPLING_FACTOR)

    def _add_inset(self, frame: "PIL.Image.Image", camera: Camera) -> "PIL.Image.Image":
        """Return the frame with the creature's-eye view in a strip added above the scenery."""
        from PIL import ImageDraw, ImageFont, ImageOps

        dark_color = _to_8_bit(lines.NEAR_BLACK)
        inset = _to_pil_image(
            _rgb_with_background_filled(camera.capture(self._sim.creatures[0].eye))
        )
        inset = ImageOps.expand(inset, border=_SUPERSAMPLING_FACTOR, fill=dark_color)
        strip_height = inset.height - _INSET_FRAME_OVERLAP_PIXELS * _SUPERSAMPLING_FACTOR
        frame = ImageOps.expand(
            frame, (0, strip_height, 0, 0), _to_8_bit(connection.BACKGROUND_COLOR)
        )
        margin = _INSET_MARGIN_PIXELS * _SUPERSAMPLING_FACTOR
        left = (frame.width - inset.width) // 2
        frame.paste(inset, (left, margin))
        label_position = left + inset.width + margin, margin
        font = ImageFont.load_default(_INSET_FONT_SIZE * _SUPERSAMPLING_FACTOR)
        ImageDraw.Draw(frame).text(label_position, "its camera", dark_color, font)
        return frame

    def _project_line_to_pixels(self, start: vectors.Vec, end: vectors.Vec) -> list[float]:
        """Return a 3D line's pixel coordinates as [x0, y0, x1, y1], clipped to the near plane.

        The list is empty if the whole line is behind the near plane.
        """
        camera_frame = self._camera_pose.position, self._camera_pose.orientation
        ends = np.array([vectors.to_local(camera_frame, point) for point in (start, end)])
        depths = ends[:, 0] - _OVERLAY_LINE_NEAR_PLANE
        if depths.max() <= 0:
            return []
        if depths.min() < 0:
            crossing = ends[0] + (ends[1] - ends[0]) * depths[0] / (depths[0] - depths[1])
            ends[depths.argmin()] = crossing
        (fx, _, cx), (_, fy, cy), _ = self._camera.intrinsics
        pixels: list[float] = ((cx, cy) - ends[:, 1:] / ends[:, :1] * (fx, fy)).ravel().tolist()
        return pixels


def _make_inset_camera(sim: Simulation) -> Camera:
    """Return a camera whose field of view and range approximate the first creature's sight."""
    sight_field = sim.creatures[0].sight.field
    fov_deg = min(getattr(sight_field, "fov_deg", _DEFAULT_INSET_FOV_DEG), _MAX_INSET_FOV_DEG)
    tan_half_fov = math.tan(math.radians(fov_deg) / 2)
    field = _frustum_from_tangents(
        tan_half_fov, tan_half_fov * _INSET_HEIGHT_PIXELS / _INSET_WIDTH_PIXELS, sight_field.range
    )
    return _supersampled_camera(sim, field, _INSET_WIDTH_PIXELS, _INSET_HEIGHT_PIXELS)


def _supersampled_camera(sim: Simulation, field: Frustum, width: int, height: int) -> Camera:
    """Return a camera whose image is larger than the given size, for anti-aliasing."""
    return Camera(
        sim.world,
        field,
        width * _SUPERSAMPLING_FACTOR,
        height * _SUPERSAMPLING_FACTOR,
        light=_LIGHT,
    )


def _frustum_from_tangents(
    tan_half_horizontal_fov: float, tan_half_vertical_fov: float, far: float
) -> Frustum:
    h_fov_deg = math.degrees(2 * math.atan(tan_half_horizontal_fov))
    v_fov_deg = math.degrees(2 * math.atan(tan_half_vertical_fov))
    return Frustum(h_fov_deg, v_fov_deg, far, flat=True)


def _rgb_with_background_filled(image: Image) -> Floats:
    """Return an image's RGB values from 0 to 1, with the background colour in empty pixels."""
    colors: Floats = image.rgb / np.float32(255)
    colors[image.body < 0] = connection.BACKGROUND_COLOR
    return colors


def _to_pil_image(colors: Floats) -> "PIL.Image.Image":
    """Convert RGB values from 0 to 1, with shape (height, width, 3), to an 8-bit Pillow image."""
    from PIL import Image

    return Image.fromarray((colors.clip(0, 1) * 255).astype(np.uint8))


def _to_8_bit(color: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in color)


class Recording:
    """Collects frames during a simulation run, and saves them as a GIF that plays in real time.

    A long run gets a lower frame rate, so that the number of frames stays limited.
    """

    def __init__(self, photographer: Photographer, steps: int) -> None:
        rate_reduction = max(1, math.ceil(steps / _MIN_SIM_STEPS_PER_GIF_FRAME / _MAX_GIF_FRAMES))
        self._steps_per_frame = _MIN_SIM_STEPS_PER_GIF_FRAME * rate_reduction
        self._photographer = photographer
        self._frames: list[PIL.Image.Image] = []

    def add_frame_if_due(self, step: int) -> None:
        """Render and keep a frame if one is due at this step of the run."""
        if step % self._steps_per_frame == 0:
            self._frames.append(self._photographer.take())

    def save(self, file: BinaryIO) -> None:
        """Write the collected frames to an open file as a looping GIF."""
        from PIL import Image

        # With one palette for all frames, the GIF stores only what changes from frame to frame.
        palette = self._choose_palette()
        first_frame, *later_frames = (
            frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self._frames
        )
        frame_ms = 1000 * self._steps_per_frame // STEPS_PER_SECOND
        first_frame.save(
            file, "GIF", save_all=True, append_images=later_frames, duration=frame_ms, loop=0
        )

    def _choose_palette(self) -> "PIL.Image.Image":
        """Return an image whose palette represents the colours of evenly spaced sample frames.

        Each colour is weighted by the square root of its pixel count, so that the large floor does
        not crowd the colours of small prey out of the palette.
        """
        from PIL import Image

        sample_frames = self._frames[:: math.ceil(len(self._frames) / _PALETTE_SAMPLE_FRAMES)]
        stacked = Image.fromarray(np.vstack([np.asarray(frame) for frame in sample_frames]))
        pixel_counts, colors = zip(*stacked.getcolors(stacked.width * stacked.height) or ())
        weights = np.sqrt(pixel_counts).astype(int)
        weighted_colors = np.repeat(np.array(colors, np.uint8), weights, axis=0)
        return Image.fromarray(weighted_colors[None]).quantize(255)
