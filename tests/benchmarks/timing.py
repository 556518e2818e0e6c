"""Timing two things in turn, and printing the row of a table."""

import statistics
import time

import numpy as np

HEADER = "| Case | Baseline | Time | Speed-up | Target |\n|---|---|---|---|---|"
misses = []


def race(theirs, ours, rounds, between=lambda: None):
    """Both run in turn, after a warm-up. Returns their median times and median ratio."""
    times = []
    for _ in range(rounds + 1):
        between()
        start = time.perf_counter()
        theirs()
        middle = time.perf_counter()
        ours()
        times.append((middle - start, time.perf_counter() - middle))
    slow, fast = zip(*times[1:])
    return *map(statistics.median, (slow, fast)), statistics.median(np.divide(slow, fast))


def report(case, result, target=None, per=1):
    theirs, ours, ratio = result
    if target and ratio < target:
        misses.append(case)
    times = " | ".join(f"{seconds / per * 1000:.4g} ms" for seconds in (theirs, ours))
    print(f"| {case} | {times} | {ratio:.2f} | {f'{target:.3g}' if target else ''} |", flush=True)


def resident_mb():
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * 4096 / 1e6


def finish(*notes):
    print("", *notes, sep="\n")
    raise SystemExit(f"Missed: {'; '.join(misses)}" if misses else 0)
