"""The stepping, rendering and input checks that the Hunt and hide-and-seek environments share."""

import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sightbullet.creature.creature import Creature
from sightbullet.demo.display import Display
from sightbullet.demo.recording import Photographer
from sightbullet.engine.client import caching_reads
from sightbullet.errors import DisconnectedError, SceneError, invalid, not_found
from sightbullet.navigation.robot.command import Command
from sightbullet.scene import loading, schema
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.simulation import STEPS_PER_DECISION, STEPS_PER_SECOND, Simulation
from sightbullet.support import checks
from sightbullet.support.internals import internal

ACTIONS_PER_SECOND = STEPS_PER_SECOND // STEPS_PER_DECISION
ENV_METADATA: dict[str, Any] = {
    "render_modes": ["human", "rgb_array"],
    "render_fps": ACTIONS_PER_SECOND,
}

Animal = Creature | Prey

Info = dict[str, Any]
"""A dict with string keys, such as the `info` that an environment's `step` and `reset` return."""

RewardFunction = Callable[[Simulation, Info], float]
"""A function `reward(simulation, info)` that returns the reward for the step just taken. It is
given the environment's `Simulation` and that step's `info` dict."""


class EnvSimulation:
    """A `Simulation` that advances one action at a time, and renders in a Gymnasium render mode."""

    def __init__(
        self, scene: loading.SceneSource, render_mode: str | None, reward: RewardFunction | None
    ) -> None:
        if render_mode not in (None, *ENV_METADATA["render_modes"]):
            raise invalid("render_mode", render_mode, "None, 'human' or 'rgb_array'")
        if not (reward is None or callable(reward)):
            raise invalid("reward", reward, "a function of the simulation and the info")
        self._render_mode = render_mode
        self._custom_reward = reward
        self._last_frame_time = 0.0
        self._display: Display | None = None
        self.scene_data = msgspec.to_builtins(loading.load(scene))
        # Update the animals' sight only once per action, since the agent observes nothing between.
        self.scene_data["scans_per_second"] = ACTIONS_PER_SECOND
        try:
            self.sim = Simulation.open(self.scene_data)
        except SceneError as error:
            # The simulation was given a dict, so put the user's file name back in the message.
            message = str(error).replace(loading.display_name({}), loading.display_name(scene), 1)
            raise SceneError(message) from None
        internal(self.sim).max_merged_steps = _max_merged_steps(internal(self.sim).scene)
        self._photographer = Photographer(self.sim)
        if render_mode == "human":
            try:
                self._display = Display(self.sim, slider_ranges={})
            except DisconnectedError as error:
                print(f"sightbullet: {error}, so nothing is shown.", file=sys.stderr)

    def action_size(self, animal: Animal) -> int:
        """Return the length of an animal's action: throttle and turn, plus climb if it swims."""
        return 3 if internal(self.sim).specs[animal].swims else 2

    def custom_or_default_reward(self, default_reward: float, info: Info) -> float:
        """Return the result of the user's reward function, or `default_reward` if there is none."""
        if self._custom_reward is None:
            return default_reward
        custom_reward = self._custom_reward(self.sim, info)
        return checks.number("what the reward function returns", custom_reward)

    def reset(self, rng: np.random.Generator) -> None:
        """Rebuild the scene with a new seed from the given random generator."""
        self.sim.reset(int(rng.integers(2**63)))
        if self._display:
            self.render()

    def simulate_one_action(self) -> None:
        """Simulate the duration of one action. If a window is open, also wait for real time."""
        self.sim.step(STEPS_PER_DECISION)
        if self._display:
            next_frame_time = self._last_frame_time + 1 / ACTIONS_PER_SECOND
            time.sleep(max(0.0, next_frame_time - time.monotonic()))
            self._last_frame_time = time.monotonic()
            self.render()

    def reusing_latest_reads(self) -> AbstractContextManager[object]:
        """Return a context in which sensors reuse what was read at the end of the latest action."""
        return caching_reads(self.sim.world.client_id, internal(self.sim).latest_reads)

    def render(self) -> NDArray[np.uint8] | None:
        """Update the window in "human" mode, or return an RGB frame in "rgb_array" mode."""
        if self._display:
            self._display.show("")
        if self._render_mode == "rgb_array":
            return np.array(self._photographer.take())
        return None

    def close(self) -> None:
        if self._display:
            self._display.close()
        self.sim.close()


def _max_merged_steps(scene: schema.Scene) -> int:
    """Return how many of an action's steps may be merged into one move, which is much faster.

    No animal may travel farther than its own radius in one move, or a catch could be missed.
    """
    speeds_and_radii = [(spec.speed, spec.chain.radii[0]) for spec in scene.creatures]
    speeds_and_radii += [
        (spec.speed, spec.chain.radii[0] if spec.chain else spec.radius) for spec in scene.prey
    ]
    for steps in range(STEPS_PER_DECISION, 1, -1):
        if STEPS_PER_DECISION % steps == 0 and all(
            speed * steps / STEPS_PER_SECOND <= radius for speed, radius in speeds_and_radii
        ):
            return steps
    return 1


def action_to_command(action: Any, size: int) -> Command:
    """Check an action's type and length, and return it as a `Command`, clipped to ±1."""
    is_flat_list = isinstance(action, list | tuple) and not any(np.ndim(item) for item in action)
    if not (is_flat_list or getattr(action, "shape", None) == (size,)):
        raise invalid("action", action, f"an array or a list of {size} numbers")
    values = checks.numbers("action", action, size)
    return Command(*(max(-1.0, min(1.0, value)) for value in values))


def check_reset_options(options: Any, ignored: tuple[str, ...] = ()) -> None:
    """Reject any option passed to `reset`, unless it is listed as one to ignore."""
    if options is None:
        return
    checks.instance("options", options, Mapping)
    unknown_names = list(options.keys() - set(ignored))
    if unknown_names:
        raise not_found("reset option", unknown_names[0], ())
