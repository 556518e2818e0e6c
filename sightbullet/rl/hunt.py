"""The single-agent Gymnasium environments `sightbullet/Hunt-v0` and `sightbullet/Hunt-v1`."""

from typing import Any

import gymnasium
from gymnasium import spaces

from sightbullet.geometry import vectors
from sightbullet.rl.game import (
    ACTIONS_PER_SECOND,
    ENV_METADATA,
    EnvSimulation,
    Info,
    RewardFunction,
    action_to_command,
    check_reset_options,
)
from sightbullet.rl.observers import DictObservationBuilder, VectorObservationBuilder
from sightbullet.scene.loading import SceneSource
from sightbullet.simulation.simulation import Simulation

# The reward-shaping terms of Hunt-v1. Each is small beside the reward of 1 for a catch.
_APPROACH_PREY_REWARD = 0.05  # For one action at top speed towards the nearest visible prey.
_FORWARD_MOTION_REWARD = 0.01  # For one action at top speed forward.
# For each action that ends with the creature stopped by an obstacle.
_BLOCKED_BY_OBSTACLE_REWARD = -0.02


class HuntEnv(gymnasium.Env[Any, Any]):
    """The Gymnasium environment `Hunt-v0`, in which the agent steers a creature to catch prey.

    The agent controls the scene's first creature, and acts ten times per simulated second. The
    reward is 1 for each catch. An action is the (throttle, turn) of a `Command`, or (throttle,
    turn, climb) for a creature that swims. Each value runs from -1 to 1.

    An observation is a dict with these keys:

    - The `sight_` keys that `SightObservation` describes. The layer indices are 0 for prey, 1 for
      creatures and 2 for obstacles.
    - `joint_angles`, with shape (links, 2): each joint's yaw and pitch in radians.
    - `blocked`, with shape (1,): 1 if an obstacle stopped the creature's last move.

    Copying or pickling gives a new environment with the same arguments and its own world. The
    episode in progress is not copied, so reset the new environment.

    Args:
        scene: The name of a shipped scene, the path of a scene file, or a scene as a dict.
        render_mode: "human" shows a window and runs in real time, "rgb_array" makes `render`
            return a frame, and None renders nothing.
        slots: The maximum number of visible prey in an observation. It must be at least 1.
        rays: The number of rays across the field of view that measure the distance to obstacles.
            0 leaves the rays out.
        reward: A function `reward(simulation, info)` whose result replaces each step's reward.
            None keeps the built-in reward.

    Attributes:
        metadata: Gymnasium's description of the render modes and the frame rate.
    """

    metadata = ENV_METADATA

    def __init__(
        self,
        scene: SceneSource = "arena",
        render_mode: str | None = None,
        slots: int = 4,
        rays: int = 15,
        reward: RewardFunction | None = None,
    ) -> None:
        self._env_sim = EnvSimulation(scene, render_mode, reward)
        self.render_mode = render_mode
        self._init_arguments = self._env_sim.scene_data, render_mode, slots, rays, reward
        creature = self.simulation.creatures[0]
        self._action_size = self._env_sim.action_size(creature)
        self._observation_builder = self._make_observation_builder(slots, rays)
        self.action_space = spaces.Box(-1, 1, (self._action_size,))
        self.observation_space = self._observation_builder.observation_space(creature)

    def _make_observation_builder(
        self, slots: int, rays: int
    ) -> DictObservationBuilder | VectorObservationBuilder:
        return DictObservationBuilder(slots, rays)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy or pickle by building a new environment, since a PyBullet client is not copyable."""
        return type(self), self._init_arguments, {"spec": self.spec}

    @property
    def simulation(self) -> Simulation:
        """The running simulation, whose first creature is the agent."""
        return self._env_sim.sim

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Start a new episode by rebuilding the scene, with the prey in new random positions.

        Args:
            seed: The seed for this episode and the ones after it. None continues the current
                random sequence.
            options: None or an empty dict, because this environment has no reset options.

        Returns:
            The first observation, and an info dict in which `catches` is 0.
        """
        check_reset_options(options)
        super().reset(seed=seed)
        self._env_sim.reset(self.np_random)
        return self._observation_builder.observe(self.simulation.creatures[0]), {"catches": 0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Apply an action for 0.1 s of simulated time.

        Args:
            action: An array or list of (throttle, turn), or (throttle, turn, climb) for a creature
                that swims. Values outside -1 to 1 are clipped.

        Returns:
            The tuple (observation, reward, terminated, truncated, info). Both flags are False,
                because only the time limit that `gymnasium.make` adds ends an episode. `info` holds
                the episode's `catches` so far, and each term of the built-in reward.
        """
        creature = self.simulation.creatures[0]
        creature.command = action_to_command(action, self._action_size)
        reward_terms = self._simulate_and_get_reward_terms()
        info = {"catches": creature.catches, **reward_terms}
        with self._env_sim.reusing_latest_reads():
            observation = self._observation_builder.observe(creature)
        reward = self._env_sim.custom_or_default_reward(sum(reward_terms.values()), info)
        return observation, reward, False, False, info

    def _simulate_and_get_reward_terms(self) -> dict[str, float]:
        """Simulate one action, and return the terms of the built-in reward by name."""
        creature = self.simulation.creatures[0]
        catches_before = creature.catches
        self._env_sim.simulate_one_action()
        return {"reward_catch": float(creature.catches - catches_before)}

    def render(self) -> Any:
        """Render the scene from above, with an overlay of what the creatures see.

        Returns:
            A uint8 RGB frame with shape (480, 720, 3) in "rgb_array" mode, and otherwise None.
        """
        return self._env_sim.render()

    def close(self) -> None:
        """Close the simulation and any window. Calling this again is harmless."""
        self._env_sim.close()


class FlatHuntEnv(HuntEnv):
    """The Gymnasium environment `Hunt-v1`: `HuntEnv` with a flat observation and a dense reward.

    An observation is one float32 vector, with every value between -1 and 1. Distances are divided
    by the sight range, and angles by their limits. In order, the vector holds:

    - For each of `slots` visible prey, nearest first: the fraction of the prey that is in view, its
      distance and its bearing. A creature that swims also gets the elevation. Unused slots are 0.
    - The distance along each of `rays` rays, from right to left.
    - Each joint's yaw. A creature that swims also gets each joint's pitch.
    - 1 if an obstacle stopped the creature's last move, and otherwise 0.

    The reward is the sum of four terms, and `info` holds each of them. A full step is the distance
    that the creature covers in 0.1 s at top speed.

    - `reward_catch`: 1 for each catch.
    - `reward_approach`: 0.05 per full step towards the nearest prey that was visible.
    - `reward_move`: 0.01 per full step forward, or -0.01 per full step backward.
    - `reward_blocked`: -0.02 if an obstacle stopped the creature.

    Args:
        scene: The name of a shipped scene, the path of a scene file, or a scene as a dict.
        render_mode: "human" shows a window and runs in real time, "rgb_array" makes `render`
            return a frame, and None renders nothing.
        slots: The maximum number of visible prey in an observation. It must be at least 1.
        rays: The number of rays across the field of view that measure the distance to obstacles.
            0 leaves the rays out.
        reward: A function `reward(simulation, info)` whose result replaces each step's reward.
            None keeps the built-in reward.

    Attributes:
        metadata: Gymnasium's description of the render modes and the frame rate.
    """

    def _make_observation_builder(self, slots: int, rays: int) -> VectorObservationBuilder:
        joint_count = len(self.simulation.creatures[0].joint_angles)
        return VectorObservationBuilder(slots, rays, joint_count, is_3d=self._action_size == 3)

    def _simulate_and_get_reward_terms(self) -> dict[str, float]:
        creature = self.simulation.creatures[0]
        start_pose = creature.pose
        start_view = creature.view
        reward_terms = super()._simulate_and_get_reward_terms()
        full_step = creature.handling.speed / ACTIONS_PER_SECOND + 1e-9
        displacement = vectors.minus(creature.pose.position, start_pose.position)
        displacement_in_steps = vectors.scaled(displacement, 1 / full_step)
        approach_in_steps = 0.0
        if start_view.seen:
            nearest_prey = start_view[start_view.seen[0]]
            toward_prey = vectors.unit(vectors.minus(nearest_prey.position, start_pose.position))
            approach_in_steps = vectors.dot(displacement_in_steps, toward_prey)
        return reward_terms | {
            "reward_approach": _APPROACH_PREY_REWARD * approach_in_steps,
            "reward_move": _FORWARD_MOTION_REWARD
            * vectors.dot(displacement_in_steps, start_pose.forward),
            "reward_blocked": _BLOCKED_BY_OBSTACLE_REWARD * float(creature.blocked),
        }
