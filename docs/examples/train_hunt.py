"""Train a snake to hunt by sight, with Stable-Baselines3's PPO. It takes about five minutes.

pip install stable-baselines3
python docs/examples/train_hunt.py --record hunt.gif
"""

import argparse

import gymnasium
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from tqdm import tqdm

HUNT = "sightbullet.rl:sightbullet/Hunt-v1"
UNSEEN_SEEDS = range(1000, 1010)
ROUND = 10_000  # steps between evaluations


def catches_a_minute(policy, seeds=UNSEEN_SEEDS):
    with gymnasium.make(HUNT, max_episode_steps=600) as env:
        catches = []
        for seed in seeds:
            (observation, info), is_over = env.reset(seed=seed), False
            while not is_over:
                observation, _, _, is_over, info = env.step(policy(observation))
            catches.append(info["catches"])
    return float(np.mean(catches))


def train(seed, steps):
    """The policy, and its learning curve as (steps, catches a minute)."""
    torch.set_num_threads(1)
    envs = make_vec_env(lambda: gymnasium.make(HUNT), n_envs=4, seed=seed)
    envs = VecNormalize(envs, norm_obs=False, gamma=0.95)  # only the reward needs scaling
    options = {"n_steps": 250, "batch_size": 125, "gamma": 0.95, "learning_rate": 1e-3}
    model = PPO("MlpPolicy", envs, **options, policy_kwargs={"log_std_init": -0.5}, seed=seed)

    def policy(observation):
        return model.predict(observation, deterministic=True)[0]

    curve, progress = [], tqdm(range(0, steps, ROUND), "training", unit_scale=ROUND, unit="step")
    for _ in progress:
        model.learn(ROUND, reset_num_timesteps=False)
        curve.append((model.num_timesteps, catches_a_minute(policy)))
        progress.set_postfix_str(f"{curve[-1][1]:.1f} catches a minute")
    envs.close()
    return policy, curve


def plot(path, curves, levels):
    page = Figure((7, 4), layout="constrained")
    axes = page.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve), "o-", markersize=3, label=name)
    for (name, level), style in zip(levels.items(), ("--", ":", "-.")):
        axes.axhline(level, color="grey", linestyle=style, label=name)
    axes.set(xlabel="training steps", ylabel="catches a minute, on unseen seeds", title="Hunt-v1")
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    page.savefig(path, dpi=110)


def record(policy, path):
    with gymnasium.make(HUNT, render_mode="rgb_array") as env:
        (observation, _), frames = env.reset(seed=UNSEEN_SEEDS[0]), []
        for _ in tqdm(range(150), "recording"):
            observation, *_ = env.step(policy(observation))
            frames.append(Image.fromarray(env.render()))
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=100, loop=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a snake to hunt by sight.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--curve", default="learning_curve.png", metavar="FILE")
    parser.add_argument("--record", metavar="FILE", help="a .gif of the trained snake")
    given = parser.parse_args()
    trained, learning_curve = train(given.seed, given.steps)
    plot(given.curve, {"PPO": learning_curve}, {})
    print(f"{learning_curve[-1][1]:.1f} catches a minute; the curve is in {given.curve}")
    if given.record:
        record(trained, given.record)
