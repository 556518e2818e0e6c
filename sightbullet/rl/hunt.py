"""`sightbullet/Hunt-v0`."""

from typing import Any

import gymnasium

from sightbullet.rl.game import METADATA, Game
from sightbullet.rl.senses import Observation
from sightbullet.scene.loading import SceneName


class HuntEnv(gymnasium.Env[Observation, Any]):
    """Steer a scene's first creature, ten times a second, for a reward of 1 a catch.

    An action is a `Command`'s (throttle, turn), and climb for a swimmer. An observation has the
    keys of `SightObservation`, with the layers prey, creatures and obstacles; `joint_angles`
    (links, 2), each yaw and pitch in radians; and `blocked` (1,), if an obstacle stopped it.
    """

    metadata = METADATA

    def __init__(
        self,
        scene: SceneName = "arena",
        render_mode: str | None = None,
        slots: int = 4,
        rays: int = 15,
    ) -> None:
        self._game, self.render_mode = Game(scene, render_mode, slots, rays), render_mode
        self.action_space = self._game.action_space(self._game.sim.creatures[0])
        self.observation_space = self._game.observation_space(self._game.sim.creatures[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Rebuild the scene, with the prey in new places."""
        super().reset(seed=seed)
        self._game.reset(self.np_random)
        return self._game.observe(self._game.sim.creatures[0]), {"catches": 0}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Hold an action for 0.1 s. An episode ends only by its time limit."""
        creature = self._game.sim.creatures[0]
        before, creature.command = creature.catches, self._game.command(creature, action)
        self._game.advance()
        reward = float(creature.catches - before)
        return self._game.observe(creature), reward, False, False, {"catches": creature.catches}

    def render(self) -> Any:
        """For "rgb_array", a frame (480, 720, 3) with the sight drawn in."""
        return self._game.render()

    def close(self) -> None:
        """Close the world. Safe to repeat."""
        self._game.close()
