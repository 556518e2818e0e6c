"""The factory function for the hide-and-seek environment.

PettingZoo is imported only when the function is called, so the rest of `rl` works without it.
"""

from typing import TYPE_CHECKING

from sightbullet.errors import missing_extra
from sightbullet.rl.game import RewardFunction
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
    reward: RewardFunction | None = None,
) -> "ParallelEnv":
    """Create a multi-agent hide-and-seek environment with PettingZoo's parallel API.

    The scene's creatures are the agents `seeker_0`, `seeker_1` and so on. A seeker's reward is 1
    while it sees a hider, and -1 otherwise. The scene's prey are the agents `hider_0`, `hider_1`
    and so on. A hider's reward is -1 while any seeker sees it, and 1 otherwise. Nobody is caught.
    Each agent's info dict holds its name under `agent`, and whether it is `winning`.

    Actions and observations are those of `HuntEnv`, except that a hider's targets are the seekers'
    heads, and a hider observes neither `joint_angles` nor `blocked`. The environment's `state()`
    gives each agent's position, scaled to the arena, and its forward direction. The `simulation`
    property, copying and pickling work as for `HuntEnv`.

    Args:
        scene: The name of a shipped scene, the path of a scene file, or a scene as a dict. The
            scene must have prey.
        render_mode: "human" shows a window and runs in real time, "rgb_array" makes `render`
            return a frame, and None renders nothing.
        slots: The maximum number of visible targets in an observation. It must be at least 1.
        rays: The number of rays across the field of view that measure the distance to obstacles.
            0 leaves the rays out.
        max_cycles: The length of an episode, in steps of 0.1 s.
        flat: Whether all agents share one action space and one observation space. An observation
            is then the vector of `FlatHuntEnv`, followed by 1 for a seeker or 0 for a hider.
        reward: A function `reward(simulation, info)` whose result replaces an agent's reward. It is
            called for each agent with that agent's info dict. None keeps the built-in reward.
    """
    try:
        from sightbullet.rl.hide_and_seek import HideAndSeek
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_extra("rl", error)) from None
    return HideAndSeek(scene, render_mode, slots, rays, max_cycles, flat, reward)
