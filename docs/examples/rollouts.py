"""Run seeded episodes of Hunt, serially or in parallel with Ray, and print each one's catches."""

import argparse
import os
import site
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np

RAYS = 15
BEARINGS = np.radians(np.linspace(-50, 50, RAYS))  # the approximate bearing of each observed ray
ESCAPE_ACTIONS = 14  # the length of the manoeuvre that frees the snake from a wall
ESCAPE_TURN_ACTIONS = 7  # how many of those actions, at the end, drive forward and turn
ENOUGH_CLEARANCE = 2.5  # metres; a ray scores no better for being clear beyond this distance
BEARING_PENALTY = 0.5  # metres of clearance that one radian away from the goal bearing costs
STEERING_GAIN = 2.5  # turn command per radian of the chosen ray's bearing


class ScriptedPolicy:
    """Steers along an unobstructed ray toward the nearest visible prey, and backs off walls."""

    def __init__(self):
        self.escape_actions_left = 0
        self.escape_turn = 1  # 1 turns left, and -1 turns right

    def __call__(self, observation):
        """Return the action (throttle, turn) for an observation of Hunt-v0."""
        # A ray's clearance is the shortest distance along that ray and its two neighbours.
        padded = np.pad(observation["sight_rays"][:, 0], 1, mode="edge")
        clearances = np.minimum(padded[1:-1], np.minimum(padded[:-2], padded[2:]))

        if observation["blocked"][0] and not self.escape_actions_left:
            self.escape_actions_left = ESCAPE_ACTIONS
            self.escape_turn = 1 if clearances[-1] > clearances[0] else -1
        if self.escape_actions_left:  # reverse first, and then turn toward the more open side
            self.escape_actions_left -= 1
            if self.escape_actions_left >= ESCAPE_TURN_ACTIONS:
                return -1, 0
            return 1, self.escape_turn

        goal_bearing = 0
        enough_clearance = ENOUGH_CLEARANCE
        if observation["sight_mask"][0]:  # a prey is visible
            ahead, left = observation["sight_targets"][0, :2]
            goal_bearing = np.arctan2(left, ahead)
            enough_clearance = min(enough_clearance, np.hypot(ahead, left))
        penalties = BEARING_PENALTY * np.abs(BEARINGS - goal_bearing)
        best_ray = (np.minimum(clearances, enough_clearance) - penalties).argmax()
        return 1, np.clip(STEERING_GAIN * BEARINGS[best_ray], -1, 1)


def rollout(seed, scripted=True, actions=600):
    """Run one episode with the scripted policy or random actions, and return the catch count."""
    with gymnasium.make("sightbullet.rl:sightbullet/Hunt-v0", rays=RAYS) as env:
        observation, info = env.reset(seed=seed)
        env.action_space.seed(seed)
        policy = ScriptedPolicy() if scripted else lambda _: env.action_space.sample()
        for _ in range(actions):
            observation, *_, info = env.step(np.float32(policy(observation)))
        return info["catches"]


@contextmanager
def ray_at(address):
    """Connect to the Ray cluster at `address`, and yield the `ray` module.

    The address "local" starts a new Ray instance that uses only this machine's loopback interface.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with TemporaryDirectory() as home:
        options = {}
        if address == "local":
            options = {"include_dashboard": False, "object_store_memory": 100 * 2**20}
            # Despite its name, this setting also keeps Ray on the loopback interface on Linux.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
            # Without this file, Ray queries cloud metadata servers even when usage stats are off.
            Path(home, "ray_bootstrap_config.yaml").write_text("{}")
            os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=home)
        import ray  # imported late, because Ray reads the environment variables above on import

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
