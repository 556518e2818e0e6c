"""Solid bodies, legs, long arms and large terrain: python -m tests.benchmarks.animals"""

import time
from functools import partial
from multiprocessing import Pool

import numpy as np

import sightbullet as sb
from tests.benchmarks.search import FIRST_SEED, row
from tests.benchmarks.timing import finish, race
from tests.helpers import contract, grounds, long_snakes, walking
from tests.helpers.shapes import box

SEEDS = range(FIRST_SEED, FIRST_SEED + 20)


def flat(client, rng):
    return [grounds.floor(client)]


def snakes(pool):
    outcomes, depths, _ = zip(*pool.map(partial(long_snakes.hunt, seconds=60), SEEDS))
    in_walls, travels, catches, *_ = zip(*outcomes)
    result = (
        f"{max(*depths, 0) * 1000:.1f} mm in itself, {max(in_walls) * 1000:.1f} mm in a wall; "
        f"{min(travels):.2f} m in 5 s; {min(catches)} to {max(catches)} catches"
    )
    is_met = max(*depths, *in_walls) <= contract.MOST_PENETRATION
    row("Long snakes", result, is_met and min(travels) >= contract.STUCK_METRES and min(catches))


def lizards(pool):
    for make in (flat, grounds.hills, grounds.stairs):
        walks, crossed = zip(*pool.map(partial(walking.cross, make), SEEDS))
        slide = max(walk.slide for walk in walks)
        sunk = -min(walk.heights.min() for walk in walks)
        down = min(walk.is_down.sum(1).min() for walk in walks)
        result = (
            f"{sum(crossed)} of {len(walks)}; slide {slide * 1000:.2f} mm; sole {sunk * 1000:.1f} "
            f"mm and any link {max(walk.depth for walk in walks) * 1000:.1f} mm deep; {down} down"
        )
        is_met = all(crossed) and slide < 0.001 and sunk <= 0.005 and down >= 2
        row(f"A lizard, {make.__name__}", result, is_met)


def long_arm():
    with sb.World.connect() as world:
        wall = box(world.client_id, (-0.9, 0, 0), (0.05, 2, 2))
        space = sb.FreeSpace(world, [wall], (-2, -1, -1, 0.5, 1, 1), level=False)

        def reach(links):
            return sb.Chain(links, 1.68 / links, radius=0.03).reach((-1.4, 0.2, 0.1), space=space)

        long, short, ratio = race(partial(reach, 140), partial(reach, 14), 2)
    row("A blocked goal, 140 links and 14", f"{long:.1f} s, {short:.1f} s: {ratio:.1f}", ratio < 12)


def on_terrain(side, radius=0.16):
    terrain = {"shape": "terrain", "size": [side, side, 1], "seed": 1}
    scene = {"format": 1, "arena": {"size": [side, side]}, "obstacles": [terrain]}
    animals = {"creatures": [{"chain": {"radius": radius}}], "prey": [{"count": 3}]}
    return sb.Simulation.open(scene | animals)


def terrain():
    with on_terrain(20, 0.02) as thin, on_terrain(20) as usual:
        *_, ratio = race(partial(thin.step, 60), partial(usual.step, 60), 20)
    row("A snake of radius 0.02 m on terrain", f"{ratio:.1f} times as slow", ratio <= 3)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        with on_terrain(60):
            seconds.append(time.perf_counter() - start)
    row("Opening a 60 m arena with terrain", f"{np.median(seconds):.1f} s", np.median(seconds) <= 3)


def main():
    with Pool() as pool:
        snakes(pool)
        lizards(pool)
    long_arm()
    terrain()
    finish()


if __name__ == "__main__":
    main()
