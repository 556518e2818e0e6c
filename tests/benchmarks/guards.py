"""Loose crates, teams and hearing in generated houses: python -m tests.benchmarks.guards"""

from functools import partial
from multiprocessing import Pool

import numpy as np

from tests.benchmarks.search import FIRST_SEED, row
from tests.benchmarks.timing import finish
from tests.helpers import guards

HOUSES = {"6 rooms": {}, "12 rooms": {"columns": 4, "rows": 3}}


def main():
    with Pool() as pool:

        def trials(course, seeds, **options):
            seeds = range(FIRST_SEED, FIRST_SEED + seeds)
            return np.array(pool.map(partial(course, **options), seeds, 1))

        mapped, loose = (
            trials(guards.seconds_to_find_behind_crates, 60, is_mapped=is_mapped)
            for is_mapped in (True, False)
        )
        found = np.isfinite(loose).mean()
        result = f"{found:.0%} found (mapped: {np.isfinite(mapped).mean():.0%}), in a median of "
        result += f"{np.median(loose):.0f} s (mapped: {np.median(mapped):.0f} s)"
        row("Behind crates", result, found >= 0.95 and np.median(loose) <= 2 * np.median(mapped))

        excess, is_found = trials(guards.noise_behind_a_wall, 100).T
        result = f"heard from {excess.min():+.2f} to {excess.max():+.2f} m; {is_found.mean():.0%}"
        row("A noise behind a wall", result, excess.min() >= 0 and is_found.mean() >= 0.95)

        for name, design in HOUSES.items():
            alone = trials(guards.seconds_to_sweep, 20, count=1, **design).mean()
            for count, least in [(2, 1.7), (4, 2.5)]:
                team = trials(guards.seconds_to_sweep, 20, count=count, **design).mean()
                result = f"{team:.1f} s against {alone:.1f} s: {alone / team:.2f} times as fast"
                row(f"{count} guards see 90% of {name}", result, alone / team >= least)
            team, lone = (
                trials(guards.seconds_to_catch, 30, is_team=is_team, **design).mean()
                for is_team in (True, False)
            )
            result = f"{team:.1f} s against {lone:.1f} s: {team / lone:.2f}"
            row(f"Three guards catch an evader in {name}", result, team <= 0.7 * lone)
    finish()


if __name__ == "__main__":
    main()
