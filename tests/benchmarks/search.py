"""Searching, hiding and mapping: python -m tests.benchmarks.search [BARN_FILE] [--older]

`--older` runs only the rows that an older checkout can, from this one's `tests` folder.
"""

import argparse
import os
import runpy
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from unittest import mock

import numpy as np
import pybullet as p

import sightbullet as sb
from tests.benchmarks.timing import finish, misses, race
from tests.helpers import houses, rooms

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "map_a_flat.py"
ROBOTS = {"turning on the spot": houses.WALKER, "a car": sb.Handling(1, 0.25, 0.5)}
FIRST_SEED = 1000  # those below it were used in tuning


def row(case, result, is_met=True):
    print(f"\n| {case} | {result} |", flush=True)
    misses.extend([] if is_met else [case])


def in_houses(pool):
    for name, handling in ROBOTS.items():

        def trials(course, count, handling=handling):
            seeds = range(FIRST_SEED, FIRST_SEED + count)
            return np.array(pool.map(partial(course, handling=handling), seeds))

        times = trials(houses.seconds_to_see, 30)
        median, most = np.median(times), times.max()
        row(
            f"Seeing 95% of a house, {name}",
            f"{median:.0f} s, at most {most:.0f} s",
            most <= 2 * median,
        )
        found = (trials(houses.seconds_to_find_again, 100) <= 20).mean()
        row(f"Finding a target again within 20 s, {name}", f"{found:.0%}", found >= 0.9)
        hidden = trials(houses.hides, 100)[:, 0].mean()
        row(f"Hidden after 10 s, {name}", f"{hidden:.0%}", hidden >= 0.9)


def mapped_flat(seed):
    """The share of the free floor that is known, and the Husky's least gap to a wall."""
    gaps, step = [1.0], p.stepSimulation

    def watched_step():
        step()
        husky = p.getNumBodies() - 1
        gaps.extend(s[8] for wall in range(1, husky) for s in p.getClosestPoints(husky, wall, 0.3))

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(p, "stepSimulation", watched_step),
        mock.patch.object(sys, "argv", ["", seed]),
        mock.patch.object(sys, "path", [str(EXAMPLE.parent), *sys.path]),
    ):
        os.chdir(folder)
        names = runpy.run_path(str(EXAMPLE))
    space = names["space"]
    truth = sb.FreeSpace(names["world"], [*range(1, names["husky"])], space.bounds)
    y, x = (np.indices(space.known.shape) + 0.5) * space.cell
    x, y = x + space.bounds[0], y + space.bounds[1]
    is_floor = (truth.clearance(np.dstack([x, y])) > 0) & (np.abs(x) < 8) & (np.abs(y) < 6)
    p.disconnect()
    return space.known[is_floor].mean(), min(gaps)


def without_a_map(pool, barn):
    if barn:
        from tests.benchmarks.navigation import barn_worlds

        runs = pool.map(houses.through_posts_blind, barn_worlds(barn))
        arrived, gap = np.mean([run.status == "arrived" for run in runs]), min(r.gap for r in runs)
        median = np.median([run.seconds for run in runs])
        result = f"{arrived:.1%} arrive, in a median of {median:.1f} s; least gap {gap:.3f} m"
        row("BARN with no map", result, arrived >= 0.95 and gap > 0 and median <= 22)
    shares, gaps = np.array(pool.map(mapped_flat, range(FIRST_SEED, FIRST_SEED + 20))).T
    good = int(((shares >= 0.95) & (gaps > 0)).sum())
    result = f"{good} of 20; at least {shares.min():.1%} mapped; least gap {gaps.min():.2f} m"
    row("The Husky in a flat", result, good >= 19)


def mapped_room(noise, lidar, seed):
    mapped = rooms.survey(seed, noise, lidar)
    with tempfile.TemporaryDirectory() as folder:
        run = rooms.drive_on_the_saved_map(mapped, Path(folder), seed)
    return mapped.solid_faces, mapped.solid_floor, run.is_clean, run.gap


def furnished_rooms(pool):
    for lidar in rooms.LIDARS:
        for noise in (0, 0.02, 0.05):
            seeds = range(FIRST_SEED, FIRST_SEED + 20)
            faces, floor, clean, gaps = np.array(
                pool.map(partial(mapped_room, noise, lidar), seeds)
            ).T
            result = (
                f"{faces.mean():.1%} | {floor.mean():.3%} | {clean.sum():.0f}, {gaps.min():.2f} m"
            )
            is_met = faces.mean() >= 0.99 and floor.mean() < 0.001 and clean.all()
            row(f"A furnished room, {lidar}, noise of {noise} m", result, is_met)


def scaling():
    def searcher(columns, rows):
        home = houses.house(FIRST_SEED, columns, rows)
        world = worlds.enter_context(home.built())
        space = sb.FreeSpace(world, "walls", home.bounds)
        sight = sb.Sight(world, houses.EYESIGHT, [])
        views = [sight.scan(sb.Pose.from_yaw((1, 1, houses.HEIGHT), t / 3)) for t in range(100)]

        def search():
            hunter = sb.Hunter(space, houses.WALKER)
            return [hunter.update(view.eye, view, tick / 10) for tick, view in enumerate(views)]

        return search

    with ExitStack() as worlds:
        ratio = race(searcher(10, 6), searcher(3, 2), 5)[2]
    row("A hunter's cost in ten times the area", f"{ratio:.1f} times", ratio <= 10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("barn", nargs="?", type=Path)
    parser.add_argument("--older", action="store_true")
    options = parser.parse_args()
    with Pool() as pool:
        in_houses(pool)
        if not options.older:
            without_a_map(pool, options.barn)
            furnished_rooms(pool)
    if not options.older:
        scaling()
    finish()


if __name__ == "__main__":
    main()
