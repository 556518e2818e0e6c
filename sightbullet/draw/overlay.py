"""Draws what a `Sight` sees in the PyBullet GUI window of the user's own program."""

from weakref import WeakKeyDictionary

from sightbullet.draw import lines
from sightbullet.engine import connection
from sightbullet.engine.gui.debug_items import Line, LinePool
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View, Views
from sightbullet.support import checks

# Each sight reuses its own debug lines, so that a new drawing replaces the previous one.
_line_pools: WeakKeyDictionary[Sight, LinePool] = WeakKeyDictionary()


def draw_sight(sight: Sight, view: View | Views, outline: bool = False) -> None:
    """Draw a sight's field of view and its lines of sight in PyBullet's GUI window.

    The field of view is blue. A red line leads to each visible target. For each blocked target, a
    grey line leads to the point at which an obstacle cuts off the line of sight.

    Each call replaces the previous drawing of the same sight. The drawing uses only debug lines,
    so it adds no body to the world. Nothing is drawn if the world has no GUI window.

    Args:
        sight: The sight that produced `view`.
        view: The result of `sight.scan` for one eye, or of `sight.scan_many` for several.
        outline: Whether to also draw each eye's visibility polygon, `sight.outline`, in teal.
    """
    checks.instance("sight", sight, Sight)
    checks.instance("view", view, View, Views)
    client = sight.world.client_id
    if not connection.is_gui(client):
        return
    views = view if isinstance(view, Views) else [view]
    drawing: list[Line] = []
    for eye_view in views:
        drawing += lines.field_lines(sight.field, eye_view.eye)
        drawing += lines.sight_lines(eye_view)
        if outline:
            drawing += lines.outline_lines(sight, eye_view)
    _line_pools.setdefault(sight, LinePool()).draw(client, drawing)
