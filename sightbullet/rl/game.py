"""What both of our environments share: a simulation seen as actions, observations and frames."""

import math
import sys
import time
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sightbullet.control.command import Command
from sightbullet.draw import pictures
from sightbullet.draw.display import Display
from sightbullet.errors import DisconnectedError, invalid
from sightbullet.geometry import checks
from sightbullet.rl.senses import Observation, Senses
from sightbullet.scene.loading import SceneName
from sightbullet.simulation.animals import Creature, Prey
from sightbullet.simulation.movers import STEPS_PER_SECOND
from sightbullet.simulation.simulation import THINK_EVERY, Simulation

ACTIONS_PER_SECOND = STEPS_PER_SECOND // THINK_EVERY
METADATA: dict[str, Any] = {
    "render_modes": ["human", "rgb_array"],
    "render_fps": ACTIONS_PER_SECOND,
}
_LAYERS = ("prey", "creatures", "obstacles")


class Game:
    def __init__(self, scene: SceneName, render_mode: str | None, slots: int, rays: int) -> None:
        if render_mode not in (None, *METADATA["render_modes"]):
            raise invalid("render_mode", render_mode, "None, 'human' or 'rgb_array'")
        self._mode, self._senses = render_mode, Senses(_LAYERS, slots, rays)
        self._display: Display | None = None
        self._shown_at = 0.0
        self.sim = Simulation.open(scene)
        try:
            self._display = Display(self.sim, {}) if render_mode == "human" else None
        except DisconnectedError as error:
            print(f"sightbullet: {error}, so nothing is shown.", file=sys.stderr)

    def action_space(self, animal: Creature | Prey) -> spaces.Box:
        return spaces.Box(-1, 1, (2 + animal._spec.swims,))

    def observation_space(self, animal: Creature | Prey) -> spaces.Dict:
        found = self._senses.spaces()
        if isinstance(animal, Creature):
            found["joint_angles"] = spaces.Box(-math.pi, math.pi, (animal._spec.chain.links, 2))
            found["blocked"] = spaces.MultiBinary(1)
        return spaces.Dict(found)

    def observe(self, animal: Creature | Prey) -> Observation:
        found = self._senses.read(animal.sight, animal._eye, animal.view)
        if isinstance(animal, Creature):
            found["joint_angles"] = animal._mover.joint_angles().astype(np.float32)
            found["blocked"] = np.array([animal._blocked], np.int8)
        return found

    def command(self, animal: Creature | Prey, action: Any) -> Command:
        values = checks.numbers("action", action, 2 + animal._spec.swims)
        return Command(*(max(-1.0, min(1.0, value)) for value in values))

    def reset(self, random: np.random.Generator) -> None:
        self.sim.reset(int(random.integers(2**63)))
        if self._display:
            self.render()

    def advance(self) -> None:
        for _ in range(THINK_EVERY):
            self.sim.step()
        if self._display:
            time.sleep(max(0.0, self._shown_at + 1 / ACTIONS_PER_SECOND - time.monotonic()))
            self._shown_at = time.monotonic()
            self.render()

    def render(self) -> NDArray[np.uint8] | None:
        if self._display:
            self._display.show()
        return np.array(pictures.snapshot(self.sim)) if self._mode == "rgb_array" else None

    def close(self) -> None:
        if self._display:
            self._display.close()
        self.sim.close()
