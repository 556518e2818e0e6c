"""The navigator on generated courses, with its defaults: python -m tests.benchmarks.navigation"""

import argparse
import importlib.util
import math
import os
import statistics
from functools import partial
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from tests.benchmarks import timing
from tests.helpers import courses, crowds, outlines, vehicles

FIRST_SEED = 1000  # the tests and the tuning use lower ones
SCALES = 1, 0.1, 10
CROWDS = range(2, 9)
HORIZONS = 0.5, 1, 2, 5  # seconds; pyrvo is given the best of these for each trial


def barn_worlds(path):
    """Each line is a world's number and its rows of posts, as hexadecimal bit masks."""
    lines = [line.split() for line in path.read_text().splitlines() if not line.startswith("#")]
    return [
        [
            (-4.425 + 0.15 * column, 0.075 + 0.15 * row)
            for row, mask in enumerate(masks)
            for column in range(30)
            if int(mask, 16) >> column & 1
        ]
        for _, *masks in filter(None, lines)
    ]


def seeds(count):
    return [(seed,) for seed in range(FIRST_SEED, FIRST_SEED + count)]


def scaled_cases(barn):
    """Rows of a name, a course, its trials, and the share of them that must be clean."""
    clutter = [(courses.clutter(seed),) for (seed,) in seeds(100)]
    swaps = [(count, seed) for count in CROWDS for seed in (0, *range(FIRST_SEED, FIRST_SEED + 3))]
    if barn:
        yield "BARN", courses.through_posts, [(world,) for world in barn_worlds(barn)], 0.98
    yield "Clutter", courses.through_posts, clutter, 0.98
    yield "Clutter, lag of 0.4 s", partial(courses.through_posts, lag=0.4), clutter[:40], 0.95
    yield "Doors", courses.through_a_door, seeds(200), 1
    yield "A car to a pose", courses.to_a_pose, seeds(200), 1
    yield "A car turns in a lane", courses.round_in_a_lane, seeds(40), 1
    yield "A walker", courses.past_a_walker, seeds(200), 0.98
    yield "2 to 8 swap places", courses.swap_places, swaps, 1


def unscaled_cases():
    drives = {"differential": {}, "car": {"turn_radius": 0.8}, "holonomic": {"holonomic": True}}
    for name, options in drives.items():
        for course in (outlines.round_a_corner, outlines.through_clutter):
            yield (
                f"A long {name} robot, {course.__name__}",
                partial(course, **options),
                seeds(100),
                0.98,
            )
    yield "A sidestep", outlines.sidestep, seeds(40), 1
    yield "Into a bay", outlines.into_a_bay, seeds(40), 1
    widths = 1.5, 2, 2.5, 3, 4, 5
    jams = [(*jam, FIRST_SEED + index) for index, jam in enumerate([*product(CROWDS, widths)] * 3)]
    yield "2 to 8 in a corridor", crowds.through_a_corridor, jams, 1


def outcome(course, trial):
    result = course(*trial)
    run, is_clean = result if isinstance(result, tuple) else (result, result.is_clean)
    return is_clean, run.seconds, run.gap


def report(pool, name, course, trials, share, scales=(None,)):
    counts, may_touch = [], "walker" in name or "Outline" in name  # in the runs that may fail
    for scale in scales:
        sized = partial(course, scale=scale) if scale else course
        cleans, seconds, gaps = zip(*pool.map(partial(outcome, sized), trials))
        counts.append(sum(cleans))
        if sum(cleans) < share * len(trials) or (min(gaps) <= 0 and not may_touch):
            timing.misses.append(f"{name} at {scale or 1} times the size")
        if len(counts) == 1:
            gap = f"{min(gaps):.3f} m" if min(gaps) < math.inf else ""
            figures = f"{statistics.median(seconds):.1f} s | {gap}"
    others = ", ".join(map(str, counts[1:]))
    print(f"| {name} | {counts[0]} of {len(trials)} | {figures} | {others} |", flush=True)


def by_orca(count, seed, horizon):
    """Seconds for pyrvo, whose agents change velocity at once and in any direction."""
    import pyrvo

    crowd = pyrvo.RVOSimulator(courses.DT, 5, 10, horizon, horizon, 0.3, 1)
    starts, rng = courses.on_a_circle(count, seed)[0], np.random.default_rng(seed)
    agents = [crowd.add_agent(tuple(start)) for start in starts]
    for tick in range(1200):
        left = -starts - [crowd.get_agent_position(agent).to_tuple() for agent in agents]
        distances = np.linalg.norm(left, axis=1, keepdims=True)
        if distances.max() < 0.1:
            return tick * courses.DT
        noise = rng.normal(0, 0.05, left.shape)  # without it, they stall in the middle
        for agent, wanted in zip(agents, left / np.maximum(distances, courses.DT) + noise):
            crowd.set_agent_pref_velocity(agent, tuple(wanted))
        crowd.do_step()
    return math.inf


def compare_swaps(pool):
    print(
        "\n| Robots | Ours | pyrvo | Ours, symmetrical | pyrvo, symmetrical |", "|---" * 5, sep="\n"
    )
    for count in CROWDS:
        trials = [(count, 0)] + [(count, seed) for (seed,) in seeds(5)]
        ours = [run.seconds for run in pool.starmap(courses.swap_places, trials)]
        theirs = [min(by_orca(*trial, horizon) for horizon in HORIZONS) for trial in trials]
        times = statistics.median(ours[1:]), statistics.median(theirs[1:]), ours[0], theirs[0]
        cells = (f"{time:.1f} s" if time < math.inf else "never" for time in times)
        print(f"| {count} | {' | '.join(cells)} |")


def silence():
    """The engine prints warnings of its own about the Husky's file."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("barn", nargs="?", type=Path, help="a file of BARN worlds")
    barn = parser.parse_args().barn
    courses.past_a_walker(0)  # compiles, before the workers fork
    courses.round_in_a_lane(0)
    print("| Course | Arrived, untouched | Median | Least gap | At a tenth, and ten times |")
    print("|---" * 5)
    with Pool(initializer=silence) as pool:
        for case in scaled_cases(barn):
            report(pool, *case, SCALES)
        for case in unscaled_cases():
            report(pool, *case)
        for kind in (vehicles.Husky, vehicles.HuskyByItsOutline, vehicles.Racecar, vehicles.R2D2):
            name = f"{kind.__name__}, door of {kind.door} m"
            report(pool, name, partial(vehicles.through_a_door, kind), seeds(20), 0.95)
        if importlib.util.find_spec("pyrvo"):
            report(pool, "Ten ORCA walkers", crowds.across_a_crowd, seeds(200), 0.95)
            compare_swaps(pool)
    timing.finish()


if __name__ == "__main__":
    main()
