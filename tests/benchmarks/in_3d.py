"""Riding on ground, and reaching among obstacles: python -m tests.benchmarks.in_3d"""

import time
from functools import partial
from multiprocessing import Pool

import numpy as np

from tests.benchmarks.search import FIRST_SEED, row
from tests.benchmarks.timing import finish
from tests.helpers import grounds, holes

SEEDS = range(FIRST_SEED, FIRST_SEED + 20)


def crossing(make, seed):
    return grounds.cross(make, seed)[:4]


def main(seeds=SEEDS):
    with Pool() as pool:
        for make in (grounds.hills, grounds.ramp, grounds.stairs):
            done, depth, near, overbend = np.array(pool.map(partial(crossing, make), seeds)).T
            result = f"{done.sum():.0f} of {len(done)}; {depth.max() * 1000:.1f} mm deep; "
            is_met = done.all() and depth.max() <= 0.005 and overbend.max() < 1e-9
            is_met &= make is not grounds.hills or near.mean() >= 0.95
            row(make.__name__, f"{result}{near.mean():.1%} within 3 cm", is_met)
        for course in (grounds.snake_to_a_platform, grounds.husky_to_a_platform):
            done, fell = np.array(pool.map(course, seeds)).sum(0)
            row(course.__name__, f"{done} of {len(seeds)}; {fell} fell", done >= 19 and not fell)
        start = time.perf_counter()
        reached, gaps, known = np.vstack(pool.map(partial(holes.through_a_hole, count=10), seeds)).T
        result = f"{reached.mean():.1%}; least gap {gaps.min() * 1000:.0f} mm; "
        result += f"{reached[known > 0.02].mean():.1%} of those with 2 cm to spare; "
        result += f"{time.perf_counter() - start:.0f} s for {len(gaps)}"
        row("Through a hole", result, reached.mean() >= 0.9 and gaps.min() > 0)
        start = time.perf_counter()
        share = np.mean(pool.map(partial(holes.in_the_open, count=100), seeds))
        result = f"{share:.2%}; {time.perf_counter() - start:.0f} s for {100 * len(seeds)}"
        row("In the open", result, share >= 0.99)
    finish()


if __name__ == "__main__":
    main()
