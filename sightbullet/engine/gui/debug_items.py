"""PyBullet's user debug items: lines, text labels and sliders."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pybullet

from sightbullet.engine.building import RGB, move
from sightbullet.geometry import vectors
from sightbullet.geometry.vectors import Vec

# PyBullet has a race between its threads when a debug item is added or redrawn. On a busy machine,
# up to 3% of calls take effect but return -1 instead of an id, so each is tried this many times.
_MAX_ATTEMPTS_TO_ADD_ITEM = 8

_NO_ITEM_TO_REPLACE = -1  # the `replaceItemUniqueId` that makes PyBullet add a new debug item
_LABEL_ANCHOR_SPHERE_RADIUS = 1e-4  # metres; labels hang on a sphere that is too small to be seen
_TEXT_SIZE = 1.2  # the size of label text, as a multiple of PyBullet's default


class Line(NamedTuple):
    """One debug line between two world points. The fields are in `addUserDebugLine`'s order."""

    start: Vec
    end: Vec
    color: RGB
    width: float = 2  # in pixels


def _retry_until_valid_id(add_item: Callable[[], int]) -> int:
    """Call `add_item` until it returns a valid id, and return that id, or -1 if it never does.

    A failed attempt may still create an item that can never be changed afterwards. New items must
    therefore be created hidden.
    """
    for _ in range(_MAX_ATTEMPTS_TO_ADD_ITEM):
        item_id = add_item()
        if item_id >= 0:
            break
    return item_id


def add_sliders(client: int, ranges: Mapping[str, tuple[float, float, float]]) -> dict[str, int]:
    """Add a slider for each name in `ranges`, and return the sliders' ids by name.

    Each range is (minimum, maximum, initial value). A retry removes every slider in the window, so
    use this only on a window that sightbullet opened.
    """
    for _ in range(_MAX_ATTEMPTS_TO_ADD_ITEM):
        # The leading space is there because some graphics drivers clip a label's first letter.
        sliders = {
            name: pybullet.addUserDebugParameter(f" {name}", *slider_range, client)
            for name, slider_range in ranges.items()
        }
        if -1 not in sliders.values():
            break
        pybullet.removeAllUserParameters(client)
    return sliders


def read_slider(client: int, slider: int) -> float:
    """Return the current value of the slider with this id."""
    value: float = pybullet.readUserDebugParameter(slider, client)
    return value


class LinePool:
    """A set of debug lines that is redrawn by replacing the existing lines.

    Replacing a line is about a thousand times faster than adding one. `spare` is the number of
    extra, hidden lines to keep ready, so that a redraw need not wait for new lines to be added.
    """

    # An unused line is hidden by giving it zero length and moving it far below the floor.
    _HIDDEN = Line((0, 0, -1e3), (0, 0, -1e3), (0, 0, 0))

    def __init__(self, spare: int = 0) -> None:
        self._spare_count = spare
        self._item_ids: list[int] = []
        self._visible_count = 0
        self._client = -1

    def draw(self, client: int, lines: Sequence[Line]) -> None:
        """Show exactly these lines, and hide any that are left over from the previous call."""
        if client != self._client:
            self._client = client
            self._item_ids = []
            self._visible_count = 0
        leftover_count = max(self._visible_count - len(lines), 0)
        pool_size = max(len(lines) + self._spare_count, self._visible_count)
        self._grow_pool(pool_size)
        for index, line in enumerate([*lines, *[self._HIDDEN] * leftover_count]):
            if self._add_or_replace_line(line, self._item_ids[index]) < 0:
                # The user's program has removed all debug items, and PyBullet will reuse their ids.
                del self._item_ids[index:]
                self._grow_pool(pool_size)
                self._add_or_replace_line(line, self._item_ids[index])
        self._visible_count = len(lines)

    def _grow_pool(self, size: int) -> None:
        """Add hidden lines until the pool holds at least `size` lines."""
        while len(self._item_ids) < size:
            self._item_ids.append(self._add_or_replace_line(self._HIDDEN, _NO_ITEM_TO_REPLACE))

    def _add_or_replace_line(self, line: Line, replaced_id: int) -> int:
        """Add a debug line or replace an existing one. Return its id, or -1 on failure."""
        options = {"replaceItemUniqueId": replaced_id, "physicsClientId": self._client}
        return _retry_until_valid_id(lambda: pybullet.addUserDebugLine(*line, **options))


class Labels:
    """A fixed number of text labels that move together, each at an offset from one anchor point.

    Rewriting a label is slow. So the labels are attached to a tiny body at the anchor point, and
    moving that body moves them all without any rewriting.
    """

    def __init__(self, client: int, color: RGB, count: int) -> None:
        self._client = client
        self._color = color
        tiny_sphere = pybullet.createVisualShape(
            pybullet.GEOM_SPHERE, _LABEL_ANCHOR_SPHERE_RADIUS, physicsClientId=client
        )
        self._anchor_body = pybullet.createMultiBody(0, -1, tiny_sphere, physicsClientId=client)
        self._shown_labels = [(" ", vectors.ORIGIN)] * count
        self._item_ids = [
            _retry_until_valid_id(
                lambda: self._add_or_replace_text(" ", vectors.ORIGIN, _NO_ITEM_TO_REPLACE)
            )
            for _ in range(count)
        ]

    def write(self, anchor: Vec, labels: Sequence[tuple[str, Vec]]) -> None:
        """Move the anchor, and rewrite each label whose (text, offset) has changed."""
        move(self._client, self._anchor_body, (anchor, vectors.IDENTITY))
        for index, label in enumerate(labels):
            if label != self._shown_labels[index]:
                self._shown_labels[index] = label
                self._add_or_replace_text(*label, self._item_ids[index])

    def _add_or_replace_text(self, text: str, offset: Vec, replaced_id: int) -> int:
        """Add a debug text or replace an existing one. Return its id, or -1 on failure."""
        options = {"replaceItemUniqueId": replaced_id, "physicsClientId": self._client}
        item_id: int = pybullet.addUserDebugText(
            text, offset, self._color, _TEXT_SIZE, parentObjectUniqueId=self._anchor_body, **options
        )
        return item_id
