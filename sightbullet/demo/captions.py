"""Lines of text that keep their place on the screen while the window's camera moves.

PyBullet places text only at 3D points, so each caption is kept at a point in front of the camera.
Screen positions here are slopes: offsets from the camera's axis, divided by the depth.
"""

import math
from collections.abc import Sequence

from sightbullet.draw.lines import NEAR_BLACK
from sightbullet.engine.gui import window
from sightbullet.engine.gui.debug_items import Labels
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec

# The vertical offsets, as slopes, of the status line and the two legend lines. A negative offset is
# down from the top of the window, and a positive offset is up from the bottom.
_VERTICAL_OFFSETS = -0.07, 0.1, 0.04
_LEFT_ALIGNED_X = -0.98  # Where captions start, with the window's sides at -1 and 1.
_CENTERED_TEXT_START = -0.1  # A slope. A short text that starts here looks centred.
# Text lies at this fraction of the distance from the camera to its target, so no body hides it.
_TEXT_DEPTH_FRACTION = 0.1


class Captions:
    """The status line and the key legend in the demo's window."""

    def __init__(self, client: int) -> None:
        self._labels = Labels(client, NEAR_BLACK, len(_VERTICAL_OFFSETS))

    def show_centered(self, viewpoint: window.Viewpoint, text: str) -> None:
        """Write a short text in the middle of the window, in place of the status line."""
        offset = _offset_from_target(viewpoint, _CENTERED_TEXT_START, 0)
        self._labels.write(viewpoint.target, [(text, offset)])

    def show(self, viewpoint: window.Viewpoint, texts: Sequence[str], shows_sliders: bool) -> None:
        """Write the first text at the top left, and the other texts at the bottom left."""
        half_width, half_height = (
            window.HALF_FOV_TANGENTS_WITH_PANELS if shows_sliders else window.HALF_FOV_TANGENTS
        )
        right_slope = _LEFT_ALIGNED_X * half_width
        labels = []
        for text, offset in zip(texts, _VERTICAL_OFFSETS):
            window_edge = -math.copysign(half_height, offset)
            labels.append((text, _offset_from_target(viewpoint, right_slope, window_edge + offset)))
        self._labels.write(viewpoint.target, labels)


def _offset_from_target(viewpoint: window.Viewpoint, right_slope: float, up_slope: float) -> Vec:
    """Return the vector from the camera's target to a point that appears at the given slopes."""
    depth = _TEXT_DEPTH_FRACTION
    offset = vectors.scaled((depth - 1, -depth * right_slope, depth * up_slope), viewpoint.distance)
    return vectors.rotate(viewpoint.orientation, offset)
