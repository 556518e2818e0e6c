"""The two hunting examples on 20 seeds, and `reach`: python -m tests.benchmarks.hunts"""

import runpy
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pybullet as p

from tests.benchmarks.timing import finish, misses
from tests.chain.ik.test_reach import reached

FOLDER = Path(__file__).parents[2] / "docs" / "examples"
EXAMPLES = {"snake_in_a_flat": -0.005, "husky_hunter": 0.001}  # the least gap to a wall allowed


def run(name, seed):
    """Its simulated seconds, its least gap to any wall, and whether it found its target."""
    gaps, step, is_snake = [1.0], p.stepSimulation, name.startswith("snake")

    def watched_step():
        step()
        hunter = p.getNumBodies() - 1  # both add it last, after the walls and the target
        for wall in range(1, hunter - 1):
            gaps.extend(spot[8] for spot in p.getClosestPoints(hunter, wall, 1.0))

    with (
        mock.patch.object(p, "stepSimulation", watched_step),
        mock.patch.object(sys, "argv", ["", seed]),
        mock.patch.object(sys, "path", [str(FOLDER), *sys.path]),
    ):
        names = runpy.run_path(str(FOLDER / f"{name}.py"))
    p.disconnect()
    seconds = names["snake"].time if is_snake else names["tick"] / 20
    return seconds, min(gaps), seconds < (300 if is_snake else 119)


def main():
    notes = []
    for name, least in EXAMPLES.items():
        seconds, gaps, found = np.array([run(name, seed) for seed in range(20)]).T
        times = f"{seconds.min():.0f} to {seconds.max():.0f} s"
        notes.append(
            f"{name}: found on {found.sum():.0f} of 20, in {times}; gap {gaps.min():.4f} m."
        )
        if not found.all() or gaps.min() < least:
            misses.append(name)
    for links in (4, 8, 12, 20, 30):
        start, share = time.perf_counter(), reached(links, 30, None, 2000)
        ms = (time.perf_counter() - start) / 2
        notes.append(f"reach, {links} links: {share:.2%}, under {ms:.1f} ms each.")
        if share < 0.99:
            misses.append(f"reach with {links} links")
    finish(*notes)


if __name__ == "__main__":
    main()
