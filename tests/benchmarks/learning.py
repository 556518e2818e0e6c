"""The environments with the tools that people train with: python -m tests.benchmarks.learning"""

import argparse
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import panda_gym  # noqa: F401  (registers its environments)
import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sightbullet.rl import parallel_env
from tests.benchmarks.timing import HEADER, finish, misses, race, report
from tests.helpers.policies import HUNT, TARGETS, scripted, stuck_share

EXAMPLE = runpy.run_path(Path(__file__).parents[2] / "docs" / "examples" / "train_hunt.py")


def tools():
    envs = make_vec_env(lambda: gymnasium.make(HUNT), 2)
    PPO("MlpPolicy", VecFrameStack(VecNormalize(envs), 3), n_steps=256).learn(512)
    teams = supersuit.pettingzoo_env_to_vec_env_v1(parallel_env(flat=True, max_cycles=50))
    teams = supersuit.concat_vec_envs_v1(teams, 2, base_class="stable_baselines3")
    model = PPO("MlpPolicy", teams, n_steps=64).learn(1280)
    return f"VecNormalize, VecFrameStack and SuperSuit ran; {model.num_timesteps} team steps."


def step_rate():
    def stepper(name):
        env = gymnasium.make(name)
        env.reset(seed=0), env.action_space.seed(0)

        def run():
            for _ in range(200):
                action = env.action_space.sample()
                action[0] = 1  # at full throttle, which is the dearest
                if any(env.step(action)[2:4]):
                    env.reset()

        return run

    result = race(stepper("PandaReach-v3"), stepper(HUNT), 30)
    report("Hunt-v1 against PandaReach, resets included", result, 1, per=200)


def learning(path):
    rate, random = EXAMPLE["catches_a_minute"], np.random.default_rng(0)
    levels = {"scripted": rate(scripted), "random": rate(lambda _: random.uniform(-1, 1, 2))}
    curves, notes = {}, [f"Catches a minute: {levels}."]
    for seed in range(3):
        policy, curves[f"PPO, seed {seed}"] = EXAMPLE["train"](seed, 100_000)
        seeing = rate(policy, range(2000, 2020))
        blind = rate(lambda seen: policy(np.r_[[0] * TARGETS, seen[TARGETS:]]), range(2000, 2020))  # noqa: B023
        notes.append(f"Seed {seed}: {seeing:.1f}, and {blind:.1f} with its target readings zeroed.")
        if seeing < 8 or blind > seeing / 2:
            misses.append(f"training seed {seed}")
    EXAMPLE["plot"](path, curves, levels)
    return notes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curve", metavar="FILE", help="also train three seeds, and plot them")
    curve = parser.parse_args().curve
    print(HEADER)
    step_rate()
    stuck = stuck_share(6000)
    if stuck > 0.2:
        misses.append("stuck")
    finish(f"Stuck on {stuck:.1%} of steps.", tools(), *(learning(curve) if curve else ()))


if __name__ == "__main__":
    main()
