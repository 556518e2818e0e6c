"""A sensor on a Panda arm's wrist finds a cube, and a goal marker that has no collider.

The script needs panda-gym.
"""

import gymnasium
import numpy as np

import sightbullet as sb

with gymnasium.make("panda_gym:PandaPush-v3") as env:
    env.reset(seed=1)
    sim = env.unwrapped.sim
    panda, cube, goal = (sim._bodies_idx[name] for name in ("panda", "object", "target"))

    sight = sb.Sight(sb.World(sim.physics_client), sb.Cone(120, 1), [cube, goal], samples=9)
    beside_fingers = (0.06, 0, 0.05)  # the fingers would hide the goal from an eye between them
    wrist = sb.Mount(panda, "panda_hand", beside_fingers, forward=(0, 0, 1), self_occlusion=True)
    for _ in range(5):
        env.step(np.array([0, 0, 1]))  # raise the hand

    view = sight.scan(wrist)
    print(view)
    print("cube:", view[cube].reason, "goal:", view[goal].reason)
