"""The way in to hide-and-seek, which alone needs PettingZoo."""

from typing import TYPE_CHECKING

from sightbullet.errors import missing_extra
from sightbullet.rl.game import Reward
from sightbullet.scene.loading import SceneSource

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv


def parallel_env(
    scene: SceneSource = "arena",
    render_mode: str | None = None,
    slots: int = 4,
    rays: int = 15,
    max_cycles: int = 600,
    flat: bool = False,
    reward: Reward | None = None,
) -> "ParallelEnv":
    """Hide-and-seek in any scene, for `max_cycles` actions of 0.1 s. Nobody is caught.

    Creatures are `seeker_0`, ... and get 1 while they see a hider, else -1. Prey are `hider_0`,
    ... and get -1 while a seeker sees them, else 1. `reward(simulation, info)` replaces that; each
    info has the `agent`'s name and whether it is `winning`.

    Actions and observations are `HuntEnv`'s; a hider sees seekers' heads, and has no joints. With
    `flat=True` all agents share one space: `FlatHuntEnv`'s vector, and last 1 for a seeker.
    `state()` gives each agent's position, scaled to the arena, and its forward direction.
    `simulation`, copies and pickles are as for `HuntEnv`.
    """
    try:
        from sightbullet.rl.hide_and_seek import HideAndSeek
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_extra("rl", error)) from None
    return HideAndSeek(scene, render_mode, slots, rays, max_cycles, flat, reward)
