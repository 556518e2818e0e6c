"""`sightbullet/Hunt-v0` and `sightbullet/Hunt-v1`."""

from typing import Any

import gymnasium
from gymnasium import spaces

from sightbullet.geometry import vectors
from sightbullet.rl.game import (
    ACTIONS_PER_SECOND,
    METADATA,
    Game,
    Info,
    Reward,
    as_command,
    check_options,
)
from sightbullet.rl.observers import DictObserver, FlatObserver
from sightbullet.scene.loading import SceneSource
from sightbullet.simulation.simulation import Simulation


class HuntEnv(gymnasium.Env[Any, Any]):
    """`Hunt-v0`: steer a scene's first creature, ten times a second, for a reward of 1 a catch.

    An action is a `Command`'s (throttle, turn), and climb for a swimmer. An observation has the
    keys of `SightObservation`, with the layers prey, creatures and obstacles; `joint_angles`
    (links, 2), each yaw and pitch in radians; and `blocked` (1,), if an obstacle stopped it.

    `scene` is as for `Simulation.open`. `reward(simulation, info)` replaces the reward. A copy or
    a pickle is a new environment with the same arguments and a world of its own: reset it.
    """

    metadata = METADATA

    def __init__(
        self,
        scene: SceneSource = "arena",
        render_mode: str | None = None,
        slots: int = 4,
        rays: int = 15,
        reward: Reward | None = None,
    ) -> None:
        self._game, self.render_mode = Game(scene, render_mode, reward), render_mode
        self._arguments = self._game.scene, render_mode, slots, rays, reward
        creature = self.simulation.creatures[0]
        self._action_size = self._game.action_size(creature)
        self._observer = self._new_observer(slots, rays)
        self.action_space = spaces.Box(-1, 1, (self._action_size,))
        self.observation_space = self._observer.space(creature)

    def _new_observer(self, slots: int, rays: int) -> DictObserver | FlatObserver:
        return DictObserver(slots, rays)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments, {"spec": self.spec}

    @property
    def simulation(self) -> Simulation:
        """The running scene, whose first creature is the agent."""
        return self._game.sim

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Rebuild the scene, with the prey in new places. It has no `options`."""
        check_options(options)
        super().reset(seed=seed)
        self._game.reset(self.np_random)
        return self._observer.observe(self.simulation.creatures[0]), {"catches": 0}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """Hold an action for 0.1 s. An episode ends only by its time limit."""
        creature = self.simulation.creatures[0]
        creature.command = as_command(action, self._action_size)
        parts = self._advance()
        info = {"catches": creature.catches, **parts}
        return (
            self._observer.observe(creature),
            self._game.reward(sum(parts.values()), info),
            False,
            False,
            info,
        )

    def _advance(self) -> dict[str, float]:
        """Takes the step, and returns the parts of its reward."""
        creature = self.simulation.creatures[0]
        before = creature.catches
        self._game.advance()
        return {"reward_catch": float(creature.catches - before)}

    def render(self) -> Any:
        """For "rgb_array", a frame (480, 720, 3) with the sight drawn in."""
        return self._game.render()

    def close(self) -> None:
        """Close the world. Safe to repeat."""
        self._game.close()


class FlatHuntEnv(HuntEnv):
    """`Hunt-v1`: `HuntEnv` with one scaled float32 vector to observe, and a dense reward.

    The vector holds, for each of `slots` seen prey, nearest first, its fraction, distance and
    bearing; then `rays` distances; each joint's yaw; and whether it is blocked. A swimmer also
    gets each elevation and pitch. Distances are shares of the range, and angles of their limits.

    The reward is the sum of four parts, each of which is in `info`. A full step is what it covers
    in 0.1 s at top speed.

    - `reward_catch`: 1 for each catch.
    - `reward_approach`: 0.05 for each full step toward the nearest prey that it saw.
    - `reward_move`: 0.01 for each full step forward, and as much less for one back.
    - `reward_blocked`: -0.02 if an obstacle stopped it.
    """

    def _new_observer(self, slots: int, rays: int) -> FlatObserver:
        links = len(self.simulation.creatures[0].joint_angles)
        return FlatObserver(slots, rays, links, in_3d=self._action_size == 3)

    def _advance(self) -> dict[str, float]:
        creature = self.simulation.creatures[0]
        start, view = creature.pose, creature.view
        parts = super()._advance()
        full_step = creature.handling.speed / ACTIONS_PER_SECOND + 1e-9
        moved = vectors.scaled(vectors.minus(creature.pose.position, start.position), 1 / full_step)
        approach = 0.0
        for target in view.seen[:1]:
            approach = vectors.dot(
                moved, vectors.unit(vectors.minus(view[target].position, start.position))
            )
        return parts | {
            "reward_approach": 0.05 * approach,
            "reward_move": 0.01 * vectors.dot(moved, start.forward),
            "reward_blocked": -0.02 * creature.blocked,
        }
