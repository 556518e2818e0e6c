"""Hide-and-seek for PettingZoo."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from sightbullet.errors import invalid, not_found
from sightbullet.geometry import checks
from sightbullet.rl.game import METADATA, Game
from sightbullet.scene.loading import SceneName
from sightbullet.simulation.animals import Creature, Prey

ByAgent = dict[str, Any]


class HideAndSeek(ParallelEnv):  # type: ignore[misc]
    metadata = METADATA | {"name": "sightbullet_hide_and_seek_v0", "is_parallelizable": True}

    def __init__(self, game: Game, render_mode: str | None, max_cycles: int) -> None:
        self._game, self.render_mode, self.max_cycles = game, render_mode, max_cycles
        game.sim._catching = False
        animals = self._animals()
        self.possible_agents, self.agents = [*animals], [*animals]
        self.action_spaces = {name: game.action_space(a) for name, a in animals.items()}
        self.observation_spaces = {name: game.observation_space(a) for name, a in animals.items()}
        self._random, self._cycles = np.random.default_rng(), 0

    def _animals(self) -> dict[str, Creature | Prey]:
        seekers = {f"seeker_{i}": animal for i, animal in enumerate(self._game.sim.creatures)}
        return {**seekers, **{f"hider_{i}": prey for i, prey in enumerate(self._game.sim.prey)}}

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._game.reset(self._random)
        self.agents, self._cycles = [*self.possible_agents], 0
        return self._observe(), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        animals = self._animals()
        for name in actions.keys() - self.agents:
            raise not_found("agent", name, self.agents)
        if not self.agents:
            return {}, {}, {}, {}, {}
        commands = {name: self._game.command(animals[name], actions.get(name)) for name in animals}
        for name, command in commands.items():
            animals[name].command = command
        self._game.advance()
        self._cycles += 1
        seen = {target for seeker in self._game.sim.creatures for target in seeker.view.seen}
        winning = {
            name: animal.body not in seen if isinstance(animal, Prey) else bool(animal.view.seen)
            for name, animal in animals.items()
        }
        rewards = {name: 1.0 if wins else -1.0 for name, wins in winning.items()}
        over = self._cycles >= self.max_cycles
        self.agents = [] if over else self.agents
        ended = dict.fromkeys(animals, False), dict.fromkeys(animals, over)
        return self._observe(), rewards, *ended, {name: {} for name in animals}

    def _observe(self) -> ByAgent:
        return {name: self._game.observe(animal) for name, animal in self._animals().items()}

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        self._game.close()


def parallel_env(
    scene: SceneName = "arena",
    render_mode: str | None = None,
    slots: int = 4,
    rays: int = 15,
    max_cycles: int = 600,
) -> ParallelEnv:
    """Hide-and-seek in any scene, for `max_cycles` actions of 0.1 s. Nobody is caught.

    Creatures are `seeker_0`, ... and get 1 while they see a hider, else -1. Prey are `hider_0`,
    ... and get -1 while a seeker sees them, else 1. Actions and observations are `HuntEnv`'s; a
    hider sees seekers' heads, and has no `joint_angles` or `blocked`.
    """
    cycles = checks.integer("max_cycles", max_cycles, 1)
    game = Game(scene, render_mode, slots, rays)
    if not game.sim.prey:
        game.close()
        raise invalid("scene", scene, "one with prey, who are the hiders")
    return HideAndSeek(game, render_mode, cycles)
