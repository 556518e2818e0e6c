"""Snakes of 30 to 60 links that hunt in rooms barely longer than themselves."""

import math

import numpy as np

from tests.helpers import contract
from tests.helpers.solidity import depth_in_itself


def scene(seed):
    """One room, or two with a door between them. The snake starts along the south wall."""
    rng = np.random.default_rng(seed)
    links = int(rng.integers(30, 61))
    spacing = round(rng.uniform(4.5, 7) / links, 3)
    width, depth = links * spacing + 1, rng.uniform(3, 5)
    obstacles = []
    if seed % 4 > 1:
        wall = depth - rng.uniform(1, 1.5)
        size, position = [0.15, wall, 0.6], [rng.uniform(-0.5, 0.5), (depth - wall) / 2, 0.3]
        obstacles.append({"shape": "box", "size": size, "position": position})
    chain = {
        "links": links,
        "spacing": spacing,
        "radius": rng.uniform(0.1, 0.17),
        "max_bend_deg": rng.uniform(22, 40),
        "motion": ("trail", "retrace")[seed % 2],
    }
    return {
        "format": 1,
        "scans_per_second": 20,
        "arena": {"size": [width, depth]},
        "obstacles": obstacles,
        "prey": [{"count": 3, "radius": 0.15, "speed": 0.8}],
        "creatures": [{"position": [width / 2 - 0.6, 0.5 - depth / 2], "chain": chain}],
    }


def hunt(seed, seconds):
    """Returns the contract's outcome, how deep the snake got in itself, and how often it stuck."""
    made = scene(seed)
    chain = made["creatures"][0]["chain"]
    radii = chain["radius"] * np.append(1, np.linspace(0.85, 0.35, chain["links"]))
    # Links nearer than this along the chain overlap in an ordinary bend.
    nearest = math.ceil(2.5 * chain["radius"] / chain["spacing"]) + 1
    depths, blocked = [], []

    def watch(sim):
        blocked.append(sim.creatures[0].blocked)
        if sim.steps % 3 == 0:
            depths.append(depth_in_itself(sim.creatures[0].positions, radii, nearest))

    return contract.run(made, seed, seconds, watch), max(depths), np.mean(blocked)
