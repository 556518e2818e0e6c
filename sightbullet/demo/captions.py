"""Lines of text that keep their place on the screen while the window's camera moves.

PyBullet places text only at 3D points, so each caption is kept at a point in front of the camera.
A screen position is given as the tangent of its angle from the camera's axis.
"""

import math
from collections.abc import Sequence

from sightbullet.draw.lines import NEAR_BLACK
from sightbullet.engine.gui import window
from sightbullet.engine.gui.debug_items import Labels
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec

# The vertical offsets of the status line and the two legend lines, as tangents of view angles. A
# negative offset is down from the window's top edge, and a positive one is up from its bottom edge.
_CAPTION_Y_OFFSETS_FROM_WINDOW_EDGE = -0.07, 0.1, 0.04
_LEFT_ALIGNED_TEXT_SCREEN_X = -0.98  # Where captions start, with the window's sides at -1 and 1.
_CENTERED_TEXT_START_X = -0.1  # A short text that starts this far left looks centred.
# Text is placed close to the camera, so that no body hides it.
_TEXT_DEPTH_FRACTION_OF_CAMERA_DISTANCE = 0.1


class Captions:
    """The status line and the key legend in the demo's window."""

    def __init__(self, client: int) -> None:
        self._labels = Labels(client, NEAR_BLACK, len(_CAPTION_Y_OFFSETS_FROM_WINDOW_EDGE))

    def show_centered(self, viewpoint: window.Viewpoint, text: str) -> None:
        """Write a short text in the middle of the window, in place of the status line."""
        offset = _text_offset_from_camera_target(viewpoint, _CENTERED_TEXT_START_X, 0)
        self._labels.write(viewpoint.target, [(text, offset)])

    def show(self, viewpoint: window.Viewpoint, texts: Sequence[str], shows_sliders: bool) -> None:
        """Write the first text at the top left, and the other texts at the bottom left."""
        half_width, half_height = (
            window.HALF_FOV_TANGENTS_WITH_PANELS if shows_sliders else window.HALF_FOV_TANGENTS
        )
        right_tangent = _LEFT_ALIGNED_TEXT_SCREEN_X * half_width
        labels = []
        for text, offset in zip(texts, _CAPTION_Y_OFFSETS_FROM_WINDOW_EDGE):
            window_edge = -math.copysign(half_height, offset)
            labels.append(
                (
                    text,
                    _text_offset_from_camera_target(viewpoint, right_tangent, window_edge + offset),
                )
            )
        self._labels.write(viewpoint.target, labels)


def _text_offset_from_camera_target(
    viewpoint: window.Viewpoint, right_tangent: float, up_tangent: float
) -> Vec:
    """Return the vector from the camera's target to a 3D point at the given screen position."""
    depth = _TEXT_DEPTH_FRACTION_OF_CAMERA_DISTANCE
    offset = vectors.scaled(
        (depth - 1, -depth * right_tangent, depth * up_tangent), viewpoint.distance
    )
    return vectors.rotate(viewpoint.orientation, offset)
