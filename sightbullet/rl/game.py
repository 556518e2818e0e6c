"""What all our environments share: a simulation seen as actions, rewards and frames."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sightbullet.creature.creature import Creature
from sightbullet.demo.display import Display
from sightbullet.demo.recording import Photographer
from sightbullet.errors import DisconnectedError, SceneError, invalid, not_found
from sightbullet.navigation.robot.command import Command
from sightbullet.scene import loading
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.simulation import STEPS_PER_SECOND, THINK_EVERY, Simulation
from sightbullet.support import checks
from sightbullet.support.internals import internal

ACTIONS_PER_SECOND = STEPS_PER_SECOND // THINK_EVERY
METADATA: dict[str, Any] = {
    "render_modes": ["human", "rgb_array"],
    "render_fps": ACTIONS_PER_SECOND,
}

Animal = Creature | Prey
Info = dict[str, Any]
Reward = Callable[[Simulation, Info], float]


class Game:
    def __init__(
        self, scene: loading.SceneSource, render_mode: str | None, reward: Reward | None
    ) -> None:
        if render_mode not in (None, *METADATA["render_modes"]):
            raise invalid("render_mode", render_mode, "None, 'human' or 'rgb_array'")
        if not (reward is None or callable(reward)):
            raise invalid("reward", reward, "a function of the simulation and the info")
        self._mode, self._reward, self._shown_at = render_mode, reward, 0.0
        self._display: Display | None = None
        # Scans between actions would never be observed.
        self.scene = msgspec.to_builtins(loading.load(scene)) | {
            "scans_per_second": ACTIONS_PER_SECOND
        }
        try:
            self.sim = Simulation.open(self.scene)
        except SceneError as error:
            raise SceneError(
                str(error).replace(loading.name_of({}), loading.name_of(scene), 1)
            ) from None
        self._photographer = Photographer(self.sim)
        try:
            self._display = Display(self.sim, {}) if render_mode == "human" else None
        except DisconnectedError as error:
            print(f"sightbullet: {error}, so nothing is shown.", file=sys.stderr)

    def action_size(self, animal: Animal) -> int:
        return 2 + internal(self.sim).specs[animal].swims

    def reward(self, default: float, info: Info) -> float:
        if self._reward is None:
            return default
        return checks.number("what the reward function returns", self._reward(self.sim, info))

    def reset(self, random: np.random.Generator) -> None:
        self.sim.reset(int(random.integers(2**63)))
        if self._display:
            self.render()

    def advance(self) -> None:
        self.sim.step(THINK_EVERY)
        if self._display:
            time.sleep(max(0.0, self._shown_at + 1 / ACTIONS_PER_SECOND - time.monotonic()))
            self._shown_at = time.monotonic()
            self.render()

    def render(self) -> NDArray[np.uint8] | None:
        if self._display:
            self._display.show("")
        return np.array(self._photographer.take()) if self._mode == "rgb_array" else None

    def close(self) -> None:
        if self._display:
            self._display.close()
        self.sim.close()


def as_command(action: Any, size: int) -> Command:
    is_list = isinstance(action, list | tuple) and not any(np.ndim(item) for item in action)
    if not (is_list or getattr(action, "shape", None) == (size,)):
        raise invalid("action", action, f"an array or a list of {size} numbers")
    return Command(
        *(max(-1.0, min(1.0, value)) for value in checks.numbers("action", action, size))
    )


def check_options(options: Any, ignored: tuple[str, ...] = ()) -> None:
    if options is not None:
        checks.instance("options", options, Mapping)
        for name in options.keys() - set(ignored):
            raise not_found("reset option", name, ())
