"""Sight for Gymnasium and PettingZoo. Importing this registers `sightbullet/Hunt-v0`."""

from sightbullet.errors import missing_extra

try:
    import gymnasium

    from sightbullet.rl.hide_and_seek import parallel_env
    from sightbullet.rl.hunt import HuntEnv
    from sightbullet.rl.wrapper import SightObservation
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("rl", error)) from None

__all__ = ["HuntEnv", "SightObservation", "parallel_env"]

gymnasium.register("sightbullet/Hunt-v0", "sightbullet.rl:HuntEnv", max_episode_steps=600)
