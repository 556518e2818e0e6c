"""Hide-and-seek for PettingZoo. `parallel_env` documents it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from sightbullet.errors import invalid, not_found
from sightbullet.rl.game import METADATA, Animal, Game, Reward, as_command, check_options
from sightbullet.rl.observers import DictObserver, FlatObserver
from sightbullet.scene.loading import SceneSource
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.simulation import Simulation
from sightbullet.support import checks
from sightbullet.support.internals import internal

ByAgent = dict[str, Any]


class HideAndSeek(ParallelEnv):  # type: ignore[misc]
    metadata = METADATA | {"name": "sightbullet_hide_and_seek_v0", "is_parallelizable": True}

    def __init__(
        self,
        scene: SceneSource,
        render_mode: str | None,
        slots: int,
        rays: int,
        max_cycles: int,
        flat: bool,
        reward: Reward | None,
    ) -> None:
        checks.instance("flat", flat, bool)
        self.render_mode, self.max_cycles = render_mode, checks.integer("max_cycles", max_cycles, 1)
        self._game = game = Game(scene, render_mode, reward)
        self._arguments = game.scene, render_mode, slots, rays, max_cycles, flat, reward
        if not game.sim.prey:
            game.close()
            raise invalid("scene", scene, "one with prey, who are the hiders")
        game.sim.catching, animals = False, self._animals()
        self.possible_agents, self.agents = [*animals], [*animals]
        self._sizes = {name: game.action_size(animal) for name, animal in animals.items()}
        self._observer: DictObserver | FlatObserver = DictObserver(slots, rays)
        if flat:
            size = max(self._sizes.values())
            links = max(len(c.joint_angles) for c in game.sim.creatures)
            self._sizes = dict.fromkeys(animals, size)
            self._observer = FlatObserver(slots, rays, links, in_3d=size == 3, with_team=True)
        self.action_spaces = {
            name: spaces.Box(-1, 1, (size,)) for name, size in self._sizes.items()
        }
        self.observation_spaces = {name: self._observer.space(a) for name, a in animals.items()}
        self.state_space = spaces.Box(-1, 1, (6 * len(animals),))
        self._random, self._cycles = np.random.default_rng(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    @property
    def simulation(self) -> Simulation:
        return self._game.sim

    def _animals(self) -> dict[str, Animal]:
        seekers = {f"seeker_{i}": animal for i, animal in enumerate(self.simulation.creatures)}
        return {**seekers, **{f"hider_{i}": prey for i, prey in enumerate(self.simulation.prey)}}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        check_options(options, ignored=("options",))  # PettingZoo's own checker passes this one
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._game.reset(self._random)
        self.agents, self._cycles = [*self.possible_agents], 0
        return self._observe(), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        checks.instance("actions", actions, Mapping)
        for name in actions.keys() - self.agents:
            raise not_found("agent", name, self.agents)
        if not self.agents:
            return {}, {}, {}, {}, {}
        animals = self._animals()
        commands = {name: as_command(actions.get(name), self._sizes[name]) for name in animals}
        for name, command in commands.items():
            animals[name].command = command
        self._game.advance()
        self._cycles += 1
        seen = {target for seeker in self.simulation.creatures for target in seeker.view.seen}
        infos, rewards = {}, {}
        for name, animal in animals.items():
            wins = animal.body not in seen if isinstance(animal, Prey) else bool(animal.view.seen)
            infos[name] = {"agent": name, "winning": wins}
            rewards[name] = self._game.reward(1.0 if wins else -1.0, infos[name])
        over = self._cycles >= self.max_cycles
        self.agents = [] if over else self.agents
        return (
            self._observe(),
            rewards,
            dict.fromkeys(animals, False),
            dict.fromkeys(animals, over),
            infos,
        )

    def _observe(self) -> ByAgent:
        return {name: self._observer.observe(animal) for name, animal in self._animals().items()}

    def state(self) -> NDArray[np.float32]:
        arena = internal(self.simulation).scene.arena
        scale = arena.size[0] / 2, arena.size[1] / 2, arena.height, 1, 1, 1
        rows = [animal.pose.position + animal.pose.forward for animal in self._animals().values()]
        state: NDArray[np.float32] = np.divide(rows, scale).clip(-1, 1).astype(np.float32).ravel()
        return state

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        self._game.close()
