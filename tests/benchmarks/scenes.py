"""The contract, on every shipped scene and many seeds: python -m tests.benchmarks.scenes"""

import argparse
import statistics
from multiprocessing import Pool

from tests.helpers import contract

SECONDS = 60
LEAST_SPEED = {
    "arena": 10,
    "hills": 5,
    "lizard": 5,
    "reef": 5,
    "swarm": 3,
}  # times real time; 1 for the rest


def trial(scene, seed):
    outcome = contract.run(scene, seed, SECONDS)
    broken = contract.breaches(outcome, contract.replay(scene, seed, SECONDS))
    return outcome._replace(trace=None), [f"{scene}, seed {seed}: {what}" for what in broken]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=contract.SCENES)
    parser.add_argument("--seeds", type=int, default=20)
    options, misses = parser.parse_args(), []
    print("| Scene | Deepest in an obstacle | Least travel in 5 s | Catches | Times real time |")
    print("|---|---|---|---|---|")
    with Pool() as pool:
        for scene in options.scenes:
            outcomes, broken = zip(*pool.starmap(trial, [(scene, s) for s in range(options.seeds)]))
            depths, travels, catches, _, speeds, _ = zip(*outcomes)
            speed = statistics.median(speeds)
            misses += [what for some in broken for what in some]
            misses += [f"{scene}: too slow"] * (speed < LEAST_SPEED.get(scene, 1))
            print(
                f"| {scene} | {max(depths) * 1000:.1f} mm | {min(travels):.2f} m "
                f"| {min(catches)} to {max(catches)} | {speed:.1f} |",
                flush=True,
            )
    raise SystemExit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
