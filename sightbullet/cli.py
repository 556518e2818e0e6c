"""The `sightbullet` command."""

import argparse
import json
import os
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from tqdm import trange

from sightbullet.draw import pictures
from sightbullet.draw.coverage import Coverage, map_coverage
from sightbullet.draw.demo import Demo
from sightbullet.draw.files import picture_file
from sightbullet.errors import DisconnectedError, SightBulletError
from sightbullet.scene import loading
from sightbullet.simulation.simulation import Simulation
from sightbullet.version import __version__

HEADLESS_STEPS, RECORDED_STEPS = 3600, 600


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0; got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sightbullet", description="Watch creatures hunt by sight.")
    add = parser.add_argument
    add("scene", nargs="?", default="arena", metavar="SCENE", help="a shipped name or a TOML file")
    add("--direct", action="store_true", help="run headless, as fast as possible")
    add("--steps", type=_count, metavar="N", help=f"of 1/60 s (headless: {HEADLESS_STEPS})")
    add("--seed", type=_count, default=0, metavar="N", help="the same seed gives the same run")
    add("--json", action="store_true", help="print the summary as one JSON object")
    add("--record", metavar="FILE", help="run headless, and write a .gif, or the end as a .png")
    add("--coverage", metavar="FILE", help="plot, as a .png, the floor that the creatures see")
    add("--list", action="store_true", help="list the shipped scenes")
    add("--version", action="version", version=f"sightbullet {__version__}")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    outputs = [os.path.realpath(path) for path in (options.record, options.coverage) if path]
    if len(set(outputs)) < len(outputs):
        parser.error("--record and --coverage must name different files")
    if options.list:
        about = {
            name: path.read_text().splitlines()[0][2:] for name, path in loading.shipped().items()
        }
        print(
            json.dumps(about)
            if options.json
            else "\n".join(f"{n:10} {a}" for n, a in about.items())
        )
        return
    # The engine chatters on the C library's stdout, even at exit, so ours moves out of its way.
    with open(os.dup(1), "w") as stdout, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            summary = _run(options)
        except SightBulletError as error:
            print(f"sightbullet: {error}", file=sys.stderr)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)
        print(json.dumps(summary) if options.json else _in_words(summary), file=stdout)


def _run(options: argparse.Namespace) -> dict[str, Any]:
    with ExitStack() as stack:
        film = options.record and stack.enter_context(picture_file(options.record, ".gif", ".png"))
        plot = options.coverage and stack.enter_context(picture_file(options.coverage, ".png"))
        sim = stack.enter_context(Simulation.open(options.scene, seed=options.seed))
        if not (options.direct or film or plot) and _show(sim, options.steps):
            return _summary(options, sim)

        default = RECORDED_STEPS if film else 0 if plot else HEADLESS_STEPS
        steps = default if options.steps is None else options.steps
        is_gif = film and options.record.lower().endswith(".gif")
        recording = pictures.Recording(steps)
        for step in trange(steps + 1, unit="step", leave=False, disable=None, delay=1):
            if step:
                sim.step()
            if is_gif:
                recording.watch(sim)
        if is_gif:
            recording.save(film)
        elif film:
            pictures.snapshot(sim).save(film, "PNG")
        summary = _summary(options, sim)
        if plot:
            coverage = _coverage(sim)
            coverage._write(plot, sim._path.stem)
            summary["coverage"] = round(coverage.share, 4)
        return summary


def _show(sim: Simulation, steps: int | None) -> bool:
    """False if there is no display."""
    try:
        demo = Demo(sim)
    except DisconnectedError as error:
        print(f"sightbullet: {error}, so this run is headless.", file=sys.stderr)
        return False
    with suppress(KeyboardInterrupt):
        demo.run(steps)
    return True


def _coverage(sim: Simulation) -> Coverage:
    (width, depth), height = sim._scene.arena.size, sim.creatures[0].pose.position[2]
    grid = (-width / 2, -depth / 2, width / 2, depth / 2), height, max(width, depth) / 300
    maps = [
        map_coverage(sight, [c._eye for c in sim.creatures if c.sight is sight], *grid)
        for sight in dict.fromkeys(creature.sight for creature in sim.creatures)
    ]
    eyes = tuple(eye for one in maps for eye in one.eyes)
    return replace(maps[0], eyes=eyes, counts=sum((m.counts for m in maps[1:]), maps[0].counts))


def _summary(options: argparse.Namespace, sim: Simulation) -> dict[str, Any]:
    creatures = [
        {
            "state": "manual" if creature.command else creature.state,
            "position": [round(value, 4) for value in creature.pose.position],
            "catches": creature.catches,
        }
        for creature in sim.creatures
    ]
    return {
        "scene": options.scene,
        "steps": sim.steps,
        "seed": options.seed,
        "time": round(sim.time, 4),
        "sightings": sim.sightings,
        "catches": sim.catches,
        "max_bend_deg": round(sim.max_bend_deg, 4),
        "creatures": creatures,
    }


def _in_words(summary: dict[str, Any]) -> str:
    text = (
        "{scene}, seed {seed}: {steps} steps, {time:.1f} s\n"
        "  sightings     {sightings}\n"
        "  catches       {catches}\n"
        "  largest bend  {max_bend_deg:.1f} deg"
    )
    return (text + "\n  floor seen    {coverage:.1%}" * ("coverage" in summary)).format(**summary)
