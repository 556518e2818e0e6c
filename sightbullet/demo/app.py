"""The interactive demo, which runs a simulation in real time and responds to keys and sliders."""

import math
import time
from contextlib import closing

import numpy as np

from sightbullet.demo.display import Display
from sightbullet.engine.gui import window
from sightbullet.geometry.fields import Cone
from sightbullet.navigation.robot.command import Command
from sightbullet.simulation.simulation import STEPS_PER_SECOND, Simulation
from sightbullet.support.internals import internal

_LEGEND_LINES = (
    "blue: patrol   red: chase   yellow: search       arrows: steer   A: auto   space: pause",
    "R: reset   F: follow   B: belief   J: limits   O: outline   S: sliders",
)
# Seconds. The demo makes up no more lost time than this, so a slow machine runs in slow motion.
_MAX_LAG_BEHIND_REAL_TIME = 0.25
_SIGHT_RANGE_SLIDER_MIN = 0.1  # Metres.
_SIGHT_RANGE_SLIDER_MAX = 20  # Metres. A scene with a longer range extends the slider.
_JOINT_BEND_SLIDER_MAX_DEG = 90  # A scene with a larger limit extends the slider.
# The relative change at which a slider counts as moved. PyBullet rounds slider values to float32.
_SLIDER_MOVED_RELATIVE_TOLERANCE = 1e-6


class Demo:
    """Shows a simulation in a window, and applies the user's input to the simulation.

    The constructor opens the window, and raises `DisconnectedError` if there is no display.
    """

    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._is_paused = False
        first_spec = internal(sim).scene.creatures[0]
        sight_range = first_spec.cone.range
        max_bend_deg = float(np.max(first_spec.chain.max_bend_deg))
        slider_ranges = {
            "view angle": (1, 360, first_spec.cone.fov_deg),
            "range": (
                _SIGHT_RANGE_SLIDER_MIN,
                max(_SIGHT_RANGE_SLIDER_MAX, sight_range),
                sight_range,
            ),
            "bend limit": (0, max(_JOINT_BEND_SLIDER_MAX_DEG, max_bend_deg), max_bend_deg),
        }
        self._display = Display(sim, slider_ranges)
        self._initial_slider_values = {
            name: initial for name, (_, _, initial) in slider_ranges.items()
        }
        self._applied_slider_values = self._initial_slider_values

    def run(self, steps: int | None) -> None:
        """Run in real time until the window closes or the given number of steps is reached."""
        next_step_time = time.monotonic()
        with closing(self._display) as display:
            while display.is_open and self._sim.steps != steps:
                # Step before drawing, so that the window says "Loading..." while Numba compiles.
                if not self._is_paused:
                    self._sim.step()
                user_input = display.show(self._status_line(), *_LEGEND_LINES)
                if user_input:
                    self._handle_key_presses(user_input.pressed_keys)
                    self._steer_first_creature(user_input.held_keys, user_input.pressed_keys)
                    self._apply_sliders(user_input.slider_values)
                next_step_time += 1 / STEPS_PER_SECOND
                next_step_time = max(next_step_time, time.monotonic() - _MAX_LAG_BEHIND_REAL_TIME)
                time.sleep(max(0.0, next_step_time - time.monotonic()))

    def _status_line(self) -> str:
        creature = self._sim.creatures[0]
        if self._is_paused:
            state = "paused"
        elif creature.command:
            state = "manual"
        else:
            state = creature.state
        return f"{state.upper()}   catches: {self._sim.catches}"

    def _handle_key_presses(self, pressed_keys: set[str]) -> None:
        """Handle the keys that pause, reset, or toggle a display option."""
        display = self._display
        if " " in pressed_keys:
            self._is_paused = not self._is_paused
        if "j" in pressed_keys:
            display.shows_joint_sectors = not display.shows_joint_sectors
        if "b" in pressed_keys:
            display.shows_belief = not display.shows_belief
        if "f" in pressed_keys:
            display.follows_creature = not display.follows_creature
        if "o" in pressed_keys:
            display.shows_outline = not display.shows_outline
        if "s" in pressed_keys:
            display.shows_sliders = not display.shows_sliders
        if "r" in pressed_keys:
            self._sim.reset()
            # The new creatures have the scene's settings, so moved sliders must be applied again.
            self._applied_slider_values = self._initial_slider_values

    def _steer_first_creature(self, held_keys: set[str], pressed_keys: set[str]) -> None:
        """Steer with the arrow and page keys. The A key returns to automatic steering."""
        creature = self._sim.creatures[0]
        is_steering = not held_keys.isdisjoint(window.KEY_NAMES.values())
        if "a" in pressed_keys:
            creature.command = None
        elif is_steering or creature.command:
            if "down" in held_keys:
                throttle = -1
            elif is_steering:
                throttle = 1  # A creature turns only while it moves, so turning also drives it.
            else:
                throttle = 0
            turn = _opposing_keys_to_sign(held_keys, "left", "right")
            climb = _opposing_keys_to_sign(held_keys, "page up", "page down")
            creature.command = Command(throttle, turn, climb)

    def _apply_sliders(self, slider_values: dict[str, float]) -> None:
        """Update every creature from the sliders that have moved since the previous call."""
        changed = {
            name: value
            for name, value in slider_values.items()
            if not math.isclose(
                value, self._applied_slider_values[name], rel_tol=_SLIDER_MOVED_RELATIVE_TOLERANCE
            )
        }
        self._applied_slider_values = slider_values
        if not changed:
            return
        for creature in self._sim.creatures:
            field = creature.sight.field
            if isinstance(field, Cone):
                fov_deg = changed.get("view angle", field.fov_deg)
                creature.sight.field = Cone(fov_deg, changed.get("range", field.range))
            if "bend limit" in changed:
                creature.max_bend_deg = changed["bend limit"]


def _opposing_keys_to_sign(held_keys: set[str], positive_key: str, negative_key: str) -> int:
    """Return 1 or -1 if only one of two opposing keys is held, and otherwise 0."""
    return int(positive_key in held_keys) - int(negative_key in held_keys)
