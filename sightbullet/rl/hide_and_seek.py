"""The multi-agent hide-and-seek environment for PettingZoo."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from sightbullet.errors import invalid, not_found
from sightbullet.rl.game import (
    ENV_METADATA,
    Animal,
    EnvSimulation,
    RewardFunction,
    action_to_command,
    check_reset_options,
)
from sightbullet.rl.observers import DictObservationBuilder, VectorObservationBuilder
from sightbullet.scene.loading import SceneSource
from sightbullet.simulation.prey import Prey
from sightbullet.simulation.simulation import Simulation
from sightbullet.support import checks
from sightbullet.support.internals import internal

ByAgentName = dict[str, Any]

_STATE_VALUES_PER_AGENT = 6  # Three for the position, and three for the forward direction.


class HideAndSeek(ParallelEnv):  # type: ignore[misc]
    """An environment in which a scene's creatures are seekers and its prey are hiders.

    Users get one from `parallel_env`, whose docstring gives the rules and the arguments.
    """

    metadata = ENV_METADATA | {"name": "sightbullet_hide_and_seek_v0", "is_parallelizable": True}

    def __init__(
        self,
        scene: SceneSource,
        render_mode: str | None,
        slots: int,
        rays: int,
        max_cycles: int,
        flat: bool,
        reward: RewardFunction | None,
    ) -> None:
        checks.instance("flat", flat, bool)
        self.render_mode = render_mode
        self.max_cycles = checks.integer("max_cycles", max_cycles, 1)
        self._env_sim = env_sim = EnvSimulation(scene, render_mode, reward)
        self._init_arguments = (
            env_sim.scene_data,
            render_mode,
            slots,
            rays,
            max_cycles,
            flat,
            reward,
        )
        if not env_sim.sim.prey:
            env_sim.close()
            raise invalid("scene", scene, "one with prey, who are the hiders")
        env_sim.sim.catching = False
        animals = self._animals_by_agent()
        self.possible_agents = list(animals)
        self.agents = list(animals)
        self._action_sizes = {
            agent: env_sim.action_size(animal) for agent, animal in animals.items()
        }
        self._observation_builder: DictObservationBuilder | VectorObservationBuilder = (
            DictObservationBuilder(slots, rays)
        )
        if flat:
            # All agents share the same spaces, which must be large enough for every one of them.
            action_size = max(self._action_sizes.values())
            max_joints = max(len(creature.joint_angles) for creature in env_sim.sim.creatures)
            self._action_sizes = dict.fromkeys(animals, action_size)
            self._observation_builder = VectorObservationBuilder(
                slots, rays, max_joints, is_3d=action_size == 3, has_seeker_flag=True
            )
        self.action_spaces = {
            agent: spaces.Box(-1, 1, (size,)) for agent, size in self._action_sizes.items()
        }
        self.observation_spaces = {
            agent: self._observation_builder.observation_space(animal)
            for agent, animal in animals.items()
        }
        self.state_space = spaces.Box(-1, 1, (_STATE_VALUES_PER_AGENT * len(animals),))
        self._rng = np.random.default_rng()
        self._episode_steps = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy or pickle by building a new environment, since a PyBullet client is not copyable."""
        return type(self), self._init_arguments

    @property
    def simulation(self) -> Simulation:
        """The running simulation, whose creatures and prey are the agents."""
        return self._env_sim.sim

    def _animals_by_agent(self) -> dict[str, Animal]:
        """Return the animal that each agent steers. A reset replaces the animal objects."""
        sim = self.simulation
        seekers = {f"seeker_{index}": creature for index, creature in enumerate(sim.creatures)}
        hiders = {f"hider_{index}": prey for index, prey in enumerate(sim.prey)}
        return {**seekers, **hiders}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Box:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Any = None
    ) -> tuple[ByAgentName, ByAgentName]:
        """Start a new episode, and return the agents' observations and infos."""
        # PettingZoo's API test passes a dummy option whose name is "options", so ignore that one.
        check_reset_options(options, ignored=("options",))
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._env_sim.reset(self._rng)
        self.agents = list(self.possible_agents)
        self._episode_steps = 0
        return self._observe_all_agents(), {agent: {} for agent in self.agents}

    def step(
        self, actions: ByAgentName
    ) -> tuple[ByAgentName, ByAgentName, ByAgentName, ByAgentName, ByAgentName]:
        """Apply every agent's action for 0.1 s.

        Returns the agents' observations, rewards, terminations, truncations and infos.
        """
        checks.instance("actions", actions, Mapping)
        unknown_agents = list(actions.keys() - self.agents)
        if unknown_agents:
            raise not_found("agent", unknown_agents[0], self.agents)
        if not self.agents:
            return {}, {}, {}, {}, {}
        animals = self._animals_by_agent()
        # Validate every action before applying any, so that a bad action changes nothing.
        commands = {
            agent: action_to_command(actions.get(agent), self._action_sizes[agent])
            for agent in animals
        }
        for agent, command in commands.items():
            animals[agent].command = command
        self._env_sim.simulate_one_action()
        self._episode_steps += 1

        seen_bodies = {body for seeker in self.simulation.creatures for body in seeker.view.seen}
        infos = {}
        rewards = {}
        for agent, animal in animals.items():
            if isinstance(animal, Prey):
                is_winning = animal.body not in seen_bodies
            else:
                is_winning = bool(animal.view.seen)
            infos[agent] = {"agent": agent, "winning": is_winning}
            rewards[agent] = self._env_sim.custom_or_default_reward(
                1.0 if is_winning else -1.0, infos[agent]
            )

        is_out_of_time = self._episode_steps >= self.max_cycles
        if is_out_of_time:
            self.agents = []
        terminations = dict.fromkeys(animals, False)
        truncations = dict.fromkeys(animals, is_out_of_time)
        return self._observe_all_agents(), rewards, terminations, truncations, infos

    def _observe_all_agents(self) -> ByAgentName:
        animals = self._animals_by_agent()
        return {
            agent: self._observation_builder.observe(animal) for agent, animal in animals.items()
        }

    def state(self) -> NDArray[np.float32]:
        """Return one vector of each agent's position (scaled to the arena) and forward axis."""
        arena = internal(self.simulation).scene.arena
        scale = arena.size[0] / 2, arena.size[1] / 2, arena.height, 1, 1, 1
        animals = self._animals_by_agent().values()
        rows = [(*animal.pose.position, *animal.pose.forward) for animal in animals]
        state: NDArray[np.float32] = np.divide(rows, scale).clip(-1, 1).astype(np.float32).ravel()
        return state

    def render(self) -> Any:
        return self._env_sim.render()

    def close(self) -> None:
        self._env_sim.close()
