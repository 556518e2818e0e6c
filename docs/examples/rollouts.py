"""Seeded episodes of Hunt, in this process or spread over Ray. Prints each seed's catches."""

import argparse
import os
import site
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

RAYS = 15
BEARINGS = np.radians(np.linspace(-50, 50, RAYS))  # about those of the arena's fan


class Scripted:
    """Head for the nearest prey in view along an open ray, and back away from a wall."""

    def __init__(self):
        self.backing, self.side = 0, 1

    def __call__(self, observation):
        room = observation["sight_rays"][:, 0]
        room = np.minimum(room, np.minimum(np.r_[room[0], room[:-1]], np.r_[room[1:], room[-1]]))
        if observation["blocked"][0] and not self.backing:
            self.backing, self.side = 14, 1 if room[-1] > room[0] else -1
        if self.backing:  # in reverse, then turning away
            self.backing -= 1
            return (-1, 0) if self.backing > 6 else (1, self.side)
        wanted, enough = 0, 2.5
        if observation["sight_mask"][0]:
            ahead, left = observation["sight_targets"][0, :2]
            wanted, enough = np.arctan2(left, ahead), min(enough, np.hypot(ahead, left))
        best = (np.minimum(room, enough) - 0.5 * np.abs(BEARINGS - wanted)).argmax()
        return 1, np.clip(2.5 * BEARINGS[best], -1, 1)


def rollout(seed, scripted=True, actions=600):
    with gymnasium.make("sightbullet.rl:sightbullet/Hunt-v0", rays=RAYS) as env:
        observation, info = env.reset(seed=seed)
        env.action_space.seed(seed)
        policy = Scripted() if scripted else lambda _: env.action_space.sample()
        for _ in range(actions):
            observation, *_, info = env.step(np.float32(policy(observation)))
        return info["catches"]


@contextmanager
def ray_at(address):
    """A cluster, or for "local" a new Ray that talks to nothing but this machine's loopback."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with TemporaryDirectory() as home:
        options = {}
        if address == "local":
            options = {"include_dashboard": False, "object_store_memory": 100 * 2**20}
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # loopback, on Linux too
            # Without this file Ray asks cloud metadata servers where it is, reporting or not.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
        import ray  # it reads those variables on import

        with ray.init(address, log_to_driver=False, **options):
            yield ray


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="'local' or a Ray cluster's HOST:PORT; none is serial")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--actions", type=int, default=600, help="of 0.1 s, in each episode")
    parser.add_argument("--random", action="store_true", help="act at random")
    options = parser.parse_args()
    jobs = [(seed, not options.random, options.actions) for seed in range(options.seeds)]
    if options.address:
        with ray_at(options.address) as ray:
            task = ray.remote(rollout)
            catches = ray.get([task.remote(*job) for job in jobs])
    else:
        catches = [rollout(*job) for job in jobs]
    print("catches:", catches)


if __name__ == "__main__":
    main()
