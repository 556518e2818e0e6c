"""Simple ways to play Hunt-v1, shared by its tests and its benchmark."""

import math

import gymnasium
import numpy as np

HUNT = "sightbullet.rl:sightbullet/Hunt-v1"
TARGETS, RAYS = 4 * 3, 15  # the lengths of the observation's first two parts


def scripted(observation):
    """Turn toward the nearest prey, or else away from the nearer wall."""
    seen, _, bearing = observation[:3]
    rays = observation[TARGETS : TARGETS + RAYS]
    if seen:
        return np.array([1, np.clip(4 * bearing, -1, 1)])
    is_near_wall = rays[5:10].min() < 0.35
    return np.array([1, np.sign(rays[8:].sum() - rays[:7].sum() + 1e-6) * is_near_wall])


def stuck_share(steps):
    """At full throttle with random turns: the steps on which the head goes under half as far."""
    random, stuck = np.random.default_rng(0), 0
    with gymnasium.make(HUNT) as env:
        env.reset(seed=0)
        for _ in range(steps):
            creature = env.unwrapped.simulation.creatures[0]
            start = creature.pose.position
            is_over = env.step((1, random.uniform(-1, 1)))[3]
            stuck += math.dist(start, creature.pose.position) < creature.handling.speed * 0.05
            if is_over:
                env.reset()
    return stuck / steps
