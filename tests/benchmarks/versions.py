"""The scenes' speed against another checkout's: python -m tests.benchmarks.versions FOLDER"""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.helpers import contract

SEEDS, SECONDS = 3, 30

# For each line that it reads, it takes a simulated second and prints how long that took.
WORKER = """
import sys, time, sightbullet as sb
opened = sim = None
for line in sys.stdin:
    if line != opened:
        opened, (scene, seed) = line, line.split()
        sim and sim.close()
        sim = sb.Simulation.open(scene, seed=int(seed))
    start = time.process_time()
    for _ in range(60):
        sim.step()
    print(time.process_time() - start, flush=True)
"""


def start(folder):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=folder, text=True, **pipes)


def second(worker, scene, seed):
    print(scene, seed, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", nargs="*", default=contract.SCENES)
    options = parser.parse_args()
    print("| Scene | Its speed, as a share of the other's |\n|---|---|")
    with start(options.folder) as theirs, start(Path(__file__).parents[2]) as ours:
        for scene in options.scenes:
            # The first seed only warms up. The two take turns, so that noise falls on both.
            times = [
                (second(theirs, scene, seed), second(ours, scene, seed))
                for seed in range(SEEDS + 1)
                for _ in range(SECONDS)
            ]
            their_time, our_time = map(sum, zip(*times[SECONDS:]))
            print(f"| `{scene}` | {their_time / our_time:.2f} |", flush=True)


if __name__ == "__main__":
    main()
