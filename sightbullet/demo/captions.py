"""Lines of text that keep their place on the screen while the window's camera moves."""

import math
from collections.abc import Sequence

from sightbullet.draw.lines import INK
from sightbullet.engine.gui import window
from sightbullet.engine.gui.debug_items import Labels
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec

_CAPTION_RISES = -0.07, 0.1, 0.04  # as slopes: the status from the top, the rest from the bottom


class Captions:
    def __init__(self, client: int) -> None:
        self._labels = Labels(client, INK, len(_CAPTION_RISES))

    def show_centered(self, viewpoint: window.Viewpoint, text: str) -> None:
        self._labels.write(viewpoint.target, [(text, _offset(viewpoint, -0.1, 0))])

    def show(self, viewpoint: window.Viewpoint, texts: Sequence[str], has_sliders: bool) -> None:
        """Write the status line at the top left, and the legend at the bottom left."""
        wide, high = window.PANELLED_SLOPES if has_sliders else window.SLOPES
        labels = [
            (text, _offset(viewpoint, -0.98 * wide, rise - math.copysign(high, rise)))
            for text, rise in zip(texts, _CAPTION_RISES)
        ]
        self._labels.write(viewpoint.target, labels)


def _offset(viewpoint: window.Viewpoint, right: float, up: float) -> Vec:
    """From the camera's target to a point that appears at these slopes from the camera's axis."""
    # The point is a tenth of the way from the camera, so that no body hides the text.
    offset = vectors.scaled((-0.9, -0.1 * right, 0.1 * up), viewpoint.distance)
    return vectors.rotate(viewpoint.orientation, offset)
