"""Reinforcement learning with Gymnasium and PettingZoo. This package needs the `rl` extra.

Importing it registers the environments `sightbullet/Hunt-v0` and `sightbullet/Hunt-v1`.
"""

from sightbullet.errors import missing_extra

try:
    import gymnasium

    from sightbullet.rl.hunt import FlatHuntEnv, HuntEnv
    from sightbullet.rl.parallel import parallel_env
    from sightbullet.rl.wrapper import SightObservation
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("rl", error)) from None

__all__ = ["FlatHuntEnv", "HuntEnv", "SightObservation", "parallel_env"]

gymnasium.register("sightbullet/Hunt-v0", "sightbullet.rl:HuntEnv", max_episode_steps=600)
gymnasium.register("sightbullet/Hunt-v1", "sightbullet.rl:FlatHuntEnv", max_episode_steps=200)
