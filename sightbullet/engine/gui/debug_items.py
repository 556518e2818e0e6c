"""PyBullet's user debug items: lines, text labels and sliders."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pybullet

from sightbullet.engine.building import Color, move
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec

# PyBullet's threads race when a debug item is added or redrawn. On a busy machine, up to 3 calls
# in 100 take effect and yet return -1 for the id, so such a call is repeated.
_ATTEMPTS = 8


class Line(NamedTuple):
    start: Vec
    end: Vec
    color: Color
    width: float = 2


def _retry_for_id(call: Callable[[], int]) -> int:
    """Repeats a call until it returns an id.

    A failed attempt may leave an item that cannot be changed, so new items must start hidden.
    """
    for _ in range(_ATTEMPTS):
        if (item := call()) >= 0:
            break
    return item


def add_sliders(client: int, ranges: Mapping[str, tuple[float, float, float]]) -> dict[str, int]:
    """For a window of ours. Each range is the least, the most and the first value."""
    for _ in range(_ATTEMPTS):
        # Some drivers clip a label's first letter, hence the space.
        sliders = {
            name: pybullet.addUserDebugParameter(f" {name}", *span, client)
            for name, span in ranges.items()
        }
        if -1 not in sliders.values():
            break
        pybullet.removeAllUserParameters(client)
    return sliders


def read_slider(client: int, slider: int) -> float:
    value: float = pybullet.readUserDebugParameter(slider, client)
    return value


class LinePool:
    """Debug lines that are redrawn in place, which is a thousand times cheaper than anew."""

    _HIDDEN = Line((0, 0, -1e3), (0, 0, -1e3), (0, 0, 0))

    def __init__(self, spare: int = 0) -> None:
        """With `spare` hidden lines after the last one in use, no redraw waits for the window."""
        self._spare = spare
        self._items: list[int] = []
        self._showing = 0
        self._client = -1

    def draw(self, client: int, lines: Sequence[Line]) -> None:
        if client != self._client:
            self._items, self._showing, self._client = [], 0, client
        hidden = [self._HIDDEN] * (self._showing - len(lines))
        size = max(len(lines) + self._spare, self._showing)
        self._grow(size)
        for index, line in enumerate([*lines, *hidden]):
            if self._add(line, self._items[index]) < 0:  # the host has cleared its lines
                del self._items[index:]  # the engine gives these ids out again
                self._grow(size)
                self._add(line, self._items[index])
        self._showing = len(lines)

    def _grow(self, size: int) -> None:
        while len(self._items) < size:
            self._items.append(self._add(self._HIDDEN, -1))

    def _add(self, line: Line, replacing: int) -> int:
        options = {"replaceItemUniqueId": replacing, "physicsClientId": self._client}
        return _retry_for_id(lambda: pybullet.addUserDebugLine(*line, **options))


class Labels:
    """Text labels that move together. Each is placed by its offset from a shared anchor.

    Rewriting a label is slow, so the anchor is a tiny body to which the labels are attached.
    """

    def __init__(self, client: int, color: Color, count: int) -> None:
        self._client = client
        self._color = color
        speck = pybullet.createVisualShape(pybullet.GEOM_SPHERE, 1e-4, physicsClientId=client)
        self._anchor = pybullet.createMultiBody(0, -1, speck, physicsClientId=client)
        self._written = [(" ", vectors.ORIGIN)] * count
        self._items = [
            _retry_for_id(lambda: self._add(" ", vectors.ORIGIN, -1)) for _ in range(count)
        ]

    def write(self, anchor: Vec, labels: Sequence[tuple[str, Vec]]) -> None:
        """Move the anchor, and rewrite each label whose text or offset has changed."""
        move(self._client, self._anchor, (anchor, vectors.IDENTITY))
        for index, label in enumerate(labels):
            if label != self._written[index]:
                self._written[index] = label
                self._add(*label, self._items[index])

    def _add(self, text: str, offset: Vec, replacing: int) -> int:
        options = {"replaceItemUniqueId": replacing, "physicsClientId": self._client}
        item: int = pybullet.addUserDebugText(
            text, offset, self._color, 1.2, parentObjectUniqueId=self._anchor, **options
        )
        return item
