"""The demo: a simulation in real time, with keys and sliders."""

import math
import time
from contextlib import closing

from sightbullet.demo.display import Display
from sightbullet.engine.gui import window
from sightbullet.geometry.fields import Cone
from sightbullet.navigation.robot.command import Command
from sightbullet.simulation.simulation import STEPS_PER_SECOND, Simulation
from sightbullet.support.internals import internal

_LEGEND = (
    "blue: patrol   red: chase   yellow: search       arrows: steer   A: auto   space: pause",
    "R: reset   F: follow   B: belief   J: limits   O: outline   S: sliders",
)
_MOST_LAG = 0.25  # seconds; past this a slow machine slows the world


class Demo:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._paused = sim, False
        first = internal(sim).scene.creatures[0]
        cone, spine = first.cone, first.chain
        ranges = {
            "view angle": (1, 360, cone.fov_deg),
            "range": (0.1, max(20, cone.range), cone.range),
            "bend limit": (0, max(90, spine.max_bend_deg), spine.max_bend_deg),
        }
        self._display = Display(sim, ranges)
        self._untouched = {name: start for name, (_, _, start) in ranges.items()}
        self._applied = self._untouched

    def run(self, steps: int | None) -> None:
        """In real time, until `steps` are done or the window is closed."""
        sim, due = self._sim, time.monotonic()
        with closing(self._display) as display:
            while display.is_open and sim.steps != steps:
                if not self._paused:
                    sim.step()  # before drawing: a first run's first step waits for the compiler
                if controls := display.show(self._status(), *_LEGEND):
                    self._obey_keys(controls.held, controls.pressed)
                    self._obey_sliders(controls.sliders)
                due = max(due + 1 / STEPS_PER_SECOND, time.monotonic() - _MOST_LAG)
                time.sleep(max(0.0, due - time.monotonic()))

    def _status(self) -> str:
        first = self._sim.creatures[0]
        state = "paused" if self._paused else "manual" if first.command else first.state
        return f"{state.upper()}   catches: {self._sim.catches}"

    def _obey_keys(self, held: set[str], pressed: set[str]) -> None:
        self._paused ^= " " in pressed
        self._display.wedges ^= "j" in pressed
        self._display.belief ^= "b" in pressed
        self._display.follows ^= "f" in pressed
        self._display.outline ^= "o" in pressed
        self._display.sliders ^= "s" in pressed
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

    def _obey_sliders(self, values: dict[str, float]) -> None:
        moved = {
            name: value
            for name, value in values.items()
            if not math.isclose(value, self._applied[name], rel_tol=1e-6)  # they hold singles
        }
        self._applied = values
        for creature in self._sim.creatures if moved else ():
            if isinstance(field := creature.sight.field, Cone):
                fov_deg = moved.get("view angle", field.fov_deg)
                creature.sight.field = Cone(fov_deg, moved.get("range", field.range))
            if "bend limit" in moved:
                creature.max_bend_deg = moved["bend limit"]
