"""Train a snake to hunt by sight, with Stable-Baselines3's PPO. Training takes about 10 minutes.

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
EVALUATION_SEEDS = range(1000, 1010)  # not used in training
EVALUATION_INTERVAL = 10_000  # training steps between evaluations


def catches_a_minute(policy, seeds=EVALUATION_SEEDS):
    """Run a one-minute episode on each seed, and return the policy's mean number of catches."""
    with gymnasium.make(HUNT, max_episode_steps=600) as env:
        catches = []
        for seed in seeds:
            observation, info = env.reset(seed=seed)
            is_over = False
            while not is_over:
                observation, _, _, is_over, info = env.step(policy(observation))
            catches.append(info["catches"])
    return float(np.mean(catches))


def train(seed, steps):
    """Train PPO, and return the policy and its learning curve as (steps, catches a minute)."""
    torch.set_num_threads(1)
    envs = make_vec_env(lambda: gymnasium.make(HUNT), n_envs=4, seed=seed)
    envs = VecNormalize(envs, norm_obs=False, gamma=0.95)  # only the reward needs scaling
    options = {"n_steps": 250, "batch_size": 125, "gamma": 0.95, "learning_rate": 1e-3}
    model = PPO("MlpPolicy", envs, **options, policy_kwargs={"log_std_init": -0.5}, seed=seed)

    def policy(observation):
        return model.predict(observation, deterministic=True)[0]

    curve = []
    progress = tqdm(
        range(0, steps, EVALUATION_INTERVAL),
        "training",
        unit_scale=EVALUATION_INTERVAL,
        unit="step",
    )
    for _ in progress:
        model.learn(EVALUATION_INTERVAL, reset_num_timesteps=False)
        curve.append((model.num_timesteps, catches_a_minute(policy)))
        progress.set_postfix_str(f"{curve[-1][1]:.1f} catches a minute")
    envs.close()
    return policy, curve


def plot(path, curves, baselines):
    """Plot named learning curves, with a horizontal line for each named baseline score."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve), "o-", markersize=3, label=name)
    for (name, score), style in zip(baselines.items(), ("--", ":", "-.")):
        axes.axhline(score, color="grey", linestyle=style, label=name)
    axes.set(xlabel="training steps", ylabel="catches a minute, on unseen seeds", title="Hunt-v1")
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=110)


def record(policy, path):
    """Save 15 seconds of the policy's play as an animated GIF."""
    with gymnasium.make(HUNT, render_mode="rgb_array") as env:
        observation, _ = env.reset(seed=EVALUATION_SEEDS[0])
        frames = []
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
    arguments = parser.parse_args()
    trained_policy, learning_curve = train(arguments.seed, arguments.steps)
    plot(arguments.curve, {"PPO": learning_curve}, {})
    print(f"{learning_curve[-1][1]:.1f} catches a minute; the curve is in {arguments.curve}")
    if arguments.record:
        record(trained_policy, arguments.record)
