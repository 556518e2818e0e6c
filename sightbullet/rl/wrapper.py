"""Sight for a Gymnasium environment that you already have."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from sightbullet.errors import invalid
from sightbullet.rl.senses import Observation, Senses
from sightbullet.sight.eyes import Eye
from sightbullet.sight.sight import Sight


class SightObservation(gymnasium.ObservationWrapper[Observation, Any, Any], RecordConstructorArgs):
    """Adds what an eye sees to a PyBullet environment's observation.

    `setup(env)` returns a `Sight` and an eye. It is called after every reset, so the host may
    rebuild its world. An observation that is no Dict moves under the key "observation". Added:

    - `sight_targets` (slots, 5): the nearest seen targets, as x, y, z in metres in the eye's
      frame, the fraction in view, and an index into `layers` (-1 for none). Unused rows are zero.
    - `sight_mask` (slots,): 1 for each row in use.
    - `sight_count` (1,): how many targets are seen, which may be more than `slots`.
    - `sight_rays` (rays, 2), if `rays` is above 0: `Sight.fan`'s distances, and layer indices.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        setup: Callable[[gymnasium.Env[Any, Any]], tuple[Sight, Eye]],
        layers: Sequence[str] = (),
        slots: int = 8,
        rays: int = 0,
    ) -> None:
        RecordConstructorArgs.__init__(self, setup=setup, layers=layers, slots=slots, rays=rays)
        super().__init__(env)
        self._setup, self._senses = setup, Senses(layers, slots, rays)
        host = env.observation_space
        self._is_dict = isinstance(host, spaces.Dict)
        theirs = host.spaces if isinstance(host, spaces.Dict) else {"observation": host}
        if clashes := sorted(theirs.keys() & self._senses.spaces().keys()):
            raise invalid("the environment's observation", clashes, "without sight's keys")
        self.observation_space = spaces.Dict({**theirs, **self._senses.spaces()})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset the host, then call `setup` again."""
        observation, info = self.env.reset(seed=seed, options=options)
        made = self._setup(self.env)
        if not (isinstance(made, tuple) and len(made) == 2 and isinstance(made[0], Sight)):
            raise invalid("what setup returns", made, "(a Sight, a Pose or a Mount)")
        self._sight, self._eye = made
        return self.observation(observation), info

    def observation(self, observation: Any) -> Observation:
        """The host's observation, with a fresh scan added."""
        theirs = observation if self._is_dict else {"observation": observation}
        return {**theirs, **self._senses.read(self._sight, self._eye, self._sight.scan(self._eye))}
