"""Drawing a sight in a host's window."""

from weakref import WeakKeyDictionary

from sightbullet.draw import lines
from sightbullet.engine import connection
from sightbullet.engine.gui.debug_items import LinePool
from sightbullet.sight.sight import Sight
from sightbullet.sight.view import View, Views
from sightbullet.support import checks

_pools: WeakKeyDictionary[Sight, LinePool] = WeakKeyDictionary()


def draw_sight(sight: Sight, view: View | Views, outline: bool = False) -> None:
    """Show a sight's field in blue, what it sees in red, and dim lines to where it is blocked.

    Each call replaces that sight's last drawing. `outline=True` adds `sight.outline`. Only debug
    lines are used, and a headless world is left alone.
    """
    checks.instance("sight", sight, Sight)
    checks.instance("view", view, View, Views)
    client = sight.world.client_id
    if not connection.is_gui(client):
        return
    drawing = []
    for one in view if isinstance(view, Views) else [view]:
        drawing += lines.field_lines(sight.field, one.eye)
        drawing += lines.sight_lines(one)
        drawing += lines.outline_lines(sight, one) if outline else ()
    _pools.setdefault(sight, LinePool()).draw(client, drawing)
