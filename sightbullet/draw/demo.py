"""The demo: a simulation in real time, with keys and sliders."""

import time

from sightbullet.control.command import Command
from sightbullet.draw.display import Display
from sightbullet.engine import connection, window
from sightbullet.geometry.fields import Cone
from sightbullet.simulation.movers import STEPS_PER_SECOND
from sightbullet.simulation.simulation import Simulation

_HELP = "arrows: steer   A: auto   space: pause   R: reset   J: joints   O: outline"
_MOST_STEPS_A_FRAME = 20  # past this a slow machine slows the world, and keeps the keys alive


class Demo:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._display = sim, Display(sim)
        self._client, self._paused = self._display.client, False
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
                due = max(due, time.monotonic() - 0.5)
        except Exception:
            if connection.is_connected(self._client):  # otherwise the window was closed
                raise
        finally:
            self._display.close()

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
