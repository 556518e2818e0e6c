"""A simulation in a window: its drawing, its keys and its sliders."""

import time

from sightbullet.control.command import Command
from sightbullet.draw import lines
from sightbullet.engine import connection, window
from sightbullet.geometry.fields import Cone
from sightbullet.simulation.movers import STEPS_PER_SECOND
from sightbullet.simulation.simulation import Simulation

_HELP = "arrows: steer   A: auto   space: pause   R: reset   J: joints   O: outline"
_FOV_DEG, _ASPECT = 90, 1.0  # of the engine's window, less its side panels
_MOST_STEPS_A_FRAME = 6  # past this a slow machine slows the world, and keeps the keys alive


class Display:
    """Draws a simulation in its own window."""

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._client = sim, sim.world.client_id
        self.wedges, self.outline = len(sim.creatures) <= 4, False
        window.dress(self._client, lines.viewpoint(sim, _FOV_DEG, _ASPECT))
        self._pool = window.LinePool()
        self._captions: dict[int, tuple[int, str]] = {}

    def draw(self, *captions: str) -> None:
        drawing = lines.scene_lines(self._sim, self.wedges)
        if self.outline:
            drawing += lines.outline_lines(
                self._sim.creatures[0].sight, self._sim.creatures[0].view
            )
        if self._sim.steps == 0 or len(drawing) > self._pool.size:
            with window.unrendered(self._client):
                self._pool.draw(self._client, drawing, spare=40)
        self._pool.draw(self._client, drawing)
        width, depth = self._sim._scene.arena.size
        for row, text in enumerate(captions):
            item, shown = self._captions.get(row, (-1, ""))
            if text != shown:  # text is slow to write
                place = -width / 2, -depth / 2 - width * (0.07 + 0.04 * row), 0
                self._captions[row] = window.write(self._client, text, place, lines.INK, item), text

    def cleared(self) -> None:
        """To be called after a reset, which removes every line and caption."""
        self._pool, self._captions = window.LinePool(), {}


class Demo:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._client, self._display = sim, sim.world.client_id, Display(sim)
        self._paused = False
        cone, spine = sim.creatures[0]._spec.cone, sim.creatures[0]._spec.chain
        ranges = {
            "view angle": (1, 360, cone.fov_deg),
            "range": (0.1, max(20, cone.range), cone.range),
            "bend limit": (0, max(90, spine.max_bend_deg), spine.max_bend_deg),
        }
        self._sliders = {
            name: window.add_slider(self._client, name, *r) for name, r in ranges.items()
        }
        self._untouched = self._applied = self._read_sliders()

    def run(self, steps: int | None) -> None:
        """In real time, until `steps` are done or the window is closed."""
        sim, due = self._sim, time.monotonic()
        try:
            while steps is None or sim.steps < steps:
                self._obey_keys()
                self._obey_sliders()
                for _ in range(_MOST_STEPS_A_FRAME):
                    if not self._paused and sim.steps != steps:
                        sim.step()
                    due += 1 / STEPS_PER_SECOND
                    if due > time.monotonic():
                        break
                self._display.draw(self._status(), _HELP)
                time.sleep(max(0.0, due - time.monotonic()))
                due = max(due, time.monotonic() - 0.25)
        except Exception:
            if connection.is_connected(self._client):  # otherwise the window was closed
                raise

    def _status(self) -> str:
        first = self._sim.creatures[0]
        state = "paused" if self._paused else "manual" if first.command else first.state
        return f"{state.upper()}   catches: {self._sim.catches}"

    def _obey_keys(self) -> None:
        held, pressed = window.keys(self._client)
        self._paused ^= " " in pressed
        self._display.wedges ^= "j" in pressed
        self._display.outline ^= "o" in pressed
        if "r" in pressed:
            self._sim.reset()
            self._display.cleared()
            self._applied = self._untouched
        first = self._sim.creatures[0]
        steering = held.intersection(window.KEYS.values())
        if "a" in pressed:
            first.command = None
        elif steering or first.command:
            first.command = Command(
                -1 if "down" in held else int(bool(steering)),  # it turns only while it moves
                ("left" in held) - ("right" in held),
                ("page up" in held) - ("page down" in held),
            )

    def _read_sliders(self) -> dict[str, float]:
        return {name: window.read_slider(self._client, s) for name, s in self._sliders.items()}

    def _obey_sliders(self) -> None:
        values = self._read_sliders()
        moved = {name: value for name, value in values.items() if value != self._applied[name]}
        self._applied = values
        for creature in self._sim.creatures if moved else ():
            if isinstance(field := creature.sight.field, Cone):
                fov_deg = moved.get("view angle", field.fov_deg)
                creature.sight.field = Cone(fov_deg, moved.get("range", field.range))
            if "bend limit" in moved:
                creature._limit_bends(moved["bend limit"])
